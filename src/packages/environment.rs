//! One Python environment in the work folder. It is installed once, and each tree gets a copy.

use std::rc::Rc;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::bundled::{bundled_libraries, bundled_release};
use super::copy::link_all;
use super::installed::{distributions_in, site_packages};
use super::sentry;
use super::uv::Uv;
use crate::exec::{Launch, run_one};
use crate::model::text::{count, short};
use crate::model::{EnvChanges, Error, Event, Events, Pins, Result, Revision, Version, digest};
use crate::os::files::{create_folder, entries, read_json, write, write_json};
use crate::os::lock;
use crate::os::variables::value_after;
use crate::vcs::{OpenRevision, Place, check_out};
use crate::workdir::{Lease, Shelf, publish, remove, scratch_folder};

/// A package's own build may take this many seconds.
const BUILD_TIMEOUT: f64 = 24.0 * 3600.0;

/// Python runs this line of a `.pth` file as it starts. It moves the folders of `PYTHONPATH` behind the
/// environment's own, since a copy of the package under test in one of them would be tested in its place.
const OWN_PACKAGES_FIRST: &str = "import os, sys; \
    given = set(map(os.path.abspath, os.environ.get('PYTHONPATH', '').split(':'))); \
    sys.path.sort(key=given.__contains__)\n";

/// What is done to an environment once its pins are installed.
#[derive(Serialize)]
pub enum Alteration {
    None,
    /// These libraries are replaced with those of another environment.
    Lent {
        libraries: Vec<String>,
        from: Pins,
    },
    /// This package is replaced with the wheel that a script builds.
    Built {
        package: String,
        revision: Revision,
        script: String,
    },
}

/// What is known of an installed environment. It is written last, so an environment without it was cut short.
#[derive(Serialize, Deserialize)]
struct Receipt {
    rocm: Option<Version>,
}

pub struct PythonEnvironment {
    pub pins: Pins,
    alteration: Alteration,
    /// Its name is a digest of all that goes into it.
    folder: Utf8PathBuf,
    uv: Rc<Uv>,
    /// Why it could not be installed, so that one command tries only once.
    failure: std::cell::OnceCell<Error>,
}

impl PythonEnvironment {
    pub(super) fn new(uv: &Rc<Uv>, pins: Pins, alteration: Alteration) -> Self {
        let our_files = (OWN_PACKAGES_FIRST, sentry::SCRIPTS);
        let name = digest(&(uv.key(), &pins, &alteration, our_files));
        Self {
            folder: uv.work.shelf(Shelf::Environments).join(name),
            uv: uv.clone(),
            failure: Default::default(),
            pins,
            alteration,
        }
    }

    /// The top of the virtual environment.
    pub fn files(&self) -> Utf8PathBuf {
        self.folder.join("python")
    }

    fn receipt(&self) -> Utf8PathBuf {
        self.folder.join("receipt.json")
    }

    /// The release of the ROCm that its wheels hold, once it is installed.
    pub fn rocm(&self) -> Option<Version> {
        read_json::<Receipt>(&self.receipt())?.rocm
    }

    /// Adds to a command's changes of variables those that make this the command's environment.
    pub fn activate(&self, changes: &mut EnvChanges) {
        activate(&self.files(), changes);
    }

    /// Makes a copy with a sentry in it, unless there is one at `place`. A build may install into its copy, and no
    /// other build sees that.
    pub fn copy_to(&self, place: &Utf8Path) -> Result<()> {
        publish(place, |draft| {
            link_all(&self.files(), draft)?;
            sentry::post_in(draft)
        })
    }

    /// Installs it unless it is there, and keeps it from being trimmed while this process lives.
    pub fn install(&self, lease: &Lease, events: Events) -> Result<()> {
        if let Some(error) = self.failure.get() {
            return Err(error.clone());
        }
        lease.keep_tree(&self.folder)?;
        let lock = lock::wait(&self.folder.with_extension("lock"), || ())?;
        // The time decides only which environment is trimmed first.
        let _ = lock.set_modified(SystemTime::now());
        if read_json::<Receipt>(&self.receipt()).is_some() {
            return Ok(());
        }
        remove(&self.folder)?;
        create_folder(&self.folder)?;
        if let Err(error) = self.fill(lease, events) {
            remove(&self.folder)?;
            return Err(self.failure.get_or_init(|| error).clone());
        }
        // Environments and downloads share files, so a new one changes the size of each.
        for entry in entries(&self.uv.work.shelf(Shelf::Environments))? {
            remove(&entry.join("size"))?;
        }
        let rocm = bundled_release(&distributions_in(&self.files())?);
        write_json(&self.receipt(), &Receipt { rocm })
    }

    /// Installs the pins in its empty folder, and then alters them.
    fn fill(&self, lease: &Lease, events: Events) -> Result<()> {
        let packages = count(self.pins.len(), "package");
        events(Event::Doing(format!("installing {packages}")));
        self.uv.install(&self.pins, &self.files())?;
        write(
            &site_packages(&self.files())?.join("gpubisect.pth"),
            OWN_PACKAGES_FIRST,
        )?;
        match &self.alteration {
            Alteration::None => Ok(()),
            Alteration::Lent { libraries, from } => {
                let lender = Self::new(&self.uv, from.clone(), Alteration::None);
                lender.install(lease, events)?;
                borrow_libraries(&self.files(), libraries, &lender.files())
            }
            Alteration::Built {
                package,
                revision,
                script,
            } => {
                let what = format!("{package} at {}", short(&revision.commit));
                events(Event::Doing(format!("building {what}")));
                self.build(&what, revision, script)
            }
        }
    }

    /// Runs the script in a checkout, with a copy of this environment, and installs the wheel that it makes.
    fn build(&self, what: &str, revision: &Revision, script: &str) -> Result<()> {
        let scratch = scratch_folder(&self.folder)?;
        let place = Place {
            files: scratch.path().join("source"),
            repository: scratch.path().join("git"),
        };
        let OpenRevision { repo, commit } = OpenRevision::of(revision, &self.uv.work)?;
        check_out(&repo, &commit, &[], &place)?;
        let python = scratch.path().join("python");
        self.copy_to(&python)?;
        let wheels = scratch.path().join("wheels");
        create_folder(&wheels)?;
        let mut env = self.uv.variables();
        activate(&python, &mut env);
        env.insert("GPUBISECT_WHEELS".into(), Some(wheels.to_string()));
        let report = run_one(&Launch {
            script: script.into(),
            cwd: place.files,
            timeout: BUILD_TIMEOUT,
            env,
            ..Launch::default()
        })?;
        if !report.succeeded() {
            return Err(Error::unfit(format!("{what} does not build")).detail(report.log));
        }
        let made = entries(&wheels)?.into_iter();
        let made = made.filter(|file| file.extension() == Some("whl"));
        let made = made.map(String::from).collect_vec();
        if made.is_empty() {
            let message = format!("the build of {what} left no wheel in $GPUBISECT_WHEELS");
            return Err(Error::unfit(message));
        }
        self.uv.add(&made, &self.files())
    }
}

/// Does to the variables what the `activate` script of a virtual environment does.
fn activate(environment: &Utf8Path, changes: &mut EnvChanges) {
    let path = value_after(changes, "PATH").unwrap_or_default();
    changes.insert("PATH".into(), Some(format!("{environment}/bin:{path}")));
    changes.insert("VIRTUAL_ENV".into(), Some(environment.to_string()));
    // The environment has no pip of its own, and the user's would install where that one lives.
    let python = environment.join("bin/python");
    changes.insert("PIP_PYTHON".into(), Some(python.into()));
    for name in ["PYTHONHOME", "UV_PYTHON"] {
        changes.insert(name.into(), None);
    }
}

/// Puts another environment's libraries under the names that this one's programs load.
fn borrow_libraries(environment: &Utf8Path, names: &[String], lender: &Utf8Path) -> Result<()> {
    let ours = bundled_libraries(&distributions_in(environment)?);
    let theirs = bundled_libraries(&distributions_in(lender)?);
    for name in names {
        let Some((ours, theirs)) = ours.get(name).zip(theirs.get(name)) else {
            return Err(Error::unfit(format!("{name} is not in both environments")));
        };
        let files = ours.files.iter().map(|file| (file, &theirs.files[0]));
        for (place, lent) in files.chain(ours.data.iter().zip(&theirs.data)) {
            remove(place)?;
            link_all(lent, place)?;
        }
    }
    Ok(())
}
