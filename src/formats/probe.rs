//! What the device probe prints, and what the dynamic loader's trace says.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::Device;

const MARK: &str = "gpubisect-device\t";
const UUID_MARK: &str = "gpubisect-uuid\t";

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
            uuid: None,
        })
    };
    let mut devices: Vec<Device> = output.lines().filter_map(device).collect();
    devices.sort_by_key(|device| device.index);
    devices.dedup_by_key(|device| device.index);
    let uuids: BTreeMap<usize, &str> = output.lines().filter_map(numbered_uuid).collect();
    // The partitions of one GPU may share its UUID, which then tells none of them apart.
    if uuids.values().all_unique() {
        for device in &mut devices {
            device.uuid = uuids.get(&device.index).map(|uuid| format!("GPU-{uuid}"));
        }
    }
    devices
}

/// A device's index with its UUID. A GPU that has none gives `XX` in its place.
fn numbered_uuid(line: &str) -> Option<(usize, &str)> {
    let (index, uuid) = line.split_once(UUID_MARK)?.1.trim_end().split_once('\t')?;
    let is_uuid = uuid.len() == 16 && uuid.chars().all(|digit| digit.is_ascii_hexdigit());
    is_uuid.then_some((index.parse().ok()?, uuid))
}

/// The library, or the compiler, that a line of `LD_DEBUG=libs` shows to have been loaded.
pub fn loaded_library(line: &str) -> Option<&str> {
    if let Some((_, program)) = line.split_once("initialize program: ") {
        let program = program.trim_end();
        let name = program.rsplit('/').next()?;
        let is_compiler = name.contains("clang") || name.starts_with("hipcc");
        return (is_compiler && program.starts_with('/')).then_some(program);
    }
    Some(line.split_once("calling init: ")?.1.trim_end())
}

/// Whether a path is that of a HIP or an HSA library.
pub fn is_runtime(library: &str) -> bool {
    let name = library.rsplit('/').next().unwrap_or(library);
    ["libamdhip64", "libhsa-runtime64", "libhiprtc"]
        .iter()
        .any(|stem| {
            name.strip_prefix(stem)
                .is_some_and(|rest| rest.starts_with(['.', '-']))
        })
}
