//! Gathers what goes into the keys of a configuration, and into those of a test.

use super::keys::{Ingredients, Keys, TestKeys, TreeRules};
use super::prepared::Prepared;
use super::role::Role;
use crate::model::text::{shell_line, some_of};
use crate::model::{Action, AxisCommit, EnvChanges, Needs, Result, Test, digest};
use crate::os::files::{read_json, write_json};
use crate::toolchain::Toolchains;
use crate::tree::source::{BUILD_FILES, commands};
use crate::workdir::Shelf;
use crate::workspace::Workspace;
use crate::workspace::variables::{affects_builds, affects_runs, counts_when_named, in_force};

/// The keys of a configuration whose toolchains and environment are prepared.
pub fn keys_of(
    workspace: &Workspace,
    prepared: &Prepared,
    toolchains: &Toolchains,
) -> Result<Keys> {
    let configuration = &prepared.configuration;
    let source = &workspace.source;
    let suite = &workspace.project.suite;
    let mut tools = tools(workspace, prepared, toolchains);
    let mut additions = source.additions(configuration, &prepared.checkouts)?;
    for (name, value) in &prepared.axis_values {
        // A repository's commit is source, so an incremental tree may move from one to the next.
        let part = match AxisCommit::parse(value) {
            Some(_) => &mut additions,
            None => &mut tools,
        };
        part.insert(format!("the axis {name}"), digest(value));
    }
    let additions_key = digest(&additions);
    let repository = source.repo.as_ref().map(|repo| repo.root.clone());
    Ok(Keys {
        tools: digest(&tools),
        source: digest(&(configuration.innermost_commit(), &additions_key)),
        additions: additions_key,
        surroundings: surroundings(workspace, prepared),
        ingredients: tools.into_iter().chain(additions).collect(),
        trees: TreeRules {
            shelf: workspace.home.work.shelf(Shelf::Builds),
            layout: source.layout(),
            checkout_path: source.checkout_path(),
            has_shared_build: suite.build.is_some(),
            can_be_incremental: repository.is_some() && configuration.units.is_none(),
            owner: workspace.owner().into(),
            repository,
        },
        ..Keys::default()
    })
}

/// The ingredients of a build that are not its source.
fn tools(workspace: &Workspace, prepared: &Prepared, toolchains: &Toolchains) -> Ingredients {
    let suite = &workspace.project.suite;
    let source = &workspace.source;
    let configuration = &prepared.configuration;
    let environment = &prepared.environment;
    let named = source.scan(suite.build.as_deref().map(with_build_files));
    let mut ingredients = source.outside_files(&named, &suite.inputs);
    let counts = |name: &str| {
        affects_builds(name, suite)
            || (named.variables.contains(name) && counts_when_named(name, suite))
    };
    for (name, value) in in_force(&environment.changes(Role::Build, None), counts) {
        ingredients.insert(format!("the variable {name}"), digest(&value));
    }
    let version = &configuration.toolchain.version;
    let declaration = toolchains
        .install_of(&configuration.toolchain)
        .map(|install| (&install.modules, &install.setup, &install.env));
    let install = digest(&(version, &prepared.conditions.fingerprint, declaration));
    let target = digest(&(
        &configuration.arch,
        &configuration.variant,
        &configuration.units,
    ));
    let command = digest(&(&suite.build, &source.below, &environment.flags));
    if configuration.units.is_some() {
        ingredients.insert(
            "the suite's `build_timeout`".into(),
            digest(&suite.build_timeout),
        );
    }
    if let Some(cmake) = &suite.cmake {
        ingredients.insert("the suite's `cmake`".into(), digest(cmake));
    }
    ingredients.insert("the install".into(), install);
    ingredients.insert("the target".into(), target);
    ingredients.insert("the suite's `env`".into(), digest(&environment.declared));
    ingredients.insert("the build's command or flags".into(), command);
    ingredients
}

/// A build reads files such as a Makefile without naming them, so they are scanned as if it did.
fn with_build_files(command: &str) -> String {
    format!("{command}\n{BUILD_FILES}")
}

/// The key of all that affects a run, apart from the build and the test.
fn surroundings(workspace: &Workspace, prepared: &Prepared) -> String {
    let suite = &workspace.project.suite;
    let source = &workspace.source;
    let changes = prepared.environment.changes(Role::Gpu, None);
    let launcher = &prepared.conditions.launcher;
    digest(&(
        prepared.runner.as_ref().map(|active| &active.fingerprint),
        in_force(&changes, |name| affects_runs(name, suite)),
        launcher,
        source.outside_files(&source.scan(launcher.clone()), &[]),
        workspace
            .dispatcher
            .test_machine()
            .map(|machine| &machine.archs),
        &suite.signatures,
        &suite.allow_libraries,
    ))
}

/// The key of what some of a test's commands name: files outside the checkout, and variables.
fn named_by(
    workspace: &Workspace,
    prepared: &Prepared,
    test: &Test,
    commands: Vec<String>,
) -> String {
    let source = &workspace.source;
    let inputs = &test.recipe.inputs;
    let mut known = prepared.keys.named_by_commands.borrow_mut();
    let key = known
        .entry([&commands[..], inputs].concat())
        .or_insert_with(|| {
            let named = source.scan(commands);
            let counts = |name: &str| {
                named.variables.contains(name) && counts_when_named(name, &workspace.project.suite)
            };
            digest(&(
                source.outside_files(&named, inputs),
                in_force(&EnvChanges::new(), counts),
            ))
        });
    key.clone()
}

/// The keys of the steps that a test has for itself.
pub fn test_keys(workspace: &Workspace, prepared: &Prepared, test: &Test) -> TestKeys {
    let recipe = &test.recipe;
    let named = |commands| named_by(workspace, prepared, test, commands);
    let mut keys = TestKeys::default();
    if let Some(command) = &recipe.build {
        let inputs = named(vec![with_build_files(command)]);
        let own_recipe = digest(&(command, &recipe.env, &recipe.flags, inputs));
        keys.own_build = Some(digest(&(&own_recipe, &test.name)));
        keys.own_recipe = Some(own_recipe);
    }
    let Action::Kernel(path) = &recipe.action else {
        return keys;
    };
    let is_unlinked = recipe.needs == Some(Needs::Build);
    keys.kernel = Some(digest(&(
        path,
        &recipe.flags,
        &recipe.env,
        &recipe.build,
        &recipe.precompile,
        is_unlinked,
        named(commands(recipe)),
    )));
    // Where units are treated one by one, each must hold all of its own code.
    if let Some(header) = &recipe.precompile
        && prepared.configuration.units.is_none()
    {
        let inputs = named(vec![shell_line([header].into_iter().chain(&recipe.flags))]);
        keys.header = Some(digest(&(
            header,
            &recipe.flags,
            &recipe.env,
            &recipe.build,
            inputs,
        )));
    }
    keys
}

/// A digest of all that a test itself brings to its outcome, whatever the configuration.
pub fn essentials(workspace: &Workspace, prepared: &Prepared, test: &Test) -> String {
    let inputs = named_by(workspace, prepared, test, commands(&test.recipe));
    let own_recipe = test_keys(workspace, prepared, test).own_recipe;
    digest(&(
        &test.recipe,
        &test.rocm,
        &test.unsupported,
        inputs,
        own_recipe,
    ))
}

/// Stored attempts of the test of this name count as evidence while this key stays the same.
pub fn evidence_key(workspace: &Workspace, prepared: &Prepared, name: &str) -> i64 {
    let tests = workspace.project.suite.described(name);
    let mut essentials: Vec<String> = tests
        .iter()
        .map(|test| essentials(workspace, prepared, test))
        .collect();
    if tests.iter().any(|test| test.recipe.compare.is_some())
        && let Some(references) = workspace.references.get()
    {
        let best = references(&prepared.configuration, name).into_iter().next();
        essentials.extend(best.map(|reference| reference.name));
    }
    let is_on_host = !tests.is_empty() && tests.iter().all(|test| Role::of(test) == Role::Host);
    let emulator = if is_on_host {
        None
    } else {
        prepared.conditions.emulator.as_deref()
    };
    prepared.keys.evidence(emulator, &essentials)
}

/// Names what has changed since this project was last built on this install and target, if anything has
/// besides the commit. It also remembers how things stand now.
pub fn reason_to_rebuild(workspace: &Workspace, prepared: &Prepared) -> Result<Option<String>> {
    let configuration = &prepared.configuration;
    if configuration.is_mixed() || !configuration.submodules.is_empty() {
        return Ok(None);
    }
    let project = &workspace.project;
    let series = digest(&(&project.folder, &project.suite.name, configuration.series()));
    let file = prepared.keys.trees.shelf.join(format!("{series}.last"));
    let now = &prepared.keys.ingredients;
    let before: Ingredients = read_json(&file).unwrap_or(now.clone());
    write_json(&file, now)?;
    let mut changed: Vec<&String> = now
        .keys()
        .filter(|name| before.get(*name) != now.get(*name))
        .collect();
    changed.extend(before.keys().filter(|name| !now.contains_key(*name)));
    Ok((!changed.is_empty()).then(|| some_of(changed, 3)))
}
