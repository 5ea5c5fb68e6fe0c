//! Paths, folders, and files that appear whole or not at all.

use std::os::unix::fs::PermissionsExt;
use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use crate::model::{Error, OrUnfit, Result};

/// Sorted. A folder that cannot be read has none.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or("")
}

/// Absolute, and with links resolved as far as it exists.
pub fn resolved(given: &Path) -> Result<PathBuf> {
    let path = path::absolute(given).map_err(|error| Error::unreadable(given, error))?;
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    let path: PathBuf = path.ancestors().find_map(real).unwrap_or(path.clone()).components().collect();
    match path.to_str() {
        Some(_) => Ok(path),
        None => Err(Error::input(format!("the path {} is not UTF-8", path.display()))
            .hint("rename it, or use another")),
    }
}

/// Resolves `.` and `..` without looking at the disk.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidied.file_name().is_some() {
            tidied.pop();
        } else {
            tidied.push(part);
        }
    }
    tidied
}

pub fn remove(path: &Path) -> Result<()> {
    let attempt = || fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    if attempt().is_ok() || path.symlink_metadata().is_err() {
        return Ok(());
    }
    // Some build tools leave read-only folders.
    let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    for folder in entries.filter(|entry| entry.file_type().is_dir()) {
        let _ = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
    }
    attempt().or_unfit("remove", path)
}

/// Makes a file or a folder unless it is there. `make` is given a path to fill, alone in a hidden
/// folder, and only its finished work is moved into place. Several processes may race to do it.
pub fn publish(target: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if target.exists() {
        return Ok(());
    }
    let parent = target.parent().unwrap_or(target);
    let hidden = fs::create_dir_all(parent)
        .and_then(|()| tempfile::tempdir_in(parent))
        .or_unfit("write in", parent)?;
    let draft = hidden.path().join("draft");
    make(&draft)?;
    fs::rename(draft, target)
        .or_else(|error| if target.exists() { Ok(()) } else { Err(error) })
        .or_unfit("create", target)
}

/// A digest of a file.
pub fn content_of(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize().to_hex()[..32].to_string())
}
