//! The steps before a test runs: the shared build, the test's own, its header and its kernel.
//! Each is done once, and cached.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::record::Ticket;
use super::stand::Role;
use super::{Config, Lab, Stand};
use crate::engine::cache::{REMOVED_IN_USE, Step, Tree};
use crate::exec::{Job, Launch, Task};
use crate::model::{Error, Failure, Kind, Outcome, Result, Test};

/// Stands for the shared build, where it fails before any test can be listed.
pub const BUILD_TEST: &str = "(build)";

pub(super) const CHECKOUT: &str = "checkout";
const SHARED: &str = "shared";

/// A step that is wanted, and not yet known to be done.
pub(super) struct Work<'s> {
    pub stand: &'s Stand,
    pub tree: Tree,
    pub record: Utf8PathBuf,
    pub label: String,
    pub launch: Launch,
    pub sort: Sort,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Sort {
    Shared,
    Own,
    Header,
    Kernel,
    Listing,
}

pub(super) fn mishap(error: &Error) -> Step {
    let signature = [error.message.as_str()]
        .into_iter()
        .chain(error.details.last().map(String::as_str))
        .collect::<Vec<_>>()
        .join(": ");
    let log = [std::slice::from_ref(&error.message), &error.details, &error.hints].concat().join("\n");
    Step { outcome: Outcome::Error, failure: Some(Failure::new(Kind::Setup, signature)), log, seconds: 0.0 }
}

impl Lab<'_> {
    pub(super) fn step(&self, record: &Utf8Path) -> Option<Step> {
        self.mishaps.get(record).cloned().or_else(|| Step::read(record))
    }

    /// Whether a configuration's shared build is there to be used.
    pub fn is_built(&mut self, config: &Config) -> bool {
        let Ok(stand) = self.stand(config) else { return false };
        let tree = self.tree(&stand, None);
        let is_apart = self.project.suite.build.is_none() && !self.project.suite.incremental;
        is_apart || (tree.is_ready() && (self.project.suite.build.is_none() || tree.record(SHARED).exists()))
    }

    /// Locks trees, always in one order, checks them out, and does their shared builds.
    pub(super) fn prepare(
        &mut self,
        trees: BTreeMap<Tree, Rc<Stand>>,
        locks: &mut BTreeMap<Tree, File>,
    ) -> Result<()> {
        for (tree, stand) in &trees {
            if !locks.contains_key(tree) {
                let busy =
                    format!("waiting for another gpubisect, which is using the build of {}", stand.config);
                locks.insert(tree.clone(), tree.lock(|| self.note(busy))?);
                self.check_out(stand, tree)?;
            }
        }
        self.perform(
            trees.iter().filter_map(|(tree, stand)| self.work(Sort::Shared, stand, tree, None)).collect(),
        )
    }

    /// The records of the steps that a test waits for, in order.
    fn records(&self, tree: &Tree, test: Option<&Test>) -> Vec<(Option<Sort>, Utf8PathBuf)> {
        let shared = self.project.suite.build.as_ref().map(|_| (Sort::Shared, SHARED.to_string()));
        let own = test.and_then(|test| Some((Sort::Own, self.own_build_key(test)?)));
        let header = test.and_then(|test| Some((Sort::Header, self.header_key(test)?)));
        let kernel = test.and_then(|test| Some((Sort::Kernel, self.kernel_key(test)?)));
        let steps = [shared, own, header, kernel]
            .into_iter()
            .flatten()
            .map(|(sort, key)| (Some(sort), tree.record(&key)));
        [(None, tree.record(CHECKOUT))].into_iter().chain(steps).collect()
    }

    /// How the steps before a test went: the first that did not succeed, or else their total time.
    pub(super) fn readiness(&self, tree: &Tree, test: Option<&Test>) -> Step {
        let mut whole = Step::new(Outcome::Built, String::new());
        for (sort, record) in self.records(tree, test) {
            let gone = || mishap(&Error::unfit(REMOVED_IN_USE));
            let step = self.step(&record).unwrap_or_else(gone);
            whole = Step { seconds: whole.seconds + sort.map_or(0.0, |_| step.seconds), ..step };
            if whole.outcome != Outcome::Built {
                break;
            }
        }
        whole
    }

    /// The step of this sort that a test still needs, if all before it have succeeded.
    pub(super) fn work<'s>(
        &self,
        sort: Sort,
        stand: &'s Stand,
        tree: &Tree,
        test: Option<&Test>,
    ) -> Option<Work<'s>> {
        let records = self.records(tree, test);
        let at = records.iter().position(|(own, _)| *own == Some(sort))?;
        let succeeded = |(_, record): &(_, Utf8PathBuf)| {
            self.step(record).is_some_and(|step| step.outcome == Outcome::Built)
        };
        if self.step(&records[at].1).is_some() || !records[..at].iter().all(succeeded) {
            return None;
        }
        let launch = || self.launch_in(stand, Role::Build, test, tree);
        let launch = match (sort, test) {
            (Sort::Header, Some(test)) => self.header_launch(stand, tree, test)?,
            (Sort::Kernel, Some(test)) => self.kernel_launch(stand, tree, test)?,
            (Sort::Own, Some(test)) => Launch { script: test.recipe.build.clone()?, ..launch() },
            _ => Launch { script: self.project.suite.build.clone()?, ..launch() },
        };
        let what = test.and_then(|test| {
            if sort == Sort::Header { test.recipe.precompile.as_ref() } else { Some(&test.name) }
        });
        let label = what.map_or(stand.config.to_string(), |what| format!("{what} for {}", stand.config));
        Some(Work { stand, tree: tree.clone(), record: records[at].1.clone(), label, launch, sort })
    }

    /// Does steps of one sort side by side, but only one of the user's commands in a tree at a time.
    pub(super) fn perform(&mut self, works: Vec<Work>) -> Result<()> {
        let Some(sort) = works.first().map(|work| work.sort) else { return Ok(()) };
        let (mut by_tree, mut seen) = (BTreeMap::<Tree, Vec<Task<Ticket>>>::new(), HashSet::new());
        for Work { stand, tree, record, label, launch, .. } in
            works.into_iter().filter(|work| seen.insert(work.record.clone()))
        {
            if matches!(sort, Sort::Shared | Sort::Own) {
                Step::begin(&record)?;
            }
            if sort == Sort::Shared {
                self.note(format!("building {label}"));
            }
            by_tree.entry(tree).or_default().push(Task::shared(
                Ticket::Step { config: stand.config.clone(), record, label, sort },
                launch,
            ));
        }
        let may_queue =
            sort != Sort::Listing && self.slurm.as_ref().is_some_and(|slurm| slurm.settings.builds);
        let jobs = by_tree.into_values().map(|tasks| Job::of_builds(tasks, sort == Sort::Own)).collect();
        self.dispatch(jobs, if sort == Sort::Listing { "listing" } else { "building" }, may_queue)
    }
}
