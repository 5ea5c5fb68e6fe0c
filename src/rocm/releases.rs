//! The releases that are known to exist. They show what a gap hides, and never reject a version.

use crate::model::Version;
use crate::model::text::day;

const KNOWN: &str = "4.0.0 4.0.1 4.1.0 4.1.1 4.2.0 4.3.0 4.3.1 4.5.0 4.5.2 5.0.0 5.0.1 5.0.2 5.1.0 5.1.1 \
    5.1.3 5.2.0 5.2.1 5.2.3 5.3.0 5.3.2 5.3.3 5.4.0 5.4.1 5.4.2 5.4.3 5.5.0 5.5.1 5.6.0 5.6.1 5.7.0 5.7.1 \
    6.0.0 6.0.2 6.1.0 6.1.1 6.1.2 6.1.5 6.2.0 6.2.1 6.2.2 6.2.4 6.3.0 6.3.1 6.3.2 6.3.3 6.4.0 6.4.1 6.4.2 \
    6.4.3 6.4.4 7.0.0 7.0.1 7.0.2 7.1.0 7.1.1 7.2.0 7.2.1 7.2.2 7.2.3 7.2.4 7.9.0 7.10.0 7.11.0 7.12.0 \
    7.13.0 7.14.0 7.14.1 10.0.0 10.1.0";

fn known() -> impl Iterator<Item = Version> {
    KNOWN
        .split_whitespace()
        .filter_map(|text| text.parse().ok())
}

/// The known releases that lie strictly between two versions.
pub fn between(low: &Version, high: &Version) -> Vec<Version> {
    known()
        .filter(|known| known > low && known < high && !known.matches(low))
        .collect()
}

/// Whether a word is known to name something that can be fetched: a release from 5.0 on, a nightly, or a nightly's day.
pub fn is_published(word: &str) -> bool {
    if day(word).is_some() {
        return true;
    }
    let Ok(wanted) = word.parse::<Version>() else {
        return false;
    };
    wanted.date().is_some() || known().any(|known| known.triple()[0] >= 5 && known.matches(&wanted))
}

/// Whether a range leads from the releases 7.0 to 7.2 into TheRock's, from 7.9 on. Those were made side by side, so a
/// higher version there need not be a later one.
pub fn crosses_streams(low: &Version, high: &Version) -> bool {
    ([7, 0, 0]..[7, 9, 0]).contains(&low.triple()) && high.triple() >= [7, 9, 0]
}
