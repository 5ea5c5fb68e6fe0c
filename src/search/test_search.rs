//! One test's search, over the trials that were made of it.
//!
//! Every function over it starts again from the trials, and breaks off with a [`ProbePlan`] as soon as it
//! lacks one. So there is no state to save, and resuming is reloading trials.

use std::ops::ControlFlow::{self, Break, Continue};

use super::answer::{Answer, Note};
use super::conclusion::{Conclusion, Doubt, Located};
use super::evidence::{Observation, Seen};
use super::graph::Node;
use super::line::{Candidate, Line};
use super::policy::{Costs, Policy};
use super::probe::{Demand, Probe, ProbePlan};
use super::step::{Search, Step};
use super::trial::{Trial, Trials, Trust, is_given_up_on};
use crate::model::{Threshold, Verdict};

/// What change is looked for.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// The kinds of failure seen at the bad end.
    SameKind,
    /// The very failures seen at the bad end. This is for mixes, which may fail for reasons of their own.
    SameSignature,
    /// Every failure, whatever its kind.
    AnyFailure,
    /// An `exact` metric comes out of the build, and is measured once.
    Metric {
        exact: bool,
        threshold: Option<Threshold>,
    },
}

/// A result, or the probes that must come first.
pub type Progress<T> = ControlFlow<ProbePlan<Candidate>, T>;

/// What a search may ask about a candidate without probing it.
pub trait Oracle {
    fn is_built(&self, candidate: Candidate) -> bool;

    /// Whether this bisection has built it from nothing.
    fn is_built_clean(&self, candidate: Candidate) -> bool {
        self.is_built(candidate)
    }
}

/// Trials alone are an oracle for which whatever was tried is built.
impl Oracle for Trials {
    fn is_built(&self, candidate: Candidate) -> bool {
        self.contains_key(&candidate)
    }
}

/// One test's trials, with all else that its search depends on.
#[derive(Clone, Copy)]
pub struct TestSearch<'a> {
    pub trials: &'a Trials,
    /// The ends between which the test is known to change, the older first.
    pub ends: (Candidate, Candidate),
    pub target: Target,
    pub policy: Policy,
    pub costs: Costs,
    pub oracle: &'a dyn Oracle,
    /// How many candidates may be built at once.
    pub width: usize,
}

impl TestSearch<'_> {
    pub(super) fn at(&self, candidate: Candidate) -> &[Trial] {
        self.trials.get(&candidate).map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_for_metric(&self) -> bool {
        matches!(self.target, Target::Metric { .. })
    }

    /// Whether any trial is one that this bisection did not make in a clean build of its own.
    pub fn has_reused_trials(&self) -> bool {
        self.trials
            .values()
            .flatten()
            .any(|trial| trial.trust == Trust::Reused)
    }

    /// Searches a line for one change. `judge` says what a trial shows, or `None` if it shows nothing.
    pub(super) fn search(
        &self,
        line: &Line,
        policy: &Policy,
        judge: impl Fn(&Trial) -> Option<Seen>,
    ) -> Progress<Answer> {
        let mut observations = Vec::new();
        // One candidate may be at several nodes, as where both ends of a line are the same.
        for (node, &candidate) in line.candidates.iter().enumerate() {
            observations.extend(observe(node, self.at(candidate), policy, &judge));
        }
        let is_built = |node: usize| self.oracle.is_built(line.candidates[node]);
        let search = Search {
            graph: &line.graph,
            policy,
            costs: self.costs,
            is_built: &is_built,
        };
        match search.next(&observations, self.width) {
            Step::Done(conclusion) => Continue(answer_of(line, conclusion)),
            Step::Probe(plan) => {
                let place = |probe: Probe<Node>| self.probe(line.candidates[probe.at], probe.runs);
                Break(ProbePlan {
                    probes: plan.probes.into_iter().map(place).collect(),
                    suspects: line.candidates_of(&plan.suspects),
                })
            }
        }
    }

    pub(super) fn probe(&self, at: Candidate, runs: u32) -> Probe<Candidate> {
        Probe {
            at,
            runs,
            builds: !self.oracle.is_built(at),
            demand: Demand::Any,
        }
    }
}

/// What the trials at one node show, or else that the node is untestable.
fn observe(
    node: Node,
    trials: &[Trial],
    policy: &Policy,
    judge: impl Fn(&Trial) -> Option<Seen>,
) -> Vec<Observation> {
    let mut observations = Vec::new();
    for trial in trials {
        if let Some(seen) = judge(trial) {
            let round = trial.round;
            observations.push(Observation { node, seen, round });
        }
    }
    if is_given_up_on(trials, observations.len(), policy.deterministic) {
        return vec![Observation {
            node,
            seen: Seen::Untestable,
            round: 0,
        }];
    }
    observations
}

/// Puts a conclusion about the nodes of a line in terms of its candidates.
fn answer_of(line: &Line, conclusion: Conclusion) -> Answer {
    let at_ends = |verdict| Answer::new(verdict, line.old_end(), line.new_end());
    let unsure = at_ends(Verdict::Inconclusive);
    match conclusion {
        Conclusion::NotReproduced => at_ends(Verdict::NotReproduced),
        Conclusion::NoChange => at_ends(Verdict::NoChange),
        Conclusion::Inconclusive(Doubt::EndUntestable(node)) => {
            unsure.noting(Note::EndUntestable(line.candidates[node]))
        }
        Conclusion::Inconclusive(Doubt::Contradiction(node)) => {
            unsure.noting(Note::Contradiction(line.candidates[node]))
        }
        Conclusion::Inconclusive(Doubt::Unsettled(nodes)) => Answer {
            suspects: line.candidates_of(&nodes),
            ..unsure.noting(Note::Unsettled)
        },
        Conclusion::Located(located) => blaming_answer(line, &located),
    }
}

/// The culprit or the range that was located. A culprit's other parents are its witnesses.
fn blaming_answer(line: &Line, located: &Located) -> Answer {
    let verdict = if located.suspects == [located.after] {
        Verdict::Culprit
    } else {
        Verdict::Range
    };
    // Only a descendant can have undone a change.
    let episode = located
        .episode
        .filter(|&(from, to)| line.graph.ancestors(to)[from])
        .map(|(from, to)| Note::Episode(line.candidates[from], line.candidates[to]));
    let before = line.candidates[located.before];
    let after = line.candidates[located.after];
    let mut answer = Answer {
        suspects: line.candidates_of(&located.suspects),
        confidence: Some(located.confidence),
        notes: Vec::from_iter(episode),
        ..Answer::new(verdict, before, after)
    };
    for &parent in line.graph.parents(located.after) {
        if verdict == Verdict::Culprit && parent != located.before {
            answer = answer.resting_on(line.candidates[parent], false);
        }
    }
    answer
}
