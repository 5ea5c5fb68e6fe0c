//! Which node to probe next: the one that tells most about the culprit per second.

use super::evidence::Evidence;
use super::graph::{Graph, Node};
use super::policy::Policy;
use super::posterior::Posterior;
use super::rates::{BATCHES, Fit, Forecast};

/// A stretch with this many untestable nodes and no testable one is taken as untestable throughout.
const HOPELESS: usize = 16;

/// Up to `count` untried nodes that cut `mass` into equal parts, away from untestable ones.
pub fn cuts(graph: &Graph, evidence: &Evidence, mass: &[f64], count: usize) -> Vec<Node> {
    let share = graph.share_below(mass);
    let mut appeal = testability(graph, evidence, mass);
    let mut chosen = Vec::new();
    for part in 1..=count {
        let aim = part as f64 / (count + 1) as f64;
        // Sampled shares can mislead, so each choice is checked, and a few are tried.
        for _ in 0..8 {
            let scores = share
                .iter()
                .zip(&appeal)
                .map(|(share, appeal)| appeal * (share / aim).min((1.0 - share) / (1.0 - aim)));
            let best = scores.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((node, _)) = best.filter(|&(_, score)| score > 1e-9) else {
                break;
            };
            appeal[node] = 0.0;
            if divides(graph, mass, node) {
                chosen.push(node);
                break;
            }
        }
    }
    if chosen.is_empty() {
        let untried = |&node: &Node| mass[node] > 0.0 && appeal[node] > 0.0;
        if let Some(node) = (0..graph.len()).find(untried)
            && divides(graph, mass, node)
        {
            chosen.push(node);
        }
    }
    chosen
}

/// Whether a node contains some of the mass, and lacks some.
fn divides(graph: &Graph, mass: &[f64], node: Node) -> bool {
    let below = graph.ancestors(node);
    let has = |side| {
        below
            .iter()
            .zip(mass)
            .any(|(&below, &mass)| below == side && mass > 0.0)
    };
    has(true) && has(false)
}

/// For each untried node, the chance that it can be tested, judged by its tried neighbours.
fn testability(graph: &Graph, evidence: &Evidence, mass: &[f64]) -> Vec<f64> {
    let broken = evidence
        .untestable
        .iter()
        .filter(|&&node| mass[node] > 0.0)
        .count();
    let inside = if broken >= HOPELESS { 0.0 } else { 0.1 };
    let mut tried: Vec<(Node, f64)> = evidence.probed.keys().map(|&node| (node, 1.0)).collect();
    tried.extend(evidence.untestable.iter().map(|&node| (node, inside)));
    tried.sort_by_key(|&(node, _)| node);
    let mut chance = vec![0.0; graph.len()];
    for pair in tried.windows(2) {
        let (from, low) = pair[0];
        let (to, high) = pair[1];
        for (node, chance) in chance.iter_mut().enumerate().take(to).skip(from + 1) {
            // Of nodes that cut alike, take one that might itself be the culprit.
            let bonus = 1.0 + 0.05 * evidence.weights[node];
            *chance = bonus * (low + (high - low) * (node - from) as f64 / (to - from) as f64);
        }
    }
    chance
}

/// What a hypothesis expects from a probe on one side of its culprit.
struct Side {
    forecast: Forecast,
    entropies: [f64; BATCHES.len()],
}

/// The sides before and after the culprit.
fn sides(fit: &Fit, policy: &Policy) -> (Side, Side) {
    let side = |rates| {
        let forecast = Forecast::of(rates);
        Side {
            entropies: forecast.entropies(),
            forecast,
        }
    };
    policy.good_and_bad(side(&fit.good), side(&fit.bad))
}

/// The nodes in the order of their information per second, the best first. `cost` gives the seconds
/// that so many runs at a node take.
pub fn rank(
    graph: &Graph,
    policy: &Policy,
    cost: &dyn Fn(Node, usize) -> f64,
    evidence: &Evidence,
    posterior: &Posterior,
    nodes: &[Node],
) -> Vec<Node> {
    let likely = posterior
        .classes
        .iter()
        .filter(|class| class.probability > 1e-7);
    let classes: Vec<_> = likely
        .map(|class| (class, sides(&class.fit, policy)))
        .collect();
    let (constant, _) = sides(&posterior.no_change_fit, policy);
    let total = posterior.no_change
        + classes
            .iter()
            .map(|(class, _)| class.probability)
            .sum::<f64>();
    let all_weight: f64 = evidence.weights.iter().sum();

    // The information in some runs is the entropy of their result under all hypotheses together, less
    // the noise, which is the entropy that would be left if the culprit were known.
    let score = |node: Node| {
        let mut mixture = Forecast::empty();
        let mut noise = [0.0; BATCHES.len()];
        let mut add = |probability: f64, side: &Side| {
            if probability > 0.0 {
                mixture.add(probability / total, &side.forecast);
                for (noise, entropy) in noise.iter_mut().zip(side.entropies) {
                    *noise += probability / total * entropy;
                }
            }
        };
        add(posterior.no_change, &constant);
        let probed = evidence.probed.get(&node);
        let untried = if probed.is_none() {
            graph.ancestors(node)
        } else {
            Vec::new()
        };
        for (class, (before, after)) in &classes {
            let below = match probed {
                Some(probed) => f64::from(probed.ancestors[class.members[0]]),
                None => {
                    let below = class.members.iter().filter(|&&member| untried[member]);
                    below.map(|&member| evidence.weights[member]).sum::<f64>()
                        / (class.prior * all_weight)
                }
            };
            add(class.probability * below, after);
            add(class.probability * (1.0 - below), before);
        }

        let gains = mixture.entropies().into_iter().zip(noise).zip(BATCHES);
        gains
            .map(|((entropy, noise), runs)| (entropy - noise) / cost(node, runs))
            .fold(0.0, f64::max)
    };
    let mut scored: Vec<(Node, f64)> = nodes.iter().map(|&node| (node, score(node))).collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    scored.into_iter().map(|(node, _)| node).collect()
}
