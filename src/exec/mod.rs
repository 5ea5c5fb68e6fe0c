//! Runs jobs, on this machine or through a batch scheduler.
//!
//! A *task* is one command with its repeats, and a *job* is a list of tasks. Both are plain data. The
//! [`Worker`] runs jobs on the machine where it is. The [`Queue`] has a [`Scheduler`] start the same worker
//! on other nodes, and reads the reports that it writes there.

mod admission;
mod batch;
mod executors;
mod gpus;
mod job;
mod lanes;
mod launch_logs;
mod node;
mod printed;
mod process;
mod queue;
#[cfg(test)]
mod queue_tests;
mod reference;
mod repeats;
mod report;
mod scheduler;
mod slurm;
mod trace;
mod worker;

pub use executors::{granted_cores, scheduler_of};
pub use job::{Control, Job, Lane, Launch, Output, OutputCheck, Task, WithReference};
pub use node::work_on;
pub use process::run_one;
pub use queue::Queue;
pub use reference::{examine, files_of};
pub use report::{Mismatch, Report, Sink, Status};
pub use worker::Worker;
