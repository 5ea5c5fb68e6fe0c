//! Finds out which of a build's programs a test runs, and with which arguments, by running it once
//! with a stand-in in the place of each.

use std::fs;

use camino::Utf8PathBuf;

use super::{Link, Prepared, Recording};
use crate::exec::run_one;
use crate::model::text::shell_line;
use crate::model::{Result, Test};
use crate::os::files::{children, write_program};
use crate::tree::{BuildStep, Tree};
use crate::workdir::{remove, rename, scratch_folder};

#[derive(Clone, Debug)]
pub struct Invocation {
    pub folder: Utf8PathBuf,
    pub arguments: Vec<String>,
}

/// After its first line, which sets `program`, `notes` and `number`. Notes sort by time, failures last.
const STAND_IN: &str = r#""$program" "$@"
status=$?
printf '%s\0' "$number" "$PWD" "$@" >"$notes/$((status != 0))-$(date +%s%N)"
exit $status
"#;

impl Prepared<'_> {
    /// The last program that fails while a test runs in a built tree, or else the last that runs.
    pub fn failing_program(
        &self,
        tree: &Tree,
        test: &Test,
        recorded: &Recording,
    ) -> Result<Option<(Link, Invocation)>> {
        let _lock = tree.lock(&self.workspace.lease, || ())?;
        let notes = scratch_folder(&tree.output(""))?;
        // If we die while the stand-ins are there, this leaves the tree to be built anew.
        let unfinished = tree.record("stand-ins");
        BuildStep::begin(&unfinished)?;
        let programs: Vec<&Link> = recorded
            .programs()
            // A program that the build wrote outside its checkout is not ours to move.
            .filter(|link| {
                link.output
                    .canonicalize_utf8()
                    .is_ok_and(|real| real == link.output)
            })
            .filter(|link| link.output.starts_with(&tree.folder) && link.output.is_file())
            .collect();
        let aside = |link: &Link| Utf8PathBuf::from(format!("{}.real", link.output));
        for (number, link) in programs.iter().enumerate() {
            rename(&link.output, &aside(link))?;
            let [program, notes] =
                [aside(link).as_str(), notes.path().as_str()].map(|path| shell_line([path]));
            write_program(
                &link.output,
                &format!("#!/bin/sh\nprogram={program} notes={notes} number={number}\n{STAND_IN}"),
            )?;
        }
        run_one(&self.test_launch(tree, test))?;
        for link in &programs {
            rename(&aside(link), &link.output)?;
        }
        remove(&unfinished.with_extension("busy"))?;

        let last = children(notes.path())
            .pop()
            .and_then(|file| fs::read(file).ok());
        let text = String::from_utf8_lossy(&last.unwrap_or_default()).into_owned();
        let mut fields = text.split_terminator('\0');
        let link = fields
            .next()
            .and_then(|number| programs.get(number.parse::<usize>().ok()?));
        let folder = fields.next().unwrap_or_default().into();
        let invocation = Invocation {
            folder,
            arguments: fields.map(String::from).collect(),
        };
        Ok(link.map(|&link| (link.clone(), invocation)))
    }
}
