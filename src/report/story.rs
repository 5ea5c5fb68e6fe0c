//! A finding in words, the same in the terminal, in Markdown and in HTML.

use itertools::Itertools;

use crate::codeobj::short_name;
use crate::model::text::{number, number_beside, short, some_of};
use crate::model::{
    Axis, AxisCommit, Boundary, Conclusion, Finding, Goal, Kind, Platform, ProbeRow, Shift, Verdict,
};

/// The headline names at most this many tests.
pub const TESTS_IN_HEADLINE: usize = 3;

pub fn failure(kind: Option<Kind>) -> &'static str {
    match kind {
        Some(Kind::BuildError) => "build error",
        Some(Kind::CompilerCrash) => "compiler crash",
        Some(Kind::WrongResult) => "wrong result",
        Some(Kind::GpuFault) => "GPU fault",
        Some(Kind::HsaError) => "HSA error",
        Some(Kind::Sanitizer) => "sanitizer report",
        Some(Kind::Signal) => "crash",
        Some(Kind::Hang) => "hang",
        Some(Kind::Setup) => "something that the install lacks",
        _ => "failure",
    }
}

pub fn shift(shift: &Shift) -> String {
    let Shift {
        name,
        before,
        after,
        kernel,
    } = shift;
    let name = kernel.as_ref().map_or(name.clone(), |kernel| {
        format!("{name} of {}", short_name(kernel, 60))
    });
    let percent = 100.0 * (after - before) / before.abs();
    let percent = if percent.is_finite() && percent.abs() >= 0.5 {
        format!(" ({percent:+.0}%)")
    } else {
        String::new()
    };
    format!(
        "{name} went from {} to {}{percent}",
        number_beside(*before, *after),
        number_beside(*after, *before)
    )
}

/// Where on an axis a change lies. Between two releases or two listed values there may be others, so only a
/// commit is ever named alone.
fn where_on(axis: &Axis, boundary: &Boundary) -> String {
    let Boundary { before, after, .. } = boundary;
    let is_commit = AxisCommit::parse(after).is_some();
    match axis {
        Axis::Declared(name) if is_commit && boundary.proof.verdict() == Verdict::Culprit => {
            format!("at commit {} of {name}", short(after))
        }
        _ if is_commit && boundary.proof.verdict() == Verdict::Culprit => {
            format!("at commit {}", short(after))
        }
        _ => format!("after {} and by {}", axis.describe(before), short(after)),
    }
}

/// What is wrong: a kind of failure, or how a metric moved.
pub fn symptom(finding: &Finding) -> String {
    match &finding.metric {
        Some(metric) => shift(metric),
        None => failure(finding.kind).to_string(),
    }
}

/// The answer, in one line.
pub fn headline(finding: &Finding) -> String {
    let what = symptom(finding);
    let verb = match (&finding.metric, finding.is_fix()) {
        (Some(_), _) => "",
        (None, true) => ", fixed",
        (None, false) => ", began",
    };
    let answer = match &finding.conclusion {
        Conclusion::Blames(boundary) => {
            format!("{what}{verb} {}", where_on(&finding.axis, boundary))
        }
        Conclusion::NotReproduced => "not reproduced".into(),
        Conclusion::NoChange => "no change between the ends".into(),
        Conclusion::Inconclusive { .. } => "inconclusive".into(),
    };
    let emulated = if finding.platform == Some(Platform::Emulator) {
        ", emulated"
    } else {
        ""
    };
    let arch = finding
        .arch
        .as_ref()
        .map_or(String::new(), |arch| format!(" ({arch}{emulated})"));
    format!(
        "{}: {answer}{arch}",
        some_of(&finding.tests, TESTS_IN_HEADLINE)
    )
}

/// What was seen at a candidate: "pass", "pass 0/12", "fail 3/9".
pub fn tally(finding: &Finding, row: &ProbeRow) -> String {
    // A value keeps the digits in which the two sides of the finding's step differ.
    let number = |value: f64| match &finding.metric {
        Some(step) => number_beside(value, value + step.after - step.before),
        None => number(value),
    };
    match (row.runs, row.value) {
        (1, Some(value)) => number(value),
        (runs, Some(value)) => format!("{} (median of {runs})", number(value)),
        (1, None) => row.outcome.to_string(),
        (runs, None) => {
            format!(
                "{} {}/{runs}",
                row.outcome,
                if row.failures > 0 { row.failures } else { runs }
            )
        }
    }
}

/// The rows that fit a screen: the ends, and those on either side of each change of outcome.
pub fn telling_rows(finding: &Finding) -> Vec<&ProbeRow> {
    const MOST_ROWS: usize = 12;
    let all = finding.rows().collect_vec();
    if all.len() <= MOST_ROWS {
        return all;
    }
    let state = |at: usize| all.get(at).map(|row| (row.outcome, row.untestable));
    let is_bound = |row: &ProbeRow| {
        finding
            .boundary()
            .is_some_and(|boundary| [&boundary.before, &boundary.after].contains(&&row.candidate))
    };
    let is_edge = |at: usize| state(at.wrapping_sub(1)) != state(at) || state(at) != state(at + 1);
    let chosen = (0..all.len())
        .sorted_by_key(|&at| {
            (
                !is_bound(all[at]),
                at != 0 && at + 1 != all.len(),
                !is_edge(at),
            )
        })
        .take(MOST_ROWS);
    chosen.sorted().map(|at| all[at]).collect()
}

/// What a search for a metric looked at: its name, and the kernels and the threshold that were asked for.
pub fn metric_sought(goal: &Goal) -> Option<String> {
    let Goal::Metric {
        name,
        threshold,
        kernel,
    } = goal
    else {
        return None;
    };
    let kernels = kernel.iter().map(|glob| format!(" of the kernels {glob}"));
    let threshold = threshold
        .iter()
        .map(|threshold| format!(", from a change of {threshold}"));
    Some(
        [name.clone()]
            .into_iter()
            .chain(kernels)
            .chain(threshold)
            .collect(),
    )
}
