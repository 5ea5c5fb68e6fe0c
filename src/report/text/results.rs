//! A run, and one attempt.

use std::collections::{BTreeMap, BTreeSet};

use super::table;
use crate::compare::diff::settings;
use crate::compare::{Cell, group_by};
use crate::model::stats::median;
use crate::model::text::{count, number, short, some_of};
use crate::model::{Attempt, Failure, Outcome};
use crate::report::grid::{Grid, Row};
use crate::report::{one_line, plain_log};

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
        _ if attempt.known_issue().is_some() => Some("known"),
        outcome if outcome.is_failure() && conditions.disabled => Some("disabled"),
        _ if attempt.is_expected_failure() => Some("expected"),
        _ => None,
    }
}

fn label(cell: &Option<Cell>) -> String {
    let Some(cell) = cell else {
        return "-".into();
    };
    match remark(cell.representative) {
        Some(remark) => format!("{} ({remark})", cell.label()),
        None => cell.label(),
    }
}

fn outcome_table(grid: &Grid) -> String {
    if grid.columns.len() == 1 {
        let row = |row: &Row| [label(&row.cells[0]), row.test.to_string()];
        return table(0, grid.rows.iter().map(row));
    }
    let mut rows = vec![headed("", grid.headings())];
    for row in &grid.rows {
        rows.push(headed(row.test, row.cells.iter().map(label)));
    }
    table(0, rows)
}

fn headed(heading: &str, cells: impl Iterator<Item = String>) -> Vec<String> {
    [heading.to_string()].into_iter().chain(cells).collect()
}

/// The median of each of the suite's own metrics, in each configuration.
fn metric_table(grid: &Grid) -> String {
    // For each test and metric, the values in each column.
    let mut values = BTreeMap::<_, Vec<Vec<f64>>>::new();
    for (index, column) in grid.columns.iter().enumerate() {
        let attempts = column.attempts.iter();
        for attempt in attempts.filter(|attempt| attempt.outcome == Outcome::Pass) {
            for (name, measure) in &attempt.measures {
                let row = values
                    .entry((&attempt.test, name))
                    .or_insert_with(|| vec![Vec::new(); grid.columns.len()]);
                row[index].push(measure.value);
            }
        }
    }
    if values.is_empty() {
        return String::new();
    }
    let cell = |values: &Vec<f64>| match values[..] {
        [] => "-".into(),
        _ => number(median(values)),
    };
    let mut rows = Vec::new();
    if grid.columns.len() > 1 {
        rows.push(headed("", grid.headings()));
    }
    for ((test, name), row) in &values {
        rows.push(headed(&format!("{test}: {name}"), row.iter().map(cell)));
    }
    format!("\n{}", table(0, rows))
}

/// Where one failure was seen in a run.
struct Sightings<'a> {
    tests: BTreeSet<String>,
    /// The headings of its columns.
    places: Vec<&'a str>,
    /// The first attempt with it.
    first: &'a Attempt,
}

/// Each different failure, with its tests, its configurations and a log.
fn failure_list(grid: &Grid) -> String {
    let mut by_failure = BTreeMap::<(&Failure, Option<&str>), Sightings>::new();
    for column in &grid.columns {
        for attempt in &column.attempts {
            let Some(failure) = &attempt.failure else {
                continue;
            };
            let sightings = by_failure
                .entry((failure, attempt.known_issue()))
                .or_insert(Sightings {
                    tests: BTreeSet::new(),
                    places: Vec::new(),
                    first: attempt,
                });
            sightings.tests.insert(one_line(&attempt.test));
            // The heading of a lone column is its release, and without one it says nothing.
            let has_rocm = attempt.configuration.toolchain.install.is_some();
            let is_telling = grid.columns.len() > 1 || has_rocm;
            if is_telling && !sightings.places.contains(&column.heading.as_str()) {
                sightings.places.push(&column.heading);
            }
        }
    }
    let mut text = String::new();
    for (
        (failure, known_issue),
        Sightings {
            tests,
            places,
            first,
        },
    ) in by_failure
    {
        let label = match first.outcome {
            Outcome::Skip => first.outcome.word(),
            _ => failure.kind.word(),
        };
        text += &format!("\n{label}: {}\n", one_line(&failure.signature));
        if let Some(difference) = &first.conditions.difference {
            text += &format!("  {}\n", one_line(difference));
        }
        text += &format!("  {}", some_of(tests, 4));
        if !places.is_empty() {
            text += &format!(" on {}", one_line(&some_of(places, 8)));
        }
        text += &format!("    log: gpubisect show {}\n", first.id);
        if let Some(issue) = known_issue {
            text += &format!("  known issue: {}\n", one_line(issue));
        }
    }
    text
}

/// "4 results: 3 pass, 1 fail".
pub fn tally(attempts: &[Attempt]) -> String {
    let by_outcome = group_by(attempts, |attempt| attempt.outcome);
    let counts = by_outcome
        .into_iter()
        .map(|(outcome, all)| (outcome, all.len()))
        .collect();
    let mut text = format!("{}: {}", count(attempts.len(), "result"), outcomes(&counts));
    if counts.contains_key(&Outcome::Built) {
        text += " (built: compiled, with no GPU to run on)";
    }
    text
}

/// A run's outcomes, its metrics, its failures, and a line that counts them.
pub fn run(attempts: &[Attempt]) -> String {
    let grid = Grid::of(attempts);
    let mut text = outcome_table(&grid) + &metric_table(&grid) + &failure_list(&grid);
    text += &format!("\n{}", tally(attempts));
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

/// All that is known of one attempt, and its log. `run` is the number of its run.
pub fn attempt(attempt: &Attempt, run: Option<i64>) -> String {
    let mut rows = Vec::new();
    let mut add = |name: &str, value: String| rows.push([name.to_string(), value]);
    add("suite", attempt.run.suite.clone());
    if let Some(failure) = &attempt.failure {
        add("kind", failure.kind.to_string());
        add("signature", failure.signature.clone());
    }
    if let Some(issue) = attempt.known_issue() {
        add("known issue", issue.to_string());
    }
    add("time", format!("{:.0}", attempt.time));
    if let Some(run) = run {
        add("run", format!("{run} ({})", attempt.run.command));
    }
    for (name, value) in settings(attempt) {
        add(&name, value);
    }
    for (name, measure) in attempt.metrics(None) {
        add(name, number(measure.value));
    }
    let mut headline = format!("{}: {}", one_line(&attempt.test), attempt.outcome);
    if attempt.is_withdrawn() {
        headline += " (withdrawn)";
    }
    let log = match &attempt.log {
        Some(log) => plain_log(log),
        None => "(no log: it printed nothing, or its log was not kept)".into(),
    };
    format!("{headline}\n\n{}\n{}\n", table(2, rows), log.trim_end())
}
