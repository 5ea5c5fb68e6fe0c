//! Finds out which of a build's programs a test runs, and how, by running the test with a stand-in in
//! the place of each. A stand-in can also replay output, to show what the test objects to.

use std::collections::BTreeMap;
use std::fs::{self, File};

use camino::{Utf8Path, Utf8PathBuf};

use super::keys::TestKeys;
use super::output_check::{OutputUse, check_for};
use super::prepared::Prepared;
use crate::exec::{Launch, OutputCheck, Report, examine, run_one};
use crate::model::text::shell_line;
use crate::model::{Result, Test};
use crate::os::files::{create_folder, entries, read_if_there, write_program};
use crate::os::watch::{Accesses, Watch};
use crate::toolchain::shim::{Link, Recording};
use crate::tree::{BuildStep, Tree};
use crate::workdir::{remove, rename, scratch_folder};

/// In a folder to be replayed, these hold what the program printed.
pub const STDOUT_FILE: &str = "stdout.txt";
pub const STDERR_FILE: &str = "stderr.txt";

/// The name, among a tree's outputs, of the reference of a replay.
const REFERENCE: &str = "replayed-reference";

/// One start of a program.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// The link that made the program.
    pub link: Link,
    /// The folder in which it was started.
    pub folder: Utf8PathBuf,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// Empty unless it was given a file or a pipe.
    pub stdin: Vec<u8>,
    /// Whether it failed, or never ended.
    pub has_failed: bool,
    /// Whether the test as a whole failed. A test that compares its output is taken to have failed,
    /// since this run compares nothing.
    pub test_has_failed: bool,
    /// What the whole test did with the files of its tree.
    pub accesses: Accesses,
}

/// This stand-in runs the real program, and leaves a folder of notes on that. The folder's name begins
/// with `1` until the program has succeeded, so the names sort by time, with those of failures last.
const NOTING: &str = r#"time=$(date +%s%N)-$$ && note=$notes/1-$time && mkdir "$note"
printf '%s\0' "$number" "$PWD" "$@" >"$note/words"
cat /proc/$$/environ >"$note/variables"
if [ -p /dev/stdin ]; then
    tee "$note/stdin" | "$program" "$@"
else
    if [ -f /dev/stdin ]; then cat /dev/stdin >"$note/stdin"; fi
    "$program" "$@"
fi || exit
mv "$note" "$notes/0-$time"
"#;

/// This stand-in prints and leaves behind the files of the folder `$replayed`, if it is started
/// with `$arguments`. Otherwise it runs the real program.
const REPLAYING: &str = r#"[ "$*" = "$arguments" ] || exec "$program" "$@"
(cd "$replayed" && find . -type f ! -path "./$stdout" ! -path "./$stderr") | while read -r file; do
    mkdir -p "${file%/*}" && cp "$replayed/$file" "$file"
done
cat "$replayed/$stderr" >&2
cat "$replayed/$stdout"
"#;

/// A test in its built tree, which nobody else uses meanwhile.
pub struct Rehearsal {
    pub tree: Tree,
    test: Launch,
    /// `None` unless the suite has the test's output compared with a reference.
    comparing: Option<Comparing>,
    _lock: File,
}

/// How a replay judges a test that compares its output. The reference is the output that
/// [`Rehearsal::passes_with_reference`] replayed.
struct Comparing {
    /// The test, as it runs when its output is compared.
    test: Launch,
    keep: OutputCheck,
    compare: OutputCheck,
}

/// Where a program lies while its stand-in is in its place.
fn aside(link: &Link) -> Utf8PathBuf {
    format!("{}.real", link.output).into()
}

/// Lines of shell that set some variables.
fn assignments(values: &[(&str, &str)]) -> String {
    let line = |(name, value): &(&str, &str)| format!("{name}={}\n", shell_line([value]));
    values.iter().map(line).collect()
}

/// The variables in the text of `/proc/PID/environ`.
pub fn variables_in(environ: &[u8]) -> BTreeMap<String, String> {
    let entries = environ.split(|&byte| byte == 0).flat_map(str::from_utf8);
    let pairs = entries.filter_map(|entry| entry.split_once('='));
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

impl Rehearsal {
    pub(super) fn new(
        prepared: &Prepared,
        test: &Test,
        keys: &TestKeys,
        tree: Tree,
        lock: File,
    ) -> Self {
        let plain = prepared.test_launch(&tree, test, keys);
        let reference = tree.output(REFERENCE);
        let mut compared = plain.clone();
        let keep = check_for(
            prepared,
            &tree,
            test,
            &OutputUse::Keep(reference.clone()),
            &mut compared,
        );
        let compare = check_for(
            prepared,
            &tree,
            test,
            &OutputUse::Compare(reference),
            &mut plain.clone(),
        );
        Self {
            comparing: keep.zip(compare).map(|(keep, compare)| Comparing {
                test: compared,
                keep,
                compare,
            }),
            test: plain,
            tree,
            _lock: lock,
        }
    }

    /// The record of a step that stands for having stand-ins in the tree. While it is begun and not
    /// finished, the tree counts as spoiled and is built anew before its next use.
    fn step(&self) -> Utf8PathBuf {
        self.tree.record("stand-ins")
    }

    /// Runs the test with a script in the place of each program.
    fn run_with(
        &self,
        test: &Launch,
        programs: &[&Link],
        script: impl Fn(usize) -> String,
    ) -> Result<Report> {
        BuildStep::begin(&self.step())?;
        for (number, link) in programs.iter().enumerate() {
            rename(&link.output, &aside(link))?;
            let program = assignments(&[("program", aside(link).as_str())]);
            write_program(
                &link.output,
                &format!("#!/bin/sh\n{program}{}", script(number)),
            )?;
        }
        let report = run_one(test)?;
        for link in programs {
            rename(&aside(link), &link.output)?;
        }
        Ok(report)
    }

    /// Runs the test. Gives the last of the recorded programs that fails, or else the last that runs.
    pub fn last_invocation(&self, recorded: &Recording) -> Result<Option<Invocation>> {
        let notes = scratch_folder(&self.tree.output(""))?;
        // A program that the build wrote outside its tree, or through a link, is not ours to move.
        let is_ours = |link: &&Link| {
            let program = &link.output;
            program.starts_with(&self.tree.folder)
                && program.is_file()
                && program
                    .canonicalize_utf8()
                    .is_ok_and(|real| real == *program)
        };
        let mut programs: Vec<&Link> = recorded.programs().filter(is_ours).collect();
        programs.sort_by_key(|link| &link.output);
        programs.dedup_by_key(|link| &link.output);
        let watch = Watch::begin(&self.tree.files())?;
        let report = self.run_with(&self.test, &programs, |number| {
            assignments(&[
                ("notes", notes.path().as_str()),
                ("number", &number.to_string()),
            ]) + NOTING
        })?;
        let accesses = watch.end();
        // The real programs are back in place, so the tree is fit for use again.
        remove(&self.step().with_extension("busy"))?;

        let Some(note) = entries(notes.path())?.pop() else {
            return Ok(None);
        };
        let words =
            String::from_utf8_lossy(&fs::read(note.join("words")).unwrap_or_default()).into_owned();
        let mut words = words.split_terminator('\0');
        let number = words.next().and_then(|number| number.parse::<usize>().ok());
        let Some(link) = number.and_then(|number| programs.get(number)) else {
            return Ok(None);
        };
        let Some(folder) = words.next() else {
            return Ok(None);
        };
        Ok(Some(Invocation {
            link: Link::clone(link),
            folder: folder.into(),
            arguments: words.map(String::from).collect(),
            variables: variables_in(&read_if_there(&note.join("variables"))?.unwrap_or_default()),
            stdin: read_if_there(&note.join("stdin"))?.unwrap_or_default(),
            has_failed: note.file_name().is_some_and(|name| name.starts_with('1')),
            test_has_failed: !report.succeeded() || self.comparing.is_some(),
            accesses,
        }))
    }

    /// Whether the test passes if its program succeeds, and its output is the files in a folder. The tree
    /// is built anew before it is next used, since it then holds output that its build never made.
    pub fn passes_with(&self, invocation: &Invocation, replayed: &Utf8Path) -> Result<bool> {
        let check = self.comparing.as_ref().map(|comparing| &comparing.compare);
        self.replay(invocation, replayed, check)
    }

    /// The same, where that output is also to become the reference of a test that compares its output.
    pub fn passes_with_reference(
        &self,
        invocation: &Invocation,
        replayed: &Utf8Path,
    ) -> Result<bool> {
        let reference = self.tree.output(REFERENCE);
        remove(&reference)?;
        create_folder(&reference)?;
        let check = self.comparing.as_ref().map(|comparing| &comparing.keep);
        self.replay(invocation, replayed, check)
    }

    fn replay(
        &self,
        invocation: &Invocation,
        replayed: &Utf8Path,
        check: Option<&OutputCheck>,
    ) -> Result<bool> {
        let values = assignments(&[
            ("arguments", &invocation.arguments.join(" ")),
            ("replayed", replayed.as_str()),
            ("stdout", STDOUT_FILE),
            ("stderr", STDERR_FILE),
        ]);
        let test = self
            .comparing
            .as_ref()
            .map_or(&self.test, |comparing| &comparing.test);
        if let Some(printed) = check.and_then(|check| check.stdout.as_ref()) {
            remove(printed)?;
        }
        let mut report = self.run_with(test, &[&invocation.link], |_| {
            format!("{values}{REPLAYING}")
        })?;
        if let Some(check) = check {
            examine(check, test, &mut report);
        }
        Ok(report.succeeded() && report.mismatch.is_none())
    }
}
