//! Runs jobs through a batch scheduler.
//!
//! Only the reports that a worker has written are believed. Whatever else becomes of a job, its
//! unfinished tasks are sent again, and in the end they count as lost and never as failed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::admission::Admission;
use super::batch::Batch;
use super::job::Job;
use super::report::{Done, Report, Sink, Status};
use super::scheduler::{
    Demands, JobState, Limit, Listed, Policy, Scheduler, Submission, Submitted,
};
use crate::model::text::{clip, count, some_of};
use crate::model::{Error, Result, digest};
use crate::os::files::{entries, name};
use crate::os::guard::{catch_signals, is_interrupted};
use crate::workdir::{remove, remove_if_empty};

/// Tasks are given up after this many jobs in a row have ended with no report at all.
const MOST_SETBACKS: u32 = 3;
/// The scheduler may fail to answer this many polls in a row.
const MOST_FAILED_POLLS: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long jobs are taken to wait, until one has been seen to.
const GUESSED_WAIT: Duration = Duration::from_secs(60);
/// How many characters of a lost job's output go into the log of its tasks.
const MOST_OUTPUT: usize = 4000;

pub struct Queue {
    scheduler: Box<dyn Scheduler>,
    pub policy: Policy,
    /// The pause between a submission and the next poll. Each further pause is a quarter longer.
    pub first_pause: Duration,
    /// Holds the jobs of one bisection or run, where the nodes can see them.
    folder: Utf8PathBuf,
    /// A copy of this program, where the nodes can see it.
    program: Utf8PathBuf,
    /// Where each device probe has failed, by a digest of that probe. A failure under one release says nothing of
    /// another.
    sick_nodes: RefCell<HashMap<String, SickNodes>>,
    latest_wait: Cell<Duration>,
}

#[derive(Default)]
struct SickNodes {
    names: BTreeSet<String>,
    /// What the latest job on one of them printed.
    output: String,
}

impl Queue {
    pub fn new(scheduler: Box<dyn Scheduler>, folder: Utf8PathBuf, program: Utf8PathBuf) -> Self {
        Self {
            policy: scheduler.policy(),
            scheduler,
            first_pause: Duration::from_secs(1),
            folder,
            program,
            sick_nodes: RefCell::default(),
            latest_wait: Cell::new(GUESSED_WAIT),
        }
    }

    /// How long the latest jobs waited before they started.
    pub fn latest_wait(&self) -> Duration {
        self.latest_wait.get()
    }

    /// Runs `jobs` to their end, and with them those that an earlier coordinator left in the folder.
    pub fn run<T>(&self, jobs: Vec<Job<T>>, sink: Sink<T>, note: &dyn Fn(String)) -> Result<()>
    where
        T: Clone + Serialize + DeserializeOwned,
    {
        catch_signals();
        let most_tasks = self.policy.most_tasks_per_job;
        let shards = jobs.iter().flat_map(|job| job.shards(most_tasks));
        let mut round = Round {
            queue: self,
            unsent: shards.map(|job| Unsent { job, setbacks: 0 }).collect(),
            sent: Vec::new(),
            admission: Admission::new(self.policy.most_jobs),
            began: Instant::now(),
            noted_reasons: HashMap::new(),
            sink,
            note,
        };
        let result = round.take_over().and_then(|()| round.attend());
        if result.is_err() {
            round.cancel()?;
        }
        remove_if_empty(&self.folder);
        result
    }
}

struct Unsent<T> {
    job: Job<T>,
    /// How many jobs in a row have had these tasks and ended with no report.
    setbacks: u32,
}

/// The state of one call of [`Queue::run`].
struct Round<'a, 's, T> {
    queue: &'a Queue,
    unsent: VecDeque<Unsent<T>>,
    sent: Vec<Batch<T>>,
    admission: Admission,
    began: Instant,
    /// The reason for its wait that the user was last given, by the job's id.
    noted_reasons: HashMap<String, String>,
    sink: Sink<'s, T>,
    note: &'a dyn Fn(String),
}

impl<T: Clone + Serialize + DeserializeOwned> Round<'_, '_, T> {
    fn describe_sent(&self) -> String {
        let noun = format!("{} job", self.queue.scheduler.name());
        count(self.sent.len(), &noun)
    }

    /// Adopts the jobs that an earlier coordinator left. One whose file cannot be read is cancelled, so that it
    /// cannot run in a tree beside ours.
    fn take_over(&mut self) -> Result<()> {
        for folder in entries(&self.queue.folder)? {
            match Batch::open(&folder) {
                Ok(batch) => self.sent.push(batch),
                Err(error) => {
                    tracing::debug!(%error, "cancelling a job that cannot be taken over");
                    self.queue.scheduler.cancel(name(&folder))?;
                    remove(&folder)?;
                }
            }
        }
        if !self.sent.is_empty() {
            (self.note)(format!("taking over {} from before", self.describe_sent()));
        }
        Ok(())
    }

    /// Submits and polls until no job is left.
    fn attend(&mut self) -> Result<()> {
        let queue = self.queue;
        let mut pause = queue.first_pause;
        let mut failed_polls = 0;
        while !self.unsent.is_empty() || !self.sent.is_empty() {
            while self.sent.len() < self.admission.most_jobs
                && let Some(unsent) = self.unsent.pop_front()
            {
                self.submit(unsent)?;
                if self.admission.is_refused() {
                    break;
                }
                pause = queue.first_pause;
            }
            sleep_unless_interrupted(pause)?;
            pause = pause.mul_f64(1.25).min(LONGEST_PAUSE);
            match queue.scheduler.poll() {
                Ok(listing) => {
                    failed_polls = 0;
                    self.review(&listing)?;
                    self.admission.check_refusal_can_end(&listing)?;
                }
                Err(error) if failed_polls == MOST_FAILED_POLLS => return Err(error),
                Err(_) => failed_polls += 1,
            }
        }
        Ok(())
    }

    fn submit(&mut self, unsent: Unsent<T>) -> Result<()> {
        let queue = self.queue;
        // The job counts as sent from here on, since a submission that fails may have queued it all the same.
        self.sent
            .push(Batch::create(&queue.folder, unsent.job, unsent.setbacks)?);
        let batch = &self.sent[self.sent.len() - 1];
        let job = &batch.job;
        let mut all_sick_nodes = queue.sick_nodes.borrow_mut();
        let sick_nodes = all_sick_nodes.entry(digest(&job.probe)).or_default();
        let demands = if job.is_build {
            Demands::Builds
        } else {
            Demands::Tests {
                arch: &job.arch,
                uses_gpu: job.uses_gpu(),
                avoided_nodes: &sick_nodes.names,
            }
        };
        let submitted = queue.scheduler.submit(&Submission {
            name: batch.folder.name(),
            command: &[queue.program.as_str(), "worker", batch.folder.path.as_str()],
            folder: &batch.folder.path,
            output: &batch.folder.output(),
            demands,
        })?;
        if !matches!(submitted, Submitted::AtLimit(_)) {
            self.admission.end_refusal();
        }
        match submitted {
            Submitted::Queued { id } => {
                let noun = if job.is_build { "build" } else { "test" };
                let tasks = count(job.tasks.len(), noun);
                (self.note)(format!("submitted job {id} with {tasks}"));
                Ok(())
            }
            Submitted::Uncertain => {
                let note = "the queue did not say whether it took a job; if it does not list the job, that is submitted again";
                (self.note)(note.into());
                Ok(())
            }
            Submitted::AtLimit(limit) => self.put_back(limit),
            Submitted::NoNodeLeft => {
                let batch = self.withdraw_latest()?;
                let nodes = some_of(&sick_nodes.names, 5);
                let why = format!(
                    "the device probe failed under this ROCm on every node that fits: {nodes}"
                );
                self.give_up(&batch.job, &sick_nodes.output, &why)
            }
        }
    }

    /// Forgets the job that was submitted last, which the scheduler has refused.
    fn withdraw_latest(&mut self) -> Result<Batch<T>> {
        let batch = self.sent.remove(self.sent.len() - 1);
        remove(&batch.folder.path)?;
        Ok(batch)
    }

    /// Makes the job that a limit has just refused the next to be submitted.
    fn put_back(&mut self, limit: Limit) -> Result<()> {
        let Batch { job, setbacks, .. } = self.withdraw_latest()?;
        if !self.admission.is_refused() {
            let name = &limit.name;
            (self.note)(format!(
                "the queue takes no more jobs for now ({name}), so the rest wait"
            ));
        }
        self.admission.note_refusal(limit, self.sent.len());
        self.unsent.push_front(Unsent { job, setbacks });
        Ok(())
    }

    /// Hands on each job's new reports, and closes the jobs that are over. The listing is older than the
    /// look at the reports, so a job that it shows as ended has written all that it ever will.
    fn review(&mut self, listing: &HashMap<String, Listed>) -> Result<()> {
        for position in (0..self.sent.len()).rev() {
            self.sent[position].deliver_reports(self.sink)?;
            let gone = Listed {
                id: self.sent[position].folder.name().into(),
                state: JobState::Ended {
                    word: "gone from the queue".into(),
                    has_failed: false,
                },
            };
            let Listed { id, state } = listing.get(&gone.id).unwrap_or(&gone);
            match state {
                JobState::Running => {}
                JobState::Waiting { reason } => self.note_wait(id, reason.as_ref()),
                JobState::Stuck { reason } => {
                    let scheduler = self.queue.scheduler.name();
                    let message = format!("{scheduler} job {id} can never start: {reason}");
                    return Err(Error::unfit(message)
                        .hint("check the partition, account, time and GRES that it asks for"));
                }
                JobState::Ended { word, has_failed } => {
                    let batch = self.sent.remove(position);
                    let output = batch.folder.printed();
                    let ending = match batch.folder.sick_node() {
                        Some(_) => "a failure of the device probe",
                        None => word,
                    };
                    self.remember_sick_node(&batch, output.as_deref().unwrap_or(""));
                    remove(&batch.folder.path)?;
                    if *has_failed && output.is_none() && !batch.has_reports() {
                        return Err(self.folder_is_not_shared(id));
                    }
                    self.resend_or_give_up(&batch, id, ending, &output.unwrap_or_default())?;
                }
            }
        }
        Ok(())
    }

    fn note_wait(&mut self, id: &str, reason: Option<&String>) {
        self.queue.latest_wait.set(self.began.elapsed());
        if let Some(reason) = reason
            && self.noted_reasons.get(id) != Some(reason)
        {
            self.noted_reasons.insert(id.into(), reason.clone());
            (self.note)(format!("job {id} is waiting: {reason}"));
        }
    }

    fn remember_sick_node(&self, batch: &Batch<T>, output: &str) {
        if let Some(node) = batch.folder.sick_node() {
            let mut all_sick_nodes = self.queue.sick_nodes.borrow_mut();
            let sick_nodes = all_sick_nodes.entry(digest(&batch.job.probe)).or_default();
            sick_nodes.names.insert(node);
            sick_nodes.output = output.into();
        }
    }

    fn folder_is_not_shared(&self, id: &str) -> Error {
        let scheduler = self.queue.scheduler.name();
        Error::unfit(format!(
            "{scheduler} job {id} failed and wrote nothing: its node cannot see the work folder"
        ))
        .detail(&self.queue.folder)
        .hint("give --work-dir a folder on a file system that the nodes share")
    }

    /// Deals with the tasks that a job had not finished when it came to its `ending`.
    fn resend_or_give_up(
        &mut self,
        batch: &Batch<T>,
        id: &str,
        ending: &str,
        output: &str,
    ) -> Result<()> {
        let job = batch.job.unfinished();
        if job.tasks.is_empty() {
            return Ok(());
        }
        let setbacks = if batch.has_reports() {
            0
        } else {
            batch.setbacks + 1
        };
        if setbacks < MOST_SETBACKS {
            let tasks = count(job.tasks.len(), "task");
            (self.note)(format!(
                "job {id} ended as {ending} with {tasks} left, which go again"
            ));
            self.unsent.push_back(Unsent { job, setbacks });
            return Ok(());
        }
        let scheduler = self.queue.scheduler.name();
        let why =
            format!("its {scheduler} job gave no result {setbacks} times, and ended as {ending}");
        self.give_up(&job, output, &why)
    }

    /// Reports a job's tasks as lost. `output` is what a job with these tasks printed.
    fn give_up(&mut self, job: &Job<T>, output: &str, why: &str) -> Result<()> {
        let log = format!("{}\n{why}", clip(output, MOST_OUTPUT));
        let lost = job.tasks.iter().map(|task| Done {
            purpose: &task.purpose,
            report: Report::new(Status::Lost, log.clone()),
        });
        (self.sink)(lost.collect())
    }

    /// Cancels the jobs that were sent, and hands on what they have reported. A job that cannot be
    /// cancelled keeps its folder, and so the next coordinator takes it over.
    fn cancel(&mut self) -> Result<()> {
        if !self.sent.is_empty() {
            (self.note)(format!("cancelling {}", self.describe_sent()));
        }
        // All are cancelled first, since the sink may be the very thing that has failed.
        let scheduler = &self.queue.scheduler;
        self.sent
            .retain(|batch| scheduler.cancel(batch.folder.name()).is_ok());
        for batch in &mut self.sent {
            batch.deliver_reports(self.sink)?;
            // A dying worker may still be writing there. The next coordinator clears away what stays.
            let _ = remove(&batch.folder.path);
        }
        Ok(())
    }
}

fn sleep_unless_interrupted(pause: Duration) -> Result<()> {
    let until = Instant::now() + pause;
    while Instant::now() < until && !is_interrupted() {
        std::thread::sleep(Duration::from_millis(50));
    }
    if is_interrupted() {
        return Err(Error::interrupted());
    }
    Ok(())
}
