//! Runs the repeats of one task, and retires a GPU that stops working under it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;

use camino::Utf8PathBuf;

use super::gpus::{self, Gpus, lock};
use super::job::{Job, Lane, Task};
use super::launch_logs;
use super::process::{self, Variables};
use super::reference;
use super::report::{Done, Report, Status};
use super::trace::Trace;
use crate::model::{Device, Kind, Machine, Result};
use crate::os::changes::Changes;
use crate::os::files::write;
use crate::os::guard::is_interrupted;
use crate::signature::Signatures;
use crate::workdir::clear_output;

/// What the threads of one worker share.
pub struct TaskRunner<'a, T> {
    pub machine: &'a Machine,
    pub gpus: &'a Gpus,
    pub sender: Sender<Done<'a, T>>,
    /// Set once nobody takes the reports any more.
    pub is_stopped: &'a AtomicBool,
    /// The watch on each folder whose changes a task has asked for. It is taken out while a task works there.
    pub watched: Mutex<HashMap<Utf8PathBuf, Changes>>,
}

impl<'a, T> TaskRunner<'a, T> {
    /// Whether a task's control has failed. If so, the task is reported as lost.
    pub fn rules_out(&self, task: &'a Task<T>) -> bool {
        let failure = task
            .control
            .as_ref()
            .and_then(|control| self.gpus.failure_of(control));
        let Some(log) = failure else {
            return false;
        };
        let log = format!("{log}\nthis mix cannot run a kernel, though each of its installs can");
        self.send(task, Report::new(Status::Lost, log));
        true
    }

    /// Runs a task as often as it asks, and sends a report of each repeat.
    pub fn run(&self, job: &Job<T>, task: &'a Task<T>, device: Option<&Device>) {
        if self.rules_out(task) {
            return;
        }
        let choice = match device {
            Some(device) if !job.launched && task.lane != Lane::AllGpus => {
                gpus::variables_for(device, &task.launch)
            }
            _ => Variables::new(),
        };
        let mut libraries = Vec::new();
        let mut trace_folder = task.trace.as_deref();
        for _ in 0..task.repeats {
            if is_interrupted() || self.is_stopped.load(Relaxed) {
                return;
            }
            let trace = trace_folder.and_then(Trace::begin);
            let mut variables = choice.clone();
            variables.extend(trace.iter().flat_map(Trace::variables));
            let Some(mut report) = self.run_watched(task, &variables) else {
                return;
            };
            libraries.extend(trace.into_iter().flat_map(Trace::finish));
            report.libraries = libraries.clone();
            if report.shows_libraries() {
                trace_folder = None;
            }
            report.device = device.cloned();
            report.visible = gpus::inherited_lists();
            report.visible.extend(choice.clone());
            if let Some(probe) = &job.probe
                && let Some(device) = device
                && may_have_hurt_the_gpu(&report)
                && let Err(log) = gpus::run_probe(probe, &choice)
            {
                self.gpus.retire(device);
                report.status = Status::Sick;
                report.log += &format!(
                    "\n{log}\nGPU {} failed the device probe after this test, and is retired",
                    device.index
                );
                return self.send(task, report);
            }
            let is_lost = report.status == Status::Lost;
            self.send(task, report);
            if is_lost {
                return;
            }
        }
    }

    /// Runs a task once, and notes what it wrote in the folder that it wants watched.
    fn run_watched(&self, task: &Task<T>, variables: &Variables) -> Option<Report> {
        let Some(folder) = &task.watch else {
            return run_once(task, variables);
        };
        let known = lock(&self.watched).remove(folder);
        let mut changes = known.unwrap_or_else(|| Changes::begin(folder));
        let mut report = run_once(task, variables)?;
        report.changed = changes.take();
        lock(&self.watched).insert(folder.clone(), changes);
        Some(report)
    }

    /// Sends a report, unless it is of a failure that our own interruption may have caused.
    pub fn send(&self, task: &'a Task<T>, mut report: Report) {
        if !report.succeeded() && is_interrupted() {
            return;
        }
        report.machine = self.machine.clone();
        // The receiver outlives every thread that sends.
        let _ = self.sender.send(Done {
            purpose: &task.purpose,
            report,
        });
    }
}

/// Readies a task's files, and runs it once. `None` if we were interrupted.
fn run_once<T>(task: &Task<T>, variables: &Variables) -> Option<Report> {
    let unrestored = task
        .restore
        .as_ref()
        .is_some_and(|snapshot| !snapshot.restore().is_ok_and(|lost| lost.is_empty()));
    if let Err(error) = clear_earlier_output(task) {
        return Some(Report::new(Status::Lost, error.to_string()));
    }
    let mut report = process::run(&task.launch, variables)?;
    report.launches = task.launch_logs.as_deref().and_then(launch_logs::collect);
    if let Some(check) = &task.check {
        reference::examine(check, &task.launch, &mut report)?;
    }
    report.unrestored = unrestored;
    Some(report)
}

/// Takes away what an earlier repeat wrote, so that it cannot pass for this one's.
fn clear_earlier_output<T>(task: &Task<T>) -> Result<()> {
    for output in &task.outputs {
        clear_output(&output.checkout, &output.path)?;
    }
    if let Some(file) = task.check.as_ref().and_then(|check| check.stdout.as_ref()) {
        write(file, "")?;
    }
    if let Some(folder) = &task.launch_logs {
        launch_logs::prepare(folder)?;
    }
    Ok(())
}

fn may_have_hurt_the_gpu(report: &Report) -> bool {
    let Status::Ended(ending) = report.status else {
        return false;
    };
    let (_, failure) = Signatures::default().of_command(ending, &report.log);
    failure.is_some_and(|failure| {
        matches!(
            failure.kind,
            Kind::Hang | Kind::GpuFault | Kind::HsaError | Kind::Machine
        )
    })
}
