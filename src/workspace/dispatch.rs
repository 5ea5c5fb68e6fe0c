//! Sends jobs to this machine's worker or to a scheduler's queue, and tells what follows from that choice.

use std::cell::Cell;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::exec::{self, Job, Sink, Worker, granted_cores, scheduler_of, work_on};
use crate::model::{Conditions, Event, Events, Execution, Executor, Machine, OrUnfit, Result};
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
    queue: Option<exec::Queue>,
    /// Shell text to put in front of each GPU test.
    pub launcher: Option<String>,
    /// When the latest jobs were queued, in milliseconds since 1970.
    round: Cell<i64>,
    events: Events<'a>,
}

impl<'a> Dispatcher<'a> {
    /// The dispatcher queues jobs if the executor has a scheduler, unless this process is inside
    /// one of that scheduler's jobs already.
    pub fn new(
        home: &Home,
        site: &Site,
        execution: &Execution,
        owner: &str,
        events: Events<'a>,
    ) -> Result<Self> {
        let mut dispatcher = Self {
            worker: Worker::new(rocm::machine(), execution.jobs.unwrap_or_else(cores)),
            queue: None,
            launcher: execution.launcher.clone().or(site.launcher.clone()),
            round: Cell::new(0),
            events,
        };
        let executor = execution.executor.or(site.executor);
        let settings = execution.slurm.clone().over(site.slurm.clone());
        let Some(scheduler) = scheduler_of(executor.unwrap_or(Executor::Local), settings) else {
            return Ok(dispatcher);
        };
        if let Some(allocation) = scheduler.allocation() {
            events(Event::Note(format!(
                "inside {} job {}: using its allocation, and submitting nothing",
                scheduler.name(),
                allocation.id
            )));
            dispatcher.launcher = dispatcher.launcher.or(allocation.launcher);
        } else {
            let folder = home.work.shelf(Shelf::Jobs).join(owner);
            dispatcher.queue = Some(exec::Queue::new(scheduler, folder, shared_program(home)?));
        }
        Ok(dispatcher)
    }

    pub fn queue(&self) -> Option<Queue> {
        self.queue.as_ref().map(|queue| Queue {
            wait: queue.latest_wait().as_secs_f64().max(1.0),
            most_jobs: queue.policy.most_jobs,
        })
    }

    /// Whether builds go through the queue, and so do not share this machine.
    pub fn queues_builds(&self) -> bool {
        self.queue
            .as_ref()
            .is_some_and(|queue| queue.policy.queues_builds)
    }

    /// The machine on which tests run. It is not known behind a queue, where each job may get another.
    pub fn test_machine(&self) -> Option<&Machine> {
        self.queue.is_none().then_some(&self.worker.machine)
    }

    /// The archs for which the user has said which of the queue's nodes have them.
    pub fn queue_archs(&self) -> &[String] {
        self.queue.as_ref().map_or(&[], |queue| &queue.policy.archs)
    }

    /// Whether this machine has a GPU, or tests run on others that may have one.
    pub fn may_reach_gpu(&self) -> bool {
        self.test_machine()
            .is_none_or(|machine| !machine.archs.is_empty())
    }

    /// What is known of the machine before a test has run. Behind a queue, that is only our own name.
    pub fn local_conditions(&self) -> Conditions {
        let machine = self.test_machine();
        Conditions {
            host: Some(self.worker.machine.host.clone()),
            driver: machine.and_then(|machine| machine.driver.clone()),
            firmware: machine.and_then(|machine| machine.firmware.clone()),
            ..Conditions::default()
        }
    }

    /// A number that is the same for the attempts that were queued side by side.
    pub fn round(&self) -> Option<i64> {
        self.queue.as_ref().map(|_| self.round.get())
    }

    /// Runs jobs to their end, through the queue if it takes jobs of their kind. `activity` names them in
    /// the progress that is shown.
    pub fn dispatch<T>(&self, jobs: Vec<Job<T>>, activity: &str, sink: Sink<T>) -> Result<()>
    where
        T: Clone + Sync + Serialize + DeserializeOwned,
    {
        let has_builds = jobs.iter().any(|job| job.is_build);
        match &self.queue {
            Some(queue) if queue.policy.queues_builds || !has_builds => {
                self.announce(&jobs, activity);
                queue.run(jobs, sink, &|text| (self.events)(Event::Note(text)))
            }
            _ => self.run_here(jobs, activity, sink),
        }
    }

    /// Runs jobs on this machine, even if there is a queue.
    pub fn run_here<T: Sync>(
        &self,
        jobs: Vec<Job<T>>,
        activity: &str,
        sink: Sink<T>,
    ) -> Result<()> {
        self.announce(&jobs, activity);
        self.worker.run(&jobs, sink)
    }

    fn announce<T>(&self, jobs: &[Job<T>], activity: &str) {
        self.round.set(Timestamp::now().as_millisecond());
        let tasks = jobs.iter().flat_map(|job| &job.tasks);
        let repeats = tasks.map(|task| task.repeats as usize).sum();
        (self.events)(Event::Began(activity, repeats));
    }
}

/// A copy of this program in the work folder, which the nodes can see and no upgrade replaces.
fn shared_program(home: &Home) -> Result<Utf8PathBuf> {
    let running = Utf8Path::new("/proc/self/exe");
    let content = content_of(running).or_unfit("read", running)?;
    let folder = home.work.shelf(Shelf::Programs).join(content);
    publish(&folder, |draft| {
        create_folder(draft)?;
        fs::copy(running, draft.join("gpubisect"))
            .map(drop)
            .or_unfit("write in", &folder)
    })?;
    Ok(folder.join("gpubisect"))
}

/// Runs the queued job in a folder, on the node to which a scheduler has sent it.
pub fn work_as_batch_job(folder: &Utf8Path) -> Result<()> {
    let parallel = cores().min(granted_cores().unwrap_or(usize::MAX));
    work_on(folder, &Worker::new(rocm::machine(), parallel))
}
