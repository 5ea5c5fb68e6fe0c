//! JUnit and CSV, one attempt at a time.

use itertools::Itertools;
use quick_xml::escape::escape;

use super::{one_line, plain_log};
use crate::compare::history::release;
use crate::compare::target;
use crate::model::{Attempt, Configuration, Outcome};

/// XML has no way to write these two, even escaped.
fn xml(text: &str) -> String {
    escape(text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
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
            outcome if outcome.is_failure() && !attempt.is_expected_failure() => self.failures += 1,
            _ => self.skipped += 1,
        }
    }

    pub fn junit_start(&self) -> String {
        let Self {
            tests,
            failures,
            errors,
            skipped,
        } = self;
        let counts =
            format!(r#"name="gpubisect" tests="{tests}" failures="{failures}" errors="{errors}""#);
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <testsuites {counts}>\n<testsuite {counts} skipped=\"{skipped}\">\n"
        )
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
    let (class, name) = (xml(&one_line(&class)), xml(&one_line(&attempt.test)));
    let trouble = |tag: &str| {
        let (kind, message) = (
            attempt.kind().map_or("", |kind| kind.word()),
            xml(&one_line(attempt.signature().unwrap_or(""))),
        );
        format!(
            r#"<{tag} type="{kind}" message="{message}">{}</{tag}>"#,
            xml(&plain_log(attempt.log.as_deref().unwrap_or("")))
        )
    };
    let body = match attempt.outcome {
        Outcome::Pass => String::new(),
        Outcome::Error => trouble("error"),
        _ if attempt.is_expected_failure() => r#"<skipped message="failed, as expected"/>"#.into(),
        outcome if outcome.is_failure() => trouble("failure"),
        outcome => format!(r#"<skipped message="{outcome}"/>"#),
    };
    format!(
        "<testcase classname=\"{class}\" name=\"{name}\" time=\"{:.3}\">{body}</testcase>\n",
        attempt.seconds.unwrap_or(0.0)
    )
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
