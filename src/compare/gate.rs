//! Whether a failure is the fault of what is being tested, or the baseline has it too.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::steadiness::ATTEMPTS_TO_BELIEVE;
use crate::model::{Attempt, Change, Happened, Kind, NOT_COMPARED, Outcome};

/// A baseline with at least this many different signatures is taken to have one failure whose wording varies.
const WORDINGS_OF_ONE_THAT_VARIES: usize = 4;

/// What is to be said of one test that has failed in one configuration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attribution {
    /// The baseline has the same failure.
    Old,
    /// It does not fail every time.
    Flaky,
    /// It fails every time, in a way in which the baseline never does.
    Broke,
    /// The same, where the baseline does not have the test.
    FailsAndIsNew,
    /// The machine kept one side from saying anything, or the output could not be compared.
    Unknown,
    NeedsRunHere,
    NeedsRunAtBaseline,
}

/// Whether an attempt would fail a run that has no baseline.
pub fn is_trouble(attempt: &Attempt) -> bool {
    attempt.outcome == Outcome::Error || attempt.fails_unexpectedly()
}

/// Whether more runs could change nothing, or enough have been made.
fn is_settled(attempts: &[Attempt]) -> bool {
    let is_without_a_run = |attempt: &Attempt| {
        matches!(
            attempt.outcome,
            Outcome::BuildFail | Outcome::Built | Outcome::Skip | Outcome::Disabled
        )
    };
    attempts.len() >= ATTEMPTS_TO_BELIEVE || attempts.iter().any(is_without_a_run)
}

fn is_all_the_machine(attempts: &[Attempt]) -> bool {
    attempts
        .iter()
        .all(|attempt| attempt.kind() == Some(Kind::Machine))
}

/// Whether the baseline has a failure too. Where its own signatures vary from run to run, as with a random
/// name in them, only the words that they all have must be the same.
fn is_among(attempt: &Attempt, baseline: &[Attempt]) -> bool {
    let Some(failure) = &attempt.failure else {
        return false;
    };
    let failures = baseline
        .iter()
        .filter_map(|earlier| earlier.failure.as_ref());
    let of_kind = failures
        .filter(|earlier| earlier.kind == failure.kind)
        .collect_vec();
    if of_kind.iter().any(|earlier| earlier.is_like(failure)) {
        return true;
    }
    let wordings = of_kind.iter().map(|earlier| earlier.names().collect_vec());
    let wordings = wordings.unique().collect_vec();
    if wordings.len() < WORDINGS_OF_ONE_THAT_VARIES {
        return false;
    }
    let mut steady = wordings[0]
        .iter()
        .filter(|word| wordings.iter().all(|wording| wording.contains(word)));
    steady.all(|word| failure.names().contains(word))
}

fn is_not_compared(attempt: &Attempt) -> bool {
    attempt
        .signature()
        .is_some_and(|signature| signature.starts_with(NOT_COMPARED))
}

impl Attribution {
    /// `here` has the test's attempts in what is being tested, of which at least one is trouble.
    ///
    /// A flake is blamed only if 8 runs fail here and 8 do not at the baseline. Whatever its rate of failure,
    /// the chance of that is at most 1 in 65,536.
    pub fn of(here: &[Attempt], baseline: &[Attempt]) -> Self {
        // If the output could not be compared, the baseline has the same error. It must not pass as an old failure.
        if here.iter().all(is_not_compared) {
            return Self::Unknown;
        }
        let is_old = |attempt: &Attempt| is_trouble(attempt) && is_among(attempt, baseline);
        if here.iter().any(is_old) {
            return Self::Old;
        }
        if !here.iter().all(is_trouble) {
            return Self::Flaky;
        }
        if baseline.is_empty() {
            return Self::NeedsRunAtBaseline;
        }
        if !is_settled(here) {
            return Self::NeedsRunHere;
        }
        let fails_to_build = here[0].outcome == Outcome::BuildFail;
        let has_built_there = baseline.iter().any(Attempt::was_built);
        if !(is_settled(baseline) || (fails_to_build && has_built_there)) {
            return Self::NeedsRunAtBaseline;
        }
        if is_all_the_machine(here) || is_all_the_machine(baseline) {
            return Self::Unknown;
        }
        if baseline.iter().any(|attempt| attempt.outcome.is_real()) {
            return Self::Broke;
        }
        Self::FailsAndIsNew
    }
}

/// A run, held against its baseline.
#[derive(Default, Serialize)]
pub struct Gate {
    /// The baseline's commit.
    pub baseline: String,
    /// What broke, what is new and fails, what is flaky, and what is known to be fixed.
    pub changes: Vec<Change>,
    /// The ids of attempts that show a failure which the baseline has too, one for each test and configuration.
    pub old_failures: Vec<i64>,
    /// The same, for failures that could not be judged.
    pub unjudged: Vec<i64>,
    /// By an attempt's id, the signature with which the baseline fails, where that is another.
    #[serde(skip)]
    pub baseline_signatures: HashMap<i64, String>,
    /// The builds and the runs that were made with the baseline's own suite.
    #[serde(skip)]
    pub other_builds: u32,
    #[serde(skip)]
    pub other_runs: u32,
}

impl Gate {
    /// The changes for which the run fails.
    pub fn new_failures(&self) -> impl Iterator<Item = &Change> {
        let changes = self.changes.iter();
        changes.filter(|change| matches!(change.change, Happened::Broke | Happened::New))
    }
}
