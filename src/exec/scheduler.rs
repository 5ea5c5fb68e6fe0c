//! What the queue asks of a batch scheduler.
//!
//! A job is known by a name that we choose and write down before we submit it. So it is found again
//! even if we died before we learnt the scheduler's id for it.

use std::collections::{BTreeSet, HashMap};

use camino::Utf8Path;

use crate::model::Result;

pub trait Scheduler {
    /// The scheduler's name, for messages.
    fn name(&self) -> &'static str;

    /// How the user wants this scheduler to be used.
    fn policy(&self) -> Policy;

    /// The scheduler's job inside which this process runs, if there is one.
    fn allocation(&self) -> Option<Allocation>;

    /// Queues a job that must be run at most once. After an error, it may have been queued all the same.
    fn submit(&self, submission: &Submission) -> Result<Submitted>;

    /// Lists this user's jobs by name, in one request. A job that has ended may be left out.
    fn poll(&self) -> Result<HashMap<String, Listed>>;

    /// Ends the job of this name. It is no error if there is none.
    fn cancel(&self, name: &str) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct Policy {
    /// The most jobs to have in the queue at once.
    pub most_jobs: usize,
    /// A job with more tasks than this is split.
    pub most_tasks_per_job: usize,
    /// Whether builds go through the queue as tests do.
    pub queues_builds: bool,
    /// The archs for which the user has said which nodes have them.
    pub archs: Vec<String>,
}

/// Nodes that a scheduler has already granted to this process.
pub struct Allocation {
    pub id: String,
    /// Shell text that starts a command on those nodes. There is none if this process is on one of them.
    pub launcher: Option<String>,
}

/// All that a scheduler is told of a job.
pub struct Submission<'a> {
    pub name: &'a str,
    /// The program that the node runs, and its arguments.
    pub command: &'a [&'a str],
    /// The folder in which the command starts.
    pub folder: &'a Utf8Path,
    /// The file that takes what the command prints.
    pub output: &'a Utf8Path,
    pub demands: Demands<'a>,
}

/// The scheduler's answer to a submission.
pub enum Submitted {
    Queued {
        id: String,
    },
    /// A limit on the number of jobs is reached, so the same job may be taken later.
    AtLimit(Limit),
    /// The scheduler was busy or gave no answer, so only its listing can tell whether it has the job.
    Uncertain,
    /// Every node that could run the job is among those that it avoids.
    NoNodeLeft,
}

pub struct Limit {
    /// The scheduler's name for it.
    pub name: String,
    /// Whether other users' jobs count towards it.
    pub is_shared: bool,
}

/// What a job demands of its node.
pub enum Demands<'a> {
    Builds,
    Tests {
        arch: &'a str,
        uses_gpu: bool,
        /// The job must not be placed on these nodes, whose GPUs do not work.
        avoided_nodes: &'a BTreeSet<String>,
    },
}

/// A job as the scheduler lists it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub id: String,
    pub state: JobState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    Waiting {
        reason: Option<String>,
    },
    /// The scheduler has accepted a request that it will never grant.
    Stuck {
        reason: String,
    },
    Running,
    Ended {
        /// The scheduler's own word for how it ended.
        word: String,
        /// Whether the command failed by itself, and was not ended by the scheduler or by a user.
        has_failed: bool,
    },
}
