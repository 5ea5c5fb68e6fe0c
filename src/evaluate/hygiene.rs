//! Keeps one run from spoiling the next.
//!
//! Before a tree's first run, a snapshot is taken of what the build left. The tree goes back to it
//! before a later process uses it, so a killed run leaves nothing, and whenever an order asks. A tree
//! that cannot go back is thrown away. An incremental tree also goes back before it is moved.

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::Utf8PathBuf;

use super::order::Order;
use super::tasks::RunTrust;
use crate::model::{Result, digest};
use crate::os::files::{read_json, write_json};
use crate::search::Trust;
use crate::tree::{State, Tree};
use crate::workdir::Shelf;
use crate::workspace::Workspace;

pub struct Hygiene {
    /// Lists the files that this project's tests are known to change, which every snapshot copies.
    volatile_list: Utf8PathBuf,
    /// For each tree, the tests that have run in it since it was last restored. While the tree is
    /// not littered, none of them has been seen to leave anything.
    tidy_tests: HashMap<Utf8PathBuf, HashSet<String>>,
    /// The trees that hold what a run left.
    littered: HashSet<Utf8PathBuf>,
}

impl Hygiene {
    pub fn new(workspace: &Workspace) -> Self {
        let name = format!("{}.volatile", digest(&workspace.project.folder));
        Self {
            volatile_list: workspace.home.work.shelf(Shelf::Builds).join(name),
            tidy_tests: HashMap::new(),
            littered: HashSet::new(),
        }
    }

    fn volatile(&self) -> BTreeSet<String> {
        read_json(&self.volatile_list).unwrap_or_default()
    }

    /// Forgets what has run in a tree, which is about to be restored or thrown away.
    pub fn forget(&mut self, tree: &Tree) {
        self.tidy_tests.remove(&tree.folder);
        self.littered.remove(&tree.folder);
    }

    /// Lets what earlier runs left stay in a used tree, and notes whether there is any.
    pub fn keep_leftovers(&mut self, tree: &Tree) {
        if !self.littered.contains(&tree.folder) && !tree.snapshot().is_untouched() {
            self.littered.insert(tree.folder.clone());
        }
    }

    /// Takes a used tree back to how its builds left it. If that fails, the tree is thrown away.
    pub fn restore(&mut self, tree: &Tree) -> Result<()> {
        self.forget(tree);
        match tree.snapshot().restore() {
            Ok(lost) if lost.is_empty() => return Ok(()),
            Ok(lost) => {
                tracing::debug!(tree = %tree.folder, ?lost, "thrown away: a test changed files that have no copy");
                let mut volatile = self.volatile();
                volatile.extend(lost);
                write_json(&self.volatile_list, &volatile)?;
            }
            Err(error) => {
                tracing::debug!(tree = %tree.folder, %error, "thrown away: it cannot be restored");
            }
        }
        tree.discard()
    }

    /// Restores a used tree and drops its snapshot, so that a further build step does not see what
    /// a run left, and the next snapshot has what that step makes. Gives the tree's state, which is
    /// empty if it had to be thrown away.
    pub fn restore_for_building(&mut self, tree: &Tree) -> Result<State> {
        self.restore(tree)?;
        tree.snapshot().discard()?;
        tree.state()
    }

    /// Takes a tree's snapshot if these tests are the first to run in it. Gives the trust that
    /// their runs deserve if the tree is a clean build.
    pub fn before_running(
        &mut self,
        tree: &Tree,
        tests: &[&str],
        order: &Order,
    ) -> Result<RunTrust> {
        if matches!(tree.state()?, State::CheckedOut | State::Built) {
            tree.snapshot().take(&self.volatile())?;
        }
        if order.isolates_runs {
            self.forget(tree);
            return Ok(RunTrust::always(Trust::Unspoiled));
        }
        if self.littered.contains(&tree.folder) {
            return Ok(RunTrust::always(Trust::AfterOtherRuns));
        }
        let tidy_tests = self.tidy_tests.entry(tree.folder.clone()).or_default();
        let are_all_tidy = tests.iter().all(|test| tidy_tests.contains(*test));
        tidy_tests.extend(tests.iter().map(|test| test.to_string()));
        if are_all_tidy {
            return Ok(RunTrust::always(Trust::Unspoiled));
        }
        if tests.len() == 1 {
            return Ok(RunTrust {
                first: Trust::Unspoiled,
                later: Trust::BesideOtherRuns,
            });
        }
        Ok(RunTrust::always(Trust::BesideOtherRuns))
    }
}
