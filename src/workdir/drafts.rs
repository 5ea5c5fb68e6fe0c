//! Files and folders that appear whole or not at all. Each is made as a draft in a scratch folder
//! beside its place, and is then moved there.
//!
//! These functions work anywhere, and not only in our own folders.

use std::fs::{self, File};
use std::time::SystemTime;

use camino::Utf8Path;

use crate::model::{OrUnfit, Result};
use crate::os::files::create_folder;

/// A hidden folder inside `parent`, which is removed when the value is dropped.
pub fn scratch_folder(parent: &Utf8Path) -> Result<camino_tempfile::Utf8TempDir> {
    create_folder(parent)?;
    camino_tempfile::tempdir_in(parent).or_unfit("write in", parent)
}

/// Whether a name is that of a scratch folder, which a killed process may have left.
pub(super) fn is_scratch_name(name: &str) -> bool {
    name.strip_prefix(".tmp")
        .is_some_and(|random| random.len() == 6)
}

/// Makes a file or a folder unless it is there, and otherwise notes that it is still in use. `make`
/// is given the path of a draft to fill. Several processes may race to do it.
pub fn publish(target: &Utf8Path, make: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<()> {
    if target.exists() {
        // Its time decides only when it expires, so one that belongs to another user is still of use.
        let _ = File::open(target).and_then(|file| file.set_modified(SystemTime::now()));
        return Ok(());
    }
    let scratch = scratch_folder(target.parent().unwrap_or(target))?;
    let draft = scratch.path().join("draft");
    make(&draft)?;
    match fs::rename(draft, target) {
        Err(_) if target.exists() => Ok(()),
        moved => moved.or_unfit("create", target),
    }
}

/// Makes a file or a folder, in place of whatever is there. If `make` fails, nothing has changed.
///
/// What was there is deleted, so the caller must know that gpubisect wrote it. A link is replaced
/// itself, and is not followed.
pub fn replace(target: &Utf8Path, make: impl FnOnce(&Utf8Path) -> Result<()>) -> Result<()> {
    let scratch = scratch_folder(target.parent().unwrap_or(target))?;
    let draft = scratch.path().join("draft");
    make(&draft)?;
    if !draft.is_dir() || target.symlink_metadata().is_err() {
        return fs::rename(draft, target).or_unfit("write", target);
    }
    // A folder cannot be moved over another, so the old one goes into the scratch folder first.
    let old = scratch.path().join("old");
    fs::rename(target, &old).or_unfit("replace", target)?;
    let moved = fs::rename(draft, target);
    if moved.is_err() {
        fs::rename(&old, target).or_unfit("put back", target)?;
    }
    moved.or_unfit("replace", target)
}
