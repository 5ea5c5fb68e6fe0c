//! Clears a path in a checkout, although a link on the way to it may lead to a folder of the user's.

use std::fs;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};

use super::removal::remove;
use crate::model::{OrUnfit, Result};
use crate::os::files::{create_folder, name};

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
