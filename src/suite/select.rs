//! Which tests a name, a glob, a tag or a level means.

use std::collections::HashSet;

use wildmatch::WildMatch;

use crate::model::text::some_of;
use crate::model::{Error, Result, Selection, Test};

/// Catch2 names each case of a templated test `Key - type`. This gives the key.
pub(super) fn template_of(name: &str) -> &str {
    name.split_once(" - ").map_or(name, |(key, _)| key)
}

pub(super) fn is_meant(glob: &str, name: &str) -> bool {
    glob == template_of(name) || WildMatch::new(glob).matches(name)
}

/// The names that `typed` means: itself if it is one, else those it matches as a glob or a template.
pub fn meant<'a>(typed: &str, names: &[&'a str]) -> Result<Vec<&'a str>> {
    if let Some(exact) = names.iter().find(|name| **name == typed) {
        return Ok(vec![exact]);
    }
    let all = names.iter().copied();
    let found: Vec<&str> = all.filter(|name| is_meant(typed, name)).collect();
    if found.is_empty() {
        let error = Error::input(format!("no test matches `{typed}`"))
            .suggest(typed, names.iter().copied());
        if error.hints.is_empty() && !names.is_empty() {
            return Err(error.detail(format!("tests: {}", some_of(names, 8))));
        }
        return Err(error);
    }
    Ok(found)
}

/// The tests that a selection means. A name that matches nothing is left to [`meant`] to report.
pub fn select(tests: Vec<Test>, selection: &Selection) -> Vec<Test> {
    let names: Vec<&str> = tests.iter().map(|test| test.name.as_str()).collect();
    let named = selection
        .names
        .iter()
        .flat_map(|typed| meant(typed, &names).unwrap_or_default());
    let named: HashSet<String> = named.map(String::from).collect();
    let wanted = |test: &Test| {
        (selection.names.is_empty() || named.contains(&test.name))
            && (selection.tags.is_empty()
                || selection.tags.iter().any(|tag| test.tags.contains(tag)))
            && (selection.levels.is_empty()
                || selection
                    .levels
                    .iter()
                    .any(|level| test.levels.contains(level)))
    };
    tests.into_iter().filter(wanted).collect()
}

/// Refuses a selection that means nothing. With `discover`, that is known only after a build.
pub fn check_selection(tests: &[Test], selection: &Selection) -> Result<()> {
    let names: Vec<&str> = tests.iter().map(|test| test.name.as_str()).collect();
    for typed in &selection.names {
        meant(typed, &names)?;
    }
    if !select(tests.to_vec(), selection).is_empty() {
        return Ok(());
    }
    let mut error = Error::input("no test is selected");
    if tests.is_empty() {
        return Err(error.hint("a catalogue only describes tests: add `discover:`"));
    }
    for tag in &selection.tags {
        let known = tests.iter().flat_map(|test| &test.tags);
        error = error.suggest(tag, known.map(String::as_str));
    }
    Err(error.hint("`gpubisect check` lists them"))
}
