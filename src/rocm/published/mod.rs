//! The releases that can be brought here. Each [`Source`] lists its own, and fills a folder with one.

mod apt;
mod http;
mod listing;
mod tarballs;
mod unpack;

use camino::Utf8Path;
pub use http::Http;
pub use listing::Listing;
use serde::{Deserialize, Serialize};

use crate::model::{Result, Version};
use crate::os::files::{read_json, write_json};
use crate::suite::Mirrors;

/// Says, in an install that was downloaded, exactly what it is.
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
    /// The address of one release's repository, with that of the key and the key's fingerprint.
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

/// AMD's own sources, or the mirrors that replace them.
pub fn amd_sources(mirrors: &Mirrors) -> Vec<Box<dyn Source>> {
    let own: Mirrors = serde_saphyr::from_str(include_str!("addresses.yaml")).unwrap_or_default();
    let Mirrors {
        apt,
        apt_key,
        tarballs,
    } = mirrors.clone().over(own);
    let mut sources: Vec<Box<dyn Source>> = Vec::new();
    if let (Some(url), Some(fingerprint)) = (apt, apt_key) {
        sources.push(Box::new(apt::Repositories {
            url: url.trim_end_matches('/').into(),
            fingerprint,
        }));
    }
    for url in tarballs.unwrap_or_default() {
        sources.push(Box::new(tarballs::Folder(url.trim_end_matches('/').into())));
    }
    sources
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
        read_json(&prefix.join(RECEIPT))
    }

    /// A tarball has all the libraries that there are.
    pub fn has(&self, libraries: &[String]) -> bool {
        matches!(self.offer.origin, Origin::Tarball { .. })
            || libraries.iter().all(|name| self.libraries.contains(name))
    }
}

impl Offer {
    /// Who built it and how it is published, for people.
    pub fn source(&self) -> String {
        match &self.origin {
            Origin::Debian { suite } => format!("Debian {suite}"),
            Origin::Apt { .. } => "AMD's packages".into(),
            Origin::Tarball { family, .. } => format!("TheRock's tarball for {family}"),
        }
    }

    /// How well it serves an arch, from 0 for not at all.
    pub fn fit_for(&self, arch: &str) -> u8 {
        match &self.origin {
            Origin::Tarball { family, .. } => tarballs::fit(family, arch),
            _ => u8::MAX,
        }
    }

    /// Asks how large the download is. Debian's is not known beforehand.
    pub fn measure(&self, http: &Http) -> Result<Option<u64>> {
        match &self.origin {
            Origin::Debian { .. } => Ok(None),
            Origin::Apt { .. } => Ok(Some(
                apt::packages(self, &[], http)?
                    .iter()
                    .map(|package| package.bytes)
                    .sum(),
            )),
            Origin::Tarball { url, .. } => http.length(url),
        }
    }

    /// Makes `prefix`, which must not be there yet, out of one of AMD's releases.
    pub fn download(&self, libraries: &[String], http: &Http, prefix: &Utf8Path) -> Result<()> {
        match &self.origin {
            Origin::Tarball { url, .. } => {
                http.with_file(url, None, |file| unpack::tarball(file, prefix))?
            }
            _ => apt::install(self, libraries, http, prefix)?,
        }
        write_json(
            &prefix.join(RECEIPT),
            &Receipt {
                offer: self.clone(),
                libraries: libraries.to_vec(),
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = r#"<script> const files = [{"name": "therock-dist-linux-gfx94X-dcgpu-7.12.0a20260203.tar.gz", "mtime": 1.5},
        {"name": "therock-dist-linux-gfx94X-dcgpu-tests-7.12.0a20260203.tar.gz", "mtime": 1},
        {"name": "therock-dist-windows-gfx1151-7.12.0.tar.gz", "mtime": 1},
        {"name": "therock-dist-linux-multiarch-10.0.0.tar.gz", "mtime": 1}]; function more() {}"#;
    const INDEX: &str = "Package: hip-dev\nDepends: perl (>= 5), a | b:any\nFilename: pool/h.deb\nSize: 7\nSHA256: ab\n\nPackage: cut";

    #[test]
    fn an_index_page_offers_the_linux_tarballs_without_their_tests() {
        let offers = tarballs::Folder("u".into()).offers_on(PAGE).unwrap();
        let told: Vec<_> = offers
            .iter()
            .map(|offer| (offer.version.as_str(), offer.fit_for("gfx942:xnack-")))
            .collect();
        assert_eq!(told, [("7.12.0a20260203", 2), ("10.0.0", 1)]);
        assert_eq!(offers[0].fit_for("gfx90a"), 0);
        assert_eq!(amd_sources(&Mirrors::default()).len(), 7);
    }

    #[test]
    fn mutated_indexes_never_panic_and_never_offer_more_than_they_name() {
        let mut rng = fastrand::Rng::with_seed(16);
        for _ in 0..crate::model::fuzz::rounds() {
            let [page, index] = [PAGE, INDEX].map(|text| {
                let mut bytes = text.as_bytes().to_vec();
                for _ in 0..rng.usize(1..4) {
                    let at = rng.usize(..bytes.len());
                    bytes[at] = if rng.bool() {
                        rng.u8(..)
                    } else {
                        bytes[rng.usize(..bytes.len())]
                    };
                }
                String::from_utf8_lossy(&bytes).into_owned()
            });
            assert!(
                tarballs::Folder("u".into())
                    .offers_on(&page)
                    .unwrap_or_default()
                    .len()
                    <= 4
            );
            assert!(apt::parse_index(&index).len() <= 1);
        }
    }
}
