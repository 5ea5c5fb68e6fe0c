//! Follows the lines that a commit changed through the later history, to the commits that rewrote them.

use std::collections::BTreeMap;
use std::ops::Range;

use git2::{DiffOptions, Oid, Patch};
use itertools::Itertools;

use super::repo::Repo;
use crate::model::Result;

/// Only so many of a commit's files are followed.
const MOST_FILES: usize = 200;
/// No more rewriters than this are given, since each costs a build. A file that has more, as one with a version's
/// number does, gives only its first.
const MOST_REWRITERS: usize = 4;

/// One commit's change of one file.
struct Edit {
    commit: String,
    path: String,
    /// The id of a file that is not there is zero.
    before: Oid,
    after: Oid,
}

/// A run of changed lines, counted from 0. An empty range is the place between two lines.
struct Hunk {
    old: Range<i64>,
    new: Range<i64>,
}

/// The commits up to `end` that rewrote lines which `commit` had changed, oldest first.
pub fn rewriters_of(repo: &Repo, end: &str, commit: &str) -> Result<Vec<String>> {
    let mut by_path = BTreeMap::new();
    for edit in edits(repo, &["--max-count=1", commit])?
        .into_iter()
        .take(MOST_FILES)
    {
        let lines = hunks(repo, edit.before, edit.after)
            .map(|hunks| hunks.into_iter().map(|hunk| hunk.new).collect());
        by_path.insert(
            edit.path,
            Trail {
                blob: edit.after,
                lines,
                rewriters: Vec::new(),
            },
        );
    }
    if by_path.is_empty() {
        return Ok(Vec::new());
    }
    let range = format!("{commit}..{end}");
    let mut arguments = vec![
        "--ancestry-path",
        "--full-history",
        "--topo-order",
        "--reverse",
        &range,
        "--",
    ];
    arguments.extend(by_path.keys().map(String::as_str));
    let later = edits(repo, &arguments)?;
    for (position, edit) in later.iter().enumerate() {
        if let Some(trail) = by_path.get_mut(&edit.path)
            && trail.rewriters.len() <= MOST_REWRITERS
        {
            trail.follow(repo, position, edit.after);
        }
    }
    let telling = by_path.into_values().flat_map(|mut trail| {
        if trail.rewriters.len() > MOST_REWRITERS {
            trail.rewriters.truncate(1);
        }
        trail.rewriters
    });
    let commits = telling
        .sorted()
        .map(|position| later[position].commit.clone());
    Ok(commits.dedup().tail(MOST_REWRITERS).collect())
}

/// Where the followed lines of one file have got to.
struct Trail {
    blob: Oid,
    /// `None` where the file has no lines that can be told apart, so that any change rewrites them.
    lines: Option<Vec<Range<i64>>>,
    /// The positions of the edits that rewrote them.
    rewriters: Vec<usize>,
}

impl Trail {
    /// Moves on to the file as the edit at a position left it.
    fn follow(&mut self, repo: &Repo, position: usize, blob: Oid) {
        if blob == self.blob {
            return;
        }
        let is_rewritten = match (self.lines.take(), hunks(repo, self.blob, blob)) {
            (Some(lines), Some(hunks)) => {
                self.lines = Some(lines.iter().map(|run| moved(run, &hunks)).collect());
                let is_touched = |run| hunks.iter().any(|hunk| overlap(run, &hunk.old));
                lines.iter().any(is_touched)
            }
            _ => true,
        };
        self.blob = blob;
        if is_rewritten {
            self.rewriters.push(position);
        }
    }
}

/// Whether a change of the lines `changed` rewrites a run. Lines that are added next to a run do not.
fn overlap(run: &Range<i64>, changed: &Range<i64>) -> bool {
    if run.is_empty() {
        changed.start <= run.start && run.start <= changed.end
    } else {
        changed.start < run.end && run.start < changed.end
    }
}

/// Where a run of lines is after some hunks. It grows to take in those that rewrite it.
fn moved(run: &Range<i64>, hunks: &[Hunk]) -> Range<i64> {
    let mut moved = run.clone();
    let mut has_start = false;
    for hunk in hunks {
        let shift = hunk.new.end - hunk.old.end;
        if overlap(run, &hunk.old) {
            if !has_start {
                moved.start = moved.start.min(hunk.new.start);
                has_start = true;
            }
            moved.end = hunk.new.end.max(run.end + shift);
        } else if hunk.old.end <= run.start {
            moved = run.start + shift..run.end + shift;
        }
    }
    moved
}

/// `None` unless both are text files that are here, which in a partial clone they may not be.
fn hunks(repo: &Repo, before: Oid, after: Oid) -> Option<Vec<Hunk>> {
    let before = repo.objects.find_blob(before).ok()?;
    let after = repo.objects.find_blob(after).ok()?;
    if before.is_binary() || after.is_binary() {
        return None;
    }
    let mut options = DiffOptions::new();
    let patch =
        Patch::from_blobs(&before, None, &after, None, Some(options.context_lines(0))).ok()?;
    // Git counts lines from 1, and gives an empty run by the line before it.
    let lines = |start: u32, count: u32| {
        let first = i64::from(start) - i64::from(count > 0);
        first..first + i64::from(count)
    };
    let hunk = |index| {
        let (hunk, _) = patch.hunk(index).ok()?;
        Some(Hunk {
            old: lines(hunk.old_start(), hunk.old_lines()),
            new: lines(hunk.new_start(), hunk.new_lines()),
        })
    };
    (0..patch.num_hunks()).map(hunk).collect()
}

/// The edits of the commits that `git log` selects. A merge is compared with its first parent.
fn edits(repo: &Repo, selection: &[&str]) -> Result<Vec<Edit>> {
    let format = [
        "--literal-pathspecs",
        "log",
        "--raw",
        "-z",
        "--no-abbrev",
        "--no-renames",
        "--diff-merges=first-parent",
        "--format=%H",
    ];
    let listing = repo.git(&[&format, selection].concat())?;
    let mut fields = listing.split('\0');
    let mut commit = "";
    let mut edits = Vec::new();
    while let Some(field) = fields.next().map(str::trim) {
        // A raw entry has two modes, the two files' ids and a status, and the next field is its path.
        let ids = field.strip_prefix(':').and_then(|entry| {
            entry
                .split(' ')
                .skip(2)
                .flat_map(Oid::from_str)
                .next_tuple()
        });
        match ids {
            Some((before, after)) => {
                let path = fields.next().unwrap_or_default().to_string();
                edits.push(Edit {
                    commit: commit.to_string(),
                    path,
                    before,
                    after,
                });
            }
            None => commit = field,
        }
    }
    Ok(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_move_with_the_edits_above_them_and_grow_with_those_that_rewrite_them() {
        let hunk = |old, new| Hunk { old, new };
        assert_eq!(
            moved(&(10..12), &[hunk(0..0, 0..3), hunk(20..21, 23..23)]),
            13..15
        );
        assert_eq!(
            moved(&(10..12), &[hunk(0..2, 0..0), hunk(11..14, 9..10)]),
            8..10
        );
        assert!(!overlap(&(10..12), &(12..12)) && overlap(&(10..12), &(11..11)));
        // Lines that were deleted are rewritten by putting any back.
        assert!(overlap(&(5..5), &(5..5)));
    }
}
