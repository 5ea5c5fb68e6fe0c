//! The only orchestration: runs, bisections, nights and the build cache. It prints nothing, and
//! tells what it is doing through events.
//!
//! An [`Engine`] joins four owners. [`toolchains`] activates installs, the builder and the runner in
//! [`evaluate`] turn a configuration into results, and the [`recorder`] stores those.

pub mod bisect;
mod built_in;
pub mod cache;
pub mod check;
mod component_build;
mod device_code;
mod dispatch;
pub mod doctor;
mod evaluate;
pub mod fetch;
mod home;
pub mod import;
pub mod init;
mod installs;
mod isa;
pub mod nightly;
mod overlays;
mod project;
pub mod query;
mod recorder;
pub mod reproducer;
pub mod revisions;
mod source;
pub mod sweep;
mod toolchains;
pub mod transfer;
mod variables;
mod workspace;
mod yaml;

use std::rc::Rc;

pub use dispatch::work_as_batch_job;
use evaluate::{Evaluation, Evaluator, Order};
pub use home::Home;
pub use project::{Project, nearest};
use recorder::Recorder;
pub use workspace::Options;
use workspace::Workspace;

use crate::model::{Attempt, Result};
use crate::rocm::Installs;
use crate::store::Store;

pub enum Event<'a> {
    /// A stretch of work begins, with this many steps.
    Began(&'a str, usize),
    /// A build, a checkout or a fetch has ended.
    Step(String),
    /// An attempt is in the database.
    Recorded(&'a Attempt),
    /// A long step has begun.
    Doing(String),
    /// What a search saw at one candidate.
    Probed(String),
    /// How far a long piece of work is. Each replaces the one before.
    Progress(String),
    Note(String),
    Warning(String),
}

pub type Events<'a> = &'a dyn Fn(Event);

fn new_uid() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// Evaluates configurations of one suite, and records the results.
pub struct Engine<'a> {
    workspace: Rc<Workspace<'a>>,
    evaluator: Evaluator<'a>,
    recorder: Recorder<'a>,
}

impl<'a> Engine<'a> {
    /// With the installs that the suite, the config and this machine offer.
    pub fn open(home: &Home, project: Project, options: Options, events: Events<'a>) -> Result<Self> {
        let installs = home.installs_for(&project, &options.execution, None, events)?;
        Self::with_installs(home, project, installs, options, events)
    }

    pub fn with_installs(
        home: &Home,
        project: Project,
        installs: Installs,
        options: Options,
        events: Events<'a>,
    ) -> Result<Self> {
        let recorder = Recorder::new(home.store(events)?, options.drop_passing_logs, events);
        let workspace = Rc::new(Workspace::open(home, project, &installs, options, events)?);
        Ok(Self { evaluator: Evaluator::new(workspace.clone(), installs), workspace, recorder })
    }

    pub fn store(&self) -> &Store {
        &self.recorder.store
    }

    fn installs(&self) -> &Installs {
        &self.evaluator.toolchains.installs
    }

    /// How many builds were really made.
    pub fn builds(&self) -> u32 {
        self.evaluator.builds()
    }

    /// What a budget counts: the builds, and the fetches.
    fn spent(&self) -> u32 {
        self.builds() + self.evaluator.toolchains.fetches.get()
    }

    /// How many tests were really run.
    pub fn runs(&self) -> u32 {
        self.evaluator.runs()
    }

    /// Keeps the builds and the fetched releases to their budgets, once the work is done.
    fn trim_cache(&self) -> Result<()> {
        self.evaluator.toolchains.let_go();
        let home = &self.workspace.home;
        if self.evaluator.toolchains.fetches.get() > 0 {
            home.trim_fetched(home.fetch_budget())?;
        }
        self.workspace.trim_builds()
    }

    /// Builds, runs and records. What was recorded before an error stays recorded.
    fn execute(&mut self, orders: Vec<Order>) -> Result<Vec<Evaluation>> {
        let mut recorded = Vec::new();
        let recorder = &mut self.recorder;
        self.evaluator
            .evaluate(orders, &mut |batch| recorder.record(batch).map(|batch| recorded.extend(batch)))?;
        Ok(recorded)
    }

    /// Records what the jobs of an earlier coordinator have done, and waits for those still queued.
    fn take_over_jobs(&mut self) -> Result<()> {
        let recorder = &mut self.recorder;
        self.evaluator.take_over_jobs(&mut |batch| recorder.record(batch).map(drop))
    }
}
