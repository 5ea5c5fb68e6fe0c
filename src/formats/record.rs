//! What every reader of another tool's results gives.

use std::collections::BTreeMap;

use super::summaries::{Tested, tested};
use crate::model::{Capture, Ending, Measure, Said};

/// The most of a result file that is held at once: an element of XML, or a test of JSON.
pub const LARGEST_ELEMENT: u64 = 32 << 20;

pub const FAILED: Said = Said::Failed(Ending::Exit(1));
pub const TIMED_OUT: Said = Said::Failed(Ending::Timeout);
/// The test began and never finished, and its signal is not known.
pub const DIED: Said = Said::Failed(Ending::Signal(0));

/// One test's result, as another tool reported it.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub test: String,
    /// The sets that hold it, innermost first.
    pub within: Vec<String>,
    pub said: Said,
    pub seconds: Option<f64>,
    pub measures: BTreeMap<String, Measure>,
    pub log: String,
}

impl Record {
    pub(super) fn new(
        test: impl Into<String>,
        said: Said,
        seconds: Option<f64>,
        log: Capture,
    ) -> Self {
        let log = log.finish();
        Self {
            test: test.into(),
            within: Vec::new(),
            said: vet(said, &log),
            seconds,
            measures: BTreeMap::new(),
            log,
        }
    }
}

/// Corrects what a framework said of a test by the test's own output: a pass that tested nothing is no
/// pass, and a skip after a failed assertion is a failure.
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
        // ReTestItems and pytest-timeout report a test that they stopped as one more failure.
        FAILED
            if has(&[
                "s running test item \"",
                "Failed: Timeout >",
                "Failed: Timeout (>",
            ]) =>
        {
            TIMED_OUT
        }
        _ => said,
    }
}

/// Takes each record as it is read. An error stops the reading, and is handed back as it is.
pub type Sink<'a> = &'a mut dyn FnMut(Record) -> Result<(), String>;

/// One case of a framework's list.
#[derive(Debug, Default, PartialEq)]
pub struct Listed {
    pub case: String,
    pub tags: Vec<String>,
    pub disabled: bool,
    /// Shell text that runs it, where the framework itself would not.
    pub command: Option<String>,
    /// The program that runs it, where the framework says.
    pub program: Option<String>,
    /// A file for CTest that declares it alone.
    pub ctest_file: Option<String>,
}
