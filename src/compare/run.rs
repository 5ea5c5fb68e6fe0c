//! What a run's attempts add up to.

use super::group_by;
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

impl RunVerdict {
    pub fn of(attempts: &[Attempt]) -> Self {
        let is_error = |attempt: &Attempt| attempt.outcome == Outcome::Error;
        let is_unfit = |attempts: &Vec<&Attempt>| {
            attempts.iter().any(|attempt| is_error(attempt))
                && !attempts.iter().any(|attempt| attempt.outcome.is_real())
        };
        if attempts
            .iter()
            .any(|attempt| attempt.outcome.is_failure() && !attempt.is_expected_failure())
        {
            Self::Failed
        } else if group_by(attempts, |attempt| attempt.configuration.on_any_platform())
            .values()
            .any(is_unfit)
        {
            Self::Unfit
        } else if attempts.iter().any(was_executed) && !attempts.iter().any(is_error) {
            Self::Passed
        } else {
            Self::Failed
        }
    }
}
