//! What a reproducer is made from: a finding's two releases, its guilty unit, and the program that fails.

use std::rc::Rc;

use camino::Utf8PathBuf;

use super::asking::recorded;
use super::jit;
use super::stop::{Staged, Stop};
use super::subject::{Subject, split_off};
use super::unit::search_units;
use crate::bisect::Session;
use crate::evaluate::{Invocation, Order, Prepared, Rehearsal, recording};
use crate::model::{Axis, Configuration, End, Error, Finding, Overlay, Result, Step, Test};
use crate::rocm::components::{COMGR, COMPILER, OTHER};
use crate::toolchain::shim::{JitProgram, Recording, Unit};
use crate::workspace::Workspace;

/// A failure that does not always strike gets this many runs.
pub const MOST_RUNS_OF_A_FLAKE: u32 = 20;

pub struct Origin<'a> {
    pub workspace: Rc<Workspace<'a>>,
    /// The uid of the finding's bisection.
    pub bisection: String,
    pub finding: Finding,
    pub test: Test,
    pub good: Rc<Prepared>,
    pub bad: Rc<Prepared>,
    /// Empty unless `why` blamed headers or a component other than the compiler. The narrowest comes first.
    pub mixes: Vec<CulpritsMix>,
}

/// One release with the other's version of what was blamed, which should make it behave as that other does.
pub struct CulpritsMix {
    pub base: End,
    pub prepared: Rc<Prepared>,
}

/// The project as each release builds it.
pub struct GuiltyBuild {
    pub under_good: Recording,
    pub under_bad: Recording,
    /// The bad release's.
    pub checkout: Utf8PathBuf,
    /// The top of the files of the bad release's tree, and of the good one's.
    pub files: Utf8PathBuf,
    pub good_files: Utf8PathBuf,
    pub guilty: Unit,
    /// What the test compiles while it runs, if that is what `why` blamed.
    pub jit_programs: Vec<JitProgram>,
    /// The test in the bad release's tree.
    pub rehearsal: Rehearsal,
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
    if let Some(name @ ("max_rss" | "build_seconds")) = metric.map(|metric| metric.name.as_str()) {
        return Err(
            Error::input(format!("a change of {name} has no reproducer"))
                .hint("bisect `seconds`, a metric that the test prints, or a kernel's resource"),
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
    let mut mixes = Vec::new();
    for step in [Step::File, Step::Component] {
        for base in [End::Bad, End::Good] {
            if let Some(mix) = with_others_culprits(&subject, step, base) {
                let prepared = engine.evaluator.prepare(&mix)?;
                mixes.push(CulpritsMix { base, prepared });
            }
        }
    }
    Ok(Origin {
        mixes,
        workspace: engine.workspace.clone(),
        good: engine.evaluator.prepare(subject.good())?,
        bad: engine.evaluator.prepare(subject.bad())?,
        finding: subject.finding,
        bisection,
        test,
    })
}

/// `None` where a stage blamed nothing, or what cannot be laid over another release.
fn with_others_culprits(subject: &Subject, step: Step, base: End) -> Option<Configuration> {
    let culprits = subject.culprits(step);
    if culprits.is_empty()
        || culprits
            .iter()
            .any(|name| name == COMPILER || name == OTHER)
    {
        return None;
    }
    let lender = if base == End::Good {
        subject.bad()
    } else {
        subject.good()
    };
    let from = lender.install_name();
    let component = |name: &String| Overlay::Component {
        name: name.clone(),
        from: from.clone(),
    };
    let overlays = match step {
        Step::File => vec![Overlay::Headers {
            paths: culprits.to_vec(),
            from,
        }],
        _ => culprits.iter().map(component).collect(),
    };
    let install = subject.at(base);
    Some(Configuration {
        toolchain: install.toolchain.with_overlays(overlays),
        ..install.clone()
    })
}

pub fn guilty_build(session: &mut Session, origin: &Origin) -> Result<GuiltyBuild> {
    let cannot = |why: &str| Error::unfit(format!("{} has no reproducer: {why}", origin.test.name));
    let subject =
        Subject::of(session, &origin.finding).ok_or_else(|| cannot("its releases are gone"))?;
    record_guilty_build(session, &subject, origin).map_err(|stop| match stop {
        Stop::Failed(error) => error,
        Stop::Impossible(why) => cannot(&why),
        Stop::OutOfBudget | Stop::OutOfBudgetAfter(_) => cannot("the budget ran out"),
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
    let named = subject.culprits(Step::Unit).first();
    let mut guilty = named.and_then(|name| under_bad.unit(name)).cloned();
    let mut jit_programs = Vec::new();
    if guilty.is_none() && subject.finding.blames_component(COMGR) {
        jit_programs = jit::jit_programs(&mut session.prober(), subject)?;
    } else if guilty.is_none() && subject.is_of_build() {
        guilty = unit_of_build(session, subject, &under_bad)?.cloned();
    }

    let evaluator = &session.engine().evaluator;
    let rehearsal = evaluator.rehearsal(&bad, &origin.test)?;
    let mut program = None;
    if !subject.is_of_build() {
        let invocation = program.insert(failing_invocation(&rehearsal, &under_bad, origin)?);
        // Where the compiler is not to blame, no unit is either, and any of the program's will do.
        let linked = under_bad
            .all_units()
            .find(|unit| invocation.link.names(unit));
        guilty = guilty.or(linked.or(under_bad.units.first()).cloned());
    }
    Ok(GuiltyBuild {
        guilty: guilty.ok_or(Stop::Impossible(
            "no unit is known to carry the change".into(),
        ))?,
        checkout: rehearsal.tree.checkout(),
        files: rehearsal.tree.files(),
        good_files: evaluator.tree(&good, Some(&origin.test))?.files(),
        under_good,
        under_bad,
        jit_programs,
        rehearsal,
        program,
    })
}

/// The unit in which a change of the build shows, where `why` has named none.
fn unit_of_build<'r>(
    session: &mut Session,
    subject: &Subject,
    seen: &'r Recording,
) -> Staged<Option<&'r Unit>> {
    if let [only] = &seen.units[..] {
        return Ok(Some(only));
    }
    let cause = search_units(&mut session.prober(), subject)?;
    Ok(cause.culprits().first().and_then(|name| seen.unit(name)))
}

/// How the test starts its program in a run that fails. A flaky test gets several runs to do so.
fn failing_invocation(
    rehearsal: &Rehearsal,
    seen: &Recording,
    origin: &Origin,
) -> Staged<Invocation> {
    let most_runs = if origin.is_flaky() {
        MOST_RUNS_OF_A_FLAKE
    } else {
        1
    };
    let mut invocation = None;
    for _ in 0..most_runs {
        invocation = rehearsal.last_invocation(seen)?;
        if invocation
            .as_ref()
            .is_none_or(|found| found.test_has_failed)
        {
            break;
        }
    }
    invocation.ok_or(Stop::Impossible(
        "the test runs no program that its build linked with hipcc, clang++ or g++".into(),
    ))
}
