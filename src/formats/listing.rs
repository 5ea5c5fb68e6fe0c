//! Reads each framework's list of its cases.

use std::collections::HashSet;

use super::ctest_listing::ctest_listing;
use super::record::Listed;
use crate::model::Framework;

/// In the listing of Catch2's version 2, we print this between the usual cases and the hidden ones.
pub const HIDDEN: &str = "--- hidden ---";

pub const NO_TESTS: &str = "it lists no tests";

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
        Err(NO_TESTS.into())
    } else {
        Ok(cases)
    }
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
    let mut cases = Vec::new();
    let mut suite = None;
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
