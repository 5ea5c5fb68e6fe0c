//! Whether an attempt's failure is the one that is hunted.

use itertools::Itertools;
use regex::Regex;

use super::trials::TestEvidence;
use crate::bisect::lab::Lab;
use crate::bisect::rules::Rules;
use crate::model::{Attempt, Ending, Failure, Goal, Kind, Outcome, Result, is_alike};
use crate::signature::may_be_the_releases;

/// What a failure must be like in order to count in a stage.
pub struct Relevance<'r> {
    pub lab: &'r dyn Lab,
    pub rules: &'r Rules,
    /// What `--match` asks for.
    pub pattern: Option<&'r Regex>,
    /// The signature that a stage above found.
    pub signature: Option<&'r str>,
    /// The attempt that showed that signature. A build's log may have only that attempt's errors
    /// before the wanted one.
    pub shown_by: Option<i64>,
}

impl Relevance<'_> {
    /// Whether a failure has the pattern and the signature that are asked for.
    pub fn is_wanted(&self, attempt: &Attempt) -> Result<bool> {
        if let Some(signature) = self.signature
            && !self.has_signature(attempt, signature)?
        {
            return Ok(false);
        }
        let Some(pattern) = self.pattern else {
            return Ok(true);
        };
        let has_match =
            |text: &str| pattern.is_match(text) || text.lines().any(|line| pattern.is_match(line));
        Ok(has_match(&self.lab.log_of(attempt.id)?) || attempt.signature().is_some_and(has_match))
    }

    fn has_signature(&self, attempt: &Attempt, wanted: &str) -> Result<bool> {
        if is_alike(wanted, attempt.signature().unwrap_or("")) {
            return Ok(true);
        }
        if attempt.outcome != Outcome::BuildFail {
            return Ok(false);
        }
        // A build goes on after an error, so the wanted one may come behind others.
        let has_error = |attempt_id: i64, signature: &str| -> Result<bool> {
            let log = self.lab.log_of(attempt_id)?;
            Ok(self.lab.signatures().has_build_error(&log, signature))
        };
        if let (Some(shown_by), Some(first_error)) = (self.shown_by, attempt.signature())
            && !has_error(shown_by, first_error)?
        {
            return Ok(false);
        }
        has_error(attempt.id, wanted)
    }

    /// Whether an `error` counts as a failure, because the test ran and found its install wanting.
    /// It does if the user asks for that very failure, or if releases are searched and what is
    /// missing is something that a release may lack.
    pub fn is_hunted_setup(&self, attempt: &Attempt) -> Result<bool> {
        let has_run = attempt.outcome == Outcome::Error && attempt.seconds.is_some();
        let Some(failure) = &attempt.failure else {
            return Ok(false);
        };
        if !has_run || failure.kind != Kind::Setup {
            return Ok(false);
        }
        match self.rules.goal {
            Goal::Failure {
                pattern: Some(_), ..
            } => self.is_wanted(attempt),
            Goal::Failure {
                of_any_kind: false, ..
            } => Ok(self.rules.moves_release && may_be_the_releases(failure)),
            _ => Ok(false),
        }
    }
}

/// The failures of a test that were named after a line which a pass has since printed too.
pub fn misread_failures(
    lab: &dyn Lab,
    test: &str,
    evidence: &TestEvidence,
) -> Result<Vec<Failure>> {
    let harmless = lab.harmless_lines(test);
    if harmless.is_empty() {
        return Ok(Vec::new());
    }
    let wiser = lab.signatures().ignoring(harmless);
    let runs = evidence
        .attempts()
        .values()
        .flatten()
        .filter(|attempt| attempt.seconds.is_some());
    let mut misread = Vec::new();
    for attempt in runs.unique_by(|attempt| &attempt.failure) {
        let Some(failure) = &attempt.failure else {
            continue;
        };
        let log = lab.log_of(attempt.id)?;
        let (_, read_then) = lab.signatures().of_failure(Ending::Exit(1), &log);
        let (_, read_now) = wiser.of_failure(Ending::Exit(1), &log);
        if read_then != read_now
            && read_then.is_some_and(|then| then.signature == failure.signature)
        {
            misread.push(failure.clone());
        }
    }
    Ok(misread)
}
