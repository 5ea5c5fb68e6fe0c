//! Histories in which a failure was fixed and came back. The break to blame is the one that is live
//! at the bad end, which halving alone does not always find.

use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::line::{Candidate, Line};
use super::test_search::{Progress, TestSearch};
use super::trial::{Answer, Note};
use crate::model::Verdict;

/// Of a range, only so many suspects are watched for being reverted, since each revert costs a build.
const MOST_FOLLOWED_SUSPECTS: usize = 4;

impl TestSearch<'_> {
    /// The change on a line that is still in force at its new end.
    pub(super) fn live_change(&self, line: &Line) -> Progress<Answer> {
        let mut answer = self.search_failure(line, None)?;
        if answer.verdict == Verdict::Range {
            answer = self.through_merge(line, answer)?;
        }
        if !answer.verdict.blames() {
            return Continue(answer);
        }
        let end = line.new_end();
        for revert in self.reverts_on(line, &answer).into_iter().rev() {
            if self.has_changed(answer.before, revert, end)? == Some(false) {
                let later = self.live_change(&line.between(revert, end))?;
                return Continue(later.noting(Note::Episode(answer.after, revert)));
            }
            answer = answer.resting_on(revert, true);
        }
        Continue(answer)
    }

    /// The candidates after an answer's suspects that appear to take one of them back, oldest first.
    fn reverts_on(&self, line: &Line, answer: &Answer) -> Vec<Candidate> {
        let suspects = answer.suspects.iter().rev().take(MOST_FOLLOWED_SUSPECTS);
        let reverts = suspects.flat_map(|&suspect| self.oracle.reverts_of(suspect));
        let later = reverts.filter(|&revert| line.node(revert) > line.node(answer.after));
        later
            .sorted_by_key(|&revert| line.node(revert))
            .dedup()
            .collect()
    }

    /// Once a break has been undone, failures on a branch may be that old break or a new one, and so
    /// the branch and its merge come out as a range. The commit that the branch began at tells which.
    fn through_merge(&self, line: &Line, range: Answer) -> Progress<Answer> {
        let merge = range.after;
        let was_undone = range
            .notes
            .iter()
            .any(|note| matches!(note, Note::Episode(..)));
        let (true, &[mainline, branch]) = (was_undone, &line.parents(merge)[..]) else {
            return Continue(range);
        };
        let at_merge = self.search_failure(&Line::chain(vec![mainline, merge]), None)?;
        let Some(fork) = line
            .fork(mainline, branch)
            .filter(|_| at_merge.verdict == Verdict::Culprit)
        else {
            return Continue(range);
        };
        match self.has_changed(mainline, fork, merge)? {
            Some(true) => Continue(
                at_merge
                    .resting_on(fork, true)
                    .noting(Note::MergeRestores(fork)),
            ),
            Some(false) if fork != branch => {
                let on_branch = self.search_failure(&line.between(fork, branch), None)?;
                Continue(if on_branch.verdict.blames() {
                    on_branch
                } else {
                    range
                })
            }
            _ => Continue(range),
        }
    }
}
