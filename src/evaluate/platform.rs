//! Chooses the arch to build for where none is named, and whether its code runs on a GPU or on the emulator.

use itertools::Itertools;

use super::devices::Devices;
use crate::model::{
    Configuration, Error, ErrorKind, Platform, Result, Toolchain, USUAL_ARCH, base_arch,
};
use crate::rocm::{Emulator, GETTING_THE_EMULATOR};
use crate::toolchain::Toolchains;
use crate::workspace::Workspace;

/// The archs to emulate by default, the best first, each with the oldest release that builds for it.
const EMULATED_ARCHS: [(&str, [u64; 3]); 4] = [
    ("gfx942", [5, 7, 0]),
    ("gfx1100", [5, 5, 0]),
    (USUAL_ARCH, [0, 0, 0]),
    ("gfx950", [6, 4, 0]),
];

/// The choice for one command.
pub struct PlatformChoice<'c, 'a> {
    pub workspace: &'c Workspace<'a>,
    pub toolchains: &'c Toolchains<'a>,
    /// The toolchains that the command will use, oldest first.
    pub in_use: &'c [Toolchain],
}

impl PlatformChoice<'_, '_> {
    fn must_emulate(&self) -> bool {
        self.workspace.options.execution.emulate == Some(true)
    }

    /// The emulator, if it was asked for, or if it is found where no GPU is in reach.
    fn emulator(&self) -> Result<Option<&Emulator>> {
        if self.must_emulate() {
            let missing = || {
                Error::unfit("--emulate needs AMD's emulator, and none is found")
                    .hint(GETTING_THE_EMULATOR)
            };
            return self.toolchains.emulator()?.ok_or_else(missing).map(Some);
        }
        let dispatcher = &self.workspace.dispatcher;
        let mut installs = self
            .in_use
            .iter()
            .filter_map(|toolchain| self.toolchains.install_of(toolchain));
        let may_reach_gpu = dispatcher.may_reach_gpu()
            || dispatcher.launcher.is_some()
            || installs.any(|install| install.launcher.is_some());
        let has_rocm = self
            .in_use
            .iter()
            .any(|toolchain| toolchain.install.is_some());
        if self.workspace.options.execution.emulate.is_none() && has_rocm && !may_reach_gpu {
            self.toolchains.emulator()
        } else {
            Ok(None)
        }
    }

    pub fn platform(&self, arch: &str) -> Result<Platform> {
        match self.emulator()? {
            Some(emulator) if emulator.config(arch).is_some() => Ok(Platform::Emulator),
            Some(emulator) if self.must_emulate() => {
                Err(Error::input(format!("the emulator has no {arch}"))
                    .detail(format!("it has {}", emulator.archs().join(", ")))
                    .hint("name one of them with --arch"))
            }
            _ => Ok(Platform::Gpu),
        }
    }

    /// An arch to emulate, or else the first that the queue has nodes for, or else that of this machine's GPU.
    pub fn usual_arch(&self, devices: &mut Devices) -> Result<String> {
        let workspace = self.workspace;
        if let Some(arch) = self.emulated_arch()? {
            workspace.note(format!(
                "emulating {arch} (--arch names another, and --no-emulate only builds)"
            ));
            return Ok(arch.into());
        }
        if let Some(arch) = workspace.dispatcher.queue_archs().first() {
            return Ok(arch.clone());
        }
        let machine = workspace.dispatcher.test_machine();
        let listed_by_kernel = machine.and_then(|machine| machine.archs.first());
        let guess = listed_by_kernel.map_or(USUAL_ARCH, String::as_str);
        let is_usable = |toolchain: &&Toolchain| {
            toolchain.install.is_some() && self.toolchains.is_present(toolchain)
        };
        let Some(newest) = self.in_use.iter().rfind(is_usable) else {
            return Ok(guess.into());
        };
        // The kernel may list a GPU that is hidden from us or unsupported, and none behind a launcher.
        if machine.is_some() {
            let found = devices.list(&Configuration {
                toolchain: newest.clone(),
                commit: workspace.source.head.clone(),
                arch: Some(guess.into()),
                ..Configuration::default()
            });
            match found.as_deref() {
                Ok([first, ..]) => return Ok(base_arch(&first.arch).into()),
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error.clone()),
                _ => {}
            }
        }
        if let Some(emulator) = self.emulator()? {
            workspace.note(format!(
                "the emulator is not used, since not every release builds for one of its archs ({}): choose newer releases, or name one with --arch",
                emulator.archs().join(", ")
            ));
        }
        if listed_by_kernel.is_none() {
            workspace.note(format!(
                "no GPU found here: building for {USUAL_ARCH} (--arch names another)"
            ));
        }
        Ok(guess.into())
    }

    /// The best arch that the emulator has, and that the oldest of the releases can build for.
    fn emulated_arch(&self) -> Result<Option<&str>> {
        let Some(emulator) = self.emulator()? else {
            return Ok(None);
        };
        let versions = self
            .in_use
            .iter()
            .filter_map(|toolchain| toolchain.version.as_ref());
        let oldest = versions.map(|version| version.triple()).min();
        for (arch, since) in EMULATED_ARCHS {
            if emulator.config(arch).is_some() && oldest.is_none_or(|oldest| oldest >= since) {
                return Ok(Some(arch));
            }
        }
        Ok(if self.must_emulate() {
            emulator.archs().next()
        } else {
            None
        })
    }
}
