//! Catch2's console, which names only the cases that fail, each between two rules.

use super::console::Console;
use super::record::{FAILED, Record};
use crate::model::Capture;

#[derive(Default)]
pub struct Reader {
    follows_rule: bool,
    /// A line that came straight after a rule, and so may be a case's name.
    heading: Option<String>,
    case: Option<(String, Capture)>,
    has_failed: bool,
}

/// Catch2 draws its rules one short of its console's width, which is 80 by default.
fn is_rule(line: &str, mark: char) -> bool {
    line.len() == 79 && line.chars().all(|c| c == mark)
}

impl Console for Reader {
    /// This reader never claims a log as Catch2's, since Catch2 so often runs inside CTest.
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool {
        if is_rule(line, '.')
            && let Some(name) = self.heading.take()
        {
            // Each section of a case has a heading of its own.
            if self.case.as_ref().is_none_or(|(open, _)| *open != name) {
                self.end(records);
                self.case = Some((name, Capture::default()));
            }
        } else if is_rule(line, '=') {
            self.end(records);
        } else if self.follows_rule && self.heading.is_none() {
            self.heading = Some(line.trim().to_string());
        } else if self.heading.is_none()
            && let Some((_, log)) = &mut self.case
        {
            self.has_failed |= line.ends_with(": FAILED:");
            log.push_line(line);
        }
        self.follows_rule = is_rule(line, '-');
        false
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        if let Some((name, log)) = self.case.take()
            && self.has_failed
        {
            records.push(Record::new(name, FAILED, None, log));
        }
        self.has_failed = false;
    }
}
