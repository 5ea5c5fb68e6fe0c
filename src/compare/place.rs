//! Where an attempt ran, as something to sort by and to print.

use std::collections::BTreeMap;
use std::fmt;

use crate::model::{Attempt, AxisValues, Configuration, Toolchain, ValueOrder, describe_axes};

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

/// A target on one release. Places sort by release first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    toolchain: Toolchain,
    target: Target,
}

impl Place {
    pub fn of(configuration: &Configuration) -> Self {
        Self {
            toolchain: configuration.toolchain.clone(),
            target: Target::of(configuration),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(install) = &self.toolchain.install {
            write!(f, "{install} ")?;
        }
        self.target.fmt(f)
    }
}

/// An attempt's target in words, such as "gfx90a asan block=128".
pub fn target(attempt: &Attempt) -> String {
    Target::of(&attempt.configuration).to_string()
}

/// The order of each axis's values, as each suite last listed them.
pub struct AxisOrders<'a>(BTreeMap<(&'a str, &'a str), &'a [String]>);

impl<'a> AxisOrders<'a> {
    /// `attempts` come oldest first.
    pub fn of(attempts: &'a [Attempt]) -> Self {
        let mut by_suite_and_axis = BTreeMap::new();
        for attempt in attempts {
            for (axis, values) in &attempt.conditions.axis_orders {
                by_suite_and_axis.insert((&*attempt.run.suite, &**axis), &values[..]);
            }
        }
        Self(by_suite_and_axis)
    }

    /// `None` for a value that is not in the list, as that of an import may not be.
    pub(super) fn position(&self, attempt: &Attempt, axis: &str) -> Option<usize> {
        let value = attempt.configuration.axes.get(axis)?;
        let values = self.0.get(&(&*attempt.run.suite, axis))?;
        values.iter().position(|listed| listed == value)
    }

    /// Sorts an attempt's target among the others of its suite, with values in their listed order.
    pub fn sort_key(&self, attempt: &Attempt, target: Target) -> impl Ord + use<> {
        let positions: Vec<_> = target
            .axes
            .keys()
            .map(|axis| self.position(attempt, axis))
            .collect();
        (target.machine.clone(), positions, target)
    }
}
