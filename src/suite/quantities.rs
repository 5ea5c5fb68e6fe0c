//! Durations and sizes, as flags and the keys of a suite both write them.

/// Reads `90`, `90s`, `1.5m` or `2h 30m`.
pub fn seconds(text: &str) -> Result<f64, String> {
    let with_units = || {
        // Months and years have a length only when they are counted from some day.
        let from = jiff::civil::date(2001, 1, 1);
        let span: jiff::Span = text.parse().ok()?;
        span.total((jiff::Unit::Second, from)).ok()
    };
    let parsed = text.parse().ok().or_else(with_units);
    let sane = parsed.filter(|&seconds| seconds > 0.0 && seconds < 1e9);
    sane.ok_or_else(|| format!("`{text}` is not a duration, such as 90s, 2m or 1h 30m"))
}

/// As [`seconds`], for a time that may be none at all: `0`, or `0` with a unit.
pub fn seconds_or_zero(text: &str) -> Result<f64, String> {
    if text.trim_end_matches(char::is_alphabetic).trim().parse() == Ok(0.0) {
        return Ok(0.0);
    }
    seconds(text)
}

/// Reads `500M`, `20G` or `1.5TB`, in powers of 1024.
pub fn bytes(text: &str) -> Result<u64, String> {
    let upper = text.to_uppercase();
    let bare = upper.trim_end_matches('B').trim_end_matches('I');
    let power = "KMGT"
        .chars()
        .position(|unit| bare.ends_with(unit))
        .map_or(0, |at| at + 1);
    let number = bare[..bare.len() - power.min(1)]
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|&number| number >= 0.0);
    let size = number.map(|number| (number * 1024_f64.powi(power as i32)) as u64);
    size.ok_or_else(|| format!("`{text}` is not a size, such as 500M or 20G"))
}
