//! Runs a bisection's stages in turn: the first, and then those that were asked for below each finding.

use itertools::Itertools;

use super::component::search_components;
use super::component_differences::Differences;
use super::headers::{Headers, search_headers};
use super::isolate::{Isolated, isolate};
use super::jit::search_jit_programs;
use super::packages;
use super::pass::search_passes;
use super::rocm_commit::search_rocm_commits;
use super::running;
use super::sources::component_history;
use super::stop::{Staged, Stop};
use super::subject::{Subject, split_off};
use super::submodule::{search_submodules, tracks};
use super::suspects::suspects_of;
use super::trigger::{Elsewhere, under_other_releases};
use super::unit::search_units;
use crate::bisect::{Budget, Session, first, grouped};
use crate::model::{
    Axis, AxisCommit, Bisection, Blame, Cause, Configuration, Descent, Details, Event, Finding,
    Phase, Result, State, Step, Verdict,
};
use crate::rocm::components::{COMGR, COMPILER, HEADERS, OTHER};
use crate::rocm::{Active, Install};

/// Goes on until there is an answer, the budget is spent, or a person must judge.
pub fn pursue(session: Session, budget: Budget) -> Result<Bisection> {
    session.sit(budget, |session| {
        if session.record().phase == Phase::Locating && !first::locate(session)? {
            return Ok(false);
        }
        forget_unfinished_causes(session.record_mut());
        session.record_mut().phase = Phase::Located;
        match descend(session) {
            Ok(()) | Err(Stop::Impossible(_)) => Ok(true),
            Err(Stop::OutOfBudget | Stop::OutOfBudgetAfter(_)) => Ok(false),
            Err(Stop::Failed(error)) => Err(error),
        }
    })
}

/// A guilty header is reported even if the budget ran out before its declarations were found. That stage is
/// then done again, from the results that it stored.
fn forget_unfinished_causes(record: &mut Bisection) {
    if record.phase != Phase::Explaining(Step::File) {
        return;
    }
    for boundary in record.findings.iter_mut().filter_map(Finding::boundary_mut) {
        boundary
            .why
            .pop_if(|cause| matches!(cause.details, Details::File { diff: None }));
    }
}

/// Asks for the stages below the findings. Those that could not be done before are tried again.
pub fn ask_why(session: &mut Session, descent: Descent) -> Result<()> {
    let record = session.record_mut();
    for test in &descent.tests {
        split_off(&mut record.findings, test);
    }
    record.request.descent = Some(descent);
    for boundary in record.findings.iter_mut().filter_map(Finding::boundary_mut) {
        let why = &mut boundary.why;
        let stands =
            |cause: &&Cause| cause.step().is_aside() || cause.verdict() == Verdict::Culprit;
        why.truncate(why.iter().take_while(stands).count());
        // These two stages stand beside the chain. Each is done again unless its first cause blames.
        for step in [Step::Launch, Step::Setting] {
            let first = why.iter().find(|cause| cause.step() == step);
            if first.is_some_and(|cause| cause.proof().is_none()) {
                why.retain(|cause| cause.step() != step);
            }
        }
    }
    if record.state == State::Done {
        record.phase = Phase::Located;
    }
    session.save()
}

fn descend(session: &mut Session) -> Staged<()> {
    if session.record().request.isolate {
        for_each_subject(session, find_side)?;
        let findings = &mut session.record_mut().findings;
        if findings.iter().all(|finding| finding.why().is_empty()) {
            *findings = grouped(std::mem::take(findings));
        }
    }
    let Some(descent) = session.record().request.descent.clone() else {
        return Ok(());
    };
    for_each_subject(session, |session, subject| {
        if !descent.tests.is_empty() && !descent.tests.contains(&subject.test) {
            return Ok(false);
        }
        if packages::are_below(session, subject) {
            return packages::descend(session, subject).map(|()| false);
        }
        if run_next_stage(session, subject, &descent)? {
            return Ok(true);
        }
        try_other_releases(session, subject)
    })
}

/// Does some work on each finding that blames, for as long as `work` says that more is left. What it
/// learns is stored after each piece.
fn for_each_subject(
    session: &mut Session,
    work: impl Fn(&mut Session, &mut Subject) -> Staged<bool>,
) -> Staged<()> {
    for position in 0..session.record().findings.len() {
        let Some(mut subject) = Subject::of(session, &session.record().findings[position]) else {
            continue;
        };
        let mut has_more = true;
        while has_more {
            let worked = work(session, &mut subject);
            if !matches!(worked, Err(Stop::Failed(_))) {
                session.record_mut().findings[position] = subject.finding.clone();
            }
            has_more = match worked {
                Err(Stop::Impossible(_)) => false,
                worked => worked?,
            };
            session.save()?;
        }
    }
    Ok(())
}

/// Does the work of `--isolate` for a finding that blames a release. None is left afterwards, so this gives `false`.
fn find_side(session: &mut Session, subject: &mut Subject) -> Staged<bool> {
    let has_side = subject
        .finding
        .boundary()
        .is_some_and(|boundary| boundary.side.is_some());
    if subject.finding.axis != Axis::Rocm || has_side {
        return Ok(false);
    }
    match isolate(&mut session.prober(), subject)? {
        Isolated::Side(side) => {
            if let Some(boundary) = subject.finding.boundary_mut() {
                boundary.side = Some(side);
            }
        }
        Isolated::Uncrossable(notes) => {
            for note in notes {
                subject.add_note(note);
            }
        }
    }
    Ok(false)
}

/// Tries a guilty commit under the other releases that are here. No work is left afterwards, so this gives `false`.
fn try_other_releases(session: &mut Session, subject: &mut Subject) -> Staged<bool> {
    let finding = &subject.finding;
    let is_breaking_commit = finding.verdict() == Verdict::Culprit
        && !finding.is_fix()
        && finding
            .suspects()
            .iter()
            .all(|name| AxisCommit::parse(name).is_some());
    let held = &subject.after.toolchain;
    if !is_breaking_commit
        || finding.metric.is_some()
        || finding.blame.is_some()
        || held.install.is_none()
    {
        return Ok(false);
    }
    let present = session
        .engine()
        .installs()
        .all
        .iter()
        .filter(|install| install.missing().is_none());
    let others = present
        .map(Install::toolchain)
        .filter(|other| other.version != held.version)
        .collect_vec();
    session.record_mut().phase = Phase::Located;
    match under_other_releases(&mut session.prober(), subject, &others)? {
        Elsewhere::Passes(note) => {
            subject.finding.blame = Some(Blame::Together);
            subject.add_note(note);
        }
        Elsewhere::Fails(note) => subject.add_note(note),
        Elsewhere::Unknown => {}
    }
    Ok(false)
}

/// The stage that comes below those that a finding has been through, if there is one. The compiler's
/// own commits are so costly that they are searched only where `has_compiler_sources`.
fn next_step(finding: &Finding, has_compiler_sources: bool) -> Option<Step> {
    let boundary = finding.boundary()?;
    let Some(last) = boundary.why.iter().rfind(|cause| !cause.step().is_aside()) else {
        return match (finding.verdict(), &finding.axis) {
            (_, Axis::Rocm) => Some(Step::Component),
            (Verdict::Culprit, Axis::Commit) if !boundary.moved_submodules.is_empty() => {
                Some(Step::Submodule)
            }
            _ => None,
        };
    };
    let is_guilty = |name: &str| last.culprits().iter().any(|culprit| culprit == name);

    match (last.step(), last.verdict()) {
        (Step::Component, Verdict::Culprit) if is_guilty(HEADERS) => Some(Step::File),
        // A range is enough here, since two releases' objects can be mixed even where their components cannot.
        (Step::Component, Verdict::Culprit | Verdict::Range)
            if is_guilty(COMPILER) || is_guilty(COMGR) =>
        {
            Some(Step::Unit)
        }
        (Step::Component, Verdict::Range) if is_guilty(HEADERS) => Some(Step::File),
        (Step::Component, Verdict::Culprit) if !is_guilty(OTHER) => Some(Step::RocmCommit),
        (Step::File, _) => Some(Step::RocmCommit),
        (Step::Unit, Verdict::Culprit) => Some(Step::Pass),
        // One limit holds for all the programs of a JIT, so a range of them is enough.
        (Step::Unit, Verdict::Range) if finding.blames_component(COMGR) => Some(Step::Pass),
        (Step::Unit | Step::Pass, _) if has_compiler_sources => Some(Step::RocmCommit),
        _ => None,
    }
}

/// Adds the causes of the next stage to the subject's finding. Says whether there was a next stage.
fn run_next_stage(session: &mut Session, subject: &mut Subject, descent: &Descent) -> Staged<bool> {
    let compiler = session.engine().workspace.site.components.get(COMPILER);
    let has_compiler_sources =
        descent.build_large || compiler.is_some_and(|compiler| !compiler.repository.0.is_empty());
    let mut next = next_step(&subject.finding, has_compiler_sources);
    // The stages `launch` and `setting` go first, since they are cheap and the guilty kernel narrows the search of
    // units. They wait only for the stage `component`, whose culprits they use.
    if next.is_none() || subject.finding.cause(Step::Component).is_some() {
        next = running::next_step(&session.prober(), subject)?.or(next);
    }
    let Some(step) = next else {
        return Ok(false);
    };
    session.record_mut().phase = Phase::Explaining(step);
    session.prober().lab.tell(Event::Probed(format!(
        "{}: looking for the {step}",
        subject.test
    )));
    let builds_before = session.engine().builds();
    let mut is_finished = true;
    let mut causes = match run_stage(session, subject, step, descent) {
        Err(Stop::Impossible(why)) => vec![Cause::undone(step, why)],
        Err(Stop::OutOfBudgetAfter(cause)) => {
            is_finished = false;
            vec![*cause]
        }
        ended => ended?,
    };
    causes[0].builds = session.engine().builds() - builds_before;
    if let Some(boundary) = subject.finding.boundary_mut() {
        boundary.why.extend(causes);
    }
    if !is_finished {
        return Err(Stop::OutOfBudget);
    }
    Ok(true)
}

/// Gathers what a stage must know, and runs it. It gives at least one cause.
fn run_stage(
    session: &mut Session,
    subject: &Subject,
    step: Step,
    descent: &Descent,
) -> Staged<Vec<Cause>> {
    let engine = session.engine();
    let toolchains = &engine.evaluator.toolchains;
    let installs = || -> Staged<[Active; 2]> {
        let plain = |end: &Configuration| toolchains.plain(&end.install_name(), end.arch_name());
        Ok([plain(&subject.before)?, plain(&subject.after)?])
    };
    match step {
        Step::Submodule => {
            let project = engine.workspace.source.repo.as_ref();
            let project = project.ok_or(Stop::Impossible(
                "the source is no longer a git repository".into(),
            ))?;
            let paths = subject
                .finding
                .boundary()
                .map_or(&[][..], |boundary| &boundary.moved_submodules);
            let tracks = tracks(project, subject, paths)?;
            search_submodules(&mut session.prober(), subject, tracks)
        }
        Step::Component => {
            let differences = Differences::between(toolchains, &installs()?)?;
            Ok(vec![search_components(
                &mut session.prober(),
                subject,
                &differences,
            )?])
        }
        Step::Launch => running::launch_stage(&mut session.prober(), subject),
        Step::Setting => running::setting_stage(session, subject),
        Step::File => {
            let headers = Headers::between(toolchains, &installs()?, subject.signature());
            Ok(vec![search_headers(
                &mut session.prober(),
                subject,
                &headers,
            )?])
        }
        Step::RocmCommit => {
            let history = component_history(engine, subject, &installs()?, descent)?;
            search_rocm_commits(&mut session.prober(), subject, &history)
        }
        Step::Package | Step::Version | Step::Library | Step::PackageCommit => {
            Err(Stop::Impossible("no axis has packages".into()))
        }
        Step::Unit => {
            if subject.finding.blames_component(COMGR)
                && let Some(cause) = search_jit_programs(&mut session.prober(), subject)?
            {
                return Ok(vec![cause]);
            }
            Ok(vec![search_units(&mut session.prober(), subject)?])
        }
        Step::Pass => {
            let installs = installs()?;
            let mut cause = search_passes(&mut session.prober(), subject)?;
            match suspects_of(session.engine(), subject, &installs, &cause) {
                Ok(suspects) => {
                    if let Details::Pass(details) = &mut cause.details {
                        details.suspects = suspects;
                    }
                }
                Err(error) => {
                    let note = format!("the compiler's commits cannot be listed: {error}");
                    cause.notes.push(note);
                }
            }
            Ok(vec![cause])
        }
    }
}
