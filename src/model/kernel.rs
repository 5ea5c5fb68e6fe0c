//! What a compiled kernel needs of the GPU, as its code object states it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::text::{pattern, start_of_last_brackets};
use super::words;

words! {
    /// The direction in which a metric improves.
    Better {
        Lower = "lower",
        Higher = "higher",
    }
}

/// The names of a kernel's static metrics.
pub const RESOURCES: [&str; 8] = [
    "vgprs",
    "sgprs",
    "scratch",
    "spills",
    "lds",
    "code_size",
    "sgpr_spills",
    "occupancy",
];

/// What one compiled kernel needs of the GPU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kernel {
    /// Demangled.
    pub name: String,
    pub symbol: String,
    pub arch: String,
    /// A device function that kernels call. Only its code is known.
    pub helper: bool,
    pub vgprs: u64,
    pub sgprs: u64,
    pub scratch: u64,
    pub spills: u64,
    pub lds: u64,
    pub code_size: u64,
    /// A digest of the machine code.
    pub code: String,
    /// `None` in results that were stored before this was recorded.
    #[serde(default)]
    pub sgpr_spills: Option<u64>,
    /// How many of its waves fit on one SIMD.
    #[serde(default)]
    pub occupancy: Option<u64>,
}

/// A demangled name without the list of its parameters.
pub fn without_parameters(name: &str) -> &str {
    let unqualified = name.strip_suffix(" const").unwrap_or(name);
    start_of_last_brackets(unqualified, '(', ')').map_or(name, |start| &name[..start])
}

/// A demangled name without the namespaces and tags in which libraries spell their version.
pub fn without_version_tags(name: &str) -> Cow<'_, str> {
    static VERSIONED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b[A-Z]+_\d{5,}\w*_NS::|\b(?:__1|__cxx11)::|\[abi:\w+\]"));
    VERSIONED.replace_all(name, "")
}

/// More is better of occupancy, and less of every other resource.
pub fn better_of(resource: &str) -> Better {
    if resource == "occupancy" {
        Better::Higher
    } else {
        Better::Lower
    }
}

impl Kernel {
    /// The amount of one of [`RESOURCES`].
    pub fn resource(&self, name: &str) -> Option<u64> {
        match name {
            _ if self.helper => None,
            "vgprs" => Some(self.vgprs),
            "sgprs" => Some(self.sgprs),
            "scratch" => Some(self.scratch),
            "spills" => Some(self.spills),
            "lds" => Some(self.lds),
            "code_size" => Some(self.code_size),
            "sgpr_spills" => self.sgpr_spills,
            "occupancy" => self.occupancy,
            _ => None,
        }
    }

    /// The same amount, signed so that more is worse.
    pub fn cost(&self, resource: &str) -> Option<i64> {
        let amount = self.resource(resource)? as i64;
        Some(if better_of(resource) == Better::Lower {
            amount
        } else {
            amount.saturating_neg()
        })
    }

    /// Its name as it is under every version of a library.
    pub fn stable_name(&self) -> Cow<'_, str> {
        without_version_tags(&self.name)
    }

    /// A glob may name the whole signature, the name without its parameters, or the symbol.
    pub fn is_named(&self, glob: &str) -> bool {
        let glob = wildmatch::WildMatch::new(glob);
        let fits = |name: &str| {
            let bare = without_parameters(name);
            [name, bare, bare.trim_start_matches("void ")]
                .iter()
                .any(|form| glob.matches(form))
        };
        fits(&self.name) || fits(&self.stable_name()) || glob.matches(&self.symbol)
    }
}

/// A JIT makes a kernel for each set of constants, all of one name. The one that is worst off stands for them.
fn worst_of_each_name<'k>(
    kernels: impl Iterator<Item = &'k Kernel>,
    resource: &str,
) -> BTreeMap<Cow<'k, str>, &'k Kernel> {
    let by_cost = kernels.sorted_by_key(|kernel| kernel.cost(resource));
    by_cost
        .map(|kernel| (kernel.stable_name(), kernel))
        .collect()
}

/// Each kernel of both builds whose amount of a resource differs. The one that got worst comes first.
pub fn kernel_shifts(
    before: &[Kernel],
    after: &[Kernel],
    resource: &str,
    glob: Option<&str>,
) -> Vec<Shift> {
    let earlier = worst_of_each_name(before.iter(), resource);
    let shift = |(name, kernel): (Cow<str>, &Kernel)| {
        let before = earlier.get(&name)?.resource(resource)? as f64;
        let after = kernel.resource(resource)? as f64;
        (before != after).then(|| Shift {
            name: resource.into(),
            before,
            after,
            kernel: Some(name.into_owned()),
        })
    };
    let named = after
        .iter()
        .filter(|kernel| glob.is_none_or(|glob| kernel.is_named(glob)));
    let mut shifts: Vec<Shift> = worst_of_each_name(named, resource)
        .into_iter()
        .filter_map(shift)
        .collect();
    shifts.sort_by(|a, b| b.worsening().total_cmp(&a.worsening()));
    shifts
}

/// A metric on either side of a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub name: String,
    pub before: f64,
    pub after: f64,
    /// The kernel whose resource it is.
    #[serde(default)]
    pub kernel: Option<String>,
}

impl Shift {
    /// By how much a resource got worse.
    pub fn worsening(&self) -> f64 {
        if better_of(&self.name) == Better::Lower {
            self.after - self.before
        } else {
            self.before - self.after
        }
    }
}
