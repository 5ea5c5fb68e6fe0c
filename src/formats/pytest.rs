//! pytest's console. Passes are named only with `-v` or `-rA`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::console::{Console, Line, cued};
use super::record::{DIED, FAILED, Record};
use super::totals::{Totals, counted};
use crate::model::text::pattern;
use crate::model::{Capture, Said};

const WORDS: &str = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN";
/// Some plugins print how long a test took, after its result.
const DURATION: &str = r"(?: \[[\d.]+s\])?";
/// A parameter's id may hold spaces, `::` and ` - `.
const ID: &str = r"[^\s:]+\.py(?:::[^\s\[]+(?:\[.*?\])?)?";
/// The failures' own sections are kept up to this many bytes in all.
const MOST_KEPT: usize = 64 << 20;

/// This many passes may wait for the end of their session.
const MOST_WAITING: usize = 100_000;

static VERBOSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^({ID}) (?:<- \S+ )?({WORDS}|Fatal Python error|Memory access fault)(?:[\s:]|$)"
    ))
});
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^(\[gw\d+\] \[ *\d+%\] )?({WORDS}|SUBFAIL)(?:ED)?(?: ?[(\[].*?[)\]])* ({ID})(?: - (.*))?\s*$"
    ))
});
/// With `-s` or live logging, a test's own output comes between its id and its result.
static BEGUN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^({ID})(?: (.*))?$")));
static ENDED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"({WORDS}){DURATION}(?: \(.*\))?(?: +\[ *\d+%\])?\s*$"
    ))
});
static TOTALS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:=+ )?\d+ (?:failed|passed|skipped|errors?|x\w+|deselected)\b[\w ,]* in [\d.]+ ?s")
});
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^_+ (?:ERROR (?:at \w+ of|collecting) )?(\S.*?) _+$"));

#[derive(Default)]
pub struct Reader {
    /// Whether pytest has named a result as it came, in which case the closing summary only repeats it.
    verbose: bool,
    /// The passes and the skips, which an error in a teardown or the failure of a subtest may still undo.
    passed: Vec<(String, Said)>,
    failed: Vec<(String, Said)>,
    /// The text of each failure, by the heading that pytest gives its test.
    sections: HashMap<String, Capture>,
    /// The heading of the section that is being read.
    section: Option<String>,
    kept_bytes: usize,
    /// The test whose result has yet to come, with what it has printed.
    running: Option<(String, Capture)>,
    /// Whether the tests have ended. The sections after them list ids too.
    is_summing_up: bool,
}

/// The heading of a test's section: `a.py::TestB::c[1]` has `TestB.c[1]`.
fn heading(id: &str) -> String {
    let (path, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    path.split_once("::").map_or(id.to_string(), |(_, name)| {
        name.replace("::", ".") + parameters
    })
}

/// A test that fails and then has an error in its teardown is counted as both, so these are the fewest
/// tests that the line can mean.
fn totals(line: &str) -> Totals {
    let failed = counted(line, &["failed"]).max(counted(line, &["error", "errors"]));
    let others = counted(line, &["passed", "skipped", "xfailed", "xpassed"]);
    Totals {
        tests: failed.saturating_add(others),
        failed,
        skipped: 0,
    }
}

impl Reader {
    /// Follows a test whose output comes between its id and its result. Says whether the line was one of
    /// those three.
    fn follow_printing_test(&mut self, line: &str, records: &mut Vec<Record>) -> bool {
        let mut output = line;
        if !self.is_summing_up
            && let Some(found) = cued(".py::", &BEGUN, line)
        {
            self.running = Some((found[1].to_string(), Capture::default()));
            output = found.get(2).map_or("", |text| text.as_str());
        }
        let Some((_, log)) = &mut self.running else {
            return false;
        };
        match ENDED.captures(output) {
            Some(found) => {
                self.verbose = true;
                self.end_running(&found[1], records);
            }
            None => log.push_line(output),
        }
        true
    }

    fn end_running(&mut self, word: &str, records: &mut Vec<Record>) {
        if let Some((id, log)) = self.running.take() {
            self.result(&id, word, &log.finish(), records);
        }
    }

    fn result(&mut self, id: &str, word: &str, message: &str, records: &mut Vec<Record>) {
        self.running = None;
        let said = match word {
            "PASSED" | "XPASS" => Said::Pass,
            "SKIPPED" | "XFAIL" => Said::Skip,
            "FAILED" | "ERROR" | "SUBFAIL" => FAILED,
            "RERUN" => {
                let mut log = Capture::default();
                log.push_line("failed, and pytest tried it again");
                return records.push(Record::new(id, FAILED, None, log));
            }
            _ => DIED,
        };
        if self.passed.len() == MOST_WAITING {
            let settled = self.passed.drain(..MOST_WAITING / 2);
            records
                .extend(settled.map(|(id, said)| Record::new(id, said, None, Capture::default())));
        }
        if let Said::Failed(_) = said {
            let log = self.sections.entry(heading(id)).or_default();
            log.push_line(message);
            self.failed.push((id.to_string(), said));
            self.section = (said == DIED).then(|| heading(id));
        } else {
            self.passed.push((id.to_string(), said));
        }
    }
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> Line {
        if let Some(found) = cued(".py", &VERBOSE, line) {
            self.verbose = true;
            // Where a crash stands in place of the result, its line is all that is known of the failure.
            let is_crash = !WORDS.split('|').any(|word| word == &found[2]);
            let message = if is_crash { line } else { "" };
            self.result(&found[1], &found[2], message, records);
        } else if let Some(found) = cued(".py", &SUMMARY, line) {
            // pytest-xdist prints each result in this form as it comes, after its worker.
            let is_live = found.get(1).is_some();
            self.verbose |= is_live;
            if is_live || !self.verbose || matches!(&found[2], "FAILED" | "ERROR" | "SUBFAIL") {
                self.result(
                    &found[3],
                    &found[2],
                    found.get(4).map_or("", |text| text.as_str()),
                    records,
                );
            }
        } else if cued(" in ", &TOTALS, line).is_some() {
            self.running = None;
            self.end(records);
            return Line::Closing(totals(line));
        } else if line.starts_with("==") {
            self.section = None;
            if line.contains(" test session starts ") {
                self.end(records);
                return Line::InRun;
            }
            // A test may print rules too, but they have no title.
            if line.ends_with("==") && line.contains(char::is_alphabetic) {
                self.is_summing_up = true;
                self.running = None;
            }
            return Line::Unknown;
        } else if self.follow_printing_test(line, records) {
            return if self.verbose {
                Line::InRun
            } else {
                Line::Unknown
            };
        } else {
            if line.starts_with('_')
                && let Some(found) = SECTION.captures(line)
            {
                self.section = Some(found[1].to_string());
            } else if self.kept_bytes < MOST_KEPT
                && let Some(section) = self.section.clone()
            {
                self.kept_bytes += line.len();
                self.sections.entry(section).or_default().push_line(line);
            }
            return Line::Unknown;
        }
        Line::InRun
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        let has_printed = self
            .running
            .as_ref()
            .is_some_and(|(_, log)| !log.clone().finish().trim().is_empty());
        if self.verbose || has_printed {
            self.end_running("", records);
        }
        let Self {
            passed,
            failed,
            mut sections,
            ..
        } = std::mem::take(self);
        let has_failed: HashSet<&String> = failed.iter().map(|(id, _)| id).collect();
        let passed = passed
            .into_iter()
            .filter(|(id, _)| !has_failed.contains(id));
        records.extend(passed.map(|(id, said)| Record::new(id, said, None, Capture::default())));
        let mut reported = HashSet::new();
        for (id, said) in failed
            .into_iter()
            .filter(|(id, _)| reported.insert(id.clone()))
        {
            let log = sections.remove(&heading(&id)).unwrap_or_default();
            records.push(Record::new(id, said, None, log));
        }
    }
}
