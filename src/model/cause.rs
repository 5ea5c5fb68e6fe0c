//! What the stages below a finding conclude: one cause for each, from the coarsest to the finest.

use serde::{Deserialize, Serialize};

use super::{Verdict, words};

words! {
    /// The dimension that a stage searches.
    Step {
        Submodule = "submodule",
        Component = "component",
        File = "file",
        RocmCommit = "rocm-commit",
        Unit = "unit",
        Pass = "pass",
    }
}

words! {
    /// The half of a HIP compilation.
    CompileSide {
        Device = "device",
        Host = "host",
    }
}

/// Flags on one unit that were seen to make the test behave as it does at the good end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workaround {
    pub flags: Vec<String>,
    /// Whether such flags cure undefined behaviour, which makes the code the likelier culprit.
    pub suggests_undefined_behaviour: bool,
}

/// What a stage over files or commits adds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceDetails {
    /// A path or a URL. For a submodule, its path in the repository.
    pub repository: Option<String>,
    /// The first line of each culprit commit.
    pub subjects: Vec<String>,
    /// The lines of the guilty headers that differ, as a unified diff.
    pub diff: Option<String>,
}

/// What a stage over the compiler's passes adds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CompilerDetails {
    /// Demangled.
    pub function: Option<String>,
    /// The value of `-opt-bisect-limit` at which the change first appears.
    pub limit: Option<usize>,
    pub side: Option<CompileSide>,
    pub workaround: Option<Workaround>,
    /// Whether the test dies under the good release once the unit's host code traps undefined behaviour.
    pub sanitizer_objects: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub step: Step,
    pub verdict: Verdict,
    pub culprits: Vec<String>,
    pub builds: u32,
    pub confidence: Option<f64>,
    #[serde(flatten)]
    pub source: SourceDetails,
    #[serde(flatten)]
    pub compiler: CompilerDetails,
    pub notes: Vec<String>,
}

impl Cause {
    pub fn new(step: Step, verdict: Verdict, culprits: Vec<String>) -> Self {
        Self {
            step,
            verdict,
            culprits,
            builds: 0,
            confidence: None,
            source: SourceDetails::default(),
            compiler: CompilerDetails::default(),
            notes: Vec::new(),
        }
    }

    /// A stage that could not be done, with the reason and what would allow it.
    pub fn undone(step: Step, why: impl Into<String>) -> Self {
        Self::new(step, Verdict::Inconclusive, Vec::new()).noting(why)
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}
