//! How a header differs between two installs, and which of its changes fit a failure.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::model::text::pattern;

/// A longer diff is cut off.
const MOST_LINES: usize = 200;

pub(super) struct HeaderChange {
    pub header: String,
    /// The hunks of a unified diff.
    hunks: Vec<String>,
}

impl HeaderChange {
    /// A header that one of the prefixes lacks counts as empty there.
    pub fn between(header: &str, before: &Utf8Path, after: &Utf8Path) -> Self {
        let [before, after] = [before, after].map(|prefix| {
            String::from_utf8_lossy(&fs::read(prefix.join("include").join(header)).unwrap_or_default())
                .into_owned()
        });
        let diff = similar::TextDiff::from_lines(&before, &after);
        let hunks = diff.unified_diff().context_radius(1).iter_hunks().map(|hunk| hunk.to_string()).collect();
        Self { header: header.to_string(), hunks }
    }
}

fn changed_lines(hunk: &str) -> impl Iterator<Item = &str> {
    hunk.lines().filter(|line| line.starts_with(['-', '+']))
}

/// What is known of a failure that may point at a change.
pub(super) struct Clues<'c> {
    /// The names that the error quotes.
    names: Vec<String>,
    /// The headers that were read after the change.
    read: &'c [Utf8PathBuf],
}

impl<'c> Clues<'c> {
    pub fn new(signature: &str, read: &'c [Utf8PathBuf]) -> Self {
        let quoted = pattern(r"'(\w+)'");
        Self { names: quoted.captures_iter(signature).map(|found| found[1].to_string()).collect(), read }
    }

    /// The headers that a hunk stops including, and that nothing else brings in.
    fn lost_in(&self, hunk: &str) -> Vec<String> {
        let removed = pattern(r#"(?m)^-\s*#\s*include\s*[<"]([^>"]+)"#);
        let is_lost =
            |name: &String| !self.read.is_empty() && !self.read.iter().any(|path| path.ends_with(name));
        removed.captures_iter(hunk).map(|found| found[1].to_string()).filter(is_lost).collect()
    }

    pub fn lost_includes(&self, change: &HeaderChange) -> Vec<String> {
        let is_named = change.hunks.iter().any(|hunk| self.weight_of_names(hunk) > 0);
        let hunks = change.hunks.iter().filter(|_| !is_named);
        hunks.flat_map(|hunk| self.lost_in(hunk)).unique().collect()
    }

    /// The first name that an error quotes is its subject, so it weighs most.
    fn weight_of_names(&self, hunk: &str) -> usize {
        let is_changed = |name: &String| {
            let count = |mark: char| {
                let lines = changed_lines(hunk).filter(|line| line.starts_with(mark));
                let words = |line: &str| {
                    line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
                };
                lines
                    .filter(|line| words(line))
                    .map(|line| line[1..].split_whitespace().join(""))
                    .collect_vec()
            };
            count('-') != count('+')
        };
        self.names.iter().position(is_changed).map_or(0, |at| 1 + self.names.len() - at)
    }

    fn weight_of(&self, hunk: &str) -> usize {
        self.weight_of_names(hunk).max(usize::from(!self.lost_in(hunk).is_empty()))
    }

    /// Zero if no change of the header fits the failure.
    pub fn weight(&self, change: &HeaderChange) -> usize {
        change.hunks.iter().map(|hunk| self.weight_of(hunk)).max().unwrap_or(0)
    }

    /// A unified diff of the hunks that fit the failure best, or of all if none does.
    pub fn excerpt(&self, changes: &[HeaderChange]) -> String {
        let mut text = String::new();
        for change in changes {
            let best = self.weight(change);
            text += &format!("--- a/{0}\n+++ b/{0}\n", change.header);
            text.extend(change.hunks.iter().filter(|hunk| self.weight_of(hunk) == best).map(String::as_str));
        }
        text.lines().take(MOST_LINES).map(|line| format!("{line}\n")).collect()
    }
}
