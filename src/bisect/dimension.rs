//! What the candidates of one stage stand for.

use crate::model::Configuration;
use crate::search::Candidate;

/// Turns the candidates of a search into configurations.
pub trait Dimension {
    fn configuration(&self, candidate: Candidate) -> Configuration;

    /// The candidate that a stored result speaks of, where that can be told before it is asked for.
    fn candidate_of(&self, _configuration: &Configuration) -> Option<Candidate> {
        None
    }

    /// Whether candidates differ in their commits, so that a tree can be moved from one to another.
    fn has_commits(&self) -> bool {
        false
    }

    /// Whether a candidate has each axis at one of its ends.
    fn is_corner(&self, _candidate: Candidate) -> bool {
        false
    }

    /// A candidate's name for people.
    fn describe(&self, candidate: Candidate) -> String {
        self.configuration(candidate).to_string()
    }
}

/// A list of configurations is a dimension whose candidates are their positions.
impl Dimension for Vec<Configuration> {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        self[candidate.0].clone()
    }
}
