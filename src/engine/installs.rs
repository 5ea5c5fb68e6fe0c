//! Installs outside a suite: bringing them here, activating them, and removing them.

use std::os::unix::process::CommandExt;
use std::process::Command;

use camino::Utf8Path;

use super::{Event, Events, Home};
use crate::exec::{Launch, run_one};
use crate::model::{Error, OrUnfit, Result, USUAL_ARCH, Version, digest, is_nvidia};
use crate::os::files::{current_folder, remove};
use crate::os::{guard, helper, lock};
use crate::rocm::{self, Active, Install, Installs, Location, debian};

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

    fn fetch(&self, install: &Install, events: Events) -> Result<()> {
        let (Some(script), Some((target, marker))) = (&install.fetch, install.missing()) else {
            return Ok(());
        };
        let _lock = lock::wait(&self.rocm.join(".fetched").join(digest(&target) + ".lock"), || ())?;
        if install.missing().is_none() {
            return Ok(());
        }
        events(Event::Note(format!("fetching ROCm {}", install.name)));
        let is_ours = matches!(install.location, Location::Fetched(_));
        if is_ours {
            remove(&target)?;
            std::fs::create_dir_all(&target).or_unfit("create", &target)?;
        }
        let values =
            [("GPUBISECT_ROCM", install.version.to_string()), ("GPUBISECT_PREFIX", target.to_string())];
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

    /// Brings each release here, by its declared `fetch` or else from Debian, and gives its place.
    pub fn install(
        &self,
        versions: &[Version],
        installs: &Installs,
        (mirror, packages): (Option<&str>, &[String]),
        events: Events,
    ) -> Result<Vec<(Version, String)>> {
        guard::catch_signals();
        let (mut archive, mut done, unpacked) = (None, Vec::new(), rocm::in_folder(&self.rocm));
        for wanted in versions {
            let declared =
                installs.matching(wanted.as_str()).into_iter().rfind(|install| install.fetch.is_some());
            let is_enough = |install: &&Install| {
                install.version.matches(wanted)
                    && debian::has_packages(Utf8Path::new(&install.address()), packages)
            };
            if let Some(install) = declared.or(unpacked.iter().rfind(is_enough)) {
                self.fetch(install, events)?;
                done.push((install.version.clone(), install.address()));
                continue;
            }
            let archive = match &mut archive {
                Some(archive) => archive,
                None => archive.insert(debian::Archive::open(mirror)?),
            };
            let offer = archive.offer(wanted)?;
            events(Event::Note(format!(
                "unpacking ROCm {} from Debian {}, which takes about a minute",
                offer.version, offer.suite
            )));
            let root = archive.unpack(&offer, packages, &self.rocm)?;
            done.push((offer.version, root.to_string()));
        }
        Ok(done)
    }

    /// Becomes a command under an install. It returns only if that fails.
    pub fn exec(
        &self,
        install: &Install,
        installs: &Installs,
        arch: Option<String>,
        words: &[String],
        events: Events,
    ) -> Result<()> {
        let arch = &*arch.or_else(|| rocm::machine().archs.into_iter().next()).unwrap_or(USUAL_ARCH.into());
        let (mut active, here) = (self.activate(install, installs, arch, events)?, current_folder()?);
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
        match (&install.location, install.missing()) {
            (Location::Root(root), _) if root.parent() == Some(&self.rocm) => debian::remove(root),
            (Location::Fetched(folder), None) => debian::remove(folder),
            _ => Err(Error::input(format!(
                "gpubisect did not put ROCm {} in {}, so it leaves it alone",
                install.name,
                install.address()
            ))),
        }
    }
}
