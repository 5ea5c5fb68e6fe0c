//! The posterior over the culprit.
//!
//! Candidates that lie below the same probed nodes have the same likelihood, so they are weighed
//! as one class, and the work grows with the number of builds and not of commits.

use super::evidence::{Evidence, Tally};
use super::graph::Node;
use super::policy::Policy;
use super::rates::{Fit, NO_CHANGE};

/// The hypothesis that the culprit is one of some nodes, which no probe so far tells apart.
pub struct Class {
    /// In ascending order.
    pub members: Vec<Node>,
    pub prior: f64,
    pub probability: f64,
    pub fit: Fit,
}

pub struct Posterior {
    /// The likeliest first.
    pub classes: Vec<Class>,
    /// The probability that there is no culprit, since all nodes fail at one rate.
    pub no_change: f64,
    pub no_change_fit: Fit,
}

impl Posterior {
    pub fn new(evidence: &Evidence, policy: &Policy) -> Self {
        let mut all = Tally::default();
        evidence
            .probed
            .values()
            .for_each(|probed| all.add(probed.tally));
        let no_change_fit = Fit::no_change(all);
        let total: f64 = evidence.weights.iter().sum();
        let mut classes = Vec::new();
        for members in partition(evidence) {
            let mut before = Tally::default();
            let mut after = Tally::default();
            for probed in evidence.probed.values() {
                let side = if probed.ancestors[members[0]] {
                    &mut after
                } else {
                    &mut before
                };
                side.add(probed.tally);
            }
            let (good, bad) = policy.good_and_bad(before, after);
            let prior = members
                .iter()
                .map(|&node| evidence.weights[node])
                .sum::<f64>()
                / total;
            classes.push(Class {
                members,
                prior,
                probability: 0.0,
                fit: Fit::change(good, bad),
            });
        }
        let mut posterior = Self {
            classes,
            no_change: 0.0,
            no_change_fit,
        };
        if policy.deterministic {
            posterior.eliminate(evidence, policy);
        } else {
            posterior.weigh();
        }
        posterior.classes.retain(|class| class.probability > 1e-12);
        posterior
            .classes
            .sort_by(|a, b| b.probability.total_cmp(&a.probability));
        posterior
    }

    /// Gives each class, and no change, its probability by Bayes' rule.
    fn weigh(&mut self) {
        let fits = self.classes.iter().map(|class| class.fit.log_likelihood);
        let scale = fits.fold(self.no_change_fit.log_likelihood, f64::max);
        self.no_change = NO_CHANGE * (self.no_change_fit.log_likelihood - scale).exp();
        let mut total = self.no_change;
        for class in &mut self.classes {
            let likelihood = (class.fit.log_likelihood - scale).exp();
            class.probability = (1.0 - NO_CHANGE) * class.prior * likelihood;
            total += class.probability;
        }
        self.no_change /= total;
        self.classes
            .iter_mut()
            .for_each(|class| class.probability /= total);
    }

    /// Keeps the classes that fit every run, and makes the first of them certain. This is for runs
    /// that are trusted. Where two branches both show the change, the culprit is put on the first.
    fn eliminate(&mut self, evidence: &Evidence, policy: &Policy) {
        let (changed, unchanged): (Vec<_>, Vec<_>) = evidence
            .probed
            .values()
            .partition(|probed| probed.tally.looks_changed(policy));
        for probed in unchanged {
            self.classes
                .retain(|class| !probed.ancestors[class.members[0]]);
        }
        for probed in changed {
            let explains = |class: &Class| probed.ancestors[class.members[0]];
            if self.classes.iter().any(explains) {
                self.classes.retain(explains);
            }
        }
        if let Some(class) = self.classes.first_mut() {
            class.probability = 1.0;
        }
    }

    /// The probability of each node, over the classes that are at least `floor` likely.
    pub fn mass(&self, weights: &[f64], floor: f64) -> Vec<f64> {
        let total: f64 = weights.iter().sum();
        let mut mass = vec![0.0; weights.len()];
        for class in self
            .classes
            .iter()
            .filter(|class| class.probability >= floor)
        {
            let scale = class.probability / (class.prior * total);
            class
                .members
                .iter()
                .for_each(|&node| mass[node] = weights[node] * scale);
        }
        mass
    }

    /// The members of the likeliest classes that together reach `confidence`, in ascending order.
    pub fn suspects(&self, confidence: f64) -> Vec<Node> {
        let mut suspects = Vec::new();
        let mut covered = 0.0;
        for class in &self.classes {
            if covered < confidence * (1.0 - self.no_change) {
                suspects.extend(&class.members);
                covered += class.probability;
            }
        }
        suspects.sort_unstable();
        suspects
    }
}

/// The probability that the ends do not differ, from their own runs alone.
pub fn chance_of_no_change(good: Tally, bad: Tally) -> f64 {
    let mut all = good;
    all.add(bad);
    let ratio = Fit::change(good, bad).log_likelihood - Fit::no_change(all).log_likelihood;
    NO_CHANGE / (NO_CHANGE + (1.0 - NO_CHANGE) * ratio.exp())
}

/// Groups the nodes that may be the culprit by which probed nodes contain them.
fn partition(evidence: &Evidence) -> Vec<Vec<Node>> {
    let nodes = 0..evidence.weights.len();
    let mut classes = vec![Vec::from_iter(
        nodes.filter(|&node| evidence.weights[node] > 0.0),
    )];
    classes.retain(|members| !members.is_empty());
    for probed in evidence.probed.values() {
        for at in 0..classes.len() {
            let side = probed.ancestors[classes[at][0]];
            let differs = |node: &mut Node| probed.ancestors[*node] != side;
            let moved: Vec<Node> = classes[at].extract_if(.., differs).collect();
            if !moved.is_empty() {
                classes.push(moved);
            }
        }
    }
    classes
}
