//! Failures that a team knows of, each tied to the address where it is tracked.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use wildmatch::WildMatch;

use super::attempt::{Attempt, Ticket};
use super::configuration::Configuration;
use super::outcome::Kind;
use super::test::Targets;

/// One entry of a suite's `known_issues`. A list that is empty does not narrow it.
#[derive(Clone, Debug)]
pub struct KnownIssue {
    /// Exact names, or else globs.
    pub tests: Vec<String>,
    /// A signature, or some of its words in a row.
    pub signature: String,
    pub kind: Option<Kind>,
    pub rocm: Option<semver::VersionReq>,
    pub archs: Vec<String>,
    pub ticket: Ticket,
}

impl KnownIssue {
    /// Whether it speaks of this attempt's test and configuration, whatever the outcome.
    pub fn is_about(&self, attempt: &Attempt) -> bool {
        self.names(&attempt.test) && self.holds_in(&attempt.configuration)
    }

    pub fn names(&self, test: &str) -> bool {
        let is_named = |glob: &String| glob == test || WildMatch::new(glob).matches(test);
        self.tests.is_empty() || self.tests.iter().any(is_named)
    }

    fn holds_in(&self, configuration: &Configuration) -> bool {
        let targets = Targets::of(configuration);
        let has_release = configuration.toolchain.version.is_some();
        let rocm = self.rocm.as_ref();
        rocm.is_none_or(|wanted| has_release && targets.meets(wanted))
            && (self.archs.is_empty() || targets.first_match(&self.archs).is_some())
    }

    /// Whether the attempt shows the failure that it describes.
    pub fn describes(&self, attempt: &Attempt) -> bool {
        let is_of_its_kind = match self.kind {
            Some(kind) => attempt.kind() == Some(kind),
            // A crash is signed with the test's last complaint, which may be the known one.
            None => attempt.kind() != Some(Kind::Signal) || self.signature.starts_with("SIG"),
        };
        is_of_its_kind && self.has_words_of(attempt)
    }

    /// Whether the attempt is a failure with its words, of whatever kind.
    pub fn has_words_of(&self, attempt: &Attempt) -> bool {
        let signature = attempt.signature().unwrap_or("");
        attempt.outcome.is_failure()
            && has_words(signature, &self.signature)
            && self.is_about(attempt)
    }
}

/// Whether a text has some words, and not only as parts of longer ones: "error 13" does not have "error 1".
fn has_words(text: &str, words: &str) -> bool {
    let is_inside_a_word = |position: usize| {
        text[..position].ends_with(char::is_alphanumeric)
            && text[position..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(words)
        .any(|(start, _)| !is_inside_a_word(start) && !is_inside_a_word(start + words.len()))
}

pub fn utc_day(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

/// What is known on one day.
#[derive(Clone, Debug)]
pub struct KnownIssues {
    /// The name of the suite that has the entries. `None` where no suite is at hand.
    pub suite: Option<String>,
    pub entries: Vec<KnownIssue>,
    pub today: Date,
}

impl KnownIssues {
    /// Gives a failure the ticket that covers it today. An attempt of another suite keeps the ticket that
    /// it was stored with, until that lapses.
    pub fn mark(&self, attempt: &mut Attempt) {
        let is_valid = |ticket: &&Ticket| !ticket.has_lapsed(self.today);
        let ticket = if self.suite.as_ref() == Some(&attempt.run.suite) {
            let describing = self.entries.iter().filter(|entry| entry.describes(attempt));
            describing.map(|entry| &entry.ticket).find(is_valid)
        } else {
            attempt.conditions.ticket.iter().find(is_valid)
        };
        if ticket != attempt.conditions.ticket.as_ref() {
            let ticket = ticket.cloned();
            Arc::make_mut(&mut attempt.conditions).ticket = ticket;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_matched_by_whole_words() {
        assert!(has_words("fatal: error 1 in burn", "error 1"));
        assert!(has_words("a[i] != b[i]", "[i] !="));
        assert!(!has_words("error 13", "error 1"));
        assert!(!has_words("biomass lost", "mass lost"));
    }
}
