//! Compiles the patterns that are written in this program.

use regex::Regex;

/// A test exercises each pattern, so none is invalid.
#[allow(clippy::expect_used)]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}
