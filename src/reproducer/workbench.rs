//! A reproducer that was seen to tell two toolchains apart, in the folder that keeps it between commands.

use std::fs::File;

use camino::Utf8PathBuf;

use super::check::{self, BothTools, Check, Tools};
use super::gather::{StandAlone, stand_alone};
use super::outputs::ACCEPTED;
use super::program::Reproducer;
use super::symptom::Symptom;
use crate::evaluate::{Prepared, Role};
use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::{create_private_folder, entries, read_hidden_json, write_hidden_json};
use crate::os::lock;
use crate::why::{GuiltyBuild, Origin};
use crate::workdir::Shelf;

pub struct Workbench<'a> {
    pub(super) origin: Origin<'a>,
    pub(super) folder: Utf8PathBuf,
    /// The reproducer before any reducing.
    pub(super) original: Reproducer,
    pub(super) symptom: Symptom,
    pub(super) tools: BothTools,
    _lock: File,
}

impl<'a> Workbench<'a> {
    /// `build` is called only if no reproducer of this finding has been made yet.
    pub fn open(
        origin: Origin<'a>,
        build: impl FnOnce(&Origin) -> Result<GuiltyBuild>,
    ) -> Result<Self> {
        let test = &origin.test.name;
        let shelf = origin.workspace.home.work.shelf(Shelf::Reproducers);
        create_private_folder(&shelf)?;
        let folder = shelf.join(digest(&(&origin.bisection, test)));
        let Some(lock) = lock::attempt(&folder.join("lock"))? else {
            return Err(Error::input(format!(
                "another gpubisect is working on the reproducer of {test}"
            )));
        };

        let tools_of = |end: &Prepared| Tools {
            compile: end.hipcc(end.launch_at(&folder, Role::Build), &[]),
            run: end.launch_like(&origin.test, &folder),
            scratch: folder.join("scratch"),
        };
        let tools = BothTools {
            good: tools_of(&origin.good),
            bad: tools_of(&origin.bad),
        };
        let file = folder.join("reproducer.json");
        let made: StandAlone = match read_hidden_json(&file) {
            Some(kept) => kept,
            None => {
                origin.workspace.note(format!("making {test} stand alone"));
                let made = stand_alone(&build(&origin)?, &origin, &tools)?;
                write_hidden_json(&file, &made)?;
                made
            }
        };
        Ok(Self {
            origin,
            folder,
            original: made.reproducer,
            symptom: made.symptom,
            tools,
            _lock: lock,
        })
    }

    pub(super) fn passes(&self, checks: &[Check], reproducer: &Reproducer) -> Result<bool> {
        check::passes(checks, reproducer, &self.symptom)
    }

    /// A check that the symptom shows under the bad toolchain. A flaky symptom gets several runs.
    pub(super) fn showing(&self, flags: &[&str]) -> Check {
        let mut check = Check::showing(&self.tools.bad, flags);
        check.is_flaky = self.origin.is_flaky();
        check
    }

    /// Whether the bad toolchain shows the symptom and the good one does not, with nothing precompiled.
    pub(super) fn tells_apart(&self, reproducer: &Reproducer) -> Result<bool> {
        let checks = [self.showing(&[]), Check::clean(&self.tools.good, &[])];
        self.passes(&checks, reproducer)
    }

    /// Where each text that the judge accepted is kept, under a name that sorts by its size.
    pub(super) fn accepted_folder(&self) -> Utf8PathBuf {
        self.folder.join(ACCEPTED)
    }

    /// The smallest reduced text that still tells the toolchains apart, if there is one.
    pub(super) fn smallest_reduced(&self) -> Result<Option<Reproducer>> {
        const MOST_TRIED: usize = 5;
        let accepted = entries(&self.accepted_folder())?;
        for file in accepted
            .iter()
            .filter(|file| file.is_file())
            .take(MOST_TRIED)
        {
            let text = std::fs::read_to_string(file).or_unfit("read", file)?;
            let reduced = self.original.with_text(text);
            if self.tells_apart(&reduced)? {
                return Ok(Some(reduced));
            }
        }
        Ok(None)
    }

    pub(super) fn smallest(&self) -> Result<Reproducer> {
        let reduced = self.smallest_reduced()?;
        Ok(reduced.unwrap_or_else(|| self.original.clone()))
    }
}
