//! Turns the packages that a configuration asks for into an environment. Every other package keeps one version
//! throughout a hunt, so that only one thing moves.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::environment::{Alteration, PythonEnvironment};
use super::requirement::{Requirement, requirement_lines};
use super::uv::Uv;
use crate::model::{Error, PackageMix, Pins, Result, digest};
use crate::os::files::{read_json, write_json};
use crate::os::lock;
use crate::workdir::{Shelf, replace};

/// What has been resolved for one project. It is kept between commands, so that a package which is
/// published in the middle of a hunt does not enter it.
#[derive(Default, Serialize, Deserialize)]
struct Resolutions {
    /// The version that each package got when it was first needed.
    first: Pins,
    /// By a digest of what was asked for.
    answers: BTreeMap<String, Pins>,
}

pub struct Installer {
    pub uv: Rc<Uv>,
    /// The file of the project's resolutions.
    file: Utf8PathBuf,
    /// What did not resolve in this command, by a digest of what was asked for.
    failures: RefCell<HashMap<String, Error>>,
}

impl Installer {
    pub fn new(uv: Uv, project: &Utf8Path) -> Self {
        let shelf = uv.work.shelf(Shelf::Resolutions);
        Self {
            file: shelf.join(digest(&(project, uv.key()))),
            uv: Rc::new(uv),
            failures: RefCell::default(),
        }
    }

    /// The pins of the `moved` packages, of the requirements in `with`, and of all that those need. A name in `moved`
    /// may have extras. As far as the requirements allow, each other package gets its `preferred` version, or else the
    /// one that it got first.
    pub fn resolve(&self, moved: &Pins, with: &[String], preferred: &Pins) -> Result<Pins> {
        let key = digest(&(moved, with, preferred));
        if let Some(error) = self.failures.borrow().get(&key) {
            return Err(error.clone());
        }
        let _lock = lock::wait(&self.file.with_extension("lock"), || ())?;
        let mut known: Resolutions = read_json(&self.file).unwrap_or_default();
        if !known.answers.contains_key(&key) {
            let mut preferences = known.first.clone();
            preferences.extend(preferred.clone());
            let lines = [&requirement_lines(moved, "==="), with].concat();
            let packages = moved.keys().filter_map(|name| Requirement::parse(name));
            let packages = packages.collect_vec();
            let names = packages.iter().map(|package| package.name.as_str());
            let pins = self.uv.resolve(&lines, &preferences, &names.collect_vec());
            let pins = pins.inspect_err(|error| {
                let mut failures = self.failures.borrow_mut();
                failures.insert(key.clone(), error.clone());
            })?;
            for (name, pin) in &pins {
                known.first.entry(name.clone()).or_insert(pin.clone());
            }
            known.answers.insert(key.clone(), pins);
        }
        // It is written even when it is the same, so that it does not expire while it is in use.
        replace(&self.file, |draft| write_json(draft, &known))?;
        Ok(known.answers.remove(&key).unwrap_or_default())
    }

    /// The environment of exactly these packages. It may not be installed yet.
    pub fn environment(&self, pins: Pins) -> PythonEnvironment {
        PythonEnvironment::new(&self.uv, pins, Alteration::None)
    }

    /// The environment of a mix, which may not be installed yet. `None` for a mix that is made inside an image.
    pub fn environment_of_mix(&self, mix: &PackageMix) -> Result<Option<PythonEnvironment>> {
        let (pins, alteration) = match mix.clone() {
            PackageMix::Pinned(pins) => (pins, Alteration::None),
            PackageMix::Moved {
                held,
                moved,
                mut preferred,
            } => {
                preferred.extend(held.clone());
                let mut pins = self.resolve(&moved, &[], &preferred)?;
                pins.extend(held);
                (pins, Alteration::None)
            }
            PackageMix::Lent {
                pins,
                libraries,
                from,
            } => (pins, Alteration::Lent { libraries, from }),
            PackageMix::Built {
                mut pins,
                package,
                revision,
                script,
            } => {
                pins.remove(&package);
                let alteration = Alteration::Built {
                    package,
                    revision,
                    script,
                };
                (pins, alteration)
            }
            PackageMix::Shadowed(_) => return Ok(None),
        };
        Ok(Some(PythonEnvironment::new(&self.uv, pins, alteration)))
    }
}
