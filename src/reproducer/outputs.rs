//! The folders that `reduce` and `report --bundle` write.

use camino::Utf8Path;

use super::program::{IR_FILE, SOURCE_FILE};
use crate::model::Result;
use crate::os::files::{entries, have_same_contents};
use crate::workdir::output::{FolderForm, OutputFolder};
use crate::workdir::{Shelf, WorkFolder};

/// In a reproducer's folder, this one keeps each text that the judge accepted.
pub const ACCEPTED: &str = "accepted";
const REDUCTION_LIST: &str = ".gpubisect-reduction";

/// A bundle is sent as a whole, so its folder may hold nothing but an earlier bundle.
pub fn claim_bundle(folder: &Utf8Path) -> Result<OutputFolder> {
    let form = FolderForm {
        noun: "a file of a bundle",
        list: Some(".gpubisect-bundle"),
        inner_folders: &[],
        has_name: |_| true,
        recognises: Box::new(|_| Ok(false)),
        keeps_earlier_files: false,
    };
    OutputFolder::claim(folder, form)
}

pub fn claim_reduction(folder: &Utf8Path, work: &WorkFolder) -> Result<OutputFolder> {
    // Earlier releases wrote no list, so their result is known by being a text that was accepted.
    let is_unlisted_result =
        !folder.join(REDUCTION_LIST).exists() && was_accepted(&folder.join(SOURCE_FILE), work)?;
    let form = FolderForm {
        noun: "a file of a reduction",
        list: Some(REDUCTION_LIST),
        inner_folders: &[],
        has_name: |name| {
            [SOURCE_FILE, IR_FILE].contains(&name)
                || is_numbered(name, "unit")
                || is_numbered(name, "input")
        },
        recognises: Box::new(move |_| Ok(is_unlisted_result)),
        keeps_earlier_files: false,
    };
    OutputFolder::claim(folder, form)
}

/// Whether a name is like `unit2_solver.hip`, where `kind` is `unit`.
fn is_numbered(name: &str, kind: &str) -> bool {
    let parts = name
        .strip_prefix(kind)
        .and_then(|rest| rest.split_once('_'));
    parts.is_some_and(|(number, _)| number.parse::<u32>().is_ok())
}

fn was_accepted(file: &Utf8Path, work: &WorkFolder) -> Result<bool> {
    if !file.is_file() {
        return Ok(false);
    }
    for reproducer in entries(&work.shelf(Shelf::Reproducers))? {
        let accepted = entries(&reproducer.join(ACCEPTED))?;
        if accepted.iter().any(|text| have_same_contents(text, file)) {
            return Ok(true);
        }
    }
    Ok(false)
}
