//! Prepares each configuration once: it activates the toolchains, sets up the emulator and the shim, and works
//! out the keys.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::activation::Activation;
use super::earlier_builds::EarlierBuilds;
use super::environment::Environment;
use super::keys::Keys;
use super::prepared::{Frame, Prepared, PreparedShim};
use super::role::Role;
use super::{branch, emulation, ingredients, run_rules};
use crate::model::{Conditions, Configuration, Result, is_nvidia};
use crate::rocm::Active;
use crate::toolchain::Toolchains;
use crate::toolchain::shim::{Rules, Shim};
use crate::workspace::Workspace;
use crate::workspace::variables::{in_force, is_recorded};

pub struct Preparer<'a> {
    workspace: Rc<Workspace<'a>>,
    toolchains: Rc<Toolchains<'a>>,
    known: RefCell<HashMap<Configuration, Rc<Prepared>>>,
}

impl<'a> Preparer<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>, toolchains: Rc<Toolchains<'a>>) -> Self {
        Self {
            workspace,
            toolchains,
            known: RefCell::default(),
        }
    }

    pub fn prepare(&self, configuration: &Configuration) -> Result<Rc<Prepared>> {
        if let Some(known) = self.known.borrow().get(configuration) {
            return Ok(known.clone());
        }
        let mut prepared = self.activate(configuration)?;
        // Each of these parts is made from those before it.
        if configuration.is_emulated() {
            emulation::set_up(&mut prepared, &self.toolchains)?;
        }
        run_rules::set_up(&prepared)?;
        prepared.shim = self.set_up_shim(&prepared)?;
        prepared.keys = ingredients::keys_of(&self.workspace, &prepared, &self.toolchains)?;
        let prepared = Rc::new(prepared);
        let mut known = self.known.borrow_mut();
        known.insert(configuration.clone(), prepared.clone());
        Ok(prepared)
    }

    /// Prepares a configuration as far as it takes to run a command under its toolchains.
    fn activate(&self, configuration: &Configuration) -> Result<Prepared> {
        let workspace = &*self.workspace;
        let activation = Activation::of(configuration, workspace, &self.toolchains)?;
        let axis_values = workspace.axes.values_in(configuration)?;
        let checkouts = workspace.axes.checkouts(configuration)?;
        let environment = Environment::of(
            configuration,
            workspace,
            &activation,
            &axis_values,
            &checkouts,
        )?;
        let builder = activation.builder.as_ref();
        let conditions = Conditions {
            fingerprint: builder.map(|active| active.fingerprint.clone()),
            provenance: builder.and_then(Active::provenance),
            environment: in_force(&environment.changes(Role::Gpu, None), is_recorded),
            launcher: self.launcher_of(configuration),
            axis_orders: workspace.axes.orders(),
            branch_place: branch::place_of(workspace, configuration)?,
            ..workspace.dispatcher.local_conditions()
        };
        Ok(Prepared {
            configuration: configuration.clone(),
            builder: activation.builder,
            runner: activation.runner,
            may_reach_gpu: workspace.dispatcher.may_reach_gpu() || conditions.launcher.is_some(),
            conditions,
            axis_values,
            checkouts,
            environment,
            frame: self.frame(),
            emulation: None,
            shim: None,
            keys: Keys::default(),
        })
    }

    /// The launcher of a configuration's GPU tests. An install's own comes before the general one,
    /// and the emulator needs none.
    fn launcher_of(&self, configuration: &Configuration) -> Option<String> {
        if configuration.is_emulated() {
            return None;
        }
        let install = self
            .toolchains
            .install_of(configuration.running_toolchain());
        let installs = install.and_then(|install| install.launcher.clone());
        installs.or(self.workspace.dispatcher.launcher.clone())
    }

    fn frame(&self) -> Frame {
        let workspace = &self.workspace;
        let project = &workspace.project;
        let signatures = project.suite.signatures.iter();
        let mut patterns: Vec<String> = signatures.map(|rule| rule.pattern.clone()).collect();
        patterns.extend(workspace.options.pattern.clone());
        Frame {
            work: workspace.home.work.clone(),
            users_folders: vec![project.folder.clone(), workspace.source.root.clone()],
            working_folder: workspace.source.below.clone(),
            build_timeout: project.suite.build_timeout,
            patterns,
        }
    }

    /// Whether compiles should go through ccache, if the install has it. Under a mix each header must be seen
    /// to be read, and a build whose time is measured must really compile.
    fn wants_cache(&self, prepared: &Prepared) -> bool {
        let workspace = &self.workspace;
        let variables = prepared.environment.changes(Role::Build, None);
        workspace.site.compiler_cache != Some(false)
            && in_force(&variables, |name| name == "CCACHE_DISABLE").is_empty()
            && prepared.configuration.toolchain.overlays.is_empty()
            && !workspace.options.times_builds
            && workspace.project.suite.build.is_some()
    }

    /// Sets up the compiler shim. `None` where it has nothing to do, or the install has no clang to
    /// stand in for.
    fn set_up_shim(&self, prepared: &Prepared) -> Result<Option<PreparedShim>> {
        let configuration = &prepared.configuration;
        let mut rules = Rules {
            last_flags: &prepared.environment.flags,
            units: configuration.units.as_ref(),
            caches: self.wants_cache(prepared),
        };
        if rules.are_empty() || is_nvidia(configuration.arch_name()) {
            return Ok(None);
        }
        let Some(install) = &prepared.builder else {
            return Ok(None);
        };
        let Some(clang) = self.toolchains.clang(install) else {
            return Ok(None);
        };
        rules.caches &= clang.has_ccache;
        if rules.are_empty() {
            return Ok(None);
        }
        let earlier = EarlierBuilds::of(configuration);
        let keys_of =
            |build: Configuration| self.prepare(&build).map(|prepared| prepared.keys.clone());
        Ok(Some(PreparedShim {
            shim: Shim::set_up(&prepared.frame.work, install, &clang, &rules)?,
            same_toolchains_keys: earlier.same_toolchains.map(keys_of).transpose()?,
            lenders_keys: earlier.lenders.map(keys_of).transpose()?,
        }))
    }

    /// Tells a user who has no compiler cache what that costs in a search over commits.
    pub fn note_lack_of_compiler_cache(&self, configuration: &Configuration) {
        if let Ok(prepared) = self.prepare(configuration)
            && let Some(install) = &prepared.builder
            && self.wants_cache(&prepared)
            && let Some(clang) = self.toolchains.clang(install)
            && !clang.has_ccache
        {
            let cure = if install.is_root() {
                "`gpubisect rocm install VERSION --with ccache` adds it"
            } else {
                "install it"
            };
            self.workspace.note(format!(
                "without ccache, every clean build compiles every unit, and not only those that changed; {cure}"
            ));
        }
    }
}
