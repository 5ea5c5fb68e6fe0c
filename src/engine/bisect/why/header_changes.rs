//! How a header differs between two installs, and which of its changes fit a failure.

use regex::Regex;
use std::fs;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use similar::{Algorithm, DiffTag};

use crate::model::text::pattern;
use crate::signature::position_of;

/// A longer diff is cut off.
const MOST_LINES: usize = 200;
/// An error's notes are looked for in so many lines after it.
const NOTE_LINES: usize = 12;

/// A run of lines that differ in more than their spacing and their comments.
struct Hunk {
    /// Where it begins in the older header and in the newer, from 1.
    starts: [usize; 2],
    removed: Vec<String>,
    added: Vec<String>,
}

pub(super) struct HeaderChange {
    pub header: String,
    hunks: Vec<Hunk>,
}

/// Every line keeps its number.
fn without_comments(code: &str) -> String {
    static COMMENT_OR_STRING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)/\*.*?\*/|//[^\n]*|"[^"\n]*""#));
    let replace = |found: &regex::Captures| match &found[0] {
        string if string.starts_with('"') => string.to_string(),
        comment => "\n".repeat(comment.matches('\n').count()),
    };
    COMMENT_OR_STRING.replace_all(code, replace).into_owned()
}

impl HeaderChange {
    /// A header that one of the prefixes lacks counts as empty there.
    pub fn between(header: &str, before: &Utf8Path, after: &Utf8Path) -> Self {
        let [before, after] = [before, after].map(|prefix| {
            let bytes = fs::read(prefix.join("include").join(header)).unwrap_or_default();
            without_comments(&String::from_utf8_lossy(&bytes))
                .lines()
                .map(|line| line.trim_end().to_string())
                .collect_vec()
        });
        let squeezed =
            |lines: &[String]| lines.iter().map(|line| line.split_whitespace().join("")).collect_vec();
        let operations =
            similar::capture_diff_slices(Algorithm::Patience, &squeezed(&before), &squeezed(&after));
        let hunk = |operation: &similar::DiffOp| {
            let (tag, old, new) = operation.as_tag_tuple();
            let hunk = Hunk {
                starts: [old.start + 1, new.start + 1],
                removed: before[old].to_vec(),
                added: after[new].to_vec(),
            };
            let is_reflowed = squeezed(&hunk.removed).concat() == squeezed(&hunk.added).concat();
            (tag != DiffTag::Equal && !is_reflowed).then_some(hunk)
        };
        Self { header: header.to_string(), hunks: operations.iter().filter_map(hunk).collect() }
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
}

fn has_word(line: &str, name: &str) -> bool {
    words(line).any(|word| word == name)
}

/// In the code that a compiler quotes: the name that its caret points at, and the macros beside that.
fn names_in_quoted_code(lines: &[&str]) -> Vec<String> {
    let is_macro = |word: &&str| word.len() > 3 && word.contains('_') && **word == word.to_uppercase();
    let mut names = Vec::new();
    for (code, marks) in
        lines.iter().tuple_windows().filter(|(_, marks)| marks.trim_matches([' ', '|', '~']) == "^")
    {
        names.extend(marks.find('^').and_then(|column| words(code.get(column..)?).next()));
        names.extend(words(code).filter(is_macro));
    }
    names.into_iter().filter(|name| !name.is_empty()).map(String::from).collect()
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
        let notes =
            from_error.iter().copied().filter(|line| line.contains("note:") || line.contains("error:"));
        let error = [signature].into_iter().chain(notes).join("\n");
        let quoted =
            pattern(r"'(\w+)'").captures_iter(&error).map(|found| found[1].to_string()).collect_vec();
        let names = quoted.into_iter().chain(names_in_quoted_code(&from_error)).unique().collect();
        Self { names, error, read }
    }

    /// The headers that a hunk stops including, and that nothing else brings in.
    fn lost_in(&self, hunk: &Hunk) -> Vec<String> {
        let included = |line: &String| {
            let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
            Some(rest.split(['<', '>', '"']).nth(1)?.to_string())
        };
        let is_lost =
            |name: &String| !self.read.is_empty() && !self.read.iter().any(|path| path.ends_with(name));
        hunk.removed.iter().filter_map(included).filter(is_lost).collect()
    }

    pub fn lost_includes(&self, change: &HeaderChange) -> Vec<String> {
        let is_named = change.hunks.iter().any(|hunk| self.weight_of_names(hunk) > 0);
        let hunks = change.hunks.iter().filter(|_| !is_named);
        hunks.flat_map(|hunk| self.lost_in(hunk)).unique().collect()
    }

    /// The first name that an error quotes is its subject, so it weighs most.
    fn weight_of_names(&self, hunk: &Hunk) -> usize {
        let is_changed =
            |name: &String| hunk.removed.iter().chain(&hunk.added).any(|line| has_word(line, name));
        self.names.iter().position(is_changed).map_or(0, |at| 1 + self.names.len() - at)
    }

    fn weight_of(&self, hunk: &Hunk) -> usize {
        self.weight_of_names(hunk).max(usize::from(!self.lost_in(hunk).is_empty()))
    }

    fn weight_of_best_hunk(&self, change: &HeaderChange) -> usize {
        change.hunks.iter().map(|hunk| self.weight_of(hunk)).max().unwrap_or(0)
    }

    /// Zero if nothing about the header fits the failure.
    pub fn weight(&self, change: &HeaderChange) -> usize {
        if self.error.is_empty() || self.names.is_empty() {
            return 0;
        }
        let is_pointed_at = self.error.contains(&format!("{}:", change.header));
        self.weight_of_best_hunk(change) + if is_pointed_at { self.names.len() + 2 } else { 0 }
    }

    /// A unified diff of the lines that fit the failure best, or of all that differ if none does.
    pub fn excerpt(&self, changes: &[HeaderChange]) -> String {
        let mut lines = Vec::new();
        for change in changes {
            let best = self.weight_of_best_hunk(change);
            let name = self.names.get((self.names.len() + 1).wrapping_sub(best)).filter(|_| best > 1);
            lines.extend([format!("--- a/{}", change.header), format!("+++ b/{}", change.header)]);
            for hunk in change.hunks.iter().filter(|hunk| self.weight_of(hunk) == best) {
                lines.push(format!("@@ -{} +{} @@", hunk.starts[0], hunk.starts[1]));
                for (mark, side) in [('-', &hunk.removed), ('+', &hunk.added)] {
                    let fitting = side
                        .iter()
                        .filter(|line| !line.is_empty() && name.is_none_or(|name| has_word(line, name)));
                    lines.extend(fitting.map(|line| format!("{mark}{line}")));
                }
            }
        }
        lines.iter().take(MOST_LINES).map(|line| format!("{line}\n")).collect()
    }
}
