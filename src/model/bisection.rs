//! A hunt as it was asked for and as it stands. It is stored, so that it can be resumed.

use std::str::FromStr;

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Finding, words};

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

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim_end_matches('%').parse::<f64>().ok().filter(|n| n.is_finite() && *n >= 0.0);
        let number = number.ok_or("give a share such as 5%, or an amount such as 0.2")?;
        Ok(if text.ends_with('%') { Self::Percent(number) } else { Self::Amount(number) })
    }
}

/// A search among the commits of a submodule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inside {
    /// From the top of the repository.
    pub path: String,
    /// The repository's own commits that gave the ends. It is held at the new one.
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The suite as `--suite` would name it. If `bare`, the folder that the commands run in.
    pub suite: Utf8PathBuf,
    /// Whether the next five fields stand in for a suite file.
    pub bare: bool,
    pub command: Option<String>,
    pub build: Option<String>,
    pub copy: Vec<String>,
    pub timeout: Option<f64>,
    pub incremental: bool,
    pub selection: Selection,
    /// Install names, old end first. One name, or none, holds this axis still.
    pub installs: Vec<String>,
    /// Other installs that `--bad` matches, to try if the one taken does not fail.
    pub spare_bad: Vec<String>,
    /// The old and the new commit. One holds this axis still; none means the working tree.
    pub commits: Vec<String>,
    pub arch: Option<String>,
    pub variant: Option<String>,
    /// Set where `commits` are a submodule's.
    pub submodule: Option<Inside>,
    pub first_parent: bool,
    pub paths: Vec<Utf8PathBuf>,
    pub patches: Vec<Utf8PathBuf>,
    pub confidence: f64,
    pub tries: Option<u32>,
    pub deterministic: bool,
    pub find_fix: bool,
    pub pattern: Option<String>,
    pub any_failure: bool,
    pub fresh: bool,
    pub manual: bool,
    pub metric: Option<String>,
    pub threshold: Option<Threshold>,
    pub kernel: Option<String>,
    pub isolate: bool,
    pub jobs: Option<usize>,
    pub launcher: Option<String>,
    pub work_dir: Option<Utf8PathBuf>,
    /// The executor's settings, as the engine reads them.
    pub executor: serde_json::Value,
}

words! {
    Mark {
        Good = "good",
        Bad = "bad",
        Skip = "skip",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marked {
    pub candidate: String,
    pub mark: Mark,
}

words! {
    State {
        /// Running, or stopped short and ready to resume.
        Open = "open",
        /// A person must judge the current candidate.
        Waiting = "waiting",
        Done = "done",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bisection {
    /// Its number in this database.
    #[serde(skip)]
    pub id: i64,
    pub uid: String,
    pub suite: String,
    /// Whether `nightly` began it, and so continues it.
    pub nightly: bool,
    pub started: Timestamp,
    pub updated: Timestamp,
    pub request: Request,
    pub state: State,
    /// The hunted tests, once the selection is resolved.
    pub tests: Vec<String>,
    pub marks: Vec<Marked>,
    /// The candidate to be judged by hand, and where it is checked out.
    pub current: Option<(String, Utf8PathBuf)>,
    pub builds: u32,
    pub runs: u32,
    /// Candidates that may still be the culprit.
    pub candidates_left: usize,
    pub seconds_left: Option<f64>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}
