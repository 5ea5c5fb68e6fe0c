//! A graph whose nodes stand for configurations.

use std::collections::HashMap;

use super::graph::{Graph, Node};

/// An install and a commit, as positions in the engine's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Point {
    pub install: usize,
    pub commit: usize,
    /// The install that runs what `install` built.
    pub runtime: usize,
}

impl Point {
    pub fn new(install: usize, commit: usize) -> Self {
        Self { install, commit, runtime: install }
    }
}

#[derive(Clone)]
pub struct Line {
    pub graph: Graph,
    pub points: Vec<Point>,
    nodes: HashMap<Point, Node>,
}

impl Line {
    pub fn new(graph: Graph, points: Vec<Point>) -> Self {
        let nodes = points.iter().enumerate().map(|(node, &point)| (point, node)).collect();
        Self { graph, points, nodes }
    }

    pub fn chain(points: Vec<Point>) -> Self {
        Self::new(Graph::chain(points.len()), points)
    }

    pub fn between(&self, old: Point, new: Point) -> Self {
        let (graph, nodes) = self.graph.between(self.nodes[&old], self.nodes[&new]);
        Self::new(graph, nodes.into_iter().map(|node| self.points[node]).collect())
    }

    pub fn node(&self, point: Point) -> Option<Node> {
        self.nodes.get(&point).copied()
    }

    /// Whether a candidate lies outside those that the graph was told to favour.
    pub fn is_unexpected(&self, point: Point) -> bool {
        self.node(point).is_some_and(|node| self.graph.weights()[node] < 1.0)
    }

    pub fn points_of(&self, nodes: &[Node]) -> Vec<Point> {
        nodes.iter().map(|&node| self.points[node]).collect()
    }

    pub fn old_end(&self) -> Point {
        self.points[self.graph.old_end()]
    }

    pub fn new_end(&self) -> Point {
        self.points[self.graph.new_end()]
    }
}
