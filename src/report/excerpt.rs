//! The part of a log that shows its failure: the first error with what belongs to it, and its command.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::plain_log;
use crate::model::text::{clip, pattern};
use crate::model::{Attempt, Failure};
use crate::signature::position_of;

/// The most lines that an excerpt has from its telling line on, or from the end of the log.
const MOST_LINES: usize = 30;
/// A run's own words lead up to its failure, so this many lines before it are shown.
const LINES_BEFORE: usize = 8;

/// A line that says where the next error lies, as "In file included from" does.
static LEADS_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^In file included from |^ +from |: In (?:\w+ )?(?:function|instantiation)")
});
/// A line that is no longer one of the notes on an error.
static ENDS_NOTES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:error|warning): |^In file included from |^g?make|^ninja: |^\[ *\d+[%/]|^\d+ \w+ .*generated|^failed to execute",
    )
});
/// A compiler's command line, as a build tool prints it.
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
    /// The lines that are worth showing.
    pub shown: Range<usize>,
    /// The compiler's command, for a build that failed.
    pub command: Option<String>,
}

impl Excerpt {
    pub fn of(attempt: &Attempt) -> Self {
        Self::of_log(
            attempt.log.as_deref().unwrap_or(""),
            attempt.failure.as_ref(),
        )
    }

    fn of_log(log: &str, failure: Option<&Failure>) -> Self {
        let log = plain_log(log);
        let lines: Vec<String> = log.trim_end().lines().map(String::from).collect();
        let telling = failure.and_then(|failure| position_of(&failure.signature, log.trim_end()));
        let is_of_build = failure.is_some_and(|failure| failure.kind.is_of_build());
        let mut command = None;
        let shown = match telling {
            None => lines.len().saturating_sub(MOST_LINES)..lines.len(),
            Some(error) if is_of_build => {
                command = command_of(&lines, error);
                around_build_error(&lines, error)
            }
            Some(telling) => {
                let end = lines.len().min(telling + MOST_LINES - LINES_BEFORE);
                telling.saturating_sub(LINES_BEFORE)..end
            }
        };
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

/// A compiler's error, with the lines that say where it lies and the notes that follow it.
fn around_build_error(lines: &[String], error: usize) -> Range<usize> {
    let leading = lines[..error]
        .iter()
        .rev()
        .take_while(|line| LEADS_IN.is_match(line));
    let notes = lines[error + 1..]
        .iter()
        .take_while(|line| !ENDS_NOTES.is_match(line));
    let start = error - leading.count().min(LINES_BEFORE);
    start..error + 1 + notes.count().min(MOST_LINES)
}

/// The command that gave an error. make and Ninja print it before the error, and hipcc after. A parallel
/// build prints many, so it is the nearest one that names the file which was being compiled.
fn command_of(lines: &[String], error: usize) -> Option<String> {
    let backwards = lines[..=error].iter().rev();
    let outermost = backwards
        .take_while(|line| *line == &lines[error] || LEADS_IN.is_match(line))
        .last()?;
    let place = outermost.trim_start_matches("In file included from ");
    let path = place.split(':').next()?;
    let file_name = path.rsplit('/').next()?;
    let mut before_then_after = lines[..error].iter().rev().chain(&lines[error..]);
    let command =
        before_then_after.find(|line| COMMAND.is_match(line) && line.contains(file_name))?;
    Some(
        command
            .trim_start_matches("failed to execute:")
            .trim()
            .to_string(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Kind, fuzz};

    #[test]
    fn mutated_logs_give_an_excerpt_with_its_telling_line() {
        let log = "hipcc -c a.hip\r\nIn file included from a.hip:1:\nb.h:3:9: \x1b[31merror: no member\nb.h:1:1: note: é\n";
        for log in fuzz::mutated(log) {
            for kind in [Kind::BuildError, Kind::WrongResult] {
                let excerpt = Excerpt::of_log(&log, Some(&Failure::new(kind, "no member")));
                assert!(
                    excerpt
                        .telling
                        .is_none_or(|line| excerpt.shown.contains(&line)),
                    "{log}"
                );
                assert!(!excerpt.text().contains('\x1b'), "{log}");
            }
        }
    }
}
