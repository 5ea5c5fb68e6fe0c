//! The releases that can be brought here. Each [`Source`] lists its offers, and [`download`] fills a folder with one.

mod apt;
mod cpio;
mod download;
mod finishing;
mod host;
mod http;
mod index;
mod listing;
mod offer;
mod packages;
mod repositories;
mod rpm;
mod signature;
mod tarballs;
mod unpack;
#[cfg(test)]
mod unpack_tests;

pub use download::{check_has, download};
pub use http::Http;
pub use listing::Listing;
pub use offer::{Offer, Origin, Receipt, Source};

use crate::suite::Mirrors;

/// AMD's own sources, or the mirrors that replace them.
pub fn amd_sources(mirrors: &Mirrors) -> Vec<Box<dyn Source>> {
    let amds: Mirrors = serde_saphyr::from_str(include_str!("addresses.yaml")).unwrap_or_default();
    let Mirrors {
        apt,
        apt_key,
        tarballs,
    } = mirrors.clone().over(amds);
    let mut sources: Vec<Box<dyn Source>> = Vec::new();
    if let (Some(url), Some(fingerprint)) = (apt, apt_key) {
        sources.push(Box::new(repositories::Repositories {
            url: url.trim_end_matches('/').into(),
            fingerprint,
        }));
    }
    for url in tarballs.unwrap_or_default() {
        sources.push(Box::new(tarballs::Folder(url.trim_end_matches('/').into())));
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    const PAGE: &str = r#"<script> const files = [{"name": "therock-dist-linux-gfx94X-dcgpu-7.12.0a20260203.tar.gz", "mtime": 1.5},
        {"name": "therock-dist-linux-gfx94X-dcgpu-tests-7.12.0a20260203.tar.gz", "mtime": 1},
        {"name": "therock-dist-windows-gfx1151-7.12.0.tar.gz", "mtime": 1},
        {"name": "therock-dist-linux-multiarch-10.0.0.tar.gz", "mtime": 1}]; function more() {}"#;
    const INDEX: &str = "Package: hip-dev\nDepends: perl (>= 5), a | b:any\nFilename: pool/h.deb\nSize: 7\nSHA256: ab\n\nPackage: cut";

    const PRIMARY: &str = r#"<metadata><package type="rpm"><name>hip-devel</name>
        <checksum type="sha256">ab</checksum><size package="7"/><location href="h.rpm"/><format>
        <rpm:provides><rpm:entry name="hip"/></rpm:provides>
        <rpm:requires><rpm:entry name="perl"/><rpm:entry name="hsa-rocr-devel"/></rpm:requires>
        </format></package></metadata>"#;

    #[test]
    fn an_rpm_index_names_packages_as_apt_does() {
        let package = &rpm::parse_index(PRIMARY)["hip-dev"];
        assert_eq!(package.depends, [["perl"], ["hsa-rocr-dev"]]);
        assert_eq!(
            (&*package.file, &*package.sha256, package.bytes),
            ("h.rpm", "ab", 7)
        );
    }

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
    fn mutated_indexes_never_offer_more_than_they_name() {
        for page in fuzz::mutated(PAGE) {
            let offers = tarballs::Folder("u".into()).offers_on(&page);
            assert!(offers.unwrap_or_default().len() <= page.matches("linux-").count());
        }
        for index in fuzz::mutated(INDEX) {
            assert!(apt::parse_index(&index).len() <= index.matches("Package:").count());
        }
        for primary in fuzz::mutated(PRIMARY) {
            assert!(rpm::parse_index(&primary).len() <= primary.matches("<package").count());
        }
    }
}
