//! What a bisection concludes about a group of tests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::cause::{Cause, Step};
use super::configuration::Platform;
use super::kernel::Shift;
use super::outcome::Kind;
use super::probe_row::{ProbeRow, Transition};
use super::proof::{Proof, Verdict};
use super::words;

words! {
    /// What is to blame where several axes differ between the ends.
    Blame {
        Rocm = "rocm",
        Code = "code",
        /// The finding's axis, which is one that the suite declares.
        Axis = "axis",
        /// The finding's axis makes the change only together with another.
        Together = "together",
        /// The finding's axis makes the change alone, and so does another.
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

/// Where the bad end's own signature began, when the culprit fails differently.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaterStep {
    pub suspects: Vec<String>,
    pub signature: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub tests: Vec<String>,
    /// The axis that was searched. The names of candidates below are its values.
    pub axis: Axis,
    /// The value of each other axis that stayed fixed. A working tree has none.
    pub held: BTreeMap<Axis, String>,
    pub arch: Option<String>,
    pub platform: Option<Platform>,
    pub kind: Option<Kind>,
    pub signature: Option<String>,
    pub metric: Option<Shift>,
    pub conclusion: Conclusion,
    /// Set where several axes differ between the ends, and it is known which carry the change.
    pub blame: Option<Blame>,
    /// Whether it was tested in clean builds that this bisection made.
    pub confirmed: bool,
    pub probes: Vec<ProbeRow>,
    /// Oldest first.
    pub transitions: Vec<Transition>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Blames(Box<Boundary>),
    NotReproduced,
    NoChange,
    Inconclusive {
        /// The candidates at which the change may still lie, as far as that is known.
        suspects: Vec<String>,
    },
}

/// The place on an axis at which the tests change.
#[derive(Clone, Debug, PartialEq)]
pub struct Boundary {
    pub proof: Proof,
    /// The last candidate that was seen without the change.
    pub before: String,
    /// The first candidate that was seen with it.
    pub after: String,
    /// Whether the change is a fix, so that `before` is the bad side.
    pub is_fix: bool,
    /// The culprit alone, or all that untestable candidates hide.
    pub suspects: Vec<String>,
    /// The commits of other causes, which were reverted on both sides so that this one could be seen.
    pub without: Vec<String>,
    pub side: Option<Side>,
    /// Where the metric is a resource: each kernel that changed for the worse, the worst first.
    pub kernels: Vec<Shift>,
    /// The kernels whose machine code changed, where there was code to compare.
    pub changed_kernels: Option<Vec<String>>,
    pub later_step: Option<LaterStep>,
    /// Known releases in the gap that were not there to test.
    pub untested_releases: Vec<String>,
    /// The paths of the submodules that the culprit moves.
    pub moved_submodules: Vec<String>,
    /// The stages below this one.
    pub why: Vec<Cause>,
}

impl Boundary {
    pub fn good(&self) -> &str {
        if self.is_fix {
            &self.after
        } else {
            &self.before
        }
    }

    pub fn bad(&self) -> &str {
        if self.is_fix {
            &self.before
        } else {
            &self.after
        }
    }
}

impl Finding {
    pub fn verdict(&self) -> Verdict {
        match &self.conclusion {
            Conclusion::Blames(boundary) => boundary.proof.verdict(),
            Conclusion::NotReproduced => Verdict::NotReproduced,
            Conclusion::NoChange => Verdict::NoChange,
            Conclusion::Inconclusive { .. } => Verdict::Inconclusive,
        }
    }

    pub fn blames(&self) -> bool {
        self.boundary().is_some()
    }

    pub fn has_test(&self, name: &str) -> bool {
        self.tests.iter().any(|test| test == name)
    }

    pub fn boundary(&self) -> Option<&Boundary> {
        match &self.conclusion {
            Conclusion::Blames(boundary) => Some(boundary),
            _ => None,
        }
    }

    pub fn boundary_mut(&mut self) -> Option<&mut Boundary> {
        match &mut self.conclusion {
            Conclusion::Blames(boundary) => Some(boundary),
            _ => None,
        }
    }

    /// Whether it blames a change from failing to passing.
    pub fn is_fix(&self) -> bool {
        self.boundary().is_some_and(|boundary| boundary.is_fix)
    }

    pub fn suspects(&self) -> &[String] {
        match &self.conclusion {
            Conclusion::Blames(boundary) => &boundary.suspects,
            Conclusion::Inconclusive { suspects } => suspects,
            Conclusion::NotReproduced | Conclusion::NoChange => &[],
        }
    }

    /// Where the metric is a resource: each kernel that changed for the worse, the worst first.
    pub fn kernels(&self) -> &[Shift] {
        self.boundary().map_or(&[], |boundary| &boundary.kernels)
    }

    /// The stages below it.
    pub fn why(&self) -> &[Cause] {
        self.boundary().map_or(&[], |boundary| &boundary.why)
    }

    pub fn cause(&self, step: Step) -> Option<&Cause> {
        self.why().iter().find(|cause| cause.step() == step)
    }

    /// Whether the stage `component` blames a component.
    pub fn blames_component(&self, name: &str) -> bool {
        let cause = self.cause(Step::Component);
        cause.is_some_and(|cause| cause.culprits().iter().any(|culprit| culprit == name))
    }

    /// Drops the numbers of its attempts, which mean nothing in another database.
    pub fn forget_attempts(&mut self) {
        let forget = |rows: &mut [ProbeRow]| rows.iter_mut().for_each(|row| row.attempt = None);
        forget(&mut self.probes);
        if let Some(boundary) = self.boundary_mut() {
            boundary
                .why
                .iter_mut()
                .for_each(|cause| forget(&mut cause.probes));
        }
    }

    /// The rows of its first test.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &ProbeRow> {
        self.probes
            .iter()
            .filter(|row| Some(&row.test) == self.tests.first())
    }

    /// The row of the first test that shows the failure: the culprit's own, if there is one.
    pub fn failing_row(&self) -> Option<&ProbeRow> {
        match self.boundary() {
            Some(boundary) => self.rows().find(|row| row.candidate == boundary.bad()),
            None => self.rows().rfind(|row| row.failures > 0),
        }
    }
}
