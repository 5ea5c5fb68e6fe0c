//! Deleting and renaming. Both happen only below a marked folder, and never through a link.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use camino::{Utf8Component, Utf8Path};

use super::marker::is_marked;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::name;

/// The name of a folder that is being made or taken apart begins with this.
pub const HALF_REMOVED: &str = ".partial-";

/// Refuses a path unless real folders alone lead to it from a marked folder.
pub(super) fn check_is_ours(path: &Utf8Path) -> Result<()> {
    let refused = |why: String| Error::unfit(format!("refusing to remove {path}: {why}"));
    if path
        .components()
        .any(|part| part == Utf8Component::ParentDir)
    {
        return Err(refused("its path has `..` in it".into()));
    }
    for folder in path.ancestors().skip(1) {
        if folder.is_symlink() {
            return Err(refused(format!("{folder} is a link"))
                .hint("to keep builds elsewhere, use --work-dir or the config's `work_dir`"));
        }
        if is_marked(folder) {
            return Ok(());
        }
    }
    Err(refused("it is in no folder that gpubisect made".into()))
}

fn is_absent(path: &Utf8Path) -> Result<bool> {
    match path.symlink_metadata() {
        Ok(_) => Ok(false),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(true)
        }
        Err(error) => Err(error).or_unfit("read", path),
    }
}

/// Deletes without asking whose it is. A link is deleted itself.
pub(super) fn delete(path: &Path) -> std::io::Result<()> {
    let attempt = || match fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound) => Ok(()),
        result => result,
    };
    if attempt().is_ok() || path.symlink_metadata().is_err() {
        return Ok(());
    }
    // Some build tools leave read-only folders.
    open_up(path);
    attempt()
}

/// Lets the owner list and change each folder at or below a path. No link is followed.
fn open_up(path: &Path) {
    if !path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
        return;
    }
    // This comes first, since a folder without these rights cannot be listed.
    let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        open_up(&entry.path());
    }
}

/// Removes a file, a link or a folder. One that is not there is no error.
pub fn remove(path: &Utf8Path) -> Result<()> {
    if is_absent(path)? {
        return Ok(());
    }
    check_is_ours(path)?;
    delete(path.as_std_path()).or_unfit("remove", path)
}

/// Removes a folder under a hidden name, so that a kill cannot leave half of it to be taken for the
/// whole.
pub fn remove_whole(folder: &Utf8Path) -> Result<()> {
    if is_absent(folder)? {
        return Ok(());
    }
    let hidden = folder.with_file_name(format!("{HALF_REMOVED}{}", name(folder)));
    remove(&hidden)?;
    rename(folder, &hidden)?;
    remove(&hidden)
}

/// Removes a folder if nothing is left in it.
pub fn remove_if_empty(folder: &Utf8Path) {
    if check_is_ours(folder).is_ok() {
        let _ = fs::remove_dir(folder);
    }
}

/// Moves a file or a folder from one place of ours to another, in place of a file that is there.
pub fn rename(from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    check_is_ours(from)?;
    check_is_ours(to)?;
    fs::rename(from, to).or_unfit("create", to)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::os::files::write;
    use crate::workdir::marker::mark;

    #[test]
    fn nothing_is_removed_outside_a_marked_folder_or_through_a_link() {
        let scratch = camino_tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize_utf8().unwrap();
        let precious = top.join("theirs/data");
        write(&precious, "").unwrap();
        mark(&top.join("ours")).unwrap();
        symlink(top.join("theirs"), top.join("ours/link")).unwrap();
        for path in ["theirs/data", "ours/link/data", "ours/../theirs", "ours"] {
            assert!(remove(&top.join(path)).is_err(), "{path}");
            assert!(remove_whole(&top.join(path)).is_err(), "{path}");
        }
        remove(&top.join("ours/link")).unwrap();
        assert!(precious.exists() && !top.join("ours/link").exists());
    }
}
