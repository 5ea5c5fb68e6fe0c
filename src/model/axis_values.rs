//! The axes that a suite declares, as a configuration holds them: by name, each at one value.
//!
//! A value is text. That of a repository is a full commit id, with a `+` after it where uncommitted
//! work lies over the commit. No other axis may have such a value, so a stored result says by itself
//! which of its axes are repositories.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::text::short;

/// The value of each declared axis, by the axis's name.
pub type AxisValues = BTreeMap<String, String>;

/// The word for every value of an axis, as in `--set block=all`.
pub const ALL_VALUES: &str = "all";

/// These name the parts that every configuration has, or the axis of a built-in search.
const RESERVED_NAMES: [&str; 5] = ["rocm", "commit", "arch", "variant", "environment"];

/// Says what is wrong with the name of an axis, if anything is.
pub fn check_axis_name(name: &str) -> Result<(), String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_plain) {
        return Err(format!(
            "`{name}` cannot name an axis: begin with a letter, and use only letters, digits, `_` and `-`"
        ));
    }
    if RESERVED_NAMES.contains(&name.to_lowercase().as_str()) {
        return Err(format!(
            "`{name}` cannot name an axis: {} are gpubisect's own",
            RESERVED_NAMES.join(", ")
        ));
    }
    Ok(())
}

/// The variable in which commands see an axis: `GPUBISECT_AXIS_BLOCK_SIZE` for `block-size`.
pub fn axis_variable(name: &str) -> String {
    format!("GPUBISECT_AXIS_{}", name.to_uppercase().replace('-', "_"))
}

/// The value of an axis that is a repository.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AxisCommit<'a> {
    pub id: &'a str,
    /// Whether the working tree's uncommitted changes lie over the commit.
    pub dirty: bool,
}

impl<'a> AxisCommit<'a> {
    /// `None` for the value of any other kind of axis.
    pub fn parse(value: &'a str) -> Option<Self> {
        let id = value.strip_suffix('+').unwrap_or(value);
        let is_id = id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then_some(Self {
            id,
            dirty: id != value,
        })
    }

    /// Whether a value of any axis is a commit with uncommitted work over it.
    pub fn is_dirty(value: &str) -> bool {
        AxisCommit::parse(value).is_some_and(|commit| commit.dirty)
    }
}

impl fmt::Display for AxisCommit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.id, if self.dirty { "+" } else { "" })
    }
}

/// A value as people read it, which shortens a commit's id.
pub fn short_value(value: &str) -> String {
    match AxisCommit::parse(value) {
        Some(commit) => AxisCommit {
            id: short(commit.id),
            ..commit
        }
        .to_string(),
        None => value.to_string(),
    }
}

/// "amrex=1a2b3c4d5e block=128".
pub fn describe_axes(values: &AxisValues) -> String {
    values
        .iter()
        .map(|(name, value)| format!("{name}={}", short_value(value)))
        .join(" ")
}

/// Sorts the values of an axis where the suite's own order is not at hand, as among stored results.
/// Numbers within a value count as numbers, so `64` comes before `128`, and `6.9` before `6.10`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ValueOrder(Vec<Piece>);

/// A run of digits, or a run of anything else.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Number(u128),
    Text(String),
}

impl ValueOrder {
    pub fn of(value: &str) -> Self {
        let runs = value.chars().chunk_by(char::is_ascii_digit);
        let pieces = runs.into_iter().map(|(_, run)| {
            let text: String = run.collect();
            text.parse().map_or(Piece::Text(text), Piece::Number)
        });
        Self(pieces.collect())
    }
}

/// `NAME=VALUE` as it was typed, before the suite has said what the value means.
#[derive(Clone, Debug, PartialEq)]
pub struct AxisSetting {
    pub axis: String,
    pub word: String,
}

impl FromStr for AxisSetting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usage = "give an axis and its value, such as block=128";
        let (axis, word) = text.split_once('=').ok_or(usage)?;
        if axis.is_empty() || word.is_empty() {
            return Err(usage.into());
        }
        check_axis_name(axis)?;
        Ok(Self {
            axis: axis.to_string(),
            word: word.to_string(),
        })
    }
}

impl fmt::Display for AxisSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.axis, self.word)
    }
}
