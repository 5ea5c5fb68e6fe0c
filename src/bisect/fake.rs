//! A lab that builds and runs nothing, for the tests of stages. A function says what each run shows.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::budget::Budget;
use super::lab::{Estimate, Lab, MadeBy};
use super::ledger::Ledger;
use super::prober::Prober;
use super::rules::Rules;
use crate::evaluate::{Evaluation, Order, Wanted};
use crate::model::{
    Attempt, Configuration, Doubts, Event, Failure, Goal, Kind, Machine, Outcome, Result, Rigor,
    Run,
};
use crate::search::{BuildCosts, Demand, Trust};
use crate::signature::Signatures;
use crate::toolchain::shim::Recording;

/// The signature of every failure.
pub const SIGNATURE: &str = "sums differ";
const OWNER: &str = "a bisection";

/// Given a configuration and which of its builds a run is in, counted from 1.
type Behaviour<'b> = Box<dyn FnMut(&Configuration, u32) -> Outcome + 'b>;

pub struct FakeLab<'b> {
    behaviour: Behaviour<'b>,
    pub recordings: Box<dyn Fn(&Configuration) -> Recording + 'b>,
    /// Adds to each attempt what else a test wants it to show.
    pub amend: Box<dyn Fn(&mut Attempt) + 'b>,
    pub budget: Budget,
    /// Each build that was made, in order.
    pub builds: Vec<Configuration>,
    times_built: HashMap<Configuration, u32>,
    attempts: Vec<Attempt>,
    signatures: Signatures,
}

/// A fake lab with a ledger of its own.
pub struct Bench<'b> {
    pub lab: FakeLab<'b>,
    ledger: Ledger,
}

impl<'b> Bench<'b> {
    pub fn new(behaviour: impl FnMut(&Configuration, u32) -> Outcome + 'b) -> Self {
        let rules = Rules {
            owner: OWNER.into(),
            goal: Goal::Failure {
                pattern: None,
                of_any_kind: false,
            },
            rigor: Rigor::default(),
            find_fix: false,
            moves_release: true,
            width: 1,
            spare_cores: None,
            steers_incrementally: false,
            queue_wait: None,
            machine: Machine::default(),
        };
        let lab = FakeLab {
            behaviour: Box::new(behaviour),
            recordings: Box::new(|_| Recording::default()),
            amend: Box::new(|_| ()),
            budget: Budget::default(),
            builds: Vec::new(),
            times_built: HashMap::new(),
            attempts: Vec::new(),
            signatures: Signatures::new(&[]),
        };
        Self {
            lab,
            ledger: Ledger::new(rules, Doubts::default()).unwrap(),
        }
    }

    pub fn prober(&mut self) -> Prober<'_> {
        Prober {
            lab: &mut self.lab,
            ledger: &mut self.ledger,
        }
    }

    /// Begins a new sitting, which knows only what was stored.
    pub fn resume(&mut self) {
        self.ledger = Ledger::new(self.ledger.rules.clone(), self.ledger.doubts().clone()).unwrap();
    }
}

/// A run of one second that is not stored.
pub fn attempt(configuration: &Configuration, test: &str, outcome: Outcome) -> Attempt {
    let time = Timestamp::UNIX_EPOCH;
    let run = Run {
        uid: "a run".into(),
        command: "start".into(),
        suite: "s".into(),
        started: time,
        owner: Some(OWNER.into()),
        ends: Default::default(),
    };
    Attempt {
        failure: (outcome == Outcome::Fail).then(|| Failure::new(Kind::WrongResult, SIGNATURE)),
        seconds: Some(1.0),
        build_seconds: Some(100.0),
        ..Attempt::new(
            Arc::new(run),
            test,
            Arc::new(configuration.clone()),
            outcome,
            time,
        )
    }
}

impl FakeLab<'_> {
    /// Builds a configuration if a demand calls for that. Gives how often it has been built.
    fn build(&mut self, configuration: &Configuration, demand: Demand) -> u32 {
        let times = self.times_built.entry(configuration.clone()).or_default();
        if *times == 0 || demand == Demand::Rebuilt {
            *times += 1;
            self.builds.push(configuration.clone());
        }
        *times
    }

    fn run(&mut self, configuration: &Configuration, test: &str, build: u32) -> Evaluation {
        let outcome = (self.behaviour)(configuration, build);
        let mut attempt = attempt(configuration, test, outcome);
        attempt.id = self.attempts.len() as i64 + 1;
        (self.amend)(&mut attempt);
        self.attempts.push(attempt.clone());
        Evaluation {
            attempt,
            trust: Trust::Unspoiled,
        }
    }
}

impl Lab for FakeLab<'_> {
    fn evaluate(&mut self, orders: Vec<Order>) -> Result<Vec<Evaluation>> {
        assert!(self.attempts.len() < 20_000, "the search does not end");
        let mut evaluations = Vec::new();
        for order in orders {
            let Wanted::Named(tests) = &order.tests else {
                panic!("a stage names its tests")
            };
            let build = self.build(&order.configuration, order.demand);
            for (test, runs) in tests {
                evaluations.extend((0..*runs).map(|_| self.run(&order.configuration, test, build)));
            }
        }
        Ok(evaluations)
    }

    fn record_build(
        &mut self,
        configuration: &Configuration,
        _test: &str,
        demand: Demand,
    ) -> Result<Recording> {
        self.build(configuration, demand);
        Ok((self.recordings)(configuration))
    }

    fn headers_read(
        &self,
        _configuration: &Configuration,
        _test: &str,
    ) -> Result<Vec<Utf8PathBuf>> {
        Ok(Vec::new())
    }

    fn stored(&self, test: &str, _made_by: MadeBy) -> Result<Vec<Attempt>> {
        Ok(self
            .attempts
            .iter()
            .filter(|attempt| attempt.test == test)
            .cloned()
            .collect())
    }

    fn log_of(&self, _attempt: i64) -> Result<String> {
        Ok(String::new())
    }

    fn evidence_key(&self, _configuration: &Configuration, _test: &str) -> Option<i64> {
        None
    }

    fn signatures(&self) -> &Signatures {
        &self.signatures
    }

    fn harmless_lines(&self, _test: &str) -> BTreeSet<String> {
        BTreeSet::new()
    }

    fn withdraw(&mut self, attempts: Vec<i64>) -> Result<()> {
        assert!(attempts.is_empty(), "no build here is incremental");
        Ok(())
    }

    fn build_costs(&self) -> Option<BuildCosts> {
        None
    }

    fn is_built(&self, configuration: &Configuration, _test: Option<&str>) -> bool {
        self.times_built.contains_key(configuration)
    }

    fn is_built_clean(&self, configuration: &Configuration, _test: &str) -> bool {
        self.is_built(configuration, None)
    }

    fn has_own_steps(&self, _test: &str) -> bool {
        false
    }

    fn needs_fetch(&self, _configuration: &Configuration) -> bool {
        false
    }

    fn caches_compiles(&self, _configuration: &Configuration) -> bool {
        false
    }

    fn budget_left(&self) -> Budget {
        self.budget.after(self.builds.len() as u32)
    }

    fn show_progress(&mut self, _estimate: Estimate) {}

    fn save(&mut self, _doubts: &Doubts) -> Result<()> {
        Ok(())
    }

    fn tell(&self, _event: Event) {}
}
