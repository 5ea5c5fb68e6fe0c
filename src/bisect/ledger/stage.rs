//! A stage is one search along one dimension, with the attempts that count in it.

use std::collections::HashMap;

use super::trials::TestEvidence;
use crate::bisect::dimension::Dimension;
use crate::bisect::rules::Rules;
use crate::model::{Attempt, Configuration};
use crate::search::{Candidate, Costs, Oracle, Target, TestSearch};

/// Until a run has been timed, it is taken to last at least this share of a queue's wait. Otherwise the
/// first queued probe would bet on many repeats.
const UNTIMED_RUN: f64 = 1.0 / 48.0;

/// What a stage looks for.
#[derive(Clone)]
pub struct Sought {
    pub tests: Vec<String>,
    pub target: Target,
    /// Whether the tests are known to fail: the user named them, or a stage above found them.
    pub is_named: bool,
    /// A failure whose signature is unlike this one says nothing.
    pub signature: Option<String>,
    /// The attempt that showed that signature. Where it is given, a build may have only that attempt's errors
    /// before the wanted one, which might otherwise just follow from them.
    pub shown_by: Option<i64>,
    /// By test, the one kernel whose resource counts.
    pub kernels: HashMap<String, String>,
    /// The good end of the change that is to be explained. If it launches a kernel, every pass must.
    pub good_end: Configuration,
}

pub struct Stage<'d> {
    pub dimension: &'d dyn Dimension,
    /// The candidates between which the tests change, the older first.
    pub ends: (Candidate, Candidate),
    pub sought: Sought,
    /// Has an entry for each of the tests.
    pub(super) by_test: HashMap<String, TestEvidence>,
    /// Stored attempts that may count once their configuration is asked for.
    pub(super) waiting: HashMap<Configuration, Vec<Attempt>>,
}

impl Stage<'_> {
    /// The evidence of one of the stage's tests.
    pub fn evidence(&self, test: &str) -> &TestEvidence {
        &self.by_test[test]
    }

    pub fn seeks(&self, test: &str) -> bool {
        self.by_test.contains_key(test)
    }

    pub fn all_evidence(&self) -> impl Iterator<Item = &TestEvidence> {
        self.by_test.values()
    }

    /// The glob that names the kernels of a test that count.
    pub fn kernel_of<'k>(&'k self, test: &str, rules: &'k Rules) -> Option<&'k str> {
        self.sought
            .kernels
            .get(test)
            .map(String::as_str)
            .or(rules.goal.kernel())
    }

    /// The pure search of one test, over the trials that count so far.
    pub fn search<'s>(
        &'s self,
        test: &str,
        rules: &Rules,
        oracle: &'s dyn Oracle,
    ) -> TestSearch<'s> {
        let evidence = self.evidence(test);
        let mut costs = Costs {
            wait: rules.queue_wait.unwrap_or(0.0),
            ..evidence.costs()
        };
        if evidence.attempts().is_empty() {
            costs.run = costs.run.max(costs.wait * UNTIMED_RUN);
        }
        TestSearch {
            trials: evidence.trials(),
            ends: self.ends,
            target: self.sought.target,
            policy: rules.policy(self.sought.is_named),
            costs,
            oracle,
            width: 1,
        }
    }
}
