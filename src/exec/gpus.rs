//! What a worker knows of its GPUs, and how it gives a command one of them.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::job::{Control, Launch};
use super::process::{self, Variables};
use crate::formats::probe;
use crate::model::{Device, digest, is_nvidia};
use crate::os::variables::value_after;

const ROCR_LIST: &str = "ROCR_VISIBLE_DEVICES";
const HIP_LIST: &str = "HIP_VISIBLE_DEVICES";
const CUDA_LIST: &str = "CUDA_VISIBLE_DEVICES";

/// A probe succeeds without listing a device only where there is no driver. This line is then put before its log.
const NO_DRIVER: &str = "there is no GPU driver where the probe ran";

/// The devices that a device probe found, or what it printed if it found none.
pub type Probed = Result<Vec<Device>, String>;

/// Locks a mutex, also after a panic in another thread.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub struct Gpus {
    /// What each device probe found, by a digest of its command.
    probed: Mutex<HashMap<String, Probed>>,
    /// The indices of the GPUs that have stopped working.
    retired: Mutex<BTreeSet<usize>>,
}

impl Gpus {
    /// What a device probe finds. Each probe is run only once.
    pub fn found_by(&self, probe: &Launch) -> Probed {
        lock(&self.probed)
            .entry(digest(probe))
            .or_insert_with(|| run_probe(probe, &Variables::new()))
            .clone()
    }

    /// What a control's probe printed under the mixed toolchain, if it fails there and under none of the installs
    /// alone. The failure is then the mixing's own doing.
    pub fn failure_of(&self, control: &Control) -> Option<String> {
        let log = self.found_by(&control.mixed).err()?;
        let works = |probe| self.found_by(probe).is_ok();
        control.plain.iter().all(works).then_some(log)
    }

    pub fn retire(&self, device: &Device) {
        lock(&self.retired).insert(device.index);
    }

    pub fn is_retired(&self, index: usize) -> bool {
        lock(&self.retired).contains(&index)
    }
}

pub fn run_probe(probe: &Launch, variables: &Variables) -> Probed {
    let report = process::run(probe, variables).ok_or("interrupted")?;
    let devices = probe::devices(&report.log);
    if !devices.is_empty() {
        Ok(devices)
    } else if report.succeeded() {
        Err(format!("{NO_DRIVER}\n{}", report.log))
    } else {
        Err(report.log)
    }
}

/// Whether what a probe printed says that it ran where no release could have found a GPU.
pub fn found_no_driver(log: &str) -> bool {
    log.starts_with(NO_DRIVER)
}

/// The lists of visible devices that the user or the scheduler gave this process.
pub fn inherited_lists() -> Variables {
    [ROCR_LIST, HIP_LIST, CUDA_LIST]
        .into_iter()
        .filter_map(|name| Some((name.to_string(), env::var(name).ok()?)))
        .collect()
}

/// The variables that leave a command only one device, of those that it would see without them.
///
/// ROCr's list is the one to narrow, since it binds OpenMP and HSA as well as HIP. HIP's list holds
/// positions in ROCr's, and the probe's index is a position in HIP's. A position serves only
/// where the GPU has no UUID.
pub fn variables_for(device: &Device, launch: &Launch) -> Variables {
    let list = |name: &str| value_after(&launch.env, name).filter(|list| !list.is_empty());
    let index = device.index.to_string();
    if is_nvidia(&device.arch) {
        return Variables::from([(CUDA_LIST.into(), entry_at(list(CUDA_LIST), index))]);
    }
    let position = entry_at(list(HIP_LIST).or_else(|| list(CUDA_LIST)), index);
    let by_position = entry_at(list(ROCR_LIST), position);
    Variables::from([
        (ROCR_LIST.into(), device.uuid.clone().unwrap_or(by_position)),
        (HIP_LIST.into(), "0".into()),
    ])
}

/// The entry at a position in a list of devices. Without a list, a position stands for itself.
fn entry_at(list: Option<String>, position: String) -> String {
    let entry = list.and_then(|list| {
        let entry = list.split(',').nth(position.parse().ok()?)?;
        Some(entry.trim().to_string())
    });
    entry.unwrap_or(position)
}
