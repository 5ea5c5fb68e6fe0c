//! The stage that names a kernel: the one that faults or hangs, that took another's place, or that got slower.
//!
//! Both ends are run with one launch at a time, and those runs must differ as the ends do. That is the control,
//! and it is what the ledger tests. [`launch_reading`](super::launch_reading) then reads their launches.

use itertools::Itertools;

use super::asking::{cause_of, convict_first_change, failed_control, first_change, open_chain};
use super::launch_reading::{Ends, Looking, Reading};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::{Prober, Stage, rows_of_stage};
use crate::model::{Cause, Configuration, Details, Found, Outcome, Step, Verdict, is_alike};
use crate::search::{Answer, Candidate};

const DEPENDS_ON_TIMING: &str = "with one launch at a time the test passes, so the failure depends on timing, \
    as a race between streams or with the host does";

pub fn search_launches(prober: &mut Prober, subject: &Subject, looking: Looking) -> Staged<Cause> {
    let dimension =
        Vec::from([&subject.before, &subject.after].map(Configuration::recording_launches));
    let (mut stage, line) = open_chain(prober, subject, &dimension)?;
    let answer = first_change(prober, &mut stage, &line)?;
    let reading_of = |stage: &Stage, answer: &Answer| match answer.verdict {
        Verdict::Culprit => read(stage, subject, looking),
        _ => Reading::Unknown(why_unlike_ends(stage, subject, answer)),
    };
    // Testing an answer costs builds, which are spent only where there is a kernel to name.
    let first_reading = reading_of(&stage, &answer);
    if !matches!(first_reading, Reading::Kernels { .. }) {
        return Ok(without_kernel(prober, &stage, subject, first_reading));
    }
    let ruling = convict_first_change(prober, &mut stage, &line)?;
    let answer = &ruling.found()[0];
    let reading = reading_of(&stage, answer);
    let Reading::Kernels {
        names,
        is_one_of_them,
        details,
    } = reading
    else {
        return Ok(without_kernel(prober, &stage, subject, reading));
    };
    let details = Details::Launch(details);
    let mut cause = cause_of(prober, &stage, &ruling, answer, details, names);
    if is_one_of_them && let Found::Culprits { proof, .. } = &mut cause.found {
        *proof = proof.widened_to_range();
    }
    Ok(cause)
}

/// Reads the runs that show the change: the passes at the good end, and the subject's own failure at the bad one.
fn read(stage: &Stage, subject: &Subject, looking: Looking) -> Reading {
    let finding = &subject.finding;
    let (good, bad) = subject.good_and_bad(stage.ends);
    let runs_at = |end: Candidate, must_fail: bool| {
        let mut runs = stage.evidence(&subject.test).at(end).iter().collect_vec();
        runs.retain(
            |run| match run.signature().zip(finding.signature.as_deref()) {
                Some((seen, sought)) => must_fail && is_alike(sought, seen),
                None => !must_fail && run.outcome == Outcome::Pass,
            },
        );
        runs
    };
    let ends = Ends::new(
        finding,
        &runs_at(good, false),
        &runs_at(bad, finding.metric.is_none()),
    );
    ends.read(looking)
}

fn why_unlike_ends(stage: &Stage, subject: &Subject, answer: &Answer) -> String {
    if answer.verdict == Verdict::NotReproduced {
        return DEPENDS_ON_TIMING.into();
    }
    let why = failed_control(stage, subject, answer);
    why.unwrap_or("with one launch at a time, the results contradict one another".into())
}

fn without_kernel(prober: &Prober, stage: &Stage, subject: &Subject, reading: Reading) -> Cause {
    let mut cause = match reading {
        Reading::NoKernel(why) => Cause::new(Step::Launch, Found::NotThere).noting(why),
        Reading::Unknown(why) => Cause::undone(Step::Launch, why),
        Reading::Kernels { .. } => Cause::new(Step::Launch, Found::Nothing),
    };
    cause.probes = rows_of_stage(stage, prober.rules(), &subject.test);
    cause
}
