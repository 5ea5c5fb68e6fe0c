//! The build cache: a folder for each checkout, with a record of each step that finished in it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Error, Failure, Kind, OrUnfit, Outcome, Result};
use crate::os::files::{children, read_json, write, write_json};
use crate::os::lock;
use crate::os::stamp::{Stamp, Stamps};
use crate::workdir::{Lease, Snapshot, remove, remove_whole, rename};

pub const REMOVED_IN_USE: &str = "its build was removed from the cache while in use";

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

    pub fn write(&self, record: &Utf8Path) -> Result<()> {
        let busy = record.with_extension("busy");
        // After a power cut, the record must not be there without what the step made.
        if busy.exists() && self.seconds > 10.0 {
            let file = File::open(&busy).or_unfit("read", &busy)?;
            rustix::fs::syncfs(file).or_unfit("write", record)?;
        }
        let text = serde_json::to_vec(self).or_unfit("write", record)?;
        fs::write(&busy, text).or_unfit("write", record)?;
        rename(&busy, record)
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
        remove_whole(&self.folder)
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
