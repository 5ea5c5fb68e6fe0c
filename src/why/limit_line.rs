//! The search along one counter of a pipeline, for the pass from which on a release behaves as itself.

use std::collections::HashSet;
use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::asking::{Likeness, accounts_for_change, ask, cause_of, likeness_with_row, open};
use super::guilty_kernel::is_guilty_kernel;
use super::pipeline::{Counter, Limits, Pipeline};
use super::stop::Staged;
use super::subject::{Subject, opposite};
use crate::bisect::{Dimension, Prober, Purpose, Ruling, Stage, rows_of_stage};
use crate::codeobj::readable;
use crate::formats::passes::Pass;
use crate::model::{
    Cause, CompilePhase, Configuration, Details, End, PassDetails, ProbeRow, TakenBack, Verdict,
};
use crate::search::{Answer, Candidate, Line, Progress, TestSearch, changes};

/// The candidate at one end of every line. It is the other release, which stands in for the low limits, since those
/// may give code that does not build or run. Each limit's candidate is one more than the limit.
const OTHER_RELEASE: Candidate = Candidate(0);

fn candidate_at(limit: usize) -> Candidate {
    Candidate(limit + 1)
}

/// A pass that was shown to carry a change.
pub struct GuiltyPass {
    pub cause: Cause,
    /// The mangled name of the function that it worked on.
    pub symbol: Option<String>,
}

/// What the test did under each of the limits of several lines. It is the evidence where none names a pass.
#[derive(Default)]
pub struct Tried {
    pub rows: Vec<ProbeRow>,
}

impl Tried {
    /// Adds the row of a limit. It replaces an earlier row of that limit, since it has that row's runs too.
    fn add(&mut self, row: ProbeRow) {
        self.rows.retain(|other| other.candidate != row.candidate);
        self.rows.push(row);
    }
}

pub struct LimitLine<'l> {
    subject: &'l Subject,
    pipeline: &'l Pipeline,
    counter: Counter,
    /// The other counter stays as it is here.
    pub held: Limits,
    /// The lowest limit that is tried.
    pub start: usize,
    /// All that this counter sees. Numbers repeat where a unit is compiled more than once.
    pub passes: Vec<Pass>,
    /// The number of the last pass.
    total: usize,
}

impl<'l> LimitLine<'l> {
    /// `None` if the counter sees no pass.
    pub fn new(
        prober: &mut Prober,
        subject: &'l Subject,
        pipeline: &'l Pipeline,
        counter: Counter,
        held: Limits,
    ) -> Staged<Option<Self>> {
        let passes = pipeline.passes(prober, subject, held, counter)?;
        let total = passes.iter().map(|pass| pass.number).max();
        Ok(total.map(|total| Self {
            subject,
            pipeline,
            counter,
            held,
            start: 0,
            passes,
            total,
        }))
    }

    /// Both counters' limits at one limit of this line. The highest lets every pass run, and so is no limit at all.
    pub fn limits_at(&self, limit: usize) -> Limits {
        self.held
            .with(self.counter, (limit < self.total).then_some(limit))
    }

    pub fn likeness_at_start(&self, prober: &mut Prober, tried: &mut Tried) -> Staged<Likeness> {
        let start = candidate_at(self.start);
        let (likeness, row) = likeness_with_row(prober, self.subject, self.configuration(start))?;
        if let Some(row) = row {
            let candidate = self.among_other_lines(&self.describe(start));
            tried.add(ProbeRow { candidate, ..row });
        }
        Ok(likeness)
    }

    /// Adds the release and the other counter's limit to the description of one of this line's limits.
    fn among_other_lines(&self, limit: &str) -> String {
        let held = match (self.counter, self.held.optimiser, self.held.back_end) {
            (Counter::BackEnd, Some(limit), _) => format!(", after {limit} of the optimiser"),
            (Counter::Optimiser, _, Some(limit)) => format!(", and {limit} after it"),
            _ => String::new(),
        };
        format!("ROCm {}: {limit}{held}", self.pipeline.build.toolchain)
    }

    /// A line runs from the older side of the change to the newer. So under the older release its limits fall.
    fn is_falling(&self) -> bool {
        self.subject.is_older(self.pipeline.end)
    }

    fn line(&self) -> Line {
        let mut candidates = vec![OTHER_RELEASE];
        candidates.extend((self.start..=self.total).map(candidate_at));
        if self.is_falling() {
            candidates.reverse();
        }
        Line::chain(candidates)
    }

    /// The part of the line that has its ends, and the limits on either side of each pass on the guilty kernel.
    /// `None` unless a launch has named a kernel that fails, and this counter sees it.
    fn line_of_guilty_kernel(&self) -> Option<Line> {
        let mut by_function = self.passes.iter().into_group_map_by(|pass| &pass.function);
        by_function.retain(|function, _| {
            function
                .as_ref()
                .is_some_and(|symbol| is_guilty_kernel(self.subject, symbol))
        });
        if by_function.is_empty() || self.subject.finding.metric.is_some() {
            return None;
        }
        let numbers = by_function.into_values().flatten().map(|pass| pass.number);
        let limits = numbers.flat_map(|number| [number.saturating_sub(1), number]);
        let mut kept: HashSet<Candidate> = limits
            .chain([self.start, self.total])
            .map(candidate_at)
            .collect();
        kept.insert(OTHER_RELEASE);
        let mut candidates = self.line().candidates;
        candidates.retain(|candidate| kept.contains(candidate));
        Some(Line::chain(candidates))
    }

    /// The numbers of the passes that an answer suspects. `None` if the change may need none of them.
    fn numbers_in(&self, answer: &Answer) -> Option<Vec<usize>> {
        let number_of = |suspect: &Candidate| {
            let limit = suspect.0.checked_sub(1)?;
            let number = limit + usize::from(self.is_falling());
            (number > self.start).then_some(number)
        };
        answer.suspects.iter().map(number_of).collect()
    }

    fn passes_in(&self, answer: &Answer) -> Vec<&Pass> {
        let numbers = self.numbers_in(answer).unwrap_or_default();
        let (Some(&first), Some(&last)) = (numbers.iter().min(), numbers.iter().max()) else {
            return Vec::new();
        };
        let suspects = self
            .passes
            .iter()
            .filter(|pass| (first..=last).contains(&pass.number));
        suspects
            .unique_by(|pass| (pass.number, &pass.name, &pass.function))
            .collect()
    }

    fn answer(&self, search: &TestSearch) -> Progress<Vec<Answer>> {
        // The guilty kernel's passes are probed first, but the answer comes from the whole line. That then needs few
        // more probes, wherever on it the change lies.
        if let Some(likeliest) = self.line_of_guilty_kernel() {
            changes(search, &likeliest)?;
        }
        let line = self.line();
        let names_a_pass = |answer: &Answer| {
            answer.verdict.blames()
                && !self.passes_in(answer).is_empty()
                && accounts_for_change(self.subject, search, answer)
        };
        let Some(mut answer) = changes(search, &line)?.into_iter().find(names_a_pass) else {
            return Continue(vec![Answer::new(
                Verdict::Inconclusive,
                line.old_end(),
                line.new_end(),
            )]);
        };
        if self.passes_in(&answer).len() > 1 {
            answer.verdict = Verdict::Range;
        }
        // The side without the pass is the bad build with the pass taken back.
        if self.pipeline.end == End::Bad && search.policy.takes_back {
            answer.taken_back = Some(TakenBack::Cures);
        }
        Continue(vec![answer])
    }

    fn search(
        &self,
        prober: &mut Prober,
        purpose: Purpose,
        tried: &mut Tried,
    ) -> Staged<(Stage<'_>, Ruling<Vec<Answer>>)> {
        let line = self.line();
        let mut stage = open(prober, self.subject, self, (line.old_end(), line.new_end()))?;
        let ruling = ask(prober, &mut stage, purpose, &|search| self.answer(search))?;
        for row in rows_of_stage(&stage, prober.rules(), &self.subject.test) {
            if row.candidate != self.describe(OTHER_RELEASE) {
                let candidate = self.among_other_lines(&row.candidate);
                tried.add(ProbeRow { candidate, ..row });
            }
        }
        Ok((stage, ruling))
    }

    /// The lowest limit at which the release is known to behave as itself, as a guide to what to search next.
    pub fn lowest_limit_with_change(
        &self,
        prober: &mut Prober,
        tried: &mut Tried,
    ) -> Staged<Option<usize>> {
        let (_, ruling) = self.search(prober, Purpose::Steer, tried)?;
        let suspects = self.passes_in(&ruling.found()[0]);
        Ok(suspects.iter().map(|pass| pass.number).max())
    }

    /// The pass that carries the change, or the range of them. `None` if the limits show neither.
    pub fn convict(&self, prober: &mut Prober, tried: &mut Tried) -> Staged<Option<GuiltyPass>> {
        let (stage, ruling) = self.search(prober, Purpose::Convict, tried)?;
        let answer = &ruling.found()[0];
        let suspects = self.passes_in(answer);
        let Some(last) = suspects.last() else {
            return Ok(None);
        };
        let is_one_function = suspects.iter().map(|pass| &pass.function).all_equal();
        let symbol = if is_one_function {
            last.function.clone()
        } else {
            None
        };
        let details = PassDetails {
            function: symbol.as_deref().map(readable),
            limit: self.as_one_limit(prober, last.number)?,
            side: self.pipeline.maker.side(),
            phase: Some(self.pipeline.maker.phase(self.counter)),
            found_under: Some(self.pipeline.end),
            ..PassDetails::default()
        };
        let names = suspects.iter().map(|pass| pass.name.clone()).collect();
        let mut cause = cause_of(
            prober,
            &stage,
            &ruling,
            answer,
            Details::Pass(details),
            names,
        );
        if answer.verdict == Verdict::Range {
            cause
                .notes
                .push("no limit that can be tested tells these passes apart".into());
        }
        Ok(Some(GuiltyPass { cause, symbol }))
    }

    /// The value of `-opt-bisect-limit` at which the pass of this number first runs in a compile that is not split.
    /// `None` where the pass was found under limits that no one value gives.
    fn as_one_limit(&self, prober: &mut Prober, number: usize) -> Staged<Option<usize>> {
        let is_after_optimiser = self.counter == Counter::BackEnd
            && self.pipeline.maker.phase(self.counter) == CompilePhase::Compile;
        if self.held.optimiser.is_some() || self.held.spares_selection {
            return Ok(None);
        }
        if !is_after_optimiser {
            return Ok(Some(number));
        }
        let earlier = self
            .pipeline
            .passes(prober, self.subject, self.held, Counter::Optimiser)?;
        Ok(Some(earlier.last().map_or(0, |pass| pass.number) + number))
    }

    fn other_release(&self) -> &Configuration {
        self.subject.at(opposite(self.pipeline.end))
    }
}

impl Dimension for LimitLine<'_> {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        match candidate.0.checked_sub(1) {
            None => self.other_release().clone(),
            Some(limit) => self.pipeline.limited(self.limits_at(limit)),
        }
    }

    fn describe(&self, candidate: Candidate) -> String {
        let Some(limit) = candidate.0.checked_sub(1) else {
            return format!("ROCm {}", self.other_release().toolchain);
        };
        let maker = self.pipeline.maker;
        let place = match self.counter {
            _ if !maker.has_two_counters() => "",
            Counter::Optimiser => " of the optimiser",
            Counter::BackEnd if maker.phase(self.counter) == CompilePhase::Link => " of the link",
            Counter::BackEnd if self.held.spares_selection => " before instruction selection",
            Counter::BackEnd => " of the back end",
        };
        let side = maker
            .side()
            .map_or(String::new(), |side| format!(" {side}"));
        format!("{limit} of {}{side} passes{place}", self.total)
    }
}
