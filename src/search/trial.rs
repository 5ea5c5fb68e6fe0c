//! What a search is told of the attempts that were made.

use std::collections::BTreeMap;

use super::line::Candidate;
use crate::model::{Failure, Outcome};

/// How far a trial may be relied on. Any trial steers a search, but only the last kind convicts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Trust {
    /// It was stored earlier, or it ran in a cached or an incremental build.
    Reused,
    /// It ran in a clean build of this bisection, where another run had left files.
    AfterOtherRuns,
    /// It ran in a clean build of this bisection, beside runs that may have left files.
    BesideOtherRuns,
    /// It ran in a clean build of this bisection, which no other run had touched.
    Unspoiled,
}

impl Trust {
    /// What a trial of this kind is good for, and why.
    pub fn worth(self) -> &'static str {
        match self {
            Self::Reused => {
                "steers only: it was stored, or ran in a cached or an incremental build"
            }
            Self::AfterOtherRuns => "steers only: an earlier run had left files in its tree",
            Self::BesideOtherRuns => "steers only: other runs shared its tree",
            Self::Unspoiled => "trusted: it ran alone in a clean build of this bisection",
        }
    }
}

/// What a search needs to know of an attempt.
#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    /// Whether its failure is of the sort that is wanted, where a pattern or a signature narrows that.
    pub matches: bool,
    /// Whether it got past its build, whatever the machine then made of it.
    pub built: bool,
    /// The metric that is searched, signed so that more is worse.
    pub value: Option<f64>,
    /// Orders trials in time. Those that ran side by side may share a value.
    pub round: i64,
    pub trust: Trust,
    /// Which of its candidate's builds it ran in: 0 for the first, and one more after each rebuild.
    pub build: usize,
}

impl Trial {
    /// A trial that is beyond doubt, and has no failure and no value.
    pub fn new(outcome: Outcome, round: i64) -> Self {
        Self {
            outcome,
            failure: None,
            matches: true,
            built: true,
            value: None,
            round,
            trust: Trust::Unspoiled,
            build: 0,
        }
    }
}

/// One test's trials at each candidate.
pub type Trials = BTreeMap<Candidate, Vec<Trial>>;

/// Whether a candidate is given up on as untestable, where `telling` of its trials say something
/// about the change. That is so if none does and one more would end the same way, or if far too few do.
pub(super) fn is_given_up_on(trials: &[Trial], telling: usize, trusts_single_runs: bool) -> bool {
    let would_repeat = |trial: &Trial| match trial.outcome {
        Outcome::Skip | Outcome::Disabled | Outcome::Built | Outcome::BuildFail => true,
        Outcome::Error => false,
        _ => trusts_single_runs,
    };
    let useless = trials.len() - telling;
    (telling == 0 && trials.iter().any(would_repeat)) || useless >= 2 + 8 * telling
}
