//! Runs jobs on this machine, and hands their reports to the calling thread.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use super::gpus::{Gpus, Probed};
use super::job::{Job, Launch};
use super::lanes;
use super::repeats::TaskRunner;
use super::report::Sink;
use crate::model::{Error, Machine, Result};
use crate::os::guard::{catch_signals, is_interrupted};

/// Reports are gathered for this long, so that each is not a database transaction of its own.
const GATHERING: Duration = Duration::from_millis(200);

pub struct Worker {
    pub machine: Machine,
    /// How many tasks of the shared lane run at once.
    pub parallel: usize,
    gpus: Gpus,
}

impl Worker {
    pub fn new(machine: Machine, parallel: usize) -> Self {
        Self {
            machine,
            parallel,
            gpus: Gpus::default(),
        }
    }

    /// The devices that a device probe finds here.
    pub fn devices(&self, probe: &Launch) -> Probed {
        self.gpus.found_by(probe)
    }

    /// Runs jobs to their end. After an error of the sink, no further task is started.
    pub fn run<T: Sync>(&self, jobs: &[Job<T>], sink: Sink<T>) -> Result<()> {
        catch_signals();
        let is_stopped = AtomicBool::new(false);
        let (sender, receiver) = mpsc::channel();
        let runner = TaskRunner {
            machine: &self.machine,
            gpus: &self.gpus,
            sender,
            is_stopped: &is_stopped,
            watched: Default::default(),
        };
        let gpus_lasted = thread::scope(|scope| {
            let running = scope.spawn(move || lanes::run(&runner, jobs, self.parallel));
            let mut delivered = Ok(());
            while let Some(reports) = gather(&receiver) {
                delivered = delivered.and_then(|()| sink(reports));
                is_stopped.store(delivered.is_err(), Relaxed);
            }
            delivered.map(|()| running.join().unwrap_or(false))
        })?;
        if is_interrupted() {
            return Err(Error::interrupted());
        }
        if !gpus_lasted {
            let message = format!("no working GPU is left on {}", self.machine.host);
            return Err(Error::unfit(message)
                .detail("after a hang or a fault, the device probe failed on each")
                .hint("reset the GPU or reboot, then `gpubisect resume` or run again"));
        }
        Ok(())
    }
}

/// Waits for a report, and gives it with those that follow soon. `None` once all tasks are over.
fn gather<R>(receiver: &Receiver<R>) -> Option<Vec<R>> {
    let mut reports = vec![receiver.recv().ok()?];
    let until = Instant::now() + GATHERING;
    while let Some(time_left) = until.checked_duration_since(Instant::now())
        && let Ok(report) = receiver.recv_timeout(time_left)
    {
        reports.push(report);
    }
    Some(reports)
}
