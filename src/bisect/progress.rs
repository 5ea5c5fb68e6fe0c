//! What is told of a stage while it runs.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::lab::{Estimate, Lab};
use super::ledger::{Ledger, Stage, Standing};
use super::rules::Rules;
use crate::evaluate::Evaluation;
use crate::model::{Attempt, Event, Outcome};
use crate::search::Candidate;

/// Tells of each candidate at which a round has seen an outcome that this sitting had not seen there.
pub fn tell_probes(
    lab: &dyn Lab,
    ledger: &Ledger,
    stage: &Stage,
    results: &[(Candidate, Evaluation)],
) {
    let attempts = results
        .iter()
        .map(|(candidate, evaluation)| (*candidate, &evaluation.attempt));
    for (candidate, attempts) in BTreeMap::from_iter(attempts.into_group_map()) {
        let is_known = |attempt: &&Attempt| {
            let mut earlier = stage.evidence(&attempt.test).at(candidate).iter();
            earlier
                .any(|earlier| earlier.outcome == attempt.outcome && ledger.was_made_now(earlier))
        };
        if attempts.iter().all(is_known) {
            continue;
        }
        let seen = match attempts[..] {
            [only] => only.outcome.to_string(),
            _ => {
                let counts = attempts.iter().counts_by(|attempt| attempt.outcome);
                counts
                    .into_iter()
                    .sorted()
                    .map(|(outcome, times)| format!("{times} {outcome}"))
                    .join(", ")
            }
        };
        let error = attempts
            .iter()
            .find(|attempt| attempt.outcome == Outcome::Error);
        let why = error
            .and_then(|attempt| attempt.signature())
            .map_or(String::new(), |why| format!(" ({why})"));
        lab.tell(Event::Probed(format!(
            "{seen:<10} {}{why}",
            stage.dimension.describe(candidate)
        )));
    }
}

/// What is left: a build for each halving of the suspects, with as many runs as a candidate has taken so far.
pub fn estimate<T>(stage: &Stage, standings: &[Standing<T>], rules: &Rules) -> Estimate {
    let wait = rules.queue_wait.unwrap_or(0.0);
    let mut suspects = HashSet::<Candidate>::new();
    let mut groups = HashSet::new();
    let mut seconds = 0.0;
    for (test, standing) in stage.sought.tests.iter().zip(standings) {
        let Some(plan) = standing.plan() else {
            continue;
        };
        let evidence = stage.evidence(test);
        let costs = evidence.costs();
        let halvings = (plan.suspects.len().max(1) as f64).log2().ceil();
        let runs: usize = evidence.attempts().values().map(Vec::len).sum();
        let runs_per_candidate = runs as f64 / evidence.attempts().len().max(1) as f64;
        seconds += (halvings + 1.0) * costs.run * runs_per_candidate;
        // Tests with the same suspects share their builds.
        if groups.insert((plan.suspects.first().copied(), plan.suspects.len())) {
            seconds += (halvings + rules.builds_to_test_an_answer()) * (costs.build + wait);
            suspects.extend(&plan.suspects);
        }
    }
    let has_begun = stage
        .all_evidence()
        .any(|evidence| !evidence.attempts().is_empty());
    Estimate {
        candidates: suspects.len(),
        seconds: has_begun.then_some(seconds),
    }
}
