//! The build cache: a folder for each checkout, with a record of each step that finished in it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Error, Failure, Kind, OrUnfit, Outcome, Result};
use crate::os::files::{children, read_json, remove, write, write_json};
use crate::os::lock;
use crate::os::snapshot::{Snapshot, Stamp, Stamps};
use crate::os::walk::entries_below;

pub const REMOVED_IN_USE: &str = "its build was removed from the cache while in use";
/// Copies of the user's files, and of this program, are dropped after this long unused.
const SHELF_LIFE: Duration = Duration::from_secs(14 * 24 * 3600);

/// How a build, or anything else that comes before a test, ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildStep {
    /// `Built` if all went well.
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    pub log: String,
    pub seconds: f64,
    /// The submodules that the checkout lacks.
    pub absent: Vec<String>,
    /// The files outside the checkout and the install that the compiler read.
    pub inputs: Stamps,
    /// What a test's own build wrote in a tree that others share, and a digest of how it builds.
    pub outputs: Stamps,
    pub recipe: Option<String>,
}

impl BuildStep {
    /// One that took no time, and is no failure.
    pub fn new(outcome: Outcome, log: String) -> Self {
        Self {
            outcome,
            failure: None,
            log,
            seconds: 0.0,
            absent: Vec::new(),
            inputs: Stamps::new(),
            outputs: Stamps::new(),
            recipe: None,
        }
    }

    /// One that could not be done at all.
    pub fn of_error(error: &Error) -> Self {
        let signature = [&error.message]
            .into_iter()
            .chain(error.details.last())
            .join(": ");
        let log = [&error.message]
            .into_iter()
            .chain(&error.details)
            .chain(&error.hints)
            .join("\n");
        Self {
            failure: Some(Failure::new(Kind::Setup, signature)),
            ..Self::new(Outcome::Error, log)
        }
    }

    /// An input that is no longer what the step read.
    pub fn changed_input(&self) -> Option<&str> {
        let has_changed =
            |(path, stamp): &(&String, &Stamp)| Stamp::of(Utf8Path::new(path)) != Some(**stamp);
        self.inputs
            .iter()
            .find(has_changed)
            .map(|(path, _)| path.as_str())
    }

    /// Whether all that it wrote is still as it left it.
    pub fn has_its_outputs(&self, checkout: &Utf8Path) -> bool {
        self.outputs.iter().all(|(path, stamp)| {
            checkout.join(path).is_symlink() || Stamp::of(&checkout.join(path)) == Some(*stamp)
        })
    }

    pub fn read(record: &Utf8Path) -> Option<Self> {
        read_json(record)
    }

    /// Notes that a step has begun which may leave its checkout in any state.
    pub fn begin(record: &Utf8Path) -> Result<()> {
        File::create(record.with_extension("busy"))
            .and_then(|file| file.sync_all())
            .or_unfit("write", record)
    }

    pub fn write(&self, record: &Utf8Path) -> std::io::Result<()> {
        let busy = record.with_extension("busy");
        // After a power cut, the record must not be there without what the step made.
        if busy.exists() && self.seconds > 10.0 {
            rustix::fs::syncfs(File::open(&busy)?)?;
        }
        fs::write(&busy, serde_json::to_vec(self)?)?;
        fs::rename(busy, record)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tree {
    pub folder: Utf8PathBuf,
    /// Says which source it should hold. An incremental tree holds one after another.
    pub wanted: String,
    pub incremental: bool,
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
    pub fn checkout(&self) -> Utf8PathBuf {
        self.folder.join("src")
    }

    /// Where git keeps the checkout's own files, such as its index.
    pub fn admin(&self) -> Utf8PathBuf {
        self.folder.join("git")
    }

    /// For what we compile ourselves.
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

    /// Every step that has finished in it, with its record.
    pub fn steps(&self) -> impl Iterator<Item = (Utf8PathBuf, BuildStep)> {
        children(&self.folder.join("steps"))
            .into_iter()
            .filter_map(|record| Some((record.clone(), BuildStep::read(&record)?)))
    }

    /// The checkout as its builds left it.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            folder: self.checkout(),
            store: self.output("snapshot"),
        }
    }

    /// A file that is there while tests have run in the checkout and it has no snapshot.
    pub fn unlisted_mark(&self) -> Utf8PathBuf {
        self.output("unlisted")
    }

    /// The files that were laid or patched over its commit.
    pub fn laid_files(&self) -> BTreeSet<Utf8PathBuf> {
        read_json(&self.folder.join("laid")).unwrap_or_default()
    }

    pub fn set_laid_files(&self, files: &BTreeSet<Utf8PathBuf>) -> Result<()> {
        write_json(&self.folder.join("laid"), files)
    }

    /// How many times it was built from nothing for this owner.
    pub fn clean_builds_for(&self, owner: &str) -> u32 {
        read_json::<CleanBuilds>(&self.output("clean"))
            .filter(|builds| builds.owner == owner)
            .map_or(0, |builds| builds.times)
    }

    pub fn mark_clean(&self, owner: &str, times: u32) -> Result<()> {
        write_json(
            &self.output("clean"),
            &CleanBuilds {
                owner: owner.into(),
                times,
            },
        )
    }

    /// Whether a test's own build, given by its key, must not be done in this tree.
    pub fn is_set_apart(&self, own_build: &str) -> bool {
        self.output(&format!("{own_build}.apart")).exists()
    }

    pub fn set_apart(&self, own_build: &str) -> Result<()> {
        write(&self.output(&format!("{own_build}.apart")), "")
    }

    /// Whether it holds any source whole, with no step left half done.
    pub fn is_sound(&self) -> bool {
        let steps = children(&self.folder.join("steps"));
        self.folder.join("state").exists()
            && self.checkout().is_dir()
            && !steps
                .iter()
                .any(|step| step.extension().is_some_and(|end| end == "busy"))
    }

    pub fn is_ready(&self) -> bool {
        fs::read_to_string(self.folder.join("state")).is_ok_and(|state| state == self.wanted)
            && self.is_sound()
    }

    /// Forgets what it holds and what was built, and keeps the files.
    pub fn unsettle(&self) -> Result<()> {
        for name in ["state", "size", "steps", "out"] {
            remove(&self.folder.join(name))?;
        }
        ["steps", "out", "src"]
            .iter()
            .try_for_each(|name| fs::create_dir_all(self.folder.join(name)))
            .or_unfit("create", &self.folder)
    }

    pub fn settle(&self) -> Result<()> {
        fs::write(self.folder.join("state"), &self.wanted).or_unfit("write in", &self.folder)
    }

    pub fn wipe(&self) -> Result<()> {
        evict(&self.folder)
    }

    /// Keeps other processes out while the file is held, and marks the tree as used.
    pub fn lock(&self, on_wait: impl FnOnce()) -> Result<File> {
        let lock = lock::wait(&self.folder.with_extension("lock"), on_wait)?;
        let _ = (
            lock.set_modified(SystemTime::now()),
            fs::remove_file(self.folder.join("size")),
        );
        Ok(lock)
    }
}

fn evict(folder: &Utf8Path) -> Result<()> {
    remove(&folder.join("state"))?;
    remove(folder)
}

fn disk_usage(folder: &Utf8Path) -> u64 {
    entries_below(folder, |file| file.blocks() * 512)
        .into_iter()
        .map(|(_, bytes)| bytes)
        .sum()
}

/// A folder's size on disk. It is measured once and kept in `note`, which whoever changes the folder removes.
pub fn size_of(folder: &Utf8Path, note: &Utf8Path) -> u64 {
    fs::read_to_string(note)
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or_else(|| {
            let size = disk_usage(folder);
            let _ = fs::write(note, size.to_string());
            size
        })
}

#[derive(Default)]
pub struct Trimmed {
    pub removed: usize,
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

/// Removes the least recently used builds until the rest fit the budget, sparing those used `since`.
pub fn trim(work: &Utf8Path, budget: u64, since: SystemTime) -> Result<Trimmed> {
    let changed = |path: &Utf8Path| {
        path.metadata()
            .and_then(|file| file.modified())
            .unwrap_or(SystemTime::UNIX_EPOCH)
    };
    let entries = |name| children(&work.join(name)).into_iter();
    let folders = entries("builds").filter(|path| path.is_dir());
    let describe = |folder: Utf8PathBuf| {
        (
            changed(&folder.with_extension("lock")),
            size_of(&folder, &folder.join("size")),
            folder,
        )
    };
    let mut trees: Vec<_> = folders.map(describe).collect();
    trees.sort();
    let mut trimmed = Trimmed {
        bytes_kept: trees.iter().map(|tree| tree.1).sum(),
        ..Trimmed::default()
    };
    // A queued job holds no lock on the tree that it will use.
    let queued = entries("jobs").any(|owner| changed(&owner) + SHELF_LIFE > SystemTime::now());
    for (used, size, folder) in trees {
        if trimmed.bytes_kept > budget
            && used < since
            && !queued
            && let Some(_lock) = lock::attempt(&folder.with_extension("lock"))?
        {
            evict(&folder)?;
            trimmed.count_removed(size);
        }
    }
    let shelved = [
        "files",
        "programs",
        "jobs",
        "toolchains",
        "reproducers",
        "recent",
    ]
    .into_iter()
    .flat_map(entries);
    for path in shelved.filter(|path| {
        changed(path) + SHELF_LIFE < SystemTime::now()
            || (budget == 0 && !queued && changed(path) < since)
    }) {
        remove(&path)?;
    }
    Ok(trimmed)
}
