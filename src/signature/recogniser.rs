//! The one recogniser of failures, for the logs of builds, of tests, and of either.
//!
//! The rules are asked in the order of their authority: a suite's, the surroundings, a compiler's crash, the
//! GPU, a compiler's error, HIP's errors, and last a test's own words.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::masks::normalise;
use super::{builds, hip, table};
use crate::model::text::pattern;
use crate::model::{Failure, Kind, SignatureRule};

/// A rule is followed to this many of its matches in one text.
const MOST_MATCHES: usize = 50;

#[derive(Clone)]
struct Rule {
    kind: Kind,
    pattern: Regex,
    signature: String,
}

impl Rule {
    fn failure_in(&self, log: &str) -> Option<Failure> {
        // Finding the groups is far slower than finding that there is no match.
        if !self.pattern.is_match(log) {
            return None;
        }
        let mut signature = String::new();
        let found = self.pattern.captures(log)?;
        found.expand(&self.signature, &mut signature);
        Some(Failure::new(self.kind, normalise(&signature)))
    }
}

fn compile(rows: &[table::Row]) -> Vec<Rule> {
    let rule = |&(kind, source, signature): &table::Row| Rule {
        kind,
        pattern: pattern(source),
        signature: signature.into(),
    };
    rows.iter().map(rule).collect()
}

/// Each table is compiled when it is first asked, which for most logs is never.
type Table = LazyLock<Vec<Rule>>;

static SURROUNDINGS: Table = LazyLock::new(|| compile(table::SURROUNDINGS));
static FAULTS: Table = LazyLock::new(|| compile(table::FAULTS));
static COMPLAINTS: Table = LazyLock::new(|| compile(table::COMPLAINTS));
static BUILD_TROUBLE: Table = LazyLock::new(|| compile(builds::TROUBLE));
static CRASHES: Table = LazyLock::new(|| compile(builds::CRASHES));
static SURE_BUILD_ERRORS: Table = LazyLock::new(|| compile(builds::SURE_ERRORS));
static BUILD_ERRORS: Table = LazyLock::new(|| compile(builds::ERRORS));

/// The pattern of every built-in rule.
pub fn built_in_patterns() -> impl Iterator<Item = &'static str> {
    let tables = [
        table::SURROUNDINGS,
        table::FAULTS,
        table::COMPLAINTS,
        builds::TROUBLE,
        builds::CRASHES,
        builds::SURE_ERRORS,
        builds::ERRORS,
    ];
    tables.into_iter().flatten().map(|(_, pattern, _)| *pattern)
}

fn rules_of<const N: usize>(tables: [&Table; N]) -> impl Iterator<Item = &Rule> {
    tables.into_iter().flat_map(|table| table.iter())
}

fn first_match<'r>(mut rules: impl Iterator<Item = &'r Rule>, log: &str) -> Option<Failure> {
    rules.find_map(|rule| rule.failure_in(log))
}

#[derive(Clone, Default)]
pub struct Recogniser {
    suites_rules: Vec<Rule>,
}

impl Recogniser {
    /// The patterns were checked when the suite was read.
    pub fn new(rules: &[SignatureRule]) -> Self {
        let rule = |rule: &SignatureRule| {
            Some(Rule {
                kind: rule.kind,
                pattern: Regex::new(&rule.pattern).ok()?,
                signature: rule.signature.clone().unwrap_or("$0".into()),
            })
        };
        Self {
            suites_rules: rules.iter().filter_map(rule).collect(),
        }
    }

    /// The failure that a build's log names.
    pub fn in_build(&self, log: &str) -> Option<Failure> {
        let of_suite = self.suites_rules.iter();
        let of_suite = of_suite.filter(|rule| rule.kind.is_error() || rule.kind.is_of_build());
        let built_in = rules_of([&SURROUNDINGS, &BUILD_TROUBLE, &CRASHES, &BUILD_ERRORS]);
        first_match(of_suite.chain(built_in), log)
    }

    /// The failure that a run's log names. A test may run a compiler, so it may be a compiler's.
    pub fn in_run(&self, log: &str) -> Option<Failure> {
        let of_suite = self.suites_rules.iter();
        let of_suite = of_suite.filter(|rule| !rule.kind.is_of_build());
        let built_in = rules_of([&SURROUNDINGS, &CRASHES, &FAULTS, &SURE_BUILD_ERRORS]);
        first_match(of_suite.chain(built_in), log)
            .or_else(|| hip::first_error(log))
            .or_else(|| first_match(COMPLAINTS.iter(), log))
    }

    /// The trouble with the setup or the machine that a log names.
    pub fn trouble_in(&self, log: &str) -> Option<Failure> {
        let rules = self.rules_of_faults();
        first_match(rules.filter(|rule| rule.kind.is_error()), log)
    }

    /// The fault or the trouble that each line of a text names, if any.
    pub fn in_each_line(&self, text: &str) -> Vec<Failure> {
        let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
        let mut starts = BTreeSet::new();
        for rule in self.rules_of_faults() {
            let matches = rule.pattern.find_iter(text).take(MOST_MATCHES);
            starts.extend(matches.map(|found| line_start(found.start())));
        }
        let lines = starts
            .into_iter()
            .filter_map(|start| text[start..].lines().next());
        lines
            .filter_map(|line| first_match(self.rules_of_faults(), line))
            .collect()
    }

    fn rules_of_faults(&self) -> impl Iterator<Item = &Rule> {
        let of_suite = self.suites_rules.iter();
        of_suite.chain(rules_of([&SURROUNDINGS, &FAULTS]))
    }
}
