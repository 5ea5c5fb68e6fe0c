//! Questions put to the database.

mod axes;

pub use axes::stored_values;

use crate::axes::Axes;
use crate::compare;
use crate::compare::current::{Current, is_ailing};
use crate::compare::groups::{Group, Groups};
use crate::model::text::some_of;
use crate::model::{
    Attempt, Bisection, Configuration, Error, Finding, Outcome, ReleaseSelector, Result, Toolchain,
};
use crate::project::Home;
use crate::project::revisions::commit_word;
use crate::store::{Filter, Logs, Recent, Store};
use crate::suite::meant;
use crate::workdir::Shelf;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;

/// How things stand is judged by the attempts of so many days, and by each configuration's newest.
pub const RECENT_DAYS: i64 = 30;

/// The stored tests that some words mean: exact names first, else globs.
pub fn tests_meant(store: &Store, words: &[String], suite: Option<&str>) -> Result<Vec<String>> {
    let are_exact: Vec<bool> = words
        .iter()
        .map(|word| store.has_test(word, suite))
        .try_collect()?;
    if !words.is_empty() && !are_exact.contains(&false) {
        return Ok(words.iter().cloned().sorted().dedup().collect());
    }
    let names = store.test_names(suite)?;
    if names.is_empty() {
        return Err(
            Error::input(format!("there are no such results in {}", store.path))
                .hint("`gpubisect run` and `gpubisect import` add some"),
        );
    }
    let all: Vec<&str> = names.iter().map(String::as_str).collect();
    let found = words
        .iter()
        .map(|word| meant(word, &all))
        .collect::<Result<Vec<_>>>()?
        .concat();
    Ok(if words.is_empty() {
        names.clone()
    } else {
        Vec::from_iter(found.into_iter().map(String::from).collect::<BTreeSet<_>>())
    })
}

/// A test's attempts, oldest first. A set that passed hides its members, so its pass is theirs.
pub fn history(store: &Store, test: &str, filter: &Filter) -> Result<Vec<Attempt>> {
    let of = |test: &str| {
        store.attempts(
            &Filter {
                test: Some(test.to_string()),
                ..filter.clone()
            },
            Logs::Without,
        )
    };
    let mut attempts = of(test)?;
    let Some(known) = attempts
        .last()
        .cloned()
        .filter(|attempt| !attempt.within.is_empty())
    else {
        return Ok(attempts);
    };
    let mut runs: HashSet<String> = attempts
        .iter()
        .map(|attempt| attempt.run.uid.clone())
        .collect();
    for set in &known.within {
        for attempt in of(set)?
            .into_iter()
            .filter(|attempt| attempt.run.suite == known.run.suite)
        {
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

/// The time from which "recent" counts back.
pub fn latest_time(store: &Store, filter: &Filter) -> Result<Timestamp> {
    Ok(filter.until.or(store.latest_time()?).unwrap_or_default())
}

/// Those of `tests`, which are sorted, that have results, once for each suite that has them.
pub fn recent(
    home: &Home,
    store: &Store,
    tests: &[String],
    filter: &Filter,
) -> Result<Vec<Recent>> {
    let cutoff = latest_time(store, filter)? - SignedDuration::from_hours(24 * RECENT_DAYS);
    // A run is picked by an index, and the attempts of any other would only crowd its own out.
    let cutoff = if filter.run.is_some() {
        Timestamp::MIN
    } else {
        cutoff
    };
    let mut recent = store.recent(filter, cutoff, &home.work.shelf(Shelf::Recent))?;
    recent.retain(|own| tests.binary_search(&own.test).is_ok());
    Ok(recent)
}

pub struct RecentHistory {
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    /// How many older ones there are besides.
    pub left_out: usize,
    pub is_ailing: bool,
}

/// A test's recent attempts. A test that is not well gets its whole past, so that it is known since when.
pub fn recent_history(store: &Store, recent: &Recent, filter: &Filter) -> Result<RecentHistory> {
    let filter = Filter {
        suite: Some(recent.suite.clone()),
        ..filter.clone()
    };
    let judged = |attempts: Vec<Attempt>, left_out| RecentHistory {
        is_ailing: is_ailing(&attempts),
        attempts,
        left_out,
    };
    if filter.run.is_none() {
        let picked = Filter {
            ids: recent.ids.clone(),
            ..filter.clone()
        };
        let own = judged(store.attempts(&picked, Logs::Without)?, recent.left_out);
        let is_member = own
            .attempts
            .iter()
            .any(|attempt| !attempt.within.is_empty());
        if !is_member && (own.left_out == 0 || !own.is_ailing) {
            return Ok(own);
        }
    }
    Ok(judged(history(store, &recent.test, &filter)?, 0))
}

pub fn current(home: &Home, store: &Store, tests: &[String], filter: &Filter) -> Result<Current> {
    let bisections = store.bisections(None)?;
    let mut current = Current::default();
    for test in recent(home, store, tests, filter)? {
        let RecentHistory {
            attempts,
            is_ailing,
            ..
        } = recent_history(store, &test, filter)?;
        if !attempts.is_empty() {
            current.add(&attempts, is_ailing, &bisections);
        }
    }
    Ok(current)
}

pub fn failures(store: &Store, filter: &Filter, tests: Option<&[String]>) -> Result<Vec<Group>> {
    let mut groups = Groups::default();
    store.each(
        &Filter {
            only_failures: true,
            ..filter.clone()
        },
        Logs::Without,
        |attempt| {
            if attempt.outcome != Outcome::Skip
                && attempt.failure.is_some()
                && tests.is_none_or(|tests| tests.binary_search(&attempt.test).is_ok())
            {
                groups.add(&attempt);
            }
            Ok(())
        },
    )?;
    let mut passes_on = BTreeMap::<String, BTreeSet<String>>::new();
    let hosts: BTreeSet<_> = store
        .contexts()?
        .into_iter()
        .filter_map(|(_, conditions)| conditions.host)
        .collect();
    for test in groups
        .tests_to_look_up()
        .into_iter()
        .filter(|_| hosts.len() > 1)
    {
        store.each(
            &Filter {
                test: Some(test.clone()),
                host: None,
                ..filter.clone()
            },
            Logs::Without,
            |attempt| {
                passes_on.entry(attempt.test).or_default().extend(
                    attempt
                        .conditions
                        .host
                        .clone()
                        .filter(|_| attempt.outcome == Outcome::Pass),
                );
                Ok(())
            },
        )?;
    }
    Ok(groups.finish(&passes_on))
}

/// The given bisection, else the latest that `is_ours`.
pub fn bisection(
    store: &Store,
    id: Option<i64>,
    is_ours: impl Fn(&Bisection) -> bool,
) -> Result<Bisection> {
    let found = store
        .bisections(id)?
        .into_iter()
        .rfind(|bisection| id.is_some() || is_ours(bisection));
    found.ok_or_else(|| match id {
        Some(id) => Error::input(format!("there is no bisection {id}"))
            .hint("`gpubisect status --all` lists them"),
        None => Error::input("this suite has no bisection").hint(
            "`gpubisect start` begins one; `gpubisect status --all` lists those of other suites",
        ),
    })
}

/// The stored releases that a selector means.
pub fn releases(store: &Store, selector: &ReleaseSelector) -> Result<Vec<Toolchain>> {
    let known = store.releases()?;
    let mut chosen = Vec::new();
    for term in &selector.0 {
        let unknown = |bound| {
            Error::input(format!(
                "`{bound}`, in {term}, is neither a version nor the name of a release"
            ))
            .detail(releases_with_results(&known))
        };
        chosen.extend(term.matches(&known).map_err(unknown)?.into_iter().cloned());
    }
    Ok(chosen)
}

fn releases_with_results(known: &[Toolchain]) -> String {
    format!(
        "releases with results: {}",
        some_of(
            known
                .iter()
                .filter_map(|toolchain| toolchain.install.as_ref())
                .dedup(),
            30
        )
    )
}

/// Narrows a filter to one side of a comparison: `run:N`, a release, or a commit.
pub fn side(store: &Store, word: &str, filter: &Filter, axes: &Axes) -> Result<Filter> {
    if let Ok(setting) = word.parse() {
        let mut narrowed = filter.clone();
        narrowed
            .axes
            .extend(stored_values(store, &[setting], axes)?);
        return Ok(narrowed);
    }
    let (sort, bare) = word
        .split_once(':')
        .filter(|(sort, _)| ["run", "rocm", "git"].contains(sort))
        .unwrap_or(("", word));
    if sort == "run" {
        let number = bare
            .parse()
            .map_err(|_| Error::input(format!("{word} is not a run, such as run:12")))?;
        return Ok(Filter {
            run: Some(number),
            ..filter.clone()
        });
    }
    let known = store.releases()?;
    let matching = bare
        .parse()
        .ok()
        .and_then(|selector| releases(store, &selector).ok())
        .unwrap_or_default();
    let names = matching
        .into_iter()
        .filter_map(|toolchain| toolchain.install);
    let name = if sort == "git" {
        None
    } else {
        names.max_by_key(|name| name == bare)
    };
    let commit = commit_word(bare);
    let is_of_commit = |configuration: &Configuration| {
        configuration
            .innermost_commit()
            .is_some_and(|own| own.starts_with(&commit))
    };
    let has_commit = sort != "rocm"
        && store
            .contexts()?
            .iter()
            .any(|(configuration, _)| is_of_commit(configuration));
    match (name, has_commit) {
        (Some(_), true) if bare.contains('.') => Err(Error::input(format!(
            "{word} is both a release and a commit"
        ))
        .hint(format!("write rocm:{word} or git:{word}"))),
        (Some(name), _) => {
            let releases = known
                .into_iter()
                .filter(|toolchain| toolchain.install.as_ref() == Some(&name));
            Ok(Filter {
                releases: Some(releases.collect()),
                ..filter.clone()
            })
        }
        (None, true) => Ok(Filter {
            commit: Some(commit),
            ..filter.clone()
        }),
        (None, false) => Err(Error::input(format!("there are no results for {word}"))
            .detail(releases_with_results(&known))
            .hint("name a release, a commit, or run:N")),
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
            (
                compare::night::series(attempt),
                &attempt.run.suite,
                &attempt.configuration.runtime,
            )
        });
        kept.extend(
            places
                .values()
                .flat_map(|attempts| compare::latest(&compare::recency::without_probes(attempts)))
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
    let different =
        attempts.filter(|attempt| attempt.failure.is_some() && seen.insert(&attempt.failure));
    different
        .take(most)
        .filter_map(|attempt| store.attempt(attempt.id).transpose())
        .collect()
}

/// The attempt that shows a finding's failure, with its log.
pub fn failing(store: &Store, finding: &Finding) -> Result<Option<Attempt>> {
    finding
        .failing_row()
        .and_then(|row| row.attempt)
        .map_or(Ok(None), |id| store.attempt(id))
}
