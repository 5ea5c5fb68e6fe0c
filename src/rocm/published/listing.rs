//! What the sources offer, kept for a day so that most commands ask no server.

use std::cmp::Reverse;
use std::time::Duration;

use camino::Utf8Path;
use itertools::Itertools;

use super::download::measure;
use super::http::Http;
use super::offer::{Offer, Source};
use crate::model::{Error, ErrorKind, Result, Version, digest};
use crate::os::files::{read_hidden_json, write_hidden_json};
use crate::secrets;

const SHELF_LIFE: Duration = Duration::from_secs(24 * 3600);

pub struct Listing {
    /// They are sorted by version. A release that has a tarball for each family of GPUs is here once for each.
    pub offers: Vec<Offer>,
    /// Why some sources could not be asked. What they offered before, if that is known, still counts.
    pub troubles: Vec<Error>,
}

impl Listing {
    pub fn of(sources: &[Box<dyn Source>], http: &Http, folder: &Utf8Path) -> Result<Self> {
        let mut listing = Self {
            offers: Vec::new(),
            troubles: Vec::new(),
        };
        for source in sources {
            let address = source.address();
            // The file has markers in place of passwords. They are in its key too, so that none is ever read back as
            // another mirror's password.
            let file = folder.join(digest(&(&address, secrets::hide_known(&address))));
            let age = file
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            let kept: Option<Vec<Offer>> = read_hidden_json(&file);
            if age.is_some_and(|age| age < SHELF_LIFE)
                && let Some(offers) = &kept
            {
                listing.offers.extend(offers.clone());
                continue;
            }
            match source.offers(http) {
                Ok(offers) => {
                    write_hidden_json(&file, &offers)?;
                    listing.offers.extend(offers);
                }
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(error) => {
                    listing.troubles.push(error);
                    listing.offers.extend(kept.unwrap_or_default());
                }
            }
        }
        listing.offers.sort_by(|a, b| a.version.cmp(&b.version));
        Ok(listing)
    }

    /// The best offer of each release for an arch.
    pub fn for_arch(&self, arch: &str) -> Vec<Offer> {
        let releases = self.offers.iter().chunk_by(|offer| &offer.version);
        let best = releases
            .into_iter()
            .filter_map(|(_, offers)| offers.min_by_key(|offer| Reverse(offer.fit_for(arch))));
        best.cloned().collect()
    }

    pub fn of_release(&self, release: &Version) -> &[Offer] {
        let start = self
            .offers
            .partition_point(|offer| offer.version < *release);
        let end = self
            .offers
            .partition_point(|offer| offer.version <= *release);
        &self.offers[start..end]
    }

    /// The size of an offer's download, which never changes and so is asked for only once.
    pub fn size_of(offer: &Offer, http: &Http, folder: &Utf8Path) -> Result<Option<u64>> {
        let file = folder.join(format!("{}.size", digest(offer)));
        if let Some(bytes) = read_hidden_json(&file) {
            return Ok(bytes);
        }
        let bytes = measure(offer, http)?;
        write_hidden_json(&file, &bytes)?;
        Ok(bytes)
    }
}
