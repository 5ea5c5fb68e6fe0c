//! Says whether a text still tells the good toolchain from the bad. The reducer asks thousands of times,
//! each time in a process of its own, so all that the judge needs is in one file and nothing is recorded.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::cause::SameCause;
use super::check::{Check, all_hold};
use super::conditionals::bare;
use super::program::Reproducer;
use super::symptom::Symptom;
use crate::exec::{Report, Status};
use crate::model::{Ending, Error, OrUnfit, Result};
use crate::os::files::{create_folder, entries, name, read_json, write};
use crate::workdir::publish;

/// All that a process needs in order to judge one of the reducer's candidates.
#[derive(Serialize, Deserialize)]
pub struct Judge {
    pub reproducer: Reproducer,
    pub symptom: Symptom,
    pub checks: Vec<Check>,
    pub same_cause: SameCause,
    /// Each candidate must hold these, whatever its spacing and its comments.
    pub kept_texts: Vec<String>,
    /// The text in front of each candidate, which the checks have precompiled.
    pub preamble: String,
    /// The folder that keeps the smallest texts that were accepted.
    pub accepted: Utf8PathBuf,
}

impl Judge {
    /// Whether the candidate in a file is one to go on with. If so, it is kept.
    pub fn accepts(&self, candidate: &Utf8Path) -> Result<bool> {
        let bytes = std::fs::read(candidate).or_unfit("read", candidate)?;
        let reproducer = self
            .reproducer
            .with_text(String::from_utf8_lossy(&bytes).into_owned());
        let is_accepted = self
            .kept_texts
            .iter()
            .all(|kept| bare(&reproducer.text).contains(kept))
            && all_hold(&self.checks, &reproducer, &self.symptom)?
            && self.same_cause.holds(&reproducer, &self.symptom)?;
        if is_accepted {
            keep_if_smallest(
                &self.accepted,
                &format!("{}{}", self.preamble, reproducer.text),
            )?;
        }
        Ok(is_accepted)
    }
}

/// How large a text is, whatever its layout.
pub fn size_of_text(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// Keeps an accepted text, if it is the smallest so far. Of two that differ only in layout, the later wins.
pub fn keep_if_smallest(folder: &Utf8Path, text: &str) -> Result<()> {
    let size = size_of_text(text);
    // Names sort by size, and then with the latest first.
    let lateness = i64::MAX - jiff::Timestamp::now().as_microsecond();
    let file = folder.join(format!("{size:012}-{lateness}.hip"));
    create_folder(folder)?;
    let is_smaller = |other: &Utf8PathBuf| other.is_file() && name(other) < name(&file);
    if entries(folder)?.iter().any(is_smaller) {
        return Ok(());
    }
    publish(&file, |draft| write(draft, text))
}

/// Reads how a reducer ended: true if it came to its end, and false if its time ran out first.
pub fn has_finished(reducer: &str, report: &Report) -> Result<bool> {
    match report.status {
        Status::Ended(Ending::Exit(0)) => Ok(true),
        Status::Ended(Ending::Timeout) => Ok(false),
        _ => {
            let last_lines = report.log.lines().tail(12).join("\n");
            Err(Error::unfit(format!("{reducer} failed")).detail(last_lines))
        }
    }
}

/// The reducer's test: whether the candidate in a file is one to go on with.
pub fn judge_candidate(judge_file: &Utf8Path, candidate: &Utf8Path) -> Result<bool> {
    let judge: Judge = read_json(judge_file).ok_or_else(|| {
        Error::unreadable(judge_file, "it is not a file that `gpubisect reduce` wrote")
    })?;
    judge.accepts(candidate)
}
