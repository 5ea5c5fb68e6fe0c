//! What a user's words for tests, releases and the sides of a comparison mean among the stored results.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::axes::stored_values;
use crate::axes::Axes;
use crate::model::text::some_of;
use crate::model::{Error, ReleaseSelector, Result, Toolchain};
use crate::project::revisions::commit_word;
use crate::store::{Filter, Store};
use crate::suite::meant;

/// The stored tests that some words mean, sorted. A word is an exact name, or else a glob. No word
/// means every test.
pub fn tests_meant(store: &Store, words: &[String], suite: Option<&str>) -> Result<Vec<String>> {
    // Exact names are looked up by themselves, so that their cost does not grow with the other tests.
    let mut are_all_exact = !words.is_empty();
    for word in words {
        are_all_exact &= store.has_test(word, suite)?;
    }
    if are_all_exact {
        return Ok(words.iter().cloned().sorted().dedup().collect());
    }
    let names = store.test_names(suite)?;
    if names.is_empty() {
        return Err(
            Error::input(format!("there are no such results in {}", store.path()))
                .hint("`gpubisect run` and `gpubisect import` add some"),
        );
    }
    if words.is_empty() {
        return Ok(names);
    }
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut found = BTreeSet::new();
    for word in words {
        found.extend(meant(word, &names)?);
    }
    Ok(found.into_iter().map(String::from).collect())
}

/// The stored releases that a selector means.
pub fn releases(store: &Store, selector: &ReleaseSelector) -> Result<Vec<Toolchain>> {
    let known = store.releases()?;
    let mut chosen = Vec::new();
    for term in &selector.0 {
        let matching = term.matches(&known).map_err(|bound| {
            Error::input(format!(
                "`{bound}`, in {term}, is neither a version nor the name of a release"
            ))
            .detail(releases_with_results(&known))
        })?;
        chosen.extend(matching.into_iter().cloned());
    }
    Ok(chosen)
}

fn releases_with_results(known: &[Toolchain]) -> String {
    let names = known
        .iter()
        .filter_map(|toolchain| toolchain.install.as_ref());
    format!("releases with results: {}", some_of(names.dedup(), 30))
}

/// The stored install that has this very name, or else the newest that the word matches.
fn stored_install(store: &Store, word: &str) -> Option<String> {
    let matching = releases(store, &word.parse().ok()?).ok()?;
    let names = matching
        .into_iter()
        .filter_map(|toolchain| toolchain.install);
    // Of those that are equal, the last is taken.
    names.max_by_key(|name| name == word)
}

/// The start of the id of the commit that a word names, if that commit has results.
fn stored_commit(store: &Store, word: &str) -> Result<Option<String>> {
    let start = commit_word(word);
    let contexts = store.contexts()?;
    let has_results = contexts
        .iter()
        .filter_map(|context| context.configuration.innermost_commit())
        .any(|commit| commit.starts_with(&start));
    Ok(has_results.then_some(start))
}

/// Narrows a filter to one side of a comparison: `run:N`, `AXIS=VALUE`, a release, or a commit.
/// `rocm:` or `git:` in front says which of the last two is meant.
pub fn side(store: &Store, word: &str, filter: &Filter, axes: &Axes) -> Result<Filter> {
    let mut narrowed = filter.clone();
    if let Ok(setting) = word.parse() {
        narrowed
            .axes
            .extend(stored_values(store, &[setting], axes)?);
        return Ok(narrowed);
    }
    if let Some(number) = word.strip_prefix("run:") {
        let not_a_run = |_| Error::input(format!("{word} is not a run, such as run:12"));
        narrowed.run = Some(number.parse().map_err(not_a_run)?);
        return Ok(narrowed);
    }
    let mut install = None;
    let mut commit = None;
    if let Some(release) = word.strip_prefix("rocm:") {
        install = stored_install(store, release);
    } else if let Some(revision) = word.strip_prefix("git:") {
        commit = stored_commit(store, revision)?;
    } else {
        install = stored_install(store, word);
        commit = stored_commit(store, word)?;
    }
    let mut known = store.releases()?;
    match (install, commit) {
        // A bare number such as 6 begins some commit's id only by chance, so it means the release.
        (Some(_), Some(_)) if word.contains('.') => {
            return Err(
                Error::input(format!("{word} is both a release and a commit"))
                    .hint(format!("write rocm:{word} or git:{word}")),
            );
        }
        (Some(name), _) => {
            known.retain(|toolchain| toolchain.install.as_ref() == Some(&name));
            narrowed.releases = Some(known);
        }
        (None, Some(commit)) => narrowed.commit = Some(commit),
        (None, None) => {
            return Err(Error::input(format!("there are no results for {word}"))
                .detail(releases_with_results(&known))
                .hint("name a release, a commit, run:N, or AXIS=VALUE"));
        }
    }
    Ok(narrowed)
}
