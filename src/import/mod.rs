//! Reads other tools' results into the database: all the files, or nothing.

mod context;
mod imported;
mod input;
mod raw;
mod records;
mod results;
pub mod transfer;

use camino::Utf8PathBuf;
pub use context::Labels;
pub use imported::Imported;
use input::Input;
use results::read_results;

use crate::model::Result;
use crate::project::{Home, Project};
use crate::signature::Signatures;
use crate::store::{Store, Writer};
use crate::workdir::Shelf;

/// If there is a project, its suite's signatures explain the failures too.
pub fn import(
    store: &Store,
    files: &[Utf8PathBuf],
    labels: &Labels,
    home: &Home,
    project: Option<&Project>,
) -> Result<Vec<Imported>> {
    let suite = project.map(|project| &project.suite);
    let signatures = &suite
        .map(|suite| Signatures::new(&suite.signatures))
        .unwrap_or_default();
    // A pipe may be slow, so it is read before the database is locked.
    let files: Vec<Input> = files
        .iter()
        .map(|file| Input::new(file, &home.work.shelf(Shelf::Scratch)))
        .collect::<Result<_>>()?;
    let import_one = |writer: &mut Writer, file: &Input| {
        let mut imported = Imported {
            file: file.name.clone(),
            ..Imported::default()
        };
        if labels.test.is_none() && transfer::is_export(file.open()?) {
            imported.reading.format = "gpubisect export".into();
            transfer::merge(
                file.open()?,
                file.name.as_str(),
                writer,
                |writer, attempt| imported.add(writer, attempt),
            )?;
        } else {
            read_results(writer, file, labels, signatures, &mut imported)?;
        }
        Ok(imported)
    };
    store.prepare_for_import()?;
    let imported =
        store.write(|writer| files.iter().map(|file| import_one(writer, file)).collect());
    imported.map_err(|error| error.detail("nothing was imported"))
}
