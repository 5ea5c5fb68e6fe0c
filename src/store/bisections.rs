//! Bisections, finished or not. Their attempts are stored like any others.

use rusqlite::{Row, params};

use super::{OrDatabase, Store, StoredBisection, Writer, from_json, to_json};
use crate::model::{Bisection, Result};

impl Writer<'_> {
    /// Stores a bisection and gives it its id, unless a later state of it is stored already.
    pub fn save(&mut self, bisection: &mut Bisection) -> Result<()> {
        let upsert =
            "INSERT INTO bisections (uid, suite, updated, json) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
                      SET updated = max(updated, ?3), json = iif(?3 > updated, ?4, json) RETURNING id";
        let json = to_json(&StoredBisection::from(bisection.clone())).at(self.path)?;
        let values = params![
            bisection.uid,
            bisection.suite,
            bisection.updated.as_millisecond(),
            json
        ];
        bisection.id = self
            .transaction
            .query_row(upsert, values, |row| row.get("id"))
            .at(self.path)?;
        Ok(())
    }
}

impl Store {
    /// One bisection, or all, oldest first.
    pub fn bisections(&self, id: Option<i64>) -> Result<Vec<Bisection>> {
        self.bisections_where("id = coalesce(?, id)", id)
    }

    /// Those that hunted a test.
    pub fn bisections_of(&self, test: &str) -> Result<Vec<Bisection>> {
        let mut found = self.bisections_where("instr(json, ?)", to_json(&test).at(&self.path)?)?;
        found.retain(|bisection| bisection.tests.iter().any(|hunted| hunted == test));
        Ok(found)
    }

    fn bisections_where(
        &self,
        condition: &str,
        value: impl rusqlite::ToSql,
    ) -> Result<Vec<Bisection>> {
        let select = format!("SELECT id, json FROM bisections WHERE {condition} ORDER BY id");
        let mut statement = self.connection.prepare(&select).at(&self.path)?;
        let read = |row: &Row| {
            let stored: StoredBisection = from_json(&row.get::<_, String>("json")?)?;
            Ok(Bisection {
                id: row.get("id")?,
                ..stored.into()
            })
        };
        statement
            .query_map([value], read)
            .and_then(Iterator::collect)
            .at(&self.path)
    }
}
