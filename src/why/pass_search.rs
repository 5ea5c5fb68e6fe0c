//! Chooses the lines of limits to search in one pipeline.
//!
//! A line is searched only if its start behaves as the other release does, since only then does one of its
//! passes make the difference.

use itertools::Itertools;

use super::asking::Likeness;
use super::limit_line::{GuiltyPass, LimitLine};
use super::pipeline::{Counter, Limits, Maker, Pipeline};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::codeobj::readable;
use crate::model::{CompileSide, End, Part, Verdict};

/// How the search of a pipeline ended.
pub enum Searched {
    Found(Box<GuiltyPass>),
    /// The release was seen to behave as itself with no optional pass.
    NeedsNoPass,
    Unclear,
}

impl From<Option<GuiltyPass>> for Searched {
    fn from(guilty: Option<GuiltyPass>) -> Self {
        guilty.map_or(Self::Unclear, |guilty| Self::Found(Box::new(guilty)))
    }
}

fn like_other_release(pipeline: &Pipeline) -> Likeness {
    match pipeline.end {
        End::Good => Likeness::Bad,
        End::Bad => Likeness::Good,
    }
}

fn is_one_pass(guilty: &Option<GuiltyPass>) -> bool {
    guilty
        .as_ref()
        .is_some_and(|guilty| guilty.cause.verdict() == Verdict::Culprit)
}

/// Under a limit, instruction selection works as at -O0, and may not know what an earlier pass has made. So where
/// the limits leave a range, the passes before it are limited alone.
fn convict_in_back_end(
    prober: &mut Prober,
    subject: &Subject,
    pipeline: &Pipeline,
    line: &LimitLine,
) -> Staged<Option<GuiltyPass>> {
    let guilty = line.convict(prober)?;
    if is_one_pass(&guilty) || pipeline.maker != Maker::Split(CompileSide::Device) {
        return Ok(guilty);
    }
    let held = Limits {
        spares_selection: true,
        ..line.held
    };
    if let Some(on_ir) = LimitLine::new(prober, subject, pipeline, Counter::BackEnd, held)?
        && on_ir.likeness_at_start(prober)? == like_other_release(pipeline)
    {
        return Ok(on_ir.convict(prober)?.or(guilty));
    }
    Ok(guilty)
}

/// Finds the last pass that a failure needs, or that averts it. The back end runs some of the optimiser's
/// passes again, so a pass of the optimiser is named only if none of the back end's is needed after it.
pub fn search_for_failure(
    prober: &mut Prober,
    subject: &Subject,
    pipeline: &Pipeline,
) -> Staged<Searched> {
    let mut held = Limits::default();
    let mut in_optimiser = None;
    let back_end = LimitLine::new(prober, subject, pipeline, Counter::BackEnd, held)?;
    if let Some(line) = back_end
        && line.likeness_at_start(prober)? == like_other_release(pipeline)
    {
        return Ok(convict_in_back_end(prober, subject, pipeline, &line)?.into());
    }
    if let Some(line) = LimitLine::new(prober, subject, pipeline, Counter::Optimiser, held)? {
        if line.likeness_at_start(prober)? == pipeline.end.into() {
            held = line.limits_at(0);
        } else if let Some(limit) = line.lowest_limit_with_change(prober)? {
            held = line.limits_at(limit);
            in_optimiser = Some(line);
        }
    }
    let mut needs_no_pass = false;
    let mut in_back_end = None;
    let mut is_back_end_guilty = false;
    if let Some(line) = LimitLine::new(prober, subject, pipeline, Counter::BackEnd, held)? {
        let start = line.likeness_at_start(prober)?;
        needs_no_pass = start == pipeline.end.into();
        if !needs_no_pass {
            in_back_end = convict_in_back_end(prober, subject, pipeline, &line)?;
        }
        is_back_end_guilty = start == like_other_release(pipeline) || is_one_pass(&in_back_end);
    }
    let is_optimiser_off = held.optimiser == Some(0) || !pipeline.maker.has_two_counters();
    Ok(match in_optimiser {
        Some(line) if !is_back_end_guilty => line.convict(prober)?.into(),
        _ if needs_no_pass && is_optimiser_off => Searched::NeedsNoPass,
        _ => in_back_end.into(),
    })
}

/// Finds the pass that moves a metric from one release's value to the other's. `part` is where the two
/// compilers differ, if that is known.
pub fn search_for_metric(
    prober: &mut Prober,
    subject: &Subject,
    pipeline: &Pipeline,
    part: Option<Part>,
) -> Staged<Searched> {
    let whole = Limits::default();
    let mut plans = Vec::new();
    if matches!(part, None | Some(Part::BackEnd | Part::Link)) {
        plans.push((Counter::BackEnd, whole));
    }
    let is_in_optimiser = matches!(part, None | Some(Part::Optimiser));
    // A good back end may only make up for a bad optimiser, by running one of its passes again.
    let may_be_twin = part == Some(Part::BackEnd) && pipeline.end == End::Good;
    if pipeline.maker.has_two_counters() && (is_in_optimiser || may_be_twin) {
        plans.push((Counter::Optimiser, whole.with(Counter::BackEnd, Some(0))));
    }
    if pipeline.maker.has_two_counters() && is_in_optimiser {
        plans.push((Counter::Optimiser, whole));
    }
    for (counter, held) in plans {
        let Some(mut line) = LimitLine::new(prober, subject, pipeline, counter, held)? else {
            continue;
        };
        for start in starts(subject, &line, pipeline.end) {
            line.start = start;
            if line.likeness_at_start(prober)? != like_other_release(pipeline) {
                continue;
            }
            match line.convict(prober)? {
                Some(guilty) => return Ok(Some(guilty).into()),
                None => break,
            }
        }
    }
    Ok(Searched::Unclear)
}

/// Code that is not optimised at all is mostly worse than either release's. So a pass that makes a metric
/// worse is also sought from half, and from three quarters, of the way through the kernel's passes.
fn starts(subject: &Subject, line: &LimitLine, end: End) -> Vec<usize> {
    let kernel = subject
        .finding
        .metric
        .as_ref()
        .and_then(|metric| metric.kernel.as_ref());
    let of_kernel = line.passes.iter().filter(|pass| {
        kernel.is_none() || pass.function.as_deref().map(readable).as_ref() == kernel
    });
    let numbers = of_kernel.map(|pass| pass.number).collect_vec();
    let mut starts = vec![0];
    if end == End::Bad {
        starts.extend(
            [2, 3]
                .iter()
                .filter_map(|quarters| numbers.get(numbers.len() * quarters / 4)),
        );
    }
    starts
}
