//! Turns the probes of one round into orders for the lab.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::dimension::Dimension;
use super::lab::Lab;
use super::ledger::{Ledger, Stage, Standing};
use super::rules::Rules;
use crate::evaluate::{Order, Wanted};
use crate::search::{Candidate, Demand, Probe};

/// The probes of one round, each with the position of its test.
pub type Round = Vec<(usize, Probe<Candidate>)>;

/// All that a round asks of one candidate.
#[derive(Default)]
struct Visit {
    demand: Demand,
    /// By the position of the test.
    runs: BTreeMap<usize, u32>,
}

/// One order for each candidate of a round, with no more builds than the budget has left.
pub fn orders<T>(
    lab: &dyn Lab,
    ledger: &mut Ledger,
    stage: &Stage,
    round: Round,
    standings: &[Standing<T>],
    width: usize,
) -> BTreeMap<Candidate, Order> {
    let tests = &stage.sought.tests;
    let mut visits = BTreeMap::<Candidate, Visit>::new();
    let mut building = HashSet::new();
    for (position, probe) in affordable(lab, ledger, stage, round, width) {
        let visit = visits.entry(probe.at).or_default();
        let test = &tests[position];
        // Moving a tree back and forth would cost a build for each run. So a commit that a search comes back to
        // gets a tree of its own, which also serves as the second build that it needs if it is a side of the culprit.
        let has_moved_on = probe.builds
            && may_be_incremental(&ledger.rules, stage.dimension, stage.ends.0, probe.at)
            && ledger.has_probed(stage, test, probe.at);
        let asked = match probe.demand {
            Demand::Any if has_moved_on && !ledger.is_distrusted(test) => Demand::Rebuilt,
            demand => demand,
        };
        visit.demand = visit
            .demand
            .max(ledger.demand(stage, test, probe.at, asked));
        visit.runs.insert(position, probe.runs);
        // A later look at this build would cost a round in the queue, so every test that may want one has it now.
        if probe.builds && building.insert(probe.at) && ledger.rules.is_queued() {
            let may_want = |standing: &Standing<T>| {
                standing
                    .plan()
                    .is_some_and(|plan| plan.suspects.contains(&probe.at))
            };
            for other in standings.iter().positions(may_want) {
                visit.runs.entry(other).or_insert(probe.runs);
            }
        }
    }
    let order = |candidate: Candidate, visit: Visit| {
        let runs = visit
            .runs
            .into_iter()
            .map(|(position, runs)| (tests[position].clone(), runs))
            .collect_vec();
        let any_isolates = runs
            .iter()
            .any(|(test, _)| stage.evidence(test).isolates_runs());
        Order {
            demand: visit.demand,
            isolates_runs: visit.demand != Demand::Any || any_isolates,
            keeps_leftovers: true,
            may_be_incremental: may_be_incremental(
                &ledger.rules,
                stage.dimension,
                stage.ends.0,
                candidate,
            ),
            ..Order::new(
                stage.dimension.configuration(candidate),
                Wanted::Named(runs),
            )
        }
    };
    visits
        .into_iter()
        .map(|(candidate, visit)| (candidate, order(candidate, visit)))
        .collect()
}

/// Whether a candidate may be built in an incremental tree. A corner may not, since the ends say
/// how things stand and the other corners say which axis is to blame. The old end is the exception:
/// an incremental tree begins with it, so it is built from nothing there too.
pub fn may_be_incremental(
    rules: &Rules,
    dimension: &dyn Dimension,
    old_end: Candidate,
    candidate: Candidate,
) -> bool {
    let keeps_its_tree = dimension.is_corner(candidate) && candidate != old_end;
    rules.steers_incrementally && dimension.has_commits() && !keeps_its_tree
}

/// Leaves out the probes whose builds must wait for a later round. The first build always goes, since a
/// budget of one could otherwise never pay for a fetch.
fn affordable(
    lab: &dyn Lab,
    ledger: &Ledger,
    stage: &Stage,
    mut round: Round,
    width: usize,
) -> Round {
    let builds_left = lab.budget_left().builds.unwrap_or(u32::MAX);
    let most_cost = if width == 1 && builds_by_turns(lab, ledger, stage) {
        1
    } else {
        builds_left
    };
    let mut paid = HashSet::new();
    let mut cost = 0;
    round.retain(|(_, probe)| {
        if !probe.builds || paid.contains(&probe.at) {
            return true;
        }
        let price = 1 + u32::from(lab.needs_fetch(&stage.dimension.configuration(probe.at)));
        if cost > 0 && cost + price > most_cost {
            return false;
        }
        cost += price;
        paid.insert(probe.at)
    });
    round
}

/// Whether candidates are better built one after another. Under a compiler cache, two commits that
/// are built at once would each compile the units that they share.
fn builds_by_turns(lab: &dyn Lab, ledger: &Ledger, stage: &Stage) -> bool {
    !ledger.rules.moves_release && lab.caches_compiles(&stage.dimension.configuration(stage.ends.1))
}
