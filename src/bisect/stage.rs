//! A stage is one search along one dimension. The loop in `rounds` drives every stage, so each has the
//! same handling of flaky tests, untestable candidates, budgets, queues and confirmation.

use super::evidence::Evidence;
use crate::model::Configuration;
use crate::search::{Answer, Candidate, GuiltySubset, ProbePlan};

/// Turns the candidates of a search into configurations.
pub trait Dimension {
    fn configuration(&self, candidate: Candidate) -> Configuration;

    /// The candidate that a stored result speaks of, where that can be told before it is asked for.
    fn candidate_of(&self, _configuration: &Configuration) -> Option<Candidate> {
        None
    }

    /// The later candidates that appear to take back what this one changed, oldest first.
    fn reverts_of(&self, _candidate: Candidate) -> Vec<Candidate> {
        Vec::new()
    }

    /// A candidate's name for people.
    fn describe(&self, candidate: Candidate) -> String {
        self.configuration(candidate).to_string()
    }
}

impl<F: Fn(Candidate) -> Configuration> Dimension for F {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        self(candidate)
    }
}

pub struct Stage<'d> {
    pub dimension: &'d dyn Dimension,
    /// The candidates between which the tests change, the older first.
    pub ends: (Candidate, Candidate),
    pub tests: Vec<String>,
    pub evidence: Evidence,
}

/// The result of a search, which holds answers that must be confirmed.
pub trait Answers: Clone {
    fn answers(&self) -> &[Answer];
}

impl Answers for Vec<Answer> {
    fn answers(&self) -> &[Answer] {
        self
    }
}

impl Answers for GuiltySubset {
    fn answers(&self) -> &[Answer] {
        std::slice::from_ref(&self.answer)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Confirmation {
    Confirmed,
    /// It rests on stored results or cached builds.
    Unconfirmed,
    /// Unspoiled runs went against it, and against each answer before it.
    Refuted,
}

/// Where one test's search stands.
#[derive(Clone)]
pub enum Standing<T> {
    /// `proposed` is an answer that is being confirmed.
    Open {
        proposed: Option<T>,
        plan: ProbePlan<Candidate>,
    },
    Settled(T, Confirmation),
}

impl<T> Standing<T> {
    pub fn unstarted() -> Self {
        Self::Open {
            proposed: None,
            plan: ProbePlan {
                probes: Vec::new(),
                suspects: Vec::new(),
            },
        }
    }

    pub fn plan(&self) -> Option<&ProbePlan<Candidate>> {
        if let Self::Open { plan, .. } = self {
            Some(plan)
        } else {
            None
        }
    }
}
