//! A finding in words, the same in the terminal, in Markdown and in HTML.

use crate::codeobj::short_name;
use crate::compare::branches::PassedOver;
use crate::compare::current::{Ailing, Ailment, Current, Since};
use crate::model::Goal;
use itertools::Itertools;

use crate::compare::groups::Group;
use crate::model::text::{count, number, number_beside, short, some_of};
use crate::model::{
    Axis, AxisCommit, Boundary, Change, Conclusion, Finding, Happened, Kind, Platform, ProbeRow,
    Shift, Verdict, describe_axes,
};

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

/// The answer, in one line.
pub fn headline(finding: &Finding) -> String {
    let what = finding
        .metric
        .as_ref()
        .map_or(failure(finding.kind).to_string(), shift);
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
    format!("{}: {answer}{arch}", some_of(&finding.tests, 3))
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

/// Where a change happened.
pub fn place(change: &Change) -> String {
    let parts = [&change.rocm, &change.arch, &change.variant];
    let mut words: Vec<String> = parts.into_iter().flatten().cloned().collect();
    if change.platform == Platform::Emulator {
        words.push("emulated".into());
    }
    if !change.axes.is_empty() {
        words.push(describe_axes(&change.axes));
    }
    words.join(" ")
}

/// What a change consists of.
pub fn detail(change: &Change) -> String {
    match (&change.metric, change.outcome, &change.signature) {
        (Some(metric), ..) => shift(metric),
        (_, _, Some(signature)) if change.known_issue.is_some() => format!("known: {signature}"),
        (_, Some(outcome), Some(signature)) => format!("{outcome}: {signature}"),
        (_, Some(outcome), None) if change.change == Happened::New => outcome.to_string(),
        _ => String::new(),
    }
}

/// Why a signature points at the machine, if it does.
pub fn suspicions(group: &Group) -> impl Iterator<Item = String> {
    let wanders = "it wanders over unrelated tests, which points at the machine or the runtime";
    let keeps = |host| {
        format!(
            "it keeps to one host, {host}, while these tests pass on others: suspect that machine"
        )
    };
    group
        .wanders
        .then(|| wanders.to_string())
        .into_iter()
        .chain(group.only_on.as_ref().map(keeps))
}

/// How many tests are broken now, in one line.
pub fn health(current: &Current) -> String {
    let all = count(current.tests, "test");
    let broken = match current.count(Ailment::Failing) {
        0 if current.count_known() > 0 => format!("nothing new is broken now, among {all}"),
        0 => format!("nothing is known to be broken now, among {all}"),
        broken => format!("broken now: {broken} of {all}"),
    };
    let others = [
        ("only errors lately", current.count(Ailment::Error)),
        ("flaky", current.count(Ailment::Flaky)),
        ("known issues", current.count_known()),
    ];
    let others = others.into_iter().filter(|(_, tests)| *tests > 0);
    [broken]
        .into_iter()
        .chain(others.map(|(label, tests)| format!("{label}: {tests}")))
        .join("; ")
}

/// Says so if the latest results of some tests do not count for "now".
pub fn passed_over(passed_over: PassedOver) -> Option<String> {
    if passed_over.tests == 0 {
        return None;
    }
    Some(format!(
        "not counted: the latest results of {} ({} failing), which are of uncommitted or untracked files, \
         or of another branch than the followed one",
        count(passed_over.tests, "test"),
        passed_over.failing
    ))
}

/// "wrong result", "flaky crash" or "error".
pub fn ailment(ailing: &Ailing) -> String {
    let expected = match ailing.known_issue {
        Some(_) => "known ",
        None if ailing.expected => "expected ",
        None => "",
    };
    match ailing.state {
        Ailment::Failing => format!("{expected}{}", failure(ailing.kind)),
        Ailment::Flaky => format!("{expected}flaky {}", failure(ailing.kind)),
        Ailment::Error => "error".into(),
    }
}

pub fn since(since: &Since) -> String {
    let day = since.time.strftime("%Y-%m-%d");
    let commit = since.commit.iter().map(|id| Axis::Commit.describe(id));
    let axes = since
        .axes
        .iter()
        .map(|(name, value)| Axis::Declared(name.clone()).describe(value));
    let moved = commit.chain(axes).collect::<Vec<_>>().join(" and ");
    match (&since.rocm, since.bisection) {
        _ if since.from_the_start => format!("from its first result, on {day}"),
        _ if since.is_only_dated() => format!("since {day}"),
        (Some(release), _) => format!("since ROCm {release}"),
        (None, Some(id)) => format!("since {moved} (bisection {id})"),
        (None, None) => format!("since {day}, by {moved}"),
    }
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
