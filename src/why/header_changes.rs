//! The declarations in which a header differs between two installs.

use std::fs;
use std::ops::Range;

use camino::Utf8Path;
use itertools::Itertools;

use crate::formats::declarations::{Declaration, Nesting, declarations, without_spacing};
use crate::model::text::clip;
use crate::vcs::diff::{Replacement, replacements};

/// A longer diff is cut off.
const MOST_LINES: usize = 200;

/// A run of a header's declarations, which may be empty.
pub(super) struct Run {
    /// Where it lies in the header, in bytes.
    pub span: Range<usize>,
    /// The line on which it begins, from 1.
    pub line: usize,
    pub lines: Vec<String>,
    nesting: Nesting,
}

impl Run {
    /// The run of the declarations at some positions. An empty run lies just after the declaration before it.
    fn of(all: &[Declaration], positions: Range<usize>) -> Self {
        let last = all[..positions.end].last();
        let end = last.map_or(0, |last| last.span.end);
        let line_after = last.map_or(1, |last| last.line + last.code.lines().count());
        let members = &all[positions];
        let lines = members.iter().flat_map(|member| member.code.lines());
        let written = lines.map(str::trim_end).filter(|line| !line.is_empty());
        let nestings = members.iter().map(|member| member.nesting);
        Self {
            span: members.first().map_or(end, |first| first.span.start)..end,
            line: members.first().map_or(line_after, |first| first.line),
            lines: written.map(String::from).collect(),
            nesting: Nesting {
                braces: nestings.clone().map(|nesting| nesting.braces).sum(),
                conditionals: nestings.map(|nesting| nesting.conditionals).sum(),
            },
        }
    }
}

/// A declaration that differs in more than its spacing and its comments, or several that came or went together.
pub(super) struct Hunk {
    /// What the first of its declarations declares.
    pub name: String,
    pub before: Run,
    pub after: Run,
}

impl Hunk {
    /// The lines that only the older header has, and those that only the newer has.
    pub fn differing_lines(&self) -> Vec<Replacement> {
        let [before, after] = [&self.before, &self.after]
            .map(|run| Vec::from_iter(run.lines.iter().map(|line| without_spacing(line))));
        replacements(&before, &after)
    }
}

/// Hunks that can be swapped between the two headers only together, as an `#if` and its `#endif` can.
pub(super) struct Change {
    pub header: String,
    pub hunks: Vec<Hunk>,
}

impl Change {
    pub fn name(&self) -> &str {
        self.hunks.first().map_or("", |hunk| &hunk.name)
    }

    /// The lines that differ, each after `-` or `+`.
    pub fn marked_lines(&self) -> impl Iterator<Item = String> {
        self.hunks.iter().flat_map(marked_lines)
    }
}

fn marked_lines(hunk: &Hunk) -> Vec<String> {
    let mut lines = Vec::new();
    for Replacement { before, after } in hunk.differing_lines() {
        lines.extend(
            hunk.before.lines[before]
                .iter()
                .map(|line| format!("-{line}")),
        );
        lines.extend(
            hunk.after.lines[after]
                .iter()
                .map(|line| format!("+{line}")),
        );
    }
    lines
}

/// The declarations of a header under a prefix. A header that is not there has none.
fn read(prefix: &Utf8Path, header: &str) -> Vec<Declaration> {
    let bytes = fs::read(prefix.join("include").join(header)).unwrap_or_default();
    declarations(&String::from_utf8_lossy(&bytes))
}

/// Cuts a replacement into the pairs of declarations that have the same name, and the runs between those.
fn by_name(old: &[Declaration], new: &[Declaration], whole: Replacement) -> Vec<Replacement> {
    let names = |run: &[Declaration]| run.iter().map(Declaration::name).collect_vec();
    let renamed = replacements(
        &names(&old[whole.before.clone()]),
        &names(&new[whole.after.clone()]),
    );
    let shifted = |part: Range<usize>, by: usize| part.start + by..part.end + by;
    let mut unpaired = Vec::new();
    for part in renamed {
        unpaired.push(Replacement {
            before: shifted(part.before, whole.before.start),
            after: shifted(part.after, whole.after.start),
        });
    }
    unpaired.push(Replacement {
        before: whole.before.end..whole.before.end,
        after: whole.after.end..whole.after.end,
    });
    let mut parts = Vec::new();
    let mut next_old = whole.before.start;
    let mut next_new = whole.after.start;
    for run in unpaired {
        for (old, new) in (next_old..run.before.start).zip(next_new..run.after.start) {
            parts.push(Replacement {
                before: old..old + 1,
                after: new..new + 1,
            });
        }
        next_old = run.before.end;
        next_new = run.after.end;
        parts.push(run);
    }
    parts
}

fn hunks(old: &[Declaration], new: &[Declaration]) -> Vec<Hunk> {
    let [old_codes, new_codes] =
        [old, new].map(|all| Vec::from_iter(all.iter().map(|one| without_spacing(&one.code))));
    let mut hunks = Vec::new();
    for whole in replacements(&old_codes, &new_codes) {
        for Replacement { before, after } in by_name(old, new, whole) {
            if old_codes[before.clone()].concat() == new_codes[after.clone()].concat() {
                continue;
            }
            let first = new[after.clone()].first().or(old[before.clone()].first());
            hunks.push(Hunk {
                name: clip(&first.map(Declaration::name).unwrap_or_default(), 60).into(),
                before: Run::of(old, before),
                after: Run::of(new, after),
            });
        }
    }
    hunks
}

/// The changes of a header between two prefixes. Swapping any of them leaves its braces and conditionals paired.
pub(super) fn changes_between(header: &str, before: &Utf8Path, after: &Utf8Path) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    // The change that has opened more than it has closed, and by how much.
    let mut unpaired = 0;
    let mut excess = Nesting::default();
    for hunk in hunks(&read(before, header), &read(after, header)) {
        let is_paired = hunk.before.nesting == hunk.after.nesting;
        let continues_another = !is_paired && excess != Nesting::default();
        excess.braces += hunk.after.nesting.braces - hunk.before.nesting.braces;
        excess.conditionals += hunk.after.nesting.conditionals - hunk.before.nesting.conditionals;
        if continues_another {
            changes[unpaired].hunks.push(hunk);
            continue;
        }
        if !is_paired {
            unpaired = changes.len();
        }
        changes.push(Change {
            header: header.to_string(),
            hunks: vec![hunk],
        });
    }
    changes
}

/// A unified diff of some changes, with what each hunk declares after its line numbers.
pub(super) fn excerpt(changes: &[&Change]) -> String {
    let mut lines = Vec::new();
    for header in changes.iter().map(|change| &change.header).unique() {
        lines.push(format!("--- a/{header}"));
        lines.push(format!("+++ b/{header}"));
        let in_header = changes.iter().filter(|change| change.header == *header);
        let hunks = in_header.flat_map(|change| &change.hunks);
        for hunk in hunks.sorted_by_key(|hunk| hunk.after.line) {
            let Hunk {
                name,
                before,
                after,
            } = hunk;
            lines.push(format!("@@ -{} +{} @@ {name}", before.line, after.line));
            lines.extend(marked_lines(hunk));
        }
    }
    lines.truncate(MOST_LINES);
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;
    use crate::os::files::write;

    fn changes(old: &str, new: &str) -> Vec<Change> {
        let folder = camino_tempfile::tempdir().unwrap();
        let [before, after] = ["old", "new"].map(|name| folder.path().join(name));
        write(&before.join("include/a.h"), old).unwrap();
        write(&after.join("include/a.h"), new).unwrap();
        changes_between("a.h", &before, &after)
    }

    #[test]
    fn a_header_that_was_wrapped_anew_shows_only_its_real_change() {
        let found = changes(
            "#pragma once\ninline\nint one()\n{\n  return 1;\n}\nint two() {\n  return 2;\n}\n",
            "#pragma once\ninline int one() { return 1; }\n// Two.\nint two() {\n  return 3;\n}\n",
        );
        assert_eq!(
            excerpt(&found.iter().collect_vec()),
            "--- a/a.h\n+++ b/a.h\n@@ -7 +4 @@ two\n-  return 2;\n+  return 3;\n"
        );
    }

    #[test]
    fn neighbours_change_apart_and_a_conditional_changes_with_its_end() {
        let found = changes(
            "int z;\nint a();\nint b();\nint c;\n",
            "#if X\nint z;\nlong a();\nlong b();\nint c;\n#endif\n",
        );
        let shapes = found
            .iter()
            .map(|change| format!("{}:{}", change.name(), change.hunks.len()));
        assert_eq!(shapes.collect_vec(), ["#if X:2", "a:1", "b:1"]);
    }

    #[test]
    fn swapping_every_change_turns_a_header_into_its_mutation() {
        let header = "#define A(x) \\\n  x\r\n/* B,\n */ enum { b, c };\nint d() { return \"}\"[0]; } // E.\n";
        let code = |text: &str| -> String {
            let all = declarations(text).into_iter();
            all.map(|one| without_spacing(&one.code)).collect()
        };
        for text in fuzz::mutated(header) {
            let found = changes(header, &text);
            let hunks = found.iter().flat_map(|change| &change.hunks);
            let mut swapped = header.to_string();
            for hunk in hunks
                .sorted_by_key(|hunk| (hunk.before.span.start, hunk.after.span.start))
                .rev()
            {
                let lent = format!("\n{}\n", &text[hunk.after.span.clone()]);
                swapped.replace_range(hunk.before.span.clone(), &lent);
            }
            // A lone quote or the start of a comment may pair up in another way.
            if !text.contains("/*") || text.contains("*/") {
                assert_eq!(code(&swapped), code(&text), "{text}");
            }
        }
    }
}
