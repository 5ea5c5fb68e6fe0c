//! Python packages and images, as suites, requests, configurations and findings hold them.

use std::collections::BTreeMap;
use std::fmt;

use camino::Utf8PathBuf;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::{count, short};
use super::toolchain::Revision;
use super::words;

/// The name of the axis whose values are whole Python environments.
pub const ENVIRONMENT_AXIS: &str = "environment";
/// The name of the axis that `--good image:...` implies.
pub const IMAGE_AXIS: &str = "image";
/// Begins a word that names a frozen list or an environment's folder.
pub const PIP_PREFIX: &str = "pip:";
/// Begins a word that names an image.
pub const IMAGE_PREFIX: &str = "image:";

/// Each package of an environment, by its normalised name, with its version or the address of its files.
pub type Pins = BTreeMap<String, String>;

/// The packages of one environment, as they were read from a list or a folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frozen {
    pub pins: Pins,
    /// The list's lines that say where packages come from, such as `--extra-index-url URL`.
    pub options: Vec<String>,
    /// The lines that have a marker. Once the Python is known, those that apply to it become pins.
    #[serde(skip)]
    pub marked: Vec<String>,
}

/// The axes that a bisection's ends name and that no suite declares. They hold all that was read or
/// listed for them, so a later sitting needs neither the user's lists nor an index to know their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImpliedAxes {
    /// By the name of the axis.
    pub packages: BTreeMap<String, ImpliedPackage>,
    /// By the path that was typed.
    pub environments: BTreeMap<String, Frozen>,
    /// The words of `--with-package`, as they were typed.
    pub with: Vec<String>,
    /// The packages of those words that name a list or a folder.
    pub with_frozen: Frozen,
    /// The path of the interpreter.
    pub python: Option<String>,
    pub images: Option<ImpliedImages>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImpliedPackage {
    /// Its name with its extras, as in `rocm[libraries]`.
    pub package: String,
    /// The oldest first.
    pub versions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImpliedImages {
    /// What comes before each value in the name of its image.
    pub prefix: String,
    pub values: Vec<String>,
    pub engine: Option<String>,
}

impl ImpliedAxes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The lines of all its lists that say where packages come from.
    pub fn options(&self) -> Vec<String> {
        let lists = self.environments.values().chain([&self.with_frozen]);
        lists.flat_map(|list| list.options.clone()).collect()
    }

    /// A value of one of these axes, as `--good` and `--bad` take it. `None` for any other axis.
    pub fn as_end(&self, axis: &str, value: &str) -> Option<String> {
        if let Some(implied) = self.packages.get(axis) {
            return Some(format!("{}=={value}", implied.package));
        }
        match (axis, &self.images) {
            (ENVIRONMENT_AXIS, _) => Some(format!("{PIP_PREFIX}{value}")),
            (IMAGE_AXIS, Some(images)) => Some(format!("{IMAGE_PREFIX}{}{value}", images.prefix)),
            _ => None,
        }
    }
}

/// Packages that a stage of `why` puts together, in place of those that a configuration's axes give.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PackageMix {
    /// Exactly these.
    Pinned(Pins),
    /// `held`, with the `moved` packages and whatever else those need, at its `preferred` version if it can be.
    Moved {
        held: Pins,
        moved: Pins,
        preferred: Pins,
    },
    /// An environment in which some shared libraries are those of another.
    Lent {
        pins: Pins,
        libraries: Vec<String>,
        from: Pins,
    },
    /// An environment in which one package is built from its repository, by a script of the suite's.
    Built {
        pins: Pins,
        package: String,
        revision: Revision,
        script: String,
    },
    /// An image's own packages, with these folders searched before them.
    Shadowed(Vec<Utf8PathBuf>),
}

impl fmt::Display for PackageMix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned(_) | Self::Shadowed(_) => f.write_str("with mixed packages"),
            Self::Moved { moved, .. } => {
                let mut pins = moved.iter().map(|(name, pin)| format!("{name}=={pin}"));
                write!(f, "with {}", pins.join(" "))
            }
            Self::Lent { libraries, .. } => {
                write!(f, "with {} swapped", count(libraries.len(), "file"))
            }
            Self::Built {
                package, revision, ..
            } => write!(f, "with {package} at {}", short(&revision.commit)),
        }
    }
}

/// The two environments between which a change was seen, in the order of their axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedSides {
    pub before: Pins,
    pub after: Pins,
}

impl PinnedSides {
    /// The names of the packages that are not the same on both sides, sorted.
    pub fn differing(&self) -> Vec<String> {
        let names = self.before.keys().merge(self.after.keys()).dedup();
        let differs = |name: &&String| self.before.get(*name) != self.after.get(*name);
        names.filter(differs).cloned().collect()
    }

    /// How one package differs: "numpy 1.26.4 to 2.0.0", "numpy added" or "numpy removed".
    pub fn describe(&self, name: &str) -> String {
        match (self.before.get(name), self.after.get(name)) {
            (Some(before), Some(after)) => format!("{name} {before} to {after}"),
            (None, _) => format!("{name} added"),
            (_, None) => format!("{name} removed"),
        }
    }
}

words! {
    /// The order of the tags of an image.
    TagOrder {
        /// By the numbers in the tags.
        Version = "version",
        /// By when the images were made.
        Date = "date",
    }
}

/// How `why` builds a package at each of its commits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PackageSource {
    /// The folder of a clone.
    pub repository: String,
    /// Shell text that runs in a checkout, and leaves a wheel in `$GPUBISECT_WHEELS`.
    pub build: String,
}
