//! Small helpers for text that people read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::secrets;
pub use crate::secrets::pattern;

const USUAL_DIGITS: i32 = 4;
/// No two values of an `f64` agree in more significant digits than this.
const MOST_DIGITS: i32 = 17;
/// A value below ten to this power is written with an exponent.
const SMALLEST_PLAIN_MAGNITUDE: i32 = -6;

/// A text without the byte order mark that some editors put at the start of a file.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Removes colour codes and other terminal escapes.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') {
        anstream::adapter::strip_str(text).to_string().into()
    } else {
        text.into()
    }
}

/// Up to three candidates that `typed` may have been meant as, the closest first.
pub fn near_misses<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.to_lowercase();
    let mut scored: Vec<(f64, &str)> = Vec::new();
    for candidate in candidates {
        let lower = candidate.to_lowercase();
        // A candidate that holds the typed word is close, however much longer it is.
        let part = if typed.len() > 2 && lower.contains(&typed) {
            0.7
        } else {
            0.0
        };
        scored.push((
            strsim::normalized_damerau_levenshtein(&typed, &lower).max(part),
            candidate,
        ));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    let floor = scored.first().map_or(0.0, |best| best.0 - 0.1).max(0.6);
    scored
        .into_iter()
        .take_while(|near| near.0 >= floor)
        .take(3)
        .map(|near| near.1)
        .collect()
}

/// A number with its noun: "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` items, and how many more there are.
pub fn some_of<T: AsRef<str>>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let items: Vec<T> = items.into_iter().collect();
    let shown = items
        .iter()
        .take(most)
        .map(AsRef::as_ref)
        .collect::<Vec<_>>()
        .join(", ");
    match items.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// At most `most` characters. Secrets are hidden first, since half of one would no longer be found.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    let text = secrets::hide(text);
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text,
    }
}

/// Where the brackets that close at the end of a text open.
pub fn start_of_last_brackets(text: &str, open: char, close: char) -> Option<usize> {
    let inside = text.strip_suffix(close)?;
    let mut depth = 1;
    for (at, letter) in inside.char_indices().rev() {
        depth += i32::from(letter == close) - i32::from(letter == open);
        if depth == 0 {
            return Some(at);
        }
    }
    None
}

/// A run of bytes in a text, and the run in another text that takes its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Splice {
    pub start: usize,
    pub end: usize,
    pub lent_start: usize,
    pub lent_end: usize,
}

/// A text with some runs of another in it, each on lines of its own. `None` if a splice does not fit them.
pub fn spliced(base: &str, splices: &[Splice], lent: &str) -> Option<String> {
    let mut text = String::new();
    let mut copied = 0;
    for splice in splices {
        text += base.get(copied..splice.start)?;
        text.extend(["\n", lent.get(splice.lent_start..splice.lent_end)?, "\n"]);
        copied = splice.end;
    }
    Some(text + base.get(copied..)?)
}

/// Shortens a full commit id, and leaves anything else alone.
pub fn short(name: &str) -> &str {
    let is_id = name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { &name[..10] } else { name }
}

/// A command line that a POSIX shell splits into exactly these words.
pub fn shell_line<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quote = |word: T| {
        quoter
            .quote(word.as_ref())
            .map(Cow::into_owned)
            .unwrap_or_default()
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The day that a word such as `2026-08-01` names. A word with a time in it names none.
pub fn day(word: &str) -> Option<jiff::civil::Date> {
    if word.len() != "2026-08-01".len() {
        return None;
    }
    word.parse().ok()
}

/// A measured value to four significant digits, or whole.
pub fn number(value: f64) -> String {
    with_digits(value, USUAL_DIGITS)
}

/// A measured value with as many digits as it takes to tell it from another.
pub fn number_beside(value: f64, other: f64) -> String {
    let tells_apart = |&digits: &i32| with_digits(value, digits) != with_digits(other, digits);
    let digits = (USUAL_DIGITS..=MOST_DIGITS).find(tells_apart);
    // One more digit keeps rounding from making a small difference look like a whole unit of the last.
    with_digits(
        value,
        match digits {
            None | Some(USUAL_DIGITS) => USUAL_DIGITS,
            Some(digits) => (digits + 1).min(MOST_DIGITS),
        },
    )
}

fn with_digits(value: f64, digits: i32) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let magnitude = value.abs().log10().floor() as i32;
    if magnitude < SMALLEST_PLAIN_MAGNITUDE {
        let rounded: f64 = format!("{value:.*e}", (digits - 1) as usize)
            .parse()
            .unwrap_or(value);
        return format!("{rounded:e}");
    }
    let decimals = (digits - 1 - magnitude).max(0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 {
        text
    } else {
        text.trim_end_matches('0').trim_end_matches('.').to_string()
    }
}

/// "40s", "3m 20s", "2h 5m".
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        0..10 => format!("{seconds:.1}s"),
        10..60 => format!("{whole}s"),
        60..3600 => format!("{}m {}s", whole / 60, whole % 60),
        _ => format!("{}h {}m", whole / 3600, whole % 3600 / 60),
    }
}
