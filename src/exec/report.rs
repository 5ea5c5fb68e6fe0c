//! What came of running a task once.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::formats::probe::is_runtime;
use crate::model::{Device, Ending, Launches, Machine, NOT_COMPARED, Result};
use crate::os::stamp::Stamps;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Ended(Ending),
    /// There is no GPU of this arch to run on.
    NoGpu,
    /// The GPU is there and does not work, so what the task did means nothing.
    Sick,
    /// It could not be started, it was vetoed, or its job vanished. The log says why.
    Lost,
}

/// What keeps a run that exited with 0 from passing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mismatch {
    /// Its output differs from the reference.
    Differs {
        /// The file, or "the output".
        what: String,
        /// Where it first differs, and by how much.
        how: String,
    },
    /// Its output could not be compared.
    Unknown(String),
}

impl Mismatch {
    /// The signature leaves out where and how much a file differs, so that a search sees one failure.
    pub fn signature(&self) -> String {
        match self {
            Self::Differs { what, .. } => format!("{what} differs from the reference"),
            Self::Unknown(why) => format!("{NOT_COMPARED}{why}"),
        }
    }

    pub fn difference(&self) -> Option<&String> {
        match self {
            Self::Differs { how, .. } => Some(how),
            Self::Unknown(_) => None,
        }
    }
}

/// Where a report from a queued job was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// The job's name.
    pub job: String,
    /// The line in the job's file of results, counted from 1.
    pub line: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    pub log: String,
    pub started: Timestamp,
    pub seconds: f64,
    /// The seconds of CPU that it and its children took.
    #[serde(default)]
    pub cpu_seconds: f64,
    /// The most memory that one process held, in KiB.
    pub max_rss: Option<i64>,
    /// The paths of the shared libraries that the task was seen to load. If it compiled, its compilers and a sample
    /// of its headers are among them.
    pub libraries: Vec<String>,
    pub machine: Machine,
    pub device: Option<Device>,
    /// The variables that chose the device.
    pub visible: BTreeMap<String, String>,
    pub origin: Option<Origin>,
    /// The files that it wrote in the watched folder.
    pub changed: Stamps,
    /// Whether its snapshot could not be restored in full before it ran.
    pub unrestored: bool,
    pub mismatch: Option<Mismatch>,
    pub launches: Option<Launches>,
}

impl Report {
    pub fn new(status: Status, log: String) -> Self {
        Self {
            status,
            log,
            started: Timestamp::now(),
            seconds: 0.0,
            cpu_seconds: 0.0,
            max_rss: None,
            libraries: Vec::new(),
            machine: Machine::default(),
            device: None,
            visible: BTreeMap::new(),
            origin: None,
            changed: Stamps::new(),
            unrestored: false,
            mismatch: None,
            launches: None,
        }
    }

    /// Whether its libraries can stand for those of later runs. A test that failed before it loaded HIP
    /// may load more the next time.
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

/// A report, with the purpose of its task.
pub struct Done<'a, T> {
    pub purpose: &'a T,
    pub report: Report,
}

/// Takes reports a few at a time, on the calling thread.
pub type Sink<'s, T> = &'s mut dyn FnMut(Vec<Done<T>>) -> Result<()>;
