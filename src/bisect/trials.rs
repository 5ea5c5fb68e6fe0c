//! One test's attempts in one stage, and the rules by which some of them stop counting.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::{Attempt, Failure, Kind, Mark, Outcome};
use crate::search::{Candidate, Trial, Trials, Trust};

/// Why trials that had counted were dropped.
pub enum Dropped {
    /// A build that had failed has now succeeded.
    BuildFailure,
    /// Runs disagree, and some of them came after another run had left files.
    Spoiled,
}

#[derive(Default)]
pub struct TestEvidence {
    pub trials: Trials,
    /// The attempt behind each trial, in the same order. A candidate that was marked by hand has none.
    pub attempts: BTreeMap<Candidate, Vec<Attempt>>,
    /// Whether its tree is restored before each of its runs.
    pub isolates_runs: bool,
    /// The digest of the program that each candidate built.
    pub programs: BTreeMap<Candidate, String>,
}

impl TestEvidence {
    pub fn add(&mut self, candidate: Candidate, attempt: Attempt, trial: Trial) -> Option<Dropped> {
        let mut dropped = None;
        if trial.built
            && self
                .at(candidate)
                .iter()
                .any(|earlier| earlier.outcome == Outcome::BuildFail)
        {
            self.retain(|at, trial| at != candidate || trial.outcome != Outcome::BuildFail);
            dropped = Some(Dropped::BuildFailure);
        }
        self.trials.entry(candidate).or_default().push(trial);
        self.attempts.entry(candidate).or_default().push(attempt);
        let own = self.trials[&candidate]
            .iter()
            .filter(|trial| trial.trust != Trust::Reused && trial.outcome.is_real());
        let disagree = !own.map(|trial| trial.outcome).all_equal();
        if disagree
            && !self.isolates_runs
            && self
                .trials
                .values()
                .flatten()
                .any(|trial| trial.trust == Trust::AfterOtherRuns)
        {
            self.isolates_runs = true;
            self.retain(|_, trial| matches!(trial.trust, Trust::Reused | Trust::Unspoiled));
            dropped = Some(Dropped::Spoiled);
        }
        dropped
    }

    /// Notes which program a candidate built. A flaky test takes many runs to judge, so if another candidate
    /// built the very same program, its runs are lent to this one. They steer, and like any that are reused
    /// they do not convict, since the two may differ in their data. Gives the lender.
    pub fn borrow_from_twin(&mut self, candidate: Candidate, program: String) -> Option<Candidate> {
        if self.programs.insert(candidate, program.clone()).is_some() {
            return None;
        }
        let is_flaky = self
            .trials
            .values()
            .any(|trials| !trials.iter().map(|trial| trial.outcome).all_equal());
        let twins = self
            .programs
            .iter()
            .filter(|(other, own)| **other != candidate && **own == program);
        let (&twin, _) = twins
            .max_by_key(|(other, _)| self.at(**other).len())
            .filter(|_| is_flaky)?;
        let reused = |trial: &Trial| Trial {
            trust: Trust::Reused,
            ..trial.clone()
        };
        let trials = self.trials.get(&twin)?.iter().map(reused).collect_vec();
        let attempts = self.attempts.get(&twin)?.clone();
        self.trials.entry(candidate).or_default().extend(trials);
        self.attempts.entry(candidate).or_default().extend(attempts);
        Some(twin)
    }

    /// Keeps only unspoiled trials, and has each later run be one.
    pub fn distrust(&mut self) {
        self.isolates_runs = true;
        self.retain(|_, trial| trial.trust == Trust::Unspoiled);
    }

    pub fn retain(&mut self, keep: impl Fn(Candidate, &Trial) -> bool) {
        for (candidate, attempts) in std::mem::take(&mut self.attempts) {
            let trials = self.trials.remove(&candidate).unwrap_or_default();
            let (trials, attempts): (Vec<_>, Vec<_>) = trials
                .into_iter()
                .zip(attempts)
                .filter(|(trial, _)| keep(candidate, trial))
                .unzip();
            if !trials.is_empty() {
                self.trials.insert(candidate, trials);
                self.attempts.insert(candidate, attempts);
            }
        }
    }

    /// A mark replaces whatever was seen at its candidate.
    pub fn mark(&mut self, candidate: Candidate, mark: Mark) {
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

    pub fn at(&self, candidate: Candidate) -> &[Attempt] {
        self.attempts.get(&candidate).map_or(&[], Vec::as_slice)
    }

    /// The attempt that says most of a candidate: its most trusted failure of the wanted sort, else any
    /// failure, else the last.
    pub fn representative(&self, candidate: Candidate) -> Option<&Attempt> {
        let pairs = || {
            self.trials
                .get(&candidate)
                .into_iter()
                .flatten()
                .zip(self.at(candidate))
        };
        let failures = pairs().filter(|(trial, _)| trial.outcome.is_failure());
        let best =
            failures.min_by_key(|(trial, _)| std::cmp::Reverse((trial.matches, trial.trust)));
        best.or(pairs().last()).map(|(_, attempt)| attempt)
    }

    /// The mean seconds of a build and of a run. Neither is ever free.
    pub fn costs(&self) -> (f64, f64) {
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len().max(1) as f64;
        let run = mean(
            self.attempts
                .values()
                .flatten()
                .filter_map(|attempt| attempt.seconds)
                .collect(),
        ) + 0.01;
        let latest = self
            .attempts
            .values()
            .filter_map(|attempts| attempts.last());
        let builds = latest.filter(|attempt| attempt.outcome != Outcome::BuildFail);
        (
            mean(builds.filter_map(|attempt| attempt.build_seconds).collect()).max(run) + 0.05,
            run,
        )
    }
}
