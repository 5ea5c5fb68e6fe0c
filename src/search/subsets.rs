//! The subsets of a set, as the candidates of a search.

use std::cell::RefCell;
use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::line::Candidate;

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

    /// Every member, in order.
    pub fn all(&self) -> Vec<usize> {
        (0..self.len).collect()
    }

    /// The whole set without some members.
    pub fn without(&self, members: &[usize]) -> Candidate {
        self.of((0..self.len).filter(|member| !members.contains(member)))
    }

    /// The first `count` of `among`, which is sorted, together with `members`.
    pub fn first_of(&self, among: &[usize], count: usize, members: &BTreeSet<usize>) -> Candidate {
        // Where no member is left out of `among`, its first ones are a prefix of the set.
        let prefix = if among.len() == self.len { count } else { 0 };
        let others = among[prefix..count]
            .iter()
            .chain(members)
            .copied()
            .collect();
        self.with_prefix(prefix, &others)
    }

    /// The candidate of all members below `prefix` together with `members`. The prefix is made as
    /// long as it can be, so that one subset always gets the same candidate.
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
