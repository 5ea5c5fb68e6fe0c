//! The lines of a CI log as the program printed them, in bounded memory.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::{pattern, without_bom, without_escapes};

/// A longer line is read in pieces.
const LONGEST: u64 = 64 * 1024;

/// What CI services put in front of a line: a job's name, a time, or a worker's number. Each prefix takes
/// exactly one separator with it, so that the columns of a table stay in line.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        // GitHub keeps the byte order mark of each step's log, behind the names of the job and the step.
        r"^(?:[^\t]*\t[^\t]*\t\x{feff}?)?",
        r"(?:\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-]\d\d:?\d\d)?\]? ?)",
        r"(?:\d+(?:\.\d+)?\t)?|^\[\d\d:\d\d:\d\d[\d.]*\] ?|^\d+(?:\.\d+)?\t|^ *From worker \d+:\t",
    ))
});
static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[(\d+)\]\(https?://[^)\s]*\)"));
static STAMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b_bk;[^\x07]*\x07"));

fn clean(line: &str) -> Cow<'_, str> {
    // A carriage return redraws the line, and the last drawing stands.
    let line = line
        .trim_end_matches(['\n', '\r'])
        .rsplit('\r')
        .next()
        .unwrap_or("");
    // Text that was copied from a page has links and no-break spaces.
    if line.contains('\x1b') || line.contains("](http") || line.contains('\u{a0}') {
        let plain = without_escapes(&STAMP.replace_all(line, "")).replace('\u{a0}', " ");
        return without_prefix(&LINK.replace_all(&plain, "$1"))
            .to_string()
            .into();
    }
    without_prefix(line).into()
}

fn without_prefix(line: &str) -> &str {
    let line = without_bom(line);
    // The pattern is slow on a line that has no tab, so it is tried only where it could match.
    let begins_prefix = |first: char| first.is_ascii_digit() || first == '[';
    let may_have_prefix = line.starts_with(begins_prefix) || line.contains('\t');
    let prefix = may_have_prefix.then(|| PREFIX.find(line)).flatten();
    let line = prefix.map_or(line, |prefix| &line[prefix.end()..]);
    line.strip_prefix("##[group]")
        .or(line.strip_prefix("##[error]"))
        .unwrap_or(line)
}

/// Hands over each line, without its line break and without what a CI service added to it.
pub fn each_line(
    mut input: impl BufRead,
    mut take: impl FnMut(&str) -> Result<(), String>,
) -> Result<(), String> {
    let mut bytes = Vec::new();
    loop {
        bytes.clear();
        let length = input.by_ref().take(LONGEST).read_until(b'\n', &mut bytes);
        if length.map_err(|error| error.to_string())? == 0 {
            return Ok(());
        }
        take(&clean(&String::from_utf8_lossy(&bytes)))?;
    }
}
