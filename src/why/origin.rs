//! What a reproducer is made from: a finding's two releases, its guilty unit, and the program that fails.

use std::rc::Rc;

use camino::Utf8PathBuf;

use super::asking::recorded;
use super::stop::{Staged, Stop};
use super::subject::{Subject, split_off};
use super::unit::search_units;
use crate::bisect::Session;
use crate::evaluate::{Invocation, Order, Prepared, recording};
use crate::model::{Axis, Error, Finding, RESOURCES, Result, Step, Test};
use crate::search::Demand;
use crate::toolchain::shim::{Recording, Unit};
use crate::workspace::Workspace;

pub struct Origin<'a> {
    pub workspace: Rc<Workspace<'a>>,
    /// The uid of the finding's bisection.
    pub bisection: String,
    pub finding: Finding,
    pub test: Test,
    pub good: Rc<Prepared>,
    pub bad: Rc<Prepared>,
}

/// The project as each release builds it.
pub struct GuiltyBuild {
    pub under_good: Recording,
    pub under_bad: Recording,
    /// The bad release's.
    pub checkout: Utf8PathBuf,
    pub guilty: Unit,
    /// The program that the test runs, and how. `None` where the change shows in the build.
    pub program: Option<Invocation>,
}

impl Origin<'_> {
    pub fn is_flaky(&self) -> bool {
        self.finding
            .failing_row()
            .is_some_and(|row| row.failures > 0 && row.failures < row.runs)
    }
}

/// The finding of a test. With none named, the first that has a unit, or else the first.
pub fn origin<'a>(session: &mut Session<'a>, test: Option<&str>) -> Result<Origin<'a>> {
    let mut findings = session.record().findings.clone();
    findings.retain(|finding| finding.blames() && finding.axis == Axis::Rocm);
    if let Some(test) = test {
        split_off(&mut findings, &test.to_string());
        findings.retain(|finding| finding.tests[0] == test);
    }
    let with_unit = findings
        .iter()
        .find(|finding| finding.cause(Step::Unit).is_some());
    let Some(subject) = with_unit
        .or(findings.first())
        .and_then(|finding| Subject::of(session, finding))
    else {
        let message = format!(
            "bisection {} blames no release of ROCm for that",
            session.record().id
        );
        return Err(Error::input(message).hint(
            "a reproducer tells two releases apart, so it needs a bisection across installs",
        ));
    };
    let metric = subject.finding.metric.as_ref();
    if metric.is_some_and(|metric| !RESOURCES.contains(&metric.name.as_str())) {
        return Err(
            Error::input("a measured metric is too noisy to judge a reproducer by")
                .hint("bisect a kernel's resource, such as --metric spills"),
        );
    }
    let bisection = session.record().uid.clone();
    let engine = session.engine_mut();
    let test = match engine.workspace.project.suite.test(&subject.test) {
        Some(declared) => declared.clone(),
        None => engine
            .evaluator
            .list(vec![Order::single(subject.good().clone(), &subject.test)])?
            .remove(0),
    };
    Ok(Origin {
        workspace: engine.workspace.clone(),
        good: engine.evaluator.prepare(subject.good())?,
        bad: engine.evaluator.prepare(subject.bad())?,
        finding: subject.finding,
        bisection,
        test,
    })
}

pub fn guilty_build(session: &mut Session, origin: &Origin) -> Result<GuiltyBuild> {
    let cannot = |why: &str| Error::unfit(format!("{} has no reproducer: {why}", origin.test.name));
    let subject =
        Subject::of(session, &origin.finding).ok_or_else(|| cannot("its releases are gone"))?;
    record_guilty_build(session, &subject, origin).map_err(|stop| match stop {
        Stop::Failed(error) => error,
        Stop::Impossible(why) => cannot(&why),
        Stop::OutOfBudget => cannot("the budget ran out"),
    })
}

fn record_guilty_build(
    session: &mut Session,
    subject: &Subject,
    origin: &Origin,
) -> Staged<GuiltyBuild> {
    let [good, bad] = [subject.good(), subject.bad()].map(|end| recording(end, &end.toolchain));
    let under_good = recorded(&mut session.prober(), subject, &good)?;
    let under_bad = recorded(&mut session.prober(), subject, &bad)?;
    let evaluator = &session.engine().evaluator;
    let tree = evaluator.tree(&bad, Some(&origin.test), Demand::Clean)?;
    let mut program = None;
    if !subject.is_of_build() {
        let found = evaluator.failing_program(&bad, &origin.test, &under_bad)?;
        program = Some(found.ok_or(Stop::Impossible(
            "the test runs no program that hipcc or CMake linked".into(),
        ))?);
    }
    let name = match (subject.culprits(Step::Unit), &under_bad.units[..], &program) {
        ([first, ..], ..) => Some(first.clone()),
        ([], [only], _) => Some(only.name.clone()),
        // Where the compiler is not to blame, no unit is either, and any of the program's will do.
        ([], [first, ..], Some(Invocation { link, .. })) => {
            let linked = under_bad.units.iter().find(|unit| link.names(unit));
            Some(linked.unwrap_or(first).name.clone())
        }
        _ => search_units(&mut session.prober(), subject)?
            .culprits()
            .first()
            .cloned(),
    };
    let guilty = name.and_then(|name| under_bad.unit(&name)).cloned();
    let guilty = guilty.ok_or(Stop::Impossible(
        "no unit is known to carry the change".into(),
    ))?;
    Ok(GuiltyBuild {
        under_good,
        under_bad,
        checkout: tree.checkout(),
        guilty,
        program,
    })
}
