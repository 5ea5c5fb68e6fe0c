//! Turns an offer into an install.

use camino::Utf8Path;

use super::http::Http;
use super::offer::{Offer, Origin, Receipt};
use super::{apt, unpack};
use crate::model::Result;

/// Asks how many bytes the download has. That of one of Debian's releases is not known beforehand.
pub fn measure(offer: &Offer, http: &Http) -> Result<Option<u64>> {
    match &offer.origin {
        Origin::Debian { .. } => Ok(None),
        Origin::Apt { .. } => {
            let packages = apt::packages(offer, &[], http)?;
            Ok(Some(packages.iter().map(|package| package.bytes).sum()))
        }
        Origin::Tarball { url, .. } => http.length(url),
    }
}

/// Makes `prefix`, which must not be there yet, out of one of AMD's releases.
pub fn download(offer: &Offer, libraries: &[String], http: &Http, prefix: &Utf8Path) -> Result<()> {
    match &offer.origin {
        Origin::Tarball { url, .. } => {
            http.with_file(url, None, |file| unpack::tarball(file, prefix))?
        }
        _ => apt::install(offer, libraries, http, prefix)?,
    }
    let receipt = Receipt {
        offer: offer.clone(),
        libraries: libraries.to_vec(),
    };
    receipt.write(prefix)
}
