//! A bisection as it was asked for, with every argument checked and resolved.

use std::collections::BTreeMap;
use std::str::FromStr;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::{Axis, Execution, ImpliedAxes};

/// Which tests of a suite are meant. Empty means all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// Exact names, else globs.
    pub names: Vec<String>,
    pub tags: Vec<String>,
    pub levels: Vec<u32>,
    pub include_disabled: bool,
}

/// The least change of a metric that counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Threshold {
    Percent(f64),
    Amount(f64),
}

impl Threshold {
    pub fn amount(self, base: f64) -> f64 {
        match self {
            Self::Percent(percent) => base.abs() * percent / 100.0,
            Self::Amount(amount) => amount,
        }
    }
}

impl std::fmt::Display for Threshold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Amount(amount) => write!(f, "{amount}"),
        }
    }
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text
            .trim_end_matches('%')
            .parse::<f64>()
            .ok()
            .filter(|n| n.is_finite() && *n >= 0.0);
        let number = number.ok_or("give a share such as 5%, or an amount such as 0.2")?;
        Ok(if text.ends_with('%') {
            Self::Percent(number)
        } else {
            Self::Amount(number)
        })
    }
}

/// Where the tests are declared.
#[derive(Clone, Debug, PartialEq)]
pub enum SuiteSource {
    /// A suite, as `--suite` would name it.
    File(Utf8PathBuf),
    Command(BareCommand),
}

/// Commands that stand in for a suite file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BareCommand {
    /// Where they run.
    pub folder: Utf8PathBuf,
    /// `None` where a person judges.
    pub test: Option<String>,
    pub build: Option<String>,
    pub copy: Vec<String>,
    pub timeout: Option<f64>,
}

/// A search among the commits of a submodule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubmoduleRange {
    /// From the top of the repository.
    pub path: String,
    /// The repository's own commits that gave the ends. It is held at the new one.
    pub old: String,
    pub new: String,
}

/// What lies between `--good` and `--bad`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ends {
    /// Install names, old end first. One name, or none, holds this axis still.
    pub installs: Vec<String>,
    /// Other installs that `--bad` matches, to try if the one taken does not fail.
    pub spare_bad: Vec<String>,
    /// The old and the new commit. One holds this axis still; none means the working tree.
    pub commits: Vec<String>,
    /// The suite's own axes, by name. Each has every value from the old end to the new, or a repository's
    /// old and new commit. One value holds an axis still, and one that is left out is at its usual value.
    pub axes: BTreeMap<String, Vec<String>>,
    /// Those of `axes` that the suite does not declare.
    #[serde(skip_serializing_if = "ImpliedAxes::is_empty")]
    pub implied: ImpliedAxes,
    /// Set where `commits` are a submodule's.
    pub submodule: Option<SubmoduleRange>,
    pub first_parent: bool,
    /// The commits that change these are looked at first.
    pub paths: Vec<Utf8PathBuf>,
    /// Whether the old end is the one that fails.
    pub find_fix: bool,
}

impl Ends {
    /// Each axis with the values that are given for it.
    pub fn by_axis(&self) -> impl Iterator<Item = (Axis, &[String])> {
        let built_in = [
            (Axis::Rocm, &self.installs[..]),
            (Axis::Commit, &self.commits[..]),
        ];
        let declared = self
            .axes
            .iter()
            .map(|(name, values)| (Axis::Declared(name.clone()), &values[..]));
        built_in.into_iter().chain(declared)
    }

    pub fn values_of(&self, axis: &Axis) -> &[String] {
        let mut all = self.by_axis();
        all.find(|(other, _)| other == axis)
            .map_or(&[], |(_, values)| values)
    }

    pub fn set(&mut self, axis: Axis, values: Vec<String>) {
        match axis {
            Axis::Rocm => self.installs = values,
            Axis::Commit => self.commits = values,
            Axis::Declared(name) => {
                self.axes.insert(name, values);
            }
        }
    }
}

/// What change is looked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Failure {
        pattern: Option<String>,
        of_any_kind: bool,
    },
    Metric {
        name: String,
        threshold: Option<Threshold>,
        kernel: Option<String>,
    },
    /// Whatever a person calls bad.
    Judgement,
}

impl Goal {
    pub fn metric(&self) -> Option<&str> {
        if let Self::Metric { name, .. } = self {
            Some(name)
        } else {
            None
        }
    }

    /// Whether the metric is one of a kernel's resources.
    pub fn is_resource(&self) -> bool {
        self.metric()
            .is_some_and(|name| super::RESOURCES.contains(&name))
    }

    pub fn kernel(&self) -> Option<&str> {
        if let Self::Metric { kernel, .. } = self {
            kernel.as_deref()
        } else {
            None
        }
    }

    pub fn pattern(&self) -> Option<&str> {
        if let Self::Failure { pattern, .. } = self {
            pattern.as_deref()
        } else {
            None
        }
    }
}

/// How hard to look.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rigor {
    pub confidence: f64,
    pub tries: Option<u32>,
    pub deterministic: bool,
    /// Whether stored results are ignored.
    pub fresh: bool,
    /// Whether the builds that others cached are ignored too.
    pub rebuild: bool,
    /// Whether an answer stands as the search gave it, untested.
    pub trust_stored: bool,
    /// Whether incremental builds steer the search, if the command line says.
    #[serde(skip)]
    pub incremental: Option<bool>,
}

impl Default for Rigor {
    fn default() -> Self {
        Self {
            confidence: 0.99,
            tries: None,
            deterministic: false,
            fresh: false,
            rebuild: false,
            trust_stored: false,
            incremental: None,
        }
    }
}

/// How far to go below the release or the commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Descent {
    /// Only the findings of these tests. Empty means all.
    pub tests: Vec<String>,
    /// Whether a component's repository may be cloned.
    pub clone: bool,
    /// Whether a component as large as LLVM may be built.
    pub build_large: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub suite: SuiteSource,
    pub selection: Selection,
    pub ends: Ends,
    pub arch: Option<String>,
    pub variant: Option<String>,
    pub patches: Vec<Utf8PathBuf>,
    pub goal: Goal,
    pub rigor: Rigor,
    /// Whether the two installs at a boundary are crossed.
    pub isolate: bool,
    pub descent: Option<Descent>,
    pub execution: Execution,
    pub work_dir: Option<Utf8PathBuf>,
}

impl Request {
    /// A search for any of a suite's failures, whose ends are still to be filled in.
    pub fn new(suite: SuiteSource) -> Self {
        Self {
            suite,
            selection: Selection::default(),
            ends: Ends::default(),
            arch: None,
            variant: None,
            patches: Vec::new(),
            goal: Goal::Failure {
                pattern: None,
                of_any_kind: false,
            },
            rigor: Rigor::default(),
            isolate: false,
            descent: None,
            execution: Execution::default(),
            work_dir: None,
        }
    }

    pub fn is_manual(&self) -> bool {
        self.goal == Goal::Judgement
    }

    /// Whether it says which tests fail, so that they need not be looked for.
    pub fn names_tests(&self) -> bool {
        self.bare_command().is_some() || self.is_manual() || !self.selection.names.is_empty()
    }

    pub fn bare_command(&self) -> Option<&BareCommand> {
        if let SuiteSource::Command(command) = &self.suite {
            Some(command)
        } else {
            None
        }
    }
}
