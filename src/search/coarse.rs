//! Searches in two passes: first along a chain that is cheap or safe to probe, and then only between
//! the two of its candidates that the change lies between.

use std::ops::ControlFlow::Continue;

use super::{Answer, Candidate, Line, Note, Policy, Progress, Route, Seen, TestSearch, Trial};
use crate::model::{Outcome, Verdict};

/// Adds to an answer that its search began at `start`, since the good end does not build.
fn begun_at(start: Candidate, answer: Answer) -> Answer {
    match answer.verdict {
        Verdict::NoChange => Answer {
            verdict: Verdict::Inconclusive,
            ..answer
        }
        .noting(Note::FailsOnceBuilt(start)),
        _ => answer.noting(Note::FirstBuild(start)),
    }
}

impl TestSearch<'_> {
    /// The changes on a route. If its good end does not build, the search begins at the first candidate that does.
    pub(super) fn changes_from_first_build(&self, route: &Route) -> Progress<Vec<Answer>> {
        self.changes_once_built(&route.line, route.coarse.as_ref())
    }

    fn changes_once_built(&self, line: &Line, coarse: Option<&Line>) -> Progress<Vec<Answer>> {
        let old = line.old_end();
        let answers = self.coarse_then_fine(line, coarse)?;
        if !self.is_stopped_by_build_of(old, &answers[0]) {
            return Continue(answers);
        }
        self.see_build_failure_twice(old, &line.candidates)?;
        let chain = coarse.unwrap_or(line);
        let policy = Policy {
            deterministic: true,
            ..self.policy
        };
        let first_build = self.search(chain, &policy, |trials| {
            let judge = |trial: &Trial| match trial.outcome {
                Outcome::BuildFail => Some((Seen::Pass, trial.round)),
                _ => trial.built.then_some((Seen::Fail, trial.round)),
            };
            super::failure::with_untestable(trials, trials.iter().filter_map(judge).collect(), true)
        })?;
        let start = first_build.after;
        if !first_build.verdict.blames() {
            return Continue(answers);
        }
        if start == line.new_end() {
            return Continue(
                self.changes_on_merged_branch(line, start)?
                    .unwrap_or(answers),
            );
        }
        let rest = coarse.map(|coarse| coarse.between(start, line.new_end()));
        let later = self.coarse_then_fine(&line.between(start, line.new_end()), rest.as_ref())?;
        if later[0].verdict == Verdict::NoChange
            && let Some(on_branch) = self.changes_on_merged_branch(line, start)?
        {
            return Continue(on_branch);
        }
        Continue(
            later
                .into_iter()
                .map(|answer| begun_at(start, answer))
                .collect(),
        )
    }

    /// The first of the first parents that builds already fails. If it is a merge, its branch may have built
    /// earlier, and even have passed.
    fn changes_on_merged_branch(
        &self,
        line: &Line,
        merge: Candidate,
    ) -> Progress<Option<Vec<Answer>>> {
        let [mainline, branch] = line.parents(merge)[..] else {
            return Continue(None);
        };
        let Some(fork) = line.fork(mainline, branch).filter(|&fork| fork != branch) else {
            return Continue(None);
        };
        let side = line.between(fork, branch);
        let answers = self.changes_once_built(&side, side.first_parents().as_ref())?;
        let has_found_first_build = answers[0]
            .notes
            .iter()
            .any(|note| matches!(note, Note::FailsOnceBuilt(_)));
        Continue((answers[0].verdict.blames() || has_found_first_build).then_some(answers))
    }

    /// Whether nothing was found only because the good end does not build.
    pub(super) fn is_stopped_by_build_of(&self, good: Candidate, answer: &Answer) -> bool {
        let does_not_build = self
            .at(good)
            .iter()
            .all(|trial| trial.outcome == Outcome::BuildFail);
        answer.notes == [Note::EndUntestable(good)] && does_not_build && !self.policy.find_fix
    }

    /// The changes on a route, for a good end that lies off it and does not build.
    pub(super) fn changes_without(&self, good: Candidate, route: &Route) -> Progress<Vec<Answer>> {
        let start = route.line.old_end();
        self.see_build_failure_twice(good, &route.line.candidates)?;
        let answers = self.changes_from_first_build(route)?;
        if !self.at(start).iter().any(|trial| trial.built) {
            return Continue(answers);
        }
        Continue(
            answers
                .into_iter()
                .map(|answer| begun_at(start, answer))
                .collect(),
        )
    }

    pub(super) fn coarse_then_fine(
        &self,
        line: &Line,
        coarse: Option<&Line>,
    ) -> Progress<Vec<Answer>> {
        let Some(coarse) = coarse else {
            return self.changes(line);
        };
        let mut answers = Vec::new();
        for answer in self.changes(coarse)? {
            let is_exact = || line.between(answer.before, answer.after).candidates.len() == 2;
            if !answer.verdict.blames() || is_exact() {
                answers.push(answer);
                continue;
            }
            let refined = self.refine(line, &answer)?;
            answers.extend(refined.into_iter().map(|fine| Answer {
                later: fine.later.clone().or(answer.later.clone()),
                notes: [&answer.notes[..], &fine.notes].concat(),
                witnesses: [&answer.witnesses[..], &fine.witnesses].concat(),
                ..fine
            }));
        }
        Continue(answers)
    }

    /// Looks at what the coarse chain skipped between an answer's two sides.
    fn refine(&self, line: &Line, coarse: &Answer) -> Progress<Vec<Answer>> {
        let stretch = line.between(coarse.before, coarse.after);
        let whole_stretch = Answer {
            verdict: Verdict::Range,
            suspects: stretch.candidates[1..].to_vec(),
            notes: Vec::new(),
            ..coarse.clone()
        };
        let is_chain = stretch.candidates[1..]
            .iter()
            .all(|&candidate| line.parents(candidate).len() == 1);
        let found = match line.parents(coarse.after)[..] {
            _ if is_chain => self.changes(&stretch)?,
            [mainline, ..] if mainline == coarse.before => self.enter_merge(line, coarse)?,
            _ => Vec::new(),
        };
        Continue(if found.iter().any(|answer| answer.verdict.blames()) {
            found
        } else {
            vec![whole_stretch]
        })
    }

    /// A merge is the first of the first parents to show the change. It may have come with a branch, or
    /// from what that branch began at, or from the merge itself. Gives nothing if that cannot be told.
    fn enter_merge(&self, line: &Line, coarse: &Answer) -> Progress<Vec<Answer>> {
        let (mainline, merge) = (coarse.before, coarse.after);
        let mut the_merge = Answer {
            notes: Vec::new(),
            witnesses: Vec::new(),
            ..coarse.clone()
        };
        let has_changed = |candidate: Candidate| self.has_changed(mainline, candidate, merge);
        for &branch in &line.parents(merge)[1..] {
            let has_branch_changed = has_changed(branch)?;
            if has_branch_changed == Some(false) {
                the_merge = the_merge.resting_on(branch, false);
                continue;
            }
            let Some(fork) = line.fork(mainline, branch) else {
                return Continue(Vec::new());
            };
            return Continue(match (has_changed(fork)?, has_branch_changed) {
                (Some(true), _) => vec![
                    the_merge
                        .resting_on(fork, true)
                        .noting(Note::MergeRestores(fork)),
                ],
                (Some(false), Some(true)) => {
                    let side = line.between(fork, branch);
                    self.coarse_then_fine(&side, side.first_parents().as_ref())?
                }
                (Some(false), _) => self.changes(&line.between(mainline, merge))?,
                (None, _) => Vec::new(),
            });
        }
        Continue(vec![the_merge])
    }
}
