//! Turns an offer into an install.

use camino::Utf8Path;

use super::http::Http;
use super::offer::{Offer, Origin, Receipt};
use super::repositories::Repository;
use super::{finishing, packages, unpack};
use crate::model::Result;

/// Asks how many bytes the download has. That of one of Debian's releases is not known beforehand.
pub fn measure(offer: &Offer, http: &Http) -> Result<Option<u64>> {
    match &offer.origin {
        Origin::Debian { .. } => Ok(None),
        Origin::Apt { .. } => {
            let index = Repository::open(offer, http)?.index;
            let packages = packages::choose(offer, &[], &index)?;
            Ok(Some(packages.iter().map(|package| package.bytes).sum()))
        }
        Origin::Tarball { url, .. } => http.length(url),
    }
}

/// Fails if a release has no package for one of some libraries. It downloads only the index.
pub fn check_has(offer: &Offer, libraries: &[String], http: &Http) -> Result<()> {
    if matches!(offer.origin, Origin::Apt { .. }) {
        packages::choose(offer, libraries, &Repository::open(offer, http)?.index)?;
    }
    Ok(())
}

/// Makes `prefix`, which must not be there yet, out of one of AMD's releases.
pub fn download(offer: &Offer, libraries: &[String], http: &Http, prefix: &Utf8Path) -> Result<()> {
    match &offer.origin {
        Origin::Tarball { url, .. } => {
            http.with_file(url, None, |file| unpack::tarball(file, prefix))?
        }
        _ => packages::install(offer, libraries, http, prefix)?,
    }
    finishing::check_loads(prefix, &offer.version)?;
    let receipt = Receipt {
        offer: offer.clone(),
        libraries: libraries.to_vec(),
    };
    receipt.write(prefix)
}
