//! One test's past, one metric's, and failures by signature.

use std::collections::BTreeMap;

use super::table;
use crate::compare::groups::Group;
use crate::compare::history::{History, moment, release};
use crate::compare::{Cell, target};
use crate::model::text::{clip, count, number, some_of};
use crate::model::{Attempt, Bisection, Measure};
use crate::report::{one_line, story};

const BAR: usize = 30;

fn section(title: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("\n{title}\n{body}")
    }
}

/// `most` bounds the timeline.
pub fn history(test: &str, history: &History, bisections: &[Bisection], most: usize) -> String {
    let runs: usize = history
        .timeline
        .iter()
        .map(|cell| (cell.passes + cell.failures).max(1))
        .sum();
    let row = |(release, cells): &(String, Vec<Option<Cell>>)| {
        [release.clone()]
            .into_iter()
            .chain(
                cells
                    .iter()
                    .map(|cell| cell.map_or("-".into(), |cell| cell.label())),
            )
            .collect()
    };
    let header = [vec![String::new()], history.columns.clone()].concat();
    let mut text = format!(
        "{}: {}\n\n{}",
        one_line(test),
        count(runs, "result"),
        table(2, [header].into_iter().chain(history.rows.iter().map(row)))
    );
    let turns = history.turns.iter().rev().take(most).rev().map(|turn| {
        let signature = clip(turn.signature.as_deref().unwrap_or(""), 70).into_owned();
        [
            turn.target.clone(),
            format!("{} between {} and {}", turn.change, turn.from, turn.to),
            format!("{} > {}", turn.before, turn.after),
            signature,
        ]
    });
    text += &section("changes", table(2, turns));
    let flaky = history.flakiness.iter().map(|flaky| {
        let rate = format!(
            "failed {} of {} runs ({:.0}%)",
            flaky.failures,
            flaky.runs,
            100.0 * flaky.failures as f64 / flaky.runs as f64
        );
        [
            flaky.target.clone(),
            flaky.rocm.clone().unwrap_or_default(),
            rate,
        ]
    });
    text += &section("flaky", table(2, flaky));
    let found = bisections.iter().flat_map(|bisection| {
        let own = bisection
            .findings
            .iter()
            .filter(|finding| finding.tests.iter().any(|own| own == test));
        own.map(|finding| {
            [
                format!("bisection {}", bisection.id),
                story::headline(finding),
            ]
        })
    });
    text += &section("findings", table(2, found));
    let lines = history.timeline.iter().rev().take(most).rev().map(|cell| {
        let (attempt, inferred) = (
            cell.representative,
            cell.representative
                .inferred_from
                .as_ref()
                .map(|set| format!("as part of {set}")),
        );
        let detail = inferred.unwrap_or(clip(attempt.signature().unwrap_or(""), 60).into());
        let time = attempt.time.strftime("%Y-%m-%d %H:%M").to_string();
        [
            attempt.id.to_string(),
            time,
            release(attempt),
            attempt.configuration.revision().unwrap_or_default(),
            target(attempt),
            cell.label(),
            detail,
        ]
    });
    let title = if history.timeline.len() > most {
        format!(
            "timeline (the last {most} of {}; --limit shows more)",
            history.timeline.len()
        )
    } else {
        "timeline".into()
    };
    text + &section(&title, table(2, lines))
}

/// A bar for each point, on a scale that starts at zero.
pub fn trend(
    test: &str,
    name: &str,
    trends: &BTreeMap<String, Vec<(&Attempt, Measure)>>,
    most: usize,
) -> String {
    let mut text = String::new();
    for (target, points) in trends {
        let points = &points[points.len().saturating_sub(most)..];
        let top = points
            .iter()
            .map(|(_, measure)| measure.value.abs())
            .fold(f64::MIN_POSITIVE, f64::max);
        let row = |(attempt, measure): &(&Attempt, Measure)| {
            [
                moment(attempt),
                number(measure.value),
                "█".repeat((measure.value.abs() / top * BAR as f64).round() as usize),
            ]
        };
        let better = points.last().map_or(String::new(), |(_, measure)| {
            format!(", {} is better", measure.better)
        });
        text += &format!(
            "{}: {name} ({target}{better})\n\n{}\n",
            one_line(test),
            table(2, points.iter().map(row))
        );
    }
    text
}

pub fn failures(groups: &[Group]) -> String {
    let group = |group: &Group| {
        let mut rows = vec![
            ("tests", some_of(&group.tests, 6)),
            ("releases", some_of(&group.releases, 12)),
            ("archs", some_of(&group.archs, 12)),
            ("hosts", some_of(&group.hosts, 6)),
        ];
        rows.push((
            "since",
            format!(
                "{}, last on {}",
                group.first.strftime("%Y-%m-%d"),
                group.last.strftime("%Y-%m-%d")
            ),
        ));
        rows.extend(story::suspicions(group).map(|note| ("note", note)));
        rows.push(("log", format!("gpubisect show {}", group.id)));
        let rows = rows
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [name.to_string(), value]);
        format!(
            "{}: {} ({})\n{}\n",
            group.kind,
            one_line(&group.signature),
            count(group.count, "time"),
            table(2, rows)
        )
    };
    if groups.is_empty() {
        "no failures\n".into()
    } else {
        groups.iter().map(group).collect()
    }
}
