//! What the reader of each framework's console has in common: it takes lines and gives records.

use regex::{Captures, Regex};

use super::record::Record;
use crate::model::text::without_escapes;

pub trait Console {
    /// Takes the next line, and says whether it is unmistakably this framework's.
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool;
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

/// Matches a pattern against a line that has its `cue`, which is a text in every match. Looking for the
/// cue is far quicker, and most lines of a log lack it.
pub fn cued<'l>(cue: &str, pattern: &Regex, line: &'l str) -> Option<Captures<'l>> {
    if !line.contains(cue) {
        return None;
    }
    pattern.captures(line)
}
