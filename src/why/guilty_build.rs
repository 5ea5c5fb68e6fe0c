//! The builds that a reproducer is cut from: what each release compiled, the guilty unit, and the program that fails.

use camino::Utf8PathBuf;

use super::jit;
use super::origin::Origin;
use super::recordings::{recorded, through_shim};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use super::unit::search_units;
use crate::bisect::Session;
use crate::evaluate::{Invocation, Rehearsal};
use crate::model::{Error, Result, Step};
use crate::rocm::components::COMGR;
use crate::toolchain::shim::{JitProgram, Recording, Unit};

/// A failure that does not always strike gets this many runs.
pub const MOST_RUNS_OF_A_FLAKE: u32 = 20;

/// The project as each release builds it.
pub struct GuiltyBuild {
    pub under_good: Recording,
    pub under_bad: Recording,
    /// The checkout in the bad release's tree.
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
    let [good, bad] = [subject.good(), subject.bad()].map(through_shim);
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
