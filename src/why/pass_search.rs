//! Chooses the lines of limits to search in one pipeline.
//!
//! A line is searched only if its start behaves as the other release does, since only then does one of its
//! passes make the difference.

use itertools::Itertools;

use super::asking::Likeness;
use super::limit_line::{GuiltyPass, LimitLine, Tried};
use super::pipeline::{Counter, Limits, Maker, Pipeline};
use super::stop::Staged;
use super::subject::{Subject, opposite};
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

fn is_one_pass(guilty: &Option<GuiltyPass>) -> bool {
    guilty
        .as_ref()
        .is_some_and(|guilty| guilty.cause.verdict() == Verdict::Culprit)
}

/// What the optimiser's limits say of a failure.
enum InOptimiser<'s> {
    /// The release behaves as itself from this limit of the line on.
    From {
        line: LimitLine<'s>,
        limit: usize,
    },
    /// It does so with none of the optimiser's passes.
    NeedsNoPass,
    Unclear,
}

/// What the back end's limits say of a failure, while the optimiser's is held.
enum InBackEnd {
    /// One of its passes is needed, even if the limits do not say which.
    Guilty(Option<GuiltyPass>),
    NeedsNoPass,
    /// The limits leave at most a range.
    Unclear(Option<GuiltyPass>),
}

pub struct PipelineSearch<'s> {
    pub subject: &'s Subject,
    pub pipeline: &'s Pipeline,
    pub tried: &'s mut Tried,
}

impl<'s> PipelineSearch<'s> {
    fn line(
        &self,
        prober: &mut Prober,
        counter: Counter,
        held: Limits,
    ) -> Staged<Option<LimitLine<'s>>> {
        LimitLine::new(prober, self.subject, self.pipeline, counter, held)
    }

    fn starts_like(&mut self, prober: &mut Prober, line: &LimitLine, end: End) -> Staged<bool> {
        Ok(line.likeness_at_start(prober, self.tried)? == Likeness::from(end))
    }

    fn other_end(&self) -> End {
        opposite(self.pipeline.end)
    }

    /// Finds the last pass that a failure needs, or that averts it. The back end runs some of the optimiser's
    /// passes again, so a pass of the optimiser is named only if none of the back end's is needed after it.
    pub fn for_failure(&mut self, prober: &mut Prober) -> Staged<Searched> {
        let whole = Limits::default();
        if let Some(line) = self.line(prober, Counter::BackEnd, whole)?
            && self.starts_like(prober, &line, self.other_end())?
        {
            return Ok(self.convict_in_back_end(prober, &line)?.into());
        }
        let in_optimiser = self.in_optimiser(prober)?;
        let held = match &in_optimiser {
            InOptimiser::From { line, limit } => line.limits_at(*limit),
            InOptimiser::NeedsNoPass => whole.with(Counter::Optimiser, Some(0)),
            InOptimiser::Unclear => whole,
        };
        Ok(match (in_optimiser, self.in_back_end(prober, held)?) {
            (_, InBackEnd::Guilty(guilty)) => guilty.into(),
            (InOptimiser::From { line, .. }, _) => line.convict(prober, self.tried)?.into(),
            (_, InBackEnd::Unclear(range)) => range.into(),
            (InOptimiser::Unclear, _) if self.pipeline.maker.has_two_counters() => {
                Searched::Unclear
            }
            (_, InBackEnd::NeedsNoPass) => Searched::NeedsNoPass,
        })
    }

    fn in_optimiser(&mut self, prober: &mut Prober) -> Staged<InOptimiser<'s>> {
        let Some(line) = self.line(prober, Counter::Optimiser, Limits::default())? else {
            return Ok(InOptimiser::Unclear);
        };
        if self.starts_like(prober, &line, self.pipeline.end)? {
            return Ok(InOptimiser::NeedsNoPass);
        }
        Ok(match line.lowest_limit_with_change(prober, self.tried)? {
            Some(limit) => InOptimiser::From { line, limit },
            None => InOptimiser::Unclear,
        })
    }

    fn in_back_end(&mut self, prober: &mut Prober, held: Limits) -> Staged<InBackEnd> {
        let Some(line) = self.line(prober, Counter::BackEnd, held)? else {
            return Ok(InBackEnd::Unclear(None));
        };
        let start = line.likeness_at_start(prober, self.tried)?;
        if start == self.pipeline.end.into() {
            return Ok(InBackEnd::NeedsNoPass);
        }
        let guilty = self.convict_in_back_end(prober, &line)?;
        if start == self.other_end().into() || is_one_pass(&guilty) {
            return Ok(InBackEnd::Guilty(guilty));
        }
        Ok(InBackEnd::Unclear(guilty))
    }

    /// Under a limit, instruction selection works as at -O0, and may not know what an earlier pass has made. So
    /// where the limits leave a range, the passes before it are limited alone.
    fn convict_in_back_end(
        &mut self,
        prober: &mut Prober,
        line: &LimitLine,
    ) -> Staged<Option<GuiltyPass>> {
        let guilty = line.convict(prober, self.tried)?;
        if is_one_pass(&guilty) || self.pipeline.maker != Maker::Split(CompileSide::Device) {
            return Ok(guilty);
        }
        let held = Limits {
            spares_selection: true,
            ..line.held
        };
        if let Some(on_ir) = self.line(prober, Counter::BackEnd, held)?
            && self.starts_like(prober, &on_ir, self.other_end())?
        {
            return Ok(on_ir.convict(prober, self.tried)?.or(guilty));
        }
        Ok(guilty)
    }

    /// Finds the pass that moves a metric from one release's value to the other's. `part` is where the two
    /// compilers differ, if that is known.
    pub fn for_metric(&mut self, prober: &mut Prober, part: Option<Part>) -> Staged<Searched> {
        for (counter, held) in lines_for_metric(self.pipeline, part) {
            let Some(mut line) = self.line(prober, counter, held)? else {
                continue;
            };
            for start in starts(self.subject, &line, self.pipeline.end) {
                line.start = start;
                if !self.starts_like(prober, &line, self.other_end())? {
                    continue;
                }
                match line.convict(prober, self.tried)? {
                    Some(guilty) => return Ok(Searched::Found(Box::new(guilty))),
                    None => break,
                }
            }
        }
        Ok(Searched::Unclear)
    }
}

/// The counters along which a metric is searched, in their order, each with the limits that are held meanwhile.
fn lines_for_metric(pipeline: &Pipeline, part: Option<Part>) -> Vec<(Counter, Limits)> {
    let whole = Limits::default();
    let mut lines = Vec::new();
    if matches!(part, None | Some(Part::BackEnd | Part::Link)) {
        lines.push((Counter::BackEnd, whole));
    }
    let is_in_optimiser = matches!(part, None | Some(Part::Optimiser));
    // A good back end may only make up for a bad optimiser, by running one of its passes again.
    let may_be_twin = part == Some(Part::BackEnd) && pipeline.end == End::Good;
    if pipeline.maker.has_two_counters() && (is_in_optimiser || may_be_twin) {
        lines.push((Counter::Optimiser, whole.with(Counter::BackEnd, Some(0))));
    }
    if pipeline.maker.has_two_counters() && is_in_optimiser {
        lines.push((Counter::Optimiser, whole));
    }
    lines
}

/// The limits at which a line may start, in the order in which they are tried. Code that is not optimised at all is
/// mostly worse than either release's. So a pass that makes a metric worse is also sought from half, and from three
/// quarters, of the way through the kernel's passes.
fn starts(subject: &Subject, line: &LimitLine, end: End) -> Vec<usize> {
    let kernel = subject.measured_kernel();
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
