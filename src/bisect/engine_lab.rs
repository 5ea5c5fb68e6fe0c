//! The real lab: the engine, with the bisection's record to keep up to date.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::budget::Budget;
use super::lab::{Estimate, Lab, MadeBy};
use crate::engine::Engine;
use crate::evaluate::{EarlierBuilds, Evaluation, Order, Wanted};
use crate::model::{
    Attempt, Bisection, Configuration, Doubts, ErrorKind, Event, Outcome, Overlay, Result,
};
use crate::os::files::children;
use crate::search::{BuildCosts, Demand};
use crate::signature::Signatures;
use crate::store::{Filter, Logs};
use crate::toolchain::shim::Recording;
use crate::tree::{Tree, listed_headers};

pub struct EngineLab<'a> {
    pub engine: Engine<'a>,
    pub record: Bisection,
    pub budget: Budget,
    /// This and the next count what the earlier sittings made.
    earlier_builds: u32,
    earlier_runs: u32,
}

impl<'a> EngineLab<'a> {
    pub fn new(engine: Engine<'a>, record: Bisection) -> Self {
        Self {
            earlier_builds: record.builds,
            earlier_runs: record.runs,
            budget: Budget::default(),
            engine,
            record,
        }
    }

    /// Stores the record, with the cost of this sitting added to that of the earlier ones.
    pub fn save_record(&mut self) -> Result<()> {
        // Of two states of one bisection the later is kept, so no two may have the same time.
        let next_moment = self.record.updated + SignedDuration::from_millis(1);
        self.record.updated = Timestamp::now().max(next_moment);
        self.record.builds = self.earlier_builds + self.engine.builds();
        self.record.runs = self.earlier_runs + self.engine.runs();
        self.engine
            .store()
            .write(|writer| writer.save(&mut self.record))
    }

    fn tree(&self, configuration: &Configuration, test: &str) -> Result<Tree> {
        let declared = self.engine.workspace.project.suite.test(test);
        self.engine.evaluator.tree(configuration, declared)
    }

    /// Builds a mix's components again if the order demands a rebuild and one of them has commits
    /// taken back. A component that is as committed has already had its two builds: an incremental
    /// one, and one from nothing.
    fn renew_component(&self, order: &Order) -> Result<()> {
        let configuration = &order.configuration;
        let has_reverts = |overlay: &Overlay| match overlay {
            Overlay::Commit { revisions, .. } => revisions
                .iter()
                .any(|revision| !revision.reverted.is_empty()),
            _ => false,
        };
        let toolchain = &configuration.toolchain;
        if order.demand != Demand::Rebuilt || !toolchain.overlays.iter().any(has_reverts) {
            return Ok(());
        }
        let toolchains = &self.engine.evaluator.toolchains;
        let base = configuration.install_name();
        match toolchains.build_components_again(toolchain, &base, configuration.arch_name()) {
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            // A failure to build tells nothing of what has built before.
            _ => Ok(()),
        }
    }

    /// Rebuilds the recorded builds from which an order's rebuild takes its objects, since it would
    /// otherwise get the same objects again. Each of them is kept at as many builds as the order's
    /// own will have had.
    fn renew_recordings(&mut self, order: &Order) -> Result<()> {
        let configuration = &order.configuration;
        let Wanted::Named(tests) = &order.tests else {
            return Ok(());
        };
        if order.demand != Demand::Rebuilt {
            return Ok(());
        }
        let earlier = EarlierBuilds::of(configuration);
        for recorded in earlier.lenders.into_iter().chain(earlier.same_toolchains) {
            for (test, _) in tests {
                let builds_of = |configuration| -> Result<u32> {
                    let tree = self.tree(configuration, test)?;
                    Ok(tree.clean_builds_for(self.engine.workspace.owner()))
                };
                if builds_of(&recorded)? <= builds_of(configuration)? {
                    let again = Order {
                        demand: Demand::Rebuilt,
                        ..Order::single(recorded.clone(), test)
                    };
                    self.engine.evaluator.build(vec![again])?;
                }
            }
        }
        Ok(())
    }
}

impl Lab for EngineLab<'_> {
    fn evaluate(&mut self, orders: Vec<Order>) -> Result<Vec<Evaluation>> {
        for order in &orders {
            self.renew_recordings(order)?;
            self.renew_component(order)?;
        }
        self.engine.execute(orders)
    }

    fn record_build(
        &mut self,
        configuration: &Configuration,
        test: &str,
        demand: Demand,
    ) -> Result<Recording> {
        let order = Order {
            demand,
            ..Order::single(configuration.clone(), test)
        };
        let steps = self.engine.evaluator.build(vec![order])?;
        let mut recording = Recording::read(&self.tree(configuration, test)?, test)?;
        recording.is_cut_short = steps.iter().any(|step| step.outcome == Outcome::BuildFail);
        Ok(recording)
    }

    fn headers_read(&self, configuration: &Configuration, test: &str) -> Result<Vec<Utf8PathBuf>> {
        let files = children(&self.tree(configuration, test)?.output(""));
        let lists = files
            .iter()
            .filter(|file| file.extension() == Some("headers"));
        Ok(lists
            .flat_map(|list| listed_headers(list))
            .unique()
            .collect())
    }

    fn stored(&self, test: &str, made_by: MadeBy) -> Result<Vec<Attempt>> {
        let filter = Filter {
            test: Some(test.to_string()),
            suite: Some(self.record.suite.clone()),
            owner: (made_by == MadeBy::ThisBisection).then(|| self.record.uid.clone()),
            with_mixed: true,
            ..Filter::default()
        };
        self.engine.store().attempts(&filter, Logs::Without)
    }

    fn log_of(&self, attempt: i64) -> Result<String> {
        let stored = self.engine.store().attempt(attempt)?;
        Ok(stored.and_then(|stored| stored.log).unwrap_or_default())
    }

    fn evidence_key(&self, configuration: &Configuration, test: &str) -> Option<i64> {
        if self.needs_fetch(configuration) {
            return None;
        }
        self.engine.evaluator.evidence_key(configuration, test).ok()
    }

    fn signatures(&self) -> &Signatures {
        &self.engine.workspace.signatures
    }

    fn harmless_lines(&self, test: &str) -> BTreeSet<String> {
        self.engine.workspace.harmless.of(test)
    }

    fn withdraw(&mut self, attempts: Vec<i64>) -> Result<()> {
        if attempts.is_empty() {
            return Ok(());
        }
        let filter = Filter {
            ids: attempts,
            ..Filter::everything()
        };
        self.engine.store().set_withdrawn(&filter, true).map(drop)
    }

    fn is_built(&self, configuration: &Configuration, test: Option<&str>) -> bool {
        let suite = &self.engine.workspace.project.suite;
        let declared = test.and_then(|name| suite.test(name));
        self.engine.evaluator.is_built(configuration, declared)
    }

    fn build_costs(&self) -> Option<BuildCosts> {
        self.engine.evaluator.build_costs()
    }

    fn is_built_clean(&self, configuration: &Configuration, test: &str) -> bool {
        self.engine.evaluator.is_built_clean(configuration, test)
    }

    fn has_own_steps(&self, test: &str) -> bool {
        let declared = self.engine.workspace.project.suite.test(test);
        declared.is_some_and(|test| test.recipe.has_own_steps())
    }

    fn needs_fetch(&self, configuration: &Configuration) -> bool {
        !self
            .engine
            .evaluator
            .toolchains
            .is_present(&configuration.toolchain)
    }

    fn caches_compiles(&self, configuration: &Configuration) -> bool {
        self.engine.evaluator.caches_compiles(configuration)
    }

    fn budget_left(&self) -> Budget {
        self.budget.after(self.engine.spent())
    }

    fn show_progress(&mut self, estimate: Estimate) {
        self.record.candidates_left = estimate.candidates;
        self.record.seconds_left = estimate.seconds;
        if estimate.candidates > 0 {
            self.tell(Event::Progress(self.record.progress()));
        }
    }

    fn save(&mut self, doubts: &Doubts) -> Result<()> {
        self.record.doubts = doubts.clone();
        self.save_record()
    }

    fn tell(&self, event: Event) {
        (self.engine.workspace.events)(event);
    }
}
