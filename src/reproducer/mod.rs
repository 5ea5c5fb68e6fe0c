//! A finding as a program that stands alone: it needs hipcc, and nothing else of the user's project.
//!
//! [`gather`] makes one from what the compiler shim recorded, and the [`judge`] says whether a text
//! still tells the good toolchain from the bad. [`reduce`] shrinks it, and [`bundle`] packs it up.

mod bundle;
mod gather;
mod inline;
mod judge;
mod options;
mod outputs;
mod reduce;
mod script;
mod symptom;

use std::fs::File;

pub use bundle::Bundle;
use camino::Utf8PathBuf;
pub use judge::judge_candidate;
use judge::{Check, Tools};
use outputs::{ACCEPTED, MAIN_FILE};
pub use outputs::{claim_bundle, claim_reduction};
pub use reduce::Reduction;
use serde::{Deserialize, Serialize};
use symptom::Symptom;

use crate::evaluate::{Prepared, Role};
use crate::model::{Error, Result, digest};
use crate::os::files::{children, create_private_folder, read_json, write_json};
use crate::os::lock;
use crate::why::{GuiltyBuild, Origin};
use crate::workdir::Shelf;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Reproducer {
    /// The contents of [`MAIN_FILE`].
    text: String,
    /// The program's other units, by their file names, where they could not be joined to the guilty one.
    others: Vec<(String, String)>,
    /// For hipcc, in front of the files.
    options: Vec<String>,
    /// For hipcc, after the files.
    libraries: Vec<String>,
    /// `None` where the difference shows in the compile.
    arguments: Option<Vec<String>>,
    /// The kernel whose resource is the symptom, without its parameters, which may be reduced away.
    kernel: Option<String>,
    /// The files that the arguments name, each with its place in the checkout.
    inputs: Vec<(String, Utf8PathBuf)>,
    /// The user's files whose text went into it, from the top of the checkout.
    sources: Vec<String>,
}

/// A reproducer that was seen to tell the two toolchains apart, with the folder that it is kept in.
pub struct Workbench<'a> {
    origin: Origin<'a>,
    folder: Utf8PathBuf,
    original: Reproducer,
    symptom: Symptom,
    /// The good toolchain's, and the bad one's.
    tools: [Tools; 2],
    _lock: File,
}

impl<'a> Workbench<'a> {
    /// `build` is called only if no reproducer of this finding has been made yet.
    pub fn open(
        origin: Origin<'a>,
        build: impl FnOnce(&Origin) -> Result<GuiltyBuild>,
    ) -> Result<Self> {
        let shelf = origin.workspace.home.work.shelf(Shelf::Reproducers);
        create_private_folder(&shelf)?;
        let folder = shelf.join(digest(&(&origin.bisection, &origin.test.name)));
        let busy = || {
            Error::input(format!(
                "another gpubisect is working on the reproducer of {}",
                origin.test.name
            ))
        };
        let lock = lock::attempt(&folder.join("lock"))?.ok_or_else(busy)?;
        let role = Prepared::role_of(&origin.test);
        let tools = [&origin.good, &origin.bad].map(|end| Tools {
            compile: end.hipcc(end.launch_at(&folder, Role::Build), &[]),
            run: end.timed_launch_at(&folder, role, &origin.test),
            scratch: folder.join("scratch"),
        });
        let file = folder.join("reproducer.json");
        let (original, symptom) = match read_json(&file) {
            Some(kept) => kept,
            None => {
                origin
                    .workspace
                    .note(format!("making {} stand alone", origin.test.name));
                let made = gather::stand_alone(build(&origin)?, &origin, &tools)?;
                write_json(&file, &made)?;
                made
            }
        };
        Ok(Self {
            origin,
            folder,
            original,
            symptom,
            tools,
            _lock: lock,
        })
    }

    /// The bad toolchain shows the symptom, and the good one does not, with no shortcut taken.
    fn plain_checks(&self) -> [Check; 2] {
        let [good, bad] = &self.tools;
        [Check::showing(bad, &[]), Check::clean(good, &[])]
    }

    fn passes(&self, checks: &[Check], reproducer: &Reproducer) -> Result<bool> {
        judge::passes(checks, reproducer, &self.symptom)
    }

    /// Where each text that the judge accepted is kept, under a name that sorts by its size.
    fn accepted_folder(&self) -> Utf8PathBuf {
        self.folder.join(ACCEPTED)
    }

    /// The smallest text so far that still tells the toolchains apart, and whether it is a reduced one.
    fn smallest(&self) -> Result<(Reproducer, bool)> {
        const MOST_TRIED: usize = 5;
        for file in children(&self.accepted_folder())
            .iter()
            .filter(|file| file.is_file())
            .take(MOST_TRIED)
        {
            let text = std::fs::read_to_string(file).unwrap_or_default();
            let reduced = Reproducer {
                text,
                ..self.original.clone()
            };
            if self.passes(&self.plain_checks(), &reduced)? {
                return Ok((reduced, true));
            }
        }
        Ok((self.original.clone(), false))
    }
}
