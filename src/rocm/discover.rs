//! Finds the installs that nobody has declared.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};

use super::install::{Install, Location, recognise};
use super::modules::ModuleSystem;
use crate::os::files::{children, name};

/// The folders that hold what gpubisect fetched.
pub struct Shelves<'a> {
    /// Where a release goes now.
    pub current: &'a Utf8Path,
    /// Where releases go while no work folder is named.
    pub at_home: &'a Utf8Path,
}

impl Shelves<'_> {
    /// The releases in both folders. One that is in both counts only in the current folder.
    pub fn installs(&self) -> Vec<Install> {
        let mut installs = in_folder(self.at_home);
        installs.retain(|install| {
            !self
                .current
                .join(name(Utf8Path::new(&install.address())))
                .exists()
        });
        installs.extend(in_folder(self.current));
        installs
    }
}

/// The installs directly inside a folder, or else the folder itself if it is one.
fn in_folder(folder: &Utf8Path) -> Vec<Install> {
    let whole = recognise(folder);
    let mut inside = children(folder);
    inside.retain(|path| !name(path).starts_with('.'));
    if whole.is_some() {
        // The only installs inside another are those such as `core-7.10` in TheRock's `/opt/rocm`.
        inside.retain(|path| name(path).starts_with("core-"));
    }
    let installs: Vec<Install> = inside.iter().filter_map(|path| recognise(path)).collect();
    if installs.is_empty() {
        Vec::from_iter(whole)
    } else {
        installs
    }
}

/// The installs in the folders that `GPUBISECT_ROCM_PATH` lists, or else those in the usual places.
pub fn discover(fetched: &Shelves, warnings: &mut Vec<String>) -> Vec<Install> {
    let Ok(list) = env::var("GPUBISECT_ROCM_PATH") else {
        return in_usual_places(fetched);
    };
    let mut installs = Vec::new();
    for folder in list.split(':').filter(|folder| !folder.is_empty()) {
        let found = in_folder(Utf8Path::new(folder));
        if found.is_empty() {
            warnings.push(format!("GPUBISECT_ROCM_PATH: no ROCm install in {folder}"));
        }
        installs.extend(found);
    }
    installs
}

fn in_usual_places(fetched: &Shelves) -> Vec<Install> {
    let mut folders = children(Utf8Path::new("/opt"));
    folders.retain(|path| name(path).starts_with("rocm"));

    let mut installs: Vec<Install> = folders
        .iter()
        .flat_map(|folder| in_folder(folder))
        .collect();
    installs.extend(fetched.installs());
    for variable in ["ROCM_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"] {
        if let Ok(folder) = env::var(variable) {
            installs.extend(recognise(&Utf8PathBuf::from(folder)));
        }
    }
    installs.extend(recognise(Utf8Path::new("/usr")));
    let modules = ModuleSystem::find().map(ModuleSystem::rocm_modules);
    let loaded = env::var("LOADEDMODULES").unwrap_or_default();
    let in_rocm_path = env::var("ROCM_PATH")
        .ok()
        .and_then(|path| Utf8Path::new(&path).canonicalize_utf8().ok());
    for module in modules.unwrap_or_default() {
        // A site's module is the right way into the prefix of its version in /opt, or into the one that it has
        // put in ROCM_PATH, and so takes its place.
        let is_loaded = loaded.split(':').any(|name| name == module.name);
        installs.retain(|install| {
            let Location::Prefix(path) = &install.location else {
                return true;
            };
            let is_modules =
                path.starts_with("/opt") || (is_loaded && in_rocm_path.as_ref() == Some(path));
            !is_modules || install.version != module.version
        });
        installs.push(Install {
            modules: vec![module.name],
            ..Install::new(module.version, Location::Loaded)
        });
    }
    installs
}

/// Whether an install that was discovered is one that is known already.
pub fn is_same(discovered: &Install, known: &Install) -> bool {
    if discovered.location == Location::Loaded {
        return discovered
            .modules
            .iter()
            .all(|module| known.modules.contains(module));
    }
    // One prefix may only link to the files of another, as TheRock's `/opt/rocm` does to its `core-7.12`.
    let programs = |install: &Install| {
        Utf8Path::new(&install.address())
            .join("bin")
            .canonicalize_utf8()
            .ok()
    };
    discovered.location == known.location
        || (discovered.version == known.version
            && programs(discovered).is_some()
            && programs(discovered) == programs(known))
}
