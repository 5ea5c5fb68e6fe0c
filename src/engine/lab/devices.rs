//! The device probe, which each install compiles for itself, and the arch to build for.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::stand::Role;
use super::{Config, Lab, Stand};
use crate::engine::built_in::probe_source;
use crate::exec::{Launch, run_one};
use crate::model::{Device, Error, ErrorKind, OrUnfit, Result, USUAL_ARCH, base_arch, digest};
use crate::os::files::publish;

const PROBE_TIMEOUT: f64 = 120.0;

impl Lab<'_> {
    /// The archs for which Slurm has a constraint.
    pub fn queue_archs(&self) -> Vec<String> {
        self.slurm.iter().flat_map(|slurm| slurm.settings.constraints.keys().cloned()).collect()
    }

    /// The arch of the first GPU that `install` can use.
    pub fn usual_arch(&mut self, install: Option<&str>) -> Result<String> {
        if let Some(arch) = self.queue_archs().into_iter().next() {
            return Ok(arch);
        }
        let seen = self.machine().archs.first().filter(|_| self.slurm.is_none()).cloned();
        let guess = seen.clone().unwrap_or(USUAL_ARCH.into());
        let Some(install) = install
            .filter(|name| self.installs.named(name).is_some_and(|install| install.missing().is_none()))
        else {
            return Ok(guess);
        };
        let config = Config {
            install: Some(install.into()),
            runtime: None,
            commit: self.source.head.clone(),
            arch: guess.clone(),
            variant: None,
        };
        let probed = if self.slurm.is_some() { Ok(Vec::new()) } else { self.devices(&config) };
        match probed {
            Ok(devices) if !devices.is_empty() => return Ok(base_arch(&devices[0].arch).to_string()),
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            _ if seen.is_none() => {
                self.note(format!("no GPU found here: building for {USUAL_ARCH} (--arch names another)"))
            }
            _ => {}
        }
        Ok(guess)
    }

    /// The GPUs that work under a configuration. With no GPU and no launcher, nothing is run.
    pub fn devices(&mut self, config: &Config) -> Result<Vec<Device>> {
        let stand = self.stand(config)?;
        let Some(probe) = self.probe(&stand)? else { return Ok(Vec::new()) };
        self.worker
            .devices(&probe)
            .map_err(|log| Error::unfit("the device probe found no working GPU").detail(log))
    }

    pub(super) fn probe(&mut self, stand: &Stand) -> Result<Option<Launch>> {
        let is_wanted =
            self.slurm.is_some() || stand.context.launcher.is_some() || !self.machine().archs.is_empty();
        let Some(runner) = stand.runner.as_ref().filter(|_| is_wanted) else { return Ok(None) };
        let key = digest(&(
            &runner.fingerprint,
            &stand.context.launcher,
            &stand.config.arch,
            &stand.config.variant,
        ));
        if !self.probes.contains_key(&key) {
            let beside_us = crate::os::files::own_program()
                .map(|own| own.with_file_name("gpubisect-probe"))
                .ok()
                .filter(|path| path.exists());
            let program = match self.compile_probe(stand) {
                Ok(program) => Some(program),
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(_) if beside_us.is_some() => beside_us,
                Err(error) => {
                    self.warn(format!(
                        "{error}, so its GPUs are neither chosen nor checked; see `gpubisect doctor`"
                    ));
                    None
                }
            };
            self.probes.insert(key.clone(), program.map(|program| self.probe_launch(stand, &program)));
        }
        Ok(self.probes[&key].clone())
    }

    fn probe_launch(&self, stand: &Stand, program: &Utf8Path) -> Launch {
        let mut launch = self.launch(stand, Role::Gpu, None, (&self.home.work, self.home.work.clone()));
        launch.env.remove("GPUBISECT_COMMIT");
        Launch {
            script: r#"exec "$1""#.into(),
            arguments: vec![program.to_string()],
            timeout: PROBE_TIMEOUT,
            ..launch
        }
    }

    pub fn compile_probe(&mut self, stand: &Stand) -> Result<Utf8PathBuf> {
        let install = stand.config.runtime.clone().or(stand.config.install.clone());
        let plain = self.stand(&Config { install, runtime: None, variant: None, ..stand.config.clone() })?;
        let program =
            self.home.work.join("probes").join(digest(&(&plain.context.fingerprint, probe_source())));
        publish(&program, |draft| {
            let folder = draft.parent().unwrap_or(draft);
            fs::write(folder.join("probe.hip"), probe_source()).or_unfit("write in", folder)?;
            let launch = self.launch(&plain, Role::Build, None, (folder, folder.into()));
            let report = run_one(&self.hipcc(&plain, launch, &["probe.hip", "-o", draft.as_str()]))?;
            if !report.succeeded() || !draft.exists() {
                let name = plain.config.install.as_deref().unwrap_or("");
                return Err(
                    Error::unfit(format!("ROCm {name} cannot compile the device probe")).detail(report.log)
                );
            }
            Ok(())
        })?;
        Ok(program)
    }
}
