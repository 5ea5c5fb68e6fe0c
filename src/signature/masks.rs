//! Makes signatures comparable, by taking out what varies between occurrences of one failure.

use std::sync::LazyLock;

use regex::Regex;

use super::table;
use crate::model::text::{clip, pattern};

static MASKS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    table::MASKS
        .iter()
        .map(|&(source, mask)| (pattern(source), mask))
        .collect()
});

/// A line without its addresses, pids, paths, line numbers and other numbers that vary.
/// Its secrets are hidden as it is clipped, before the masks could change them beyond recognition.
pub fn normalise(line: &str) -> String {
    let mut text = clip(line, 1000).into_owned();
    for (pattern, mask) in MASKS.iter() {
        text = pattern.replace_all(&text, *mask).into_owned();
    }
    clip(text.trim(), 200).into_owned()
}
