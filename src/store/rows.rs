//! From a row of `attempts` to an attempt, with what it refers to.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use strum::VariantArray;

use super::{Filter, damaged, from_json};
use crate::model::{Attempt, Context, Failure, Kernel, Outcome, Run};

/// The caches of shared rows are emptied when one of them has this many.
const MOST_CACHED: usize = 50_000;
const MOST_KERNEL_SETS: usize = 500;

/// The rows that attempts share, each read once.
#[derive(Default)]
pub struct Shared {
    runs: HashMap<i64, Arc<Run>>,
    tests: HashMap<i64, (String, Vec<String>)>,
    contexts: HashMap<i64, Arc<Context>>,
    failures: HashMap<i64, Failure>,
    kernels: HashMap<i64, Arc<Vec<Kernel>>>,
}

fn cached<T: Clone>(
    connection: &Connection,
    cache: &mut HashMap<i64, T>,
    (select, id): (&str, i64),
    read: impl FnOnce(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    if let Some(value) = cache.get(&id) {
        return Ok(value.clone());
    }
    if cache.len() >= MOST_CACHED {
        cache.clear();
    }
    let value = connection.prepare_cached(select)?.query_row([id], read)?;
    cache.insert(id, value.clone());
    Ok(value)
}

pub fn time(millis: i64) -> rusqlite::Result<Timestamp> {
    Timestamp::from_millisecond(millis).map_err(damaged)
}

fn json<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    from_json(&row.get::<_, String>(column)?)
}

impl Shared {
    fn context(&mut self, db: &Connection, id: i64) -> rusqlite::Result<Arc<Context>> {
        cached(db, &mut self.contexts, ("SELECT json FROM contexts WHERE id = ?", id), |row| json(row, 0))
    }

    fn run(&mut self, db: &Connection, id: i64) -> rusqlite::Result<Arc<Run>> {
        let select = "SELECT uid, command, suite, started, owner FROM runs WHERE id = ?";
        cached(db, &mut self.runs, (select, id), |row| {
            Ok(Arc::new(Run {
                uid: row.get(0)?,
                command: row.get(1)?,
                suite: row.get(2)?,
                started: time(row.get(3)?)?,
                owner: row.get(4)?,
            }))
        })
    }

    fn test(&mut self, db: &Connection, id: i64) -> rusqlite::Result<(String, Vec<String>)> {
        let select = "SELECT name, within FROM tests WHERE id = ?";
        cached(db, &mut self.tests, (select, id), |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    fn failure(&mut self, db: &Connection, id: i64) -> rusqlite::Result<Failure> {
        cached(db, &mut self.failures, ("SELECT kind, text FROM signatures WHERE id = ?", id), |row| {
            Ok(Failure { kind: row.get::<_, String>(0)?.parse().map_err(damaged)?, signature: row.get(1)? })
        })
    }

    fn kernels(&mut self, db: &Connection, id: i64) -> rusqlite::Result<Arc<Vec<Kernel>>> {
        if self.kernels.len() >= MOST_KERNEL_SETS {
            self.kernels.clear();
        }
        cached(db, &mut self.kernels, ("SELECT json FROM kernel_sets WHERE id = ?", id), |row| json(row, 0))
    }

    /// The attempt in a row and the id of its log, unless the filter turns down its run or context.
    pub fn attempt(
        &mut self,
        db: &Connection,
        row: &Row,
        filter: &Filter,
    ) -> rusqlite::Result<Option<(Attempt, Option<i64>)>> {
        let (run, context) = (self.run(db, row.get(1)?)?, self.context(db, row.get(4)?)?);
        if !filter.admits(&context) || !filter.admits_run(&run) {
            return Ok(None);
        }
        let (test, within) = self.test(db, row.get(3)?)?;
        let number = |column| row.get::<_, Option<i64>>(column);
        let outcome = Outcome::VARIANTS.get(row.get::<_, u32>(5)? as usize);
        let measures = row.get::<_, Option<String>>(11)?.map(|text| from_json(&text));
        let attempt = Attempt {
            id: row.get(0)?,
            run,
            seq: row.get(2)?,
            test,
            within,
            inferred_from: None,
            context,
            outcome: *outcome.ok_or_else(|| damaged("an unknown outcome"))?,
            failure: number(6)?.map(|id| self.failure(db, id)).transpose()?,
            time: time(row.get(7)?)?,
            seconds: number(8)?.map(|micros| micros as f64 / 1e6),
            build_seconds: number(9)?.map(|millis| millis as f64 / 1e3),
            max_rss: number(10)?,
            measures: measures.transpose()?.unwrap_or_default(),
            kernels: number(12)?.map(|id| self.kernels(db, id)).transpose()?,
            basis: number(13)?,
            round: number(14)?,
            withdrawn: number(15)?,
            log: None,
        };
        Ok(Some((attempt, number(16)?)))
    }
}
