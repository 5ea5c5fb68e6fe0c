//! Deleting and renaming. Both happen only below a marked folder, and never through a link.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::marker::is_marked;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::{create_folder, name};

/// Begins the name of a folder that is being made or taken apart.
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
    let entries = walkdir::WalkDir::new(path).follow_root_links(false);
    for entry in entries.into_iter().flatten() {
        if entry.file_type().is_dir() {
            let _ = fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700));
        }
    }
    attempt()
}

/// Removes a file, a link or a folder. One that is not there is no error.
pub fn remove(path: &Utf8Path) -> Result<()> {
    if is_absent(path)? {
        return Ok(());
    }
    check_is_ours(path)?;
    delete(path.as_std_path()).or_unfit("remove", path)
}

/// Hides a folder before taking it apart, so that half of it is never taken for the whole.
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

/// Where the way to a path in a checkout ends.
enum Way {
    /// At the path's own place, with no link before it.
    Open(Utf8PathBuf),
    /// At this earlier part, which is no folder.
    Blocked(Utf8PathBuf),
}

/// Follows the way to a path, and keeps it from leaving the checkout.
///
/// It may lead through a link to a folder of the user's. That link becomes a folder of links to each
/// of the user's entries. So commands find all that they did before, and one entry can be replaced.
fn keep_way_inside(checkout: &Utf8Path, inside: &Utf8Path) -> Result<Way> {
    let top = checkout.canonicalize_utf8().or_unfit("read", checkout)?;
    let mut place = top.clone();
    for part in inside.parent().unwrap_or(inside).components() {
        place.push(part);
        if !place.is_dir() {
            return Ok(Way::Blocked(place));
        }
        let real = place.canonicalize_utf8().or_unfit("read", &place)?;
        if real.starts_with(&top) {
            place = real;
        } else {
            link_each_entry(&place, &real)?;
        }
    }
    Ok(Way::Open(place.join(name(inside))))
}

/// Removes a path from a checkout, and nothing outside it.
pub fn clear_output(checkout: &Utf8Path, inside: &Utf8Path) -> Result<()> {
    match keep_way_inside(checkout, inside)? {
        Way::Open(path) => remove(&path),
        Way::Blocked(_) => Ok(()),
    }
}

/// Removes whatever keeps a file from being written at a path in a checkout, or would lead the
/// writing outside.
pub fn make_way_for(checkout: &Utf8Path, inside: &Utf8Path) -> Result<()> {
    match keep_way_inside(checkout, inside)? {
        Way::Open(path) | Way::Blocked(path) => remove(&path),
    }
}

/// Replaces a link to a folder with a folder of links to that folder's entries.
fn link_each_entry(link: &Utf8Path, folder: &Utf8Path) -> Result<()> {
    let entries = fs::read_dir(folder).or_unfit("read", folder)?;
    remove(link)?;
    create_folder(link)?;
    for entry in entries {
        let entry = entry.or_unfit("read", folder)?;
        symlink(entry.path(), link.as_std_path().join(entry.file_name()))
            .or_unfit("write in", link)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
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
