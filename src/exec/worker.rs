//! Runs jobs on this machine: first what may share it, then one task on each GPU, then what must
//! be alone. It retires a GPU that stops working.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use camino::Utf8Path;

use super::{Done, Job, Lane, Launch, Report, Sink, Status, Task, process};
use crate::formats::{each_line, probe};
use crate::model::{Device, Error, Kind, Machine, Result, digest, is_nvidia, runs_on};
use crate::os::files;
use crate::os::guard::{catch_signals, is_interrupted};
use crate::os::stamp::stamps_below;
use crate::signature::Signatures;
use crate::workdir::{clear_output, remove};

/// Reports are handed over this often at most, so that each is not a transaction of its own.
const BATCH: Duration = Duration::from_millis(200);
const VISIBLE: [&str; 3] = [
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
];

/// The devices that a probe found, or what it printed instead.
type Probed = std::result::Result<Vec<Device>, String>;

/// Clones share what they have learnt of the GPUs.
#[derive(Clone)]
pub struct Worker {
    pub machine: Machine,
    pub parallel: usize,
    probed: Arc<Mutex<HashMap<String, Probed>>>,
    retired: Arc<Mutex<BTreeSet<usize>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Worker {
    pub fn new(machine: Machine, parallel: usize) -> Self {
        Self {
            machine,
            parallel,
            probed: Arc::default(),
            retired: Arc::default(),
        }
    }

    pub fn devices(&self, probe: &Launch) -> Probed {
        lock(&self.probed)
            .entry(digest(probe))
            .or_insert_with(|| run_probe(probe, &[]))
            .clone()
    }

    /// The devices that can run a job's code.
    fn devices_for<T>(&self, job: &Job<T>) -> Probed {
        let wanted = job.uses_gpu() && (job.launched || !self.machine.archs.is_empty());
        let Some(probe) = job.probe.as_ref().filter(|_| wanted) else {
            return Ok(Vec::new());
        };
        let mut devices = self.devices(probe)?;
        devices.retain(|device| runs_on(&job.arch, &device.arch));
        devices.truncate(if job.launched { 1 } else { usize::MAX });
        Ok(devices)
    }

    pub fn run<T: Sync>(&self, jobs: &[Job<T>], sink: Sink<T>) -> Result<()> {
        catch_signals();
        let stop = &AtomicBool::new(false);
        let (sender, receiver) = mpsc::channel();
        let finished = thread::scope(|scope| {
            let scheduler = scope.spawn(move || {
                Schedule {
                    worker: self,
                    sender,
                    stop,
                }
                .work(jobs)
            });
            let mut delivered = Ok(());
            while let Ok(first) = receiver.recv() {
                let (mut batch, until) = (vec![first], Instant::now() + BATCH);
                while let Ok(done) =
                    receiver.recv_timeout(until.saturating_duration_since(Instant::now()))
                {
                    batch.push(done);
                    if Instant::now() > until {
                        break;
                    }
                }
                delivered = delivered.and_then(|()| sink(batch));
                stop.store(delivered.is_err(), Relaxed);
            }
            delivered.map(|()| scheduler.join().unwrap_or(false))
        })?;
        if is_interrupted() {
            return Err(Error::interrupted());
        }
        if !finished {
            return Err(
                Error::unfit(format!("no working GPU is left on {}", self.machine.host))
                    .detail("after a hang or a fault, the device probe failed on each")
                    .hint("reset the GPU or reboot, then `gpubisect resume` or run again"),
            );
        }
        Ok(())
    }
}

/// Runs one command to its end.
pub fn run_one(launch: &Launch) -> Result<Report> {
    catch_signals();
    process::run(launch, &[]).ok_or_else(Error::interrupted)
}

fn run_probe(probe: &Launch, choice: &[(&str, &str)]) -> Probed {
    let report = process::run(probe, choice).ok_or("interrupted")?;
    let devices = probe::devices(&report.log);
    if devices.is_empty() {
        Err(report.log)
    } else {
        Ok(devices)
    }
}

/// One call of [`Worker::run`].
struct Schedule<'a, T> {
    worker: &'a Worker,
    sender: mpsc::Sender<Done<'a, T>>,
    stop: &'a AtomicBool,
}

impl<'a, T: Sync> Schedule<'a, T> {
    /// Whether every task found somewhere to run.
    fn work(self, jobs: &'a [Job<T>]) -> bool {
        let in_lane = |job: &'a Job<T>, lane| {
            job.tasks
                .iter()
                .filter(move |task| task.lane == lane)
                .collect::<Vec<_>>()
        };
        let chains = jobs.iter().flat_map(|job| {
            let tasks = in_lane(job, Lane::Shared);
            let chains = tasks.chunks(if job.serial { usize::MAX } else { 1 });
            chains
                .map(|chain| (job, chain.to_vec()))
                .collect::<Vec<_>>()
        });
        let (chains, next): (Vec<_>, _) = (chains.collect(), AtomicUsize::new(0));
        thread::scope(|scope| {
            for _ in 0..self.worker.parallel.min(chains.len()) {
                scope.spawn(|| {
                    while let Some((job, chain)) = chains.get(next.fetch_add(1, Relaxed)) {
                        chain
                            .iter()
                            .for_each(|task| self.perform(job, task, None, false));
                    }
                });
            }
        });

        let queues: Vec<_> = jobs
            .iter()
            .map(|job| {
                (
                    job,
                    self.worker.devices_for(job),
                    Mutex::new(in_lane(job, Lane::Gpu).into_iter()),
                )
            })
            .collect();
        let indices: BTreeSet<usize> = queues
            .iter()
            .flat_map(|(_, devices, _)| devices.iter().flatten())
            .map(|device| device.index)
            .collect();
        let is_retired = |index: usize| lock(&self.worker.retired).contains(&index);
        thread::scope(|scope| {
            for &index in &indices {
                let (this, queues, is_retired) = (&self, &queues, &is_retired);
                scope.spawn(move || {
                    for (job, devices, queue) in queues {
                        let Some(device) = devices
                            .iter()
                            .flatten()
                            .find(|device| device.index == index)
                        else {
                            continue;
                        };
                        while let Some(task) =
                            (!is_retired(index)).then(|| lock(queue).next()).flatten()
                        {
                            this.perform(job, task, Some(device), !job.launched);
                        }
                    }
                });
            }
        });

        let mut finished = true;
        for (job, devices, queue) in &queues {
            in_lane(job, Lane::Alone)
                .into_iter()
                .for_each(|task| self.perform(job, task, None, false));
            for task in lock(queue)
                .by_ref()
                .chain(in_lane(job, Lane::OneGpu))
                .chain(in_lane(job, Lane::AllGpus))
            {
                let healthy = devices
                    .iter()
                    .flatten()
                    .find(|device| !is_retired(device.index));
                let unseen = job.probe.is_none()
                    && (job.launched
                        || self
                            .worker
                            .machine
                            .archs
                            .iter()
                            .any(|arch| runs_on(&job.arch, arch)));
                match devices {
                    Ok(all) if !all.is_empty() && healthy.is_none() => finished = false,
                    Err(log) if task.needs_gpu => self.send(
                        task,
                        Report::new(Status::Sick, format!("the device probe failed\n{log}")),
                    ),
                    _ if task.needs_gpu && healthy.is_none() && !unseen => {
                        self.send(task, Report::new(Status::NoGpu, String::new()))
                    }
                    _ => self.perform(
                        job,
                        task,
                        healthy,
                        !job.launched && task.lane != Lane::AllGpus,
                    ),
                }
            }
        }
        finished && (indices.is_empty() || !indices.iter().all(|&index| is_retired(index)))
    }

    fn send(&self, task: &'a Task<T>, report: Report) {
        if report.succeeded() || !is_interrupted() {
            let report = Report {
                machine: self.worker.machine.clone(),
                ..report
            };
            let _ = self.sender.send(Done {
                purpose: &task.purpose,
                report,
            });
        }
    }

    fn perform(&self, job: &Job<T>, task: &'a Task<T>, device: Option<&Device>, choose: bool) {
        let choice = device
            .filter(|_| choose)
            .map_or(Vec::new(), |device| choice_of(device, &task.launch));
        let choice: Vec<(&str, &str)> = choice
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        let (mut libraries, mut is_traced) = (Vec::new(), false);
        for _ in 0..task.repeats {
            if is_interrupted() || self.stop.load(Relaxed) {
                return;
            }
            let unrestored = task
                .restore
                .as_ref()
                .is_some_and(|snapshot| !snapshot.restore().is_ok_and(|lost| lost.is_empty()));
            let watched = task
                .watch
                .as_ref()
                .map(|folder| (folder, stamps_below(folder)));
            let cleared = task
                .outputs
                .iter()
                .try_for_each(|output| clear_output(&output.checkout, &output.path));
            if let Err(error) = cleared {
                return self.send(task, Report::new(Status::Lost, error.to_string()));
            }
            let trace = task
                .trace
                .as_ref()
                .filter(|_| !is_traced)
                .map(|folder| folder.join(format!("{:x}", fastrand::u64(..))));
            let file = trace
                .as_ref()
                .filter(|folder| fs::create_dir_all(folder).is_ok())
                .map(|folder| folder.join("ld").to_string());
            let tracing = file
                .iter()
                .flat_map(|file| [("LD_DEBUG", "libs"), ("LD_DEBUG_OUTPUT", file)]);
            let Some(mut report) = process::run(
                &task.launch,
                &choice.iter().copied().chain(tracing).collect::<Vec<_>>(),
            ) else {
                return;
            };
            report.unrestored = unrestored;
            if let Some((folder, before)) = watched {
                report.changed = stamps_below(folder);
                report
                    .changed
                    .retain(|path, stamp| !stamp.is_folder() && before.get(path) != Some(stamp));
            }
            libraries.extend(trace.iter().flat_map(|folder| loaded(folder)));
            let inherited = VISIBLE
                .into_iter()
                .filter_map(|name| Some((name.to_string(), env::var(name).ok()?)));
            report.visible = inherited
                .chain(
                    choice
                        .iter()
                        .map(|&(name, value)| (name.into(), value.into())),
                )
                .collect();
            (report.libraries, report.device) = (libraries.clone(), device.cloned());
            is_traced |= report.shows_libraries();
            let checked = job
                .probe
                .as_ref()
                .zip(device)
                .filter(|_| may_have_hurt_the_gpu(&report));
            if let Some((Err(log), device)) =
                checked.map(|(probe, device)| (run_probe(probe, &choice), device))
            {
                lock(&self.worker.retired).insert(device.index);
                report.status = Status::Sick;
                report.log += &format!(
                    "\n{log}\nGPU {} failed the device probe after this test, and is retired",
                    device.index
                );
                return self.send(task, report);
            }
            self.send(task, report);
        }
    }
}

/// Narrows the visible devices to one, staying within what the user or the scheduler allowed.
/// `ROCR_VISIBLE_DEVICES` binds OpenMP and HSA too. HIP's own list counts among the devices that it leaves.
fn choice_of(device: &Device, launch: &Launch) -> Vec<(&'static str, String)> {
    let [rocr, hip, cuda] = VISIBLE;
    let read = |name: &str| {
        launch
            .env
            .get(name)
            .cloned()
            .unwrap_or(env::var(name).ok())
            .filter(|list| !list.is_empty())
    };
    let entry = |list: Option<String>, place: String| {
        let listed = list
            .and_then(|list| Some(list.split(',').nth(place.parse().ok()?)?.trim().to_string()));
        listed.unwrap_or(place)
    };
    if is_nvidia(&device.arch) {
        return vec![(cuda, entry(read(cuda), device.index.to_string()))];
    }
    let among_rocr = entry(read(hip).or_else(|| read(cuda)), device.index.to_string());
    vec![(rocr, entry(read(rocr), among_rocr)), (hip, "0".into())]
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

/// Reads and removes the loader's traces, of which there is one for each process.
fn loaded(folder: &Utf8Path) -> BTreeSet<String> {
    let mut libraries = BTreeSet::new();
    for file in files::children(folder).iter().flat_map(fs::File::open) {
        let _ = each_line(std::io::BufReader::new(file), |line| {
            libraries.extend(probe::loaded_library(line).map(String::from));
            Ok(())
        });
    }
    let _ = remove(folder);
    libraries
}
