//! Tests whose outcome goes with the driver, the firmware or the node, while all that we can switch stays the same.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use super::cell::{apart_from_machine, group_by, unmixed};
use super::place::Target;
use crate::model::text::some_of;
use crate::model::{Attempt, Outcome, words};

words! {
    /// What a result depends on, and no search can switch.
    MachinePart {
        Driver = "driver",
        Firmware = "firmware",
        Node = "node",
    }
}

impl MachinePart {
    /// The order in which they are tried, so that a node with another driver is told by its driver.
    pub const ALL: [Self; 3] = [Self::Driver, Self::Firmware, Self::Node];

    pub fn of(self, attempt: &Attempt) -> Option<&String> {
        let conditions = &attempt.conditions;
        match self {
            Self::Driver => conditions.driver.as_ref(),
            Self::Firmware => conditions.firmware.as_ref(),
            Self::Node => conditions.host.as_ref(),
        }
    }

    /// How often a test must have passed under one value, and failed under another. Nodes need more, since runs
    /// go to many of them, and a flake then easily seems to keep to some.
    fn fewest_passes_and_failures(self) -> [usize; 2] {
        match self {
            Self::Driver | Self::Firmware => [1, 2],
            Self::Node => [3, 3],
        }
    }
}

/// In one configuration, a test only passes under some values of one part of the machine, and only fails under others.
#[derive(Clone, Debug, Serialize)]
pub struct MachineSplit {
    pub test: String,
    pub target: String,
    pub rocm: Option<String>,
    pub commit: Option<String>,
    pub part: MachinePart,
    pub passes: BTreeSet<String>,
    pub fails: BTreeSet<String>,
}

impl fmt::Display for MachineSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "with the same release and commit, it changes with the {}: it passes with {}, and fails with {}",
            self.part,
            some_of(&self.passes, 3),
            some_of(&self.fails, 3)
        )
    }
}

/// The values of a part among some attempts. `None` unless all are known, and one was seen often enough.
fn values_of(part: MachinePart, attempts: &[&Attempt], fewest: usize) -> Option<BTreeSet<String>> {
    let values: Option<Vec<&String>> = attempts.iter().map(|attempt| part.of(attempt)).collect();
    let counts = values?.into_iter().counts();
    let is_enough = counts.values().any(|&count| count >= fewest);
    is_enough.then(|| counts.into_keys().cloned().collect())
}

/// `alike` are one test's attempts that differ in nothing but the machine.
fn split_among(alike: &[&Attempt]) -> Option<MachineSplit> {
    let (passes, mut failures): (Vec<&Attempt>, Vec<&Attempt>) = alike
        .iter()
        .partition(|attempt| attempt.outcome == Outcome::Pass);
    failures
        .retain(|attempt| attempt.outcome.is_failure() && attempt.outcome != Outcome::BuildFail);
    let failure = failures.first()?;
    let split_by = |part: MachinePart| {
        let [fewest_passes, fewest_failures] = part.fewest_passes_and_failures();
        let split = MachineSplit {
            test: failure.test.clone(),
            target: Target::of(&failure.configuration).to_string(),
            rocm: failure.configuration.toolchain.install.clone(),
            commit: failure.configuration.innermost_commit().cloned(),
            part,
            passes: values_of(part, &passes, fewest_passes)?,
            fails: values_of(part, &failures, fewest_failures)?,
        };
        split.passes.is_disjoint(&split.fails).then_some(split)
    };
    MachinePart::ALL.into_iter().find_map(split_by)
}

/// Each configuration in which one test's outcome goes with the machine.
pub fn machine_splits(attempts: &[Attempt]) -> Vec<MachineSplit> {
    let groups = group_by(unmixed(attempts), apart_from_machine);
    groups
        .values()
        .filter_map(|alike| split_among(alike))
        .collect()
}
