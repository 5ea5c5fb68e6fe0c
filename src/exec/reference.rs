//! Keeps a run's output as a reference, or holds it against one. The worker does this right after the run,
//! before the next can write over the output.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::job::{Launch, OutputCheck, WithReference};
use super::printed::log_of_file;
use super::process::{self, Variables};
use super::report::{Mismatch, Report, Status};
use crate::compare::outputs::{Difference, Written, difference};
use crate::model::Ending;
use crate::model::text::clip;

// A reference is a folder with these entries.
const FILES: &str = "files";
const STDOUT: &str = "stdout";
const ABOUT: &str = "about.json";

#[derive(Serialize, Deserialize)]
struct About {
    /// The tree in which it was made.
    tree: Utf8PathBuf,
}

/// The folder of a reference that is laid out as the one where the test runs.
pub fn files_of(reference: &Utf8Path) -> Utf8PathBuf {
    reference.join(FILES)
}

/// Adds to the report of a run what its output showed. `None` if we were interrupted.
pub fn examine(check: &OutputCheck, launch: &Launch, report: &mut Report) -> Option<()> {
    if let Some(file) = &check.stdout {
        report.log = log_of_file(file, launch) + &report.log;
    }
    if !report.succeeded() {
        return Some(());
    }
    let mut log = String::new();
    let found = match &check.with {
        WithReference::Keep(draft) => keep(check, &launch.cwd, draft),
        WithReference::Compare { folder, command } => {
            let mut found = compare(check, &launch.cwd, folder, &mut log);
            if let (Ok(None), Some(command)) = (&found, command) {
                let judged = process::run(command, &Variables::new())?;
                log += &judged.log;
                found = Ok(by_command(check, &judged));
            }
            found
        }
        WithReference::Lacking(why) => Ok(Some(Mismatch::Unknown(why.clone()))),
    };
    report.mismatch = found.unwrap_or_else(|error| Some(Mismatch::Unknown(error.to_string())));
    if let Some(mismatch) = &report.mismatch {
        let line = [Some(&mismatch.signature()), mismatch.difference()]
            .into_iter()
            .flatten()
            .join(": ");
        report.log += &format!("\n{line}\n{log}");
    }
    Some(())
}

fn differs(what: &str, how: impl Into<String>) -> Mismatch {
    Mismatch::Differs {
        what: what.into(),
        how: how.into(),
    }
}

/// The files that some names mean in a folder, as paths from it. A link is followed.
fn listed(folder: &Utf8Path, names: &[String]) -> io::Result<BTreeSet<Utf8PathBuf>> {
    let mut files = BTreeSet::new();
    for name in names.iter().filter(|name| folder.join(name).exists()) {
        for entry in walkdir::WalkDir::new(folder.join(name)).follow_links(true) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let path = Utf8PathBuf::try_from(entry.into_path()).map_err(io::Error::other)?;
                files.insert(path.strip_prefix(folder).unwrap_or(&path).to_path_buf());
            }
        }
    }
    Ok(files)
}

/// Copies a run's files and its output into the folder of a new reference.
fn keep(check: &OutputCheck, cwd: &Utf8Path, draft: &Utf8Path) -> io::Result<Option<Mismatch>> {
    for name in &check.comparison.files {
        let files = listed(cwd, std::slice::from_ref(name))?;
        if files.is_empty() {
            let why = format!("it wrote no {name}, which `compare` names");
            return Ok(Some(Mismatch::Unknown(why)));
        }
        for file in files {
            let copy = files_of(draft).join(&file);
            fs::create_dir_all(copy.parent().unwrap_or(draft))?;
            fs::copy(cwd.join(file), copy)?;
        }
    }
    if let Some(file) = &check.stdout {
        fs::copy(file, draft.join(STDOUT))?;
    }
    let about = About {
        tree: check.tree.clone(),
    };
    fs::write(draft.join(ABOUT), serde_json::to_vec(&about)?)?;
    Ok(None)
}

/// Compares a run's files and its output with a reference, apart from the files that the user's own command judges.
/// It gives the first difference, and says in `log` how large the whole is.
fn compare(
    check: &OutputCheck,
    cwd: &Utf8Path,
    reference: &Utf8Path,
    log: &mut String,
) -> io::Result<Option<Mismatch>> {
    let about: About = serde_json::from_slice(&fs::read(reference.join(ABOUT))?)?;
    let between = |ours: &Utf8Path, theirs: &Utf8Path| {
        let ours = Written {
            contents: BufReader::new(File::open(ours)?),
            tree: check.tree.as_str(),
        };
        let theirs = Written {
            contents: BufReader::new(File::open(theirs)?),
            tree: about.tree.as_str(),
        };
        difference(ours, theirs, check.comparison.tolerance)
    };
    let mut told = |name: &str, found: Difference| {
        log.extend(found.extent.map(|extent| extent + "\n"));
        differs(name, format!("first {}", found.first))
    };
    let names = &check.comparison.files;
    if let Some(name) = names.iter().find(|name| !cwd.join(name).exists()) {
        return Ok(Some(differs(name, "it was not written")));
    }
    if check.comparison.command.is_none() {
        let ours = listed(cwd, names)?;
        let theirs = listed(&files_of(reference), names)?;
        if let Some(file) = ours.symmetric_difference(&theirs).next() {
            return Ok(Some(differs(file.as_str(), "only one of the two has it")));
        }
        for file in ours {
            if let Some(found) = between(&cwd.join(&file), &files_of(reference).join(&file))? {
                return Ok(Some(told(file.as_str(), found)));
            }
        }
    }
    if let Some(file) = &check.stdout
        && let Some(found) = between(file, &reference.join(STDOUT))?
    {
        return Ok(Some(told("the output", found)));
    }
    Ok(None)
}

/// The verdict of the user's own command of `compare`. One that could not start, died or hung gives none.
fn by_command(check: &OutputCheck, judged: &Report) -> Option<Mismatch> {
    let log = crate::secrets::hide(&judged.log);
    let last_line = log.lines().rfind(|line| !line.trim().is_empty());
    let last_line = clip(last_line.unwrap_or("it printed nothing").trim(), 150);
    match judged.status {
        Status::Ended(Ending::Exit(0)) => None,
        Status::Ended(Ending::Exit(code)) if !(126..=128 + 64).contains(&code) => {
            let files = check.comparison.files.join(" or ");
            Some(differs(
                &files,
                format!("the command ends with: {last_line}"),
            ))
        }
        _ => Some(Mismatch::Unknown(format!(
            "the command of `compare` gave no answer: {last_line}"
        ))),
    }
}
