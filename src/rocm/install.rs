//! One install: where it is, and how it is brought here if it is not here yet.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::layout;
use super::published::{Offer, Receipt};
use crate::model::{Error, Toolchain, Version};
use crate::suite::ContainerEngine;

/// Where an install's files are.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Prefix(Utf8PathBuf),
    /// A whole file system, which is entered with bubblewrap.
    Root(Utf8PathBuf),
    Image(ContainerEngine, String),
    /// It is wherever its modules or its setup script point.
    Loaded,
    /// The folder that its fetch fills.
    Fetched(Utf8PathBuf),
}

/// How an install that is not here yet is brought.
#[derive(Clone, Debug)]
pub enum Fetch {
    /// The user's shell text.
    Script(String),
    /// One of AMD's releases, with the libraries that it must have.
    Published(Offer, Vec<String>),
}

/// One ROCm that can be activated.
#[derive(Clone, Debug)]
pub struct Install {
    pub name: String,
    pub version: Version,
    pub location: Location,
    pub modules: Vec<String>,
    pub setup: Option<String>,
    pub fetch: Option<Fetch>,
    /// All that AMD publishes of this release, which is a tarball for each family of GPUs.
    pub(super) offers: Vec<Offer>,
    /// The arch that its libraries must serve, once that is settled.
    pub(super) arch: Option<String>,
    pub launcher: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The folder in which `setup` and `fetch` run.
    pub folder: Utf8PathBuf,
}

/// What a fetch has yet to make.
pub struct Missing {
    /// The path that it must fill.
    pub target: Utf8PathBuf,
    /// The path that exists once it has succeeded.
    pub proof: Utf8PathBuf,
}

/// This file is left in a fetched folder once the fetch has succeeded.
const FETCHED: &str = ".gpubisect-fetched";

impl Install {
    pub(super) fn new(version: Version, location: Location) -> Self {
        Self {
            name: version.to_string(),
            version,
            location,
            modules: Vec::new(),
            setup: None,
            fetch: None,
            offers: Vec::new(),
            arch: None,
            launcher: None,
            env: BTreeMap::new(),
            folder: Utf8PathBuf::from("/"),
        }
    }

    /// One of AMD's releases, in the place below `shelf` that it has once it is downloaded. `likeliest` is the one
    /// of its `offers` that stands for it until the arch is settled.
    pub fn published(
        likeliest: Offer,
        offers: Vec<Offer>,
        libraries: &[String],
        shelf: &Utf8Path,
    ) -> Self {
        let folder = shelf.join(format!("rocm-{}", likeliest.version));
        Self {
            fetch: Some(Fetch::Published(likeliest.clone(), libraries.to_vec())),
            offers,
            ..Self::new(likeliest.version, Location::Fetched(folder))
        }
    }

    /// The same install, to be fetched with the libraries for an arch. A first fetch takes the smallest tarball that
    /// fits. If the release is here with another family's libraries, it counts as missing, and the widest tarball is
    /// taken, so that both archs are served.
    pub fn for_arch(&self, arch: &str) -> Self {
        let mut install = self.clone();
        let mut fitting: Vec<&Offer> = self.offers.iter().collect();
        fitting.retain(|offer| offer.fit_for(arch) > 0);
        fitting.sort_by_key(|offer| offer.fit_for(arch));
        let is_here = Receipt::of(Utf8Path::new(&self.address())).is_some();
        let chosen = if is_here {
            fitting.first()
        } else {
            fitting.last()
        };
        if let Some(Fetch::Published(offer, _)) = &mut install.fetch
            && let Some(&chosen) = chosen
        {
            *offer = chosen.clone();
            install.arch = Some(arch.into());
        }
        install
    }

    /// The install as it is, with nothing laid over it.
    pub fn toolchain(&self) -> Toolchain {
        Toolchain::new(&self.name, &self.version)
    }

    /// Names its folder, its image, its modules or its script.
    pub fn address(&self) -> String {
        match &self.location {
            Location::Prefix(path) | Location::Root(path) | Location::Fetched(path) => {
                path.to_string()
            }
            Location::Image(_, image) => image.clone(),
            Location::Loaded if self.modules.is_empty() => self.setup.clone().unwrap_or_default(),
            Location::Loaded => self.modules.join(" "),
        }
    }

    /// Says in a few words what kind of install it is, or who built it.
    pub fn source(&self) -> &'static str {
        match &self.location {
            Location::Root(root) if layout::is_debian(&root.join("usr")) => {
                "Debian's build, not AMD's"
            }
            Location::Prefix(prefix) if layout::is_debian(prefix) => "Debian's build, not AMD's",
            _ if self.missing().is_some() => "not fetched yet",
            Location::Prefix(path) | Location::Fetched(path) if Receipt::of(path).is_some() => {
                "AMD's build"
            }
            _ if !self.modules.is_empty() => "module",
            Location::Prefix(_) => "prefix",
            Location::Root(_) => "root",
            Location::Image(engine, _) => engine.word(),
            Location::Loaded => "setup script",
            Location::Fetched(_) => "fetched",
        }
    }

    /// `None` if it is here, or if there is no way to fetch it.
    pub fn missing(&self) -> Option<Missing> {
        let fetch = self.fetch.as_ref()?;
        let target = Utf8PathBuf::from(self.address());
        let proof = match (fetch, &self.location) {
            (Fetch::Script(_), Location::Fetched(_)) => target.join(FETCHED),
            _ => target.clone(),
        };
        let is_here = match fetch {
            Fetch::Published(_, libraries) => Receipt::of(&target).is_some_and(|receipt| {
                let fits = |arch: &String| receipt.offer.fit_for(arch) > 0;
                receipt.has(libraries) && self.arch.as_ref().is_none_or(fits)
            }),
            Fetch::Script(_) => proof.exists(),
        };
        (!is_here).then_some(Missing { target, proof })
    }
}

/// The install that a folder is, if it is one.
pub(super) fn recognise(folder: &Utf8Path) -> Option<Install> {
    let folder = folder.canonicalize_utf8().ok()?;
    // A root is looked for first, since with a merged /usr it has a `bin/hipcc` as a prefix does.
    let is_root =
        folder.join("usr").is_dir() && folder.join("etc").is_dir() && !layout::is_system(&folder);
    if is_root && let Some(inside) = layout::prefix_in_root(&folder) {
        return Some(Install::new(inside.version, Location::Root(folder)));
    }
    if let Some(version) = layout::version(&folder) {
        return Some(Install::new(version, Location::Prefix(folder)));
    }
    layout::wheels_in(&folder)
        .iter()
        .find_map(|wheel| recognise(wheel))
}

/// The error for a folder that lies where a release would go, and that no fetch brought.
pub fn in_the_way(folder: &Utf8Path) -> Error {
    Error::input(format!(
        "{folder} is in the way, and gpubisect did not put it there"
    ))
    .hint("move it elsewhere")
}
