//! A test as it is declared or discovered.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Better, Configuration, Kind, Version, base_arch, is_nvidia, words};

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

    pub fn first_match<'t>(&self, tokens: &'t [String]) -> Option<&'t str> {
        let arch = base_arch(self.arch);
        let platform = if is_nvidia(arch) {
            "nvidia_linux"
        } else {
            "amd_linux"
        };
        let matches = |token: &&String| match token.strip_prefix("rocm ").map(requirement) {
            Some(wanted) => {
                wanted.is_ok_and(|wanted| self.version.is_some() && self.meets(&wanted))
            }
            None => {
                let on_emulator =
                    *token == "emulator" || token.strip_prefix("emulator_") == Some(arch);
                [EVERYWHERE, platform, arch].contains(&token.as_str())
                    || (self.is_emulated && on_emulator)
                    || self.has_target(token)
                    || token.strip_prefix("linux_") == Some(arch)
                    || self.variant == Some(token)
            }
        };
        tokens.iter().find(matches).map(String::as_str)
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
        self.version
            .map(Version::triple)
            .is_none_or(|[a, b, c]| wanted.matches(&semver::Version::new(a, b, c)))
    }
}

/// Reads `>=5.2, <7` or `>=5.2 <7`. A bare `5.7` is that series, and not all of 5 from there on.
pub fn requirement(text: &str) -> Result<semver::VersionReq, String> {
    let mut parts = Vec::new();
    let mut operator = "";
    for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
        if !word.contains(|c: char| c.is_ascii_digit()) && operator.is_empty() {
            operator = word;
            continue;
        }
        let bare = operator.is_empty() && word.starts_with(|c: char| c.is_ascii_digit());
        parts.push(format!(
            "{}{word}",
            if bare {
                "="
            } else {
                std::mem::take(&mut operator)
            }
        ));
    }
    let parsed = parts
        .join(", ")
        .parse()
        .ok()
        .filter(|_| operator.is_empty());
    parsed
        .ok_or_else(|| format!("`{text}` is not a ROCm requirement, such as \">=5.2, <7\" or 5.7"))
}

/// Whether a name stands for tests that could not be listed.
pub fn is_placeholder(test: &str) -> bool {
    test.starts_with('(')
}
