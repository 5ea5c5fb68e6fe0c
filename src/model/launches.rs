//! The kernels that a run launched, and what the stage `launch` concludes of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::words;

/// All launches of one kernel in one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launched {
    pub count: u64,
    /// The time of those that ended, together.
    pub micros: u64,
    pub longest_micros: u64,
    /// The most bytes that a launch took for each thread, where the log says that.
    pub scratch: Option<u64>,
    /// The same for each workgroup.
    pub lds: Option<u64>,
}

impl Launched {
    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.micros = self.micros.saturating_add(other.micros);
        self.longest_micros = self.longest_micros.max(other.longest_micros);
        self.scratch = self.scratch.max(other.scratch);
        self.lds = self.lds.max(other.lds);
    }
}

/// A launch that ended in an error, or that was still running when its process ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unfinished {
    pub kernel: String,
    /// For how long it had been running.
    pub micros: u64,
}

/// What one run launched. Its size depends on the number of kernels, and not on that of launches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launches {
    /// By the name that the runtime logged, which some releases demangle.
    pub kernels: BTreeMap<String, Launched>,
    pub unfinished: Vec<Unfinished>,
    /// Whether there were more kernels than are kept.
    pub has_more: bool,
}

words! {
    /// What a guilty kernel does at the bad end.
    Mishap {
        Faults = "faults",
        Hangs = "hangs",
        /// It is launched in the place of another.
        Replaces = "replaces",
        Slower = "slower",
    }
}

/// One kernel at one end of a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KernelUse {
    pub kernel: String,
    /// In one run, as is the time.
    pub launches: u64,
    /// `None` on the emulator, and for a kernel that did not end.
    pub seconds: Option<f64>,
    pub scratch: Option<u64>,
    pub lds: Option<u64>,
    /// This and the next are known only of the code that the test's `artifacts` hold.
    pub vgprs: Option<u64>,
    pub spills: Option<u64>,
}

/// What the stage `launch` learns besides the kernels' names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchDetails {
    pub mishap: Option<Mishap>,
    /// The guilty kernels, and any that they replaced, on each side of the change.
    pub before: Vec<KernelUse>,
    pub after: Vec<KernelUse>,
}
