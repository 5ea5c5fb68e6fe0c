//! Decides what a worker's report means: how a step ended, or what an attempt showed.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use jiff::Timestamp;
use regex::Regex;
use wildmatch::WildMatch;

use super::order::{BUILD_TEST, Evaluation, Order, Wanted};
use super::prepared::{Prepared, Role};
use super::targets;
use super::tasks::{PendingRun, StepKind};
use crate::exec::{Report, Status};
use crate::formats::frameworks;
use crate::formats::probe::is_runtime;
use crate::formats::summaries::{Tested, tested};
use crate::model::{
    Action, Attempt, Conditions, Configuration, Ending, Error, Failure, Kind, Measure, MetricRule,
    Needs, Outcome, Platform, Run, Said, Targets, Test,
};
use crate::os::files::tidy;
use crate::rocm::components::is_rocm_library;
use crate::search::Trust;
use crate::signature::{Judged, NO_GPU, without_gpu};
use crate::suite::select;
use crate::tree::{BuildStep, REMOVED_IN_USE};
use crate::workspace::Workspace;
use crate::workspace::variables::is_recorded;

fn unfinished(report: &Report) -> Judged {
    let last = report
        .log
        .lines()
        .rfind(|line| !line.trim().is_empty())
        .unwrap_or("it gave no result");
    let kind = if report.status == Status::Sick || report.origin.is_some() {
        Kind::Machine
    } else {
        Kind::Setup
    };
    (Outcome::Error, Some(Failure::new(kind, last)))
}

/// The last value that each of a test's patterns finds.
fn measures(test: &Test, log: &str) -> BTreeMap<String, Measure> {
    let measure = |(name, rule): (&String, &MetricRule)| {
        let found = Regex::new(&format!("(?m){}", rule.pattern))
            .ok()?
            .captures_iter(log)
            .last()?;
        let value = found
            .get(1)
            .or(found.get(0))?
            .as_str()
            .trim()
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())?;
        Some((
            name.clone(),
            Measure {
                value,
                better: rule.better,
            },
        ))
    };
    test.recipe.metrics.iter().filter_map(measure).collect()
}

pub fn step(workspace: &Workspace, kind: StepKind, report: Report) -> BuildStep {
    let (outcome, failure) = match report.status {
        Status::Ended(_) if kind == StepKind::Listing && !report.succeeded() => {
            workspace.signatures.of_error(&report.log)
        }
        Status::Ended(ending) => workspace.signatures.of_build(ending, &report.log),
        _ => unfinished(&report),
    };
    BuildStep {
        failure,
        seconds: report.seconds,
        outputs: report.changed,
        ..BuildStep::new(outcome, report.log)
    }
}

/// Leaves in the report only the test's own log.
fn verdict(workspace: &Workspace, test: &Test, report: &mut Report) -> Judged {
    let action = &test.recipe.action;
    let mut said = None;
    let mut tested_here = Tested::Something;
    if let (Status::Ended(ending), Action::Case(collection, case)) = (report.status, action) {
        let (word, own_log) = frameworks::judge(collection.framework, case, ending, &report.log);
        said = Some(word);
        report.log = own_log;
    } else if report.succeeded() {
        tested_here = tested(&report.log);
    }
    match tested_here {
        Tested::Something => {}
        Tested::Skipped => return (Outcome::Skip, None),
        Tested::Nothing => {
            return (
                Outcome::Error,
                Some(Failure::new(Kind::Setup, "it exited 0 and ran no test")),
            );
        }
    }
    if said.map_or(report.succeeded(), |said| said == Said::Pass) {
        workspace.harmless.learn(&test.name, &report.log);
        return (Outcome::Pass, None);
    }
    let signatures = workspace
        .signatures
        .ignoring(workspace.harmless.of(&test.name));
    match (said, report.status) {
        (Some(said), _) => signatures.of_said(said, &report.log),
        (None, Status::Ended(ending)) => signatures.of_command(ending, &report.log),
        (None, Status::NoGpu) => (Outcome::Built, None),
        (None, _) => unfinished(report),
    }
}

impl Prepared<'_> {
    /// The configuration with the platform that this test has in it.
    pub(super) fn configuration_of(&self, test: &Test) -> Configuration {
        let platform = match self.configuration.platform {
            _ if Self::role_of(test) == Role::Host => Platform::Host,
            Platform::Gpu if !self.may_reach_gpu() => Platform::Host,
            platform => platform,
        };
        Configuration {
            platform,
            ..self.configuration.clone()
        }
    }
}

/// An attempt with all that was known before the test ran.
fn begin_attempt(
    prepared: &Prepared,
    run: &PendingRun,
    mut conditions: Conditions,
    judged: Judged,
    log: String,
) -> Attempt {
    let configuration = prepared.configuration_of(&run.test);
    let targets = Targets::of(&configuration);
    conditions.disabled = targets.first_match(&run.test.disabled).is_some();
    conditions.expected_to_fail = targets.first_match(&run.test.expect_fail).is_some();
    if !configuration.is_emulated() {
        conditions.emulator = None;
    }
    let (outcome, failure) = incomplete_checkout(run, judged.0, &log).unwrap_or(judged);
    let workspace = &prepared.workspace;
    Attempt {
        conditions: Arc::new(conditions),
        failure,
        log: Some(log),
        evidence_key: Some(run.evidence_key),
        build_seconds: run.build_seconds,
        kernels: run.kernels.clone(),
        round: workspace.dispatcher.round(),
        ..Attempt::new(
            workspace.run.clone(),
            &run.test.name,
            Arc::new(configuration),
            outcome,
            Timestamp::now(),
        )
    }
}

/// A checkout that lacks a submodule cannot be held to its build, nor to a failure that names the submodule.
/// One that has a pointer of git-lfs in place of a file cannot be held to any failure.
fn incomplete_checkout(run: &PendingRun, outcome: Outcome, log: &str) -> Option<Judged> {
    if let Some(path) = run.gaps.pointers.first()
        && outcome.is_failure()
    {
        let why = format!("{path} is only a pointer of git-lfs; run `git lfs fetch --all`");
        return Some((Outcome::Skip, Some(Failure::new(Kind::Setup, why))));
    }
    let explains = |path: &&String| {
        outcome == Outcome::BuildFail || (outcome.is_failure() && log.contains(path.as_str()))
    };
    let path = run.gaps.submodules.iter().find(explains)?;
    let why = format!("the submodule {path} is not initialised; run `git submodule update --init`");
    Some((Outcome::Skip, Some(Failure::new(Kind::Setup, why))))
}

/// The result of a test that did not run, because of its build or because building is all it does.
pub fn unrun(prepared: &Prepared, run: &PendingRun, step: BuildStep) -> Evaluation {
    let has_passed = step.outcome == Outcome::Built && run.test.recipe.needs == Some(Needs::Build);
    let judged = if has_passed {
        (Outcome::Pass, None)
    } else {
        (step.outcome, step.failure)
    };
    let attempt = begin_attempt(prepared, run, prepared.conditions.clone(), judged, step.log);
    Evaluation {
        attempt,
        trust: run.trust[0],
        rebuilt: run.rebuilt,
        program: None,
    }
}

/// An error for each test of an order whose toolchain could not be activated.
pub fn unfit(workspace: &Workspace, order: &Order, error: &Error) -> Vec<Evaluation> {
    let mut names: Vec<String> = match &order.tests {
        Wanted::Named(named) => named.iter().map(|(name, _)| name.clone()).collect(),
        Wanted::Selected(selection, _) => select(workspace.project.suite.tests.clone(), selection)
            .into_iter()
            .map(|test| test.name)
            .collect(),
    };
    if names.is_empty() {
        names.push(BUILD_TEST.into());
    }
    let step = BuildStep::of_error(error);
    let configuration = Arc::new(order.configuration.clone());
    let evaluation = |name: &String| {
        let attempt = Attempt {
            conditions: Arc::new(workspace.dispatcher.local_conditions()),
            failure: step.failure.clone(),
            log: Some(step.log.clone()),
            round: workspace.dispatcher.round(),
            ..Attempt::new(
                workspace.run.clone(),
                name,
                configuration.clone(),
                step.outcome,
                Timestamp::now(),
            )
        };
        Evaluation {
            attempt,
            trust: Trust::Unspoiled,
            rebuilt: false,
            program: None,
        }
    };
    names.iter().map(evaluation).collect()
}

/// The result of one run.
pub fn attempt(prepared: &Prepared, run: &PendingRun, mut report: Report) -> Attempt {
    let mut judged = verdict(&prepared.workspace, &run.test, &mut report);
    if report.device.is_none()
        && report.runtime_libraries().next().is_some()
        && prepared.emulation.is_none()
    {
        judged = without_gpu(judged, &report.log);
    }
    // A framework's case cannot say beforehand that it needs a GPU.
    let lacks_gpu = judged
        .1
        .as_ref()
        .is_some_and(|failure| failure.signature == NO_GPU);
    if lacks_gpu
        && matches!(run.test.recipe.action, Action::Case(..))
        && prepared.configuration_of(&run.test).platform == Platform::Host
    {
        judged = (Outcome::Built, None);
    }
    if let Some((failure, log)) = unbuilt_program(prepared, run, judged.0, &report.log) {
        judged = (Outcome::BuildFail, Some(failure));
        report.log = log;
    }
    let was_removed = judged.0.is_failure() && !run.checkout.exists();
    if let Some(why) =
        foreign_library(prepared, run, &report).or(was_removed.then(|| REMOVED_IN_USE.into()))
    {
        report.log += &format!("\n{why}\n");
        judged = (Outcome::Error, Some(Failure::new(Kind::Setup, why)));
    }
    let libraries = report
        .runtime_libraries()
        .map(|path| path.replace(run.checkout.as_str(), "$GPUBISECT_SOURCE"))
        .collect();
    let file_names = report
        .libraries
        .iter()
        .filter_map(|path| Utf8Path::new(path).file_name());
    let other_libraries = file_names
        .filter(|file| is_rocm_library(file) && !is_runtime(file))
        .map(String::from)
        .collect();
    let mut conditions = Conditions {
        host: Some(report.machine.host).filter(|host| !host.is_empty()),
        driver: report.machine.driver,
        firmware: report.machine.firmware,
        device: report.device.map(|device| device.to_string()),
        libraries,
        other_libraries,
        ..prepared.conditions.clone()
    };
    let own_variables = run
        .test
        .recipe
        .env
        .clone()
        .into_iter()
        .filter(|(name, _)| is_recorded(name));
    conditions
        .environment
        .extend(own_variables.chain(report.visible));
    let has_run = matches!(report.status, Status::Ended(_))
        && !matches!(judged.0, Outcome::BuildFail | Outcome::Built);
    let measures = if has_run {
        measures(&run.test, &report.log)
    } else {
        BTreeMap::new()
    };
    let mut attempt = Attempt {
        time: report.started,
        seconds: has_run.then_some(report.seconds),
        max_rss: report.max_rss,
        measures,
        ..begin_attempt(prepared, run, conditions, judged, report.log)
    };
    if let Some(origin) = report.origin {
        // It is known by its place in the job, so that reading a result file twice records it once.
        attempt.run = Arc::new(Run {
            uid: origin.job,
            ..Run::clone(&attempt.run)
        });
        attempt.seq = origin.line;
    }
    attempt
}

/// The build's error and its log, if a build that kept going left a test without its program.
fn unbuilt_program(
    prepared: &Prepared,
    run: &PendingRun,
    outcome: Outcome,
    log: &str,
) -> Option<(Failure, String)> {
    let build = BuildStep::read(run.broken_build.as_ref()?)?;
    let missing = targets::missing_file(log).filter(|_| outcome != Outcome::Pass);
    let own = targets::own_errors(&build.log, &run.test, missing);
    let log = match (outcome, missing) {
        (Outcome::Error, _) | (_, Some(_)) => own.unwrap_or(build.log),
        // Nothing ran, so only the build's log can tell.
        (Outcome::Built, _) if log.is_empty() => own?,
        _ => return None,
    };
    let (_, failure) = prepared
        .workspace
        .signatures
        .of_build(Ending::Exit(1), &log);
    Some((
        failure
            .filter(|failure| failure.kind.is_of_build())
            .or(build.failure)?,
        log,
    ))
}

/// Names a HIP or HSA library that a test loaded from outside the toolchain under test.
fn foreign_library(prepared: &Prepared, run: &PendingRun, report: &Report) -> Option<String> {
    let runner = prepared.runner.as_ref()?;
    let folder = run.checkout.join(&prepared.workspace.source.below);
    let is_allowed = |library: &str| {
        let path = tidy(&folder.join(library));
        let forms = [
            Some(path.as_path()),
            path.strip_prefix(&folder).ok(),
            path.file_name().map(Utf8Path::new),
        ];
        let allows = |rule: &String| {
            forms
                .iter()
                .flatten()
                .any(|form| form.starts_with(rule) || WildMatch::new(rule).matches(form.as_str()))
        };
        prepared.suite().allow_libraries.iter().any(allows)
    };
    let toolchain = prepared.configuration.running_toolchain();
    if let Some(origins) = &runner.origins
        && let Some(stray) = report
            .libraries
            .iter()
            .find(|library| origins.is_stray(Utf8Path::new(library)))
    {
        return Some(format!(
            "loaded {stray}, which is no part of ROCm {toolchain}"
        ));
    }
    let library = report
        .runtime_libraries()
        .find(|library| !runner.owns(library) && !is_allowed(library))?;
    Some(format!(
        "loaded {library}, which is outside ROCm {toolchain} in {}",
        runner.files
    ))
}
