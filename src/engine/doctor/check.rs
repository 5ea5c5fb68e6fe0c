//! One line of what `doctor` says.

use serde::Serialize;

use crate::model::{Error, Result, words};

words! {
    Health {
        Ok = "ok",
        /// Something optional is absent.
        Missing = "missing",
        Broken = "broken",
    }
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub status: Health,
    pub detail: String,
    pub cure: Option<String>,
}

impl Check {
    pub(super) fn ok(name: &str, detail: String) -> Self {
        Self {
            name: name.into(),
            status: Health::Ok,
            detail,
            cure: None,
        }
    }

    pub fn broken(name: &str, error: Error) -> Self {
        Self::of(name, Err(error), Health::Broken)
    }

    /// Says what was found. After an error it has the status `otherwise`, with the error's cause and cure.
    pub(super) fn of(name: &str, found: Result<String>, otherwise: Health) -> Self {
        let error = match found {
            Ok(detail) => return Self::ok(name, detail),
            Err(error) => error,
        };
        let telling = error.details.iter().find(|line| line.contains("error"));
        let cause = telling.or(error.details.last());
        Self {
            name: name.into(),
            status: otherwise,
            detail: cause.map_or(error.message.clone(), |cause| format!("{error}: {cause}")),
            cure: error.hints.into_iter().next(),
        }
    }
}
