//! Running jobs, here or on Slurm. A job is data, and both executors hand it to the same worker.

mod batch;
mod job;
mod process;
mod slurm;
mod squeue;
mod worker;

pub use batch::work_on;
pub use job::{Done, Job, Lane, Launch, Output, Report, Sink, Status, Task};
pub use slurm::Slurm;
pub use worker::{Worker, run_one};
