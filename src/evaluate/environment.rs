//! The environment variables of a configuration's commands.

use std::collections::BTreeMap;
use std::rc::Rc;

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::activation::Activation;
use super::apart::Apart;
use super::role::Role;
use crate::axes::Checkout;
use crate::model::{
    AxisValues, Configuration, EnvChanges, PackageMix, Result, Test, axis_variable,
};
use crate::os::files::tidy;
use crate::packages::PythonEnvironment;
use crate::tree::source::Redirections;
use crate::vcs::GIT_VARIABLES;
use crate::workspace::Workspace;
use crate::workspace::variables::{affects_runs, in_force};

/// The variables of the commands under one toolchain.
#[derive(Default)]
struct UnderToolchain {
    /// How they differ from this process's, whatever the test and the tree.
    changes: EnvChanges,
    /// Those that lead into the user's working tree, and must lead into a tree's checkout instead.
    redirections: Redirections,
}

pub struct Environment {
    /// The variables that the suite and the variant set.
    pub declared: BTreeMap<String, String>,
    /// The suite's and the variant's flags for the compiler.
    pub flags: Vec<String>,
    /// The Python environment under test. Its folder is named in the variables, and so the keys
    /// cover its packages.
    pub python: Option<Rc<PythonEnvironment>>,
    for_builds: UnderToolchain,
    for_runs: UnderToolchain,
    /// For the variable of each axis that is a repository, where its checkout lies among a tree's files.
    checkout_places: BTreeMap<String, Utf8PathBuf>,
}

impl Environment {
    pub fn of(
        configuration: &Configuration,
        workspace: &Workspace,
        activation: &Activation,
        axis_values: &AxisValues,
        checkouts: &[Checkout],
    ) -> Result<Self> {
        let suite = &workspace.project.suite;
        let source = &workspace.source;
        let place = |checkout: &Checkout| (checkout.variable.clone(), source.place_of(checkout));
        let mut environment = Self {
            declared: suite.env.clone(),
            flags: suite.flags.clone(),
            python: activation.python.clone(),
            for_builds: UnderToolchain::default(),
            for_runs: UnderToolchain::default(),
            checkout_places: checkouts.iter().map(place).collect(),
        };
        if let Some(name) = &configuration.variant {
            let variant = suite.variant(name)?;
            environment.declared.extend(variant.env.clone());
            environment.flags.extend(variant.flags.clone());
        }
        for role in [Role::Build, Role::Gpu] {
            let mut changes = activation.env(role).clone();
            for name in GIT_VARIABLES {
                if std::env::var_os(name).is_some() {
                    changes.insert(name.into(), None);
                }
            }
            let mut variables = environment.declared.clone();
            variables.extend(describing(configuration, workspace, role));
            for (name, value) in axis_values {
                variables.insert(axis_variable(name), value.clone());
            }
            for (name, value) in variables {
                changes.insert(name, Some(value));
            }
            if let Some(python) = &environment.python {
                python.activate(&mut changes);
            }
            if let Some(PackageMix::Shadowed(folders)) = configuration.packages.as_deref() {
                let declared = environment.declared.get("PYTHONPATH").map(String::as_str);
                let mut path = folders.iter().map(|folder| folder.as_str()).chain(declared);
                changes.insert("PYTHONPATH".into(), Some(path.join(":")));
            }
            environment.under_mut(role).changes = changes;

            // A variable that describes a login or a CI job keeps its value, wherever that leads.
            let may_lead_to_source = |name: &str| name != "HOME" && affects_runs(name, suite);
            let variables = in_force(&environment.changes(role, None), may_lead_to_source);
            environment.under_mut(role).redirections = source.redirections(&variables, checkouts);
        }
        Ok(environment)
    }

    fn under(&self, role: Role) -> &UnderToolchain {
        role.choose(&self.for_builds, &self.for_runs)
    }

    fn under_mut(&mut self, role: Role) -> &mut UnderToolchain {
        role.choose(&mut self.for_builds, &mut self.for_runs)
    }

    /// How the environment of a command outside any tree differs from this process's.
    pub fn changes(&self, role: Role, test: Option<&Test>) -> EnvChanges {
        let mut changes = self.under(role).changes.clone();
        let tests_flags = test.iter().flat_map(|test| &test.recipe.flags);
        let flags = self.flags.iter().chain(tests_flags).join(" ");
        changes.insert("GPUBISECT_FLAGS".into(), Some(flags));
        if let Some(test) = test {
            for (name, value) in &test.recipe.env {
                changes.insert(name.clone(), Some(value.clone()));
            }
            changes.insert("GPUBISECT_TEST".into(), Some(test.name.clone()));
        }
        if !self.flags.is_empty() {
            for name in ["HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"] {
                let earlier = changes.get(name).cloned();
                let earlier = earlier.unwrap_or_else(|| std::env::var(name).ok());
                let flags = earlier.iter().chain(&self.flags).join(" ");
                changes.insert(name.into(), Some(flags));
            }
        }
        changes
    }

    /// How the environment of a command in the tree of `apart` differs from this process's.
    pub fn changes_in(&self, apart: &Apart, role: Role, test: Option<&Test>) -> EnvChanges {
        let tree = apart.tree;
        let mut changes = self.changes(role, test);
        let is_set_by_test =
            |name: &str| test.is_some_and(|test| test.recipe.env.contains_key(name));
        for (name, value) in self.under(role).redirections.values_in(&tree.files()) {
            if !is_set_by_test(&name) {
                changes.insert(name, Some(value));
            }
        }
        for (name, value) in apart.variables(&changes, test) {
            if !is_set_by_test(name) && !self.declared.contains_key(name) {
                changes.insert(name.into(), Some(value));
            }
        }
        if let Some(python) = &self.python {
            let shared = python.files();
            for value in changes.values_mut().flatten() {
                *value = value.replace(shared.as_str(), apart.python_folder().as_str());
            }
        }
        for (name, place) in &self.checkout_places {
            changes.insert(name.clone(), Some(tidy(&tree.files().join(place)).into()));
        }
        changes.insert("GPUBISECT_SOURCE".into(), Some(tree.checkout().into()));
        // Git in a folder that is no checkout must not find a repository of the user's above it.
        let ceiling = tree.folder.to_string();
        changes.insert("GIT_CEILING_DIRECTORIES".into(), Some(ceiling));
        changes
    }
}

/// The variables that tell a command its configuration. A variable is empty where the configuration
/// has no such part.
fn describing(
    configuration: &Configuration,
    workspace: &Workspace,
    role: Role,
) -> BTreeMap<String, String> {
    let toolchain = role.choose(&configuration.toolchain, configuration.running_toolchain());
    let version = toolchain.version.as_ref();
    let mut variables = BTreeMap::new();
    let mut set = |name: &str, value: Option<&str>| {
        variables.insert(name.to_string(), value.unwrap_or("").to_string());
    };
    set("GPUBISECT_SUITE", Some(workspace.project.folder.as_str()));
    set("GPUBISECT_ROCM", version.map(|version| version.as_str()));
    set(
        "GPUBISECT_COMMIT",
        configuration.innermost_commit().map(String::as_str),
    );
    set("GPUBISECT_VARIANT", configuration.variant.as_deref());
    set("GPUBISECT_ARCH", configuration.arch.as_deref());
    // Without this, a bare hipcc silently builds for an arch of its own choosing.
    set("HCC_AMDGPU_TARGET", configuration.arch.as_deref());
    variables
}
