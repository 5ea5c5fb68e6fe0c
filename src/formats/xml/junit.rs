//! JUnit, which every tool writes in its own way.

use super::dialect::{Attributes, Dialect};
use super::producer::{Producer, is_in_module, node_id};
use crate::formats::record::{DIED, FAILED, Record};
use crate::formats::totals::Totals;
use crate::formats::{ctest, lit};
use crate::model::{Capture, Said};

/// The elements that tell of an attempt which failed and was tried again.
const RETRIES: [&str; 4] = ["flakyFailure", "flakyError", "rerunFailure", "rerunError"];
const MOST_RETRIES: usize = 100;

#[derive(Default)]
struct Suite {
    name: String,
    producer: Producer,
    stated: Totals,
    /// Whether it says in so many words that nothing failed.
    states_no_failure: bool,
    rows: usize,
}

struct Case {
    name: String,
    said: Said,
    seconds: Option<f64>,
    output: Capture,
    /// The failure's own words. They go last, where a signature is looked for.
    complaint: Capture,
    /// The output of each failed attempt before the one that is reported.
    retries: Vec<Capture>,
    /// Whether its status says that it did not run.
    did_not_run: bool,
    /// Whether a failure of it is expected, and so does not count.
    may_fail: bool,
    has_failure: bool,
    stands_for_suite: bool,
}

impl Case {
    fn new(name: String, said: Said) -> Self {
        Self {
            name,
            said,
            seconds: None,
            output: Capture::default(),
            complaint: Capture::default(),
            retries: Vec::new(),
            did_not_run: false,
            may_fail: false,
            has_failure: false,
            stands_for_suite: false,
        }
    }
}

#[derive(Default)]
pub struct Reader {
    /// The suites that are open, the innermost last.
    suites: Vec<Suite>,
    case: Option<Case>,
    /// The latest case, which further rows may join.
    finished: Option<Case>,
    /// Whether the text that comes now is a failure's, and not the case's output.
    in_complaint: bool,
    /// Whether it is that of an earlier attempt.
    in_retry: bool,
    stated: Totals,
}

/// What the attributes of a row say, before the elements inside it are seen.
fn said_by_attributes(row: &Attributes) -> Said {
    if !row.get("tests").is_empty() && row.number("skipped") >= row.number("tests") {
        return Said::Skip;
    }
    if row.number("failures") > 0 || row.number("errors") > 0 {
        return FAILED;
    }
    match (row.get("status").to_lowercase().as_str(), row.get("result")) {
        ("disabled", _) | (_, "suppressed") => Said::Disabled,
        ("skip" | "skipped" | "ignored" | "pending" | "untested", _) | (_, "skipped") => Said::Skip,
        ("notrun", _)
            if format!("{}.{}", row.get("classname"), row.get("name")).contains("DISABLED_") =>
        {
            Said::Disabled
        }
        ("notrun", _) => Said::Skip,
        ("fail" | "failed" | "failure" | "error", _) => FAILED,
        _ => Said::Pass,
    }
}

impl Reader {
    fn producer(&self) -> Producer {
        self.suites
            .last()
            .map_or(Producer::Other, |suite| suite.producer)
    }

    /// The name that the framework's own listing gives to the case of a row.
    fn case_name(&self, row: &Attributes) -> String {
        let suite = self.suites.last().map_or("", |suite| &suite.name);
        let class = row.get("classname");
        let name = row.get("name");
        let lits_folder = class
            .strip_prefix(suite)
            .and_then(|rest| rest.strip_prefix('.'));
        match (self.producer(), lits_folder) {
            (Producer::Catch2Version2, _) => name.split('/').next().unwrap_or(name).into(),
            (Producer::Catch2Version3, _) => {
                let latest = self.finished.as_ref().map(|case| case.name.as_str());
                let parent = latest.filter(|parent| name.starts_with(&format!("{parent}/")));
                parent.unwrap_or(name).into()
            }
            (Producer::Pytest, _) => node_id(class, name, row.get("file")),
            _ if class.is_empty() || class == name => name.into(),
            (Producer::Lit, Some(folder)) if folder == suite => format!("{suite} :: {name}"),
            (Producer::Lit, Some(folder)) => format!("{suite} :: {folder}/{name}"),
            _ => format!("{class}.{name}"),
        }
    }

    fn open_row(&mut self, row: &Attributes) {
        if let Some(suite) = self.suites.last_mut() {
            suite.rows += 1;
            if !row.get("tests").is_empty() {
                suite.producer = Producer::TestItems;
            } else if is_in_module(row.get("classname"), row.get("file")) {
                suite.producer = Producer::Pytest;
            }
        }
        let mut case = Case::new(self.case_name(row), said_by_attributes(row));
        case.did_not_run = row.get("status") == "notrun";
        case.seconds = row.get("time").trim_end_matches('s').parse().ok();
        // Version 2 does not mark the cases that may fail, but leaves their failures out of its totals.
        case.may_fail = self.suites.last().is_some_and(|suite| {
            suite.producer == Producer::Catch2Version2 && suite.states_no_failure
        });
        self.case = Some(case);
    }

    fn close_row(&mut self, records: &mut Vec<Record>) {
        let Some(mut case) = self.case.take() else {
            return;
        };
        // Of the rows of one case, the first that failed stands for them all.
        let splits_cases = self.producer().splits_cases();
        if let Some(earlier) = self
            .finished
            .take_if(|earlier| splits_cases && earlier.name == case.name)
            && (matches!(earlier.said, Said::Failed(_)) || case.said == Said::Pass)
        {
            case = earlier;
        }
        self.flush(records);
        self.finished = Some(case);
    }

    fn close_suite(&mut self, records: &mut Vec<Record>) {
        self.flush(records);
        let Some(suite) = self.suites.pop() else {
            return;
        };
        match self.suites.last_mut() {
            // The totals of a suite take in those of the suites inside it.
            Some(outer) => outer.rows += suite.rows,
            None if suite.producer.splits_cases() || suite.producer == Producer::TestItems => {
                self.stated.failed = self.stated.failed.max(suite.stated.failed.min(1));
            }
            None => self.stated.add(suite.stated),
        }
    }

    /// Gives the latest case, after one failure for each time that it was tried again.
    fn flush(&mut self, records: &mut Vec<Record>) {
        let Some(mut case) = self.finished.take() else {
            return;
        };
        let complaint = case.complaint.finish();
        if self.producer() == Producer::Lit && case.said == FAILED {
            case.said = lit::failure(&complaint);
            complaint
                .lines()
                .for_each(|line| case.output.push_line(lit::unquoted(line)));
        } else if !case.may_fail {
            case.output.push(complaint.as_bytes());
        }
        for output in case.retries {
            records.push(Record::new(&case.name, FAILED, None, output));
        }
        records.push(Record::new(case.name, case.said, case.seconds, case.output));
    }
}

impl Dialect for Reader {
    fn name(&self) -> &'static str {
        "JUnit"
    }

    fn open(&mut self, tag: &str, attributes: &Attributes) {
        let message = attributes.get("message");
        let sum = |names: [&str; 2]| {
            attributes
                .number(names[0])
                .saturating_add(attributes.number(names[1]))
        };
        match (tag, &mut self.case) {
            ("testsuite", _) => self.suites.push(Suite {
                name: attributes.get("name").into(),
                producer: Producer::of(attributes),
                stated: Totals {
                    tests: attributes.number("tests"),
                    failed: sum(["failures", "errors"]),
                    skipped: sum(["skipped", "disabled"]),
                },
                states_no_failure: attributes.get("failures") == "0"
                    && attributes.get("errors") == "0",
                rows: 0,
            }),
            ("testcase", _) => self.open_row(attributes),
            // A suite that fails outside its cases, as in its setup, stands as a case itself.
            ("failure" | "error", None) => {
                let name = self.suites.last().map_or("", |suite| &suite.name);
                self.case = Some(Case {
                    stands_for_suite: true,
                    ..Case::new(format!("({name})"), FAILED)
                });
                self.open(tag, attributes);
            }
            ("failure" | "error", Some(case)) => {
                // Some tools count each failure of a case.
                if case.has_failure
                    && let Some(suite) = self.suites.first_mut()
                    && suite.stated.failed > 1
                {
                    suite.stated.failed -= 1;
                }
                case.has_failure = true;
                case.said = match message {
                    _ if case.may_fail => Said::Skip,
                    _ if message.starts_with("SIG") => DIED,
                    _ => ctest::failure(message),
                };
                if message.contains(" Regex=[") {
                    // CTest's pattern says less of a failure than the output that follows it.
                    case.output.push_line(message);
                } else if message != "Failed" {
                    case.complaint.push_line(message);
                }
                self.in_complaint = true;
            }
            // Catch2 puts this before each failure that a case's tags allow.
            ("skipped", Some(case)) if message.contains("tagged with !mayfail") => {
                case.may_fail = true
            }
            ("skipped" | "skip", Some(case))
                if !matches!(case.said, Said::Failed(_) | Said::Disabled) =>
            {
                // CTest also calls a test skipped that it could not run.
                let is_ctests = case.did_not_run && !message.is_empty();
                case.said = if is_ctests {
                    ctest::not_run(message)
                } else {
                    Said::Skip
                };
                case.output.push_line(message);
            }
            // The output begins a line of its own, after the file's indentation.
            ("system-out" | "system-err", Some(case)) => case.output.push_line(""),
            (_, Some(case)) if RETRIES.contains(&tag) && case.retries.len() < MOST_RETRIES => {
                case.retries.push(Capture::default());
                self.in_retry = true;
                self.text(&format!("{message}\n"));
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        let is_only_row = self.suites.last().is_some_and(|suite| suite.rows == 1);
        match (&mut self.case, &mut self.finished) {
            (Some(case), _) if self.in_retry => {
                if let Some(output) = case.retries.last_mut() {
                    output.push(text.as_bytes());
                }
            }
            (Some(case), _) if self.in_complaint => case.complaint.push(text.as_bytes()),
            (Some(case), _) => case.output.push(text.as_bytes()),
            // What a suite of one case printed is that case's output.
            (None, Some(case)) if is_only_row && case.said != Said::Pass => {
                case.output.push(text.as_bytes())
            }
            (None, _) => {}
        }
    }

    fn close(&mut self, tag: &str, records: &mut Vec<Record>) {
        if self.in_complaint {
            self.text("\n");
            self.in_complaint = false;
        }
        if RETRIES.contains(&tag) {
            self.in_retry = false;
        }
        let is_of_suite = self.case.as_ref().is_some_and(|case| case.stands_for_suite);
        match tag {
            "testcase" => self.close_row(records),
            "failure" | "error" if is_of_suite => self.close_row(records),
            "testsuite" => self.close_suite(records),
            "testsuites" | "testrun" => self.flush(records),
            _ => {}
        }
    }

    fn stated(&self) -> Totals {
        self.stated
    }
}
