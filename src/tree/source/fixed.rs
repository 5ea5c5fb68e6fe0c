//! The user's files that stay fixed while commits vary, and so are laid over every commit.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::copier::{Copier, Wanted};
use super::layer::{Layer, Origin};
use super::named::Named;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::tidy;
use crate::project::Project;
use crate::vcs::Repo;

pub fn no_copy(path: &str, folder: &Utf8Path) -> Error {
    Error::input(format!("`copy` names {path}, which is not in the source"))
        .hint(format!("give a path from {folder}"))
}

/// A path from the suite's folder, as a path in the checkout. `None` if it leads outside.
pub fn in_checkout(below: &Utf8Path, path: &Utf8Path) -> Option<Utf8PathBuf> {
    let inside = tidy(&below.join(path));
    (inside.is_relative() && !inside.starts_with("..")).then_some(inside)
}

pub struct FixedFiles<'a> {
    pub project: &'a Project,
    pub repo: Option<&'a Repo>,
    pub root: &'a Utf8Path,
    /// Where commands run, from the top of a checkout.
    pub below: &'a Utf8Path,
    pub copier: &'a Copier,
    /// The folders that have checkouts of their own.
    pub other_repositories: Vec<&'a Utf8PathBuf>,
}

impl FixedFiles<'_> {
    /// `named` has what the suite's commands name, and `imported` the folders that Python imports from.
    pub fn layer(&self, named: &[Named], imported: &[Utf8PathBuf]) -> Result<Layer> {
        let mut files = self.ignored_modules(imported)?;
        files.extend(self.untracked_and_named(named)?);
        files.extend(self.listed_under_copy()?);
        self.copier.layer_of(files, self.root)
    }

    fn untracked_and_named(&self, named: &[Named]) -> Result<Vec<Wanted>> {
        let Project { folder, suite, .. } = self.project;
        let outputs = suite
            .tests
            .iter()
            .flat_map(|test| &test.recipe.outputs)
            .collect_vec();
        let mut files = Vec::new();
        for path in named.iter().flat_map(|named| &named.relative).unique() {
            let Some(inside) = in_checkout(self.below, path) else {
                continue;
            };
            let file = tidy(&folder.join(path));
            let real = file.canonicalize_utf8().or_unfit("read", &file)?;
            if self.project.folder.starts_with(self.root) && self.has_own_commits(&real) {
                // The checkout has its own version of the file, and needs only a link that leads there.
                let mut way = file
                    .ancestors()
                    .take_while(|step| step.starts_with(self.root));
                let link = way.find(|step| step.is_symlink() && !self.has_own_commits(step));
                files.extend(link.and_then(|link| {
                    Some(Wanted {
                        inside: link.strip_prefix(self.root).ok()?.into(),
                        file: link.into(),
                        origin: Origin::Written,
                    })
                }));
                continue;
            }
            let is_tracked =
                folder.starts_with(self.root) && self.repo.is_some_and(|repo| repo.tracks(&inside));
            let is_output = outputs.iter().any(|output| path.starts_with(output));
            if !(is_tracked || is_output || self.copier.is_leftover(&file, self.root)) {
                files.push(Wanted {
                    file: real,
                    inside,
                    origin: Origin::MaybeGenerated,
                });
            }
        }
        Ok(files)
    }

    /// Whether a file is tracked by the project, or lies in another repository that is checked out.
    fn has_own_commits(&self, file: &Utf8Path) -> bool {
        let is_tracked = file
            .strip_prefix(self.root)
            .is_ok_and(|inside| self.repo.is_some_and(|repo| repo.tracks(inside)));
        let mut others = self.other_repositories.iter();
        is_tracked || others.any(|other| file.starts_with(other) && !self.root.starts_with(other))
    }

    fn listed_under_copy(&self) -> Result<Vec<Wanted>> {
        let mut files = Vec::new();
        for copy in &self.project.suite.copy {
            let top = self.project.folder.join(copy);
            let inside = match in_checkout(self.below, Utf8Path::new(copy)) {
                Some(inside) if top.exists() => inside,
                _ => return Err(no_copy(copy, &self.project.folder)),
            };
            let top = top.canonicalize_utf8().or_unfit("read", &top)?;
            for file in self.copier.walk(&top, |_| false)? {
                files.push(Wanted {
                    inside: tidy(&inside.join(file.strip_prefix(&top).unwrap_or(&file))),
                    file,
                    origin: Origin::Written,
                });
            }
        }
        Ok(files)
    }

    /// An editable install leaves modules in the working tree that git ignores, such as `_version.py`
    /// and compiled extensions. The checkout's copy of the package cannot be imported without them.
    fn ignored_modules(&self, imported: &[Utf8PathBuf]) -> Result<Vec<Wanted>> {
        let folders = imported
            .iter()
            .filter(|folder| folder.starts_with(self.root))
            .collect_vec();
        let Some(repo) = self.repo else {
            return Ok(Vec::new());
        };
        let mut files = Vec::new();
        for folder in folders {
            for inside in repo.ignored_files(folder)? {
                let file = self.root.join(&inside);
                if matches!(file.extension(), Some("py" | "so"))
                    && !self.copier.is_leftover(&file, self.root)
                {
                    files.push(Wanted {
                        file,
                        inside,
                        origin: Origin::MaybeGenerated,
                    });
                }
            }
        }
        Ok(files)
    }
}
