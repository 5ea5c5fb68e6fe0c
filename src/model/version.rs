//! ROCm versions, which are not semantic versions: `6.2`, `7.10.0a20251124`, `6.4.3leakfix`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    numbers: Vec<u64>,
    stage: Stage,
    text: String,
}

/// What follows the numbers. Versions with equal numbers sort in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Stage {
    Dev(u64),
    Nightly(u64),
    Candidate(u64),
    Stable,
    /// A site's own build: `6.4.3leakfix`, `10.0.0+asan`.
    Local,
    Post(u64),
}

/// The number that a text begins with, and the rest of the text.
fn leading_number(text: &str) -> Option<(u64, &str)> {
    let end = text
        .find(|c: char| !c.is_ascii_digit())
        .unwrap_or(text.len());
    Some((text[..end].parse().ok()?, &text[end..]))
}

impl Stage {
    fn of(suffix: &str) -> Self {
        let bare = suffix.trim_start_matches(['.', '~', '-']);
        let after = |word: &str| Some(leading_number(bare.strip_prefix(word)?)?.0);
        if suffix.is_empty() {
            Self::Stable
        } else if bare.starts_with("dev") {
            Self::Dev(after("dev").unwrap_or(0))
        } else if let Some(number) = after("rc").or(after("pre")) {
            Self::Candidate(number)
        } else if let Some(number) = after("post") {
            Self::Post(number)
        } else if let Some(date) = after("a") {
            Self::Nightly(date)
        } else if suffix.starts_with('~')
            && let Some((date, rest)) = leading_number(bare)
        {
            // A package of a nightly is `7.10.0~20251124`. One of a developer's build has `g` and a commit too.
            if rest.starts_with('g') {
                Self::Dev(date)
            } else {
                Self::Nightly(date)
            }
        } else {
            Self::Local
        }
    }
}

impl Version {
    /// Major, minor and patch, with zero for what is not known.
    pub fn triple(&self) -> [u64; 3] {
        [0, 1, 2].map(|at| self.numbers.get(at).copied().unwrap_or(0))
    }

    /// Whether `wanted` names this version: `5.3` names every 5.3.x, and a suffix only itself.
    pub fn matches(&self, wanted: &Self) -> bool {
        if wanted.stage != Stage::Stable {
            return self.text == wanted.text;
        }
        let padded = self.numbers.iter().chain(std::iter::repeat(&0));
        padded.take(wanted.numbers.len()).eq(&wanted.numbers)
    }

    /// Whether its numbers meet a requirement such as `>=6.2`.
    pub fn meets(&self, wanted: &semver::VersionReq) -> bool {
        let [major, minor, patch] = self.triple();
        wanted.matches(&semver::Version::new(major, minor, patch))
    }

    /// Whether this lies between the two, counting all that either of them names.
    pub fn within(&self, low: Option<&Self>, high: Option<&Self>) -> bool {
        low.is_none_or(|low| self >= low || self.matches(low))
            && high.is_none_or(|high| self <= high || self.matches(high))
    }

    /// The day on which a nightly was built.
    pub fn date(&self) -> Option<jiff::civil::Date> {
        let (Stage::Nightly(number) | Stage::Candidate(number)) = self.stage else {
            return None;
        };
        // A smaller number, as in `rc2`, only counts candidates.
        if number <= 10_000_000 {
            return None;
        }
        number.to_string().parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = || format!("`{text}` is not a ROCm version, such as 6.4 or 7.10.0a20251124");
        let (first, mut rest) = leading_number(text).ok_or_else(refuse)?;
        let mut numbers = vec![first];
        while let Some((number, after)) = rest.strip_prefix('.').and_then(leading_number) {
            numbers.push(number);
            rest = after;
        }
        let odd = |c: char| !c.is_ascii_alphanumeric() && !".~-+_".contains(c);
        if rest.contains(odd) || rest.contains("..") || (numbers.len() == 1 && !rest.is_empty()) {
            return Err(refuse());
        }
        Ok(Self {
            numbers,
            stage: Stage::of(rest),
            text: text.to_string(),
        })
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.text
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |version: &Self| {
            (
                version.triple(),
                version.numbers.get(3).copied(),
                version.stage,
            )
        };
        key(self)
            .cmp(&key(other))
            .then_with(|| self.text.cmp(&other.text))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn versions_order_by_number_then_stage() {
        let ordered = "5.7 5.7.1 5.10.0 6.4.3 6.4.3leakfix 6.4.4 7.9.0 7.10.0.dev0+abc 7.10.0~20251101g1a2b \
                       7.10.0~20251123 7.10.0a20251124 7.10.0rc0 7.10.0~rc2 7.10.0rc10 7.10.0 7.10.0+asan \
                       7.10.0.post1 10.0.0 10.1.0a20260811+bkc.20260814";
        let versions: Vec<Version> = ordered.split_whitespace().map(version).collect();
        for pair in versions.windows(2) {
            assert!(pair[0] < pair[1], "{} < {}", pair[0], pair[1]);
        }
    }

    #[test]
    fn a_series_names_its_releases_only() {
        assert!(version("5.1.3").matches(&version("5.1")));
        assert!(!version("5.10.0").matches(&version("5.1")));
        assert!(!version("6.4.3").matches(&version("6.4.3leakfix")));
        assert!(version("6.0.2").within(Some(&version("5.3")), Some(&version("6.0"))));
    }

    #[test]
    fn mutated_versions_name_themselves() {
        for sample in [
            "7.10.0a20251124",
            "7.10.0~20251101g1a2b",
            "10.1.0.dev0+abc",
            "6.4.3rc2",
        ] {
            for text in crate::model::fuzz::mutated(sample) {
                let Ok(version) = text.parse::<Version>() else {
                    continue;
                };
                assert!(version.within(Some(&version), Some(&version)), "{text}");
                assert!(version.date().is_none() || text.len() > 8, "{text}");
            }
        }
    }

    #[test]
    fn commit_ids_and_ranges_are_not_versions() {
        for text in ["", "v1", "5a3bc91", "5.3..6.0", "5.7 x"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
