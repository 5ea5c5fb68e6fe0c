//! A configuration made concrete: its active toolchains, its environment, and the commands that run in it.

use std::collections::BTreeMap;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::activation::Activation;
use super::apart::Apart;
use super::emulation::Emulation;
use super::keys::Keys;
use super::shim::Shim;
use crate::axes::Checkout;
use crate::exec::Launch;
use crate::formats::frameworks;
use crate::model::{
    Action, AxisValues, Conditions, Configuration, EnvChanges, Needs, Result, Test, axis_variable,
};
use crate::os::files::tidy;
use crate::rocm::Active;
use crate::suite::Suite;
use crate::toolchain::Toolchains;
use crate::tree::Tree;
use crate::tree::source::Redirections;
use crate::vcs::GIT_VARIABLES;
use crate::workspace::Workspace;
use crate::workspace::variables::{affects_runs, in_force, is_recorded};

/// Which toolchain a command runs under, and whether through the launcher or the emulator.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Build,
    Host,
    Gpu,
}

pub struct Prepared<'a> {
    pub(super) workspace: Rc<Workspace<'a>>,
    pub configuration: Configuration,
    /// What is known before anything runs.
    pub(super) conditions: Conditions,
    pub builder: Option<Active>,
    pub runner: Option<Active>,
    /// The value of every axis that the suite declares.
    pub(super) axis_values: AxisValues,
    /// The repositories of those axes, each with its commit.
    pub(super) checkouts: Vec<Checkout>,
    /// The variables that lead into the user's working tree, for builds and for runs.
    build_redirections: Redirections,
    run_redirections: Redirections,
    /// What the axes' modules change where there is no install. An install's `env` has that in it.
    env_without_rocm: EnvChanges,
    /// What the suite and the variant set.
    pub(super) declared: BTreeMap<String, String>,
    pub(super) flags: Vec<String>,
    pub(super) emulation: Option<Emulation>,
    pub(super) shim: Option<Shim<'a>>,
    pub(super) keys: Keys,
}

impl<'a> Prepared<'a> {
    pub(super) fn new(
        workspace: Rc<Workspace<'a>>,
        toolchains: &Toolchains,
        configuration: &Configuration,
    ) -> Result<Self> {
        let suite = &workspace.project.suite;
        let variant = configuration
            .variant
            .as_ref()
            .map(|name| suite.variant(name))
            .transpose()?;
        let mut declared = suite.env.clone();
        declared.extend(variant.iter().flat_map(|variant| variant.env.clone()));
        let flags = suite
            .flags
            .iter()
            .chain(variant.iter().flat_map(|variant| &variant.flags))
            .cloned()
            .collect();
        let activation = Activation::of(configuration, &workspace, toolchains)?;
        let mut prepared = Self {
            builder: activation.builder,
            runner: activation.runner,
            env_without_rocm: activation.env_without_rocm,
            axis_values: workspace.axes.values_in(configuration)?,
            checkouts: workspace.axes.checkouts(configuration)?,
            build_redirections: Redirections::default(),
            run_redirections: Redirections::default(),
            configuration: configuration.clone(),
            conditions: Conditions::default(),
            emulation: None,
            shim: None,
            keys: Keys::default(),
            declared,
            flags,
            workspace,
        };
        prepared.build_redirections = prepared.redirections(Role::Build);
        prepared.run_redirections = prepared.redirections(Role::Gpu);
        prepared.conditions = prepared.conditions_before_running(toolchains);
        if configuration.is_emulated() {
            let emulation = Emulation::set_up(&prepared, toolchains)?;
            prepared.conditions.emulator = Some(emulation.version.clone());
            prepared.emulation = Some(emulation);
        }
        prepared.shim = Shim::set_up(&prepared, toolchains)?;
        prepared.keys = Keys::of(&prepared, toolchains)?;
        Ok(prepared)
    }

    fn conditions_before_running(&self, toolchains: &Toolchains) -> Conditions {
        let dispatcher = &self.workspace.dispatcher;
        let own_launcher = toolchains
            .install_of(self.configuration.running_toolchain())
            .and_then(|install| install.launcher.clone());
        let mut conditions = Conditions {
            fingerprint: self
                .builder
                .as_ref()
                .map(|active| active.fingerprint.clone()),
            provenance: self.builder.as_ref().and_then(Active::provenance),
            environment: in_force(&self.environment(Role::Gpu, None), is_recorded),
            ..dispatcher.local_conditions()
        };
        if !self.configuration.is_emulated() {
            conditions.launcher = own_launcher.or(dispatcher.launcher.clone());
        }
        conditions
    }

    pub(super) fn suite(&self) -> &Suite {
        &self.workspace.project.suite
    }

    fn active(&self, role: Role) -> Option<&Active> {
        if role == Role::Build {
            self.builder.as_ref()
        } else {
            self.runner.as_ref()
        }
    }

    /// Whether a command may find a real GPU: here, through a queue, or through a launcher.
    pub(super) fn may_reach_gpu(&self) -> bool {
        self.workspace.dispatcher.may_reach_gpu() || self.conditions.launcher.is_some()
    }

    /// The role in which a test itself runs.
    pub fn role_of(test: &Test) -> Role {
        if matches!(test.recipe.needs, Some(Needs::Host | Needs::Build)) {
            Role::Host
        } else {
            Role::Gpu
        }
    }

    /// How a command's environment differs from this process's.
    pub(super) fn environment(&self, role: Role, test: Option<&Test>) -> EnvChanges {
        let configuration = &self.configuration;
        let toolchain = if role == Role::Build {
            &configuration.toolchain
        } else {
            configuration.running_toolchain()
        };
        let mut changes = self
            .active(role)
            .map_or(&self.env_without_rocm, |active| &active.env)
            .clone();
        let inherited = GIT_VARIABLES
            .into_iter()
            .filter(|name| std::env::var_os(name).is_some());
        changes.extend(inherited.map(|name| (name.into(), None)));
        changes.extend(
            self.declared
                .clone()
                .into_iter()
                .map(|(name, value)| (name, Some(value))),
        );
        let own_flags = test.iter().flat_map(|test| &test.recipe.flags);
        let ours = [
            (
                "GPUBISECT_SUITE",
                Some(self.workspace.project.folder.to_string()),
            ),
            (
                "GPUBISECT_ROCM",
                toolchain.version.as_ref().map(ToString::to_string),
            ),
            (
                "GPUBISECT_COMMIT",
                configuration.innermost_commit().cloned(),
            ),
            ("GPUBISECT_VARIANT", configuration.variant.clone()),
            ("GPUBISECT_ARCH", configuration.arch.clone()),
            (
                "GPUBISECT_FLAGS",
                Some(self.flags.iter().chain(own_flags).join(" ")),
            ),
            // Without it, a bare hipcc silently builds for an arch of its own choosing.
            ("HCC_AMDGPU_TARGET", configuration.arch.clone()),
        ];
        changes
            .extend(ours.map(|(name, value)| (name.to_string(), Some(value.unwrap_or_default()))));
        for (name, value) in &self.axis_values {
            changes.insert(axis_variable(name), Some(value.clone()));
        }
        if let Some(test) = test {
            changes.extend(
                test.recipe
                    .env
                    .clone()
                    .into_iter()
                    .map(|(name, value)| (name, Some(value))),
            );
            changes.insert("GPUBISECT_TEST".into(), Some(test.name.clone()));
        }
        if !self.flags.is_empty() {
            for name in ["HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"] {
                let earlier = changes
                    .get(name)
                    .cloned()
                    .unwrap_or(std::env::var(name).ok());
                changes.insert(
                    name.into(),
                    Some(earlier.iter().chain(&self.flags).join(" ")),
                );
            }
        }
        changes
    }

    /// The folder in a tree where commands run.
    pub fn working_folder(&self, tree: &Tree) -> Utf8PathBuf {
        tree.checkout()
            .join(&self.workspace.source.below)
            .components()
            .collect()
    }

    /// A command in a tree, whose script is still to be filled in.
    pub fn launch_in(&self, tree: &Tree, role: Role, test: Option<&Test>) -> Launch {
        self.wrap_in(tree, role, test, self.environment_in(tree, role, test))
    }

    /// A variable that describes a login or a CI job keeps its value, wherever that leads.
    fn redirections(&self, role: Role) -> Redirections {
        let may_lead_to_source = |name: &str| name != "HOME" && affects_runs(name, self.suite());
        let variables = in_force(&self.environment(role, None), may_lead_to_source);
        self.workspace
            .source
            .redirections(&variables, &self.checkouts)
    }

    pub(super) fn apart<'b>(&'b self, tree: &'b Tree, role: Role) -> Apart<'b> {
        Apart {
            work: &self.workspace.home.work,
            tree,
            toolchain: self.active(role).map(|active| active.fingerprint.as_str()),
        }
    }

    /// How the environment of a command in a tree differs from this process's.
    pub(super) fn environment_in(
        &self,
        tree: &Tree,
        role: Role,
        test: Option<&Test>,
    ) -> EnvChanges {
        let mut changes = self.environment(role, test);
        let is_set_by_test =
            |name: &str| test.is_some_and(|test| test.recipe.env.contains_key(name));
        let redirections = match role {
            Role::Build => &self.build_redirections,
            Role::Host | Role::Gpu => &self.run_redirections,
        };
        for (name, value) in redirections.values_in(&tree.files()) {
            if !is_set_by_test(&name) {
                changes.insert(name, Some(value));
            }
        }
        for (name, value) in self.apart(tree, role).variables(&changes) {
            if !is_set_by_test(name) && !self.declared.contains_key(name) {
                changes.insert(name.into(), Some(value));
            }
        }
        for checkout in &self.checkouts {
            let place = tree.files().join(self.workspace.source.place_of(checkout));
            changes.insert(checkout.variable.clone(), Some(tidy(&place).into()));
        }
        changes.insert("GPUBISECT_SOURCE".into(), Some(tree.checkout().into()));
        // Git in a folder that is no checkout must not find a repository of the user's above it.
        changes.insert(
            "GIT_CEILING_DIRECTORIES".into(),
            Some(tree.folder.to_string()),
        );
        changes
    }

    /// A command in a tree, with an environment that [`Self::environment_in`] began.
    pub(super) fn wrap_in(
        &self,
        tree: &Tree,
        role: Role,
        test: Option<&Test>,
        env: EnvChanges,
    ) -> Launch {
        let mut launch = self.wrap(role, test, self.working_folder(tree), env);
        launch
            .wrapper
            .extend(self.apart(tree, role).wrapper(&launch.env));
        launch
    }

    /// A command in a folder of our own.
    pub fn launch_at(&self, folder: &Utf8Path, role: Role) -> Launch {
        self.wrap(role, None, folder.into(), self.environment(role, None))
    }

    /// The same, with a test's variables and its time limit.
    pub fn timed_launch_at(&self, folder: &Utf8Path, role: Role, test: &Test) -> Launch {
        self.wrap(
            role,
            Some(test),
            folder.into(),
            self.environment(role, Some(test)),
        )
    }

    /// The command that runs a test in a built tree.
    pub(super) fn test_launch(&self, tree: &Tree, test: &Test) -> Launch {
        let mut launch = self.launch_in(tree, Self::role_of(test), Some(test));
        match &test.recipe.action {
            Action::Run(command) | Action::Unframed(command) => launch.script = command.clone(),
            Action::Case(collection, case) => {
                let shell = frameworks::run_command(collection, case);
                launch.script = shell.script;
                launch.arguments = shell.arguments;
            }
            Action::Kernel(_) | Action::Build => {
                launch.script = r#"exec "$1""#.into();
                launch.arguments.extend(
                    self.kernel_key(test)
                        .map(|key| tree.output(&key).to_string()),
                );
            }
        }
        launch
    }

    /// Puts the launcher, the sandbox and the emulator in front of a command, in that order.
    pub(super) fn wrap(
        &self,
        role: Role,
        test: Option<&Test>,
        cwd: Utf8PathBuf,
        env: EnvChanges,
    ) -> Launch {
        let Workspace {
            home,
            project,
            source,
            options,
            ..
        } = &*self.workspace;
        let mut wrapper = Vec::new();
        let mut folders = vec![home.work.top(), &project.folder, &source.root];
        let emulation = if role == Role::Gpu {
            self.emulation.as_ref()
        } else {
            None
        };
        folders.extend(emulation.map(|emulation| emulation.prefix.as_path()));
        if let (Role::Gpu, Some(launcher)) = (role, &self.conditions.launcher) {
            wrapper.extend(
                [
                    "/bin/sh",
                    "-c",
                    &format!("{} \"$@\"", launcher.trim()),
                    "launcher",
                ]
                .map(String::from),
            );
        }
        if let Some(active) = self.active(role) {
            wrapper.extend(active.sandbox.wrapper(&cwd, &folders, &env));
        }
        wrapper.extend(
            emulation
                .iter()
                .flat_map(|emulation| emulation.wrapper.clone()),
        );
        let mut timeout = project.suite.build_timeout;
        let mut keep: Vec<String> = project
            .suite
            .signatures
            .iter()
            .map(|rule| rule.pattern.clone())
            .collect();
        keep.extend(options.pattern.clone());
        if let Some(test) = test
            && role != Role::Build
        {
            timeout = test.recipe.timeout * emulation.map_or(1.0, |_| Emulation::SLOWDOWN);
            keep.extend(
                test.recipe
                    .metrics
                    .values()
                    .map(|metric| metric.pattern.clone()),
            );
        }
        Launch {
            wrapper,
            cwd,
            env,
            timeout,
            keep,
            ..Launch::default()
        }
    }

    /// Turns a launch into a call of the toolchain's own hipcc, for the configuration's arch.
    pub fn hipcc(&self, launch: Launch, arguments: &[&str]) -> Launch {
        let program = self
            .builder
            .as_ref()
            .map_or("hipcc".into(), |active| active.hipcc.clone());
        let first = [
            program,
            format!("--offload-arch={}", self.configuration.arch_name()),
        ];
        let arguments = first
            .into_iter()
            .chain(arguments.iter().map(|word| word.to_string()))
            .collect();
        Launch {
            script: r#"exec "$@""#.into(),
            arguments,
            ..launch
        }
    }
}
