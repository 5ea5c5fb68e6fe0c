//! Looks for the narrowest flag on the guilty units that makes the real test behave under the newer
//! release, and for signs that the fault is in the user's own code.

use super::asking::{Likeness, likeness, recorded};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::Prober;
use crate::evaluate::{Order, recording};
use crate::model::{CompileSide, Configuration, Workaround};

/// Each of these gives a meaning to code that has none in C++. They come first, so that such code is known.
const AGAINST_UNDEFINED_BEHAVIOUR: [&str; 5] = [
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fno-delete-null-pointer-checks",
    "-fno-finite-loops",
    "-ftrivial-auto-var-init=zero",
];
/// From the narrowest to the widest.
const AGAINST_OPTIMISATIONS: [&str; 5] = [
    "-ffp-contract=off",
    "-fno-slp-vectorize",
    "-fno-vectorize",
    "-fno-unroll-loops",
    "-fno-inline-functions",
];
const LEVELS: [&str; 3] = ["-O2", "-O1", "-O0"];
/// These move the code about without giving it a meaning. A compiler's bug may hide behind any such change.
const UNRELATED: [&str; 2] = ["-ffp-contract=off", "-fno-unroll-loops"];
/// With these, host code traps on undefined behaviour, and needs no sanitizer's library.
pub const SANITIZER: [&str; 4] = [
    "-Xarch_host",
    "-fsanitize=undefined",
    "-Xarch_host",
    "-fsanitize-trap=undefined",
];

/// A configuration in which some units have further flags.
pub fn with_flags(
    mut configuration: Configuration,
    units: &[String],
    flags: &[String],
) -> Configuration {
    let rules = configuration.units.get_or_insert_default();
    rules
        .flags
        .extend(units.iter().map(|unit| (unit.clone(), flags.to_vec())));
    configuration
}

/// Whether the sanitizer stops the test under the older release, where it otherwise passes.
pub fn sanitizer_objects(prober: &mut Prober, subject: &Subject, units: &[String]) -> Staged<bool> {
    if subject.is_of_build() || subject.finding.metric.is_some() {
        return Ok(false);
    }
    let plain = recording(&subject.before, &subject.before.toolchain);
    recorded(prober, subject, &plain)?;
    if !prober.lab.budget_left().allows_a_build() {
        return Err(Stop::OutOfBudget);
    }
    let sanitized = with_flags(plain, units, &SANITIZER.map(String::from));
    let evaluations = prober
        .lab
        .evaluate(vec![Order::single(sanitized, &subject.test)])?;
    let has_trapped =
        |signature: &str| signature.contains("SIGILL") || signature.contains("SIGTRAP");
    Ok(evaluations
        .iter()
        .any(|evaluation| evaluation.attempt.signature().is_some_and(has_trapped)))
}

pub fn find_workaround(
    prober: &mut Prober,
    subject: &Subject,
    units: &[String],
    side: Option<CompileSide>,
) -> Staged<Option<Workaround>> {
    let mut under = |flags: &[String]| {
        let plain = recording(&subject.after, &subject.after.toolchain);
        likeness(prober, subject, with_flags(plain, units, flags))
    };
    // What is wrong in the code cannot explain a crash of the compiler, or a metric.
    if !subject.is_of_build() && subject.finding.metric.is_none() {
        for flag in AGAINST_UNDEFINED_BEHAVIOUR {
            let flags = vec![flag.to_string()];
            if under(&flags)? != Likeness::Good {
                continue;
            }
            let suggests_undefined_behaviour =
                under(&UNRELATED.map(String::from))? == Likeness::Bad;
            return Ok(Some(Workaround {
                flags,
                suggests_undefined_behaviour,
            }));
        }
    }
    let at_level = |level: &str| {
        side.iter()
            .map(|side| format!("-Xarch_{side}"))
            .chain([level.into()])
            .collect()
    };
    let single_flags = AGAINST_OPTIMISATIONS.map(|flag| vec![flag.to_string()]);
    for flags in single_flags.into_iter().chain(LEVELS.map(at_level)) {
        if under(&flags)? == Likeness::Good {
            return Ok(Some(Workaround {
                flags,
                suggests_undefined_behaviour: false,
            }));
        }
    }
    Ok(None)
}
