//! Several tests share every build. This chooses which of their plans make the next round.

use std::collections::HashMap;
use std::hash::Hash;

use super::probe::{Probe, ProbePlan};

/// The next round's probes, each with the position of its test. Empty once every test's search is over.
///
/// `ask(test, width)` gives a test's plan when it may have `width` builds at once. Probes that need no
/// build get a round of their own first, since they may change what is worth building. Behind a queue,
/// where each round costs a wait, they share a round with the builds.
pub fn plan_round<P: Clone + Eq + Hash>(
    tests: usize,
    width: usize,
    queued: bool,
    mut ask: impl FnMut(usize, usize) -> Option<ProbePlan<P>>,
) -> Vec<(usize, Probe<P>)> {
    let plans: Vec<_> = (0..tests)
        .filter_map(|test| Some((test, ask(test, 1)?)))
        .collect();
    let all = plans
        .iter()
        .flat_map(|(test, plan)| plan.probes.iter().map(|probe| (*test, probe.clone())));
    let reruns: Vec<_> = all.filter(|(_, probe)| !probe.builds).collect();
    if !queued && !reruns.is_empty() {
        return reruns;
    }

    // Tests that want the same build have come equally far, so they share their workers.
    let mut teams: Vec<Team> = Vec::new();
    let mut by_probe = HashMap::new();
    for (test, plan) in &plans {
        let at = *by_probe
            .entry(plan.probes.first().map(|probe| &probe.at))
            .or_insert_with(|| {
                teams.push(Team {
                    tests: Vec::new(),
                    suspects: plan.suspects.len(),
                    workers: 0,
                });
                teams.len() - 1
            });
        teams[at].tests.push(*test);
    }
    for _ in 0..width {
        let neediest = teams
            .iter_mut()
            .rev()
            .max_by(|a, b| a.need().total_cmp(&b.need()));
        if let Some(team) = neediest {
            team.workers += 1;
        }
    }
    let mut round = Vec::new();
    for team in teams.iter().filter(|team| team.workers > 0) {
        for &test in &team.tests {
            let probes = ask(test, team.workers)
                .into_iter()
                .flat_map(|plan| plan.probes);
            round.extend(probes.map(|probe| (test, probe)));
        }
    }
    round
}

/// The tests whose plans begin at one candidate, and how many builds they get in the round.
struct Team {
    tests: Vec<usize>,
    suspects: usize,
    workers: usize,
}

impl Team {
    /// How many suspects would be left after this round.
    fn need(&self) -> f64 {
        self.suspects as f64 / (self.workers + 1) as f64
    }
}
