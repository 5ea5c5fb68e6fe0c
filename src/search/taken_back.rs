//! Tests a culprit by taking it back from the new end.

use std::ops::ControlFlow::Continue;

use super::change::{first_change, has_changed};
use super::failure::has_other_failure;
use super::line::{Candidate, Line};
use super::test_search::{Progress, TestSearch};
use crate::model::{TakenBack, Verdict};

/// What else is lost when commits are taken back, since their lines are put back whatever has been written
/// over them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overwrites {
    /// The revert applies cleanly.
    Nothing,
    /// Some later changes go with the commits, so a cure may be owed to those.
    SomeLaterChanges,
    /// What is left is the state before the commits, and a probe of that says nothing new.
    AllLaterChanges,
}

/// What a search may ask of an axis whose values are commits.
pub trait History {
    /// The candidate that is `at` with the commits of `culprits` taken back.
    fn without(&self, at: Candidate, culprits: &[Candidate]) -> Candidate;

    /// What else a candidate that `without` gave has lost.
    fn overwrites(&self, without: Candidate) -> Overwrites;

    /// The later candidates that rewrote what the commits of `culprits` changed.
    fn rewriters(&self, culprits: &[Candidate]) -> Vec<Candidate>;
}

/// Whether `end` behaves as `before` does once the commits of `culprits` are taken back. That is
/// untestable unless their revert applies cleanly.
pub(super) fn cleanly_taken_back(
    search: &TestSearch,
    history: &dyn History,
    before: Candidate,
    culprits: &[Candidate],
    end: Candidate,
) -> Progress<TakenBack> {
    let without = history.without(end, culprits);
    if history.overwrites(without) != Overwrites::Nothing {
        return Continue(TakenBack::Untestable);
    }
    if search.is_for_metric() {
        // A metric may have several steps, so it is enough that this one goes.
        let step = first_change(search, &Line::chain(vec![without, end]))?;
        return Continue(match step.verdict {
            Verdict::Culprit => TakenBack::Cures,
            Verdict::NoChange => TakenBack::DoesNotCure,
            _ => TakenBack::Untestable,
        });
    }
    Continue(match has_changed(search, before, without, end)? {
        Some(false) if has_other_failure(search, without, before) => TakenBack::Untestable,
        Some(false) => TakenBack::Cures,
        Some(true) => TakenBack::DoesNotCure,
        None => TakenBack::Untestable,
    })
}
