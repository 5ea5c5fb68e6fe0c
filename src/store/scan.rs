//! Reads attempts a page at a time, so that memory stays bounded and writers get their turn.

use std::cell::RefCell;

use itertools::Itertools;
use rusqlite::types::Value;
use rusqlite::{Row, params_from_iter};

use super::database::{Database, OrDatabase};
use super::filter::Filter;
use super::rows::{Columns, Shared};
use super::secrecy::stored_text;
use crate::model::{Attempt, Result};

/// How many rows are read under one lock.
const PAGE: usize = 2000;

/// Whether attempts are read with their logs.
#[derive(Clone, Copy, PartialEq)]
pub enum Logs {
    With,
    Without,
}

/// A stretch of one index of `attempts`.
struct IndexRange {
    condition: String,
    /// The column by which the index goes on within that stretch.
    order: &'static str,
}

impl IndexRange {
    fn each_of(column: &str, ids: Vec<i64>, order: &'static str) -> Vec<Self> {
        let range = |id| Self {
            condition: format!("{column} = {id}"),
            order,
        };
        ids.into_iter().map(range).collect()
    }

    /// The ranges that hold all the wanted attempts, in the narrowest index that the filter allows.
    fn holding(database: &Database, filter: &Filter) -> Result<Vec<Self>> {
        if let Some(test) = &filter.test {
            // A name with a secret in it is stored hidden, but an earlier release stored it as it was.
            let select = "SELECT id FROM attempts
                WHERE test_id IN (SELECT id FROM tests WHERE name IN (?, ?)) ORDER BY test_id, id";
            let ids: Vec<i64> = database.column(select, [test, &*stored_text(test)])?;
            // The index of tests is not in the order of ids, so each page is named by the ids in it.
            let range = |ids: &[i64]| {
                let mut condition = format!("id IN ({})", ids.iter().join(","));
                if let Some(run) = filter.run {
                    // The plus sign keeps SQLite from choosing the index of runs.
                    condition += &format!(" AND +run_id = {run}");
                }
                Self {
                    condition,
                    order: "id",
                }
            };
            return Ok(ids.chunks(PAGE - 1).map(range).collect());
        }
        if let Some(run) = filter.run {
            // Each job of a queued run has a row of its own, and they all share the run's start.
            let select = "SELECT b.id FROM runs a, runs b WHERE a.id = ?
                AND (b.started, b.command, b.suite) = (a.started, a.command, a.suite)
                AND (b.id = a.id OR a.command != 'import')";
            return Ok(Self::each_of(
                "run_id",
                database.column(select, [run])?,
                "seq",
            ));
        }
        if let Some(owner) = &filter.owner {
            let select = "SELECT id FROM runs WHERE owner = ? ORDER BY id";
            return Ok(Self::each_of(
                "run_id",
                database.column(select, [owner])?,
                "seq",
            ));
        }
        if filter.only_failures {
            let signatures = database.column("SELECT id FROM signatures", [])?;
            return Ok(Self::each_of("signature_id", signatures, "id"));
        }
        Ok(vec![Self {
            condition: "true".into(),
            order: "id",
        }])
    }
}

/// One row of a page.
struct Entry {
    /// Its value in the column that the pages go by.
    position: i64,
    /// `None` if the filter turns it down.
    attempt: Option<Attempt>,
    log_id: Option<i64>,
}

/// Hands over each wanted attempt. Neither the database nor `shared` is held while `take` runs.
pub fn each(
    database: &Database,
    shared: &RefCell<Shared>,
    filter: &Filter,
    logs: Logs,
    take: &mut dyn FnMut(Attempt) -> Result<()>,
) -> Result<()> {
    let path = &database.path;
    let narrowing = filter.narrowing().at(path)?;
    for IndexRange { condition, order } in IndexRange::holding(database, filter)? {
        let select = format!(
            "SELECT *, {order} AS position FROM attempts WHERE {condition}{} AND {order} > ?
            ORDER BY {order} LIMIT {PAGE}",
            narrowing.sql
        );
        let statement = database.connection.prepare_cached(&select).at(path)?;
        let columns = Columns::of(&statement).at(path)?;
        drop(statement);
        let read = |row: &Row| {
            Ok(Entry {
                position: row.get(columns.position)?,
                attempt: shared
                    .borrow_mut()
                    .attempt(database, row, &columns, filter)?,
                log_id: row.get(columns.log_id)?,
            })
        };
        let mut last_position = filter.span.map_or(-1, |(first, _)| first - 1);
        loop {
            let values = narrowing.values.iter().cloned();
            let values = params_from_iter(values.chain([Value::from(last_position)]));
            let page = database.rows(&select, values, read)?;
            let is_last_page = page.len() < PAGE;
            for entry in page {
                last_position = entry.position;
                let Some(mut attempt) = entry.attempt else {
                    continue;
                };
                if logs == Logs::With
                    && let Some(id) = entry.log_id
                {
                    let text = database.value("SELECT text FROM logs WHERE id = ?", [id])?;
                    attempt.log = text.map(|text| database.markers.text(text));
                }
                if let Some(known) = &filter.known {
                    known.mark(&mut attempt);
                }
                take(attempt)?;
            }
            if is_last_page {
                break;
            }
        }
    }
    Ok(())
}
