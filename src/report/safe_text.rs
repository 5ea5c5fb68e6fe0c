//! Makes text that came from a test, a log or a commit safe to show.

use crate::model::text::without_escapes;
use crate::secrets;

/// Text that may be shown: its secrets are hidden, and each control character is spelled out, so that
/// it cannot steer a terminal. Every format passes its text through here before it escapes it.
pub fn printable(text: &str) -> String {
    let text = secrets::hide(text);
    // The ranges hold the marks that turn the direction of text around.
    let is_hostile = |letter: char| {
        (letter.is_control() && letter != '\n' && letter != '\t')
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_hostile(letter) {
            safe.extend(letter.escape_default())
        } else {
            safe.push(letter)
        }
    }
    safe
}

/// [`printable`] text on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', " ")
}

/// A log without its colours and carriage returns.
pub fn plain_log(log: &str) -> String {
    printable(&without_escapes(
        &log.replace("\r\n", "\n").replace('\r', "\n"),
    ))
}

/// Whether a text may be made a link. Any other scheme could run a script.
pub fn is_web_address(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_graphic() && !"<>\"`\\".contains(letter);
    (text.starts_with("https://") || text.starts_with("http://")) && text.chars().all(is_plain)
}
