//! Getting an install ready, and the two ways to run under one outside a suite.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::{Event, Events, Home};
use crate::exec::{Launch, Worker, run_one, work_on};
use crate::model::{Error, OrUnfit, Result, digest, is_nvidia};
use crate::os::files::remove;
use crate::os::files::resolved;
use crate::os::{guard, helper, lock};
use crate::rocm::{self, Active, Install, Installs, Place};

const FETCH_TIMEOUT: f64 = 24.0 * 3600.0;

impl Home {
    /// Activates an install for an arch, fetching it first if need be.
    pub fn activate(
        &self,
        install: &Install,
        installs: &Installs,
        arch: &str,
        events: Events,
    ) -> Result<Active> {
        self.fetch(install, events)?;
        let active = install.activate(&installs.all)?;
        if is_nvidia(arch) { active.for_nvidia(&install.name, &self.work.join("nvidia")) } else { Ok(active) }
    }

    pub fn fetch(&self, install: &Install, events: Events) -> Result<()> {
        let (Some(script), Some((target, marker))) = (&install.fetch, install.missing()) else {
            return Ok(());
        };
        let _lock = lock::wait(&self.rocm.join(".fetched").join(digest(&target) + ".lock"), || ())?;
        if install.missing().is_none() {
            return Ok(());
        }
        events(Event::Note(format!("fetching ROCm {}", install.name)));
        let is_ours = matches!(install.place, Place::Fetched(_));
        if is_ours {
            remove(&target)?;
            std::fs::create_dir_all(&target).or_unfit("create", &target)?;
        }
        let values = [
            ("GPUBISECT_ROCM", install.version.to_string()),
            ("GPUBISECT_PREFIX", target.display().to_string()),
        ];
        let env = values.into_iter().map(|(name, value)| (name.to_string(), Some(value))).collect();
        let report = run_one(&Launch {
            script: script.clone(),
            cwd: install.folder.clone(),
            env,
            timeout: FETCH_TIMEOUT,
            ..Launch::default()
        })?;
        if !report.succeeded() || !target.exists() {
            return Err(Error::unfit(format!("ROCm {}: its fetch failed", install.name)).detail(report.log));
        }
        if is_ours { std::fs::write(&marker, "").or_unfit("write", &marker) } else { Ok(()) }
    }

    /// Becomes a command under an install. It returns only if that fails.
    pub fn exec(
        &self,
        install: &Install,
        installs: &Installs,
        arch: &str,
        words: &[String],
        events: Events,
    ) -> Result<()> {
        let (mut active, here) = (self.activate(install, installs, arch, events)?, resolved(Path::new("."))?);
        let values = [
            ("GPUBISECT_ROCM", install.version.as_str()),
            ("GPUBISECT_ARCH", arch),
            ("HCC_AMDGPU_TARGET", arch),
        ];
        active.env.extend(values.map(|(name, value)| (name.to_string(), Some(value.to_string()))));
        let set = active.env.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name.as_str());
        let words = [&active.sandbox.wrapper(&here, &[&here], set), words].concat();
        let mut command = Command::new(&words[0]);
        helper::change_env(&mut command, &active.env);
        guard::finish();
        Err(Error::input(format!("cannot run {}: {}", words[0], command.args(&words[1..]).exec())))
    }

    /// Removes an install that `rocm install` or a `fetch` brought, and no other.
    pub fn uninstall(&self, install: &Install) -> Result<()> {
        match (&install.place, install.missing()) {
            (Place::Root(root), _) if root.parent() == Some(&self.rocm) => rocm::debian::remove(root),
            (Place::Fetched(folder), None) => rocm::debian::remove(folder),
            _ => Err(Error::input(format!(
                "gpubisect did not put ROCm {} in {}, so it leaves it alone",
                install.name,
                install.location()
            ))),
        }
    }
}

/// The life of a worker that Slurm started.
pub fn work_as_batch_job(folder: &Path) -> Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let granted = std::env::var("SLURM_CPUS_ON_NODE").ok().and_then(|count| count.parse().ok());
    work_on(folder, &Worker::new(rocm::machine(), granted.unwrap_or(cores).min(cores)))
}
