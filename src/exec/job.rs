//! What is to be run, and what came of it.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::formats::probe::is_runtime;
use crate::model::{Device, Ending, EnvChanges, Machine, Result};
use crate::os::stamp::Stamps;
use crate::workdir::Snapshot;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// Launchers and sandboxes, in front of the shell.
    pub wrapper: Vec<String>,
    pub script: String,
    /// `$1` and on.
    pub arguments: Vec<String>,
    pub cwd: Utf8PathBuf,
    pub env: EnvChanges,
    /// In seconds.
    pub timeout: f64,
    /// Patterns whose matches must be in the log, however long the output is.
    pub keep: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    /// Beside others: builds, and tests of the host.
    Shared,
    /// Alone on one GPU, or alone on the machine where there is none.
    Gpu,
    /// Alone on the machine, on one of its GPUs.
    OneGpu,
    /// Alone on the machine, with all its GPUs.
    AllGpus,
    /// Alone on the machine, with no use for a GPU.
    Alone,
}

/// A file or a folder that a test writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub checkout: Utf8PathBuf,
    /// From the top of the checkout.
    pub path: Utf8PathBuf,
}

/// `T` is whatever the sender needs in order to record the result, even after a restart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task<T> {
    pub purpose: T,
    pub launch: Launch,
    pub lane: Lane,
    /// Whether it must not start without a GPU of the job's arch.
    pub needs_gpu: bool,
    pub repeats: u32,
    /// Removed before each attempt.
    #[serde(default)]
    pub outputs: Vec<Output>,
    /// A folder for the loader's trace, which is taken until an attempt shows its libraries.
    pub trace: Option<Utf8PathBuf>,
    /// Restored before each attempt.
    pub restore: Option<Snapshot>,
    /// A folder whose changed files are reported.
    pub watch: Option<Utf8PathBuf>,
}

impl<T> Task<T> {
    pub fn shared(purpose: T, launch: Launch) -> Self {
        Self {
            purpose,
            launch,
            lane: Lane::Shared,
            needs_gpu: false,
            repeats: 1,
            outputs: Vec::new(),
            trace: None,
            restore: None,
            watch: None,
        }
    }

    /// The same work, for another purpose.
    pub fn with_purpose<U>(self, purpose: U) -> Task<U> {
        let Self {
            launch,
            lane,
            needs_gpu,
            repeats,
            outputs,
            trace,
            restore,
            watch,
            ..
        } = self;
        Task {
            purpose,
            launch,
            lane,
            needs_gpu,
            repeats,
            outputs,
            trace,
            restore,
            watch,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job<T> {
    pub tasks: Vec<Task<T>>,
    pub is_build: bool,
    /// Whether its shared tasks must run one after another.
    pub serial: bool,
    pub arch: String,
    /// Lists the GPUs that work.
    pub probe: Option<Launch>,
    /// Whether a launcher finds the GPU, so that we neither see it nor choose it.
    pub launched: bool,
}

impl<T> Job<T> {
    pub fn of_builds(tasks: Vec<Task<T>>, serial: bool) -> Self {
        Self {
            tasks,
            is_build: true,
            serial,
            arch: String::new(),
            probe: None,
            launched: false,
        }
    }

    pub fn uses_gpu(&self) -> bool {
        self.tasks
            .iter()
            .any(|task| matches!(task.lane, Lane::Gpu | Lane::OneGpu | Lane::AllGpus))
    }

    pub fn with_tasks(&self, tasks: Vec<Task<T>>) -> Self {
        let Self {
            is_build,
            serial,
            launched,
            ..
        } = *self;
        Self {
            tasks,
            is_build,
            serial,
            arch: self.arch.clone(),
            probe: self.probe.clone(),
            launched,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Ended(Ending),
    /// There is no GPU of this arch to run on.
    NoGpu,
    /// The GPU is there and does not work, so what the task did means nothing.
    Sick,
    /// It could not be started, or its job vanished. The log says why.
    Lost,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    pub log: String,
    pub started: Timestamp,
    pub seconds: f64,
    /// In KiB.
    pub max_rss: Option<i64>,
    pub libraries: Vec<String>,
    pub machine: Machine,
    pub device: Option<Device>,
    /// The variables that chose the device.
    pub visible: BTreeMap<String, String>,
    /// The queued job that made it, and its place among that job's results.
    pub origin: Option<(String, i64)>,
    /// The files that it wrote in the watched folder.
    pub changed: Stamps,
    /// Whether its snapshot could not be restored in full before it ran.
    pub unrestored: bool,
}

impl Report {
    pub fn new(status: Status, log: String) -> Self {
        Self {
            status,
            log,
            started: Timestamp::now(),
            seconds: 0.0,
            max_rss: None,
            libraries: Vec::new(),
            machine: Machine::default(),
            device: None,
            visible: BTreeMap::new(),
            origin: None,
            changed: Stamps::new(),
            unrestored: false,
        }
    }

    /// Whether a trace of it is worth keeping. A test that failed may have loaded nothing yet.
    pub fn shows_libraries(&self) -> bool {
        self.succeeded() || self.runtime_libraries().next().is_some()
    }

    /// The HIP and HSA libraries among those that were loaded.
    pub fn runtime_libraries(&self) -> impl Iterator<Item = &String> {
        self.libraries.iter().filter(|library| is_runtime(library))
    }

    pub fn succeeded(&self) -> bool {
        self.status == Status::Ended(Ending::Exit(0))
    }
}

pub struct Done<'a, T> {
    pub purpose: &'a T,
    pub report: Report,
}

/// Takes reports a few at a time, on the calling thread.
pub type Sink<'s, T> = &'s mut dyn FnMut(Vec<Done<T>>) -> Result<()>;
