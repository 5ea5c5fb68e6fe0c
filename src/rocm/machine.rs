//! This machine's GPUs, driver and firmware, as the kernel reports them.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use camino::Utf8Path;

use crate::model::text::pattern;
use crate::model::{Machine, USUAL_ARCH};
use crate::os::files::{children, find_program};
use crate::os::helper;

pub fn machine() -> Machine {
    let uname = rustix::system::uname();
    let kernel = uname.release().to_string_lossy();
    // Slurm's name for a node is the one by which a sick node can be avoided.
    let host =
        std::env::var("SLURMD_NODENAME").unwrap_or(uname.nodename().to_string_lossy().into_owned());
    let on_linux_or_wsl = |sysfs: &Utf8Path| amd(sysfs, &kernel).or_else(|| amd_under_wsl(sysfs));
    let found = match std::env::var("GPUBISECT_SYSFS") {
        Ok(sysfs) => on_linux_or_wsl(Utf8Path::new(&sysfs)),
        Err(_) => on_linux_or_wsl(Utf8Path::new("/sys")).or_else(nvidia),
    };
    Machine {
        host,
        ..found.unwrap_or_default()
    }
}

/// The arch that the user named, or else that of this machine's first GPU, or else the usual one.
pub fn arch_or_usual(named: Option<&str>) -> String {
    named
        .map(String::from)
        .or_else(|| machine().archs.into_iter().next())
        .unwrap_or(USUAL_ARCH.into())
}

/// The arch that the kernel's number stands for. 90010 is gfx90a: the major in decimal, then the minor and the
/// stepping in hexadecimal.
pub(super) fn arch_of(target: u64) -> String {
    format!(
        "gfx{}{:x}{:x}",
        target / 10_000,
        target / 100 % 100,
        target % 100
    )
}

fn read(file: &Utf8Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().to_string())
}

/// The number on the line of this name, in the `properties` of one of the driver's nodes.
fn property(properties: &str, name: &str) -> Option<u64> {
    let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
    let (_, number) = pairs.find(|(key, _)| *key == name)?;
    number.parse().ok()
}

/// A GPU's versions of firmware, and its partition modes. A partitioned GPU has other compute units and other
/// memory, so results hold for one mode only.
fn firmware_of(sysfs: &Utf8Path, properties: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for (part, name) in [("mec", "fw_version"), ("sdma", "sdma_fw_version")] {
        parts.extend(property(properties, name).map(|version| format!("{part} {version}")));
    }
    let Some(minor) = property(properties, "drm_render_minor") else {
        return parts;
    };
    let device = sysfs.join(format!("class/drm/renderD{minor}/device"));
    for (part, file) in [
        ("mes", "fw_version/mes_fw_version"),
        ("partition", "current_compute_partition"),
        ("partition", "current_memory_partition"),
    ] {
        parts.extend(read(&device.join(file)).map(|value| format!("{part} {value}")));
    }
    parts
}

fn amd(sysfs: &Utf8Path, kernel: &str) -> Option<Machine> {
    let mut archs = Vec::new();
    let mut firmware = BTreeSet::new();
    for node in children(&sysfs.join("class/kfd/kfd/topology/nodes")) {
        let properties = read(&node.join("properties")).unwrap_or_default();
        // A node without a target is a CPU.
        if let Some(target @ 1..) = property(&properties, "gfx_target_version") {
            archs.push(arch_of(target));
            firmware.extend(firmware_of(sysfs, &properties));
        }
    }
    // The driver that comes with the kernel has no version of its own.
    let driver = read(&sysfs.join("module/amdgpu/version")).unwrap_or(format!("of Linux {kernel}"));
    (!archs.is_empty()).then(|| Machine {
        archs,
        driver: Some(format!("amdgpu {driver}")),
        firmware: (!firmware.is_empty()).then(|| Vec::from_iter(firmware).join(", ")),
        ..Machine::default()
    })
}

/// Under WSL the kernel shows only a device of Windows, for GPUs of any maker, so ROCm is asked what they are.
fn amd_under_wsl(sysfs: &Utf8Path) -> Option<Machine> {
    if !sysfs.join("class/misc/dxg").exists() {
        return None;
    }
    let rocminfo = find_program("rocminfo").unwrap_or("/opt/rocm/bin/rocminfo".into());
    let listing = helper::ask(&mut Command::new(rocminfo)).ok()?;
    let agent = pattern(r"(?m)^ *Name: +(gfx[0-9a-f]+) *$");
    let archs: Vec<String> = agent
        .captures_iter(&listing)
        .map(|found| found[1].into())
        .collect();
    (!archs.is_empty()).then(|| Machine {
        archs,
        driver: Some("of Windows, through WSL".into()),
        ..Machine::default()
    })
}

/// This machine's NVIDIA GPUs. They count only where nvcc is installed, since nothing could be built for them.
fn nvidia() -> Option<Machine> {
    if !Utf8Path::new("/dev/nvidiactl").exists() || which::which("nvcc").is_err() {
        return None;
    }
    let query = [
        "--query-gpu=compute_cap,driver_version,vbios_version",
        "--format=csv,noheader",
    ];
    let listing = helper::ask(Command::new("nvidia-smi").args(query)).ok()?;
    let mut machine = Machine::default();
    for line in listing.lines() {
        if let [capability, driver, firmware] = line.split(", ").collect::<Vec<_>>()[..] {
            machine
                .archs
                .push(format!("sm_{}", capability.replace('.', "")));
            machine.driver = Some(format!("nvidia {driver}"));
            machine.firmware = Some(format!("vbios {firmware}"));
        }
    }
    Some(machine)
}
