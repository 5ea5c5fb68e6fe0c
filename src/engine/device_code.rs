//! Notices a CMake project that was built with its HIP back end switched off.

use camino::Utf8Path;
use itertools::Itertools;

use super::Engine;
use crate::evaluate::kernels_in;
use crate::model::Configuration;
use crate::model::text::{pattern, some_of};
use crate::os::files::files_below;
use crate::tree::source::is_build_product;

/// The options that are off in a CMake cache, and whose names speak of HIP. The shortest is the likeliest.
fn likely_options(cache: &Utf8Path) -> Vec<String> {
    let text = std::fs::read_to_string(cache).unwrap_or_default();
    let off =
        pattern(r"(?mi)^((?:\w+_)?(?:HIP|ROCM|AMDGPU|GPU)(?:_\w+)?):BOOL=(?:OFF|0|NO|FALSE)?$");
    let names = off.captures_iter(&text).map(|found| found[1].to_string());
    names
        .filter(|name| !name.starts_with("CMAKE_"))
        .sorted_by_key(String::len)
        .collect()
}

/// Warns if the shared build of a configuration has just compiled no device code, and could have.
pub fn warn_of_no_device_code(engine: &Engine, configuration: &Configuration) {
    let uses_cmake = engine
        .workspace
        .project
        .suite
        .build
        .as_ref()
        .is_some_and(|build| build.contains("cmake"));
    let Ok(prepared) = engine.evaluator.prepare(configuration) else {
        return;
    };
    if !uses_cmake || prepared.builder.is_none() || engine.builds() == 0 {
        return;
    }
    let files = files_below(&prepared.shared_tree().checkout());
    let caches = files.iter().filter(|file| file.ends_with("CMakeCache.txt"));
    let options = caches
        .flat_map(|cache| likely_options(cache))
        .unique()
        .collect_vec();
    let mut products = files
        .iter()
        .filter(|file| !file.as_str().contains("/CompilerId") && is_build_product(file));
    let has_kernels =
        |file| kernels_in(std::slice::from_ref(file), "").is_ok_and(|kernels| !kernels.is_empty());
    if !options.is_empty() && !products.any(has_kernels) {
        let options = some_of(options.iter().map(|name| format!("-D{name}=ON")), 4);
        engine.workspace.warn(format!(
            "the build compiled no device code; CMake may need one of {options}"
        ));
    }
}
