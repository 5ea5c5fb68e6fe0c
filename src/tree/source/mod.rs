//! What goes into a checkout besides its commit. The user's files are copied aside once, at the
//! start, so that they may go on working while a hunt runs.

mod layer;
mod litter;
mod named;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use layer::{FileStore, Layer};
pub use litter::is_build_product;
use litter::is_litter;
pub use named::{BUILD_FILES, Named, Scope, has_extension_of_code};

use crate::model::text::shell_line;
use crate::model::{Action, Configuration, Error, OrUnfit, Recipe, Result, digest};
use crate::os::files::{content_of, expand_home, files_below, name, tidy, utf8};
use crate::os::stamp::Stamp;
use crate::project::Project;
use crate::project::revisions::repository;
use crate::vcs::{Gaps, Place, Repo, check_out, uncommitted_changes};
use crate::workdir::{Shelf, WorkFolder};

/// Limits on what is not in git, and so must be copied.
const MOST_FILES: usize = 50_000;
const MOST_BYTES: u64 = 8 << 30;

pub struct Source {
    /// The repository whose commits vary.
    pub repo: Option<Rc<Repo>>,
    pub sparse_patterns: Option<String>,
    pub head: Option<String>,
    pub root: Utf8PathBuf,
    /// Where commands run, from the top of a checkout.
    pub below: Utf8PathBuf,
    pub patches: Vec<Utf8PathBuf>,
    folder: Utf8PathBuf,
    pub copies: FileStore,
    /// Ours, or the suite's own, and never part of the source.
    excluded: Vec<Utf8PathBuf>,
    /// Whether anything is built here, so that a compiled file may be left over from another build.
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

/// Every command of a suite, each once.
fn all_commands(project: &Project) -> Vec<String> {
    let suite = &project.suite;
    let mut texts: Vec<String> = suite.build.iter().cloned().collect();
    texts.extend(
        suite
            .discover
            .iter()
            .filter_map(|discover| discover.collection.command.clone()),
    );
    texts.extend(suite.tests.iter().flat_map(|test| commands(&test.recipe)));
    texts.sort();
    texts.dedup();
    texts
}

/// A file is known by its contents, and a folder by the sizes and times of its files.
fn key_of(path: &Utf8Path) -> String {
    if !path.is_dir() {
        return content_of(path).unwrap_or_default();
    }
    let files = files_below(path);
    digest(
        &files
            .iter()
            .map(|file| (file, Stamp::of(file)))
            .collect::<Vec<_>>(),
    )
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
        work: &WorkFolder,
        mut excluded: Vec<Utf8PathBuf>,
    ) -> Result<Self> {
        let suite = &project.suite;
        let (repo, named) = repository(project)?;
        let root = repo
            .as_ref()
            .map_or(named.clone(), |repo| repo.root.clone());
        let below = project
            .folder
            .strip_prefix(&root)
            .or(named.strip_prefix(&root))
            .unwrap_or(Utf8Path::new(""));
        excluded.retain(|path| !root.starts_with(path));
        excluded.extend(project.files.iter().cloned());
        let mut source = Self {
            head: repo.as_ref().and_then(|repo| repo.resolve("HEAD")),
            below: below.to_path_buf(),
            sparse_patterns: repo.as_ref().and_then(Repo::sparse_patterns),
            repo: repo.map(Rc::new),
            root,
            patches: Vec::new(),
            folder: project.folder.clone(),
            copies: FileStore(work.shelf(Shelf::Files)),
            excluded,
            builds: suite.build.is_some()
                || suite.tests.iter().any(|test| test.recipe.build.is_some()),
            fixed: Layer::default(),
            working: OnceCell::new(),
            stamps: RefCell::default(),
        };
        for patch in patches {
            source
                .patches
                .push(source.copies.0.join(source.copies.keep(patch)?));
        }
        let texts = all_commands(project);
        source.builds |= source.scan(texts.clone()).builds;
        source.fixed = source.fixed_files(project, texts)?;
        Ok(source)
    }

    /// Digests of all that a checkout holds which its commit does not decide, each under a name for people.
    pub fn additions(&self, configuration: &Configuration) -> Result<BTreeMap<String, String>> {
        let files = self.layer(configuration)?.digests();
        let mut additions: BTreeMap<_, _> = files
            .map(|(path, digest)| (format!("the file {path}"), digest))
            .collect();
        let patches: Vec<&str> = self.patches.iter().map(|patch| name(patch)).collect();
        additions.insert("the patches".into(), digest(&patches));
        additions.insert("the sparse checkout".into(), digest(&self.sparse_patterns));
        let around = configuration
            .submodule
            .as_ref()
            .map(|pin| (&pin.path, &configuration.commit));
        additions.extend(around.map(|around| {
            (
                "the repository around the submodule".into(),
                digest(&around),
            )
        }));
        Ok(additions)
    }

    /// Makes `tree` hold a configuration's commit. Gives the submodules that are not at hand.
    pub fn check_out(
        &self,
        configuration: &Configuration,
        tree: &Utf8Path,
        admin: &Utf8Path,
    ) -> Result<Gaps> {
        let (Some(repo), Some(commit)) = (&self.repo, &configuration.commit) else {
            return Ok(Gaps::default());
        };
        let place = Place {
            files: tree.into(),
            repository: admin.into(),
        };
        check_out(repo, commit, configuration.submodule.as_slice(), &place)
    }

    pub fn scan(&self, commands: impl IntoIterator<Item = String>) -> Named {
        let to_source: Utf8PathBuf = self.below.components().map(|_| "..").chain(["."]).collect();
        let mut named = Named::default();
        commands.into_iter().for_each(|command| {
            named.scan(
                &Scope {
                    folder: &self.folder,
                    to_source: &to_source,
                },
                &command,
            )
        });
        named
    }

    /// A path from the suite's folder, as a path in the checkout. `None` if it leads outside.
    pub fn in_checkout(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        Some(tidy(&self.below.join(path)))
            .filter(|inside| inside.is_relative() && !inside.starts_with(".."))
    }

    /// A digest of each file that commands use where it is, and of each of a suite's `inputs`.
    pub fn outside_files(&self, named: &Named, inputs: &[String]) -> BTreeMap<String, String> {
        let relative = named
            .relative
            .iter()
            .filter(|path| self.in_checkout(path).is_none());
        let declared = inputs.iter().map(|input| expand_home(Utf8Path::new(input)));
        let paths = named
            .absolute
            .iter()
            .chain(relative)
            .cloned()
            .chain(declared);
        let mut stamps = self.stamps.borrow_mut();
        let stamp = |path: Utf8PathBuf| {
            let stamp = stamps
                .entry(self.folder.join(&path))
                .or_insert_with_key(|path| key_of(path));
            (format!("the file {path}"), stamp.clone())
        };
        paths.map(stamp).collect()
    }

    fn fixed_files(&self, project: &Project, texts: Vec<String>) -> Result<Layer> {
        let (suite, mut layer) = (&project.suite, Layer::default());
        let outputs: Vec<&String> = suite
            .tests
            .iter()
            .flat_map(|test| &test.recipe.outputs)
            .collect();
        for path in texts
            .into_iter()
            .flat_map(|text| self.scan([text]).relative)
        {
            let (file, Some(inside)) = (self.folder.join(&path), self.in_checkout(&path)) else {
                continue;
            };
            let is_ours = self.folder.starts_with(&self.root)
                && self.repo.as_ref().is_some_and(|repo| repo.tracks(&inside));
            let is_output = outputs.iter().any(|output| path.starts_with(output));
            if !(is_ours || is_output || layer.0.contains_key(&inside) || self.is_leftover(&file)) {
                layer.0.insert(
                    inside,
                    self.copies
                        .entry(&file.canonicalize_utf8().or_unfit("read", &file)?, true)?,
                );
            }
        }
        for copy in &suite.copy {
            let top = self.folder.join(copy);
            let Some(inside) = self
                .in_checkout(Utf8Path::new(copy))
                .filter(|_| top.exists())
            else {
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
        let mut above = file
            .ancestors()
            .take_while(|folder| folder.starts_with(&self.root) && *folder != self.root);
        self.builds
            && (is_build_product(file)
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
            entry
                .map_err(|error| Error::unreadable(top, error))
                .and_then(|entry| utf8(entry.path()))
        });
        self.within_limits(top, files.collect::<Result<_>>()?)
    }

    fn within_limits(&self, top: &Utf8Path, files: Vec<Utf8PathBuf>) -> Result<Vec<Utf8PathBuf>> {
        let bytes = || {
            files
                .iter()
                .filter_map(|file| file.symlink_metadata().ok())
                .map(|file| file.len())
                .sum::<u64>()
        };
        if files.len() > MOST_FILES || bytes() > MOST_BYTES {
            let limits = format!("{MOST_FILES} files or {} GiB", MOST_BYTES >> 30);
            return Err(Error::input(format!(
                "{} has more than {limits} that are not in git, and each build needs a copy",
                top
            ))
            .hint(
                "work in a smaller folder, have git ignore them, or reach them by an absolute path",
            ));
        }
        Ok(files)
    }

    /// What is laid over a configuration's commit.
    pub fn layer(&self, configuration: &Configuration) -> Result<&Layer> {
        Ok(if configuration.is_working_tree() {
            &self.working_tree()?.0
        } else {
            &self.fixed
        })
    }

    pub fn has_uncommitted_work(&self) -> Result<bool> {
        Ok(self.working_tree()?.1)
    }

    fn working_tree(&self) -> Result<&(Layer, bool)> {
        if let Some(known) = self.working.get() {
            return Ok(known);
        }
        let found = self.working_files()?;
        Ok(self.working.get_or_init(|| found))
    }

    fn working_files(&self) -> Result<(Layer, bool)> {
        let files = match &self.repo {
            None => self.walk(&self.root, |path| self.is_leftover(path) || is_litter(path))?,
            Some(repo) => {
                let changes = uncommitted_changes(repo)?
                    .into_iter()
                    .map(|change| (self.root.join(change.path), change.tracked));
                let is_excluded =
                    |file: &Utf8Path| self.excluded.iter().any(|path| file.starts_with(path));
                let wanted = changes.filter(|(file, tracked)| {
                    !is_excluded(file) && (*tracked || !(self.is_leftover(file) || is_litter(file)))
                });
                self.within_limits(&self.root, wanted.map(|(file, _)| file).collect())?
            }
        };
        let mut layer = self.fixed.clone();
        for file in &files {
            let inside = file.strip_prefix(&self.root).unwrap_or(file);
            if !layer.0.contains_key(inside) {
                layer
                    .0
                    .insert(inside.to_path_buf(), self.copies.entry(file, false)?);
            }
        }
        Ok((layer, self.repo.is_some() && !files.is_empty()))
    }
}
