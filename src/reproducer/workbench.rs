//! A reproducer that was seen to tell two toolchains apart, in the folder that keeps it between commands.

use std::cell::OnceCell;
use std::fs::File;

use camino::{Utf8Path, Utf8PathBuf};

use super::cause::SameCause;
use super::check::{Check, all_hold};
use super::outputs::ACCEPTED;
use super::program::Reproducer;
use super::stand_alone::{StandAlone, stand_alone};
use super::symptom::Symptom;
use super::tools::{BothTools, Tools};
use crate::model::{End, Error, OrUnfit, Result, digest};
use crate::os::files::{
    create_private_folder, entries, read_hidden_json, read_json, write_hidden_json, write_json,
};
use crate::os::lock;
use crate::why::{GuiltyBuild, Origin};
use crate::workdir::Shelf;

/// This lists the other units that a reduction has found to be needed.
const NEEDED_UNITS: &str = "needed-units.json";

pub struct Workbench<'a> {
    pub(super) origin: Origin<'a>,
    pub(super) folder: Utf8PathBuf,
    /// The reproducer before any reducing.
    pub(super) original: Reproducer,
    pub(super) symptom: Symptom,
    pub(super) tools: BothTools,
    same_cause: OnceCell<SameCause>,
    _lock: File,
}

/// The few smallest texts that a judge has kept in a folder, the smallest first.
pub fn accepted_texts(folder: &Utf8Path) -> Result<Vec<String>> {
    const MOST_TRIED: usize = 5;
    let files = entries(folder)?.into_iter().filter(|file| file.is_file());
    let read = |file: Utf8PathBuf| std::fs::read_to_string(&file).or_unfit("read", &file);
    files.take(MOST_TRIED).map(read).collect()
}

impl<'a> Workbench<'a> {
    /// Opens the finding's reproducer, or makes it. `build` is called only if no reproducer of this finding has been made yet.
    pub fn open(
        origin: Origin<'a>,
        build: impl FnOnce(&Origin) -> Result<GuiltyBuild>,
    ) -> Result<Self> {
        let test = &origin.test.name;
        let shelf = origin.workspace.home.work.shelf(Shelf::Reproducers);
        create_private_folder(&shelf)?;
        let folder = shelf.join(digest(&(&origin.bisection, test)));
        let Some(lock) = lock::claim(&folder.join("lock"))? else {
            return Err(Error::input(format!(
                "another gpubisect is working on the reproducer of {test}"
            )));
        };
        let tools = BothTools {
            good: Tools::of(End::Good, &origin.good, &origin.test, &folder),
            bad: Tools::of(End::Bad, &origin.bad, &origin.test, &folder),
        };
        // Once `why` has named a unit or a pass, another form may serve better.
        let culprits = Vec::from_iter(origin.finding.why().iter().map(|cause| cause.culprits()));
        let file = folder.join(format!("reproducer-{}.json", digest(&culprits)));
        let made: StandAlone = match read_hidden_json(&file) {
            Some(kept) => kept,
            None => {
                origin.workspace.note(format!("making {test} stand alone"));
                let made = stand_alone(&build(&origin)?, &origin, &tools, &folder)?;
                write_hidden_json(&file, &made)?;
                made
            }
        };
        Ok(Self {
            origin,
            folder,
            tools: tools.with_compiler(made.reproducer.compiler)?,
            original: made.reproducer,
            symptom: made.symptom,
            same_cause: OnceCell::new(),
            _lock: lock,
        })
    }

    /// A check that the symptom shows under the bad toolchain. A flaky symptom gets several runs.
    pub(super) fn showing(&self, flags: &[&str]) -> Check {
        Check::showing(&self.tools.bad, flags, self.origin.is_flaky())
    }

    pub(super) fn same_cause(&self) -> Result<&SameCause> {
        if let Some(known) = self.same_cause.get() {
            return Ok(known);
        }
        let found = SameCause::of(
            &self.origin,
            &self.tools,
            &self.original,
            &self.symptom,
            &self.folder,
        )?;
        Ok(self.same_cause.get_or_init(|| found))
    }

    /// Whether the bad toolchain shows the symptom and the good one does not, for the original's cause and
    /// with nothing precompiled.
    pub(super) fn is_faithful(&self, reproducer: &Reproducer) -> Result<bool> {
        let checks = [self.showing(&[]), Check::clean(&self.tools.good, &[])];
        Ok(all_hold(&checks, reproducer, &self.symptom)?
            && self.same_cause()?.holds(reproducer, &self.symptom)?)
    }

    /// Where each text that the judge accepted is kept, under a name that sorts by its size.
    pub(super) fn accepted_folder(&self) -> Utf8PathBuf {
        self.folder.join(ACCEPTED)
    }

    /// From now on, a reduced reproducer has only the other units that this one has.
    pub(super) fn keep_units_of(&self, reproducer: &Reproducer) -> Result<()> {
        write_json(&self.folder.join(NEEDED_UNITS), &reproducer.other_files())
    }

    /// The smallest reduced reproducer that is still faithful, if there is one.
    pub(super) fn smallest_reduced(&self) -> Result<Option<Reproducer>> {
        let mut reduced = self.original.clone();
        if let Some(needed) = read_json::<Vec<String>>(&self.folder.join(NEEDED_UNITS)) {
            reduced.others.retain(|other| needed.contains(&other.file));
        }
        for text in accepted_texts(&self.accepted_folder())? {
            reduced.text = text;
            if self.is_faithful(&reduced)? {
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
