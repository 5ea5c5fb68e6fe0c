//! Where an attempt ran, as something to sort by and to print.

use std::fmt;

use crate::model::{Attempt, AxisValues, Configuration, ValueOrder, describe_axes};

/// All of a configuration but its release and its commits. Targets sort by arch and variant, and then
/// along their axes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// "gfx90a", "gfx90a asan" or "gfx942 emulated".
    pub(super) machine: String,
    order: Vec<ValueOrder>,
    pub(super) axes: AxisValues,
}

impl Target {
    pub fn of(configuration: &Configuration) -> Self {
        let mut words = vec![configuration.arch.as_deref().unwrap_or("any arch")];
        words.extend(configuration.variant.as_deref());
        if configuration.is_emulated() {
            words.push("emulated");
        }
        Self::new(words.join(" "), configuration.steady_axes())
    }

    fn new(machine: String, axes: AxisValues) -> Self {
        Self {
            machine,
            order: axes.values().map(|value| ValueOrder::of(value)).collect(),
            axes,
        }
    }

    /// What the targets along one axis have in common.
    pub(super) fn without_axis(&self, name: &str) -> Self {
        let mut axes = self.axes.clone();
        axes.remove(name);
        Self::new(self.machine.clone(), axes)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.machine)?;
        if !self.axes.is_empty() {
            write!(f, " {}", describe_axes(&self.axes))?;
        }
        Ok(())
    }
}

/// An attempt's target in words, such as "gfx90a asan block=128".
pub fn target(attempt: &Attempt) -> String {
    Target::of(&attempt.configuration).to_string()
}
