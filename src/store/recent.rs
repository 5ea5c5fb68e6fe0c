//! Picks the attempts that tell how every test stands. An index holds each test's attempts by series and
//! time, so the cost does not grow with the past.

use jiff::Timestamp;

use super::database::{Database, OrDatabase};
use super::filter::Filter;
use super::rows::Shared;
use crate::model::Result;

/// However old they are, this many of a test's newest attempts in each series are picked.
const NEWEST_KEPT: usize = 30;

/// What was picked of one test of one suite.
pub struct Recent {
    pub suite: String,
    pub test: String,
    pub ids: Vec<i64>,
    /// Whether it has older attempts besides.
    pub has_older: bool,
}

struct Picker<'a> {
    database: &'a Database,
    shared: &'a mut Shared,
    filter: &'a Filter,
    cutoff: i64,
}

impl Picker<'_> {
    fn pick_of_test(&mut self, test_id: i64, recent: &mut Recent) -> rusqlite::Result<()> {
        let select = "SELECT min(series_id) FROM attempts WHERE test_id = ? AND series_id > ?";
        let mut next_series = self.database.connection.prepare_cached(select)?;
        let mut series_id = i64::MIN;
        while let Some(next) = next_series.query_row([test_id, series_id], |row| row.get(0))? {
            series_id = next;
            self.pick_of_series(test_id, series_id, recent)?;
        }
        Ok(())
    }

    /// Reads the index alone, from the newest attempt backwards.
    fn pick_of_series(
        &mut self,
        test_id: i64,
        series_id: i64,
        recent: &mut Recent,
    ) -> rusqlite::Result<()> {
        let select = "SELECT id, time, context_id, withdrawn FROM attempts
            WHERE test_id = ? AND series_id = ? AND time >= ? AND time < ? ORDER BY time DESC";
        let since = self
            .filter
            .since
            .map_or(i64::MIN, Timestamp::as_millisecond);
        let until = self
            .filter
            .until
            .map_or(i64::MAX, Timestamp::as_millisecond);
        let mut statement = self.database.connection.prepare_cached(select)?;
        let mut rows = statement.query([test_id, series_id, since, until])?;
        let mut picked = 0;
        while let Some(row) = rows.next()? {
            let id = row.get(0)?;
            let time: i64 = row.get(1)?;
            let context_id = row.get(2)?;
            let withdrawn: Option<i64> = row.get(3)?;
            // A negative time says that the attempt was restored.
            let is_withdrawn = withdrawn.is_some_and(|when| when > 0);
            let context = self.shared.context(self.database, context_id)?;
            if !self.filter.admits_context(&context) || is_withdrawn {
                continue;
            }
            if picked >= NEWEST_KEPT && time < self.cutoff {
                recent.has_older = true;
                break;
            }
            recent.ids.push(id);
            picked += 1;
        }
        Ok(())
    }
}

/// Picks the attempts of each of `tests` since `cutoff`, and its newest in each series. `tests`
/// must be sorted. A test is given once for each suite in which it has attempts.
pub fn pick(
    database: &Database,
    shared: &mut Shared,
    tests: &[String],
    filter: &Filter,
    cutoff: Timestamp,
) -> Result<Vec<Recent>> {
    let select =
        "SELECT id, suite, name FROM tests WHERE suite = coalesce(?, suite) ORDER BY name, suite";
    let stored = database.rows(select, [&filter.suite], |row| {
        let recent = Recent {
            suite: row.get("suite")?,
            test: row.get("name")?,
            ids: Vec::new(),
            has_older: false,
        };
        Ok((row.get::<_, i64>("id")?, recent))
    })?;
    // A database of an earlier format that may not be written lacks the index, and is read whole.
    let has_series = database
        .connection
        .column_exists(None, "attempts", "series_id");
    let has_series = has_series.at(&database.path)?;
    let mut picker = Picker {
        database,
        shared,
        filter,
        cutoff: cutoff.as_millisecond(),
    };
    let mut picks = Vec::new();
    for (test_id, mut recent) in stored {
        if tests.binary_search(&recent.test).is_err() {
            continue;
        }
        if has_series {
            let picked = picker.pick_of_test(test_id, &mut recent);
            picked.at(&database.path)?;
        } else {
            recent.ids = database.column("SELECT id FROM attempts WHERE test_id = ?", [test_id])?;
        }
        if !recent.ids.is_empty() {
            picks.push(recent);
        }
    }
    Ok(picks)
}
