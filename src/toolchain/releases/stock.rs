//! The folder of fetched releases.
//!
//! A release that a search brought is *evictable*: it is removed again when such releases outgrow their
//! budget. One that the user asked for by name stays.

use std::fs::{self, File};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};

use super::client::{downloads, with_client};
use crate::exec::{Launch, run_one};
use crate::model::{EnvChanges, Error, Event, Events, Result, digest};
use crate::os::files::{create_folder, entries, write};
use crate::os::lock;
use crate::project::Home;
use crate::rocm::published::{self, Offer, Receipt};
use crate::rocm::{Fetch, Install, Location, Missing, in_the_way};
use crate::workdir::{Trimmed, mark, publish, remove, remove_whole, rename, size_of};

const SCRIPT_TIMEOUT: f64 = 24.0 * 3600.0;
const USUAL_BUDGET: u64 = 60 << 30;

/// Holds a note for each evictable install. The note has the install's path, and the time of its last use.
const USE_NOTES: &str = ".evictable";
/// Holds each install's size, and the lock under which it is fetched.
const FETCH_NOTES: &str = ".fetched";

struct Evictable {
    folder: Utf8PathBuf,
    note: Utf8PathBuf,
    last_used: SystemTime,
    bytes: u64,
}

pub struct Stock<'a> {
    home: &'a Home,
}

impl<'a> Stock<'a> {
    pub fn of(home: &'a Home) -> Self {
        Self { home }
    }

    fn top(&self) -> &Utf8Path {
        &self.home.rocm
    }

    fn use_note(&self, folder: &str) -> Utf8PathBuf {
        self.top().join(USE_NOTES).join(digest(&folder))
    }

    fn fetch_note(&self, folder: &Utf8Path, extension: &str) -> Utf8PathBuf {
        let note = self.top().join(FETCH_NOTES).join(digest(&folder));
        note.with_extension(extension)
    }

    /// Fetches an install unless it is here. Several processes that want it share one download.
    pub fn fetch(&self, install: &Install, events: Events) -> Result<()> {
        let Some(fetch) = &install.fetch else {
            return Ok(());
        };
        let Some(Missing { target, proof }) = install.missing() else {
            return Ok(());
        };
        let name = &install.name;
        mark(self.top())?;
        let _lock = lock::wait(&self.fetch_note(&target, "lock"), || {
            let note = format!("waiting for another gpubisect, which is fetching ROCm {name}");
            events(Event::Note(note));
        })?;
        if install.missing().is_none() {
            return Ok(());
        }
        events(Event::Note(format!("fetching ROCm {name}")));
        // An install that is not in the stock lies where the user has said, and nothing there is ever removed.
        let is_in_stock = matches!(install.location, Location::Fetched(_));
        if is_in_stock && !target.exists() {
            write(&self.use_note(target.as_str()), target.as_str())?;
        }
        match fetch {
            Fetch::Published(offer, libraries) => self.download(offer, libraries, &target, events),
            Fetch::Script(script) if is_in_stock => {
                remove(&target)?;
                create_folder(&target)?;
                run_script(install, script, &target)?;
                write(&proof, "")
            }
            Fetch::Script(script) => run_script(install, script, &target),
        }?;
        // Its size was measured, if at all, before this fetch changed it.
        remove(&self.fetch_note(&target, "size"))
    }

    /// Downloads one of AMD's releases, which appears whole or not at all. If it is here without some of these
    /// libraries, it is replaced by one that has them as well as its earlier ones.
    fn download(
        &self,
        offer: &Offer,
        libraries: &[String],
        target: &Utf8Path,
        events: Events,
    ) -> Result<()> {
        let mut all_libraries = match Receipt::of(target) {
            Some(receipt) => receipt.libraries,
            None if target.exists() => return Err(in_the_way(target)),
            None => Vec::new(),
        };
        all_libraries.extend_from_slice(libraries);
        let folder = downloads(self.home, offer.version.as_str());
        let unpacking = folder.join("unpacking");
        with_client(folder, events, |http| {
            remove(&unpacking)?;
            let draft = unpacking.join("whole");
            publish(&draft, |prefix| {
                published::download(offer, &all_libraries, http, prefix)
            })?;
            remove_whole(target)?;
            rename(&draft, target)?;
            http.forget()
        })
    }

    /// Fetches an install unless it is here, and makes sure that it is never evicted.
    pub fn keep(&self, install: &Install, events: Events) -> Result<()> {
        self.fetch(install, events)?;
        mark(self.top())?;
        remove(&self.use_note(&install.address()))
    }

    /// Notes that an evictable install is in use. It is not evicted while the file is open.
    pub fn hold(&self, install: &Install) -> Option<File> {
        let note = File::open(self.use_note(&install.address())).ok()?;
        // If the time cannot be set, the install is only evicted sooner than it deserves.
        let _ = note.set_modified(SystemTime::now());
        note.lock_shared().ok()?;
        Some(note)
    }

    /// Removes an install that `rocm install` or a `fetch` brought, and refuses any other.
    pub fn uninstall(&self, install: &Install) -> Result<()> {
        let is_in_stock = |folder: &Utf8Path| {
            folder.parent() == Some(self.top()) || folder.parent() == Some(&self.home.rocm_at_home)
        };
        let folder = match &install.location {
            Location::Root(root) if is_in_stock(root) => root,
            Location::Fetched(folder) if install.missing().is_none() => folder,
            Location::Prefix(prefix) if is_in_stock(prefix) && Receipt::of(prefix).is_some() => {
                prefix
            }
            _ => {
                return Err(Error::input(format!(
                    "gpubisect did not put ROCm {} in {}, so it leaves it alone",
                    install.name,
                    install.address()
                )));
            }
        };
        let at_home = &self.home.rocm_at_home;
        mark(if folder.starts_with(at_home) {
            at_home
        } else {
            self.top()
        })?;
        remove_whole(folder)
    }

    /// How many bytes of evictable installs are kept.
    pub fn budget(&self) -> u64 {
        self.home.site.fetch_budget.unwrap_or(USUAL_BUDGET)
    }

    /// Evicts the installs that have been unused for longest, until the rest fit a budget.
    pub fn trim(&self, budget: u64) -> Result<Trimmed> {
        let notes = entries(&self.top().join(USE_NOTES))?.into_iter();
        let mut installs: Vec<Evictable> = notes.filter_map(|note| self.evictable(note)).collect();
        installs.sort_by_key(|install| install.last_used);
        let mut trimmed = Trimmed {
            bytes_kept: installs.iter().map(|install| install.bytes).sum(),
            ..Trimmed::default()
        };
        for install in installs {
            if trimmed.bytes_kept > budget
                && let Some(_lock) = lock::attempt(&install.note)?
            {
                mark(self.top())?;
                remove_whole(&install.folder)?;
                remove(&install.note)?;
                trimmed.count_removed(install.bytes);
            }
        }
        Ok(trimmed)
    }

    /// The install that a note names, if that is in the stock.
    fn evictable(&self, note: Utf8PathBuf) -> Option<Evictable> {
        let folder = Utf8PathBuf::from(fs::read_to_string(&note).ok()?);
        if !folder.starts_with(self.top()) || !folder.is_dir() {
            return None;
        }
        Some(Evictable {
            last_used: note.metadata().ok()?.modified().ok()?,
            bytes: size_of(&folder, &self.fetch_note(&folder, "size")),
            folder,
            note,
        })
    }
}

/// Runs the user's `fetch` command, which must leave something at `target`.
fn run_script(install: &Install, script: &str, target: &Utf8Path) -> Result<()> {
    let env = EnvChanges::from([
        ("GPUBISECT_ROCM".into(), Some(install.version.to_string())),
        ("GPUBISECT_PREFIX".into(), Some(target.to_string())),
    ]);
    let report = run_one(&Launch {
        script: script.into(),
        cwd: install.folder.clone(),
        env,
        timeout: SCRIPT_TIMEOUT,
        ..Launch::default()
    })?;
    if !report.succeeded() || !target.exists() {
        let message = format!("ROCm {}: its fetch failed", install.name);
        return Err(Error::unfit(message).detail(report.log));
    }
    Ok(())
}
