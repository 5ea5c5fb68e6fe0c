//! The heat map's data, which `map.js` draws.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{code, test_page};
use crate::compare::history::History;
use crate::query::RECENT_DAYS;
use crate::report::one_line;

/// The cells' letters, the one that needs most attention first.
const BY_GRAVITY: &str = "fckpbes ";

fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(24 * 3600)
}

/// The start of the data, whose last night is that of `latest`.
pub fn start(latest: Timestamp) -> String {
    let night = |back: i64| {
        (latest - SignedDuration::from_hours(24 * back))
            .strftime("%Y-%m-%d")
            .to_string()
    };
    format!(
        "const NIGHTS = {};\nconst ROWS = [\n",
        json!((0..RECENT_DAYS).rev().map(night).collect::<Vec<_>>())
    )
}

pub fn end(releases: &[String]) -> String {
    format!("];\nconst RELEASES = {};\n", json!(releases))
}

/// A test's rows, one for each arch and variant.
pub fn rows(suite: &str, test: &str, history: &History, latest: Timestamp) -> String {
    let mut nights = vec![[" "; RECENT_DAYS as usize]; history.columns.len()];
    for cell in history
        .timeline
        .iter()
        .filter(|cell| !cell.representative.run.is_bisection())
    {
        let position = RECENT_DAYS - 1 - (day(latest) - day(cell.representative.time));
        let name = history.column_of(cell.representative);
        let column = history.columns.iter().position(|column| *column == name);
        let night =
            column.and_then(|column| nights[column].get_mut(usize::try_from(position).ok()?));
        if let Some(worst) =
            night.filter(|worst| BY_GRAVITY.find(code(cell)) < BY_GRAVITY.find(**worst))
        {
            *worst = code(cell);
        }
    }
    let row = |(at, column): (usize, &String)| {
        let cells = history
            .rows
            .iter()
            .filter_map(|row| Some((row.release.clone(), json!(code(&row.cells[at]?)))));
        let row = json!({
            "test": one_line(test),
            "suite": one_line(suite),
            "page": test_page(suite, test),
            "target": column,
            "releases": serde_json::Map::from_iter(cells),
            "nights": nights[at].concat(),
        });
        format!("{row},\n")
    };
    history.columns.iter().enumerate().map(row).collect()
}
