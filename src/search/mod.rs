//! The search, as a pure function from candidates, observations and a policy to the next probes
//! or a conclusion. `docs/search.md` explains the method.

mod choose;
mod coarse;
mod confirm;
mod evidence;
mod failure;
mod graph;
mod halves;
mod history;
mod line;
mod metric;
mod posterior;
mod rates;
mod round;
mod space;
mod step;
mod subset;
mod test_search;
#[cfg(test)]
mod tests;
mod trial;

use evidence::Tally;
pub use evidence::{Observation, Seen};
pub use graph::{Graph, Node};
pub use line::{Candidate, Line};
pub use round::plan_round;
pub use space::{Route, Space};
pub use subset::{GuiltySubset, Subsets};
pub use test_search::{Oracle, Progress, Target, TestSearch};
pub use trial::{Answer, Note, Trial, Trials, Trust};

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub confidence: f64,
    /// The ends get twice this many runs each to show that they differ.
    pub tries: u32,
    /// The failing end gets this many runs to show its first failure.
    pub first_tries: u32,
    /// Trust single runs.
    pub deterministic: bool,
    /// The old end fails and the new one passes.
    pub find_fix: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            confidence: 0.99,
            tries: 60,
            first_tries: 60,
            deterministic: false,
            find_fix: false,
        }
    }
}

impl Policy {
    /// Sorts what lies before the change and what lies after it by health. Its own inverse.
    pub fn healthy_and_sick<T>(&self, before: T, after: T) -> (T, T) {
        if self.find_fix {
            (after, before)
        } else {
            (before, after)
        }
    }

    fn looks_changed(&self, tally: Tally) -> bool {
        (tally.failures > 0) != self.find_fix
    }
}

/// In seconds, or any other one unit.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub build: f64,
    pub run: f64,
    /// Paid once a round, behind a queue.
    pub wait: f64,
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub graph: &'a Graph,
    pub policy: &'a Policy,
    pub costs: Costs,
    pub is_built: &'a dyn Fn(Node) -> bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Probe(ProbePlan<Node>),
    Done(Conclusion),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProbePlan<P> {
    pub probes: Vec<Probe<P>>,
    /// Where the change may still lie.
    pub suspects: Vec<P>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Probe<P> {
    pub at: P,
    pub runs: u32,
    /// Whether it must be built first.
    pub builds: bool,
    pub demand: Demand,
}

/// What kind of build a probe must run in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    /// A cached or an incremental one will do.
    #[default]
    Any,
    /// One that this bisection made from nothing, restored to what the build left before each run.
    Clean,
    /// The same, and made again now.
    Rebuilt,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Located(Located),
    NotReproduced,
    NoChange,
    Inconclusive(Doubt),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    /// The culprit alone, or all that untestable nodes hide.
    pub suspects: Vec<Node>,
    pub before: Node,
    pub after: Node,
    pub confidence: f64,
    /// An earlier change that was undone: a node that shows it, and one that no longer does.
    pub episode: Option<(Node, Node)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    EndUntestable(Node),
    /// Runs are trusted, and yet this node both passed and failed.
    Contradiction(Node),
    /// Further runs no longer narrow these suspects.
    Unsettled(Vec<Node>),
}
