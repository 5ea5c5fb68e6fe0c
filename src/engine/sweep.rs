//! `run`: the same tests in every configuration that was asked for.

use super::Engine;
use super::device_code::warn_of_no_device_code;
use super::gone::record_gone_tests;
use crate::evaluate::{Order, Wanted};
use crate::model::{Attempt, Configuration, Error, Outcome, Result, Selection};
use crate::suite::check_selection;

/// Runs each selected test `repeats` times in each configuration, and gives what was recorded.
pub fn sweep(
    engine: &mut Engine,
    configurations: &[Configuration],
    selection: &Selection,
    repeats: u32,
) -> Result<Vec<Attempt>> {
    let suite = &engine.workspace.project.suite;
    if suite.discover.is_empty() {
        check_selection(&suite.tests, selection)?;
    } else if !selection.names.is_empty() {
        let listing =
            |configuration: &Configuration| Order::listing(configuration.clone(), selection);
        engine.check_discovered(configurations.iter().map(listing).collect(), selection)?;
    }
    let has_install = |configuration: &Configuration| configuration.toolchain.install.is_some();
    engine.check_has_rocm(configurations.iter().any(has_install), selection)?;
    if configurations
        .iter()
        .any(|configuration| configuration.dirty)
    {
        engine.workspace.note_uncommitted_work()?;
    }
    let orders = configurations.iter().map(|configuration| {
        Order::new(
            configuration.clone(),
            Wanted::Selected(selection.clone(), repeats),
        )
    });
    let attempts = engine.attempts(orders.collect())?;
    if *selection == Selection::default() {
        record_gone_tests(engine, &attempts)?;
    }
    let has_built = attempts
        .iter()
        .all(|attempt| attempt.outcome != Outcome::BuildFail);
    if has_built && let Some(first) = configurations.first() {
        warn_of_no_device_code(engine, first);
    }
    engine.trim_cache()?;
    if attempts.is_empty() {
        return Err(
            Error::input("no test is selected").hint("`gpubisect check --build` lists them")
        );
    }
    Ok(attempts)
}
