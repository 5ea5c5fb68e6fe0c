//! Catch2's console, which names only the cases that fail or skip, each between two rules.

use super::console::{Console, Line};
use super::record::{FAILED, Record};
use super::totals::{Totals, counted};
use crate::model::{Capture, Said};

/// This many cases may wait for the summary.
const MOST_WAITING: usize = 1000;

struct Case {
    name: String,
    said: Said,
    log: Capture,
}

#[derive(Default)]
pub struct Reader {
    follows_rule: bool,
    /// A line that came straight after a rule, and so may be a case's name.
    heading: Option<String>,
    case: Option<Case>,
    /// The cases that have ended. Only the summary says whether their failures were expected.
    waiting: Vec<Record>,
}

/// Catch2 draws its rules one short of its console's width, which is 80 by default.
fn is_rule(line: &str, mark: char) -> bool {
    line.len() == 79 && line.chars().all(|c| c == mark)
}

/// Reads a line such as "test cases: 5 | 3 passed | 2 failed".
fn totals(line: &str) -> Option<Totals> {
    let counts = line.strip_prefix("test cases:")?;
    Some(Totals {
        tests: counts.split_whitespace().next()?.parse().ok()?,
        failed: counted(counts, &["failed"]),
        skipped: 0,
    })
}

impl Reader {
    fn end_case(&mut self) {
        if let Some(case) = self.case.take()
            && case.said != Said::Pass
        {
            self.waiting
                .push(Record::new(case.name, case.said, None, case.log));
        }
    }
}

impl Console for Reader {
    /// Only the summary is sure to be Catch2's own, since Catch2 so often runs inside CTest.
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> Line {
        if let Some(totals) = totals(line) {
            self.end_case();
            if totals.failed == 0 {
                self.waiting
                    .iter_mut()
                    .for_each(|record| record.said = Said::Skip);
            }
            self.end(records);
            return Line::Closing(totals);
        }
        if is_rule(line, '.')
            && let Some(name) = self.heading.take()
        {
            // Each section of a case has a heading of its own.
            if self.case.as_ref().is_none_or(|case| case.name != name) {
                self.end_case();
                self.case = Some(Case {
                    name,
                    said: Said::Pass,
                    log: Capture::default(),
                });
            }
        } else if is_rule(line, '=') {
            self.end_case();
        } else if self.follows_rule && self.heading.is_none() {
            self.heading = Some(line.trim().to_string());
        } else if self.heading.is_none()
            && let Some(case) = &mut self.case
        {
            if line.ends_with(": FAILED:") {
                case.said = FAILED;
            } else if line.ends_with(": SKIPPED:") && case.said == Said::Pass {
                case.said = Said::Skip;
            }
            case.log.push_line(line);
        }
        self.follows_rule = is_rule(line, '-');
        if self.waiting.len() > MOST_WAITING {
            records.append(&mut self.waiting);
            return Line::InRun;
        }
        Line::Unknown
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        self.end_case();
        records.append(&mut self.waiting);
    }
}
