//! A bisection, finished or not.

use super::table;
use crate::model::text::{clip, count, duration, short, some_of};
use crate::model::{Bisection, Finding, ProbeRow, State};
use crate::report::{one_line, story};

fn finding(finding: &Finding) -> String {
    let row = |row: &&ProbeRow| {
        let mark =
            match (row.untestable, finding.suspects == [row.candidate.clone()] && finding.verdict.blames()) {
                (true, _) => "untestable",
                (false, true) if finding.first_good.is_some() => "<- the fix",
                (false, true) => "<- the culprit",
                _ => "",
            };
        let subject = row.subject.as_deref().map(|subject| clip(subject, 50).into_owned());
        let signature = clip(row.signature.as_deref().unwrap_or(""), 70).into_owned();
        [
            Some(short(&row.candidate).to_string()),
            subject,
            Some(story::tally(row)),
            Some(signature),
            Some(mark.to_string()),
        ]
        .into_iter()
        .flatten()
    };
    let rows = story::rows(finding);
    let remarks: String =
        story::remarks(finding).iter().map(|remark| format!("  {}\n", one_line(remark))).collect();
    let log = finding.failing_row().filter(|row| row.failures > 0).and_then(|row| row.attempt);
    let log = log.map_or(String::new(), |id| format!("  log: gpubisect show {id}\n"));
    format!("{}\n\n{}\n{remarks}{log}\n", one_line(&story::headline(finding)), table(2, rows.iter().map(row)))
}

pub fn findings(findings: &[Finding]) -> String {
    findings.iter().map(finding).collect()
}

fn progress(bisection: &Bisection) -> String {
    let time =
        bisection.seconds_left.map_or(String::new(), |seconds| format!(", about {}", duration(seconds)));
    format!("{} left{time}", count(bisection.candidates_left, "candidate"))
}

pub fn bisection(bisection: &Bisection, is_running: bool) -> String {
    let id = bisection.id;
    let mut text = findings(&bisection.findings);
    text.extend(bisection.notes.iter().map(|note| format!("left out: {}\n", one_line(note))));
    let next = match (bisection.state, &bisection.current) {
        (State::Waiting, Some((candidate, folder))) => {
            text += &format!("judge {}, which is ready in {}\n", short(candidate), folder);
            format!("{}; then: gpubisect mark good|bad|skip", progress(bisection))
        }
        (State::Done, _) => format!("for a bug report: gpubisect report --bisection {id}"),
        _ if is_running => format!("running, {}", progress(bisection)),
        _ => format!("stopped, {}; to go on: gpubisect resume {id}", progress(bisection)),
    };
    text + &format!(
        "bisection {id}: {}, {}; {next}\n",
        count(bisection.builds as usize, "build"),
        count(bisection.runs as usize, "run")
    )
}

pub fn bisections(all: &[Bisection]) -> String {
    let row = |bisection: &Bisection| {
        let told = bisection.findings.first().map_or_else(|| some_of(&bisection.tests, 3), story::headline);
        [
            bisection.id.to_string(),
            bisection.started.strftime("%Y-%m-%d").to_string(),
            bisection.suite.clone(),
            bisection.state.to_string(),
            told,
        ]
    };
    if all.is_empty() { "no bisections yet\n".into() } else { table(0, all.iter().map(row)) }
}
