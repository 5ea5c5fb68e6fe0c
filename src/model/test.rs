//! A test as it is declared or discovered.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::{Better, Comparison, Configuration, Kind, Version, base_arch, is_nvidia, words};

words! {
    Needs {
        Gpu = "gpu",
        Host = "host",
        /// Compiling, unlinked, is the test.
        Build = "build",
    }
}

words! {
    Framework {
        Ctest = "ctest",
        Catch2 = "catch2",
        Gtest = "gtest",
        Lit = "lit",
        Pytest = "pytest",
        Julia = "julia",
    }
}

/// Where a framework finds its tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    pub framework: Framework,
    /// An executable, a folder or a glob, in the checkout.
    pub target: String,
    /// Shell text that starts the framework's tool, in place of the usual one.
    pub command: Option<String>,
}

impl Collection {
    /// The name under which it is reported where its tests cannot be listed.
    pub fn placeholder(&self) -> String {
        format!("({self})")
    }
}

impl std::fmt::Display for Collection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.framework, self.target)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// The build is all there is.
    #[default]
    Build,
    Run(String),
    Kernel(String),
    /// One case of a framework, by the framework's own name for it.
    Case(Collection, String),
    /// Shell text for a case that its framework has disabled, and so will not run.
    Unframed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricRule {
    pub pattern: String,
    pub better: Better,
}

/// A suite's own entry in the table of signatures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignatureRule {
    pub pattern: String,
    pub kind: Kind,
    /// With `$1` for a group. By default, the match itself.
    pub signature: Option<String>,
}

/// Everything about a test that can change its outcome.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub action: Action,
    pub build: Option<String>,
    pub needs: Option<Needs>,
    /// A header that its kernel includes first, and that is compiled once for all such kernels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precompile: Option<String>,
    pub all_gpus: bool,
    pub flags: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Files and folders that its commands read, beyond the checkout and the install.
    #[serde(default)]
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compare: Option<Comparison>,
    pub artifacts: Vec<String>,
    pub metrics: BTreeMap<String, MetricRule>,
    /// In seconds.
    pub timeout: f64,
}

impl Recipe {
    /// Whether something is built for this test alone, besides the shared build.
    pub fn has_own_steps(&self) -> bool {
        self.build.is_some() || matches!(self.action, Action::Kernel(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    pub recipe: Recipe,
    pub tags: Vec<String>,
    pub levels: Vec<u32>,
    pub rocm: Option<semver::VersionReq>,
    pub disabled: Vec<String>,
    pub unsupported: Vec<String>,
    pub expect_fail: Vec<String>,
    /// A file for CTest that declares this test alone, in the tree where it was listed.
    #[serde(skip)]
    pub ctest_file: Option<String>,
}

/// The target that every configuration matches.
pub const EVERYWHERE: &str = "all";

/// What the words of `disabled`, `unsupported` and `expect_fail` are compared with.
#[derive(Clone, Copy, Debug)]
pub struct Targets<'a> {
    version: Option<&'a Version>,
    arch: &'a str,
    variant: Option<&'a str>,
    is_emulated: bool,
}

impl<'a> Targets<'a> {
    pub fn of(configuration: &'a Configuration) -> Self {
        Self {
            version: configuration.toolchain.version.as_ref(),
            arch: configuration.arch_name(),
            variant: configuration.variant.as_deref(),
            is_emulated: configuration.is_emulated(),
        }
    }

    /// The first of some words that names this configuration.
    pub fn first_match<'t>(&self, words: &'t [String]) -> Option<&'t str> {
        words
            .iter()
            .map(String::as_str)
            .find(|word| self.is_named_by(word))
    }

    fn is_named_by(&self, word: &str) -> bool {
        // The name of a variant is the suite's own. Every other word is ours, and may be in any letter case.
        if self.variant == Some(word) {
            return true;
        }
        let word = &*word.to_lowercase();
        if let Some(releases) = word.strip_prefix("rocm ") {
            return self.version.is_some()
                && requirement(releases).is_ok_and(|wanted| self.meets(&wanted));
        }
        let arch = base_arch(self.arch);
        let vendor = if is_nvidia(arch) {
            "nvidia_linux"
        } else {
            "amd_linux"
        };
        let names_emulator = word == "emulator" || word.strip_prefix("emulator_") == Some(arch);
        [EVERYWHERE, vendor, arch].contains(&word)
            || (self.is_emulated && names_emulator)
            || self.has_target(word)
            || word.strip_prefix("linux_") == Some(arch)
    }

    /// Whether a token such as `gfx90a:xnack+` names this arch, and only features that it has.
    fn has_target(&self, token: &str) -> bool {
        base_arch(token) == base_arch(self.arch)
            && token
                .split(':')
                .all(|part| self.arch.split(':').contains(&part))
    }

    /// With no ROCm, there is nothing to hold a requirement against.
    pub fn meets(&self, wanted: &semver::VersionReq) -> bool {
        self.version.is_none_or(|version| version.meets(wanted))
    }
}

/// Reads `>=5.2, <7` or `>=5.2 <7`. A bare `5.7` is that series, and not all of 5 from there on.
pub fn requirement(text: &str) -> Result<semver::VersionReq, String> {
    let refusal = || format!("`{text}` is not a ROCm requirement, such as \">=5.2, <7\" or 5.7");
    let mut comparisons = Vec::new();
    let mut words = text.split([',', ' ']).filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            comparisons.push(format!("={word}"));
        } else if word.contains(|letter: char| letter.is_ascii_digit()) {
            comparisons.push(word.to_string());
        } else {
            // A space has parted an operator from its version.
            let version = words.next().ok_or_else(refusal)?;
            comparisons.push(format!("{word}{version}"));
        }
    }
    comparisons.join(", ").parse().map_err(|_| refusal())
}

/// The placeholder under which the shared build is reported, where it fails before any test can be listed.
pub const BUILD_TEST: &str = "(build)";

/// Whether a name stands for tests that could not be listed: it is [`BUILD_TEST`], or what
/// [`Collection::placeholder`] gives. A suite may declare no test with such a name.
pub fn is_placeholder(name: &str) -> bool {
    let inside = name
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'));
    let first_word = inside
        .and_then(|inside| inside.split_once(' '))
        .map(|(word, _)| word);
    name == BUILD_TEST || first_word.is_some_and(|word| Framework::VARIANTS.contains(&word))
}
