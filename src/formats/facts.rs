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
        r"(?-u)(?:(?i:rocm)(?:[-/ =]|(?i:[ _]version) *[:= ] *|/core-)?v?|\broc-)",
        r"(?<rocm>\d{1,2}\.\d+(?:\.\d+(?:a\d{8}|rc\d+|\.dev\d+)?)?)",
        // A tarball, a wheel and a nightly's date name a release wherever they stand.
        r"|(?:therock-dist-[\w-]+?-|rocm[-_]sdk[\w-]*?(?:-|==| +))(?<package>\d{1,2}\.\d+\.\d+(?:a\d{8}|rc\d+|\.dev\d+)?)",
        r"|\b(?<dated>(?:[6-9]|1\d)\.\d+\.\d+(?:a|rc)20\d{6})\b",
        r"|HIP version *: (?<series>\d+\.\d+)\.|HIP (?<major>\d{1,2})(?<minor>\d\d)\d\d\.\d+\b",
        r"|\b(?<arch>gfx\d{1,2}(?:-\d)?-generic|gfx[0-9]{2,3}[0-9a-f])\b",
    ))
});

#[derive(Default)]
pub struct Facts {
    versions: BTreeSet<Version>,
    archs: BTreeSet<String>,
    /// Whether a line calls the release that it names a nightly.
    is_nightly: bool,
}

impl Facts {
    /// Takes in the versions and the archs that a line mentions.
    pub fn notice(&mut self, line: &str) {
        if !MENTION.is_match(line) {
            return;
        }
        for found in MENTION.captures_iter(line) {
            let group = |name| Some(found.name(name)?.as_str());
            // Some programs print HIP's version as one number, such as 50731.
            let packed = || {
                Some(format!(
                    "{}.{}",
                    group("major")?,
                    group("minor")?.parse::<u32>().ok()?
                ))
            };
            let version = ["rocm", "package", "dated", "series"]
                .into_iter()
                .find_map(group)
                .map(String::from)
                .or_else(packed);
            self.is_nightly |= version.is_some() && line.to_lowercase().contains("nightly");
            if self.versions.len() < MOST && self.archs.len() < MOST {
                self.versions
                    .extend(version.and_then(|text| text.parse().ok()));
                self.archs.extend(group("arch").map(String::from));
            }
        }
    }

    /// The one version that all mentions agree with, or else all that were mentioned.
    pub fn version(&self) -> Result<Version, Vec<String>> {
        let agreed = self
            .versions
            .iter()
            .rfind(|fullest| self.versions.iter().all(|other| fullest.matches(other)));
        // A nightly comes before its release, and must not be filed under it.
        let agreed = agreed
            .filter(|version| !self.is_nightly || version.as_str().contains(char::is_alphabetic));
        agreed
            .cloned()
            .ok_or_else(|| self.versions.iter().map(Version::to_string).collect())
    }

    /// The one arch that was mentioned, or else all that were.
    pub fn arch(&self) -> Result<String, Vec<String>> {
        let mut archs = Vec::from_iter(self.archs.iter().cloned());
        // A card lists the generic target of its family beside its own.
        if archs.iter().any(|arch| !arch.ends_with("-generic")) {
            archs.retain(|arch| !arch.ends_with("-generic"));
        }
        <[String; 1]>::try_from(archs).map(|[arch]| arch)
    }
}
