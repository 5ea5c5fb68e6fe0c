//! Sees to it that each test which compares its output has a reference, and one that agrees with itself.
//!
//! A reference is made by two runs in its source's configuration. The first one's output is kept, and the
//! second one's is held against it. Neither is recorded.

use std::collections::HashMap;

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::ingredients;
use super::order::{Order, Wanted};
use super::output_check::{ConfiguredTest, OutputUse, OutputUses};
use super::prepared::Prepared;
use crate::model::{Attempt, Configuration, NOT_COMPARED, Outcome, Result, Test, digest};
use crate::os::files::{create_folder, read_json, write_json};
use crate::workdir::{Shelf, publish, rename, replace, scratch_folder};
use crate::workspace::Workspace;

/// A source that fails may be flaky, and so is run up to this often.
const TRIES: usize = 3;
/// The file, in a reference's folder, that has the configuration which made it.
const SOURCE: &str = "source.json";

/// The place of one test's reference, and how to fill it.
#[derive(Clone)]
struct Slot {
    folder: Utf8PathBuf,
    source: ConfiguredTest,
}

/// A test that is about to run, with the references that would do for it, the best first.
pub struct Need {
    test: ConfiguredTest,
    slots: Vec<Slot>,
}

impl Need {
    /// `None` where the test compares nothing, or the command has no references.
    pub fn of(workspace: &Workspace, prepared: &Prepared, test: &Test) -> Option<Self> {
        test.recipe.compare.as_ref()?;
        let references = workspace.references.get()?(&prepared.configuration, &test.name);
        let essentials = ingredients::essentials(workspace, prepared, test);
        let project = &workspace.project.reference;
        let shelf = workspace.home.work.shelf(Shelf::References);
        let configured = |configuration| ConfiguredTest {
            configuration,
            name: test.name.clone(),
        };
        let slots = references.into_iter().map(|reference| Slot {
            folder: shelf.join(digest(&(project, reference.name, &test.name, &essentials))),
            source: configured(reference.source),
        });
        Some(Self {
            slots: slots.collect(),
            test: configured(prepared.configuration.clone()),
        })
    }
}

/// Why a reference could not be made.
#[derive(Clone)]
pub enum Fault {
    /// Its source did not pass, so the next reference may stand in.
    NotPassed(String),
    /// Its source gave two outputs that differ, so no comparison of this test means anything.
    Unsound(String),
}

/// The faults of references, by their folders. They are remembered for as long as the process
/// lasts.
pub type Faults = HashMap<Utf8PathBuf, Fault>;

/// Runs some orders without recording them.
pub type Run<'r> = &'r mut dyn FnMut(Vec<Order>, OutputUses) -> Result<Vec<Attempt>>;

pub struct ReferenceMaker<'m, 'a> {
    pub workspace: &'m Workspace<'a>,
    pub faults: &'m mut Faults,
    pub run: Run<'m>,
}

impl ReferenceMaker<'_, '_> {
    /// Makes the references that are missing, and says what each test is to do with its output.
    pub fn provide(&mut self, needs: &[Need]) -> Result<OutputUses> {
        loop {
            let mut uses = OutputUses::new();
            let mut missing = Vec::new();
            for need in needs {
                match self.use_of(need) {
                    Ok(output_use) => {
                        uses.insert(need.test.clone(), output_use);
                    }
                    Err(slot) => missing.push(slot.clone()),
                }
            }
            if missing.is_empty() {
                return Ok(uses);
            }
            // One run can fill only one slot, so another with the same source waits for the next round.
            let slots = missing.into_iter().unique_by(|slot| slot.folder.clone());
            self.make(slots.unique_by(|slot| slot.source.clone()).collect())?;
        }
    }

    /// Makes each test's own configuration the source of its best reference, unless it is that already.
    /// Where that fails, the earlier reference stays.
    pub fn renew(&mut self, needs: &[Need]) -> Result<()> {
        let mut slots = Vec::new();
        for need in needs {
            let Some(best) = need.slots.first() else {
                continue;
            };
            let configuration = &need.test.configuration;
            let source: Option<Configuration> = read_json(&best.folder.join(SOURCE));
            if configuration.is_working_tree() || source.as_ref() != Some(configuration) {
                slots.push(Slot {
                    folder: best.folder.clone(),
                    source: need.test.clone(),
                });
            }
        }
        self.make(slots)
    }

    /// What a test is to do with its output, going by the best of its references that can be had.
    /// The error is a slot that must be filled before that can be told.
    fn use_of<'n>(&self, need: &'n Need) -> std::result::Result<OutputUse, &'n Slot> {
        let mut why_not = "there is no reference";
        for slot in &need.slots {
            if slot.folder.exists() {
                // This only notes that it is still in use, so that it does not expire.
                let _ = publish(&slot.folder, |_| Ok(()));
                return Ok(OutputUse::Compare(slot.folder.clone()));
            }
            match self.faults.get(&slot.folder) {
                Some(Fault::Unsound(why)) => return Ok(OutputUse::Lacking(why.clone())),
                Some(Fault::NotPassed(why)) => why_not = why,
                None => return Err(slot),
            }
        }
        Ok(OutputUse::Lacking(why_not.to_string()))
    }

    /// Fills each slot whose source passes twice with the same output. The others get a fault.
    fn make(&mut self, slots: Vec<Slot>) -> Result<()> {
        let scratch = scratch_folder(&self.workspace.home.work.shelf(Shelf::References))?;
        let draft_of = |slot: &Slot| scratch.path().join(digest(&slot.folder));
        for slot in &slots {
            create_folder(&draft_of(slot))?;
        }
        let kept = self.passing(slots, |slot| OutputUse::Keep(draft_of(slot)))?;
        for slot in self.passing(kept, |slot| OutputUse::Compare(draft_of(slot)))? {
            let draft = draft_of(&slot);
            write_json(&draft.join(SOURCE), &slot.source.configuration)?;
            replace(&slot.folder, |place| rename(&draft, place))?;
        }
        Ok(())
    }

    /// Runs the source of each slot, and gives those that pass. The others get a fault.
    fn passing(
        &mut self,
        mut slots: Vec<Slot>,
        use_of: impl Fn(&Slot) -> OutputUse,
    ) -> Result<Vec<Slot>> {
        let mut passed = Vec::new();
        for tries_left in (0..TRIES).rev() {
            if slots.is_empty() {
                break;
            }
            let uses = slots.iter().map(|slot| (slot.source.clone(), use_of(slot)));
            let attempts = (self.run)(orders_for(&slots), uses.collect())?;
            for slot in std::mem::take(&mut slots) {
                let attempt = attempts.iter().find(|attempt| is_of(attempt, &slot.source));
                match attempt.map(|attempt| attempt.outcome) {
                    Some(Outcome::Pass) => passed.push(slot),
                    Some(Outcome::Fail | Outcome::Crash)
                        if tries_left > 0
                            && !attempt.is_some_and(Attempt::differs_from_reference) =>
                    {
                        slots.push(slot);
                    }
                    _ => self.note_fault(slot, attempt),
                }
            }
        }
        Ok(passed)
    }

    fn note_fault(&mut self, slot: Slot, attempt: Option<&Attempt>) {
        let ConfiguredTest {
            configuration,
            name,
        } = &slot.source;
        let outcome = attempt.map_or(Outcome::Error, |attempt| attempt.outcome);
        let what = attempt
            .and_then(Attempt::signature)
            .unwrap_or(outcome.word());
        let what = what.trim_start_matches(NOT_COMPARED);
        let difference = attempt.and_then(|attempt| attempt.conditions.difference.as_ref());
        let fault = if let Some(difference) = difference {
            self.workspace.warn(format!(
                "two runs of {name} in {configuration} give different outputs ({what}: {difference}); \
                 widen `rtol` or `atol`, or leave out what varies"
            ));
            Fault::Unsound("the reference does not agree with itself".into())
        } else {
            // A test that cannot run here says so itself.
            if outcome != Outcome::Built {
                let note = format!("{name} gives no reference in {configuration}: {what}");
                self.workspace.note(note);
            }
            Fault::NotPassed(format!("no reference could be made: {what}"))
        };
        self.faults.insert(slot.folder, fault);
    }
}

fn is_of(attempt: &Attempt, test: &ConfiguredTest) -> bool {
    attempt.test == test.name
        && attempt.configuration.on_any_platform() == test.configuration.on_any_platform()
}

/// One run of each slot's source. Each starts from the tree as it was built, so that a reference's
/// second run finds nothing that its first has left.
fn orders_for(slots: &[Slot]) -> Vec<Order> {
    let runs = slots.iter().map(|slot| {
        let ConfiguredTest {
            configuration,
            name,
        } = slot.source.clone();
        (configuration, (name, 1))
    });
    let order = |(configuration, tests)| Order {
        isolates_runs: true,
        ..Order::new(configuration, Wanted::Named(tests))
    };
    let by_configuration = runs.into_group_map().into_iter().sorted();
    by_configuration.map(order).collect()
}
