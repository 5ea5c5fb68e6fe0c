//! What lies beside the project: the repositories of axes, and `inputs` that a relative path names.
//! A tree has each at the same place relative to the checkout as the user has it.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::copier::{Copier, Wanted, size_of};
use super::layer::{Entry, Layer, Origin};
use crate::model::{OrUnfit, Result};
use crate::os::files::{expand_home, tidy};
use crate::project::Project;

/// A larger input is not copied for each build.
const MOST_COPIED_FILES: usize = 10_000;
const MOST_COPIED_BYTES: u64 = 256 << 20;

pub struct Neighbours {
    /// The innermost of the user's folders that holds the project and all its neighbours. A tree's
    /// files are laid out as this is.
    top: Utf8PathBuf,
    /// The user's folder of each repository, by the name of its axis.
    pub repositories: BTreeMap<String, Utf8PathBuf>,
    inputs: Vec<Input>,
}

struct Input {
    path: Utf8PathBuf,
    /// Whether the suite's build reads it, and not only a test.
    is_for_the_build: bool,
}

impl Neighbours {
    /// `root` is the top of the project's own source.
    pub fn find(project: &Project, root: &Utf8Path) -> Self {
        let suite = &project.suite;
        let place = |path: &str| tidy(&project.folder.join(expand_home(Utf8Path::new(path))));
        let repositories: BTreeMap<String, Utf8PathBuf> = suite
            .axes
            .iter()
            .filter_map(|axis| Some((axis.name.clone(), place(axis.keys.repository.as_deref()?))))
            .collect();
        let recipes = suite
            .tests
            .iter()
            .chain(suite.discover.iter().map(|discover| &discover.template));
        let declared = suite
            .inputs
            .iter()
            .chain(recipes.flat_map(|test| &test.recipe.inputs));
        let relative = declared.filter(|path| expand_home(Utf8Path::new(path)).is_relative());
        let mut inputs: Vec<Input> = Vec::new();
        // In this order, a folder comes before what is inside it.
        for path in relative.unique().map(|path| place(path)).sorted() {
            let overlaps = repositories
                .values()
                .chain(inputs.iter().map(|input| &input.path))
                .map(Utf8PathBuf::as_path)
                .chain([root])
                .any(|other| path.starts_with(other) || other.starts_with(&path));
            if !overlaps && path.exists() {
                inputs.push(Input {
                    is_for_the_build: suite.inputs.iter().any(|input| place(input) == path),
                    path,
                });
            }
        }
        let places = repositories
            .values()
            .chain(inputs.iter().map(|input| &input.path))
            .collect_vec();
        let holds_all = |folder: &&Utf8Path| places.iter().all(|place| place.starts_with(folder));
        Self {
            top: root.ancestors().find(holds_all).unwrap_or(root).into(),
            repositories,
            inputs,
        }
    }

    /// Where a path of the user's lies among a tree's files.
    pub fn place_of(&self, path: &Utf8Path) -> Utf8PathBuf {
        path.strip_prefix(&self.top).unwrap_or(path).into()
    }

    /// The inputs, by their places. What the build reads is copied if it is small, since a build may
    /// also write there. The others are links.
    pub fn layer_of_inputs(&self, copier: &Copier) -> Result<Layer> {
        let mut layer = Layer::new();
        for input in &self.inputs {
            let place = self.place_of(&input.path);
            let real = input
                .path
                .canonicalize_utf8()
                .or_unfit("read", &input.path)?;
            let files = if input.is_for_the_build {
                copier.walk(&real, |_| false)?
            } else {
                Vec::new()
            };
            let is_small = files.len() <= MOST_COPIED_FILES
                && files.iter().map(|file| size_of(file)).sum::<u64>() <= MOST_COPIED_BYTES;
            if files.is_empty() || !is_small {
                layer.insert(place, Entry::Link(real));
                continue;
            }
            let wanted = files.into_iter().map(|file| Wanted {
                inside: tidy(&place.join(file.strip_prefix(&real).unwrap_or(&file))),
                origin: Origin::MaybeGenerated,
                file,
            });
            layer.extend(copier.layer_of(wanted.collect(), &real)?);
        }
        Ok(layer)
    }

    /// The places of all neighbours among a tree's files.
    pub fn places(&self) -> Vec<Utf8PathBuf> {
        let inputs = self.inputs.iter().map(|input| &input.path);
        self.repositories
            .values()
            .chain(inputs)
            .map(|path| self.place_of(path))
            .collect()
    }
}
