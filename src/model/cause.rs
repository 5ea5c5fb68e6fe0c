//! What the stages below a finding conclude: one cause for each, from the coarsest to the finest.

use serde::{Deserialize, Serialize};

use super::launches::LaunchDetails;
use super::packages::PinnedSides;
use super::probe_row::ProbeRow;
use super::proof::{Proof, Verdict};
use super::words;

words! {
    /// What a stage below a finding searches.
    Step {
        Submodule = "submodule",
        Component = "component",
        File = "file",
        RocmCommit = "rocm-commit",
        Unit = "unit",
        Pass = "pass",
        Launch = "launch",
        Setting = "setting",
        Package = "package",
        Version = "version",
        Library = "library",
        PackageCommit = "package-commit",
    }
}

impl Step {
    /// Whether it is about how the test runs. No other stage waits for such a one's answer.
    pub fn is_aside(self) -> bool {
        matches!(self, Self::Launch | Self::Setting)
    }
}

words! {
    /// The half of a HIP compilation.
    CompileSide {
        Device = "device",
        Host = "host",
    }
}

words! {
    /// A part of the compiler. Each hands IR to the next.
    Part {
        FrontEnd = "front-end",
        Optimiser = "optimiser",
        BackEnd = "back-end",
        /// Where code is made at the link, that optimises again, and has the back end.
        Link = "link",
    }
}

words! {
    /// When a pass runs.
    CompilePhase {
        Compile = "compile",
        Link = "link",
        /// While the test runs, in hipRTC or comgr.
        Jit = "jit",
    }
}

words! {
    /// One of the two releases of a finding.
    End {
        Good = "good",
        Bad = "bad",
    }
}

/// A commit of the compiler that touches a guilty pass. It was not tested.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub commit: String,
    pub subject: String,
}

/// Flags on the guilty units that were seen to make the test behave as it does at the good end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workaround {
    pub flags: Vec<String>,
    /// Whether they give undefined code a meaning, while flags that have nothing to do with it do not cure.
    pub suggests_undefined_behaviour: bool,
}

/// Where a stage's culprits are commits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commits {
    /// A path or a URL. For a submodule, its path in the repository.
    pub repository: Option<String>,
    /// The first line of each culprit.
    pub subjects: Vec<String>,
}

/// What the stage over the compiler's passes learns besides the pass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PassDetails {
    /// Demangled.
    pub function: Option<String>,
    /// The function's file and line, as in `src/eos.hip:12`.
    pub source: Option<String>,
    /// The value of `-opt-bisect-limit` at which the pass first runs, where one limit can say that.
    pub limit: Option<usize>,
    pub side: Option<CompileSide>,
    pub phase: Option<CompilePhase>,
    /// Under the bad release the pass brings the failure about. Under the good one it averts it.
    pub found_under: Option<End>,
    /// The part in which the two compilers differ.
    pub part: Option<Part>,
    /// The pass in which the compile crashes, hangs or gives its error.
    pub fails_in: Option<String>,
    pub suspects: Vec<Suspect>,
    pub workaround: Option<Workaround>,
    /// Whether the pass acts on host code that traps undefined behaviour under the good release.
    pub sanitizer_objects: bool,
}

/// Which stage a cause is of, with what only that stage learns.
#[derive(Clone, Debug, PartialEq)]
pub enum Details {
    Submodule(Commits),
    Component,
    File {
        /// The lines of the guilty headers that differ, as a unified diff.
        diff: Option<String>,
    },
    RocmCommit(Commits),
    Unit,
    Pass(PassDetails),
    Launch(LaunchDetails),
    Setting {
        /// How many times as long the test takes when it is cured as it does at the good end.
        slowdown: Option<f64>,
    },
    Package {
        /// The newer environment without the culprits, and with them.
        sides: Option<PinnedSides>,
    },
    Version {
        package: String,
        /// The environments of the last version without the change, and of the first with it.
        sides: Option<PinnedSides>,
    },
    Library,
    PackageCommit(Commits),
}

impl From<Step> for Details {
    /// The details of a stage that has learnt nothing.
    fn from(step: Step) -> Self {
        match step {
            Step::Submodule => Self::Submodule(Commits::default()),
            Step::Component => Self::Component,
            Step::File => Self::File { diff: None },
            Step::RocmCommit => Self::RocmCommit(Commits::default()),
            Step::Unit => Self::Unit,
            Step::Package => Self::Package { sides: None },
            Step::Version => Self::Version {
                package: String::new(),
                sides: None,
            },
            Step::Library => Self::Library,
            Step::PackageCommit => Self::PackageCommit(Commits::default()),
            Step::Pass => Self::Pass(PassDetails::default()),
            Step::Launch => Self::Launch(LaunchDetails::default()),
            Step::Setting => Self::Setting { slowdown: None },
        }
    }
}

/// How a stage ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Culprits {
        names: Vec<String>,
        proof: Proof,
    },
    /// The change is not among the stage's candidates.
    NotThere,
    /// The stage could not be done. The cause's notes say why.
    Nothing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub details: Details,
    pub found: Found,
    pub builds: u32,
    pub probes: Vec<ProbeRow>,
    pub notes: Vec<String>,
}

impl Cause {
    pub fn new(details: impl Into<Details>, found: Found) -> Self {
        Self {
            details: details.into(),
            found,
            builds: 0,
            probes: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// A stage that could not be done, with the reason and what would allow it.
    pub fn undone(step: Step, why: impl Into<String>) -> Self {
        Self::new(step, Found::Nothing).noting(why)
    }

    pub fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn step(&self) -> Step {
        match self.details {
            Details::Submodule(_) => Step::Submodule,
            Details::Component => Step::Component,
            Details::File { .. } => Step::File,
            Details::RocmCommit(_) => Step::RocmCommit,
            Details::Unit => Step::Unit,
            Details::Package { .. } => Step::Package,
            Details::Version { .. } => Step::Version,
            Details::Library => Step::Library,
            Details::PackageCommit(_) => Step::PackageCommit,
            Details::Pass(_) => Step::Pass,
            Details::Launch(_) => Step::Launch,
            Details::Setting { .. } => Step::Setting,
        }
    }

    pub fn verdict(&self) -> Verdict {
        match &self.found {
            Found::Culprits { proof, .. } => proof.verdict(),
            Found::NotThere => Verdict::NoChange,
            Found::Nothing => Verdict::Inconclusive,
        }
    }

    pub fn proof(&self) -> Option<Proof> {
        match self.found {
            Found::Culprits { proof, .. } => Some(proof),
            _ => None,
        }
    }

    pub fn culprits(&self) -> &[String] {
        match &self.found {
            Found::Culprits { names, .. } => names,
            _ => &[],
        }
    }

    /// The two environments to which it has narrowed the change.
    pub fn pinned_sides(&self) -> Option<&PinnedSides> {
        match &self.details {
            Details::Package { sides } | Details::Version { sides, .. } => sides.as_ref(),
            _ => None,
        }
    }

    pub fn pass_details(&self) -> Option<&PassDetails> {
        match &self.details {
            Details::Pass(details) => Some(details),
            _ => None,
        }
    }
}
