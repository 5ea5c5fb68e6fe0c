//! What an evaluator is asked for, what it gives back, and the order's state in between.

use std::rc::Rc;

use super::keys::TestKeys;
use super::prepared::Prepared;
pub use crate::model::BUILD_TEST;
use crate::model::{Attempt, Configuration, Result, Selection, Test};
use crate::search::{Demand, Trust};
use crate::tree::{BuildStep, Tree};

/// The tests that an order asks for.
#[derive(Clone)]
pub enum Wanted {
    /// Whatever a selection means in that configuration, each so many times.
    Selected(Selection, u32),
    /// These tests, each so many times.
    Named(Vec<(String, u32)>),
}

/// What is asked of one configuration.
#[derive(Clone)]
pub struct Order {
    pub configuration: Configuration,
    pub tests: Wanted,
    /// The kind of build in which the tests must run.
    pub demand: Demand,
    /// Whether what this process's earlier runs left in the tree may stay there.
    pub keeps_leftovers: bool,
    /// Whether each run is alone in its tree, which is restored before it.
    pub isolates_runs: bool,
    /// Whether a tree that holds another commit may be moved to this one, if no clean build is demanded.
    pub may_be_incremental: bool,
    /// The names or globs of the tests that the build must serve. An empty list stands for all
    /// tests.
    pub builds_for: Vec<String>,
}

impl Order {
    pub fn new(configuration: Configuration, tests: Wanted) -> Self {
        let builds_for = match &tests {
            Wanted::Selected(selection, _) => selection.names.clone(),
            Wanted::Named(named) => named.iter().map(|(name, _)| name.clone()).collect(),
        };
        Self {
            may_be_incremental: false,
            builds_for,
            configuration,
            tests,
            demand: Demand::Any,
            keeps_leftovers: false,
            isolates_runs: false,
        }
    }

    /// Asks for all the tests that can be listed once those of a selection are built.
    pub fn listing(configuration: Configuration, selection: &Selection) -> Self {
        Self {
            builds_for: selection.names.clone(),
            ..Self::new(configuration, Wanted::Selected(Selection::default(), 1))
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
    pub reason_not_to_run: Option<BuildStep>,
}

/// An order whose configuration is prepared.
pub struct Assignment {
    pub prepared: Rc<Prepared>,
    pub order: Order,
    pub planned: Vec<Planned>,
    /// Which of the incremental trees it is built in, if in any.
    pub incremental_tree: Option<usize>,
}

impl Assignment {
    pub fn new(prepared: Rc<Prepared>, order: Order) -> Self {
        Self {
            prepared,
            order,
            planned: Vec::new(),
            incremental_tree: None,
        }
    }

    /// The tree of a test, or without a test, the tree of the shared build.
    pub fn tree(&self, test: Option<&Planned>) -> Tree {
        let keys = test.map(|planned| &planned.keys);
        self.prepared.keys.tree(keys, self.incremental_tree)
    }

    /// The planned tests that may yet run.
    pub fn open_tests(&self) -> impl Iterator<Item = &Planned> {
        self.planned
            .iter()
            .filter(|planned| planned.reason_not_to_run.is_none())
    }
}
