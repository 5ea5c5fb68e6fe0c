//! Where in a build the kernel lies that the stage `launch` has named. The compiler's stages look there first.

use itertools::Itertools;

use super::launch_reading::{is_symbol_of, without_template_arguments};
use super::subject::Subject;
use crate::model::Step;
use crate::toolchain::shim::{Recording, Unit};

pub fn is_guilty_kernel(subject: &Subject, symbol: &str) -> bool {
    let kernels = subject.culprits(Step::Launch);
    kernels.iter().any(|kernel| is_symbol_of(kernel, symbol))
}

/// Whether one of some texts is anywhere among the bytes of a unit's object.
pub fn object_has_any(unit: &Unit, texts: &[String]) -> bool {
    let object = unit.object();
    let contents = String::from_utf8_lossy(&object);
    texts.iter().any(|text| contents.contains(text))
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
    let naming = seen
        .units
        .iter()
        .filter(|unit| object_has_any(unit, &spellings));
    naming.map(|unit| unit.name.clone()).unique().collect()
}
