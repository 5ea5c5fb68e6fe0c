//! Tells the files of the install under test from those of every other ROCm on the machine.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::layout::{self, LIBRARY_FOLDERS};
use super::names::END_OF_PATH;
use super::sandbox::Sandbox;
use crate::model::Version;
use crate::os::files::{children, name};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Boundary {
    /// The install's prefix, as this process sees it.
    pub files: Utf8PathBuf,
    /// The other places that belong to it, such as the lenders of a mix.
    pub(super) homes: Vec<Utf8PathBuf>,
    /// Whether its commands see their own `/usr` and `/opt`, and not this machine's.
    pub(super) is_sandboxed: bool,
}

/// One of ROCm's files that belongs to another install.
pub struct Foreign {
    /// Its path with no link in it.
    pub real: Utf8PathBuf,
    /// Its path from that install's prefix.
    pub below: Utf8PathBuf,
    pub release: Version,
}

/// The install that a file lies in.
struct Owner {
    prefix: Utf8PathBuf,
    release: Version,
}

impl Owner {
    fn of(path: &Utf8Path) -> Option<Self> {
        path.ancestors().find_map(|prefix| {
            Some(Self {
                release: layout::version(prefix)?,
                prefix: prefix.into(),
            })
        })
    }

    /// Whether it is a whole ROCm, and not one of the prefixes over which Spack or pip spreads one.
    fn has_runtime(&self) -> bool {
        let mut libraries = LIBRARY_FOLDERS
            .iter()
            .flat_map(|folder| children(&self.prefix.join(folder)));
        libraries.any(|library| name(&library).starts_with("libamdhip64"))
    }
}

impl Boundary {
    /// `None` unless the path is that of a compiler, a header, bitcode or a library of another install.
    pub fn foreign(&self, path: &Utf8Path) -> Option<Foreign> {
        if !END_OF_PATH.is_match(path.as_str()) || self.is_inside_sandbox(path) {
            return None;
        }
        let real = path.canonicalize_utf8().ok()?;
        if real.starts_with(&self.files) && !layout::is_system(&self.files) {
            return None;
        }
        let owner = Owner::of(&real)?;
        let below = real.strip_prefix(&owner.prefix).ok()?;
        // What the user has installed in /usr/local is no part of a ROCm in /usr.
        let is_local = layout::is_system(&owner.prefix) && below.starts_with("local");
        if is_local || self.includes(&owner) {
            return None;
        }
        Some(Foreign {
            below: below.into(),
            release: owner.release,
            real,
        })
    }

    fn is_inside_sandbox(&self, path: &Utf8Path) -> bool {
        self.is_sandboxed
            && Sandbox::system_folders()
                .iter()
                .any(|folder| path.starts_with(folder))
    }

    /// Whether an install that a file lies in is the one under test, or a part of it.
    fn includes(&self, other: &Owner) -> bool {
        let homes = self
            .homes
            .iter()
            .filter(|home| !self.is_inside_sandbox(home));
        let mut owners = homes
            .chain([&self.files])
            .filter_map(|home| Owner::of(home));
        owners.any(|owner| {
            // Up to ROCm 5.1, HIP has a prefix of its own inside ROCm's.
            let is_inside =
                other.prefix == owner.prefix || other.prefix == owner.prefix.join("hip");
            is_inside || (owner.release.triple() == other.release.triple() && !other.has_runtime())
        })
    }
}
