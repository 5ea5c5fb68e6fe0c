//! The one parser of `--rocm` lists. A selector is held against installs when something is to be run,
//! and against the releases of stored results when they are read.

use std::str::FromStr;

use super::{NONE, Toolchain, Version};

/// One item of a list.
#[derive(Clone, Debug, PartialEq)]
pub enum ReleaseTerm {
    All,
    /// All that need no fetch.
    Present,
    Latest,
    /// No ROCm at all.
    None,
    /// An install's name, a version, or a series such as 5.3.
    Named(String),
    /// An end that is left out is open.
    Range(Option<String>, Option<String>),
}

/// A list such as `5.7,6.4`, `5.3..6.0`, `latest` or `all`.
#[derive(Clone, Debug, PartialEq)]
pub struct ReleaseSelector(pub Vec<ReleaseTerm>);

impl FromStr for ReleaseSelector {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let bound = |text: &str| {
            Some(text.to_string())
                .filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("latest"))
        };
        let term = |word: &str| match (&*word.to_lowercase(), word.split_once("..")) {
            ("", _) => Err(format!(
                "`{list}` has an empty item; write a list such as 5.7,6.4 or 5.3..6.0"
            )),
            ("all", _) => Ok(ReleaseTerm::All),
            ("present", _) => Ok(ReleaseTerm::Present),
            ("latest", _) => Ok(ReleaseTerm::Latest),
            (NONE, _) => Ok(ReleaseTerm::None),
            (_, Some((low, high))) => Ok(ReleaseTerm::Range(bound(low), bound(high))),
            (_, None) => Ok(ReleaseTerm::Named(word.to_string())),
        };
        list.split(',')
            .map(str::trim)
            .map(term)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl std::fmt::Display for ReleaseTerm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Present => f.write_str("present"),
            Self::Latest => f.write_str("latest"),
            Self::None => f.write_str(NONE),
            Self::Named(word) => f.write_str(word),
            Self::Range(low, high) => {
                write!(
                    f,
                    "{}..{}",
                    low.as_deref().unwrap_or(""),
                    high.as_deref().unwrap_or("")
                )
            }
        }
    }
}

impl ReleaseTerm {
    /// Those of `known`, which is sorted, that this term matches. The error is a bound of a range that
    /// is neither a version nor the name of one of them.
    pub fn matches<'a>(&self, known: &'a [Toolchain]) -> Result<Vec<&'a Toolchain>, String> {
        let is_named =
            |toolchain: &Toolchain, word: &str| toolchain.install.as_deref() == Some(word);
        let bound = |word: &String| {
            let by_name = || {
                known
                    .iter()
                    .find(|toolchain| is_named(toolchain, word))?
                    .version
                    .clone()
            };
            word.parse::<Version>()
                .ok()
                .or_else(by_name)
                .ok_or(word.clone())
        };
        let all = known.iter();
        Ok(match self {
            Self::All | Self::Present => all.collect(),
            Self::Latest => Vec::from_iter(known.last()),
            Self::None => all
                .filter(|toolchain| toolchain.install.is_none())
                .collect(),
            Self::Named(word) => {
                let wanted = word.parse::<Version>().ok();
                let is_of_series = |toolchain: &Toolchain| {
                    toolchain
                        .version
                        .as_ref()
                        .zip(wanted.as_ref())
                        .is_some_and(|(version, wanted)| version.matches(wanted))
                };
                all.filter(|toolchain| is_named(toolchain, word) || is_of_series(toolchain))
                    .collect()
            }
            Self::Range(low, high) => {
                let low = low.as_ref().map(bound).transpose()?;
                let high = high.as_ref().map(bound).transpose()?;
                let is_inside = |version: &Version| version.within(low.as_ref(), high.as_ref());
                all.filter(|toolchain| toolchain.version.as_ref().is_some_and(is_inside))
                    .collect()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(list: &str) -> Result<String, String> {
        let known = [
            ("5.3.0", "5.3.0"),
            ("5.3.3", "5.3.3"),
            ("site", "5.7.1"),
            ("6.4.3", "6.4.3"),
        ]
        .map(|(name, version)| Toolchain::new(name, &version.parse().unwrap()));
        let mut names = Vec::new();
        for term in list.parse::<ReleaseSelector>()?.0 {
            names.extend(term.matches(&known)?.iter().map(ToString::to_string));
        }
        Ok(names.join(" "))
    }

    #[test]
    fn lists_series_ranges_and_names_select_releases() {
        assert_eq!(select("5.3, latest").unwrap(), "5.3.0 5.3.3 6.4.3");
        assert_eq!(select("5.3.3..site").unwrap(), "5.3.3 site");
        assert_eq!(select("5.7..latest").unwrap(), "site 6.4.3");
    }

    #[test]
    fn the_fixed_words_are_read_in_any_case() {
        assert_eq!(select("Latest,5.7..LATEST").unwrap(), "6.4.3 site 6.4.3");
    }

    #[test]
    fn mutated_lists_select_only_known_releases() {
        for list in crate::model::fuzz::mutated("5.3, 5.3.3..site,7.10.0~20251124g1a,..latest") {
            let selected = select(&list).unwrap_or_default();
            let is_known = |name| ["5.3.0", "5.3.3", "site", "6.4.3"].contains(&name);
            assert!(selected.split_whitespace().all(is_known), "{list}");
        }
    }

    #[test]
    fn a_bound_that_means_nothing_is_never_an_open_end() {
        assert_eq!(select("5.3..v5.5").unwrap_err(), "v5.5");
        assert!(select("5.3,,6.4").is_err());
    }
}
