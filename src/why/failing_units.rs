//! The units whose compile fails, crashes or never ends.

use itertools::Itertools;

use super::asking::{Likeness, cause_between, likeness};
use super::recordings::{recorded, through_shim};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::Prober;
use crate::model::{Cause, Configuration, Details, TakenBack, UnitRules};
use crate::search::Answer;
use crate::signature::PAST_BUILD_TIMEOUT;
use crate::toolchain::shim::{Recording, Unit};

/// A build stops at its first errors. It is repeated at most so often to find the further units that fail.
const MOST_REPEATS: usize = 4;

/// The units whose compile gave the subject's own error, or had not ended when the build ran out of time.
pub fn with_hunted_error(prober: &Prober, subject: &Subject, seen: &Recording) -> Vec<String> {
    let signature = subject.signature();
    let has_error = |unit: &&Unit| {
        let signatures = prober.lab.signatures();
        unit.has_failed
            && (signature == PAST_BUILD_TIMEOUT
                || signatures.has_build_error(&unit.log(), signature))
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
pub fn units_that_fail(
    prober: &mut Prober,
    subject: &Subject,
    mut guilty: Vec<String>,
) -> Staged<Cause> {
    let [good, bad] = [subject.good(), subject.bad()].map(through_shim);
    let mut sides = [subject.before.clone(), subject.after.clone()];
    if subject.signature() == PAST_BUILD_TIMEOUT {
        // A build that is slow all over is stopped in some innocent unit. So the time must also run out where
        // the objects of the units before it are used again.
        let mut again = bad.clone();
        let flags = guilty.iter().map(|unit| (unit.clone(), Vec::new()));
        again.units.get_or_insert_default().flags = flags.collect();
        let (_, bad_side) = subject.good_and_bad((0, 1));
        sides[bad_side] = again;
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

    let conclude = |answer| Answer {
        taken_back,
        ..answer
    };
    cause_between(prober, subject, sides, conclude, Details::Unit, guilty)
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
