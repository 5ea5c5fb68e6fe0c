//! Builds configurations, runs tests in them, and records what happened.

mod artifacts;
mod build;
mod checkout;
mod compile;
mod devices;
mod listing;
mod plan;
mod queue;
mod record;
mod run;
mod stand;
mod variables;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

pub use artifacts::read_artifact;
pub use build::BUILD_TEST;
use camino::Utf8PathBuf;
use jiff::Timestamp;
pub use plan::{Order, Want};
pub use queue::work_as_batch_job;
use record::Ticket;
use serde::{Deserialize, Serialize};
pub use stand::{Role, Stand};
use variables::Secrets;

use super::cache::{self, Step};
use super::source::Source;
use super::{Event, Events, Home, Project, new_uid};
use crate::exec::{Job, Launch, Slurm, Worker, cores};
use crate::model::text::short;
use crate::model::{Attempt, EnvChanges, Kernel, Machine, Result, Run};
use crate::os::guard::catch_signals;
use crate::rocm::{self, Active, Installs};
use crate::signature::Signatures;
use crate::store::Store;
use crate::suite::{Executor, SlurmSettings};

/// Install x commit x arch x variant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Config {
    pub install: Option<String>,
    /// The install that runs what `install` built, if that is another.
    pub runtime: Option<String>,
    /// `None` is the working tree.
    pub commit: Option<String>,
    pub arch: String,
    pub variant: Option<String>,
}

impl std::fmt::Display for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let install = self.install.as_ref().map(|name| format!("ROCm {name}"));
        let parts = [
            install.as_deref(),
            self.commit.as_deref().map(short),
            Some(&self.arch),
            self.variant.as_deref(),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Where jobs run, as the command line put it. What it leaves open comes from the suite and the config.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Execution {
    pub executor: Option<Executor>,
    pub slurm: SlurmSettings,
}

#[derive(Clone, Default)]
pub struct Options {
    pub command: &'static str,
    /// The uid of the bisection or the night that the attempts serve.
    pub owner: Option<String>,
    pub jobs: Option<usize>,
    pub launcher: Option<String>,
    pub execution: Execution,
    pub patches: Vec<Utf8PathBuf>,
    pub include_disabled: bool,
    /// Discard each cached build the first time that it is needed.
    pub rebuild: bool,
    /// Runs are measured, so each has the machine to itself.
    pub timed: bool,
    pub drop_passing_logs: bool,
}

pub struct Lab<'a> {
    pub project: Project,
    pub installs: Installs,
    pub store: Store,
    pub source: Source,
    pub home: Home,
    pub events: Events<'a>,
    /// Builds and test runs that were really executed.
    pub builds: u32,
    pub runs: u32,
    options: Options,
    worker: Worker,
    slurm: Option<Rc<Slurm>>,
    signatures: Signatures,
    secrets: Secrets,
    run: Arc<Run>,
    opened: SystemTime,
    /// Recorded, and not yet handed to the caller.
    recorded: Vec<Attempt>,
    sequence: i64,
    round: i64,
    actives: HashMap<(String, bool), Result<Active>>,
    stands: HashMap<Config, Rc<Stand>>,
    /// By the commands. Each key takes reading all the scripts and headers that they name.
    inputs: RefCell<HashMap<Vec<String>, String>>,
    probes: HashMap<String, Option<Launch>>,
    /// Steps that ended in an error. They are not cached, and the next call tries again.
    mishaps: HashMap<Utf8PathBuf, Step>,
    /// The trees that were prepared, and those in which anything was built.
    prepared: HashSet<Utf8PathBuf>,
    built_in: HashSet<Config>,
    /// The libraries that a test has been seen to load in a build.
    traced: HashMap<(Config, String), Vec<String>>,
    kernels: HashMap<String, Option<Arc<Vec<Kernel>>>>,
}

impl<'a> Lab<'a> {
    /// With the installs that the suite, the config and this machine offer.
    pub fn open(home: &Home, project: Project, options: Options, events: Events<'a>) -> Result<Self> {
        let installs = home.installs(Some(&project.suite.site), events);
        Self::with_installs(home, project, installs, options, events)
    }

    pub fn with_installs(
        home: &Home,
        project: Project,
        installs: Installs,
        mut options: Options,
        events: Events<'a>,
    ) -> Result<Self> {
        catch_signals();
        let store = home.store(events)?;
        let database =
            ["", "-journal", "-locks"].map(|suffix| Utf8PathBuf::from(format!("{}{suffix}", home.database)));
        let ours = [home.work.clone(), home.rocm.clone()].into_iter().chain(database);
        let excluded = ours.chain(installs.all.iter().map(|install| install.address().into())).collect();
        let source = Source::open(&project, &options.patches, &home.work, excluded)?;
        let site = project.suite.site.clone().over(home.site.clone());
        let uid = new_uid();
        let slurm = queue::choose(home, site, &mut options, &uid, events)?.map(Rc::new);
        let mut secrets = Secrets::default();
        secrets.learn(&EnvChanges::new());
        let suite = project.suite.name.clone();
        Ok(Self {
            run: Arc::new(Run {
                uid,
                command: options.command.into(),
                suite,
                started: Timestamp::now(),
                owner: options.owner.clone(),
            }),
            worker: Worker::new(rocm::machine(), options.jobs.unwrap_or_else(cores)),
            signatures: Signatures::new(&project.suite.signatures),
            home: home.clone(),
            opened: SystemTime::now(),
            project,
            installs,
            store,
            source,
            events,
            builds: 0,
            runs: 0,
            options,
            secrets,
            slurm,
            recorded: Vec::new(),
            sequence: 0,
            round: 0,
            actives: HashMap::new(),
            stands: HashMap::new(),
            inputs: RefCell::default(),
            probes: HashMap::new(),
            mishaps: HashMap::new(),
            prepared: HashSet::new(),
            built_in: HashSet::new(),
            traced: HashMap::new(),
            kernels: HashMap::new(),
        })
    }

    /// The queue's wait in seconds and its cap on jobs, if there is a queue.
    pub fn queue(&self) -> Option<(f64, usize)> {
        self.slurm.as_ref().map(|slurm| (slurm.wait.get().max(1.0), slurm.most_jobs()))
    }

    pub fn machine(&self) -> &Machine {
        &self.worker.machine
    }

    pub fn note(&self, text: impl Into<String>) {
        (self.events)(Event::Note(text.into()));
    }

    pub fn warn(&self, text: impl Into<String>) {
        (self.events)(Event::Warning(text.into()));
    }

    /// Says so if the working tree differs from its commit.
    pub fn note_uncommitted_work(&self) -> Result<()> {
        if self.source.layer(None)?.1 {
            self.note("testing the working tree, with its uncommitted changes");
        }
        Ok(())
    }

    /// Records what the jobs of an earlier coordinator have done, and waits for those still queued.
    pub fn take_over_jobs(&mut self) -> Result<()> {
        self.dispatch(Vec::new(), "waiting", true)?;
        self.recorded.clear();
        Ok(())
    }

    fn dispatch(&mut self, jobs: Vec<Job<Ticket>>, what: &str, may_queue: bool) -> Result<()> {
        let events = self.events;
        self.round = Timestamp::now().as_millisecond();
        events(Event::Began(
            what,
            jobs.iter().flat_map(|job| &job.tasks).map(|task| task.repeats as usize).sum(),
        ));
        let result = match self.slurm.clone().filter(|_| may_queue) {
            Some(slurm) => {
                slurm.run(jobs, &mut |batch| self.receive(batch), &|text| events(Event::Note(text)))
            }
            None => self.worker.clone().run(&jobs, &mut |batch| self.receive(batch)),
        };
        events(Event::Ended);
        result
    }

    /// Keeps the cache to its budget. What this process has used is spared.
    pub fn trim_cache(&self) -> Result<()> {
        cache::trim(&self.home.work, self.home.cache_budget(), self.opened).map(drop)
    }
}
