//! The table of evidence that every stage of a search leaves.

use serde::{Deserialize, Serialize};

use super::outcome::Outcome;

/// A change of outcome between two neighbours among the candidates that were probed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transition {
    /// The first candidate that was seen with the new outcome.
    pub at: String,
    /// The last candidate that was seen with the old one.
    pub after: String,
    pub from: Outcome,
    pub to: Outcome,
    pub signature: Option<String>,
}

/// All that one test showed at one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbeRow {
    pub test: String,
    pub candidate: String,
    /// A commit's first line.
    pub subject: Option<String>,
    /// From 0 at the old end to 1 at the new.
    pub position: f64,
    pub outcome: Outcome,
    pub runs: u32,
    pub failures: u32,
    pub untestable: bool,
    pub signature: Option<String>,
    /// The median of the hunted metric.
    pub value: Option<f64>,
    /// The attempt whose log tells most.
    pub attempt: Option<i64>,
    /// How many of its runs were stored before, or made in a cached or an incremental build.
    #[serde(default)]
    pub reused: u32,
}
