//! Finds where a compile crashes, hangs or gives its error.

use super::pipeline::{Counter, Maker, Pipeline, TRACING, link_flags};
use super::recordings::{recorded, through_shim};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::formats::passes::{FailingPass, dumped_pass, passes, traced_pass};
use crate::model::{CompileSide, End, Kind, Part, Step};
use crate::toolchain::shim::Recording;

#[derive(Clone)]
pub enum Failing {
    InFrontEnd,
    InPass {
        pass: FailingPass,
        /// What ran the pass, and under which counter. A stack dump does not say.
        place: Option<(Maker, Counter)>,
    },
}

/// Where the compile of the first guilty unit fails. `None` where the failure is not the compiler's, or nothing shows
/// where it is.
pub fn where_it_fails(prober: &mut Prober, subject: &Subject) -> Staged<Option<Failing>> {
    if !subject.finding.kind.is_some_and(Kind::is_of_build) {
        return Ok(None);
    }
    if let Some(pass) = dumped_pass(&subject.failing_log(prober.lab)?) {
        return Ok(Some(Failing::InPass { pass, place: None }));
    }
    let unit = &subject.culprits(Step::Unit)[0];
    let build = through_shim(subject.bad());
    let seen = recorded(prober, subject, &build)?;
    for side in [CompileSide::Device, CompileSide::Host] {
        let Some(&maker) = Maker::of(&seen, unit, Some(side)).first() else {
            continue;
        };
        let pipeline = Pipeline {
            end: End::Bad,
            unit: unit.clone(),
            maker,
            build: build.clone(),
        };
        let traced = recorded(prober, subject, &pipeline.traced())?;
        if let Some(failing) = failure_in(&traced, &pipeline) {
            return Ok(Some(failing));
        }
    }
    Ok(None)
}

/// The symbol of the function that a link was making code of when it failed. `seen` is the bad release's build.
pub fn function_that_fails_at_link(
    prober: &mut Prober,
    subject: &Subject,
    seen: &Recording,
) -> Staged<Option<String>> {
    if !subject.fails_to_build() {
        return Ok(None);
    }
    for side in [CompileSide::Device, CompileSide::Host] {
        if seen.option_for_code_at_link(Some(side)).is_none() {
            continue;
        }
        let mut build = through_shim(subject.bad());
        build.units.get_or_insert_default().link_flags = link_flags(side, TRACING);
        let traced = recorded(prober, subject, &build)?;
        for link in traced.links.iter().filter(|link| link.has_failed) {
            let log = link.log();
            let pass = dumped_pass(&log).or_else(|| traced_pass(&log));
            if let Some(function) = pass.and_then(|pass| pass.function) {
                return Ok(Some(function));
            }
        }
    }
    Ok(None)
}

/// The pass of the bad release's optimiser after which the IR is invalid, where the good release's stays valid.
/// Such IR makes later passes fail, each in its own way, so that no limit in between gives the hunted failure.
pub fn pass_that_breaks_ir(
    prober: &mut Prober,
    subject: &Subject,
    maker: Maker,
) -> Staged<Option<FailingPass>> {
    if !maker.has_two_counters() {
        return Ok(None);
    }
    let mut verify = |end: End| -> Staged<Option<Failing>> {
        let release = subject.at(end);
        let pipeline = Pipeline {
            end,
            unit: subject.culprits(Step::Unit)[0].clone(),
            maker,
            build: through_shim(release),
        };
        let seen = recorded(prober, subject, &pipeline.verified())?;
        Ok(failure_in(&seen, &pipeline))
    };
    let Some(Failing::InPass {
        pass,
        place: Some((_, Counter::Optimiser)),
    }) = verify(End::Bad)?
    else {
        return Ok(None);
    };
    // A clang that is too old to know the option stops before its optimiser, and so shows nothing against it.
    let is_old_fault = matches!(verify(End::Good)?, Some(Failing::InPass { .. }));
    Ok((!is_old_fault).then_some(pass))
}

/// Reads where a pipeline's compile failed from the record of a build in which it listed its passes.
fn failure_in(seen: &Recording, pipeline: &Pipeline) -> Option<Failing> {
    let in_pass = |pass, counter| Failing::InPass {
        pass,
        place: Some((pipeline.maker, counter)),
    };
    let unit = seen.unit(&pipeline.unit);
    match unit.and_then(|unit| unit.failed_part()) {
        Some(Part::FrontEnd) => Some(Failing::InFrontEnd),
        Some(Part::Optimiser) => {
            let log = pipeline.log(seen, Counter::Optimiser);
            let last = passes(&log).last().map(|pass| FailingPass {
                name: pass.name,
                function: pass.function,
            });
            let pass = dumped_pass(&log).or(last)?;
            Some(in_pass(pass, Counter::Optimiser))
        }
        _ => {
            let pass = traced_pass(&pipeline.log(seen, Counter::BackEnd))?;
            Some(in_pass(pass, Counter::BackEnd))
        }
    }
}
