//! A difference between two nights, or two configurations.

use serde::Serialize;

use super::{Attempt, Kind, Outcome, Platform, Shift, words};

words! {
    Happened {
        Broke = "broke",
        Fixed = "fixed",
        Flaky = "flaky",
        Metric = "metric",
        New = "new",
        Vanished = "vanished",
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub test: String,
    pub change: Happened,
    pub rocm: Option<String>,
    pub arch: Option<String>,
    pub variant: Option<String>,
    pub platform: Platform,
    pub outcome: Option<Outcome>,
    pub kind: Option<Kind>,
    pub signature: Option<String>,
    pub metric: Option<Shift>,
    /// The attempt that shows it.
    pub id: Option<i64>,
}

impl Change {
    pub fn shown_by(change: Happened, attempt: &Attempt) -> Self {
        let is_there = change != Happened::Vanished;
        Self {
            test: attempt.test.clone(),
            change,
            rocm: attempt.configuration.toolchain.install.clone(),
            arch: attempt.configuration.arch.clone(),
            variant: attempt.configuration.variant.clone(),
            platform: attempt.configuration.platform,
            outcome: is_there.then_some(attempt.outcome),
            kind: attempt.kind().filter(|_| is_there),
            signature: attempt.signature().filter(|_| is_there).map(String::from),
            metric: None,
            id: Some(attempt.id),
        }
    }
}
