//! What AMD and Debian publish.

use super::client::{downloads, with_client};
use crate::model::{ErrorKind, Event, Events, Execution, Result, words};
use crate::project::{Home, Project};
use crate::rocm::published::{Listing, Offer, Source, amd_sources, check_has};
use crate::rocm::{Fetch, Install, Installs, arch_or_usual, debian};
use crate::suite::Site;
use crate::workdir::Shelf;

words! {
    /// Who built a release.
    Maker { Amd = "amd", Debian = "debian", }
}

/// Which builds of a release the user wants.
pub struct Wanted<'a> {
    pub maker: Option<Maker>,
    /// The address of a Debian mirror.
    pub mirror: Option<&'a str>,
    pub libraries: &'a [String],
    /// The arch that a tarball's libraries must be for.
    pub arch: Option<&'a str>,
}

/// A release that can be downloaded.
pub struct Available {
    pub offer: Offer,
    /// The size of the download, if it was asked for and could be learnt.
    pub bytes: Option<u64>,
}

pub struct Catalog<'a> {
    home: &'a Home,
    events: Events<'a>,
}

impl<'a> Catalog<'a> {
    pub fn new(home: &'a Home, events: Events<'a>) -> Self {
        Self { home, events }
    }

    /// What some sources offer. A source that cannot be asked gives a warning, or an error if none can.
    fn listing(&self, sources: &[Box<dyn Source>]) -> Result<Listing> {
        let cache = self.home.work.shelf(Shelf::Listings);
        let mut listing = with_client(downloads(self.home, ""), self.events, |http| {
            Listing::of(sources, http, &cache)
        })?;
        if listing.offers.is_empty() && !listing.troubles.is_empty() {
            return Err(listing.troubles.remove(0));
        }
        for error in &listing.troubles {
            (self.events)(Event::Warning(error.to_string()));
        }
        Ok(listing)
    }

    /// Adds AMD's releases to some installs. Each is fetched when it is first used.
    pub fn add_to(&self, installs: &mut Installs, arch: &str, libraries: &[String]) -> Result<()> {
        let listing = self.listing(&amd_sources(&self.home.site.mirrors))?;
        installs.add_published(&listing, arch, libraries, &self.home.rocm);
        Ok(())
    }

    /// Fails if an install would be fetched with a library that its release does not have.
    pub fn check_has_libraries(&self, install: &Install) -> Result<()> {
        let Some(Fetch::Published(offer, libraries)) = &install.fetch else {
            return Ok(());
        };
        if libraries.is_empty() || install.missing().is_none() {
            return Ok(());
        }
        with_client(downloads(self.home, ""), self.events, |http| {
            check_has(offer, libraries, http)
        })
    }

    /// The size of a download, if it can be learnt.
    pub fn size_of(&self, offer: &Offer) -> Result<Option<u64>> {
        let cache = self.home.work.shelf(Shelf::Listings);
        let size = with_client(downloads(self.home, ""), self.events, |http| {
            Listing::size_of(offer, http, &cache)
        });
        match size {
            Err(error) if error.kind != ErrorKind::Interrupted => Ok(None),
            size => size,
        }
    }

    /// All that is published, oldest first. Each size takes a request, so of the nightlies only the latest
    /// has one, and nothing has one if a source of AMD's is out of reach.
    pub fn available(&self, wanted: &Wanted) -> Result<Vec<Available>> {
        let mut offers = Vec::new();
        let mut is_reachable = true;
        if wanted.maker != Some(Maker::Debian) {
            let listing = self.listing(&amd_sources(&self.home.site.mirrors))?;
            is_reachable = listing.troubles.is_empty();
            offers = listing.for_arch(&likeliest_arch(wanted.arch, &self.home.site));
        }
        if wanted.maker != Some(Maker::Amd) {
            offers.extend(self.debians_offers(wanted)?);
        }
        offers.sort_by(|a, b| a.version.cmp(&b.version));
        let latest_night = offers.iter().filter_map(|offer| offer.version.date()).max();
        let mut available = Vec::new();
        for offer in offers {
            let night = offer.version.date();
            let bytes = if is_reachable && (night.is_none() || night == latest_night) {
                self.size_of(&offer)?
            } else {
                None
            };
            available.push(Available { offer, bytes });
        }
        Ok(available)
    }

    /// What Debian has. If it cannot be asked, that is an error only for a user who asked for Debian's builds.
    fn debians_offers(&self, wanted: &Wanted) -> Result<Vec<Offer>> {
        let suites = debian::Suites(wanted.mirror.map(String::from));
        match self.listing(&[Box::new(suites)]) {
            Ok(listing) => Ok(listing.for_arch("")),
            Err(error) if wanted.maker.is_some() || error.kind == ErrorKind::Interrupted => {
                Err(error)
            }
            Err(error) => {
                let warning = format!("Debian's releases are left out: {error}");
                (self.events)(Event::Warning(warning));
                Ok(Vec::new())
            }
        }
    }
}

/// The arch that is named, or else the first that the queue has nodes for, or else that of this machine.
pub(super) fn likeliest_arch(named: Option<&str>, site: &Site) -> String {
    let of_queue = site.slurm.constraints.keys().next();
    arch_or_usual(named.or(of_queue.map(String::as_str)))
}

/// The installs that a command may use. With `--fetch`, the published releases are among them.
pub fn installs_for(
    home: &Home,
    project: &Project,
    execution: &Execution,
    arch: Option<&str>,
    events: Events,
) -> Result<Installs> {
    let mut installs = home.installs(Some(&project.suite.site), events);
    if execution.fetch {
        let site = project.suite.site.clone().over(home.site.clone());
        let arch = likeliest_arch(arch, &site);
        Catalog::new(home, events).add_to(&mut installs, &arch, &execution.libraries)?;
    }
    Ok(installs)
}
