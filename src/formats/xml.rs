//! JUnit in each tool's dialect, and Catch2's own XML, as a stream. Entities are never expanded.

use std::borrow::Cow;
use std::io::BufRead;

use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesStart, Event};

use super::ctest;
use super::record::{DIED, FAILED, LARGEST_ELEMENT, Record, Sink};
use crate::model::{Capture, Said};

const DEEPEST: usize = 256;
const MOST_RETRIES: usize = 100;

pub fn is_report(head: &str) -> bool {
    let opens = |line: &str| {
        ["<?xml", "<testsuite", "<Catch"]
            .iter()
            .any(|tag| line.trim_start().starts_with(tag))
    };
    head.lines().take(200).any(opens) && (head.contains("<testsuite") || head.contains("<Catch"))
}

struct Attributes<'a>(Vec<(&'a str, Cow<'a, str>)>);

impl<'a> Attributes<'a> {
    fn of(element: &'a BytesStart) -> Self {
        let pair = |Attribute { key, value }: Attribute<'a>| {
            let plain = value
                .contains('&')
                .then(|| unescape(&value).map(Cow::into_owned));
            (
                key.into_inner(),
                plain.and_then(Result::ok).map_or(value, Cow::Owned),
            )
        };
        Self(
            element
                .html_attributes()
                .with_checks(false)
                .flatten()
                .map(pair)
                .collect(),
        )
    }

    fn get(&self, name: &str) -> &str {
        self.0
            .iter()
            .find(|(key, _)| *key == name)
            .map_or("", |(_, value)| value)
    }
}

/// What tells the dialects apart.
#[derive(Default)]
struct Suite {
    name: String,
    /// Catch2 gives every suite the host `tbd`.
    is_catch2: bool,
    /// Whether it has a timestamp, which lit's suites lack.
    is_dated: bool,
}

struct Case {
    name: String,
    said: Said,
    seconds: Option<f64>,
    output: Capture,
    /// The failure's own words. They go last, where a signature is looked for.
    complaint: Capture,
    /// Failed attempts before the one that is reported.
    retries: usize,
    /// Whether Catch2 caught a fatal signal in it.
    has_crashed: bool,
}

#[derive(Default)]
struct Report {
    suite: Suite,
    case: Option<Case>,
    /// The latest case, which further rows for its sections may join.
    finished: Option<Case>,
    /// Whether the text that comes now is a failure's, and not the case's output.
    in_complaint: bool,
}

impl Report {
    /// The name that the framework's own listing gives.
    fn name(&self, case: &Attributes) -> String {
        let suite = self.suite.name.as_str();
        let class = case.get("classname");
        let name = case.get("name");
        let below_suite = class
            .strip_prefix(suite)
            .and_then(|rest| rest.strip_prefix('.'));
        if self.suite.is_catch2 {
            name.split('/').next().unwrap_or(name).to_string()
        } else if class.is_empty() || class == name {
            name.to_string()
        } else if suite == "pytest" {
            let (classes, modules): (Vec<_>, Vec<_>) =
                class.split('.').partition(|part| part.starts_with("Test"));
            format!(
                "{}.py::{}",
                modules.join("/"),
                [classes, vec![name]].concat().join("::")
            )
        } else if !self.suite.is_dated
            && let Some(folder) = below_suite
        {
            if folder == suite {
                format!("{suite} :: {name}")
            } else {
                format!("{suite} :: {folder}/{name}")
            }
        } else {
            format!("{class}.{name}")
        }
    }

    fn open(&mut self, element: &BytesStart) {
        let tag = element.name();
        let attributes = Attributes::of(element);
        let get = |name| attributes.get(name);
        let case = |name, said| {
            let seconds = get("time").trim_end_matches('s').parse().ok();
            Some(Case {
                name,
                said,
                seconds,
                output: Capture::default(),
                complaint: Capture::default(),
                retries: 0,
                has_crashed: false,
            })
        };
        match (tag.as_ref(), &mut self.case) {
            ("testsuite", _) => {
                self.suite = Suite {
                    name: get("name").into(),
                    is_catch2: get("hostname") == "tbd",
                    is_dated: !get("timestamp").is_empty(),
                }
            }
            ("testcase", _) => {
                let said = match (get("status"), get("result")) {
                    ("disabled", _) | (_, "suppressed") => Said::Disabled,
                    (_, "skipped") => Said::Skip,
                    ("notrun", _) => Said::Error,
                    ("fail", _) => FAILED,
                    _ => Said::Pass,
                };
                self.case = case(self.name(&attributes), said);
            }
            // Only its `OverallResult` says that it finished.
            ("TestCase", _) => self.case = case(get("name").to_string(), DIED),
            ("failure" | "error", Some(case)) => {
                let message = get("message");
                case.said = match message {
                    "Timeout" | "Subprocess aborted" | "SEGFAULT" => ctest::said(message),
                    _ if message.starts_with("SIG") => DIED,
                    _ => FAILED,
                };
                if message != "Failed" {
                    case.complaint.push_line(message);
                }
                self.in_complaint = true;
            }
            ("skipped", Some(case)) if !matches!(case.said, Said::Failed(_)) => {
                // CTest also calls a missing executable skipped.
                let by_choice = case.said != Said::Error
                    || get("message").starts_with("SKIP_")
                    || get("message").is_empty();
                case.said = if by_choice { Said::Skip } else { Said::Error };
                case.output.push_line(get("message"));
            }
            ("flakyFailure" | "flakyError" | "rerunFailure" | "rerunError", Some(case)) => {
                case.retries += 1
            }
            ("Expression", Some(case)) if get("success") == "false" => {
                case.complaint
                    .push(format!("test: FAILED:\n  {}(", get("type")).as_bytes());
            }
            ("Original" | "Failure" | "Exception", Some(_)) => self.in_complaint = true,
            ("FatalErrorCondition", Some(case)) => {
                case.has_crashed = true;
                self.in_complaint = true;
            }
            ("OverallResult", Some(case)) => {
                case.seconds = get("durationInSeconds").parse().ok();
                case.said = match (get("success"), get("skips")) {
                    ("true", "" | "0") => Said::Pass,
                    ("true", _) => Said::Skip,
                    _ if case.has_crashed => DIED,
                    _ => FAILED,
                };
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        if let Some(case) = &mut self.case {
            if self.in_complaint {
                case.complaint.push(text.as_bytes());
            } else {
                case.output.push(text.as_bytes());
            }
        }
    }

    fn close(&mut self, tag: &str, sink: Sink) -> Result<(), String> {
        if std::mem::take(&mut self.in_complaint) {
            self.text("\n");
        }
        if !tag.eq_ignore_ascii_case("testcase") {
            return Ok(());
        }
        let Some(mut case) = self.case.take() else {
            return Ok(());
        };
        // Catch2 writes a row for each section of a case. The first that failed stands for them all.
        let is_catch2 = self.suite.is_catch2;
        if let Some(earlier) = self
            .finished
            .take_if(|earlier| is_catch2 && earlier.name == case.name)
            && (matches!(earlier.said, Said::Failed(_)) || case.said == Said::Pass)
        {
            case = earlier;
        }
        self.flush(sink)?;
        self.finished = Some(case);
        Ok(())
    }

    /// Hands over the latest case, after one failure for each time that it was tried again.
    fn flush(&mut self, sink: Sink) -> Result<(), String> {
        let Some(mut case) = self.finished.take() else {
            return Ok(());
        };
        case.output.push(case.complaint.finish().as_bytes());
        let record = Record::new(case.name, case.said, case.seconds, case.output);
        for _ in 0..case.retries.min(MOST_RETRIES) {
            sink(Record {
                said: FAILED,
                ..record.clone()
            })?;
        }
        sink(record)
    }
}

pub fn read(input: impl BufRead, sink: Sink) -> Result<&'static str, String> {
    let mut reader = quick_xml::Reader::from_reader(input.take(LARGEST_ELEMENT));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut report = Report::default();
    let mut buffer = Vec::new();
    let mut depth = 0;
    let mut format = "JUnit";
    loop {
        buffer.clear();
        reader.get_mut().set_limit(LARGEST_ELEMENT);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            return Err(format!(
                "one of its elements is larger than {} MiB; import the console instead",
                LARGEST_ELEMENT >> 20
            ));
        }
        match event
            .map_err(|error| format!("bad XML at byte {}: {error}", reader.buffer_position()))?
        {
            Event::Start(_) if depth == DEEPEST => {
                return Err(format!("its XML is more than {DEEPEST} levels deep"));
            }
            Event::Start(element) => {
                depth += 1;
                if element.name().as_ref() == "TestCase" {
                    format = "Catch2 XML";
                }
                report.open(&element);
            }
            Event::End(element) => {
                depth -= 1;
                report.close(element.name().as_ref(), sink)?;
            }
            Event::Text(text) => report.text(&text),
            Event::CData(text) => report.text(&text),
            Event::GeneralRef(name) => match name.resolve_char_ref() {
                Ok(Some(character)) => report.text(&character.to_string()),
                _ => report.text(resolve_predefined_entity(&name).unwrap_or("\u{fffd}")),
            },
            Event::DocType(text) if text.contains("<!ENTITY") => {
                return Err("it declares XML entities, which no test report needs".into());
            }
            Event::Eof if depth > 0 => {
                return Err("its XML is cut short; import the run's console log instead".into());
            }
            Event::Eof => return report.flush(sink).map(|()| format),
            _ => {}
        }
    }
}
