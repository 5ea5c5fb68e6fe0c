//! A process's output, bounded in size without losing what is judged in it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::bytes::{Regex, RegexSet};

/// How many bytes are kept of the start, and at least of the end.
const HEAD: usize = 16 * 1024;
const TAIL: usize = 48 * 1024;
/// A kept match brings at most this much of its line on either side, and is at most twice as long.
const REACH: usize = 1000;

/// Patterns whose first and last matches survive, wherever in the output they are.
#[derive(Debug)]
pub struct Keep {
    /// Says in one pass which of `each` match at all.
    set: RegexSet,
    each: Vec<Regex>,
}

impl Keep {
    /// Adds `patterns` to the words that mark a failure in any log. Invalid patterns are left out.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        let usual = "fault by GPU|Fault Error|HSA_STATUS|Sanitizer|Exception by GPU|error:|ERROR:|FAILED:|\
                     Assertion|No space left|hipError|illegal memory";
        let all = patterns
            .into_iter()
            .map(|pattern| format!("(?m){pattern}"))
            .chain(usual.split('|').map(String::from));
        let each: Vec<Regex> = all
            .filter_map(|pattern| Regex::new(&pattern).ok())
            .collect();
        Self {
            set: RegexSet::new(each.iter().map(Regex::as_str)).unwrap_or_default(),
            each,
        }
    }
}

static USUAL: LazyLock<Keep> = LazyLock::new(|| Keep::new([]));

/// The lines around one match.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct KeptLines {
    /// Where they begin in the output, counted from the end of its head.
    position: usize,
    bytes: Vec<u8>,
}

/// What is kept of one pattern's matches in the part that is left out.
#[derive(Clone, Debug)]
struct KeptMatches {
    first: KeptLines,
    last: KeptLines,
}

/// Output of any size, kept as its head, its tail, and the lines between them that are wanted.
#[derive(Clone, Debug, Default)]
pub struct Capture {
    keep: Option<Arc<Keep>>,
    head: Vec<u8>,
    /// By the index of the pattern.
    kept: BTreeMap<usize, KeptMatches>,
    /// How many bytes between the head and the tail are left out.
    dropped: usize,
    tail: Vec<u8>,
}

impl Capture {
    /// Whether so much has come that the next bytes may be left out.
    pub fn is_filling_up(&self) -> bool {
        self.tail.len() > TAIL / 2
    }

    /// From here on, keeps the matches of these patterns.
    pub fn keep(&mut self, keep: impl FnOnce() -> Arc<Keep>) {
        self.keep.get_or_insert_with(keep);
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = if self.tail.is_empty() {
            HEAD - self.head.len()
        } else {
            0
        };
        let (first, rest) = bytes.split_at(bytes.len().min(room));
        self.head.extend_from_slice(first);
        for piece in rest.chunks(TAIL) {
            self.tail.extend_from_slice(piece);
            if self.tail.len() > 2 * TAIL {
                self.shrink();
            }
        }
    }

    pub fn push_line(&mut self, line: &str) {
        self.push(line.as_bytes());
        self.push(b"\n");
    }

    /// Drops the start of the tail, after keeping the wanted lines in it. Cuts fall between lines.
    fn shrink(&mut self) {
        if self.dropped == 0 {
            // The head's unfinished last line goes back to the tail, where the rest of it is.
            let unfinished = self.head.split_off(line_start(&self.head, self.head.len()));
            self.tail.splice(..0, unfinished);
        }
        let cut = line_end(&self.tail, self.tail.len().saturating_sub(TAIL));
        let keep = self.keep.as_deref().unwrap_or(&USUAL);
        // A match that begins before the cut may run on for some lines after it.
        let searched = &self.tail[..line_end(&self.tail, (cut + REACH).min(self.tail.len()))];
        for pattern in keep.set.matches(searched) {
            let mut matches = keep.each[pattern]
                .find_iter(searched)
                .take_while(|found| found.start() < cut);
            let lines = |found: regex::bytes::Match| {
                let start = line_start(searched, found.start());
                let match_end = found.end().min(found.start() + 2 * REACH);
                let last_byte = match_end.saturating_sub(1).max(start);
                KeptLines {
                    position: self.dropped + start,
                    bytes: searched[start..line_end(searched, last_byte)].to_vec(),
                }
            };
            let Some(first) = matches.next() else {
                continue;
            };
            let last = lines(matches.last().unwrap_or(first));
            let first = match self.kept.remove(&pattern) {
                Some(earlier) => earlier.first,
                None => lines(first),
            };
            self.kept.insert(pattern, KeptMatches { first, last });
        }
        self.dropped += cut;
        self.tail.drain(..cut);
    }

    pub fn finish(mut self) -> String {
        if self.dropped > 0 {
            self.head
                .extend(format!("\n[... {} bytes left out ...]\n", self.dropped).bytes());
            let kept = self.kept.into_values();
            let mut in_order: Vec<KeptLines> =
                kept.flat_map(|kept| [kept.first, kept.last]).collect();
            in_order.sort();
            in_order.dedup();
            for lines in in_order {
                self.head
                    .extend(lines.bytes.trim_ascii_end().iter().chain(b"\n[...]\n"));
            }
        }
        self.head.append(&mut self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

/// The position at which the line around `at` begins, but at most [`REACH`] before it.
fn line_start(bytes: &[u8], at: usize) -> usize {
    at - bytes[..at]
        .iter()
        .rev()
        .take(REACH)
        .take_while(|&&byte| byte != b'\n')
        .count()
}

/// The position after the line break that follows `at`, but at most [`REACH`] further on.
fn line_end(bytes: &[u8], at: usize) -> usize {
    let rest = bytes[at..]
        .iter()
        .take(REACH)
        .take_while(|&&byte| byte != b'\n')
        .count();
    (at + rest + 1).min(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_head_its_tail_and_a_buried_fault() {
        let mut capture = Capture::default();
        capture.push_line("first");
        for line in 0..100_000 {
            capture.push_line(if line == 50_000 {
                "Memory access fault by GPU node-1"
            } else {
                "x error: noise"
            });
        }
        capture.push(b"last \xff");
        let log = capture.finish();
        assert!(log.starts_with("first\n") && log.ends_with("last \u{fffd}"));
        assert!(log.contains("\nMemory access fault by GPU node-1\n"));
        assert!(log.len() < HEAD + 2 * TAIL + REACH);
    }

    #[test]
    fn mutated_floods_stay_bounded_in_pieces_of_any_size() {
        let floods =
            crate::model::fuzz::mutated_bytes("step 1\nx error: é\n\nAssertion").step_by(10);
        for (round, piece) in floods.enumerate() {
            let mut capture = Capture::default();
            let flood = piece.repeat(4 * TAIL / piece.len());
            flood
                .chunks(1000 + round * 997)
                .for_each(|chunk| capture.push(chunk));
            assert!(capture.finish().chars().count() < HEAD + 3 * TAIL);
        }
    }

    #[test]
    fn the_last_match_of_a_pattern_is_the_last_in_the_log_wherever_it_fell() {
        for before in (0..30_000).step_by(331) {
            let mut capture = Capture::default();
            capture.keep(|| Arc::new(Keep::new([r"took (\d+) ms"])));
            let text = format!(
                "took 900 ms\n{}took 12 ms\n{}",
                "noise\n".repeat(before),
                "noise\n".repeat(40_000)
            );
            text.as_bytes()
                .chunks(4096)
                .for_each(|chunk| capture.push(chunk));
            assert_eq!(
                capture.finish().lines().rfind(|line| line.contains("took")),
                Some("took 12 ms")
            );
        }
    }
}
