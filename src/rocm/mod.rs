//! ROCm installs: finding them, fetching them, activating them, and the GPUs of this machine.

mod activate;
pub mod debian;
mod discover;
mod environment;
mod layout;
mod machine;
mod modules;
mod nvidia;
pub mod releases;
mod wrap;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use activate::Active;
pub use discover::{GETTING_ONE, Installs, in_folder};
pub use machine::machine;
pub use modules::ModuleSystem;

use crate::model::Version;
use crate::suite::Engine;

/// Where an install's files are.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Prefix(PathBuf),
    /// A whole file system, entered with bubblewrap.
    Root(PathBuf),
    Image(Engine, String),
    /// Wherever its modules or its setup script point.
    Loaded,
    /// The folder that its `fetch` command fills.
    Fetched(PathBuf),
}

/// One ROCm that can be activated.
#[derive(Clone, Debug)]
pub struct Install {
    pub name: String,
    pub version: Version,
    pub place: Place,
    pub modules: Vec<String>,
    pub setup: Option<String>,
    pub fetch: Option<String>,
    pub launcher: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Where `setup` and `fetch` run.
    pub folder: PathBuf,
}

/// Left in a fetched folder once the fetch has succeeded.
const FETCHED: &str = ".gpubisect-fetched";

impl Install {
    fn new(version: Version, place: Place) -> Self {
        Self {
            name: version.to_string(),
            version,
            place,
            modules: Vec::new(),
            setup: None,
            fetch: None,
            launcher: None,
            env: BTreeMap::new(),
            folder: PathBuf::from("/"),
        }
    }

    pub fn location(&self) -> String {
        match &self.place {
            Place::Prefix(path) | Place::Root(path) | Place::Fetched(path) => path.display().to_string(),
            Place::Image(_, image) => image.clone(),
            Place::Loaded if self.modules.is_empty() => self.setup.clone().unwrap_or_default(),
            Place::Loaded => self.modules.join(" "),
        }
    }

    /// How it came to be here, for people.
    pub fn source(&self) -> &'static str {
        match &self.place {
            Place::Root(root) if layout::is_debian(&root.join("usr")) => "Debian's build, not AMD's",
            Place::Prefix(prefix) if layout::is_debian(prefix) => "Debian's build, not AMD's",
            _ if self.missing().is_some() => "not fetched yet",
            _ if !self.modules.is_empty() => "module",
            Place::Prefix(_) => "prefix",
            Place::Root(_) => "root",
            Place::Image(engine, _) => engine.word(),
            Place::Loaded => "setup script",
            Place::Fetched(_) => "fetched",
        }
    }

    /// The path that `fetch` has yet to fill, and the file to leave once it has.
    pub fn missing(&self) -> Option<(PathBuf, PathBuf)> {
        self.fetch.as_ref()?;
        let path = PathBuf::from(self.location());
        let is_ours = matches!(self.place, Place::Fetched(_));
        let marker = if is_ours { path.join(FETCHED) } else { path.clone() };
        (!marker.exists()).then_some((path, marker))
    }
}
