//! What an evaluator is asked for, what it gives back, and the order's state in between.

use std::rc::Rc;

use super::prepared::Prepared;
use crate::model::{Attempt, Configuration, Result, Selection, Test};
use crate::search::{Demand, Trust};
use crate::tree::{BuildStep, Tree};

/// Stands for the shared build, where it fails before any test can be listed.
pub const BUILD_TEST: &str = "(build)";

#[derive(Clone)]
pub enum Wanted {
    /// Whatever a selection means in that configuration, each so many times.
    Selected(Selection, u32),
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

/// One result, and how far a search may rely on it.
pub struct Evaluation {
    pub attempt: Attempt,
    pub trust: Trust,
    /// Whether its tree had been built from nothing once before, for the same bisection.
    pub rebuilt: bool,
    /// A digest of the files that hold the test's code, where those are known.
    pub program: Option<String>,
}

pub type EvaluationSink<'s> = &'s mut dyn FnMut(Vec<Evaluation>) -> Result<()>;

/// A test on its way to being run.
pub struct Planned {
    pub test: Test,
    pub repeats: u32,
    /// Set once it is known that the test will not run, and why.
    pub settled: Option<BuildStep>,
}

/// An order whose configuration is prepared.
pub struct Assignment<'a> {
    pub prepared: Rc<Prepared<'a>>,
    pub order: Order,
    pub planned: Vec<Planned>,
}

impl<'a> Assignment<'a> {
    pub fn new(prepared: Rc<Prepared<'a>>, order: Order) -> Self {
        Self {
            prepared,
            order,
            planned: Vec::new(),
        }
    }

    /// The tree of a test, or the one that all share.
    pub fn tree(&self, test: Option<&Test>) -> Tree {
        self.prepared.tree(test, self.order.demand)
    }

    /// The planned tests that may yet run.
    pub fn open_tests(&self) -> impl Iterator<Item = &Test> {
        self.planned
            .iter()
            .filter(|planned| planned.settled.is_none())
            .map(|planned| &planned.test)
    }
}
