//! The heat map's data, which `map.js` draws.

use jiff::Timestamp;
use serde_json::json;

use super::frame::{code, test_page};
use crate::compare::history::History;
use crate::query::{RECENT_DAYS, days_before};
use crate::report::one_line;

/// The cells' letters, the one that needs most attention first.
const BY_GRAVITY: &str = "fcknphbes ";

/// The number of days since 1970.
fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(24 * 3600)
}

/// The start of the data, whose last night is that of `latest`.
pub fn start(latest: Timestamp) -> String {
    let night = |back: i64| days_before(latest, back).strftime("%Y-%m-%d").to_string();
    format!(
        "const NIGHTS = {};\nconst ROWS = [\n",
        json!((0..RECENT_DAYS).rev().map(night).collect::<Vec<_>>())
    )
}

/// The end of the data, after the last of its [`rows`].
pub fn end(releases: &[String]) -> String {
    format!("];\nconst RELEASES = {};\n", json!(releases))
}

/// For each column of a history, a letter for each recent night: that of the night's gravest result.
fn nights(history: &History, latest: Timestamp) -> Vec<[&'static str; RECENT_DAYS as usize]> {
    let mut nights = vec![[" "; RECENT_DAYS as usize]; history.columns.len()];
    for cell in &history.timeline {
        let attempt = cell.representative;
        let nights_ago = day(latest) - day(attempt.time);
        if attempt.run.is_bisection() || !(0..RECENT_DAYS).contains(&nights_ago) {
            continue;
        }
        let name = history.column_of(attempt);
        let Some(column) = history.columns.iter().position(|column| *column == name) else {
            continue;
        };
        let gravest = &mut nights[column][(RECENT_DAYS - 1 - nights_ago) as usize];
        if BY_GRAVITY.find(code(cell)) < BY_GRAVITY.find(*gravest) {
            *gravest = code(cell);
        }
    }
    nights
}

/// A test's rows, one for each target.
pub fn rows(suite: &str, test: &str, history: &History, latest: Timestamp) -> String {
    let nights = nights(history, latest);
    let mut text = String::new();
    for (index, target) in history.columns.iter().enumerate() {
        let mut releases = serde_json::Map::new();
        for row in &history.rows {
            if let Some(cell) = &row.cells[index] {
                releases.insert(row.release.clone(), code(cell).into());
            }
        }
        let row = json!({
            "test": one_line(test),
            "suite": one_line(suite),
            "page": test_page(suite, test),
            "target": one_line(target),
            "releases": releases,
            "nights": nights[index].concat(),
        });
        text += &format!("{row},\n");
    }
    text
}
