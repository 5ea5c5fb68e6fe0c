//! The stage below the component `compiler`: the translation units that carry the change.

use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::asking::{Likeness, ask, cause_of, failed_control, likeness, open, recorded};
use super::sets::{Set, search_set};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::{Prober, Purpose};
use crate::evaluate::recording;
use crate::model::{Cause, Configuration, Details, Kind, Step, TakenBack, UnitRules};
use crate::search::{Answer, Candidate, Line, changes};
use crate::toolchain::shim::{Recording, Unit};

const NOT_SEEN: &str =
    "the build compiled nothing through hipcc or CMake's HIP language, so its units are not known";
/// A build stops at its first errors. It is repeated at most so often to find the further units that fail.
const MOST_REPEATS: usize = 4;

/// The units of a build under the newer toolchain, and the way to take some of them out of the picture.
pub struct Units {
    /// Each once.
    pub names: Vec<String>,
    /// The option that keeps the objects of two compilers from being mixed, if the build has one.
    unmixable: Option<String>,
    newer: Configuration,
    older: Configuration,
}

impl Units {
    pub fn record(prober: &mut Prober, subject: &Subject) -> Staged<Self> {
        let [older, newer] =
            [&subject.before, &subject.after].map(|end| recording(end, &end.toolchain));
        let seen = recorded(prober, subject, &newer)?;
        if seen.units.is_empty() {
            return Err(Stop::Impossible(NOT_SEEN.into()));
        }
        let names = seen
            .units
            .iter()
            .map(|unit| unit.name.clone())
            .dedup()
            .collect_vec();
        let unmixable = seen.option_against_mixing().map(String::from);
        if names.len() > 1 && unmixable.is_none() {
            // This makes the objects that are borrowed.
            recorded(prober, subject, &older)?;
        }
        Ok(Self {
            names,
            unmixable,
            newer,
            older,
        })
    }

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
        if self.unmixable.is_some() {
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

pub fn search_units(prober: &mut Prober, subject: &Subject) -> Staged<Cause> {
    if subject.finding.kind.is_some_and(Kind::is_of_build) {
        return units_that_fail(prober, subject);
    }
    let units = Units::record(prober, subject)?;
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
    let mut cause = search_set(prober, subject, &set)?;
    if let Some(option) = &units.unmixable {
        cause.notes.push(format!("with {option}, objects of two compilers cannot be mixed, so the other units were built with -O0"));
    }
    Ok(cause)
}

/// The units whose compile gave the subject's own error.
fn with_hunted_error(prober: &Prober, subject: &Subject, seen: &Recording) -> Vec<String> {
    let signature = subject.finding.signature.as_deref().unwrap_or("");
    let has_error = |unit: &&Unit| {
        unit.has_failed
            && prober
                .lab
                .signatures()
                .has_build_error(&unit.log(), signature)
    };
    seen.units
        .iter()
        .filter(has_error)
        .map(|unit| unit.name.clone())
        .dedup()
        .collect()
}

/// A build error or a crash of the compiler names its units. They are taken back by building the bad
/// release with the good one's objects for them.
fn units_that_fail(prober: &mut Prober, subject: &Subject) -> Staged<Cause> {
    let [good, bad] = [subject.good(), subject.bad()].map(|end| recording(end, &end.toolchain));
    let seen = recorded(prober, subject, &bad)?;
    let mut guilty = with_hunted_error(prober, subject, &seen);
    if guilty.is_empty() {
        let why = if seen.units.is_empty() {
            NOT_SEEN
        } else {
            "no unit's compile gives this error, so a later step does"
        };
        return Err(Stop::Impossible(why.into()));
    }
    let mut taken_back = None;
    if prober.rules().tests_answers() {
        let under_good = recorded(prober, subject, &good)?;
        guilty.retain(|name| under_good.unit(name).is_none_or(|unit| !unit.has_failed));
        if guilty.is_empty() {
            return Err(Stop::Impossible(
                "the units that give this error fail under the good release too".into(),
            ));
        }
        taken_back = Some(take_back(prober, subject, &bad, &mut guilty)?);
    }

    let dimension = vec![subject.before.clone(), subject.after.clone()];
    let line = Line::chain(vec![Candidate(0), Candidate(1)]);
    let mut stage = open(
        prober,
        subject,
        &dimension,
        (line.old_end(), line.new_end()),
    )?;
    let ruling = ask(prober, &mut stage, Purpose::Convict, &|search| {
        Continue(vec![Answer {
            taken_back,
            ..changes(search, &line)?.remove(0)
        }])
    })?;
    let answer = &ruling.found()[0];
    let mut cause = cause_of(prober, &stage, &ruling, answer, Details::Unit, guilty);
    cause.notes.extend(failed_control(&stage, subject, answer));
    Ok(cause)
}

/// Builds `bad` with the good release's objects for the guilty units. Units that then give the same error
/// are added to them.
fn take_back(
    prober: &mut Prober,
    subject: &Subject,
    bad: &Configuration,
    guilty: &mut Vec<String>,
) -> Staged<TakenBack> {
    for _ in 0..MOST_REPEATS {
        let rules = UnitRules {
            borrowed: guilty.clone(),
            lender: Some(subject.good().toolchain.clone()),
            ..UnitRules::default()
        };
        let without = Configuration {
            units: Some(rules),
            ..bad.clone()
        };
        match likeness(prober, subject, without.clone())? {
            Likeness::Good => return Ok(TakenBack::Cures),
            Likeness::Unknown(_) => return Ok(TakenBack::Untestable),
            Likeness::Bad => {}
        }
        let seen = recorded(prober, subject, &without)?;
        let mut further = with_hunted_error(prober, subject, &seen);
        further.retain(|name| !guilty.contains(name));
        if further.is_empty() {
            break;
        }
        guilty.extend(further);
    }
    Ok(TakenBack::DoesNotCure)
}
