//! Makes attempts: a judgement, stamped with the conditions under which it was reached.

use std::sync::Arc;

use camino::Utf8Path;
use jiff::Timestamp;

use super::artifacts::jit_kernels;
use super::order::{BUILD_TEST, Evaluation, Order, Wanted};
use super::prepared::Prepared;
use super::tasks::PendingRun;
use super::{branch, judge};
use crate::exec::{Report, Status};
use crate::formats::probe::is_runtime;
use crate::model::{Attempt, Conditions, Error, Needs, Outcome, Run, Targets};
use crate::rocm::components::is_rocm_library;
use crate::search::Trust;
use crate::signature::Judged;
use crate::suite::select;
use crate::tree::BuildStep;
use crate::workspace::Workspace;
use crate::workspace::variables::is_recorded;

/// The attempt of one run.
pub fn of_run(
    workspace: &Workspace,
    prepared: &Prepared,
    run: &PendingRun,
    mut report: Report,
) -> Attempt {
    let judged = judge::run(workspace, prepared, run, &mut report);
    let (outcome, _) = judged;
    let has_run = matches!(report.status, Status::Ended(_))
        && !matches!(outcome, Outcome::BuildFail | Outcome::Built);
    let mut conditions = conditions_of(prepared, run, &report);
    conditions.uncompared = outcome == Outcome::Pass
        && run.test.recipe.compare.is_some()
        && workspace.references.get().is_none();
    if outcome == Outcome::Fail
        && let Some(mismatch) = &report.mismatch
    {
        conditions.difference = mismatch.difference().cloned();
    }
    let mut attempt = begin(workspace, prepared, run, conditions, judged, report.log);
    attempt.time = report.started;
    attempt.max_rss = report.max_rss;
    if has_run {
        attempt.seconds = Some(report.seconds);
        attempt.measures = judge::measures(&run.test, attempt.log.as_deref().unwrap_or(""));
    }
    // A run that failed may not have compiled all of its kernels, and a part of them would pass for a change.
    if outcome == Outcome::Pass && run.kernel_cache.is_dir() {
        add_jit_kernels(workspace, run, &mut attempt);
    }
    if let Some(origin) = report.origin {
        // A queued attempt is known by its job and its line in that job's result file, so that reading
        // the file twice records it once.
        attempt.run = Arc::new(Run {
            uid: origin.job,
            ..Run::clone(&attempt.run)
        });
        attempt.seq = origin.line;
    }
    attempt
}

fn add_jit_kernels(workspace: &Workspace, run: &PendingRun, attempt: &mut Attempt) {
    match jit_kernels(&run.kernel_cache, run.configuration.arch_name()) {
        Ok(kernels) if kernels.is_empty() => {}
        Ok(mut kernels) => {
            kernels.extend(run.kernels.iter().flat_map(|built| built.to_vec()));
            kernels.sort();
            attempt.kernels = Some(Arc::new(kernels));
        }
        Err(why) => workspace.warn(format!("cannot read the kernels of {why}")),
    }
}

/// The evaluation of a test that did not run, because of its build or because building is all it does.
pub fn unrun(
    workspace: &Workspace,
    prepared: &Prepared,
    run: &PendingRun,
    step: BuildStep,
) -> Evaluation {
    let judged = if step.outcome == Outcome::Built && run.test.recipe.needs == Some(Needs::Build) {
        (Outcome::Pass, None)
    } else {
        (step.outcome, step.failure)
    };
    let conditions = prepared.conditions.clone();
    Evaluation {
        attempt: begin(workspace, prepared, run, conditions, judged, step.log),
        trust: run.trust.first,
    }
}

/// An error for each test of an order whose toolchain could not be activated.
pub fn unfit(workspace: &Workspace, order: &Order, error: &Error) -> Vec<Evaluation> {
    let mut names: Vec<String> = match &order.tests {
        Wanted::Named(named) => named.iter().map(|(name, _)| name.clone()).collect(),
        Wanted::Selected(selection, _) => {
            let tests = select(workspace.project.suite.tests.clone(), selection);
            tests.into_iter().map(|test| test.name).collect()
        }
    };
    if names.is_empty() {
        names.push(BUILD_TEST.into());
    }
    let step = BuildStep::of_error(error);
    let configuration = Arc::new(order.configuration.clone());
    let conditions = Arc::new(Conditions {
        branch_place: branch::place_of(workspace, &configuration).unwrap_or_default(),
        ..workspace.dispatcher.local_conditions()
    });
    let evaluation = |name: &String| Evaluation {
        attempt: Attempt {
            conditions: conditions.clone(),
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
        },
        trust: Trust::Unspoiled,
    };
    names.iter().map(evaluation).collect()
}

/// An attempt with a judgement, and with all that was known before the test ran.
fn begin(
    workspace: &Workspace,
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
    conditions.incremental = run.is_incremental;
    if !configuration.is_emulated() {
        conditions.emulator = None;
    }
    let (outcome, failure) = judge::incomplete_checkout(run, judged.0, &log).unwrap_or(judged);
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

/// What was known beforehand, with what the worker saw of the machine and of the loaded libraries.
fn conditions_of(prepared: &Prepared, run: &PendingRun, report: &Report) -> Conditions {
    let machine = report.machine.clone();
    // The checkout's path differs from tree to tree, and says nothing.
    let portable = |path: &String| path.replace(run.checkout.as_str(), "$GPUBISECT_SOURCE");
    let file_names = report
        .libraries
        .iter()
        .filter_map(|path| Utf8Path::new(path).file_name());
    let other_libraries = file_names.filter(|file| is_rocm_library(file) && !is_runtime(file));
    let mut conditions = Conditions {
        host: Some(machine.host).filter(|host| !host.is_empty()),
        driver: machine.driver,
        firmware: machine.firmware,
        launches: report.launches.clone(),
        device: report.device.as_ref().map(ToString::to_string),
        libraries: report.runtime_libraries().map(portable).collect(),
        other_libraries: other_libraries.map(String::from).collect(),
        ..prepared.conditions.clone()
    };
    let mut variables = run.test.recipe.env.clone();
    variables.retain(|name, _| is_recorded(name));
    conditions.environment.extend(variables);
    conditions.environment.extend(report.visible.clone());
    conditions
}
