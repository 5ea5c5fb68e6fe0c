//! Finds where a compile crashes, hangs or gives its error.

use super::asking::recorded;
use super::pipeline::{Counter, Maker, Pipeline};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::evaluate::recording;
use crate::formats::passes::{FailingPass, dumped_pass, passes, traced_pass};
use crate::model::{CompileSide, End, Kind, Part, Step};

#[derive(Clone)]
pub enum Failing {
    InFrontEnd,
    InPass {
        pass: FailingPass,
        /// What ran the pass, and under which counter. A stack dump does not say.
        place: Option<(Maker, Counter)>,
    },
}

/// `None` where the failure is not the compiler's, or nothing shows where it is.
pub fn where_it_fails(prober: &mut Prober, subject: &Subject) -> Staged<Option<Failing>> {
    if !subject.finding.kind.is_some_and(Kind::is_of_build) {
        return Ok(None);
    }
    let attempt = subject.finding.failing_row().and_then(|row| row.attempt);
    let log = attempt
        .map(|attempt| prober.lab.log_of(attempt))
        .transpose()?;
    if let Some(pass) = log.as_deref().and_then(dumped_pass) {
        return Ok(Some(Failing::InPass { pass, place: None }));
    }
    let unit = &subject.culprits(Step::Unit)[0];
    let build = recording(subject.bad(), &subject.bad().toolchain);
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
        if let Some(failing) = trace(prober, subject, &pipeline)? {
            return Ok(Some(failing));
        }
    }
    Ok(None)
}

/// Compiles once more, with each pass announced.
fn trace(prober: &mut Prober, subject: &Subject, pipeline: &Pipeline) -> Staged<Option<Failing>> {
    let seen = recorded(prober, subject, &pipeline.traced())?;
    let in_pass = |pass, counter| Failing::InPass {
        pass,
        place: Some((pipeline.maker, counter)),
    };
    Ok(
        match seen
            .unit(&pipeline.unit)
            .and_then(|unit| unit.failed_part())
        {
            Some(Part::FrontEnd) => Some(Failing::InFrontEnd),
            Some(Part::Optimiser) => {
                let log = pipeline.log(&seen, Counter::Optimiser);
                let last = passes(&log).last().map(|pass| FailingPass {
                    name: pass.name,
                    function: pass.function,
                });
                dumped_pass(&log)
                    .or(last)
                    .map(|pass| in_pass(pass, Counter::Optimiser))
            }
            _ => traced_pass(&pipeline.log(&seen, Counter::BackEnd))
                .map(|pass| in_pass(pass, Counter::BackEnd)),
        },
    )
}
