//! What travels with a task, so that its result can be taken in even by a later coordinator.

use std::sync::Arc;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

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
    /// The suite's `build`.
    Shared,
    /// A framework's list of its cases.
    Listing,
    /// A test's own `build`.
    Own,
    /// A precompiled header.
    Header,
    Kernel,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingStep {
    pub kind: StepKind,
    pub configuration: Configuration,
    pub record: Utf8PathBuf,
    pub label: String,
    /// The files in which the compiler lists the headers that it read for this step.
    pub header_lists: Vec<Utf8PathBuf>,
    /// A header below one of these is covered by the tree's key already.
    pub covered: Vec<Utf8PathBuf>,
    /// Set where the toolchain is a mix, which the listed headers must have come from.
    pub origins: Option<Origins>,
    /// For a test's own build: a digest of its command, flags and variables.
    pub recipe: Option<String>,
    /// Whether tests may run even if it fails.
    pub keeps_going: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingRun {
    pub configuration: Configuration,
    pub test: Test,
    pub evidence_key: i64,
    pub build_seconds: Option<f64>,
    pub kernels: Option<Arc<Vec<Kernel>>>,
    /// A digest of the files that hold its code, where those are known.
    pub program: Option<String>,
    pub checkout: Utf8PathBuf,
    /// What its checkout lacks.
    #[serde(default)]
    pub gaps: Gaps,
    /// That of its first repeat, and that of the others.
    pub trust: [Trust; 2],
    pub rebuilt: bool,
    /// The record of a shared build that failed and kept going.
    pub broken_build: Option<Utf8PathBuf>,
}
