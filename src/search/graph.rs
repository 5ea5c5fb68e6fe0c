//! The candidates of one search: a chain of installs, or a graph of commits.

use itertools::Itertools;

/// A position in a [`Graph`]. Parents always come before their children.
pub type Node = usize;

/// How many weighted samples estimate what a merge brings in.
const SAMPLES: usize = 512;
/// One bit for each sample, which is set if a node contains that sample.
type Sampled = [u64; SAMPLES / 64];

#[derive(Clone, Debug)]
pub struct Graph {
    parents: Vec<Vec<Node>>,
    /// Prior weight of being the culprit. Zero for the old end and whatever precedes it.
    weights: Vec<f64>,
    old: Node,
}

impl Graph {
    /// `len` nodes in a row, from the old end to the new one.
    pub fn chain(len: usize) -> Self {
        let parents = (0..len).map(|node| Vec::from_iter(node.checked_sub(1)));
        Self::new(parents.collect(), 0)
    }

    /// The last node is the new end, and must descend from all others.
    pub fn new(parents: Vec<Vec<Node>>, old: Node) -> Self {
        let weights = vec![1.0; parents.len()];
        let mut graph = Self {
            parents,
            weights,
            old,
        };
        for (node, before) in graph.ancestors(old).into_iter().enumerate() {
            if before {
                graph.weights[node] = 0.0;
            }
        }
        graph
    }

    /// Expects the culprit among the `likely` nodes, without ruling out the rest.
    pub fn favour(&mut self, likely: impl Fn(Node) -> bool) {
        let favoured = self.candidates().filter(|&node| likely(node)).count();
        let others: Vec<Node> = self.candidates().filter(|&node| !likely(node)).collect();
        let weight = (0.02 * favoured.max(1) as f64 / others.len().max(1) as f64).min(0.02);
        for node in others {
            self.weights[node] = weight;
        }
    }

    /// Gives each candidate its prior weight.
    pub fn weigh(&mut self, weight: impl Fn(Node) -> f64) {
        for node in self.candidates().collect::<Vec<_>>() {
            self.weights[node] = weight(node);
        }
    }

    /// The part between two nodes, and each of its nodes' position in the whole.
    ///
    /// A branch in that part may fork from before `old`. Such a fork need not behave as `old` does, so it
    /// stays a node of its own, as a parent of `old`.
    pub fn between(&self, old: Node, new: Node) -> (Self, Vec<Node>) {
        let below_old = self.ancestors(old);
        let below_new = self.ancestors(new);
        let range = (0..self.len()).filter(|&node| below_new[node] && !below_old[node]);
        let range = range.collect_vec();
        let parents_of_range = range.iter().flat_map(|&node| &self.parents[node]).copied();
        let forks = parents_of_range.filter(|&parent| below_old[parent] && parent != old);
        let mut nodes = forks.sorted().dedup().collect_vec();
        let position_of_old = nodes.len();
        nodes.push(old);
        nodes.extend(&range);
        let mut positions = vec![0; self.len()];
        for (position, &node) in nodes.iter().enumerate() {
            positions[node] = position;
        }
        let mut parents = vec![Vec::new(); position_of_old];
        parents.push((0..position_of_old).collect());
        let mut weights = vec![0.0; parents.len()];
        for &node in &range {
            let in_whole = self.parents[node].iter();
            parents.push(in_whole.map(|&parent| positions[parent]).collect());
            weights.push(self.weights[node]);
        }
        let part = Self {
            parents,
            weights,
            old: position_of_old,
        };
        (part, nodes)
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn old_end(&self) -> Node {
        self.old
    }

    pub fn new_end(&self) -> Node {
        self.len() - 1
    }

    pub fn parents(&self, node: Node) -> &[Node] {
        &self.parents[node]
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The nodes that may be the culprit.
    pub fn candidates(&self) -> impl Iterator<Item = Node> {
        (0..self.len()).filter(|&node| self.weights[node] > 0.0)
    }

    /// For each node, whether `node` contains it. A node contains itself.
    pub fn ancestors(&self, node: Node) -> Vec<bool> {
        let mut found = vec![false; self.len()];
        found[node] = true;
        for at in (0..=node).rev() {
            if found[at] {
                for &parent in &self.parents[at] {
                    found[parent] = true;
                }
            }
        }
        found
    }

    /// For each node, the share of `mass` that lies on its ancestors.
    ///
    /// Exact along first parents. What a merge adds is counted on evenly spaced samples of the
    /// mass, since the exact sum takes quadratic time.
    pub fn share_below(&self, mass: &[f64]) -> Vec<f64> {
        let total: f64 = mass.iter().sum();
        let has_merges = self.parents.iter().any(|parents| parents.len() > 1);
        let mut sampled = vec![Sampled::default(); if has_merges { self.len() } else { 0 }];
        let mut share = vec![0.0; self.len()];
        let mut passed = 0.0;
        let mut next_sample = 0;
        for (node, parents) in self.parents.iter().enumerate() {
            let share_here = mass[node] / total;
            share[node] = share_here + parents.first().map_or(0.0, |&first| share[first]);
            if !has_merges {
                continue;
            }
            let mut bits = Sampled::default();
            for &parent in parents {
                for (word, of_parent) in bits.iter_mut().zip(sampled[parent]) {
                    *word |= of_parent;
                }
            }
            if parents.len() > 1 {
                let count: u32 = bits.iter().map(|word| word.count_ones()).sum();
                share[node] = share_here + f64::from(count) / SAMPLES as f64;
            }
            passed += share_here;
            while next_sample < SAMPLES && (next_sample as f64 + 0.5) / (SAMPLES as f64) < passed {
                bits[next_sample / 64] |= 1 << (next_sample % 64);
                next_sample += 1;
            }
            sampled[node] = bits;
        }
        share
    }
}
