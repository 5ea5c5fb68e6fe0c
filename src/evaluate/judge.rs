//! Decides what a worker's report means: how a step ended, or what a test's run showed.

use std::collections::BTreeMap;

use regex::Regex;

use super::prepared::Prepared;
use super::tasks::{PendingRun, StepKind};
use super::{keep_going, one_install};
use crate::exec::{Mismatch, Report, Status};
use crate::formats::frameworks;
use crate::formats::summaries::{Tested, tested};
use crate::model::{
    Action, Ending, Failure, Kind, Measure, MetricRule, Outcome, Platform, Said, Test,
};
use crate::signature::{Judged, NO_GPU, without_gpu};
use crate::tree::{BuildStep, REMOVED_IN_USE};
use crate::workspace::Workspace;

/// How a step of a build ended.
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

/// What one run of a test showed. The report is left with the log that explains it.
pub fn run(
    workspace: &Workspace,
    prepared: &Prepared,
    run: &PendingRun,
    report: &mut Report,
) -> Judged {
    let mut judged = by_output(workspace, &run.test, report);
    let has_loaded_hip = report.runtime_libraries().next().is_some();
    if has_loaded_hip && report.device.is_none() && prepared.emulation.is_none() {
        judged = without_gpu(judged, &report.log);
    }
    let (outcome, failure) = &judged;
    // A framework's case cannot say beforehand that it needs a GPU. One that finds none, on a machine
    // that has none, has only been built.
    let is_case_without_gpu = failure
        .as_ref()
        .is_some_and(|failure| failure.signature == NO_GPU)
        && matches!(run.test.recipe.action, Action::Case(..))
        && prepared.configuration_of(&run.test).platform == Platform::Host;
    let outcome = if is_case_without_gpu {
        Outcome::Built
    } else {
        *outcome
    };
    let unbuilt = unbuilt_program(workspace, run, outcome, &report.log);
    let was_removed = (outcome.is_failure() || unbuilt.is_some()) && !run.checkout.exists();
    let spoiled = one_install::breach_by_run(workspace, prepared, run, report, outcome)
        .or(was_removed.then(|| REMOVED_IN_USE.into()));
    if let Some(why) = spoiled {
        report.log += &format!("\n{why}\n");
        (Outcome::Error, Some(Failure::new(Kind::Setup, why)))
    } else if let Some(build) = unbuilt {
        report.log = build.log;
        (Outcome::BuildFail, build.failure)
    } else if is_case_without_gpu {
        (Outcome::Built, None)
    } else {
        judged
    }
}

/// Judges a run by its ending and its output alone. Of a framework's output, only the case's own is kept.
fn by_output(workspace: &Workspace, test: &Test, report: &mut Report) -> Judged {
    let ending = match report.status {
        Status::Ended(ending) => ending,
        Status::NoGpu => return (Outcome::Built, None),
        Status::Sick | Status::Lost => return unfinished(report),
    };
    let signatures = || {
        workspace
            .signatures
            .ignoring(workspace.harmless.of(&test.name))
    };
    if let Action::Case(collection, case) = &test.recipe.action {
        let (said, log) = frameworks::judge(collection.framework, case, ending, &report.log);
        report.log = log;
        if said != Said::Pass {
            return signatures().of_said(said, &report.log);
        }
    } else if report.succeeded() {
        match tested(&report.log) {
            Tested::Something => {}
            Tested::Skipped => return (Outcome::Skip, None),
            Tested::Nothing => return untestable("it exited 0 and ran no test"),
        }
    } else {
        return signatures().of_command(ending, &report.log);
    }
    match &report.mismatch {
        Some(mismatch @ Mismatch::Differs { .. }) => (
            Outcome::Fail,
            Some(Failure::new(Kind::WrongResult, mismatch.signature())),
        ),
        Some(mismatch) => (
            Outcome::Error,
            Some(Failure::new(Kind::Setup, mismatch.signature())),
        ),
        None => {
            workspace.harmless.learn(&test.name, &report.log);
            (Outcome::Pass, None)
        }
    }
}

fn untestable(why: impl Into<String>) -> Judged {
    (Outcome::Skip, Some(Failure::new(Kind::Setup, why)))
}

/// The error of a task that did not run to its end. The last line of its log says why.
fn unfinished(report: &Report) -> Judged {
    let last_line = report.log.lines().rfind(|line| !line.trim().is_empty());
    let kind = if report.status == Status::Sick || report.origin.is_some() {
        Kind::Machine
    } else {
        Kind::Setup
    };
    let failure = Failure::new(kind, last_line.unwrap_or("it gave no result"));
    (Outcome::Error, Some(failure))
}

/// Makes a failure untestable if a gap in the checkout may explain it.
///
/// A submodule that is missing explains a failed build, and a failure that names it. A pointer of
/// git-lfs in place of a file explains any failure.
pub fn incomplete_checkout(run: &PendingRun, outcome: Outcome, log: &str) -> Option<Judged> {
    if !outcome.is_failure() {
        return None;
    }
    if let Some(path) = run.gaps.pointers.first() {
        return Some(untestable(format!(
            "{path} is only a pointer of git-lfs; run `git lfs fetch --all`"
        )));
    }
    let explains = |path: &&String| outcome == Outcome::BuildFail || log.contains(path.as_str());
    let path = run.gaps.submodules.iter().find(explains)?;
    Some(untestable(format!(
        "the submodule {path} is not initialised; run `git submodule update --init`"
    )))
}

/// The last value that each of a test's patterns finds in a log.
pub fn measures(test: &Test, log: &str) -> BTreeMap<String, Measure> {
    let rules = test.recipe.metrics.iter();
    rules
        .filter_map(|(name, rule)| Some((name.clone(), measure(rule, log)?)))
        .collect()
}

/// The last value that one pattern finds in a log.
pub fn measure(rule: &MetricRule, log: &str) -> Option<Measure> {
    let pattern = Regex::new(&format!("(?m){}", rule.pattern)).ok()?;
    let found = pattern.captures_iter(log).last()?;
    let value: f64 = found
        .get(1)
        .or(found.get(0))?
        .as_str()
        .trim()
        .parse()
        .ok()?;
    value.is_finite().then_some(Measure {
        value,
        better: rule.better,
    })
}

/// The failure of a build that kept going, with the part of its log that is about this test, if the test was
/// left without its program.
fn unbuilt_program(
    workspace: &Workspace,
    run: &PendingRun,
    outcome: Outcome,
    log: &str,
) -> Option<BuildStep> {
    if outcome == Outcome::Pass {
        return None;
    }
    let mut build = BuildStep::read(run.broken_build.as_ref()?)?;
    let missing = keep_going::missing_file(log);
    let tests_errors = keep_going::errors_of_test(&build.log, &run.test, missing);
    if outcome == Outcome::Error || missing.is_some() {
        build.log = tests_errors.unwrap_or(build.log);
    } else if outcome == Outcome::Built && log.is_empty() {
        // Nothing ran, so only the build's log can tell.
        build.log = tests_errors?;
    } else {
        return None;
    }
    let (_, failure) = workspace.signatures.of_build(Ending::Exit(1), &build.log);
    let failure = failure.filter(|failure| failure.kind.is_of_build());
    build.failure = Some(failure.or(build.failure)?);
    Some(build)
}
