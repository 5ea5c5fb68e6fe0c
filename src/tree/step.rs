//! The record that each step of a build leaves in its tree.

use std::fs::{self, File};
use std::time::SystemTime;

use camino::Utf8Path;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Error, Failure, Kind, OrUnfit, Outcome, Result};
use crate::os::files::read_json;
use crate::os::stamp::{Stamp, Stamps};
use crate::secrets;
use crate::vcs::Gaps;
use crate::workdir::rename;

/// A record has this extension while its step is under way.
pub(super) const UNFINISHED: &str = "busy";

/// How a build, or anything else that comes before a test, ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildStep {
    /// `Built` if all went well.
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    pub log: String,
    pub seconds: f64,
    /// What the checkout lacks of its commit.
    #[serde(default)]
    pub gaps: Gaps,
    /// The files outside the checkout and the install that the compiler read.
    pub inputs: Stamps,
    /// What a test's own build wrote in a tree that others share.
    pub outputs: Stamps,
    /// For a test's own build, a digest of how it builds.
    pub recipe: Option<String>,
}

impl BuildStep {
    /// A step that took no time, and has no failure.
    pub fn new(outcome: Outcome, log: String) -> Self {
        Self {
            outcome,
            failure: None,
            log,
            seconds: 0.0,
            gaps: Gaps::default(),
            inputs: Stamps::new(),
            outputs: Stamps::new(),
            recipe: None,
        }
    }

    /// A checkout that cannot be made as it was asked for, so that its tests are skipped.
    pub fn skipped(signature: String, log: String) -> Self {
        Self {
            failure: Some(Failure::new(Kind::Setup, signature)),
            ..Self::new(Outcome::Skip, log)
        }
    }

    /// A step that could not be done at all.
    pub fn of_error(error: &Error) -> Self {
        let signature = [&error.message]
            .into_iter()
            .chain(error.details.last())
            .join(": ");
        let log = [&error.message]
            .into_iter()
            .chain(&error.details)
            .chain(&error.hints)
            .join("\n");
        Self {
            failure: Some(Failure::new(Kind::Setup, signature)),
            ..Self::new(Outcome::Error, log)
        }
    }

    /// An input that is no longer what the step read.
    pub fn changed_input(&self) -> Option<&str> {
        let has_changed =
            |(path, stamp): &(&String, &Stamp)| Stamp::of(Utf8Path::new(path)) != Some(**stamp);
        self.inputs
            .iter()
            .find(has_changed)
            .map(|(path, _)| path.as_str())
    }

    /// Whether all that it wrote is still as it left it.
    pub fn has_its_outputs(&self, checkout: &Utf8Path) -> bool {
        self.outputs.iter().all(|(path, stamp)| {
            checkout.join(path).is_symlink() || Stamp::of(&checkout.join(path)) == Some(*stamp)
        })
    }

    /// `None` if the step has not been done. One whose record cannot be read is done again.
    pub fn read(record: &Utf8Path) -> Option<Self> {
        let mut step: Self = read_json(record)?;
        step.log = secrets::reveal(&step.log).into_owned();
        Some(step)
    }

    /// Notes that a step has begun which may leave its checkout in any state.
    pub fn begin(record: &Utf8Path) -> Result<()> {
        File::create(record.with_extension(UNFINISHED))
            .and_then(|file| file.sync_all())
            .or_unfit("write", record)
    }

    /// When a step began that has no record yet, by the clock of the file system that it writes on.
    pub fn began(record: &Utf8Path) -> Option<SystemTime> {
        let note = record.with_extension(UNFINISHED).metadata().ok()?;
        note.modified().ok()
    }

    /// Writes the record of a step that has finished.
    pub fn write(&self, record: &Utf8Path) -> Result<()> {
        let busy = record.with_extension(UNFINISHED);
        // After a power cut, the record must not be there without what the step made.
        if busy.exists() && self.seconds > 10.0 {
            let file = File::open(&busy).or_unfit("read", &busy)?;
            rustix::fs::syncfs(file).or_unfit("write", record)?;
        }
        // A listing's log is read again for the names of tests, so the hiding must be of the kind that can be undone.
        let hidden = Self {
            log: secrets::hide_known(&self.log).into_owned(),
            ..self.clone()
        };
        let text = serde_json::to_vec(&hidden).or_unfit("write", record)?;
        fs::write(&busy, text).or_unfit("write", record)?;
        rename(&busy, record)
    }
}
