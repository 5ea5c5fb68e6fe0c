//! What `NAME=VALUE` means among the stored results.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::axes::Axes;
use crate::model::text::some_of;
use crate::model::{ALL_VALUES, AxisCommit, AxisSetting, Error, Result, short_value};
use crate::store::Store;

/// Some values of each axis, by the axis's name.
type ValuesByAxis = BTreeMap<String, BTreeSet<String>>;

/// The stored values that some settings mean. Results outlive their suite, so `declared` is needed only
/// to look up a revision such as `HEAD~2`, and may be empty.
pub fn stored_values(
    store: &Store,
    settings: &[AxisSetting],
    declared: &Axes,
) -> Result<ValuesByAxis> {
    let mut meant = ValuesByAxis::new();
    if settings.is_empty() {
        return Ok(meant);
    }
    let mut stored = ValuesByAxis::new();
    for context in store.contexts()? {
        for (name, value) in context.configuration.axes.clone() {
            stored.entry(name).or_default().insert(value);
        }
    }
    for setting in settings {
        let Some(known) = stored.get(&setting.axis) else {
            return Err(no_such_axis(&setting.axis, &stored));
        };
        let values = values_meant(setting, known, declared)?;
        meant
            .entry(setting.axis.clone())
            .or_default()
            .extend(values);
    }
    Ok(meant)
}

fn no_such_axis(name: &str, stored: &ValuesByAxis) -> Error {
    let error = Error::input(format!("no result has an axis `{name}`"));
    if stored.is_empty() {
        return error.hint("results have the axes that their suite declares under `axes:`");
    }
    error
        .detail(format!("axes with results: {}", stored.keys().join(", ")))
        .suggest(name, stored.keys().map(String::as_str))
}

fn values_meant(
    setting: &AxisSetting,
    known: &BTreeSet<String>,
    declared: &Axes,
) -> Result<BTreeSet<String>> {
    let AxisSetting { axis, word } = setting;
    if word == ALL_VALUES {
        return Ok(known.clone());
    }
    // A value may have a comma in it, so the whole word is tried first.
    if known.contains(word) {
        return Ok(BTreeSet::from([word.clone()]));
    }
    let mut meant = BTreeSet::new();
    for part in word.split(',') {
        let resolved = declared.named(axis).and_then(|kind| kind.resolve(part));
        let wanted = resolved.as_deref().unwrap_or(part);
        let matching = known.iter().filter(|value| is_meant(value, wanted));
        let matching = matching.cloned().collect_vec();
        if matching.is_empty() {
            let listed = some_of(known.iter().map(|value| short_value(value)), 30);
            return Err(
                Error::input(format!("there are no results for {axis}={part}"))
                    .detail(format!("values with results: {listed}"))
                    .suggest(part, known.iter().map(String::as_str)),
            );
        }
        meant.extend(matching);
    }
    Ok(meant)
}

/// A commit may be abbreviated. With a `+` after it, only the results of uncommitted work are meant.
fn is_meant(value: &str, word: &str) -> bool {
    let Some(commit) = AxisCommit::parse(value) else {
        return value == word;
    };
    let start = word.trim_end_matches('+');
    let wants_dirty = start != word;
    !start.is_empty() && commit.id.starts_with(start) && (commit.dirty || !wants_dirty)
}
