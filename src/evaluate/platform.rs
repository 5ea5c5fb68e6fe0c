//! Which arch to build for where none is named, and whether its code runs on a GPU or on the emulator.

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::Evaluator;
use crate::model::{
    Configuration, Device, Error, ErrorKind, Platform, Result, Toolchain, USUAL_ARCH, base_arch,
};
use crate::rocm::{Emulator, GETTING_THE_EMULATOR};

/// The archs to emulate by default, the best first, each with the oldest release that builds for it.
const EMULATED_ARCHS: [(&str, [u64; 3]); 4] = [
    ("gfx942", [5, 7, 0]),
    ("gfx1100", [5, 5, 0]),
    (USUAL_ARCH, [0, 0, 0]),
    ("gfx950", [6, 4, 0]),
];

impl Evaluator<'_> {
    /// The archs for which the queue has nodes.
    pub fn queue_archs(&self) -> Vec<String> {
        self.workspace.dispatcher.queue_archs().to_vec()
    }

    /// The emulator, if it was asked for, or if it is found where no GPU is in reach.
    fn wanted_emulator(&self, toolchains: &[Toolchain]) -> Result<Option<&Emulator>> {
        let dispatcher = &self.workspace.dispatcher;
        let has_launcher = |toolchain| {
            self.toolchains
                .install_of(toolchain)
                .is_some_and(|install| install.launcher.is_some())
        };
        let reaches_gpu = dispatcher.may_reach_gpu()
            || dispatcher.launcher.is_some()
            || toolchains.iter().any(has_launcher);
        let has_rocm = toolchains
            .iter()
            .any(|toolchain| toolchain.install.is_some());
        match self.workspace.options.execution.emulate {
            Some(true) => {
                let missing = || {
                    Error::unfit("--emulate needs AMD's emulator, and none is found")
                        .hint(GETTING_THE_EMULATOR)
                };
                self.toolchains.emulator()?.ok_or_else(missing).map(Some)
            }
            None if has_rocm && !reaches_gpu => self.toolchains.emulator(),
            _ => Ok(None),
        }
    }

    pub fn platform(&self, arch: &str, toolchains: &[Toolchain]) -> Result<Platform> {
        let Some(emulator) = self.wanted_emulator(toolchains)? else {
            return Ok(Platform::Gpu);
        };
        if emulator.config(arch).is_some() {
            return Ok(Platform::Emulator);
        }
        if self.workspace.options.execution.emulate == Some(true) {
            let listed = format!("it has {}", emulator.archs().join(", "));
            return Err(Error::input(format!("the emulator has no {arch}"))
                .detail(listed)
                .hint("name one of them with --arch"));
        }
        Ok(Platform::Gpu)
    }

    /// The arch of the first GPU that the newest of these toolchains can use, or else one to emulate.
    pub fn usual_arch(&mut self, toolchains: &[Toolchain]) -> Result<String> {
        if let Some(arch) = self.emulated_arch(toolchains)? {
            self.workspace.note(format!(
                "emulating {arch} (--arch names another, and --no-emulate only builds)"
            ));
            return Ok(arch);
        }
        if let Some(arch) = self.queue_archs().into_iter().next() {
            return Ok(arch);
        }
        let machine = self.workspace.dispatcher.test_machine();
        let is_queued = machine.is_none();
        let seen = machine.and_then(|machine| machine.archs.first().cloned());
        let guess = seen.clone().unwrap_or(USUAL_ARCH.into());
        let is_usable = |toolchain: &&Toolchain| {
            toolchain.install.is_some() && self.toolchains.is_present(toolchain)
        };
        let Some(toolchain) = toolchains.iter().rfind(is_usable).cloned() else {
            return Ok(guess);
        };
        let commit = self.workspace.source.head.clone();
        let configuration = Configuration {
            toolchain,
            commit,
            arch: Some(guess.clone()),
            ..Configuration::default()
        };
        match if is_queued {
            Ok(Vec::new())
        } else {
            self.devices(&configuration)
        } {
            Ok(devices) if !devices.is_empty() => {
                return Ok(base_arch(&devices[0].arch).to_string());
            }
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            _ if seen.is_none() => {
                self.workspace.note(format!(
                    "no GPU found here: building for {USUAL_ARCH} (--arch names another)"
                ));
            }
            _ => {}
        }
        Ok(guess)
    }

    fn emulated_arch(&self, toolchains: &[Toolchain]) -> Result<Option<String>> {
        let Some(emulator) = self.wanted_emulator(toolchains)? else {
            return Ok(None);
        };
        let oldest = toolchains
            .iter()
            .filter_map(|toolchain| Some(toolchain.version.as_ref()?.triple()))
            .min();
        let fits = |(arch, since): &(&str, [u64; 3])| {
            emulator.config(arch).is_some() && oldest.is_none_or(|oldest| oldest >= *since)
        };
        let mut arch = EMULATED_ARCHS.into_iter().find(fits).map(|(arch, _)| arch);
        if self.workspace.options.execution.emulate == Some(true) {
            arch = arch.or(emulator.archs().next());
        }
        Ok(arch.map(String::from))
    }

    /// The GPUs that work under a configuration.
    pub fn devices(&mut self, configuration: &Configuration) -> Result<Vec<Device>> {
        let prepared = self.prepare(configuration)?;
        self.devices.list(&prepared, &self.toolchains)
    }

    pub fn compile_probe(&self, configuration: &Configuration) -> Result<Utf8PathBuf> {
        self.devices.compile(configuration, &self.toolchains)
    }
}
