//! A tree's folder: what lies where in it, and the state that it is in.
//!
//! | In the folder | Holds |
//! |---|---|
//! | `src` | The checkout, and the repositories and folders that lie beside it |
//! | `git` | Their private repositories |
//! | `tmp` | The temporary files of its commands |
//! | `steps` | A record of each step that has finished |
//! | `out` | What we compile or note for the source that it holds, its snapshot, and its JIT caches |
//! | `holds` | Which source that is. It is written last, and removed first |

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::step::{BuildStep, UNFINISHED};
use crate::model::{OrUnfit, Result};
use crate::os::files::{create_folder, entries, read_if_there, read_json, write, write_json};
use crate::os::lock;
use crate::os::stamp::{Stamp, Stamps};
use crate::workdir::{Lease, Snapshot, remove, remove_whole};

pub const REMOVED_IN_USE: &str = "its build was removed from the cache while in use";
/// The name of the first step of every tree.
pub const CHECKOUT: &str = "checkout";

const FILES: &str = "src";
const TEMPORARY: &str = "tmp";

/// How far a tree has come with the source that is wanted of it. Each state follows the one before.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum State {
    /// It does not hold that source, or a step was cut short in it.
    Empty,
    CheckedOut,
    /// A step of a build has finished in it.
    Built,
    /// A test has run in it, and its snapshot is the way back to the state before.
    Used,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tree {
    pub folder: Utf8PathBuf,
    /// The key of the source that it should hold. An incremental tree holds one source after another.
    pub wanted: String,
    pub incremental: bool,
    /// Where the checkout lies among its files. This is empty unless something lies beside it.
    pub checkout_path: Utf8PathBuf,
}

/// Whose build installed a file outside the trees.
#[derive(Clone, Copy, PartialEq)]
pub enum Installer {
    ThisTree,
    /// Several configurations were being built at the time.
    Unknown,
}

/// Says that a tree was built from nothing.
#[derive(Serialize, Deserialize)]
struct CleanBuilds {
    /// The bisection, the night or the run that it was built for.
    owner: String,
    times: u32,
}

/// The headers in a list that clang wrote.
pub fn listed_headers(list: &Utf8Path) -> Vec<Utf8PathBuf> {
    let text = fs::read_to_string(list).unwrap_or_default();
    text.lines().unique().map(Utf8PathBuf::from).collect()
}

impl Tree {
    /// The checkout with all that lies beside it.
    pub fn files(&self) -> Utf8PathBuf {
        self.folder.join(FILES)
    }

    pub fn checkout(&self) -> Utf8PathBuf {
        self.files()
            .join(&self.checkout_path)
            .components()
            .collect()
    }

    /// The private git repository of the project's checkout, or of an axis's.
    pub(super) fn repository(&self, axis: Option<&str>) -> Utf8PathBuf {
        match axis {
            None => self.folder.join("git/project"),
            Some(axis) => self.folder.join("git/axes").join(axis),
        }
    }

    pub fn temporary_folder(&self) -> Utf8PathBuf {
        self.folder.join(TEMPORARY)
    }

    /// The place of a file or a folder that we make ourselves, beside the checkout.
    pub fn output(&self, name: &str) -> Utf8PathBuf {
        self.folder.join("out").join(name)
    }

    pub fn record(&self, step: &str) -> Utf8PathBuf {
        self.folder.join("steps").join(format!("{step}.json"))
    }

    /// Where the compiler lists the headers that it read for a step.
    pub fn header_list(&self, step: &str) -> Utf8PathBuf {
        self.output(&format!("{step}.headers"))
    }

    /// Where the compiler shim records each unit and each link.
    pub fn units(&self) -> Utf8PathBuf {
        self.output("units")
    }

    /// Lists the files that were laid or patched over its commits.
    pub(super) fn list_of_laid_files(&self) -> Utf8PathBuf {
        self.folder.join("laid")
    }

    /// The record of each step that has begun in it.
    pub fn records(&self) -> Result<Vec<Utf8PathBuf>> {
        entries(&self.folder.join("steps"))
    }

    /// Its files and its temporary folder, as its builds left them.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            folder: self.folder.clone(),
            parts: vec![FILES.into(), TEMPORARY.into()],
            store: self.output("snapshot"),
        }
    }

    /// The source that it holds whole, with no step left half done.
    pub fn held_source(&self) -> Result<Option<String>> {
        let records = self.records()?;
        let is_unfinished = |record: &Utf8PathBuf| record.extension() == Some(UNFINISHED);
        if records.iter().any(is_unfinished) || !self.checkout().is_dir() {
            return Ok(None);
        }
        let held = read_if_there(&self.folder.join("holds"))?;
        Ok(held.map(|source| String::from_utf8_lossy(&source).into_owned()))
    }

    pub fn state(&self) -> Result<State> {
        Ok(if self.held_source()?.as_ref() != Some(&self.wanted) {
            State::Empty
        } else if self.snapshot().exists() {
            State::Used
        } else if self.records()? == [self.record(CHECKOUT)] {
            State::CheckedOut
        } else {
            State::Built
        })
    }

    /// Whether it can be used as it is. This serves only estimates, so a tree that cannot be read just counts as not ready.
    pub fn is_ready(&self) -> bool {
        self.state().is_ok_and(|state| state != State::Empty)
            && self.overwritten_install().is_none()
    }

    /// Forgets what it holds and what was built, and keeps the files. It is then empty.
    pub(super) fn begin_checkout(&self) -> Result<()> {
        for name in ["holds", "size", "steps", "out", TEMPORARY] {
            remove(&self.folder.join(name))?;
        }
        for name in ["steps", "out", TEMPORARY] {
            create_folder(&self.folder.join(name))?;
        }
        create_folder(&self.checkout())
    }

    /// Says that it now holds the source that is wanted.
    pub(super) fn finish_checkout(&self, step: &BuildStep) -> Result<()> {
        step.write(&self.record(CHECKOUT))?;
        write(&self.folder.join("holds"), &self.wanted)
    }

    /// Throws it away.
    pub fn discard(&self) -> Result<()> {
        remove_whole(&self.folder)
    }

    /// How many times it was built from nothing for this owner.
    pub fn clean_builds_for(&self, owner: &str) -> u32 {
        read_json::<CleanBuilds>(&self.output("clean"))
            .filter(|builds| builds.owner == owner)
            .map_or(0, |builds| builds.times)
    }

    /// How many times it was built from nothing for the owner that built it last.
    pub fn clean_builds(&self) -> u32 {
        read_json::<CleanBuilds>(&self.output("clean")).map_or(0, |builds| builds.times)
    }

    /// Whether it was moved here from another commit, and so may hold what was built of that.
    pub fn was_moved(&self) -> bool {
        self.incremental && self.clean_builds() == 0 && self.record(CHECKOUT).exists()
    }

    pub fn mark_clean(&self, owner: &str, times: u32) -> Result<()> {
        let builds = CleanBuilds {
            owner: owner.into(),
            times,
        };
        write_json(&self.output("clean"), &builds)
    }

    /// Whether a test's own build, given by its key, must not be done in this tree.
    pub fn is_set_apart(&self, own_build: &str) -> bool {
        self.output(&format!("{own_build}.apart")).exists()
    }

    pub fn set_apart(&self, own_build: &str) -> Result<()> {
        write(&self.output(&format!("{own_build}.apart")), "")
    }

    /// The files that its builds installed outside it. One that may be another build's has no stamp.
    fn installed(&self) -> Result<BTreeMap<String, Option<Stamp>>> {
        let list = self.output("installed");
        match read_if_there(&list)? {
            Some(text) => serde_json::from_slice(&text).or_unfit("read", &list),
            None => Ok(BTreeMap::new()),
        }
    }

    /// Notes files that were installed while it was built.
    pub fn note_installed(&self, files: &Stamps, installer: Installer) -> Result<()> {
        let mut all = self.installed()?;
        for (path, stamp) in files {
            all.insert(
                path.clone(),
                (installer == Installer::ThisTree).then_some(*stamp),
            );
        }
        write_json(&self.output("installed"), &all)
    }

    /// A file that its builds installed outside it, and that may not be as they left it.
    pub fn overwritten_install(&self) -> Option<String> {
        let Ok(installed) = self.installed() else {
            return Some(self.output("installed").into_string());
        };
        let is_in_doubt = |(path, stamp): &(String, Option<Stamp>)| {
            stamp.is_none() || Stamp::of(Utf8Path::new(path)) != *stamp
        };
        let (path, _) = installed.into_iter().find(is_in_doubt)?;
        Some(path)
    }

    /// Keeps other processes out while the file is held, and marks the tree as used.
    pub fn lock(&self, lease: &Lease, on_wait: impl FnOnce()) -> Result<File> {
        lease.keep_tree(&self.folder)?;
        let lock = lock::wait(&self.folder.with_extension("lock"), on_wait)?;
        // The time decides only which tree is trimmed first.
        let _ = lock.set_modified(SystemTime::now());
        remove(&self.folder.join("size"))?;
        Ok(lock)
    }
}
