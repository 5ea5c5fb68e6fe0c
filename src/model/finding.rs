//! What a bisection concludes about a group of tests.

use serde::{Deserialize, Serialize};

use super::{Cause, Kind, Outcome, Platform, words};

words! {
    Verdict {
        Culprit = "culprit",
        /// Untestable candidates hide the culprit.
        Range = "range",
        NotReproduced = "not-reproduced",
        NoChange = "no-change",
        Inconclusive = "inconclusive",
    }
}

impl Verdict {
    pub fn blames(self) -> bool {
        matches!(self, Self::Culprit | Self::Range)
    }
}

words! {
    Axis {
        Rocm = "rocm",
        Commit = "commit",
    }
}

words! {
    /// Who is to blame when ROCm and the code both changed.
    Blame {
        Rocm = "rocm",
        Code = "code",
        /// Only the two together fail.
        Together = "together",
        /// Each fails without the other.
        Either = "either",
    }
}

words! {
    /// The half of ROCm that is to blame.
    Side {
        Compiler = "compiler",
        Runtime = "runtime",
        Both = "both",
    }
}

/// A metric on either side of a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub name: String,
    pub before: f64,
    pub after: f64,
    /// The kernel whose resource it is.
    #[serde(default)]
    pub kernel: Option<String>,
}

/// A change of outcome between two neighbours among the candidates that were probed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transition {
    /// The first candidate that was seen with the new outcome.
    pub at: String,
    /// The last candidate that was seen with the old one.
    pub after: String,
    pub from: Outcome,
    pub to: Outcome,
    pub signature: Option<String>,
}

/// Where the bad end's own signature began, when the culprit fails differently.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaterStep {
    pub suspects: Vec<String>,
    pub signature: String,
}

/// All that one test showed at one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbeRow {
    pub test: String,
    pub candidate: String,
    /// A commit's first line.
    pub subject: Option<String>,
    /// From 0 at the old end to 1 at the new.
    pub position: f64,
    pub outcome: Outcome,
    pub runs: u32,
    pub failures: u32,
    pub untestable: bool,
    pub signature: Option<String>,
    /// The median of the hunted metric.
    pub value: Option<f64>,
    /// The attempt whose log tells most.
    pub attempt: Option<i64>,
    /// How many of its runs were stored before, or made in a cached or an incremental build.
    #[serde(default)]
    pub reused: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub tests: Vec<String>,
    pub verdict: Verdict,
    pub axis: Axis,
    pub last_good: Option<String>,
    pub first_bad: Option<String>,
    pub last_bad: Option<String>,
    pub first_good: Option<String>,
    pub suspects: Vec<String>,
    pub confidence: Option<f64>,
    pub kind: Option<Kind>,
    pub signature: Option<String>,
    pub side: Option<Side>,
    pub blame: Option<Blame>,
    /// The install or commit that stayed fixed.
    pub held: Option<String>,
    pub arch: Option<String>,
    pub metric: Option<Shift>,
    /// Where the metric is a resource: each kernel that changed for the worse, the worst first.
    #[serde(default)]
    pub kernels: Vec<Shift>,
    pub later_step: Option<LaterStep>,
    /// Known releases in the gap that were not there to test.
    pub untested_releases: Vec<String>,
    /// Kernels whose machine code changed at the culprit, where there was code to compare.
    pub changed_kernels: Option<Vec<String>>,
    pub probes: Vec<ProbeRow>,
    pub notes: Vec<String>,
    /// Whether both sides were built clean and run unspoiled in this bisection.
    #[serde(default)]
    pub confirmed: bool,
    #[serde(default)]
    pub platform: Option<Platform>,
    /// Oldest first.
    #[serde(default)]
    pub transitions: Vec<Transition>,
    /// The paths of the submodules that the culprit moves.
    #[serde(default)]
    pub moved_submodules: Vec<String>,
    /// The stages below this one.
    #[serde(default)]
    pub why: Vec<Cause>,
}

impl Finding {
    /// The candidate on the failing side of the change.
    pub fn failing_side(&self) -> Option<&str> {
        self.first_bad.as_deref().or(self.last_bad.as_deref())
    }

    /// The row of the first test that shows the failure: the culprit's own, if there is one.
    pub fn failing_row(&self) -> Option<&ProbeRow> {
        let mut rows = self
            .probes
            .iter()
            .filter(|row| Some(&row.test) == self.tests.first());
        match self.failing_side() {
            Some(name) => rows.find(|row| row.candidate == name),
            None => rows.rfind(|row| row.failures > 0),
        }
    }

    pub fn cause(&self, step: super::Step) -> Option<&Cause> {
        self.why.iter().find(|cause| cause.step == step)
    }

    /// The candidates on either side of the change, the older first.
    pub fn bounds(&self) -> Option<(&str, &str)> {
        let before = self.last_good.as_ref().or(self.last_bad.as_ref())?;
        Some((
            before,
            self.first_bad.as_ref().or(self.first_good.as_ref())?,
        ))
    }
}
