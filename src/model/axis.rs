//! An axis is one thing that varies between configurations: ROCm's release, the project's commit, or
//! one that the suite declares.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::axis_values::short_value;
use super::text::short;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Axis {
    Rocm,
    Commit,
    /// One of the suite's `axes`, by its name.
    Declared(String),
}

impl Axis {
    /// The name that JSON, SQL and the command line know it by.
    pub fn name(&self) -> &str {
        match self {
            Self::Rocm => "rocm",
            Self::Commit => "commit",
            Self::Declared(name) => name,
        }
    }

    /// The heading of a column of its values.
    pub fn heading(&self) -> &str {
        match self {
            Self::Rocm => "ROCm",
            Self::Commit => "Commit",
            Self::Declared(name) => name,
        }
    }

    /// One of its values in a sentence: "ROCm 6.4.3", "commit 1a2b3c4d5e" or "block=64".
    pub fn describe(&self, value: &str) -> String {
        match self {
            Self::Rocm => format!("ROCm {value}"),
            Self::Commit => format!("commit {}", short(value)),
            Self::Declared(name) => format!("{name}={}", short_value(value)),
        }
    }

    /// One of its values as `--good` and `--bad` take it.
    pub fn as_end(&self, value: &str) -> String {
        match self {
            Self::Rocm => format!("rocm:{value}"),
            Self::Commit => format!("git:{value}"),
            Self::Declared(name) => format!("{name}={value}"),
        }
    }
}

impl From<String> for Axis {
    fn from(name: String) -> Self {
        match name.as_str() {
            "rocm" => Self::Rocm,
            "commit" => Self::Commit,
            _ => Self::Declared(name),
        }
    }
}

impl From<Axis> for String {
    fn from(axis: Axis) -> Self {
        axis.name().to_string()
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
