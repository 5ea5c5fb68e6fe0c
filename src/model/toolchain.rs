//! An install as a build sees it, with the parts of others that are laid over it.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Version;
use super::text::{Splice, count, short};

/// A commit of the repository in a folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision {
    pub repository: camino::Utf8PathBuf,
    pub commit: String,
    /// Earlier commits that are taken back from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverted: Vec<String>,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(short(&self.commit))?;
        if !self.reverted.is_empty() {
            let reverted = self.reverted.iter().map(|commit| short(commit)).join(", ");
            write!(f, " (without {reverted})")?;
        }
        Ok(())
    }
}

/// Files that are laid over an install.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Overlay {
    /// A whole component, from the install of this name.
    Component { name: String, from: String },
    /// Headers, as paths from `include/`. One that the other install lacks is taken away.
    Headers { paths: Vec<String>, from: String },
    /// Some declarations of one header. The splices are in the order of the file.
    Declarations {
        header: String,
        splices: Vec<Splice>,
        from: String,
    },
    /// No files: clang writes code objects of this version, unless a build names another.
    CodeObjects { version: u8 },
    /// A component as it is at a commit of each of its own repositories. An `incremental` one is built
    /// in the tree of the commit that was built before it.
    Commit {
        component: String,
        revisions: Vec<Revision>,
        #[serde(default)]
        incremental: bool,
    },
}

/// An install with overlays. Toolchains sort oldest first, and the default one is no ROCm at all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Toolchain {
    pub version: Option<Version>,
    /// The install's name.
    pub install: Option<String>,
    pub overlays: Vec<Overlay>,
    /// Whether it is the ROCm that a configuration's wheels turned out to hold. Only a result has such a one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_bundled: bool,
}

impl Toolchain {
    pub fn new(install: &str, version: &Version) -> Self {
        Self {
            version: Some(version.clone()),
            install: Some(install.to_string()),
            ..Self::default()
        }
    }

    /// The ROCm in some wheels, which is named after its release.
    pub fn bundled(version: &Version) -> Self {
        Self {
            is_bundled: true,
            ..Self::new(version.as_str(), version)
        }
    }

    /// The name of its install, unless it came with some wheels and so cannot be asked for.
    pub fn chosen_install(&self) -> Option<&String> {
        if self.is_bundled {
            return None;
        }
        self.install.as_ref()
    }

    pub fn with_overlays(&self, overlays: Vec<Overlay>) -> Self {
        Self {
            overlays,
            ..self.clone()
        }
    }
}

impl fmt::Display for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Component { name, from } => write!(f, "{name} of {from}"),
            Self::Headers { paths, from } => {
                write!(f, "{} of {from}", count(paths.len(), "header"))
            }
            Self::Declarations {
                header,
                splices,
                from,
            } => {
                write!(
                    f,
                    "{} in {header} of {from}",
                    count(splices.len(), "declaration")
                )
            }
            Self::CodeObjects { version } => write!(f, "code objects v{version}"),
            Self::Commit {
                component,
                revisions,
                ..
            } => write!(f, "{component} at {}", revisions.iter().join(" and ")),
        }
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.install.as_deref().unwrap_or("no ROCm"))?;
        if !self.overlays.is_empty() {
            write!(f, " with {}", self.overlays.iter().join(", "))?;
        }
        Ok(())
    }
}
