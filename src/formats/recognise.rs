//! A console log belongs to the first framework that recognises one of its lines. The output of
//! a framework that runs inside another is then only the outer test's log.

use std::io::BufRead;

use super::console::Console;
use super::{Sink, ctest, each_line, gtest, julia, lit, pytest};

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
