//! Stored failures, by signature.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use crate::compare::groups::{Group, Groups, PassingHosts};
use crate::model::{Attempt, Outcome, Result};
use crate::store::{Filter, Logs, Store};

/// The failures of `tests`, which are sorted, or of all tests.
pub fn failures(store: &Store, filter: &Filter, tests: Option<&[String]>) -> Result<Vec<Group>> {
    let only_failures = Filter {
        only_failures: true,
        ..filter.clone()
    };
    let mut groups = Groups::default();
    store.each(&only_failures, Logs::Without, |attempt| {
        let is_wanted = tests.is_none_or(|tests| tests.binary_search(&attempt.test).is_ok());
        // A skip may have a signature too, which gives its reason.
        if is_wanted && attempt.outcome != Outcome::Skip {
            groups.add(&attempt);
        }
        Ok(())
    })?;
    let passing_hosts = passing_hosts(store, filter, groups.tests_to_look_up())?;
    Ok(groups.finish(&passing_hosts))
}

/// Where some tests have passed, whichever host the filter names. With one host in all, nothing is read.
fn passing_hosts(store: &Store, filter: &Filter, tests: BTreeSet<&String>) -> Result<PassingHosts> {
    let mut by_test = PassingHosts::new();
    let contexts = store.contexts()?;
    let mut hosts = contexts
        .iter()
        .filter_map(|context| context.conditions.host.as_ref());
    if hosts.all_equal() {
        return Ok(by_test);
    }
    for test in tests {
        let on_any_host = Filter {
            test: Some(test.clone()),
            host: None,
            ..filter.clone()
        };
        store.each(&on_any_host, Logs::Without, |attempt| {
            if attempt.outcome == Outcome::Pass {
                let hosts = by_test.entry(attempt.test).or_default();
                hosts.extend(attempt.conditions.host.clone());
            }
            Ok(())
        })?;
    }
    Ok(by_test)
}

/// The first attempt with each different failure, up to `most` of them, with their logs.
pub fn with_logs<'a>(
    store: &Store,
    attempts: impl Iterator<Item = &'a Attempt>,
    most: usize,
) -> Result<Vec<Attempt>> {
    let mut seen = HashSet::new();
    attempts
        .filter(|attempt| attempt.failure.is_some() && seen.insert(&attempt.failure))
        .take(most)
        .filter_map(|attempt| store.attempt(attempt.id).transpose())
        .collect()
}
