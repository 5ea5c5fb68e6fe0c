//! How many of a kernel's waves fit on one SIMD, as far as its registers and its LDS allow.

use crate::model::base_arch;

pub struct Needs {
    pub vgprs: u64,
    pub sgprs: u64,
    pub lds: u64,
    pub wave_size: u64,
    /// The largest workgroup that it may be launched with.
    pub workgroup: u64,
}

/// The limits of one SIMD.
struct Simd {
    /// Vector registers for each lane.
    registers: u64,
    /// A wave is given registers in multiples of this.
    step: u64,
    most_waves: u64,
}

impl Simd {
    fn of(arch: &str) -> Option<Self> {
        let simd = |registers, step, most_waves| {
            Some(Self {
                registers,
                step,
                most_waves,
            })
        };
        match arch {
            "gfx90a" | "gfx940" | "gfx941" | "gfx942" | "gfx950" => simd(512, 8, 8),
            "gfx1100" | "gfx1101" | "gfx1151" | "gfx1200" | "gfx1201" => simd(1536, 24, 16),
            _ if arch.starts_with("gfx90") => simd(256, 4, 10),
            _ if arch.starts_with("gfx101") => simd(1024, 8, 20),
            _ if arch.starts_with("gfx103") || arch.starts_with("gfx11") => simd(1024, 16, 16),
            _ => None,
        }
    }
}

/// `None` for an arch whose limits are not known here.
pub fn occupancy(arch: &str, needs: &Needs) -> Option<u64> {
    let arch = base_arch(arch);
    let Simd {
        registers,
        step,
        most_waves,
    } = Simd::of(arch)?;
    let is_gfx9 = arch.starts_with("gfx9");
    // On later archs a wave of 64 takes the registers of two.
    let halves = if !is_gfx9 && needs.wave_size == 64 {
        2
    } else {
        1
    };
    let granted = needs
        .vgprs
        .clamp(1, 1 << 20)
        .next_multiple_of(step / halves);
    let by_vgprs = registers / halves / granted;
    let by_sgprs = match needs.sgprs {
        _ if !is_gfx9 => most_waves,
        ..=80 => 10,
        81..=88 => 9,
        89..=100 => 8,
        _ => 7,
    };
    // Four SIMDs share the LDS.
    let shared_bytes: u64 = match arch {
        "gfx950" => 160 << 10,
        _ if is_gfx9 => 64 << 10,
        _ => 128 << 10,
    };
    let waves_in_group = needs
        .workgroup
        .clamp(1, 1024)
        .div_ceil(needs.wave_size.max(1));
    // Only whole workgroups are placed.
    let groups = (4 * most_waves / waves_in_group)
        .min(shared_bytes.checked_div(needs.lds).unwrap_or(u64::MAX));
    let by_groups = (groups * waves_in_group).div_ceil(4);
    Some(by_groups.min(by_vgprs).min(by_sgprs).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are those that clang prints with `-Rpass-analysis=kernel-resource-usage`.
    #[test]
    fn occupancy_is_limited_by_registers_lds_and_whole_workgroups() {
        let of = |arch, vgprs, lds, workgroup| {
            occupancy(
                arch,
                &Needs {
                    vgprs,
                    sgprs: 16,
                    lds,
                    wave_size: 64,
                    workgroup,
                },
            )
        };
        assert_eq!(of("gfx906", 9, 0, 256), Some(10));
        assert_eq!(of("gfx906", 9, 8000, 1024), Some(8));
        assert_eq!(of("gfx90a", 101, 0, 256), Some(4));
        assert_eq!(of("gfx90a", 9, 20_000, 256), Some(3));
    }
}
