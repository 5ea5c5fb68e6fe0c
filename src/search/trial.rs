//! What a search is told of the attempts that were made, and what it answers.

use std::collections::BTreeMap;

use super::line::Candidate;
use crate::model::{Blame, Failure, Outcome, Verdict};

/// How far a trial may be relied on. Any trial steers a search, but only the last kind convicts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Trust {
    /// It was stored earlier, or it ran in a cached or an incremental build.
    Reused,
    /// It ran in a clean build of this bisection, where another run had left files.
    AfterOtherRuns,
    /// It ran in a clean build of this bisection, beside runs that may have left files.
    BesideOtherRuns,
    /// It ran in a clean build of this bisection, which no other run had touched.
    Unspoiled,
}

/// What a search needs to know of an attempt.
#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    /// Whether its failure is of the sort that is wanted, where a pattern or a signature narrows that.
    pub matches: bool,
    /// Whether it got past its build, whatever the machine then made of it.
    pub built: bool,
    /// The metric that is searched, signed so that more is worse.
    pub value: Option<f64>,
    /// Orders trials in time. Those that ran side by side may share a value.
    pub round: i64,
    pub trust: Trust,
    /// Whether this bisection had built its tree from nothing once before.
    pub rebuilt: bool,
}

impl Trial {
    /// A trial that is beyond doubt, and has no failure and no value.
    pub fn new(outcome: Outcome, round: i64) -> Self {
        Self {
            outcome,
            failure: None,
            matches: true,
            built: true,
            value: None,
            round,
            trust: Trust::Unspoiled,
            rebuilt: true,
        }
    }
}

pub type Trials = BTreeMap<Candidate, Vec<Trial>>;

/// Something that an answer must say besides its verdict.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    EndUntestable(Candidate),
    Contradiction(Candidate),
    Unsettled,
    OutOfBudget,
    /// The first candidate shows an earlier change, which is undone by the second.
    Episode(Candidate, Candidate),
    /// The culprit is a merge of a branch that began here, before the failure was fixed.
    MergeRestores(Candidate),
    /// The good end does not build, so the search began here.
    FirstBuild(Candidate),
    /// The good end does not build, and this, the first candidate that does, is like the bad end.
    FailsOnceBuilt(Candidate),
    /// The good end was not needed, since this later candidate passes.
    GoodEndUntested(Candidate),
    /// The merge base already behaves like the new end.
    BaseChanged(Candidate),
    /// The smallest step of the metric that would have been seen.
    Resolution(f64),
    /// The metric differs between the ends, but not between any two neighbours.
    Gradual,
    /// Neither crossed corner could be tested.
    CornersUntestable,
}

/// A candidate besides an answer's two sides on which the answer rests, such as a merge's other parent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Witness {
    pub candidate: Candidate,
    /// Whether it behaved as the side after the change does.
    pub has_changed: bool,
}

/// What one search found for one test.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub verdict: Verdict,
    /// An index into the routes of the space that was searched.
    pub route: usize,
    /// The probed candidates on either side of the change, or else the ends.
    pub before: Candidate,
    pub after: Candidate,
    pub suspects: Vec<Candidate>,
    pub confidence: Option<f64>,
    pub blame: Option<Blame>,
    /// Where the failing end's own signature began, and that signature.
    pub later: Option<(Vec<Candidate>, String)>,
    pub notes: Vec<Note>,
    pub witnesses: Vec<Witness>,
}

impl Answer {
    pub fn new(verdict: Verdict, before: Candidate, after: Candidate) -> Self {
        Self {
            verdict,
            route: 0,
            before,
            after,
            suspects: Vec::new(),
            confidence: None,
            blame: None,
            later: None,
            notes: Vec::new(),
            witnesses: Vec::new(),
        }
    }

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
