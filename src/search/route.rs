//! The search along one axis, with every other held still.

use std::ops::ControlFlow::Continue;

use super::answer::{Answer, Note};
use super::change::changes;
use super::first_build::{changes_once_built, changes_without, is_stopped_by_build_of};
use super::line::{Candidate, Line};
use super::test_search::{Progress, TestSearch};
use crate::model::Verdict;

/// The candidates of one axis.
pub struct Route {
    pub line: Line,
    /// The old end as it was named. In a history the line starts at the merge base, which may differ.
    pub named_old: Candidate,
    /// A chain through the line that is searched first: the installs that need no fetch, or the first parents.
    pub coarse: Option<Line>,
}

/// Every change on a route. Never empty: an answer that blames nothing says why.
pub(super) fn changes_along(search: &TestSearch, route: &Route) -> Progress<Vec<Answer>> {
    let base = route.line.old_end();
    let new = route.line.new_end();
    let coarse = route.coarse.as_ref();
    if route.named_old == base {
        return changes_once_built(search, &route.line, coarse);
    }
    let at_ends = changes(search, &Line::chain(vec![route.named_old, new]))?;
    if is_stopped_by_build_of(search, route.named_old, &at_ends[0]) {
        return changes_without(search, route.named_old, &route.line, coarse);
    }
    if !at_ends[0].verdict.blames() {
        return Continue(at_ends);
    }
    let answers = changes_once_built(search, &route.line, coarse)?;
    if matches!(
        answers[0].verdict,
        Verdict::NoChange | Verdict::NotReproduced
    ) {
        let unsure = Answer::new(Verdict::Inconclusive, route.named_old, new);
        return Continue(vec![
            unsure
                .resting_on(base, true)
                .noting(Note::BaseChanged(base)),
        ]);
    }
    Continue(answers)
}
