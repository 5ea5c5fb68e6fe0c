//! Values in; text, JSON, JUnit, CSV, Markdown or HTML out. Names, logs and commit messages are
//! only ever text in each of them.

mod causes;
pub mod ci;
mod command_line;
mod excerpt;
mod grid;
pub mod html;
mod issue;
pub mod json;
pub mod markdown;
mod remarks;
mod story;
pub mod text;

pub use issue::issue;

use crate::model::text::without_escapes;
use crate::secrets;

/// Text that may be shown: its secrets are hidden, and each control character is spelled out, so that
/// it cannot steer a terminal. Every format passes its text through here before it escapes it.
pub fn printable(text: &str) -> String {
    let text = secrets::hide(text);
    let is_hostile = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hostile(c) {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
    }
    safe
}

/// The same, and on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', " ")
}

/// A log without its colours and carriage returns.
pub fn plain_log(log: &str) -> String {
    printable(&without_escapes(
        &log.replace("\r\n", "\n").replace('\r', "\n"),
    ))
}
