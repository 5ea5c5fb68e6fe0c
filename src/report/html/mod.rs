//! A static site that needs no server and no network. Every value is escaped by the template.

mod pages;
mod plots;

use jiff::{SignedDuration, Timestamp};
use maud::{DOCTYPE, Markup, html};
pub use pages::{bisection, failures, index, test};
use serde_json::json;

use super::one_line;
use crate::compare::history::History;
use crate::compare::{Cell, Standing, group_by};
use crate::model::{Attempt, Outcome, digest};

pub const ASSETS: [(&str, &str); 2] =
    [("style.css", include_str!("style.css")), ("map.js", include_str!("map.js"))];
const DAYS: i64 = 30;

/// A test's page is named by a digest, since its name may be anything.
pub fn test_page(test: &str) -> String {
    format!("tests/{}.html", digest(&test))
}

pub fn bisection_page(id: i64) -> String {
    format!("bisections/{id}.html")
}

/// `up` leads from the page to the top of the site.
fn page(title: &str, up: &str, body: Markup) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (one_line(title)) " - gpubisect" }
                link rel="stylesheet" href={ (up) "style.css" };
            }
            body {
                nav {
                    strong { "gpubisect" }
                    a href={ (up) "index.html" } { "Results" }
                    a href={ (up) "failures.html" } { "Failures" }
                }
                main { (body) }
            }
        }
    };
    markup.into_string()
}

/// One letter, which is both a style's name and a cell of the map's data.
fn code(cell: &Cell) -> &'static str {
    match (cell.standing(), cell.representative.outcome) {
        (Some(Standing::Flaky), _) => "k",
        (Some(Standing::Passing), _) => "p",
        (_, Outcome::BuildFail) => "c",
        (Some(Standing::Failing), _) => "f",
        (Some(Standing::Built), _) => "b",
        (_, Outcome::Error) => "e",
        _ => "s",
    }
}

fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(24 * 3600)
}

/// The start of the map's data, whose last night is that of `latest`.
pub fn map_start(latest: Timestamp) -> String {
    let night = |back: i64| (latest - SignedDuration::from_hours(24 * back)).strftime("%Y-%m-%d").to_string();
    format!("const NIGHTS = {};\nconst ROWS = [\n", json!((0..DAYS).rev().map(night).collect::<Vec<_>>()))
}

pub fn map_end(releases: &[String]) -> String {
    format!("];\nconst RELEASES = {};\n", json!(releases))
}

/// A test's rows of the map, one for each arch and variant.
pub fn map_rows(test: &str, history: &History, latest: Timestamp) -> String {
    let by_column = group_by(history.timeline.iter().map(|cell| cell.representative), |attempt| {
        history.column_of(attempt)
    });
    let row = |(at, column): (usize, &String)| {
        let cells = history
            .rows
            .iter()
            .filter_map(|(release, cells)| Some((release.clone(), json!(code(&cells[at]?)))));
        let nightly = by_column
            .get(column)
            .into_iter()
            .flatten()
            .copied()
            .filter(|attempt| attempt.run.command != "start");
        let days = group_by(nightly, |attempt| day(attempt.time));
        let cell_of = |attempt: &&Attempt| {
            history.timeline.iter().rev().find(|cell| cell.representative.id == attempt.id).map(code)
        };
        let worst = |day: i64| {
            days.get(&day)
                .into_iter()
                .flatten()
                .filter_map(cell_of)
                .min_by_key(|code| "fckpbes".find(code))
                .unwrap_or(" ")
        };
        let nights: String = (0..DAYS).rev().map(|back| worst(day(latest) - back)).collect();
        format!(
            "{},\n",
            json!([one_line(test), test_page(test), column, serde_json::Map::from_iter(cells), nights])
        )
    };
    history.columns.iter().enumerate().map(row).collect()
}
