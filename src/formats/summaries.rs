//! Whether a command that exited 0 really tested anything, by the summaries that test frameworks print.
//!
//! It did if any summary counts a test that passed, or if there is no summary at all. It did not if all
//! summaries say that their tests were skipped, or that there were none.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::model::text::{pattern, without_escapes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tested {
    Something,
    /// Every test was skipped.
    Skipped,
    /// There was no test to run, as when a filter matches none.
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    /// So many tests passed.
    Passed,
    /// A test passed, whatever the counts say.
    SurelyPassed,
    /// So many tests were skipped, and a summary counts them among those that passed.
    SkippedAmongPassed,
    /// Some tests were skipped.
    Skipped,
    /// A run had no test.
    Empty,
}

/// A pattern's first group is a number of tests. Without a group, each match stands for one.
#[rustfmt::skip]
const PHRASES: [(Meaning, &str); 25] = [
    // GoogleTest
    (Meaning::Passed, r"\[  PASSED  \] ([1-9][0-9]*) test"),
    (Meaning::Skipped, r"\[  SKIPPED \] [0-9]+ test"),
    (Meaning::Empty, r"\[  PASSED  \] 0 tests|\[=+\] Running 0 tests"),
    // Catch2 and doctest
    (Meaning::Passed, r"All tests passed \([0-9]+ assertions? in ([0-9]+) test case"),
    (Meaning::Passed, r"test cases: +[0-9]+ \| +([1-9][0-9]*) passed"),
    (Meaning::Skipped, r"test cases: +[0-9]+ \| +[0-9]+ (?:skipped|failed as expected)"),
    (Meaning::Empty, r"^No tests ran|^No test cases matched|test cases: +0 \|"),
    // AMD's hip-tests print this for a case that returns early.
    (Meaning::SkippedAmongPassed, r"HIP_SKIP_THIS_TEST"),
    // CTest
    (Meaning::Passed, r"^100% tests passed.* out of ([0-9]+)"),
    (Meaning::SkippedAmongPassed, r"^[ \t]+[0-9]+ - .* \(Skipped\)"),
    (Meaning::Empty, r"^No tests were found!!!"),
    // Python's unittest counts a skipped class as a skip and not as a test, so its marks of progress are read too.
    (Meaning::SurelyPassed, r"^[sx]*\.[.sx]*\r?\n-{70}|^test.*\) \.\.\. ok\r?$"),
    (Meaning::Passed, r"^Ran ([1-9][0-9]*) tests? in [0-9.]+s"),
    (Meaning::SkippedAmongPassed, r"^OK \(skipped=([0-9]+)"),
    (Meaning::Empty, r"^Ran 0 tests in [0-9.]+s"),
    // pytest
    (Meaning::Passed, r"([1-9][0-9]*) x?passed[a-z0-9, ]* in [0-9.]+ ?s"),
    (Meaning::Skipped, r"^(?:=+ )?[0-9]+ (?:skipped|xfailed)[a-z0-9, ]* in [0-9.]+ ?s"),
    (Meaning::Empty, r"^(?:=+ )?(?:no tests ran|[0-9]+ deselected)[a-z0-9, ]* in [0-9.]+ ?s"),
    // lit
    (Meaning::Passed, r"^ +Passed(?: With Retry)? *: +([1-9][0-9]*)"),
    (Meaning::Skipped, r"^(?:Testing Time|Total Discovered Tests): .*\r?\n +(?:Excluded|Skipped|Unsupported|Expectedly Failed) *:"),
    // Julia has a column only for what occurred.
    (Meaning::Passed, r"^Test Summary: *\| +Pass "),
    (Meaning::Skipped, r"^Test Summary: *\| +Broken +Total"),
    (Meaning::Empty, r"^Test Summary: *\| *(?:Total|Time|\r?$)"),
    // Rust
    (Meaning::Passed, r"^test result: ok\. ([1-9][0-9]*) passed"),
    (Meaning::Empty, r"^test result: ok\. 0 passed"),
];

/// The patterns of the lines that [`tested`] reads, which must survive when a long log is cut.
pub fn patterns<'a>() -> impl Iterator<Item = &'a str> {
    PHRASES.iter().map(|(_, phrase)| *phrase)
}

/// How many tests the phrases of one meaning count in a text.
fn count(meaning: Meaning, text: &str) -> u64 {
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile = |phrase| pattern(&format!("(?m){phrase}"));
        patterns().map(compile).collect()
    });
    let mut tests = 0_u64;
    for ((its_meaning, _), phrase) in PHRASES.iter().zip(COMPILED.iter()) {
        if *its_meaning != meaning {
            continue;
        }
        for found in phrase.captures_iter(text) {
            let number = found.get(1).and_then(|number| number.as_str().parse().ok());
            tests = tests.saturating_add(number.unwrap_or(1));
        }
    }
    tests
}

/// What the log of a command that exited 0 says that it tested.
pub fn tested(log: &str) -> Tested {
    // Most logs have no summary, which one search can tell.
    static ANY_PHRASE: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!("(?m)% tests passed|{}", patterns().join("|"))));
    let log = without_escapes(log);
    if log.trim().is_empty() || !ANY_PHRASE.is_match(&log) {
        return Tested::Something;
    }
    // `ctest -V` passes on each test's output, with the test's number in front of every line. It counts a
    // test as passed even if the framework inside tested nothing.
    let mut outer = String::new();
    let mut inner = BTreeMap::<&str, String>::new();
    let has_ctest = log.contains("% tests passed");
    for line in log.split_inclusive('\n') {
        match line.split_once(": ") {
            Some((number, text)) if has_ctest && number.parse::<u32>().is_ok() => {
                *inner.entry(number).or_default() += text;
            }
            _ => outer += line,
        }
    }
    let inner: Vec<Tested> = inner.values().map(|text| by_summaries(text, &[])).collect();
    by_summaries(&outer, &inner)
}

/// `inner` is what each of CTest's tests has tested, where that is known.
fn by_summaries(text: &str, inner: &[Tested]) -> Tested {
    let idle_inside = inner
        .iter()
        .filter(|&&test| test != Tested::Something)
        .count() as u64;
    // A test that CTest lists as skipped has most likely said so in its own output too.
    let skipped_among_passed = count(Meaning::SkippedAmongPassed, text);
    if count(Meaning::Passed, text) > skipped_among_passed.max(idle_inside)
        || count(Meaning::SurelyPassed, text) > 0
    {
        Tested::Something
    } else if skipped_among_passed > 0
        || inner.contains(&Tested::Skipped)
        || count(Meaning::Skipped, text) > 0
    {
        Tested::Skipped
    } else if idle_inside > 0 || count(Meaning::Empty, text) > 0 {
        Tested::Nothing
    } else {
        Tested::Something
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CTEST_OF_TWO: &str = "100% tests passed, 0 tests failed out of 2\n";

    const PASSES: [&str; 12] = [
        ".ss\n----------------------------------------------------------------------\nRan 2 tests in 0.000s\n\nOK (skipped=2)\n",
        "test_a (m.A.test_a) ... ok\nRan 1 test in 0.000s\n\nOK (skipped=3)\n",
        "[  PASSED  ] 1 test.\n[  SKIPPED ] 2 tests, listed below:\n",
        "HIP_SKIP_THIS_TEST\nAll tests passed (7 assertions in 2 test cases)\n",
        "No test cases matched 'x'\ntest cases: 3 | 1 passed | 2 skipped\n",
        "100% tests passed, 0 tests failed out of 2\n\t  2 - b (Skipped)\n",
        "Ran 3 tests in 0.001s\n\nOK (skipped=2)\n",
        "\x1b[32m==== 1 passed\x1b[0m, 4 skipped in 0.02s ====\n",
        "Total Discovered Tests: 2\n  Unsupported: 1 (50.00%)\n  Passed     : 1 (50.00%)\n",
        "Test Summary: | Pass  Broken  Total  Time\n",
        "test result: ok. 0 passed; 0 failed\ntest result: ok. 12 passed; 0 failed\n",
        "[doctest] test cases:  10 |  10 passed | 0 failed | 3 skipped\n",
    ];
    const SKIPS: [&str; 9] = [
        "[  PASSED  ] 0 tests.\n[  SKIPPED ] 1 test, listed below:\n",
        "HIP_SKIP_THIS_TEST\n",
        "HIP_SKIP_THIS_TEST\ntest cases: 1 | 1 passed\nassertions: - none -\n",
        "test cases: 2 | 2 skipped\n",
        "100% tests passed, 0 tests failed out of 1\n\t  1 - a (Skipped)\n",
        "Ran 2 tests in 0.000s\n\nOK (skipped=2)\n",
        "==== 2 skipped, 1 warning in 0.01s ====\n",
        "Total Discovered Tests: 1\n  Unsupported: 1 (100.00%)\n",
        "Test Summary: | Broken  Total  Time\n",
    ];
    const EMPTY_RUNS: [&str; 8] = [
        "[==========] Running 0 tests from 0 test suites.\n[  PASSED  ] 0 tests.\n",
        "No test cases matched 'x'\nNo tests ran\n",
        "[doctest] test cases: 0 | 0 passed | 0 failed | 4 skipped\n",
        "No tests were found!!!\n",
        "Ran 0 tests in 0.000s\n\nOK\n",
        "3 deselected in 0.01s\n",
        "Test Summary: |Time\nall           | None  0.0s\n",
        "test result: ok. 0 passed; 0 failed; 0 ignored\n",
    ];

    #[test]
    fn each_frameworks_summary_is_read_also_with_crlf() {
        let kinds = [
            (&PASSES[..], Tested::Something),
            (&SKIPS, Tested::Skipped),
            (&EMPTY_RUNS, Tested::Nothing),
        ];
        for (logs, expected) in kinds {
            for log in logs {
                assert_eq!(tested(log), expected, "{log}");
                assert_eq!(tested(&log.replace('\n', "\r\n")), expected, "{log}");
            }
        }
    }

    #[test]
    fn one_pass_among_runs_that_tested_nothing_is_a_pass() {
        for idle in SKIPS.iter().chain(&EMPTY_RUNS) {
            let log = format!("[  PASSED  ] 2 tests.\n{idle}");
            assert_eq!(tested(&log), Tested::Something, "{log}");
        }
    }

    #[test]
    fn a_programs_own_words_are_no_summary() {
        let log =
            "skipped 3 cells\n0 tests failed\nRan 0 steps in 2s\nUnsupported: 1\n3 files in 0.2s\n";
        assert_eq!(tested(log), Tested::Something);
    }

    #[test]
    fn ctest_is_held_to_what_the_frameworks_inside_it_say() {
        let empty = "1: [  PASSED  ] 0 tests.\n";
        let both_empty = format!("{empty}2: No tests ran\n{CTEST_OF_TWO}");
        assert_eq!(tested(&both_empty), Tested::Nothing);
        let one_is_plain = format!("{empty}2: the sum is right\n{CTEST_OF_TWO}");
        assert_eq!(tested(&one_is_plain), Tested::Something);
    }
}
