//! The GPU code that a test's build or its JIT left behind.

use camino::{Utf8Path, Utf8PathBuf};
use wildmatch::WildMatch;

use super::keys::TestKeys;
use super::prepared::Prepared;
use crate::codeobj;
use crate::model::{Kernel, Test, base_arch};
use crate::os::files::{files_below, name};
use crate::tree::Tree;

/// The files that hold a test's GPU code.
pub fn artifacts(
    prepared: &Prepared,
    tree: &Tree,
    test: &Test,
    keys: &TestKeys,
) -> Vec<Utf8PathBuf> {
    let mut files = Vec::from_iter(keys.kernel.as_ref().map(|key| tree.output(key)));
    let folder = prepared.working_folder(tree);
    for artifact in &test.recipe.artifacts {
        let found = files_matching(artifact, &folder);
        if found.is_empty() {
            files.push(folder.join(artifact));
        } else {
            files.extend(found);
        }
    }
    files
}

/// The files below a folder that a glob means, without links. A name that has no wildcard means none.
fn files_matching(glob: &str, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    if !glob.contains(['*', '?']) {
        return Vec::new();
    }
    let glob = WildMatch::new(glob.trim_start_matches("./"));
    let mut files = files_below(folder);
    files.retain(|path| {
        let inside = path.strip_prefix(folder);
        !path.is_symlink() && inside.is_ok_and(|inside| glob.matches(inside.as_str()))
    });
    files
}

/// The kernels in some files: those for `arch`, if there are any, and else all.
pub fn kernels_in(files: &[Utf8PathBuf], arch: &str) -> Result<Vec<Kernel>, String> {
    let mut kernels = Vec::new();
    for file in files {
        let found = read_artifact(file).and_then(|bytes| codeobj::kernels(&bytes));
        kernels.extend(found.map_err(|why| format!("{file}: {why}"))?);
    }
    let is_ours = |kernel: &Kernel| base_arch(&kernel.arch) == base_arch(arch);
    if kernels.iter().any(is_ours) {
        kernels.retain(is_ours);
    }
    kernels.sort();
    kernels.dedup();
    Ok(kernels)
}

/// The kernels that a test compiled while it ran, from the code objects in its JIT's cache.
pub fn jit_kernels(cache: &Utf8Path, arch: &str) -> Result<Vec<Kernel>, String> {
    let mut files = files_below(cache);
    // Triton writes each file in a folder such as `tmp.pid_12_ab`, and moves it out when it is whole.
    let is_whole = |file: &Utf8Path| !name(file.parent().unwrap_or(file)).starts_with("tmp.");
    files.retain(|file| file.extension() == Some("hsaco") && is_whole(file));
    kernels_in(&files, arch)
}

/// The bytes of a file of GPU code, unless it is too large to hold in memory.
pub fn read_artifact(file: &Utf8Path) -> Result<Vec<u8>, String> {
    if file.metadata().map_err(|error| error.to_string())?.len() > codeobj::MOST_BYTES {
        return Err(format!(
            "it is larger than {} GiB",
            codeobj::MOST_BYTES >> 30
        ));
    }
    std::fs::read(file).map_err(|error| error.to_string())
}
