//! Holds one output against its reference, a line at a time: the words exactly, and the numbers within a
//! tolerance. What is not text is held byte against byte.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::model::Tolerance;
use crate::model::text::{clip, count, pattern};
use crate::secrets;

/// A longer line is taken in pieces, so that memory stays bounded.
const LONGEST_LINE: u64 = 64 << 20;
/// How much is quoted of a line whose words differ.
const QUOTED_LETTERS: usize = 40;

/// Fortran writes an exponent with a D, and one of three digits with no letter at all.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[-+]?(?:[0-9]?\.[0-9]+[-+][1-9][0-9]{2}\b|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?)",
    )
});

/// One side of a comparison.
pub struct Written<'a, R> {
    pub contents: R,
    /// The folder in which it was built. Each configuration has another, so it is no difference.
    pub tree: &'a str,
}

/// How an output differs from its reference.
#[derive(Debug)]
pub struct Difference {
    /// Where it first does, and by how much: "at line 3: 1.5 for 1.25, off by 2.5e-1 (relative 2.0e-1)".
    pub first: String,
    /// How far it goes beyond that, where more than one number is off.
    pub extent: Option<String>,
}

/// What two lines differ in.
enum Mismatch {
    Words(String),
    Number { words: String, amount: f64 },
}

/// `None` if the output agrees with the reference.
pub fn difference(
    mut ours: Written<impl BufRead>,
    mut reference: Written<impl BufRead>,
    tolerance: Tolerance,
) -> io::Result<Option<Difference>> {
    let mut found = Mismatches::default();
    let mut our_line = Vec::new();
    let mut their_line = Vec::new();
    let mut offset = 0;
    for line in 1.. {
        next_line(&mut ours.contents, &mut our_line)?;
        next_line(&mut reference.contents, &mut their_line)?;
        if our_line.is_empty() && their_line.is_empty() {
            break;
        }
        if our_line != their_line {
            let (Some(our_text), Some(their_text)) = (as_text(&our_line), as_text(&their_line))
            else {
                let same = our_line.iter().zip(&their_line).take_while(|(a, b)| a == b);
                let place = format!("at byte {}", offset + same.count() + 1);
                found.first.get_or_insert(place);
                break;
            };
            let our_text = our_text.replace(ours.tree, "...");
            let their_text = their_text.replace(reference.tree, "...");
            // Once the words differ, later lines need not be each other's counterparts.
            if !found.add(line, mismatches(&our_text, &their_text, tolerance)) {
                break;
            }
        }
        offset += our_line.len();
    }
    Ok(found.into_difference())
}

/// Leaves `line` empty at the end.
fn next_line(contents: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<()> {
    line.clear();
    let mut limited = contents.by_ref().take(LONGEST_LINE);
    limited.read_until(b'\n', line).map(drop)
}

/// `None` for binary data. Text that is not UTF-8 is read as Latin-1, in which every byte is a letter.
fn as_text(line: &[u8]) -> Option<String> {
    let is_binary = |byte: &u8| *byte < b' ' && !b"\t\n\r\x0c\x1b".contains(byte);
    if line.iter().any(is_binary) {
        return None;
    }
    let as_latin = |_| line.iter().copied().map(char::from).collect();
    Some(std::str::from_utf8(line).map_or_else(as_latin, String::from))
}

#[derive(Default)]
struct Mismatches {
    first: Option<String>,
    numbers: usize,
    largest: f64,
    line_of_largest: usize,
}

impl Mismatches {
    /// Takes in those of one line, and says whether they were all of numbers.
    fn add(&mut self, line: usize, mismatches: Vec<Mismatch>) -> bool {
        for mismatch in mismatches {
            let (Mismatch::Words(words) | Mismatch::Number { words, .. }) = &mismatch;
            self.first
                .get_or_insert_with(|| format!("at line {line}: {words}"));
            let Mismatch::Number { amount, .. } = mismatch else {
                return false;
            };
            self.numbers += 1;
            if amount > self.largest {
                self.largest = amount;
                self.line_of_largest = line;
            }
        }
        true
    }

    fn into_difference(self) -> Option<Difference> {
        let extent = (self.numbers > 1).then(|| {
            format!(
                "{} are off, the most by {:.1e}, at line {}",
                count(self.numbers, "number"),
                self.largest,
                self.line_of_largest
            )
        });
        Some(Difference {
            first: self.first?,
            extent,
        })
    }
}

fn value_of(number: &str) -> f64 {
    let mut usual = number.replace(['d', 'D'], "e");
    if !usual.contains(['e', 'E'])
        && let Some(sign @ 1..) = usual.rfind(['-', '+'])
    {
        usual.insert(sign, 'e');
    }
    usual.parse().unwrap_or(f64::NAN)
}

/// The text around a line's numbers. Its spacing is left out, since columns shift with signs and digits. So is
/// the sign of a NaN, which means nothing.
fn words_of(line: &str) -> Vec<String> {
    let words = |part: &str| part.replace("-nan", "nan").split_whitespace().join(" ");
    NUMBER.split(line).map(words).collect()
}

/// How two lines differ. An empty one is the end of its file. Without a tolerance, any difference counts.
fn mismatches(ours: &str, theirs: &str, tolerance: Tolerance) -> Vec<Mismatch> {
    if ours == theirs {
        return Vec::new();
    }
    if ours.is_empty() || theirs.is_empty() || words_of(ours) != words_of(theirs) {
        return vec![different_words(ours, theirs)];
    }
    let mut mismatches = Vec::new();
    for (our_number, their_number) in NUMBER.find_iter(ours).zip(NUMBER.find_iter(theirs)) {
        let our_text = our_number.as_str();
        let their_text = their_number.as_str();
        let wanted = value_of(their_text);
        let amount = (value_of(our_text) - wanted).abs();
        let allowed = tolerance.atol + tolerance.rtol * wanted.abs();
        if our_text == their_text || (amount.is_finite() && amount <= allowed) {
            continue;
        }
        let mut words = format!("{our_text} for {their_text}, off by {amount:.1e}");
        if wanted != 0.0 {
            words += &format!(" (relative {:.1e})", amount / wanted.abs());
        }
        mismatches.push(Mismatch::Number { words, amount });
    }
    if mismatches.is_empty() && tolerance == Tolerance::default() {
        mismatches.push(different_words(ours, theirs));
    }
    mismatches
}

/// Quotes both lines, from a little before where they part.
fn different_words(ours: &str, theirs: &str) -> Mismatch {
    // A secret that is cut short could no longer be recognised.
    let ours = secrets::hide(ours);
    let theirs = secrets::hide(theirs);
    let same = ours.chars().zip(theirs.chars()).take_while(|(a, b)| a == b);
    let skipped = same.count().saturating_sub(QUOTED_LETTERS / 2);
    let quoted = |line: &str| {
        if line.is_empty() {
            return "the end".to_string();
        }
        let shown: String = line
            .chars()
            .skip(skipped)
            .take(2 * QUOTED_LETTERS)
            .collect();
        format!("{:?}", clip(shown.trim_end_matches('\n'), QUOTED_LETTERS))
    };
    Mismatch::Words(format!("{} for {}", quoted(&ours), quoted(&theirs)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(ours: &str, theirs: &str, rtol: f64, atol: f64) -> String {
        let side = |text: &'_ str, tree| Written {
            contents: io::Cursor::new(text.to_string()),
            tree,
        };
        let tolerance = Tolerance { rtol, atol };
        let found = difference(side(ours, "/w/a"), side(theirs, "/w/b"), tolerance).unwrap();
        found.map_or(String::new(), |found| {
            found.first
                + &found
                    .extent
                    .map_or(String::new(), |more| format!("; {more}"))
        })
    }

    #[test]
    fn numbers_agree_within_the_tolerance_however_they_are_written() {
        assert_eq!(told("e =  1.0000001\r\n", "e = 1\n", 1e-6, 0.0), "");
        assert_eq!(told("x,-1e-12,2.5D+01\n", "x, 1e-12,25\n", 0.0, 1e-9), "");
        assert_eq!(told("e -nan", "e nan", 1e-6, 0.0), "");
        assert_eq!(told("0.1-100", "1e-101", 1e-6, 0.0), "");
        assert_ne!(told("0.1234-100", "0.1234-101", 2e-2, 0.0), "");
        assert_eq!(told("in /w/a/src\n", "in /w/b/src\n", 0.0, 0.0), "");
        assert_eq!(
            told("a\n1.5 0\n9\n", "a\n1.25 0\n1\n", 0.1, 0.0),
            "at line 2: 1.5 for 1.25, off by 2.5e-1 (relative 2.0e-1); \
             2 numbers are off, the most by 8.0e0, at line 3"
        );
    }

    #[test]
    fn no_tolerance_covers_other_words_a_nan_a_short_file_or_binary_data() {
        let any = 1e300;
        assert_eq!(
            told("e nan\n", "e 1\n", any, any),
            r#"at line 1: "e nan" for "e 1""#
        );
        assert_eq!(
            told("1\n", "1\n2\n", any, any),
            r#"at line 2: the end for "2""#
        );
        assert_eq!(
            told("1 2\n", "1\n", any, any),
            r#"at line 1: "1 2" for "1""#
        );
        assert_eq!(told("a\n\x001", "a\n\x002", any, any), "at byte 4");
        assert_ne!(told("1e999\n", "1\n", any, any), "");
    }

    #[test]
    fn mutated_outputs_agree_with_themselves_and_not_with_the_original() {
        let original = "step 1: e = -1.5D+01, 0.1234-100 nan\r\nin 2.5e-3 .5\n";
        for text in crate::model::fuzz::mutated(original) {
            assert_eq!(told(&text, &text, 1e-6, 0.0), "");
            assert_eq!(
                told(&text, original, 0.0, 0.0).is_empty(),
                text == original,
                "{text}"
            );
        }
    }

    #[test]
    fn without_a_tolerance_every_digit_counts() {
        assert_ne!(
            told("18446744073709551615", "18446744073709551614", 0.0, 0.0),
            ""
        );
    }
}
