//! The evaluator, which takes orders through their builds and their runs, a wave at a time.

use std::collections::BTreeSet;
use std::rc::Rc;

use camino::Utf8PathBuf;

use super::absences::Absences;
use super::build::Builder;
use super::devices::Devices;
use super::invocation::Rehearsal;
use super::order::{Assignment, EvaluationSink, Order, Wanted};
use super::output_check::OutputUses;
use super::platform::PlatformChoice;
use super::prepared::Prepared;
use super::preparer::Preparer;
use super::references::{Faults, Need, ReferenceMaker};
use super::run::Runner;
use super::tasks::Purpose;
use super::{artifacts, attempts, incremental, ingredients, plan};
use crate::model::{Configuration, Device, ErrorKind, Platform, Result, Test, Toolchain};
use crate::rocm::Installs;
use crate::search::BuildCosts;
use crate::toolchain::Toolchains;
use crate::tree::{BuildStep, Tree};
use crate::workspace::Workspace;

pub struct Evaluator<'a> {
    workspace: Rc<Workspace<'a>>,
    pub toolchains: Rc<Toolchains<'a>>,
    preparer: Rc<Preparer<'a>>,
    builder: Builder<'a>,
    runner: Runner<'a>,
    devices: Devices<'a>,
    reference_faults: Faults,
}

impl<'a> Evaluator<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>, installs: Installs) -> Self {
        let toolchains = Rc::new(Toolchains::new(workspace.clone(), installs));
        let preparer = Rc::new(Preparer::new(workspace.clone(), toolchains.clone()));
        Self {
            builder: Builder::new(workspace.clone()),
            runner: Runner::new(workspace.clone()),
            devices: Devices::new(workspace.clone(), toolchains.clone(), preparer.clone()),
            reference_faults: Faults::new(),
            toolchains,
            preparer,
            workspace,
        }
    }

    /// How many builds were really made.
    pub fn builds(&self) -> u32 {
        self.builder.builds + self.toolchains.component_builds.get()
    }

    /// How many tests were really run.
    pub fn runs(&self) -> u32 {
        self.runner.runs
    }

    /// Activates what a configuration needs, and works out its commands and keys.
    pub fn prepare(&self, configuration: &Configuration) -> Result<Rc<Prepared>> {
        self.preparer.prepare(configuration)
    }

    /// Prepares a configuration, and also installs the Python packages that its commands need. That
    /// is not worth doing only to know its keys.
    fn prepare_for_work(&self, configuration: &Configuration) -> Result<Rc<Prepared>> {
        let prepared = self.prepare(configuration)?;
        if let Some(python) = &prepared.environment.python {
            python.install(&self.workspace.lease, self.workspace.events)?;
        }
        Ok(prepared)
    }

    /// The tree in which a test is built, or without a test, the tree of the shared build.
    pub fn tree(&self, configuration: &Configuration, test: Option<&Test>) -> Result<Tree> {
        let prepared = self.prepare(configuration)?;
        let keys = test.map(|test| ingredients::test_keys(&self.workspace, &prepared, test));
        Ok(prepared.keys.tree(keys.as_ref(), None))
    }

    /// Stored attempts of a test count as evidence while this key stays the same.
    pub fn evidence_key(&self, configuration: &Configuration, test: &str) -> Result<i64> {
        let prepared = self.prepare(configuration)?;
        Ok(ingredients::evidence_key(&self.workspace, &prepared, test))
    }

    /// Whether a test's tree is built and ready for use, or without a test, the tree of the shared
    /// build.
    pub fn is_built(&self, configuration: &Configuration, test: Option<&Test>) -> bool {
        let workspace = &self.workspace;
        if !self.toolchains.is_present(&configuration.toolchain) {
            return false;
        }
        let Ok(prepared) = self.prepare(configuration) else {
            return false;
        };
        let keys = test.map(|test| ingredients::test_keys(workspace, &prepared, test));
        let has_nothing_to_build = test.is_none() && workspace.project.suite.build.is_none();
        has_nothing_to_build
            || incremental::built_tree(workspace, &prepared, keys.as_ref()).is_some()
    }

    /// What the builds so far have cost.
    pub fn build_costs(&self) -> Option<BuildCosts> {
        self.builder.expenses.costs()
    }

    /// The files of the project that went into some tests, by the records of their build with `cmake`, as paths
    /// from the top of the checkout. `None` if there is no such build, or it kept no records.
    pub fn files_read(
        &self,
        configuration: &Configuration,
        tests: &[String],
    ) -> Option<BTreeSet<Utf8PathBuf>> {
        let suite = &self.workspace.project.suite;
        let cmake = suite.cmake.as_ref()?;
        let prepared = self.prepare(configuration).ok()?;
        let (tree, _) = incremental::built_tree(&self.workspace, &prepared, None)?;
        let scope = Some(tests.iter().cloned().collect());
        let goal =
            self.builder
                .partial
                .goal_for(suite, cmake, &prepared.working_folder(&tree), scope);
        let checkout = tree.checkout();
        let inside = |file: &Utf8PathBuf| Some(file.strip_prefix(&checkout).ok()?.to_path_buf());
        Some(goal.files_read()?.iter().filter_map(inside).collect())
    }

    /// Whether a test has a tree in this configuration that was built from nothing for this
    /// bisection.
    pub fn is_built_clean(&self, configuration: &Configuration, test: &str) -> bool {
        let test = self.workspace.project.suite.test(test);
        self.tree(configuration, test)
            .is_ok_and(|tree| tree.is_ready() && tree.clean_builds_for(self.workspace.owner()) > 0)
    }

    pub fn caches_compiles(&self, configuration: &Configuration) -> bool {
        self.prepare(configuration)
            .is_ok_and(|prepared| prepared.caches_compiles())
    }

    pub fn note_lack_of_compiler_cache(&self, configuration: &Configuration) {
        self.preparer.note_lack_of_compiler_cache(configuration);
    }

    /// The files that hold a test's GPU code, once it is built.
    pub fn artifacts(
        &self,
        configuration: &Configuration,
        test: &Test,
    ) -> Result<Vec<Utf8PathBuf>> {
        let prepared = self.prepare(configuration)?;
        let keys = ingredients::test_keys(&self.workspace, &prepared, test);
        let tree = prepared.keys.tree(Some(&keys), None);
        Ok(artifacts::artifacts(&prepared, &tree, test, &keys))
    }

    /// Readies a test to be run with stand-ins in a configuration's clean build. The tree stays
    /// locked for as long as the rehearsal is held.
    pub fn rehearsal(&self, configuration: &Configuration, test: &Test) -> Result<Rehearsal> {
        let prepared = self.prepare(configuration)?;
        let keys = ingredients::test_keys(&self.workspace, &prepared, test);
        let tree = prepared.keys.tree(Some(&keys), None);
        let lock = tree.lock(&self.workspace.lease, || ())?;
        Ok(Rehearsal::new(&prepared, test, &keys, tree, lock))
    }

    /// Whether code for an arch runs on a GPU or on the emulator, in a command that uses these toolchains.
    pub fn platform(&self, arch: &str, in_use: &[Toolchain]) -> Result<Platform> {
        let choice = PlatformChoice {
            workspace: &self.workspace,
            toolchains: &self.toolchains,
            in_use,
        };
        choice.platform(arch)
    }

    /// The arch to build for where none is named, in a command that uses these toolchains.
    pub fn usual_arch(&mut self, in_use: &[Toolchain]) -> Result<String> {
        let choice = PlatformChoice {
            workspace: &self.workspace,
            toolchains: &self.toolchains,
            in_use,
        };
        choice.usual_arch(&mut self.devices)
    }

    /// The GPUs that work under a configuration.
    pub fn devices(&mut self, configuration: &Configuration) -> Result<Vec<Device>> {
        self.devices.list(configuration)
    }

    pub fn compile_probe(&mut self, configuration: &Configuration) -> Result<Utf8PathBuf> {
        self.devices.compile_listing_probe(configuration)
    }

    /// Builds and runs, and hands over the results a few at a time, as they come.
    pub fn evaluate(&mut self, orders: Vec<Order>, sink: EvaluationSink) -> Result<()> {
        let needs = self.needs_of(&orders)?;
        let uses = self.with_reference_maker(|maker| maker.provide(&needs))?;
        self.evaluate_with(orders, uses, sink)
    }

    /// Makes what the tests of some orders write the reference of their later runs.
    pub fn renew_references(&mut self, orders: &[Order]) -> Result<()> {
        let needs = self.needs_of(orders)?;
        self.with_reference_maker(|maker| maker.renew(&needs))
    }

    /// The references that some orders need.
    fn needs_of(&mut self, orders: &[Order]) -> Result<Vec<Need>> {
        let workspace = self.workspace.clone();
        let suite = &workspace.project.suite;
        let mut needs = Vec::new();
        if !suite.has_comparisons() || workspace.references.get().is_none() {
            return Ok(needs);
        }
        for order in orders {
            // The evaluation itself reports a configuration that cannot be prepared.
            let Ok(prepared) = self.prepare(&order.configuration) else {
                continue;
            };
            let tests = match &order.tests {
                Wanted::Named(named) => named
                    .iter()
                    .flat_map(|(name, _)| suite.described(name))
                    .collect(),
                Wanted::Selected(..) => self.list(vec![order.clone()])?,
            };
            let will_run =
                |test: &&Test| plan::reason_not_to_build(&workspace, &prepared, test).is_none();
            needs.extend(
                tests
                    .iter()
                    .filter(will_run)
                    .filter_map(|test| Need::of(&workspace, &prepared, test)),
            );
        }
        Ok(needs)
    }

    /// Lends `work` a maker of references, whose runs this evaluator does without handing them to
    /// any sink.
    fn with_reference_maker<T>(
        &mut self,
        work: impl FnOnce(&mut ReferenceMaker) -> Result<T>,
    ) -> Result<T> {
        let workspace = self.workspace.clone();
        let mut faults = std::mem::take(&mut self.reference_faults);
        let mut run = |orders, uses| {
            let mut attempts = Vec::new();
            self.evaluate_with(orders, uses, &mut |batch| {
                attempts.extend(batch.into_iter().map(|evaluation| evaluation.attempt));
                Ok(())
            })?;
            Ok(attempts)
        };
        let done = work(&mut ReferenceMaker {
            workspace: &workspace,
            faults: &mut faults,
            run: &mut run,
        });
        self.reference_faults = faults;
        done
    }

    /// Builds and runs some orders, where `uses` says what each test does with its output.
    fn evaluate_with(
        &mut self,
        orders: Vec<Order>,
        uses: OutputUses,
        sink: EvaluationSink,
    ) -> Result<()> {
        self.runner.output_uses = uses;
        let workspace = self.workspace.clone();
        let room = self.builder.room.clone();
        let sink: EvaluationSink = &mut |mut evaluations| {
            room.keep_sound(&workspace, &mut evaluations);
            sink(evaluations)
        };
        let mut waiting = Vec::new();
        for order in orders {
            match self.prepare_for_work(&order.configuration) {
                Ok(prepared) => waiting.push(Assignment::new(prepared, order)),
                Err(error) if error.kind == ErrorKind::Unfit => {
                    sink(attempts::unfit(&self.workspace, &order, &error))?
                }
                Err(error) => return Err(error),
            }
        }
        room.check()?;
        while !waiting.is_empty() {
            let mut again = Vec::new();
            self.in_waves(waiting, Extent::Built, |this, assignments| {
                again.extend(this.run(assignments, sink)?);
                Ok(())
            })?;
            waiting = again;
        }
        Ok(())
    }

    /// Runs built assignments. A run that may have missed a file in a partial build counts for nothing, and is given back
    /// as an assignment for a whole build.
    fn run(&mut self, assignments: &[Assignment], sink: EvaluationSink) -> Result<Vec<Assignment>> {
        let mut absences = Absences::about(assignments);
        let suite = &self.workspace.project.suite;
        let builds = self.builder.partial.clone();
        let goal_of = |assignment: &Assignment| {
            let tree = assignment.tree(None);
            Some(builds.goal(suite, suite.cmake.as_ref()?, &assignment.prepared, &tree))
        };
        self.runner.run(
            assignments,
            &mut self.devices,
            &mut self.builder,
            &mut |mut batch| {
                batch.retain(|evaluation| !absences.hold_back(&evaluation.attempt, &goal_of));
                sink(batch)
            },
        )?;
        Ok(absences.into_assignments(&mut self.builder.partial))
    }

    /// The tests that each order means, building only as far as it takes to know.
    pub fn list(&mut self, orders: Vec<Order>) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        self.in_waves(self.assign(orders)?, Extent::Planned, |_, assignments| {
            for assignment in assignments.iter() {
                for planned in &assignment.planned {
                    tests.push(planned.test.clone());
                }
            }
            Ok(())
        })?;
        Ok(tests)
    }

    /// Builds without running, and tells how the build of each test went.
    pub fn build(&mut self, orders: Vec<Order>) -> Result<Vec<BuildStep>> {
        let mut steps = Vec::new();
        self.in_waves(self.assign(orders)?, Extent::Built, |this, assignments| {
            for assignment in assignments.iter() {
                for planned in &assignment.planned {
                    steps.push(this.builder.outcome(assignment, planned));
                }
            }
            Ok(())
        })?;
        Ok(steps)
    }

    /// Collects what the jobs of an earlier coordinator have done, and waits for those still queued.
    pub fn take_over_jobs(&mut self, sink: EvaluationSink) -> Result<()> {
        let workspace = self.workspace.clone();
        workspace
            .dispatcher
            .dispatch(Vec::new(), "waiting", &mut |batch| {
                let mut evaluations = Vec::new();
                for done in batch {
                    match done.purpose {
                        Purpose::Build(step) => self.builder.finish_step(step, done.report),
                        Purpose::Run(run) => {
                            let prepared = self.prepare(&run.configuration)?;
                            evaluations.push(self.runner.finish_run(&prepared, run, done.report));
                        }
                    }
                }
                self.builder.room.keep_sound(&workspace, &mut evaluations);
                sink(evaluations)
            })?;
        // A lack of room in those earlier jobs is no reason to stop now. What it spoiled was left out, and
        // is done again when it is asked for.
        let _ = self.builder.room.check();
        Ok(())
    }

    /// Prepares each order. Those whose install is unfit are left out with a warning, since they
    /// have nothing to list or build.
    fn assign(&self, orders: Vec<Order>) -> Result<Vec<Assignment>> {
        let mut assignments = Vec::new();
        for order in orders {
            match self.prepare_for_work(&order.configuration) {
                Ok(prepared) => assignments.push(Assignment::new(prepared, order)),
                Err(error) if error.kind == ErrorKind::Unfit => {
                    self.workspace.warn(error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        Ok(assignments)
    }

    /// Plans assignments and builds them as far as `extent` says, and hands each wave to `proceed`
    /// while its trees are locked. A wave has all the assignments, or only one where configurations
    /// take turns.
    fn in_waves(
        &mut self,
        mut waiting: Vec<Assignment>,
        extent: Extent,
        mut proceed: impl FnMut(&mut Self, &mut [Assignment]) -> Result<()>,
    ) -> Result<()> {
        while !waiting.is_empty() {
            let turn = self.builder.turns.wait_for_one(&self.workspace)?;
            let mut wave = if turn.is_some() {
                vec![waiting.remove(0)]
            } else {
                std::mem::take(&mut waiting)
            };
            incremental::choose_trees(&self.workspace, &mut wave);
            let result = match self.build_wave(&mut wave, extent) {
                Ok(Wave::Ready) => proceed(self, &mut wave),
                Ok(Wave::MixedUp) => {
                    waiting.splice(..0, wave);
                    Ok(())
                }
                Err(error) => Err(error),
            };
            self.builder.release();
            result.and(self.builder.room.check())?;
        }
        Ok(())
    }

    /// Plans and builds one wave. A tree whose incremental build fails is thrown away and built
    /// again.
    fn build_wave(&mut self, wave: &mut [Assignment], extent: Extent) -> Result<Wave> {
        loop {
            plan::plan(&self.workspace, &mut self.builder, wave)?;
            if extent == Extent::Built {
                self.builder.build_tests(wave)?;
            }
            if !self.builder.discard_failed_moves()? {
                break;
            }
        }
        if wave.len() > 1 && self.builder.has_overwritten_install() {
            self.builder.turns.begin();
            return Ok(Wave::MixedUp);
        }
        Ok(Wave::Ready)
    }
}

/// How far assignments are taken before they are handed on.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Planned,
    Built,
}

enum Wave {
    Ready,
    /// Its builds installed over each other, so its assignments must be done again, in turn.
    MixedUp,
}
