//! Writes a commit's files into a folder of ours, which gets a private repository.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::git::Git;
use super::lfs;
use super::repo::Repo;
use crate::model::{Pin, Result, digest};

/// Where a checkout lies.
pub struct Place {
    pub files: Utf8PathBuf,
    /// Its private repository.
    pub repository: Utf8PathBuf,
}

/// What a checkout lacks of its commit, as paths from its top.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gaps {
    /// The submodules that the user has not initialised.
    pub submodules: Vec<String>,
    /// The files of git-lfs that are only pointers, since the user has not fetched this version of them.
    pub pointers: Vec<String>,
}

impl Gaps {
    /// Adds those of a checkout that lies at `path`.
    pub fn add_below(&mut self, path: &Utf8Path, inner: Self) {
        let from_top = |inside: String| path.join(inside).into_string();
        self.submodules
            .extend(inner.submodules.into_iter().map(from_top));
        self.pointers
            .extend(inner.pointers.into_iter().map(from_top));
    }
}

/// Makes a place hold `commit`, submodules included. Files that git does not track are left, and so
/// are the times of those that do not change. `pins` put submodules at other commits than their own.
pub fn check_out(repo: &Repo, commit: &str, pins: &[Pin], place: &Place) -> Result<Gaps> {
    repo.private_in(&place.repository).make_for_checkout(
        &place.files,
        commit,
        repo.existing_annex().as_deref(),
        repo.sparse_patterns().as_deref(),
    )?;
    repo.git_in(&place.files)
        .setting("submodule.recurse=false")
        // With no number of workers, git writes the files of a large checkout on every core.
        .setting("checkout.workers=0")
        .run(&["read-tree", "--reset", "-u", commit])?;
    let mut gaps = Gaps {
        pointers: lfs::fill_pointers(repo, &place.files)?,
        submodules: Vec::new(),
    };
    let mut submodules = repo.submodules(commit)?;
    let is_deeper = |pin: &&Pin| {
        let mut above = Utf8Path::new(&pin.path).ancestors().skip(1);
        above.any(|folder| submodules.contains_key(folder.as_str()))
    };
    let own_pins: Vec<&Pin> = pins.iter().filter(|pin| !is_deeper(pin)).collect();
    for pin in own_pins {
        // A build's `git submodule update` goes by the index, and must not undo the pin.
        let entry = ["--cacheinfo", "160000", &pin.commit, &pin.path];
        repo.git_in(&place.files)
            .run(&[&["update-index", "--add", "--replace"], &entry[..]].concat())?;
        submodules.insert(pin.path.clone(), pin.commit.clone());
    }
    for (path, commit) in submodules {
        let Some(module) = repo.submodule(&place.files, &path) else {
            gaps.submodules.push(path);
            continue;
        };
        module.obtain(&commit)?;
        let inner_place = Place {
            files: place.files.join(&path),
            repository: place.repository.join("modules").join(digest(&path)),
        };
        let inner = check_out(&module, &commit, &pins_below(pins, &path), &inner_place)?;
        gaps.add_below(Utf8Path::new(&path), inner);
    }
    Ok(gaps)
}

/// The pins inside a submodule, with their paths from its top.
fn pins_below(pins: &[Pin], submodule: &str) -> Vec<Pin> {
    let from_there = |pin: &Pin| {
        let path = pin.path.strip_prefix(submodule)?.strip_prefix('/')?;
        Some(Pin {
            path: path.into(),
            commit: pin.commit.clone(),
        })
    };
    pins.iter().filter_map(from_there).collect()
}

/// Applies a patch to a checkout, and gives the paths that it touches. It is no failure if the checkout has the
/// patch already.
pub fn apply_patch(checkout: &Utf8Path, patch: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    // A folder that is no checkout must not be taken for part of a repository above it.
    let apply = |flags: &[&str]| {
        Git::in_folder(checkout)
            .run(&[&["--git-dir=.git", "apply"], flags, &["--", patch.as_str()]].concat())
    };
    apply(&[]).or_else(|error| apply(&["--reverse", "--check"]).map_err(|_| error))?;
    let counts = apply(&["--numstat", "-z"])?;
    Ok(counts
        .split('\0')
        .filter_map(|entry| entry.splitn(3, '\t').nth(2))
        .filter(|path| !path.is_empty())
        .map(Utf8PathBuf::from)
        .collect())
}
