//! A bisection, finished or not.

use itertools::Itertools;

use super::table;
use crate::model::text::{clip, count, short, some_of};
use crate::model::{Axis, Bisection, Finding, Platform, ProbeRow, Request, State, SuiteSource};
use crate::report::{causes, command_line, known, next, one_line, remarks, story};

/// So many lines of a header's diff are shown. The Markdown report has them all.
const DIFF_LINES: usize = 12;

/// The stages below a finding, and the start of its headers' diff.
fn why(finding: &Finding) -> String {
    if finding.why().is_empty() {
        return String::new();
    }
    let links = causes::chain(finding)
        .into_iter()
        .map(|link| [link.label, link.answer, link.taken_back, link.cost]);
    let lines = causes::diff(finding)
        .into_iter()
        .flat_map(str::lines)
        .skip(2)
        .take(DIFF_LINES);
    let diff: String = lines
        .map(|line| format!("    {}\n", one_line(&clip(line, 110))))
        .collect();
    [table(2, links), diff]
        .iter()
        .filter(|part| !part.is_empty())
        .map(|part| format!("{part}\n"))
        .collect()
}

/// `request` is that of its bisection, where that is known.
fn finding(finding: &Finding, request: Option<&Request>) -> String {
    let row = |row: &&ProbeRow| {
        let mark = match (
            row.untestable,
            finding.suspects() == [row.candidate.clone()] && finding.blames(),
        ) {
            (true, _) => "untestable",
            (false, true) if finding.is_fix() => "<- the fix",
            (false, true) => "<- the culprit",
            _ => "",
        };
        let subject = row
            .subject
            .as_deref()
            .map(|subject| clip(subject, 50).into_owned());
        let signature = clip(row.signature.as_deref().unwrap_or(""), 70).into_owned();
        [
            Some(short(&row.candidate).to_string()),
            subject,
            Some(story::tally(finding, row)),
            Some(signature),
            Some(mark.to_string()),
        ]
        .into_iter()
        .flatten()
    };
    let rows = story::telling_rows(finding);
    let left_out = match finding.rows().count() - rows.len() {
        0 => String::new(),
        more => format!(
            "  and {}, which `gpubisect report` has\n",
            count(more, "more probe")
        ),
    };
    let remarks: String = remarks::remarks(finding)
        .iter()
        .map(|remark| format!("  {}\n", one_line(remark)))
        .collect();
    // Where nothing failed, the log worth reading is that of a candidate that could not be tested.
    let failing = finding.failing_row().filter(|row| row.failures > 0);
    let telling = failing.or_else(|| finding.rows().rfind(|row| row.untestable));
    let log = telling.and_then(|row| row.attempt);
    let log = log.map_or(String::new(), |id| format!("  log: gpubisect show {id}\n"));
    let is_emulated = finding.platform == Some(Platform::Emulator) && finding.blames();
    let on_gpu = match request {
        Some(request) if is_emulated => {
            let command = command_line::confirm_on_gpu(request, finding);
            format!("  to confirm on a GPU: {}\n", one_line(&command))
        }
        _ => String::new(),
    };
    let has_suite = request.is_none_or(|request| {
        matches!(request.suite, SuiteSource::File(_)) && !request.is_manual()
    });
    let entry = match known::entry_for(finding) {
        Some(entry) if has_suite => format!(
            "  for `known_issues:` in the suite:\n  {}\n",
            one_line(&entry)
        ),
        _ => String::new(),
    };
    let headline = one_line(&story::headline(finding));
    format!(
        "{headline}\n\n{}{}{left_out}\n{remarks}{on_gpu}{log}{entry}\n",
        why(finding),
        table(2, rows.iter().map(row))
    )
}

/// Whether two findings say the same, apart from the release that they were found under.
fn are_alike_but_for_release(a: &Finding, b: &Finding) -> bool {
    let gist = |finding: &Finding| {
        let mut held = finding.held.clone();
        held.remove(&Axis::Rocm);
        let answers = Vec::from_iter(causes::chain(finding).into_iter().map(|link| link.answer));
        (story::headline(finding), held, answers)
    };
    a.tests == b.tests && a.signature == b.signature && gist(a) == gist(b)
}

/// The findings of a night, which hunts under each release by itself. One that several releases share is shown once.
pub fn findings(findings: &[Finding]) -> String {
    let mut text = String::new();
    for (position, first) in findings.iter().enumerate() {
        let is_alike = |other: &&Finding| are_alike_but_for_release(first, other);
        if findings[..position]
            .iter()
            .any(|earlier| is_alike(&earlier))
        {
            continue;
        }
        let alike = findings.iter().filter(is_alike);
        let releases = alike
            .filter_map(|alike| alike.held.get(&Axis::Rocm))
            .unique()
            .join(", ");
        let mut shown = first.clone();
        if !releases.is_empty() {
            shown.notes.push(format!("found under ROCm {releases}"));
        }
        text += &finding(&shown, None);
    }
    text
}

/// What is known of a bisection besides its record.
#[derive(Clone, Copy)]
pub struct Situation {
    /// Whether a process is working on it.
    pub is_running: bool,
    /// Whether it is the one that a command takes when none is named.
    pub is_default: bool,
}

pub fn bisection(bisection: &Bisection, situation: Situation) -> String {
    let id = bisection.id;
    let naming = if situation.is_default {
        String::new()
    } else {
        format!(" --bisection {id}")
    };
    let mut text: String = bisection
        .findings
        .iter()
        .map(|found| finding(found, Some(&bisection.request)))
        .collect();
    let has_nothing_below = |finding: &Finding| {
        finding.blames() && finding.why().is_empty() && next::was_followed(bisection, finding)
    };
    if bisection.state == State::Done
        && !bisection.findings.is_empty()
        && bisection.findings.iter().all(has_nothing_below)
    {
        text += "`why` has nothing smaller to search here\n";
    }
    text.extend(
        bisection
            .notes
            .iter()
            .map(|note| format!("left out: {}\n", one_line(note))),
    );
    let next = match (bisection.state, &bisection.current) {
        (State::Waiting, Some((candidate, folder))) => {
            text += &format!("judge {}, which is ready in {}\n", short(candidate), folder);
            format!(
                "{}; then: gpubisect mark{naming} good|bad|skip",
                bisection.progress()
            )
        }
        (State::Done, _) => next::after_bisection(bisection, &naming),
        _ if situation.is_running => format!("running, {}", bisection.progress()),
        _ => format!(
            "stopped, {}; to go on: gpubisect resume {id}",
            bisection.progress()
        ),
    };
    text + &format!(
        "bisection {id}: {}, {}; {next}\n",
        count(bisection.builds as usize, "build"),
        count(bisection.runs as usize, "run")
    )
}

pub fn bisections(all: &[Bisection]) -> String {
    let row = |bisection: &Bisection| {
        let told = bisection
            .findings
            .first()
            .map_or_else(|| some_of(&bisection.tests, 3), story::headline);
        [
            bisection.id.to_string(),
            bisection.started.strftime("%Y-%m-%d").to_string(),
            bisection.suite.clone(),
            bisection.state.to_string(),
            told,
        ]
    };
    if all.is_empty() {
        "no bisections yet; `gpubisect start` begins one\n".into()
    } else {
        table(0, all.iter().map(row))
    }
}
