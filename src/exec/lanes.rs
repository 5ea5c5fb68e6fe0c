//! The order in which a worker runs tasks: first those that may share the machine, then one task at a
//! time on each GPU, and last those that must be alone.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Mutex;
use std::thread;

use super::gpus::{Probed, found_no_driver, lock};
use super::job::{Job, Lane, Task};
use super::repeats::TaskRunner;
use super::report::{Report, Status};
use crate::model::{Device, runs_on};

const PROBE_FAILED: &str = "the device probe failed, so this ROCm cannot use the GPU here; \
    see `gpubisect doctor`, or give a test that uses no GPU `needs: host`";

/// A job with the devices that can run its code.
struct Placed<'a, T> {
    job: &'a Job<T>,
    devices: Probed,
    /// The tasks of the GPU lane that no GPU has taken yet.
    waiting: Mutex<VecDeque<&'a Task<T>>>,
}

impl<'a, T> Placed<'a, T> {
    fn devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().flatten()
    }

    fn take_task(&self) -> Option<&'a Task<T>> {
        lock(&self.waiting).pop_front()
    }
}

/// Runs all tasks. Gives false if some job was left with no working GPU.
pub fn run<'a, T: Sync>(runner: &TaskRunner<'a, T>, jobs: &'a [Job<T>], parallel: usize) -> bool {
    run_shared(runner, jobs, parallel);
    let placed: Vec<Placed<T>> = jobs
        .iter()
        .map(|job| Placed {
            job,
            devices: devices_for(runner, job),
            waiting: Mutex::new(job.tasks_in(Lane::Gpu).collect()),
        })
        .collect();
    let devices = placed.iter().flat_map(Placed::devices);
    let indices: BTreeSet<usize> = devices.map(|device| device.index).collect();
    thread::scope(|scope| {
        for &index in &indices {
            let placed = &placed;
            scope.spawn(move || keep_gpu_busy(runner, placed, index));
        }
    });
    let mut all_were_run = true;
    for placed in &placed {
        all_were_run &= run_alone(runner, placed);
    }
    let is_working = |&index: &usize| !runner.gpus.is_retired(index);
    all_were_run && (indices.is_empty() || indices.iter().any(is_working))
}

fn run_shared<'a, T: Sync>(runner: &TaskRunner<'a, T>, jobs: &'a [Job<T>], parallel: usize) {
    /// Tasks that one thread runs one after another.
    struct Chain<'a, T> {
        job: &'a Job<T>,
        tasks: Vec<&'a Task<T>>,
    }
    let mut chains = VecDeque::new();
    for job in jobs {
        let tasks: Vec<_> = job.tasks_in(Lane::Shared).collect();
        let length = if job.serial { usize::MAX } else { 1 };
        chains.extend(tasks.chunks(length).map(|tasks| Chain {
            job,
            tasks: tasks.to_vec(),
        }));
    }
    let threads = parallel.min(chains.len());
    let chains = Mutex::new(chains);
    let take_chain = || lock(&chains).pop_front();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(chain) = take_chain() {
                    for task in chain.tasks {
                        runner.run(chain.job, task, None);
                    }
                }
            });
        }
    });
}

/// The devices that can run a job's code. Behind a launcher there is one, whichever it picks.
fn devices_for<T>(runner: &TaskRunner<T>, job: &Job<T>) -> Probed {
    let may_find_gpu = job.launched || !runner.machine.archs.is_empty();
    let mut devices = match &job.probe {
        Some(probe) if job.uses_gpu() && may_find_gpu => runner.gpus.found_by(probe)?,
        _ => Vec::new(),
    };
    devices.retain(|device| runs_on(&job.arch, &device.arch));
    if job.launched {
        devices.truncate(1);
    }
    Ok(devices)
}

/// Runs tasks of the GPU lane on one GPU, until none is left for it or it stops working.
fn keep_gpu_busy<'a, T>(runner: &TaskRunner<'a, T>, jobs: &[Placed<'a, T>], index: usize) {
    for placed in jobs {
        let Some(device) = placed.devices().find(|device| device.index == index) else {
            continue;
        };
        while !runner.gpus.is_retired(index)
            && let Some(task) = placed.take_task()
        {
            runner.run(placed.job, task, Some(device));
        }
    }
}

/// Runs, one by one, a job's tasks that must be alone and those that no GPU took. It stops and gives false
/// once every GPU of the job is retired.
fn run_alone<'a, T>(runner: &TaskRunner<'a, T>, placed: &Placed<'a, T>) -> bool {
    let job = placed.job;
    for task in job.tasks_in(Lane::Alone) {
        runner.run(job, task, None);
    }
    // Without a device probe, a launcher or a GPU that the kernel lists is taken as proof that there is one.
    let archs = &runner.machine.archs;
    let has_unprobed_gpu =
        job.probe.is_none() && (job.launched || archs.iter().any(|arch| runs_on(&job.arch, arch)));
    let tasks = std::iter::from_fn(|| placed.take_task())
        .chain(job.tasks_in(Lane::OneGpu))
        .chain(job.tasks_in(Lane::AllGpus));
    for task in tasks {
        if runner.rules_out(task) {
            continue;
        }
        let working = placed
            .devices()
            .find(|device| !runner.gpus.is_retired(device.index));
        match &placed.devices {
            Ok(devices) if !devices.is_empty() && working.is_none() => return false,
            // A launcher such as `mpirun` may lead to a machine that has no GPU at all.
            Err(log) if job.launched && !task.needs_gpu && found_no_driver(log) => {
                runner.run(job, task, None)
            }
            // A program that finds no GPU may go on with the CPU, so not even a pass is believed.
            Err(log) => {
                let log = format!("{log}\n{PROBE_FAILED}");
                runner.send(task, Report::new(Status::Sick, log));
            }
            _ if task.needs_gpu && working.is_none() && !has_unprobed_gpu => {
                runner.send(task, Report::new(Status::NoGpu, String::new()));
            }
            _ => runner.run(job, task, working),
        }
    }
    true
}
