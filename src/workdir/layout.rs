//! Where the work folder is, and what lies where in it.

use camino::{Utf8Path, Utf8PathBuf};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::drafts::{is_scratch_name, publish};
use super::marker::{is_marked, mark};
use crate::model::{Error, Result};
use crate::os::files::{create_private_folder, entries, name};

/// The work folder's name inside a folder that the user has other uses for.
const INNER_FOLDER: &str = "gpubisect-work";

/// A folder at the top of the work folder. Its name is that of its variant.
#[derive(Clone, Copy, PartialEq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Shelf {
    /// The trees, each with its lock, and notes on what was built before.
    Builds,
    /// The suites and kernels that are part of this program.
    BuiltIn,
    /// The compiler cache, which keeps to its own limit.
    Ccache,
    /// Caches of downloads that all trees share, where the user has none of their own.
    Downloads,
    /// The emulator's settings, and what is built for it.
    Emulator,
    /// Python environments, uv's downloads, and packages from images. They share the budget of the trees.
    Environments,
    /// Copies of the user's files that are not in git.
    Files,
    /// What each test prints when it passes.
    Harmless,
    /// The jobs that were sent to a queue, by the run or the bisection that sent them.
    Jobs,
    /// A file for each process that works here.
    Leases,
    /// What each source of releases offered when it was last asked.
    Listings,
    /// The output of detached commands.
    Logs,
    /// Prefixes for HIP's NVIDIA platform.
    Nvidia,
    /// The device probe, as each install compiled it.
    Probes,
    /// Copies of this program, for a queue's nodes.
    Programs,
    /// Only earlier releases of gpubisect wrote here. It is still a shelf so that their work
    /// folders are recognised, and so that its files expire.
    Recent,
    /// The outputs that tests are compared with.
    References,
    /// Clones of ROCm's components, and what was fetched for the user's repositories.
    Repositories,
    /// The work and the results of `reduce`. The user asked for these, so they never expire.
    Reproducers,
    /// The versions to which each project's Python packages were resolved.
    Resolutions,
    /// The releases that were fetched, where the user has named the work folder. They have a budget of their own.
    Rocm,
    /// What a command needs only while it runs.
    Scratch,
    /// A link to each tree's temporary folder, with a path that is short enough for sockets.
    Tmp,
    /// Mixes, shims, and components that were built from source.
    Toolchains,
}

impl Shelf {
    /// Whether it holds copies of the user's files or of their environment.
    fn is_private(self) -> bool {
        matches!(
            self,
            Self::Builds
                | Self::Ccache
                | Self::Environments
                | Self::Files
                | Self::Jobs
                | Self::References
                | Self::Repositories
                | Self::Resolutions
                | Self::Scratch
        )
    }

    /// Whether its entries are removed once they have long been unused.
    pub(super) fn expires(self) -> bool {
        matches!(
            self,
            Self::Files
                | Self::Jobs
                | Self::Programs
                | Self::Recent
                | Self::References
                | Self::Resolutions
                | Self::Scratch
                | Self::Toolchains
        )
    }
}

/// Whether an entry of a shelf is named as we name them: by a digest, or as a scratch folder.
/// Trimming leaves any other alone, since the user must have put it there.
pub(super) fn has_our_name(entry: &Utf8Path) -> bool {
    let is_digest =
        |word: &str| word.len() >= 16 && word.chars().all(|letter| letter.is_ascii_hexdigit());
    is_scratch_name(name(entry)) || name(entry).split(['-', '.']).any(is_digest)
}

#[derive(Clone, Debug)]
pub struct WorkFolder {
    top: Utf8PathBuf,
}

impl WorkFolder {
    /// The work folder at a place that is ours by its name, such as `~/.cache/gpubisect`.
    pub fn at(top: &Utf8Path) -> Self {
        Self { top: top.into() }
    }

    /// The work folder for a place that the user has named. A folder that we did not make may hold
    /// their files, now or later, so ours then lies inside it.
    pub fn chosen(place: &Utf8Path) -> Result<Self> {
        if !place.exists() {
            // The folder must appear together with its marker, or another process would take it for the
            // user's. If it cannot be made, `claim` says so to the commands that need it.
            let _ = publish(place, mark);
        }
        let outer = Self::at(place);
        if !place.exists() || is_marked(place) || outer.holds_only_ours() {
            return Ok(outer);
        }
        let inner = Self::at(&place.join(INNER_FOLDER));
        if inner.top.is_symlink() || !(is_marked(&inner.top) || inner.has_only_shelves()) {
            return Err(Error::input(format!(
                "{} holds files that gpubisect did not make, so it cannot be the work folder",
                inner.top
            ))
            .hint("name another with --work-dir"));
        }
        Ok(inner)
    }

    /// Whether it is a work folder without a marker: one from before there were markers, or one
    /// whose marker a cluster's purge of old files has taken.
    fn holds_only_ours(&self) -> bool {
        let always_made = [Shelf::Builds, Shelf::Ccache, Shelf::Files, Shelf::Jobs];
        let holds_our_names = |shelf: Shelf| {
            entries(&self.shelf(shelf)).is_ok_and(|all| all.iter().all(|entry| has_our_name(entry)))
        };
        always_made.iter().all(|&shelf| self.shelf(shelf).is_dir())
            && self.has_only_shelves()
            && Shelf::iter()
                .filter(|shelf| shelf.expires() || *shelf == Shelf::Builds)
                .all(holds_our_names)
    }

    fn has_only_shelves(&self) -> bool {
        let is_ours = |entry: &Utf8PathBuf| {
            is_scratch_name(name(entry)) || Shelf::iter().any(|shelf| self.shelf(shelf) == *entry)
        };
        entries(&self.top).is_ok_and(|all| all.iter().all(is_ours))
    }

    /// Creates and marks it if need be, and keeps other users out of its private shelves.
    pub fn claim(&self) -> Result<()> {
        mark(&self.top).map_err(|error| error.hint("name another with --work-dir"))?;
        for shelf in Shelf::iter().filter(|shelf| shelf.is_private()) {
            create_private_folder(&self.shelf(shelf))?;
        }
        Ok(())
    }

    pub fn top(&self) -> &Utf8Path {
        &self.top
    }

    pub fn shelf(&self, shelf: Shelf) -> Utf8PathBuf {
        self.top.join(<&str>::from(shelf))
    }
}
