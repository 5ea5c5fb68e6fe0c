//! Brings releases here to stay, each from the first source that has it.

use super::catalog::{Catalog, Maker, Wanted};
use super::stock::Stock;
use crate::model::{ErrorKind, Event, Events, Result, Version};
use crate::os::guard::catch_signals;
use crate::project::Home;
use crate::rocm::{self, Fetch, Install, Installs, Location, debian};

pub struct Installed {
    pub version: Version,
    pub address: String,
}

impl Installed {
    fn of(install: &Install) -> Self {
        Self {
            version: install.version.clone(),
            address: install.address(),
        }
    }
}

pub struct Installer<'a> {
    home: &'a Home,
    /// The installs that are known already, some of which may have a `fetch` command.
    known: &'a Installs,
    wanted: Wanted<'a>,
    events: Events<'a>,
    /// Debian's archive takes a while to open, so that is done when it is first needed, and only once.
    archive: Option<debian::Archive>,
}

impl<'a> Installer<'a> {
    pub fn new(
        home: &'a Home,
        known: &'a Installs,
        wanted: Wanted<'a>,
        events: Events<'a>,
    ) -> Self {
        catch_signals();
        Self {
            home,
            known,
            wanted,
            events,
            archive: None,
        }
    }

    /// Installs a release with the user's own `fetch` command if it has one, and else from a maker.
    pub fn install(&mut self, version: &Version) -> Result<Installed> {
        let mut matching = self.known.matching(version.as_str()).into_iter();
        let has_script = |install: &&Install| matches!(install.fetch, Some(Fetch::Script(_)));
        if let Some(install) = matching.rfind(has_script) {
            return self.keep(install);
        }
        if let Some(maker) = self.wanted.maker {
            return self.install_from(maker, version);
        }
        if self.wanted.mirror.is_some() {
            return self.install_from(Maker::Debian, version);
        }
        let mut makers = [Maker::Amd, Maker::Debian];
        let series = &version.triple()[..2];
        if debian::SERIES.iter().any(|debians| debians == series) {
            makers.reverse();
        }
        match self.install_from(makers[0], version) {
            // Only a maker that does not have the release gives way to the other.
            Err(error) if error.kind == ErrorKind::Input => {
                self.install_from(makers[1], version).map_err(|_| error)
            }
            result => result,
        }
    }

    fn install_from(&mut self, maker: Maker, version: &Version) -> Result<Installed> {
        match maker {
            Maker::Amd => self.install_amds(version),
            Maker::Debian => self.install_debians(version),
        }
    }

    fn keep(&self, install: &Install) -> Result<Installed> {
        Stock::of(self.home).keep(install, self.events)?;
        Ok(Installed::of(install))
    }

    fn install_amds(&self, version: &Version) -> Result<Installed> {
        let mut published = Installs::default();
        let catalog = Catalog::new(self.home, self.events);
        catalog.add_to(&mut published, self.wanted.arch, self.wanted.libraries)?;
        self.keep(published.one(version.as_str())?)
    }

    fn install_debians(&mut self, version: &Version) -> Result<Installed> {
        let libraries = self.wanted.libraries.iter();
        let packages: Vec<String> = libraries.map(|name| debian::package_of(name)).collect();
        let will_do = |install: &Install| {
            install.version.matches(version)
                && matches!(&install.location, Location::Root(root) if debian::has_packages(root, &packages))
        };
        if let Some(install) = rocm::in_folder(&self.home.rocm).into_iter().rfind(will_do) {
            return Ok(Installed::of(&install));
        }
        let archive = match &mut self.archive {
            Some(archive) => archive,
            unopened => unopened.insert(debian::Archive::open(self.wanted.mirror)?),
        };
        let offer = archive.offer(version)?;
        (self.events)(Event::Note(format!(
            "unpacking ROCm {} from {}, which takes about a minute",
            offer.version,
            offer.source()
        )));
        let root = archive.unpack(&offer, &packages, &self.home.rocm)?;
        Ok(Installed {
            version: offer.version,
            address: root.into_string(),
        })
    }
}
