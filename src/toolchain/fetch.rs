//! Brings releases here: those that AMD publishes, Debian's, and those with the user's own `fetch`.
//! One that a search brought is evicted again when the budget for such releases runs out.

use std::fs::File;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use indicatif::HumanBytes;

use crate::exec::{Launch, run_one};
use crate::model::{Error, ErrorKind, Event, Events, Result, USUAL_ARCH, Version, digest};
use crate::os::files::{create_folder, entries, write};
use crate::os::{guard, lock};
use crate::project::Home;
use crate::rocm::published::{Http, Listing, Offer, Receipt, Source, amd_sources};
use crate::rocm::{self, Fetch, Install, Installs, Location, debian};
use crate::workdir::{Shelf, Trimmed, mark, publish, remove, remove_whole, rename, size_of};

const SCRIPT_TIMEOUT: f64 = 24.0 * 3600.0;
const USUAL_BUDGET: u64 = 60 << 30;

crate::model::words! {
    /// Who built a release.
    Maker { Amd = "amd", Debian = "debian", }
}

/// What `rocm install` is asked for, besides the versions.
pub struct Wanted<'a> {
    pub maker: Option<Maker>,
    /// A Debian mirror.
    pub mirror: Option<&'a str>,
    pub libraries: &'a [String],
    pub arch: Option<&'a str>,
}

/// The arch whose tarballs are downloaded.
fn arch_or_usual(arch: Option<&str>) -> String {
    arch.map(String::from)
        .or_else(|| rocm::machine().archs.into_iter().next())
        .unwrap_or(USUAL_ARCH.into())
}

impl Home {
    /// Does some work with a client whose partial downloads lie in a folder of this name.
    fn with_http<T>(
        &self,
        name: &str,
        events: Events,
        work: impl FnOnce(&Http) -> Result<T>,
    ) -> Result<T> {
        guard::catch_signals();
        let progress = |file: &str, here: u64, total: Option<u64>| {
            let total = total.map_or(String::new(), |total| format!(" of {}", HumanBytes(total)));
            events(Event::Progress(format!(
                "downloading {file}: {}{total}",
                HumanBytes(here)
            )));
        };
        work(&Http::new(
            self.rocm.join(".downloads").join(name),
            &progress,
        ))
    }

    fn listings(&self) -> Utf8PathBuf {
        self.work.shelf(Shelf::Listings)
    }

    /// What some sources offer. One that cannot be asked is a warning, unless none can.
    fn listing(&self, sources: &[Box<dyn Source>], events: Events) -> Result<Listing> {
        let mut listing = self.with_http("", events, |http| {
            Listing::of(sources, http, &self.listings())
        })?;
        if listing.offers.is_empty() && !listing.troubles.is_empty() {
            return Err(listing.troubles.remove(0));
        }
        listing
            .troubles
            .iter()
            .for_each(|error| events(Event::Warning(error.to_string())));
        Ok(listing)
    }

    pub fn add_published(
        &self,
        installs: &mut Installs,
        arch: Option<&str>,
        libraries: &[String],
        events: Events,
    ) -> Result<()> {
        let listing = self.listing(&amd_sources(&self.site.mirrors), events)?;
        installs.add_published(
            listing.for_arch(&arch_or_usual(arch)),
            libraries,
            &self.rocm,
        );
        Ok(())
    }

    /// The size of a download, if it can be learnt.
    pub fn size_of(&self, offer: &Offer, events: Events) -> Result<Option<u64>> {
        match self.with_http("", events, |http| {
            Listing::size_of(offer, http, &self.listings())
        }) {
            Err(error) if error.kind != ErrorKind::Interrupted => Ok(None),
            measured => measured,
        }
    }

    /// All that is published, with the size of each release and of the latest nightly.
    pub fn available(&self, wanted: &Wanted, events: Events) -> Result<Vec<(Offer, Option<u64>)>> {
        let mut offers = Vec::new();
        let mut is_reachable = true;
        if wanted.maker != Some(Maker::Debian) {
            let listing = self.listing(&amd_sources(&self.site.mirrors), events)?;
            is_reachable = listing.troubles.is_empty();
            offers = listing.for_arch(&arch_or_usual(wanted.arch));
        }
        if wanted.maker != Some(Maker::Amd) {
            match self.listing(
                &[Box::new(debian::Suites(wanted.mirror.map(String::from)))],
                events,
            ) {
                Ok(listing) => offers.extend(listing.for_arch("")),
                Err(error) if wanted.maker.is_some() || error.kind == ErrorKind::Interrupted => {
                    return Err(error);
                }
                Err(error) => events(Event::Warning(format!(
                    "Debian's releases are left out: {error}"
                ))),
            }
        }
        offers.sort_by(|a, b| a.version.cmp(&b.version));
        let latest_night = offers.iter().filter_map(|offer| offer.version.date()).max();
        let with_size = |offer: Offer| {
            let is_measured = is_reachable
                && offer
                    .version
                    .date()
                    .is_none_or(|day| Some(day) == latest_night);
            let bytes = if is_measured {
                self.size_of(&offer, events)?
            } else {
                None
            };
            Ok((offer, bytes))
        };
        offers.into_iter().map(with_size).collect()
    }

    /// Fetches an install unless it is here. Several processes that want it share one download.
    pub fn fetch(&self, install: &Install, events: Events) -> Result<()> {
        let (Some(fetch), Some((target, marker))) = (&install.fetch, install.missing()) else {
            return Ok(());
        };
        let waiting = || {
            events(Event::Note(format!(
                "waiting for another gpubisect, which is fetching ROCm {}",
                install.name
            )))
        };
        mark(&self.rocm)?;
        let _lock = lock::wait(
            &self.rocm.join(".fetched").join(digest(&target) + ".lock"),
            waiting,
        )?;
        if install.missing().is_none() {
            return Ok(());
        }
        events(Event::Note(format!("fetching ROCm {}", install.name)));
        let is_ours = matches!(install.location, Location::Fetched(_));
        if is_ours && !target.exists() {
            write(&self.use_note(&target), target.as_str())?;
        }
        let fetched = match fetch {
            Fetch::Published(offer, libraries) => self.download(offer, libraries, &target, events),
            Fetch::Script(script) if is_ours => {
                remove(&target)?;
                create_folder(&target)?;
                run_script(install, script, &target).and_then(|()| write(&marker, ""))
            }
            Fetch::Script(script) => run_script(install, script, &target),
        };
        remove(&self.size_note(&target))?;
        fetched
    }

    /// The install appears whole or not at all. One that is there is replaced, and keeps its libraries.
    fn download(
        &self,
        offer: &Offer,
        libraries: &[String],
        target: &Utf8Path,
        events: Events,
    ) -> Result<()> {
        if target.exists() && Receipt::of(target).is_none() {
            return Err(debian::in_the_way(target));
        }
        let earlier = Receipt::of(target).map_or(Vec::new(), |receipt| receipt.libraries);
        let libraries = [&earlier[..], libraries].concat();
        self.with_http(offer.version.as_str(), events, |http| {
            let unpacking = self
                .rocm
                .join(".downloads")
                .join(offer.version.as_str())
                .join("unpacking");
            remove(&unpacking)?;
            let draft = unpacking.join("whole");
            publish(&draft, |prefix| offer.download(&libraries, http, prefix))?;
            remove_whole(target)?;
            rename(&draft, target)?;
            http.forget()
        })
    }

    /// Brings each release here to stay, and gives its place.
    pub fn install(
        &self,
        versions: &[Version],
        installs: &Installs,
        wanted: &Wanted,
        events: Events,
    ) -> Result<Vec<(Version, String)>> {
        guard::catch_signals();
        let mut archive = None;
        let mut done = Vec::new();
        for version in versions {
            let has_script = |install: &&Install| matches!(install.fetch, Some(Fetch::Script(_)));
            if let Some(declared) = installs
                .matching(version.as_str())
                .into_iter()
                .rfind(has_script)
            {
                done.push(self.install_to_stay(declared, events)?);
                continue;
            }
            let is_debians = debian::SERIES
                .iter()
                .any(|series| series[..] == version.triple()[..2]);
            let makers: &[Maker] = match wanted.maker.or(wanted.mirror.map(|_| Maker::Debian)) {
                Some(Maker::Amd) => &[Maker::Amd],
                Some(Maker::Debian) => &[Maker::Debian],
                None if is_debians => &[Maker::Debian, Maker::Amd],
                None => &[Maker::Amd, Maker::Debian],
            };
            let mut from = |maker: Maker| match maker {
                Maker::Amd => self.install_amds(version, wanted, events),
                Maker::Debian => self.install_debians(version, wanted, &mut archive, events),
            };
            // Only a maker that does not have the release gives way to the other.
            done.push(from(makers[0]).or_else(|error| match makers.get(1) {
                Some(&other) if error.kind == ErrorKind::Input => from(other).map_err(|_| error),
                _ => Err(error),
            })?);
        }
        Ok(done)
    }

    fn install_to_stay(&self, install: &Install, events: Events) -> Result<(Version, String)> {
        self.fetch(install, events)?;
        mark(&self.rocm)?;
        remove(&self.use_note(Utf8Path::new(&install.address())))?;
        Ok((install.version.clone(), install.address()))
    }

    fn install_amds(
        &self,
        version: &Version,
        wanted: &Wanted,
        events: Events,
    ) -> Result<(Version, String)> {
        let mut published = Installs::default();
        self.add_published(&mut published, wanted.arch, wanted.libraries, events)?;
        self.install_to_stay(published.one(version.as_str())?, events)
    }

    fn install_debians(
        &self,
        version: &Version,
        wanted: &Wanted,
        archive: &mut Option<debian::Archive>,
        events: Events,
    ) -> Result<(Version, String)> {
        let packages: Vec<String> = wanted
            .libraries
            .iter()
            .map(|name| debian::package_of(name))
            .collect();
        let is_enough = |install: &Install| {
            let has_packages = |root: &Utf8Path| debian::has_packages(root, &packages);
            install.version.matches(version)
                && matches!(&install.location, Location::Root(root) if has_packages(root))
        };
        if let Some(install) = rocm::in_folder(&self.rocm).into_iter().rfind(is_enough) {
            return Ok((install.version.clone(), install.address()));
        }
        let archive = match archive {
            Some(archive) => archive,
            None => archive.insert(debian::Archive::open(wanted.mirror)?),
        };
        let offer = archive.offer(version)?;
        events(Event::Note(format!(
            "unpacking ROCm {} from {}, which takes about a minute",
            offer.version,
            offer.source()
        )));
        let root = archive.unpack(&offer, &packages, &self.rocm)?;
        Ok((offer.version, root.to_string()))
    }

    /// This file is there for each install that may be evicted. Its time is that of the last use.
    fn use_note(&self, folder: &Utf8Path) -> Utf8PathBuf {
        self.rocm.join(".evictable").join(digest(&folder))
    }

    fn size_note(&self, folder: &Utf8Path) -> Utf8PathBuf {
        self.rocm.join(".fetched").join(digest(&folder) + ".size")
    }

    /// Keeps an install from being evicted while the file is held.
    pub fn hold(&self, install: &Install) -> Option<File> {
        let note = File::open(self.use_note(Utf8Path::new(&install.address()))).ok()?;
        let _ = note.set_modified(SystemTime::now());
        note.lock_shared().ok().map(|()| note)
    }

    pub fn fetch_budget(&self) -> u64 {
        self.site.fetch_budget.unwrap_or(USUAL_BUDGET)
    }

    /// Removes the least recently used of the releases that searches brought, until the rest fit the budget.
    pub fn trim_fetched(&self, budget: u64) -> Result<Trimmed> {
        let describe = |note: Utf8PathBuf| {
            let folder = Utf8PathBuf::from(std::fs::read_to_string(&note).ok()?);
            let used = note.metadata().and_then(|own| own.modified()).ok()?;
            (folder.starts_with(&self.rocm) && folder.is_dir()).then(|| {
                (
                    used,
                    size_of(&folder, &self.size_note(&folder)),
                    folder,
                    note,
                )
            })
        };
        let mut fetched: Vec<_> = entries(&self.rocm.join(".evictable"))?
            .into_iter()
            .filter_map(describe)
            .collect();
        fetched.sort();
        let mut trimmed = Trimmed {
            bytes_kept: fetched.iter().map(|(_, bytes, ..)| bytes).sum(),
            ..Trimmed::default()
        };
        for (_, bytes, folder, note) in fetched {
            if trimmed.bytes_kept > budget
                && let Some(_lock) = lock::attempt(&note)?
            {
                mark(&self.rocm)?;
                remove_whole(&folder)?;
                remove(&note)?;
                trimmed.count_removed(bytes);
            }
        }
        Ok(trimmed)
    }
}

fn run_script(install: &Install, script: &str, target: &Utf8Path) -> Result<()> {
    let values = [
        ("GPUBISECT_ROCM", install.version.to_string()),
        ("GPUBISECT_PREFIX", target.to_string()),
    ];
    let env = values
        .into_iter()
        .map(|(name, value)| (name.to_string(), Some(value)))
        .collect();
    let cwd = install.folder.clone();
    let report = run_one(&Launch {
        script: script.into(),
        cwd,
        env,
        timeout: SCRIPT_TIMEOUT,
        ..Launch::default()
    })?;
    if !report.succeeded() || !target.exists() {
        return Err(
            Error::unfit(format!("ROCm {}: its fetch failed", install.name)).detail(report.log),
        );
    }
    Ok(())
}
