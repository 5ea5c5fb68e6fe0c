//! lit's console and its JSON. Only the result code counts, whatever the test or a banner prints.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::console::{Console, Line, cued};
use super::record::{FAILED, LARGEST_ELEMENT, Record, Sink, TIMED_OUT};
use super::totals::Totals;
use crate::model::text::pattern;
use crate::model::{Capture, Ending, Said};

static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^([A-Z]{4,11}): (.+? :: .+) \(\d+ of \d+(?:, \d+ of \d+ attempts)?\)\s*$")
});
static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^ *(Total Discovered Tests|Failed|Timed Out|Unresolved|Unexpectedly Passed) *: +(\d+)(?: \([\d.]+%\))?\s*$",
    )
});
static EXIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^Exit Code: (-?\d+)"));

/// How a test failed, by the exit code in lit's output for it.
pub fn failure(output: &str) -> Said {
    let exit = EXIT
        .captures(output)
        .and_then(|found| found[1].parse::<i32>().ok());
    match exit {
        _ if output.contains("\nTimeout: Reached timeout of") => TIMED_OUT,
        Some(signal @ -64..0) => Said::Failed(Ending::Signal(-signal)),
        Some(126 | 127) => Said::Error,
        code => Said::Failed(Ending::Exit(code.unwrap_or(1))),
    }
}

/// A line of a test's output, without the mark that lit puts before it.
pub fn unquoted(line: &str) -> &str {
    line.strip_prefix("# | ").unwrap_or(line)
}

/// Adds the records of one result, whose `code` is lit's word for it. A flaky pass is a failure and a pass.
fn push(test: &str, code: &str, seconds: Option<f64>, log: Capture, records: &mut Vec<Record>) {
    let mut record = Record::new(test, FAILED, seconds, log);
    record.said = match code {
        "PASS" | "FIXED" => Said::Pass,
        "FLAKYPASS" => {
            records.push(Record {
                log: "failed, then passed when lit tried again".into(),
                ..record.clone()
            });
            Said::Pass
        }
        "XFAIL" | "UNSUPPORTED" | "SKIPPED" | "EXCLUDED" => Said::Skip,
        "TIMEOUT" => TIMED_OUT,
        "XPASS" => {
            record.log.push_str("\npassed, though it is marked XFAIL\n");
            FAILED
        }
        "FAIL" => failure(&record.log),
        _ => Said::Error,
    };
    records.push(record);
}

/// The headings of the closing lists, and the code of the tests in each.
const LISTS: [(&str, &str); 4] = [
    ("Failed Tests (", "FAIL"),
    ("Timed Out Tests (", "TIMEOUT"),
    ("Unresolved Tests (", "UNRESOLVED"),
    ("Unexpectedly Passed Tests (", "XPASS"),
];

struct Finished {
    test: String,
    code: String,
    log: Capture,
}

#[derive(Default)]
pub struct Reader {
    /// The latest result, whose output may still follow.
    latest: Option<Finished>,
    /// The code of the closing list that is being read.
    listing: Option<&'static str>,
    /// The tests that did not pass, which those lists name again.
    reported: HashSet<String>,
    is_summing_up: bool,
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> Line {
        if let Some(found) = cued(" :: ", &RESULT, line) {
            self.is_summing_up = false;
            self.end(records);
            if &found[1] != "PASS" {
                self.reported.insert(found[2].to_string());
            }
            self.latest = Some(Finished {
                test: found[2].to_string(),
                code: found[1].to_string(),
                log: Capture::default(),
            });
            return Line::InRun;
        }
        if let Some(code) = self.listing
            && line.contains(" :: ")
        {
            if self.reported.insert(line.trim().to_string()) {
                push(line.trim(), code, None, Capture::default(), records);
            }
            return Line::closing();
        }
        self.is_summing_up |= self.latest.is_none() && line.contains("Total Discovered Tests: ");
        if self.is_summing_up
            && let Some(found) = cued(":", &TOTAL, line)
        {
            let number = found[2].parse().unwrap_or(0);
            return Line::Closing(match &found[1] {
                "Total Discovered Tests" => Totals {
                    tests: number,
                    ..Totals::default()
                },
                _ => Totals {
                    failed: number,
                    ..Totals::default()
                },
            });
        }
        if line.starts_with("Testing Time: ") {
            self.is_summing_up = true;
            self.end(records);
            return Line::closing();
        }
        self.listing = LISTS
            .iter()
            .find(|(heading, _)| line.starts_with(heading))
            .map(|(_, code)| *code);
        if line.trim_end() == "********************" {
            self.end(records);
        } else if let Some(Finished { log, .. }) = &mut self.latest {
            log.push_line(unquoted(line));
        }
        Line::Unknown
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        if let Some(Finished { test, code, log }) = self.latest.take() {
            push(&test, &code, None, log, records);
        }
    }
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    code: String,
    elapsed: Option<f64>,
    #[serde(default)]
    output: String,
}

/// Visits the whole object, and then its `tests` one at a time.
struct Stream<'a> {
    sink: Sink<'a>,
    bytes_left: &'a Cell<u64>,
}

/// An input that ends once it has no bytes left. [`Stream`] grants more after each test, so this limits
/// the size of one test and not that of the file.
struct Rationed<'a, R> {
    input: R,
    bytes_left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self
            .input
            .by_ref()
            .take(self.bytes_left.get())
            .read(buffer)?;
        self.bytes_left.update(|left| left - length as u64);
        Ok(length)
    }
}

impl<'de> DeserializeSeed<'de> for Stream<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Stream<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("lit's list of tests")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "tests" => map.next_value_seed(Stream {
                    sink: &mut *self.sink,
                    bytes_left: self.bytes_left,
                })?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(entry) = entries.next_element::<Entry>()? {
            self.bytes_left.set(LARGEST_ELEMENT);
            let mut log = Capture::default();
            let mut records = Vec::new();
            entry
                .output
                .lines()
                .for_each(|line| log.push_line(unquoted(line)));
            push(&entry.name, &entry.code, entry.elapsed, log, &mut records);
            records
                .into_iter()
                .try_for_each(&mut *self.sink)
                .map_err(A::Error::custom)?;
        }
        Ok(())
    }
}

pub fn read_json(input: impl BufRead, sink: Sink) -> Result<(), String> {
    let bytes_left = &Cell::new(LARGEST_ELEMENT);
    let rationed = BufReader::new(Rationed { input, bytes_left });
    let mut json = serde_json::Deserializer::from_reader(rationed);
    Stream { sink, bytes_left }
        .deserialize(&mut json)
        .map_err(|error| match bytes_left.get() {
            0 => format!(
                "one of its tests is larger than {} MiB; import lit's console instead",
                LARGEST_ELEMENT >> 20
            ),
            _ => format!("as lit's JSON: {error}"),
        })
}
