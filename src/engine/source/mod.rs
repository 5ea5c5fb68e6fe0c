//! What goes into a checkout besides its commit. The user's files are copied aside once, at the
//! start, so that they may go on working while a hunt runs.

mod layer;
mod named;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use layer::{FileStore, Layer};
use named::{Named, Scope};

use super::Project;
use super::revisions::{repository, submodule};
use crate::model::text::shell_line;
use crate::model::{Action, Error, Inside, OrUnfit, Recipe, Result, digest};
use crate::os::files::{content_of, name, tidy, utf8};
use crate::vcs::Repo;

/// Limits on what is not in git, and so must be copied.
const MOST_FILES: usize = 50_000;
const MOST_BYTES: u64 = 8 << 30;

pub struct Source {
    /// The repository whose commits vary.
    pub repo: Option<Repo>,
    /// The one around it, where that is a submodule.
    outer: Option<(Repo, Inside)>,
    pub head: Option<String>,
    pub root: Utf8PathBuf,
    /// Where commands run, from the top of a checkout.
    pub below: Utf8PathBuf,
    pub patches: Vec<Utf8PathBuf>,
    folder: Utf8PathBuf,
    pub copies: FileStore,
    /// Ours, or the suite's own, and never part of the source.
    excluded: Vec<Utf8PathBuf>,
    builds: bool,
    /// Laid over every commit.
    fixed: Layer,
    /// The same with the uncommitted work, and whether there is any.
    working: OnceCell<(Layer, bool)>,
    stamps: RefCell<HashMap<Utf8PathBuf, String>>,
}

pub fn no_copy(path: &str, folder: &Utf8Path) -> Error {
    Error::input(format!("`copy` names {path}, which is not in the source"))
        .hint(format!("give a path from {}", folder))
}

fn is_compiled(path: &Utf8Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && matches!(&magic, b"\x7fELF" | b"!<ar")
}

/// The commands of a recipe, as text to scan.
pub fn commands(recipe: &Recipe) -> Vec<String> {
    let action = match &recipe.action {
        Action::Run(command) => Some(command.clone()),
        Action::Kernel(path) => Some(shell_line([path].into_iter().chain(&recipe.flags))),
        Action::Case(collection, _) => collection.command.clone(),
        Action::Build | Action::Unframed(_) => None,
    };
    recipe.build.iter().cloned().chain(action).collect()
}

impl Source {
    pub fn open(
        project: &Project,
        patches: &[Utf8PathBuf],
        work: &Utf8Path,
        mut excluded: Vec<Utf8PathBuf>,
    ) -> Result<Self> {
        let suite = &project.suite;
        let (repo, named) = repository(project)?;
        let root = repo.as_ref().map_or(named.clone(), |repo| repo.root.clone());
        let below =
            project.folder.strip_prefix(&root).or(named.strip_prefix(&root)).unwrap_or(Utf8Path::new(""));
        excluded.retain(|path| !root.starts_with(path));
        excluded.extend(project.files.iter().cloned());
        let mut source = Self {
            head: repo.as_ref().and_then(|repo| repo.resolve("HEAD")),
            below: below.to_path_buf(),
            repo,
            outer: None,
            root,
            patches: Vec::new(),
            folder: project.folder.clone(),
            copies: FileStore(work.join("files")),
            excluded,
            builds: suite.build.is_some() || suite.tests.iter().any(|test| test.recipe.build.is_some()),
            fixed: Layer::default(),
            working: OnceCell::new(),
            stamps: RefCell::default(),
        };
        for patch in patches {
            source.patches.push(source.copies.0.join(source.copies.keep(patch)?));
        }
        source.fixed = source.fixed_files(project)?;
        Ok(source)
    }

    /// From here on, commits are those of a submodule, and the rest of the source stands still.
    pub fn enter(&mut self, inside: &Inside) -> Result<()> {
        let outer =
            self.repo.take().ok_or_else(|| Error::input("the source is no longer a git repository"))?;
        self.repo = Some(submodule(&outer, &inside.path)?);
        self.outer = Some((outer, inside.clone()));
        Ok(())
    }

    /// A key over all of a checkout that its commit does not decide.
    pub fn overlay(&self, layer: &Layer) -> String {
        let patches = self.patches.iter().map(|patch| name(patch));
        let around = self.outer.iter().flat_map(|(_, inside)| [&*inside.path, &inside.new]);
        digest(&(layer, patches.chain(around).collect::<Vec<_>>()))
    }

    /// Makes `tree` hold a commit. Gives the submodules that are not at hand.
    pub fn check_out(&self, commit: &str, tree: &Utf8Path, admin: &Utf8Path) -> Result<Vec<String>> {
        match (&self.outer, &self.repo) {
            (Some((outer, inside)), _) => {
                outer.check_out(&inside.new, Some((&inside.path, commit)), tree, admin)
            }
            (None, Some(repo)) => repo.check_out(commit, None, tree, admin),
            (None, None) => Ok(Vec::new()),
        }
    }

    pub fn scan(&self, commands: impl IntoIterator<Item = String>) -> Named {
        let to_source: Utf8PathBuf = self.below.components().map(|_| "..").chain(["."]).collect();
        let mut named = Named::default();
        commands
            .into_iter()
            .for_each(|command| named.scan(&Scope { folder: &self.folder, to_source: &to_source }, &command));
        named
    }

    /// A path from the suite's folder, as a path in the checkout. `None` if it leads outside.
    pub fn in_checkout(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        Some(tidy(&self.below.join(path))).filter(|inside| inside.is_relative() && !inside.starts_with(".."))
    }

    /// A key over the files that commands use where they are.
    pub fn stamp(&self, named: &Named) -> String {
        let outside = named
            .relative
            .iter()
            .filter(|path| self.in_checkout(path).is_none())
            .map(|path| self.folder.join(path));
        let mut stamps = self.stamps.borrow_mut();
        let stamp = |path: Utf8PathBuf| {
            stamps.entry(path).or_insert_with_key(|path| content_of(path).unwrap_or_default()).clone()
        };
        digest(&named.absolute.iter().cloned().chain(outside).map(stamp).collect::<Vec<_>>())
    }

    fn fixed_files(&self, project: &Project) -> Result<Layer> {
        let (suite, mut layer) = (&project.suite, Layer::default());
        let mut texts: Vec<String> = suite.build.iter().cloned().collect();
        texts.extend(suite.discover.iter().filter_map(|discover| discover.collection.command.clone()));
        texts.extend(suite.tests.iter().flat_map(|test| commands(&test.recipe)));
        texts.sort();
        texts.dedup();
        let outputs: Vec<&String> = suite.tests.iter().flat_map(|test| &test.recipe.outputs).collect();
        for path in texts.into_iter().flat_map(|text| self.scan([text]).relative) {
            let (file, Some(inside)) = (self.folder.join(&path), self.in_checkout(&path)) else { continue };
            let is_ours = self.folder.starts_with(&self.root)
                && self.repo.as_ref().is_some_and(|repo| repo.tracks(&inside));
            let is_output = outputs.iter().any(|output| path.starts_with(output));
            if !(is_ours || is_output || layer.0.contains_key(&inside) || self.is_leftover(&file)) {
                layer.0.insert(
                    inside,
                    self.copies.entry(&file.canonicalize_utf8().or_unfit("read", &file)?, true)?,
                );
            }
        }
        for copy in &suite.copy {
            let top = self.folder.join(copy);
            let Some(inside) = self.in_checkout(Utf8Path::new(copy)).filter(|_| top.exists()) else {
                return Err(no_copy(copy, &self.folder));
            };
            let top = top.canonicalize_utf8().or_unfit("read", &top)?;
            for file in self.walk(&top, |_| false)? {
                layer.0.insert(
                    tidy(&inside.join(file.strip_prefix(&top).unwrap_or(&file))),
                    self.copies.entry(&file, false)?,
                );
            }
        }
        Ok(layer)
    }

    /// Whether the user's own build made it. It must never run as another configuration's.
    fn is_leftover(&self, file: &Utf8Path) -> bool {
        let mut above =
            file.ancestors().take_while(|folder| folder.starts_with(&self.root) && *folder != self.root);
        self.builds
            && (is_compiled(file)
                || file.ends_with("CMakeCache.txt")
                || above.any(|folder| folder.join("CMakeCache.txt").exists()))
    }

    fn walk(&self, top: &Utf8Path, skip: impl Fn(&Utf8Path) -> bool) -> Result<Vec<Utf8PathBuf>> {
        let wanted = |entry: &walkdir::DirEntry| {
            entry.file_name() != ".git"
                && !self.excluded.iter().any(|path| path == entry.path())
                && !Utf8Path::from_path(entry.path()).is_some_and(&skip)
        };
        let entries = walkdir::WalkDir::new(top).into_iter().filter_entry(wanted);
        let files = entries
            .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()))
            .take(MOST_FILES + 1);
        let files = files.map(|entry| {
            entry.map_err(|error| Error::unreadable(top, error)).and_then(|entry| utf8(entry.path()))
        });
        self.within_limits(top, files.collect::<Result<_>>()?)
    }

    fn within_limits(&self, top: &Utf8Path, files: Vec<Utf8PathBuf>) -> Result<Vec<Utf8PathBuf>> {
        let bytes = || {
            files.iter().filter_map(|file| file.symlink_metadata().ok()).map(|file| file.len()).sum::<u64>()
        };
        if files.len() > MOST_FILES || bytes() > MOST_BYTES {
            let limits = format!("{MOST_FILES} files or {} GiB", MOST_BYTES >> 30);
            return Err(Error::input(format!(
                "{} has more than {limits} that are not in git, and each build needs a copy",
                top
            ))
            .hint("work in a smaller folder, have git ignore them, or reach them by an absolute path"));
        }
        Ok(files)
    }

    /// The layer for a commit or, with `None`, for the working tree; and whether it holds uncommitted work.
    pub fn layer(&self, commit: Option<&str>) -> Result<(&Layer, bool)> {
        if commit.is_some() {
            return Ok((&self.fixed, false));
        }
        if self.working.get().is_none() {
            let _ = self.working.set(self.working_files()?);
        }
        Ok(self.working.get().map_or((&self.fixed, false), |(layer, dirty)| (layer, *dirty)))
    }

    fn working_files(&self) -> Result<(Layer, bool)> {
        let files = match &self.repo {
            None => self.walk(&self.root, |path| self.is_leftover(path))?,
            Some(repo) => {
                let changes =
                    repo.changes()?.into_iter().map(|change| (self.root.join(change.path), change.tracked));
                let is_excluded = |file: &Utf8Path| self.excluded.iter().any(|path| file.starts_with(path));
                let wanted = changes
                    .filter(|(file, tracked)| !is_excluded(file) && (*tracked || !self.is_leftover(file)));
                self.within_limits(&self.root, wanted.map(|(file, _)| file).collect())?
            }
        };
        let mut layer = self.fixed.clone();
        for file in &files {
            let inside = file.strip_prefix(&self.root).unwrap_or(file);
            if !layer.0.contains_key(inside) {
                layer.0.insert(inside.to_path_buf(), self.copies.entry(file, false)?);
            }
        }
        Ok((layer, self.repo.is_some() && !files.is_empty()))
    }
}
