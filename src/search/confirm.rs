//! Stored results and cached builds steer a search, and do not convict. Before an answer stands, its
//! two sides must show the difference in clean builds that no earlier run has spoiled.

use std::ops::ControlFlow::{Break, Continue};

use super::evidence::{Tally, chance_of_no_failure};
use super::line::{Candidate, Line};
use super::test_search::{Oracle, Progress, Target, TestSearch};
use super::trial::{Answer, Note, Trial, Trials, Trust, Witness};
use super::{Demand, Probe, ProbePlan};
use crate::model::{Outcome, Verdict};

/// An oracle for which only a clean build counts as built.
struct CleanOnly<'a>(&'a dyn Oracle);

impl Oracle for CleanOnly<'_> {
    fn is_built(&self, candidate: Candidate) -> bool {
        self.0.is_built_clean(candidate)
    }
}

impl TestSearch<'_> {
    /// Whether any trial is one that this bisection did not make in a clean build of its own.
    pub fn has_reused_trials(&self) -> bool {
        self.trials
            .values()
            .flatten()
            .any(|trial| trial.trust == Trust::Reused)
    }

    /// A candidate whose reused trials all went one way and whose own all went the other, beyond chance.
    pub fn contradicted_candidate(&self) -> Option<Candidate> {
        let is_contradicted = |trials: &[Trial]| {
            let tally = |is_reused: bool| {
                let own = || {
                    trials
                        .iter()
                        .filter(|trial| (trial.trust == Trust::Reused) == is_reused)
                };
                Tally {
                    passes: own().filter(|trial| trial.outcome == Outcome::Pass).count() as u32,
                    failures: own().filter(|trial| trial.outcome.is_failure()).count() as u32,
                }
            };
            [(tally(true), tally(false)), (tally(false), tally(true))]
                .into_iter()
                .any(|(healthy, sick)| {
                    let differ = healthy.passes > 0
                        && healthy.failures == 0
                        && sick.failures > 0
                        && sick.passes == 0;
                    differ
                        && (self.policy.deterministic
                            || chance_of_no_failure(healthy, sick) < 0.002)
                })
        };
        self.trials
            .iter()
            .find(|(_, trials)| is_contradicted(trials))
            .map(|(&candidate, _)| candidate)
    }

    /// Whether unspoiled trials bear an answer out. A search that made all its own trials has
    /// usually made these too, and then nothing is probed.
    pub fn confirm(&self, answer: &Answer) -> Progress<bool> {
        let witnesses = self.witnesses_in_doubt(answer);
        let mut under_test = vec![answer.before, answer.after];
        under_test.extend(witnesses.iter().map(|witness| witness.candidate));
        let unspoiled: Trials = self
            .trials
            .iter()
            .map(|(&candidate, trials)| {
                // The ends say which failure is meant, so they stay, unless they are under test.
                let is_kept = |trial: &&Trial| {
                    trial.trust == Trust::Unspoiled || !under_test.contains(&candidate)
                };
                (candidate, trials.iter().filter(is_kept).cloned().collect())
            })
            .collect();
        let oracle = CleanOnly(self.oracle);
        let strict = TestSearch {
            trials: &unspoiled,
            oracle: &oracle,
            ..*self
        };
        let check = || {
            Continue(
                strict.agrees_with(answer, self.has_reused_trials())?
                    && strict.hear_again(answer, &witnesses)?,
            )
        };
        let is_borne_out = check().map_break(|mut plan: ProbePlan<Candidate>| {
            plan.probes
                .iter_mut()
                .for_each(|probe| probe.demand = Demand::Clean);
            ProbePlan {
                suspects: answer.suspects.clone(),
                ..plan
            }
        })?;
        if is_borne_out && answer.verdict != Verdict::NoChange {
            self.see_build_failure_twice(answer.after, &answer.suspects)?;
            self.see_build_failure_twice(answer.before, &answer.suspects)?;
        }
        Continue(is_borne_out)
    }

    /// An answer's witnesses whose trials are not all this bisection's own. The ends are taken as given.
    fn witnesses_in_doubt(&self, answer: &Answer) -> Vec<Witness> {
        let is_in_doubt = |witness: &&Witness| {
            let is_end = [self.ends.0, self.ends.1].contains(&witness.candidate);
            !is_end
                && self
                    .at(witness.candidate)
                    .iter()
                    .any(|trial| trial.trust == Trust::Reused)
        };
        answer
            .witnesses
            .iter()
            .filter(is_in_doubt)
            .copied()
            .collect()
    }

    /// Whether no witness now says the opposite of what it said.
    fn hear_again(&self, answer: &Answer, witnesses: &[Witness]) -> Progress<bool> {
        for witness in witnesses {
            if self.has_changed(answer.before, witness.candidate, answer.after)?
                == Some(!witness.has_changed)
            {
                return Continue(false);
            }
        }
        Continue(true)
    }

    /// Where reused trials lent the answer its confidence, the two sides must earn it again.
    fn agrees_with(&self, answer: &Answer, must_earn_confidence: bool) -> Progress<bool> {
        if !must_earn_confidence {
            if !answer.verdict.blames() {
                return Continue(true);
            }
            let untried = [answer.after, answer.before]
                .into_iter()
                .filter(|&bound| self.at(bound).is_empty());
            let probes: Vec<_> = untried.map(|bound| self.probe(bound, 1)).collect();
            if !probes.is_empty() {
                return Break(ProbePlan {
                    probes,
                    suspects: Vec::new(),
                });
            }
            if self.has_shown_both_sides(answer) {
                return Continue(true);
            }
        }
        let line = Line::chain(vec![answer.before, answer.after]);
        let again = match self.target {
            Target::Metric { .. } => self.steps(&line)?.remove(0),
            _ => self.search_failure(&line, None)?,
        };
        // Two inconclusive answers know how their sides compare, and are in doubt only about the cause.
        let has_note = |is_meant: fn(&Note) -> bool| answer.notes.iter().any(is_meant);
        Continue(
            if answer.verdict.blames() || has_note(|note| matches!(note, Note::BaseChanged(_))) {
                again.verdict.blames()
            } else if has_note(|note| matches!(note, Note::FailsOnceBuilt(_))) {
                again.verdict == Verdict::NoChange
            } else {
                again.verdict == answer.verdict
            },
        )
    }

    fn has_shown_both_sides(&self, answer: &Answer) -> bool {
        let (healthy, sick) = self.policy.healthy_and_sick(answer.before, answer.after);
        if matches!(self.target, Target::Metric { .. }) {
            return !self.is_untestable(healthy) && !self.is_untestable(sick);
        }
        self.has_passed(healthy) && self.has_failed(sick)
    }

    /// A build may fail once for reasons that no pattern knows, so one failure decides nothing.
    pub(super) fn see_build_failure_twice(
        &self,
        candidate: Candidate,
        suspects: &[Candidate],
    ) -> Progress<()> {
        let trials = self.at(candidate);
        let failures = || {
            trials
                .iter()
                .filter(|trial| trial.outcome == Outcome::BuildFail)
        };
        let is_repeated = failures().count() >= 2 && failures().any(|trial| trial.rebuilt);
        let has_given_up = trials
            .iter()
            .filter(|trial| trial.outcome == Outcome::Error)
            .count()
            >= 3;
        if failures().next().is_none() || is_repeated || has_given_up {
            return Continue(());
        }
        let probe = Probe {
            at: candidate,
            runs: 1,
            builds: true,
            demand: Demand::Rebuilt,
        };
        Break(ProbePlan {
            probes: vec![probe],
            suspects: suspects.to_vec(),
        })
    }
}
