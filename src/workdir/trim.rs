//! Keeps the work folder to its budget, and takes nothing that a process or a queued job may use.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use strum::IntoEnumIterator;

use super::layout::{Shelf, has_our_name};
use super::lease::Lease;
use super::removal::{remove, remove_whole};
use crate::model::Result;
use crate::os::files::{entries, name};
use crate::os::lock;
use crate::os::walk::readable_entries_below;

/// An entry of a shelf that expires is removed after this long unused.
const SHELF_LIFE: Duration = Duration::from_secs(14 * 24 * 3600);

/// What one trimming did.
#[derive(Default)]
pub struct Trimmed {
    /// How many folders it removed.
    pub removed: usize,
    /// The size of those.
    pub bytes: u64,
    pub bytes_kept: u64,
}

impl Trimmed {
    pub fn count_removed(&mut self, bytes: u64) {
        self.removed += 1;
        self.bytes += bytes;
        self.bytes_kept -= bytes;
    }
}

/// The bytes that an entry takes on disk. A file with several hard links counts for a share at
/// each, so that it counts once in all.
fn share_of_disk(file: &fs::Metadata) -> u64 {
    let links = if file.is_dir() { 1 } else { file.nlink() };
    file.blocks() * 512 / links.max(1)
}

/// A folder's size on disk. It is measured once and kept in `note`, which whoever changes the folder removes.
pub fn size_of(folder: &Utf8Path, note: &Utf8Path) -> u64 {
    let noted = fs::read_to_string(note).ok();
    if let Some(size) = noted.and_then(|text| text.parse().ok()) {
        return size;
    }
    let sizes = readable_entries_below(folder, share_of_disk);
    let size: u64 = sizes.into_iter().map(|(_, bytes)| bytes).sum();
    // Without the note, it is only measured again.
    let _ = fs::write(note, size.to_string());
    size
}

fn last_change(path: &Utf8Path) -> SystemTime {
    path.symlink_metadata()
        .and_then(|file| file.modified())
        .unwrap_or(SystemTime::UNIX_EPOCH)
}

fn has_expired(entry: &Utf8Path) -> bool {
    last_change(entry) + SHELF_LIFE < SystemTime::now()
}

fn our_entries(lease: &Lease, shelf: Shelf) -> Result<Vec<Utf8PathBuf>> {
    let mut all = entries(&lease.work.shelf(shelf))?;
    all.retain(|entry| has_our_name(entry));
    Ok(all)
}

struct StoredTree {
    folder: Utf8PathBuf,
    lock: Utf8PathBuf,
    bytes: u64,
}

/// The trees and the Python environments, the one that was used longest ago first.
fn stored_trees(lease: &Lease) -> Result<Vec<StoredTree>> {
    let mut trees: Vec<StoredTree> = our_entries(lease, Shelf::Builds)?
        .into_iter()
        .chain(our_entries(lease, Shelf::Environments)?)
        .filter(|folder| folder.is_dir() && !folder.is_symlink())
        .map(|folder| StoredTree {
            lock: folder.with_extension("lock"),
            bytes: size_of(&folder, &folder.join("size")),
            folder,
        })
        .collect();
    trees.sort_by_cached_key(|tree| last_change(&tree.lock));
    Ok(trees)
}

/// Removes unused trees, in their order, until the rest fit the budget. Says whether it removed any.
fn remove_oldest(
    lease: &Lease,
    trees: &[StoredTree],
    budget: u64,
    trimmed: &mut Trimmed,
) -> Result<bool> {
    let removed_before = trimmed.removed;
    for tree in trees {
        if trimmed.bytes_kept <= budget {
            break;
        }
        let Some(_lock) = lock::attempt(&tree.lock)? else {
            continue;
        };
        if !lease.in_use()?.trees.contains(name(&tree.folder)) {
            tracing::debug!(tree = %tree.folder, "removed, to keep to the budget");
            remove_whole(&tree.folder)?;
            trimmed.count_removed(tree.bytes);
        }
    }
    Ok(trimmed.removed > removed_before)
}

/// Removes the trees that were used longest ago until the rest fit the budget, and whatever has expired.
pub fn trim(lease: &Lease, budget: u64) -> Result<Trimmed> {
    lease.work.claim()?;
    let mut trees = stored_trees(lease)?;
    let mut trimmed = Trimmed {
        bytes_kept: trees.iter().map(|tree| tree.bytes).sum(),
        ..Trimmed::default()
    };
    // A queued job holds no lease, and may use any tree, toolchain or program.
    let jobs = our_entries(lease, Shelf::Jobs)?;
    if !jobs.iter().all(|owner| has_expired(owner)) {
        return Ok(trimmed);
    }
    let shares_files = !our_entries(lease, Shelf::Environments)?.is_empty();
    while remove_oldest(lease, &trees, budget, &mut trimmed)? && shares_files {
        // A file that a removed entry shared with others now counts for more in those.
        for tree in &trees {
            remove(&tree.folder.join("size"))?;
        }
        trees = stored_trees(lease)?;
        let kept: u64 = trees.iter().map(|tree| tree.bytes).sum();
        trimmed.bytes = (trimmed.bytes + trimmed.bytes_kept).saturating_sub(kept);
        trimmed.bytes_kept = kept;
    }
    remove_expired(lease, budget)?;
    Ok(trimmed)
}

/// Removes the entries that have long been unused. With a budget of nothing, it removes them however new they are.
fn remove_expired(lease: &Lease, budget: u64) -> Result<()> {
    // A lease does not list the toolchains and files that its process uses, so all of them stay.
    let in_use = lease.in_use()?;
    if in_use.has_other_processes {
        return Ok(());
    }
    for link in entries(&lease.work.shelf(Shelf::Tmp))? {
        if link.is_symlink() && !link.exists() {
            remove(&link)?;
        }
    }
    for shelf in Shelf::iter().filter(|shelf| shelf.expires()) {
        for entry in our_entries(lease, shelf)? {
            let is_unused_by_us = last_change(&entry) < lease.began;
            if is_unused_by_us && (budget == 0 || has_expired(&entry)) {
                remove(&entry)?;
            }
        }
    }
    Ok(())
}
