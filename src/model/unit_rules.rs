//! How the compiler shim treats a build's translation units, which are named by their sources.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::cause::{CompileSide, Part};
use super::text::count;
use super::toolchain::Toolchain;

/// With no rule at all, the shim only keeps each unit's command and object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnitRules {
    /// These units are compiled by `lender`, and the others by the configuration's own toolchain.
    pub borrowed: Vec<String>,
    pub lender: Option<Toolchain>,
    /// Flags that come last on a unit's command.
    pub flags: BTreeMap<String, Vec<String>>,
    /// Flags for every compile and every link, the lender's too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub common_flags: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub link_flags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// The unit of which the lines of its functions, and the options of its compiler, are recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inspected: Option<String>,
    /// With this, what the test compiles while it runs is recorded, and it runs with these variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jit: Option<BTreeMap<String, String>>,
}

/// Has the front end, the optimiser and the back end run apart, for one half of some units.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Split {
    pub units: Vec<String>,
    pub side: CompileSide,
    /// The lender's compiler does the parts up to this one.
    pub borrowed_up_to: Option<Part>,
    /// Options of LLVM, each of which is one word.
    pub optimiser_options: Vec<String>,
    pub back_end_options: Vec<String>,
    /// Whether the back end's options hold only for its passes on IR, which come before instruction selection.
    pub spares_selection: bool,
}

impl Split {
    pub fn new(units: &[String], side: CompileSide) -> Self {
        Self {
            units: units.to_vec(),
            side,
            borrowed_up_to: None,
            optimiser_options: Vec::new(),
            back_end_options: Vec::new(),
            spares_selection: false,
        }
    }
}

impl UnitRules {
    /// The rules of the build that keeps the objects which this one uses again.
    pub fn plain(&self) -> Self {
        Self {
            common_flags: self.common_flags.clone(),
            ..Self::default()
        }
    }

    /// The rules of the lender's build, which keeps the objects or the IR that this one borrows.
    pub fn lenders(&self) -> Self {
        let borrowing = self
            .split
            .as_ref()
            .filter(|split| split.borrowed_up_to.is_some());
        Self {
            split: borrowing.map(|split| Split::new(&split.units, split.side)),
            ..self.plain()
        }
    }
}

impl fmt::Display for UnitRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rules = Vec::new();
        let lender = self.lender.iter().join("");
        if !self.borrowed.is_empty() {
            rules.push(format!(
                "{} of {lender}",
                count(self.borrowed.len(), "unit")
            ));
        }
        let mut add = |flags: &[String], target: &str| {
            if !flags.is_empty() {
                rules.push(format!("{} on {target}", flags.join(" ")));
            }
        };
        for (unit, flags) in &self.flags {
            add(flags, unit);
        }
        add(&self.common_flags, "every unit");
        add(&self.link_flags, "the link");
        if let Some(split) = &self.split {
            add(&split.optimiser_options, "the optimiser");
            let back_end = if split.spares_selection {
                "the back end's IR"
            } else {
                "the back end"
            };
            add(&split.back_end_options, back_end);
            rules.push(format!("{} in parts", split.units.join(" and ")));
            rules.extend(
                split
                    .borrowed_up_to
                    .map(|part| format!("the IR of {lender}'s {part}")),
            );
        }
        let variables = self.jit.iter().flatten();
        rules.extend(variables.map(|(name, value)| format!("{name}={value}")));
        if rules.is_empty() {
            return f.write_str("unit by unit");
        }
        f.write_str(&rules.join(", "))
    }
}
