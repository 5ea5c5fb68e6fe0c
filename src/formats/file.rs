//! Tells a result file's format from its structure, and hands the file to that format's reader.
//!
//! A report in XML or JSON may follow some lines that the program printed. If those are a framework's console,
//! the file is that console, and the report is only what one of its tests printed.

use std::io::{BufRead, Cursor, Read};
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use super::record::{Record, Sink};
use super::totals::{Reading, Totals};
use super::{benchmark, lit, recognise, xml};
use crate::model::text::{pattern, without_bom};

/// A report begins within this many bytes.
const HEAD: u64 = 64 * 1024;

/// The start of a report. Its group says which reader it is for.
static REPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        concat!(
            r"(?m)(?<any_xml>\A\s*<\?xml)|^[ \t]*(?:(?<xml>(?:<\?xml[^>]*>\s*)?<(?:{roots})[\s/>])",
            r#"|(?<lit>\{{\s*"(?:__version__"|elapsed"|tests"\s*:\s*\[))"#,
            r#"|(?<benchmark>\{{\s*"(?:context"\s*:\s*\{{|benchmarks")))"#,
        ),
        roots = xml::ROOTS.join("|")
    ))
});

/// Whether the start of a file is JSON throughout. A log may begin with some lines of it.
fn is_json(head: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(head).into_iter::<IgnoredAny>();
    let is_text = values.any(|value| value.is_err_and(|error| !error.is_eof()));
    head.trim_start().starts_with(['{', '[']) && !is_text
}

fn read_by_structure(mut input: impl BufRead, sink: Sink) -> Result<Option<Reading>, String> {
    let mut bytes = Vec::new();
    input
        .by_ref()
        .take(HEAD)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    // The last character may be cut in two, so the text is only looked at, and the bytes are read.
    let head = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let mark = head.len() - without_bom(head).len();
    let head = without_bom(head);
    let from = |start: usize| Cursor::new(&bytes[mark + start..]).chain(input);
    let named = |format: &str| {
        Some(Reading {
            format: format.into(),
            ..Reading::default()
        })
    };
    let Some(report) = REPORT.captures(head) else {
        if is_json(head) {
            return Err(
                "it is JSON, and neither lit's nor Google Benchmark's; have the run write JUnit"
                    .into(),
            );
        }
        return recognise::read(from(0), sink);
    };
    let start = report.get_match().start();
    if recognise::is_console(&head[..start]) {
        recognise::read(from(0), sink)
    } else if report.name("any_xml").or(report.name("xml")).is_some() {
        xml::read(from(start), sink).map(Some)
    } else if report.name("lit").is_some() {
        lit::read_json(from(start), sink).map(|()| named("lit JSON"))
    } else {
        benchmark::read(from(start), sink).map(|()| named("Google Benchmark JSON"))
    }
}

/// Reads a result file of any known format, and checks it against its own totals. `None` if it has no
/// known format.
pub fn read(input: impl BufRead, sink: Sink) -> Result<Option<Reading>, String> {
    let mut named = Totals::default();
    let mut counting_sink = |record: Record| {
        named.count(record.said);
        sink(record)
    };
    let Some(reading) = read_by_structure(input, &mut counting_sink)? else {
        return Ok(None);
    };
    let reading = Reading { named, ..reading };
    reading.check()?;
    Ok(Some(reading))
}
