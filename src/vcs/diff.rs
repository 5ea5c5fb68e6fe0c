//! The differences between two texts, as libgit2 finds them.

use std::ops::Range;

use git2::{DiffOptions, Patch};

use crate::model::{Error, Result};

/// A run of lines in one text, and the run that stands in its place in another. Lines count from 0.
#[derive(Debug, PartialEq)]
pub struct Replacement {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

fn patch<'t>(
    before: &'t str,
    after: &'t str,
    options: &mut DiffOptions,
) -> std::result::Result<Patch<'t>, git2::Error> {
    options.force_text(true);
    Patch::from_buffers(
        before.as_bytes(),
        None,
        after.as_bytes(),
        None,
        Some(options),
    )
}

/// git counts lines from 1, and gives an empty run the number of the line before it.
fn range(start: u32, length: u32) -> Range<usize> {
    let start = if length == 0 { start } else { start - 1 } as usize;
    start..start + length as usize
}

/// Where two lists of lines differ. No line may hold a line break. Lists that are too large for libgit2
/// differ as a whole.
pub fn replacements(before: &[String], after: &[String]) -> Vec<Replacement> {
    let [old, new] =
        [before, after].map(|lines| String::from_iter(lines.iter().flat_map(|line| [line, "\n"])));
    let Ok(patch) = patch(
        &old,
        &new,
        DiffOptions::new().context_lines(0).patience(true),
    ) else {
        return vec![Replacement {
            before: 0..before.len(),
            after: 0..after.len(),
        }];
    };
    let hunks = (0..patch.num_hunks()).flat_map(|number| patch.hunk(number));
    hunks
        .map(|(hunk, _)| Replacement {
            before: range(hunk.old_start(), hunk.old_lines()),
            after: range(hunk.new_start(), hunk.new_lines()),
        })
        .collect()
}

/// The unified diff of two texts, under their two names. It is empty if they are the same.
pub fn unified(names: [&str; 2], before: &str, after: &str) -> Result<String> {
    let [old, new] = names;
    let printed = patch(before, after, &mut DiffOptions::new())
        .and_then(|mut patch| patch.to_buf())
        .map_err(|error| {
            Error::unfit(format!(
                "cannot compare {old} with {new}: {}",
                error.message()
            ))
        })?;
    // git's own heading names no files here.
    Ok(
        match String::from_utf8_lossy(&printed).split_once("\n@@ ") {
            Some((_, hunks)) => format!("--- {old}\n+++ {new}\n@@ {hunks}"),
            None => String::new(),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_insertion_and_a_removal_lie_between_their_neighbours() {
        let lines = |letters: &str| Vec::from_iter(letters.chars().map(String::from));
        let expected = [(0..0, 0..1), (1..2, 2..2), (3..4, 3..5)]
            .map(|(before, after)| Replacement { before, after });
        assert_eq!(replacements(&lines("abcd"), &lines("xacyz")), expected);
        assert_eq!(replacements(&[], &[]), []);
    }

    #[test]
    fn a_unified_diff_has_the_given_names_and_is_empty_for_equal_texts() {
        let diff = unified(["old", "new"], "a\nb\n", "a\nc\n").unwrap();
        assert_eq!(diff, "--- old\n+++ new\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
        assert_eq!(unified(["old", "new"], "a\n", "a\n").unwrap(), "");
    }
}
