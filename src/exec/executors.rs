//! The one place that knows which schedulers there are.

use super::scheduler::Scheduler;
use super::slurm::{self, Slurm};
use crate::model::{Executor, SlurmSettings};

/// The scheduler behind an executor. The local executor has none.
pub fn scheduler_of(executor: Executor, settings: SlurmSettings) -> Option<Box<dyn Scheduler>> {
    match executor {
        Executor::Local => None,
        Executor::Slurm => Some(Box::new(Slurm::new(settings))),
    }
}

/// How many of this node's cores the scheduler that started this process has granted it.
pub fn granted_cores() -> Option<usize> {
    slurm::granted_cores()
}
