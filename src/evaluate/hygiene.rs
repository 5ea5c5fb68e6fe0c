//! Keeps one run from spoiling the next.
//!
//! Before a tree's first run, a snapshot is taken of what the build left. The tree goes back to it
//! before a later process uses it, so a killed run leaves nothing, and whenever an order asks. An
//! incremental tree is meant to keep its files, and is never restored or trusted.

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::Utf8PathBuf;

use super::order::Assignment;
use crate::model::{Result, digest};
use crate::os::files::{read_json, write_json};
use crate::search::Trust;
use crate::tree::cache::Tree;
use crate::workdir::Shelf;
use crate::workspace::Workspace;

pub struct Hygiene {
    /// Lists the files that this project's tests are known to change, which every snapshot copies.
    volatile_list: Utf8PathBuf,
    /// For each tree, the tests that have run in it and left it untouched, as far as was seen.
    harmless: HashMap<Utf8PathBuf, HashSet<String>>,
    /// The trees that hold what a run left.
    littered: HashSet<Utf8PathBuf>,
}

impl Hygiene {
    pub fn new(workspace: &Workspace) -> Self {
        let name = format!("{}.volatile", digest(&workspace.project.folder));
        Self {
            volatile_list: workspace.home.work.shelf(Shelf::Builds).join(name),
            harmless: HashMap::new(),
            littered: HashSet::new(),
        }
    }

    fn volatile(&self) -> BTreeSet<String> {
        read_json(&self.volatile_list).unwrap_or_default()
    }

    pub fn forget(&mut self, tree: &Tree) {
        self.harmless.remove(&tree.folder);
        self.littered.remove(&tree.folder);
    }

    /// Restores a tree, unless the order lets its leftovers stay. Says whether the tree can be used.
    pub fn tidy(
        &mut self,
        tree: &Tree,
        assignment: &Assignment,
        is_first_use: bool,
    ) -> Result<bool> {
        let order = &assignment.order;
        let may_keep_leftovers = order.keeps_leftovers && !order.isolates_runs && !is_first_use;
        let snapshot = tree.snapshot();
        if !snapshot.exists() {
            return Ok(true);
        }
        if may_keep_leftovers {
            if !self.littered.contains(&tree.folder) && !snapshot.is_untouched() {
                self.littered.insert(tree.folder.clone());
            }
            return Ok(true);
        }
        self.forget(tree);
        let Ok(lost) = snapshot.restore() else {
            return Ok(false);
        };
        if lost.is_empty() {
            return Ok(true);
        }
        let mut volatile = self.volatile();
        volatile.extend(lost);
        write_json(&self.volatile_list, &volatile).map(|()| false)
    }

    /// A further build step must not see what a run left, and the next snapshot must have what it makes.
    pub fn before_building(&mut self, tree: &Tree) -> Result<()> {
        let snapshot = tree.snapshot();
        if snapshot.exists() {
            snapshot.restore()?;
            snapshot.discard()?;
            self.forget(tree);
        }
        Ok(())
    }

    /// Readies a clean tree for these tests. Gives the trust that the first repeat of each deserves,
    /// and that of the others.
    pub fn before_running(
        &mut self,
        tree: &Tree,
        tests: &[&str],
        assignment: &Assignment,
    ) -> Result<[Trust; 2]> {
        if tree.incremental {
            return Ok([Trust::Reused; 2]);
        }
        let order = &assignment.order;
        let snapshot = tree.snapshot();
        if !snapshot.exists() && !self.littered.contains(&tree.folder) {
            snapshot.take(&self.volatile())?;
        }
        if order.isolates_runs {
            self.forget(tree);
            return Ok([Trust::Unspoiled; 2]);
        }
        if self.littered.contains(&tree.folder) {
            return Ok([Trust::AfterOtherRuns; 2]);
        }
        let harmless = self.harmless.entry(tree.folder.clone()).or_default();
        let are_harmless = tests.iter().all(|test| harmless.contains(*test));
        harmless.extend(tests.iter().map(|test| test.to_string()));
        Ok(match tests.len() {
            _ if are_harmless => [Trust::Unspoiled; 2],
            1 => [Trust::Unspoiled, Trust::BesideOtherRuns],
            _ => [Trust::BesideOtherRuns; 2],
        })
    }
}
