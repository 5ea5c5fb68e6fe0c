//! One test's attempts in one stage, and the rules by which some of them stop counting.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::model::{Attempt, Failure, Kind, Mark, Outcome};
use crate::search::{Candidate, Costs, Trial, Trials, Trust};

/// The seconds that starting a run and starting a build cost at the least.
const RUN_OVERHEAD: f64 = 0.01;
const BUILD_OVERHEAD: f64 = 0.05;

const IDLE: &str = "it launched no kernel, and the good end does";

/// Makes a skip of a pass that launched no kernel.
fn skip_if_passed(trial: &mut Trial, attempt: &mut Attempt) {
    if trial.outcome == Outcome::Pass {
        attempt.outcome = Outcome::Skip;
        attempt.failure = Some(Failure::new(Kind::Setup, IDLE));
        trial.outcome = Outcome::Skip;
        trial.value = None;
    }
}

/// Why trials that had counted were dropped.
pub enum Dropped {
    /// A build that had failed has now succeeded.
    BuildFailure,
    /// Runs disagree, and some of them came after another run had left files.
    Spoiled,
}

/// One test's trials in one stage, with the attempts behind them.
#[derive(Default)]
pub struct TestEvidence {
    trials: Trials,
    /// The attempt behind each trial, in the same order. A candidate that was marked by hand has none.
    attempts: BTreeMap<Candidate, Vec<Attempt>>,
    /// Whether its tree is restored before each of its runs.
    pub(super) isolates_runs: bool,
    /// The candidates at which it launches no kernel, although it does at the good end.
    idle: BTreeSet<Candidate>,
}

impl TestEvidence {
    pub fn trials(&self) -> &Trials {
        &self.trials
    }

    pub fn attempts(&self) -> &BTreeMap<Candidate, Vec<Attempt>> {
        &self.attempts
    }

    pub fn at(&self, candidate: Candidate) -> &[Attempt] {
        self.attempts.get(&candidate).map_or(&[], Vec::as_slice)
    }

    pub fn isolates_runs(&self) -> bool {
        self.isolates_runs
    }

    pub fn has_idle_candidate(&self) -> bool {
        !self.idle.is_empty()
    }

    /// From now on, a candidate's passes say nothing.
    pub(super) fn mark_idle(&mut self, candidate: Candidate) {
        self.idle.insert(candidate);
        let trials = self.trials.get_mut(&candidate).into_iter().flatten();
        let attempts = self.attempts.get_mut(&candidate).into_iter().flatten();
        for (trial, attempt) in trials.zip(attempts) {
            skip_if_passed(trial, attempt);
        }
    }

    /// Adds a trial and its attempt. Says why earlier trials were dropped for it, if any were.
    pub(super) fn add(
        &mut self,
        candidate: Candidate,
        mut attempt: Attempt,
        mut trial: Trial,
    ) -> Option<Dropped> {
        if self.idle.contains(&candidate) {
            skip_if_passed(&mut trial, &mut attempt);
        }
        let mut dropped = None;
        let is_build_failure = |attempt: &Attempt| attempt.outcome == Outcome::BuildFail;
        if trial.built && self.at(candidate).iter().any(is_build_failure) {
            self.retain(|at, _, attempt| at != candidate || !is_build_failure(attempt));
            dropped = Some(Dropped::BuildFailure);
        }
        self.trials.entry(candidate).or_default().push(trial);
        self.attempts.entry(candidate).or_default().push(attempt);
        if self.may_be_spoiled_by_leftovers(candidate) {
            self.isolates_runs = true;
            self.retain(|_, trial, _| matches!(trial.trust, Trust::Reused | Trust::Unspoiled));
            dropped = Some(Dropped::Spoiled);
        }
        dropped
    }

    /// Whether new runs at a candidate disagree, while runs are known to leave files for later ones.
    fn may_be_spoiled_by_leftovers(&self, candidate: Candidate) -> bool {
        let is_new = |trial: &&Trial| trial.trust != Trust::Reused && trial.outcome.is_real();
        let mut outcomes = self.trials[&candidate]
            .iter()
            .filter(is_new)
            .map(|trial| trial.outcome);
        let follows_leftovers = |trial: &Trial| trial.trust == Trust::AfterOtherRuns;
        !self.isolates_runs
            && !outcomes.all_equal()
            && self.trials.values().flatten().any(follows_leftovers)
    }

    /// Keeps the trials that `keep` wants, and their attempts.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(Candidate, &Trial, &Attempt) -> bool) {
        for (candidate, attempts) in std::mem::take(&mut self.attempts) {
            let trials = self.trials.remove(&candidate).unwrap_or_default();
            for (trial, attempt) in trials.into_iter().zip(attempts) {
                if keep(candidate, &trial, &attempt) {
                    self.trials.entry(candidate).or_default().push(trial);
                    self.attempts.entry(candidate).or_default().push(attempt);
                }
            }
        }
    }

    /// A mark replaces whatever was seen at its candidate.
    pub(super) fn mark(&mut self, candidate: Candidate, mark: Mark) {
        let trial = match mark {
            Mark::Good => Trial::new(Outcome::Pass, 0),
            Mark::Bad => Trial {
                failure: Some(Failure::new(Kind::WrongResult, "marked bad")),
                ..Trial::new(Outcome::Fail, 0)
            },
            Mark::Skip => Trial {
                built: false,
                ..Trial::new(Outcome::Skip, 0)
            },
        };
        self.attempts.remove(&candidate);
        self.trials.insert(candidate, vec![trial]);
    }

    /// The attempt that says most of a candidate: its most trusted failure of the wanted sort, else any
    /// failure, else the last.
    pub fn representative(&self, candidate: Candidate) -> Option<&Attempt> {
        let attempts = self.at(candidate);
        let pairs = self.trials.get(&candidate)?.iter().zip(attempts);
        let failures = pairs.filter(|(trial, _)| trial.outcome.is_failure());
        let best = failures.min_by_key(|(trial, _)| Reverse((trial.matches, trial.trust)));
        best.map(|(_, attempt)| attempt).or(attempts.last())
    }

    /// The most trusted failure of the wanted sort at a candidate.
    pub fn wanted_failure(&self, candidate: Candidate) -> Option<&Failure> {
        let trials = self.trials.get(&candidate)?.iter();
        let failures = trials.filter(|trial| trial.outcome.is_failure() && trial.matches);
        failures
            .min_by_key(|trial| Reverse(trial.trust))?
            .failure
            .as_ref()
    }

    /// The mean seconds of a build and of a run, with no queue. Neither is ever free.
    pub fn costs(&self) -> Costs {
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len().max(1) as f64;
        let runs = self
            .attempts
            .values()
            .flatten()
            .filter_map(|attempt| attempt.seconds);
        let run = mean(runs.collect()) + RUN_OVERHEAD;
        let latest = self
            .attempts
            .values()
            .filter_map(|attempts| attempts.last());
        let built = latest.filter(|attempt| attempt.outcome != Outcome::BuildFail);
        let build = mean(built.filter_map(|attempt| attempt.build_seconds).collect());
        Costs {
            build: build.max(run) + BUILD_OVERHEAD,
            run,
            wait: 0.0,
        }
    }
}
