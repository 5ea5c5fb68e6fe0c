//! The results database. Homes on clusters are on network file systems, where SQLite's WAL is
//! unsafe; so it uses a rollback journal, a busy timeout and short transactions.

mod bisection_forms;
mod bisections;
mod filter;
mod forms;
mod news;
mod read;
mod recent;
mod rows;
mod secrecy;
#[cfg(test)]
mod tests;
mod upkeep;
mod write;

use std::cell::RefCell;
use std::time::Duration;

pub use bisection_forms::StoredBisection;
pub use bisections::revealed;
use camino::{Utf8Path, Utf8PathBuf};
pub use filter::Filter;
pub use forms::{StoredAttempt, StoredContext};
pub use read::Logs;
pub use recent::Recent;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use secrecy::Markers;
pub use upkeep::unsafe_mount;
pub use write::Writer;

use crate::model::{Error, OrUnfit, Result};

/// Each runs once, in order. `user_version` counts those that have.
const MIGRATIONS: [&str; 3] = [
    include_str!("../../db/0001_initial.sql"),
    include_str!("../../db/0002_platforms_and_causes.sql"),
    include_str!("../../db/0003_undelivered_news.sql"),
];
/// "gpub".
const APPLICATION_ID: i64 = 0x6770_7562;
const PATIENCE: Duration = Duration::from_secs(300);
/// For each connection. The system caches the file too, so more only adds to a command's memory.
const PAGE_CACHE_KIB: i64 = 8 * 1024;
/// An import changes pages all over each index, and one that the cache drops is written again and again.
const IMPORT_PAGE_CACHE_KIB: i64 = 40 * 1024;

pub struct Store {
    connection: Connection,
    shared: RefCell<rows::Shared>,
    markers: Markers,
    pub path: Utf8PathBuf,
}

/// Turns SQLite's errors into ones that name the file and the cure.
trait OrDatabase<T> {
    fn at(self, path: &Utf8Path) -> Result<T>;
}

impl<T> OrDatabase<T> for rusqlite::Result<T> {
    fn at(self, path: &Utf8Path) -> Result<T> {
        self.map_err(|cause| {
            let error = Error::unfit(format!("cannot use the database {}: {cause}", path));
            match cause.sqlite_error_code() {
                Some(ErrorCode::NotADatabase) => {
                    Error::input(error.message).hint("check --db and GPUBISECT_DB")
                }
                Some(ErrorCode::DatabaseCorrupt) => {
                    error.hint("restore a copy, or salvage it: sqlite3 OLD .recover | sqlite3 NEW")
                }
                Some(ErrorCode::DiskFull) => {
                    error.hint("free some space, as with `gpubisect gc`; stored results are safe")
                }
                Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => {
                    error.hint("it and its folder must be writable; --db names another")
                }
                Some(ErrorCode::DatabaseBusy) => {
                    error.hint("another program has held it for five minutes")
                }
                _ => error,
            }
        })
    }
}

impl Store {
    /// Opens a database to write in, creating it if need be. What is read from it has its secrets revealed.
    pub fn open(path: &Utf8Path) -> Result<Self> {
        Self::open_file(path, Markers::Revealed)
    }

    fn open_file(path: &Utf8Path, markers: Markers) -> Result<Self> {
        if let Some(folder) = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
        {
            std::fs::create_dir_all(folder).or_unfit("create", folder)?;
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Self::prepare(
            Connection::open_with_flags(path, flags).at(path)?,
            path,
            markers,
        )
    }

    /// Opens a database to look at. One that is not there reads as empty, and is not created.
    pub fn open_existing(path: &Utf8Path) -> Result<Self> {
        if path.exists() {
            Self::open_file(path, Markers::Kept)
        } else {
            Self::prepare(Connection::open_in_memory().at(path)?, path, Markers::Kept)
        }
    }

    fn prepare(connection: Connection, path: &Utf8Path, markers: Markers) -> Result<Self> {
        connection.busy_timeout(PATIENCE).at(path)?;
        connection.set_prepared_statement_cache_capacity(64);
        let mut store = Self {
            connection,
            shared: RefCell::new(rows::Shared::new(markers)),
            markers,
            path: path.to_path_buf(),
        };
        let pending = pending(&store.connection, path)?;
        // Reading results needs none of the later migrations, so a released database that may not be written still reads.
        let may_stay = pending > 0 && pending < MIGRATIONS.len() && store.check_writable().is_err();
        if pending > 0 && !may_stay {
            store.migrate()?;
        }
        store
            .connection
            .pragma_update(None, "cache_size", -PAGE_CACHE_KIB)
            .at(path)?;
        // The writer takes each reference from the row itself, so checking it again only slows imports.
        store
            .connection
            .execute_batch("PRAGMA foreign_keys = OFF")
            .at(path)?;
        Ok(store)
    }

    /// Lets this connection spend more memory, to add many attempts quickly.
    pub fn prepare_for_import(&self) -> Result<()> {
        self.connection
            .pragma_update(None, "cache_size", -IMPORT_PAGE_CACHE_KIB)
            .at(&self.path)
    }

    fn migrate(&mut self) -> Result<()> {
        let path = &self.path;
        self.connection
            .execute_batch("PRAGMA auto_vacuum = INCREMENTAL")
            .at(path)?;
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .at(path)?;
        // Another process may have migrated it while we waited.
        for migration in &MIGRATIONS[MIGRATIONS.len() - pending(&transaction, path)?..] {
            transaction.execute_batch(migration).at(path)?;
        }
        transaction
            .pragma_update(None, "application_id", APPLICATION_ID)
            .at(path)?;
        transaction
            .pragma_update(None, "user_version", MIGRATIONS.len() as i64)
            .at(path)?;
        transaction.commit().at(path)
    }

    /// Fails now if it would fail after hours of building.
    pub fn check_writable(&self) -> Result<()> {
        let change = format!("BEGIN IMMEDIATE; PRAGMA application_id = {APPLICATION_ID}; ROLLBACK");
        self.connection.execute_batch(&change).at(&self.path)
    }
}

/// How many migrations have yet to run. Refuses a database that is newer, or another program's.
fn pending(connection: &Connection, path: &Utf8Path) -> Result<usize> {
    let query = "SELECT (SELECT * FROM pragma_user_version) AS version,
        (SELECT * FROM pragma_application_id) AS application, count(*) AS tables
        FROM sqlite_schema";
    let (version, application, tables): (u32, i64, i64) = connection
        .query_row(query, [], |row| {
            Ok((
                row.get("version")?,
                row.get("application")?,
                row.get("tables")?,
            ))
        })
        .at(path)?;
    let pending = MIGRATIONS
        .len()
        .checked_sub(version as usize)
        .ok_or_else(|| {
            Error::input(format!(
                "{} has format {version}, which is newer than this gpubisect reads",
                path
            ))
            .hint("upgrade gpubisect, or name another database with --db; this one is untouched")
        })?;
    if application != APPLICATION_ID && tables > 0 {
        return Err(
            Error::input(format!("{} is another program's database", path))
                .hint("check --db and GPUBISECT_DB"),
        );
    }
    Ok(pending)
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> rusqlite::Result<T> {
    serde_json::from_str(text).map_err(damaged)
}

fn damaged(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into())
}
