//! A console log belongs to the first framework that recognises one of its lines. The output of
//! a framework that runs inside another is then only the outer test's log.

use std::io::BufRead;

use super::{Record, Sink, ctest, each_line, gtest, julia, lit, pytest};
use crate::model::text::without_escapes;

pub trait Console {
    /// Takes the next line, and says whether it is unmistakably this framework's.
    fn line(&mut self, line: &str, records: &mut Vec<Record>) -> bool;
    fn end(&mut self, records: &mut Vec<Record>);
}

pub fn read(input: impl BufRead, sink: Sink) -> Result<Option<&'static str>, String> {
    let mut readers: Vec<(&'static str, Box<dyn Console>)> = vec![
        ("CTest console", Box::<ctest::Reader>::default()),
        ("lit console", Box::<lit::Reader>::default()),
        ("GoogleTest console", Box::<gtest::Reader>::default()),
        ("pytest console", Box::<pytest::Reader>::default()),
        ("Julia summary", Box::<julia::Reader>::default()),
    ];
    let mut records = Vec::new();
    each_line(input, |line| {
        if let Some(owner) = readers.iter_mut().position(|(_, reader)| reader.line(line, &mut records)) {
            readers.swap(0, owner);
            readers.truncate(1);
        }
        records.drain(..).try_for_each(&mut *sink)
    })?;
    let [(name, reader)] = readers.as_mut_slice() else {
        return Ok(None);
    };
    reader.end(&mut records);
    records.into_iter().try_for_each(sink)?;
    Ok(Some(name))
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
