//! What a stage changes about a test's runs. Its build stays the same, and is shared.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The variable that names the libraries which the loader takes before all others.
pub const PRELOAD: &str = "LD_PRELOAD";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct RunRules {
    /// These win over the variables of the shell and of the suite. Only [`PRELOAD`] adds to its value.
    pub variables: BTreeMap<String, String>,
    /// Whether each launch and each copy is waited for, and the launches are recorded.
    pub records_launches: bool,
}

impl RunRules {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each variable as `NAME=VALUE`.
    pub fn assignments(&self) -> Vec<String> {
        let assignment = |(name, value)| format!("{name}={value}");
        self.variables.iter().map(assignment).collect()
    }

    /// Whether these rules have the loader take a library, wherever that lies.
    pub fn preloads(&self, library: &str) -> bool {
        let preloaded = self.variables.get(PRELOAD);
        preloaded.is_some_and(|paths| paths.split(':').contains(&library))
    }
}

impl fmt::Display for RunRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rules = self.assignments();
        if self.records_launches {
            rules.push("one launch at a time".into());
        }
        f.write_str(&rules.join(" "))
    }
}
