//! Reads attempts, a page at a time, so that memory stays bounded and writers get their turn.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Row, params_from_iter};

use super::{OrDatabase, Store, damaged, from_json, to_json};
use crate::model::{Attempt, Context, Failure, Kernel, Outcome, Result, Run, Version, base_arch};

const PAGE: usize = 2000;
/// The caches of shared rows are emptied when one of them has this many.
const MOST_CACHED: usize = 50_000;
const MOST_KERNEL_SETS: usize = 500;

/// Which attempts are wanted. What is left empty does not narrow them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ids: Vec<i64>,
    /// The first and the last id.
    pub span: Option<(i64, i64)>,
    pub test: Option<String>,
    pub suite: Option<String>,
    pub run: Option<i64>,
    /// The uid of a bisection or a night.
    pub owner: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub only_failures: bool,
    pub with_withdrawn: bool,
    /// Names, series or ranges, with commas between them.
    pub rocm: Option<String>,
    /// Exactly this install.
    pub install: Option<String>,
    /// The start of a commit's id.
    pub commit: Option<String>,
    pub archs: Vec<String>,
    pub variants: Vec<String>,
    pub host: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Logs {
    With,
    Without,
}

fn names_release(word: &str, context: &Context) -> bool {
    let bound = |text: &str| text.parse::<Version>().ok();
    let version = context.rocm_version.as_ref();
    match word.split_once("..") {
        Some((low, high)) => {
            version.is_some_and(|version| version.within(bound(low).as_ref(), bound(high).as_ref()))
        }
        None if word == "all" => true,
        None => {
            context.rocm.as_deref().unwrap_or("none") == word
                || version.zip(bound(word)).is_some_and(|(own, wanted)| own.matches(&wanted))
        }
    }
}

impl Filter {
    pub fn admits(&self, context: &Context) -> bool {
        let arch = context.arch.as_deref().unwrap_or("none");
        self.rocm.as_ref().is_none_or(|list| list.split(',').any(|word| names_release(word.trim(), context)))
            && (self.install.is_none() || self.install == context.rocm)
            && self
                .commit
                .as_ref()
                .is_none_or(|start| context.commit.as_ref().is_some_and(|own| own.starts_with(start)))
            && (self.archs.is_empty()
                || self.archs.iter().any(|wanted| wanted == arch || wanted == base_arch(arch)))
            && (self.variants.is_empty()
                || self.variants.iter().any(|wanted| wanted == context.variant.as_deref().unwrap_or("none")))
            && self.host.as_ref().is_none_or(|host| context.host.as_ref() == Some(host))
    }

    /// Conditions on an attempt's own columns.
    fn conditions(&self) -> rusqlite::Result<(String, Vec<Value>)> {
        let millis = |time: &Timestamp| Value::from(time.as_millisecond());
        let ids = (!self.ids.is_empty()).then(|| to_json(&self.ids)).transpose()?;
        let all = [
            ("id IN (SELECT value FROM json_each(?))", ids.map(Value::from)),
            ("id <= ?", self.span.map(|(_, last)| Value::from(last))),
            ("time >= ?", self.since.as_ref().map(millis)),
            ("time < ?", self.until.as_ref().map(millis)),
            ("signature_id > ?", self.only_failures.then_some(Value::from(0))),
            ("coalesce(withdrawn, 0) <= ?", (!self.with_withdrawn).then_some(Value::from(0))),
        ];
        let (sql, values): (Vec<_>, Vec<_>) =
            all.into_iter().filter_map(|(sql, value)| Some((sql, value?))).unzip();
        Ok((sql.iter().map(|sql| format!(" AND {sql}")).collect(), values))
    }
}

/// The rows that attempts share, each read once.
#[derive(Default)]
struct Shared {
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

fn time(millis: i64) -> rusqlite::Result<Timestamp> {
    Timestamp::from_millisecond(millis).map_err(damaged)
}

fn json<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    from_json(&row.get::<_, String>(column)?)
}

impl Shared {
    fn attempt(
        &mut self,
        db: &Connection,
        row: &Row,
        filter: &Filter,
    ) -> rusqlite::Result<Option<(Attempt, Option<i64>)>> {
        let context =
            cached(db, &mut self.contexts, ("SELECT json FROM contexts WHERE id = ?", row.get(4)?), |row| {
                json(row, 0)
            })?;
        let select = "SELECT uid, command, suite, started, owner FROM runs WHERE id = ?";
        let run = cached(db, &mut self.runs, (select, row.get(1)?), |row| {
            Ok(Arc::new(Run {
                uid: row.get(0)?,
                command: row.get(1)?,
                suite: row.get(2)?,
                started: time(row.get(3)?)?,
                owner: row.get(4)?,
            }))
        })?;
        let differs =
            |wanted: &Option<String>, own: Option<&String>| wanted.is_some() && wanted.as_ref() != own;
        if !filter.admits(&context)
            || differs(&filter.suite, Some(&run.suite))
            || differs(&filter.owner, run.owner.as_ref())
        {
            return Ok(None);
        }
        let select = "SELECT name, within FROM tests WHERE id = ?";
        let (test, within) =
            cached(db, &mut self.tests, (select, row.get(3)?), |row| Ok((row.get(0)?, json(row, 1)?)))?;
        let failure = row.get::<_, Option<i64>>(6)?.map(|id| {
            cached(db, &mut self.failures, ("SELECT kind, text FROM signatures WHERE id = ?", id), |row| {
                Ok(Failure {
                    kind: row.get::<_, String>(0)?.parse().map_err(damaged)?,
                    signature: row.get(1)?,
                })
            })
        });
        if self.kernels.len() >= MOST_KERNEL_SETS {
            self.kernels.clear();
        }
        let select = "SELECT json FROM kernel_sets WHERE id = ?";
        let kernels = row
            .get::<_, Option<i64>>(12)?
            .map(|id| cached(db, &mut self.kernels, (select, id), |row| json(row, 0)));
        let scaled = |column, scale: f64| {
            Ok::<_, rusqlite::Error>(row.get::<_, Option<i64>>(column)?.map(|whole| whole as f64 / scale))
        };
        let attempt = Attempt {
            id: row.get(0)?,
            run,
            seq: row.get(2)?,
            test,
            within,
            inferred_from: None,
            context,
            outcome: *Outcome::ALL
                .get(row.get::<_, u32>(5)? as usize)
                .ok_or_else(|| damaged("an unknown outcome"))?,
            failure: failure.transpose()?,
            time: time(row.get(7)?)?,
            seconds: scaled(8, 1e6)?,
            build_seconds: scaled(9, 1e3)?,
            max_rss: row.get(10)?,
            measures: row
                .get::<_, Option<String>>(11)?
                .map(|text| from_json(&text))
                .transpose()?
                .unwrap_or_default(),
            kernels: kernels.transpose()?,
            basis: row.get(13)?,
            round: row.get(14)?,
            withdrawn: row.get(15)?,
            log: None,
        };
        Ok(Some((attempt, row.get(16)?)))
    }
}

impl Store {
    fn column<T: rusqlite::types::FromSql>(
        &self,
        select: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(select).at(&self.path)?;
        statement.query_map(values, |row| row.get(0)).and_then(Iterator::collect).at(&self.path)
    }

    /// The stretches of an index that hold the wanted attempts: a condition, and the column to page by.
    fn ranges(&self, filter: &Filter) -> Result<Vec<(String, &'static str)>> {
        let each = |column: &str, ids: Vec<i64>, order| {
            ids.into_iter().map(|id| (format!("{column} = {id}"), order)).collect()
        };
        Ok(if let Some(test) = &filter.test {
            let run = filter.run.map_or(String::new(), |run| format!("+run_id = {run} AND "));
            each(&format!("{run}test_id"), self.column("SELECT id FROM tests WHERE name = ?", [test])?, "id")
        } else if let Some(run) = filter.run {
            // The jobs of one queued run share its start.
            let select = "SELECT b.id FROM runs a, runs b WHERE a.id = ? AND (b.started, b.command, b.suite) = (a.started, a.command, a.suite) AND (b.id = a.id OR a.command != 'import')";
            each("run_id", self.column(select, [run])?, "seq")
        } else if let Some(owner) = &filter.owner {
            each("run_id", self.column("SELECT id FROM runs WHERE owner = ? ORDER BY id", [owner])?, "seq")
        } else if filter.only_failures {
            each("signature_id", self.column("SELECT id FROM signatures", [])?, "id")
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
        let mut shared = Shared::default();
        for (range, order) in self.ranges(filter)? {
            let select = format!(
                "SELECT *, {order} FROM attempts WHERE {range}{conditions} AND {order} > ? ORDER BY {order} LIMIT {PAGE}"
            );
            let mut statement = self.connection.prepare(&select).at(&self.path)?;
            let mut after = filter.span.map_or(-1, |(first, _)| first - 1);
            loop {
                let values = params_from_iter(values.iter().cloned().chain([Value::from(after)]));
                let read =
                    |row: &Row| Ok((row.get::<_, i64>(17)?, shared.attempt(&self.connection, row, filter)?));
                let page: Vec<_> =
                    statement.query_map(values, read).and_then(Iterator::collect).at(&self.path)?;
                let is_last = page.len() < PAGE;
                for (position, found) in page {
                    after = position;
                    let Some((mut attempt, log)) = found else { continue };
                    if let (Logs::With, Some(log)) = (logs, log) {
                        attempt.log = self.column("SELECT text FROM logs WHERE id = ?", [log])?.pop();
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
            .attempts(&Filter { ids: vec![id], with_withdrawn: true, ..Filter::default() }, Logs::With)?
            .pop())
    }

    pub fn test_names(&self, suite: Option<&str>) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT name FROM tests WHERE suite = coalesce(?, suite) ORDER BY name", [suite])
    }

    pub fn suite_names(&self) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT suite FROM runs ORDER BY suite", [])
    }

    pub fn contexts(&self) -> Result<Vec<Context>> {
        let texts: Vec<String> = self.column("SELECT json FROM contexts", [])?;
        texts.iter().map(|text| from_json(text)).collect::<rusqlite::Result<_>>().at(&self.path)
    }

    /// The number of the latest run that was no bisection's.
    pub fn latest_run(&self, suite: Option<&str>) -> Result<Option<i64>> {
        let select = "SELECT id FROM runs WHERE suite = coalesce(?, suite) AND command != 'start' ORDER BY id DESC LIMIT 1";
        Ok(self.column(select, [suite])?.pop())
    }

    pub fn latest_time(&self) -> Result<Option<Timestamp>> {
        let millis: Vec<i64> = self.column("SELECT started FROM runs ORDER BY started DESC LIMIT 1", [])?;
        millis.first().copied().map(time).transpose().at(&self.path)
    }

    /// A run's number in this database.
    pub fn run_number(&self, uid: &str) -> Result<Option<i64>> {
        self.connection
            .query_row("SELECT id FROM runs WHERE uid = ?", [uid], |row| row.get(0))
            .optional()
            .at(&self.path)
    }

    /// The uid, suite and start of each night whose news was told, the latest first.
    pub fn nights(&self) -> Result<Vec<(String, String, Timestamp)>> {
        let mut statement =
            self.connection.prepare("SELECT * FROM nights ORDER BY started DESC").at(&self.path)?;
        let read = |row: &Row| Ok((row.get(0)?, row.get(1)?, time(row.get(2)?)?));
        statement.query_map([], read).and_then(Iterator::collect).at(&self.path)
    }
}
