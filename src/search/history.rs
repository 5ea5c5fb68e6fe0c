//! Histories in which a failure was fixed and came back. The break to blame is the one that is live
//! at the bad end, which halving alone does not always find.

use std::ops::ControlFlow::Continue;

use super::line::Line;
use super::test_search::{Progress, TestSearch};
use super::trial::{Answer, Note};
use crate::model::Verdict;

impl TestSearch<'_> {
    /// The change on a line that is still in force at its new end.
    pub(super) fn live_change(&self, line: &Line) -> Progress<Answer> {
        let mut answer = self.search_failure(line, None)?;
        if answer.verdict == Verdict::Range {
            answer = self.through_merge(line, answer)?;
        }
        if answer.verdict != Verdict::Culprit {
            return Continue(answer);
        }
        let end = line.new_end();
        let reverts = self.oracle.reverts_of(answer.after).into_iter();
        for revert in reverts.filter(|&revert| line.node(revert).is_some()).rev() {
            if self.has_changed(answer.before, revert, end)? == Some(false) {
                let later = self.live_change(&line.between(revert, end))?;
                return Continue(later.noting(Note::Episode(answer.after, revert)));
            }
            answer = answer.resting_on(revert, true);
        }
        Continue(answer)
    }

    /// Once a break has been undone, failures on a branch may be that old break or a new one, and so
    /// the branch and its merge come out as a range. The commit that the branch began at tells which.
    fn through_merge(&self, line: &Line, range: Answer) -> Progress<Answer> {
        let merge = range.after;
        let was_undone = range.notes.iter().any(|note| matches!(note, Note::Episode(..)));
        let (true, &[mainline, branch]) = (was_undone, &line.parents(merge)[..]) else {
            return Continue(range);
        };
        let at_merge = self.search_failure(&Line::chain(vec![mainline, merge]), None)?;
        let Some(fork) = line.fork(mainline, branch).filter(|_| at_merge.verdict == Verdict::Culprit) else {
            return Continue(range);
        };
        match self.has_changed(mainline, fork, merge)? {
            Some(true) => Continue(at_merge.resting_on(fork, true).noting(Note::MergeRestores(fork))),
            Some(false) if fork != branch => {
                let on_branch = self.search_failure(&line.between(fork, branch), None)?;
                Continue(if on_branch.verdict.blames() { on_branch } else { range })
            }
            _ => Continue(range),
        }
    }
}
