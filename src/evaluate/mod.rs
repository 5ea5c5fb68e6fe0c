//! Turns "these tests, in these configurations" into results, and records nothing.
//!
//! An order's configuration is [`prepared`], its tests are [`plan`]ned, the [`build`]er fills the cached
//! trees that they need, and the [`run`]ner runs them and has their output [`judge`]d.

mod activation;
mod apart;
mod artifacts;
mod build;
mod checkout;
mod compile;
mod devices;
mod emulation;
mod hygiene;
mod invocation;
mod judge;
mod keys;
mod listing;
mod order;
mod plan;
mod platform;
mod prepared;
mod room;
mod run;
mod shim;
mod steps;
mod targets;
mod tasks;
mod turns;
mod units;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub use artifacts::{artifacts, kernels_in, read_artifact};
use build::Builder;
pub use compile::PRECOMPILE;
pub use invocation::Invocation;
use order::{Assignment, EvaluationSink};
pub use order::{BUILD_TEST, Evaluation, Order, Wanted};
pub use prepared::{Prepared, Role};
use run::Runner;
pub use shim::recording;
use tasks::Purpose;
pub use units::{Link, Recording, Unit};

use crate::model::{Configuration, ErrorKind, Result, Test};
use crate::rocm::Installs;
use crate::search::Demand;
use crate::toolchain::Toolchains;
use crate::tree::BuildStep;
use crate::workspace::Workspace;

pub struct Evaluator<'a> {
    workspace: Rc<Workspace<'a>>,
    pub toolchains: Toolchains<'a>,
    prepared: RefCell<HashMap<Configuration, Rc<Prepared<'a>>>>,
    builder: Builder<'a>,
    runner: Runner<'a>,
    devices: devices::Devices<'a>,
}

impl<'a> Evaluator<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>, installs: Installs) -> Self {
        Self {
            toolchains: Toolchains::new(workspace.clone(), installs),
            prepared: RefCell::default(),
            builder: Builder::new(workspace.clone()),
            runner: Runner::new(workspace.clone()),
            devices: devices::Devices::new(workspace.clone()),
            workspace,
        }
    }

    pub fn builds(&self) -> u32 {
        self.builder.builds + self.toolchains.component_builds.get()
    }

    pub fn runs(&self) -> u32 {
        self.runner.runs
    }

    /// Activates what a configuration needs, and works out its commands and keys.
    pub fn prepare(&self, configuration: &Configuration) -> Result<Rc<Prepared<'a>>> {
        if let Some(known) = self.prepared.borrow().get(configuration) {
            return Ok(known.clone());
        }
        let prepared = Rc::new(Prepared::new(
            self.workspace.clone(),
            &self.toolchains,
            configuration,
        )?);
        self.prepared
            .borrow_mut()
            .insert(configuration.clone(), prepared.clone());
        Ok(prepared)
    }

    /// Whether a configuration's shared build is there to be used.
    pub fn is_built(&self, configuration: &Configuration) -> bool {
        self.toolchains.is_present(&configuration.toolchain)
            && self
                .prepare(configuration)
                .is_ok_and(|prepared| steps::is_built(&prepared))
    }

    /// Whether a test has a tree there that was built from nothing for this bisection.
    pub fn is_built_clean(&self, configuration: &Configuration, test: &str) -> bool {
        let test = self.workspace.project.suite.test(test);
        self.prepare(configuration).is_ok_and(|prepared| {
            let tree = prepared.tree(test, Demand::Clean);
            tree.is_ready() && tree.clean_builds_for(self.workspace.owner()) > 0
        })
    }

    /// Builds and runs, and hands over the results a few at a time, as they come.
    pub fn evaluate(&mut self, orders: Vec<Order>, sink: EvaluationSink) -> Result<()> {
        let workspace = self.workspace.clone();
        let room = self.builder.room.clone();
        let sink: EvaluationSink = &mut |mut evaluations| {
            room.keep_sound(&workspace, &mut evaluations);
            sink(evaluations)
        };
        let mut waiting = Vec::new();
        for order in orders {
            match self.prepare(&order.configuration) {
                Ok(prepared) => waiting.push(Assignment::new(prepared, order)),
                Err(error) if error.kind == ErrorKind::Unfit => {
                    sink(judge::unfit(&self.workspace, &order, &error))?
                }
                Err(error) => return Err(error),
            }
        }
        room.check()?;
        self.in_waves(waiting, Extent::Built, |this, assignments| {
            let probes = assignments
                .iter()
                .map(|assignment| this.devices.probe_for(assignment, &this.toolchains));
            let probes = probes.collect::<Result<Vec<_>>>()?;
            this.runner
                .run(assignments, probes, &mut this.builder, sink)
        })
    }

    /// The tests that each order means, building only as far as it takes to know.
    pub fn list(&mut self, orders: Vec<Order>) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        self.in_waves(self.assign(orders)?, Extent::Planned, |_, assignments| {
            tests.extend(
                assignments
                    .iter()
                    .flat_map(|own| &own.planned)
                    .map(|planned| planned.test.clone()),
            );
            Ok(())
        })?;
        Ok(tests)
    }

    /// Builds without running, and tells how the build of each test went.
    pub fn build(&mut self, orders: Vec<Order>) -> Result<Vec<BuildStep>> {
        let mut steps = Vec::new();
        self.in_waves(self.assign(orders)?, Extent::Built, |this, assignments| {
            for assignment in assignments.iter() {
                steps.extend(
                    assignment
                        .planned
                        .iter()
                        .map(|planned| this.builder.outcome(assignment, planned)),
                );
            }
            Ok(())
        })?;
        Ok(steps)
    }

    /// Collects what the jobs of an earlier coordinator have done, and waits for those still queued.
    pub fn take_over_jobs(&mut self, sink: EvaluationSink) -> Result<()> {
        let workspace = self.workspace.clone();
        workspace
            .dispatcher
            .dispatch(Vec::new(), "waiting", &mut |batch| {
                let mut evaluations = Vec::new();
                for done in batch {
                    match done.purpose {
                        Purpose::Build(step) => self.builder.finish_step(step, done.report),
                        Purpose::Run(run) => {
                            let prepared = self.prepare(&run.configuration)?;
                            evaluations.push(self.runner.finish_run(&prepared, run, done.report));
                        }
                    }
                }
                self.builder.room.keep_sound(&workspace, &mut evaluations);
                sink(evaluations)
            })?;
        // What once ran out of room was left out, and is done again when it is asked for.
        let _ = self.builder.room.check();
        Ok(())
    }

    /// Leaves out the orders whose install is unfit, since they have nothing to list or build.
    fn assign(&self, orders: Vec<Order>) -> Result<Vec<Assignment<'a>>> {
        let mut assignments = Vec::new();
        for order in orders {
            match self.prepare(&order.configuration) {
                Ok(prepared) => assignments.push(Assignment::new(prepared, order)),
                Err(error) if error.kind == ErrorKind::Unfit => {
                    self.workspace.warn(error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        Ok(assignments)
    }

    /// Plans and builds assignments, and hands them on, as many at a time as can be.
    fn in_waves(
        &mut self,
        mut waiting: Vec<Assignment<'a>>,
        extent: Extent,
        mut proceed: impl FnMut(&mut Self, &mut [Assignment<'a>]) -> Result<()>,
    ) -> Result<()> {
        while !waiting.is_empty() {
            let turn = self.builder.turns.wait_for_one(&self.workspace)?;
            let mut wave = if turn.is_some() {
                vec![waiting.remove(0)]
            } else {
                next_wave(&mut waiting)
            };
            let result = match self.build_wave(&mut wave, extent) {
                Ok(Wave::Ready) => proceed(self, &mut wave),
                Ok(Wave::MixedUp) => {
                    waiting.splice(..0, wave);
                    Ok(())
                }
                Err(error) => Err(error),
            };
            self.builder.release();
            result.and(self.builder.room.check())?;
        }
        Ok(())
    }

    fn build_wave(&mut self, wave: &mut [Assignment<'a>], extent: Extent) -> Result<Wave> {
        plan::plan(&mut self.builder, wave)?;
        if extent == Extent::Built {
            self.builder.build_tests(wave)?;
        }
        if wave.len() > 1 && self.builder.has_overwritten_install() {
            self.builder.turns.begin();
            return Ok(Wave::MixedUp);
        }
        Ok(Wave::Ready)
    }
}

/// How far assignments are taken before they are handed on.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Planned,
    Built,
}

enum Wave {
    Ready,
    /// Its builds installed over each other, so its assignments must be done again, in turn.
    MixedUp,
}

/// Takes the assignments that can be done side by side. An incremental tree holds one commit at a time.
fn next_wave<'a>(waiting: &mut Vec<Assignment<'a>>) -> Vec<Assignment<'a>> {
    let mut holding = HashMap::new();
    let fits = |assignment: &mut Assignment| {
        let tree = assignment.tree(None);
        *holding.entry(tree.folder).or_insert(tree.wanted.clone()) == tree.wanted
    };
    waiting.extract_if(.., fits).collect()
}
