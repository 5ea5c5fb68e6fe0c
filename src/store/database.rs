//! One connection to SQLite, whose errors name the file and the cure.

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, Params, Row};
use serde::de::DeserializeOwned;

use super::secrecy::Markers;
use crate::model::{Error, Result};

pub struct Database {
    pub connection: Connection,
    pub path: Utf8PathBuf,
    /// Whether the secrets in what is read are put back.
    pub markers: Markers,
}

impl Database {
    /// What `read` makes of each row of a query.
    pub fn rows<T>(
        &self,
        select: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(select).at(&self.path)?;
        let rows = statement.query_map(values, read).at(&self.path)?;
        rows.collect::<rusqlite::Result<_>>().at(&self.path)
    }

    /// The values of a query that has one column.
    pub fn column<T: FromSql>(&self, select: &str, values: impl Params) -> Result<Vec<T>> {
        self.rows(select, values, |row| row.get(0))
    }

    /// The value of a query that has one column and at most one row.
    pub fn value<T: FromSql>(&self, select: &str, values: impl Params) -> Result<Option<T>> {
        Ok(self.column(select, values)?.pop())
    }

    /// The value in a column of JSON.
    pub fn json<T: DeserializeOwned>(&self, row: &Row, column: &str) -> rusqlite::Result<T> {
        from_json(&self.markers.json(row.get(column)?))
    }
}

/// Turns SQLite's errors into ones that name the file and the cure.
pub trait OrDatabase<T> {
    fn at(self, path: &Utf8Path) -> Result<T>;
}

impl<T> OrDatabase<T> for rusqlite::Result<T> {
    fn at(self, path: &Utf8Path) -> Result<T> {
        self.map_err(|cause| explain(&cause, path))
    }
}

fn explain(cause: &rusqlite::Error, path: &Utf8Path) -> Error {
    let message = format!("cannot use the database {path}: {cause}");
    let cure = match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => {
            return Error::input(message).hint("check --db and GPUBISECT_DB");
        }
        Some(ErrorCode::DatabaseCorrupt) => {
            "restore a copy, or salvage it: sqlite3 OLD .recover | sqlite3 NEW"
        }
        Some(ErrorCode::DiskFull) => {
            "free some space, as with `gpubisect gc`; stored results are safe"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => {
            "it and its folder must be writable; --db names another"
        }
        Some(ErrorCode::DatabaseBusy) => "another program has held it for five minutes",
        _ => return Error::unfit(message),
    };
    Error::unfit(message).hint(cure)
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> rusqlite::Result<T> {
    serde_json::from_str(text).map_err(damaged)
}

/// Every time is stored as milliseconds since 1970.
pub fn time(millis: i64) -> rusqlite::Result<Timestamp> {
    Timestamp::from_millisecond(millis).map_err(damaged)
}

/// The error for a stored value that no release could have written.
pub fn damaged(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into())
}
