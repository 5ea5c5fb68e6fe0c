//! The `Test.xml` that `ctest -T Test` writes for CDash.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::dialect::{Attributes, Dialect};
use crate::formats::ctest::{failure, not_run};
use crate::formats::record::{LARGEST_ELEMENT, Record};
use crate::formats::totals::Totals;
use crate::model::{Capture, Said};

#[derive(Default)]
struct Test {
    /// `passed`, `failed` or `notrun`.
    status: String,
    name: String,
    /// How a test that failed ended, in words.
    exit_code: String,
    /// Why a test did not run.
    completion: String,
    seconds: Option<f64>,
    output: Capture,
}

#[derive(Default)]
pub struct Reader {
    listed: usize,
    test: Option<Test>,
    /// The name of the measurement that is open. The one without a name is the test's output.
    measurement: String,
    is_compressed: bool,
    text: String,
}

/// CTest calls it gzip, and writes zlib's format.
fn unpacked(text: &str) -> Option<Vec<u8>> {
    let packed = STANDARD
        .decode(String::from_iter(text.split_whitespace()))
        .ok()?;
    let mut plain = Vec::new();
    let mut decoder = flate2::read::ZlibDecoder::new(&packed[..]).take(LARGEST_ELEMENT);
    decoder.read_to_end(&mut plain).ok()?;
    Some(plain)
}

impl Dialect for Reader {
    fn name(&self) -> &'static str {
        "CTest XML"
    }

    fn open(&mut self, tag: &str, attributes: &Attributes) {
        self.text.clear();
        match tag {
            // The list of all tests has elements of the same name, without a status.
            "Test" if attributes.get("Status").is_empty() => self.listed += 1,
            "Test" => {
                let status = attributes.get("Status").into();
                self.test = Some(Test {
                    status,
                    ..Test::default()
                });
            }
            "Measurement" | "NamedMeasurement" => self.measurement = attributes.get("name").into(),
            "Value" => self.is_compressed = attributes.get("compression") == "gzip",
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
        let Some(test) = &mut self.test else {
            return;
        };
        match (tag, self.measurement.as_str()) {
            ("Name", _) => test.name = text.trim().into(),
            ("Value", "Exit Code") => test.exit_code = text.trim().into(),
            ("Value", "Completion Status") => test.completion = text.trim().into(),
            ("Value", "Execution Time") => test.seconds = text.trim().parse().ok(),
            ("Value", "Fail Reason") => test.output.push_line(&text),
            ("Value", "") if self.is_compressed => {
                test.output.push(&unpacked(&text).unwrap_or_default())
            }
            ("Value", "") => test.output.push_line(&text),
            ("Test", _) => {
                let said = match test.status.as_str() {
                    "passed" => Said::Pass,
                    "failed" => failure(&test.exit_code),
                    _ => not_run(&test.completion),
                };
                let output = std::mem::take(&mut test.output);
                records.push(Record::new(&test.name, said, test.seconds, output));
                self.test = None;
            }
            _ => {}
        }
    }

    fn stated(&self) -> Totals {
        Totals {
            tests: self.listed,
            ..Totals::default()
        }
    }
}
