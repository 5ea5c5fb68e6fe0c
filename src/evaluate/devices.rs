//! The device probe, which each install compiles for itself, and which lists the GPUs that work under it.

use std::collections::HashMap;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::order::Assignment;
use super::prepared::{Prepared, Role};
use crate::exec::{Launch, run_one};
use crate::model::{Configuration, Device, Error, ErrorKind, Platform, Result, digest};
use crate::os::files::{own_program, write};
use crate::project::built_in::support_file;
use crate::toolchain::Toolchains;
use crate::workdir::{Shelf, publish};
use crate::workspace::Workspace;

const PROBE_TIMEOUT: f64 = 120.0;

pub struct Devices<'a> {
    workspace: Rc<Workspace<'a>>,
    /// `None` where the probe could not be compiled.
    probes: HashMap<String, Option<Launch>>,
}

impl<'a> Devices<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>) -> Self {
        Self {
            workspace,
            probes: HashMap::new(),
        }
    }

    /// The GPUs that work under a configuration. With no GPU, launcher or emulator, nothing is run.
    pub fn list(
        &mut self,
        prepared: &Prepared<'a>,
        toolchains: &Toolchains,
    ) -> Result<Vec<Device>> {
        let Some(probe) = self.probe(prepared, toolchains)? else {
            return Ok(Vec::new());
        };
        let found = self.workspace.dispatcher.worker.devices(&probe);
        found.map_err(|log| Error::unfit("the device probe found no working GPU").detail(log))
    }

    /// The probe, if any of an assignment's tests may use a GPU.
    pub fn probe_for(
        &mut self,
        assignment: &Assignment<'a>,
        toolchains: &Toolchains,
    ) -> Result<Option<Launch>> {
        if assignment
            .open_tests()
            .any(|test| Prepared::role_of(test) == Role::Gpu)
        {
            self.probe(&assignment.prepared, toolchains)
        } else {
            Ok(None)
        }
    }

    fn probe(
        &mut self,
        prepared: &Prepared<'a>,
        toolchains: &Toolchains,
    ) -> Result<Option<Launch>> {
        let configuration = &prepared.configuration;
        let launcher = &prepared.conditions.launcher;
        let may_have_gpu = prepared.may_reach_gpu() || configuration.is_emulated();
        let (true, Some(runner)) = (may_have_gpu, &prepared.runner) else {
            return Ok(None);
        };
        let key = digest(&(
            &runner.fingerprint,
            launcher,
            &configuration.arch,
            &configuration.variant,
            configuration.platform,
        ));
        if !self.probes.contains_key(&key) {
            let beside_us = own_program()
                .ok()
                .map(|own| own.with_file_name("gpubisect-probe"))
                .filter(|path| path.exists());
            let program = match self.compile(configuration, toolchains) {
                Ok(program) => Some(program),
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(_) if beside_us.is_some() => beside_us,
                Err(error) => {
                    self.workspace.warn(format!(
                        "{error}, so its GPUs are neither chosen nor checked; see `gpubisect doctor`"
                    ));
                    None
                }
            };
            self.probes.insert(
                key.clone(),
                program.map(|program| self.launch(prepared, &program)),
            );
        }
        Ok(self.probes[&key].clone())
    }

    fn launch(&self, prepared: &Prepared, program: &Utf8Path) -> Launch {
        let mut launch = prepared.launch_at(self.workspace.home.work.top(), Role::Gpu);
        // The worker runs a probe once for all the jobs whose probes are equal.
        launch.env.remove("GPUBISECT_COMMIT");
        Launch {
            script: r#"exec "$1""#.into(),
            arguments: vec![program.to_string()],
            timeout: PROBE_TIMEOUT,
            ..launch
        }
    }

    /// Compiles the probe with the toolchain that runs a configuration, and none of its variant's flags.
    pub fn compile(
        &self,
        configuration: &Configuration,
        toolchains: &Toolchains,
    ) -> Result<Utf8PathBuf> {
        let toolchain = configuration.running_toolchain().clone();
        let plain = Configuration {
            toolchain,
            runtime: None,
            variant: None,
            units: None,
            platform: Platform::Gpu,
            ..configuration.clone()
        };
        let plain = Prepared::new(self.workspace.clone(), toolchains, &plain)?;
        let source = support_file("probe.hip");
        let program = self
            .workspace
            .home
            .work
            .shelf(Shelf::Probes)
            .join(digest(&(&plain.conditions.fingerprint, source)));
        publish(&program, |draft| {
            let folder = draft.parent().unwrap_or(draft);
            write(&folder.join("probe.hip"), source)?;
            let report = run_one(&plain.hipcc(
                plain.launch_at(folder, Role::Build),
                &["probe.hip", "-o", draft.as_str()],
            ))?;
            if report.succeeded() && draft.exists() {
                return Ok(());
            }
            let toolchain = &plain.configuration.toolchain;
            Err(
                Error::unfit(format!("ROCm {toolchain} cannot compile the device probe"))
                    .detail(report.log),
            )
        })?;
        Ok(program)
    }
}
