//! Bisections, finished or not. Their attempts are stored like any others.

use std::collections::BTreeSet;

use rusqlite::{Row, params};

use super::secrecy::to_json;
use super::{OrDatabase, Store, StoredBisection, Writer, from_json};
use crate::model::{Bisection, Error, Result};
use crate::secrets;

/// A bisection with the secrets put back that this process knows, and the variables of those that it
/// does not know and would need in order to go on.
pub struct Revealed {
    pub bisection: Bisection,
    pub missing: BTreeSet<String>,
}

pub fn revealed(bisection: Bisection) -> Result<Revealed> {
    let id = bisection.id;
    let reveal = || {
        let hidden = serde_json::to_string(&StoredBisection::from(bisection))?;
        let json = secrets::reveal_in_json(&hidden);
        let fields: serde_json::Value = serde_json::from_str(&json)?;
        let to_run = format!("{}{}", fields["request"], fields["tests"]);
        let stored: StoredBisection = serde_json::from_str(&json)?;
        serde_json::Result::Ok(Revealed {
            bisection: Bisection {
                id,
                ..stored.into()
            },
            missing: secrets::variables_needed(&to_run),
        })
    };
    reveal().map_err(|cause| Error::unfit(format!("cannot read bisection {id}: {cause}")))
}

impl Revealed {
    /// The bisection, unless it lacks a secret.
    pub fn whole(self) -> Result<Bisection> {
        if self.missing.is_empty() {
            return Ok(self.bisection);
        }
        let id = self.bisection.id;
        let names = Vec::from_iter(self.missing).join(" and ");
        Err(Error::input(format!(
            "bisection {id} needs {names}, since secrets are not stored"
        ))
        .hint(format!(
            "set {names} in the environment, as it was when the bisection began"
        )))
    }
}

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
            let stored: StoredBisection = from_json(&self.markers.json(row.get("json")?))?;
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
