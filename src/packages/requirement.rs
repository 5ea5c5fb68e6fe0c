//! The names, versions and requirements of Python's packages, as text.

use std::sync::LazyLock;

use pep440_rs::{Operator, Version, VersionSpecifiers};
use regex::Regex;

use crate::model::text::pattern;
use crate::model::{Error, Pins, Result};

/// A line such as `rocm[libraries]>=7.9; sys_platform == "linux"`.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// It is spelled as [`normalised`] gives it.
    pub name: String,
    /// They are written with their brackets, as in `[libraries]`. This is empty where there are none.
    pub extras: String,
    pub specifiers: VersionSpecifiers,
    /// What follows `@`.
    pub address: Option<String>,
    /// What follows `;`.
    pub marker: Option<String>,
}

/// The one spelling of a package's name, by PEP 503.
pub fn normalised(name: &str) -> String {
    static SEPARATORS: LazyLock<Regex> = LazyLock::new(|| pattern("[-_.]+"));
    SEPARATORS.replace_all(name, "-").to_lowercase()
}

pub fn parse_version(text: &str) -> Result<Version> {
    text.parse().map_err(|_| {
        Error::input(format!("`{text}` is not the version of a package"))
            .hint("write one such as 3.1.0, 2.6.0.dev20241112 or 2.5.1+rocm6.2")
    })
}

/// Whether a pin is the address of a package's files. A version never has a colon.
fn is_address(pin: &str) -> bool {
    pin.contains(':')
}

/// The lines of a requirements file. `operator` is `==`, or `===` where `2.5.1` must not match `2.5.1+cpu`.
pub fn requirement_lines(pins: &Pins, operator: &str) -> Vec<String> {
    let line = |(name, pin): (&String, &String)| {
        if is_address(pin) {
            format!("{name} @ {pin}")
        } else {
            format!("{name}{operator}{pin}")
        }
    };
    pins.iter().map(line).collect()
}

impl Requirement {
    pub fn parse(text: &str) -> Option<Self> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            let package = r"(?<name>[A-Za-z0-9][A-Za-z0-9._-]*) *(?<extras>\[[\w ,.-]*\])?";
            let wanted = r"(?:@ *(?<address>\S+:\S+)|\(?(?<specifiers>[^;()@]*)\)?)";
            pattern(&format!(r"^{package} *{wanted} *(?:;(?<marker>.*))?$"))
        });
        let found = LINE.captures(text.trim())?;
        let part = |name: &str| Some(found.name(name)?.as_str().trim().to_string());
        Some(Self {
            name: normalised(&found["name"]),
            extras: part("extras").unwrap_or_default().replace(' ', ""),
            specifiers: part("specifiers").unwrap_or_default().parse().ok()?,
            address: part("address"),
            marker: part("marker"),
        })
    }

    /// Its name with its extras.
    pub fn package(&self) -> String {
        format!("{}{}", self.name, self.extras)
    }

    /// The version, if it asks for just one.
    pub fn only_version(&self) -> Option<&Version> {
        let [only] = &self.specifiers[..] else {
            return None;
        };
        matches!(only.operator(), Operator::Equal | Operator::ExactEqual).then(|| only.version())
    }

    /// Its name and its pin, if it asks for one version or for an address.
    pub fn into_pin(self) -> Option<(String, String)> {
        let version = self.only_version().map(ToString::to_string);
        Some((self.name, self.address.or(version)?))
    }

    /// Whether it ties its package to this version with `==`, as in `==3.1.0` or `==3.1.*`.
    pub fn ties_to(&self, version: &str) -> bool {
        let mut operators = self.specifiers.iter().map(|specifier| specifier.operator());
        let is_tight = operators.any(|operator| {
            matches!(
                operator,
                Operator::Equal | Operator::ExactEqual | Operator::EqualStar
            )
        });
        is_tight && parse_version(version).is_ok_and(|version| self.specifiers.contains(&version))
    }

    /// Whether it applies only where an extra is asked for.
    pub fn is_optional(&self) -> bool {
        let marker = self.marker.as_ref();
        marker.is_some_and(|marker| marker.contains("extra"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn each_spelling_of_a_requirement_is_read() {
        let parse = |text| Requirement::parse(text).unwrap();
        let rocm = parse("ROCm_SDK.core [a, b] (==7.10.0a20251124) ; extra == 'x'");
        assert_eq!(rocm.package(), "rocm-sdk-core[a,b]");
        assert!(rocm.is_optional() && rocm.ties_to("7.10.0a20251124"));
        assert!(parse("torch==2.5.1").ties_to("2.5.1+rocm6.2"));
        assert!(!parse("torch>=2.5.1").ties_to("2.5.1"));
        assert_eq!(parse("numpy").only_version(), None);
        let address = parse("a @ git+https://example.org/a@12ab").address;
        assert_eq!(address.unwrap(), "git+https://example.org/a@12ab");
        for text in ["", "-e .", "block=64", "a b", "a==", "a==1\n--index-url x"] {
            assert_eq!(Requirement::parse(text), None, "{text}");
        }
    }

    #[test]
    fn mutated_requirements_read_alike_in_any_letter_case() {
        for line in [
            "ROCm_SDK.core [a, b] (>=7.9,!=7.10.*) ; extra == 'x'",
            "torch===2.5.1.post1+rocm6.2",
        ] {
            for text in fuzz::mutated(line) {
                let read = |text: &str| {
                    let requirement = Requirement::parse(text)?;
                    Some((
                        requirement.ties_to("2.5.1"),
                        requirement.name,
                        requirement.specifiers,
                    ))
                };
                assert_eq!(read(&text.to_ascii_uppercase()), read(&text), "{text}");
            }
        }
    }
}
