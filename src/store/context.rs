//! One row of `contexts`.

use std::sync::Arc;

use rusqlite::Row;

use super::database::Database;
use super::forms::StoredContext;
use crate::model::{Conditions, Configuration};

/// A configuration, and the conditions that it ran in.
#[derive(Clone, PartialEq)]
pub struct Context {
    pub configuration: Arc<Configuration>,
    pub conditions: Arc<Conditions>,
}

impl Context {
    /// From a row of `contexts`.
    pub(super) fn read(database: &Database, row: &Row) -> rusqlite::Result<Self> {
        let stored: StoredContext = database.json(row, "json")?;
        let (configuration, conditions) = stored.into_parts();
        Ok(Self {
            configuration: Arc::new(configuration),
            conditions: Arc::new(conditions),
        })
    }
}
