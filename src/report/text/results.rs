//! A run, and one attempt.

use std::collections::{BTreeMap, BTreeSet};

use super::table;
use crate::compare::diff::settings;
use crate::compare::{Cell, group_by};
use crate::model::stats::median;
use crate::model::text::{count, number, short, some_of};
use crate::model::{Attempt, Failure, Outcome};
use crate::report::{Grid, one_line, plain_log};

/// "3 pass, 1 fail".
pub fn outcomes(counts: &BTreeMap<Outcome, usize>) -> String {
    counts
        .iter()
        .map(|(outcome, count)| format!("{count} {outcome}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// What the suite's word on a test adds to its outcome.
fn remark(attempt: &Attempt) -> Option<&'static str> {
    let conditions = &attempt.conditions;
    match attempt.outcome {
        Outcome::Pass if conditions.disabled => Some("though disabled"),
        Outcome::Pass if conditions.expected_to_fail => Some("unexpectedly"),
        outcome if outcome.is_failure() && conditions.disabled => Some("disabled"),
        _ if attempt.is_expected_failure() => Some("expected"),
        _ => None,
    }
}

fn outcome_table(grid: &Grid) -> String {
    let label =
        |cell: &Option<Cell>| match cell.map(|cell| (cell.label(), remark(cell.representative))) {
            None => "-".to_string(),
            Some((label, None)) => label,
            Some((label, Some(remark))) => format!("{label} ({remark})"),
        };
    if grid.columns.len() == 1 {
        return table(
            0,
            grid.rows
                .iter()
                .map(|(test, cells)| [label(&cells[0]), test.to_string()]),
        );
    }
    let rows = grid
        .rows
        .iter()
        .map(|(test, cells)| headed(test, cells.iter().map(label)));
    table(
        0,
        [headed("", grid.columns.iter().cloned())]
            .into_iter()
            .chain(rows),
    )
}

fn headed(heading: &str, cells: impl Iterator<Item = String>) -> Vec<String> {
    [heading.to_string()].into_iter().chain(cells).collect()
}

/// The median of each of the suite's own metrics, in each configuration.
fn metric_table(grid: &Grid) -> String {
    let mut values = BTreeMap::<_, Vec<Vec<f64>>>::new();
    for (at, attempts) in grid.attempts.iter().enumerate() {
        for attempt in attempts
            .iter()
            .filter(|attempt| attempt.outcome == Outcome::Pass)
        {
            for (name, measure) in &attempt.measures {
                let row = values
                    .entry((&attempt.test, name))
                    .or_insert_with(|| vec![Vec::new(); grid.columns.len()]);
                row[at].push(measure.value);
            }
        }
    }
    if values.is_empty() {
        return String::new();
    }
    let cell = |values: &Vec<f64>| {
        if values.is_empty() {
            "-".into()
        } else {
            number(median(values))
        }
    };
    let header = (grid.columns.len() > 1).then(|| headed("", grid.columns.iter().cloned()));
    let rows = values
        .iter()
        .map(|((test, name), row)| headed(&format!("{test}: {name}"), row.iter().map(cell)));
    format!("\n{}", table(0, header.into_iter().chain(rows)))
}

/// Each different failure, with its tests, its configurations and a log.
fn failure_list(grid: &Grid) -> String {
    let mut groups = BTreeMap::<&Failure, (BTreeSet<String>, Vec<&str>, i64)>::new();
    for (column, attempts) in grid.columns.iter().zip(&grid.attempts) {
        for (attempt, failure) in attempts
            .iter()
            .filter_map(|attempt| Some((attempt, attempt.failure.as_ref()?)))
        {
            let (tests, places, _) =
                groups
                    .entry(failure)
                    .or_insert((BTreeSet::new(), Vec::new(), attempt.id));
            tests.insert(one_line(&attempt.test));
            let is_named =
                grid.columns.len() > 1 || attempt.configuration.toolchain.install.is_some();
            places.extend(
                Some(column.as_str()).filter(|column| is_named && places.last() != Some(column)),
            );
        }
    }
    let entry = |(failure, (tests, places, id)): (&Failure, (_, Vec<&str>, _))| {
        let on = if places.is_empty() {
            String::new()
        } else {
            format!(" on {}", some_of(places, 8))
        };
        let (kind, signature, tests) = (
            failure.kind,
            one_line(&failure.signature),
            some_of(tests, 4),
        );
        format!("\n{kind}: {signature}\n  {tests}{on}    log: gpubisect show {id}\n")
    };
    groups.into_iter().map(entry).collect()
}

pub fn run(attempts: &[Attempt]) -> String {
    let grid = Grid::of(attempts);
    let mut text = outcome_table(&grid) + &metric_table(&grid) + &failure_list(&grid);
    let by_outcome = group_by(attempts, |attempt| attempt.outcome);
    let counts = by_outcome
        .into_iter()
        .map(|(outcome, all)| (outcome, all.len()))
        .collect();
    text += &format!(
        "\n{}: {}",
        count(attempts.len(), "result"),
        outcomes(&counts)
    );
    if counts.contains_key(&Outcome::Built) {
        text += " (built: compiled, with no GPU to run on)";
    }
    if let Some(emulator) = attempts
        .iter()
        .find_map(|attempt| attempt.conditions.emulator.as_ref())
    {
        text += &format!("\ndevice code was emulated, by {}", one_line(emulator));
    }
    let dirty = attempts.iter().find(|attempt| attempt.configuration.dirty);
    if let Some(commit) = dirty.and_then(|attempt| attempt.configuration.commit.as_deref()) {
        text += &format!("\nof {} with uncommitted changes", short(commit));
    }
    text + "\n"
}

pub fn attempt(attempt: &Attempt, run: Option<i64>) -> String {
    let mut rows = vec![("suite".to_string(), attempt.run.suite.clone())];
    rows.extend(attempt.failure.iter().flat_map(|failure| {
        [
            ("kind".into(), failure.kind.to_string()),
            ("signature".into(), failure.signature.clone()),
        ]
    }));
    rows.push(("time".into(), format!("{:.0}", attempt.time)));
    rows.extend(run.map(|run| ("run".into(), format!("{run} ({})", attempt.run.command))));
    rows.extend(settings(attempt));
    rows.extend(
        attempt
            .metrics(None)
            .into_iter()
            .map(|(name, measure)| (name.to_string(), number(measure.value))),
    );
    let withdrawn = if attempt.is_withdrawn() {
        " (withdrawn)"
    } else {
        ""
    };
    let log = attempt.log.as_deref().map_or(
        "(no log: it printed nothing, or its log was not kept)".into(),
        plain_log,
    );
    let rows = table(2, rows.into_iter().map(<[String; 2]>::from));
    format!(
        "{}: {}{withdrawn}\n\n{rows}\n{}\n",
        one_line(&attempt.test),
        attempt.outcome,
        log.trim_end()
    )
}
