//! Tells the worker what to do with the output of a test that compares it.

use std::collections::HashMap;

use camino::Utf8PathBuf;

use super::prepared::Prepared;
use super::role::Role;
use crate::exec::{Launch, OutputCheck, WithReference, files_of};
use crate::model::text::shell_line;
use crate::model::{Configuration, EnvChanges, Test, digest};
use crate::tree::Tree;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ConfiguredTest {
    pub configuration: Configuration,
    pub name: String,
}

/// What the runs of one test in one configuration do with their output.
#[derive(Clone)]
pub enum OutputUse {
    /// It is kept in this folder, to become a reference.
    Keep(Utf8PathBuf),
    /// It is held against the reference in this folder.
    Compare(Utf8PathBuf),
    /// There is no sound reference, for this reason.
    Lacking(String),
}

/// A test that is not among these is judged by its exit status alone.
pub type OutputUses = HashMap<ConfiguredTest, OutputUse>;

/// `None` for a test that compares nothing. Where its standard output is compared, `launch` is made to write
/// that into a file, since a log is cut short and has the errors mixed in.
pub fn check_for(
    prepared: &Prepared,
    tree: &Tree,
    test: &Test,
    output_use: &OutputUse,
    launch: &mut Launch,
) -> Option<OutputCheck> {
    let comparison = test.recipe.compare.clone()?;
    let mut stdout = None;
    if comparison.stdout {
        let file = tree.output(&digest(&("stdout", &prepared.configuration, &test.name)));
        // The file is appended to, because a launcher may start the script several times at once.
        launch.script = format!("exec >>{}; {}", shell_line([&file]), launch.script);
        stdout = Some(file);
    }
    let with = match output_use {
        OutputUse::Keep(draft) => WithReference::Keep(draft.clone()),
        OutputUse::Lacking(why) => WithReference::Lacking(why.clone()),
        OutputUse::Compare(folder) => {
            let files = Some(files_of(folder).into());
            let variables = EnvChanges::from([("GPUBISECT_REFERENCE".into(), files)]);
            let command = comparison.command.clone().map(|script| {
                let launch = prepared.launch_in(tree, Role::Host, Some(test), variables);
                Box::new(Launch { script, ..launch })
            });
            WithReference::Compare {
                folder: folder.clone(),
                command,
            }
        }
    };
    Some(OutputCheck {
        comparison,
        tree: tree.folder.clone(),
        stdout,
        with,
    })
}
