//! What a folder held at one moment, and the way back to it.
//!
//! A snapshot lists every entry, and keeps copies of the newest files up to a small budget. Going back
//! removes what is new and puts back what was changed, which needs a copy only in the rare second case.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File, Metadata};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::files::{create_folder, remove, write};
use super::walk::entries_below;
use crate::model::{OrUnfit, Result, digest};

const MOST_COPIES: usize = 100;
const MOST_COPIED_BYTES: u64 = 16 << 20;

/// What tells that a file has changed, without reading it. A folder has no size and no time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp(Option<(u64, SystemTime)>);

impl Stamp {
    fn new(metadata: &Metadata) -> Self {
        let time = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self((!metadata.is_dir()).then_some((metadata.len(), time)))
    }

    /// The stamp of the file that a path leads to.
    pub fn of(path: &Utf8Path) -> Option<Self> {
        path.metadata()
            .or_else(|_| path.symlink_metadata())
            .ok()
            .map(|metadata| Self::new(&metadata))
    }

    pub fn is_folder(self) -> bool {
        self.0.is_none()
    }
}

pub type Stamps = BTreeMap<String, Stamp>;

/// Each entry below a folder, with its path from there and its stamp.
fn listing(top: &Utf8Path) -> Vec<(String, Stamp)> {
    let entries = entries_below(top, Stamp::new).into_iter();
    entries
        .map(|(inside, stamp)| (inside.to_string_lossy().into_owned(), stamp))
        .collect()
}

pub fn stamps_below(folder: &Utf8Path) -> Stamps {
    listing(folder).into_iter().collect()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub folder: Utf8PathBuf,
    /// Where the list and the copies are kept.
    pub store: Utf8PathBuf,
}

impl Snapshot {
    fn list(&self) -> Utf8PathBuf {
        self.store.join("list")
    }

    fn read_list(&self) -> Option<Vec<(String, Stamp)>> {
        rmp_serde::from_slice(&fs::read(self.list()).ok()?).ok()
    }

    fn copy_of(&self, inside: &str) -> Utf8PathBuf {
        self.store.join(digest(&inside))
    }

    pub fn exists(&self) -> bool {
        self.list().exists()
    }

    pub fn discard(&self) -> Result<()> {
        remove(&self.list())?;
        remove(&self.store)
    }

    /// `volatile` names files that are known to get changed, and are copied whatever their size.
    pub fn take(&self, volatile: &BTreeSet<String>) -> Result<()> {
        create_folder(&self.store)?;
        let stamps = listing(&self.folder);
        let files = stamps
            .iter()
            .filter_map(|(inside, stamp)| Some((inside, stamp.0?)));
        let mut spare_bytes = MOST_COPIED_BYTES;
        let newest = files
            .k_largest_by_key(MOST_COPIES, |(_, (_, time))| *time)
            .filter_map(|(inside, (size, _))| {
                spare_bytes = spare_bytes.checked_sub(size)?;
                Some(inside)
            });
        for inside in newest.chain(volatile) {
            let file = self.folder.join(inside);
            if file
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_file())
            {
                // A file without a copy only costs a rebuild, should a test ever change it.
                let _ = fs::copy(file, self.copy_of(inside))
                    .inspect_err(|_| drop(fs::remove_file(self.copy_of(inside))));
            }
        }
        write(
            &self.list(),
            rmp_serde::to_vec(&stamps).or_unfit("write", &self.list())?,
        )
    }

    pub fn is_untouched(&self) -> bool {
        self.read_list()
            .is_some_and(|list| Stamps::from_iter(list) == stamps_below(&self.folder))
    }

    /// Takes the folder back to the snapshot, and gives the entries for which that was not possible.
    pub fn restore(&self) -> Vec<String> {
        let Some(mut missing) = self.read_list().map(HashMap::<_, _>::from_iter) else {
            return vec![String::new()];
        };
        let mut lost = Vec::new();
        for (path, stamp) in entries_below(&self.folder, Stamp::new) {
            let inside = path.to_string_lossy();
            if missing.get(&*inside) == Some(&stamp) {
                missing.remove(&*inside);
            } else if fs::remove_file(self.folder.as_std_path().join(&path)).is_err()
                && remove(&self.folder.join(&*inside)).is_err()
            {
                lost.push(inside.into_owned());
            }
        }
        // In this order, a folder is put back before its entries.
        for (inside, stamp) in Stamps::from_iter(missing) {
            if self.put_back(&inside, stamp).is_err() {
                lost.push(inside);
            }
        }
        lost
    }

    fn put_back(&self, inside: &str, stamp: Stamp) -> std::io::Result<()> {
        let path = self.folder.join(inside);
        let Some((_, time)) = stamp.0 else {
            return fs::create_dir_all(path);
        };
        fs::copy(self.copy_of(inside), &path)?;
        File::open(path)?.set_modified(time)
    }
}
