//! CTest's console, plain, verbose or with the output of failures.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::console::{Console, Line, cued, passed_on};
use super::record::{DIED, FAILED, Record, TIMED_OUT};
use super::totals::Totals;
use crate::model::text::pattern;
use crate::model::{Capture, Ending, Said};

static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +Start +(\d+): "));
/// A retry has no `n/m` in front.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^ *(?:\d+/\d+ +)?Test +#(\d+): (.*?) \.+ *(Passed|[A-Za-z ]*\*\*\*.*?)(?: +([\d.]+) sec)?\s*$",
    )
});

/// An entry of the closing list, which may end with the test's labels.
static LISTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*(\d+) - (.+) \((Failed|Timeout|Not Run|SEGFAULT|ILLEGAL|NUMERICAL|INTERRUPT|OTHER_FAULT|Bus error|(?:Subprocess|Child) \w+)\)(?: +\S.*)?\s*$",
    )
});
static TOTALS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*\d+% tests passed(?:, (\d+) tests failed)? out of (\d+)"));
/// In a log whose beginning is missing, output is kept for at most this many tests that were never seen
/// to start.
const MOST_RUNNING: usize = 256;

#[derive(Default)]
pub struct Reader {
    /// The numbers of the tests that did not pass, which the closing list names again.
    reported: HashSet<String>,
    /// The verbose output of the tests that are running, by number.
    running: HashMap<String, Capture>,
    /// The latest result, whose output may still follow.
    latest: Option<Finished>,
}

struct Finished {
    test: String,
    said: Said,
    seconds: Option<f64>,
    log: Capture,
    /// Whether its line broke off inside the pattern that failed it.
    is_unfinished: bool,
    /// What CTest says of the pattern that failed it.
    reason: Option<String>,
}

/// Reads CTest's words for how a test failed. They differ between its console, its closing list and its XML.
pub fn failure(words: &str) -> Said {
    let signal = |number| Said::Failed(Ending::Signal(number));
    match words.to_lowercase().as_str() {
        "timeout" => TIMED_OUT,
        "illegal" => signal(4),
        "subprocess aborted" | "child aborted" => signal(6),
        "bus error" => signal(7),
        "numerical" => signal(8),
        "segfault" => signal(11),
        "interrupt" | "other" | "other_fault" => DIED,
        "subprocess killed" | "subprocess terminated" | "child killed" | "child terminated" => DIED,
        "not run" | "bad_command" => Said::Error,
        _ => FAILED,
    }
}

/// Reads the reason that CTest's XML gives for a test that did not run.
pub fn not_run(reason: &str) -> Said {
    if reason == "Disabled" {
        Said::Disabled
    } else if reason.starts_with("SKIP_") {
        Said::Skip
    } else {
        Said::Error
    }
}

/// Reads the end of a result's line. The pattern that failed a test may follow the word, and hold any text.
fn said(status: &str) -> Said {
    let (cause, word) = status.split_once("***").unwrap_or(("", status));
    if let Some(exception) = word.strip_prefix("Exception:") {
        return match failure(format!("{cause}{exception}").trim()) {
            FAILED => DIED,
            known => known,
        };
    }
    let known = [
        ("Passed", Said::Pass),
        ("Not Run (Disabled)", Said::Disabled),
        ("Not Run", Said::Error),
        ("Skipped", Said::Skip),
        ("Timeout", TIMED_OUT),
    ];
    let found = known.into_iter().find(|(start, _)| word.starts_with(start));
    found.map_or(FAILED, |(_, said)| said)
}

/// `ctest -V` prints "test 7" before it starts that test.
fn is_verbose_heading(line: &str) -> bool {
    line.strip_prefix("test ")
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> Line {
        if let Some(found) = cued("Test ", &RESULT, line) {
            self.end(records);
            let log = self.running.remove(&found[1]).unwrap_or_default();
            if &found[3] != "Passed" {
                self.reported.insert(found[1].to_string());
            }
            let seconds = found
                .get(4)
                .and_then(|seconds| seconds.as_str().parse().ok());
            self.latest = Some(Finished {
                test: found[2].to_string(),
                said: said(&found[3]),
                reason: found[3]
                    .strip_prefix("***Failed ")
                    .map(|reason| reason.trim().to_string()),
                is_unfinished: seconds.is_none() && found[3].contains("Regex=["),
                seconds,
                log,
            });
            return Line::InRun;
        }
        if let Some(found) = cued("Start ", &START, line) {
            self.end(records);
            self.running
                .insert(found[1].to_string(), Capture::default());
            return Line::InRun;
        }
        if let Some(found) = cued(" - ", &LISTED, line)
            && self.latest.is_none()
        {
            if self.reported.insert(found[1].to_string()) {
                records.push(Record::new(
                    &found[2],
                    failure(&found[3]),
                    None,
                    Capture::default(),
                ));
            }
            return Line::closing();
        }
        if let Some(found) = cued("% tests passed", &TOTALS, line) {
            self.end(records);
            let number = |group| {
                found
                    .get(group)
                    .and_then(|digits| digits.as_str().parse().ok())
            };
            return Line::Closing(Totals {
                tests: number(2).unwrap_or(0),
                failed: number(1).unwrap_or(0),
                skipped: 0,
            });
        }
        // A log that was cut short at its front may begin in the middle of a test's output.
        if let Some((number, _)) = passed_on(line)
            && self.latest.is_none()
            && self.running.len() < MOST_RUNNING
        {
            self.running.entry(number.to_string()).or_default();
        }
        let verbose = line
            .split_once(':')
            .and_then(|(number, text)| Some((self.running.get_mut(number)?, text)));
        if let Some((log, text)) = verbose {
            let text = text.strip_prefix(' ').unwrap_or(text);
            // This is the last line of CTest's own preamble, and the test's output follows it.
            if text.starts_with("Test timeout computed") {
                *log = Capture::default();
            } else {
                log.push_line(text);
            }
        } else if line.starts_with("The following tests") {
            self.end(records);
        } else if let Some(latest) = &mut self.latest
            && !is_verbose_heading(line)
        {
            if latest.is_unfinished {
                latest.is_unfinished = !line.starts_with(']');
            } else {
                latest.log.push_line(line);
            }
        }
        Line::Unknown
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        if let Some(latest) = self.latest.take() {
            let mut record = Record::new(latest.test, latest.said, latest.seconds, latest.log);
            if record.log.trim().is_empty()
                && let Some(reason) = latest.reason
            {
                record.log = reason;
            }
            records.push(record);
        }
    }
}
