//! The runner. It makes jobs of the tests that were built, and evaluations of what the workers report.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::artifacts::{artifacts, kernels_in};
use super::build::Builder;
use super::devices::{Devices, Probes};
use super::order::{Assignment, Evaluation, EvaluationSink, Planned};
use super::output_check::{ConfiguredTest, OutputUses, check_for};
use super::prepared::Prepared;
use super::role::Role;
use super::tasks::{PendingRun, Purpose, RunTrust};
use super::{attempts, ingredients, run_rules, steps};
use crate::exec::{Job, Lane, Output, Report, Status, Task};
use crate::formats::frameworks;
use crate::model::{Error, Kernel, Needs, Outcome, Result, digest};
use crate::search::Trust;
use crate::tree::{BuildStep, Tree};
use crate::workspace::Workspace;

fn configured_test(run: &PendingRun) -> ConfiguredTest {
    ConfiguredTest {
        configuration: run.configuration.clone(),
        name: run.test.name.clone(),
    }
}

/// The tests of one assignment that lie in one tree.
struct Group<'g> {
    assignment: &'g Assignment,
    probes: &'g Probes,
    tree: Tree,
    tests: Vec<&'g Planned>,
}

pub struct Runner<'a> {
    workspace: Rc<Workspace<'a>>,
    /// How many tests were really run.
    pub runs: u32,
    /// What the next runs do with their output.
    pub output_uses: OutputUses,
    /// The libraries that each test has been seen to load.
    traced: HashMap<ConfiguredTest, Vec<String>>,
    /// The kernels in the files that hold a test's code, by a key of the build that made those files.
    kernels: HashMap<String, Option<Arc<Vec<Kernel>>>>,
    /// The tests that have had their first repeat among the jobs now running.
    repeating: HashSet<ConfiguredTest>,
}

impl<'a> Runner<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>) -> Self {
        Self {
            workspace,
            runs: 0,
            output_uses: OutputUses::new(),
            traced: HashMap::new(),
            kernels: HashMap::new(),
            repeating: HashSet::new(),
        }
    }

    /// Runs the planned tests of each assignment.
    pub fn run(
        &mut self,
        assignments: &[Assignment],
        devices: &mut Devices,
        builder: &mut Builder,
        sink: EvaluationSink,
    ) -> Result<()> {
        let mut jobs = Vec::new();
        let mut unrun = Vec::new();
        for assignment in assignments {
            let prepared = &assignment.prepared;
            let probes = &devices.probes_for(assignment)?;
            let mut job = Job::of_tests(Vec::new(), prepared.configuration.arch_name());
            for group in groups_of(assignment, probes) {
                job.tasks
                    .extend(self.tasks_of(&group, builder, &mut unrun)?);
            }
            job.launched = prepared.conditions.launcher.is_some();
            if job.uses_gpu() {
                job.probe = probes.listing.clone();
            }
            if !job.tasks.is_empty() {
                jobs.push(job);
            }
        }
        sink(unrun)?;
        if jobs.is_empty() {
            return Ok(());
        }
        self.repeating.clear();
        let by_configuration: HashMap<_, _> = assignments
            .iter()
            .map(|assignment| (&assignment.prepared.configuration, &assignment.prepared))
            .collect();
        let workspace = self.workspace.clone();
        workspace
            .dispatcher
            .dispatch(jobs, "running", &mut |reports| {
                let mut evaluations = Vec::new();
                for done in reports {
                    if let Purpose::Run(run) = done.purpose
                        && let Some(prepared) = by_configuration.get(&run.configuration)
                    {
                        let failure =
                            devices.emulator_failure_behind(prepared, &run.test, &done.report)?;
                        evaluations.push(match failure {
                            Some(step) => attempts::unrun(&workspace, prepared, run, step),
                            None => self.finish_run(prepared, run, done.report),
                        });
                    }
                }
                sink(evaluations)
            })
    }

    /// The tasks of a group's tests. Those that will not run are evaluated at once, into `unrun`.
    fn tasks_of(
        &mut self,
        group: &Group,
        builder: &mut Builder,
        unrun: &mut Vec<Evaluation>,
    ) -> Result<Vec<Task<Purpose>>> {
        let assignment = group.assignment;
        let tree = &group.tree;
        let prepared = &assignment.prepared;
        let clean_builds = tree.clean_builds_for(self.workspace.owner());
        let shared_build = builder.readiness(tree, None);
        let broken_build = builder.broken_shared_build(tree);
        let is_incremental = tree.was_moved();
        let mut runnable = Vec::new();
        for &planned in &group.tests {
            let test = &planned.test;
            let only_builds = test.recipe.needs == Some(Needs::Build);
            let step = match &planned.reason_not_to_run {
                Some(step) => step.clone(),
                None if test.recipe.has_own_steps() => builder.readiness(tree, Some(planned)),
                None if only_builds => broken_build.as_ref().unwrap_or(&shared_build).clone(),
                None => shared_build.clone(),
            };
            let is_built = step.outcome == Outcome::Built;
            // A test that was skipped before any tree was made rests on no cache.
            let is_fresh =
                clean_builds > 0 || (planned.reason_not_to_run.is_some() && step.seconds == 0.0);
            let mut run = PendingRun {
                configuration: prepared.configuration.clone(),
                test: test.clone(),
                evidence_key: ingredients::evidence_key(&self.workspace, prepared, &test.name),
                build_seconds: (step.seconds > 0.0).then_some(step.seconds),
                kernels: None,
                kernel_cache: prepared
                    .apart(tree, Role::of(test))
                    .kernel_cache(Some(test)),
                checkout: tree.checkout(),
                gaps: step.gaps.clone(),
                trust: RunTrust::always(if is_fresh {
                    Trust::Unspoiled
                } else {
                    Trust::Reused
                }),
                is_incremental,
                broken_build: broken_build.is_some().then(|| tree.record(steps::SHARED)),
            };
            if is_built {
                run.kernels = self.kernels_of(prepared, tree, planned, clean_builds);
            }
            match obstacle(planned, step, group.probes) {
                Some(step) => unrun.push(attempts::unrun(&self.workspace, prepared, &run, step)),
                None => runnable.push((planned, run)),
            }
        }
        if runnable.is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<&str> = runnable
            .iter()
            .map(|(planned, _)| planned.test.name.as_str())
            .collect();
        let hygiene = &mut builder.checkouts.hygiene;
        let trust = hygiene.before_running(tree, &names, &assignment.order)?;
        let mut tasks = Vec::new();
        for (planned, mut run) in runnable {
            if clean_builds > 0 {
                run.trust = trust;
            }
            tasks.push(self.task(group, planned, run));
        }
        Ok(tasks)
    }

    /// The kernels in a test's code, if its files are known. They are read once for each build.
    fn kernels_of(
        &mut self,
        prepared: &Prepared,
        tree: &Tree,
        planned: &Planned,
        clean_builds: u32,
    ) -> Option<Arc<Vec<Kernel>>> {
        let Planned { test, keys, .. } = planned;
        let recipe = &test.recipe;
        if keys.kernel.is_none() && recipe.artifacts.is_empty() {
            return None;
        }
        let build = digest(&(
            &tree.folder,
            &tree.wanted,
            clean_builds,
            &keys.kernel,
            &recipe.artifacts,
            &recipe.build,
        ));
        let read = || {
            let files = artifacts(prepared, tree, test, keys);
            match kernels_in(&files, prepared.configuration.arch_name()) {
                Ok(kernels) => (!kernels.is_empty()).then(|| Arc::new(kernels)),
                Err(why) => {
                    self.workspace
                        .warn(format!("cannot read the kernels of {why}"));
                    None
                }
            }
        };
        self.kernels.entry(build).or_insert_with(read).clone()
    }

    /// What a worker needs in order to run a test.
    fn task(&self, group: &Group, planned: &Planned, run: PendingRun) -> Task<Purpose> {
        let assignment = group.assignment;
        let tree = &group.tree;
        let prepared = &assignment.prepared;
        let test = &planned.test;
        let recipe = &test.recipe;
        let may_use_device = Role::of(test) == Role::Gpu;
        // Each emulated program has a device of its own, so it needs only a core.
        let uses_gpu = may_use_device && prepared.emulation.is_none();
        let is_isolated = assignment.order.isolates_runs;
        // Two tests may name the same outputs, and a measurement must not share the machine.
        let is_alone = is_isolated
            || !recipe.outputs.is_empty()
            || self.workspace.options.timed
            || !recipe.metrics.is_empty();
        let lane = match uses_gpu {
            true if recipe.all_gpus => Lane::AllGpus,
            true if is_alone => Lane::OneGpu,
            true => Lane::Gpu,
            false if is_alone => Lane::Alone,
            false => Lane::Shared,
        };
        let output = |path| Output {
            checkout: tree.checkout(),
            path: self.workspace.source.below.join(path),
        };
        let is_traced = self.traced.contains_key(&configured_test(&run));
        let mut launch = prepared.test_launch(tree, test, &planned.keys);
        if let Some(ctest_file) = &test.ctest_file {
            let shell = frameworks::run_alone(ctest_file);
            launch.script = shell.script;
            launch.arguments = shell.arguments;
        }
        launch
            .wrapper
            .extend(run_rules::wrapper(prepared, tree, test));
        let output_use = self.output_uses.get(&configured_test(&run));
        let check = output_use
            .and_then(|output_use| check_for(prepared, tree, test, output_use, &mut launch));
        Task {
            purpose: Purpose::Run(Box::new(run)),
            launch,
            check,
            lane,
            needs_gpu: uses_gpu && recipe.needs == Some(Needs::Gpu),
            control: if may_use_device {
                group.probes.control.clone()
            } else {
                None
            },
            repeats: planned.repeats,
            outputs: recipe.outputs.iter().map(output).collect(),
            trace: (prepared.runner.is_some() && !is_traced).then(|| tree.output("traces")),
            launch_logs: run_rules::launch_logs(prepared, tree, test),
            restore: is_isolated.then(|| tree.snapshot()),
            watch: None,
        }
    }

    /// Evaluates one repeat of a test.
    pub fn finish_run(
        &mut self,
        prepared: &Prepared,
        run: &PendingRun,
        mut report: Report,
    ) -> Evaluation {
        let test = configured_test(run);
        // One trace speaks for every run of a test in a build, except behind a queue, where the next
        // run may be on another node.
        if let Some(libraries) = self.traced.get(&test) {
            report.libraries = libraries.clone();
        } else if self.workspace.dispatcher.test_machine().is_some() && report.shows_libraries() {
            self.traced.insert(test.clone(), report.libraries.clone());
        }
        if matches!(report.status, Status::Ended(_)) {
            self.runs += 1;
        }
        let is_first_repeat = self.repeating.insert(test);
        let mut trust = if is_first_repeat {
            run.trust.first
        } else {
            run.trust.later
        };
        if report.unrestored {
            trust = trust.min(Trust::AfterOtherRuns);
        }
        Evaluation {
            attempt: attempts::of_run(&self.workspace, prepared, run, report),
            trust,
        }
    }
}

/// The step to record in place of a run, if a test is not to run. `build` is how the steps before it went.
fn obstacle(planned: &Planned, build: BuildStep, probes: &Probes) -> Option<BuildStep> {
    let may_use_gpu = Role::of(&planned.test) == Role::Gpu;
    if let Some(why) = &probes.too_old
        && may_use_gpu
        && planned.reason_not_to_run.is_none()
    {
        return Some(BuildStep::of_error(&Error::unfit(why)));
    }
    let only_builds = planned.test.recipe.needs == Some(Needs::Build);
    if build.outcome != Outcome::Built || only_builds {
        return Some(build);
    }
    if may_use_gpu {
        return probes.emulator_failure.clone();
    }
    None
}

/// Divides an assignment's tests by their trees.
fn groups_of<'g>(assignment: &'g Assignment, probes: &'g Probes) -> Vec<Group<'g>> {
    let shared = assignment.tree(None);
    let mut by_tree = IndexMap::<Tree, Vec<&Planned>>::new();
    for planned in &assignment.planned {
        let tree = match planned.keys.own_build {
            Some(_) => assignment.tree(Some(planned)),
            None => shared.clone(),
        };
        by_tree.entry(tree).or_default().push(planned);
    }
    let group = |(tree, tests)| Group {
        assignment,
        probes,
        tree,
        tests,
    };
    by_tree.into_iter().map(group).collect()
}
