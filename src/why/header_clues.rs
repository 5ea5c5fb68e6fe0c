//! Which changes of a header fit a build error. That only decides what is tried first, and what is shown
//! where no experiment could tell.

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::header_changes::Change;
use crate::model::text::pattern;
use crate::signature::position_of;

/// An error's notes are looked for in so many lines after it.
const NOTE_LINES: usize = 12;

pub(super) fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
}

fn has_word(line: &str, name: &str) -> bool {
    words(line).any(|word| word == name)
}

/// The names in the code that a compiler quotes below an error: the one that its caret points at, and the macros on
/// that line.
fn names_in_quoted_code(lines: &[&str]) -> Vec<String> {
    let is_macro =
        |word: &&str| word.len() > 3 && word.contains('_') && **word == word.to_uppercase();
    let mut names = Vec::new();
    for (code, marks) in lines
        .iter()
        .tuple_windows()
        .filter(|(_, marks)| marks.trim_matches([' ', '|', '~']) == "^")
    {
        names.extend(
            marks
                .find('^')
                .and_then(|column| words(code.get(column..)?).next()),
        );
        names.extend(words(code).filter(is_macro));
    }
    names
        .into_iter()
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

/// What is known of a failure that may point at a change.
pub(super) struct Clues<'c> {
    /// The names that the error and its notes quote.
    names: Vec<String>,
    /// The error with its notes, which name the files that they point into.
    error: String,
    /// The headers that were read after the change.
    read: &'c [Utf8PathBuf],
}

impl<'c> Clues<'c> {
    pub fn new(signature: &str, log: &str, read: &'c [Utf8PathBuf]) -> Self {
        let from_error = log
            .lines()
            .skip(position_of(signature, log).unwrap_or(usize::MAX))
            .take(NOTE_LINES)
            .collect_vec();
        let notes = from_error
            .iter()
            .copied()
            .filter(|line| line.contains("note:") || line.contains("error:"));
        let error = [signature].into_iter().chain(notes).join("\n");
        let quoted = pattern(r"'(\w+)'")
            .captures_iter(&error)
            .map(|found| found[1].to_string())
            .collect_vec();
        let names = quoted
            .into_iter()
            .chain(names_in_quoted_code(&from_error))
            .unique()
            .collect();
        Self { names, error, read }
    }

    /// The headers that a change stops including, and that nothing else brings in.
    pub fn lost_includes(&self, change: &Change) -> Vec<String> {
        let included = |line: String| {
            let directive = line.strip_prefix('-')?.trim_start().strip_prefix('#')?;
            let rest = directive.trim_start().strip_prefix("include")?;
            Some(rest.split(['<', '>', '"']).nth(1)?.to_string())
        };
        let is_lost = |name: &String| {
            !self.read.is_empty() && !self.read.iter().any(|path| path.ends_with(name))
        };
        change
            .marked_lines()
            .filter_map(included)
            .filter(is_lost)
            .collect()
    }

    /// Zero if nothing about the change fits the failure. The first name that an error quotes is its
    /// subject, so it weighs most.
    pub fn weight_of_change(&self, change: &Change) -> usize {
        if self.names.is_empty() {
            return 0;
        }
        let lines = change.marked_lines().collect_vec();
        let is_changed = |name: &String| lines.iter().any(|line| has_word(line, name));
        match self.names.iter().position(is_changed) {
            Some(position) => 1 + self.names.len() - position,
            None => usize::from(!self.lost_includes(change).is_empty()),
        }
    }

    /// Zero if nothing about the header fits the failure. One that the error points into weighs most.
    pub fn weight_of_header(&self, header: &str, changes: &[Change]) -> usize {
        let weights = changes.iter().map(|change| self.weight_of_change(change));
        let best = weights.max().unwrap_or(0);
        if !self.names.is_empty() && self.error.contains(&format!("{header}:")) {
            return best + self.names.len() + 2;
        }
        best
    }
}
