//! Which suites have results of the followed branch, and how much is passed over for not being of it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::recency::is_of_followed_branch;
use crate::model::Attempt;

/// The tests that were last run on another branch or with uncommitted work, which does not count.
#[derive(Clone, Copy, Default, Serialize)]
pub struct PassedOver {
    #[serde(rename = "passed_over")]
    pub tests: usize,
    /// How many of them failed there.
    #[serde(rename = "passed_over_failing")]
    pub failing: usize,
}

impl PassedOver {
    fn add(&mut self, other: Self) {
        self.tests += other.tests;
        self.failing += other.failing;
    }
}

#[derive(Default)]
struct SuiteSeen {
    has_followed_branch: bool,
    passed_over: PassedOver,
}

/// By the suite's name.
#[derive(Default)]
pub struct BranchesSeen(BTreeMap<String, SuiteSeen>);

impl BranchesSeen {
    /// Takes in all the attempts of one test in one suite, oldest first.
    pub fn add(&mut self, attempts: &[Attempt]) {
        let Some(first) = attempts.first() else {
            return;
        };
        let suite = self.0.entry(first.run.suite.clone()).or_default();
        suite.has_followed_branch |= attempts.iter().any(is_of_followed_branch);
        let Some(last) = attempts.iter().rfind(|attempt| !attempt.run.is_bisection()) else {
            return;
        };
        if !is_of_followed_branch(last) {
            let fails_there = |attempt: &Attempt| {
                attempt.run.started == last.run.started && attempt.outcome.is_failure()
            };
            suite.passed_over.add(PassedOver {
                tests: 1,
                failing: usize::from(attempts.iter().any(fails_there)),
            });
        }
    }

    pub fn join(&mut self, other: Self) {
        for (name, seen) in other.0 {
            let suite = self.0.entry(name).or_default();
            suite.has_followed_branch |= seen.has_followed_branch;
            suite.passed_over.add(seen.passed_over);
        }
    }

    /// Other branches and uncommitted work count only for a suite which has no other results.
    pub fn counts_any_branch(&self, suite: &str) -> bool {
        !self
            .0
            .get(suite)
            .is_some_and(|seen| seen.has_followed_branch)
    }

    pub fn passed_over(&self) -> PassedOver {
        let mut all = PassedOver::default();
        for suite in self.0.values().filter(|suite| suite.has_followed_branch) {
            all.add(suite.passed_over);
        }
        all
    }
}
