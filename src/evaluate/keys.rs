//! The keys that say when a cached build or a stored result still applies, and the trees that they name.
//!
//! A key is a digest of *ingredients*. Each ingredient has a name, so that a rebuild can be explained.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use camino::Utf8PathBuf;

use crate::model::{digest, short_key};
use crate::tree::Tree;

/// A digest of each thing that goes into a build, under a name for people.
pub type Ingredients = BTreeMap<String, String>;

/// The keys of a configuration.
#[derive(Clone, Default)]
pub struct Keys {
    /// All that affects a build, apart from the commit.
    pub ingredients: Ingredients,
    /// The key of the ingredients that are not the source.
    pub tools: String,
    /// The key of what is laid on the commit.
    pub additions: String,
    /// The key of the commit with its additions.
    pub source: String,
    /// The key of all that affects a run, apart from the build and the test.
    pub surroundings: String,
    pub trees: TreeRules,
    /// A cache of the key of the files and variables that some commands name, by those commands.
    /// Working one out means reading every script that they name.
    pub named_by_commands: RefCell<HashMap<Vec<String>, String>>,
}

/// What decides a project's trees besides the keys.
#[derive(Clone, Default)]
pub struct TreeRules {
    /// The folder that holds all trees.
    pub shelf: Utf8PathBuf,
    /// The user's repository, if the project is in one.
    pub repository: Option<Utf8PathBuf>,
    /// The key of what lies where in a tree.
    pub layout: String,
    /// Where the checkout lies among a tree's files.
    pub checkout_path: Utf8PathBuf,
    pub has_shared_build: bool,
    /// Whether a tree can be moved from commit to commit.
    pub can_be_incremental: bool,
    /// The bisection that is at work. It is part of the names of incremental trees, so that no
    /// bisection inherits another's, and each begins with a clean build.
    pub owner: String,
}

/// The keys of the steps that a test has for itself. Each is `None` if the test has no such step.
#[derive(Clone, Default)]
pub struct TestKeys {
    /// This is the same for two tests whose own builds do the same.
    pub own_recipe: Option<String>,
    pub own_build: Option<String>,
    /// This is the same for all kernels that can share a precompiled header.
    pub header: Option<String>,
    pub kernel: Option<String>,
}

impl Keys {
    /// Stored attempts of a test count as evidence while this stays the same. `tests` has a digest of each
    /// entry of the suite that describes the test.
    pub fn evidence(&self, emulator: Option<&str>, tests: &[String]) -> i64 {
        short_key(&(
            &self.tools,
            &self.additions,
            &self.surroundings,
            emulator,
            tests,
        ))
    }

    /// Where a test is built, or without one, where the shared build is. A test's own build has a tree to
    /// itself if there is no shared build, or if it was found to clash with another test's there.
    /// `incremental` is the number of one of the incremental trees, where that is meant.
    pub fn tree(&self, test: Option<&TestKeys>, incremental: Option<usize>) -> Tree {
        let shared = self.tree_for(None, incremental);
        match test.and_then(|test| test.own_build.as_deref()) {
            Some(key) if !self.trees.has_shared_build || shared.is_set_apart(key) => {
                self.tree_for(Some(key), incremental)
            }
            _ => shared,
        }
    }

    fn tree_for(&self, own_build: Option<&str>, incremental: Option<usize>) -> Tree {
        let rules = &self.trees;
        let source = match incremental {
            Some(number) => format!("{} {number}", rules.owner),
            None => self.source.clone(),
        };
        let name = digest(&(
            &self.tools,
            own_build,
            source,
            &rules.repository,
            &rules.layout,
        ));
        Tree {
            folder: rules.shelf.join(name),
            wanted: self.source.clone(),
            incremental: incremental.is_some(),
            checkout_path: rules.checkout_path.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Test;

    /// If this changes, no stored result steers a search any more. It may change only on purpose.
    #[test]
    fn the_evidence_key_is_pinned() {
        let ingredients = Ingredients::from([("the variable CC".into(), digest(&"clang"))]);
        let keys = Keys {
            tools: digest(&ingredients),
            additions: "b".into(),
            surroundings: "c".into(),
            ..Keys::default()
        };
        let test = digest(&Test::default().recipe);
        assert_eq!(keys.evidence(None, &[test]), 4_195_840_868_352);
    }
}
