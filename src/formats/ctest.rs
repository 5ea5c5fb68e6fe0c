//! CTest's console, plain, verbose or with the output of failures.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::console::{Console, cued};
use super::record::{DIED, FAILED, Record, TIMED_OUT};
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
}

/// Reads CTest's word for a result, on its console or in its JUnit.
pub fn said(status: &str) -> Said {
    let has = |word: &str| status.to_lowercase().contains(word);
    if status == "Passed" {
        Said::Pass
    } else if has("disabled") {
        Said::Disabled
    } else if has("***skipped") {
        Said::Skip
    } else if has("not run") {
        Said::Error
    } else if has("timeout") {
        TIMED_OUT
    } else if has("aborted") {
        Said::Failed(Ending::Signal(6))
    } else if has("segfault") {
        Said::Failed(Ending::Signal(11))
    } else if has("***exception") {
        DIED
    } else {
        FAILED
    }
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool {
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
                seconds,
                log,
            });
            return true;
        }
        if let Some(found) = cued("Start ", &START, line) {
            self.end(records);
            self.running
                .insert(found[1].to_string(), Capture::default());
            return true;
        }
        if let Some(found) = cued(" - ", &LISTED, line)
            && self.latest.is_none()
        {
            if self.reported.insert(found[1].to_string()) {
                let is_known = ["Failed", "Timeout", "Not Run", "SEGFAULT"].contains(&&found[3])
                    || found[3].ends_with("aborted");
                let said = if is_known { said(&found[3]) } else { DIED };
                records.push(Record::new(&found[2], said, None, Capture::default()));
            }
            return true;
        }
        // A log that was cut short at its front may begin in the middle of a test's output.
        if let Some((number, _)) = line.split_once(": ")
            && number.parse::<u32>().is_ok()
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
        } else if line.contains("% tests passed") || line.starts_with("The following tests") {
            self.end(records);
        } else if let Some(latest) = &mut self.latest {
            latest.log.push_line(line);
        }
        false
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        if let Some(latest) = self.latest.take() {
            records.push(Record::new(
                latest.test,
                latest.said,
                latest.seconds,
                latest.log,
            ));
        }
    }
}
