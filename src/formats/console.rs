//! What the reader of each framework's console has in common: it takes lines and gives records.

use regex::{Captures, Regex};

use super::record::Record;
use super::totals::Totals;
use crate::model::text::without_escapes;

/// What a line is to one framework.
#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    /// Any program might have printed it.
    Unknown,
    /// It is the framework's, and more tests may follow.
    InRun,
    /// It is part of the framework's closing summary, with what it counts.
    Closing(Totals),
}

impl Line {
    /// A line of the closing summary that counts nothing.
    pub fn closing() -> Self {
        Self::Closing(Totals::default())
    }
}

pub trait Console {
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> Line;
    /// Gives the records that were still waiting for more lines.
    fn end(&mut self, records: &mut Vec<Record>);
}

/// All the records in a text that is known to be one framework's.
pub fn records<C: Console + Default>(text: &str) -> Vec<Record> {
    let mut reader = C::default();
    let mut records = Vec::new();
    for line in without_escapes(text).lines() {
        reader.line(line, &mut records);
    }
    reader.end(&mut records);
    records
}

/// Splits a line that `ctest -V` passes on from a test into that test's number and what it printed.
pub fn passed_on(line: &str) -> Option<(&str, &str)> {
    line.split_once(": ")
        .filter(|(number, _)| number.parse::<u32>().is_ok())
}

/// Matches a pattern against a line that has its `cue`, which is a text in every match. Looking for the
/// cue is far quicker, and most lines of a log lack it.
pub fn cued<'l>(cue: &str, pattern: &Regex, line: &'l str) -> Option<Captures<'l>> {
    if !line.contains(cue) {
        return None;
    }
    pattern.captures(line)
}
