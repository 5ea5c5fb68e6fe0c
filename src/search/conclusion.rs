//! How the search of one graph ends.

use super::graph::Node;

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
