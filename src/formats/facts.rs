//! The ROCm version and the arch that a log states.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::Version;
use crate::model::text::pattern;

/// More different values than this are not worth listing.
const MOST: usize = 16;

/// A release is named by a path, a module or a sentence. HIP's own version gives only the series.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)(?:(?i:rocm)(?:[-/ =]|(?i:[ _]version)[:= ] ?|/core-)v?|\broc-)",
        r"(?<rocm>\d{1,2}\.\d+(?:\.\d+(?:a\d{8}|rc\d+)?)?)",
        r"|HIP version ?: (?<series>\d+\.\d+)\.|HIP (?<major>\d{1,2})(?<minor>\d\d)\d\d\.\d+\b",
        r"|\b(?<arch>gfx[0-9]{2,3}[0-9a-f])\b",
    ))
});

#[derive(Default)]
pub struct Facts {
    versions: BTreeSet<Version>,
    archs: BTreeSet<String>,
}

impl Facts {
    pub fn notice(&mut self, line: &str) {
        if !MENTION.is_match(line) {
            return;
        }
        for found in MENTION.captures_iter(line) {
            let group = |name| Some(found.name(name)?.as_str());
            let packed = || Some(format!("{}.{}", group("major")?, group("minor")?.parse::<u32>().ok()?));
            let version = group("rocm").or(group("series")).map(String::from).or_else(packed);
            if self.versions.len() < MOST && self.archs.len() < MOST {
                self.versions.extend(version.and_then(|text| text.parse().ok()));
                self.archs.extend(group("arch").map(String::from));
            }
        }
    }

    /// The one version that all mentions agree with, or else all that were mentioned.
    pub fn version(&self) -> Result<Version, Vec<String>> {
        let agreed =
            self.versions.last().filter(|fullest| self.versions.iter().all(|other| fullest.matches(other)));
        agreed.cloned().ok_or_else(|| self.versions.iter().map(Version::to_string).collect())
    }

    pub fn arch(&self) -> Result<String, Vec<String>> {
        let archs = Vec::from_iter(self.archs.iter().cloned());
        <[String; 1]>::try_from(archs).map(|[arch]| arch)
    }
}
