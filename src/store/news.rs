//! The news of nights, from when it is known until the `notify` command has taken it.

use rusqlite::Row;

use super::{OrDatabase, Store, Writer};
use crate::model::Result;

pub struct UndeliveredNews {
    pub id: i64,
    pub json: String,
}

impl Writer<'_> {
    pub fn add_undelivered_news(&mut self, suite: &str, json: &str) -> Result<()> {
        let insert = "INSERT INTO undelivered_news (suite, json) VALUES (?, ?)";
        let inserted = self.transaction.execute(insert, [suite, json]);
        inserted.map(drop).at(self.path)
    }

    pub fn remove_undelivered_news(&mut self, id: i64) -> Result<()> {
        let delete = "DELETE FROM undelivered_news WHERE id = ?";
        let deleted = self.transaction.execute(delete, [id]);
        deleted.map(drop).at(self.path)
    }
}

impl Store {
    /// The oldest first.
    pub fn undelivered_news(&self, suite: &str) -> Result<Vec<UndeliveredNews>> {
        let select = "SELECT id, json FROM undelivered_news WHERE suite = ? ORDER BY id";
        let mut statement = self.connection.prepare(select).at(&self.path)?;
        let read = |row: &Row| {
            Ok(UndeliveredNews {
                id: row.get("id")?,
                json: row.get("json")?,
            })
        };
        statement
            .query_map([suite], read)
            .and_then(Iterator::collect)
            .at(&self.path)
    }
}
