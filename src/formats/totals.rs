//! The totals that a file states, held against the results that were read from it.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Said;
use crate::model::text::{count, pattern};

/// Counts of tests. What a file does not state is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub tests: usize,
    /// Those that failed or could not run.
    pub failed: usize,
    /// Those that were skipped or disabled.
    pub skipped: usize,
}

impl Totals {
    pub(super) fn add(&mut self, other: Self) {
        self.tests = self.tests.saturating_add(other.tests);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
    }

    pub(super) fn count(&mut self, said: Said) {
        self.tests += 1;
        match said {
            Said::Pass => {}
            Said::Skip | Said::Disabled => self.skipped += 1,
            Said::Error | Said::Failed(_) => self.failed += 1,
        }
    }
}

/// The sum of the numbers that stand before any of these words, in a line such as "2 failed, 40 passed".
pub fn counted(line: &str, words: &[&str]) -> usize {
    static COUNT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(\d+) ([a-z]+(?: [a-z]+ expected)?)"));
    let wanted = COUNT
        .captures_iter(line)
        .filter(|found| words.contains(&&found[2]));
    let numbers = wanted.filter_map(|found| found[1].parse().ok());
    numbers.fold(0, usize::saturating_add)
}

/// What a file turned out to be.
#[derive(Debug, Default)]
pub struct Reading {
    /// The name of its format. A log may hold the consoles of several frameworks.
    pub format: String,
    pub stated: Totals,
    pub named: Totals,
}

impl Reading {
    /// Refuses a file in which some test must have been taken for a pass wrongly: every test that it counts
    /// was read, and yet not all of its failures, or none of its skips.
    pub(super) fn check(&self) -> Result<(), String> {
        let Self { stated, named, .. } = self;
        if named.tests == 0 || named.tests < stated.tests {
            return Ok(());
        }
        let not_passed = stated.failed.saturating_add(stated.skipped);
        // Retries add results, and so may hide that a test is missing.
        let is_one_each = named.tests == stated.tests;
        let what = if named.failed < stated.failed && (named.failed == 0 || is_one_each) {
            "failures".into()
        } else if stated.skipped > 0 && named.skipped == 0 && named.failed < not_passed {
            count(stated.skipped, "skipped test")
        } else {
            return Ok(());
        };
        Err(format!(
            "its totals count {what} that it does not mark in a known way; import another report of the run"
        ))
    }

    /// How many of the tests that it counts it does not name.
    pub fn unnamed_tests(&self) -> usize {
        self.stated.tests.saturating_sub(self.named.tests)
    }

    /// How many of the failures that it counts it does not name.
    pub fn unnamed_failures(&self) -> usize {
        self.stated.failed.saturating_sub(self.named.failed)
    }
}
