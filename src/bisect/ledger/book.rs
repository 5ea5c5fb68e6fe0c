//! Which attempts count in a stage, and how far each is trusted.

use std::cell::Cell;
use std::collections::HashMap;

use regex::Regex;
use tracing::debug;

use super::relevance::{Relevance, misread_failures};
use super::stage::{Sought, Stage};
use super::trials::{Dropped, TestEvidence};
use crate::bisect::dimension::Dimension;
use crate::bisect::lab::{Lab, MadeBy};
use crate::bisect::rules::Rules;
use crate::evaluate::Evaluation;
use crate::model::{Attempt, Better, Configuration, Doubts, Error, Event, Mark, Outcome, Result};
use crate::search::{Candidate, Demand, Trial, Trust};

const STALE: &str = "some earlier results of this hunt no longer count, as a variable, a file or an install \
                     has changed since; list a variable that does not matter under `ignore_env`";

/// What one sitting knows of how far attempts can be trusted. Of that, only the doubts are stored.
pub struct Ledger {
    pub rules: Rules,
    doubts: Doubts,
    pattern: Option<Regex>,
    /// The trust of each attempt of this sitting, by its id. Anything may have changed between two
    /// processes, so every other attempt is only reused.
    made_now: HashMap<i64, Trust>,
    /// The highest id among the attempts that were loaded or made.
    last_attempt: i64,
    /// Whether the user has been told that some of this bisection's attempts have gone stale.
    has_told_of_stale: Cell<bool>,
}

impl Ledger {
    pub fn new(rules: Rules, doubts: Doubts) -> Result<Self> {
        let pattern = rules.goal.pattern().map(Regex::new).transpose();
        Ok(Self {
            pattern: pattern.map_err(|error| Error::input(error.to_string()))?,
            made_now: HashMap::new(),
            last_attempt: 0,
            has_told_of_stale: Cell::new(false),
            rules,
            doubts,
        })
    }

    pub fn doubts(&self) -> &Doubts {
        &self.doubts
    }

    pub fn is_distrusted(&self, test: &str) -> bool {
        self.doubts.distrusted.contains_key(test)
    }

    pub fn was_made_now(&self, attempt: &Attempt) -> bool {
        self.made_now.contains_key(&attempt.id)
    }

    /// Whether this bisection has tried a test at a candidate.
    pub fn has_probed(&self, stage: &Stage, test: &str, candidate: Candidate) -> bool {
        let attempts = stage.evidence(test).at(candidate);
        attempts.iter().any(|attempt| self.is_ours(attempt))
    }

    /// In how many builds each side of a culprit must be seen: two, and one more for each time that two
    /// builds of one candidate have disagreed.
    pub fn builds_to_convict(&self, test: &str) -> usize {
        2 + self.doubts.disagreements.get(test).unwrap_or(&0)
    }

    /// Begins a stage, with the stored attempts that still apply.
    pub fn open<'d>(
        &mut self,
        lab: &dyn Lab,
        dimension: &'d dyn Dimension,
        ends: (Candidate, Candidate),
        sought: Sought,
    ) -> Result<Stage<'d>> {
        let mut stage = Stage {
            dimension,
            ends,
            sought,
            by_test: HashMap::new(),
            waiting: HashMap::new(),
        };
        for test in stage.sought.tests.clone() {
            let mut evidence = TestEvidence::default();
            evidence.isolates_runs = self.is_distrusted(&test);
            stage.by_test.insert(test.clone(), evidence);
            if !self.rules.is_manual() {
                self.load(lab, &mut stage, &test)?;
            }
        }
        Ok(stage)
    }

    /// Admits a test's stored attempts to a stage. Some of those whose candidate cannot be told yet
    /// are kept until their configuration is asked for.
    fn load(&mut self, lab: &dyn Lab, stage: &mut Stage, test: &str) -> Result<()> {
        // Behind a queue the driver of the next node is not known, so no other run is comparable.
        let trusts_no_other =
            self.rules.rigor.fresh || self.rules.is_queued() || self.is_distrusted(test);
        let made_by = if trusts_no_other {
            MadeBy::ThisBisection
        } else {
            MadeBy::Anyone
        };
        let mut keys = HashMap::new();
        for attempt in lab.stored(test, made_by)? {
            self.last_attempt = self.last_attempt.max(attempt.id);
            if let Some(reason) = self.reason_to_ignore(&attempt) {
                debug!(attempt = attempt.id, test, "not trusted: {reason}");
            } else if let Some(candidate) = stage.dimension.candidate_of(&attempt.configuration) {
                let configuration = stage.dimension.configuration(candidate);
                // The commit is no part of the key, so one key serves a whole history.
                let at_any_commit = Configuration {
                    commit: None,
                    ..configuration.clone()
                };
                let key = *keys
                    .entry(at_any_commit)
                    .or_insert_with(|| lab.evidence_key(&configuration, test));
                self.admit(lab, stage, candidate, attempt, key)?;
            } else if attempt.configuration.is_mixed() || self.is_ours(&attempt) {
                let configuration = attempt.configuration.on_any_platform();
                stage
                    .waiting
                    .entry(configuration)
                    .or_default()
                    .push(attempt);
            }
        }
        Ok(())
    }

    fn is_ours(&self, attempt: &Attempt) -> bool {
        attempt.run.owner.as_ref() == Some(&self.rules.owner)
    }

    /// Why a stored attempt counts in no stage.
    fn reason_to_ignore(&self, attempt: &Attempt) -> Option<&'static str> {
        let conditions = &attempt.conditions;
        let machine = &self.rules.machine;
        let is_same_machine =
            conditions.driver == machine.driver && conditions.firmware == machine.firmware;
        if !is_same_machine && !self.rules.is_queued() {
            Some("the driver or the firmware has changed")
        } else if matches!(attempt.outcome, Outcome::Error | Outcome::Disabled) {
            Some("it said nothing of the test, which deserves another try")
        } else if self.is_refuted(attempt) {
            Some("clean builds contradicted the evidence that it is part of")
        } else {
            None
        }
    }

    /// Whether an attempt was dropped when its test's evidence was contradicted. Of the attempts
    /// made until then, only the unspoiled runs in the latest build of each candidate stay.
    fn is_refuted(&self, attempt: &Attempt) -> bool {
        let Some(&last_doubted) = self.doubts.distrusted.get(&attempt.test) else {
            return false;
        };
        let rebuilds = self
            .doubts
            .rebuilds_of(&attempt.test, &attempt.configuration);
        let was_rebuilt = rebuilds
            .iter()
            .any(|last| (attempt.id..last_doubted).contains(last));
        attempt.id <= last_doubted && (was_rebuilt || self.trust_of(attempt) != Trust::Unspoiled)
    }

    fn trust_of(&self, attempt: &Attempt) -> Trust {
        self.made_now
            .get(&attempt.id)
            .copied()
            .unwrap_or(Trust::Reused)
    }

    /// How many rebuilds of its configuration came before an attempt.
    fn build_of(&self, attempt: &Attempt) -> usize {
        if !self.is_ours(attempt) {
            return 0;
        }
        let rebuilds = self
            .doubts
            .rebuilds_of(&attempt.test, &attempt.configuration);
        rebuilds.iter().filter(|&&last| last < attempt.id).count()
    }

    /// Lets a stored attempt count if it has `key`, which a new one would get. One of this bisection's
    /// that has no key to compare counts too.
    fn admit(
        &self,
        lab: &dyn Lab,
        stage: &mut Stage,
        candidate: Candidate,
        attempt: Attempt,
        key: Option<i64>,
    ) -> Result<()> {
        let still_applies = match attempt.evidence_key {
            Some(stored) => key == Some(stored),
            None => self.is_ours(&attempt),
        };
        if still_applies {
            self.add(lab, stage, candidate, attempt)?;
        } else {
            debug!(
                attempt = attempt.id,
                test = attempt.test,
                "not trusted: its build, test or environment has changed"
            );
            if self.is_ours(&attempt) && !self.has_told_of_stale.replace(true) {
                lab.tell(Event::Note(STALE.into()));
            }
        }
        Ok(())
    }

    /// Lets the stored attempts at a candidate count. Says whether there were any.
    pub fn admit_waiting(
        &self,
        lab: &dyn Lab,
        stage: &mut Stage,
        candidate: Candidate,
    ) -> Result<bool> {
        if stage.waiting.is_empty() {
            return Ok(false);
        }
        let configuration = stage.dimension.configuration(candidate);
        let Some(attempts) = stage.waiting.remove(&configuration.on_any_platform()) else {
            return Ok(false);
        };
        for attempt in attempts {
            let key = lab.evidence_key(&configuration, &attempt.test);
            self.admit(lab, stage, candidate, attempt, key)?;
        }
        Ok(true)
    }

    /// Takes in a result of this sitting. Says why earlier trials were dropped for it, if any were.
    pub fn enter(
        &mut self,
        lab: &dyn Lab,
        stage: &mut Stage,
        candidate: Candidate,
        evaluation: Evaluation,
    ) -> Result<Option<Dropped>> {
        let attempt = evaluation.attempt;
        self.last_attempt = self.last_attempt.max(attempt.id);
        // An error that came before the run is never taken from a cache, so it cannot be stale.
        let trust = if attempt.outcome == Outcome::Error && attempt.seconds.is_none() {
            Trust::Unspoiled
        } else {
            evaluation.trust
        };
        self.made_now.insert(attempt.id, trust);
        self.add(lab, stage, candidate, attempt)
    }

    /// Makes a trial of an attempt. Says why earlier trials were dropped for it, if any were.
    fn add(
        &self,
        lab: &dyn Lab,
        stage: &mut Stage,
        candidate: Candidate,
        attempt: Attempt,
    ) -> Result<Option<Dropped>> {
        let relevance = Relevance {
            lab,
            rules: &self.rules,
            pattern: self.pattern.as_ref(),
            signature: stage.sought.signature.as_deref(),
            shown_by: stage.sought.shown_by,
        };
        let is_hunted_setup = relevance.is_hunted_setup(&attempt)?;
        let outcome = if is_hunted_setup {
            Outcome::Fail
        } else {
            attempt.outcome
        };
        let kernel = stage.kernel_of(&attempt.test, &self.rules);
        let measure = self
            .rules
            .goal
            .metric()
            .and_then(|name| attempt.measure(name, kernel));
        let trial = Trial {
            outcome,
            failure: attempt.failure.clone(),
            matches: !outcome.is_failure() || relevance.is_wanted(&attempt)?,
            built: attempt.was_built() || is_hunted_setup,
            value: measure.map(|measure| match measure.better {
                Better::Lower => measure.value,
                Better::Higher => -measure.value,
            }),
            round: attempt.round.unwrap_or(attempt.id),
            trust: self.trust_of(&attempt),
            build: self.build_of(&attempt),
        };
        debug!(attempt = attempt.id, test = attempt.test, %outcome, build = trial.build + 1, "{}", trial.trust.worth());
        let evidence = stage.by_test.get_mut(&attempt.test);
        Ok(evidence.and_then(|evidence| evidence.add(candidate, attempt, trial)))
    }

    /// Puts what a person said of a candidate in the place of all that was seen there.
    pub fn mark(&self, stage: &mut Stage, candidate: Candidate, mark: Mark) {
        for evidence in stage.by_test.values_mut() {
            evidence.mark(candidate, mark);
        }
    }

    /// Makes a candidate untestable, since its passes launch no kernel.
    pub fn mark_idle(&self, stage: &mut Stage, test: &str, candidate: Candidate) {
        debug!(test, "not trusted: a pass that launched no kernel");
        if let Some(evidence) = stage.by_test.get_mut(test) {
            evidence.mark_idle(candidate);
        }
    }

    /// Drops the failures that were named after a line which a pass has since printed too. Says whether
    /// there were any.
    pub fn drop_misread(&self, lab: &dyn Lab, stage: &mut Stage, test: &str) -> Result<bool> {
        let Some(evidence) = stage.by_test.get_mut(test) else {
            return Ok(false);
        };
        let misread = misread_failures(lab, test, evidence)?;
        if misread.is_empty() {
            return Ok(false);
        }
        debug!(
            test,
            "not trusted: failures named after a line that a pass prints too"
        );
        evidence.retain(|_, trial, _| {
            trial
                .failure
                .as_ref()
                .is_none_or(|failure| !misread.contains(failure))
        });
        Ok(true)
    }

    /// Drops all of a test's evidence that may be stale or spoiled, for the rest of the bisection. Gives the
    /// attempts among it that ran in incremental builds.
    pub fn distrust(&mut self, stage: &mut Stage, test: &str) -> Vec<i64> {
        self.doubts
            .distrusted
            .insert(test.to_string(), self.last_attempt);
        stage.waiting.clear();
        let evidence = stage.by_test.entry(test.to_string()).or_default();
        evidence.isolates_runs = true;
        let mut drops_clean_build = false;
        let mut incremental = Vec::new();
        evidence.retain(|_, trial, attempt| {
            let is_refuted = self.is_refuted(attempt);
            drops_clean_build |= is_refuted && trial.trust == Trust::Unspoiled;
            if is_refuted && attempt.conditions.incremental {
                incremental.push(attempt.id);
            }
            !is_refuted
        });
        if drops_clean_build {
            *self
                .doubts
                .disagreements
                .entry(test.to_string())
                .or_default() += 1;
        }
        incremental
    }

    /// The kind of build that a probe must run in, given what the search asked for. A rebuild is noted
    /// before it begins, and stays due until an attempt has come of it.
    pub fn demand(
        &mut self,
        stage: &Stage,
        test: &str,
        candidate: Candidate,
        asked: Demand,
    ) -> Demand {
        let configuration = stage.dimension.configuration(candidate);
        let latest = stage
            .evidence(test)
            .at(candidate)
            .iter()
            .map(|attempt| attempt.id)
            .max();
        let last_before_rebuild = self
            .doubts
            .rebuilds_of(test, &configuration)
            .last()
            .copied();
        if last_before_rebuild.is_some() && latest <= last_before_rebuild {
            return Demand::Rebuilt;
        }
        if asked == Demand::Rebuilt {
            self.doubts
                .add_rebuild(test, &configuration, self.last_attempt);
        }
        if self.is_distrusted(test) {
            asked.max(Demand::Clean)
        } else {
            asked
        }
    }
}
