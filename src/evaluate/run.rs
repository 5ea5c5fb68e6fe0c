//! The runner. It makes jobs of the tests that were built, and evaluations of what the workers report.

use super::artifacts::{artifacts, kernels_in};
use super::build::Builder;
use super::judge;
use super::order::{Assignment, Evaluation, EvaluationSink, Planned};
use super::prepared::{Prepared, Role};
use super::tasks::{PendingRun, Purpose};
use crate::exec::{Job, Lane, Launch, Output, Report, Status, Task};
use crate::model::{Configuration, Error, Kernel, Needs, Outcome, Result, Test, digest};
use crate::os::files::content_of;
use crate::search::Trust;
use crate::tree::{BuildStep, Tree};
use crate::workspace::Workspace;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

/// What is known of the files that hold a test's code.
#[derive(Clone, Default)]
struct Code {
    kernels: Option<Arc<Vec<Kernel>>>,
    digest: Option<String>,
}

pub struct Runner<'a> {
    workspace: Rc<Workspace<'a>>,
    /// How many tests were really run.
    pub runs: u32,
    /// The libraries that a test has been seen to load in a build.
    traced: HashMap<(Configuration, String), Vec<String>>,
    code: HashMap<String, Code>,
    /// The tests that have had their first repeat among the jobs now running.
    repeating: HashSet<(Configuration, String)>,
}

impl<'a> Runner<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>) -> Self {
        Self {
            workspace,
            runs: 0,
            traced: HashMap::new(),
            code: HashMap::new(),
            repeating: HashSet::new(),
        }
    }

    /// Runs the planned tests of each assignment, which has the device probe in the same position.
    pub fn run(
        &mut self,
        assignments: &[Assignment],
        probes: Vec<Option<Launch>>,
        builder: &mut Builder,
        sink: EvaluationSink,
    ) -> Result<()> {
        let mut jobs = Vec::new();
        let mut unrun = Vec::new();
        for (assignment, probe) in assignments.iter().zip(probes) {
            let prepared = &assignment.prepared;
            let obstacle = self.emulator_obstacle(prepared, probe.as_ref());
            let mut tasks = Vec::new();
            for (tree, planned) in by_tree(assignment) {
                tasks.extend(self.tasks_in(
                    &tree,
                    assignment,
                    &planned,
                    obstacle.as_ref(),
                    builder,
                    &mut unrun,
                )?);
            }
            if !tasks.is_empty() {
                let mut job = Job::of_tests(tasks, prepared.configuration.arch_name());
                job.launched = prepared.conditions.launcher.is_some();
                job.probe = if job.uses_gpu() { probe } else { None };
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
            .map(|own| (&own.prepared.configuration, &own.prepared))
            .collect();
        self.workspace
            .clone()
            .dispatcher
            .dispatch(jobs, "running", &mut |batch| {
                let mut evaluations = Vec::new();
                for done in batch {
                    if let Purpose::Run(run) = done.purpose
                        && let Some(prepared) = by_configuration.get(&run.configuration)
                    {
                        evaluations.push(self.finish_run(prepared, run, done.report));
                    }
                }
                sink(evaluations)
            })
    }

    /// A release that cannot start on the emulator says nothing of any test.
    fn emulator_obstacle(&self, prepared: &Prepared, probe: Option<&Launch>) -> Option<BuildStep> {
        prepared.emulation.as_ref()?;
        let log = self.workspace.dispatcher.worker.devices(probe?).err()?;
        let toolchain = prepared.configuration.running_toolchain();
        let error = Error::unfit(format!("ROCm {toolchain} does not work on the emulator"));
        Some(BuildStep {
            log,
            ..BuildStep::of_error(&error)
        })
    }

    /// The tasks of the tests in one tree. Those that will not run are evaluated at once, into `unrun`.
    fn tasks_in(
        &mut self,
        tree: &Tree,
        assignment: &Assignment,
        planned: &[&Planned],
        obstacle: Option<&BuildStep>,
        builder: &mut Builder,
        unrun: &mut Vec<Evaluation>,
    ) -> Result<Vec<Task<Purpose>>> {
        let prepared = &assignment.prepared;
        let clean_builds = tree.clean_builds_for(self.workspace.owner());
        let shared_step = builder.readiness(prepared, tree, None);
        let broken = builder.broken_shared_build(tree);
        let mut runnable = Vec::new();
        for Planned {
            test,
            repeats,
            settled,
        } in planned
        {
            let step = match settled {
                Some(step) => step.clone(),
                None if test.recipe.has_own_steps() => {
                    builder.readiness(prepared, tree, Some(test))
                }
                None if test.recipe.needs == Some(Needs::Build) => {
                    broken.clone().unwrap_or(shared_step.clone())
                }
                None => shared_step.clone(),
            };
            let is_built = step.outcome == Outcome::Built;
            let code = if is_built {
                self.code_of(prepared, tree, test, clean_builds)
            } else {
                Code::default()
            };
            // A test that was skipped before any tree was made rests on no cache.
            let is_fresh = clean_builds > 0 || (settled.is_some() && step.seconds == 0.0);
            let run = PendingRun {
                configuration: prepared.configuration.clone(),
                evidence_key: prepared.evidence_key(&test.name),
                build_seconds: Some(step.seconds).filter(|&seconds| seconds > 0.0),
                kernels: code.kernels,
                program: code.digest,
                checkout: tree.checkout(),
                gaps: step.gaps.clone(),
                trust: [if is_fresh {
                    Trust::Unspoiled
                } else {
                    Trust::Reused
                }; 2],
                rebuilt: clean_builds > 1,
                broken_build: broken.as_ref().map(|_| tree.record(super::steps::SHARED)),
                test: test.clone(),
            };
            match obstacle {
                _ if !is_built || test.recipe.needs == Some(Needs::Build) => {
                    unrun.push(judge::unrun(prepared, &run, step))
                }
                Some(obstacle) if Prepared::role_of(test) == Role::Gpu => {
                    unrun.push(judge::unrun(prepared, &run, obstacle.clone()))
                }
                _ => runnable.push((run, *repeats)),
            }
        }
        if runnable.is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<&str> = runnable
            .iter()
            .map(|(run, _)| run.test.name.as_str())
            .collect();
        let trust = builder
            .checkouts
            .hygiene
            .before_running(tree, &names, &assignment.order)?;
        let task = |(mut run, repeats): (PendingRun, u32)| {
            if clean_builds > 0 {
                run.trust = trust;
            }
            self.task(assignment, tree, run, repeats)
        };
        Ok(runnable.into_iter().map(task).collect())
    }

    fn code_of(
        &mut self,
        prepared: &Prepared,
        tree: &Tree,
        test: &Test,
        clean_builds: u32,
    ) -> Code {
        let own = prepared.kernel_key(test);
        if own.is_none() && test.recipe.artifacts.is_empty() {
            return Code::default();
        }
        let key = digest(&(
            &tree.folder,
            &tree.wanted,
            clean_builds,
            own,
            &test.recipe.artifacts,
            &test.recipe.build,
        ));
        let read = || {
            let files = artifacts(prepared, tree, test);
            let kernels = kernels_in(&files, prepared.configuration.arch_name());
            let kernels = kernels.inspect_err(|why| {
                self.workspace
                    .warn(format!("cannot read the kernels of {why}"))
            });
            let contents: Option<Vec<String>> =
                files.iter().map(|file| content_of(file).ok()).collect();
            Code {
                kernels: kernels
                    .ok()
                    .filter(|kernels| !kernels.is_empty())
                    .map(Arc::new),
                digest: contents.as_ref().map(digest),
            }
        };
        self.code.entry(key).or_insert_with(read).clone()
    }

    fn task(
        &self,
        assignment: &Assignment,
        tree: &Tree,
        run: PendingRun,
        repeats: u32,
    ) -> Task<Purpose> {
        let prepared = &assignment.prepared;
        let test = &run.test;
        let recipe = &test.recipe;
        let role = Prepared::role_of(test);
        let launch = prepared.test_launch(tree, test);
        let is_isolated = assignment.order.isolates_runs && !tree.incremental;
        // Two tests may name the same outputs, and a measurement must not share the machine.
        let is_alone = is_isolated
            || !recipe.outputs.is_empty()
            || self.workspace.options.timed
            || !recipe.metrics.is_empty();
        // Each emulated program has a device of its own, so it needs only a core.
        let uses_gpu = role == Role::Gpu && prepared.emulation.is_none();
        let is_traced = self
            .traced
            .contains_key(&(run.configuration.clone(), test.name.clone()));
        Task {
            lane: match (is_alone, uses_gpu) {
                (_, true) if recipe.all_gpus => Lane::AllGpus,
                (true, false) => Lane::Alone,
                (true, true) => Lane::OneGpu,
                (false, false) => Lane::Shared,
                (false, true) => Lane::Gpu,
            },
            needs_gpu: uses_gpu && recipe.needs == Some(Needs::Gpu),
            outputs: recipe
                .outputs
                .iter()
                .map(|output| Output {
                    checkout: tree.checkout(),
                    path: self.workspace.source.below.join(output),
                })
                .collect(),
            trace: (prepared.runner.is_some() && !is_traced).then(|| tree.output("traces")),
            restore: is_isolated.then(|| tree.snapshot()),
            watch: None,
            repeats,
            launch,
            purpose: Purpose::Run(Box::new(run)),
        }
    }

    /// Evaluates one repeat of a test.
    pub fn finish_run(
        &mut self,
        prepared: &Prepared,
        run: &PendingRun,
        mut report: Report,
    ) -> Evaluation {
        let key = (run.configuration.clone(), run.test.name.clone());
        // One trace speaks for every run of a test in a build, except behind a queue, where the next
        // run may be on another node.
        if let Some(libraries) = self.traced.get(&key) {
            report.libraries = libraries.clone();
        } else if self.workspace.dispatcher.test_machine().is_some() && report.shows_libraries() {
            self.traced.insert(key.clone(), report.libraries.clone());
        }
        self.runs += u32::from(matches!(report.status, Status::Ended(_)));
        let mut trust = if self.repeating.insert(key) {
            run.trust[0]
        } else {
            run.trust[1]
        };
        if report.unrestored {
            trust = trust.min(Trust::AfterOtherRuns);
        }
        Evaluation {
            attempt: judge::attempt(prepared, run, report),
            trust,
            rebuilt: run.rebuilt,
            program: run.program.clone(),
        }
    }
}

fn by_tree<'p>(assignment: &'p Assignment) -> IndexMap<Tree, Vec<&'p Planned>> {
    let shared = assignment.tree(None);
    let mut groups = IndexMap::<Tree, Vec<&Planned>>::new();
    for planned in &assignment.planned {
        let tree = if planned.test.recipe.build.is_some() {
            assignment.tree(Some(&planned.test))
        } else {
            shared.clone()
        };
        groups.entry(tree).or_default().push(planned);
    }
    groups
}
