//! The past of single tests.

use std::collections::HashSet;

use crate::compare::recency::is_probe_of_the_past;
use crate::compare::{self, group_by};
use crate::model::{Attempt, Outcome, Result};
use crate::store::{Filter, Logs, Store};

fn attempts_of(store: &Store, test: &str, filter: &Filter) -> Result<Vec<Attempt>> {
    let of_test = Filter {
        test: Some(test.to_string()),
        ..filter.clone()
    };
    store.attempts(&of_test, Logs::Without)
}

/// A test's attempts, oldest first.
///
/// Some frameworks do not print the members of a set that passes. In a run that does not mention the
/// test, the pass of the innermost set that holds it is taken as the test's own.
pub fn history(store: &Store, test: &str, filter: &Filter) -> Result<Vec<Attempt>> {
    let mut attempts = attempts_of(store, test, filter)?;
    let Some(last) = attempts
        .last()
        .filter(|last| !last.within.is_empty())
        .cloned()
    else {
        return Ok(attempts);
    };
    let mut answered_runs: HashSet<String> = attempts
        .iter()
        .map(|attempt| attempt.run.uid.clone())
        .collect();
    for set in &last.within {
        for of_set in attempts_of(store, set, filter)? {
            if of_set.run.suite != last.run.suite {
                continue;
            }
            let is_new_run = answered_runs.insert(of_set.run.uid.clone());
            if is_new_run && of_set.outcome == Outcome::Pass {
                attempts.push(Attempt {
                    test: test.to_string(),
                    inferred_from: Some(set.clone()),
                    seconds: None,
                    ..of_set
                });
            }
        }
    }
    attempts.sort_by_key(|attempt| (attempt.time, attempt.id));
    Ok(attempts)
}

/// For each of `tests`, which are sorted, its latest attempts in each series, on whatever branch. Where the
/// filter names a run, that is all of the run's attempts.
pub fn latest(store: &Store, tests: &[String], filter: &Filter) -> Result<Vec<Attempt>> {
    if filter.run.is_some() {
        let mut attempts = store.attempts(filter, Logs::Without)?;
        attempts.retain(|attempt| tests.binary_search(&attempt.test).is_ok());
        return Ok(attempts);
    }
    let mut kept = Vec::new();
    for test in tests {
        let attempts = history(store, test, filter)?;
        let by_series = group_by(&attempts, |attempt| {
            (attempt.configuration.series(), &attempt.run.suite)
        });
        for mut of_series in by_series.into_values() {
            if !of_series
                .iter()
                .all(|attempt| is_probe_of_the_past(attempt))
            {
                of_series.retain(|attempt| !is_probe_of_the_past(attempt));
            }
            let latest = compare::latest(&of_series);
            kept.extend(latest.into_iter().cloned());
        }
    }
    kept.sort_by_key(|attempt| (attempt.time, attempt.id));
    Ok(kept)
}
