//! The search for a step in a metric. Values are cut at the midpoint between the ends, which makes
//! a step look like a flaky failure, and the same search finds it.

use std::ops::ControlFlow::{Break, Continue};

use super::failure::with_untestable;
use super::line::{Candidate, Line};
use super::test_search::{Progress, Target, TestSearch};
use super::trial::{Answer, Note, Trial};
use super::{Policy, ProbePlan, Seen};
use crate::model::Verdict;
use crate::model::stats::{median, rank_excess, spread};

/// Standard errors by which two candidates must differ. High, since it is tried after every run.
const CLEAR: f64 = 3.3;
/// A further step is looked for if it may be this share of the whole change.
const WORTH_FINDING: f64 = 0.2;
/// Runs in a row count at most this often, so that a drifting machine cannot pass for a step.
const LONGEST_TURN: usize = 4;

enum Difference {
    Step(f64),
    /// With the smallest step that would have been seen.
    None(f64),
    Untestable(Candidate),
}

impl TestSearch<'_> {
    /// A trial's value, signed so that the hunted change makes it rise.
    fn level(&self, trial: &Trial) -> Option<f64> {
        trial
            .value
            .map(|value| if self.policy.find_fix { -value } else { value })
    }

    fn levels(&self, candidate: Candidate) -> Vec<f64> {
        self.at(candidate)
            .iter()
            .filter_map(|trial| self.level(trial))
            .collect()
    }

    fn is_trusted(&self) -> bool {
        self.policy.deterministic || self.is_about_builds()
    }

    pub(super) fn steps(&self, line: &Line) -> Progress<Vec<Answer>> {
        let (old, new) = (line.old_end(), line.new_end());
        let threshold = match self.target {
            Target::Metric {
                threshold: Some(threshold),
                ..
            } => threshold.amount(median(&self.levels(old))),
            _ => 0.0,
        };
        let at_ends = |verdict, note| Continue(vec![Answer::new(verdict, old, new).noting(note)]);
        match self.difference(line, old, new, threshold)? {
            Difference::Untestable(end) => at_ends(Verdict::Inconclusive, Note::EndUntestable(end)),
            Difference::None(resolution) => {
                at_ends(Verdict::NoChange, Note::Resolution(resolution))
            }
            Difference::Step(whole) => {
                let mut steps = self.steps_within(line, threshold.max(WORTH_FINDING * whole))?;
                if steps.iter().any(|step| step.verdict.blames()) {
                    steps.retain(|step| step.verdict.blames());
                }
                if steps.is_empty() {
                    at_ends(Verdict::Inconclusive, Note::Gradual)
                } else {
                    Continue(steps)
                }
            }
        }
    }

    /// The steps on a line whose ends differ, oldest first.
    fn steps_within(&self, line: &Line, least: f64) -> Progress<Vec<Answer>> {
        let (old, new) = (line.old_end(), line.new_end());
        if let Some(plateau) = self.plateau(line, least) {
            let earlier = self.steps_between(line, old, plateau, least)?;
            return Continue([earlier, self.steps_between(line, plateau, new, least)?].concat());
        }
        let cut = f64::midpoint(median(&self.levels(old)), median(&self.levels(new)));
        let policy = Policy {
            deterministic: self.is_trusted(),
            find_fix: false,
            ..self.policy
        };
        let step = self.search(line, &policy, |trials| {
            let judge = |trial: &Trial| {
                Some((
                    if self.level(trial)? > cut {
                        Seen::Fail
                    } else {
                        Seen::Pass
                    },
                    trial.round,
                ))
            };
            with_untestable(
                trials,
                trials.iter().filter_map(judge).collect(),
                policy.deterministic,
            )
        })?;
        if !step.verdict.blames() {
            return Continue(Vec::from_iter(
                (step.verdict == Verdict::Inconclusive).then_some(step),
            ));
        }
        let (before, after) = (step.before, step.after);
        let real = matches!(
            self.difference(line, before, after, least)?,
            Difference::Step(_)
        );
        if !real {
            return Continue(Vec::new());
        }
        let earlier = self.steps_between(line, old, before, least)?;
        Continue(
            [
                earlier,
                vec![step],
                self.steps_between(line, after, new, least)?,
            ]
            .concat(),
        )
    }

    fn steps_between(
        &self,
        line: &Line,
        old: Candidate,
        new: Candidate,
        least: f64,
    ) -> Progress<Vec<Answer>> {
        let part = line.between(old, new);
        if part.candidates.len() > 1
            && matches!(
                self.difference(&part, old, new, least)?,
                Difference::Step(_)
            )
        {
            return self.steps_within(&part, least);
        }
        Continue(Vec::new())
    }

    /// A measured candidate that is clearly above the old end and clearly below the new one.
    fn plateau(&self, line: &Line, least: f64) -> Option<Candidate> {
        let (low, high) = (self.levels(line.old_end()), self.levels(line.new_end()));
        let apart =
            |a: &[f64], b: &[f64]| rank_excess(a, b) > CLEAR && median(b) - median(a) >= least;
        let is_plateau = |&candidate: &Candidate| {
            let middle = self.levels(candidate);
            line.node(candidate).is_some() && apart(&low, &middle) && apart(&middle, &high)
        };
        self.trials.keys().copied().find(is_plateau)
    }

    /// Measures two candidates by turns until `high` is seen to be above `low` by `least`, or not.
    fn difference(
        &self,
        line: &Line,
        low: Candidate,
        high: Candidate,
        least: f64,
    ) -> Progress<Difference> {
        let more = |candidates: Vec<Candidate>| {
            let apart = !(self.oracle.is_built(low) && self.oracle.is_built(high));
            let runs = match (self.is_trusted(), self.costs.wait > 0.0, apart) {
                (false, true, _) => 16,
                (false, false, true) => LONGEST_TURN as u32,
                _ => 1,
            };
            let probes = candidates
                .into_iter()
                .map(|candidate| self.probe(candidate, runs))
                .collect();
            Break(ProbePlan {
                probes,
                suspects: line.candidates[1..].to_vec(),
            })
        };
        for candidate in [high, low] {
            let usable = self
                .levels(candidate)
                .iter()
                .map(|_| (Seen::Pass, 0))
                .collect();
            if with_untestable(self.at(candidate), usable, self.is_trusted())
                == [(Seen::Untestable, 0)]
            {
                return Continue(Difference::Untestable(candidate));
            }
        }
        let unmeasured: Vec<Candidate> = [high, low]
            .into_iter()
            .filter(|&p| self.levels(p).is_empty())
            .collect();
        if !unmeasured.is_empty() {
            return more(unmeasured);
        }
        if self.is_trusted() {
            let step = median(&self.levels(high)) - median(&self.levels(low));
            return Continue(if step > 0.0 && step >= least {
                Difference::Step(step)
            } else {
                Difference::None(least)
            });
        }
        let (lows, highs) = self.by_turns(low, high);
        let (step, pairs) = (median(&highs) - median(&lows), lows.len());
        // The standard error of a difference of medians.
        let error = 1.253 * spread(&lows).hypot(spread(&highs)) / (pairs as f64).sqrt();
        let enough = pairs >= self.policy.tries.max(8) as usize;
        if rank_excess(&lows, &highs) > CLEAR && step > 0.0 && step >= least {
            Continue(Difference::Step(step))
        } else if enough || (pairs >= 8 && step + 2.5 * error <= least) {
            Continue(Difference::None(least.max((CLEAR + 1.0) * error)))
        } else {
            more(vec![low, high])
        }
    }

    /// The values of two candidates that were measured next to each other in time, equally many.
    fn by_turns(&self, low: Candidate, high: Candidate) -> (Vec<f64>, Vec<f64>) {
        let mut events = Vec::new();
        for (side, candidate) in [low, high].into_iter().enumerate() {
            events.extend(
                self.at(candidate)
                    .iter()
                    .filter_map(|trial| Some((trial.round, side, self.level(trial)?))),
            );
        }
        events.sort_by_key(|&(round, side, _)| (round, side));
        let mut paired = [Vec::new(), Vec::new()];
        let mut waiting: Vec<(i64, usize, f64)> = Vec::new();
        for (round, side, value) in events {
            match waiting.pop_if(|other| other.1 != side) {
                Some((_, other_side, other)) => {
                    paired[side].push(value);
                    paired[other_side].push(other);
                }
                None => {
                    waiting.push((round, side, value));
                    if waiting.len() > LONGEST_TURN && waiting[0].0 != round {
                        waiting.remove(0);
                    }
                }
            }
        }
        paired.into()
    }
}
