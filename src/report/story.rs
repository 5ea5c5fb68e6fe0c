//! A finding in words, the same in the terminal, in Markdown and in HTML.

use crate::compare::current::{Ailing, Ailment, Current, Since};
use crate::model::Goal;
use itertools::Itertools;

use crate::compare::groups::Group;
use crate::model::text::{clip, count, number, short, some_of};
use crate::model::{
    Axis, Blame, Change, Finding, Happened, Kind, Platform, ProbeRow, Shift, Side, Verdict,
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
        format!("{name} of {}", clip(kernel, 60))
    });
    let percent = if *before == 0.0 {
        String::new()
    } else {
        format!(" ({:+.0}%)", 100.0 * (after - before) / before.abs())
    };
    format!(
        "{name} went from {} to {}{percent}",
        number(*before),
        number(*after)
    )
}

/// The answer, in one line.
pub fn headline(finding: &Finding) -> String {
    let what = finding
        .metric
        .as_ref()
        .map_or(failure(finding.kind).to_string(), shift);
    let verb = match (&finding.metric, &finding.first_good) {
        (Some(_), _) => "",
        (None, Some(_)) => ", fixed",
        (None, None) => ", began",
    };
    let answer = match (finding.verdict, finding.bounds(), finding.axis) {
        (Verdict::Culprit, Some((_, after)), Axis::Commit) => {
            format!("{what}{verb} at commit {}", short(after))
        }
        (_, Some((before, after)), Axis::Rocm) => {
            format!("{what}{verb} after ROCm {before} and by {after}")
        }
        (_, Some((before, after)), Axis::Commit) => {
            format!(
                "{what}{verb} after commit {} and by {}",
                short(before),
                short(after)
            )
        }
        (Verdict::NotReproduced, ..) => "not reproduced".into(),
        (Verdict::NoChange, ..) => "no change between the ends".into(),
        _ => "inconclusive".into(),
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
pub fn tally(row: &ProbeRow) -> String {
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

/// The rows of a finding's first test.
pub fn rows(finding: &Finding) -> Vec<&ProbeRow> {
    finding
        .probes
        .iter()
        .filter(|row| Some(&row.test) == finding.tests.first())
        .collect()
}

/// The rows that fit a screen: the ends, and those on either side of each change of outcome.
pub fn telling_rows(finding: &Finding) -> Vec<&ProbeRow> {
    const MOST_ROWS: usize = 12;
    let all = rows(finding);
    if all.len() <= MOST_ROWS {
        return all;
    }
    let state = |at: usize| all.get(at).map(|row| (row.outcome, row.untestable));
    let is_bound = |row: &ProbeRow| {
        finding
            .bounds()
            .is_some_and(|(before, after)| row.candidate == before || row.candidate == after)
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

/// Which of ROCm and the code made the change, where both moved.
fn blame(finding: &Finding) -> Option<String> {
    let held = finding.held.as_deref().map(short).unwrap_or("");
    let (verdict, behave, behaves) = if finding.first_good.is_some() {
        ("has the fix", "pass", "passes")
    } else {
        ("is to blame", "fail", "fails")
    };
    Some(match finding.blame? {
        Blame::Rocm => {
            format!("ROCm {verdict}: the old code, {held}, {behaves} on the new ROCm too")
        }
        Blame::Code => format!("the code {verdict}: it {behaves} on the old ROCm, {held}, too"),
        Blame::Together => {
            format!(
                "only the new code and the new ROCm together {behave}; this search holds {held}"
            )
        }
        Blame::Either => {
            format!("the new code and the new ROCm each {behave} alone; this search holds {held}")
        }
    })
}

fn side(finding: &Finding) -> Option<String> {
    let (one, both) = if finding.first_good.is_some() {
        ("has the fix", "have a part in the fix")
    } else {
        ("is to blame", "are to blame")
    };
    Some(match finding.side? {
        Side::Compiler => {
            format!("the compiler {one}, headers included: the change follows what built it")
        }
        Side::Runtime => format!("the runtime {one}: the change follows what runs it"),
        Side::Both => format!("both compiler and runtime {both}: the change follows neither alone"),
    })
}

/// What was confirmed and what was only reused, where anything was reused.
fn confirmation(finding: &Finding) -> Option<String> {
    let reused: usize = rows(finding).iter().map(|row| row.reused as usize).sum();
    let reused = (reused > 0).then(|| count(reused, "stored, cached or incremental result"))?;
    Some(match (finding.confirmed, finding.verdict.blames()) {
        (true, _) => {
            format!("confirmed in clean builds of both sides; {reused} only steered the search")
        }
        (false, true) => {
            format!("unconfirmed: it rests on {reused}; leave out --trust-stored to confirm it")
        }
        (false, false) => format!("this rests on {reused}; --rebuild looks again"),
    })
}

/// All else that is known, a sentence each.
pub fn remarks(finding: &Finding) -> Vec<String> {
    let mut remarks = super::causes::remarks(finding);
    let (rows, suspects) = (
        rows(finding),
        finding.suspects.iter().map(|name| short(name)),
    );
    let row = |name: &str| rows.iter().find(|row| row.candidate == name);
    if let (Some(confidence), Some((before, after))) = (finding.confidence, finding.bounds()) {
        let seen = |name| {
            row(name).map_or(String::new(), |row| {
                format!(
                    "{} of {} failed at {}",
                    row.failures,
                    count(row.runs as usize, "run"),
                    short(name)
                )
            })
        };
        let sure = if confidence >= 1.0 && row(after).is_some_and(|row| row.runs == 1) {
            "single results are trusted".into()
        } else {
            format!(
                "confidence {:.1}%",
                (1000.0 * confidence).floor().min(999.0) / 10.0
            )
        };
        let (builds, broken) = if finding.first_good.is_some() {
            (after, before)
        } else {
            (before, after)
        };
        remarks.push(if finding.metric.is_some() {
            sure
        } else if confidence >= 1.0 && finding.kind.is_some_and(Kind::is_of_build) {
            format!("{} builds, and {} does not", short(builds), short(broken))
        } else {
            format!("{sure}: {}, {}", seen(before), seen(after))
        });
    }
    remarks.extend(confirmation(finding));
    match finding.verdict {
        Verdict::Range => remarks.push(format!(
            "untestable candidates hide the culprit; it is one of {}",
            some_of(suspects, 6)
        )),
        Verdict::Inconclusive if !finding.suspects.is_empty() => remarks.push(format!(
            "{} left: {}",
            count(finding.suspects.len(), "candidate"),
            some_of(suspects, 6)
        )),
        _ => {}
    }
    if finding.tests.len() > 3 {
        remarks.push(format!("tests: {}", some_of(&finding.tests, 20)));
    }
    remarks.extend(blame(finding).into_iter().chain(side(finding)));
    if let Some(later) = &finding.later_step {
        let place = some_of(later.suspects.iter().map(|name| short(name)), 6);
        remarks.push(format!(
            "a second step: the bad end fails differently, and that began at {place}: {}",
            later.signature
        ));
    }
    if !finding.untested_releases.is_empty() {
        remarks.push(format!(
            "releases in the gap that were not there to test: {}",
            some_of(&finding.untested_releases, 6)
        ));
    }
    if finding.kernels.len() > 1 {
        let worse = finding.kernels.iter().map(|own| {
            format!(
                "{} ({} to {})",
                clip(own.kernel.as_deref().unwrap_or(""), 40),
                number(own.before),
                number(own.after)
            )
        });
        remarks.push(format!("kernels that changed most: {}", some_of(worse, 4)));
    }
    remarks.extend(
        finding
            .changed_kernels
            .as_ref()
            .map(|kernels| match kernels.len() {
                0 => "no kernel's machine code changed".to_string(),
                _ => format!(
                    "kernels whose machine code changed: {}",
                    some_of(kernels.iter().map(|name| clip(name, 60)), 6)
                ),
            }),
    );
    remarks.extend(finding.notes.iter().cloned());
    remarks
}

/// Where a change happened.
pub fn place(change: &Change) -> String {
    [&change.rocm, &change.arch, &change.variant]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .chain((change.platform == Platform::Emulator).then_some("emulated"))
        .collect::<Vec<_>>()
        .join(" ")
}

/// What a change consists of.
pub fn detail(change: &Change) -> String {
    match (&change.metric, change.outcome, &change.signature) {
        (Some(metric), ..) => shift(metric),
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
        0 => format!("nothing is known to be broken now, among {all}"),
        broken => format!("broken now: {broken} of {all}"),
    };
    let others = [
        ("only errors lately", Ailment::Error),
        ("flaky", Ailment::Flaky),
    ];
    let others = others
        .map(|(label, state)| (label, current.count(state)))
        .into_iter()
        .filter(|(_, tests)| *tests > 0);
    [broken]
        .into_iter()
        .chain(others.map(|(label, tests)| format!("{label}: {tests}")))
        .join("; ")
}

/// "wrong result", "flaky crash" or "error".
pub fn ailment(ailing: &Ailing) -> String {
    let expected = if ailing.expected { "expected " } else { "" };
    match ailing.state {
        Ailment::Failing => format!("{expected}{}", failure(ailing.kind)),
        Ailment::Flaky => format!("{expected}flaky {}", failure(ailing.kind)),
        Ailment::Error => "error".into(),
    }
}

pub fn since(since: &Since) -> String {
    let day = since.time.strftime("%Y-%m-%d");
    match (&since.rocm, &since.commit, since.bisection) {
        (_, Some(commit), Some(id)) => format!("since commit {} (bisection {id})", short(commit)),
        (_, Some(commit), None) => format!("since {day}, by commit {}", short(commit)),
        (Some(release), ..) => format!("since ROCm {release}"),
        _ => format!("since {day}"),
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
