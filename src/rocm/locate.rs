//! Finds the files of an install whose place is known only once it has been fetched, or its modules are loaded.

use camino::Utf8Path;

use super::environment::Environment;
use super::install::{Install, Location, recognise};
use super::layout;
use crate::model::{Error, Result};
use crate::os::files::children;

/// Where an install's files turn out to be, now that it is fetched and loaded.
pub fn locate(install: &Install, env: &Environment) -> Result<Location> {
    match &install.location {
        Location::Prefix(path) | Location::Root(path) if !path.is_dir() => {
            Err(Error::unfit(format!("{path} is gone")))
        }
        Location::Loaded => Ok(loaded_location(env).unwrap_or(Location::Loaded)),
        Location::Fetched(folder) => {
            if install.setup.is_some()
                && let Some(location) = loaded_location(env)
            {
                return Ok(location);
            }
            Ok(unpacked_location(folder).unwrap_or(Location::Prefix(folder.clone())))
        }
        location => Ok(location.clone()),
    }
}

/// The ROCm to which an environment points: by a variable, by its Python environment, or by `PATH`.
fn loaded_location(env: &Environment) -> Option<Location> {
    let prefix = |path: &Utf8Path| path.canonicalize_utf8().ok().map(Location::Prefix);
    if let Some(named) = env.get("ROCM_PATH").or(env.get("HIP_PATH"))
        && let Some(location) = prefix(Utf8Path::new(named))
    {
        return Some(location);
    }
    if let Some(folder) = env.get("VIRTUAL_ENV")
        && let Some(install) = recognise(Utf8Path::new(folder))
    {
        return Some(install.location);
    }
    let folders = env.entries("PATH");
    let above_hipcc = folders
        .iter()
        .find(|folder| folder.join("hipcc").exists())?
        .parent()?;
    if layout::is_system(above_hipcc) {
        return None;
    }
    prefix(above_hipcc)
}

/// The ROCm in a folder that a fetch has filled. It is the folder itself, or lies just below it.
fn unpacked_location(folder: &Utf8Path) -> Option<Location> {
    // Packages that were unpacked by hand leave the prefix in `opt`, and make no root that could be entered.
    let has_prefix_in_opt = folder.join("opt").is_dir() && !folder.join("usr/bin/env").exists();
    let mut places = Vec::new();
    if !has_prefix_in_opt {
        places.push(folder.to_path_buf());
    }
    for above in [folder.into(), folder.join("opt"), folder.join("opt/rocm")] {
        places.extend(children(&above));
    }
    Some(places.iter().find_map(|place| recognise(place))?.location)
}
