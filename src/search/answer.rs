//! What a search answers for one test.

use super::line::Candidate;
use crate::model::{TakenBack, Verdict};

/// Something that an answer must say besides its verdict.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// This end says nothing of the change.
    EndUntestable(Candidate),
    /// Single runs are trusted, and yet this candidate both passed and failed.
    Contradiction(Candidate),
    /// Further runs no longer narrow the suspects.
    Unsettled,
    /// Each answer that the search gave was refuted when it was tested.
    Refuted,
    OutOfBudget,
    /// The budget ran out while this suspect was being tested.
    Untested(Candidate),
    /// The first candidate shows an earlier change, which is undone by the second.
    Episode(Candidate, Candidate),
    /// The culprit is a merge of a branch that began here, before the failure was fixed.
    MergeRestores(Candidate),
    /// The good end does not build, so the search began here.
    FirstBuild(Candidate),
    /// The good end does not build, and this, the first candidate that does, is like the bad end.
    FailsOnceBuilt(Candidate),
    /// The merge base already behaves like the new end.
    BaseChanged(Candidate),
    /// The smallest step of the metric that would have been seen.
    Resolution(f64),
    /// The metric differs between the ends, against the direction that is hunted.
    OtherDirection,
    /// The metric differs between the ends, but not between any two neighbours.
    Gradual,
    /// This corner says nothing of the change, which leaves the part of some axes open.
    CornerUntestable(Candidate),
    /// No corner told which axes carry the change.
    CornersUntestable,
    /// Several repositories were moved together, by the dates of their commits.
    ByDate,
    /// The failure stays without the culprit, and no other cause was found.
    OtherCauseUnknown,
    /// The failure stays without the culprit, because this other candidate causes it too.
    OtherCause(Candidate),
    /// Without the culprit the test fails from this candidate on, which may only depend on the culprit.
    ThenFails(Candidate),
}

/// A candidate besides an answer's two sides on which the answer rests. The blame would move if it behaved
/// otherwise, so it is built as often as the sides are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Witness {
    pub candidate: Candidate,
    /// Whether it behaved as the side after the change does.
    pub has_changed: bool,
}

/// What part an axis has in a change, where several axes differ between the ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    /// Moving it is enough, and moving no other is.
    Alone,
    /// Moving it is enough, and so is moving another.
    Either,
    /// It must move together with another.
    Together,
}

/// What one search found for one test.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub verdict: Verdict,
    /// The position, among the axes of the space that was searched, of the one that carries the change.
    pub axis: usize,
    /// The probed candidates on either side of the change, or else the ends.
    pub before: Candidate,
    pub after: Candidate,
    pub suspects: Vec<Candidate>,
    pub confidence: Option<f64>,
    /// Set where several axes differ between the ends.
    pub share: Option<Share>,
    pub taken_back: Option<TakenBack>,
    /// Where the bad end's own signature began, and that signature.
    pub later: Option<(Vec<Candidate>, String)>,
    pub notes: Vec<Note>,
    pub witnesses: Vec<Witness>,
}

impl Answer {
    pub fn new(verdict: Verdict, before: Candidate, after: Candidate) -> Self {
        Self {
            verdict,
            axis: 0,
            before,
            after,
            suspects: Vec::new(),
            confidence: None,
            share: None,
            taken_back: None,
            later: None,
            notes: Vec::new(),
            witnesses: Vec::new(),
        }
    }

    /// Adds a witness, such as a merge's other parent or the end with the culprit taken back.
    pub(super) fn resting_on(mut self, candidate: Candidate, has_changed: bool) -> Self {
        self.witnesses.push(Witness {
            candidate,
            has_changed,
        });
        self
    }

    pub fn noting(mut self, note: Note) -> Self {
        self.notes.push(note);
        self
    }
}
