//! Asks a framework which cases a build has. The answer is cached like any step.

use std::fs;

use super::build::Builder;
use super::prepared::Prepared;
use super::role::Role;
use super::steps::{Work, listing_key as key, pending};
use super::tasks::StepKind;
use crate::formats::frameworks;
use crate::model::{Action, EVERYWHERE, EnvChanges, Error, Framework, Outcome, Test};
use crate::suite::{Discover, Suite};
use crate::tree::source::is_build_product;
use crate::tree::{BuildStep, Tree};

/// The listings that a built tree does not have yet.
pub fn missing(suite: &Suite, builder: &Builder, prepared: &Prepared, tree: &Tree) -> Vec<Work> {
    if builder.readiness(tree, None).outcome != Outcome::Built {
        return Vec::new();
    }
    let is_unlisted = |discover: &&Discover| builder.step(&tree.record(&key(discover))).is_none();
    let unlisted = suite.discover.iter().filter(is_unlisted);
    unlisted
        .map(|discover| work(prepared, tree, discover))
        .collect()
}

/// The step that has a framework list its cases, into a file among the tree's outputs.
fn work(prepared: &Prepared, tree: &Tree, discover: &Discover) -> Work {
    let key = key(discover);
    let shell = frameworks::list_command(&discover.collection);
    let mut launch = prepared.launch_in(
        tree,
        Role::Host,
        Some(&discover.template),
        EnvChanges::new(),
    );
    launch.script = format!("exec >\"$1\"; shift\n{}", shell.script);
    launch.arguments = vec![tree.output(&key).to_string()];
    launch.arguments.extend(shell.arguments);
    Work {
        tree: tree.clone(),
        step: pending(prepared, StepKind::Listing, tree.record(&key), None),
        launch,
    }
}

/// The cases that a framework has in a tree, or the step whose failure hides them.
pub fn listed(
    suite: &Suite,
    builder: &Builder,
    prepared: &Prepared,
    tree: &Tree,
    discover: &Discover,
) -> Result<Vec<Test>, Box<BuildStep>> {
    let key = key(discover);
    let step = builder
        .step(&tree.record(&key))
        .unwrap_or_else(|| builder.readiness(tree, None));
    if step.outcome != Outcome::Built {
        return Err(Box::new(builder.broken_shared_build(tree).unwrap_or(step)));
    }
    let text = fs::read(tree.output(&key)).map_err(|error| error.to_string());
    let cases = text.and_then(|text| {
        frameworks::read_listing(
            discover.collection.framework,
            &String::from_utf8_lossy(&text),
        )
    });
    let has_other_tests = !suite.tests.is_empty() || suite.discover.len() > 1;
    if discover.is_implied
        && has_other_tests
        && cases.as_ref().is_err_and(|why| why == frameworks::NO_TESTS)
    {
        return Ok(Vec::new());
    }
    let unlisted = |why| {
        builder
            .broken_shared_build(tree)
            .unwrap_or(BuildStep::of_error(&Error::unfit(format!(
                "{}: {why}",
                discover.collection
            ))))
    };
    let folder = prepared.working_folder(tree);
    // A case's program holds its kernels, if the build made it.
    let program_of = |named: &Option<String>| {
        let is_program = matches!(
            discover.collection.framework,
            Framework::Catch2 | Framework::Gtest
        );
        let path = folder.join(
            named
                .as_ref()
                .or(is_program.then_some(&discover.collection.target))?,
        );
        let inside = path.strip_prefix(&folder).ok()?;
        (prepared.builder.is_some() && is_build_product(&path)).then(|| inside.to_string())
    };
    // A CTest test is run from a file that declares it alone only where CTest has no custom settings and
    // the user names no command, since either may bear on every test of the build folder.
    let build_folder = folder.join(&discover.collection.target);
    let settings = ["CTestCustom.cmake", "CTestCustom.ctest"].map(|name| build_folder.join(name));
    let may_run_alone =
        discover.collection.command.is_none() && !settings.iter().any(|file| file.exists());
    let test = |listed: frameworks::Listed| {
        let mut test = suite.discovered(discover, &listed.case);
        if may_run_alone {
            test.ctest_file = listed.ctest_file;
        }
        if let Some(command) = listed.command {
            test.recipe.action = Action::Unframed(command);
        }
        if test.recipe.artifacts.is_empty() {
            test.recipe.artifacts.extend(program_of(&listed.program));
        }
        test.tags.extend(listed.tags);
        if listed.disabled {
            test.disabled.push(EVERYWHERE.to_string());
        }
        test
    };
    Ok(cases.map_err(unlisted)?.into_iter().map(test).collect())
}
