//! The stages below a finding, from the release or the commit towards the cause.
//!
//! [`next_step`] picks each stage from the finding alone. A stage is an ordinary function that puts
//! questions to a [`Stage`]. It keeps no state, and is resumed by running it again over stored attempts.

mod isolate;
mod submodule;

use super::Bisector;
use super::rounds::Question;
use super::stage::{Answers, Confirmation, Dimension, Stage, Standing};
use crate::model::{Axis, Cause, Configuration, Descent, Error, Finding, Result, Step, Verdict};
use crate::search::{Answer, Candidate, Line};

/// Why a stage ended without a cause.
enum Stop {
    OutOfBudget,
    /// It cannot be done. This says why, and what would allow it.
    Impossible(String),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Staged<T> = std::result::Result<T, Stop>;

/// The change that the stages below one finding explain.
struct Subject {
    finding: Finding,
    /// The one of its tests that is followed.
    test: String,
    /// The configurations on either side of the change. With `--find-fix`, the first is the one that fails.
    before: Configuration,
    after: Configuration,
}

/// The stage that comes below those that a finding has been through, if there is one.
pub fn next_step(finding: &Finding) -> Option<Step> {
    let Some(_last) = finding.why.last() else {
        return match (finding.verdict, finding.axis) {
            (Verdict::Culprit, Axis::Commit) if !finding.moved_submodules.is_empty() => Some(Step::Submodule),
            _ => None,
        };
    };
    None
}

impl Bisector<'_> {
    /// Asks for the stages below the findings. Those that could not be done before are tried again.
    pub fn ask_why(&mut self, descent: Descent) -> Result<()> {
        self.record.request.descent = Some(descent);
        for finding in &mut self.record.findings {
            finding.why.pop_if(|cause| cause.verdict != Verdict::Culprit);
        }
        if self.record.state == crate::model::State::Done {
            self.record.stage = Some(Step::Component);
        }
        self.save()
    }

    /// Runs the stages that were asked for below each finding. Says whether all have ended.
    pub(super) fn descend(&mut self) -> Result<bool> {
        for at in 0..self.record.findings.len() {
            match self.descend_from(at) {
                Ok(()) | Err(Stop::Impossible(_)) => {}
                Err(Stop::OutOfBudget) => return Ok(false),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        self.record.stage = None;
        Ok(true)
    }

    fn descend_from(&mut self, at: usize) -> Staged<()> {
        let Some(mut subject) = self.subject(&self.record.findings[at]) else { return Ok(()) };
        if self.record.request.isolate && subject.finding.axis == Axis::Rocm && subject.finding.side.is_none()
        {
            self.record.stage = Some(Step::Component);
            self.isolate(&mut subject)?;
            self.record.findings[at] = subject.finding.clone();
        }
        let descent = self.record.request.descent.as_ref();
        if !descent.is_some_and(|descent| descent.tests.is_empty() || descent.tests.contains(&subject.test)) {
            return Ok(());
        }
        while let Some(step) = next_step(&subject.finding) {
            self.record.stage = Some(step);
            self.engine.workspace.note(format!("{}: looking for the {step}", subject.test));
            let builds_before = self.engine.builds();
            let mut cause = match self.run_stage(step, &subject) {
                Ok(cause) => cause,
                Err(Stop::Impossible(why)) => Cause::undone(step, why),
                Err(stop) => return Err(stop),
            };
            cause.builds = self.engine.builds() - builds_before;
            subject.finding.why.push(cause);
            self.record.findings[at] = subject.finding.clone();
            self.save()?;
        }
        Ok(())
    }

    fn run_stage(&mut self, step: Step, subject: &Subject) -> Staged<Cause> {
        match step {
            _ => self.search_submodules(subject),
        }
    }

    fn subject(&self, finding: &Finding) -> Option<Subject> {
        let (before, after) = finding.bounds()?;
        let configuration = |name: &str| {
            let held = finding.held.as_deref();
            let candidate = match finding.axis {
                Axis::Rocm => self.grid.named(Some(name), held),
                Axis::Commit => self.grid.named(held, Some(name)),
            };
            Some(self.grid.configuration(candidate?))
        };
        let asked = self.record.request.descent.iter().flat_map(|descent| &descent.tests);
        let test = asked.chain(&finding.tests).find(|test| finding.tests.contains(test))?;
        Some(Subject {
            finding: finding.clone(),
            test: test.clone(),
            before: configuration(before)?,
            after: configuration(after)?,
        })
    }

    /// A stage of the subject's test, in which only the subject's own failure counts as that failure.
    fn stage_below<'d>(
        &self,
        subject: &Subject,
        dimension: &'d dyn Dimension,
        ends: (Candidate, Candidate),
    ) -> Result<Stage<'d>> {
        self.stage(dimension, ends, vec![subject.test.clone()], subject.finding.signature.clone())
    }

    /// Puts a question to a stage of one test, and probes until it has a confirmed answer.
    fn ask<T: Answers>(&mut self, stage: &mut Stage, question: Question<T>) -> Staged<T> {
        match self.settle(stage, question)?.remove(0) {
            Standing::Open { .. } => Err(Stop::OutOfBudget),
            Standing::Settled(_, Confirmation::Refuted) => {
                Err(Stop::Impossible("the results kept contradicting one another".into()))
            }
            Standing::Settled(found, _) => Ok(found),
        }
    }

    /// The first change on a line.
    fn change_on(&mut self, stage: &mut Stage, line: &Line) -> Staged<Answer> {
        Ok(self.ask(stage, &|search| search.changes(line))?.remove(0))
    }

    /// Whether a candidate behaves like the stage's new end and unlike its old one. `None` if that
    /// cannot be told.
    fn has_changed(&mut self, stage: &mut Stage, candidate: Candidate) -> Staged<Option<bool>> {
        let (old, new) = stage.ends;
        if candidate == old || candidate == new {
            return Ok(Some(candidate == new));
        }
        let answer = self.change_on(stage, &Line::chain(vec![old, candidate, new]))?;
        Ok((answer.verdict == Verdict::Culprit).then(|| answer.after == candidate))
    }
}
