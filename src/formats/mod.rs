//! Other tools' output: their lists of tests, their consoles and their result files.

mod catch2;
mod console;
mod ctest;
mod facts;
pub mod frameworks;
mod gtest;
mod julia;
mod lines;
mod lit;
pub mod passes;
pub mod probe;
mod pytest;
mod recognise;
pub mod summaries;
#[cfg(test)]
mod tests;
mod xml;

use std::io::BufRead;

pub use facts::Facts;
pub use lines::each_line;
use summaries::{Tested, tested};

use crate::model::{Capture, Ending, Said};

/// The most of a result file that is held at once: an element of XML, or a test of JSON.
const LARGEST_ELEMENT: u64 = 32 << 20;

const FAILED: Said = Said::Failed(Ending::Exit(1));
const TIMED_OUT: Said = Said::Failed(Ending::Timeout);
/// It began and never finished, and nobody says which signal it was.
const DIED: Said = Said::Failed(Ending::Signal(0));

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub test: String,
    /// The sets that hold it, innermost first.
    pub within: Vec<String>,
    pub said: Said,
    pub seconds: Option<f64>,
    pub log: String,
}

impl Record {
    fn new(test: impl Into<String>, said: Said, seconds: Option<f64>, log: Capture) -> Self {
        let log = log.finish();
        Self {
            test: test.into(),
            within: Vec::new(),
            said: vet(said, &log),
            seconds,
            log,
        }
    }
}

/// Holds a framework's word against the test's own output, which knows better.
pub fn vet(said: Said, log: &str) -> Said {
    let has = |marks: &[&str]| marks.iter().any(|mark| log.contains(mark));
    let failed = || has(&[": FAILED:\n", "[  FAILED  ]"]);
    match said {
        _ if log.is_empty() => said,
        Said::Pass => match tested(log) {
            Tested::Something => Said::Pass,
            Tested::Skipped => Said::Skip,
            Tested::Nothing => Said::Error,
        },
        Said::Skip if failed() => FAILED,
        // Catch2 catches a fatal signal, and reports it as one more failure.
        FAILED if has(&["SIGABRT - Abort", "SIGSEGV - Segmentation"]) => DIED,
        _ => said,
    }
}

/// Takes each record as it is read. An error stops the reading, and is handed back as it is.
pub type Sink<'a> = &'a mut dyn FnMut(Record) -> Result<(), String>;

/// Reads a result file of any known format, and gives the format's name. `None` if it has none.
pub fn read(mut input: impl BufRead, sink: Sink) -> Result<Option<&'static str>, String> {
    let start = input.fill_buf().map_err(|error| error.to_string())?;
    if start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff") {
        return Err("it is UTF-16; save it as UTF-8".into());
    }
    if [&b"PK\x03\x04"[..], b"BZh9", b"\xfd7zXZ"]
        .iter()
        .any(|magic| start.starts_with(magic))
    {
        return Err("it is packed in another way than gzip or zstd; unpack it first".into());
    }
    let mark = if start.starts_with(b"\xef\xbb\xbf") {
        3
    } else {
        0
    };
    let head = String::from_utf8_lossy(&start[mark..]).into_owned();
    input.consume(mark);
    if xml::is_report(&head) {
        xml::read(input, sink).map(Some)
    } else if head.trim_start().starts_with('{')
        && (head.contains("\"__version__\"") || head.contains("\"tests\""))
    {
        lit::read_json(input, sink).map(|()| Some("lit JSON"))
    } else {
        recognise::read(input, sink)
    }
}
