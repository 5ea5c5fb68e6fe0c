//! Which releases can drive which GPUs, and under which drivers, as far as that is known without trying.

use crate::model::{Machine, Version, base_arch};

/// A major and a minor number.
type Series = [u64; 2];

/// For each arch, the series before which the HSA runtime does not know it. The source is `isa.cpp` at
/// ROCR-Runtime's tags. An arch that is not listed is never ruled out.
const FIRST_SERIES: [(&str, Series); 13] = [
    ("gfx90a", [4, 3]),
    ("gfx940", [5, 7]),
    ("gfx941", [5, 7]),
    ("gfx942", [5, 7]),
    ("gfx950", [6, 3]),
    ("gfx1100", [5, 3]),
    ("gfx1101", [5, 5]),
    ("gfx1102", [5, 3]),
    ("gfx1103", [5, 3]),
    ("gfx1150", [6, 1]),
    ("gfx1151", [6, 1]),
    ("gfx1200", [6, 2]),
    ("gfx1201", [6, 2]),
];

/// The releases that AMD supports under a driver.
struct Window {
    /// The series of the kernel module's own version, which is not that of the ROCm that it came with.
    driver: Series,
    oldest: Series,
    /// `None` while AMD goes on adding releases.
    newest: Option<Series>,
}

/// The source is AMD's "User and AMD GPU Driver (amdgpu) support matrix".
const WINDOWS: [Window; 6] = [
    // This driver came with ROCm 6.0.
    Window {
        driver: [6, 3],
        oldest: [5, 6],
        newest: Some([6, 2]),
    },
    // With 6.2.
    Window {
        driver: [6, 8],
        oldest: [6, 0],
        newest: Some([7, 0]),
    },
    // With 6.3.
    Window {
        driver: [6, 10],
        oldest: [6, 1],
        newest: Some([7, 0]),
    },
    // With 6.4.
    Window {
        driver: [6, 12],
        oldest: [6, 1],
        newest: None,
    },
    // AMD calls this one 30.10.
    Window {
        driver: [6, 14],
        oldest: [6, 2],
        newest: None,
    },
    // 30.20 and 30.30.
    Window {
        driver: [6, 16],
        oldest: [6, 3],
        newest: None,
    },
];

fn series_of(version: &Version) -> Series {
    let [major, minor, _] = version.triple();
    [major, minor]
}

fn spelled([major, minor]: Series) -> String {
    format!("{major}.{minor}")
}

/// Says so if a release is older than an arch.
pub fn predates(release: &Version, arch: &str) -> Option<String> {
    let arch = base_arch(arch);
    let (_, first) = FIRST_SERIES.iter().find(|(known, _)| *known == arch)?;
    (series_of(release) < *first).then(|| {
        let first = spelled(*first);
        format!("ROCm {release} cannot drive {arch}, which no release before {first} knows")
    })
}

/// Says so if AMD does not support a release under a machine's driver. It may work all the same.
/// The driver that comes with the kernel has no version, and so no window.
pub fn outside_window(release: &Version, machine: &Machine) -> Option<String> {
    let driver = machine.driver.as_deref()?;
    let number: Version = driver.strip_prefix("amdgpu ")?.parse().ok()?;
    let window = WINDOWS
        .iter()
        .find(|window| window.driver == series_of(&number))?;
    let series = series_of(release);
    if series >= window.oldest && window.newest.is_none_or(|newest| series <= newest) {
        return None;
    }
    let oldest = spelled(window.oldest);
    let supported = match window.newest {
        Some(newest) => format!("{oldest} to {}", spelled(newest)),
        None => format!("{oldest} and later"),
    };
    Some(format!(
        "the driver {driver} supports ROCm {supported}, and not {release}"
    ))
}
