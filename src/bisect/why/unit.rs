//! The stage below the component `compiler`: the translation units that carry the change.

use itertools::Itertools;

use super::sets::Set;
use super::{Staged, Stop, Subject};
use crate::bisect::Bisector;
use crate::evaluate::{Order, Recording, recording};
use crate::model::{Cause, Configuration, Kind, Step, UnitRules, Verdict};
use crate::search::Demand;

const NOT_SEEN: &str =
    "the build compiled nothing through hipcc or CMake's HIP language, so its units are not known";

/// The units of a build under the newer toolchain, and the way to take some of them out of the picture.
pub(super) struct Units {
    pub recorded: Recording,
    /// The names of the units, each once.
    pub names: Vec<String>,
    newer: Configuration,
    older: Configuration,
}

impl Units {
    /// The build in which only these units get the newer compiler's optimisation. The others are the older
    /// compiler's objects, or are not optimised where objects cannot be mixed.
    pub fn isolating(&self, units: &[String]) -> Configuration {
        let others = self
            .names
            .iter()
            .filter(|name| !units.contains(name))
            .cloned()
            .collect_vec();
        let mut rules = UnitRules::default();
        if self.recorded.option_against_mixing().is_some() {
            rules.flags = others
                .into_iter()
                .map(|name| (name, vec!["-O0".to_string()]))
                .collect();
        } else if !others.is_empty() {
            rules.borrowed = others;
            rules.lender = Some(self.older.toolchain.clone());
        }
        Configuration {
            units: Some(rules),
            ..self.newer.clone()
        }
    }
}

impl Bisector<'_> {
    /// Builds a configuration from nothing, unless this bisection has, and gives what the shim saw.
    pub(super) fn recorded(
        &mut self,
        subject: &Subject,
        configuration: &Configuration,
    ) -> Staged<Recording> {
        let is_built = self
            .engine
            .evaluator
            .is_built_clean(configuration, &subject.test);
        if self.budget.is_spent(self.engine.spent(), !is_built) {
            return Err(Stop::OutOfBudget);
        }
        let order = Order {
            demand: Demand::Clean,
            ..Order::single(configuration.clone(), &subject.test)
        };
        self.engine.evaluator.build(vec![order])?;
        let test = self.engine.workspace.project.suite.test(&subject.test);
        let tree = self
            .engine
            .evaluator
            .prepare(configuration)?
            .tree(test, Demand::Clean);
        Ok(Recording::read(&tree, &subject.test))
    }

    pub(super) fn units(&mut self, subject: &Subject) -> Staged<Units> {
        let [older, newer] =
            [&subject.before, &subject.after].map(|end| recording(end, &end.toolchain));
        let recorded = self.recorded(subject, &newer)?;
        if recorded.units.is_empty() {
            return Err(Stop::Impossible(NOT_SEEN.into()));
        }
        let names = recorded
            .units
            .iter()
            .map(|unit| unit.name.clone())
            .dedup()
            .collect_vec();
        if names.len() > 1 && recorded.option_against_mixing().is_none() {
            self.recorded(subject, &older)?;
        }
        Ok(Units {
            recorded,
            names,
            newer,
            older,
        })
    }

    pub(super) fn search_units(&mut self, subject: &Subject) -> Staged<Cause> {
        if subject.finding.kind.is_some_and(Kind::is_of_build) {
            let (_, failing) = self
                .policy()
                .healthy_and_sick(&subject.before, &subject.after);
            let recorded = self.recorded(subject, &recording(failing, &failing.toolchain))?;
            let Some(unit) = recorded.units.iter().find(|unit| unit.has_failed) else {
                let why = if recorded.units.is_empty() {
                    NOT_SEEN
                } else {
                    "every unit compiles, and a later step fails"
                };
                return Err(Stop::Impossible(why.into()));
            };
            return Ok(Cause::new(
                Step::Unit,
                Verdict::Culprit,
                vec![unit.name.clone()],
            ));
        }
        let units = self.units(subject)?;
        // With one unit, the older release itself is the build in which no unit is the newer compiler's.
        let configuration = |newer: &[String]| match (newer, &units.names[..]) {
            ([], [_]) => subject.before.clone(),
            _ => units.isolating(newer),
        };
        let set = Set {
            step: Step::Unit,
            members: &units.names,
            likely: 0,
            configuration: &configuration,
        };
        let mut cause = self.search_set(subject, &set)?;
        if let Some(option) = units.recorded.option_against_mixing() {
            cause.notes.push(format!("with {option}, objects of two compilers cannot be mixed, so the other units were built with -O0"));
        }
        Ok(cause)
    }
}
