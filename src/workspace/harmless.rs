//! Remembers what each test prints when it passes, since such a line explains none of its failures.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use camino::Utf8PathBuf;

use crate::model::digest;
use crate::os::files::{read_json, write_json};
use crate::signature::alarming_lines;

pub struct HarmlessLines {
    folder: Utf8PathBuf,
    /// The tests whose pass this process has looked at.
    learnt: RefCell<HashSet<String>>,
}

impl HarmlessLines {
    pub fn new(folder: Utf8PathBuf) -> Self {
        Self {
            folder,
            learnt: RefCell::default(),
        }
    }

    /// The lines that look like failures, and that a test printed when it last passed.
    pub fn of(&self, test: &str) -> BTreeSet<String> {
        read_json(&self.folder.join(digest(&test))).unwrap_or_default()
    }

    /// Notes such lines in a log. Only the first pass of each test in this process is looked at.
    pub fn learn(&self, test: &str, passing_log: &str) {
        if passing_log.is_empty() || !self.learnt.borrow_mut().insert(test.to_string()) {
            return;
        }
        let lines = alarming_lines(passing_log);
        if lines != self.of(test) {
            // Without the file a signature is only less apt, which is no reason to stop a run.
            let _ = write_json(&self.folder.join(digest(&test)), &lines);
        }
    }
}
