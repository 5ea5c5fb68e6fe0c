//! The line that explains a failure which no rule knows: the first that reports an error, and
//! otherwise the last that is not a mere consequence.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::masks::normalise;
use crate::model::text::pattern;

/// At most this many of a passing run's alarming lines are remembered.
const MOST_ALARMING: usize = 200;

/// The shapes in which programs report an error, the most specific first.
static REPORTS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        // A library's status, or an exception with its message.
        r"\b[A-Z]+_STATUS_[A-Z_]*(?:ERROR|FAIL|INVALID|NOT_)|_status_(?:\w+_error|invalid|not_)|\bmiopenStatus[A-RT-Z]|\bnccl\w+Error\b|(?:^|\s)[\w.]*[a-z](?:Error|Exception): +\S|^ERROR: +\S|panicked at|^forrtl: severe|^Fortran runtime error: ",
        // A word for an error that introduces words, and not a measured error's value.
        r"(?i)\b(?:error|fatal|abort(?:ed|ing)?|exception|panic)\b[^:\n]{0,24}:+ *[^\d\s+.-]",
        r"(?i)assert(?:ion)?\b.*\bfail|\bmismatch|\bfailed (?:to|with|at)\b",
    ]
    .map(pattern)
});
/// Each of those shapes has one of these words, which are far quicker to look for.
static CUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)status|error|severe|exception|panic|fatal|abort|assert|mismatch|failed")
});

/// Lines that follow from a failure, sum it up or give advice, and do not explain it.
static CONSEQUENCES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:srun: |GPU core dump|Aborted|Segmentation fault|Killed$|g?make(?:\[\d+\])?: |ninja: build stopped",
        r"|Warning: Resource leak detected by|failed to execute:|\[\.\.\.|[-=*~ ]+$|Errors while running CTest",
        r"|\[ *\d+%\] |\[\d+/\d+\] (?:Building|Linking|Generating) |Fatal Python error|Traceback \(|(?:test cases|assertions): +\d",
        r"|\d+ (?:errors?|warnings?) generated|\d+ FAILED TEST|\[ +(?:FAILED|PASSED) +\]|\[[=-]{10}\]|\d+% tests passed",
        r"|\(gdb\) |.*target fatal error 1: failure of target construct|\w*[Oo]mptarget error: (?:Consult|Run with)",
        r"|For debugging consider|Compile with `TORCH|\w+ kernel errors might be|(?:Error: )?Process completed with exit code",
        r"|(?:# )?error: command failed with exit status|ERROR: (?:LoadError: )?Some tests did not pass|\(core dumped\))",
    ))
});
static WARNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\bwarn(?:ing)?\b|\bexpected error|\b(?:0|no) errors?\b"));
static ALARM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)error|fail|fault|exception|abort|assert|mismatch|unable|invalid|no rocm")
});
/// What the runtime logs at `AMD_LOG_LEVEL` 2 and above is its own running commentary.
static COMMENTARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^:[2-5]:\w+\.\w+ *: *\d+"));

/// The lines of a passing run that look like trouble, without what varies in them.
pub fn alarming_lines(log: &str) -> BTreeSet<String> {
    let alarming = log.lines().filter(|line| ALARM.is_match(line));
    alarming.take(MOST_ALARMING).map(normalise).collect()
}

/// A log without the lines that explain nothing: the runtime's commentary, and what passing runs print too.
pub fn without_harmless(log: &str, harmless: &BTreeSet<String>) -> String {
    let is_known = |line: &str| {
        !harmless.is_empty() && ALARM.is_match(line) && harmless.contains(&normalise(line))
    };
    let is_commentary = |line: &str| line.starts_with(':') && COMMENTARY.is_match(line);
    let kept = log
        .lines()
        .filter(|line| !is_commentary(line) && !is_known(line));
    kept.flat_map(|line| [line, "\n"]).collect()
}

fn may_explain(line: &&str) -> bool {
    !line.is_empty() && !CONSEQUENCES.is_match(line)
}

/// The last lines of a log that may explain something.
pub fn last_words(log: &str, count: usize) -> String {
    let mut lines: Vec<&str> = log
        .lines()
        .map(str::trim)
        .rev()
        .filter(may_explain)
        .take(count)
        .collect();
    lines.reverse();
    lines.join("\n")
}

/// The first line of the most specific shape that reports an error.
pub fn reported_error(log: &str) -> Option<String> {
    if !CUE.is_match(log) {
        return None;
    }
    let cued = log.lines().map(str::trim).filter(|line| CUE.is_match(line));
    let lines: Vec<&str> = cued
        .filter(may_explain)
        .filter(|line| !WARNING.is_match(line))
        .collect();
    REPORTS
        .iter()
        .find_map(|shape| lines.iter().find(|line| shape.is_match(line)))
        .map(|line| normalise(line))
}

/// Whether a log reports an exception or a library's status, which is the surest of the shapes.
pub fn has_exception(log: &str) -> bool {
    let mut lines = log.lines().map(str::trim).filter(may_explain);
    lines.any(|line| REPORTS[0].is_match(line) && !WARNING.is_match(line))
}

pub fn last_line(log: &str) -> Option<String> {
    log.lines().map(str::trim).rfind(may_explain).map(normalise)
}

/// The signal that a shell, a launcher or a handler says that the program died of.
pub fn named_signal(log: &str) -> Option<i32> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?m)(?:exited on|[Cc]aught|[Rr]eceived|terminated (?:by|with)|killed by|^\[\d+\]) signal:? \(?(?<number>[4678]|11)\b",
            r"|(?:received signal|forrtl: severe \(\d+\):) (?<name>SIG(?:SEGV|BUS|FPE|ILL|ABRT))",
            r"|(?:^|\d+ |: )(?<words>Segmentation fault|Bus error|Floating point exception|Illegal instruction|Aborted)(?: +\(core dumped\)|$)",
        ))
    });
    // Each of those shapes has one of these words, which are far quicker to look for.
    static SIGNAL_CUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            "signal|forrtl|Segmentation fault|Bus error|Floating point exception|Illegal instruction|Aborted",
        )
    });
    if !SIGNAL_CUE.is_match(log) {
        return None;
    }
    let found = NAMED.captures(log)?;
    let by_words = found
        .name("words")
        .or(found.name("name"))
        .map(|words| match words.as_str() {
            "Segmentation fault" | "SIGSEGV" => 11,
            "Bus error" | "SIGBUS" => 7,
            "Floating point exception" | "SIGFPE" => 8,
            "Illegal instruction" | "SIGILL" => 4,
            _ => 6,
        });
    by_words.or_else(|| found.name("number")?.as_str().parse().ok())
}

/// The position among a log's lines of the one that a signature was taken from, or of the likeliest.
pub fn position_of(signature: &str, log: &str) -> Option<usize> {
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| word.len() > 1)
            .map(String::from)
            .collect()
    };
    let wanted = words(signature);
    let shared = log
        .lines()
        .map(|line| words(line).intersection(&wanted).count());
    let (at, most) = shared
        .enumerate()
        .min_by_key(|(_, count)| std::cmp::Reverse(*count))?;
    (2 * most >= wanted.len().max(1)).then_some(at)
}
