//! Finds out which of a build's programs a test runs, and with which arguments, by running it once
//! with a stand-in in the place of each.

use std::fs;

use camino::Utf8PathBuf;

use crate::exec::{Launch, run_one};
use crate::model::Result;
use crate::model::text::shell_line;
use crate::os::files::{entries, write_program};
use crate::toolchain::shim::{Link, Recording};
use crate::tree::{BuildStep, Tree};
use crate::workdir::{remove, rename, scratch_folder};

/// One start of a program.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The link that made the program.
    pub link: Link,
    /// The folder in which it was started.
    pub folder: Utf8PathBuf,
    pub arguments: Vec<String>,
}

/// A stand-in runs the real program and leaves a note of that. A line before this text sets `program`, `notes`
/// and `number`. The notes' names sort by time, with those of failures last.
const STAND_IN: &str = r#""$program" "$@"
status=$?
printf '%s\0' "$number" "$PWD" "$@" >"$notes/$((status != 0))-$(date +%s%N)"
exit $status
"#;

/// Runs a test in a tree that the caller has locked. Gives the last of the recorded programs that fails, or
/// else the last that runs.
pub fn last_in(tree: &Tree, recorded: &Recording, test: &Launch) -> Result<Option<Invocation>> {
    let notes = scratch_folder(&tree.output(""))?;
    // If we die while the stand-ins are there, this leaves the tree to be built anew.
    let unfinished = tree.record("stand-ins");
    BuildStep::begin(&unfinished)?;
    // A program that the build wrote outside its tree, or through a link, is not ours to move.
    let is_ours = |link: &&Link| {
        let program = &link.output;
        program.starts_with(&tree.folder)
            && program.is_file()
            && program
                .canonicalize_utf8()
                .is_ok_and(|real| real == *program)
    };
    let programs: Vec<&Link> = recorded.programs().filter(is_ours).collect();
    let aside = |link: &Link| Utf8PathBuf::from(format!("{}.real", link.output));
    for (number, link) in programs.iter().enumerate() {
        rename(&link.output, &aside(link))?;
        let program = shell_line([aside(link)]);
        let notes = shell_line([notes.path()]);
        let script =
            format!("#!/bin/sh\nprogram={program} notes={notes} number={number}\n{STAND_IN}");
        write_program(&link.output, &script)?;
    }
    run_one(test)?;
    for link in &programs {
        rename(&aside(link), &link.output)?;
    }
    remove(&unfinished.with_extension("busy"))?;

    let last_note = entries(notes.path())?
        .pop()
        .and_then(|file| fs::read(file).ok());
    Ok(last_note.and_then(|note| read_note(&String::from_utf8_lossy(&note), &programs)))
}

fn read_note(note: &str, programs: &[&Link]) -> Option<Invocation> {
    let mut fields = note.split_terminator('\0');
    let number: usize = fields.next()?.parse().ok()?;
    Some(Invocation {
        link: Link::clone(programs.get(number)?),
        folder: fields.next()?.into(),
        arguments: fields.map(String::from).collect(),
    })
}
