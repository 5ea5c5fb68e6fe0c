//! A build that keeps going after an error leaves some programs whole. Their tests run, and each of
//! the others gets the error that kept its own program from being built.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;
use crate::model::{Action, Test};
use crate::suite::Suite;

/// At most this many lines of the log are kept with an error.
const MOST_LINES: usize = 60;

static ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\berror: |undefined reference to|No rule to make target"));
/// The line that names a failed target. make prints it after the target's errors, and Ninja before
/// them.
static TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r"\*\*\* \[|^FAILED: "));
static PROGRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[ *\d+(?:%|/\d+)\]|^ninja: "));
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)Could not find executable (\S+)|Unable to find executable: (\S+)|(\S+): (?:not found|No such file or directory)$",
    )
});

/// Whether a suite's `build` is told to keep going, and has several tests that could gain by that. A build with
/// `cmake` is not judged here, but by its goal.
pub fn is_asked_for(suite: &Suite) -> bool {
    let option = r"(?:^|[\s='\x22])(?:-k ?\d*|--keep-going)(?:$|[\s'\x22])";
    let has_option = |build: &String| pattern(option).is_match(build);
    let has_several_tests = suite.tests.len() > 1 || !suite.discover.is_empty();
    suite.build.as_ref().is_some_and(has_option) && has_several_tests
}

/// The file that a test's log says is not there.
pub fn missing_file(log: &str) -> Option<&str> {
    MISSING
        .captures(log)?
        .iter()
        .skip(1)
        .flatten()
        .next()
        .map(|found| found.as_str())
}

/// The names in a text's paths, without their extensions.
fn names(text: &str) -> BTreeSet<&str> {
    let parts = text.split(|c: char| c.is_whitespace() || "/:[]".contains(c));
    parts
        .filter_map(|part| part.split('.').next())
        .filter(|name| !name.is_empty())
        .collect()
}

/// An error in a build's log.
struct ErrorLine {
    /// The number of its line.
    at: usize,
    /// The number of the line that names its target.
    target: usize,
    /// How many names its file and its target have in common with a test's program.
    shared_names: usize,
}

/// The part of a build's log that is about a test's program, if an error names something like it. `missing` is
/// the file that the test could not find.
pub fn errors_of_test(build_log: &str, test: &Test, missing: Option<&str>) -> Option<String> {
    let command = if let Action::Run(command) = &test.recipe.action {
        command.split(' ').next()
    } else {
        None
    };
    let program = missing.or(command).unwrap_or("");
    // A program is often called `main` or `test`, and then its folder tells more.
    let mut wanted: Vec<&str> = program
        .rsplit('/')
        .take(2)
        .filter_map(|part| part.split('.').next())
        .collect();
    wanted.push(&test.name);
    wanted.retain(|name| !["", "build", "bin", "src", "test", "tests"].contains(name));
    let lines: Vec<&str> = build_log.lines().collect();
    let is_ninja = lines.iter().any(|line| line.starts_with("FAILED: "));
    let blame = |at: usize| {
        let is_target = |other: &usize| TARGET.is_match(lines[*other]);
        let target = if is_ninja {
            (0..at).rev().find(is_target)
        } else {
            (at..lines.len()).find(is_target)
        };
        let file = lines[at].split(": ").next().unwrap_or("");
        let mut mentioned = names(file);
        mentioned.extend(target.iter().flat_map(|&target| names(lines[target])));
        ErrorLine {
            at,
            target: target.unwrap_or(at),
            shared_names: wanted
                .iter()
                .filter(|name| mentioned.contains(*name))
                .count(),
        }
    };
    let errors = (0..lines.len()).filter(|&at| ERROR.is_match(lines[at]));
    let likeliest = errors
        .map(blame)
        .min_by_key(|error| Reverse(error.shared_names));
    let Some(ErrorLine {
        at,
        target,
        shared_names: 1..,
    }) = likeliest
    else {
        return failed_step(&lines, &wanted, is_ninja);
    };
    let leading_in = lines[..at]
        .iter()
        .rev()
        .take_while(|line| line.starts_with("In file included"))
        .count();
    let start = target.min(at - leading_in);
    let rest = lines[at..]
        .iter()
        .take(MOST_LINES)
        .take_while(|line| !TARGET.is_match(line))
        .count();
    Some(lines[start..at + rest.max(1)].join("\n") + "\n")
}

/// What the failed step of a wanted target printed. This serves where no compiler failed, but a generator did.
fn failed_step(lines: &[&str], wanted: &[&str], is_ninja: bool) -> Option<String> {
    let is_wanted = |line: &str| wanted.iter().any(|name| names(line).contains(name));
    let target = lines
        .iter()
        .position(|line| TARGET.is_match(line) && is_wanted(line))?;
    let is_output = |line: &&&str| !TARGET.is_match(line) && !PROGRESS.is_match(line);
    let step = if is_ninja {
        let length = lines[target + 1..]
            .iter()
            .take(MOST_LINES)
            .take_while(is_output)
            .count();
        &lines[target..=target + length]
    } else {
        let length = lines[..target]
            .iter()
            .rev()
            .take(MOST_LINES)
            .take_while(is_output)
            .count();
        &lines[target - length..=target]
    };
    Some(step.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn a_generator_that_fails_is_its_own_targets_error() {
        let make = [
            "a.hip:1:1: error: no",
            "make: *** [a.o] Error 1",
            "[ 39%] Generating",
            "no tool",
            "make: *** [b/main.hip] Error 2",
        ];
        assert_eq!(
            failed_step(&make, &["b"], false).unwrap(),
            "no tool\nmake: *** [b/main.hip] Error 2\n"
        );
        assert_eq!(failed_step(&make, &["c"], false), None);
        let ninja = [
            "FAILED: b/main.hip",
            "no tool",
            "[3/9] Building",
            "FAILED: a.o",
        ];
        assert_eq!(
            failed_step(&ninja, &["b"], true).unwrap(),
            "FAILED: b/main.hip\nno tool\n"
        );
    }

    #[test]
    fn mutated_build_logs_give_only_their_own_lines() {
        let log = "FAILED: b/main.o\nb/main.hip:1:1: error: no\n[3/9] Building\nmake: *** [b/main.o] Error 2\n\
            sh: 1: ./b/main: not found\n";
        for log in fuzz::mutated(log) {
            let errors =
                errors_of_test(&log, &Test::default(), missing_file(&log)).unwrap_or_default();
            assert!(errors.lines().all(|line| log.contains(line)), "{log}");
        }
    }
}
