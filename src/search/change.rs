//! The two questions that every search is made of, whether it is for a failure or for a metric.

use std::ops::ControlFlow::Continue;

use super::answer::Answer;
use super::failure::{failure_change, search_failure};
use super::line::{Candidate, Line};
use super::metric::steps;
use super::test_search::{Progress, Target, TestSearch};
use crate::model::Verdict;

/// Every change on a line. Never empty: an answer that blames nothing says why.
pub fn changes(search: &TestSearch, line: &Line) -> Progress<Vec<Answer>> {
    match search.target {
        Target::Metric { .. } => steps(search, line),
        _ => Continue(vec![failure_change(search, line)?]),
    }
}

/// The first change on a line, with no regard to the way in which a candidate fails.
pub(super) fn first_change(search: &TestSearch, line: &Line) -> Progress<Answer> {
    match search.target {
        Target::Metric { .. } => Continue(steps(search, line)?.remove(0)),
        _ => search_failure(search, line, None),
    }
}

/// Whether `middle` behaves like `after` and unlike `before`. `None` if that cannot be told.
pub fn has_changed(
    search: &TestSearch,
    before: Candidate,
    middle: Candidate,
    after: Candidate,
) -> Progress<Option<bool>> {
    if middle == before || middle == after {
        return Continue(Some(middle == after));
    }
    let answer = first_change(search, &Line::chain(vec![before, middle, after]))?;
    Continue((answer.verdict == Verdict::Culprit).then(|| answer.suspects == [middle]))
}
