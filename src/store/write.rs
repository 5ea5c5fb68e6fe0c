//! Adds attempts. An attempt is known by its run's uid and its place in it, so adding one twice
//! changes nothing.

use std::sync::Arc;

use camino::Utf8Path;
use rusqlite::{
    CachedStatement, OptionalExtension, Params, Transaction, TransactionBehavior, params,
};

use super::secrecy::{stored_log, stored_text, to_json};
use super::{OrDatabase, Store, StoredContext};
use crate::model::{Attempt, Conditions, Configuration, Kernel, Result, Run, digest};

pub struct Writer<'a> {
    pub(super) transaction: Transaction<'a>,
    pub(super) path: &'a Utf8Path,
    /// Those that every attempt needs. Looking them up each time costs a tenth of an import.
    find_test: CachedStatement<'a>,
    add_test: CachedStatement<'a>,
    add_attempt: CachedStatement<'a>,
    /// These are of the latest attempt, which the next is most likely to resemble.
    was_new_test: bool,
    run: Option<(Arc<Run>, i64)>,
    context: Option<(Arc<Configuration>, Arc<Conditions>, i64)>,
    kernels: Option<(Arc<Vec<Kernel>>, i64)>,
}

impl Store {
    /// All that `write` does is kept, or none of it.
    pub fn write<T>(&self, write: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)
                .at(&self.path)?;
        let prepare = |sql| self.connection.prepare_cached(sql).at(&self.path);
        let mut writer = Writer {
            transaction,
            path: &self.path,
            find_test: prepare("SELECT id FROM tests WHERE name = ? AND suite = ?")?,
            add_test: prepare("INSERT OR IGNORE INTO tests (name, suite) VALUES (?, ?)")?,
            add_attempt: prepare(
                "INSERT OR IGNORE INTO attempts (run_id, seq, test_id, context_id, outcome, signature_id, time,
                     micros, build_millis, max_rss_kib, measures, kernels_id, basis, round, withdrawn, log_id)
                 VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
            )?,
            was_new_test: false,
            run: None,
            context: None, kernels: None,
        };
        let value = write(&mut writer)?;
        writer.transaction.commit().at(&self.path)?;
        Ok(value)
    }
}

impl Writer<'_> {
    /// Stores an attempt and gives it its id. Says whether it is new.
    pub fn add(&mut self, attempt: &mut Attempt) -> Result<bool> {
        self.insert(attempt).at(self.path)
    }

    pub fn add_night(&mut self, uid: &str, suite: &str, started: jiff::Timestamp) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO nights VALUES (?, ?, ?)";
        self.transaction
            .execute(insert, params![uid, suite, started.as_millisecond()])
            .map(drop)
            .at(self.path)
    }

    fn id(&self, select: &str, key: impl Params) -> rusqlite::Result<Option<i64>> {
        self.transaction
            .prepare_cached(select)?
            .query_row(key, |row| row.get(0))
            .optional()
    }

    fn create(&self, insert: &str, values: impl Params) -> rusqlite::Result<i64> {
        self.transaction.prepare_cached(insert)?.insert(values)
    }

    /// The row of a value that is stored once, as JSON.
    fn shared(&self, table: &str, value: &impl serde::Serialize) -> rusqlite::Result<i64> {
        let key = digest(value);
        match self.id(&format!("SELECT id FROM {table} WHERE digest = ?"), [&key])? {
            Some(id) => Ok(id),
            None => self.create(
                &format!("INSERT INTO {table} (digest, json) VALUES (?, ?)"),
                [key, to_json(value)?],
            ),
        }
    }

    fn run_id(&mut self, attempt: &Attempt) -> rusqlite::Result<i64> {
        let run = &attempt.run;
        if let Some((_, id)) = self
            .run
            .as_ref()
            .filter(|(latest, _)| latest.uid == run.uid)
        {
            return Ok(*id);
        }
        let values = params![
            run.uid,
            run.command,
            run.suite,
            run.started.as_millisecond(),
            run.owner
        ];
        let create = || {
            self.create(
                "INSERT INTO runs (uid, command, suite, started, owner) VALUES (?, ?, ?, ?, ?)",
                values,
            )
        };
        let id = self
            .id("SELECT id FROM runs WHERE uid = ?", [&run.uid])?
            .map_or_else(create, Ok)?;
        self.run = Some((run.clone(), id));
        Ok(id)
    }

    fn test_id(&mut self, attempt: &Attempt) -> rusqlite::Result<i64> {
        let name = stored_text(&attempt.test);
        let key = [&*name, &attempt.run.suite];
        let mut find = || self.find_test.query_row(key, |row| row.get(0));
        let known = if self.was_new_test {
            None
        } else {
            find().optional()?
        };
        self.was_new_test = known.is_none() && self.add_test.execute(key)? == 1;
        let id = if self.was_new_test {
            self.transaction.last_insert_rowid()
        } else {
            known.map_or_else(find, Ok)?
        };
        if !attempt.within.is_empty() {
            self.transaction.execute(
                "UPDATE tests SET within = ? WHERE id = ?",
                params![to_json(&attempt.within)?, id],
            )?;
        }
        Ok(id)
    }

    fn context_id(&mut self, attempt: &Attempt) -> rusqlite::Result<i64> {
        if let Some((configuration, conditions, id)) = &self.context
            && *configuration == attempt.configuration
            && *conditions == attempt.conditions
        {
            return Ok(*id);
        }
        let id = self.shared(
            "contexts",
            &StoredContext::new(&attempt.configuration, &attempt.conditions),
        )?;
        self.context = Some((
            attempt.configuration.clone(),
            attempt.conditions.clone(),
            id,
        ));
        Ok(id)
    }

    fn kernels_id(&mut self, kernels: &Arc<Vec<Kernel>>) -> rusqlite::Result<i64> {
        if let Some((_, id)) = self
            .kernels
            .as_ref()
            .filter(|(latest, _)| Arc::ptr_eq(latest, kernels))
        {
            return Ok(*id);
        }
        let id = self.shared("kernel_sets", kernels)?;
        self.kernels = Some((kernels.clone(), id));
        Ok(id)
    }

    fn log_id(&self, attempt: &Attempt) -> rusqlite::Result<Option<i64>> {
        let Some(log) = attempt.log.as_ref().filter(|log| !log.is_empty()) else {
            return Ok(None);
        };
        let log = &*stored_log(log);
        let upsert = "INSERT INTO logs (digest, used, text) VALUES (?, ?, ?)
                      ON CONFLICT DO UPDATE SET used = max(used, excluded.used) RETURNING id";
        self.id(
            upsert,
            params![digest(&log), attempt.time.as_millisecond(), log],
        )
    }

    fn insert(&mut self, attempt: &mut Attempt) -> rusqlite::Result<bool> {
        let run = self.run_id(attempt)?;
        let (test, log) = (self.test_id(attempt)?, self.log_id(attempt)?);
        let context = self.context_id(attempt)?;
        let kernels = attempt
            .kernels
            .as_ref()
            .map(|kernels| self.kernels_id(kernels))
            .transpose()?;
        let signature = attempt.failure.as_ref().map(|failure| {
            let text = stored_log(&failure.signature);
            let key = [&*text, failure.kind.word()];
            let create = || self.create("INSERT INTO signatures (text, kind) VALUES (?, ?)", key);
            self.id("SELECT id FROM signatures WHERE text = ? AND kind = ?", key)?
                .map_or_else(create, Ok)
        });
        let values = params![
            run,
            attempt.seq,
            test,
            context,
            attempt.outcome as i64,
            signature.transpose()?,
            attempt.time.as_millisecond(),
            attempt
                .seconds
                .map(|seconds| (seconds * 1e6).round() as i64),
            attempt
                .build_seconds
                .map(|seconds| (seconds * 1e3).round() as i64),
            attempt.max_rss,
            (!attempt.measures.is_empty())
                .then(|| to_json(&attempt.measures))
                .transpose()?,
            kernels,
            attempt.evidence_key,
            attempt.round,
            attempt.withdrawn,
            log,
        ];
        if self.add_attempt.execute(values)? == 1 {
            attempt.id = self.transaction.last_insert_rowid();
            return Ok(true);
        }
        // Whichever database withdrew or restored it last has the say.
        let update = "UPDATE attempts SET log_id = coalesce(?1, log_id),
                      withdrawn = iif(abs(?2) > abs(coalesce(withdrawn, 0)), ?2, withdrawn)
                      WHERE run_id = ?3 AND seq = ?4 RETURNING id";
        attempt.id = self
            .id(update, params![log, attempt.withdrawn, run, attempt.seq])?
            .unwrap_or(0);
        Ok(false)
    }
}
