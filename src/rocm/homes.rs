//! An install's *homes* are the folders from which its libraries may be loaded. Modules, Spack and wheels spread
//! one ROCm over several.

use camino::{Utf8Path, Utf8PathBuf};

use super::environment::Environment;
use super::layout::{self, LIBRARY_FOLDERS};
use crate::formats::probe::is_runtime;
use crate::os::files::{children, name};

/// The homes of a prefix. `without_rocm` is the environment before its modules and its setup, and `env` the one after.
pub fn library_homes(
    prefix: &Utf8Path,
    without_rocm: &Environment,
    env: &Environment,
) -> Vec<Utf8PathBuf> {
    let mut homes = if layout::is_system(prefix) {
        vec![prefix.join("lib"), prefix.join("lib64")]
    } else {
        vec![prefix.to_path_buf()]
    };
    for list in ["LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH"] {
        let before = without_rocm.entries(list);
        let added = env
            .entries(list)
            .into_iter()
            .filter(|entry| !before.contains(entry));
        // A companion module may bring another ROCm's libraries along, and those are not ours.
        let version_of = |entry: &Utf8Path| entry.ancestors().take(2).find_map(layout::version);
        let ours = added.filter(|entry| {
            version_of(entry).is_none_or(|other| Some(other) == layout::version(prefix))
        });
        homes.extend(ours.filter_map(|entry| entry.canonicalize_utf8().ok()));
    }
    // The libraries of a Spack view are links into its store.
    let libraries = LIBRARY_FOLDERS
        .iter()
        .flat_map(|folder| children(&prefix.join(folder)));
    let linked = libraries
        .filter(|library| is_runtime(library.as_str()))
        .filter_map(|library| library.canonicalize_utf8().ok());
    homes.extend(linked);
    // Spack and AMD's wheels keep the HSA runtime beside HIP, and not in it.
    if let Some(start) = start_of_sibling_names(name(prefix))
        && let Some(parent) = prefix.parent()
    {
        homes.extend(
            children(parent)
                .into_iter()
                .filter(|path| name(path).starts_with(&start)),
        );
    }
    homes
}

/// How the names of the folders begin that hold the rest of a ROCm whose HIP is in a folder of this name.
fn start_of_sibling_names(folder: &str) -> Option<String> {
    if folder.starts_with("_rocm_sdk") {
        return Some("_rocm_sdk".into());
    }
    let version = folder.strip_prefix("hip-")?.split('-').next()?;
    Some(format!("hsa-rocr-dev-{version}-"))
}
