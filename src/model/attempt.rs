//! One execution of one test in one configuration, and everything it is stamped with.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::branch::BranchPlace;

use super::configuration::Configuration;
use super::kernel::{Better, Kernel, RESOURCES, Shift, better_of, kernel_shifts};
use super::launches::Launches;
use super::outcome::{Failure, Kind, Outcome};

/// What was seen of the machine and the install when a test ran. Many attempts share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub fingerprint: Option<String>,
    /// Who built the install, and from what.
    pub provenance: Option<String>,
    pub host: Option<String>,
    pub device: Option<String>,
    pub driver: Option<String>,
    pub firmware: Option<String>,
    pub launcher: Option<String>,
    /// The emulator's name and version.
    pub emulator: Option<String>,
    pub environment: BTreeMap<String, String>,
    /// The HIP and HSA libraries that were really loaded.
    pub libraries: Vec<String>,
    /// The file names of ROCm's other libraries that were loaded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_libraries: Vec<String>,
    /// Whether the suite disables the test in this configuration.
    pub disabled: bool,
    /// Whether the suite expects it to fail there.
    pub expected_to_fail: bool,
    /// The values of each ordered axis, as the suite listed them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub axis_orders: BTreeMap<String, Vec<String>>,
    /// `None` where the commit's repository was not at hand.
    pub branch_place: Option<BranchPlace>,
    /// Set on a failure that a known issue covers.
    pub ticket: Option<Ticket>,
    /// Where and by how much the output differs from its reference. That varies, so it is not in the signature.
    pub difference: Option<String>,
    /// Set on a pass of a test with `compare` that had no reference to be compared with.
    pub uncompared: bool,
    /// Set where the configuration has them recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches: Option<Launches>,
    /// Whether it ran in an incremental build, which may have been stale.
    pub incremental: bool,
}

/// What a result keeps of the known issue that covers its failure.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub issue: String,
    /// The first day on which it no longer covers anything.
    pub until: Option<Date>,
}

impl Ticket {
    pub fn has_lapsed(&self, today: Date) -> bool {
        self.until.is_some_and(|until| today >= until)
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
    /// The ends of each repository that its bisection searched. They are stored with the bisection.
    #[serde(skip)]
    pub ends: BTreeMap<Axis, CommitSpan>,
}

/// The commits at the two ends of a search.
#[derive(Clone, Debug, PartialEq)]
pub struct CommitSpan {
    pub old: String,
    pub new: String,
}

impl Run {
    pub fn is_bisection(&self) -> bool {
        self.command == "start"
    }

    /// Whether another tool made its results, so that no suite of ours need be able to make them again.
    pub fn is_import(&self) -> bool {
        self.command == "import"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub value: f64,
    pub better: Better,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// Its number in this database. Zero until it is stored.
    pub id: i64,
    pub run: Arc<Run>,
    /// Its place in the run.
    pub seq: i64,
    pub test: String,
    /// The sets that hold the test, innermost first. A set that passes may hide its members.
    pub within: Vec<String>,
    /// The set whose pass this is, where the test itself was not printed. Never stored.
    pub inferred_from: Option<String>,
    pub configuration: Arc<Configuration>,
    pub conditions: Arc<Conditions>,
    pub outcome: Outcome,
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
    pub evidence_key: Option<i64>,
    /// Shared by attempts that were queued side by side.
    pub round: Option<i64>,
    /// When it was withdrawn, in milliseconds; negated once it is restored.
    pub withdrawn: Option<i64>,
    pub log: Option<String>,
}

impl Attempt {
    pub fn new(
        run: Arc<Run>,
        test: &str,
        configuration: Arc<Configuration>,
        outcome: Outcome,
        time: Timestamp,
    ) -> Self {
        Self {
            id: 0,
            run,
            seq: 0,
            test: test.to_string(),
            within: Vec::new(),
            inferred_from: None,
            configuration,
            conditions: Arc::default(),
            outcome,
            failure: None,
            time,
            seconds: None,
            build_seconds: None,
            max_rss: None,
            measures: BTreeMap::new(),
            kernels: None,
            evidence_key: None,
            round: None,
            withdrawn: None,
            log: None,
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.failure.as_ref().map(|failure| failure.kind)
    }

    pub fn signature(&self) -> Option<&str> {
        self.failure
            .as_ref()
            .map(|failure| failure.signature.as_str())
    }

    pub fn differs_from_reference(&self) -> bool {
        self.conditions.difference.is_some()
    }

    /// Whether both have a failure, and it is the same one.
    pub fn fails_like(&self, other: &Self) -> bool {
        match (&self.failure, &other.failure) {
            (Some(failure), Some(other)) => failure.is_like(other),
            _ => false,
        }
    }

    /// Whether the test's build succeeded. It did if the test started and then found the machine unfit.
    pub fn was_built(&self) -> bool {
        let lacked_machine = self.seconds.is_some() && self.kind() == Some(Kind::Machine);
        lacked_machine || (self.outcome.is_real() && self.outcome != Outcome::BuildFail)
    }

    /// The address of the known issue that covers its failure.
    pub fn known_issue(&self) -> Option<&str> {
        Some(&self.conditions.ticket.as_ref()?.issue)
    }

    /// Whether it failed where the suite says that it does, or in a way that the suite knows.
    pub fn is_expected_failure(&self) -> bool {
        self.outcome.is_failure()
            && (self.conditions.expected_to_fail || self.known_issue().is_some())
    }

    pub fn fails_unexpectedly(&self) -> bool {
        self.outcome.is_failure() && !self.is_expected_failure()
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.is_some_and(|when| when > 0)
    }

    /// Every metric. A resource is that of the worst kernel that `kernels` names.
    pub fn metrics(&self, kernels: Option<&str>) -> BTreeMap<&str, Measure> {
        let of_suite = self.measures.keys().map(String::as_str);
        let names = ["build_seconds", "seconds", "max_rss"]
            .into_iter()
            .chain(RESOURCES)
            .chain(of_suite);
        names
            .filter_map(|name| Some((name, self.metric(name, kernels)?)))
            .collect()
    }

    fn metric(&self, name: &str, kernels: Option<&str>) -> Option<Measure> {
        // An emulator's time and memory, and any rate that a test prints on it, say nothing of a GPU's.
        let is_real = !self.configuration.is_emulated();
        if is_real && let Some(extracted) = self.measures.get(name) {
            return Some(*extracted);
        }
        let value = match name {
            "build_seconds" => self.build_seconds?,
            "seconds" if is_real => self.seconds?,
            "max_rss" if is_real => self.max_rss? as f64 * 1024.0,
            _ => self.worst_kernel(name, kernels)?.resource(name)? as f64,
        };
        Some(Measure {
            value,
            better: better_of(name),
        })
    }

    /// The kernel that is worst off for a resource, among those that a glob names.
    pub fn worst_kernel(&self, resource: &str, glob: Option<&str>) -> Option<&Kernel> {
        let named = self
            .kernels
            .as_ref()?
            .iter()
            .filter(|kernel| glob.is_none_or(|glob| kernel.is_named(glob)));
        named
            .filter(|kernel| kernel.cost(resource).is_some())
            .max_by_key(|kernel| kernel.cost(resource))
    }

    /// How each kernel's amount of a resource differs from what it was in an earlier attempt, the worst first.
    pub fn kernel_shifts_since(
        &self,
        earlier: &Self,
        resource: &str,
        glob: Option<&str>,
    ) -> Vec<Shift> {
        match (&earlier.kernels, &self.kernels) {
            (Some(before), Some(after)) => kernel_shifts(before, after, resource, glob),
            _ => Vec::new(),
        }
    }

    /// One metric, if this attempt got far enough for it to mean something.
    pub fn measure(&self, name: &str, kernels: Option<&str>) -> Option<Measure> {
        let is_of_build = name == "build_seconds" || RESOURCES.contains(&name);
        let got_far_enough = match self.outcome {
            Outcome::Pass => true,
            Outcome::BuildFail => false,
            _ => is_of_build,
        };
        if !got_far_enough {
            return None;
        }
        self.metric(name, kernels)
    }
}
