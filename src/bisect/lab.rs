//! All that a search needs of the world outside it. The engine is the real lab, and tests have a fake one.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::budget::Budget;
use crate::evaluate::{Evaluation, Order};
use crate::model::{Attempt, Configuration, Doubts, Event, Result};
use crate::search::{BuildCosts, Demand};
use crate::signature::Signatures;
use crate::toolchain::shim::Recording;

/// What is left of a stage.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub candidates: usize,
    /// `None` until something has been timed.
    pub seconds: Option<f64>,
}

/// Which stored attempts are asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum MadeBy {
    ThisBisection,
    Anyone,
}

pub trait Lab {
    /// Builds, runs and records.
    fn evaluate(&mut self, orders: Vec<Order>) -> Result<Vec<Evaluation>>;

    /// Has a test built as a demand says, and gives what the compiler shim saw.
    fn record_build(
        &mut self,
        configuration: &Configuration,
        test: &str,
        demand: Demand,
    ) -> Result<Recording>;

    /// The headers that the compiler said that it read when it built a test under a mix.
    fn headers_read(&self, configuration: &Configuration, test: &str) -> Result<Vec<Utf8PathBuf>>;

    /// A test's stored attempts, oldest first and without their logs.
    fn stored(&self, test: &str, made_by: MadeBy) -> Result<Vec<Attempt>>;

    fn log_of(&self, attempt: i64) -> Result<String>;

    /// The key that a new attempt would get. `None` if that cannot be known without a fetch.
    fn evidence_key(&self, configuration: &Configuration, test: &str) -> Option<i64>;

    fn signatures(&self) -> &Signatures;

    /// The alarming lines that a test is known to print when it passes.
    fn harmless_lines(&self, test: &str) -> BTreeSet<String>;

    /// Takes back stored attempts, so that no report counts them.
    fn withdraw(&mut self, attempts: Vec<i64>) -> Result<()>;

    /// Whether a configuration's shared build is there to be used, or with a test, the tree of that test.
    fn is_built(&self, configuration: &Configuration, test: Option<&str>) -> bool;

    /// What a build has cost so far. `None` until one has been timed.
    fn build_costs(&self) -> Option<BuildCosts>;

    /// Whether this bisection has built a test from nothing in a configuration.
    fn is_built_clean(&self, configuration: &Configuration, test: &str) -> bool;

    /// Whether a test needs something built besides the shared build.
    fn has_own_steps(&self, test: &str) -> bool;

    fn needs_fetch(&self, configuration: &Configuration) -> bool;

    /// Whether a configuration's compiles go through a compiler cache.
    fn caches_compiles(&self, configuration: &Configuration) -> bool;

    fn budget_left(&self) -> Budget;

    /// Notes what is left, and shows it.
    fn show_progress(&mut self, estimate: Estimate);

    /// Stores the bisection as it stands, so that a kill loses nothing.
    fn save(&mut self, doubts: &Doubts) -> Result<()>;

    fn tell(&self, event: Event);
}
