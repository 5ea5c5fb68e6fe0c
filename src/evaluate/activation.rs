//! Puts a configuration's installs together with the modules, the image and the Python packages that its axes choose.

use std::rc::Rc;

use super::role::Role;
use crate::model::{Configuration, EnvChanges, Error, Result};
use crate::packages::PythonEnvironment;
use crate::project::secrets::learn_from_changes;
use crate::rocm::{Active, ModuleSystem};
use crate::toolchain::Toolchains;
use crate::workspace::Workspace;

/// What a configuration's commands run under.
pub struct Activation {
    /// The toolchain that builds. It is `None` where there is no ROCm.
    pub builder: Option<Active>,
    /// The toolchain that runs the tests.
    pub runner: Option<Active>,
    /// What the axes' modules change where there is no ROCm.
    pub env_without_rocm: EnvChanges,
    pub python: Option<Rc<PythonEnvironment>>,
}

impl Activation {
    pub fn of(
        configuration: &Configuration,
        workspace: &Workspace,
        toolchains: &Toolchains,
    ) -> Result<Self> {
        workspace.axes.check_toolchain(&configuration.toolchain)?;
        let effect = workspace.axes.effect(configuration)?;
        let arch = configuration.arch_name();
        let mut activation = Self {
            builder: toolchains.activate(&configuration.toolchain, arch)?,
            runner: toolchains.activate(configuration.running_toolchain(), arch)?,
            env_without_rocm: EnvChanges::new(),
            python: workspace
                .axes
                .python_environment(configuration)?
                .map(Rc::new),
        };
        let builder = activation.builder.as_ref();
        if activation.python.is_some() && builder.is_some_and(Active::is_sandboxed) {
            return Err(
                Error::input("Python's packages cannot be used in a root or an image")
                    .hint("name a ROCm that is a folder or a module of this machine, or none"),
            );
        }
        let work = workspace.home.work.top();
        if let Some(image) = &effect.image {
            Active::of_image(image.engine, &image.name).check_image_starts(work)?;
            // The check may have pulled the image. It is activated again, since only an image that is here
            // has a fingerprint.
            activation.builder = Some(Active::of_image(image.engine, &image.name));
            activation.runner = activation.builder.clone();
        } else if let Some(install) = &activation.builder {
            install.check_image_starts(work)?;
        }
        if !effect.modules.is_empty() {
            activation.load(&effect.modules)?;
        }
        Ok(activation)
    }

    /// How the environment of a command in this role differs from this process's.
    pub fn env(&self, role: Role) -> &EnvChanges {
        let active = role.choose(&self.builder, &self.runner);
        active
            .as_ref()
            .map_or(&self.env_without_rocm, |active| &active.env)
    }

    /// Loads some modules on top of each toolchain's environment.
    fn load(&mut self, modules: &[String]) -> Result<()> {
        let system = ModuleSystem::require()?;
        let load_after = |changes: &EnvChanges| {
            let loaded = system.load_after(changes, modules)?;
            learn_from_changes(&loaded);
            Ok::<_, Error>(loaded)
        };
        if self.builder.is_none() {
            self.env_without_rocm = load_after(&EnvChanges::new())?;
        }
        for active in [&mut self.builder, &mut self.runner].into_iter().flatten() {
            // The modules would load without an error there, and then have no effect.
            if active.is_sandboxed() {
                return Err(Error::input(format!(
                    "the modules {} cannot be used in a root or an image",
                    modules.join(" ")
                ))
                .hint("name a ROCm that is a folder or a module of this machine"));
            }
            active.env = load_after(&active.env)?;
        }
        Ok(())
    }
}
