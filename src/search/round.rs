//! Several tests share every build. This chooses which of their plans make the next round.

use std::collections::HashMap;
use std::hash::Hash;

use super::probe::{Probe, ProbePlan};

/// The next round's probes, each with the index of its hunt. Empty once all hunts are over.
///
/// `ask(hunt, width)` gives a hunt's plan when it may have `width` builds at once. Reruns go
/// first, since they may change what is worth building; behind a queue they ride along instead.
pub fn plan_round<P: Clone + Eq + Hash>(
    hunts: usize,
    width: usize,
    queued: bool,
    mut ask: impl FnMut(usize, usize) -> Option<ProbePlan<P>>,
) -> Vec<(usize, Probe<P>)> {
    let plans: Vec<_> = (0..hunts)
        .filter_map(|hunt| Some((hunt, ask(hunt, 1)?)))
        .collect();
    let all = plans
        .iter()
        .flat_map(|(hunt, plan)| plan.probes.iter().map(|p| (*hunt, p.clone())));
    let reruns: Vec<_> = all.filter(|(_, probe)| !probe.builds).collect();
    if !queued && !reruns.is_empty() {
        return reruns;
    }

    // Hunts that want the same build are in the same place, and share their workers.
    let mut teams: Vec<Team> = Vec::new();
    let mut by_probe = HashMap::new();
    for (hunt, plan) in &plans {
        let at = *by_probe
            .entry(plan.probes.first().map(|probe| &probe.at))
            .or_insert_with(|| {
                teams.push(Team {
                    hunts: Vec::new(),
                    suspects: plan.suspects.len(),
                    workers: 0,
                });
                teams.len() - 1
            });
        teams[at].hunts.push(*hunt);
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
        for &hunt in &team.hunts {
            let probes = ask(hunt, team.workers)
                .into_iter()
                .flat_map(|plan| plan.probes);
            round.extend(probes.map(|probe| (hunt, probe)));
        }
    }
    round
}

struct Team {
    hunts: Vec<usize>,
    suspects: usize,
    workers: usize,
}

impl Team {
    /// How many suspects would be left after this round.
    fn need(&self) -> f64 {
        self.suspects as f64 / (self.workers + 1) as f64
    }
}
