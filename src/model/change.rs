//! A difference between two nights, or two configurations.

use serde::Serialize;

use super::{Attempt, AxisValues, Kind, Outcome, Platform, Shift, words};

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
    pub axes: AxisValues,
    pub platform: Platform,
    pub outcome: Option<Outcome>,
    pub kind: Option<Kind>,
    pub signature: Option<String>,
    /// The address of the known issue that covers the failure.
    pub known_issue: Option<String>,
    pub metric: Option<Shift>,
    /// The attempt that shows it.
    pub id: Option<i64>,
}

impl Change {
    /// A test that has vanished has no outcome, so of its last attempt only the place is taken.
    pub fn shown_by(change: Happened, attempt: &Attempt) -> Self {
        let configuration = &attempt.configuration;
        let present = (change != Happened::Vanished).then_some(attempt);
        Self {
            test: attempt.test.clone(),
            change,
            rocm: configuration.toolchain.install.clone(),
            arch: configuration.arch.clone(),
            variant: configuration.variant.clone(),
            axes: configuration.axes.clone(),
            platform: configuration.platform,
            outcome: present.map(|attempt| attempt.outcome),
            kind: present.and_then(Attempt::kind),
            signature: present.and_then(Attempt::signature).map(String::from),
            known_issue: present.and_then(Attempt::known_issue).map(String::from),
            metric: None,
            id: Some(attempt.id),
        }
    }

    pub fn of_metric(shift: Shift, attempt: &Attempt) -> Self {
        Self {
            metric: Some(shift),
            ..Self::shown_by(Happened::Metric, attempt)
        }
    }
}
