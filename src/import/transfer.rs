//! Moves results between databases, as JSON Lines. Merging is the same in any order.

use std::io::{BufRead, Read};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::text::{pattern, without_bom};
use crate::model::{Attempt, Bisection, Doubts, Error, Finding, Result};
use crate::store::{Filter, Logs, Store, StoredAttempt, StoredBisection, Writer};

/// Format 1 had no axes. A release that knows only that one would drop them without a word.
const FORMAT: u32 = 2;
const LONGEST_LINE: u64 = 64 << 20;
/// The first entry of an export begins within this many bytes, and this many lines.
const HEAD: u64 = 1 << 20;
const MOST_LINES_ABOVE: usize = 100;

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    #[serde(flatten)]
    entry: Entry,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Entry {
    Result(Box<StoredAttempt>),
    Bisection(Box<StoredBisection>),
    Night {
        uid: String,
        suite: String,
        started: Timestamp,
    },
}

/// Whether a line looks like an entry, in whatever order and spacing a tool has left its keys.
fn is_entry(line: &str) -> bool {
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""format"\s*:\s*\d"#));
    static TYPED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""type"\s*:\s*"(?:result|bisection|night)""#));
    without_bom(line).trim_start().starts_with('{')
        && NUMBERED.is_match(line)
        && TYPED.is_match(line)
}

/// Whether a file is an export. Some text may stand above it, such as a login's banner from `ssh`.
pub(super) fn is_export(input: impl BufRead) -> bool {
    let lines = input.take(HEAD).split(b'\n').map_while(|line| line.ok());
    lines
        .take(MOST_LINES_ABOVE)
        .any(|line| is_entry(&String::from_utf8_lossy(&line)))
}

/// Hands over one line at a time. Withdrawn results go too, marked as such.
pub fn export(
    store: &Store,
    filter: &Filter,
    logs: Logs,
    mut write: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    let mut emit = |entry| {
        write(
            serde_json::to_string(&Line {
                format: FORMAT,
                entry,
            })
            .map_err(|error| Error::unfit(error.to_string()))?,
        )
    };
    let filter = filter.with_all_stored();
    store.each(&filter, logs, |attempt| {
        emit(Entry::Result(Box::new(attempt.into())))
    })?;
    let wanted = |suite: &String, time| {
        filter.suite.as_ref().is_none_or(|wanted| wanted == suite)
            && filter.since.is_none_or(|since| time >= since)
    };
    for bisection in store
        .bisections(None)?
        .into_iter()
        .filter(|bisection| wanted(&bisection.suite, bisection.updated))
    {
        emit(Entry::Bisection(Box::new(bisection.into())))?;
    }
    let mut nights = store
        .nights()?
        .into_iter()
        .filter(|night| wanted(&night.suite, night.started));
    nights.try_for_each(|night| {
        emit(Entry::Night {
            uid: night.uid,
            suite: night.suite,
            started: night.started,
        })
    })
}

/// The entry on a line of an export. `place` names the file and the line.
fn parse(text: &str, place: impl Fn() -> String) -> Result<Entry> {
    let line = serde_json::from_str::<Line>(text);
    // A newer format may not parse at all, so its number is then read by itself.
    let format = match &line {
        Ok(line) => Some(line.format.into()),
        Err(_) => serde_json::from_str::<serde_json::Value>(text)
            .ok()
            .and_then(|fields| fields["format"].as_u64()),
    };
    if format.is_some_and(|format| format > FORMAT.into()) {
        let message = format!("{}: this export is from a newer gpubisect", place());
        return Err(Error::input(message).hint("upgrade gpubisect"));
    }
    line.map(|line| line.entry).map_err(|error| {
        Error::input(format!(
            "{}: this is not a line of an export: {error}",
            place()
        ))
        .hint("it may be cut short; export it again")
    })
}

/// A bisection without what holds only in the database that it came from: the ids of attempts, and
/// that the nights there go on with it.
fn adopted(stored: StoredBisection) -> Bisection {
    let mut bisection = Bisection::from(stored);
    bisection
        .findings
        .iter_mut()
        .for_each(Finding::forget_attempts);
    bisection.nightly = false;
    bisection.doubts = Doubts::default();
    bisection
}

/// Reads an export. `add` stores each attempt.
pub(super) fn merge(
    mut input: impl BufRead,
    name: &str,
    writer: &mut Writer,
    mut add: impl FnMut(&mut Writer, Attempt) -> Result<()>,
) -> Result<()> {
    let mut line = String::new();
    let mut has_begun = false;
    for number in 1.. {
        let place = || format!("{name}:{number}");
        line.clear();
        let length = input.by_ref().take(LONGEST_LINE).read_line(&mut line);
        if length.map_err(|error| Error::input(format!("{}: {error}", place())))? == 0 {
            break;
        }
        let text = without_bom(&line).trim();
        // A line that begins as JSON may be an entry that is damaged, so it is never passed over.
        has_begun |= text.starts_with('{');
        if text.is_empty() || !has_begun {
            continue;
        }
        match parse(text, place)? {
            Entry::Result(attempt) => add(writer, (*attempt).into())?,
            Entry::Night {
                uid,
                suite,
                started,
            } => writer.add_night(&uid, &suite, started)?,
            Entry::Bisection(stored) => writer.save(&mut adopted(*stored))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;

    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_exports_are_refused_with_their_place_or_can_be_read_back() {
        let released = include_str!("../../tests/fixtures/format-2/export.jsonl");
        let of_type = |name: &str| {
            let mark = format!(r#""type":"{name}""#);
            released.lines().find(|line| line.contains(&mark)).unwrap()
        };
        let store = Store::open_existing(Utf8Path::new("")).unwrap();
        for line in ["result", "bisection", "night"].map(of_type) {
            for text in fuzz::mutated(line) {
                let add = |writer: &mut Writer, mut attempt| writer.add(&mut attempt).map(drop);
                let merged = store.write(|writer| merge(text.as_bytes(), "e", writer, add));
                assert!(
                    merged
                        .err()
                        .is_none_or(|error| error.message.starts_with("e:")),
                    "{text}"
                );
            }
        }
        export(&store, &Filter::default(), Logs::With, |_| Ok(())).unwrap();
    }
}
