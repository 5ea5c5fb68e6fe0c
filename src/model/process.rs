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
    /// As `ROCR_VISIBLE_DEVICES` takes it.
    pub uuid: Option<String>,
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            index,
            arch,
            wave_size,
            runtime_version,
            name,
            uuid: _,
        } = self;
        write!(
            f,
            "{index}: {name} ({arch}, wave {wave_size}, runtime {runtime_version})"
        )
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
    // The families are those of the table of generic processors in LLVM's AMDGPUUsage.
    match target.strip_suffix("-generic") {
        Some("gfx9") => ["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"].contains(&gpu),
        Some("gfx9-4") => gpu.starts_with("gfx94") || gpu == "gfx950",
        Some("gfx12") => gpu.starts_with("gfx120"),
        Some(family) => gpu.starts_with(&family.replace('-', "")),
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

#[cfg(test)]
mod tests {
    use super::runs_on;

    #[test]
    fn a_generic_target_runs_on_its_own_family_only() {
        let gpus = [
            "gfx906:xnack-",
            "gfx90a",
            "gfx942",
            "gfx950",
            "gfx1030",
            "gfx1100",
            "gfx1201",
            "sm_90",
        ];
        let running = |target| {
            gpus.into_iter()
                .filter(|gpu| runs_on(target, gpu))
                .collect::<Vec<_>>()
        };
        assert_eq!(running("gfx9-generic"), ["gfx906:xnack-"]);
        assert_eq!(running("gfx9-4-generic"), ["gfx942", "gfx950"]);
        assert_eq!(running("gfx10-3-generic"), ["gfx1030"]);
        assert_eq!(running("gfx11-generic"), ["gfx1100"]);
        assert_eq!(running("gfx12-generic"), ["gfx1201"]);
        assert_eq!(running("amdgcnspirv"), gpus[..7]);
    }
}
