//! The builder. It checks trees out and does the steps before a test runs, each once, and caches them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use itertools::Itertools;

use super::checkout::check_out;
use super::hygiene::Hygiene;
use super::order::{Assignment, Planned};
use super::prepared::Prepared;
use super::steps::{self, CHECKOUT, Work};
use super::tasks::{PendingStep, Purpose, StepKind};
use super::{compile, judge};
use crate::exec::{Job, Report, Sink, Task};
use crate::model::text::duration;
use crate::model::{Configuration, Error, Event, Outcome, Result, Test};
use crate::search::Demand;
use crate::tree::cache::{BuildStep, REMOVED_IN_USE, Tree};
use crate::workdir::remove;
use crate::workspace::Workspace;

pub struct Builder<'a> {
    pub(super) workspace: Rc<Workspace<'a>>,
    /// How many builds were really made.
    pub builds: u32,
    /// The configurations that `builds` has counted.
    counted: HashSet<Configuration>,
    /// The trees in use, which other processes must keep out of.
    locks: BTreeMap<Tree, File>,
    /// The trees that this process has used.
    visited: HashSet<Utf8PathBuf>,
    /// Steps that ended in an error, by their records. They are not cached, and are tried again next time.
    errors: HashMap<Utf8PathBuf, BuildStep>,
    pub hygiene: Hygiene,
}

impl<'a> Builder<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>) -> Self {
        Self {
            hygiene: Hygiene::new(&workspace),
            workspace,
            builds: 0,
            counted: HashSet::new(),
            locks: BTreeMap::new(),
            visited: HashSet::new(),
            errors: HashMap::new(),
        }
    }

    /// Lets go of the trees in use, and forgets their errors.
    pub fn release(&mut self) {
        self.locks.clear();
        self.errors.clear();
    }

    pub fn step(&self, record: &Utf8Path) -> Option<BuildStep> {
        self.errors
            .get(record)
            .cloned()
            .or_else(|| BuildStep::read(record))
    }

    /// The failure of a tree's shared build, if that kept going after it.
    pub fn broken_shared_build(&self, tree: &Tree) -> Option<BuildStep> {
        let step = self.step(&tree.record(steps::SHARED))?;
        (step.outcome == Outcome::Built && step.failure.is_some()).then_some(BuildStep {
            outcome: Outcome::BuildFail,
            ..step
        })
    }

    /// Why a planned test will not run, or else how its build went.
    pub fn outcome(&self, assignment: &Assignment, planned: &Planned) -> BuildStep {
        let test = Some(&planned.test);
        let tree = assignment.tree(test);
        let known = planned
            .settled
            .clone()
            .or_else(|| self.broken_shared_build(&tree));
        known.unwrap_or_else(|| self.readiness(&assignment.prepared, &tree, test))
    }

    /// How the steps before a test went: the first that did not succeed, or else their total time.
    pub fn readiness(&self, prepared: &Prepared, tree: &Tree, test: Option<&Test>) -> BuildStep {
        let mut whole = BuildStep::new(Outcome::Built, String::new());
        for (kind, record) in steps::records(prepared, tree, test) {
            let step = self
                .step(&record)
                .unwrap_or_else(|| BuildStep::of_error(&Error::unfit(REMOVED_IN_USE)));
            let seconds = if kind == StepKind::Checkout {
                0.0
            } else {
                step.seconds
            };
            whole.absent.extend(step.absent.clone());
            whole = BuildStep {
                seconds: whole.seconds + seconds,
                absent: whole.absent,
                ..step
            };
            if whole.outcome != Outcome::Built {
                break;
            }
        }
        whole
    }

    /// Locks trees, checks them out, and does their shared builds.
    pub fn prepare_trees(&mut self, trees: &[(&Assignment, Tree)]) -> Result<()> {
        // Every process locks in the same order, so that none waits for another that waits for it.
        for (assignment, tree) in trees.iter().sorted_by_key(|(_, tree)| tree) {
            if !self.locks.contains_key(tree) {
                let configuration = &assignment.prepared.configuration;
                let busy = || {
                    self.workspace.note(format!(
                        "waiting for another gpubisect, which is using the build of {configuration}"
                    ))
                };
                let lock = tree.lock(&self.workspace.lease, busy)?;
                self.locks.insert(tree.clone(), lock);
                self.make_ready(assignment, tree)?;
            }
        }
        let shared = trees.iter().filter_map(|(assignment, tree)| {
            self.missing(StepKind::Shared, &assignment.prepared, tree, None)
        });
        self.perform(shared.collect())
    }

    /// Makes a tree hold its source, in a state that the order can rely on.
    fn make_ready(&mut self, assignment: &Assignment, tree: &Tree) -> Result<()> {
        let is_first_use = self.visited.insert(tree.folder.clone());
        let clean_builds = tree.clean_builds_for(self.workspace.owner());
        let is_unwanted = match assignment.order.demand {
            Demand::Any => is_first_use && self.workspace.options.rebuild,
            Demand::Clean => clean_builds == 0,
            Demand::Rebuilt => true,
        };
        if !is_unwanted && tree.is_ready() && self.hygiene.tidy(tree, assignment, is_first_use)? {
            return if is_first_use {
                self.forget_stale_kernels(tree)
            } else {
                Ok(())
            };
        }
        let prepared = &assignment.prepared;
        if let Some(reason) = prepared.reason_to_rebuild()?
            && !tree.folder.exists()
        {
            self.workspace.note(format!(
                "{} is built anew, as this changed: {reason}",
                prepared.configuration
            ));
        }
        let starts_empty = is_unwanted || !tree.incremental || !tree.is_sound();
        if starts_empty {
            tree.wipe()?;
            self.counted.remove(&prepared.configuration);
            self.hygiene.forget(tree);
        }
        if let Some(error) = check_out(prepared, tree)? {
            self.errors.insert(tree.record(CHECKOUT), error);
        } else if !tree.incremental {
            tree.mark_clean(self.workspace.owner(), clean_builds + 1)?;
        }
        Ok(())
    }

    /// Forgets the kernels that were compiled from a header outside the checkout that has since changed.
    fn forget_stale_kernels(&self, tree: &Tree) -> Result<()> {
        let mut told = HashSet::new();
        for (record, step) in tree.steps() {
            if let Some(header) = step.changed_input() {
                if told.insert(header.to_string()) {
                    self.workspace.note(format!(
                        "kernels are built anew, as this changed: the file {header}"
                    ));
                }
                remove(&record)?;
            }
        }
        Ok(())
    }

    /// Does every step that the planned tests still wait for.
    pub fn build_tests(&mut self, assignments: &[Assignment]) -> Result<()> {
        let open = || {
            let tests = assignments
                .iter()
                .flat_map(|assignment| assignment.open_tests().map(move |test| (assignment, test)));
            tests
                .map(|(assignment, test)| (assignment, assignment.tree(Some(test)), test))
                .collect_vec()
        };
        let mut tests = open();
        loop {
            let trees = tests
                .iter()
                .map(|(assignment, tree, _)| (*assignment, tree.clone()))
                .unique_by(|(_, tree)| tree.clone());
            self.prepare_trees(&trees.collect_vec())?;
            self.perform_missing(StepKind::Own, &tests)?;
            if !self.set_clashing_builds_apart(&tests)? {
                break;
            }
            tests = open();
        }
        self.perform_missing(StepKind::Header, &tests)?;
        self.perform_missing(StepKind::Kernel, &tests)
    }

    /// Tests' own builds share the suite's tree, where one may overwrite what another made, or find it
    /// there and take it for its own. Such a test gets a tree to itself. Says whether any did.
    fn set_clashing_builds_apart(&self, tests: &[(&Assignment, Tree, &Test)]) -> Result<bool> {
        let mut is_any = false;
        for (assignment, tree, test) in tests {
            let Some(key) = assignment.prepared.own_build_key(test) else {
                continue;
            };
            let Some(step) = self.step(&tree.record(&key)) else {
                continue;
            };
            if assignment.prepared.suite().build.is_none()
                || *tree != assignment.tree(None)
                || step.outcome != Outcome::Built
            {
                continue;
            }
            let is_another_build = |other: &BuildStep| {
                other.recipe.is_some() && other.recipe != step.recipe && !other.outputs.is_empty()
            };
            let may_have_borrowed = step.outputs.is_empty()
                && !tree.incremental
                && tree.steps().any(|(_, other)| is_another_build(&other));
            if may_have_borrowed || !step.has_its_outputs(&tree.checkout()) {
                tree.set_apart(&key)?;
                is_any = true;
            }
        }
        Ok(is_any)
    }

    fn perform_missing(
        &mut self,
        kind: StepKind,
        tests: &[(&Assignment, Tree, &Test)],
    ) -> Result<()> {
        let works = tests.iter().filter_map(|(assignment, tree, test)| {
            self.missing(kind, &assignment.prepared, tree, Some(test))
        });
        self.perform(works.collect())
    }

    /// The step of this kind that a test still needs, if all before it have succeeded.
    fn missing(
        &self,
        kind: StepKind,
        prepared: &Prepared,
        tree: &Tree,
        test: Option<&Test>,
    ) -> Option<Work> {
        let mut records = steps::records(prepared, tree, test);
        records.truncate(records.iter().position(|(own, _)| *own == kind)? + 1);
        let (_, record) = records.pop()?;
        let has_succeeded = |(_, record): &(_, Utf8PathBuf)| {
            self.step(record)
                .is_some_and(|step| step.outcome == Outcome::Built)
        };
        if self.step(&record).is_some() || !records.iter().all(has_succeeded) {
            return None;
        }
        steps::work(prepared, tree, test, kind, record)
    }

    /// Does steps of one kind side by side, but only one of the user's commands in a tree at a time.
    pub fn perform(&mut self, works: Vec<Work>) -> Result<()> {
        let Some(kind) = works.first().map(|work| work.step.kind) else {
            return Ok(());
        };
        let mut by_tree = IndexMap::<Tree, Vec<Task<Purpose>>>::new();
        for Work { tree, step, launch } in
            works.into_iter().unique_by(|work| work.step.record.clone())
        {
            if matches!(kind, StepKind::Own | StepKind::Listing) {
                self.hygiene.before_building(&tree)?;
            }
            if matches!(kind, StepKind::Shared | StepKind::Own) {
                BuildStep::begin(&step.record)?;
            }
            if kind == StepKind::Shared {
                (self.workspace.events)(Event::Doing(format!("building {}", step.label)));
            }
            step.header_lists
                .last()
                .map_or(Ok(()), |list| remove(list))?;
            let mut task = Task::shared(Purpose::Build(Box::new(step)), launch);
            if kind == StepKind::Own && self.workspace.project.suite.build.is_some() {
                task.watch = Some(tree.checkout());
            }
            by_tree.entry(tree).or_default().push(task);
        }
        let workspace = self.workspace.clone();
        let dispatcher = &workspace.dispatcher;
        let jobs = by_tree
            .into_values()
            .map(|tasks| Job::of_builds(tasks, kind == StepKind::Own))
            .collect();
        let sink: Sink<Purpose> = &mut |batch| {
            for done in batch {
                if let Purpose::Build(step) = done.purpose {
                    self.finish_step(step, done.report);
                }
            }
            Ok(())
        };
        if kind == StepKind::Listing {
            dispatcher.run_here(jobs, "listing", sink)
        } else {
            dispatcher.dispatch(jobs, "building", sink)
        }
    }

    /// Caches how a step ended, unless that was an error.
    pub fn finish_step(&mut self, pending: &PendingStep, report: Report) {
        let mut step = judge::step(&self.workspace, pending.kind, report);
        step.recipe = pending.recipe.clone();
        if matches!(pending.kind, StepKind::Header | StepKind::Kernel) {
            step.inputs = compile::outside_headers(&pending.header_lists, &pending.covered);
        }
        if let Some(origins) = &pending.origins
            && let Some(header) = compile::stray_header(&pending.header_lists, origins)
        {
            let toolchain = &pending.configuration.toolchain;
            step = BuildStep::of_error(&Error::unfit(format!(
                "the compiler read {header}, which is no part of ROCm {toolchain}"
            )));
        }
        if pending.kind != StepKind::Listing {
            let is_first = self.counted.insert(pending.configuration.clone());
            self.builds += u32::from(is_first || pending.kind == StepKind::Shared);
            let verb = if step.outcome == Outcome::Built {
                "built"
            } else {
                "could not build"
            };
            (self.workspace.events)(Event::Step(format!(
                "{verb} {} in {}",
                pending.label,
                duration(step.seconds)
            )));
        }
        // It keeps its failure, by which `broken_shared_build` knows it.
        if pending.keeps_going && step.outcome == Outcome::BuildFail {
            step.outcome = Outcome::Built;
        }
        if step.outcome == Outcome::Error {
            self.errors.insert(pending.record.clone(), step);
        } else if let Err(error) = step.write(&pending.record) {
            let error = Error::unfit(format!("cannot write in the build cache: {error}"));
            self.errors
                .insert(pending.record.clone(), BuildStep::of_error(&error));
        }
    }
}
