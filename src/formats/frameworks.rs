//! How each test framework lists its cases, runs exactly one, and says what happened.
//!
//! A command is shell text and its arguments. Names only ever travel as arguments.

use std::collections::HashSet;

use serde::Deserialize;

use super::console::records;
use super::{FAILED, Record, Said, ctest, gtest, julia, lit, vet};
use crate::model::text::shell_line;
use crate::model::{Collection, Ending, Framework};

pub struct Shell {
    pub script: String,
    pub arguments: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Listed {
    pub case: String,
    pub tags: Vec<String>,
    pub disabled: bool,
    /// Shell text that runs it, where the framework itself would not.
    pub command: Option<String>,
    /// The program that runs it, where the framework says.
    pub program: Option<String>,
}

const HIDDEN: &str = "--- hidden ---";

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

pub fn read_listing(framework: Framework, text: &str) -> Result<Vec<Listed>, String> {
    let plain = |case: &str| Listed {
        case: case.to_string(),
        ..Listed::default()
    };
    let mut cases: Vec<Listed> = match framework {
        Framework::Ctest => ctest_listing(text)?,
        Framework::Catch2 => catch2_listing(text),
        Framework::Gtest => gtest_listing(text),
        Framework::Lit => text
            .lines()
            .filter(|line| line.contains(" :: "))
            .map(|line| plain(line.trim()))
            .collect(),
        Framework::Pytest => {
            let ids = text
                .lines()
                .take_while(|line| !line.is_empty())
                .filter(|line| line.contains("::"));
            let broken = text
                .lines()
                .filter_map(|line| line.strip_prefix("ERROR ")?.split(" - ").next());
            ids.chain(broken).map(plain).collect()
        }
        Framework::Julia => text.lines().map(plain).collect(),
    };
    let mut seen = HashSet::new();
    cases.retain(|listed| seen.insert(listed.case.clone()));
    if cases.is_empty() {
        Err("it lists no tests".into())
    } else {
        Ok(cases)
    }
}

fn ctest_listing(text: &str) -> Result<Vec<Listed>, String> {
    #[derive(Deserialize)]
    struct Listing {
        tests: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        #[serde(default)]
        properties: Vec<Property>,
        command: Option<Vec<String>>,
    }
    #[derive(Deserialize)]
    struct Property {
        name: String,
        value: serde_json::Value,
    }
    let json = &text[text.find('{').unwrap_or(0)..];
    let listing: Listing = serde_json::from_str(json)
        .map_err(|error| format!("its list is not CTest's JSON: {error}"))?;
    let listed = |entry: Entry| {
        let property = |name: &str| {
            Some(
                entry
                    .properties
                    .iter()
                    .find(|property| property.name == name)?
                    .value
                    .clone(),
            )
        };
        let tags = property("LABELS")
            .and_then(|labels| serde_json::from_value(labels).ok())
            .unwrap_or_default();
        let disabled = property("DISABLED") == Some(true.into());
        let unframed = |command: &Vec<String>| {
            let folder =
                property("WORKING_DIRECTORY").and_then(|folder| folder.as_str().map(String::from));
            let env: Vec<String> = property("ENVIRONMENT")
                .and_then(|env| serde_json::from_value(env).ok())
                .unwrap_or_default();
            format!(
                "cd {} && exec env {}",
                shell_line([folder.unwrap_or(".".into())]),
                shell_line(env.iter().chain(command))
            )
        };
        Listed {
            disabled,
            tags,
            program: entry
                .command
                .as_ref()
                .and_then(|words| words.first().cloned()),
            command: entry.command.as_ref().filter(|_| disabled).map(unframed),
            case: entry.name,
        }
    };
    Ok(listing.tests.into_iter().map(listed).collect())
}

fn catch2_listing(text: &str) -> Vec<Listed> {
    let mut cases = Vec::new();
    if let Some((shown, hidden)) = text.split_once(HIDDEN) {
        for (names, disabled) in [(shown, false), (hidden, true)] {
            let names = names.lines().filter(|name| !name.is_empty());
            let unquoted = names.map(|name| {
                if name.starts_with("\"#") {
                    name.trim_matches('"')
                } else {
                    name
                }
            });
            cases.extend(unquoted.map(|name| Listed {
                case: name.to_string(),
                disabled,
                ..Listed::default()
            }));
        }
        return cases;
    }
    for entry in text.split("<TestCase>").skip(1) {
        let field = |name: &str| {
            let raw = entry.split_once(&format!("<{name}>"))?.1.split_once('<')?.0;
            Some(quick_xml::escape::unescape(raw).ok()?.into_owned())
        };
        let tags = field("Tags").unwrap_or_default();
        let mut tags: Vec<String> = tags
            .split(['[', ']'])
            .filter(|tag| !tag.is_empty())
            .map(String::from)
            .collect();
        let disabled = tags.iter().any(|tag| tag == "." || tag == "disabled");
        tags.retain(|tag| tag != ".");
        cases.extend(field("Name").map(|case| Listed {
            case,
            tags,
            disabled,
            ..Listed::default()
        }));
    }
    // Version 3 shuffles its list.
    cases.sort_by(|a, b| a.case.cmp(&b.case));
    cases
}

fn gtest_listing(text: &str) -> Vec<Listed> {
    let (mut cases, mut suite) = (Vec::new(), None);
    for line in text.lines() {
        let word = line
            .split("  #")
            .find(|part| !part.is_empty())
            .unwrap_or("")
            .trim();
        if !line.starts_with("  ") {
            suite = Some(word).filter(|word| word.ends_with('.') && !word.contains(' '));
        } else if let Some(suite) = suite {
            let case = format!("{suite}{word}");
            let disabled = case
                .split(['.', '/'])
                .any(|part| part.starts_with("DISABLED_"));
            cases.push(Listed {
                case,
                disabled,
                ..Listed::default()
            });
        }
    }
    cases
}

fn escaped(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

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

/// What one run of one case showed, and the part of the log that is the case's own.
pub fn judge(framework: Framework, case: &str, ending: Ending, log: &str) -> (Said, String) {
    let died = ending == Ending::Timeout || ending.signal().is_some();
    let own = |records: Vec<Record>| records.into_iter().find(|record| record.test == case);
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
            return own(all).map_or((Said::Error, log.into()), |record| {
                (record.said, record.log)
            });
        }
        (Framework::Gtest, Ending::Exit(0)) => match own(records::<gtest::Reader>(log)) {
            // Its end was there to read, unless the test itself called `exit`.
            Some(record) if matches!(record.said, Said::Failed(_)) => FAILED,
            Some(record) => record.said,
            None => Said::Error,
        },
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
