//! Observations, counted per node, and what they say when history breaks more than once.
//!
//! An *episode* is a change that was undone later, such as a break that was mended.

use std::collections::BTreeMap;

use super::graph::{Graph, Node};
use super::policy::Policy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Seen {
    Pass,
    Fail,
    /// Nothing more can be learnt at this node.
    Untestable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Observation {
    pub node: Node,
    pub seen: Seen,
    /// Orders observations in time. Those that ran side by side may share a value.
    pub round: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub passes: u32,
    pub failures: u32,
}

impl Tally {
    pub fn runs(self) -> u32 {
        self.passes + self.failures
    }

    /// Whether these runs are like those after the change.
    pub fn looks_changed(self, policy: &Policy) -> bool {
        (self.failures > 0) != policy.find_fix
    }

    pub fn is_mixed(self) -> bool {
        self.passes > 0 && self.failures > 0
    }

    pub fn add(&mut self, other: Self) {
        self.passes += other.passes;
        self.failures += other.failures;
    }
}

/// A node with usable results.
pub struct Probed {
    pub tally: Tally,
    /// For each node of the graph, whether this one contains it.
    pub ancestors: Vec<bool>,
}

pub struct Evidence {
    pub probed: BTreeMap<Node, Probed>,
    /// In ascending order.
    pub untestable: Vec<Node>,
    /// The graph's prior weights, less the nodes of an episode that ended.
    pub weights: Vec<f64>,
    /// A change that was undone later: a node that shows it, and one that no longer does.
    pub episode: Option<(Node, Node)>,
    /// Nodes that look like such an episode, on too few runs to be sure.
    pub doubtful: Vec<Node>,
}

impl Evidence {
    pub fn count(graph: &Graph, observations: &[Observation]) -> Self {
        let mut tallies = BTreeMap::<Node, Tally>::new();
        let mut untestable = Vec::new();
        for observation in observations {
            match observation.seen {
                Seen::Pass => tallies.entry(observation.node).or_default().passes += 1,
                Seen::Fail => tallies.entry(observation.node).or_default().failures += 1,
                Seen::Untestable => untestable.push(observation.node),
            }
        }
        untestable.sort_unstable();
        untestable.dedup();
        let probed = tallies
            .into_iter()
            .filter(|(node, _)| untestable.binary_search(node).is_err())
            .map(|(node, tally)| {
                (
                    node,
                    Probed {
                        tally,
                        ancestors: graph.ancestors(node),
                    },
                )
            })
            .collect();
        let weights = graph.weights().to_vec();
        Self {
            probed,
            untestable,
            weights,
            episode: None,
            doubtful: Vec::new(),
        }
    }

    pub fn tally(&self, node: Node) -> Tally {
        self.probed
            .get(&node)
            .map(|probed| probed.tally)
            .unwrap_or_default()
    }

    pub fn is_untestable(&self, node: Node) -> bool {
        self.untestable.binary_search(&node).is_ok()
    }

    pub fn is_untried(&self, node: Node) -> bool {
        !self.probed.contains_key(&node) && !self.is_untestable(node)
    }

    /// Leaves out every change that was undone, so that one change explains what remains.
    pub fn drop_episodes(&mut self, graph: &Graph, policy: &Policy) {
        while let Some((changed, undone)) = self.find_episode(graph, policy) {
            self.episode.get_or_insert((changed, undone));
            let before = self.probed[&undone].ancestors.clone();
            for (weight, &before) in self.weights.iter_mut().zip(&before) {
                if before {
                    *weight = 0.0;
                }
            }
            // A branch that has the undone change and not its cure fails for that older reason.
            let is_undone = |(&node, probed): (&Node, &Probed)| {
                (before[node] && node != graph.old_end() && probed.tally.looks_changed(policy))
                    .then_some(node)
            };
            let undone_changes: Vec<Node> = self.probed.iter().filter_map(is_undone).collect();
            let untestable = &mut self.untestable;
            self.probed.retain(|&node, probed| {
                let tainted = undone_changes
                    .iter()
                    .any(|&changed| probed.ancestors[changed])
                    && !probed.ancestors[undone]
                    && probed.tally.looks_changed(policy);
                let kept = node == undone || node == graph.old_end() || !(before[node] || tainted);
                if !kept {
                    untestable.push(node);
                }
                kept
            });
            self.untestable.sort_unstable();
        }
    }

    /// A node that shows the change and a descendant that does not, where that is beyond chance. A
    /// pair with too few runs to tell is noted in `doubtful`, unless the test is flaky.
    fn find_episode(&mut self, graph: &Graph, policy: &Policy) -> Option<(Node, Node)> {
        let flaky = self.probed.values().any(|probed| probed.tally.is_mixed());
        self.doubtful.clear();
        for (&undone, later) in self.probed.iter().rev() {
            if undone == graph.new_end() || later.tally.looks_changed(policy) {
                continue;
            }
            for (&changed, earlier) in self.probed.range(..undone) {
                let inverted = changed != graph.old_end()
                    && later.ancestors[changed]
                    && earlier.tally.looks_changed(policy);
                if !inverted {
                    continue;
                }
                let (good, bad) = policy.good_and_bad(later.tally, earlier.tally);
                let luck = if flaky { 1e-5 } else { 1e-3 };
                if policy.deterministic || chance_of_no_failure(good, bad) < luck {
                    return Some((changed, undone));
                }
                if !flaky && self.doubtful.is_empty() {
                    self.doubtful = vec![changed, undone];
                }
            }
        }
        None
    }
}

/// Fisher's exact test: the chance that `good` has no failure and `bad` has them all, if both fail
/// at one rate.
pub(super) fn chance_of_no_failure(good: Tally, bad: Tally) -> f64 {
    let bad_runs = f64::from(bad.runs());
    let all_runs = f64::from(bad.runs() + good.runs());
    (0..bad.failures)
        .map(f64::from)
        .map(|taken| (bad_runs - taken) / (all_runs - taken))
        .product()
}
