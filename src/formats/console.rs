//! What the reader of each framework's console has in common: it takes lines and gives records.

use super::Record;
use crate::model::text::without_escapes;

pub trait Console {
    /// Takes the next line, and says whether it is unmistakably this framework's.
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool;
    fn end(&mut self, records: &mut Vec<Record>);
}

/// All the records in a text that is known to be one framework's.
pub fn records<C: Console + Default>(text: &str) -> Vec<Record> {
    let (mut reader, mut records) = (C::default(), Vec::new());
    for line in without_escapes(text).lines() {
        reader.line(line, &mut records);
    }
    reader.end(&mut records);
    records
}
