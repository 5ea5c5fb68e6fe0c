//! Walks through a file of XML in bounded memory. Entities are never expanded.

use std::io::BufRead;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::Event;

use super::dialect::{Attributes, Dialect};
use super::{catch2, ctest, junit};
use crate::formats::record::{LARGEST_ELEMENT, Sink};
use crate::formats::totals::Reading;
use crate::model::text::clip;

const DEEPEST: usize = 256;

/// The outermost elements of the reports that are known.
pub const ROOTS: [&str; 6] = [
    "testsuites",
    "testsuite",
    "testrun",
    "Catch",
    "Catch2TestRun",
    "Site",
];

fn dialect_of(root: &str) -> Result<Box<dyn Dialect>, String> {
    match root {
        "testsuites" | "testsuite" | "testrun" => Ok(Box::<junit::Reader>::default()),
        "Catch" | "Catch2TestRun" => Ok(Box::<catch2::Reader>::default()),
        "Site" => Ok(Box::<ctest::Reader>::default()),
        _ => Err(format!(
            "it is XML that begins with <{}>, and so neither JUnit nor Catch2's or CTest's own; have the run write JUnit",
            clip(root, 40)
        )),
    }
}

/// Several reports may follow each other in one file.
pub fn read(input: impl BufRead, sink: Sink) -> Result<Reading, String> {
    let mut reader = quick_xml::Reader::from_reader(input.take(LARGEST_ELEMENT));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut reading = Reading::default();
    let mut open_report: Option<Box<dyn Dialect>> = None;
    let mut records = Vec::new();
    let mut buffer = Vec::new();
    let mut depth = 0;
    loop {
        buffer.clear();
        reader.get_mut().set_limit(LARGEST_ELEMENT);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            return Err(format!(
                "one of its elements is larger than {} MiB; import the console instead",
                LARGEST_ELEMENT >> 20
            ));
        }
        let event = event
            .map_err(|error| format!("bad XML at byte {}: {error}", reader.buffer_position()))?;
        let Some(report) = &mut open_report else {
            match event {
                Event::Start(root) => {
                    let mut report = dialect_of(root.name().as_ref())?;
                    report.open(root.name().as_ref(), &Attributes::of(&root));
                    open_report = Some(report);
                }
                Event::DocType(text) if text.contains("<!ENTITY") => {
                    return Err("it declares XML entities, which no test report needs".into());
                }
                Event::Eof if reading.format.is_empty() => return Err(cut_short()),
                Event::Eof => return Ok(reading),
                _ => {}
            }
            continue;
        };
        match event {
            Event::Start(_) if depth == DEEPEST => {
                return Err(format!("its XML is more than {DEEPEST} levels deep"));
            }
            Event::Start(element) => {
                depth += 1;
                report.open(element.name().as_ref(), &Attributes::of(&element));
            }
            Event::End(element) => {
                report.close(element.name().as_ref(), &mut records);
                records.drain(..).try_for_each(&mut *sink)?;
                if depth > 0 {
                    depth -= 1;
                } else {
                    reading.format = report.name().into();
                    reading.stated.add(report.stated());
                    open_report = None;
                }
            }
            Event::Text(text) => report.text(&text),
            Event::CData(text) => report.text(&text),
            Event::GeneralRef(name) => match name.resolve_char_ref() {
                Ok(Some(character)) => report.text(&character.to_string()),
                _ => report.text(resolve_predefined_entity(&name).unwrap_or("\u{fffd}")),
            },
            Event::Eof => return Err(cut_short()),
            _ => {}
        }
    }
}

fn cut_short() -> String {
    "its XML is cut short; import the run's console log instead".into()
}
