//! The parts that an install is made of: which files each has, and where its sources are.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::active::Active;
use super::layout;
use crate::model::text::pattern;
use crate::model::{Version, requirement};
use crate::os::files::files_below;
use crate::suite::DeclaredComponents;

pub const HEADERS: &str = "headers";
pub const COMPILER: &str = "compiler";
pub const DEVICE_LIBS: &str = "device-libs";
pub const RUNTIME: &str = "runtime";
pub const HSA: &str = "hsa";
pub const COMGR: &str = "comgr";
pub const HIPRTC: &str = "hiprtc";
/// All the files that no component has.
pub const OTHER: &str = "other";

/// The folders of HIP's repositories whose contents lie in an install's `include`.
pub const HEADER_FOLDERS: [&str; 4] = [
    "include",
    "hipamd/include",
    "projects/hip/include",
    "projects/clr/hipamd/include",
];
/// The headers that HIP's build generates, and that a commit therefore lacks.
pub const GENERATED_HEADERS: [&str; 2] = ["hip_version.h", "hip_prof_str.h"];

/// Matches one of ROCm's libraries, or a file in the folder of its kernels. Each library is a component.
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^lib(?:64|/[\w-]+-gnu)?/(?:lib)?((?:roc|hip|rccl|MIOpen)[\w-]*)(?:\.so|/)")
});
/// In a prefix that holds the whole system, only these are ROCm's.
static ROCM_IN_SYSTEM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^include/(?:hip|hsa|roc|amd|rccl|miopen|thrust)|^lib|^bin/(?:hip|amd|clang)|^share/(?:roc|hipblas|miopen|rccl)",
    )
});

#[derive(Deserialize)]
struct BuiltIn {
    name: String,
    files: Vec<String>,
    #[serde(default)]
    eras: Vec<Sources>,
    #[serde(default)]
    is_library: bool,
}

/// Where a component's commits are, and how one is built.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Sources {
    /// A requirement on the releases that these sources are for.
    rocm: Option<String>,
    pub repository: Vec<String>,
    pub build: Option<String>,
    /// Whether a build takes as long as LLVM's, and so must be asked for.
    pub large: bool,
    /// Whether `build` is the user's own, or is known to have built these sources.
    pub tried: bool,
}

static BUILT_IN: LazyLock<Vec<BuiltIn>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("components.yaml")).unwrap_or_default());

/// An install's files by their components, as paths from its prefix.
pub type Inventory = BTreeMap<String, Vec<Utf8PathBuf>>;

/// ROCm's own components, with those that the user declared.
pub struct Components<'a>(pub &'a DeclaredComponents);

/// The matchers of some globs. One that names a folder also matches all that is in it.
fn matchers(globs: &[String]) -> Vec<WildMatch> {
    let both = |glob: &String| [glob.clone(), format!("{}/*", glob.trim_end_matches('/'))];
    globs
        .iter()
        .flat_map(both)
        .map(|glob| WildMatch::new(&glob))
        .collect()
}

impl Components<'_> {
    /// Whether the user gave its files. Such a component is always a candidate.
    pub fn is_declared(&self, name: &str) -> bool {
        self.0
            .get(name)
            .is_some_and(|declared| !declared.files.0.is_empty())
    }

    pub fn inventory(&self, install: &Active) -> Inventory {
        let declared = self
            .0
            .iter()
            .map(|(name, declared)| (name, matchers(&declared.files.0)));
        let declared: Vec<_> = declared.collect();
        let built_in = BUILT_IN
            .iter()
            .filter(|component| !self.is_declared(&component.name));
        let built_in: Vec<_> = built_in
            .map(|component| (&component.name, matchers(&component.files)))
            .collect();
        let first_match = |components: &[(&String, Vec<WildMatch>)], path: &str| {
            let (name, _) = components
                .iter()
                .find(|(_, globs)| globs.iter().any(|glob| glob.matches(path)))?;
            Some(name.to_string())
        };
        let is_shared = layout::is_system(&install.prefix);
        let owner = |path: &str| {
            let mut owner = first_match(&declared, path);
            if owner.is_none() && (!is_shared || ROCM_IN_SYSTEM.is_match(path)) {
                owner = first_match(&built_in, path).or_else(|| library_of(path));
            }
            owner.unwrap_or(OTHER.into())
        };
        let mut inventory = Inventory::new();
        for file in files_below(&install.files) {
            let path = file.strip_prefix(&install.files).unwrap_or(&file);
            inventory
                .entry(owner(path.as_str()))
                .or_default()
                .push(path.into());
        }
        inventory
    }

    /// The sources of a component as it is in a release.
    pub fn sources(&self, name: &str, release: Option<&Version>) -> Sources {
        let fits = |era: &&Sources| {
            let wanted = era.rocm.as_deref().and_then(|text| requirement(text).ok());
            wanted
                .zip(release)
                .is_none_or(|(wanted, release)| release.meets(&wanted))
        };
        let built_in = BUILT_IN.iter().find(|component| component.name == name);
        let mut sources = built_in
            .and_then(|component| component.eras.iter().find(fits))
            .cloned()
            .unwrap_or_default();
        if let Some(declared) = self.0.get(name) {
            if !declared.repository.0.is_empty() {
                sources.repository = declared.repository.0.clone();
            }
            if declared.build.is_some() {
                sources.build = declared.build.clone();
                sources.large = false;
                sources.tried = true;
            }
        }
        sources
    }
}

/// The component of one of ROCm's libraries, given its path from the prefix.
pub fn library_of(path: &str) -> Option<String> {
    Some(LIBRARY.captures(path)?[1].to_lowercase())
}

/// Whether a file of this name is one of ROCm's libraries, such as rocBLAS.
pub fn is_rocm_library(file: &str) -> bool {
    library_of(&format!("lib/{file}")).is_some()
}

/// Whether a component is a library that only some programs load, and no part of HIP or of its compiler.
pub fn is_library(name: &str) -> bool {
    let is_core = |component: &BuiltIn| component.name == name && !component.is_library;
    name != OTHER && !BUILT_IN.iter().any(is_core)
}

/// A header's path from `include/`, given its path from the prefix.
pub fn header_name(path: &Utf8Path) -> Option<&Utf8Path> {
    path.strip_prefix("include").ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_era_has_its_repositories() {
        let declared = DeclaredComponents::new();
        let names = |component: &str, release: &str| {
            let sources = Components(&declared).sources(component, release.parse().ok().as_ref());
            Vec::from_iter(
                sources
                    .repository
                    .iter()
                    .filter_map(|url| url.rsplit('/').next()),
            )
            .join(" ")
        };
        assert_eq!(names(HEADERS, "6.4.3"), "clr HIP");
        assert_eq!(names(HEADERS, "7.2.4"), "rocm-systems");
        assert_eq!(names(DEVICE_LIBS, "5.7.1"), "ROCm-Device-Libs");
        assert_eq!(names(HSA, "6.0.2"), "ROCR-Runtime");
        assert_eq!(
            library_of("lib/librocblas.so.4").as_deref(),
            Some("rocblas")
        );
        assert_eq!(
            library_of("lib/rocblas/library/Kernels.so-000-gfx90a.hsaco").as_deref(),
            Some("rocblas")
        );
    }
}
