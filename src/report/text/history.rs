//! One test's past, one metric's, and failures by signature.

use super::table;
use crate::compare::groups::Group;
use crate::compare::history::{Flakiness, History, ReleaseRow, Turn, moment, release};
use crate::compare::machines::MachineSplit;
use crate::compare::trends::{Point, Trend};
use crate::compare::{Cell, target};
use crate::model::text::{clip, count, number, short, some_of};
use crate::model::{Axis, Bisection};
use crate::report::{health, one_line, story};

/// The length of a trend's longest bar.
const BAR: f64 = 30.0;

/// A table under its title, or nothing if it has no rows.
fn section<Row: IntoIterator<Item = String>>(
    title: &str,
    rows: impl Iterator<Item = Row>,
) -> String {
    let body = table(2, rows);
    if body.is_empty() {
        return body;
    }
    format!("\n{title}\n{body}")
}

fn last<T>(items: &[T], most: usize) -> &[T] {
    &items[items.len().saturating_sub(most)..]
}

fn release_row(row: &ReleaseRow) -> Vec<String> {
    let label = |cell: &Option<Cell>| cell.map_or("-".into(), |cell| cell.label());
    let labels = row.cells.iter().map(label);
    [row.release.clone()].into_iter().chain(labels).collect()
}

fn turn_row(turn: &Turn) -> [String; 4] {
    [
        turn.target.clone(),
        format!("{} between {} and {}", turn.change, turn.from, turn.to),
        format!("{} > {}", turn.before, turn.after),
        clip(turn.signature.as_deref().unwrap_or(""), 70).into(),
    ]
}

fn flakiness_row(flaky: &Flakiness) -> [String; 3] {
    let Flakiness { failures, runs, .. } = *flaky;
    let percent = 100.0 * failures as f64 / runs as f64;
    [
        flaky.target.clone(),
        flaky.rocm.clone().unwrap_or_default(),
        format!("failed {failures} of {runs} runs ({percent:.0}%)"),
    ]
}

fn machine_row(split: &MachineSplit) -> [String; 4] {
    [
        split.target.clone(),
        split.rocm.clone().unwrap_or_default(),
        short(split.commit.as_deref().unwrap_or("")).into(),
        split.to_string(),
    ]
}

fn finding_rows(test: &str, bisections: &[Bisection]) -> Vec<[String; 2]> {
    let mut rows = Vec::new();
    for bisection in bisections {
        for finding in &bisection.findings {
            if finding.has_test(test) {
                let mut headline = story::headline(finding);
                if let Some(release) = finding.held.get(&Axis::Rocm) {
                    headline += &format!(", under ROCm {release}");
                }
                rows.push([format!("bisection {}", bisection.id), headline]);
            }
        }
    }
    rows
}

fn timeline_row(cell: &Cell) -> [String; 7] {
    let attempt = cell.representative;
    let detail = match &attempt.inferred_from {
        Some(set) => format!("as part of {set}"),
        None => clip(attempt.signature().unwrap_or(""), 60).into(),
    };
    [
        attempt.id.to_string(),
        attempt.time.strftime("%Y-%m-%d %H:%M").to_string(),
        release(attempt),
        attempt.configuration.revisions(),
        target(attempt),
        cell.label(),
        detail,
    ]
}

/// `most` bounds the changes and the timeline.
pub fn history(test: &str, history: &History, bisections: &[Bisection], most: usize) -> String {
    let timeline = &history.timeline;

    let results = count(timeline.iter().map(Cell::results).sum(), "result");
    let mut rows = vec![[vec![String::new()], history.columns.clone()].concat()];
    rows.extend(history.rows.iter().map(release_row));
    let mut timeline_title = "timeline".to_string();
    if timeline.len() > most {
        timeline_title += &format!(
            " (the last {most} of {}; --limit shows more)",
            timeline.len()
        );
    }
    [
        format!("{}: {results}\n\n{}", one_line(test), table(2, rows)),
        section("changes", last(&history.turns, most).iter().map(turn_row)),
        section("flaky", history.flakiness.iter().map(flakiness_row)),
        section(
            "machines",
            last(&history.machines, most).iter().map(machine_row),
        ),
        section("findings", finding_rows(test, bisections).into_iter()),
        section(
            &timeline_title,
            last(timeline, most).iter().map(timeline_row),
        ),
    ]
    .concat()
}

/// A bar for each of the last `most` points, on a scale that starts at zero.
pub fn trend(test: &str, metric: &str, trends: &[Trend], most: usize) -> String {
    let mut text = String::new();
    for trend in trends {
        let points = last(&trend.points, most);
        let size = |point: &Point| point.measure.value.abs();
        let largest = points.iter().map(size).fold(f64::MIN_POSITIVE, f64::max);
        let row = |point: &Point| {
            [
                moment(point.attempt),
                number(point.measure.value),
                "█".repeat((BAR * size(point) / largest).round() as usize),
            ]
        };
        let mut about = trend.target.clone();
        if let Some(point) = points.last() {
            about += &format!(", {} is better", point.measure.better);
        }
        let title = one_line(&format!("{test}: {metric} ({about})"));
        text += &format!("{title}\n\n{}\n", table(2, points.iter().map(row)));
    }
    text
}

fn failure_group(group: &Group) -> String {
    let mut rows = Vec::new();
    let mut add = |name: &str, value: String| {
        if !value.is_empty() {
            rows.push([name.to_string(), value]);
        }
    };
    add("tests", some_of(&group.tests, 6));
    add("releases", some_of(&group.releases, 12));
    add("archs", some_of(&group.archs, 12));
    for (axis, values) in &group.axes {
        add(axis, some_of(values, 12));
    }
    add("hosts", some_of(&group.hosts, 6));
    let first_day = group.first.strftime("%Y-%m-%d");
    let last_day = group.last.strftime("%Y-%m-%d");
    add("since", format!("{first_day}, last on {last_day}"));
    for note in health::suspicions(group) {
        add("note", note);
    }
    add("log", format!("gpubisect show {}", group.id));
    format!(
        "{}: {} ({})\n{}\n",
        group.kind,
        one_line(&group.signature),
        count(group.count, "time"),
        table(2, rows)
    )
}

pub fn failures(groups: &[Group]) -> String {
    if groups.is_empty() {
        return "no failures\n".into();
    }
    groups.iter().map(failure_group).collect()
}
