//! Builds of a subject's test that the compiler shim records.

use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::Prober;
use crate::evaluate::{Order, recording};
use crate::model::Configuration;
use crate::search::Demand;
use crate::toolchain::shim::Recording;

/// One side of a change, built through the shim with no rule for any unit.
pub fn through_shim(side: &Configuration) -> Configuration {
    recording(side, &side.toolchain)
}

/// What the compiler shim saw of a build of the subject's test. Where the configuration has a rule for a JIT, the
/// test is run too, since that is when a JIT compiles.
pub fn recorded(
    prober: &mut Prober,
    subject: &Subject,
    configuration: &Configuration,
) -> Staged<Recording> {
    let is_built = prober.lab.is_built_clean(configuration, &subject.test);
    if !is_built && !prober.lab.budget_left().allows_a_build() {
        return Err(Stop::OutOfBudget);
    }
    let seen = prober
        .lab
        .record_build(configuration, &subject.test, Demand::Clean)?;
    let records_a_run = configuration
        .units
        .as_ref()
        .is_some_and(|rules| rules.jit.is_some());
    if !records_a_run || seen.jit.is_some() {
        return Ok(seen);
    }
    let run = Order {
        demand: Demand::Clean,
        ..Order::single(configuration.clone(), &subject.test)
    };
    prober.lab.evaluate(vec![run])?;
    Ok(prober
        .lab
        .record_build(configuration, &subject.test, Demand::Clean)?)
}

/// What the shim saw of a plain build of one side, which should succeed. Any one build may fail by chance, so it gets
/// a second try. A plain build has no rule for a JIT, so the test is never run.
pub fn recorded_whole(
    prober: &mut Prober,
    subject: &Subject,
    side: &Configuration,
) -> Staged<Recording> {
    let configuration = &through_shim(side);
    let first = recorded(prober, subject, configuration)?;
    if !first.is_cut_short {
        return Ok(first);
    }
    if !prober.lab.budget_left().allows_a_build() {
        return Err(Stop::OutOfBudget);
    }
    let second = prober
        .lab
        .record_build(configuration, &subject.test, Demand::Rebuilt)?;
    if second.is_cut_short {
        return Err(Stop::Impossible(
            "the build failed twice while its compiles were being recorded".into(),
        ));
    }
    Ok(second)
}
