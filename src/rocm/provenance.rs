//! What the files of a prefix say of who built it, and from which commits.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::layout::{self, MANIFEST};
use super::published::Receipt;
use crate::model::text::{pattern, short};
use crate::os::files::{children, name, read_json};

/// The commits in TheRock's manifest, and the one in HIP's header.
pub fn pinned_commits(files: &Utf8Path) -> Vec<String> {
    let manifest: Value = read_json(&files.join(MANIFEST)).unwrap_or_default();
    let submodules = manifest["submodules"].as_array().into_iter().flatten();
    let mut commits: Vec<String> = submodules
        .filter_map(|submodule| Some(submodule["pin_sha"].as_str()?.to_string()))
        .collect();
    let header =
        std::fs::read_to_string(files.join("include/hip/hip_version.h")).unwrap_or_default();
    if let Some(found) = pattern(r#"HIP_VERSION_GITHASH\s+"([0-9a-f]{7,40})""#).captures(&header) {
        commits.push(found[1].to_string());
    }
    commits
}

pub fn describe(files: &Utf8Path) -> Option<String> {
    let mut parts = Vec::new();
    parts.extend(maker(files).map(|maker| format!("{maker}'s build")));
    parts.extend(layout::hip_version(files).map(|version| format!("HIP {version}")));
    parts.extend(clang_version(files).map(|version| format!("clang {version}")));
    for commit in pinned_commits(files) {
        parts.push(format!("commit {}", short(&commit)));
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn maker(files: &Utf8Path) -> Option<&'static str> {
    if layout::is_debian(files) {
        Some("Debian")
    } else if files.join(MANIFEST).exists() {
        Some("TheRock")
    } else {
        Receipt::of(files).map(|_| "AMD")
    }
}

/// clang keeps its own headers in a folder that is named by its version.
fn clang_version(files: &Utf8Path) -> Option<String> {
    let amds = ["llvm", "lib/llvm"].map(Utf8PathBuf::from);
    let mut llvms = amds.into_iter().chain(layout::debian_llvms(files));
    let folder = llvms.find_map(|llvm| children(&files.join(llvm).join("lib/clang")).pop())?;
    Some(name(&folder).to_string())
}
