//! What an evaluator is asked for, what it gives back, and the order's state in between.

use std::rc::Rc;

use super::keys::TestKeys;
use super::prepared::Prepared;
pub use crate::model::BUILD_TEST;
use crate::model::{Attempt, Configuration, Result, Selection, Test};
use crate::search::{Demand, Trust};
use crate::tree::{BuildStep, Tree};

#[derive(Clone)]
pub enum Wanted {
    /// Whatever a selection means in that configuration, each so many times.
    Selected(Selection, u32),
    /// These tests, each so many times.
    Named(Vec<(String, u32)>),
}

#[derive(Clone)]
pub struct Order {
    pub configuration: Configuration,
    pub tests: Wanted,
    pub demand: Demand,
    /// Whether what this process's earlier runs left in the tree may stay there.
    pub keeps_leftovers: bool,
    /// Whether each run is alone in its tree, which is restored before it.
    pub isolates_runs: bool,
}

impl Order {
    pub fn new(configuration: Configuration, tests: Wanted) -> Self {
        Self {
            configuration,
            tests,
            demand: Demand::Any,
            keeps_leftovers: false,
            isolates_runs: false,
        }
    }

    /// One run of one test.
    pub fn single(configuration: Configuration, test: &str) -> Self {
        Self::new(configuration, Wanted::Named(vec![(test.to_string(), 1)]))
    }
}

/// One attempt, and how far a search may rely on it.
pub struct Evaluation {
    pub attempt: Attempt,
    pub trust: Trust,
}

pub type EvaluationSink<'s> = &'s mut dyn FnMut(Vec<Evaluation>) -> Result<()>;

/// A test on its way to being run.
pub struct Planned {
    pub test: Test,
    pub keys: TestKeys,
    pub repeats: u32,
    /// Why the test will not run, once that is known.
    pub settled: Option<BuildStep>,
}

/// An order whose configuration is prepared.
pub struct Assignment {
    pub prepared: Rc<Prepared>,
    pub order: Order,
    pub planned: Vec<Planned>,
}

impl Assignment {
    pub fn new(prepared: Rc<Prepared>, order: Order) -> Self {
        Self {
            prepared,
            order,
            planned: Vec::new(),
        }
    }

    /// The tree of a test, or the one that all share.
    pub fn tree(&self, test: Option<&Planned>) -> Tree {
        let keys = test.map(|planned| &planned.keys);
        self.prepared.keys.tree(keys, self.order.demand)
    }

    /// The planned tests that may yet run.
    pub fn open_tests(&self) -> impl Iterator<Item = &Planned> {
        self.planned
            .iter()
            .filter(|planned| planned.settled.is_none())
    }
}
