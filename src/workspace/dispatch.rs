//! Sends jobs to this machine's worker or through Slurm, and sets up what Slurm's nodes need.

use std::cell::Cell;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::exec::{Job, Sink, Slurm, Worker, work_on};
use crate::model::{Conditions, Event, Events, Execution, Executor, OrUnfit, Result};
use crate::os::cores;
use crate::os::files::{content_of, create_folder};
use crate::project::Home;
use crate::rocm;
use crate::suite::Site;
use crate::workdir::{Shelf, publish};

/// What a search needs to know of a queue.
#[derive(Clone, Copy)]
pub struct Queue {
    /// How long a round of jobs waits, in seconds.
    pub wait: f64,
    pub most_jobs: usize,
}

pub struct Dispatcher<'a> {
    pub worker: Worker,
    pub slurm: Option<Slurm>,
    /// Shell text to put in front of each GPU test.
    pub launcher: Option<String>,
    /// When the latest jobs were sent, in milliseconds.
    round: Cell<i64>,
    events: Events<'a>,
}

impl<'a> Dispatcher<'a> {
    /// Jobs go through Slurm if that is asked for and we are not inside one of its jobs already.
    pub fn new(
        home: &Home,
        site: &Site,
        execution: &Execution,
        owner: &str,
        events: Events<'a>,
    ) -> Result<Self> {
        let mut dispatcher = Self {
            worker: Worker::new(rocm::machine(), execution.jobs.unwrap_or_else(cores)),
            slurm: None,
            launcher: execution.launcher.clone().or(site.launcher.clone()),
            round: Cell::new(0),
            events,
        };
        if execution.executor.or(site.executor) != Some(Executor::Slurm) {
            return Ok(dispatcher);
        }
        if let Ok(job) = env::var("SLURM_JOB_ID") {
            events(Event::Note(format!(
                "inside Slurm job {job}: using its allocation, and submitting nothing"
            )));
            // After salloc, the shell may still be on the login node.
            if env::var_os("SLURMD_NODENAME").is_none() {
                dispatcher.launcher.get_or_insert("srun --ntasks=1".into());
            }
        } else {
            let settings = execution.slurm.clone().over(site.slurm.clone());
            let folder = home.work.shelf(Shelf::Jobs).join(owner);
            dispatcher.slurm = Some(Slurm::new(settings, folder, shared_program(home)?));
        }
        Ok(dispatcher)
    }

    pub fn queue(&self) -> Option<Queue> {
        self.slurm.as_ref().map(|slurm| Queue {
            wait: slurm.wait.get().max(1.0),
            most_jobs: slurm.most_jobs(),
        })
    }

    /// Whether this machine has a GPU, or jobs go through a queue whose nodes may have one.
    pub fn may_reach_gpu(&self) -> bool {
        self.slurm.is_some() || !self.worker.machine.archs.is_empty()
    }

    /// What is known of the machine before a test has run. Behind a queue, that is only our own name.
    pub fn local_conditions(&self) -> Conditions {
        let machine = self.worker.machine.clone();
        let mut conditions = Conditions {
            host: Some(machine.host),
            ..Conditions::default()
        };
        if self.slurm.is_none() {
            conditions.driver = machine.driver;
            conditions.firmware = machine.firmware;
        }
        conditions
    }

    /// What the attempts that were last queued side by side share.
    pub fn round(&self) -> Option<i64> {
        self.slurm.as_ref().map(|_| self.round.get())
    }

    /// Runs jobs to their end. `activity` names them in the progress that is shown.
    pub fn dispatch<T>(
        &self,
        jobs: Vec<Job<T>>,
        activity: &str,
        may_queue: bool,
        sink: Sink<T>,
    ) -> Result<()>
    where
        T: Clone + Sync + Serialize + DeserializeOwned,
    {
        let events = self.events;
        self.round.set(Timestamp::now().as_millisecond());
        let steps = jobs
            .iter()
            .flat_map(|job| &job.tasks)
            .map(|task| task.repeats as usize)
            .sum();
        events(Event::Began(activity, steps));
        match &self.slurm {
            Some(slurm) if may_queue => slurm.run(jobs, sink, &|text| events(Event::Note(text))),
            _ => self.worker.run(&jobs, sink),
        }
    }
}

/// A copy of this program in the work folder, which the nodes can see and no upgrade replaces.
pub fn shared_program(home: &Home) -> Result<Utf8PathBuf> {
    let own = Utf8Path::new("/proc/self/exe");
    let content = content_of(own).or_unfit("read", own)?;
    let folder = home.work.shelf(Shelf::Programs).join(content);
    publish(&folder, |draft| {
        create_folder(draft)?;
        fs::copy(own, draft.join("gpubisect"))
            .map(drop)
            .or_unfit("write in", &folder)
    })?;
    Ok(folder.join("gpubisect"))
}

/// The life of a worker that Slurm started.
pub fn work_as_batch_job(folder: &Utf8Path) -> Result<()> {
    let granted = env::var("SLURM_CPUS_ON_NODE")
        .ok()
        .and_then(|count| count.parse().ok());
    work_on(
        folder,
        &Worker::new(rocm::machine(), cores().min(granted.unwrap_or(usize::MAX))),
    )
}
