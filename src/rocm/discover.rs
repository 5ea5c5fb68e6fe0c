//! Every install that this machine offers, and which of them a word means.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::civil::Date;

use super::published::{Offer, Receipt};
use super::{Active, Fetch, Install, Location, ModuleSystem, layout, releases};
use crate::model::text::{day, some_of};
use crate::model::{Error, ReleaseSelector, ReleaseTerm, Result, Toolchain, Version, digest};
use crate::os::files::{children, find_program, home_folder, name};
use crate::suite::{ContainerEngine, Declared};

/// The cure for having no install.
pub const GETTING_ONE: &str =
    "`gpubisect rocm install 5.7` fetches one; GPUBISECT_ROCM_PATH points to yours";

/// Oldest first.
#[derive(Clone, Default)]
pub struct Installs {
    pub all: Vec<Install>,
    pub warnings: Vec<String>,
    /// Whether AMD's published releases are among them.
    has_published: bool,
}

/// A folder that is an install, or the installs in it. TheRock's `/opt/rocm` holds `core-7.10`.
pub fn in_folder(folder: &Utf8Path) -> Vec<Install> {
    let found = |path: &Utf8Path| {
        layout::recognise(path).map(|(location, version)| Install::new(version, location))
    };
    let own = found(folder);
    let wanted = |path: &Utf8PathBuf| {
        !name(path).starts_with('.') && (own.is_none() || name(path).starts_with("core-"))
    };
    let inner: Vec<Install> = children(folder)
        .into_iter()
        .filter(wanted)
        .filter_map(|path| found(&path))
        .collect();
    if inner.is_empty() {
        Vec::from_iter(own)
    } else {
        inner
    }
}

/// Whether one prefix only links to the files of another, as TheRock's `/opt/rocm` does to its `core-7.12`.
fn is_linked_to(install: &Install, other: &Install) -> bool {
    let programs = |install: &Install| {
        Utf8Path::new(&install.address())
            .join("bin")
            .canonicalize_utf8()
            .ok()
    };
    install.version == other.version
        && programs(install).is_some()
        && programs(install) == programs(other)
}

fn searched(fetched: &Utf8Path, warnings: &mut Vec<String>) -> Vec<Install> {
    if let Ok(list) = env::var("GPUBISECT_ROCM_PATH") {
        let search = |folder: Utf8PathBuf| {
            let found = in_folder(&folder);
            if found.is_empty() {
                warnings.push(format!(
                    "GPUBISECT_ROCM_PATH: no ROCm install in {}",
                    folder
                ));
            }
            found
        };
        return list
            .split(':')
            .filter(|folder| !folder.is_empty())
            .map(Utf8PathBuf::from)
            .flat_map(search)
            .collect();
    }
    let mut folders = children(Utf8Path::new("/opt"));
    folders.retain(|path| name(path).starts_with("rocm"));
    folders.push(fetched.to_path_buf());
    let mut found: Vec<Install> = folders
        .iter()
        .flat_map(|folder| in_folder(folder))
        .collect();
    let named = ["ROCM_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"]
        .into_iter()
        .filter_map(|name| env::var(name).ok())
        .map(Utf8PathBuf::from);
    let single = named
        .chain([Utf8PathBuf::from("/usr")])
        .filter_map(|folder| layout::recognise(&folder));
    found.extend(single.map(|(location, version)| Install::new(version, location)));
    for (module, version) in ModuleSystem::find()
        .iter()
        .flat_map(|system| system.rocm_modules())
    {
        // A site's module is its own way into a prefix that was found above.
        found.retain(|other| {
            other.version != version
                || !matches!(&other.location, Location::Prefix(path) if path.starts_with("/opt"))
        });
        found.push(Install {
            modules: vec![module],
            ..Install::new(version, Location::Loaded)
        });
    }
    found
}

fn declare(declared: &Declared, version: Option<&Version>, fetched: &Utf8Path) -> Result<Install> {
    let fill = |text: &String| {
        version.map_or(text.clone(), |version| {
            text.replace("{version}", version.as_str())
        })
    };
    let resolve = |text: &String| match (fill(text).strip_prefix("~/"), home_folder()) {
        (Some(below), Some(home)) => home.join(below),
        _ => declared.folder.join(fill(text)),
    };
    let real = |text| resolve(text).canonicalize_utf8().unwrap_or(resolve(text));
    let modules: Vec<String> = declared.modules.0.iter().map(fill).collect();
    let recognised = declared
        .path
        .as_ref()
        .or(declared.root.as_ref())
        .and_then(|path| layout::recognise(&resolve(path)));
    let location = match (declared, &recognised) {
        (_, Some((location, _))) => location.clone(),
        (
            Declared {
                path: Some(path), ..
            },
            _,
        ) => Location::Prefix(real(path)),
        (
            Declared {
                root: Some(root), ..
            },
            _,
        ) => Location::Root(real(root)),
        (
            Declared {
                image: Some(image),
                engine,
                ..
            },
            _,
        ) => {
            let is_file = resolve(image).exists() || image.ends_with(".sif");
            Location::Image(
                engine.unwrap_or(ContainerEngine::usual_for(image, is_file)),
                if is_file {
                    real(image).to_string()
                } else {
                    fill(image)
                },
            )
        }
        (
            Declared {
                fetch: Some(fetch), ..
            },
            _,
        ) => {
            let folder = format!(
                "{}-{}",
                version.map_or("", Version::as_str),
                &digest(fetch)[..8]
            );
            Location::Fetched(fetched.join(".fetched").join(folder))
        }
        _ => Location::Loaded,
    };
    let from_module = || {
        modules
            .iter()
            .find_map(|module| module.strip_prefix("rocm/")?.parse().ok())
    };
    let known = version
        .cloned()
        .or(recognised.map(|(_, version)| version))
        .or_else(from_module);
    let mut install = Install {
        modules,
        setup: declared.setup.clone(),
        fetch: declared.fetch.clone().map(Fetch::Script),
        launcher: declared.launcher.clone(),
        env: declared.env.clone(),
        folder: declared.folder.clone(),
        ..Install::new(
            known
                .clone()
                .map_or_else(|| "0".parse().map_err(Error::input), Ok)?,
            location,
        )
    };
    if known.is_none() {
        let loaded = (install.location == Location::Loaded)
            .then(|| install.activate(&[]))
            .transpose()?;
        install.version = loaded
            .and_then(|active| layout::version(&active.prefix))
            .ok_or_else(|| {
                Error::input(format!(
                    "cannot tell which ROCm is in {}",
                    install.address()
                ))
                .hint("check the path, or give its `version:`")
            })?;
    }
    install.name = declared
        .name
        .as_ref()
        .map_or(install.version.to_string(), fill);
    Ok(install)
}

/// There are hundreds, so one is meant only where it is named, by its version or its day.
fn is_published_nightly(install: &Install) -> bool {
    matches!(install.fetch, Some(Fetch::Published(..))) && install.version.date().is_some()
}

impl Installs {
    /// `fetched` is the folder of `rocm install`.
    pub fn find(declarations: &[Declared], fetched: &Utf8Path) -> Self {
        let mut found = Self::default();
        for declared in declarations {
            let mut versions: Vec<_> = declared
                .versions
                .iter()
                .chain(&declared.version)
                .map(Some)
                .collect();
            versions.resize(versions.len().max(1), None);
            for version in versions {
                match declare(declared, version, fetched) {
                    Ok(install) => found.add(install),
                    Err(error) => found
                        .warnings
                        .push(format!("{error}; that install is left out")),
                }
            }
        }
        for install in searched(fetched, &mut found.warnings) {
            let same = |other: &Install| match install.location {
                Location::Loaded => other.modules.contains(&install.modules[0]),
                _ => other.location == install.location || is_linked_to(&install, other),
            };
            if !found.all.iter().any(same) {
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
    pub fn add_published(&mut self, offers: Vec<Offer>, libraries: &[String], shelf: &Utf8Path) {
        self.has_published = true;
        for offer in offers {
            let published = Install::published(offer, libraries, shelf);
            // An earlier download may lack a library that is wanted now.
            self.all
                .retain(|install| install.address() != published.address());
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

    /// The nightly of a day. For a day that has none, it is the nearest outside the stretch that the day bounds.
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

    /// The installs from one to another. Published nightlies lie only between ends that are nightlies, and nothing else does.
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

    /// `None` for one that has yet to be fetched.
    pub fn activate_if_present(&self, install: &Install) -> Result<Option<Active>> {
        install
            .missing()
            .is_none()
            .then(|| install.activate(&self.all))
            .transpose()
    }

    /// The one that this shell would use, else the newest that is present.
    pub fn usual(&self) -> Option<&Install> {
        let loaded = env::var("LOADEDMODULES").unwrap_or_default();
        let from_path = || Some(find_program("hipcc")?.parent()?.parent()?.to_path_buf());
        let prefix = env::var("ROCM_PATH")
            .ok()
            .map(Utf8PathBuf::from)
            .or_else(from_path)
            .and_then(|path| path.canonicalize_utf8().ok());
        let is_active = |install: &&Install| match &install.location {
            Location::Prefix(own) => prefix.as_ref() == Some(own),
            _ => {
                !install.modules.is_empty()
                    && install
                        .modules
                        .iter()
                        .all(|own| loaded.split(':').any(|name| name == own))
            }
        };
        let present = || self.all.iter().rfind(|install| install.missing().is_none());
        self.all
            .iter()
            .find(is_active)
            .or_else(present)
            .or(self.all.last())
    }

    /// All that a word matches, the one that it means last.
    pub fn matching(&self, word: &str) -> Vec<&Install> {
        let wanted = word.parse::<Version>().ok();
        let is_series = wanted.is_some() && word.split('.').count() < 3;
        match self.named(word) {
            Some(install) if !is_series => vec![install],
            _ if word == "latest" => Vec::from_iter(
                self.all
                    .iter()
                    .rfind(|install| !is_published_nightly(install))
                    .or(self.all.last()),
            ),
            _ if let Some(day) = day(word) => Vec::from_iter(self.nightly_of(day, true)),
            _ => {
                let matches = |install: &&Install| {
                    wanted
                        .as_ref()
                        .is_some_and(|wanted| install.version.matches(wanted))
                        && (!is_published_nightly(install)
                            || wanted.as_ref() == Some(&install.version))
                };
                self.all
                    .iter()
                    .filter(|install| matches(install) || install.name == word)
                    .collect()
            }
        }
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
        let error = error.detail(format!("installed: {}", some_of(names(), 30)));
        let Ok(wanted) = word.parse::<Version>() else {
            return error.suggest(word, names());
        };
        let (below, above) = self
            .all
            .split_at(self.all.partition_point(|install| install.version < wanted));
        let nearest = [("below", below.last()), ("above", above.first())];
        let hints = nearest
            .into_iter()
            .filter_map(|(side, install)| Some(format!("the nearest {side} is {}", install?.name)));
        hints.fold(error, Error::hint)
    }
}
