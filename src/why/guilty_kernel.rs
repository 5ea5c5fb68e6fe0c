//! Where in a build the kernel lies that the stage `launch` has named. The compiler's stages look there first.

use itertools::Itertools;

use super::launch_reading::{kernel_name, without_template_arguments};
use super::subject::Subject;
use crate::model::Step;
use crate::toolchain::shim::Recording;

pub fn is_guilty_kernel(subject: &Subject, symbol: &str) -> bool {
    let kernels = subject.culprits(Step::Launch);
    if kernels.is_empty() {
        return false;
    }
    // Two demanglers may space one name differently.
    let name = kernel_name(symbol).replace(' ', "");
    kernels.iter().any(|kernel| kernel.replace(' ', "") == name)
}

/// The units whose objects name a guilty kernel, in a mangled symbol or as a descriptor.
pub fn units_with_guilty_kernel(subject: &Subject, seen: &Recording) -> Vec<String> {
    let mut spellings = Vec::new();
    for kernel in subject.culprits(Step::Launch) {
        let scoped = without_template_arguments(kernel);
        let identifier = scoped.rsplit("::").next().unwrap_or(scoped);
        spellings.push(format!("{}{identifier}", identifier.len()));
        spellings.push(format!("\0{identifier}.kd"));
    }
    if spellings.is_empty() {
        return Vec::new();
    }
    let naming = seen.units.iter().filter(|unit| {
        let object = unit.object();
        let text = String::from_utf8_lossy(&object);
        spellings.iter().any(|spelling| text.contains(spelling))
    });
    naming.map(|unit| unit.name.clone()).unique().collect()
}
