//! One execution of one test in one configuration, and everything it is stamped with.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Failure, Kind, Outcome, Version, text, words};

/// The word for a part that a configuration lacks, in `--rocm`, `--arch` and `--variant`.
pub const NONE: &str = "none";

/// The configuration and the machine. Many attempts share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// The install's name.
    pub rocm: Option<String>,
    pub rocm_version: Option<Version>,
    pub fingerprint: Option<String>,
    /// The install that ran it, where that is not the one that built it.
    pub runtime: Option<String>,
    pub commit: Option<String>,
    /// Whether uncommitted work lay over the commit.
    pub dirty: bool,
    pub arch: Option<String>,
    pub variant: Option<String>,
    pub host: Option<String>,
    pub device: Option<String>,
    pub driver: Option<String>,
    pub firmware: Option<String>,
    pub launcher: Option<String>,
    pub environment: BTreeMap<String, String>,
    /// The HIP and HSA libraries that were really loaded.
    pub libraries: Vec<String>,
}

impl Context {
    /// Sorts installs oldest first.
    pub fn release(&self) -> (Option<Version>, Option<String>) {
        (self.rocm_version.clone(), self.rocm.clone())
    }

    /// The short commit, with `+` for uncommitted work.
    pub fn revision(&self) -> Option<String> {
        Some(format!("{}{}", text::short(self.commit.as_ref()?), if self.dirty { "+" } else { "" }))
    }
}

/// One invocation, job or imported file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The same in every database that holds the run.
    pub uid: String,
    pub command: String,
    pub suite: String,
    pub started: Timestamp,
    /// The uid of the bisection or the night that it served.
    pub owner: Option<String>,
}

words! {
    Better {
        Lower = "lower",
        Higher = "higher",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub value: f64,
    pub better: Better,
}

/// The names of a kernel's static metrics.
pub const RESOURCES: [&str; 6] = ["vgprs", "sgprs", "scratch", "spills", "lds", "code_size"];

/// What one compiled kernel needs of the GPU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kernel {
    /// Demangled.
    pub name: String,
    pub symbol: String,
    pub arch: String,
    /// A device function that kernels call. Only its code is known.
    pub helper: bool,
    pub vgprs: u64,
    pub sgprs: u64,
    pub scratch: u64,
    pub spills: u64,
    pub lds: u64,
    pub code_size: u64,
    /// A digest of the machine code.
    pub code: String,
}

impl Kernel {
    /// In the order of [`RESOURCES`].
    pub fn resources(&self) -> [u64; 6] {
        [self.vgprs, self.sgprs, self.scratch, self.spills, self.lds, self.code_size]
    }

    /// A glob may name the whole signature, the name without its parameters, or the symbol.
    pub fn is_named(&self, glob: &str) -> bool {
        let bare = self.name.rsplit_once('(').map_or(self.name.as_str(), |(bare, _)| bare);
        let names = [self.name.as_str(), bare, bare.trim_start_matches("void "), &self.symbol];
        names.iter().any(|name| wildmatch::WildMatch::new(glob).matches(name))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// Its number in this database. Zero until it is stored.
    #[serde(skip)]
    pub id: i64,
    pub run: Arc<Run>,
    /// Its place in the run.
    pub seq: i64,
    pub test: String,
    /// The sets that hold the test, innermost first. A set that passes may hide its members.
    pub within: Vec<String>,
    /// The set whose pass this is, where the test itself was not printed. Never stored.
    #[serde(skip)]
    pub inferred_from: Option<String>,
    #[serde(flatten)]
    pub context: Arc<Context>,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub failure: Option<Failure>,
    pub time: Timestamp,
    pub seconds: Option<f64>,
    pub build_seconds: Option<f64>,
    /// In KiB.
    pub max_rss: Option<i64>,
    /// What the suite extracted from the output.
    pub measures: BTreeMap<String, Measure>,
    pub kernels: Option<Arc<Vec<Kernel>>>,
    /// A key over all that could change the outcome, apart from the commit and the machine.
    pub basis: Option<i64>,
    /// Shared by attempts that were queued side by side.
    pub round: Option<i64>,
    /// When it was withdrawn, in milliseconds; negated once it is restored.
    pub withdrawn: Option<i64>,
    pub log: Option<String>,
}

impl Attempt {
    pub fn new(run: Arc<Run>, test: &str, context: Arc<Context>, outcome: Outcome, time: Timestamp) -> Self {
        Self {
            id: 0,
            run,
            seq: 0,
            test: test.to_string(),
            within: Vec::new(),
            inferred_from: None,
            context,
            outcome,
            failure: None,
            time,
            seconds: None,
            build_seconds: None,
            max_rss: None,
            measures: BTreeMap::new(),
            kernels: None,
            basis: None,
            round: None,
            withdrawn: None,
            log: None,
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.failure.as_ref().map(|failure| failure.kind)
    }

    pub fn signature(&self) -> Option<&str> {
        self.failure.as_ref().map(|failure| failure.signature.as_str())
    }

    /// A test that started and then found the machine wanting was built too.
    pub fn was_built(&self) -> bool {
        let lacked_machine = self.seconds.is_some() && self.kind() == Some(Kind::Machine);
        lacked_machine || (self.outcome.is_real() && self.outcome != Outcome::BuildFail)
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.is_some_and(|when| when > 0)
    }

    /// Every metric. A resource is that of the largest kernel that `kernels` names.
    pub fn metrics(&self, kernels: Option<&str>) -> BTreeMap<&str, Measure> {
        let lower = |value| Measure { value, better: Better::Lower };
        let rss = self.max_rss.map(|kib| kib as f64 * 1024.0);
        let own = [("seconds", self.seconds), ("build_seconds", self.build_seconds), ("max_rss", rss)];
        let mut metrics: BTreeMap<_, _> =
            own.into_iter().filter_map(|(name, value)| Some((name, lower(value?)))).collect();
        let all = self.kernels.iter().flat_map(|kernels| kernels.iter());
        for kernel in all.filter(|kernel| !kernel.helper && kernels.is_none_or(|glob| kernel.is_named(glob)))
        {
            for (name, amount) in RESOURCES.into_iter().zip(kernel.resources()) {
                let largest = metrics.entry(name).or_insert(lower(0.0));
                largest.value = largest.value.max(amount as f64);
            }
        }
        metrics.extend(self.measures.iter().map(|(name, measure)| (name.as_str(), *measure)));
        metrics
    }

    /// One metric, if this attempt got far enough for it to mean something.
    pub fn measure(&self, name: &str, kernels: Option<&str>) -> Option<Measure> {
        let of_build = name == "build_seconds" || RESOURCES.contains(&name);
        let counts = self.outcome == Outcome::Pass || (of_build && self.outcome != Outcome::BuildFail);
        self.metrics(kernels).get(name).copied().filter(|_| counts)
    }
}
