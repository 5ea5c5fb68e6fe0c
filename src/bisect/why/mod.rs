//! The stages below a finding, from the release or the commit towards the cause.
//!
//! [`next_step`] picks each stage from the finding alone. A stage is an ordinary function that puts
//! questions to a [`Stage`]. It keeps no state, and is resumed by running it again over stored attempts.

mod component;
mod header_changes;
mod headers;
mod isolate;
mod origin;
mod pass;
mod rocm_commit;
mod sets;
mod submodule;
mod timeline;
mod unit;
mod workaround;

pub use origin::{GuiltyBuild, Origin};
pub use pass::limit_flags;
pub use workaround::SANITIZER;

use super::Bisector;
use super::findings::grouped;
use super::rounds::Question;
use super::stage::{Answers, Confirmation, Dimension, Stage, Standing};
use crate::model::{
    Axis, Cause, Configuration, Descent, Error, ErrorKind, Event, Finding, Kind, RESOURCES, Result,
    State, Step, Verdict,
};
use crate::rocm::Active;
use crate::rocm::components::{COMPILER, HEADERS, OTHER};
use crate::search::{Answer, Candidate, Demand, Line};
use crate::tree::cache::Tree;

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

/// An error that ends one stage, and leaves those above it standing.
fn impossible(error: Error) -> Stop {
    if error.kind == ErrorKind::Interrupted {
        Stop::Failed(error)
    } else {
        Stop::Impossible(error.with_cure())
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

impl Subject {
    /// What a stage above found.
    fn culprits(&self, step: Step) -> &[String] {
        self.finding
            .cause(step)
            .map_or(&[], |cause| &cause.culprits)
    }
}

/// The stage that comes below those that a finding has been through, if there is one. The compiler's
/// own commits are so costly that they are searched only where `has_compiler_sources`.
pub fn next_step(finding: &Finding, has_compiler_sources: bool) -> Option<Step> {
    let Some(last) = finding.why.last() else {
        return match (finding.verdict, finding.axis) {
            (Verdict::Culprit, Axis::Commit) if !finding.moved_submodules.is_empty() => {
                Some(Step::Submodule)
            }
            (Verdict::Culprit | Verdict::Range, Axis::Rocm) => Some(Step::Component),
            _ => None,
        };
    };
    let is_guilty = |name: &str| last.culprits.iter().any(|culprit| culprit == name);
    let passes_may_tell = finding.kind != Some(Kind::BuildError);
    match (last.step, last.verdict) {
        (Step::Component, Verdict::Culprit) if is_guilty(HEADERS) => Some(Step::File),
        // Objects of two releases mix where the components themselves do not.
        (Step::Component, Verdict::Culprit | Verdict::Range) if is_guilty(COMPILER) => {
            Some(Step::Unit)
        }
        (Step::Component, Verdict::Range) if is_guilty(HEADERS) => Some(Step::File),
        (Step::Component, Verdict::Culprit) if !is_guilty(OTHER) => Some(Step::RocmCommit),
        (Step::File, _) => Some(Step::RocmCommit),
        (Step::Unit, Verdict::Culprit) if passes_may_tell => Some(Step::Pass),
        (Step::Unit | Step::Pass, _) if has_compiler_sources => Some(Step::RocmCommit),
        _ => None,
    }
}

/// Gives a test a finding of its own, unless it is the first of one, which is the test that is followed.
fn split_off(findings: &mut Vec<Finding>, test: &String) {
    let is_follower = |finding: &Finding| finding.tests[1..].contains(test);
    let Some(at) = findings
        .iter()
        .position(|finding| !finding.tests.is_empty() && is_follower(finding))
    else {
        return;
    };
    let mut own = Finding {
        tests: vec![test.clone()],
        why: Vec::new(),
        ..findings[at].clone()
    };
    own.probes.retain(|row| row.test == *test);
    own.signature = own
        .failing_row()
        .and_then(|row| row.signature.clone())
        .or(own.signature);
    findings[at].tests.retain(|other| other != test);
    findings[at].probes.retain(|row| row.test != *test);
    findings.insert(at + 1, own);
}

impl Bisector<'_> {
    /// Asks for the stages below the findings. Those that could not be done before are tried again.
    pub fn ask_why(&mut self, descent: Descent) -> Result<()> {
        for test in &descent.tests {
            split_off(&mut self.record.findings, test);
        }
        self.record.request.descent = Some(descent);
        for finding in &mut self.record.findings {
            let undone = finding
                .why
                .iter()
                .position(|cause| cause.verdict != Verdict::Culprit);
            finding.why.truncate(undone.unwrap_or(finding.why.len()));
        }
        if self.record.state == State::Done {
            self.record.stage = Some(Step::Component);
        }
        self.save()
    }

    /// Runs the stages that were asked for below each finding. Says whether all have ended.
    pub(super) fn descend(&mut self) -> Result<bool> {
        if !self.for_each_finding(Self::isolate_finding)? {
            return Ok(false);
        }
        if self.record.request.isolate
            && self
                .record
                .findings
                .iter()
                .all(|finding| finding.why.is_empty())
        {
            self.record.findings = grouped(std::mem::take(&mut self.record.findings));
        }
        if !self.for_each_finding(Self::descend_from)? {
            return Ok(false);
        }
        self.record.stage = None;
        Ok(true)
    }

    /// Does some work on the finding at each position. Says whether the budget lasted.
    fn for_each_finding(&mut self, work: fn(&mut Self, usize) -> Staged<()>) -> Result<bool> {
        for at in 0..self.record.findings.len() {
            match work(self, at) {
                Ok(()) | Err(Stop::Impossible(_)) => {}
                Err(Stop::OutOfBudget) => return Ok(false),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        Ok(true)
    }

    fn isolate_finding(&mut self, at: usize) -> Staged<()> {
        let Some(mut subject) = self.subject(&self.record.findings[at]) else {
            return Ok(());
        };
        if self.record.request.isolate
            && subject.finding.axis == Axis::Rocm
            && subject.finding.side.is_none()
        {
            self.record.stage = Some(Step::Component);
            self.isolate(&mut subject)?;
            self.record.findings[at] = subject.finding;
        }
        Ok(())
    }

    fn descend_from(&mut self, at: usize) -> Staged<()> {
        let Some(mut subject) = self.subject(&self.record.findings[at]) else {
            return Ok(());
        };

        let descent = self.record.request.descent.as_ref();
        if !descent.is_some_and(|descent| {
            descent.tests.is_empty() || descent.tests.contains(&subject.test)
        }) {
            return Ok(());
        }
        // A mix may make another kernel the worst, and it is this one's change that is to be explained.
        if let Some(kernel) = subject
            .finding
            .metric
            .as_ref()
            .and_then(|metric| metric.kernel.clone())
        {
            self.followed_kernels.insert(subject.test.clone(), kernel);
        }
        let descent = self.record.request.descent.as_ref();
        let declared = self.engine.workspace.site.components.get(COMPILER);
        let has_compiler_sources = declared
            .is_some_and(|compiler| !compiler.repository.0.is_empty())
            || descent.is_some_and(|descent| descent.build_large);
        while let Some(step) = next_step(&subject.finding, has_compiler_sources) {
            self.record.stage = Some(step);
            (self.engine.workspace.events)(Event::Probed(format!(
                "{}: looking for the {step}",
                subject.test
            )));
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
            Step::Submodule => self.search_submodules(subject),
            Step::Component => self.search_components(subject),
            Step::File => self.search_headers(subject),
            Step::RocmCommit => self.search_rocm_commits(subject),
            Step::Unit => self.search_units(subject),
            Step::Pass => self.search_passes(subject),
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
        let test = finding.tests.first()?;
        Some(Subject {
            finding: finding.clone(),
            test: test.clone(),
            before: configuration(before)?,
            after: configuration(after)?,
        })
    }

    /// Whether the change shows in the build, before anything runs.
    fn is_of_build(&self, subject: &Subject) -> bool {
        let is_from_build = |metric: &str| metric == "build_seconds" || RESOURCES.contains(&metric);
        subject.finding.kind.is_some_and(Kind::is_of_build)
            || self.record.request.goal.metric().is_some_and(is_from_build)
    }

    /// The installs on either side of the change.
    fn installs_of(&self, subject: &Subject) -> Staged<[Active; 2]> {
        let plain = |end: &Configuration| {
            self.engine
                .evaluator
                .toolchains
                .plain(&end.install_name(), end.arch_name())
        };
        Ok([plain(&subject.before)?, plain(&subject.after)?])
    }

    /// The tree in which a search builds the subject's test.
    fn tree_of(&self, subject: &Subject, configuration: &Configuration) -> Result<Tree> {
        let test = self.engine.workspace.project.suite.test(&subject.test);
        Ok(self
            .engine
            .evaluator
            .prepare(configuration)?
            .tree(test, Demand::Any))
    }

    /// Whether the subject's test changes between two configurations as it does between the releases.
    fn tells_apart(
        &mut self,
        subject: &Subject,
        before: Configuration,
        after: Configuration,
    ) -> Staged<bool> {
        let ends = [before, after];
        let dimension = |candidate: Candidate| ends[candidate.0].clone();
        let mut stage = self.stage_below(subject, &dimension, (Candidate(0), Candidate(1)))?;
        let answer = self.change_on(&mut stage, &Line::chain(vec![Candidate(0), Candidate(1)]))?;
        Ok(answer.verdict == Verdict::Culprit)
    }

    /// Whether a configuration behaves like the newer release and unlike the older. `None` if that cannot be told.
    fn behaves_as_after(
        &mut self,
        subject: &Subject,
        configuration: Configuration,
    ) -> Staged<Option<bool>> {
        let line = [subject.before.clone(), configuration, subject.after.clone()];
        let dimension = |candidate: Candidate| line[candidate.0].clone();
        let mut stage = self.stage_below(subject, &dimension, (Candidate(0), Candidate(2)))?;
        self.has_changed(&mut stage, Candidate(1))
    }

    /// A stage of the subject's test, in which only the subject's own failure counts as that failure.
    fn stage_below<'d>(
        &self,
        subject: &Subject,
        dimension: &'d dyn Dimension,
        ends: (Candidate, Candidate),
    ) -> Result<Stage<'d>> {
        self.stage(
            dimension,
            ends,
            vec![subject.test.clone()],
            subject.finding.signature.clone(),
        )
    }

    /// Puts a question to a stage of one test, and probes until it has a confirmed answer.
    fn ask<T: Answers>(&mut self, stage: &mut Stage, question: Question<T>) -> Staged<T> {
        match self.settle(stage, question)?.remove(0) {
            Standing::Open { .. } => Err(Stop::OutOfBudget),
            Standing::Settled(_, Confirmation::Refuted) => Err(Stop::Impossible(
                "the results kept contradicting one another".into(),
            )),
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
