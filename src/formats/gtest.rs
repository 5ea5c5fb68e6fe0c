//! GoogleTest's console. A test that began and never ended has crashed.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::console::{Console, Line, cued};
use super::record::{DIED, FAILED, Record};
use super::totals::Totals;
use crate::model::text::pattern;
use crate::model::{Capture, Said};

static MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\[( RUN      |       OK |  FAILED  |  SKIPPED | DISABLED )\] ([^\s,]+\.[^\s,]+)(?:.*\((\d+) ms\))?",
    )
});

static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\[(={10}|  FAILED  )\] (\d+) tests?(?: from .* ran\.|, listed below)")
});

#[derive(Default)]
pub struct Reader {
    /// Whether the tests of a program have ended, and the next program has not begun.
    is_summing_up: bool,
    running: Option<(String, Capture)>,
    /// The tests that have failed so far. The closing summary names them again, which is no second failure.
    failed: HashSet<String>,
    /// What was printed since the last result, for programs that do not announce a test.
    unannounced: Capture,
}

impl Console for Reader {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> Line {
        // A test may run another program of GoogleTest's, whose totals are then only its output.
        if self.running.is_none()
            && let Some(found) = cued(" test", &TOTAL, line)
        {
            self.is_summing_up = true;
            self.unannounced = Capture::default();
            let number = found[2].parse().unwrap_or(0);
            return Line::Closing(match found[1].trim() {
                "FAILED" => Totals {
                    failed: number,
                    ..Totals::default()
                },
                _ => Totals {
                    tests: number,
                    ..Totals::default()
                },
            });
        }
        let Some(found) = cued("] ", &MARK, line) else {
            match &mut self.running {
                Some((_, log)) => log.push_line(line),
                None => self.unannounced.push_line(line),
            }
            if line.starts_with("[----------]") || line.starts_with("[==========]") {
                self.unannounced = Capture::default();
            }
            return Line::Unknown;
        };
        let unannounced = std::mem::take(&mut self.unannounced);
        let name = found[2].to_string();
        let said = match found[1].trim() {
            "RUN" => {
                self.is_summing_up = false;
                self.end(records);
                self.running = Some((name, Capture::default()));
                return Line::InRun;
            }
            "OK" => Said::Pass,
            "FAILED" => FAILED,
            "SKIPPED" => Said::Skip,
            _ => Said::Disabled,
        };
        let running = self.running.take_if(|(running, _)| *running == name);
        let is_first_failure = said == FAILED && self.failed.insert(name.clone());
        if running.is_some() || is_first_failure || said == Said::Disabled {
            let seconds = found
                .get(3)
                .and_then(|ms| ms.as_str().parse::<f64>().ok())
                .map(|ms| ms / 1000.0);
            records.push(Record::new(
                name,
                said,
                seconds,
                running.map_or(unannounced, |(_, log)| log),
            ));
        }
        if self.is_summing_up {
            Line::closing()
        } else {
            Line::InRun
        }
    }

    fn end(&mut self, records: &mut Vec<Record>) {
        records.extend(
            self.running
                .take()
                .map(|(name, log)| Record::new(name, DIED, None, log)),
        );
    }
}
