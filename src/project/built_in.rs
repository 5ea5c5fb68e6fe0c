//! The suites and kernels that the binary carries.

use std::fs;

use camino::Utf8PathBuf;
use include_dir::{Dir, include_dir};

use crate::model::{OrUnfit, Result, digest};
use crate::workdir::{Shelf, WorkFolder, publish};

/// The first is the default.
pub const NAMES: [&str; 2] = ["kernels", "compat"];

static SUITES: Dir = include_dir!("$CARGO_MANIFEST_DIR/suites");
static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");

/// One of the files in `kernels/support`.
pub fn support_file(name: &str) -> &'static [u8] {
    KERNELS
        .get_file(format!("support/{name}"))
        .map(|file| file.contents())
        .unwrap_or_default()
}

fn contents(folder: &'static Dir, all: &mut Vec<(&'static std::path::Path, String)>) {
    all.extend(
        folder
            .files()
            .map(|file| (file.path(), blake3::hash(file.contents()).to_string())),
    );
    folder.dirs().for_each(|inner| contents(inner, all));
}

/// Unpacks them below the work folder, and gives the file of the suite of this name.
pub fn suite_file(work: &WorkFolder, name: &str) -> Result<Utf8PathBuf> {
    let mut all = Vec::new();
    contents(&SUITES, &mut all);
    contents(&KERNELS, &mut all);
    let folder = work.shelf(Shelf::BuiltIn).join(digest(&all));
    publish(&folder, |draft| {
        for (name, files) in [("suites", &SUITES), ("kernels", &KERNELS)] {
            let inner = draft.join(name);
            fs::create_dir_all(&inner)
                .and_then(|()| files.extract(&inner))
                .or_unfit("create", &folder)?;
        }
        Ok(())
    })?;
    Ok(folder.join(format!("suites/{name}.yaml")))
}
