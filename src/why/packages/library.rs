//! The stage that finds which of the libraries of ROCm that a wheel bundles carries a change.

use camino::{Utf8Path, Utf8PathBuf};

use super::mixing::{Installed, is_like_newer_side, mixed};
use crate::bisect::Prober;
use crate::model::text::some_of;
use crate::model::{Cause, Found, PackageMix, PinnedSides, Step};
use crate::os::files::{files_below, have_same_contents};
use crate::packages::bundled_libraries;
use crate::why::sets::{Set, search_set};
use crate::why::stop::Staged;
use crate::why::subject::Subject;

fn are_same_folders(first: &Utf8Path, second: &Utf8Path) -> bool {
    let files = files_below(first);
    let has_twin = |file: &Utf8PathBuf| {
        let inside = file.strip_prefix(first).unwrap_or(file);
        have_same_contents(file, &second.join(inside))
    };
    files.len() == files_below(second).len() && files.iter().all(has_twin)
}

/// The libraries that both sides have, and that differ in their code or in the kernels that they load.
pub fn differing_libraries(installed: &Installed) -> Vec<String> {
    let before = bundled_libraries(&installed.before);
    let mut names = Vec::new();
    for (name, after) in bundled_libraries(&installed.after) {
        let Some(before) = before.get(&name) else {
            continue;
        };
        let data = before.data.as_ref().zip(after.data.as_ref());
        let is_same = have_same_contents(&before.files[0], &after.files[0])
            && data.is_none_or(|(before, after)| are_same_folders(before, after));
        if !is_same {
            names.push(name);
        }
    }
    names
}

/// Finds which of some libraries carry the change. Each mix is the newer side, with some libraries of the older one.
pub fn search_libraries(
    prober: &mut Prober,
    subject: &Subject,
    sides: &PinnedSides,
    libraries: &[String],
) -> Staged<Cause> {
    let configuration = |newer: &[String]| {
        let mut older = libraries.to_vec();
        older.retain(|name| !newer.contains(name));
        let mix = PackageMix::Lent {
            pins: sides.after.clone(),
            libraries: older,
            from: sides.before.clone(),
        };
        mixed(subject, mix)
    };
    if is_like_newer_side(prober, subject, configuration(&[]))? {
        let names = some_of(libraries, 6);
        let note = format!("taking back {names} does not undo the change");
        return Ok(Cause::new(Step::Library, Found::NotThere).noting(note));
    }
    let set = Set {
        step: Step::Library,
        members: libraries,
        likely: 0,
        configuration: &configuration,
    };
    search_set(prober, subject, &set)
}
