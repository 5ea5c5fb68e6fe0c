//! Tests a culprit by taking it back from the new end. If the change stays, the culprit was mended long
//! ago or is not the only cause, and the search goes on.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::answer::{Answer, Note};
use super::change::{first_change, has_changed};
use super::coarse::coarse_then_fine;
use super::line::{Candidate, Line};
use super::probe::ProbePlan;
use super::test_search::{Progress, Target, TestSearch};
use crate::model::{TakenBack, Verdict};

/// A range of more suspects than this is not taken back.
const MOST_SUSPECTS: usize = 8;

/// What a search may ask of an axis whose values are commits.
pub trait History {
    /// The candidate that is `at` with the commits of `culprits` reverted. It is untestable where the
    /// revert does not apply.
    fn without(&self, at: Candidate, culprits: &[Candidate]) -> Candidate;

    /// The later candidates that rewrote what the commits of `culprits` changed.
    fn rewriters(&self, culprits: &[Candidate]) -> Vec<Candidate>;
}

/// Whether `without`, which is `end` with a culprit taken back, behaves as `before` does.
pub fn taken_back(
    search: &TestSearch,
    before: Candidate,
    without: Candidate,
    end: Candidate,
) -> Progress<TakenBack> {
    if let Target::Metric { .. } = search.target {
        // A metric may have several steps, so it is enough that this one goes.
        let step = first_change(search, &Line::chain(vec![without, end]))?;
        return Continue(match step.verdict {
            Verdict::Culprit => TakenBack::Cures,
            Verdict::NoChange => TakenBack::DoesNotCure,
            _ => TakenBack::Untestable,
        });
    }
    Continue(match has_changed(search, before, without, end)? {
        Some(false) => TakenBack::Cures,
        Some(true) => TakenBack::DoesNotCure,
        None => TakenBack::Untestable,
    })
}

/// The causes of the change at a line's new end, given the first answer that a search of the line gave.
/// A culprit that was mended before the end is mentioned in a note, and is not among them.
pub fn live_causes(
    search: &TestSearch,
    history: &dyn History,
    line: &Line,
    answer: Answer,
) -> Progress<Vec<Answer>> {
    if !answer.verdict.blames() || !search.policy.takes_back {
        return Continue(vec![answer]);
    }
    let experiment = Experiment {
        search,
        history,
        line,
        answer,
    };
    let suspects = experiment.answer.suspects.clone();
    experiment.run().map_break(|plan| {
        // Probes that only test the answer leave its suspects standing.
        let is_search = plan.suspects.len() > 2;
        if is_search {
            plan
        } else {
            ProbePlan { suspects, ..plan }
        }
    })
}

/// One answer under test.
struct Experiment<'e> {
    search: &'e TestSearch<'e>,
    history: &'e dyn History,
    line: &'e Line,
    answer: Answer,
}

impl Experiment<'_> {
    fn run(&self) -> Progress<Vec<Answer>> {
        let end = self.line.new_end();
        let mut answer = self.answer.clone();
        if answer.after == end {
            // The end without the culprit is then the culprit's parent, which the search has probed.
            answer.taken_back = Some(TakenBack::Cures);
            return Continue(vec![answer]);
        }
        if answer.suspects.len() > MOST_SUSPECTS {
            answer.taken_back = Some(TakenBack::Untestable);
            return Continue(vec![answer]);
        }
        // The search for a metric has found each of its steps already.
        let may_go_on = !matches!(self.search.target, Target::Metric { .. });
        if may_go_on {
            // A bug that was mended and then written again is cured by reverting its first commit too.
            for rewriter in self.rewriters() {
                match self.shows_change(rewriter)? {
                    Some(false) => return self.causes_after(rewriter, end),
                    Some(true) => answer = answer.resting_on(rewriter, true),
                    None => {}
                }
            }
        }
        let without = self.history.without(end, &answer.suspects);
        let result = taken_back(self.search, answer.before, without, end)?;
        answer.taken_back = Some(result);
        match result {
            TakenBack::Cures if may_go_on => Continue(vec![answer.resting_on(without, false)]),
            TakenBack::DoesNotCure if may_go_on => {
                self.with_other_causes(answer.resting_on(without, true))
            }
            _ => Continue(vec![answer]),
        }
    }

    fn shows_change(&self, candidate: Candidate) -> Progress<Option<bool>> {
        has_changed(
            self.search,
            self.answer.before,
            candidate,
            self.line.new_end(),
        )
    }

    /// The later candidates on the line that rewrote the culprit's lines, the latest first.
    fn rewriters(&self) -> Vec<Candidate> {
        let later = self.line.descendants(self.answer.after);
        let mut rewriters = self.history.rewriters(&self.answer.suspects);
        rewriters.retain(|rewriter| later.contains(rewriter));
        rewriters.sort_by_key(|&rewriter| Reverse(self.line.node(rewriter)));
        rewriters.dedup();
        rewriters
    }

    /// The causes, given that the culprit was mended by `mended` and that the change is back at `broken`.
    fn causes_after(&self, mended: Candidate, broken: Candidate) -> Progress<Vec<Answer>> {
        let rest = self.line.between(mended, self.line.new_end());
        let next = self.first_answer(&rest.between(mended, broken))?;
        let causes = live_causes(self.search, self.history, &rest, next)?;
        Continue(self.noting_episode(causes, mended))
    }

    /// Searches the commits after the culprit, each with the culprit taken back.
    fn with_other_causes(&self, answer: Answer) -> Progress<Vec<Answer>> {
        let end = self.line.new_end();
        let rest = self.line.between(answer.after, end);
        let without_culprit = self.without_culprit(&rest);
        let next = self.first_answer(&without_culprit)?;
        if !next.verdict.blames() {
            return Continue(vec![answer.noting(Note::OtherCauseUnknown)]);
        }
        let as_committed = |candidate| {
            without_culprit
                .node(candidate)
                .map_or(end, |node| rest.candidates[node])
        };
        let before_next = as_committed(next.before);
        if rest
            .descendants(before_next)
            .contains(&as_committed(next.after))
            && self.line.descendants(answer.after).contains(&before_next)
            && self.shows_change(before_next)? == Some(false)
        {
            return self.causes_after(before_next, as_committed(next.after));
        }

        // Both were there at once. The first may still have been mended later.
        let mut others = live_causes(self.search, self.history, &without_culprit, next)?;
        let culprits = others
            .iter()
            .flat_map(|other| other.suspects.clone())
            .collect_vec();
        let without_others = self.history.without(end, &culprits);
        let result = taken_back(self.search, answer.before, without_others, end)?;
        if result == TakenBack::Cures {
            return Continue(self.noting_episode(others, end));
        }
        let answer = answer.noting(Note::OtherCause(others[0].after));
        for other in &mut others {
            other.taken_back = Some(result);
            other.notes.push(Note::OtherCause(answer.after));
        }
        others.insert(0, answer);
        Continue(others)
    }

    /// The same line, with each of the answer's suspects reverted in the candidates that contain it.
    fn without_culprit(&self, line: &Line) -> Line {
        let suspects = &self.answer.suspects;
        let holders: Vec<HashSet<Candidate>> = suspects
            .iter()
            .map(|&suspect| self.line.descendants(suspect))
            .collect();
        line.map(|candidate| {
            let held = suspects
                .iter()
                .zip(&holders)
                .filter(|(_, holders)| holders.contains(&candidate));
            let held = held.map(|(&suspect, _)| suspect).collect_vec();
            self.history.without(candidate, &held)
        })
    }

    fn first_answer(&self, line: &Line) -> Progress<Answer> {
        Continue(coarse_then_fine(self.search, line, line.first_parents().as_ref())?.remove(0))
    }

    fn noting_episode(&self, causes: Vec<Answer>, mended: Candidate) -> Vec<Answer> {
        let episode = Note::Episode(self.answer.after, mended);
        causes
            .into_iter()
            .map(|cause| cause.noting(episode.clone()))
            .collect()
    }
}
