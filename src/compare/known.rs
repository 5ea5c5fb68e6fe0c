//! Which entries of `known_issues` a run shows to be in need of a person.

use super::cell::group_by;
use super::history::release;
use crate::model::{Attempt, KnownIssue, KnownIssues, Outcome};

/// A note for each entry that has lapsed or nearly covers a failure, and for each release on which an entry's failure no longer occurs.
/// `has_all_tests` says whether the run left out none of the suite's tests.
pub fn notes_on_known_issues(
    known: &KnownIssues,
    attempts: &[Attempt],
    has_all_tests: bool,
) -> Vec<String> {
    let mut notes = Vec::new();
    for entry in &known.entries {
        let name = format!(
            "the known issue {} ({})",
            entry.ticket.issue, entry.signature
        );
        if let Some(until) = entry.ticket.until
            && entry.ticket.has_lapsed(known.today)
        {
            notes.push(format!(
                "{name} lapsed on {until}, and covers nothing; remove it, or give it a later date"
            ));
            continue;
        }
        let is_of_another_kind = |attempt: &&Attempt| {
            attempt.conditions.ticket.is_none()
                && entry.has_words_of(attempt)
                && !entry.describes(attempt)
        };
        if let Some(attempt) = attempts.iter().find(is_of_another_kind)
            && let Some(kind) = attempt.kind()
        {
            notes.push(format!(
                "{name} has the words of {}'s failure, but not its kind; if it is that failure, give it `kind: {kind}`",
                attempt.test
            ));
        }
        let concerned = attempts.iter().filter(|attempt| entry.is_about(attempt));
        let by_release = group_by(concerned, |attempt| &attempt.configuration.toolchain);
        for (toolchain, attempts) in by_release {
            if !is_gone(entry, &attempts, has_all_tests) {
                continue;
            }
            let mut place = String::new();
            if toolchain.install.is_some() {
                place = format!(" on ROCm {}", release(attempts[0]));
            }
            notes.push(format!(
                "{name} no longer occurs{place}; unless it is a flake, remove it or narrow it"
            ));
        }
    }
    notes
}

/// Whether every test that might show an entry's failure has passed.
fn is_gone(entry: &KnownIssue, attempts: &[&Attempt], has_all_tests: bool) -> bool {
    let has_run = |name: &String| attempts.iter().any(|attempt| attempt.test == *name);
    let names_only_those_run = !entry.tests.is_empty() && entry.tests.iter().all(has_run);
    let mut tested = attempts
        .iter()
        .filter(|attempt| !matches!(attempt.outcome, Outcome::Skip | Outcome::Disabled))
        .peekable();
    (has_all_tests || names_only_those_run)
        && tested.peek().is_some()
        && tested.all(|attempt| attempt.outcome == Outcome::Pass)
}
