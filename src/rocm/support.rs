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

/// The source is AMD's "User and AMD GPU Driver (amdgpu) support matrix", up to the driver 31.50.
#[rustfmt::skip]
const WINDOWS: [Window; 9] = [
    // These drivers came with ROCm 6.0, 6.1, 6.2 and 6.3.
    Window { driver: [6, 3], oldest: [5, 6], newest: Some([6, 2]) },
    Window { driver: [6, 7], oldest: [5, 7], newest: Some([6, 4]) },
    Window { driver: [6, 8], oldest: [6, 0], newest: Some([7, 0]) },
    Window { driver: [6, 10], oldest: [6, 1], newest: Some([7, 0]) },
    // This one came with 6.4. The matrix leaves out 7.14, and says nothing of the previews from 7.9 to 7.13.
    Window { driver: [6, 12], oldest: [6, 1], newest: Some([7, 13]) },
    // AMD calls these 30.10, then 30.20 and 30.30, then 31.40, and last 31.50.
    Window { driver: [6, 14], oldest: [6, 2], newest: None },
    Window { driver: [6, 16], oldest: [6, 3], newest: None },
    Window { driver: [6, 19], oldest: [7, 0], newest: None },
    Window { driver: [7, 1], oldest: [7, 0], newest: None },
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_held_against_the_window_of_the_kernel_modules_version() {
        let is_supported = |driver: &str, release: &str| {
            let machine = Machine {
                driver: Some(format!("amdgpu {driver}")),
                ..Machine::default()
            };
            outside_window(&release.parse().unwrap(), &machine).is_none()
        };
        assert!(is_supported("6.16.13", "10.0.0") && !is_supported("6.16.13", "6.2.4"));
        assert!(is_supported("6.12.12", "7.2.4") && !is_supported("6.12.12", "7.14.0"));
        assert!(
            is_supported("7.1.3.31500000", "7.0.0") && !is_supported("6.19.14.31400000", "6.4.3")
        );
        assert!(is_supported("of Linux 6.8.0", "5.0.0"));
    }
}
