//! The attempts that count in one stage: those made for it, and the stored ones that still apply.

use std::collections::HashMap;

use itertools::Itertools;
use regex::Regex;

use super::Bisector;
use super::stage::{Dimension, Stage};
use super::trials::{Dropped, TestEvidence};
use crate::model::{Attempt, Better, Configuration, Ending, Error, Goal, Kind, Outcome, Result};
use crate::search::{Candidate, Trial, Trust};
use crate::signature::{is_alike, may_be_the_releases};
use crate::store::{Filter, Logs};

pub struct Evidence {
    pub by_test: HashMap<String, TestEvidence>,
    /// Stored attempts that count once their configuration is asked for.
    waiting: HashMap<Configuration, Vec<Attempt>>,
    pattern: Option<Regex>,
    /// Below the first stage, a failure with a signature unlike this one says nothing.
    signature: Option<String>,
}

impl Evidence {
    /// No stored attempt counts any more that does not count already.
    pub fn forget_waiting(&mut self) {
        self.waiting.clear();
    }
}

impl Bisector<'_> {
    /// Begins a stage, with what is stored and still applies.
    pub(super) fn stage<'d>(
        &self,
        dimension: &'d dyn Dimension,
        ends: (Candidate, Candidate),
        tests: Vec<String>,
        signature: Option<String>,
    ) -> Result<Stage<'d>> {
        let request = &self.record.request;
        let pattern = request
            .goal
            .pattern()
            .map(Regex::new)
            .transpose()
            .map_err(|error| Error::input(error.to_string()))?;
        let begin = |test: &String| {
            let isolates_runs = self.record.distrusted.contains_key(test);
            (
                test.clone(),
                TestEvidence {
                    isolates_runs,
                    ..TestEvidence::default()
                },
            )
        };
        let evidence = Evidence {
            by_test: tests.iter().map(begin).collect(),
            waiting: HashMap::new(),
            pattern,
            signature,
        };
        let mut stage = Stage {
            dimension,
            ends,
            tests,
            evidence,
        };
        if !request.is_manual() {
            stage
                .tests
                .clone()
                .iter()
                .try_for_each(|test| self.load(&mut stage, test))?;
        }
        Ok(stage)
    }

    fn load(&self, stage: &mut Stage, test: &str) -> Result<()> {
        let dispatcher = &self.engine.workspace.dispatcher;
        let machine = &dispatcher.worker.machine;
        let is_queued = dispatcher.queue().is_some();
        let distrusted_up_to = self.record.distrusted.get(test).copied();
        // Behind a queue, the driver of the next node is not known, so no other run is comparable.
        let is_own_only =
            self.record.request.rigor.fresh || is_queued || distrusted_up_to.is_some();
        let filter = Filter {
            test: Some(test.to_string()),
            suite: Some(self.record.suite.clone()),
            owner: is_own_only.then(|| self.record.uid.clone()),
            with_mixed: true,
            ..Filter::default()
        };
        let mut keys = HashMap::new();
        for attempt in self.engine.store().attempts(&filter, Logs::Without)? {
            let conditions = &attempt.conditions;
            let is_same_machine = is_queued
                || (conditions.driver == machine.driver && conditions.firmware == machine.firmware);
            // An error deserves another try.
            let is_useless = matches!(attempt.outcome, Outcome::Error | Outcome::Disabled);
            let is_distrusted = distrusted_up_to.is_some_and(|last| attempt.id <= last)
                && self.trust_of(&attempt).0 != Trust::Unspoiled;
            if !is_same_machine || is_useless || is_distrusted {
                continue;
            }
            if let Some(candidate) = stage.dimension.candidate_of(&attempt.configuration) {
                // The commit is no part of the key, so one key serves a whole history.
                let toolchain = attempt.configuration.toolchain.clone();
                let key = *keys.entry(toolchain).or_insert_with(|| {
                    self.evidence_key(&stage.dimension.configuration(candidate), test)
                });
                self.admit(stage, candidate, attempt, key)?;
            } else if attempt.configuration.is_mixed() || self.made_now.contains_key(&attempt.id) {
                stage
                    .evidence
                    .waiting
                    .entry(attempt.configuration.on_any_platform())
                    .or_default()
                    .push(attempt);
            }
        }
        Ok(())
    }

    fn evidence_key(&self, configuration: &Configuration, test: &str) -> Option<i64> {
        let evaluator = &self.engine.evaluator;
        if !evaluator.toolchains.is_present(&configuration.toolchain) {
            return None;
        }
        Some(evaluator.prepare(configuration).ok()?.evidence_key(test))
    }

    /// Lets a stored attempt count, if it has the key that a new one would get.
    fn admit(
        &self,
        stage: &mut Stage,
        candidate: Candidate,
        attempt: Attempt,
        key: Option<i64>,
    ) -> Result<()> {
        let is_inherited =
            self.record.inherited && attempt.run.owner.as_ref() == Some(&self.record.uid);
        if is_inherited || (key.is_some() && attempt.evidence_key == key) {
            self.add(stage, candidate, attempt)?;
        }
        Ok(())
    }

    /// Lets the stored attempts at a candidate count. Says whether there were any.
    pub(super) fn admit_waiting(&self, stage: &mut Stage, candidate: Candidate) -> Result<bool> {
        if stage.evidence.waiting.is_empty() {
            return Ok(false);
        }
        let configuration = stage.dimension.configuration(candidate);
        let Some(attempts) = stage
            .evidence
            .waiting
            .remove(&configuration.on_any_platform())
        else {
            return Ok(false);
        };
        for attempt in attempts {
            let key = self.evidence_key(&configuration, &attempt.test);
            self.admit(stage, candidate, attempt, key)?;
        }
        Ok(true)
    }

    /// Anything may have changed between two processes, so only this one's attempts are trusted.
    fn trust_of(&self, attempt: &Attempt) -> (Trust, bool) {
        self.made_now
            .get(&attempt.id)
            .copied()
            .unwrap_or((Trust::Reused, false))
    }

    pub(super) fn add(
        &self,
        stage: &mut Stage,
        candidate: Candidate,
        attempt: Attempt,
    ) -> Result<Option<Dropped>> {
        let goal = &self.record.request.goal;
        let measure = goal
            .metric()
            .and_then(|name| attempt.measure(name, self.kernel_of(&attempt.test)));
        let (trust, rebuilt) = self.trust_of(&attempt);
        let is_hunted_setup = self.is_hunted_setup(&stage.evidence, &attempt)?;
        let outcome = if is_hunted_setup {
            Outcome::Fail
        } else {
            attempt.outcome
        };
        let trial = Trial {
            outcome,
            failure: attempt.failure.clone(),
            matches: !outcome.is_failure() || self.is_wanted_failure(&stage.evidence, &attempt)?,
            built: attempt.was_built() || is_hunted_setup,
            value: measure.map(|measure| {
                if measure.better == Better::Lower {
                    measure.value
                } else {
                    -measure.value
                }
            }),
            round: attempt.round.unwrap_or(attempt.id),
            // An error is never cached.
            trust: if outcome == Outcome::Error {
                Trust::Unspoiled
            } else {
                trust
            },
            rebuilt,
        };
        Ok(stage
            .evidence
            .by_test
            .get_mut(&attempt.test)
            .and_then(|own| own.add(candidate, attempt, trial)))
    }

    /// A test that ran and found its install wanting has failed, if the user asks for that very
    /// failure, or if releases are searched and it is the sort of thing that a release may lack.
    fn is_hunted_setup(&self, evidence: &Evidence, attempt: &Attempt) -> Result<bool> {
        let request = &self.record.request;
        let has_run = attempt.outcome == Outcome::Error && attempt.seconds.is_some();
        let Some(failure) = attempt
            .failure
            .as_ref()
            .filter(|failure| has_run && failure.kind == Kind::Setup)
        else {
            return Ok(false);
        };
        match request.goal {
            Goal::Failure {
                pattern: Some(_), ..
            } => self.is_wanted_failure(evidence, attempt),
            Goal::Failure {
                of_any_kind: false, ..
            } => Ok(request.ends.installs.len() > 1 && may_be_the_releases(failure)),
            _ => Ok(false),
        }
    }

    /// Drops the failures that were explained by a line which a pass has since printed too. Says whether there were any.
    pub(super) fn drop_misread(&self, stage: &mut Stage, test: &str) -> Result<bool> {
        let workspace = &self.engine.workspace;
        let harmless = workspace.harmless.of(test);
        let Some(evidence) = stage
            .evidence
            .by_test
            .get_mut(test)
            .filter(|_| !harmless.is_empty())
        else {
            return Ok(false);
        };
        let signatures = workspace.signatures.ignoring(harmless);
        let mut misread = Vec::new();
        let of_runs = evidence
            .attempts
            .values()
            .flatten()
            .filter(|attempt| attempt.failure.is_some() && attempt.seconds.is_some());
        for attempt in of_runs.unique_by(|attempt| &attempt.failure) {
            let log = self
                .engine
                .store()
                .attempt(attempt.id)?
                .and_then(|stored| stored.log)
                .unwrap_or_default();
            let [before, now] = [&workspace.signatures, &signatures]
                .map(|rules| rules.of_failure(Ending::Exit(1), &log).1);
            if before != now
                && before.is_some_and(|before| attempt.signature() == Some(&before.signature))
            {
                misread.push(attempt.failure.clone());
            }
        }
        evidence.retain(|_, trial| !misread.contains(&trial.failure));
        Ok(!misread.is_empty())
    }

    fn is_wanted_failure(&self, evidence: &Evidence, attempt: &Attempt) -> Result<bool> {
        let signature = attempt.signature().unwrap_or("");
        let read_log = || {
            Result::Ok(
                self.engine
                    .store()
                    .attempt(attempt.id)?
                    .and_then(|stored| stored.log)
                    .unwrap_or_default(),
            )
        };
        if let Some(wanted) = &evidence.signature
            && !is_alike(wanted, signature)
        {
            // A compiler goes on after an error, so the wanted one may come behind those of a poor mix.
            let log = if attempt.outcome == Outcome::BuildFail {
                read_log()?
            } else {
                String::new()
            };
            let named = |line| {
                self.engine
                    .workspace
                    .signatures
                    .of_build(Ending::Exit(1), line)
                    .1
            };
            let mut errors = log
                .lines()
                .filter(|line| line.contains("error"))
                .filter_map(named);
            if !errors.any(|error| is_alike(wanted, &error.signature)) {
                return Ok(false);
            }
        }
        let Some(pattern) = &evidence.pattern else {
            return Ok(true);
        };
        let log = read_log()?;
        let has_match =
            |text: &str| pattern.is_match(text) || text.lines().any(|line| pattern.is_match(line));
        Ok(has_match(&log) || has_match(signature))
    }
}
