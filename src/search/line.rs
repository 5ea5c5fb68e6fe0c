//! A graph whose nodes stand for candidates: the form in which a dimension is given to a search.

use std::collections::{HashMap, HashSet};

use super::graph::{Graph, Node};

/// Something that can be built and tested. Only its dimension knows what the number stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Candidate(pub usize);

#[derive(Clone)]
pub struct Line {
    pub graph: Graph,
    pub candidates: Vec<Candidate>,
    nodes: HashMap<Candidate, Node>,
}

impl Line {
    pub fn new(graph: Graph, candidates: Vec<Candidate>) -> Self {
        let nodes = candidates
            .iter()
            .enumerate()
            .map(|(node, &candidate)| (candidate, node))
            .collect();
        Self {
            graph,
            candidates,
            nodes,
        }
    }

    pub fn chain(candidates: Vec<Candidate>) -> Self {
        Self::new(Graph::chain(candidates.len()), candidates)
    }

    /// The part of the line that `new` contains and `old` does not, with `old` as its old end.
    pub fn between(&self, old: Candidate, new: Candidate) -> Self {
        let (graph, nodes) = self.graph.between(self.nodes[&old], self.nodes[&new]);
        Self::new(graph, self.candidates_of(&nodes))
    }

    /// The first parents from the new end down to the old. `None` if that is the whole line, or if they miss the old end.
    pub fn first_parents(&self) -> Option<Self> {
        let first_parent = |&node: &Node| {
            if node == self.graph.old_end() {
                return None;
            }
            self.graph.parents(node).first().copied()
        };
        let mut nodes: Vec<Node> =
            std::iter::successors(Some(self.graph.new_end()), first_parent).collect();
        nodes.reverse();
        let is_part =
            nodes[0] == self.graph.old_end() && nodes.len() <= self.graph.candidates().count();
        if !is_part {
            return None;
        }
        let mut graph = Graph::chain(nodes.len());
        // A merge is as likely as all that it brings in.
        let shares = self.graph.share_below(self.graph.weights());
        graph.weigh(|at| (shares[nodes[at]] - shares[nodes[at - 1]]).max(f64::EPSILON));
        Some(Self::new(graph, self.candidates_of(&nodes)))
    }

    /// The same graph, with another candidate at each node.
    pub fn map(&self, replace: impl FnMut(Candidate) -> Candidate) -> Self {
        Self::new(
            self.graph.clone(),
            self.candidates.iter().copied().map(replace).collect(),
        )
    }

    /// The candidates that contain this one, itself included.
    pub fn descendants(&self, candidate: Candidate) -> HashSet<Candidate> {
        let mut found = HashSet::from([candidate]);
        for (node, &later) in self.candidates.iter().enumerate() {
            let mut parents = self.graph.parents(node).iter();
            if parents.any(|&parent| found.contains(&self.candidates[parent])) {
                found.insert(later);
            }
        }
        found
    }

    /// The candidates at which a change may lie: those that the old end does not contain.
    pub fn suspects(&self) -> Vec<Candidate> {
        let nodes = self.graph.candidates();
        nodes.map(|node| self.candidates[node]).collect()
    }

    pub fn node(&self, candidate: Candidate) -> Option<Node> {
        self.nodes.get(&candidate).copied()
    }

    pub fn candidates_of(&self, nodes: &[Node]) -> Vec<Candidate> {
        nodes.iter().map(|&node| self.candidates[node]).collect()
    }

    pub fn parents(&self, candidate: Candidate) -> Vec<Candidate> {
        self.candidates_of(self.graph.parents(self.nodes[&candidate]))
    }

    /// The latest candidate that comes before both of these.
    pub fn fork(&self, first: Candidate, second: Candidate) -> Option<Candidate> {
        let below_first = self.graph.ancestors(self.nodes[&first]);
        let below_second = self.graph.ancestors(self.nodes[&second]);
        let shared =
            (0..self.graph.len()).rfind(|&node| below_first[node] && below_second[node])?;
        Some(self.candidates[shared])
    }

    pub fn old_end(&self) -> Candidate {
        self.candidates[self.graph.old_end()]
    }

    pub fn new_end(&self) -> Candidate {
        self.candidates[self.graph.new_end()]
    }
}
