//! JUnit and CSV, one attempt at a time.

use itertools::Itertools;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesStart, BytesText, Event};

use super::{one_line, plain_log};
use crate::compare::history::release;
use crate::compare::target;
use crate::model::{Attempt, Configuration, Outcome};

/// A text without the two characters that XML cannot hold, even escaped.
fn fit_for_xml(text: String) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn element<'a>(tag: &'a str, attributes: &[(&str, &str)]) -> BytesStart<'a> {
    let mut element = BytesStart::new(tag);
    for (name, value) in attributes {
        element.push_attribute((*name, fit_for_xml(one_line(value)).as_str()));
    }
    element
}

/// One line of XML.
fn xml_line<'a>(events: impl IntoIterator<Item = Event<'a>>) -> String {
    let mut writer = Writer::new(Vec::new());
    for event in events {
        // Writing to memory does not fail.
        let _ = writer.write_event(event);
    }
    String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
}

#[derive(Default)]
pub struct Counts {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
}

impl Counts {
    pub fn add(&mut self, attempt: &Attempt) {
        self.tests += 1;
        match attempt.outcome {
            Outcome::Pass => {}
            Outcome::Error => self.errors += 1,
            _ if attempt.fails_unexpectedly() => self.failures += 1,
            _ => self.skipped += 1,
        }
    }

    pub fn junit_start(&self) -> String {
        let attributes = [
            ("name", "gpubisect"),
            ("tests", &self.tests.to_string()),
            ("failures", &self.failures.to_string()),
            ("errors", &self.errors.to_string()),
        ];
        let mut suite = element("testsuite", &attributes);
        suite.push_attribute(("skipped", self.skipped.to_string().as_str()));
        let lines = [
            Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)),
            Event::Start(element("testsuites", &attributes)),
            Event::Start(suite),
        ];
        lines.map(|event| xml_line([event])).concat()
    }
}

/// Whether a file that begins with this text is a JUnit report that gpubisect wrote.
pub fn is_our_junit(start: &str) -> bool {
    let second_line = start.lines().nth(1).unwrap_or("");
    start.starts_with("<?xml ") && second_line.starts_with(r#"<testsuites name="gpubisect" "#)
}

pub const JUNIT_END: &str = "</testsuite>\n</testsuites>\n";

/// `built` is skipped, never passed.
pub fn junit_case(attempt: &Attempt) -> String {
    let class = format!(
        "{} {} {}",
        attempt.run.suite,
        release(attempt),
        target(attempt)
    );
    let time = format!("{:.3}", attempt.seconds.unwrap_or(0.0));
    let attributes = [
        ("classname", &*class),
        ("name", &attempt.test),
        ("time", &time),
    ];
    let skipped = |why: &str| vec![Event::Empty(element("skipped", &[("message", why)]))];
    let inside = match attempt.outcome {
        Outcome::Pass => Vec::new(),
        Outcome::Error => with_log("error", attempt),
        _ if attempt.is_expected_failure() => skipped("failed, as expected"),
        outcome if outcome.is_failure() => with_log("failure", attempt),
        outcome => skipped(outcome.word()),
    };
    xml_line(enclosed(element("testcase", &attributes), inside))
}

fn enclosed<'a>(start: BytesStart<'a>, inside: Vec<Event<'a>>) -> Vec<Event<'a>> {
    let end = start.to_end().into_owned();
    [vec![Event::Start(start)], inside, vec![Event::End(end)]].concat()
}

/// The element that tells of a failure or an error.
fn with_log(tag: &'static str, attempt: &Attempt) -> Vec<Event<'static>> {
    let attributes = [
        ("type", attempt.kind().map_or("", |kind| kind.word())),
        ("message", attempt.signature().unwrap_or("")),
    ];
    let log = fit_for_xml(plain_log(attempt.log.as_deref().unwrap_or("")));
    let text = Event::Text(BytesText::new(&log).into_owned());
    enclosed(element(tag, &attributes), vec![text])
}

pub const CSV_HEADER: &str = "id,suite,test,rocm,commit,arch,variant,outcome,kind,signature,seconds,time,host,platform,axes\n";

/// "amrex=1a2b… block=128", with commits in full.
fn axes_cell(configuration: &Configuration) -> String {
    let axes = configuration.axes.iter();
    axes.map(|(name, value)| format!("{name}={value}"))
        .join(" ")
}

/// A spreadsheet would run a cell that begins like a formula, so such a cell gets a `'` in front.
pub fn csv_row(attempt: &Attempt) -> String {
    let text = |text: Option<&str>| {
        let text = super::printable(text.unwrap_or(""));
        if text.starts_with(['=', '+', '-', '@', '\t']) {
            format!("'{text}")
        } else {
            text
        }
    };
    let configuration = &attempt.configuration;
    let fields = [
        attempt.id.to_string(),
        text(Some(&attempt.run.suite)),
        text(Some(&attempt.test)),
        text(configuration.toolchain.install.as_deref()),
        text(configuration.innermost_commit().map(String::as_str)),
        text(configuration.arch.as_deref()),
        text(configuration.variant.as_deref()),
        attempt.outcome.to_string(),
        text(attempt.kind().map(|kind| kind.word())),
        text(attempt.signature()),
        attempt
            .seconds
            .map_or(String::new(), |seconds| seconds.to_string()),
        format!("{:.3}", attempt.time),
        text(attempt.conditions.host.as_deref()),
        configuration.platform.to_string(),
        text(Some(&axes_cell(configuration))),
    ];
    let mut writer = csv::WriterBuilder::new()
        .buffer_capacity(256)
        .from_writer(Vec::new());
    let row = writer
        .write_record(&fields)
        .ok()
        .and_then(|()| writer.into_inner().ok());
    String::from_utf8_lossy(&row.unwrap_or_default()).into_owned()
}
