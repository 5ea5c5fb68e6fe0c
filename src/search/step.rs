//! One step of the search: from the evidence to the next probes, or to a conclusion.

use std::ops::ControlFlow::{self, Break, Continue};

use super::choose::{cuts, rank};
use super::conclusion::{Conclusion, Doubt, Located};
use super::evidence::{Evidence, Observation, Seen};
use super::graph::{Graph, Node};
use super::policy::{Costs, Policy};
use super::posterior::{Posterior, chance_of_no_change};
use super::probe::{Demand, Probe, ProbePlan};

/// Above this chance of no change, the ends are compared before anything else is built.
const DOUBT_OF_ENDS: f64 = 0.05;
/// Of the allowed doubt, only this share is used, since real rates do not follow the prior.
const MARGIN: f64 = 0.7;
/// No node runs more often than this many times `tries`.
const PATIENCE: u32 = 30;

/// A good end that has failed so many times in a row is no longer good.
const FAILURES_OF_A_LOST_END: usize = 120;

/// The search of one graph for one change.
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

impl Search<'_> {
    /// What to do next, with up to `width` builds at once.
    pub fn next(&self, observations: &[Observation], width: usize) -> Step {
        let mut evidence = Evidence::count(self.graph, observations);
        if let Some(step) = self.test_ends(&evidence) {
            return step;
        }
        if self.has_good_end_stopped_passing(observations) {
            return Step::Done(Conclusion::NoChange);
        }
        evidence.drop_episodes(self.graph, self.policy);
        let posterior = Posterior::new(&evidence, self.policy);
        if let Some(step) = self.compare_ends(&evidence, &posterior) {
            return step;
        }
        let suspects = posterior.suspects(self.policy.confidence);
        let wanted = match self.locate(&evidence, &posterior, observations, width) {
            Continue(located) => return Step::Done(Conclusion::Located(located)),
            Break(wanted) => wanted,
        };
        let worn = |&node: &Node| evidence.tally(node).runs() >= PATIENCE * self.policy.tries;
        if wanted.is_empty() || wanted.iter().any(worn) {
            return Step::Done(Conclusion::Inconclusive(Doubt::Unsettled(suspects)));
        }
        self.plan(wanted, suspects)
    }

    fn plan(&self, nodes: Vec<Node>, suspects: Vec<Node>) -> Step {
        let runs = self.repeats();
        let probe = |at| Probe {
            at,
            runs,
            builds: !(self.is_built)(at),
            demand: Demand::Any,
        };
        Step::Probe(ProbePlan {
            probes: nodes.into_iter().map(probe).collect(),
            suspects,
        })
    }

    /// Behind a queue, a probe may as well spend a fraction of the wait on repeats.
    fn repeats(&self) -> u32 {
        if self.policy.deterministic || self.costs.wait == 0.0 {
            return 1;
        }
        ((self.costs.wait + self.costs.build) / (16.0 * self.costs.run)).clamp(1.0, 64.0) as u32
    }

    /// The nodes in the order of what a probe of each tells per second, the best first.
    fn rank(&self, evidence: &Evidence, posterior: &Posterior, nodes: &[Node]) -> Vec<Node> {
        let cost = |node, runs| self.cost_of_reaching(node) + runs as f64 * self.costs.run;
        rank(self.graph, self.policy, &cost, evidence, posterior, nodes)
    }

    fn cost_of_reaching(&self, node: Node) -> f64 {
        self.costs.wait
            + if (self.is_built)(node) {
                0.0
            } else {
                self.costs.build
            }
    }

    /// A plan to probe some ends, or `None` if none are given.
    fn probe_ends(&self, ends: Vec<Node>) -> Option<Step> {
        (!ends.is_empty()).then(|| self.plan(ends, self.graph.candidates().collect()))
    }

    /// The good end, and then the bad one.
    fn ends(&self) -> (Node, Node) {
        self.policy
            .good_and_bad(self.graph.old_end(), self.graph.new_end())
    }

    /// Has both ends tried and the failure reproduced. Ends the search if an end is untestable or
    /// trusted runs disagree. `None` if the search can go on.
    fn test_ends(&self, evidence: &Evidence) -> Option<Step> {
        let (good, bad) = self.ends();
        let untried = [bad, good]
            .into_iter()
            .filter(|&end| evidence.is_untried(end));
        if let Some(step) = self.probe_ends(untried.collect()) {
            return Some(step);
        }
        let at_bad = evidence.tally(bad);
        if at_bad.failures == 0 && !evidence.is_untestable(bad) {
            if self.policy.deterministic || at_bad.runs() >= self.policy.first_tries {
                return Some(Step::Done(Conclusion::NotReproduced));
            }
            return self.probe_ends(vec![bad]);
        }
        let inconclusive = |doubt| Some(Step::Done(Conclusion::Inconclusive(doubt)));
        for end in [bad, good] {
            if evidence.is_untestable(end) {
                return inconclusive(Doubt::EndUntestable(end));
            }
        }
        if self.policy.deterministic {
            for (&node, probed) in &evidence.probed {
                if probed.tally.is_mixed() {
                    return inconclusive(Doubt::Contradiction(node));
                }
            }
        }
        None
    }

    /// Whether the good end has only failed for a long time. One pass, however old, makes it unlike
    /// a bad end that always fails, and waiting for it to pass again would take all the search's
    /// patience.
    fn has_good_end_stopped_passing(&self, observations: &[Observation]) -> bool {
        let (good, _) = self.ends();
        let last_pass = rounds(observations, good, Seen::Pass).max();
        let failures_since =
            rounds(observations, good, Seen::Fail).filter(|&round| Some(round) > last_pass);
        failures_since.count() >= FAILURES_OF_A_LOST_END
    }

    /// Asks for runs at the ends while it is in doubt that they differ, and ends the search if they
    /// do not. `None` if the search can go on.
    fn compare_ends(&self, evidence: &Evidence, posterior: &Posterior) -> Option<Step> {
        let (good, bad) = self.ends();
        if self.policy.deterministic {
            let has_good_end_failed = evidence.tally(good).failures > 0;
            return has_good_end_failed.then_some(Step::Done(Conclusion::NoChange));
        }
        let by_ends = chance_of_no_change(evidence.tally(good), evidence.tally(bad));
        if by_ends >= self.policy.confidence {
            return Some(Step::Done(Conclusion::NoChange));
        }
        if by_ends.max(posterior.no_change) <= DOUBT_OF_ENDS {
            return None;
        }
        let runs = |end: Node| evidence.tally(end).runs();
        let mut short: Vec<Node> = vec![good, bad];
        short.retain(|&end| runs(end) < 2 * self.policy.tries);
        if self.costs.wait == 0.0 && (self.is_built)(good) == (self.is_built)(bad) {
            short = Vec::from_iter(short.into_iter().min_by_key(|&end| runs(end)));
        } else if self.costs.wait == 0.0 && short.len() == 2 {
            // Only one end is built at a time: finish a batch there before paying for the other.
            let here = if (self.is_built)(bad) { bad } else { good };
            let there = if here == bad { good } else { bad };
            short = vec![if runs(here) < 4 * runs(there) {
                here
            } else {
                there
            }];
        }
        if !short.is_empty() {
            return self.probe_ends(short);
        }
        // The ends have had all their runs, so the likelier reading is taken.
        let is_likely_unchanged = by_ends > 0.5 || posterior.no_change > 0.9;
        is_likely_unchanged.then_some(Step::Done(Conclusion::NoChange))
    }

    /// The place of the change, or the nodes to probe in order to find it.
    fn locate(
        &self,
        evidence: &Evidence,
        posterior: &Posterior,
        observations: &[Observation],
        width: usize,
    ) -> ControlFlow<Vec<Node>, Located> {
        if !evidence.doubtful.is_empty() {
            return Break(evidence.doubtful.clone());
        }
        let Some(top) = posterior.classes.first() else {
            return Break(Vec::new());
        };
        // "No change" gets only a hundredth of the allowed doubt, since missing it would blame a
        // candidate for a test that is merely flaky.
        let sure = 1.0 - top.probability <= MARGIN * (1.0 - self.policy.confidence)
            && posterior.no_change <= (1.0 - self.policy.confidence) / 100.0;
        let mass = posterior.mass(&evidence.weights, top.probability / 4.0);
        let mut fresh = cuts(self.graph, evidence, &mass, width);
        if sure && fresh.is_empty() {
            let checks = self.checks(evidence, observations, &top.members);
            if !checks.is_empty() {
                return Break(checks);
            }
            return Continue(self.located(evidence, &top.members, top.probability));
        }
        if self.policy.deterministic {
            return Break(fresh);
        }
        let mut known: Vec<Node> = evidence.probed.keys().copied().collect();
        if self.costs.wait > 0.0 {
            // Spare places in a round cost nothing, and may save the round of checks.
            let (before, after) = self.bounds(evidence, &top.members);
            known.retain(|node| ![before, after].contains(node));
            fresh.extend([before, after]);
            if !sure {
                fresh.extend(self.rank(evidence, posterior, &known));
            }
            fresh.truncate(width);
            return Break(fresh);
        }
        known.extend(fresh.get(fresh.len() / 2));
        // Builds made for other tests cost nothing more.
        let free =
            |&node: &Node| mass[node] > 0.0 && (self.is_built)(node) && evidence.is_untried(node);
        known.extend((0..self.graph.len()).filter(free).take(64));
        let best = self.rank(evidence, posterior, &known)[0];
        Break(if fresh.contains(&best) {
            fresh
        } else {
            vec![best]
        })
    }

    /// What must still be seen before the blame is laid: the culprit and its parents themselves,
    /// with a pass on the good side between two failures on the bad side. Without that pass,
    /// a machine that fell ill during the search looks just like a culprit.
    fn checks(
        &self,
        evidence: &Evidence,
        observations: &[Observation],
        suspects: &[Node],
    ) -> Vec<Node> {
        let (before, after) = self.bounds(evidence, suspects);
        let mut parents = vec![before];
        if let [culprit] = *suspects {
            let mut direct = self.graph.parents(culprit).to_vec();
            direct.retain(|&parent| !evidence.is_untestable(parent));
            let mut untried = direct
                .iter()
                .chain(suspects)
                .filter(|&&node| evidence.is_untried(node));
            if let Some(&node) = untried.next() {
                return vec![node];
            }
            if !direct.is_empty() {
                parents = direct;
            }
        }
        if self.policy.deterministic {
            return Vec::new();
        }
        for parent in parents {
            let (good, bad) = self.policy.good_and_bad(parent, after);
            let first_failure = rounds(observations, bad, Seen::Fail).min();
            let pass = rounds(observations, good, Seen::Pass)
                .filter(|&round| Some(round) >= first_failure)
                .min();
            let wanted = match (first_failure, pass) {
                (Some(_), None) => good,
                (Some(_), Some(pass))
                    if rounds(observations, bad, Seen::Fail).any(|round| round >= pass) =>
                {
                    continue;
                }
                _ => bad,
            };
            return if self.costs.wait > 0.0 {
                vec![good, bad]
            } else {
                vec![wanted]
            };
        }
        Vec::new()
    }

    /// The nearest probed nodes before all the suspects, and after them all.
    fn bounds(&self, evidence: &Evidence, suspects: &[Node]) -> (Node, Node) {
        let mut probed = evidence.probed.iter();
        let after = probed.find(|(_, probed)| suspects.iter().all(|&node| probed.ancestors[node]));
        let after = after.map_or(self.graph.new_end(), |(&node, _)| node);
        let first_parent = self.graph.parents(suspects[0]).first().copied();
        let below = self.graph.ancestors(suspects[0]);
        let nearest = evidence
            .probed
            .keys()
            .rev()
            .find(|&&node| node != suspects[0] && below[node]);
        let probed_parent = first_parent.filter(|parent| evidence.probed.contains_key(parent));
        let before = probed_parent
            .or(nearest.copied())
            .unwrap_or(self.graph.old_end());
        (before, after)
    }

    fn located(&self, evidence: &Evidence, suspects: &[Node], confidence: f64) -> Located {
        let (before, after) = self.bounds(evidence, suspects);
        Located {
            suspects: suspects.to_vec(),
            before,
            after,
            confidence,
            episode: evidence.episode,
        }
    }
}

/// The rounds in which something was seen at a node.
fn rounds(observations: &[Observation], node: Node, seen: Seen) -> impl Iterator<Item = i64> {
    observations
        .iter()
        .filter(move |observation| observation.node == node && observation.seen == seen)
        .map(|observation| observation.round)
}
