//! The part of a log that shows its failure: the first error with what belongs to it, and its command.

use std::sync::LazyLock;

use regex::Regex;

use super::plain_log;
use crate::model::Attempt;
use crate::model::text::{clip, pattern};
use crate::signature::position_of;

const MOST_LINES: usize = 30;
/// A run's own words lead up to its failure, so this many lines before it are shown.
const LINES_BEFORE: usize = 8;

static LEADS_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^In file included from |^ +from |: In (?:\w+ )?(?:function|instantiation)")
});
static ENDS_NOTES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:error|warning): |^In file included from |^g?make|^ninja: |^\[ *\d+[%/]|^\d+ \w+ .*generated|^failed to execute",
    )
});
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:failed to execute: ?|cd \S+ && |: && )?(?:\S*ccache +)?\S*(?:hipcc|clang(?:\+\+)?(?:-\d+)?|[gc]\+\+|cc) +.*-",
    )
});

pub struct Excerpt {
    /// The whole log, made safe to show.
    pub lines: Vec<String>,
    /// The line that the signature came from, if it is there.
    pub telling: Option<usize>,
    pub shown: std::ops::Range<usize>,
    /// The compiler's command, for a build that failed.
    pub command: Option<String>,
}

impl Excerpt {
    pub fn of(attempt: &Attempt) -> Self {
        let log = plain_log(attempt.log.as_deref().unwrap_or(""));
        let lines: Vec<String> = log.trim_end().lines().map(String::from).collect();
        let telling = attempt
            .signature()
            .and_then(|signature| position_of(signature, log.trim_end()));
        let is_of_build = attempt.kind().is_some_and(|kind| kind.is_of_build());
        let shown = match telling {
            None => lines.len().saturating_sub(MOST_LINES)..lines.len(),
            Some(at) if is_of_build => {
                let before = lines[..at]
                    .iter()
                    .rev()
                    .take_while(|line| LEADS_IN.is_match(line))
                    .count();
                let after = lines[at + 1..]
                    .iter()
                    .take_while(|line| !ENDS_NOTES.is_match(line))
                    .count();
                at - before.min(LINES_BEFORE)..at + 1 + after.min(MOST_LINES)
            }
            Some(at) => {
                at.saturating_sub(LINES_BEFORE)..lines.len().min(at + MOST_LINES - LINES_BEFORE)
            }
        };
        let command = telling
            .filter(|_| is_of_build)
            .and_then(|at| command_of(&lines, at));
        Self {
            lines,
            telling,
            shown,
            command,
        }
    }

    pub fn text(&self) -> String {
        self.lines[self.shown.clone()]
            .iter()
            .map(|line| clip(line, 400) + "\n")
            .collect()
    }
}

/// hipcc names its command after the errors, and make and Ninja before. In a parallel build, the one
/// that names the error's file is the one.
fn command_of(lines: &[String], at: usize) -> Option<String> {
    let first = lines[..=at]
        .iter()
        .rev()
        .take_while(|line| *line == &lines[at] || LEADS_IN.is_match(line))
        .last()?;
    let file = first
        .trim_start_matches("In file included from ")
        .split(':')
        .next()?
        .rsplit('/')
        .next()?;
    let nearest_first = lines[..at].iter().rev().chain(&lines[at..]);
    let command = nearest_first
        .filter(|line| COMMAND.is_match(line))
        .find(|line| line.contains(file))?;
    Some(
        command
            .trim_start_matches("failed to execute:")
            .trim()
            .to_string(),
    )
}
