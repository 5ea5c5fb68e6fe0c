//! The ROCm that wheels bring along: its release, and its shared libraries.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use camino::Utf8PathBuf;
use regex::Regex;

use super::installed::Distributions;
use crate::model::Version;
use crate::model::text::pattern;
use crate::os::files::name;

const HIP_RUNTIME: &str = "libamdhip64.so";

/// One of ROCm's shared libraries in an environment.
pub struct Library {
    /// Several packages may each bring a copy, and one may have it under several names.
    pub files: Vec<Utf8PathBuf>,
    /// The folder beside it from which it loads its kernels, as rocBLAS does from `rocblas`.
    pub data: Option<Utf8PathBuf>,
}

/// ROCm's libraries among some packages' files, each by its name without a version, such as `librocblas.so`.
pub fn bundled_libraries(distributions: &Distributions) -> BTreeMap<String, Library> {
    // auditwheel puts a hash after the name of a library that it copies into a wheel.
    static FILE: LazyLock<Regex> = LazyLock::new(|| {
        let families = "amd_comgr|amdhip|hsa|hip|roc[^k]|rccl|MIOpen|aotriton|magma";
        pattern(&format!(
            r"^lib((?:{families})[\w-]*?)(?:-[0-9a-f]{{8}})?\.so(?:\.[\d.]+)?$"
        ))
    });
    let mut libraries = BTreeMap::new();
    for file in distributions.values().flat_map(|package| package.files()) {
        let Some(found) = FILE.captures(name(&file)) else {
            continue;
        };
        let data = file.with_file_name(&found[1]);
        let entry = libraries.entry(format!("lib{}.so", &found[1]));
        let library = entry.or_insert(Library {
            files: Vec::new(),
            data: data.is_dir().then_some(data),
        });
        library.files.push(file);
    }
    libraries
}

/// The release of the ROCm in an environment. A wheel that was only built for a release holds none.
pub fn bundled_release(distributions: &Distributions) -> Option<Version> {
    // TheRock gives each of its packages the version of the release.
    if let Some(core) = distributions.get("rocm-sdk-core") {
        if !bundled_libraries(distributions).contains_key(HIP_RUNTIME) {
            return None;
        }
        return core.version.parse().ok();
    }
    let torch = distributions.get("torch")?;
    let files = torch.files();
    if !files
        .iter()
        .any(|file| name(file).starts_with("libamdhip64"))
    {
        return None;
    }
    if let Some(stated) = torch.stated(&["rocm"]) {
        return stated.parse().ok();
    }
    if let Some(local) = pattern(r"\+rocm(\d+(?:\.\d+)+)").captures(&torch.version) {
        return local[1].parse().ok();
    }
    // HIP's version has ROCm's first two numbers, and then a number of its own.
    let hip = torch.stated(&["hip"])?;
    pattern(r"^\d+\.\d+").find(&hip)?.as_str().parse().ok()
}
