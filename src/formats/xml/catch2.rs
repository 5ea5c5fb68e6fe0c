//! Catch2's own XML. Each failure is worded as on its console, so that both give one signature.

use super::dialect::{Attributes, Dialect};
use crate::formats::record::{DIED, FAILED, LARGEST_ELEMENT, Record};
use crate::formats::totals::Totals;
use crate::model::{Capture, Said};

struct Case {
    name: String,
    /// Whether its tags allow it to fail.
    may_fail: bool,
    said: Said,
    seconds: Option<f64>,
    output: Capture,
    complaints: Capture,
    has_complaint: bool,
    has_crashed: bool,
}

#[derive(Default)]
pub struct Reader {
    case: Option<Case>,
    /// The macro of the assertion that is open, if it failed.
    failed_macro: Option<String>,
    /// What the case has noted for its next assertion.
    messages: String,
    text: String,
    stated: Totals,
}

impl Case {
    fn complain(&mut self, words: &str) {
        self.has_complaint = true;
        self.complaints.push_line(words);
    }

    fn into_record(mut self) -> Record {
        if self.said == Said::Pass && self.may_fail && self.has_complaint {
            self.said = Said::Skip;
        } else if matches!(self.said, Said::Failed(_)) {
            self.output.push(self.complaints.finish().as_bytes());
        }
        Record::new(self.name, self.said, self.seconds, self.output)
    }
}

impl Dialect for Reader {
    fn name(&self) -> &'static str {
        "Catch2 XML"
    }

    fn open(&mut self, tag: &str, attributes: &Attributes) {
        self.text.clear();
        let get = |name| attributes.get(name);
        match (tag, &mut self.case) {
            ("TestCase", _) => {
                self.messages.clear();
                self.case = Some(Case {
                    name: get("name").into(),
                    may_fail: get("tags").contains("[!mayfail]")
                        || get("tags").contains("[!shouldfail]"),
                    // Only its `OverallResult` says that it finished.
                    said: DIED,
                    seconds: None,
                    output: Capture::default(),
                    complaints: Capture::default(),
                    has_complaint: false,
                    has_crashed: false,
                });
            }
            ("Expression", _) if get("success") == "false" => {
                self.failed_macro = Some(get("type").into())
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
            // Version 2 states these for its one group, and again for the run.
            ("OverallResultsCases", _) => {
                let counts = ["successes", "failures", "expectedFailures", "skips"]
                    .map(|name| attributes.number(name));
                self.stated = Totals {
                    tests: counts.into_iter().fold(0, usize::saturating_add),
                    failed: attributes.number("failures"),
                    skipped: attributes.number("skips"),
                };
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        if (self.text.len() as u64) < LARGEST_ELEMENT {
            self.text += text;
        }
    }

    fn close(&mut self, tag: &str, records: &mut Vec<Record>) {
        let text = std::mem::take(&mut self.text);
        let text = text.trim();
        let Some(case) = &mut self.case else {
            return;
        };
        match (tag, &self.failed_macro) {
            ("Info", _) if (self.messages.len() as u64) < LARGEST_ELEMENT => {
                self.messages += &format!("  {text}\n")
            }
            ("Original", Some(name)) => {
                case.complain(&format!("test: FAILED:\n  {name}( {text} )"))
            }
            // The console leaves out an expansion that says no more than its expression.
            ("Expanded", Some(_)) if text != "false" => {
                case.complain(&format!("with expansion:\n  {text}"))
            }
            ("Exception", Some(_)) => case.complain(&format!(
                "due to unexpected exception with message:\n  {text}"
            )),
            ("Exception", None) => case.complain(&format!(
                "test: FAILED:\ndue to unexpected exception with message:\n  {text}"
            )),
            ("Failure", _) => case.complain(&format!(
                "test: FAILED:\nexplicitly with message:\n  {text}"
            )),
            ("FatalErrorCondition", _) => {
                case.has_crashed = true;
                case.complain(&format!(
                    "test: FAILED:\ndue to a fatal error condition:\n  {text}"
                ));
            }
            ("Expression", _) => {
                let messages = std::mem::take(&mut self.messages);
                if self.failed_macro.take().is_some() && !messages.is_empty() {
                    case.complain(&format!("with message:\n{messages}"));
                }
            }
            ("StdOut" | "StdErr" | "Warning" | "Skip", _) => case.output.push_line(text),
            ("TestCase", _) => records.extend(self.case.take().map(Case::into_record)),
            _ => {}
        }
    }

    fn stated(&self) -> Totals {
        self.stated
    }
}
