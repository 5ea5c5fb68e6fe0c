//! What tells that a file has changed, without reading it.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::time::SystemTime;

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::walk::readable_entries_below;

/// A file's size and the time of its last change. A folder has neither.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp(Option<(u64, SystemTime)>);

impl Stamp {
    pub fn new(metadata: &Metadata) -> Self {
        if metadata.is_dir() {
            return Self(None);
        }
        let time = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self(Some((metadata.len(), time)))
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

    pub fn size(self) -> Option<u64> {
        self.0.map(|(size, _)| size)
    }

    pub fn time(self) -> Option<SystemTime> {
        self.0.map(|(_, time)| time)
    }
}

/// Stamps by the paths of their files.
pub type Stamps = BTreeMap<String, Stamp>;

/// The stamp of each entry below a folder, by its path from there.
pub fn stamps_below(folder: &Utf8Path) -> Stamps {
    readable_entries_below(folder, Stamp::new)
        .into_iter()
        .map(|(inside, stamp)| (inside.to_string_lossy().into_owned(), stamp))
        .collect()
}
