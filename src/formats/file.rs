//! Tells a result file's format from its first bytes, and hands the file to that format's reader.

use std::io::BufRead;

use super::record::Sink;
use super::{lit, recognise, xml};
use crate::model::text::without_bom;

const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
/// The first bytes of a zip, a bzip2 and an xz file.
const PACKED_MARKS: [&[u8]; 3] = [b"PK\x03\x04", b"BZh9", b"\xfd7zXZ"];

/// Reads a result file of any known format, and gives the format's name. `None` if it has none.
pub fn read(mut input: impl BufRead, sink: Sink) -> Result<Option<&'static str>, String> {
    let start = input.fill_buf().map_err(|error| error.to_string())?;
    if UTF16_MARKS.iter().any(|mark| start.starts_with(mark)) {
        return Err("it is UTF-16; save it as UTF-8".into());
    }
    if PACKED_MARKS.iter().any(|mark| start.starts_with(mark)) {
        return Err("it is packed in another way than gzip or zstd; unpack it first".into());
    }
    let start = String::from_utf8_lossy(start).into_owned();
    let head = without_bom(&start);
    input.consume(start.len() - head.len());
    let is_lit_json = head.trim_start().starts_with('{')
        && (head.contains("\"__version__\"") || head.contains("\"tests\""));
    if xml::is_report(head) {
        xml::read(input, sink).map(Some)
    } else if is_lit_json {
        lit::read_json(input, sink).map(|()| Some("lit JSON"))
    } else {
        recognise::read(input, sink)
    }
}
