//! What the device probe prints, and what the dynamic loader's trace says.

use crate::model::Device;

const MARK: &str = "gpubisect-device\t";

/// The devices in a probe's output. A launcher may have put a prefix on each line, or run it twice.
pub fn devices(output: &str) -> Vec<Device> {
    let device = |line: &str| {
        let mut fields = line.split_once(MARK)?.1.splitn(5, '\t');
        let mut next = || fields.next();
        Some(Device {
            index: next()?.parse().ok()?,
            arch: next()?.to_string(),
            wave_size: next()?.parse().ok()?,
            runtime_version: next()?.parse().ok()?,
            name: next()?.trim().to_string(),
        })
    };
    let mut devices: Vec<Device> = output.lines().filter_map(device).collect();
    devices.sort_by_key(|device| device.index);
    devices.dedup_by_key(|device| device.index);
    devices
}

/// The library that a line of `LD_DEBUG=libs` shows to have been loaded.
pub fn loaded_library(line: &str) -> Option<&str> {
    Some(line.split_once("calling init: ")?.1.trim_end())
}

/// Whether a path is that of a HIP or an HSA library.
pub fn is_runtime(library: &str) -> bool {
    let name = library.rsplit('/').next().unwrap_or(library);
    ["libamdhip64", "libhsa-runtime64", "libhiprtc"]
        .iter()
        .any(|stem| name.starts_with(stem))
}
