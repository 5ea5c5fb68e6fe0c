//! Whether a failure is the fault of what is being tested, or the baseline has it too.

use serde::Serialize;

use super::steadiness::ATTEMPTS_TO_BELIEVE;
use crate::model::{Attempt, Change, Happened, Kind, Outcome};

/// What is to be said of one test that has failed in one configuration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    /// The baseline has the same failure.
    Old,
    /// It does not fail every time.
    Flaky,
    /// It fails every time, in a way in which the baseline never does.
    Broke,
    /// The same, where the baseline does not have the test.
    FailsAndIsNew,
    /// The machine kept one side from saying anything.
    Unknown,
    NeedsRunHere,
    NeedsRunAtBaseline,
}

/// Whether it would fail a plain run.
pub fn is_trouble(attempt: &Attempt) -> bool {
    attempt.outcome == Outcome::Error
        || (attempt.outcome.is_failure() && !attempt.is_expected_failure())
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

impl Ruling {
    /// `here` has the test's attempts in what is being tested, of which at least one is trouble.
    ///
    /// A flake is blamed only if 8 runs fail here and 8 do not at the baseline. Whatever its rate of failure,
    /// the chance of that is at most 1 in 65,536.
    pub fn of(here: &[Attempt], baseline: &[Attempt]) -> Self {
        let is_old = |attempt: &Attempt| {
            is_trouble(attempt) && baseline.iter().any(|earlier| earlier.fails_like(attempt))
        };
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
    /// The same, for failures of which the machine allowed no judgement.
    pub unjudged: Vec<i64>,
}

impl Gate {
    /// The changes for which the run fails.
    pub fn new_failures(&self) -> impl Iterator<Item = &Change> {
        let changes = self.changes.iter();
        changes.filter(|change| matches!(change.change, Happened::Broke | Happened::New))
    }
}
