//! Where state lives, and the user's own settings.

use std::fs::{self, File};

use camino::{Utf8Path, Utf8PathBuf};
use etcetera::BaseStrategy;

use super::secrets;
use super::yaml::read_text;
use crate::model::{Error, Event, Events, Result, digest};
use crate::os::files::{expand_home, resolved, utf8};
use crate::os::lock;
use crate::rocm::{Installs, Shelves};
use crate::store::{Store, unsafe_mount};
use crate::suite::Site;
use crate::workdir::{Shelf, WorkFolder};

const USUAL_BUDGET: u64 = 50 << 30;

#[derive(Clone)]
pub struct Home {
    pub database: Utf8PathBuf,
    /// Where `rocm install` and `fetch` put releases. It is in the work folder if the user named one.
    pub rocm: Utf8PathBuf,
    /// Where they put them if not.
    pub rocm_at_home: Utf8PathBuf,
    pub work: WorkFolder,
    pub site: Site,
}

fn base_folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy()
        .map_err(|_| Error::unfit("cannot find the home folder").hint("set HOME"))
}

impl Home {
    /// `database` and `work` are what the flags name, if they name anything.
    pub fn find(database: Option<&Utf8Path>, work: Option<&Utf8Path>) -> Result<Self> {
        let config = utf8(base_folders()?.config_dir())?.join("gpubisect/config.yaml");
        let site = if config.exists() {
            Site::parse(read_text(&config)?)?
        } else {
            Site::default()
        };
        secrets::learn_from_site(&site);
        Self::with_site(database, work, site)
    }

    /// As [`Self::find`], with these settings in place of the config's.
    pub fn with_site(
        database: Option<&Utf8Path>,
        work: Option<&Utf8Path>,
        site: Site,
    ) -> Result<Self> {
        let xdg = base_folders()?;
        let data = utf8(xdg.data_dir())?.join("gpubisect");
        let cache = utf8(xdg.cache_dir())?.join("gpubisect");
        let configured = site.work_dir.as_deref().map(expand_home);
        let usual = resolved(&cache)?;
        let place = resolved(work.or(configured.as_deref()).unwrap_or(&usual))?;
        let work = if place == usual {
            WorkFolder::at(&place)
        } else {
            WorkFolder::chosen(&place)?
        };
        let rocm_at_home = resolved(&data.join("rocm"))?;
        let rocm = if place == usual {
            rocm_at_home.clone()
        } else {
            work.shelf(Shelf::Rocm)
        };
        Ok(Self {
            database: resolved(database.unwrap_or(&data.join("results.db")))?,
            rocm,
            rocm_at_home,
            work,
            site,
        })
    }

    /// How many bytes of builds are kept.
    pub fn cache_budget(&self) -> u64 {
        self.site.cache_budget.unwrap_or(USUAL_BUDGET)
    }

    /// The database, to be written in.
    pub fn store(&self, events: Events) -> Result<Store> {
        if let Some(warning) = self.lock_warning() {
            events(Event::Warning(warning));
        }
        let store = Store::open(&self.database)?;
        store.check_writable()?;
        Ok(store)
    }

    pub fn lock_warning(&self) -> Option<String> {
        let mount = unsafe_mount(
            &self.database,
            &fs::read_to_string("/proc/self/mounts").ok()?,
        )?;
        Some(format!(
            "the database is on {mount}, whose locks do not reach other machines; \
             write it from one machine only, and merge others with export and import"
        ))
    }

    pub fn shelves(&self) -> Shelves<'_> {
        Shelves {
            current: &self.rocm,
            at_home: &self.rocm_at_home,
        }
    }

    pub fn installs(&self, suites_site: Option<&Site>, events: Events) -> Installs {
        let site = suites_site
            .cloned()
            .unwrap_or_default()
            .over(self.site.clone());
        let installs = Installs::find(&site.installs, &self.shelves());
        installs
            .warnings
            .iter()
            .for_each(|warning| events(Event::Warning(warning.clone())));
        installs
    }

    fn lock_file(&self, name: &str) -> Utf8PathBuf {
        Utf8PathBuf::from(format!("{}-locks", self.database)).join(digest(&name))
    }

    /// Takes the lock of this name for this database, unless another process holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        lock::claim(&self.lock_file(name))
    }

    /// Whether another process holds that lock at this moment.
    pub fn is_locked(&self, name: &str) -> bool {
        lock::attempt(&self.lock_file(name)).is_ok_and(|lock| lock.is_none())
    }
}
