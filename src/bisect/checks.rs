//! What is checked and said before a bisection builds anything.

use std::collections::BTreeSet;

use indicatif::HumanBytes;
use itertools::Itertools;

use super::setup::toolchains;
use crate::engine::Engine;
use crate::model::text::count;
use crate::model::{Bisection, Ends, Error, RESOURCES, Result};
use crate::rocm::Fetch;
use crate::suite::{Suite, check_selection};
use crate::toolchain::releases::Catalog;

/// Refuses a request for a variant, a test or a metric that the suite does not have.
pub fn check_request(engine: &Engine, record: &Bisection) -> Result<()> {
    let request = &record.request;
    let suite = &engine.workspace.project.suite;
    if let Some(name) = &request.variant {
        suite.variant(name)?;
    }
    if suite.discover.is_empty() && !request.is_manual() && record.tests.is_empty() {
        check_selection(&suite.tests, &request.selection)?;
        let has_rocm = !request.ends.installs.is_empty() || engine.workspace.axes.brings_rocm();
        engine.check_has_rocm(has_rocm, &request.selection)?;
    }
    request
        .goal
        .metric()
        .map_or(Ok(()), |metric| check_metric(suite, metric))
}

/// Refuses a metric that no test has. With `discover`, which tests there are is not known yet.
fn check_metric(suite: &Suite, metric: &str) -> Result<()> {
    let declared = suite
        .tests
        .iter()
        .flat_map(|test| test.recipe.metrics.keys())
        .map(String::as_str);
    let usual = ["seconds", "build_seconds", "max_rss"]
        .into_iter()
        .chain(RESOURCES);
    let known: BTreeSet<&str> = usual.chain(declared).collect();
    if known.contains(metric) || !suite.discover.is_empty() {
        return Ok(());
    }
    let listed = format!("metrics: {}", known.iter().join(", "));
    Err(Error::input(format!("there is no metric `{metric}`"))
        .detail(listed)
        .suggest(metric, known))
}

/// Says how much may be downloaded: both ends, and one release for each halving of those between.
pub fn announce_fetches(engine: &Engine, ends: &Ends) -> Result<()> {
    let toolchains = toolchains(engine, ends)?;
    let installs = toolchains
        .iter()
        .filter_map(|toolchain| engine.evaluator.toolchains.install_of(toolchain));
    let missing = installs
        .filter(|install| install.missing().is_some())
        .collect_vec();
    let Some(newest) = missing.last() else {
        return Ok(());
    };
    let halvings = missing.len().next_power_of_two().ilog2() as usize;
    let fetches = missing.len().min(2 + halvings);
    let workspace = &engine.workspace;
    let bytes = match &newest.fetch {
        Some(Fetch::Published(offer, _)) => {
            Catalog::new(&workspace.home, workspace.events).size_of(offer)?
        }
        _ => None,
    };
    let size = bytes.map_or(String::new(), |bytes| {
        format!(", which is about {}", HumanBytes(bytes * fetches as u64))
    });
    let releases = count(missing.len(), "release");
    workspace.note(format!(
        "up to about {fetches} of the {releases} that are not here may be fetched{size}"
    ));
    Ok(())
}
