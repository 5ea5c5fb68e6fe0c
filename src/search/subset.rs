//! The search of a set for a smallest subset that makes the difference.
//!
//! The growing prefixes of the set are a chain, on which the ordinary search finds the last member
//! that is needed. That member is kept, and the search goes on among those before it, until the
//! kept members fail on their own. So flaky tests and untestable subsets need no code of their own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::ControlFlow::Continue;

use indexmap::IndexSet;
use itertools::Itertools;

use super::line::{Candidate, Line};
use super::test_search::{Progress, TestSearch};
use super::trial::Answer;
use crate::model::Verdict;

/// When untestable subsets hide the culprit among at most this many members, each is tried alone.
const MOST_TRIED_ALONE: usize = 12;

/// All members below `prefix`, and some above it. A chain of these takes linear space.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Subset {
    prefix: usize,
    others: BTreeSet<usize>,
}

/// The subsets of `0..len` that a search has thought of, each under one candidate.
pub struct Subsets {
    len: usize,
    known: RefCell<IndexSet<Subset>>,
}

impl Subsets {
    pub fn new(len: usize) -> Self {
        Self {
            len,
            known: RefCell::default(),
        }
    }

    /// The empty set, which behaves as the old end does, and the whole set.
    pub fn ends(&self) -> (Candidate, Candidate) {
        (self.of([]), self.with_prefix(self.len, &BTreeSet::new()))
    }

    pub fn of(&self, members: impl IntoIterator<Item = usize>) -> Candidate {
        self.with_prefix(0, &members.into_iter().collect())
    }

    fn with_prefix(&self, mut prefix: usize, members: &BTreeSet<usize>) -> Candidate {
        while members.contains(&prefix) {
            prefix += 1;
        }
        let others = members.range(prefix..).copied().collect();
        Candidate(
            self.known
                .borrow_mut()
                .insert_full(Subset { prefix, others })
                .0,
        )
    }

    pub fn members(&self, candidate: Candidate) -> Vec<usize> {
        let subset = &self.known.borrow()[candidate.0];
        (0..subset.prefix)
            .chain(subset.others.iter().copied())
            .collect()
    }
}

/// A subset that makes the difference, or why none was found.
#[derive(Clone, Debug, PartialEq)]
pub struct GuiltySubset {
    pub members: Vec<usize>,
    /// Its bounds are the empty set and this subset. A range means that it may not be the smallest.
    pub answer: Answer,
}

impl TestSearch<'_> {
    /// Members that are likelier to be guilty should come first.
    pub fn smallest_subset(&self, subsets: &Subsets) -> Progress<GuiltySubset> {
        let (empty, whole) = subsets.ends();
        let mut kept = BTreeSet::new();
        let mut found = Answer {
            confidence: Some(1.0),
            ..Answer::new(Verdict::Culprit, empty, whole)
        };
        // The kept members fail together with all those below this one.
        let mut limit = subsets.len;
        while limit > 0 {
            let chain: Vec<Candidate> = (0..=limit)
                .map(|prefix| subsets.with_prefix(prefix, &kept))
                .collect();
            let step = self.changes(&Line::chain(chain.clone()))?.remove(0);
            if !step.verdict.blames() {
                return Continue(GuiltySubset {
                    members: Vec::new(),
                    answer: step,
                });
            }
            found.confidence = found
                .confidence
                .zip(step.confidence)
                .map(|(earlier, own)| earlier * own);
            let suspects: Vec<usize> = chain[1..]
                .iter()
                .positions(|prefix| step.suspects.contains(prefix))
                .collect();
            if let Some(member) = self.sufficient_member(subsets, &kept, &suspects, step.after)? {
                kept.insert(member);
                break;
            }
            if suspects.len() > 1 {
                found.verdict = Verdict::Range;
            }
            limit = suspects[0];
            kept.extend(suspects);
            if self.has_changed(empty, subsets.of(kept.clone()), step.after)? == Some(true) {
                break;
            }
        }
        found.after = subsets.of(kept.clone());
        Continue(GuiltySubset {
            members: kept.into_iter().collect(),
            answer: found,
        })
    }

    /// A suspect that, with the kept members alone, behaves as `changed` does.
    fn sufficient_member(
        &self,
        subsets: &Subsets,
        kept: &BTreeSet<usize>,
        suspects: &[usize],
        changed: Candidate,
    ) -> Progress<Option<usize>> {
        if suspects.len() <= MOST_TRIED_ALONE {
            for &member in suspects {
                let tried = subsets.of(kept.iter().copied().chain([member]));
                if self.has_changed(subsets.ends().0, tried, changed)? == Some(true) {
                    return Continue(Some(member));
                }
            }
        }
        Continue(None)
    }
}
