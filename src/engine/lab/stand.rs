//! A configuration made concrete: its environment, its commands, and the keys that say when a
//! build or a stored result still applies.

use std::collections::BTreeMap;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::variables::{OF_BUILDS, OF_RUNS, in_force, is_listed, is_recorded};
use super::{Config, Lab};
use crate::engine::cache::Tree;
use crate::engine::source::commands;
use crate::exec::Launch;
use crate::model::{Context, EnvChanges, Result, Test, digest, is_nvidia, short_key};
use crate::rocm::{Active, Install};
use crate::vcs::GIT_VARIABLES;

pub struct Stand {
    pub config: Config,
    pub context: Context,
    pub builder: Option<Active>,
    pub runner: Option<Active>,
    /// What is set whichever install is active.
    env: BTreeMap<String, String>,
    flags: Vec<String>,
    /// Over all that affects a build, apart from the source.
    tools: String,
    /// Over what is laid on the commit.
    overlay: String,
    /// Over all that affects a run, apart from the build and the test.
    surroundings: String,
}

/// Which install a command runs under, and whether through the launcher.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Build,
    Host,
    Gpu,
}

impl Stand {
    fn changes(&self, active: Option<&Active>, test: Option<&Test>) -> EnvChanges {
        let mut changes = active.map(|active| active.env.clone()).unwrap_or_default();
        changes.extend(
            GIT_VARIABLES
                .into_iter()
                .filter(|name| std::env::var_os(name).is_some())
                .map(|name| (name.into(), None)),
        );
        let own = test.iter().flat_map(|test| &test.recipe.env);
        changes.extend(self.env.iter().chain(own).map(|(name, value)| (name.clone(), Some(value.clone()))));
        let own_flags = test.iter().flat_map(|test| &test.recipe.flags);
        let all = self.flags.iter().chain(own_flags).map(String::as_str).collect::<Vec<_>>();
        changes.insert("GPUBISECT_FLAGS".into(), Some(all.join(" ")));
        for name in ["HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"]
            .into_iter()
            .filter(|_| !self.flags.is_empty())
        {
            let earlier = changes.get(name).cloned().unwrap_or(std::env::var(name).ok());
            changes.insert(
                name.into(),
                Some(earlier.iter().chain(&self.flags).map(String::as_str).collect::<Vec<_>>().join(" ")),
            );
        }
        changes.extend(test.map(|test| ("GPUBISECT_TEST".into(), Some(test.name.clone()))));
        changes
    }
}

impl Lab<'_> {
    fn install(&self, name: &str) -> Result<Install> {
        self.installs.named(name).cloned().ok_or_else(|| self.installs.no_match(name))
    }

    /// Activates an install for an arch, fetching it first if need be.
    fn active(&mut self, name: &str, arch: &str) -> Result<Active> {
        let key = (name.to_string(), is_nvidia(arch));
        if !self.actives.contains_key(&key) {
            let install = self.install(name)?;
            let mut active = self.home.activate(&install, &self.installs, arch, self.events);
            match &mut active {
                Ok(active) => self.secrets.learn(&active.env),
                Err(error) => error.details.iter_mut().for_each(|line| self.secrets.hide(line)),
            }
            self.actives.insert(key.clone(), active);
        }
        self.actives[&key].clone()
    }

    /// What is known of a configuration without activating it.
    pub(super) fn context(&self, config: &Config) -> Context {
        Context {
            rocm: config.install.clone(),
            rocm_version: config
                .install
                .as_ref()
                .and_then(|name| Some(self.installs.named(name)?.version.clone())),
            runtime: config.runtime.clone(),
            commit: config.commit.clone().or(self.source.head.clone()),
            arch: Some(config.arch.clone()),
            variant: config.variant.clone(),
            host: Some(self.machine().host.clone()),
            ..Context::default()
        }
    }

    pub fn stand(&mut self, config: &Config) -> Result<Rc<Stand>> {
        if let Some(stand) = self.stands.get(config) {
            return Ok(stand.clone());
        }
        let runs_on = config.runtime.as_ref().or(config.install.as_ref());
        let builder = config.install.as_ref().map(|name| self.active(name, &config.arch)).transpose()?;
        let runner = runs_on.map(|name| self.active(name, &config.arch)).transpose()?;
        let suite = &self.project.suite;
        let variant = config.variant.as_ref().map(|name| suite.variant(name)).transpose()?;
        let (layer, dirty) = self.source.layer(config.commit.as_deref())?;
        let own_launcher = runs_on.and_then(|name| self.installs.named(name)?.launcher.clone());
        let context = Context {
            fingerprint: builder.as_ref().map(|active| active.fingerprint.clone()),
            launcher: own_launcher.or(self.options.launcher.clone()),
            dirty,
            ..self.context(config)
        };
        let mut env = suite.env.clone();
        env.extend(variant.iter().flat_map(|variant| variant.env.clone()));
        let declared = digest(&env);
        let values = [
            ("GPUBISECT_SUITE", Some(self.project.folder.to_string())),
            ("GPUBISECT_ROCM", context.rocm_version.as_ref().map(ToString::to_string)),
            ("GPUBISECT_COMMIT", context.commit.clone()),
            ("GPUBISECT_VARIANT", config.variant.clone()),
            ("GPUBISECT_ARCH", Some(config.arch.clone())),
            // Without it, a bare hipcc silently builds for an arch of its own choosing.
            ("HCC_AMDGPU_TARGET", Some(config.arch.clone())),
        ];
        env.extend(values.map(|(name, value)| (name.to_string(), value.unwrap_or_default())));
        let mut stand = Stand {
            flags: suite
                .flags
                .iter()
                .chain(variant.iter().flat_map(|variant| &variant.flags))
                .cloned()
                .collect(),
            overlay: self.source.overlay(layer),
            config: config.clone(),
            context,
            builder,
            runner,
            env,
            tools: String::new(),
            surroundings: String::new(),
        };
        let named =
            self.source.scan(suite.build.iter().map(|command| format!("{command}\nMakefile CMakeLists.txt")));
        let is_tool = |name: &str| {
            is_listed(OF_BUILDS, name) || (named.variables.contains(name) && !name.starts_with("GPUBISECT_"))
        };
        let tools = in_force(&stand.changes(stand.builder.as_ref(), None), is_tool);
        let install = config.install.as_ref().and_then(|name| self.installs.named(name));
        let install = install.map(|install| {
            (&stand.context.fingerprint, &install.version, &install.modules, &install.setup, &install.env)
        });
        let commands = (&suite.build, self.source.stamp(&named), &self.source.below, &stand.flags);
        stand.tools = digest(&(install, &config.arch, &config.variant, declared, tools, commands));
        let running = stand.changes(stand.runner.as_ref(), None);
        stand.context.environment = in_force(&running, is_recorded);
        let runtime = stand.runner.as_ref().map(|active| &active.fingerprint);
        let place = (
            &stand.context.launcher,
            self.slurm.is_some(),
            self.slurm.is_none().then_some(&self.machine().archs),
        );
        stand.surroundings = digest(&(
            runtime,
            in_force(&running, |name| is_listed(OF_RUNS, name)),
            place,
            &suite.signatures,
            &suite.allow_libraries,
        ));
        let stand = Rc::new(stand);
        self.stands.insert(config.clone(), stand.clone());
        Ok(stand)
    }

    /// A key over what some commands name: files outside the checkout, and variables.
    pub(super) fn inputs(&self, commands: impl IntoIterator<Item = String>) -> String {
        let key = |commands: &Vec<String>| {
            let named = self.source.scan(commands.clone());
            let lasting = named.variables.iter().filter(|name| !name.starts_with("GPUBISECT_"));
            let values: Vec<_> = lasting.map(|name| (name, std::env::var(name).ok())).collect();
            digest(&(self.source.stamp(&named), values))
        };
        self.inputs.borrow_mut().entry(Vec::from_iter(commands)).or_insert_with_key(key).clone()
    }

    /// Where a test is built. With no shared build, a test's own build has a checkout to itself.
    pub fn tree(&self, stand: &Stand, test: Option<&Test>) -> Tree {
        let suite = &self.project.suite;
        let own = test.filter(|_| suite.build.is_none()).and_then(|test| self.own_build_key(test));
        let wanted = digest(&(&stand.context.commit, &stand.overlay));
        let source = if suite.incremental && self.source.repo.is_some() {
            digest(&self.source.root)
        } else {
            wanted.clone()
        };
        Tree {
            folder: self.home.work.join("builds").join(digest(&(
                &stand.tools,
                own,
                source,
                self.source.repo.as_ref().map(|repo| &repo.root),
            ))),
            wanted,
        }
    }

    pub(super) fn own_build_key(&self, test: &Test) -> Option<String> {
        let (recipe, command) = (&test.recipe, test.recipe.build.as_ref()?);
        Some(digest(&(command, &test.name, &recipe.env, &recipe.flags, self.inputs([command.clone()]))))
    }

    /// Stored attempts of a test count as evidence while this stays the same.
    pub fn basis(&self, stand: &Stand, name: &str) -> i64 {
        let tests = self.project.suite.described(name);
        let essentials = |test: &Test| {
            digest(&(&test.recipe, &test.rocm, &test.unsupported, self.inputs(commands(&test.recipe))))
        };
        short_key(&(
            &stand.tools,
            &stand.overlay,
            &stand.surroundings,
            tests.iter().map(essentials).collect::<Vec<_>>(),
        ))
    }

    pub fn workplace(&self, tree: &Tree) -> Utf8PathBuf {
        tree.checkout().join(&self.source.below).components().collect()
    }

    /// A command in `cwd`, under the stand's install.
    pub fn launch(
        &self,
        stand: &Stand,
        role: Role,
        test: Option<&Test>,
        (checkout, cwd): (&Utf8Path, Utf8PathBuf),
    ) -> Launch {
        let active = if role == Role::Build { &stand.builder } else { &stand.runner }.as_ref();
        let mut env = stand.changes(active, test);
        if let Some(runtime) = stand.config.runtime.as_ref().filter(|_| role != Role::Build) {
            let version = self.installs.named(runtime).map(|install| install.version.to_string());
            env.insert("GPUBISECT_ROCM".into(), version);
        }
        env.insert("GPUBISECT_SOURCE".into(), Some(checkout.to_string()));
        let mut wrapper = Vec::new();
        if let Some(launcher) = stand.context.launcher.as_ref().filter(|_| role == Role::Gpu) {
            wrapper = ["/bin/sh", "-c", &format!("{} \"$@\"", launcher.trim()), "launcher"]
                .map(String::from)
                .to_vec();
        }
        let folders = [self.home.work.as_path(), &self.project.folder, &self.source.root];
        let set = env.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name.as_str());
        wrapper.extend(active.map(|active| active.sandbox.wrapper(&cwd, &folders, set)).unwrap_or_default());
        let timeout = test
            .filter(|_| role != Role::Build)
            .map_or(self.project.suite.build_timeout, |test| test.recipe.timeout);
        Launch { wrapper, cwd, env, timeout, ..Launch::default() }
    }

    pub(super) fn launch_in(&self, stand: &Stand, role: Role, test: Option<&Test>, tree: &Tree) -> Launch {
        self.launch(stand, role, test, (&tree.checkout(), self.workplace(tree)))
    }
}
