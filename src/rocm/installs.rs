//! Every install that this machine offers, and which of them a word means.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::civil::Date;

use super::activate::activate;
use super::active::Active;
use super::discover::{Shelves, discover, is_same};
use super::install::{Fetch, Install, Location};
use super::published::{Listing, Receipt};
use super::{declared, releases};
use crate::model::text::{day, some_of};
use crate::model::{Error, ReleaseSelector, ReleaseTerm, Result, Toolchain, Version, digest};
use crate::os::files::find_program;
use crate::suite::Declared;

/// The cure for having no install.
pub const GETTING_ONE: &str =
    "`gpubisect rocm install 5.7` fetches one; GPUBISECT_ROCM_PATH points to yours";

#[derive(Clone, Default)]
pub struct Installs {
    /// They are sorted by version, oldest first.
    pub all: Vec<Install>,
    pub warnings: Vec<String>,
    /// Whether AMD's published releases are among them.
    has_published: bool,
}

/// AMD publishes hundreds of nightlies, so a word means one only if it gives its full version or its day.
fn is_published_nightly(install: &Install) -> bool {
    matches!(install.fetch, Some(Fetch::Published(..))) && install.version.date().is_some()
}

impl Installs {
    /// Gathers the declared installs and those that can be discovered.
    pub fn find(declarations: &[Declared], fetched: &Shelves) -> Self {
        let mut found = Self::default();
        for declared in declarations {
            for install in declared::installs_of(declared, fetched.current) {
                match install {
                    Ok(install) => found.add(install),
                    Err(error) => found
                        .warnings
                        .push(format!("{error}; that install is left out")),
                }
            }
        }
        for install in discover(fetched, &mut found.warnings) {
            if !found.all.iter().any(|known| is_same(&install, known)) {
                found.add(install);
            }
        }
        for install in found
            .all
            .iter()
            .filter(|install| install.address().ends_with("/_rocm_sdk_core"))
        {
            found.warnings.push(format!(
                "ROCm {} has no CMake files yet; install rocm[devel], and run `rocm-sdk init`",
                install.name
            ));
        }
        found.all.sort_by(|a, b| a.version.cmp(&b.version));
        found
    }

    /// Adds each published release that is not installed. `shelf` is where downloads go.
    pub fn add_published(
        &mut self,
        listing: &Listing,
        arch: &str,
        libraries: &[String],
        shelf: &Utf8Path,
    ) {
        self.has_published = true;
        for likeliest in listing.for_arch(arch) {
            let offers = listing.of_release(&likeliest.version).to_vec();
            let published = Install::published(likeliest, offers, libraries, shelf);
            // An earlier download may lack a library that is wanted now.
            let gives_way = |install: &Install| {
                let address = install.address();
                let lacks_library = install.version == published.version
                    && Receipt::of(Utf8Path::new(&address))
                        .is_some_and(|receipt| !receipt.has(libraries));
                address == published.address() || lacks_library
            };
            self.all.retain(|install| !gives_way(install));
            if self
                .all
                .iter()
                .all(|install| install.version != published.version)
            {
                self.add(published);
            }
        }
        self.all.sort_by(|a, b| a.version.cmp(&b.version));
    }

    /// The nightly of a day. If the day has none, the older end of a range takes the nearest before it, and the
    /// newer end the nearest after it, so that the range only grows.
    pub fn nightly_of(&self, day: Date, is_older_end: bool) -> Option<&Install> {
        let nightlies = || {
            self.all
                .iter()
                .filter_map(|install| Some((install.version.date()?, install)))
        };
        let before = nightlies()
            .filter(|(date, _)| *date <= day)
            .max_by_key(|(date, _)| *date);
        let after = nightlies()
            .filter(|(date, _)| *date >= day)
            .min_by_key(|(date, _)| *date);
        let nearest = if is_older_end {
            before.or(after)
        } else {
            after.or(before)
        };
        nearest.map(|(_, install)| install)
    }

    /// The installs from one position to another. A published nightly is among them only if an end is a nightly,
    /// and a published release only if an end is a release.
    pub fn between(&self, old: usize, new: usize) -> Vec<&Install> {
        let range = &self.all[old..=new];
        let is_nightly = |install: &Install| install.version.date().is_some();
        let ends = [&range[0], &range[range.len() - 1]].map(is_nightly);
        let is_published = |install: &Install| {
            matches!(install.fetch, Some(Fetch::Published(..)))
                || Receipt::of(Utf8Path::new(&install.address())).is_some()
        };
        range
            .iter()
            .filter(|install| ends.contains(&is_nightly(install)) || !is_published(install))
            .collect()
    }

    /// Adds an install. If another has its name, it gets a suffix from its address and its settings. If one has that
    /// name too, it is the same install, and is left out.
    fn add(&mut self, mut install: Install) {
        if self.named(&install.name).is_some() {
            let identity = (
                install.address(),
                &install.modules,
                &install.env,
                &install.launcher,
            );
            install.name = format!("{}@{}", install.name, &digest(&identity)[..4]);
        }
        if self.named(&install.name).is_none() {
            self.all.push(install);
        }
    }

    pub fn named(&self, name: &str) -> Option<&Install> {
        self.all.iter().find(|install| install.name == name)
    }

    /// Activates an install. `None` if it has yet to be fetched.
    pub fn activate_if_present(&self, install: &Install) -> Result<Option<Active>> {
        install
            .missing()
            .is_none()
            .then(|| activate(install, &self.all))
            .transpose()
    }

    /// The install that the user's shell would use, or else the newest that is present.
    pub fn usual(&self) -> Option<&Install> {
        let loaded = env::var("LOADEDMODULES").unwrap_or_default();
        let from_path = || Some(find_program("hipcc")?.parent()?.parent()?.to_path_buf());
        let prefix = env::var("ROCM_PATH")
            .ok()
            .map(Utf8PathBuf::from)
            .or_else(from_path)
            .and_then(|path| path.canonicalize_utf8().ok());
        let is_active = |install: &&Install| match &install.location {
            Location::Prefix(path) => prefix.as_ref() == Some(path),
            _ => {
                !install.modules.is_empty()
                    && install
                        .modules
                        .iter()
                        .all(|module| loaded.split(':').any(|name| name == module))
            }
        };
        let present = || self.all.iter().rfind(|install| install.missing().is_none());
        self.all
            .iter()
            .find(is_active)
            .or_else(present)
            .or(self.all.last())
    }

    /// All the installs that a word matches, oldest first. Where the word must mean one install, it means the newest.
    pub fn matching(&self, word: &str) -> Vec<&Install> {
        let wanted = word.parse::<Version>().ok();
        let is_series = wanted.is_some() && word.split('.').count() < 3;
        if !is_series && let Some(install) = self.named(word) {
            return vec![install];
        }
        if word == "latest" {
            let release = self
                .all
                .iter()
                .rfind(|install| !is_published_nightly(install));
            return Vec::from_iter(release.or(self.all.last()));
        }
        if let Some(day) = day(word) {
            return Vec::from_iter(self.nightly_of(day, true));
        }
        let is_meant = |install: &&Install| match &wanted {
            _ if install.name == word => true,
            Some(wanted) if is_published_nightly(install) => install.version == *wanted,
            Some(wanted) => install.version.matches(wanted),
            None => false,
        };
        self.all.iter().filter(is_meant).collect()
    }

    pub fn one(&self, word: &str) -> Result<&Install> {
        self.matching(word).pop().ok_or_else(|| self.no_match(word))
    }

    /// The toolchains that a selector means, oldest first. A name or a series means one install.
    pub fn select(&self, selector: &ReleaseSelector) -> Result<Vec<Toolchain>> {
        let known: Vec<Toolchain> = self
            .all
            .iter()
            .filter(|install| !is_published_nightly(install))
            .map(Install::toolchain)
            .collect();
        let mut chosen = Vec::new();
        for term in &selector.0 {
            let found: Vec<Toolchain> = match term {
                ReleaseTerm::None => vec![Toolchain::default()],
                ReleaseTerm::Named(word) => vec![self.one(word)?.toolchain()],
                ReleaseTerm::Present => self
                    .all
                    .iter()
                    .filter(|install| install.missing().is_none())
                    .map(Install::toolchain)
                    .collect(),
                _ => term
                    .matches(&known)
                    .map_err(|bound| self.no_match(&bound))?
                    .into_iter()
                    .cloned()
                    .collect(),
            };
            if found.is_empty() {
                return Err(self.no_match(&term.to_string()));
            }
            chosen.extend(found);
        }
        let all = [Toolchain::default()]
            .into_iter()
            .chain(self.all.iter().map(Install::toolchain));
        Ok(all.filter(|toolchain| chosen.contains(toolchain)).collect())
    }

    /// The error for a word that matches no install.
    pub fn no_match(&self, word: &str) -> Error {
        let mut error = Error::input(format!("no ROCm install matches {word}"));
        if self.has_published {
            return error.hint(
                "nor does a published release; `gpubisect rocm list --available` lists those",
            );
        }
        if releases::is_published(word) {
            error = error
                .hint("AMD publishes it: with --fetch, `start` and `run` download what they need");
        }
        if self.all.is_empty() {
            return error.detail("installed: none").hint(GETTING_ONE);
        }
        let names = || self.all.iter().map(|install| install.name.as_str());
        error = error.detail(format!("installed: {}", some_of(names(), 30)));
        let Ok(wanted) = word.parse::<Version>() else {
            return error.suggest(word, names());
        };
        let first_above = self.all.partition_point(|install| install.version < wanted);
        if let Some(install) = self.all[..first_above].last() {
            error = error.hint(format!("the nearest below is {}", install.name));
        }
        if let Some(install) = self.all.get(first_above) {
            error = error.hint(format!("the nearest above is {}", install.name));
        }
        error
    }
}
