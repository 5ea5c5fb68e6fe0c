//! The command with which a result ends: the one that is most useful after it.

use camino::Utf8Path;
use itertools::Itertools;

use super::{command_line, one_line};
use crate::compare::history::History;
use crate::compare::{Cell, Standing, Target, group_by};
use crate::model::text::shell_line;
use crate::model::{Attempt, Axis, Bisection, Cause, Finding, Step};

/// The last line of a result.
pub fn line(command: &str) -> String {
    format!("next: {}\n", one_line(command))
}

pub fn history_of(test: &str) -> String {
    // A word after `--` can never be taken for a flag.
    let separator = test.starts_with('-').then_some("--");
    shell_line(
        ["gpubisect", "history"]
            .into_iter()
            .chain(separator)
            .chain([test]),
    )
}

/// A hunt between the last two neighbouring releases of which the older passes and the newer fails. The cells
/// are of one test on one target, with the oldest release first.
fn hunt_between_releases(cells: &[Cell], suite: Option<&Utf8Path>) -> Option<String> {
    cells
        .iter()
        .rev()
        .tuple_windows()
        .find_map(|(newer, older)| {
            let has_broken = matches!(older.standing(), Some(Standing::Passing | Standing::Built))
                && newer.standing() == Some(Standing::Failing);
            let good = older.representative;
            let bad = newer.representative;
            let can_run_again = !good.run.is_import() && !bad.run.is_import();
            let has_same_source = good.configuration.revisions() == bad.configuration.revisions();
            if !has_broken || !can_run_again || !has_same_source || bad.is_expected_failure() {
                return None;
            }
            command_line::hunt(good, bad, suite)
        })
}

/// After a run with failures comes a hunt if an older release passed, and else a failing test's history.
/// `suite` is what `--suite` gave.
pub fn after_run(attempts: &[Attempt], suite: Option<&Utf8Path>) -> Option<String> {
    let failure = attempts
        .iter()
        .find(|attempt| attempt.fails_unexpectedly())?;
    let alike_but_for_release = group_by(attempts, |attempt| {
        let configuration = attempt.configuration.on_any_platform();
        (
            &attempt.test,
            Target::of(&configuration),
            configuration.revisions(),
        )
    });
    let hunt = alike_but_for_release.into_values().find_map(|attempts| {
        let by_release = group_by(attempts, |attempt| &attempt.configuration.toolchain);
        let cells = by_release.into_values().filter_map(Cell::of).collect_vec();
        hunt_between_releases(&cells, suite)
    });
    Some(hunt.unwrap_or_else(|| history_of(&failure.test)))
}

/// After a history comes a hunt of a break that nothing has been blamed for, or else the latest failure's log.
pub fn after_history(
    test: &str,
    history: &History,
    bisections: &[Bisection],
    suite: Option<&Utf8Path>,
) -> Option<String> {
    let mut findings = bisections.iter().flat_map(|bisection| &bisection.findings);
    let is_explained = findings.any(|finding| finding.blames() && finding.has_test(test));
    let hunt_in = |column: usize| {
        let cells = history.rows.iter().filter_map(|row| row.cells[column]);
        hunt_between_releases(&cells.collect_vec(), suite)
    };
    if !is_explained && let Some(hunt) = (0..history.columns.len()).find_map(hunt_in) {
        return Some(hunt);
    }
    let failing = history.timeline.iter().rfind(|cell| cell.failures > 0)?;
    Some(format!("gpubisect show {}", failing.representative.id))
}

/// Whether `why` has been asked about a finding.
pub(super) fn was_followed(bisection: &Bisection, finding: &Finding) -> bool {
    bisection.request.descent.as_ref().is_some_and(|descent| {
        descent.tests.is_empty()
            || finding
                .tests
                .iter()
                .any(|test| descent.tests.contains(test))
    })
}

/// Whether `why` has stages below a finding, and has not been asked about it yet.
fn can_descend(bisection: &Bisection, finding: &Finding) -> bool {
    let Some(boundary) = finding.boundary() else {
        return false;
    };
    let implied = &bisection.request.ends.implied;
    let has_stages = finding.axis == Axis::Rocm
        || implied.as_end(finding.axis.name(), "").is_some()
        || !boundary.moved_submodules.is_empty();
    has_stages
        && finding.why().is_empty()
        && !was_followed(bisection, finding)
        && !bisection.request.is_manual()
}

/// What follows a bisection that is done. `naming` is the flag that names it, or empty where the commands take
/// it by default.
pub(super) fn after_bisection(bisection: &Bisection, naming: &str) -> String {
    let findings = || bisection.findings.iter();
    let has_guilty_unit = |finding: &Finding| {
        finding
            .cause(Step::Unit)
            .is_some_and(|cause| cause.proof().is_some())
    };
    let has_launch_or_setting = |finding: &Finding| {
        let has_answer = |cause: &Cause| cause.step().is_aside() && cause.proof().is_some();
        finding.axis == Axis::Rocm && finding.why().iter().any(has_answer)
    };
    let report = format!("gpubisect report --bisection {}", bisection.id);
    let to_send = format!("to send: gpubisect report{naming} --bundle DIR");

    if !findings().any(Finding::blames) {
        format!("for all that was tried: {report}")
    } else if findings().any(has_guilty_unit) {
        format!("smaller: gpubisect reduce{naming}; {to_send}")
    } else if findings().any(has_launch_or_setting) {
        to_send
    } else if findings().any(|finding| can_descend(bisection, finding)) {
        format!("for the cause: gpubisect why{naming}; for a bug report: {report}")
    } else if bisection.request.ends.implied.python.is_some() {
        to_send
    } else {
        format!("for a bug report: {report}")
    }
}
