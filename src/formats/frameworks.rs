//! How each test framework lists its cases, runs exactly one, and says what happened.
//!
//! A command is shell text and its arguments. Names only ever travel as arguments.

use super::console::records;
use super::listing::HIDDEN;
pub use super::listing::{NO_TESTS, read_listing};
pub use super::record::Listed;
use super::record::{FAILED, Record, vet};
use super::{ctest, gtest, julia, lit};
use crate::model::{Collection, Ending, Framework, Said};

pub struct Shell {
    pub script: String,
    pub arguments: Vec<String>,
}

/// Completes a script, in which `TOOL` stands for the framework's command. `$1` is the collection's
/// target, and `more` are the arguments after it.
fn shell(collection: &Collection, script: &str, more: &[&str]) -> Shell {
    let usual = match collection.framework {
        Framework::Ctest => "ctest",
        Framework::Catch2 | Framework::Gtest => "",
        Framework::Lit => "lit",
        Framework::Pytest => "pytest",
        Framework::Julia => "julia --project=@.",
    };
    let is_program = matches!(collection.framework, Framework::Catch2 | Framework::Gtest);
    let here = if is_program && !collection.target.contains('/') {
        "./"
    } else {
        ""
    };
    let target = format!("{here}{}", collection.target);
    Shell {
        script: script.replace("TOOL", collection.command.as_deref().unwrap_or(usual)),
        arguments: [target.as_str()]
            .iter()
            .chain(more)
            .map(|word| word.to_string())
            .collect(),
    }
}

/// Prints the listing, and exits non-zero if there is none.
pub fn list_command(collection: &Collection) -> Shell {
    let script = match collection.framework {
        Framework::Ctest => r#"cd "$1" && TOOL --show-only=json-v1"#.into(),
        // Version 2 exits with the number of tests. Both versions list hidden tests if asked.
        Framework::Catch2 => format!(
            r#"help=$(TOOL "$1" --help) || exit
            case $help in
            *list-test-names-only*) TOOL "$1" --list-test-names-only; echo '{HIDDEN}'
                TOOL "$1" --list-test-names-only '[.]'; true ;;
            *) TOOL "$1" --list-tests --reporter xml '*' ;;
            esac"#
        ),
        Framework::Gtest => r#"TOOL "$1" --gtest_list_tests"#.into(),
        Framework::Lit => r#"TOOL --show-tests "$1""#.into(),
        // A file that cannot be collected is a failing test, and no reason to lose the others.
        Framework::Pytest => {
            r#"TOOL --rootdir=. --collect-only --verbosity=-1 -rE --color=no "$1" || [ $? -eq 2 ]"#
                .into()
        }
        Framework::Julia => r#"IFS=; for file in $1; do ls -d "$file" || exit; done"#.to_string(),
    };
    shell(collection, &script, &[])
}

/// Puts a backslash before each of the `special` characters.
fn escaped(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

/// Runs exactly one case.
pub fn run_command(collection: &Collection, case: &str) -> Shell {
    let exactly = format!("^{}$", escaped(case, r"\^$.|?*+()[]{}"));
    let (script, argument) = match collection.framework {
        Framework::Ctest => (
            r#"cd "$1" && exec TOOL --verbose --tests-regex "$2""#,
            exactly,
        ),
        // Exactly one argument: only then do AMD's older builds apply their list of disabled tests.
        Framework::Catch2 => (r#"exec TOOL "$1" "$2""#, escaped(case, r#"\,[]*~"-#"#)),
        Framework::Gtest => (
            r#"exec TOOL "$1" --gtest_also_run_disabled_tests --gtest_filter="$2""#,
            case.into(),
        ),
        Framework::Lit => (r#"exec TOOL --show-all --filter "$2" "$1""#, exactly),
        Framework::Pytest => (
            r#"exec TOOL --rootdir=. --color=no --capture=no "$2""#,
            case.into(),
        ),
        Framework::Julia => (
            r#"exec TOOL -e 'using Test; file = popfirst!(ARGS)
                @testset "$file" begin include(abspath(file)) end' "$2""#,
            case.into(),
        ),
    };
    shell(collection, script, &[&argument])
}

/// Runs the one test that a file for CTest declares.
pub fn run_alone(ctest_file: &str) -> Shell {
    let script = r#"folder=$(mktemp -d) && cd "$folder" && printf %s "$1" >CTestTestfile.cmake || exit 127
        ctest --verbose; status=$?; rm -rf "$folder"; exit $status"#;
    Shell {
        script: script.into(),
        arguments: vec![ctest_file.into()],
    }
}

/// What one run of one case showed, and the part of the log that is the case's own.
pub fn judge(framework: Framework, case: &str, ending: Ending, log: &str) -> (Said, String) {
    let died = ending == Ending::Timeout || ending.signal().is_some();
    let of_case = |records: Vec<Record>| records.into_iter().find(|record| record.test == case);
    let said = match (framework, ending) {
        (Framework::Catch2, _)
            if !died && log.contains(": FAILED:\n") && ending != Ending::Exit(0) =>
        {
            FAILED
        }
        (_, Ending::Exit(126 | 127)) => Said::Error,
        (Framework::Ctest | Framework::Lit, _) if !died => {
            let all = if framework == Framework::Lit {
                records::<lit::Reader>(log)
            } else {
                records::<ctest::Reader>(log)
            };
            return of_case(all).map_or((Said::Error, log.into()), |record| {
                (record.said, record.log)
            });
        }
        (Framework::Gtest, Ending::Exit(0)) => match of_case(records::<gtest::Reader>(log)) {
            // A case that began and never ended, in a program that exited 0, called `exit` itself.
            Some(record) if matches!(record.said, Said::Failed(_)) => FAILED,
            Some(record) => record.said,
            None => Said::Error,
        },
        // Its failed assertions were expected, so the log is no longer held against it.
        (Framework::Catch2, Ending::Exit(0)) if log.contains(" failed as expected") => {
            return (Said::Skip, log.into());
        }
        (Framework::Catch2, Ending::Exit(4)) => Said::Skip,
        (Framework::Catch2, Ending::Exit(_)) if log.contains("No test cases matched") => {
            Said::Error
        }
        (Framework::Pytest, Ending::Exit(0)) => {
            let closing = log
                .lines()
                .rfind(|line| line.contains(" in "))
                .unwrap_or("");
            if closing.contains("passed") {
                Said::Pass
            } else {
                Said::Skip
            }
        }
        (Framework::Pytest, Ending::Exit(3..=5)) => Said::Error,
        (Framework::Julia, Ending::Exit(0)) => {
            if records::<julia::Reader>(log)
                .iter()
                .any(|record| record.said == Said::Pass)
            {
                Said::Pass
            } else {
                Said::Skip
            }
        }
        (_, Ending::Exit(0)) => Said::Pass,
        _ => Said::Failed(ending),
    };
    (vet(said, log), log.into())
}
