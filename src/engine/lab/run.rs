//! From "these tests, in these configurations" to recorded attempts.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::rc::Rc;

use super::build::{BUILD_TEST, Sort, mishap};
use super::plan::{Order, Planned, Visit, Want};
use super::record::{Ticket, Trial};
use super::stand::Role;
use super::{Config, Lab, Stand};
use crate::engine::cache::{Step, Tree};
use crate::exec::{Job, Lane, Launch, Task};
use crate::formats::frameworks;
use crate::model::{Action, Attempt, Error, ErrorKind, Needs, Outcome, Result, Test};
use crate::suite::select;

impl Lab<'_> {
    /// Builds, runs and records. What was recorded before an error stays recorded.
    pub fn execute(&mut self, orders: Vec<Order>) -> Result<Vec<Attempt>> {
        self.in_waves(orders, |lab, visits, locks| {
            lab.build_tests(visits, locks)?;
            lab.run_tests(visits)
        })?;
        Ok(std::mem::take(&mut self.recorded))
    }

    /// The tests that each order means, building only as far as it takes to know.
    pub fn list(&mut self, orders: Vec<Order>) -> Result<Vec<Vec<Test>>> {
        let mut lists = Vec::new();
        self.in_waves(orders, |_, visits, _| {
            lists.extend(
                visits.iter().map(|visit| visit.planned.iter().map(|planned| planned.test.clone()).collect()),
            );
            Ok(())
        })?;
        Ok(lists)
    }

    /// Builds without running or recording, and tells how each test's build went.
    pub fn build(&mut self, order: Order) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        self.in_waves(vec![order], |lab, visits, locks| {
            lab.build_tests(visits, locks)?;
            for Visit { stand, planned, .. } in visits {
                let open = planned.iter().filter(|planned| planned.settled.is_none());
                steps.extend(open.map(|planned| {
                    lab.readiness(&lab.tree(stand, Some(&planned.test)), Some(&planned.test))
                }));
            }
            Ok(())
        })?;
        Ok(steps)
    }

    /// An incremental tree holds one commit at a time, so orders that share one take turns.
    fn in_waves(
        &mut self,
        orders: Vec<Order>,
        mut proceed: impl FnMut(&mut Self, &mut [Visit], &mut BTreeMap<Tree, File>) -> Result<()>,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        for Order { config, want } in orders {
            match self.stand(&config) {
                Ok(stand) => waiting.push(Visit { stand, want, planned: Vec::new() }),
                Err(error) if error.kind == ErrorKind::Unfit => self.record_unfit(&config, &want, &error)?,
                Err(error) => return Err(error),
            }
        }
        while !waiting.is_empty() {
            self.mishaps.clear();
            let mut holding = HashMap::new();
            let fits = |visit: &mut Visit| {
                let tree = self.tree(&visit.stand, None);
                *holding.entry(tree.folder).or_insert(tree.wanted.clone()) == tree.wanted
            };
            let mut visits: Vec<Visit> = waiting.extract_if(.., fits).collect();
            let mut locks = BTreeMap::new();
            self.plan(&mut visits, &mut locks)?;
            proceed(self, &mut visits, &mut locks)?;
        }
        Ok(())
    }

    fn record_unfit(&mut self, config: &Config, want: &Want, error: &Error) -> Result<()> {
        let mut names: Vec<String> = match want {
            Want::Named(named) => named.iter().map(|(name, _)| name.clone()).collect(),
            Want::Selected(selection, _) => select(self.project.suite.tests.clone(), selection)
                .into_iter()
                .map(|test| test.name)
                .collect(),
        };
        names.resize(names.len().max(1), BUILD_TEST.into());
        let attempts =
            names.iter().map(|name| self.attempt_of(name, self.context(config), mishap(error))).collect();
        self.record(attempts)
    }

    fn build_tests(&mut self, visits: &mut [Visit], locks: &mut BTreeMap<Tree, File>) -> Result<()> {
        let mut open = Vec::new();
        for visit in visits.iter() {
            let unsettled = visit.planned.iter().filter(|planned| planned.settled.is_none());
            open.extend(
                unsettled.map(|planned| {
                    (&visit.stand, self.tree(&visit.stand, Some(&planned.test)), &planned.test)
                }),
            );
        }
        self.prepare(open.iter().map(|(stand, tree, _)| (tree.clone(), Rc::clone(stand))).collect(), locks)?;
        for sort in [Sort::Own, Sort::Header, Sort::Kernel] {
            self.perform(
                open.iter()
                    .filter_map(|(stand, tree, test)| self.work(sort, stand, tree, Some(test)))
                    .collect(),
            )?;
        }
        Ok(())
    }

    fn run_tests(&mut self, visits: &mut [Visit]) -> Result<()> {
        let (mut jobs, mut unrun_attempts) = (Vec::new(), Vec::new());
        for Visit { stand, planned, .. } in visits {
            let mut tasks = Vec::new();
            let shared = self.tree(stand, None);
            let shared_step = self.readiness(&shared, None);
            for Planned { test, repeats, settled } in planned.drain(..) {
                let is_plain =
                    test.recipe.build.is_none() && !matches!(test.recipe.action, Action::Kernel(_));
                let tree = if is_plain { shared.clone() } else { self.tree(stand, Some(&test)) };
                let was_built = settled.is_none();
                let step = settled.unwrap_or_else(|| {
                    if is_plain { shared_step.clone() } else { self.readiness(&tree, Some(&test)) }
                });
                let trial = Trial {
                    config: stand.config.clone(),
                    basis: self.basis(stand, &test.name),
                    build_seconds: Some(step.seconds).filter(|&seconds| seconds > 0.0),
                    kernels: (was_built && step.outcome == Outcome::Built)
                        .then(|| self.kernels_of(stand, &tree, &test))
                        .flatten(),
                    checkout: tree.checkout(),
                    test,
                };
                if step.outcome == Outcome::Built && trial.test.recipe.needs != Some(Needs::Build) {
                    tasks.push(self.task(stand, &tree, trial, repeats));
                } else {
                    let outcome = if step.outcome == Outcome::Built { Outcome::Pass } else { step.outcome };
                    unrun_attempts.push(self.attempt_at(
                        &trial,
                        stand.context.clone(),
                        Step { outcome, ..step },
                    ));
                }
            }
            let mut job = Job {
                is_build: false,
                arch: stand.config.arch.clone(),
                launched: stand.context.launcher.is_some(),
                ..Job::of_builds(tasks, false)
            };
            if job.uses_gpu() {
                job.probe = self.probe(stand)?;
            }
            jobs.extend((!job.tasks.is_empty()).then_some(job));
        }
        self.record(unrun_attempts)?;
        if jobs.is_empty() { Ok(()) } else { self.dispatch(jobs, "running", true) }
    }

    fn task(&self, stand: &Stand, tree: &Tree, trial: Trial, repeats: u32) -> Task<Ticket> {
        let (test, recipe) = (&trial.test, &trial.test.recipe);
        let on_host = recipe.needs == Some(Needs::Host);
        let (script, arguments) = match &recipe.action {
            Action::Run(command) | Action::Unframed(command) => (command.clone(), Vec::new()),
            Action::Case(collection, case) => {
                let shell = frameworks::run_command(collection, case);
                (shell.script, shell.arguments)
            }
            _ => (
                r#"exec "$1""#.into(),
                Vec::from_iter(self.kernel_key(test).map(|key| tree.output(&key).to_string())),
            ),
        };
        let launch = Launch {
            script,
            arguments,
            ..self.launch_in(stand, if on_host { Role::Host } else { Role::Gpu }, Some(test), tree)
        };
        let is_traced = self.traced.contains_key(&(trial.config.clone(), test.name.clone()));
        // Two tests may name the same outputs, and a measurement must not share the machine.
        let alone = !recipe.outputs.is_empty() || self.options.timed || !recipe.metrics.is_empty();
        Task {
            lane: match (alone, on_host) {
                (_, false) if recipe.all_gpus => Lane::AllGpus,
                (true, true) => Lane::Alone,
                (true, false) => Lane::OneGpu,
                (false, true) => Lane::Shared,
                (false, false) => Lane::Gpu,
            },
            needs_gpu: recipe.needs == Some(Needs::Gpu),
            clear: recipe.outputs.iter().map(|output| launch.cwd.join(output)).collect(),
            trace: (stand.runner.is_some() && !is_traced).then(|| tree.output("traces")),
            repeats,
            launch,
            purpose: Ticket::Trial(Box::new(trial)),
        }
    }
}
