//! pytest's console. Passes are named only with `-v` or `-rA`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::console::Console;
use super::{DIED, FAILED, Record, Said};
use crate::model::Capture;
use crate::model::text::pattern;

const WORDS: &str = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS";
/// A parameter's id may hold spaces, `::` and ` - `.
const ID: &str = r"[^\s:]+\.py(?:::[^\s\[]+(?:\[.*?\])?)?";
/// The failures' own sections are kept up to this many bytes in all.
const MOST_KEPT: usize = 64 << 20;

static VERBOSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^({ID}) (?:<- \S+ )?({WORDS}|Fatal Python error|Memory access fault)(?:[\s:]|$)"
    ))
});
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^(\[gw\d+\] \[ *\d+%\] )?({WORDS}) ({ID})(?: - (.*))?\s*$"
    ))
});
/// With `-s` or live logging, a test's own output comes between its id and its result.
static BEGUN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^({ID})(?: (.*))?$")));
static ENDED: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"({WORDS})(?: \(.*\))?(?: +\[ *\d+%\])?\s*$")));
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^_+ (?:ERROR (?:at \w+ of|collecting) )?(\S.*?) _+$"));

#[derive(Default)]
pub struct Reader {
    verbose: bool,
    /// The latest pass, which an error in its teardown may still undo.
    passed: Option<(String, Said)>,
    failed: Vec<(String, Said)>,
    /// By the heading that pytest gives a test.
    sections: HashMap<String, Capture>,
    section: Option<String>,
    kept: usize,
    /// The test whose result has yet to come, with what it has printed.
    running: Option<(String, Capture)>,
    /// Whether the tests have ended. The sections after them list ids too.
    is_summing_up: bool,
}

fn heading(id: &str) -> String {
    let (path, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    path.split_once("::").map_or(id.to_string(), |(_, name)| {
        name.replace("::", ".") + parameters
    })
}

impl Reader {
    /// Takes a line that may begin a test that prints, be its output, or end it. Says whether it did.
    fn follow_printing_test(&mut self, line: &str, records: &mut Vec<Record>) -> bool {
        let mut output = line;
        if let Some(found) = line
            .contains(".py::")
            .then(|| BEGUN.captures(line))
            .flatten()
            .filter(|_| !self.is_summing_up)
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
            "FAILED" | "ERROR" => FAILED,
            _ => DIED,
        };
        let earlier = self.passed.take().filter(|(earlier, _)| earlier != id);
        records.extend(earlier.map(|(id, said)| Record::new(id, said, None, Capture::default())));
        if let Said::Failed(_) = said {
            let log = self.sections.entry(heading(id)).or_default();
            log.push_line(message);
            self.failed.push((id.to_string(), said));
            self.section = (said == DIED).then(|| heading(id));
        } else {
            self.passed = Some((id.to_string(), said));
        }
    }
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool {
        let names_file = line.contains(".py");
        if let Some(found) = names_file.then(|| VERBOSE.captures(line)).flatten() {
            self.verbose = true;
            self.result(
                &found[1],
                &found[2],
                if found[2].len() > 7 { line } else { "" },
                records,
            );
        } else if let Some(found) = names_file.then(|| SUMMARY.captures(line)).flatten() {
            let live = found.get(1).is_some();
            self.verbose |= live;
            if live || !self.verbose || matches!(&found[2], "FAILED" | "ERROR") {
                self.result(
                    &found[3],
                    &found[2],
                    found.get(4).map_or("", |text| text.as_str()),
                    records,
                );
            }
        } else if line.starts_with("==") {
            self.section = None;
            if line.contains(" test session starts ") {
                self.end(records);
                return true;
            }
            // A test may print rules too, but they have no title.
            if line.ends_with("==") && line.contains(char::is_alphabetic) {
                self.is_summing_up = true;
                self.running = None;
            }
            return false;
        } else if self.follow_printing_test(line, records) {
            return self.verbose;
        } else {
            if let Some(found) = line
                .starts_with('_')
                .then(|| SECTION.captures(line))
                .flatten()
            {
                self.section = Some(found[1].to_string());
            } else if let Some(section) = self.section.clone().filter(|_| self.kept < MOST_KEPT) {
                self.kept += line.len();
                self.sections.entry(section).or_default().push_line(line);
            }
            return false;
        }
        true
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
        records.extend(passed.map(|(id, said)| Record::new(id, said, None, Capture::default())));
        let mut told = std::collections::HashSet::new();
        for (id, said) in failed.into_iter().filter(|(id, _)| told.insert(id.clone())) {
            let log = sections.remove(&heading(&id)).unwrap_or_default();
            records.push(Record::new(id, said, None, log));
        }
    }
}
