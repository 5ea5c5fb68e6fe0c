//! What stays fixed for every stage of one sitting: what is hunted, how hard, and on what machine.

use crate::model::{Goal, Machine, RESOURCES, Rigor, Threshold};
use crate::search::{Policy, Target};

/// The runs that a named test gets to fail in.
const TRIES: u32 = 60;
/// The runs that each test gets to fail in when none is named.
const TRIES_UNNAMED: u32 = 3;
/// A build is timed once, so by default only a change of this many percent counts.
const BUILD_TIME_THRESHOLD: f64 = 25.0;

#[derive(Clone)]
pub struct Rules {
    /// The uid of the bisection.
    pub owner: String,
    pub goal: Goal,
    pub rigor: Rigor,
    /// Whether the old end is the one that fails.
    pub find_fix: bool,
    /// Whether the ends have different releases of ROCm.
    pub moves_release: bool,
    /// How many candidates are built at once.
    pub width: usize,
    /// The cores of this machine, if the search may choose to build more candidates at once.
    pub spare_cores: Option<usize>,
    /// Whether incremental builds steer a search over commits.
    pub steers_incrementally: bool,
    /// The seconds that a round of jobs waits, where jobs go through a queue.
    pub queue_wait: Option<f64>,
    pub machine: Machine,
}

impl Rules {
    pub fn is_manual(&self) -> bool {
        self.goal == Goal::Judgement
    }

    pub fn is_queued(&self) -> bool {
        self.queue_wait.is_some()
    }

    /// Given what lies before the change and what lies after it, gives the good one and then the bad one.
    pub fn good_and_bad<T>(&self, before: T, after: T) -> (T, T) {
        self.policy(true).good_and_bad(before, after)
    }

    /// Whether an answer is put to the ledger's experiments before it stands.
    pub fn tests_answers(&self) -> bool {
        !self.is_manual() && !self.rigor.trust_stored
    }

    /// How many builds the testing of an answer is expected to take: one more of each side, and two
    /// of the bad end without the culprit.
    pub fn builds_to_test_an_answer(&self) -> f64 {
        if self.tests_answers() { 4.0 } else { 0.0 }
    }

    /// How hard a test's search looks. `is_named` says whether it is known which tests fail.
    pub fn policy(&self, is_named: bool) -> Policy {
        let first_tries = if is_named { TRIES } else { TRIES_UNNAMED };
        Policy {
            confidence: self.rigor.confidence,
            tries: self.rigor.tries.unwrap_or(TRIES),
            first_tries: self.rigor.tries.unwrap_or(first_tries),
            deterministic: self.rigor.deterministic || self.is_manual(),
            find_fix: self.find_fix,
            takes_back: self.tests_answers(),
        }
    }

    /// What the first stage looks for.
    pub fn target(&self) -> Target {
        match &self.goal {
            Goal::Metric {
                name, threshold, ..
            } if name == "build_seconds" => Target::Metric {
                exact: true,
                threshold: threshold.or(Some(Threshold::Percent(BUILD_TIME_THRESHOLD))),
            },
            Goal::Metric {
                name, threshold, ..
            } => Target::Metric {
                exact: RESOURCES.contains(&name.as_str()),
                threshold: *threshold,
            },
            Goal::Failure {
                of_any_kind: true, ..
            } => Target::AnyFailure,
            _ => Target::SameKind,
        }
    }
}
