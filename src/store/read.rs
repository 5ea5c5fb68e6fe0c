//! Reads attempts, a page at a time, so that memory stays bounded and writers get their turn.

use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{OptionalExtension, Row, params_from_iter};

use super::rows::{Columns, time};
use super::secrecy::stored_text;
use super::{Filter, OrDatabase, Store, StoredContext, from_json};
use crate::model::{Attempt, Conditions, Configuration, Result, Toolchain};

const PAGE: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Logs {
    With,
    Without,
}

/// A night whose news was told.
pub struct Night {
    pub uid: String,
    pub suite: String,
    pub started: Timestamp,
}

impl Store {
    /// The values of a query that has one column.
    fn column<T: rusqlite::types::FromSql>(
        &self,
        select: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(select).at(&self.path)?;
        statement
            .query_map(values, |row| row.get(0))
            .and_then(Iterator::collect)
            .at(&self.path)
    }

    /// The stretches of an index that hold the wanted attempts: a condition, and the column to page by.
    fn ranges(&self, filter: &Filter) -> Result<Vec<(String, &'static str)>> {
        let each = |column: &str, ids: Vec<i64>, order| {
            ids.into_iter()
                .map(|id| (format!("{column} = {id}"), order))
                .collect()
        };
        Ok(if let Some(test) = &filter.test {
            let run = filter
                .run
                .map_or(String::new(), |run| format!("+run_id = {run} AND "));
            each(
                &format!("{run}test_id"),
                // A release before this one stored the name as it was.
                self.column(
                    "SELECT id FROM tests WHERE name IN (?, ?)",
                    [test, &*stored_text(test)],
                )?,
                "id",
            )
        } else if let Some(run) = filter.run {
            // The jobs of one queued run share its start.
            let select = "SELECT b.id FROM runs a, runs b WHERE a.id = ?
                AND (b.started, b.command, b.suite) = (a.started, a.command, a.suite)
                AND (b.id = a.id OR a.command != 'import')";
            each("run_id", self.column(select, [run])?, "seq")
        } else if let Some(owner) = &filter.owner {
            each(
                "run_id",
                self.column("SELECT id FROM runs WHERE owner = ? ORDER BY id", [owner])?,
                "seq",
            )
        } else if filter.only_failures {
            each(
                "signature_id",
                self.column("SELECT id FROM signatures", [])?,
                "id",
            )
        } else {
            vec![("true".into(), "id")]
        })
    }

    /// Hands over each wanted attempt. No lock is held while `take` runs.
    pub fn each(
        &self,
        filter: &Filter,
        logs: Logs,
        mut take: impl FnMut(Attempt) -> Result<()>,
    ) -> Result<()> {
        let (conditions, values) = filter.conditions().at(&self.path)?;

        for (range, order) in self.ranges(filter)? {
            let select = format!(
                "SELECT *, {order} AS position FROM attempts WHERE {range}{conditions} AND {order} > ?
                ORDER BY {order} LIMIT {PAGE}"
            );
            let mut statement = self.connection.prepare_cached(&select).at(&self.path)?;
            let columns = Columns::of(&statement).at(&self.path)?;
            let mut after = filter.span.map_or(-1, |(first, _)| first - 1);
            loop {
                let values = params_from_iter(values.iter().cloned().chain([Value::from(after)]));
                let read = |row: &Row| {
                    let found = self.shared.borrow_mut().attempt(
                        &self.connection,
                        row,
                        &columns,
                        filter,
                    )?;
                    Ok((row.get::<_, i64>(columns.position)?, found))
                };
                let page: Vec<_> = statement
                    .query_map(values, read)
                    .and_then(Iterator::collect)
                    .at(&self.path)?;
                let is_last = page.len() < PAGE;
                for (position, found) in page {
                    after = position;
                    let Some((mut attempt, log)) = found else {
                        continue;
                    };
                    if let (Logs::With, Some(log)) = (logs, log) {
                        attempt.log = self
                            .column("SELECT text FROM logs WHERE id = ?", [log])?
                            .pop()
                            .map(|text| self.markers.text(text));
                    }
                    take(attempt)?;
                }
                if is_last {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The wanted attempts, oldest first.
    pub fn attempts(&self, filter: &Filter, logs: Logs) -> Result<Vec<Attempt>> {
        let mut attempts = Vec::new();
        self.each(filter, logs, |attempt| {
            attempts.push(attempt);
            Ok(())
        })?;
        attempts.sort_by_key(|attempt| (attempt.time, attempt.id));
        Ok(attempts)
    }

    pub fn attempt(&self, id: i64) -> Result<Option<Attempt>> {
        Ok(self
            .attempts(
                &Filter {
                    ids: vec![id],
                    ..Filter::everything()
                },
                Logs::With,
            )?
            .pop())
    }

    pub fn test_names(&self, suite: Option<&str>) -> Result<Vec<String>> {
        self.column(
            "SELECT DISTINCT name FROM tests WHERE suite = coalesce(?, suite) ORDER BY name",
            [suite],
        )
    }

    pub fn has_test(&self, name: &str, suite: Option<&str>) -> Result<bool> {
        let select = "SELECT id FROM tests WHERE name = ? AND suite = coalesce(?, suite)";
        Ok(!self.column::<i64>(select, (name, suite))?.is_empty())
    }

    pub fn suite_names(&self) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT suite FROM runs ORDER BY suite", [])
    }

    /// Every configuration that has a result, once for each set of conditions that it ran in.
    pub fn contexts(&self) -> Result<Vec<(Configuration, Conditions)>> {
        let texts: Vec<String> = self.column("SELECT json FROM contexts", [])?;
        let read = |text: &String| from_json(text).map(StoredContext::into_parts);
        texts
            .iter()
            .map(read)
            .collect::<rusqlite::Result<_>>()
            .at(&self.path)
    }

    /// The releases that have results, oldest first.
    pub fn releases(&self) -> Result<Vec<Toolchain>> {
        let toolchains = self
            .contexts()?
            .into_iter()
            .map(|(configuration, _)| configuration.toolchain);
        Ok(toolchains
            .filter(|toolchain| toolchain.overlays.is_empty())
            .sorted()
            .dedup()
            .collect())
    }

    /// The id of the attempt that was stored last.
    pub fn last_id(&self) -> Result<i64> {
        Ok(self
            .column("SELECT coalesce(max(id), 0) FROM attempts", [])?
            .pop()
            .unwrap_or(0))
    }

    /// The number of the latest run that was no bisection's.
    pub fn latest_run(&self, suite: Option<&str>) -> Result<Option<i64>> {
        let select = "SELECT id FROM runs WHERE suite = coalesce(?, suite) AND command != 'start'
            ORDER BY id DESC LIMIT 1";
        Ok(self.column(select, [suite])?.pop())
    }

    pub fn latest_time(&self) -> Result<Option<Timestamp>> {
        let millis: Vec<i64> =
            self.column("SELECT started FROM runs ORDER BY started DESC LIMIT 1", [])?;
        millis.first().copied().map(time).transpose().at(&self.path)
    }

    /// A run's number in this database.
    pub fn run_number(&self, uid: &str) -> Result<Option<i64>> {
        self.connection
            .query_row("SELECT id FROM runs WHERE uid = ?", [uid], |row| {
                row.get("id")
            })
            .optional()
            .at(&self.path)
    }

    /// The latest first.
    pub fn nights(&self) -> Result<Vec<Night>> {
        let mut statement = self
            .connection
            .prepare("SELECT * FROM nights ORDER BY started DESC")
            .at(&self.path)?;
        let read = |row: &Row| {
            Ok(Night {
                uid: row.get("uid")?,
                suite: row.get("suite")?,
                started: time(row.get("started")?)?,
            })
        };
        statement
            .query_map([], read)
            .and_then(Iterator::collect)
            .at(&self.path)
    }
}
