//! Brings a database's tables up to date. Each released format is one file in `db/`.

use rusqlite::{Transaction, TransactionBehavior};

use super::database::{Database, OrDatabase};
use crate::model::{Error, Result};

/// Each runs once, in order. The database's `user_version` counts those that have.
const MIGRATIONS: [&str; 4] = [
    include_str!("../../db/0001_initial.sql"),
    include_str!("../../db/0002_platforms_and_causes.sql"),
    include_str!("../../db/0003_axes_and_news.sql"),
    include_str!("../../db/0004_run_rules.sql"),
];
/// The letters "gpub", by which SQLite's header says whose file it is.
const APPLICATION_ID: i64 = 0x6770_7562;

/// Runs the migrations that a database has not had.
pub fn update(database: &Database) -> Result<()> {
    let format = format_of(database)?;
    // Reading results needs only the first migration, so a released database that may not be written
    // is read as it is.
    if format == MIGRATIONS.len() || (format > 0 && check_writable(database).is_err()) {
        return Ok(());
    }
    let Database {
        connection, path, ..
    } = database;
    connection
        .execute_batch("PRAGMA auto_vacuum = INCREMENTAL")
        .at(path)?;
    let transaction =
        Transaction::new_unchecked(connection, TransactionBehavior::Immediate).at(path)?;
    // The format is read again, since another process may have migrated the file while we waited.
    for migration in &MIGRATIONS[format_of(database)?..] {
        transaction.execute_batch(migration).at(path)?;
    }
    let header = format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}",
        MIGRATIONS.len()
    );
    transaction.execute_batch(&header).at(path)?;
    transaction.commit().at(path)
}

/// Fails if the database cannot be written. It finds that out by beginning a change and taking it
/// back.
pub fn check_writable(database: &Database) -> Result<()> {
    let change = format!("BEGIN IMMEDIATE; PRAGMA application_id = {APPLICATION_ID}; ROLLBACK");
    database
        .connection
        .execute_batch(&change)
        .at(&database.path)
}

/// What a database says of itself.
struct Header {
    format: u32,
    application: i64,
    is_empty: bool,
}

/// How many migrations have run. Refuses a database that is newer, or another program's.
fn format_of(database: &Database) -> Result<usize> {
    let path = &database.path;
    // One statement reads all three, so that no other process can change the file between them.
    let select = "SELECT (SELECT * FROM pragma_user_version) AS format,
        (SELECT * FROM pragma_application_id) AS application, count(*) = 0 AS is_empty
        FROM sqlite_schema";
    let read = |row: &rusqlite::Row| {
        Ok(Header {
            format: row.get("format")?,
            application: row.get("application")?,
            is_empty: row.get("is_empty")?,
        })
    };
    let header = database.connection.query_row(select, [], read).at(path)?;
    let format = header.format as usize;
    if format > MIGRATIONS.len() {
        return Err(Error::input(format!(
            "{path} has format {format}, which is newer than this gpubisect reads"
        ))
        .hint("upgrade gpubisect, or name another database with --db; this one is untouched"));
    }
    if header.application != APPLICATION_ID && !header.is_empty {
        return Err(
            Error::input(format!("{path} is another program's database"))
                .hint("check --db and GPUBISECT_DB"),
        );
    }
    Ok(format)
}
