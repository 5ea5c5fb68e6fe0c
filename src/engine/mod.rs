//! Evaluates configurations of one suite and records the results. The commands that need no search
//! are here too: `run`, `check`, `doctor` and the disassembly of `diff`.

pub mod check;
mod device_code;
pub mod doctor;
pub mod gate;
mod gone;
pub mod isa;
mod recorder;
pub mod selector;
pub mod sweep;

use std::rc::Rc;

use itertools::Itertools;
use recorder::Recorder;

use crate::evaluate::{Evaluation, Evaluator, Order};
use crate::model::{
    Action, Attempt, Configuration, Error, Events, Result, Selection, Test, is_placeholder,
};
use crate::project::{Home, Project};
use crate::rocm::{GETTING_ONE, Installs};
use crate::store::Store;
use crate::suite::{check_selection, select};
use crate::toolchain::releases::{Stock, installs_for};
use crate::workspace::{Options, Workspace};

/// Evaluates configurations of one suite, and records the results.
pub struct Engine<'a> {
    pub workspace: Rc<Workspace<'a>>,
    pub evaluator: Evaluator<'a>,
    recorder: Recorder<'a>,
}

impl<'a> Engine<'a> {
    /// With the installs that the suite, the config and this machine offer.
    pub fn open(
        home: &Home,
        project: Project,
        options: Options,
        events: Events<'a>,
    ) -> Result<Self> {
        let installs = installs_for(home, &project, &options.execution, None, events)?;
        Self::with_installs(home, project, installs, options, events)
    }

    pub fn with_installs(
        home: &Home,
        project: Project,
        installs: Installs,
        options: Options,
        events: Events<'a>,
    ) -> Result<Self> {
        let recorder = Recorder::new(
            home.store(events)?,
            project.known_issues(),
            options.drop_passing_logs,
            events,
        );
        let workspace = Rc::new(Workspace::open(home, project, &installs, options, events)?);
        Ok(Self {
            evaluator: Evaluator::new(workspace.clone(), installs),
            workspace,
            recorder,
        })
    }

    pub fn store(&self) -> &Store {
        &self.recorder.store
    }

    pub fn installs(&self) -> &Installs {
        &self.evaluator.toolchains.installs
    }

    /// How many builds were really made.
    pub fn builds(&self) -> u32 {
        self.evaluator.builds()
    }

    /// What a budget counts: the builds, and the fetches.
    pub fn spent(&self) -> u32 {
        self.builds() + self.evaluator.toolchains.fetches.get()
    }

    /// How many tests were really run.
    pub fn runs(&self) -> u32 {
        self.evaluator.runs()
    }

    /// Keeps the builds and the fetched releases to their budgets, once the work is done.
    pub fn trim_cache(&self) -> Result<()> {
        self.evaluator.toolchains.let_go();
        if self.evaluator.toolchains.fetches.get() > 0 {
            let stock = Stock::of(&self.workspace.home);
            stock.trim(stock.budget())?;
        }
        self.workspace.trim_builds()
    }

    /// Builds, runs and records. What was recorded before an error stays recorded.
    pub fn execute(&mut self, orders: Vec<Order>) -> Result<Vec<Evaluation>> {
        let mut recorded = Vec::new();
        let recorder = &mut self.recorder;
        self.evaluator.evaluate(orders, &mut |batch| {
            recorder.record(batch).map(|batch| recorded.extend(batch))
        })?;
        Ok(recorded)
    }

    /// Executes orders, for a caller that has no use for how far the results may be trusted.
    pub fn attempts(&mut self, orders: Vec<Order>) -> Result<Vec<Attempt>> {
        let evaluations = self.execute(orders)?.into_iter();
        Ok(evaluations.map(|evaluation| evaluation.attempt).collect())
    }

    /// Every test that any of the configurations has, after building them.
    pub fn discover(&mut self, configurations: &[Configuration]) -> Result<Vec<Test>> {
        let all = Selection::default();
        let listing = |configuration: &Configuration| Order::listing(configuration.clone(), &all);
        self.list(configurations.iter().map(listing).collect())
    }

    fn list(&mut self, listings: Vec<Order>) -> Result<Vec<Test>> {
        let tests = self.evaluator.list(listings)?.into_iter();
        Ok(tests.unique_by(|test| test.name.clone()).collect())
    }

    /// Discovers the tests, and refuses a selection that means none of them. Where a listing failed,
    /// no name can be called wrong.
    pub fn check_discovered(
        &mut self,
        listings: Vec<Order>,
        selection: &Selection,
    ) -> Result<Vec<Test>> {
        let tests = self.list(listings)?;
        if !tests.is_empty() && !tests.iter().any(|test| is_placeholder(&test.name)) {
            check_selection(&tests, selection)?;
        }
        Ok(tests)
    }

    /// Refuses work that is all kernels, when there is no ROCm to compile them.
    pub fn check_has_rocm(&self, has_install: bool, selection: &Selection) -> Result<()> {
        if has_install || self.workspace.axes.brings_rocm() {
            return Ok(());
        }
        let tests = select(self.workspace.project.suite.tests.clone(), selection);
        let is_kernel = |test: &Test| matches!(test.recipe.action, Action::Kernel(_));
        if !tests.is_empty() && tests.iter().all(is_kernel) {
            return Err(
                Error::unfit("these tests need a ROCm install, and none was found")
                    .hint(GETTING_ONE),
            );
        }
        Ok(())
    }

    /// Records what the jobs of an earlier coordinator have done, and waits for those still queued.
    pub fn take_over_jobs(&mut self) -> Result<()> {
        let recorder = &mut self.recorder;
        self.evaluator
            .take_over_jobs(&mut |batch| recorder.record(batch).map(drop))
    }
}
