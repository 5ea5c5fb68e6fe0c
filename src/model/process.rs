//! What goes into a process, and what comes out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Changes to the environment that a process inherits. `None` removes a variable.
pub type EnvChanges = BTreeMap<String, Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    Timeout,
}

impl Ending {
    /// The signal that ended it, also where a shell or a sandbox turned that into 128 + n.
    pub fn signal(self) -> Option<i32> {
        match self {
            Self::Signal(signal) => Some(signal),
            Self::Exit(code @ 129..=159) => Some(code - 128),
            _ => None,
        }
    }
}

/// A GPU, as an install's own runtime sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub index: usize,
    /// With features: `gfx90a:sramecc+:xnack-`.
    pub arch: String,
    pub wave_size: u32,
    pub runtime_version: u64,
    pub name: String,
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { index, arch, wave_size, runtime_version, name } = self;
        write!(f, "{index}: {name} ({arch}, wave {wave_size}, runtime {runtime_version})")
    }
}

/// What is built for where there is no GPU to ask.
pub const USUAL_ARCH: &str = "gfx90a";

/// An arch without its features.
pub fn base_arch(arch: &str) -> &str {
    arch.split(':').next().unwrap_or(arch)
}

/// Whether code that was built for `target` runs on a GPU. SPIR-V runs on any, and a generic target on its family.
pub fn runs_on(target: &str, gpu: &str) -> bool {
    let target = base_arch(target);
    let gpu = base_arch(gpu);
    match target.strip_suffix("-generic").map(|family| family.replace('-', "")) {
        Some(family) => gpu.starts_with(&family),
        None => target == gpu || (target == "amdgcnspirv" && !is_nvidia(gpu)),
    }
}

/// Whether an arch belongs to HIP's NVIDIA platform.
pub fn is_nvidia(arch: &str) -> bool {
    arch.starts_with("sm_")
}

/// What the kernel says of this machine, whichever ROCm is in use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub host: String,
    /// One for each GPU.
    pub archs: Vec<String>,
    pub driver: Option<String>,
    pub firmware: Option<String>,
}
