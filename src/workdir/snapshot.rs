//! What a folder held at one moment, and the way back to it.
//!
//! A snapshot lists every entry, and keeps copies of the newest files up to a small budget. Going back
//! removes what is new and puts back what was changed, which needs a copy only in the rare second case.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use camino::Utf8PathBuf;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::removal::{check_is_ours, delete, remove, rename};
use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::{create_folder, write};
use crate::os::stamp::Stamp;
use crate::os::walk::entries_below;

const MOST_COPIES: usize = 100;
const MOST_COPIED_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Entry {
    Folder,
    File(Stamp),
    /// A link, with its target.
    Link(String),
}

struct Listed {
    /// Its path from the snapshot's folder.
    path: PathBuf,
    entry: Entry,
}

/// Entries by their paths. In this order, a folder comes before its entries.
type List = BTreeMap<String, Entry>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub folder: Utf8PathBuf,
    /// The folders in it that the snapshot covers.
    #[serde(default)]
    pub parts: Vec<Utf8PathBuf>,
    /// Where the list and the copies are kept.
    pub store: Utf8PathBuf,
}

impl Snapshot {
    fn list_file(&self) -> Utf8PathBuf {
        self.store.join("list")
    }

    fn read_list(&self) -> Result<List> {
        let file = self.list_file();
        rmp_serde::from_slice(&fs::read(&file).or_unfit("read", &file)?).or_unfit("read", &file)
    }

    fn copy_of(&self, inside: &str) -> Utf8PathBuf {
        self.store.join(digest(&inside))
    }

    /// What the folder holds now.
    fn look(&self) -> Result<Vec<Listed>> {
        let describe = |metadata: &Metadata| match metadata.file_type() {
            kind if kind.is_dir() => Entry::Folder,
            kind if kind.is_symlink() => Entry::Link(String::new()),
            _ => Entry::File(Stamp::new(metadata)),
        };
        let mut all = Vec::new();
        for part in &self.parts {
            let top = self.folder.join(part);
            if !top.is_dir() || top.is_symlink() {
                return Err(Error::unfit(format!("{top} is no longer a folder")));
            }
            for (inside, mut entry) in entries_below(&top, describe)? {
                if let Entry::Link(target) = &mut entry {
                    let said = fs::read_link(top.as_std_path().join(&inside))
                        .or_unfit("read a link in", &top)?;
                    *target = said.to_string_lossy().into_owned();
                }
                let path = part.as_std_path().join(inside);
                all.push(Listed { path, entry });
            }
        }
        Ok(all)
    }

    fn list_now(&self) -> Result<List> {
        let by_path = |listed: Listed| (listed.path.to_string_lossy().into_owned(), listed.entry);
        Ok(self.look()?.into_iter().map(by_path).collect())
    }

    pub fn exists(&self) -> bool {
        self.list_file().exists()
    }

    pub fn discard(&self) -> Result<()> {
        remove(&self.list_file())?;
        remove(&self.store)
    }

    /// Lists what the folder holds, and copies its newest files. `volatile` names files that are
    /// known to get changed, and are copied whatever their size.
    pub fn take(&self, volatile: &BTreeSet<String>) -> Result<()> {
        create_folder(&self.store)?;
        let list = self.list_now()?;
        let files = list.iter().filter_map(|(inside, entry)| match entry {
            Entry::File(stamp) => Some((inside, stamp)),
            _ => None,
        });
        let mut spare_bytes = MOST_COPIED_BYTES;
        let newest = files
            .k_largest_by_key(MOST_COPIES, |(_, stamp)| stamp.time())
            .filter_map(|(inside, stamp)| {
                spare_bytes = spare_bytes.checked_sub(stamp.size()?)?;
                Some(inside)
            });
        for inside in newest.chain(volatile) {
            let file = self.folder.join(inside);
            let is_plain = list.contains_key(inside)
                && file.symlink_metadata().is_ok_and(|file| file.is_file());
            // A file without a copy only costs a rebuild, should a test ever change it.
            if is_plain && fs::copy(file, self.copy_of(inside)).is_err() {
                remove(&self.copy_of(inside))?;
            }
        }
        let draft = self.store.join("draft");
        write(&draft, rmp_serde::to_vec(&list).or_unfit("write", &draft)?)?;
        rename(&draft, &self.list_file())
    }

    pub fn is_untouched(&self) -> bool {
        match (self.read_list(), self.list_now()) {
            (Ok(then), Ok(now)) => then == now,
            _ => false,
        }
    }

    /// Takes the folder back to the snapshot, and gives the entries for which that was not possible.
    /// After an error, or with any such entry, the folder is in no known state.
    pub fn restore(&self) -> Result<Vec<String>> {
        // Entries are deleted below without a check each, so this asks once whether any entry may be.
        check_is_ours(&self.folder.join("any"))?;
        let mut missing = self.read_list()?;
        let mut lost = Vec::new();
        for Listed { path, entry } in self.look()? {
            let inside = path.to_string_lossy();
            if missing.get(&*inside) == Some(&entry) {
                missing.remove(&*inside);
            } else if delete(&self.folder.as_std_path().join(&path)).is_err() {
                lost.push(inside.into_owned());
            }
        }
        // What could not be deleted may be a link, and nothing must be written through that.
        if !lost.is_empty() {
            return Ok(lost);
        }
        for (inside, entry) in missing {
            if self.put_back(&inside, &entry).is_err() {
                lost.push(inside);
            }
        }
        Ok(lost)
    }

    fn put_back(&self, inside: &str, entry: &Entry) -> io::Result<()> {
        let path = self.folder.join(inside);
        match entry {
            Entry::Folder => fs::create_dir_all(path),
            Entry::Link(target) => symlink(Path::new(target), path),
            Entry::File(stamp) => {
                fs::copy(self.copy_of(inside), &path)?;
                let file = File::open(path)?;
                stamp.time().map_or(Ok(()), |time| file.set_modified(time))
            }
        }
    }
}
