//! Makes paths into the user's working tree lead into a checkout. Without this, `PYTHONPATH=$PWD/src`
//! or `pip install -e .` would have every commit's tests run the user's present code.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::prefixes::is_environment;
use crate::os::files::{resolved, tidy};
use crate::vcs::Repo;

/// A working tree of the user's.
pub struct WorkingTree<'a> {
    pub top: &'a Utf8Path,
    /// Without a repository, a checkout has all of its files.
    pub repo: Option<&'a Repo>,
    /// The place of its checkout among a tree's files.
    pub place: Utf8PathBuf,
}

#[derive(Clone)]
enum Piece {
    Text(String),
    /// A path among a tree's files.
    InTree(Utf8PathBuf),
}

/// The variables that need other values, each as the entries of a list.
#[derive(Default)]
pub struct Redirections(BTreeMap<String, Vec<Piece>>);

pub struct Redirector<'a> {
    pub working_trees: Vec<WorkingTree<'a>>,
    /// Whether a path in a working tree is no part of its source, and must be used where it is.
    pub stays: &'a dyn Fn(&Utf8Path, &Utf8Path) -> bool,
    /// Whether the user's own build made a path in a working tree.
    pub is_leftover: &'a dyn Fn(&Utf8Path, &Utf8Path) -> bool,
}

impl Redirector<'_> {
    /// `editable` has the folders that Python imports from without any variable saying so.
    pub fn find(
        &self,
        variables: &BTreeMap<String, String>,
        editable: &[Utf8PathBuf],
    ) -> Redirections {
        let is_in_tree = |piece: &Piece| matches!(piece, Piece::InTree(_));
        let mut all = BTreeMap::<String, Vec<Piece>>::new();
        for (name, value) in variables {
            let is_search_path = name.ends_with("PATH");
            let pieces = value
                .split(':')
                .flat_map(|entry| self.redirect(entry, is_search_path));
            all.insert(name.clone(), pieces.collect());
        }
        let imported = editable
            .iter()
            .flat_map(|folder| self.redirect(folder.as_str(), true));
        all.entry("PYTHONPATH".into())
            .or_default()
            .extend(imported.filter(is_in_tree));
        all.retain(|_, pieces| pieces.iter().any(is_in_tree));
        Redirections(all)
    }

    /// What takes the place of one entry of a variable.
    fn redirect(&self, entry: &str, is_search_path: bool) -> Vec<Piece> {
        let unchanged = Piece::Text(entry.into());
        if !entry.starts_with('/') {
            return vec![unchanged];
        }
        let path = resolved(&tidy(Utf8Path::new(entry))).unwrap_or(entry.into());
        let around = self
            .working_trees
            .iter()
            .filter(|tree| path.starts_with(tree.top));
        let Some(tree) = around.max_by_key(|tree| tree.top.as_str().len()) else {
            return vec![unchanged];
        };
        let mut folders = path.ancestors().take_while(|folder| *folder != tree.top);
        if (self.stays)(&path, tree.top) || folders.any(is_environment) {
            return vec![unchanged];
        }
        let inside = path.strip_prefix(tree.top).unwrap_or(&path);
        let counterpart = Piece::InTree(tree.place.join(inside));
        let is_tracked = path == tree.top || tree.repo.is_some_and(|repo| repo.tracks(inside));
        if is_tracked || (self.is_leftover)(&path, tree.top) {
            vec![counterpart]
        } else if is_search_path {
            // The checkout's build may fill this folder, or the user may keep tools in it.
            vec![counterpart, unchanged]
        } else {
            vec![unchanged]
        }
    }
}

impl Redirections {
    /// The values for the tree whose files lie in this folder.
    pub fn values_in(&self, files: &Utf8Path) -> BTreeMap<String, String> {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::InTree(path) => tidy(&files.join(path)).into_string(),
        };
        let value = |(name, pieces): (&String, &Vec<Piece>)| {
            (name.clone(), pieces.iter().map(spell).join(":"))
        };
        self.0.iter().map(value).collect()
    }
}
