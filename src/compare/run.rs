//! What a run's attempts add up to.

use super::cell::group_by;
use super::gate::Gate;
use crate::model::{Attempt, Outcome};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunVerdict {
    Passed,
    /// A test failed unexpectedly, one gave an error, or none was executed.
    Failed,
    /// A configuration gave nothing but errors.
    Unfit,
}

pub fn was_executed(attempt: &Attempt) -> bool {
    attempt.outcome == Outcome::Pass || attempt.outcome.is_failure()
}

fn is_error(attempt: &Attempt) -> bool {
    attempt.outcome == Outcome::Error
}

/// Whether one configuration's attempts have an error, and nothing that says anything of a test.
fn is_unfit(attempts: &[&Attempt]) -> bool {
    attempts.iter().copied().any(is_error)
        && !attempts.iter().any(|attempt| attempt.outcome.is_real())
}

pub fn has_unfit_configuration(attempts: &[Attempt]) -> bool {
    let by_configuration = group_by(attempts, |attempt| attempt.configuration.on_any_platform());
    by_configuration.values().any(|attempts| is_unfit(attempts))
}

impl RunVerdict {
    /// Only what the baseline does not have fails such a run. One that tested nothing does not pass either.
    pub fn against_baseline(attempts: &[Attempt], gate: &Gate) -> Self {
        if gate.new_failures().next().is_some() {
            return Self::Failed;
        }
        let has_tested = attempts.iter().any(|attempt| attempt.outcome.is_real());
        if !has_tested || !gate.unjudged.is_empty() || has_unfit_configuration(attempts) {
            return Self::Unfit;
        }
        Self::Passed
    }

    pub fn of(attempts: &[Attempt]) -> Self {
        if attempts.iter().any(Attempt::fails_unexpectedly) {
            return Self::Failed;
        }
        if has_unfit_configuration(attempts) {
            return Self::Unfit;
        }
        if attempts.iter().any(is_error) || !attempts.iter().any(was_executed) {
            return Self::Failed;
        }
        Self::Passed
    }
}
