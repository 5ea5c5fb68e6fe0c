//! What a folder holds, exactly enough that any later change to it is seen.
//!
//! Unlike a snapshot, an inventory keeps no copies. It serves a folder whose files can be had again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::files::{remove, utf8, write};
use super::walk::{Entry, entries_of, folders_below};
use crate::model::{Error, Result};

/// No file system's clock ticks more slowly than this.
const LONGEST_TICK: Duration = Duration::from_secs(2);

/// The seconds and nanoseconds of a file's last change, which no program can set back.
pub fn change_time(file: &Utf8Path) -> Option<(i64, i64)> {
    file.symlink_metadata()
        .ok()
        .map(|metadata| (metadata.ctime(), metadata.ctime_nsec()))
}

/// Waits until the clock of a folder's file system has ticked. A change within the same tick as the one
/// before it could not be seen.
pub fn await_next_tick(folder: &Utf8Path) -> Result<()> {
    let probe = folder.join("tick");
    let now = || -> Result<_> {
        write(&probe, "")?;
        let time = change_time(&probe);
        remove(&probe)?;
        Ok(time)
    };
    let (first, began) = (now()?, Instant::now());
    while now()? <= first {
        if began.elapsed() > LONGEST_TICK {
            return Err(Error::unfit(format!(
                "the clock of the file system of {folder} does not advance"
            )));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Entries as one text, which is quick to store and to compare. Each has a record of its name, a slash and
/// its state, which a zero byte ends. A folder's time is left out, as it only repeats what its entries say.
fn listing(entries: &[Entry]) -> String {
    let mut text = String::new();
    for (name, metadata) in entries {
        let time = if metadata.is_dir() {
            (0, 0)
        } else {
            (metadata.ctime(), metadata.ctime_nsec())
        };
        text.push_str(&name.to_string_lossy());
        // Writing to a string cannot fail.
        let _ = write!(text, "/{:o} {:x} {:x}\0", metadata.mode(), time.0, time.1);
    }
    text
}

/// The folders that lead to some entries, and those entries, which may be folders themselves.
pub fn folders_towards(paths: &[String]) -> BTreeSet<Utf8PathBuf> {
    paths
        .iter()
        .flat_map(|path| Utf8Path::new(path).ancestors())
        .map(Utf8PathBuf::from)
        .collect()
}

/// The listing of a folder and of each one below it, by its path from there.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Inventory(BTreeMap<Utf8PathBuf, String>);

impl Inventory {
    pub fn take(top: &Utf8Path) -> Result<Self> {
        let folders = folders_below(top, |_, entries| listing(&entries)).into_iter();
        folders
            .map(|(folder, listing)| Ok((utf8(folder)?, listing)))
            .try_collect()
            .map(Self)
    }

    /// The folders of which another inventory says something else, or nothing.
    pub fn folders_unlike(&self, other: &Self) -> BTreeSet<Utf8PathBuf> {
        let unlike = self
            .0
            .iter()
            .filter(|(folder, listed)| other.0.get(*folder) != Some(listed));
        unlike.map(|(folder, _)| folder.clone()).collect()
    }

    /// Removes from some folders every entry that is new or has changed. Gives the listed entries that they
    /// then lack, with those of the folders that went.
    pub fn prune(&self, top: &Utf8Path, folders: &BTreeSet<Utf8PathBuf>) -> Result<Vec<String>> {
        let mut lacking = Vec::new();
        let mut removed = HashSet::<Utf8PathBuf>::new();
        // In this order, a folder comes before those inside it.
        for (folder, listed) in &self.0 {
            let is_gone = folder.ancestors().any(|above| removed.contains(above));
            if !is_gone && !folders.contains(folder) {
                continue;
            }
            let mut unseen: HashSet<&str> = listed.split_inclusive('\0').collect();
            let entries = if is_gone {
                Vec::new()
            } else {
                entries_of(top.join(folder).as_std_path())
            };
            let records = listing(&entries);
            for ((name, _), record) in entries.into_iter().zip(records.split_inclusive('\0')) {
                if !unseen.remove(record) {
                    let inside = folder.join(utf8(name)?);
                    remove(&top.join(&inside))?;
                    removed.insert(inside);
                }
            }
            let names = unseen
                .into_iter()
                .filter_map(|record| record.split('/').next());
            lacking.extend(names.map(|name| folder.join(name).into_string()));
        }
        Ok(lacking)
    }

    /// Looks again at the [`folders_towards`] some entries.
    pub fn update(&mut self, top: &Utf8Path, paths: &[String]) {
        for folder in folders_towards(paths) {
            // What lies behind a link is no part of the inventory, and neither is the link's own listing.
            let is_reached = folder
                .parent()
                .is_none_or(|parent| self.0.contains_key(parent));
            let path = top.join(&folder);
            if is_reached
                && path
                    .symlink_metadata()
                    .is_ok_and(|metadata| metadata.is_dir())
            {
                self.0
                    .insert(folder, listing(&entries_of(path.as_std_path())));
            } else {
                self.0.remove(&folder);
            }
        }
    }
}
