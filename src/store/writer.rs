//! One transaction's changes. An attempt is known by its run's uid and its place in that run, so adding
//! one twice changes nothing.

use std::sync::Arc;

use camino::Utf8Path;
use jiff::Timestamp;
use rusqlite::{
    CachedStatement, OptionalExtension, Params, Transaction, TransactionBehavior, params,
};

use super::bisection_forms::StoredBisection;
use super::context::Context;
use super::database::{Database, OrDatabase};
use super::forms::StoredContext;
use super::secrecy::{stored_log, stored_text, to_json};
use crate::model::{Attempt, Bisection, Failure, Kernel, Result, Run, digest};

const ADD_ATTEMPT: &str = "INSERT OR IGNORE INTO attempts (
        run_id, seq, test_id, context_id, outcome, signature_id, time, micros, build_millis,
        max_rss_kib, measures, kernels_id, basis, round, withdrawn, log_id, series_id)
    VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";

/// A value that attempts share, with the id of its row.
struct Known<T> {
    value: T,
    id: i64,
}

pub struct Writer<'a> {
    transaction: Transaction<'a>,
    path: &'a Utf8Path,
    // Every attempt needs these statements, and looking them up each time costs a tenth of an import.
    find_test: CachedStatement<'a>,
    add_test: CachedStatement<'a>,
    add_attempt: CachedStatement<'a>,
    // The other fields remember the latest attempt's rows, since the next attempt most likely shares them.
    was_new_test: bool,
    run: Option<Known<Arc<Run>>>,
    context: Option<Known<Context>>,
    /// The latest series, known by the ids of the run and the context that led to it.
    series: Option<Known<[i64; 2]>>,
    kernels: Option<Known<Arc<Vec<Kernel>>>>,
}

impl<'a> Writer<'a> {
    pub(super) fn begin(database: &'a Database) -> Result<Self> {
        let Database {
            connection, path, ..
        } = database;
        let prepare = |sql| connection.prepare_cached(sql).at(path);
        Ok(Self {
            transaction: Transaction::new_unchecked(connection, TransactionBehavior::Immediate)
                .at(path)?,
            path,
            find_test: prepare("SELECT id FROM tests WHERE name = ? AND suite = ?")?,
            add_test: prepare("INSERT OR IGNORE INTO tests (name, suite) VALUES (?, ?)")?,
            add_attempt: prepare(ADD_ATTEMPT)?,
            was_new_test: false,
            run: None,
            context: None,
            series: None,
            kernels: None,
        })
    }

    pub(super) fn commit(self) -> Result<()> {
        self.transaction.commit().at(self.path)
    }

    /// Stores an attempt and gives it its id. Says whether it is new.
    pub fn add(&mut self, attempt: &mut Attempt) -> Result<bool> {
        self.insert(attempt).at(self.path)
    }

    /// Stores a bisection and gives it its id, unless a later state of it is stored already.
    pub fn save(&mut self, bisection: &mut Bisection) -> Result<()> {
        let upsert = "INSERT INTO bisections (uid, suite, updated, json) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET updated = max(updated, ?3), json = iif(?3 > updated, ?4, json)
            RETURNING id";
        let json = to_json(&StoredBisection::from(bisection.clone())).at(self.path)?;
        let updated = bisection.updated.as_millisecond();
        let values = params![bisection.uid, bisection.suite, updated, json];
        bisection.id = self.id(upsert, values).at(self.path)?;
        Ok(())
    }

    pub fn add_night(&mut self, uid: &str, suite: &str, started: Timestamp) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO nights VALUES (?, ?, ?)";
        self.execute(insert, params![uid, suite, started.as_millisecond()])
    }

    pub fn add_undelivered_news(&mut self, suite: &str, json: &str) -> Result<()> {
        let insert = "INSERT INTO undelivered_news (suite, json) VALUES (?, ?)";
        self.execute(insert, [suite, json])
    }

    pub fn remove_undelivered_news(&mut self, id: i64) -> Result<()> {
        self.execute("DELETE FROM undelivered_news WHERE id = ?", [id])
    }

    /// `stamp` is the time in milliseconds, negated where the attempts are restored.
    pub(super) fn stamp_withdrawn(&mut self, ids: &[i64], stamp: i64) -> Result<()> {
        for &id in ids {
            self.execute(
                "UPDATE attempts SET withdrawn = ? WHERE id = ?",
                [stamp, id],
            )?;
        }
        Ok(())
    }

    fn execute(&self, sql: &str, values: impl Params) -> Result<()> {
        let mut statement = self.transaction.prepare_cached(sql).at(self.path)?;
        statement.execute(values).map(drop).at(self.path)
    }

    /// The id that a statement selects or returns.
    fn id(&self, sql: &str, values: impl Params) -> rusqlite::Result<i64> {
        let mut statement = self.transaction.prepare_cached(sql)?;
        statement.query_row(values, |row| row.get(0))
    }

    /// The id of the row that `select` finds by `key`. If there is none, `insert` adds one with `values`.
    fn find_or_create<P: Params>(
        &self,
        select: &str,
        key: impl Params,
        insert: &str,
        values: impl FnOnce() -> rusqlite::Result<P>,
    ) -> rusqlite::Result<i64> {
        if let Some(id) = self.id(select, key).optional()? {
            return Ok(id);
        }
        self.transaction.prepare_cached(insert)?.insert(values()?)
    }

    /// The row of a value that is stored only once, as JSON under its digest.
    fn json_id(&self, table: &str, value: &impl serde::Serialize) -> rusqlite::Result<i64> {
        let key = digest(value);
        let select = format!("SELECT id FROM {table} WHERE digest = ?");
        let insert = format!("INSERT INTO {table} (digest, json) VALUES (?, ?)");
        self.find_or_create(&select, [&key], &insert, || Ok((&key, to_json(value)?)))
    }

    fn run_id(&mut self, run: &Arc<Run>) -> rusqlite::Result<i64> {
        if let Some(latest) = &self.run
            && latest.value.uid == run.uid
        {
            return Ok(latest.id);
        }
        let select = "SELECT id FROM runs WHERE uid = ?";
        let insert =
            "INSERT INTO runs (uid, command, suite, started, owner) VALUES (?, ?, ?, ?, ?)";
        let started = run.started.as_millisecond();
        let values = (&run.uid, &run.command, &run.suite, started, &run.owner);
        let id = self.find_or_create(select, [&run.uid], insert, || Ok(values))?;
        let value = run.clone();
        self.run = Some(Known { value, id });
        Ok(id)
    }

    /// New tests come many in a row, and so do known ones. So after a new test this tries to insert
    /// first, and after a known one it looks first.
    fn find_or_add_test(&mut self, key: [&str; 2]) -> rusqlite::Result<i64> {
        let mut find = || self.find_test.query_row(key, |row| row.get(0));
        if !self.was_new_test
            && let Some(id) = find().optional()?
        {
            return Ok(id);
        }
        self.was_new_test = self.add_test.execute(key)? == 1;
        if self.was_new_test {
            return Ok(self.transaction.last_insert_rowid());
        }
        find()
    }

    fn test_id(&mut self, attempt: &Attempt) -> rusqlite::Result<i64> {
        let id = self.find_or_add_test([&stored_text(&attempt.test), &attempt.run.suite])?;
        if !attempt.within.is_empty() {
            let update = "UPDATE tests SET within = ? WHERE id = ?";
            let values = params![to_json(&attempt.within)?, id];
            self.transaction.execute(update, values)?;
        }
        Ok(id)
    }

    fn context_id(&mut self, attempt: &Attempt) -> rusqlite::Result<i64> {
        let value = Context {
            configuration: attempt.configuration.clone(),
            conditions: attempt.conditions.clone(),
        };
        if let Some(latest) = &self.context
            && latest.value == value
        {
            return Ok(latest.id);
        }
        let stored = StoredContext::new(&value.configuration, &value.conditions);
        let id = self.json_id("contexts", &stored)?;
        self.context = Some(Known { value, id });
        Ok(id)
    }

    /// The series under which the index holds an attempt. Attempts that say less of the present
    /// than a run of the branch's tip get series of their own, so that they never crowd its results
    /// out of the newest.
    fn series_id(
        &mut self,
        attempt: &Attempt,
        run_id: i64,
        context_id: i64,
    ) -> rusqlite::Result<i64> {
        let value = [run_id, context_id];
        if let Some(latest) = &self.series
            && latest.value == value
        {
            return Ok(latest.id);
        }
        let configuration = &attempt.configuration;
        let key = digest(&(
            configuration.series(),
            configuration.platform,
            configuration.is_mixed(),
            configuration.dirty,
            attempt.run.is_bisection(),
            attempt.conditions.branch_place.map(|place| place.on_branch),
        ));
        let select = "SELECT id FROM series WHERE digest = ?";
        let insert = "INSERT INTO series (digest) VALUES (?)";
        let id = self.find_or_create(select, [&key], insert, || Ok([&key]))?;
        self.series = Some(Known { value, id });
        Ok(id)
    }

    fn kernels_id(&mut self, kernels: &Arc<Vec<Kernel>>) -> rusqlite::Result<i64> {
        if let Some(latest) = &self.kernels
            && Arc::ptr_eq(&latest.value, kernels)
        {
            return Ok(latest.id);
        }
        let id = self.json_id("kernel_sets", kernels)?;
        let value = kernels.clone();
        self.kernels = Some(Known { value, id });
        Ok(id)
    }

    fn signature_id(&self, failure: &Failure) -> rusqlite::Result<i64> {
        let text = stored_log(&failure.signature);
        let key = [&*text, failure.kind.word()];
        let select = "SELECT id FROM signatures WHERE text = ? AND kind = ?";
        let insert = "INSERT INTO signatures (text, kind) VALUES (?, ?)";
        self.find_or_create(select, key, insert, || Ok(key))
    }

    fn log_id(&self, attempt: &Attempt) -> rusqlite::Result<Option<i64>> {
        let Some(log) = attempt.log.as_ref().filter(|log| !log.is_empty()) else {
            return Ok(None);
        };
        let log = &*stored_log(log);
        let upsert = "INSERT INTO logs (digest, used, text) VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET used = max(used, excluded.used) RETURNING id";
        let used = attempt.time.as_millisecond();
        self.id(upsert, params![digest(&log), used, log]).map(Some)
    }

    fn insert(&mut self, attempt: &mut Attempt) -> rusqlite::Result<bool> {
        let run_id = self.run_id(&attempt.run)?;
        let test_id = self.test_id(attempt)?;
        let context_id = self.context_id(attempt)?;
        let series_id = self.series_id(attempt, run_id, context_id)?;
        let log_id = self.log_id(attempt)?;
        let kernels = attempt.kernels.as_ref();
        let kernels_id = kernels
            .map(|kernels| self.kernels_id(kernels))
            .transpose()?;
        let failure = attempt.failure.as_ref();
        let signature_id = failure
            .map(|failure| self.signature_id(failure))
            .transpose()?;
        let has_measures = !attempt.measures.is_empty();
        let measures = has_measures
            .then(|| to_json(&attempt.measures))
            .transpose()?;
        let micros = attempt
            .seconds
            .map(|seconds| (seconds * 1e6).round() as i64);
        let build_millis = attempt
            .build_seconds
            .map(|seconds| (seconds * 1e3).round() as i64);
        let added = self.add_attempt.execute(params![
            run_id,
            attempt.seq,
            test_id,
            context_id,
            attempt.outcome as i64,
            signature_id,
            attempt.time.as_millisecond(),
            micros,
            build_millis,
            attempt.max_rss,
            measures,
            kernels_id,
            attempt.evidence_key,
            attempt.round,
            attempt.withdrawn,
            log_id,
            series_id,
        ])?;
        if added == 1 {
            attempt.id = self.transaction.last_insert_rowid();
            return Ok(true);
        }
        // The attempt is known. Whichever database withdrew or restored it last has the say.
        let update = "UPDATE attempts SET log_id = coalesce(?1, log_id),
                withdrawn = iif(abs(?2) > abs(coalesce(withdrawn, 0)), ?2, withdrawn)
            WHERE run_id = ?3 AND seq = ?4 RETURNING id";
        attempt.id = self.id(
            update,
            params![log_id, attempt.withdrawn, run_id, attempt.seq],
        )?;
        Ok(false)
    }
}
