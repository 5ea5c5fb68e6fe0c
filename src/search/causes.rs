//! From the first commit that a search blames to the causes that are live at the new end.
//!
//! A *step* is a place at which the change begins. While the end still shows the change with the known
//! steps taken back, the line is searched again without them, which gives one more. The causes are the
//! fewest steps whose taking back undoes the change. The others were mended.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::answer::{Answer, Note};
use super::change::has_changed;
use super::coarse::coarse_then_fine;
use super::confirm::see_build_failure_twice;
use super::failure::{fail_alike, has_other_failure, is_untestable};
use super::line::{Candidate, Line};
use super::probe::ProbePlan;
use super::taken_back::{History, Overwrites, cleanly_taken_back};
use super::test_search::{Progress, TestSearch};
use crate::model::{TakenBack, Verdict};

/// A range of more suspects than this is not taken back.
const MOST_SUSPECTS: usize = 16;
/// The search for further steps gives up once it has so many.
const MOST_STEPS: usize = 5;

/// The causes of the change at a line's new end, given the first answer that a search of the line gave.
/// A culprit that was mended before the end is mentioned in a note, and is not among them.
pub fn live_causes(
    search: &TestSearch,
    history: &dyn History,
    line: &Line,
    mut answer: Answer,
) -> Progress<Vec<Answer>> {
    if !answer.verdict.blames() || !search.policy.takes_back {
        return Continue(vec![answer]);
    }
    let end = line.new_end();
    let suspects = answer.suspects.clone();
    let causes = if answer.after == end {
        // The end without the culprit is then the culprit's parent, which the search has probed.
        answer.taken_back = Some(TakenBack::Cures);
        Continue(vec![answer])
    } else if suspects.len() > MOST_SUSPECTS {
        answer.taken_back = Some(TakenBack::Untestable);
        Continue(vec![answer])
    } else if search.is_for_metric() {
        // The search for a metric has found each of its steps already.
        cleanly_taken_back(search, history, answer.before, &suspects, end).map_continue(|result| {
            answer.taken_back = Some(result);
            vec![answer]
        })
    } else {
        let experiment = Experiment {
            search,
            history,
            line,
            before: answer.before,
        };
        experiment.causes(answer)
    };
    causes.map_break(|plan| {
        // A plan with up to two suspects only tests the answer, so the answer's suspects are shown.
        let is_search = plan.suspects.len() > 2;
        if is_search {
            plan
        } else {
            ProbePlan { suspects, ..plan }
        }
    })
}

/// A place at which the change begins.
#[derive(Clone)]
struct Step {
    /// The answer that found it. Its candidates have the steps that were known by then taken back.
    answer: Answer,
    /// Its suspects, as they were committed.
    commits: Vec<Candidate>,
}

fn commits_of<'s>(steps: impl IntoIterator<Item = &'s Step>) -> Vec<Candidate> {
    let commits = steps.into_iter().flat_map(|step| step.commits.clone());
    commits.unique().collect()
}

/// The commits of all the steps but the one at a position.
fn commits_beside(steps: &[Step], position: usize) -> Vec<Candidate> {
    commits_of(steps[..position].iter().chain(&steps[position + 1..]))
}

/// Makes an answer a range that has some more suspects.
fn widen(answer: &mut Answer, more: &[Candidate]) {
    if answer.verdict.blames() {
        answer.verdict = Verdict::Range;
        answer.suspects = answer
            .suspects
            .iter()
            .chain(more)
            .copied()
            .unique()
            .collect();
    }
}

/// The taking back of commits from the new end of one line.
struct Experiment<'e> {
    search: &'e TestSearch<'e>,
    history: &'e dyn History,
    line: &'e Line,
    /// A candidate that is known not to show the change.
    before: Candidate,
}

impl Experiment<'_> {
    /// The causes that are live at the new end, given the answer for the first step.
    fn causes(&self, answer: Answer) -> Progress<Vec<Answer>> {
        let mut first = Step {
            commits: answer.suspects.clone(),
            answer,
        };
        // Taking back the first commit also cures a bug that was mended and then written again, so a
        // mend is looked for first.
        if let Some(mended) = self.mender(&mut first, self.line)? {
            return self.causes_after(&first, mended);
        }
        if self.overwrites(&first.commits) == Overwrites::AllLaterChanges {
            first.answer.taken_back = Some(TakenBack::Untestable);
            self.suspect_unseen_mends(
                &mut first.answer,
                &self.rewriters(&first.commits),
                self.line,
            );
            return Continue(vec![first.answer]);
        }
        let mut steps = vec![first];
        while steps.len() < MOST_STEPS && self.stays_without(&commits_of(&steps))? == Some(true) {
            let known = commits_of(&steps);
            let next = self.step_on(&self.line_without(&known), self.line.old_end())?;
            let is_new = next.commits.iter().any(|commit| !known.contains(commit));
            if !next.answer.verdict.blames() || !is_new {
                break;
            }
            // A later step may have hidden the mend of the first, and have been mended in its turn.
            if let Some(mended) = self.mender(&mut next.clone(), self.line)?
                && self
                    .line
                    .descendants(steps[0].answer.after)
                    .contains(&mended)
            {
                return self.causes_after(&steps[0], mended);
            }
            steps.push(next);
        }
        for chosen in (0..steps.len()).powerset().skip(1) {
            let commits = commits_of(chosen.iter().map(|&position| &steps[position]));
            if self.stays_without(&commits)? == Some(false) {
                return self.blame(&steps, &chosen);
            }
        }
        self.without_a_cure(&steps)
    }

    /// The answer where no choice of steps undoes the change. Nothing then shows which of them are live, so
    /// all are suspects. One build that went wrong may have made up a later step, so its sides are witnesses.
    fn without_a_cure(&self, steps: &[Step]) -> Progress<Vec<Answer>> {
        let mut answer = Answer {
            taken_back: Some(TakenBack::Untestable),
            ..steps[0].answer.clone()
        };
        for later in &steps[1..] {
            widen(&mut answer, &later.commits);
            answer = answer
                .resting_on(later.answer.before, false)
                .resting_on(later.answer.after, true);
        }
        let commits = commits_of(steps);
        if self.stays_without(&commits)? == Some(true) {
            answer = answer.resting_on(self.end_without(&commits), true);
            if self.overwrites(&commits) == Overwrites::Nothing {
                answer.taken_back = Some(TakenBack::DoesNotCure);
                answer.notes.push(Note::OtherCauseUnknown);
            }
        }
        Continue(vec![answer])
    }

    /// The answers for the steps at the `chosen` positions, whose taking back together undoes the change.
    fn blame(&self, steps: &[Step], chosen: &[usize]) -> Progress<Vec<Answer>> {
        let needed = chosen
            .iter()
            .map(|&position| steps[position].clone())
            .collect_vec();
        let end = self.line.new_end();
        let mut answers = Vec::new();
        for (place, &position) in chosen.iter().enumerate() {
            let others = commits_beside(&needed, place);
            let left_alone = self.end_without(&others);
            let step = &steps[position];
            // A later step may be innocent, and fail only for the lack of what an earlier one had brought. Where
            // a range or a merge was taken back, so were innocent commits.
            let is_merge = |&commit: &Candidate| self.line.parents(commit).len() > 1;
            let is_range = |answer: &Answer| answer.verdict == Verdict::Range;
            let are_exact = commits_of(&needed).len() == needed.len()
                && !answers.iter().any(is_range)
                && !others.iter().any(is_merge);
            let is_sure = place == 0
                || (are_exact
                    && self.overwrites(&others) == Overwrites::Nothing
                    && fail_alike(self.search, left_alone, end));
            if is_sure {
                // The other steps may hide a mend of this one, so they are taken back, unless that leaves
                // no change to look for.
                let mut hiding = commits_beside(steps, position);
                if self.stays_without(&hiding)? == Some(false) {
                    hiding = others.clone();
                }
                let apart = self.line_without(&hiding);
                answers.push(self.last_written(step.clone(), &apart)?);
            } else {
                answers[0].notes.push(Note::ThenFails(step.answer.after));
                // This step may instead have mended the first one and be the cause itself. Only the
                // signatures can tell.
                let is_first_like_the_end = fail_alike(self.search, needed[0].answer.after, end);
                if !is_first_like_the_end || fail_alike(self.search, left_alone, end) {
                    widen(&mut answers[0], &step.commits);
                }
            }
            if !others.is_empty() {
                answers[0] = answers[0].clone().resting_on(left_alone, true);
            }
        }

        let commits = commits_of(&needed);
        let taken_back = if self.overwrites(&commits) != Overwrites::Nothing
            || has_other_failure(self.search, self.end_without(&commits), self.before)
        {
            TakenBack::Untestable
        } else if needed.len() > 1 {
            TakenBack::DoesNotCure
        } else {
            TakenBack::Cures
        };
        answers[0] = answers[0]
            .clone()
            .resting_on(self.end_without(&commits), false);
        let culprits = answers.iter().map(|answer| answer.after).collect_vec();
        for answer in answers.iter_mut().filter(|answer| answer.verdict.blames()) {
            answer.taken_back = Some(taken_back);
            let others = culprits.iter().filter(|&&other| other != answer.after);
            answer
                .notes
                .extend(others.copied().map(Note::OtherCause).collect_vec());
            if chosen[0] != 0 {
                answer
                    .notes
                    .push(Note::Episode(steps[0].answer.after, self.line.new_end()));
            }
        }
        Continue(answers)
    }

    /// The answer for a step whose lines are live, given the line without the other steps. If those lines
    /// were mended and then written again, it names the commit that wrote them again.
    fn last_written(&self, mut step: Step, apart: &Line) -> Progress<Answer> {
        if let Some(mended) = self.mender(&mut step, apart)? {
            let next = self.step_on(apart, mended)?;
            let episode = Note::Episode(step.answer.after, mended);
            if !next.answer.verdict.blames() {
                return Continue(next.answer.noting(episode));
            }
            return Continue(self.last_written(next, apart)?.noting(episode));
        }
        // A mend goes unseen where it cannot be tested, or where another break hides it. It takes one
        // rewriter to mend the lines, so only those after the first can have written them again.
        let rewriters = self.rewriters(&step.commits);
        // If the step's revert applies although its lines were rewritten, the latest rewriter put them back.
        let is_clean = self.overwrites(&step.commits) == Overwrites::Nothing;
        let mut answer = step.answer;
        self.suspect_unseen_mends(&mut answer, &rewriters, apart);
        for &rewriter in rewriters.iter().rev().skip(1).rev() {
            let without = self.history.without(apart.new_end(), &[rewriter]);
            let has_restored_lines = is_clean && rewriter == rewriters[0];
            if has_restored_lines || self.shows_change(without)? == Some(false) {
                widen(&mut answer, &[rewriter]);
            }
        }
        Continue(answer)
    }

    /// Widens an answer where a mend may have gone unseen. A rewriter that cannot be tested on a
    /// line, or that fails in a way of its own, may have mended a step's lines. So the later ones,
    /// which may have broken them again, become suspects too. `rewriters` has the latest first.
    fn suspect_unseen_mends(&self, answer: &mut Answer, rewriters: &[Candidate], line: &Line) {
        let may_have_mended = |&rewriter: &Candidate| {
            let rewriter = same_place(self.line, line, rewriter);
            let is_unlike = |other| !fail_alike(self.search, rewriter, other);
            is_untestable(self.search, rewriter)
                || (is_unlike(answer.after) && is_unlike(line.new_end()))
        };
        if let Some(earliest @ 1..) = rewriters.iter().rposition(may_have_mended) {
            widen(answer, &rewriters[..earliest]);
        }
    }

    /// A candidate of a line that rewrote a step's lines and does not show the change. Those that do show it
    /// become the step's witnesses.
    fn mender(&self, step: &mut Step, line: &Line) -> Progress<Option<Candidate>> {
        for rewriter in self.rewriters(&step.commits) {
            let rewriter = same_place(self.line, line, rewriter);
            match self.shows_change(rewriter)? {
                Some(false) => return Continue(Some(rewriter)),
                Some(true) if rewriter != line.new_end() => {
                    step.answer = step.answer.clone().resting_on(rewriter, true)
                }
                _ => {}
            }
        }
        Continue(None)
    }

    /// The later candidates on the line that rewrote the lines of some commits, the latest first.
    fn rewriters(&self, commits: &[Candidate]) -> Vec<Candidate> {
        let last = commits.iter().max_by_key(|&&commit| self.line.node(commit));
        let later = last.map_or_else(HashSet::new, |&last| self.line.descendants(last));
        let mut rewriters = self.history.rewriters(commits);
        rewriters.retain(|rewriter| later.contains(rewriter) && !commits.contains(rewriter));
        rewriters.sort_by_key(|&rewriter| Reverse(self.line.node(rewriter)));
        rewriters.dedup();
        rewriters
    }

    /// The causes, given that a step was mended by `mended`.
    fn causes_after(&self, step: &Step, mended: Candidate) -> Progress<Vec<Answer>> {
        let rest = self.line.between(mended, self.line.new_end());
        let next = first_answer(self.search, &rest)?;
        let causes = live_causes(self.search, self.history, &rest, next)?;
        let episode = Note::Episode(step.answer.after, mended);
        let noted = causes
            .into_iter()
            .map(|cause| cause.noting(episode.clone()));
        Continue(noted.collect())
    }

    /// Whether a candidate behaves as the new end does. `None` if it cannot be tested, for which a
    /// build must fail twice.
    fn shows_change(&self, candidate: Candidate) -> Progress<Option<bool>> {
        let is_shown = has_changed(self.search, self.before, candidate, self.line.new_end())?;
        if is_shown.is_none() {
            see_build_failure_twice(self.search, candidate, &[])?;
        }
        Continue(is_shown)
    }

    fn end_without(&self, commits: &[Candidate]) -> Candidate {
        self.history.without(self.line.new_end(), commits)
    }

    /// Whether the new end still shows the change with some commits taken back.
    fn stays_without(&self, commits: &[Candidate]) -> Progress<Option<bool>> {
        self.shows_change(self.end_without(commits))
    }

    fn overwrites(&self, commits: &[Candidate]) -> Overwrites {
        self.history.overwrites(self.end_without(commits))
    }

    /// The line, with each of some commits taken back in the candidates that contain it.
    fn line_without(&self, commits: &[Candidate]) -> Line {
        let holders = commits
            .iter()
            .map(|&commit| self.line.descendants(commit))
            .collect_vec();
        self.line.map(|candidate| {
            let held = holders
                .iter()
                .positions(|holders| holders.contains(&candidate));
            let held = held.map(|position| commits[position]).collect_vec();
            self.history.without(candidate, &held)
        })
    }

    /// The first step after `from`, on a line that `line_without` gave.
    fn step_on(&self, line: &Line, from: Candidate) -> Progress<Step> {
        let answer = first_answer(self.search, &line.between(from, line.new_end()))?;
        let as_committed = |&suspect: &Candidate| same_place(line, self.line, suspect);
        Continue(Step {
            commits: answer.suspects.iter().map(as_committed).collect(),
            answer,
        })
    }
}

fn first_answer(search: &TestSearch, line: &Line) -> Progress<Answer> {
    Continue(coarse_then_fine(search, line, line.first_parents().as_ref())?.remove(0))
}

/// Given a candidate of one line, the candidate at the same node of another that has the same graph.
fn same_place(from: &Line, to: &Line, candidate: Candidate) -> Candidate {
    from.node(candidate)
        .map_or(candidate, |node| to.candidates[node])
}
