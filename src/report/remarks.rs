//! What is known of a finding besides its headline and its table, a sentence each.

use itertools::Itertools;

use super::causes;
use super::story::TESTS_IN_HEADLINE;
use crate::codeobj::short_name;
use crate::model::text::{count, number_beside, short, some_of};
use crate::model::{
    Axis, Blame, Boundary, Conclusion, Finding, Kind, Shift, Side, TakenBack, Verdict,
};

/// A sentence lists at most so many names.
const MOST_NAMED: usize = 6;

fn listed(names: &[String]) -> String {
    some_of(names.iter().map(|name| short(name)), MOST_NAMED)
}

pub fn remarks(finding: &Finding) -> Vec<String> {
    let mut remarks = causes::remarks(finding);
    if let Some(boundary) = finding.boundary() {
        remarks.extend(confidence(finding, boundary));
        remarks.extend(taken_back(boundary));
    }
    remarks.extend(confirmation(finding));
    match &finding.conclusion {
        Conclusion::Blames(boundary) if finding.verdict() == Verdict::Range => {
            remarks.push(format!(
                "untestable candidates hide the culprit; it is one of {}",
                listed(&boundary.suspects)
            ));
        }
        Conclusion::Inconclusive { suspects } if !suspects.is_empty() => {
            remarks.push(format!(
                "{} left: {}",
                count(suspects.len(), "candidate"),
                listed(suspects)
            ));
        }
        _ => {}
    }
    if finding.tests.len() > TESTS_IN_HEADLINE {
        remarks.push(format!("tests: {}", some_of(&finding.tests, 20)));
    }
    remarks.extend(blame(finding));
    remarks.extend(finding.boundary().map(details).unwrap_or_default());
    remarks.extend(finding.notes.iter().cloned());
    remarks
}

/// How sure the finding is, with the runs on its two sides.
fn confidence(finding: &Finding, boundary: &Boundary) -> Option<String> {
    let confidence = boundary.proof.confidence()?;
    let row = |name: &str| finding.rows().find(|row| row.candidate == name);
    let seen = |name: &str| {
        row(name).map_or(String::new(), |row| {
            format!(
                "{} of {} failed at {}",
                row.failures,
                count(row.runs as usize, "run"),
                short(name)
            )
        })
    };
    let sure = if confidence >= 1.0 && row(&boundary.after).is_some_and(|row| row.runs <= 2) {
        "single results are trusted".into()
    } else {
        format!(
            "confidence {:.1}%",
            (1000.0 * confidence).floor().min(999.0) / 10.0
        )
    };
    Some(if finding.metric.is_some() {
        sure
    } else if confidence >= 1.0 && finding.kind.is_some_and(Kind::is_of_build) {
        format!(
            "{} builds, and {} does not",
            short(boundary.good()),
            short(boundary.bad())
        )
    } else {
        format!(
            "{sure}: {}, {}",
            seen(&boundary.before),
            seen(&boundary.after)
        )
    })
}

fn taken_back(boundary: &Boundary) -> Option<String> {
    let (end, undone, stays) = if boundary.is_fix {
        ("good", "fails again", "is still good")
    } else {
        ("bad", "is cured", "is not cured")
    };
    Some(match boundary.proof.taken_back()? {
        TakenBack::Cures => format!("taken back: without it the {end} end {undone}"),
        TakenBack::DoesNotCure => format!("taken back: without it alone the {end} end {stays}"),
        TakenBack::Untestable => {
            format!("not taken back: the {end} end could not be tested with it alone left out")
        }
    })
}

/// What was tested and what was only reused, where that is not plain from the table.
fn confirmation(finding: &Finding) -> Option<String> {
    let reused: usize = finding.rows().map(|row| row.reused as usize).sum();
    let results = count(reused, "stored, cached or incremental result");
    match (finding.confirmed, finding.blames()) {
        (false, true) if reused == 0 => Some(
            "unconfirmed: its two sides were built only once; leave out --trust-stored to test it"
                .into(),
        ),
        _ if reused == 0 => None,
        (true, false) => None,
        (true, true) => Some(format!(
            "confirmed in clean builds of both sides; {results} only steered the search"
        )),
        (false, true) => Some(format!(
            "unconfirmed: it rests on {results}; leave out --trust-stored to confirm it"
        )),
        (false, false) => Some(format!("this rests on {results}; --rebuild looks again")),
    }
}

/// Which axes make the change, where several moved.
fn blame(finding: &Finding) -> Option<String> {
    let held = finding
        .held
        .iter()
        .map(|(axis, value)| axis.describe(value))
        .join(" and ");
    let subject = match &finding.axis {
        Axis::Rocm => "ROCm",
        Axis::Commit => "the code",
        Axis::Declared(name) => name,
    };
    let (verdict, behaves) = if finding.is_fix() {
        ("has the fix", "passes")
    } else {
        ("is to blame", "fails")
    };
    Some(match finding.blame? {
        Blame::Rocm | Blame::Code | Blame::Axis => {
            format!("{subject} {verdict}: moved alone, with {held}, it {behaves}")
        }
        Blame::Together => format!(
            "it {behaves} only where {subject} and another axis have both moved; this search holds {held}"
        ),
        Blame::Either => format!(
            "it {behaves} where {subject} alone has moved, and where another axis has; this search holds {held}"
        ),
    })
}

fn side(boundary: &Boundary) -> Option<String> {
    let (one, both) = if boundary.is_fix {
        ("has the fix", "have a part in the fix")
    } else {
        ("is to blame", "are to blame")
    };
    Some(match boundary.side? {
        Side::Compiler => {
            format!("the compiler {one}, headers included: the change follows what built it")
        }
        Side::Runtime => format!("the runtime {one}: the change follows what runs it"),
        Side::Both => format!("both compiler and runtime {both}: the change follows neither alone"),
    })
}

fn details(boundary: &Boundary) -> Vec<String> {
    let mut remarks = Vec::from_iter(side(boundary));
    if !boundary.without.is_empty() {
        remarks.push(format!(
            "these commits were tested with {} reverted",
            listed(&boundary.without)
        ));
    }
    if let Some(later) = &boundary.later_step {
        remarks.push(format!(
            "a second step: the bad end fails differently, and that began at {}: {}",
            listed(&later.suspects),
            later.signature
        ));
    }
    if !boundary.untested_releases.is_empty() {
        remarks.push(format!(
            "releases in the gap that were not there to test: {}",
            listed(&boundary.untested_releases)
        ));
    }
    if boundary.kernels.len() > 1 {
        let describe = |Shift {
                            kernel,
                            before,
                            after,
                            ..
                        }: &Shift| {
            let name = short_name(kernel.as_deref().unwrap_or(""), 50);
            format!(
                "{name} ({} to {})",
                number_beside(*before, *after),
                number_beside(*after, *before)
            )
        };
        remarks.push(format!(
            "kernels that changed most: {}",
            some_of(boundary.kernels.iter().map(describe), 4)
        ));
    }
    match boundary.changed_kernels.as_deref() {
        None => {}
        Some([]) => remarks.push("no kernel's machine code changed".into()),
        Some(kernels) => {
            let names = some_of(kernels.iter().map(|name| short_name(name, 60)), MOST_NAMED);
            remarks.push(format!(
                "kernels and device functions whose machine code changed: {names}"
            ));
        }
    }
    remarks
}
