//! Sets up the pure search of one test: its policy, its costs, and what it may ask about a candidate.

use std::collections::HashSet;

use super::Bisector;
use super::stage::Stage;
use crate::evaluate::Evaluator;
use crate::model::{Goal, RESOURCES, Threshold};
use crate::search::{Candidate, Costs, Oracle, Policy, Target, TestSearch};

const TRIES: u32 = 60;
/// With no test named, each gets this many runs to fail.
const TRIES_UNNAMED: u32 = 3;
/// A build is timed once, so by default only a change of this many percent counts.
const BUILD_TIME_THRESHOLD: f64 = 25.0;

pub struct StageOracle<'o, 'a> {
    evaluator: &'o Evaluator<'a>,
    stage: &'o Stage<'o>,
    test: &'o str,
    /// The candidates whose shared build is there.
    built: &'o HashSet<Candidate>,
    /// Whether the shared build is all that the test needs.
    shares_builds: bool,
}

impl<'o, 'a> StageOracle<'o, 'a> {
    pub fn new(
        bisector: &'o Bisector<'a>,
        stage: &'o Stage,
        test: &'o str,
        built: &'o HashSet<Candidate>,
    ) -> Self {
        let declared = bisector.engine.workspace.project.suite.test(test);
        let has_own_steps = declared.is_some_and(|test| test.recipe.has_own_steps());
        let shares_builds = !has_own_steps && !bisector.record.distrusted.contains_key(test);
        Self {
            evaluator: &bisector.engine.evaluator,
            stage,
            test,
            built,
            shares_builds,
        }
    }
}

impl Oracle for StageOracle<'_, '_> {
    fn is_built(&self, candidate: Candidate) -> bool {
        let was_tried = || {
            self.stage.evidence.by_test[self.test]
                .attempts
                .contains_key(&candidate)
        };
        self.built.contains(&candidate) && (self.shares_builds || was_tried())
    }

    fn is_built_clean(&self, candidate: Candidate) -> bool {
        self.evaluator
            .is_built_clean(&self.stage.dimension.configuration(candidate), self.test)
    }

    fn reverts_of(&self, candidate: Candidate) -> Vec<Candidate> {
        self.stage.dimension.reverts_of(candidate)
    }
}

impl Bisector<'_> {
    /// Whether it is known which tests fail: the user said so, or the first stage has found it.
    pub(super) fn is_named(&self) -> bool {
        let request = &self.record.request;
        request.bare_command().is_some()
            || request.is_manual()
            || !request.selection.names.is_empty()
            || self.record.stage.is_some()
    }

    /// How many candidates are built at once.
    pub(super) fn width(&self) -> usize {
        let request = &self.record.request;
        let queue = self.engine.workspace.dispatcher.queue();
        if request.is_manual() {
            1
        } else {
            request
                .execution
                .jobs
                .or(queue.map(|queue| queue.most_jobs))
                .unwrap_or(1)
        }
    }

    pub(super) fn policy(&self) -> Policy {
        let request = &self.record.request;
        let rigor = &request.rigor;
        Policy {
            confidence: rigor.confidence,
            tries: rigor.tries.unwrap_or(TRIES),
            first_tries: rigor.tries.unwrap_or(if self.is_named() {
                TRIES
            } else {
                TRIES_UNNAMED
            }),
            deterministic: rigor.deterministic || request.is_manual(),
            find_fix: request.ends.find_fix,
        }
    }

    fn target(&self) -> Target {
        match &self.record.request.goal {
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
            // Below the first stage, a mix that fails in a new way is untestable.
            Goal::Failure {
                of_any_kind: true, ..
            } if self.record.stage.is_none() => Target::AnyFailure,
            _ => Target::SameKind,
        }
    }

    pub(super) fn search<'s>(
        &self,
        stage: &'s Stage,
        test: &str,
        oracle: &'s dyn Oracle,
        width: usize,
    ) -> TestSearch<'s> {
        let evidence = &stage.evidence.by_test[test];
        let (build, mut run) = evidence.costs();
        let wait = self
            .engine
            .workspace
            .dispatcher
            .queue()
            .map_or(0.0, |queue| queue.wait);
        // Until a run has been timed, a queued probe must not bet on many repeats.
        if evidence.attempts.is_empty() {
            run = run.max(wait / 48.0);
        }
        let costs = Costs { build, run, wait };
        TestSearch {
            trials: &evidence.trials,
            ends: stage.ends,
            target: self.target(),
            policy: self.policy(),
            costs,
            oracle,
            width,
        }
    }
}
