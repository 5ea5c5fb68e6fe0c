//! The keys that say when a cached build or a stored result still applies.
//!
//! A key is a digest of named ingredients. The names let a rebuild be explained.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use super::prepared::{Prepared, Role};
use crate::model::text::{shell_line, some_of};
use crate::model::{Action, AxisCommit, EnvChanges, Needs, Result, Test, digest, short_key};
use crate::os::files::{read_json, write_json};
use crate::search::Demand;
use crate::toolchain::Toolchains;
use crate::tree::Tree;
use crate::tree::source::{BUILD_FILES, commands};
use crate::workdir::Shelf;
use crate::workspace::variables::{affects_builds, affects_runs, counts_when_named, in_force};

/// A digest of each thing that goes into a build, under a name for people.
type Ingredients = BTreeMap<String, String>;

#[derive(Default)]
pub struct Keys {
    /// All that affects a build, apart from the commit.
    ingredients: Ingredients,
    /// Over the ingredients that are not the source.
    tools: String,
    /// Over what is laid on the commit.
    additions: String,
    /// Over what lies where in a tree.
    layout: String,
    /// Over all that affects a run, apart from the build and the test.
    surroundings: String,
    /// By a test's commands and inputs. Each takes reading all the scripts that they name.
    inputs: RefCell<HashMap<Vec<String>, String>>,
}

/// Stored attempts of a test count as evidence while this stays the same.
fn evidence_key(keys: &Keys, emulator: Option<&str>, tests: &[String]) -> i64 {
    short_key(&(
        &keys.tools,
        &keys.additions,
        &keys.surroundings,
        emulator,
        tests,
    ))
}

impl Keys {
    pub fn of(prepared: &Prepared, toolchains: &Toolchains) -> Result<Self> {
        let mut ingredients = tools(prepared, toolchains);
        let mut additions = prepared
            .workspace
            .source
            .additions(&prepared.configuration, &prepared.checkouts)?;
        for (name, value) in &prepared.axis_values {
            // A repository's commit is source, so an incremental tree may move from one to the next.
            let part = match AxisCommit::parse(value) {
                Some(_) => &mut additions,
                None => &mut ingredients,
            };
            part.insert(format!("the axis {name}"), digest(value));
        }
        let keys = Self {
            tools: digest(&ingredients),
            additions: digest(&additions),
            layout: prepared.workspace.source.layout(),
            surroundings: surroundings(prepared),
            ..Self::default()
        };
        ingredients.extend(additions);
        Ok(Self {
            ingredients,
            ..keys
        })
    }
}

fn tools(prepared: &Prepared, toolchains: &Toolchains) -> Ingredients {
    let suite = prepared.suite();
    let source = &prepared.workspace.source;
    let configuration = &prepared.configuration;
    let named = source.scan(
        suite
            .build
            .iter()
            .map(|command| format!("{command}\n{BUILD_FILES}")),
    );
    let mut ingredients = source.outside_files(&named, &suite.inputs);
    let counts = |name: &str| {
        affects_builds(name, suite)
            || (named.variables.contains(name) && counts_when_named(name, suite))
    };
    let variables = in_force(&prepared.environment(Role::Build, None), counts);
    ingredients.extend(
        variables
            .iter()
            .map(|(name, value)| (format!("the variable {name}"), digest(value))),
    );
    let install = toolchains
        .install_of(&configuration.toolchain)
        .map(|install| (&install.modules, &install.setup, &install.env));
    let fingerprint = &prepared.conditions.fingerprint;
    let fixed = [
        (
            "the install",
            digest(&(&configuration.toolchain.version, fingerprint, install)),
        ),
        (
            "the target",
            digest(&(
                &configuration.arch,
                &configuration.variant,
                &configuration.units,
            )),
        ),
        ("the suite's `env`", digest(&prepared.declared)),
        (
            "the build's command or flags",
            digest(&(&suite.build, &source.below, &prepared.flags)),
        ),
    ];
    ingredients.extend(fixed.map(|(name, key)| (name.to_string(), key)));
    ingredients
}

fn surroundings(prepared: &Prepared) -> String {
    let suite = prepared.suite();
    let dispatcher = &prepared.workspace.dispatcher;
    let variables = in_force(&prepared.environment(Role::Gpu, None), |name| {
        affects_runs(name, suite)
    });
    let launcher = &prepared.conditions.launcher;
    let source = &prepared.workspace.source;
    let launcher_files = source.outside_files(&source.scan(launcher.clone()), &[]);
    let local_gpus = dispatcher.test_machine().map(|machine| &machine.archs);
    let runtime = prepared.runner.as_ref().map(|active| &active.fingerprint);
    digest(&(
        runtime,
        variables,
        launcher,
        launcher_files,
        local_gpus,
        &suite.signatures,
        &suite.allow_libraries,
    ))
}

impl Prepared<'_> {
    /// A key over what some of a test's commands name: files outside the checkout, and variables.
    fn inputs_key(&self, test: &Test, commands: Vec<String>) -> String {
        let source = &self.workspace.source;
        let key = || {
            let named = source.scan(commands.clone());
            let counts = |name: &str| {
                named.variables.contains(name) && counts_when_named(name, self.suite())
            };
            digest(&(
                source.outside_files(&named, &test.recipe.inputs),
                in_force(&EnvChanges::new(), counts),
            ))
        };
        self.keys
            .inputs
            .borrow_mut()
            .entry([&commands[..], &test.recipe.inputs].concat())
            .or_insert_with(key)
            .clone()
    }

    /// A digest of a test's own build that two tests share if they build in the same way.
    pub(super) fn own_recipe_key(&self, test: &Test) -> Option<String> {
        let recipe = &test.recipe;
        let command = recipe.build.as_ref()?;
        let inputs = self.inputs_key(test, vec![format!("{command}\n{BUILD_FILES}")]);
        Some(digest(&(command, &recipe.env, &recipe.flags, inputs)))
    }

    pub(super) fn own_build_key(&self, test: &Test) -> Option<String> {
        Some(digest(&(self.own_recipe_key(test)?, &test.name)))
    }

    pub(super) fn kernel_key(&self, test: &Test) -> Option<String> {
        let recipe = &test.recipe;
        let Action::Kernel(path) = &recipe.action else {
            return None;
        };
        let is_unlinked = recipe.needs == Some(Needs::Build);
        let inputs = self.inputs_key(test, commands(recipe));
        Some(digest(&(
            path,
            &recipe.flags,
            &recipe.env,
            &recipe.build,
            &recipe.precompile,
            is_unlinked,
            inputs,
        )))
    }

    /// The same for all kernels that can share a precompiled header.
    pub(super) fn header_key(&self, test: &Test) -> Option<String> {
        let recipe = &test.recipe;
        // Where units are treated one by one, each must hold all of its own code.
        if !matches!(recipe.action, Action::Kernel(_)) || self.configuration.units.is_some() {
            return None;
        }
        let header = recipe.precompile.as_ref()?;
        let inputs = self.inputs_key(
            test,
            vec![shell_line([header].into_iter().chain(&recipe.flags))],
        );
        Some(digest(&(
            header,
            &recipe.flags,
            &recipe.env,
            &recipe.build,
            inputs,
        )))
    }

    pub fn evidence_key(&self, name: &str) -> i64 {
        let tests = self.suite().described(name);
        let essentials = |test: &Test| {
            let inputs = self.inputs_key(test, commands(&test.recipe));
            digest(&(
                &test.recipe,
                &test.rocm,
                &test.unsupported,
                inputs,
                self.own_recipe_key(test),
            ))
        };
        let is_on_host =
            !tests.is_empty() && tests.iter().all(|test| Self::role_of(test) == Role::Host);
        let emulator = if is_on_host {
            None
        } else {
            self.conditions.emulator.as_deref()
        };
        evidence_key(
            &self.keys,
            emulator,
            &tests.iter().map(essentials).collect::<Vec<_>>(),
        )
    }

    /// Where a test is built. Its own build has a tree to itself if there is no shared build, or if
    /// it was found to clash with another test's there.
    pub fn tree(&self, test: Option<&Test>, demand: Demand) -> Tree {
        let shared = self.tree_for(None, demand);
        match test.and_then(|test| self.own_build_key(test)) {
            Some(own) if self.suite().build.is_none() || shared.is_set_apart(&own) => {
                self.tree_for(Some(own), demand)
            }
            _ => shared,
        }
    }

    fn tree_for(&self, own_build: Option<String>, demand: Demand) -> Tree {
        let source = &self.workspace.source;
        let repository = source.repo.as_ref().map(|repo| &repo.root);
        let wanted = digest(&(self.configuration.innermost_commit(), &self.keys.additions));
        let incremental = self.suite().incremental
            && repository.is_some()
            && demand == Demand::Any
            && self.configuration.units.is_none();
        let held = (!incremental).then_some(&wanted);
        let name = digest(&(
            &self.keys.tools,
            own_build,
            held,
            repository,
            &self.keys.layout,
        ));
        Tree {
            folder: self.workspace.home.work.shelf(Shelf::Builds).join(name),
            wanted,
            incremental,
            checkout_path: source.checkout_path(),
        }
    }

    /// Names what has changed since this project was last built on this install and target, if anything
    /// has besides the commit, and remembers how things stand now.
    pub(super) fn reason_to_rebuild(&self) -> Result<Option<String>> {
        if self.configuration.is_mixed() || !self.configuration.submodules.is_empty() {
            return Ok(None);
        }
        let series = digest(&(
            &self.workspace.project.folder,
            &self.suite().name,
            self.configuration.series(),
        ));
        let file = self
            .workspace
            .home
            .work
            .shelf(Shelf::Builds)
            .join(format!("{series}.last"));
        let now = &self.keys.ingredients;
        let before: Ingredients = read_json(&file).unwrap_or(now.clone());
        write_json(&file, now)?;
        let added_or_changed = now
            .keys()
            .filter(|name| before.get(*name) != now.get(*name));
        let changed: Vec<&String> = added_or_changed
            .chain(before.keys().filter(|name| !now.contains_key(*name)))
            .collect();
        Ok((!changed.is_empty()).then(|| some_of(changed, 3)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If this changes, no stored result steers a search any more. It may change only on purpose.
    #[test]
    fn the_evidence_key_is_pinned() {
        let ingredients = Ingredients::from([("the variable CC".into(), digest(&"clang"))]);
        let keys = Keys {
            tools: digest(&ingredients),
            additions: "b".into(),
            surroundings: "c".into(),
            ..Keys::default()
        };
        let test = digest(&Test::default().recipe);
        assert_eq!(evidence_key(&keys, None, &[test]), 4_195_840_868_352);
    }
}
