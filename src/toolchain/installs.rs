//! Installs outside a suite: activating them, running a command under one, and removing them.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::model::{Error, Events, Result, USUAL_ARCH, is_nvidia};
use crate::os::files::current_folder;
use crate::os::{guard, helper};
use crate::project::Home;
use crate::rocm::published::Receipt;
use crate::rocm::{self, Active, Install, Installs, Location};
use crate::workdir::{Shelf, mark, remove_whole};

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
        if is_nvidia(arch) {
            active.for_nvidia(&install.name, &self.work.shelf(Shelf::Nvidia))
        } else {
            Ok(active)
        }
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
        let arch = &*arch
            .or_else(|| rocm::machine().archs.into_iter().next())
            .unwrap_or(USUAL_ARCH.into());
        let (mut active, here) = (
            self.activate(install, installs, arch, events)?,
            current_folder()?,
        );
        let values = [
            ("GPUBISECT_ROCM", install.version.as_str()),
            ("GPUBISECT_ARCH", arch),
            ("HCC_AMDGPU_TARGET", arch),
        ];
        active
            .env
            .extend(values.map(|(name, value)| (name.to_string(), Some(value.to_string()))));
        let words = [&active.sandbox.wrapper(&here, &[&here], &active.env), words].concat();
        let mut command = Command::new(&words[0]);
        helper::change_env(&mut command, &active.env);
        guard::finish();
        Err(Error::input(format!(
            "cannot run {}: {}",
            words[0],
            command.args(&words[1..]).exec()
        )))
    }

    /// Removes an install that `rocm install` or a `fetch` brought, and no other.
    pub fn uninstall(&self, install: &Install) -> Result<()> {
        let remove = |folder| mark(&self.rocm).and_then(|()| remove_whole(folder));
        match (&install.location, install.missing()) {
            (Location::Root(root), _) if root.parent() == Some(&self.rocm) => remove(root),
            (Location::Fetched(folder), None) => remove(folder),
            (Location::Prefix(folder), _)
                if folder.parent() == Some(&self.rocm) && Receipt::of(folder).is_some() =>
            {
                remove(folder)
            }
            _ => Err(Error::input(format!(
                "gpubisect did not put ROCm {} in {}, so it leaves it alone",
                install.name,
                install.address()
            ))),
        }
    }
}
