//! The results database. A [`Store`] reads it, and lends a [`Writer`] for each transaction.
//!
//! Homes on clusters are on network file systems, where SQLite's WAL is unsafe. So the database uses a
//! rollback journal, a busy timeout and short transactions.

mod bisection_forms;
mod context;
mod database;
mod filter;
mod forms;
mod mounts;
mod recent;
mod revealed;
mod rows;
mod scan;
mod schema;
mod secrecy;
#[cfg(test)]
mod tests;
mod writer;

use std::cell::RefCell;
use std::time::Duration;

use camino::Utf8Path;
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, ToSql};

pub use bisection_forms::StoredBisection;
use context::Context;
use database::{Database, OrDatabase, time};
pub use filter::Filter;
pub use forms::{StoredAttempt, StoredContext};
pub use mounts::unsafe_mount;
pub use recent::Recent;
pub use revealed::revealed;
use rows::Shared;
pub use scan::Logs;
use secrecy::{Markers, to_json};
pub use writer::Writer;

use crate::model::{Attempt, Bisection, OrUnfit, Result, Toolchain};

/// How long to wait for another program that holds the database.
const PATIENCE: Duration = Duration::from_secs(300);
/// The size of each connection's cache. The system caches the file too, so a larger one only adds
/// to a command's memory.
const PAGE_CACHE_KIB: i64 = 8 * 1024;
/// An import gets a larger cache. It changes pages all over each index, and a page that the cache
/// drops is written again and again.
const IMPORT_PAGE_CACHE_KIB: i64 = 40 * 1024;

/// A night that ran to its end.
pub struct Night {
    pub uid: String,
    pub suite: String,
    pub started: Timestamp,
}

/// The news of a night that the `notify` command has not taken yet.
pub struct UndeliveredNews {
    pub id: i64,
    pub json: String,
}

pub struct TrimmedLogs {
    pub count: usize,
    pub bytes: u64,
}

pub struct Store {
    database: Database,
    shared: RefCell<Shared>,
}

impl Store {
    /// Opens a database to write in, creating it if need be. What is read from it has its secrets revealed.
    pub fn open(path: &Utf8Path) -> Result<Self> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).or_unfit("create", folder)?;
        }
        Self::open_file(path, Markers::Revealed)
    }

    /// Opens a database to look at. One that is not there reads as empty, and is not created.
    pub fn open_existing(path: &Utf8Path) -> Result<Self> {
        if path.exists() {
            return Self::open_file(path, Markers::Kept);
        }
        Self::of(Connection::open_in_memory().at(path)?, path, Markers::Kept)
    }

    fn open_file(path: &Utf8Path, markers: Markers) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).at(path)?;
        Self::of(connection, path, markers)
    }

    fn of(connection: Connection, path: &Utf8Path, markers: Markers) -> Result<Self> {
        connection.busy_timeout(PATIENCE).at(path)?;
        connection.set_prepared_statement_cache_capacity(64);
        let database = Database {
            connection,
            path: path.to_path_buf(),
            markers,
        };
        schema::update(&database)?;
        let store = Self {
            database,
            shared: RefCell::default(),
        };
        store.set_pragma("cache_size", -PAGE_CACHE_KIB)?;
        // The writer takes each reference from the row itself, so checking it again only slows imports.
        store.set_pragma("foreign_keys", 0)?;
        Ok(store)
    }

    fn set_pragma(&self, name: &str, value: i64) -> Result<()> {
        let connection = &self.database.connection;
        connection.pragma_update(None, name, value).at(self.path())
    }

    pub fn path(&self) -> &Utf8Path {
        &self.database.path
    }

    /// Lets this connection spend more memory, to add many attempts quickly.
    pub fn prepare_for_import(&self) -> Result<()> {
        self.set_pragma("cache_size", -IMPORT_PAGE_CACHE_KIB)
    }

    /// Fails if the database cannot be written, so that a command learns of that before hours of
    /// building.
    pub fn check_writable(&self) -> Result<()> {
        schema::check_writable(&self.database)
    }

    /// What SQLite finds wrong with the file, if anything.
    pub fn damage(&self) -> Result<Option<String>> {
        let verdict: Option<String> = self.database.value("PRAGMA quick_check(1)", [])?;
        Ok(verdict.filter(|verdict| verdict != "ok"))
    }

    /// Runs `write` in one transaction, so that all that it does is kept, or none of it.
    pub fn write<T>(&self, write: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let mut writer = Writer::begin(&self.database)?;
        let value = write(&mut writer)?;
        writer.commit()?;
        Ok(value)
    }

    /// Hands over each wanted attempt. No lock is held while `take` runs.
    pub fn each(
        &self,
        filter: &Filter,
        logs: Logs,
        mut take: impl FnMut(Attempt) -> Result<()>,
    ) -> Result<()> {
        scan::each(&self.database, &self.shared, filter, logs, &mut take)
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

    /// One attempt, with its log.
    pub fn attempt(&self, id: i64) -> Result<Option<Attempt>> {
        let filter = Filter {
            ids: vec![id],
            ..Filter::everything()
        };
        Ok(self.attempts(&filter, Logs::With)?.pop())
    }

    /// For each of `tests`, which are sorted: its attempts since `cutoff`, and its newest in each series.
    pub fn recent(
        &self,
        tests: &[String],
        filter: &Filter,
        cutoff: Timestamp,
    ) -> Result<Vec<Recent>> {
        let shared = &mut self.shared.borrow_mut();
        recent::pick(&self.database, shared, tests, filter, cutoff)
    }

    /// Withdraws the wanted attempts, or restores them. Gives how many that changed.
    pub fn set_withdrawn(&self, filter: &Filter, withdrawn: bool) -> Result<usize> {
        let filter = filter.with_all_stored();
        let mut ids = Vec::new();
        self.each(&filter, Logs::Without, |attempt| {
            if attempt.is_withdrawn() != withdrawn {
                ids.push(attempt.id);
            }
            Ok(())
        })?;
        let now = Timestamp::now().as_millisecond();
        let stamp = if withdrawn { now } else { -now };
        self.write(|writer| writer.stamp_withdrawn(&ids, stamp))?;
        Ok(ids.len())
    }

    /// Drops the least recently used logs, until the rest have at most `budget` bytes.
    pub fn trim_logs(&self, budget: u64) -> Result<TrimmedLogs> {
        let delete = "DELETE FROM logs WHERE id IN (
                SELECT id FROM (
                    SELECT id, sum(octet_length(text)) OVER (ORDER BY used DESC, id DESC) AS total
                    FROM logs)
                WHERE total > ?)
            RETURNING octet_length(text)";
        let budget = i64::try_from(budget).unwrap_or(i64::MAX);
        let sizes: Vec<u32> = self.database.column(delete, [budget])?;
        self.database
            .rows("PRAGMA incremental_vacuum", [], |_| Ok(()))?;
        Ok(TrimmedLogs {
            count: sizes.len(),
            bytes: sizes.into_iter().map(u64::from).sum(),
        })
    }

    pub fn test_names(&self, suite: Option<&str>) -> Result<Vec<String>> {
        let select =
            "SELECT DISTINCT name FROM tests WHERE suite = coalesce(?, suite) ORDER BY name";
        self.database.column(select, [suite])
    }

    pub fn has_test(&self, name: &str, suite: Option<&str>) -> Result<bool> {
        let select = "SELECT id FROM tests WHERE name = ? AND suite = coalesce(?, suite)";
        Ok(self.database.value::<i64>(select, (name, suite))?.is_some())
    }

    pub fn suite_names(&self) -> Result<Vec<String>> {
        let select = "SELECT DISTINCT suite FROM runs ORDER BY suite";
        self.database.column(select, [])
    }

    /// Every configuration that has a result, once for each set of conditions that it ran in.
    pub fn contexts(&self) -> Result<Vec<Context>> {
        let read = |row: &rusqlite::Row| Context::read(&self.database, row);
        self.database.rows("SELECT json FROM contexts", [], read)
    }

    /// The releases that have results, oldest first.
    pub fn releases(&self) -> Result<Vec<Toolchain>> {
        let contexts = self.contexts()?;
        let toolchains = contexts
            .iter()
            .map(|context| &context.configuration.toolchain);
        let unmixed = toolchains.filter(|toolchain| toolchain.overlays.is_empty());
        Ok(unmixed.sorted().dedup().cloned().collect())
    }

    /// The number of the latest run that was no bisection's.
    pub fn latest_run(&self, suite: Option<&str>) -> Result<Option<i64>> {
        let select = "SELECT id FROM runs WHERE suite = coalesce(?, suite) AND command != 'start'
            ORDER BY id DESC LIMIT 1";
        self.database.value(select, [suite])
    }

    /// When the latest run started.
    pub fn latest_time(&self) -> Result<Option<Timestamp>> {
        let select = "SELECT started FROM runs ORDER BY started DESC LIMIT 1";
        let times = self.database.rows(select, [], |row| time(row.get(0)?))?;
        Ok(times.first().copied())
    }

    /// A run's number in this database.
    pub fn run_number(&self, uid: &str) -> Result<Option<i64>> {
        self.database
            .value("SELECT id FROM runs WHERE uid = ?", [uid])
    }

    /// The nights that ran to their end, the latest first.
    pub fn nights(&self) -> Result<Vec<Night>> {
        let select = "SELECT uid, suite, started FROM nights ORDER BY started DESC";
        self.database.rows(select, [], |row| {
            Ok(Night {
                uid: row.get("uid")?,
                suite: row.get("suite")?,
                started: time(row.get("started")?)?,
            })
        })
    }

    /// A suite's news that is still to be delivered, the oldest first.
    pub fn undelivered_news(&self, suite: &str) -> Result<Vec<UndeliveredNews>> {
        let select = "SELECT id, json FROM undelivered_news WHERE suite = ? ORDER BY id";
        self.database.rows(select, [suite], |row| {
            Ok(UndeliveredNews {
                id: row.get("id")?,
                json: row.get("json")?,
            })
        })
    }

    /// One bisection, or all, oldest first.
    pub fn bisections(&self, id: Option<i64>) -> Result<Vec<Bisection>> {
        self.bisections_where("id = coalesce(?, id)", id)
    }

    /// The bisections that hunted a test.
    pub fn bisections_of(&self, test: &str) -> Result<Vec<Bisection>> {
        // Looking for the name in the text first spares parsing every other bisection.
        let quoted = to_json(&test).at(self.path())?;
        let mut found = self.bisections_where("instr(json, ?)", quoted)?;
        found.retain(|bisection| bisection.tests.iter().any(|hunted| hunted == test));
        Ok(found)
    }

    fn bisections_where(&self, condition: &str, value: impl ToSql) -> Result<Vec<Bisection>> {
        let select = format!("SELECT id, json FROM bisections WHERE {condition} ORDER BY id");
        self.database.rows(&select, [value], |row| {
            let stored: StoredBisection = self.database.json(row, "json")?;
            Ok(Bisection {
                id: row.get("id")?,
                ..stored.into()
            })
        })
    }
}
