//! The builder. It does the steps before a test runs, each once, and caches them.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use itertools::Itertools;

use super::checkout::{Checkouts, Written};
use super::cmake_builds::{CmakeBuilds, Due};
use super::expenses::Expenses;
use super::order::{Assignment, Planned};
use super::partial::PartialBuilds;
use super::prepared::Prepared;
use super::role::Role;
use super::room::Room;
use super::steps::{self, Prerequisite, Work};
use super::tasks::{PendingStep, Purpose, StepKind};
use super::turns::Turns;
use super::{clashes, compile, judge, one_install};
use crate::exec::{Job, Report, Sink, Task};
use crate::model::text::duration;
use crate::model::{Configuration, Error, Event, Outcome, Result};
use crate::signature::PAST_BUILD_TIMEOUT;
use crate::tree::installed::Installed;
use crate::tree::{BuildStep, CHECKOUT, Installer, REMOVED_IN_USE, State, Tree};
use crate::workdir::remove;
use crate::workspace::Workspace;

/// Makes a tree's temporary folder and caches. It may be built under one toolchain and run under
/// another, and each has its own caches there.
fn make_apart_folders(prepared: &Prepared, tree: &Tree) -> Result<()> {
    prepared.apart(tree, Role::Build).make_folders()?;
    prepared.apart(tree, Role::Gpu).make_folders()
}

fn works_of(due: Vec<Due>) -> Vec<Work> {
    due.into_iter().map(|due| due.work).collect()
}

/// A test that may yet run, in the tree where it is built.
struct OpenTest<'t> {
    assignment: &'t Assignment,
    planned: &'t Planned,
    tree: Tree,
}

fn open_tests(assignments: &[Assignment]) -> Vec<OpenTest<'_>> {
    let mut tests = Vec::new();
    for assignment in assignments {
        tests.extend(assignment.open_tests().map(|planned| OpenTest {
            assignment,
            planned,
            tree: assignment.tree(Some(planned)),
        }));
    }
    tests
}

pub struct Builder<'a> {
    workspace: Rc<Workspace<'a>>,
    /// How many builds were really made.
    pub builds: u32,
    /// The configurations that `builds` has counted.
    counted: HashSet<Configuration>,
    /// Steps that ended in an error, by their records. They are not cached, and are tried again next time.
    errors: HashMap<Utf8PathBuf, BuildStep>,
    pub checkouts: Checkouts<'a>,
    pub turns: Turns,
    pub room: Rc<Room>,
    pub partial: PartialBuilds,
    pub expenses: Expenses,
}

impl<'a> Builder<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>) -> Self {
        Self {
            checkouts: Checkouts::new(workspace.clone()),
            turns: Turns::new(&workspace),
            room: Rc::default(),
            partial: PartialBuilds::default(),
            expenses: Expenses::default(),
            workspace,
            builds: 0,
            counted: HashSet::new(),
            errors: HashMap::new(),
        }
    }

    /// Lets go of the trees in use, and forgets their errors.
    pub fn release(&mut self) {
        self.checkouts.release();
        self.errors.clear();
    }

    /// How the step with this record ended. `None` if it has not been done.
    pub fn step(&self, record: &Utf8Path) -> Option<BuildStep> {
        self.errors
            .get(record)
            .cloned()
            .or_else(|| BuildStep::read(record))
    }

    /// The failure of a tree's shared build, if that kept going after it.
    pub fn broken_shared_build(&self, tree: &Tree) -> Option<BuildStep> {
        let step = self.step(&tree.record(steps::SHARED))?;
        if step.outcome != Outcome::Built || step.failure.is_none() {
            return None;
        }
        Some(BuildStep {
            outcome: Outcome::BuildFail,
            ..step
        })
    }

    /// Why a planned test will not run, or else how its build went.
    pub fn outcome(&self, assignment: &Assignment, planned: &Planned) -> BuildStep {
        let test = Some(planned);
        let tree = assignment.tree(test);
        let known = planned
            .reason_not_to_run
            .clone()
            .or_else(|| self.broken_shared_build(&tree));
        known.unwrap_or_else(|| self.readiness(&tree, test))
    }

    /// How the steps before a test went, or without a test, the steps that all tests share. This is
    /// the first step that did not succeed, or else the last. It has the time of all steps up to it
    /// apart from the checkout, and the gaps of all.
    pub fn readiness(&self, tree: &Tree, test: Option<&Planned>) -> BuildStep {
        let mut whole = BuildStep::new(Outcome::Built, String::new());
        for Prerequisite { kind, key } in steps::before(&self.workspace.project.suite, test) {
            let step = self
                .step(&tree.record(key))
                .unwrap_or_else(|| BuildStep::of_error(&Error::unfit(REMOVED_IN_USE)));
            let seconds = if kind == StepKind::Checkout {
                0.0
            } else {
                step.seconds
            };
            whole.gaps.add_below(Utf8Path::new(""), step.gaps.clone());
            whole = BuildStep {
                seconds: whole.seconds + seconds,
                gaps: whole.gaps,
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
            if let Some(written) = self.checkouts.hold(assignment, tree)? {
                self.note_checkout(&assignment.prepared, tree, written)?;
            }
            make_apart_folders(&assignment.prepared, tree)?;
        }
        if self.workspace.project.suite.cmake.is_some() {
            for (assignment, tree) in trees {
                self.widen(assignment, tree)?;
            }
        }
        let shared = trees
            .iter()
            .map(|(assignment, tree)| (&*assignment.prepared, tree));
        self.build_shared(&shared.collect_vec())
    }

    /// Makes a tree's shared build due again if it has left out what an assignment needs.
    fn widen(&mut self, assignment: &Assignment, tree: &Tree) -> Result<()> {
        let order = &assignment.order;
        let record = tree.record(steps::SHARED);
        if self.partial.falls_short(tree, order) {
            self.undo_runs_in(tree)?;
        }
        // This is asked again, because undoing the runs may have built the tree anew.
        if self.partial.falls_short(tree, order) {
            for discover in &self.workspace.project.suite.discover {
                remove(&tree.record(&steps::listing_key(discover)))?;
            }
            remove(&record)?;
        }
        self.partial.note_wanted(order);
        if record.exists() {
            return Ok(());
        }
        self.partial.widen(tree, order)
    }

    /// Does the shared builds that some trees lack.
    fn build_shared(&mut self, trees: &[(&Prepared, &Tree)]) -> Result<()> {
        let workspace = self.workspace.clone();
        let Some(cmake) = &workspace.project.suite.cmake else {
            return self.perform(works_of(self.due(StepKind::Shared, trees)));
        };
        self.perform(works_of(self.due(StepKind::Configure, trees)))?;
        let builds = CmakeBuilds {
            workspace: &workspace,
            cmake,
        };
        // The first due build may go ahead alone, if the others gain by waiting. A second round then
        // does all that are left, with what was learnt from the first.
        for may_go_ahead in [true, false] {
            for (prepared, tree) in trees {
                self.partial.learn(
                    &workspace.project.suite,
                    &prepared.working_folder(tree).join(&cmake.folder),
                );
            }
            let due = self.due(StepKind::Shared, trees);
            let batch = builds.batch(&self.partial, due, may_go_ahead)?;
            self.perform(batch.works)?;
        }
        Ok(())
    }

    /// The steps of one kind that some trees share among their tests and still lack, each once.
    fn due<'p>(&self, kind: StepKind, trees: &[(&'p Prepared, &Tree)]) -> Vec<Due<'p>> {
        let due = trees
            .iter()
            .unique_by(|(_, tree)| *tree)
            .filter_map(|&(prepared, tree)| {
                let work = self.missing(kind, prepared, tree, None)?;
                Some(Due { prepared, work })
            });
        due.collect()
    }

    /// Throws away each tree that was moved from another commit and in which a step then failed, since what the
    /// earlier build left may be why. Says whether there was any.
    pub fn discard_failed_moves(&mut self) -> Result<bool> {
        let moved = self.checkouts.held().filter(|tree| tree.was_moved());
        let mut has_discarded = false;
        for tree in moved.cloned().collect_vec() {
            let is_its = |record: &Utf8PathBuf| record.starts_with(&tree.folder);
            let records = tree.records()?;
            let mut steps = records.iter().filter_map(|record| BuildStep::read(record));
            let has_failed =
                |step: BuildStep| step.failure.is_some() && step.outcome != Outcome::Skip;
            if self.errors.keys().any(is_its) || steps.any(has_failed) {
                tracing::debug!(tree = %tree.folder, "built from nothing: an incremental build failed");
                self.errors.retain(|record, _| !is_its(record));
                self.checkouts.start_again(&tree)?;
                has_discarded = true;
            }
        }
        Ok(has_discarded)
    }

    /// Takes in how a checkout that was just written went. One that ran out of room is thrown away,
    /// and stops the work.
    fn note_checkout(&mut self, prepared: &Prepared, tree: &Tree, written: Written) -> Result<()> {
        if written.is_from_nothing {
            self.counted.remove(&prepared.configuration);
        }
        let what = format!("the checkout of {}", prepared.configuration);
        // Git fails where it lacks room, so a checkout that succeeded is whole.
        if written.step.outcome != Outcome::Built
            && !self
                .room
                .sufficed_for_step(&self.workspace, &what, &written.step)
        {
            tree.discard()?;
        } else if written.step.outcome == Outcome::Error {
            self.errors.insert(tree.record(CHECKOUT), written.step);
        }
        self.room.check()
    }

    /// Takes a used tree back to how its builds left it, or else builds it anew.
    fn undo_runs_in(&mut self, tree: &Tree) -> Result<()> {
        let clean_builds = tree.clean_builds_for(self.workspace.owner());
        let Some(prepared) = self.checkouts.holder_of(tree) else {
            return Ok(());
        };
        if tree.state()? != State::Used
            || self.checkouts.hygiene.restore_for_building(tree)? != State::Empty
        {
            return Ok(());
        }
        let written = self.checkouts.write(&prepared, tree, clean_builds)?;
        self.note_checkout(&prepared, tree, written)?;
        make_apart_folders(&prepared, tree)?;
        self.build_shared(&[(&prepared, tree)])
    }

    /// Whether a file that a tree in use installed outside itself may since have been overwritten
    /// by another tree's build.
    pub fn has_overwritten_install(&self) -> bool {
        self.checkouts
            .held()
            .any(|tree| tree.overwritten_install().is_some())
    }

    /// Does every step that the planned tests still wait for.
    pub fn build_tests(&mut self, assignments: &[Assignment]) -> Result<()> {
        let mut tests = open_tests(assignments);
        loop {
            let trees = tests
                .iter()
                .unique_by(|test| (Rc::as_ptr(&test.assignment.prepared), &test.tree))
                .map(|test| (test.assignment, test.tree.clone()));
            self.prepare_trees(&trees.collect_vec())?;
            // This goes first, since a tree that is built anew has lost its tests' earlier builds.
            for test in &tests {
                if self.missing_for(StepKind::Own, test).is_some() {
                    self.undo_runs_in(&test.tree)?;
                }
            }
            self.perform_missing(StepKind::Own, &tests)?;
            let mut has_clash = false;
            for test in &tests {
                has_clash |= clashes::set_apart_if_clashing(
                    &self.workspace.project.suite,
                    test.assignment,
                    test.planned,
                    &test.tree,
                )?;
            }
            if !has_clash {
                break;
            }
            tests = open_tests(assignments);
        }
        self.perform_missing(StepKind::Header, &tests)?;
        self.perform_missing(StepKind::Kernel, &tests)
    }

    fn perform_missing(&mut self, kind: StepKind, tests: &[OpenTest]) -> Result<()> {
        let works = tests.iter().filter_map(|test| self.missing_for(kind, test));
        self.perform(works.collect())
    }

    fn missing_for(&self, kind: StepKind, test: &OpenTest) -> Option<Work> {
        self.missing(
            kind,
            &test.assignment.prepared,
            &test.tree,
            Some(test.planned),
        )
    }

    /// The step of this kind that a test still needs, if all before it have succeeded.
    fn missing(
        &self,
        kind: StepKind,
        prepared: &Prepared,
        tree: &Tree,
        test: Option<&Planned>,
    ) -> Option<Work> {
        let steps = steps::before(&self.workspace.project.suite, test);
        let position = steps.iter().position(|step| step.kind == kind)?;
        let outcome =
            |step: &Prerequisite| self.step(&tree.record(step.key)).map(|ended| ended.outcome);
        let has_succeeded = |step: &Prerequisite| outcome(step) == Some(Outcome::Built);
        if outcome(&steps[position]).is_some() || !steps[..position].iter().all(has_succeeded) {
            return None;
        }
        steps::work(&self.workspace, prepared, tree, test, &steps[position])
    }

    /// Does steps of one kind side by side, but only one of the user's commands in a tree at a time.
    pub fn perform(&mut self, works: Vec<Work>) -> Result<()> {
        let Some(kind) = works.first().map(|work| work.step.kind) else {
            return Ok(());
        };
        if kind == StepKind::Listing {
            for work in &works {
                self.undo_runs_in(&work.tree)?;
            }
        }
        let mut configurations = works.iter().map(|work| &work.step.configuration);
        let installer = if configurations.all_equal() {
            Installer::ThisTree
        } else {
            Installer::Unknown
        };
        let mut by_tree = IndexMap::<Tree, Vec<Task<Purpose>>>::new();
        for Work { tree, step, launch } in
            works.into_iter().unique_by(|work| work.step.record.clone())
        {
            if kind.is_the_projects() {
                BuildStep::begin(&step.record)?;
            }
            if kind == StepKind::Shared {
                (self.workspace.events)(Event::Doing(format!("building {}", step.label)));
            }
            // The last list is the step's own. The compiler appends to it, so an earlier try's must go.
            if let Some(list) = step.header_lists.last() {
                remove(list)?;
            }
            let mut task = Task::shared(Purpose::Build(Box::new(step)), launch);
            if kind == StepKind::Own && self.workspace.project.suite.build.is_some() {
                task.watch = Some(tree.checkout());
            }
            by_tree.entry(tree).or_default().push(task);
        }
        let workspace = self.workspace.clone();
        let dispatcher = &workspace.dispatcher;
        let trees = by_tree.keys().cloned().collect_vec();
        let installed = kind
            .is_the_projects()
            .then(|| Installed::look(&workspace.source.prefixes));
        let jobs = by_tree
            .into_values()
            .map(|tasks| Job::of_builds(tasks, kind == StepKind::Own))
            .collect();
        let sink: Sink<Purpose> = &mut |batch| {
            // This goes first, so that no kill leaves a step recorded without what it installed.
            if let Some(before) = &installed {
                self.turns
                    .note_builds(&workspace, &trees, installer, before)?;
            }
            for done in batch {
                if let Purpose::Build(step) = done.purpose {
                    self.finish_step(step, done.report);
                }
            }
            Ok(())
        };
        if kind == StepKind::Listing {
            dispatcher.run_here(jobs, "listing", sink)?;
        } else {
            dispatcher.dispatch(jobs, "building", sink)?;
        }
        self.room.check()
    }

    /// Judges what a worker reports of a step, and caches how it ended unless that was an error.
    pub fn finish_step(&mut self, pending: &PendingStep, report: Report) {
        self.expenses.add(pending, &report);
        let mut step = judge::step(&self.workspace, pending.kind, report);
        let what = format!("the build of {}", pending.label);
        if !self.room.sufficed_for_step(&self.workspace, &what, &step) {
            return;
        }
        step.recipe = pending.recipe.clone();
        if matches!(pending.kind, StepKind::Header | StepKind::Kernel) {
            step.inputs = compile::outside_headers(&pending.header_lists, &pending.covered);
        }
        if let Some(why) = one_install::breach_by_step(&self.workspace, pending, &step) {
            step = BuildStep {
                log: format!("{}\n{why}\n", step.log),
                ..BuildStep::of_error(&Error::unfit(why))
            };
        }
        let has_only_configured =
            pending.kind == StepKind::Configure && step.outcome == Outcome::Built;
        if pending.kind != StepKind::Listing && !has_only_configured {
            self.count_and_announce(pending, &step);
        }
        // A build that kept going counts as built, so that its tests run. It keeps its failure, by which
        // `broken_shared_build` knows it.
        if pending.keeps_going && step.outcome == Outcome::BuildFail {
            step.outcome = Outcome::Built;
        }
        self.remember(pending, step);
    }

    /// Adds a finished step to the count of builds, and tells the user of it. All the steps of one
    /// configuration count as one build, apart from a shared build that is done again.
    fn count_and_announce(&mut self, pending: &PendingStep, step: &BuildStep) {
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

    /// Writes a step's record, or keeps the step among the errors if it must be tried again next time.
    fn remember(&mut self, pending: &PendingStep, step: BuildStep) {
        // A build that ran out of time might succeed with more. So it is cached only where the time limit is
        // in the tree's key, which is so under rules for single units.
        let is_out_of_time = step
            .failure
            .as_ref()
            .is_some_and(|failure| failure.signature == PAST_BUILD_TIMEOUT);
        if step.outcome == Outcome::Error
            || (is_out_of_time && pending.configuration.units.is_none())
        {
            self.errors.insert(pending.record.clone(), step);
        } else if let Err(error) = step.write(&pending.record) {
            let error = Error::unfit(format!("cannot write in the build cache: {error}"));
            self.errors
                .insert(pending.record.clone(), BuildStep::of_error(&error));
        }
    }
}
