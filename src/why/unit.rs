//! The stage below the component `compiler`: the translation units that carry the change.

use itertools::Itertools;

use super::asking::{cause_between, unlike_subject};
use super::failing_pass::function_that_fails_at_link;
use super::failing_units::{units_that_fail, with_hunted_error};
use super::guilty_kernel::{object_has_any, units_with_guilty_kernel};
use super::recordings::{recorded, recorded_whole, through_shim};
use super::sets::{Set, search_set};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::{MadeBy, Prober};
use crate::model::{Cause, CompileSide, Configuration, Details, Step, UnitRules, Verdict};
use crate::search::Answer;
use crate::toolchain::shim::Recording;

const NOT_SEEN: &str = "the build compiled nothing through hipcc, CMake's HIP language or llc, so its units are not known";

/// The flags without which the device IR of two compilers does not link. Each has its own default for the
/// version of code objects, and every compiler that we know has this one.
pub fn flags_for_mixing(seen: &Recording) -> Vec<String> {
    let mut options = seen.units.iter().flat_map(|unit| &unit.options);
    let has_version = options.any(|option| option.starts_with("-mcode-object-version"));
    let at_link = seen.option_for_code_at_link(Some(CompileSide::Device));
    if has_version || at_link.is_none() {
        return Vec::new();
    }
    vec!["-mcode-object-version=5".into()]
}

pub fn search_units(prober: &mut Prober, subject: &Subject) -> Staged<Cause> {
    let newer = through_shim(&subject.after);
    let seen = if subject.fails_to_build() {
        recorded(prober, subject, &through_shim(subject.bad()))?
    } else {
        recorded_whole(prober, subject, &subject.after)?
    };
    if seen.units.is_empty() {
        return Err(Stop::Impossible(NOT_SEEN.into()));
    }
    if subject.fails_to_build() {
        let failing = with_hunted_error(prober, subject, &seen);
        if !failing.is_empty() {
            return units_that_fail(prober, subject, failing);
        }
        let fails_at_link = seen.links.iter().any(|link| link.has_failed);
        if !fails_at_link || seen.option_for_code_at_link(None).is_none() {
            return Err(Stop::Impossible(
                "no unit's compile gives this error, so a later step does".into(),
            ));
        }
    }
    let likely = units_with_guilty_kernel(subject, &seen);
    let all = seen.units.iter().map(|unit| &unit.name);
    let names = likely.iter().chain(all).unique().cloned().collect_vec();
    let search = |prober: &mut Prober, configuration: &dyn Fn(&[String]) -> Configuration| {
        search_set(
            prober,
            subject,
            &Set {
                step: Step::Unit,
                members: &names,
                likely: usize::from(likely.len() == 1),
                configuration,
            },
        )
    };
    let is_compiler_guilty = subject
        .finding
        .cause(Step::Component)
        .is_some_and(|cause| cause.verdict() == Verdict::Culprit);
    if names.len() == 1 && is_compiler_guilty {
        // The older release itself is the build in which no unit is the newer compiler's.
        return search(prober, &|units| {
            if units.is_empty() {
                subject.before.clone()
            } else {
                newer.clone()
            }
        });
    }
    let others = |units: &[String]| {
        names
            .iter()
            .filter(|name| !units.contains(name))
            .cloned()
            .collect_vec()
    };
    let plain = UnitRules {
        common_flags: flags_for_mixing(&seen),
        ..UnitRules::default()
    };
    let with_rules = |end: &Configuration, rules: UnitRules| Configuration {
        units: Some(rules),
        ..end.clone()
    };
    // Each release is built first, since the mixes borrow their objects.
    for end in [&subject.after, &subject.before] {
        recorded(prober, subject, &with_rules(end, plain.clone()))?;
    }
    let mixed = |units: &[String]| {
        let borrowed = others(units);
        let lender = (!borrowed.is_empty()).then(|| subject.before.toolchain.clone());
        with_rules(
            &subject.after,
            UnitRules {
                borrowed,
                lender,
                ..plain.clone()
            },
        )
    };
    let Some(option) = seen.option_for_code_at_link(None) else {
        return search(prober, &mixed);
    };
    if unlike_subject(prober, subject, mixed(&[]), mixed(&names))?.is_none() {
        return search(prober, &mixed);
    }
    // The link makes the code, and the change is in the newer link whichever objects it gets. So the unit is found
    // by weaker means: by a symbol that it holds, or else by optimising only some of the units.
    let why = format!(
        "with {option}, the older compiler's objects in the newer link do not undo the change"
    );
    let symbols = symbols_of_kernel(prober, subject)?;
    if let Some(cause) = units_with_symbol(prober, subject, &seen, &symbols)? {
        return Ok(cause.noting(format!("{why}, so this is only where the kernel is named")));
    }
    let symbols = Vec::from_iter(function_that_fails_at_link(prober, subject, &seen)?);
    if let Some(cause) = units_with_symbol(prober, subject, &seen, &symbols)? {
        return Ok(cause.noting(format!(
            "{why}, so this is only where the function that the link fails on is named"
        )));
    }
    let optimising_only = |units: &[String]| {
        let flags = others(units)
            .into_iter()
            .map(|name| (name, vec!["-O0".to_string()]));
        with_rules(
            &subject.after,
            UnitRules {
                flags: flags.collect(),
                ..UnitRules::default()
            },
        )
    };
    Ok(search(prober, &optimising_only)?
        .noting(format!("{why}, so the other units were built with -O0")))
}

/// The symbols of the kernel whose resource changed. It is empty for any other change.
fn symbols_of_kernel(prober: &mut Prober, subject: &Subject) -> Staged<Vec<String>> {
    let Some(name) = subject.measured_kernel() else {
        return Ok(Vec::new());
    };
    let attempts = prober.lab.stored(&subject.test, MadeBy::Anyone)?;
    let kernels = attempts
        .iter()
        .flat_map(|attempt| attempt.kernels.iter().flat_map(|kernels| kernels.iter()));
    let symbols = kernels
        .filter(|kernel| kernel.stable_name() == *name)
        .map(|kernel| {
            kernel
                .symbol
                .split('.')
                .next()
                .unwrap_or_default()
                .to_string()
        })
        .unique();
    Ok(symbols.collect())
}

/// The units whose objects hold one of some symbols. Several are only a range, since a unit also holds the symbol of
/// a function that it calls, and a longer name may contain the one that is sought.
fn units_with_symbol(
    prober: &mut Prober,
    subject: &Subject,
    seen: &Recording,
    symbols: &[String],
) -> Staged<Option<Cause>> {
    if symbols.is_empty() {
        return Ok(None);
    }
    let naming = seen
        .units
        .iter()
        .filter(|unit| object_has_any(unit, symbols));
    let names = naming.map(|unit| unit.name.clone()).dedup().collect_vec();
    if names.is_empty() {
        return Ok(None);
    }
    let sides = [subject.before.clone(), subject.after.clone()];
    let has_several = names.len() > 1;
    let conclude = |mut answer: Answer| {
        if has_several && answer.verdict == Verdict::Culprit {
            answer.verdict = Verdict::Range;
        }
        answer
    };
    cause_between(prober, subject, sides, conclude, Details::Unit, names).map(Some)
}
