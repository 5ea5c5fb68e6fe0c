//! What a folder holds, exactly enough that any later change to it is seen.
//!
//! Unlike a snapshot, an inventory keeps no copies. It serves a folder whose files can be had again.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::files::{remove, utf8, write};
use super::walk::entries_below;
use crate::model::{Error, Result};

/// No file system's clock ticks more slowly than this.
const LONGEST_TICK: Duration = Duration::from_secs(2);

/// The state of one entry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    mode: u32,
    /// The seconds and nanoseconds of a file's last change, which no program can set back.
    /// A folder has none, since that would only repeat what its entries say.
    changed: Option<(i64, i64)>,
}

impl Mark {
    fn new(metadata: &Metadata) -> Self {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Self { mode: metadata.mode(), changed: (!metadata.is_dir()).then_some(changed) }
    }

    pub fn of(path: &Utf8Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|metadata| Self::new(&metadata))
    }

    fn is_folder(self) -> bool {
        self.changed.is_none()
    }
}

/// The mark of each entry below a folder, by its path from there.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Inventory(HashMap<String, Mark>);

impl Inventory {
    pub fn take(top: &Utf8Path) -> Self {
        let entries = entries_below(top, Mark::new).into_iter();
        Self(entries.map(|(inside, mark)| (inside.to_string_lossy().into_owned(), mark)).collect())
    }

    /// Removes every entry that is new or has changed. Gives the listed entries that the folder then lacks.
    pub fn prune(&self, top: &Utf8Path) -> Result<Vec<String>> {
        let mut intact = Vec::new();
        for (inside, mark) in entries_below(top, Mark::new) {
            let own_name = inside.to_string_lossy();
            match self.0.get_key_value(&*own_name) {
                Some((listed_name, listed_mark)) if *listed_mark == mark => intact.push(listed_name),
                // Removing it would take intact entries along.
                Some((_, listed_mark)) if listed_mark.is_folder() && mark.is_folder() => {
                    return Err(Error::unfit(format!("the mode of {own_name} in {top} has changed")));
                }
                _ => remove(&top.join(utf8(&inside)?))?,
            }
        }
        if intact.len() == self.0.len() {
            return Ok(Vec::new());
        }
        let intact: HashSet<&String> = intact.into_iter().collect();
        Ok(self.0.keys().filter(|inside| !intact.contains(inside)).cloned().collect())
    }

    /// Looks again at some entries, and at the folders above them.
    pub fn update(&mut self, top: &Utf8Path, paths: &[String]) {
        let entries = paths.iter().flat_map(|path| Utf8Path::new(path).ancestors());
        for inside in entries.filter(|inside| *inside != "").collect::<HashSet<_>>() {
            // What lies behind a link is no entry of this folder.
            let is_behind_link = inside.ancestors().skip(1).any(|above| top.join(above).is_symlink());
            match Mark::of(&top.join(inside)).filter(|_| !is_behind_link) {
                Some(mark) => self.0.insert(inside.to_string(), mark),
                None => self.0.remove(inside.as_str()),
            };
        }
    }

    /// Waits until the file system's clock has ticked, since a change within the tick of the last one
    /// would leave the same mark. `scratch` is a file on that file system which may be written.
    pub fn await_next_tick(&self, scratch: &Utf8Path) -> Result<()> {
        let newest = self.0.values().filter_map(|mark| mark.changed).max();
        let began = Instant::now();
        while began.elapsed() < LONGEST_TICK {
            write(scratch, "")?;
            let now = Mark::of(scratch).and_then(|mark| mark.changed);
            remove(scratch)?;
            if now > newest {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(Error::unfit(format!("the clock of the file system of {scratch} does not advance")))
    }
}
