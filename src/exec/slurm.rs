//! Runs jobs through Slurm. Only a worker's result file is believed: whatever else becomes of a
//! job, its unfinished tasks are sent again, and in the end are lost, never failed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batch::Batch;
use super::squeue::{self, Queued};
use super::{Done, Job, Report, Sink, Status};
use crate::model::text::{clip, count, shell_line};
use crate::model::{Error, Result, SlurmSettings, base_arch, digest};
use crate::os::files::entries;
use crate::os::guard::{catch_signals, is_interrupted};
use crate::workdir::{remove, remove_if_empty};

const MOST_SETBACKS: u32 = 3;
const MOST_JOBS: usize = 8;
const TESTS_PER_JOB: usize = 200;
const LONGEST_PAUSE: f64 = 60.0;
/// The controller may be away for this many polls in a row.
const MOST_FAILED_POLLS: u32 = 10;

pub struct Slurm {
    pub settings: SlurmSettings,
    /// Holds the jobs of one bisection or run, where the nodes can see them.
    folder: Utf8PathBuf,
    /// A copy of this program, where the nodes can see it.
    program: Utf8PathBuf,
    /// By a digest of the probe that failed on them, since one release's failure says nothing of another's.
    sick_nodes: RefCell<HashMap<String, BTreeSet<String>>>,
    /// How long the latest round's jobs waited, in seconds.
    pub wait: Cell<f64>,
}

impl Slurm {
    pub fn new(settings: SlurmSettings, folder: Utf8PathBuf, program: Utf8PathBuf) -> Self {
        Self {
            settings,
            folder,
            program,
            sick_nodes: RefCell::default(),
            wait: Cell::new(60.0),
        }
    }

    pub fn most_jobs(&self) -> usize {
        self.settings.max_jobs.unwrap_or(MOST_JOBS).max(1)
    }

    /// Runs `jobs`, and finishes whatever an earlier coordinator left in the folder.
    pub fn run<T>(&self, jobs: Vec<Job<T>>, sink: Sink<T>, say: &dyn Fn(String)) -> Result<()>
    where
        T: Clone + Serialize + DeserializeOwned,
    {
        catch_signals();
        let mut flying: Vec<Batch<T>> = entries(&self.folder)?
            .iter()
            .filter_map(|left| Batch::open(left).ok())
            .collect();
        if !flying.is_empty() {
            say(format!(
                "taking over {} from before",
                count(flying.len(), "Slurm job")
            ));
        }
        let size = self.settings.tests_per_job.unwrap_or(TESTS_PER_JOB).max(1);
        let shards = |job: &Job<T>| -> Vec<_> {
            job.tasks
                .chunks(if job.serial { usize::MAX } else { size })
                .map(|tasks| (job.with_tasks(tasks.to_vec()), 0))
                .collect()
        };
        let result = self.attend(
            jobs.iter().flat_map(shards).collect(),
            &mut flying,
            sink,
            say,
        );
        if result.is_err() && !flying.is_empty() {
            say(format!("cancelling {}", count(flying.len(), "Slurm job")));
            for batch in &mut flying {
                // What is still queued after a failed scancel is taken over by `resume`.
                if squeue::call(
                    "scancel",
                    &["--me".into(), format!("--name={}", batch.name())],
                )
                .is_ok()
                {
                    deliver(batch, sink)?;
                    let _ = remove(&batch.folder);
                }
            }
        }
        remove_if_empty(&self.folder);
        result
    }

    fn attend<T: Clone + Serialize>(
        &self,
        mut waiting: VecDeque<(Job<T>, u32)>,
        flying: &mut Vec<Batch<T>>,
        sink: Sink<T>,
        say: &dyn Fn(String),
    ) -> Result<()> {
        let (began, mut pause, mut failed_polls) = (Instant::now(), 1.0_f64, 0);
        let mut reasons = HashMap::new();
        while !(waiting.is_empty() && flying.is_empty()) {
            while flying.len() < self.most_jobs()
                && let Some((job, setbacks)) = waiting.pop_front()
            {
                flying.push(Batch::create(&self.folder, job, setbacks)?);
                let batch = &flying[flying.len() - 1];
                let id = squeue::call("sbatch", &self.arguments(batch))?;
                say(format!(
                    "submitted job {} with {}",
                    id.trim(),
                    count(
                        batch.job.tasks.len(),
                        if batch.job.is_build { "build" } else { "test" }
                    )
                ));
                pause = 1.0;
            }
            let until = Instant::now() + Duration::from_secs_f64(pause);
            while Instant::now() < until {
                std::thread::sleep(Duration::from_millis(50));
                if is_interrupted() {
                    return Err(Error::interrupted());
                }
            }
            pause = (pause * 1.25).min(LONGEST_PAUSE);
            let queue = match squeue::poll() {
                Ok(queue) => queue,
                Err(error) if failed_polls == MOST_FAILED_POLLS => return Err(error),
                Err(_) => {
                    failed_polls += 1;
                    continue;
                }
            };
            failed_polls = 0;
            for at in (0..flying.len()).rev() {
                deliver(&mut flying[at], sink)?;
                match queue.get(&flying[at].name()) {
                    Some(job) if job.can_never_start() => {
                        return Err(Error::unfit(format!(
                            "Slurm job {} can never start: {}",
                            job.id, job.reason
                        ))
                        .hint("check the partition, account, time and GRES that it asks for"));
                    }
                    Some(job) if job.state == "PENDING" => {
                        self.wait.set(began.elapsed().as_secs_f64());
                        if job.reason != "None"
                            && reasons.insert(job.id.clone(), job.reason.clone()).as_ref()
                                != Some(&job.reason)
                        {
                            say(format!("job {} is waiting: {}", job.id, job.reason));
                        }
                    }
                    Some(job) if !job.is_over() => {}
                    job => waiting.extend(self.close(flying.remove(at), job, sink, say)?),
                }
            }
        }
        Ok(())
    }

    /// Clears away a job that is over, and gives what is left of it to send again.
    fn close<T: Clone>(
        &self,
        batch: Batch<T>,
        job: Option<&Queued>,
        sink: Sink<T>,
        say: &dyn Fn(String),
    ) -> Result<Option<(Job<T>, u32)>> {
        let output =
            fs::read(batch.output()).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        self.sick_nodes
            .borrow_mut()
            .entry(digest(&batch.job.probe))
            .or_default()
            .extend(batch.sick_node());
        remove(&batch.folder)?;
        let left: Vec<_> = batch
            .job
            .tasks
            .iter()
            .filter(|task| task.repeats > 0)
            .cloned()
            .collect();
        if left.is_empty() {
            return Ok(None);
        }
        let (id, state) = job.map_or(("", "gone from the queue"), |job| (&job.id, &job.state));
        if output.is_err() && state == "FAILED" {
            return Err(Error::unfit(format!(
                "Slurm job {id} failed and wrote nothing: its node cannot see the work folder"
            ))
            .detail(&self.folder)
            .hint("give --work-dir a folder on a file system that the nodes share"));
        }
        let setbacks = if batch.has_results() {
            0
        } else {
            batch.setbacks + 1
        };
        if setbacks < MOST_SETBACKS {
            say(format!(
                "job {id} ended as {state} with {} left, which go again",
                count(left.len(), "task")
            ));
            return Ok(Some((batch.job.with_tasks(left), setbacks)));
        }
        let log = format!(
            "{}\nits Slurm job gave no result {setbacks} times, and ended as {state}",
            clip(&output.unwrap_or_default(), 4000)
        );
        sink(
            left.iter()
                .map(|task| Done {
                    purpose: &task.purpose,
                    report: Report::new(Status::Lost, log.clone()),
                })
                .collect(),
        )?;
        Ok(None)
    }

    fn arguments<T>(&self, batch: &Batch<T>) -> Vec<String> {
        let (settings, job) = (&self.settings, &batch.job);
        let worker = [
            self.program.to_string(),
            "worker".into(),
            batch.folder.to_string(),
        ];
        let for_tests = |value: Option<&String>| value.filter(|_| !job.is_build).cloned();
        let options = [
            ("job-name", Some(batch.name())),
            (
                "output",
                Some(batch.output().to_string().replace('%', "%%")),
            ),
            ("chdir", Some(batch.folder.to_string())),
            (
                "partition",
                settings
                    .build_partition
                    .clone()
                    .filter(|_| job.is_build)
                    .or(settings.partition.clone()),
            ),
            ("account", settings.account.clone()),
            ("time", settings.time.clone()),
            (
                "gres",
                for_tests(settings.gres.as_ref().filter(|_| job.uses_gpu())),
            ),
            (
                "constraint",
                for_tests(settings.constraints.get(base_arch(&job.arch))),
            ),
            (
                "exclude",
                self.sick_nodes
                    .borrow()
                    .get(&digest(&job.probe))
                    .map(|nodes| nodes.iter().join(","))
                    .filter(|nodes| !nodes.is_empty() && !job.is_build),
            ),
            ("wrap", Some(format!("exec {}", shell_line(worker)))),
        ];
        let mut arguments = ["--parsable", "--no-requeue", "--export=ALL", "--nodes=1"]
            .map(String::from)
            .to_vec();
        arguments.extend(
            if job.is_build {
                &settings.build_args
            } else {
                &settings.args
            }
            .iter()
            .cloned(),
        );
        arguments.extend(
            options
                .into_iter()
                .filter_map(|(name, value)| Some(format!("--{name}={}", value?))),
        );
        arguments
    }
}

fn deliver<T>(batch: &mut Batch<T>, sink: Sink<T>) -> Result<()> {
    let reports = batch.new_reports();
    if reports.is_empty() {
        return Ok(());
    }
    sink(
        reports
            .into_iter()
            .map(|(task, report)| Done {
                purpose: &batch.job.tasks[task].purpose,
                report,
            })
            .collect(),
    )
}
