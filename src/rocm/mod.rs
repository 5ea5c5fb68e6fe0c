//! ROCm installs: finding them, fetching them, activating them, and the GPUs of this machine.

mod activate;
mod clang;
pub mod components;
pub mod debian;
mod discover;
mod emulator;
mod environment;
mod fingerprint;
mod layout;
mod machine;
mod mix;
mod modules;
mod nvidia;
mod provenance;
pub mod published;
pub mod releases;
mod wrap;

use std::collections::BTreeMap;

pub use activate::Active;
use camino::{Utf8Path, Utf8PathBuf};
pub use clang::Clang;
pub use discover::{GETTING_ONE, Installs, in_folder};
pub use emulator::{Emulator, GETTING_THE_EMULATOR};
pub use machine::machine;
pub use mix::{Mix, Origins};
pub use modules::ModuleSystem;
use published::{Offer, Receipt};

use crate::model::{Toolchain, Version};
use crate::suite::ContainerEngine;

/// Where an install's files are.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Prefix(Utf8PathBuf),
    /// A whole file system, entered with bubblewrap.
    Root(Utf8PathBuf),
    Image(ContainerEngine, String),
    /// Wherever its modules or its setup script point.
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
    pub launcher: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Where `setup` and `fetch` run.
    pub folder: Utf8PathBuf,
}

/// Left in a fetched folder once the fetch has succeeded.
const FETCHED: &str = ".gpubisect-fetched";

impl Install {
    fn new(version: Version, location: Location) -> Self {
        Self {
            name: version.to_string(),
            version,
            location,
            modules: Vec::new(),
            setup: None,
            fetch: None,
            launcher: None,
            env: BTreeMap::new(),
            folder: Utf8PathBuf::from("/"),
        }
    }

    /// One of AMD's releases, in the place below `shelf` that it has once it is downloaded.
    pub fn published(offer: Offer, libraries: &[String], shelf: &Utf8Path) -> Self {
        let folder = shelf.join(format!("rocm-{}", offer.version));
        Self {
            fetch: Some(Fetch::Published(offer.clone(), libraries.to_vec())),
            ..Self::new(offer.version, Location::Fetched(folder))
        }
    }

    /// The install as it is, with nothing laid over it.
    pub fn toolchain(&self) -> Toolchain {
        Toolchain::new(&self.name, &self.version)
    }

    /// Its folder, image, modules or script, for people.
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

    /// How it came to be here, for people.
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

    /// The path that `fetch` has yet to fill, and the file to leave once it has.
    pub fn missing(&self) -> Option<(Utf8PathBuf, Utf8PathBuf)> {
        let path = Utf8PathBuf::from(self.address());
        if let Fetch::Published(_, libraries) = self.fetch.as_ref()? {
            let is_here = Receipt::of(&path).is_some_and(|receipt| receipt.has(libraries));
            return (!is_here).then(|| (path.clone(), path));
        }
        let is_ours = matches!(self.location, Location::Fetched(_));
        let marker = if is_ours {
            path.join(FETCHED)
        } else {
            path.clone()
        };
        (!marker.exists()).then_some((path, marker))
    }
}
