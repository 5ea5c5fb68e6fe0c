//! Questions put to the database.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::revisions::commit_word;
use crate::compare;
use crate::compare::groups::{Group, Groups};
use crate::model::text::some_of;
use crate::model::{Attempt, Bisection, Error, Finding, Outcome, Result};
use crate::store::{Filter, Logs, Store};
use crate::suite::meant;

/// The stored tests that some words mean: exact names first, else globs.
pub fn tests_meant(store: &Store, words: &[String], suite: Option<&str>) -> Result<Vec<String>> {
    let names = store.test_names(suite)?;
    if names.is_empty() {
        return Err(Error::input(format!("there are no such results in {}", store.path))
            .hint("`gpubisect run` and `gpubisect import` add some"));
    }
    let all: Vec<&str> = names.iter().map(String::as_str).collect();
    let found = words.iter().map(|word| meant(word, &all)).collect::<Result<Vec<_>>>()?.concat();
    Ok(if words.is_empty() {
        names.clone()
    } else {
        Vec::from_iter(found.into_iter().map(String::from).collect::<BTreeSet<_>>())
    })
}

/// A test's attempts, oldest first. A set that passed hides its members, so its pass is theirs.
pub fn history(store: &Store, test: &str, filter: &Filter) -> Result<Vec<Attempt>> {
    let of = |test: &str| {
        store.attempts(&Filter { test: Some(test.to_string()), ..filter.clone() }, Logs::Without)
    };
    let mut attempts = of(test)?;
    let Some(known) = attempts.last().cloned().filter(|attempt| !attempt.within.is_empty()) else {
        return Ok(attempts);
    };
    let mut runs: HashSet<String> = attempts.iter().map(|attempt| attempt.run.uid.clone()).collect();
    for set in &known.within {
        for attempt in of(set)?.into_iter().filter(|attempt| attempt.run.suite == known.run.suite) {
            if runs.insert(attempt.run.uid.clone()) && attempt.outcome == Outcome::Pass {
                attempts.push(Attempt {
                    test: test.to_string(),
                    inferred_from: Some(set.clone()),
                    seconds: None,
                    ..attempt
                });
            }
        }
    }
    attempts.sort_by_key(|attempt| (attempt.time, attempt.id));
    Ok(attempts)
}

pub fn failures(store: &Store, filter: &Filter, tests: Option<&[String]>) -> Result<Vec<Group>> {
    let mut groups = Groups::default();
    store.each(&Filter { only_failures: true, ..filter.clone() }, Logs::Without, |attempt| {
        if attempt.outcome != Outcome::Skip
            && attempt.failure.is_some()
            && tests.is_none_or(|tests| tests.binary_search(&attempt.test).is_ok())
        {
            groups.add(&attempt);
        }
        Ok(())
    })?;
    let mut passes_on = BTreeMap::<String, BTreeSet<String>>::new();
    let hosts: BTreeSet<_> = store.contexts()?.into_iter().filter_map(|context| context.host).collect();
    for test in groups.tests_to_look_up().into_iter().filter(|_| hosts.len() > 1) {
        store.each(
            &Filter { test: Some(test.clone()), host: None, ..filter.clone() },
            Logs::Without,
            |attempt| {
                passes_on
                    .entry(attempt.test)
                    .or_default()
                    .extend(attempt.context.host.clone().filter(|_| attempt.outcome == Outcome::Pass));
                Ok(())
            },
        )?;
    }
    Ok(groups.finish(&passes_on))
}

/// The given bisection, else the latest that `is_ours`.
pub fn bisection(store: &Store, id: Option<i64>, is_ours: impl Fn(&Bisection) -> bool) -> Result<Bisection> {
    let found = store.bisections(id)?.into_iter().rfind(|bisection| id.is_some() || is_ours(bisection));
    found.ok_or_else(|| match id {
        Some(id) => {
            Error::input(format!("there is no bisection {id}")).hint("`gpubisect status --all` lists them")
        }
        None => Error::input("this suite has no bisection")
            .hint("`gpubisect start` begins one; `gpubisect status --all` lists those of other suites"),
    })
}

/// Narrows a filter to one side of a comparison: `run:N`, a release, or a commit.
pub fn side(store: &Store, word: &str, filter: &Filter) -> Result<Filter> {
    let contexts = store.contexts()?;
    let (sort, bare) =
        word.split_once(':').filter(|(sort, _)| ["run", "rocm", "git"].contains(sort)).unwrap_or(("", word));
    if sort == "run" {
        let number =
            bare.parse().map_err(|_| Error::input(format!("{word} is not a run, such as run:12")))?;
        return Ok(Filter { run: Some(number), ..filter.clone() });
    }
    let as_rocm =
        Filter { rocm: Some(if bare == "latest" { "all" } else { bare }.to_string()), ..Filter::default() };
    let releases =
        contexts.iter().filter(|context| sort != "git" && context.rocm.is_some() && as_rocm.admits(context));
    let release = releases
        .max_by_key(|context| (context.rocm.as_deref() == Some(bare), context.release()))
        .and_then(|context| context.rocm.clone());
    let as_commit = Filter { commit: Some(commit_word(bare)), ..filter.clone() };
    let has_commit = sort != "rocm"
        && contexts
            .iter()
            .any(|context| Filter { commit: as_commit.commit.clone(), ..Filter::default() }.admits(context));
    match (release, has_commit) {
        (Some(_), true) if bare.contains('.') => {
            Err(Error::input(format!("{word} is both a release and a commit"))
                .hint(format!("write rocm:{word} or git:{word}")))
        }
        (Some(name), _) => Ok(Filter { install: Some(name), ..filter.clone() }),
        (None, true) => Ok(as_commit),
        (None, false) => {
            let known: BTreeSet<_> = contexts.iter().map(|context| context.release()).collect();
            let names = some_of(known.iter().filter_map(|(_, name)| name.as_ref()), 30);
            Err(Error::input(format!("there are no results for {word}"))
                .detail(format!("releases with results: {names}"))
                .hint("name a release, a commit, or run:N"))
        }
    }
}

/// For each test in each configuration, the attempts made on the same circumstances as its latest.
pub fn latest(store: &Store, tests: &[String], filter: &Filter) -> Result<Vec<Attempt>> {
    if filter.run.is_some() {
        let mut attempts = store.attempts(filter, Logs::Without)?;
        attempts.retain(|attempt| tests.binary_search(&attempt.test).is_ok());
        return Ok(attempts);
    }
    let mut kept = Vec::new();
    for test in tests {
        let attempts = history(store, test, filter)?;
        let places = compare::group_by(&attempts, |attempt| {
            (compare::night::place(attempt), &attempt.run.suite, &attempt.context.runtime)
        });
        kept.extend(
            places
                .values()
                .flat_map(|attempts| compare::latest(&compare::history::without_probes(attempts)))
                .cloned(),
        );
    }
    kept.sort_by_key(|attempt| (attempt.time, attempt.id));
    Ok(kept)
}

/// The first attempt with each different failure, up to `most` of them, with their logs.
pub fn with_logs<'a>(
    store: &Store,
    attempts: impl Iterator<Item = &'a Attempt>,
    most: usize,
) -> Result<Vec<Attempt>> {
    let mut seen = HashSet::new();
    let different = attempts.filter(|attempt| attempt.failure.is_some() && seen.insert(&attempt.failure));
    different.take(most).filter_map(|attempt| store.attempt(attempt.id).transpose()).collect()
}

/// The attempt that shows a finding's failure, with its log.
pub fn failing(store: &Store, finding: &Finding) -> Result<Option<Attempt>> {
    let sick = finding.first_bad.as_ref().or(finding.last_bad.as_ref());
    let row = finding.probes.iter().find(|row| sick.map_or(row.failures > 0, |name| row.candidate == *name));
    row.and_then(|row| row.attempt).map_or(Ok(None), |id| store.attempt(id))
}
