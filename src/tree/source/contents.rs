//! The source of one suite: its repository, and all that a configuration adds to a commit.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::copier::Copier;
use super::fixed::{FixedFiles, in_checkout};
use super::layer::{FileStore, Layer, digests};
use super::named::{Named, Scope, all_commands};
use super::neighbours::Neighbours;
use super::plan::{Part, Patch, Plan};
use super::prefixes::{Prefixes, is_environment};
use super::redirect::{Redirections, Redirector, WorkingTree};
use crate::axes::Checkout;
use crate::model::{Configuration, Result, digest};
use crate::os::files::{content_of, expand_home, files_below, name, resolved, tidy};
use crate::os::stamp::Stamp;
use crate::os::variables;
use crate::project::Project;
use crate::project::revisions::repository;
use crate::vcs::Repo;
use crate::workdir::Shelf;

/// Reading a larger file at each start would take too long.
const MOST_HASHED_BYTES: u64 = 1 << 30;

pub struct Source {
    /// The repository whose commits vary.
    pub repo: Option<Rc<Repo>>,
    pub head: Option<String>,
    pub root: Utf8PathBuf,
    /// Where commands run, from the top of a checkout.
    pub below: Utf8PathBuf,
    /// Where commands may find code outside their tree.
    pub prefixes: Prefixes,
    /// Whether a command or a script has the word `install`, and so may write outside its tree.
    pub mentions_installing: bool,
    /// The suite's own folder.
    folder: Utf8PathBuf,
    sparse_patterns: Option<String>,
    patches: Vec<Patch>,
    copier: Copier,
    neighbours: Neighbours,
    /// The folders of Python's editable installs.
    editable: Vec<Utf8PathBuf>,
    /// The user's files that are laid over every commit.
    fixed: Layer,
    /// The `inputs` that lie beside the checkout.
    inputs: Layer,
    /// The uncommitted work in each working tree that was asked for, by its top.
    uncommitted: RefCell<HashMap<Utf8PathBuf, Rc<Layer>>>,
    /// A digest of each file outside the checkout that was asked for.
    outside: RefCell<HashMap<Utf8PathBuf, String>>,
}

/// A key that changes when a file or a folder does. It is made from the contents of a file, and from the sizes and
/// times of a folder or a huge file.
fn key_of(path: &Utf8Path) -> String {
    if path.is_dir() {
        let files = files_below(path);
        let stamps: Vec<_> = files.iter().map(|file| (file, Stamp::of(file))).collect();
        return digest(&stamps);
    }
    match Stamp::of(path) {
        None => String::new(),
        Some(stamp) if stamp.size() > Some(MOST_HASHED_BYTES) => digest(&stamp),
        Some(stamp) => content_of(path).unwrap_or_else(|_| digest(&stamp)),
    }
}

fn scan(folder: &Utf8Path, below: &Utf8Path, commands: impl IntoIterator<Item = String>) -> Named {
    let to_source: Utf8PathBuf = below.components().map(|_| "..").chain(["."]).collect();
    let scope = Scope {
        folder,
        to_source: &to_source,
    };
    let mut named = Named::default();
    for command in commands {
        named.scan(&scope, &command);
    }
    named
}

/// The places that a suite's commands and scripts, or its variables, may take code from.
fn prefixes_of(project: &Project, texts: &[String], root: &Utf8Path) -> Prefixes {
    let mut variables = variables::current();
    variables.extend(project.suite.env.clone());
    variables.insert("GPUBISECT_SUITE".into(), project.folder.to_string());
    // The user may be building in their working tree while we build in ours.
    let is_passed_over = |path: &Utf8Path| {
        path.starts_with(project.work.top())
            || (path.starts_with(root) && !path.ancestors().any(is_environment))
    };
    Prefixes::find(texts, &variables, is_passed_over)
}

impl Source {
    /// `excluded` has our own files and folders, which may lie in the project's.
    pub fn open(
        project: &Project,
        patches: &[Utf8PathBuf],
        mut excluded: Vec<Utf8PathBuf>,
    ) -> Result<Self> {
        let Project { suite, folder, .. } = project;
        let (repo, source_folder) = repository(project)?;
        let root = repo
            .as_ref()
            .map_or(source_folder.clone(), |repo| repo.root.clone());
        let below = folder
            .strip_prefix(&root)
            .or(source_folder.strip_prefix(&root));
        let below = below.unwrap_or(Utf8Path::new("")).to_path_buf();
        let neighbours = Neighbours::find(project, &root);
        excluded.extend(project.files.iter().cloned());
        excluded.push(root.clone());
        for place in neighbours.repositories.values() {
            excluded.extend([place.clone(), resolved(place)?]);
        }

        let mut texts = all_commands(suite);
        let named: Vec<Named> = texts
            .iter()
            .map(|text| scan(folder, &below, [text.clone()]))
            .collect();
        texts.extend(Named::scripts(&named, folder));
        let prefixes = prefixes_of(project, &texts, &root);
        let editable = prefixes.editable_folders();
        let copier = Copier {
            store: FileStore(project.work.shelf(Shelf::Files)),
            excluded,
            builds: suite.build.is_some()
                || suite.tests.iter().any(|test| test.recipe.build.is_some())
                || named.iter().any(|named| named.builds),
        };
        let fixed = FixedFiles {
            project,
            repo: repo.as_ref(),
            root: &root,
            below: &below,
            copier: &copier,
            other_repositories: neighbours.repositories.values().collect(),
        };
        let keep_patch = |name: &Utf8PathBuf| {
            Ok(Patch {
                name: name.clone(),
                copy: copier.store.0.join(copier.store.keep(name)?),
            })
        };
        Ok(Self {
            fixed: fixed.layer(&named, &editable)?,
            inputs: neighbours.layer_of_inputs(&copier)?,
            patches: patches.iter().map(keep_patch).collect::<Result<_>>()?,
            head: repo.as_ref().and_then(|repo| repo.resolve("HEAD")),
            sparse_patterns: repo.as_ref().and_then(Repo::sparse_patterns),
            repo: repo.map(Rc::new),
            mentions_installing: texts.iter().any(|text| text.contains("install")),
            folder: folder.clone(),
            uncommitted: RefCell::default(),
            outside: RefCell::default(),
            root,
            below,
            prefixes,
            copier,
            neighbours,
            editable,
        })
    }

    /// The files and variables that some commands name.
    pub fn scan(&self, commands: impl IntoIterator<Item = String>) -> Named {
        scan(&self.folder, &self.below, commands)
    }

    /// A path from the suite's folder, as a path in the checkout. `None` if it leads outside.
    pub fn in_checkout(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        in_checkout(&self.below, path)
    }

    /// A digest of each file that commands use where it is, and of each of a suite's `inputs`.
    pub fn outside_files(&self, named: &Named, inputs: &[String]) -> BTreeMap<String, String> {
        // A file of an axis's repository comes from that axis's checkout.
        let is_outside = |path: &&Utf8PathBuf| {
            let file = tidy(&self.folder.join(path));
            let mut repositories = self.neighbours.repositories.values();
            self.in_checkout(path).is_none() && !repositories.any(|top| file.starts_with(top))
        };
        let relative = named.relative.iter().filter(is_outside);
        let declared = inputs.iter().map(|input| expand_home(Utf8Path::new(input)));
        let mut known = self.outside.borrow_mut();
        let with_key = |path: Utf8PathBuf| {
            let key = known
                .entry(self.folder.join(&path))
                .or_insert_with_key(|path| key_of(path));
            (format!("the file {path}"), key.clone())
        };
        named
            .absolute
            .iter()
            .chain(relative)
            .cloned()
            .chain(declared)
            .map(with_key)
            .collect()
    }

    /// Where the project's checkout lies among a tree's files.
    pub fn checkout_path(&self) -> Utf8PathBuf {
        self.neighbours.place_of(&self.root)
    }

    /// Where the checkout of an axis's repository lies among a tree's files.
    pub fn place_of(&self, checkout: &Checkout) -> Utf8PathBuf {
        let declared = self.neighbours.repositories.get(&checkout.axis);
        self.neighbours
            .place_of(declared.unwrap_or(&checkout.repo.root))
    }

    /// A digest of what lies where in a tree. One tree cannot be moved from one layout to another.
    pub fn layout(&self) -> String {
        digest(&(
            &self.sparse_patterns,
            self.checkout_path(),
            self.neighbours.places(),
        ))
    }

    fn uncommitted_work(&self, top: &Utf8Path, repo: Option<&Repo>) -> Result<Rc<Layer>> {
        if let Some(known) = self.uncommitted.borrow().get(top) {
            return Ok(known.clone());
        }
        let layer = Rc::new(
            self.copier
                .layer_of(self.copier.uncommitted(top, repo)?, top)?,
        );
        self.uncommitted
            .borrow_mut()
            .insert(top.into(), layer.clone());
        Ok(layer)
    }

    pub fn has_uncommitted_work(&self) -> Result<bool> {
        let work = self.uncommitted_work(&self.root, self.repo.as_deref())?;
        Ok(self.repo.is_some() && !work.is_empty())
    }

    /// What is laid over the project's commit.
    fn layer(&self, configuration: &Configuration) -> Result<Layer> {
        let mut layer = Layer::new();
        if configuration.is_working_tree() {
            layer.clone_from(&*self.uncommitted_work(&self.root, self.repo.as_deref())?);
        }
        layer.extend(self.fixed.clone());
        Ok(layer)
    }

    /// What is laid over the commit of an axis's repository.
    fn layer_of_axis(&self, checkout: &Checkout) -> Result<Rc<Layer>> {
        if checkout.dirty {
            self.uncommitted_work(&checkout.repo.root, Some(&checkout.repo))
        } else {
            Ok(Rc::default())
        }
    }

    /// Digests of all that a tree holds which its commits do not decide, each under a name for people.
    pub fn additions(
        &self,
        configuration: &Configuration,
        checkouts: &[Checkout],
    ) -> Result<BTreeMap<String, String>> {
        let mut additions: BTreeMap<_, _> =
            digests(&self.layer(configuration)?, Utf8Path::new("")).collect();
        for checkout in checkouts {
            additions.extend(digests(
                &*self.layer_of_axis(checkout)?,
                &checkout.repo.root,
            ));
        }
        let patches: Vec<&str> = self.patches.iter().map(|patch| name(&patch.copy)).collect();
        additions.insert("the patches".into(), digest(&patches));
        additions.insert("the sparse checkout".into(), digest(&self.sparse_patterns));
        if let [first, others @ ..] = configuration.submodules.as_slice() {
            let around = (&first.path, &configuration.commit);
            additions.insert(
                "the repository around the submodule".into(),
                digest(&around),
            );
            additions.extend(
                others
                    .iter()
                    .map(|pin| (format!("the submodule {}", pin.path), pin.commit.clone())),
            );
        }
        if !configuration.reverted.is_empty() {
            additions.insert(
                "the reverted commits".into(),
                digest(&configuration.reverted),
            );
        }
        Ok(additions)
    }

    /// All that a configuration's tree must hold. `checkouts` are those of its axes.
    pub fn plan(&self, configuration: &Configuration, checkouts: &[Checkout]) -> Result<Plan> {
        let mut parts = Vec::new();
        let mut layer = self.inputs.clone();
        let mut add = |place: &Utf8Path, files: &Layer| {
            layer.extend(
                files
                    .iter()
                    .map(|(path, entry)| (place.join(path), entry.clone())),
            );
        };
        add(&self.checkout_path(), &self.layer(configuration)?);
        if let (Some(repo), Some(commit)) = (&self.repo, &configuration.commit) {
            parts.push(Part {
                axis: None,
                place: self.checkout_path(),
                repo: repo.clone(),
                commit: commit.clone(),
                pins: configuration.submodules.clone(),
            });
        }
        for checkout in checkouts {
            add(&self.place_of(checkout), &*self.layer_of_axis(checkout)?);
            parts.push(Part {
                axis: Some(checkout.axis.clone()),
                place: self.place_of(checkout),
                repo: checkout.repo.clone(),
                commit: checkout.commit.clone(),
                pins: Vec::new(),
            });
        }
        Ok(Plan {
            parts,
            reverted: configuration.reverted.clone(),
            layer,
            store: self.copier.store.clone(),
            patches: self.patches.clone(),
            working_folder: self.below.clone(),
        })
    }

    /// Those of a command's variables that lead into the user's working trees, and where they should lead.
    pub fn redirections(
        &self,
        variables: &BTreeMap<String, String>,
        checkouts: &[Checkout],
    ) -> Redirections {
        let mut working_trees = vec![WorkingTree {
            top: &self.root,
            repo: self.repo.as_deref(),
            place: self.checkout_path(),
        }];
        working_trees.extend(checkouts.iter().map(|checkout| WorkingTree {
            top: &checkout.repo.root,
            repo: Some(&checkout.repo),
            place: self.place_of(checkout),
        }));
        let redirector = Redirector {
            working_trees,
            stays: &|path, top| self.copier.is_excluded(path, top),
            is_leftover: &|path, top| self.copier.is_leftover(path, top),
        };
        redirector.find(variables, &self.editable)
    }
}
