//! `check`: what is wrong with a suite that reading it does not show, and which tests it has.

use super::Engine;
use super::device_code::warn_of_no_device_code;
use super::selector::Selector;
use crate::axes::Axes;
use crate::evaluate::{BUILD_TEST, Order};
use crate::model::{Action, Configuration, Error, Event, Events, Outcome, Result, Selection, Test};
use crate::project::revisions::repository;
use crate::project::{Home, Project};
use crate::suite::{check_selection, select};
use crate::tree::source::no_copy;
use crate::workspace::Options;

/// Refuses a suite whose source or `copy` is not there, and warns of kernels that are not.
fn check_files(project: &Project, events: Events) -> Result<()> {
    let (_, source) = repository(project)?;
    let is_there = |path: &String| project.folder.join(path).exists() || source.join(path).exists();
    if let Some(path) = project.suite.copy.iter().find(|path| !is_there(path)) {
        return Err(no_copy(path, &project.folder));
    }
    for test in &project.suite.tests {
        if let Action::Kernel(path) = &test.recipe.action
            && !is_there(path)
        {
            events(Event::Warning(format!(
                "the kernel of {}, {path}, is not in the working tree",
                test.name
            )));
        }
    }
    Ok(())
}

/// Refuses a suite whose shared build fails, or whose tests cannot be listed.
fn check_builds(engine: &mut Engine, configurations: &[Configuration]) -> Result<()> {
    let shared = configurations
        .iter()
        .map(|configuration| Order::single(configuration.clone(), BUILD_TEST));
    let steps = engine.evaluator.build(shared.collect())?;
    let Some(step) = steps
        .into_iter()
        .find(|step| matches!(step.outcome, Outcome::BuildFail | Outcome::Error))
    else {
        return Ok(());
    };
    let reason = step
        .failure
        .map(|failure| failure.signature)
        .unwrap_or_default();
    Err(Error::unfit(format!("the build failed: {reason}"))
        .hint("`gpubisect run` records it, with its log"))
}

/// The selected tests. Those of `discover` are known only with a selector to build in.
pub fn check(
    home: &Home,
    project: &Project,
    selection: &Selection,
    build_in: Option<Selector>,
    events: Events,
) -> Result<Vec<Test>> {
    check_files(project, events)?;
    Axes::open(project)?;
    let suite = &project.suite;
    let tests = if let Some(selector) = &build_in {
        let mut engine = Engine::open(
            home,
            project.clone(),
            Options {
                command: "check",
                ..Options::default()
            },
            events,
        )?;
        let configurations = selector.configurations(&mut engine)?;
        let tests = engine.discover(&configurations)?;
        check_builds(&mut engine, &configurations)?;
        if let Some(first) = configurations.first() {
            warn_of_no_device_code(&engine, first);
        }
        tests
    } else {
        let described = suite
            .catalog
            .tests()
            .filter(|test| suite.test(&test.name).is_none());
        suite.tests.iter().cloned().chain(described).collect()
    };
    if *selection != Selection::default() && (build_in.is_some() || suite.discover.is_empty()) {
        check_selection(&tests, selection)?;
    }
    Ok(select(tests, selection))
}
