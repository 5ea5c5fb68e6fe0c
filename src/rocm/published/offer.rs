//! A release as a source offers it, and the receipt that says which offer an install was made from.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::http::Http;
use crate::model::{Result, Version, base_arch};
use crate::os::files::{read_hidden_json, write_hidden_json};
use crate::workdir::remove;

/// The file in which a downloaded install keeps its receipt.
const RECEIPT: &str = ".gpubisect-receipt.json";

/// One release, as one source offers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub version: Version,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// A suite of the user's own Debian mirror.
    Debian { suite: String },
    /// The address of one release's apt repository, from which those of its RPM repositories follow, with that of
    /// the key and the key's fingerprint.
    Apt {
        url: String,
        key_url: String,
        fingerprint: String,
    },
    /// A tarball for one family of GPUs.
    Tarball { url: String, family: String },
}

/// Where releases are published.
pub trait Source {
    /// Names its listing in the cache and in messages.
    fn address(&self) -> String;

    fn offers(&self, http: &Http) -> Result<Vec<Offer>>;
}

/// What was downloaded into an install.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub offer: Offer,
    /// The libraries that were asked for besides HIP.
    pub libraries: Vec<String>,
}

impl Receipt {
    pub fn of(prefix: &Utf8Path) -> Option<Self> {
        read_hidden_json(&prefix.join(RECEIPT))
    }

    pub(super) fn write(&self, prefix: &Utf8Path) -> Result<()> {
        let file = prefix.join(RECEIPT);
        // An archive may have brought a link of this name, which must not be written through.
        remove(&file)?;
        write_hidden_json(&file, self)
    }

    /// Whether the install has some libraries. A tarball has all the libraries that there are.
    pub fn has(&self, libraries: &[String]) -> bool {
        matches!(self.offer.origin, Origin::Tarball { .. })
            || libraries.iter().all(|name| self.libraries.contains(name))
    }
}

impl Offer {
    /// Tells the user who built it and how it is published.
    pub fn source(&self) -> String {
        match &self.origin {
            Origin::Debian { suite } => format!("Debian {suite}"),
            Origin::Apt { .. } => "AMD's packages".into(),
            Origin::Tarball { family, .. } => format!("TheRock's tarball for {family}"),
        }
    }

    /// How well its libraries serve an arch. Higher is better, and 0 means not at all.
    pub fn fit_for(&self, arch: &str) -> u8 {
        match &self.origin {
            Origin::Tarball { family, .. } => family_fit(family, arch),
            _ => u8::MAX,
        }
    }
}

/// How well a family's libraries serve an arch. Every family has the same compiler and runtime.
fn family_fit(family: &str, arch: &str) -> u8 {
    let stem = family.split('-').next().unwrap_or(family);
    let arch = base_arch(arch);
    match stem.strip_suffix('X') {
        _ if stem == arch => 3,
        Some(start) if arch.len() == stem.len() && arch.starts_with(start) => 2,
        _ => u8::from(stem == "multiarch"),
    }
}
