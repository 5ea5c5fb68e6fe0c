//! lit's console and its JSON. Only the result code counts, whatever the test or a banner prints.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::console::Console;
use super::{FAILED, LARGEST_ELEMENT, Record, Said, Sink, TIMED_OUT};
use crate::model::text::pattern;
use crate::model::{Capture, Ending};

static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^([A-Z]{4,11}): (.+? :: .+) \(\d+ of \d+(?:, \d+ of \d+ attempts)?\)\s*$")
});
static EXIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^Exit Code: (-?\d+)"));

/// The records of one result. A flaky pass is a failure and a pass.
fn push(test: &str, code: &str, seconds: Option<f64>, log: Capture, records: &mut Vec<Record>) {
    let mut record = Record::new(test, FAILED, seconds, log);
    let exit = EXIT
        .captures(&record.log)
        .and_then(|found| found[1].parse::<i32>().ok());
    record.said = match (code, exit) {
        ("PASS" | "FIXED", _) => Said::Pass,
        ("FLAKYPASS", _) => {
            records.push(Record {
                log: "failed, then passed when lit tried again".into(),
                ..record.clone()
            });
            Said::Pass
        }
        ("XFAIL" | "UNSUPPORTED" | "SKIPPED" | "EXCLUDED", _) => Said::Skip,
        ("TIMEOUT", _) => TIMED_OUT,
        ("XPASS", _) => {
            record.log.push_str("\npassed, though it is marked XFAIL\n");
            FAILED
        }
        ("FAIL", Some(signal @ -64..0)) => Said::Failed(Ending::Signal(-signal)),
        ("FAIL", Some(126 | 127)) => Said::Error,
        ("FAIL", code) => Said::Failed(Ending::Exit(code.unwrap_or(1))),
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

#[derive(Default)]
pub struct Reader {
    latest: Option<(String, String, Capture)>,
    /// The code of the closing list that is being read.
    listing: Option<&'static str>,
    /// The tests that did not pass, which those lists name again.
    told: HashSet<String>,
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool {
        if let Some(found) = line
            .contains(" :: ")
            .then(|| RESULT.captures(line))
            .flatten()
        {
            self.end(records);
            if &found[1] != "PASS" {
                self.told.insert(found[2].to_string());
            }
            self.latest = Some((
                found[2].to_string(),
                found[1].to_string(),
                Capture::default(),
            ));
            return true;
        }
        if let Some(code) = self.listing.filter(|_| line.contains(" :: ")) {
            if self.told.insert(line.trim().to_string()) {
                push(line.trim(), code, None, Capture::default(), records);
            }
            return true;
        }
        self.listing = LISTS
            .iter()
            .find(|(heading, _)| line.starts_with(heading))
            .map(|(_, code)| *code);
        if line.trim_end() == "********************" || line.starts_with("Testing Time:") {
            self.end(records);
        } else if let Some((_, _, log)) = &mut self.latest {
            log.push_line(line.strip_prefix("# | ").unwrap_or(line));
        }
        false
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        if let Some((test, code, log)) = self.latest.take() {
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
struct Stream<'a>(Sink<'a>, &'a Cell<u64>);

/// Ends once more has been read than the cell allows. Each test refills the cell.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.by_ref().take(self.1.get()).read(buffer)?;
        self.1.update(|left| left - length as u64);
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
                "tests" => map.next_value_seed(Stream(&mut *self.0, self.1))?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(entry) = entries.next_element::<Entry>()? {
            self.1.set(LARGEST_ELEMENT);
            let (mut log, mut records) = (Capture::default(), Vec::new());
            entry
                .output
                .lines()
                .for_each(|line| log.push_line(line.strip_prefix("# | ").unwrap_or(line)));
            push(&entry.name, &entry.code, entry.elapsed, log, &mut records);
            records
                .into_iter()
                .try_for_each(&mut *self.0)
                .map_err(A::Error::custom)?;
        }
        Ok(())
    }
}

pub fn read_json(input: impl BufRead, sink: Sink) -> Result<(), String> {
    let left = Cell::new(LARGEST_ELEMENT);
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(Rationed(input, &left)));
    Stream(sink, &left)
        .deserialize(&mut json)
        .map_err(|error| match left.get() {
            0 => format!(
                "one of its tests is larger than {} MiB; import lit's console instead",
                LARGEST_ELEMENT >> 20
            ),
            _ => format!("as lit's JSON: {error}"),
        })
}
