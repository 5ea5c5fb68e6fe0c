//! A run against its baseline, for the terminal and for a merge request.

use std::collections::HashSet;

use super::markdown::{self, code, prose};
use super::{one_line, story, text};
use crate::compare::gate::Gate;
use crate::compare::run::has_unfit_configuration;
use crate::compare::{Place, group_by};
use crate::model::text::{clip, count, short};
use crate::model::{Attempt, Happened, Outcome};

/// A summary begins with this, by which it is known when it is to be written again.
const SUMMARY_START: &str = "<!-- gpubisect summary -->\n";
/// A comment on a merge request has a limit, so each table and each log is cut.
const MOST_ROWS: usize = 20;
const MOST_LOG_LETTERS: usize = 3000;

pub fn is_our_summary(start: &str) -> bool {
    start.starts_with(SUMMARY_START)
}

/// Some failures or fixes of one sort, each as the attempt that shows it.
struct Section<'a> {
    heading: &'static str,
    attempts: Vec<&'a Attempt>,
}

/// The sections that are not empty, the gravest first. `attempts` are the run's own.
fn sections<'a>(gate: &Gate, attempts: &'a [Attempt]) -> Vec<Section<'a>> {
    let section = |heading, ids: HashSet<i64>| Section {
        heading,
        attempts: attempts
            .iter()
            .filter(|attempt| ids.contains(&attempt.id))
            .collect(),
    };
    let changed = |happened: Happened| {
        let changes = gate.changes.iter();
        let of_sort = changes.filter(|change| change.change == happened);
        of_sort.filter_map(|change| change.id).collect()
    };
    let listed = |ids: &[i64]| ids.iter().copied().collect();
    let one_for_each_test = |is_meant: fn(&Attempt) -> bool| {
        let meant = attempts.iter().filter(|attempt| is_meant(attempt));
        let by_test = group_by(meant, |attempt| (&attempt.test, &attempt.configuration));
        by_test.values().map(|all| all[0].id).collect()
    };
    let mut sections = vec![
        section("New failures", changed(Happened::Broke)),
        section("New tests that fail", changed(Happened::New)),
        section("Could not be judged", listed(&gate.unjudged)),
        section("Flaky", changed(Happened::Flaky)),
        section(
            "Failures that the baseline has too",
            listed(&gate.old_failures),
        ),
        section(
            "Known failures",
            one_for_each_test(Attempt::is_expected_failure),
        ),
        section(
            "Skipped",
            one_for_each_test(|attempt| attempt.outcome == Outcome::Skip),
        ),
        section("Fixed", changed(Happened::Fixed)),
    ];
    sections.retain(|section| !section.attempts.is_empty());
    sections
}

fn verdict(gate: &Gate, attempts: &[Attempt]) -> String {
    let baseline = short(&gate.baseline);
    let new_failures = gate.new_failures().count();
    if new_failures > 0 {
        return format!("{} against {baseline}", count(new_failures, "new failure"));
    }
    if !gate.unjudged.is_empty() {
        let failures = count(gate.unjudged.len(), "failure");
        return format!("{failures} could not be held against {baseline}");
    }
    if !attempts.iter().any(|attempt| attempt.outcome.is_real()) {
        return format!("nothing was tested, so nothing could be held against {baseline}");
    }
    if has_unfit_configuration(attempts) {
        return format!(
            "a configuration gave only errors; the others have no new failure against {baseline}"
        );
    }
    if !attempts.iter().any(Attempt::was_built) {
        return format!("no new failure against {baseline}, but no test builds there or here");
    }
    format!("no new failure against {baseline}")
}

/// Secrets are hidden first, since one that is cut short could no longer be recognised.
fn shortened(text: &str, most: usize) -> String {
    clip(&one_line(text), most).into_owned()
}

/// What follows a run's own output in the terminal.
pub fn terminal(gate: &Gate, attempts: &[Attempt]) -> String {
    let mut lines = String::new();
    for Section { heading, attempts } in sections(gate, attempts) {
        let row = |attempt: &&Attempt| {
            let signature = shortened(attempt.signature().unwrap_or(""), 90);
            let there = gate
                .baseline_signatures
                .get(&attempt.id)
                .map(|signature| format!("(at the baseline: {})", shortened(signature, 60)));
            [
                attempt.test.clone(),
                Place::of(&attempt.configuration).to_string(),
                signature,
                there.unwrap_or_default(),
            ]
        };
        lines += &format!("\n{} ({})\n", heading.to_lowercase(), attempts.len());
        lines += &text::table(2, attempts.iter().take(MOST_ROWS).map(row));
        if attempts.len() > MOST_ROWS {
            lines += &format!(
                "  and {} more; --json has them all\n",
                attempts.len() - MOST_ROWS
            );
        }
    }
    format!("{lines}\n{}\n", one_line(&verdict(gate, attempts)))
}

fn markdown_row(gate: &Gate, attempt: &Attempt) -> Vec<String> {
    let mut what = match &attempt.failure {
        Some(failure) if !attempt.outcome.is_failure() => format!(
            "{}: {}",
            attempt.outcome,
            code(&shortened(&failure.signature, 150))
        ),
        Some(failure) => format!(
            "{}: {}",
            story::failure(Some(failure.kind)),
            code(&shortened(&failure.signature, 150))
        ),
        None => attempt.outcome.to_string(),
    };
    if let Some(difference) = &attempt.conditions.difference {
        what += &format!(", {}", code(difference));
    }
    if let Some(signature) = gate.baseline_signatures.get(&attempt.id) {
        what += &format!("; at the baseline {}", code(&shortened(signature, 150)));
    }
    if let Some(issue) = attempt.known_issue() {
        what += &format!(" ({})", markdown::address(issue));
    }
    vec![
        code(&shortened(&attempt.test, 100)),
        code(&Place::of(&attempt.configuration).to_string()),
        what,
    ]
}

/// `logged` has a few of the new failures, with their logs.
pub fn summary(gate: &Gate, attempts: &[Attempt], logged: &[Attempt], notes: &[String]) -> String {
    let mut text = format!(
        "{SUMMARY_START}## gpubisect: {}\n\n{}.\n\n",
        prose(&verdict(gate, attempts)),
        prose(&text::tally(attempts))
    );
    let header = ["Test", "Where", "What"].map(String::from);
    for Section { heading, attempts } in sections(gate, attempts) {
        text += &format!("### {heading} ({})\n\n", attempts.len());
        let rows = attempts.iter().take(MOST_ROWS);
        text += &markdown::table(&header, rows.map(|attempt| markdown_row(gate, attempt)));
        if attempts.len() > MOST_ROWS {
            text += &format!("And {} more.\n\n", attempts.len() - MOST_ROWS);
        }
    }
    for attempt in logged {
        text += &format!(
            "### The log of {}\n\n",
            code(&shortened(&attempt.test, 100))
        );
        let excerpt = super::excerpt::Excerpt::of(attempt).text();
        text += &markdown::block("text", &clip(&excerpt, MOST_LOG_LETTERS));
    }
    for note in notes {
        text += &format!("Note: {}.\n\n", prose(note));
    }
    text
}
