//! Brings releases here to stay, each from the first source that has it.

use itertools::Itertools;

use super::catalog::{Catalog, Maker, Wanted, likeliest_arch};
use super::stock::Stock;
use crate::model::{ErrorKind, Event, Events, Result, Version};
use crate::os::files::find_program;
use crate::os::guard::catch_signals;
use crate::project::Home;
use crate::rocm::published::Offer;
use crate::rocm::{Fetch, Install, Installs, Location, debian};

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

/// How one release will be brought.
enum Plan {
    /// It is here already.
    Done(Installed),
    /// It comes by the user's own `fetch` command, or from AMD.
    Fetch(Box<Install>),
    Debian(Offer),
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

    /// Nothing is downloaded until each release is known to exist, with each of the libraries.
    pub fn install(&mut self, versions: &[Version]) -> Result<Vec<Installed>> {
        let plans: Vec<Plan> = versions
            .iter()
            .map(|version| self.plan(version))
            .try_collect()?;
        for plan in &plans {
            self.check(plan)?;
        }
        plans.into_iter().map(|plan| self.carry_out(plan)).collect()
    }

    /// A release comes by the user's own `fetch` command if it has one, and else from a maker.
    fn plan(&mut self, version: &Version) -> Result<Plan> {
        let mut matching = self.known.matching(version.as_str()).into_iter();
        let has_script = |install: &&Install| matches!(install.fetch, Some(Fetch::Script(_)));
        if let Some(install) = matching.rfind(has_script) {
            return Ok(Plan::Fetch(Box::new(install.clone())));
        }
        if let Some(maker) = self.wanted.maker {
            return self.plan_from(maker, version);
        }
        if self.wanted.mirror.is_some() {
            return self.plan_from(Maker::Debian, version);
        }
        let mut makers = [Maker::Amd, Maker::Debian];
        let series = &version.triple()[..2];
        // Debian's series are taken from Debian, unless this machine lacks apt and so cannot unpack them.
        if debian::SERIES.iter().any(|debians| debians == series)
            && find_program("apt-get").is_some()
        {
            makers.reverse();
        }
        match self.plan_from(makers[0], version) {
            // Only a maker that does not have the release gives way to the other.
            Err(error) if error.kind == ErrorKind::Input => {
                self.plan_from(makers[1], version).map_err(|_| error)
            }
            result => result,
        }
    }

    fn plan_from(&mut self, maker: Maker, version: &Version) -> Result<Plan> {
        match maker {
            Maker::Amd => self.plan_amds(version),
            Maker::Debian => self.plan_debians(version),
        }
    }

    fn plan_amds(&self, version: &Version) -> Result<Plan> {
        let mut published = Installs::default();
        let catalog = Catalog::new(self.home, self.events);
        let arch = likeliest_arch(self.wanted.arch, &self.home.site);
        catalog.add_to(&mut published, &arch, self.wanted.libraries)?;
        let install = published.one(version.as_str())?;
        // A guess of the arch is no reason to replace a tarball that is here.
        Ok(Plan::Fetch(Box::new(match self.wanted.arch {
            Some(arch) => install.for_arch(arch),
            None => install.clone(),
        })))
    }

    fn debians_packages(&self) -> Vec<String> {
        let libraries = self.wanted.libraries.iter();
        libraries.map(|name| debian::package_of(name)).collect()
    }

    fn archive(&mut self) -> Result<&debian::Archive> {
        Ok(match &mut self.archive {
            Some(archive) => archive,
            unopened => unopened.insert(debian::Archive::open(self.wanted.mirror)?),
        })
    }

    fn plan_debians(&mut self, version: &Version) -> Result<Plan> {
        let packages = self.debians_packages();
        let will_do = |install: &Install| {
            install.version.matches(version)
                && matches!(&install.location, Location::Root(root) if debian::has_packages(root, &packages))
        };
        if let Some(install) = self.home.shelves().installs().into_iter().rfind(will_do) {
            return Ok(Plan::Done(Installed::of(&install)));
        }
        Ok(Plan::Debian(self.archive()?.offer(version)?))
    }

    fn check(&mut self, plan: &Plan) -> Result<()> {
        match plan {
            Plan::Done(_) => Ok(()),
            Plan::Fetch(install) => {
                Catalog::new(self.home, self.events).check_has_libraries(install)
            }
            Plan::Debian(offer) => {
                let libraries = self.wanted.libraries;
                let events = self.events;
                self.archive()?.check_has(offer, libraries, events)
            }
        }
    }

    fn carry_out(&mut self, plan: Plan) -> Result<Installed> {
        let offer = match plan {
            Plan::Done(installed) => return Ok(installed),
            Plan::Fetch(install) => {
                Stock::of(self.home).keep(&install, self.events)?;
                return Ok(Installed::of(&install));
            }
            Plan::Debian(offer) => offer,
        };
        (self.events)(Event::Note(format!(
            "unpacking ROCm {} from {}, which takes about a minute",
            offer.version,
            offer.source()
        )));
        let packages = self.debians_packages();
        let home = self.home;
        let root = self.archive()?.unpack(&offer, &packages, &home.rocm)?;
        Ok(Installed {
            version: offer.version,
            address: root.into_string(),
        })
    }
}
