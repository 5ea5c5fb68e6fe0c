//! What travels with a task, so that its result can be taken in even by a later coordinator.

use std::sync::Arc;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::witnesses::Witnesses;
use crate::model::{Configuration, Kernel, Test};
use crate::rocm::Origins;
use crate::search::Trust;
use crate::vcs::Gaps;

#[derive(Clone, Serialize, Deserialize)]
pub enum Purpose {
    Build(Box<PendingStep>),
    Run(Box<PendingRun>),
}

/// The steps that may come before a test, in their order.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum StepKind {
    Checkout,
    /// CMake's first step, for a suite with `cmake`.
    Configure,
    /// The suite's `build`, or CMake's targets.
    Shared,
    /// A framework's list of its cases.
    Listing,
    /// A test's own `build`.
    Own,
    /// A precompiled header.
    Header,
    Kernel,
}

impl StepKind {
    /// Whether it runs the project's own commands, which may write anywhere.
    pub fn is_the_projects(self) -> bool {
        matches!(self, Self::Configure | Self::Shared | Self::Own)
    }
}

/// A step that was sent to a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingStep {
    pub kind: StepKind,
    pub configuration: Configuration,
    /// The file in which its ending is cached.
    pub record: Utf8PathBuf,
    /// What the step is called in messages.
    pub label: String,
    /// The files in which the compiler lists the headers that it read for this step.
    pub header_lists: Vec<Utf8PathBuf>,
    /// A header below one of these is covered by the tree's key already.
    pub covered: Vec<Utf8PathBuf>,
    /// This is set under a mix, from which the listed headers must then have come.
    pub origins: Option<Origins>,
    /// This is set for a build under a ROCm, which must then have used no other.
    pub witnesses: Option<Witnesses>,
    /// A test's own build has a digest of its command, flags and variables here.
    pub recipe: Option<String>,
    /// Whether tests may run even if it fails.
    pub keeps_going: bool,
    /// Whether its tree was moved from another commit.
    #[serde(default)]
    pub is_incremental: bool,
}

/// How far the repeats of a run can be trusted. A repeat may find what those before it have left.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RunTrust {
    pub first: Trust,
    pub later: Trust,
}

impl RunTrust {
    pub fn always(trust: Trust) -> Self {
        Self {
            first: trust,
            later: trust,
        }
    }
}

/// A run that was sent to a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingRun {
    pub configuration: Configuration,
    pub test: Test,
    pub evidence_key: i64,
    pub build_seconds: Option<f64>,
    pub kernels: Option<Arc<Vec<Kernel>>>,
    /// Where its JIT leaves code objects.
    #[serde(default)]
    pub kernel_cache: Utf8PathBuf,
    pub checkout: Utf8PathBuf,
    /// What its checkout lacks.
    pub gaps: Gaps,
    pub trust: RunTrust,
    /// The record of a shared build that failed and kept going.
    pub broken_build: Option<Utf8PathBuf>,
    /// Whether its tree was moved from another commit.
    #[serde(default)]
    pub is_incremental: bool,
}
