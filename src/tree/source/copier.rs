//! Chooses which of the user's files a checkout gets, and copies them aside.

use camino::{Utf8Path, Utf8PathBuf};
use indicatif::HumanBytes;

use super::layer::{FileStore, Layer, Origin};
use super::litter::{is_build_product, is_litter};
use crate::model::{Error, Result};
use crate::os::files::utf8;
use crate::vcs::{Repo, uncommitted_changes};

/// What is not in git must be copied for each build, so more than this is refused.
const MOST_FILES: usize = 50_000;
const MOST_BYTES: u64 = 8 << 30;

/// A file of the user's that a layer is to have.
pub struct Wanted {
    pub file: Utf8PathBuf,
    /// Its path in the layer.
    pub inside: Utf8PathBuf,
    pub origin: Origin,
}

pub struct Copier {
    pub store: FileStore,
    /// The paths that are no part of a source in whose folder they lie: our own files, the suite, and other repositories.
    pub excluded: Vec<Utf8PathBuf>,
    /// Whether the suite builds anything, so that a compiled file may be left over from another build.
    pub builds: bool,
}

pub fn size_of(file: &Utf8Path) -> u64 {
    file.symlink_metadata().map_or(0, |file| file.len())
}

impl Copier {
    /// Whether the user's own build made a file below `top`. It must never run as another configuration's.
    pub fn is_leftover(&self, file: &Utf8Path, top: &Utf8Path) -> bool {
        let mut above = file
            .ancestors()
            .take_while(|folder| folder.starts_with(top) && *folder != top);
        self.builds
            && (is_build_product(file)
                || file.ends_with("CMakeCache.txt")
                || above.any(|folder| folder.join("CMakeCache.txt").exists()))
    }

    pub fn is_excluded(&self, file: &Utf8Path, top: &Utf8Path) -> bool {
        self.excluded
            .iter()
            .any(|path| file.starts_with(path) && !top.starts_with(path))
    }

    /// The files at or below `top`, but for those that `skip` names. It stops just past the limit.
    pub fn walk(
        &self,
        top: &Utf8Path,
        skip: impl Fn(&Utf8Path) -> bool,
    ) -> Result<Vec<Utf8PathBuf>> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_skipped = |path: &Utf8Path| self.is_excluded(path, top) || skip(path);
            entry.file_name() != ".git"
                && !Utf8Path::from_path(entry.path()).is_some_and(is_skipped)
        };
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(top)
            .into_iter()
            .filter_entry(is_wanted)
        {
            let entry = entry.map_err(|error| Error::unreadable(top, error))?;
            if !entry.file_type().is_dir() {
                files.push(utf8(entry.path())?);
            }
            if files.len() > MOST_FILES {
                break;
            }
        }
        Ok(files)
    }

    /// What a working tree has that its commit lacks. Without a repository, that is every file.
    pub fn uncommitted(&self, top: &Utf8Path, repo: Option<&Repo>) -> Result<Vec<Wanted>> {
        let is_no_source = |file: &Utf8Path| self.is_leftover(file, top) || is_litter(file);
        let wanted = |file: Utf8PathBuf, origin| Wanted {
            inside: file.strip_prefix(top).unwrap_or(&file).into(),
            file,
            origin,
        };
        let Some(repo) = repo else {
            let files = self.walk(top, is_no_source)?.into_iter();
            return Ok(files
                .map(|file| wanted(file, Origin::MaybeGenerated))
                .collect());
        };
        let mut all = Vec::new();
        for change in uncommitted_changes(repo)? {
            let file = top.join(change.path);
            if self.is_excluded(&file, top) {
                continue;
            }
            if change.tracked {
                all.push(wanted(file, Origin::Written));
            } else if !is_no_source(&file) {
                all.push(wanted(file, Origin::MaybeGenerated));
            }
        }
        Ok(all)
    }

    /// Copies files aside. Too many are refused before any is read. Of two for one path, the later wins.
    pub fn layer_of(&self, files: Vec<Wanted>, top: &Utf8Path) -> Result<Layer> {
        check_limits(&files, top)?;
        let mut layer = Layer::new();
        for wanted in files {
            layer.insert(
                wanted.inside,
                self.store.entry(&wanted.file, wanted.origin)?,
            );
        }
        Ok(layer)
    }
}

fn check_limits(files: &[Wanted], top: &Utf8Path) -> Result<()> {
    let bytes: u64 = files.iter().map(|wanted| size_of(&wanted.file)).sum();
    if files.len() <= MOST_FILES && bytes <= MOST_BYTES {
        return Ok(());
    }
    let mut error = Error::input(format!(
        "{top} has more than {MOST_FILES} files or {} GiB that are not in git, and each build needs a copy",
        MOST_BYTES >> 30
    ));
    if bytes > MOST_BYTES
        && let Some(largest) = files.iter().max_by_key(|wanted| size_of(&wanted.file))
    {
        let size = HumanBytes(size_of(&largest.file));
        error = error.detail(format!("the largest is {}, of {size}", largest.file));
    }
    Err(error.hint(
        "let commands use them in place, by an absolute path such as \"$GPUBISECT_SUITE/NAME\", and \
         have git ignore any that it does not yet; or work in a smaller folder",
    ))
}
