//! The questions that stages put to a prober about a subject's test.

use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::{
    Answers, Dimension, Prober, Purpose, Question, Ruling, Stage, Standing, rows_of_stage,
    unlike_machines_at, why_untestable,
};
use crate::model::stats::median;
use crate::model::{Cause, Configuration, Details, End, Found, ProbeRow, Verdict};
use crate::search::{Answer, Candidate, Line, Note, TestSearch, changes};

/// Begins a stage of the subject's test.
pub fn open<'d>(
    prober: &mut Prober,
    subject: &Subject,
    dimension: &'d dyn Dimension,
    ends: (Candidate, Candidate),
) -> Staged<Stage<'d>> {
    let sought = subject.sought(prober.rules().target());
    Ok(prober.open(dimension, ends, sought)?)
}

/// Begins a stage along some configurations, which go from the older side of a change to the newer.
pub fn open_chain<'d>(
    prober: &mut Prober,
    subject: &Subject,
    chain: &'d Vec<Configuration>,
) -> Staged<(Stage<'d>, Line)> {
    let line = Line::chain((0..chain.len()).map(Candidate).collect());
    let stage = open(prober, subject, chain, (line.old_end(), line.new_end()))?;
    Ok((stage, line))
}

/// Probes until the ledger lets an answer stand. The stage ends where that answer may only tell two machines apart.
pub fn ask<T: Answers>(
    prober: &mut Prober,
    stage: &mut Stage,
    purpose: Purpose,
    question: Question<T>,
) -> Staged<Ruling<T>> {
    let ruling = match prober.settle(stage, question, purpose)?.remove(0) {
        Standing::Open { .. } => return Err(Stop::OutOfBudget),
        Standing::Refuted(_) => {
            let why = "no answer held when its two sides were built again";
            return Err(Stop::Impossible(why.into()));
        }
        Standing::Settled(ruling) => ruling,
    };
    for answer in ruling.found().answers() {
        if ruling.proof(answer).is_some()
            && let Some(why) = unlike_machines_at(prober, stage, answer)?
        {
            return Err(Stop::Impossible(why));
        }
    }
    Ok(ruling)
}

/// The first change on a line, as a guide to what to try next.
pub fn first_change(prober: &mut Prober, stage: &mut Stage, line: &Line) -> Staged<Answer> {
    let question: Question<_> = &|search| Continue(vec![changes(search, line)?.remove(0)]);
    Ok(ask(prober, stage, Purpose::Steer, question)?.found()[0].clone())
}

/// The first change on a line, as a ruling that may blame. The ruling has just that one answer.
pub fn convict_first_change(
    prober: &mut Prober,
    stage: &mut Stage,
    line: &Line,
) -> Staged<Ruling<Vec<Answer>>> {
    let question: Question<_> = &|search| Continue(vec![changes(search, line)?.remove(0)]);
    ask(prober, stage, Purpose::Convict, question)
}

/// The cause that an answer gives, with the stage's table of evidence. It names the culprits only if the
/// ruling lets the answer blame.
pub fn cause_of<T: Answers>(
    prober: &Prober,
    stage: &Stage,
    ruling: &Ruling<T>,
    answer: &Answer,
    details: Details,
    names: Vec<String>,
) -> Cause {
    let found = match ruling.proof(answer) {
        Some(proof) => Found::Culprits { names, proof },
        None => Found::Nothing,
    };
    let mut cause = Cause::new(details, found);
    cause.probes = rows_of_stage(stage, prober.rules(), &stage.sought.tests[0]);
    if cause.proof().is_some() && !ruling.is_confirmed() {
        cause
            .notes
            .push("this is unconfirmed; leave out --trust-stored to test it".into());
    }
    cause
}

/// Why the two ends of a stage do not differ as the subject's two sides do. Each end is a control: it has
/// been through the stage's instrument in a form that should change nothing.
pub fn failed_control(stage: &Stage, subject: &Subject, answer: &Answer) -> Option<String> {
    let (good, bad) = subject.good_and_bad(stage.ends);
    let name = |end| stage.dimension.configuration(end);
    match (answer.verdict, &answer.notes[..]) {
        (_, &[Note::EndUntestable(end)]) if [good, bad].contains(&end) => {
            let why = why_untestable(stage.evidence(&subject.test).representative(end));
            Some(format!("{} cannot be tested ({why})", name(end)))
        }
        _ if (answer.before, answer.after) != stage.ends => None,
        (Verdict::NotReproduced, _) => Some(format!(
            "{} should fail as the bad release does, and passes",
            name(bad)
        )),
        (Verdict::NoChange, _) => Some(format!(
            "{} and {} should differ as the two releases do, and do not",
            name(good),
            name(bad)
        )),
        _ => None,
    }
}

/// Why the subject's test does not change between two configurations as it does between its own two
/// sides. `None` if it does.
pub fn unlike_subject(
    prober: &mut Prober,
    subject: &Subject,
    before: Configuration,
    after: Configuration,
) -> Staged<Option<String>> {
    let chain = vec![before, after];
    let (mut stage, line) = open_chain(prober, subject, &chain)?;
    let answer = first_change(prober, &mut stage, &line)?;
    if answer.verdict == Verdict::Culprit {
        return Ok(None);
    }
    let why = failed_control(&stage, subject, &answer);
    Ok(Some(
        why.unwrap_or("the results contradict one another".into()),
    ))
}

/// Whether a step of the hunted metric leads from about one release's value to about the other's. Many
/// passes move a metric, and the others have nothing to do with the releases' difference.
pub fn accounts_for_change(subject: &Subject, search: &TestSearch, answer: &Answer) -> bool {
    let Some(shift) = &subject.finding.metric else {
        return true;
    };
    let is_near = |candidate: Candidate, releases_value: f64| {
        let trials = search.trials.get(&candidate).into_iter().flatten();
        let value = median(&trials.filter_map(|trial| trial.value).collect_vec());
        (value - releases_value).abs() <= (shift.after - shift.before).abs() / 2.0
    };
    is_near(answer.before, shift.before) && is_near(answer.after, shift.after)
}

/// Which of the subject's two sides a configuration is like.
#[derive(Clone, Debug, PartialEq)]
pub enum Likeness {
    Good,
    Bad,
    /// This says why that cannot be told.
    Unknown(String),
}

impl From<End> for Likeness {
    fn from(end: End) -> Self {
        match end {
            End::Good => Self::Good,
            End::Bad => Self::Bad,
        }
    }
}

/// Tries a configuration between the subject's two sides, to see which of them it is like. This blames nothing.
pub fn likeness(
    prober: &mut Prober,
    subject: &Subject,
    configuration: Configuration,
) -> Staged<Likeness> {
    Ok(likeness_with_row(prober, subject, configuration)?.0)
}

/// As [`likeness`], with what the test did in the configuration as a row for a table of evidence.
pub fn likeness_with_row(
    prober: &mut Prober,
    subject: &Subject,
    configuration: Configuration,
) -> Staged<(Likeness, Option<ProbeRow>)> {
    let chain = vec![subject.before.clone(), configuration, subject.after.clone()];
    let middle = Candidate(1);
    let (mut stage, line) = open_chain(prober, subject, &chain)?;
    let answer = first_change(prober, &mut stage, &line)?;
    let is_like_after = answer.after == middle;
    let likeness = if answer.verdict != Verdict::Culprit {
        let attempt = stage.evidence(&subject.test).representative(middle);
        Likeness::Unknown(why_untestable(attempt))
    } else if is_like_after == subject.finding.is_fix() {
        Likeness::Good
    } else {
        Likeness::Bad
    };
    let name = chain.describe(middle);
    let mut rows = rows_of_stage(&stage, prober.rules(), &subject.test).into_iter();
    Ok((likeness, rows.find(|row| row.candidate == name)))
}

/// The cause that rests on two configurations differing as the subject's two sides do. It is for culprits
/// that a record of the build has named, so that no search is needed. `conclude` may weaken the answer.
pub fn cause_between(
    prober: &mut Prober,
    subject: &Subject,
    sides: [Configuration; 2],
    conclude: impl Fn(Answer) -> Answer,
    details: Details,
    names: Vec<String>,
) -> Staged<Cause> {
    let chain = Vec::from(sides);
    let (mut stage, line) = open_chain(prober, subject, &chain)?;
    let ruling = ask(prober, &mut stage, Purpose::Convict, &|search| {
        Continue(vec![conclude(changes(search, &line)?.remove(0))])
    })?;
    let answer = &ruling.found()[0];
    let mut cause = cause_of(prober, &stage, &ruling, answer, details, names);
    cause.notes.extend(failed_control(&stage, subject, answer));
    Ok(cause)
}
