//! How a header differs between two installs, and which of its changes fit a failure.

use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use regex::Regex;

use crate::formats::c_source::without_comments;
use crate::model::text::pattern;
use crate::signature::position_of;
use crate::vcs::diff::{Replacement, replacements};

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

/// A header without its comments. It is compared piece by piece, since a release may wrap every line anew.
struct Code {
    lines: Vec<String>,
    /// Each directive, statement or item of a list, without its spacing.
    pieces: Vec<String>,
    /// The lines that each piece lies on, from 0.
    places: Vec<Range<usize>>,
}

impl Code {
    /// A header that is not there counts as empty.
    fn read(file: &Utf8Path) -> Self {
        static PIECE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"#.*|[^;{},#\s\\][^;{},#]*[;{},]?|[;{},]"));
        let text = without_comments(&String::from_utf8_lossy(
            &fs::read(file).unwrap_or_default(),
        ));
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect_vec();
        let line_of = |at: usize| line_ends.partition_point(|&end| end < at);
        let lines = text
            .lines()
            .map(|line| line.trim_end().to_string())
            .collect();
        let mut code = Self {
            lines,
            pieces: Vec::new(),
            places: Vec::new(),
        };
        for found in PIECE.find_iter(&text) {
            let piece = found.as_str().trim_end();
            code.pieces
                .push(piece.replace(|c: char| c.is_whitespace() || c == '\\', ""));
            code.places
                .push(line_of(found.start())..line_of(found.start() + piece.len() - 1) + 1);
        }
        code
    }

    /// The lines of a run of pieces. An empty run lies just after the piece before it.
    fn place_of(&self, pieces: Range<usize>) -> Range<usize> {
        let end = self.places[..pieces.end]
            .last()
            .map_or(0, |place| place.end);
        self.places[pieces].first().map_or(end, |place| place.start)..end
    }
}

impl HeaderChange {
    pub fn between(header: &str, before: &Utf8Path, after: &Utf8Path) -> Self {
        let [before, after] =
            [before, after].map(|prefix| Code::read(&prefix.join("include").join(header)));
        let replacements = replacements(&before.pieces, &after.pieces);
        let hunk = |Replacement {
                        before: old,
                        after: new,
                    }| {
            if before.pieces[old.clone()].concat() == after.pieces[new.clone()].concat() {
                return None;
            }
            let (old, new) = (before.place_of(old), after.place_of(new));
            Some(Hunk {
                starts: [old.start + 1, new.start + 1],
                removed: before.lines[old].to_vec(),
                added: after.lines[new].to_vec(),
            })
        };
        Self {
            header: header.to_string(),
            hunks: replacements.into_iter().filter_map(hunk).collect(),
        }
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

    /// The headers that a hunk stops including, and that nothing else brings in.
    fn lost_in(&self, hunk: &Hunk) -> Vec<String> {
        let included = |line: &String| {
            let rest = line
                .trim_start()
                .strip_prefix('#')?
                .trim_start()
                .strip_prefix("include")?;
            Some(rest.split(['<', '>', '"']).nth(1)?.to_string())
        };
        let is_lost = |name: &String| {
            !self.read.is_empty() && !self.read.iter().any(|path| path.ends_with(name))
        };
        hunk.removed
            .iter()
            .filter_map(included)
            .filter(is_lost)
            .collect()
    }

    pub fn lost_includes(&self, change: &HeaderChange) -> Vec<String> {
        let is_named = change
            .hunks
            .iter()
            .any(|hunk| self.weight_of_names(hunk) > 0);
        let hunks = change.hunks.iter().filter(|_| !is_named);
        hunks.flat_map(|hunk| self.lost_in(hunk)).unique().collect()
    }

    /// The first name that an error quotes is its subject, so it weighs most.
    fn weight_of_names(&self, hunk: &Hunk) -> usize {
        let is_changed = |name: &String| {
            hunk.removed
                .iter()
                .chain(&hunk.added)
                .any(|line| has_word(line, name))
        };
        self.names
            .iter()
            .position(is_changed)
            .map_or(0, |at| 1 + self.names.len() - at)
    }

    fn weight_of(&self, hunk: &Hunk) -> usize {
        self.weight_of_names(hunk)
            .max(usize::from(!self.lost_in(hunk).is_empty()))
    }

    fn weight_of_best_hunk(&self, change: &HeaderChange) -> usize {
        change
            .hunks
            .iter()
            .map(|hunk| self.weight_of(hunk))
            .max()
            .unwrap_or(0)
    }

    /// Zero if nothing about the header fits the failure.
    pub fn weight(&self, change: &HeaderChange) -> usize {
        if self.error.is_empty() || self.names.is_empty() {
            return 0;
        }
        let is_pointed_at = self.error.contains(&format!("{}:", change.header));
        self.weight_of_best_hunk(change)
            + if is_pointed_at {
                self.names.len() + 2
            } else {
                0
            }
    }

    /// A unified diff of the lines that fit the failure best, or of all that differ if none does.
    pub fn excerpt(&self, changes: &[HeaderChange]) -> String {
        let mut lines = Vec::new();
        for change in changes {
            let best = self.weight_of_best_hunk(change);
            let name = self
                .names
                .get((self.names.len() + 1).wrapping_sub(best))
                .filter(|_| best > 1);
            lines.extend([
                format!("--- a/{}", change.header),
                format!("+++ b/{}", change.header),
            ]);
            for hunk in change
                .hunks
                .iter()
                .filter(|hunk| self.weight_of(hunk) == best)
            {
                lines.push(format!("@@ -{} +{} @@", hunk.starts[0], hunk.starts[1]));
                for (mark, side) in [('-', &hunk.removed), ('+', &hunk.added)] {
                    let fitting = side.iter().filter(|line| {
                        !line.is_empty() && name.is_none_or(|name| has_word(line, name))
                    });
                    lines.extend(fitting.map(|line| format!("{mark}{line}")));
                }
            }
        }
        lines
            .iter()
            .take(MOST_LINES)
            .map(|line| format!("{line}\n"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;
    use crate::os::files::write;

    #[test]
    fn a_header_that_was_wrapped_anew_shows_only_its_real_change() {
        let folder = camino_tempfile::tempdir().unwrap();
        let texts = [
            (
                "old",
                "#pragma once\ninline\nint one()\n{\n  return 1;\n}\nstatic\nint two() { return 2; }\n",
            ),
            (
                "new",
                "#pragma once\ninline int one() { return 1; }\n// Two.\nint two() {\n  return 2;\n}\n",
            ),
        ];
        let [old, new] = texts.map(|(name, text)| {
            let prefix = folder.path().join(name);
            write(&prefix.join("include/a.h"), text).unwrap();
            prefix
        });
        let excerpt = Clues::new("", "", &[]).excerpt(&[HeaderChange::between("a.h", &old, &new)]);
        assert_eq!(
            excerpt,
            "--- a/a.h\n+++ b/a.h\n@@ -7 +4 @@\n-static\n-int two() { return 2; }\n+int two() {\n"
        );
    }

    #[test]
    fn mutated_headers_differ_only_in_their_own_lines() {
        let header = "#define A(x) \\\n  x\r\n/* B,\n */ enum { b, c };\nint d() { return \"}\"[0]; } // E.\n";
        let folder = camino_tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        write(&old.join("include/a.h"), header).unwrap();
        for text in fuzz::mutated(header) {
            write(&new.join("include/a.h"), &text).unwrap();
            let hunks = HeaderChange::between("a.h", &old, &new).hunks;
            assert!(
                hunks
                    .iter()
                    .all(|hunk| hunk.starts[1] + hunk.added.len() <= text.lines().count() + 1),
                "{text}"
            );
        }
    }
}
