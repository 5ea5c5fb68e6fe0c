//! Puts the secrets back into a stored bisection, so that it can go on.

use std::collections::BTreeSet;

use super::bisection_forms::StoredBisection;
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
