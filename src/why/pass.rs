//! The stage below a unit: the compiler's pass at which the change first appears.

use std::ops::ControlFlow::Continue;

use super::asking::{Likeness, ask, cause_of, failed_control, likeness, open, recorded};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use super::unit::Units;
use super::workaround::{find_workaround, sanitizer_objects, with_flags};
use crate::bisect::{Dimension, Prober, Purpose};
use crate::codeobj::readable;
use crate::evaluate::recording;
use crate::formats::passes::{Pass, passes};
use crate::model::{
    Cause, CompileSide, Configuration, Details, Kind, PassDetails, Platform, Step, TakenBack,
    Verdict,
};
use crate::search::{
    Answer, Candidate, Line, Progress, TestSearch, changes, has_changed, taken_back,
};

const WITH_NO_PASS: &str = "the change is there even when no optional pass runs";

/// The flags that stop one half of a compile after so many optional passes. With `None`, all run and are listed.
pub fn limit_flags(side: Option<CompileSide>, limit: Option<usize>) -> Vec<String> {
    let option = format!(
        "-opt-bisect-limit={}",
        limit.map_or("-1".into(), |limit| limit.to_string())
    );
    match side {
        Some(side) => vec![format!("-Xarch_{side}"), format!("-mllvm={option}")],
        None => vec!["-mllvm".into(), option],
    }
}

/// The builds of one unit with each limit on one half of its compile.
///
/// The older release is the first candidate, since a low limit may give code that does not build or run.
/// After it come the limits from 0 to `total`, and then the same limits in the whole newer build.
struct Limits<'l> {
    subject: &'l Subject,
    /// The build in which no other unit can bring the change about.
    isolated: &'l Configuration,
    unit: &'l str,
    side: Option<CompileSide>,
    /// How many optional passes run with no limit.
    total: usize,
}

impl Limits<'_> {
    const OLDER_RELEASE: Candidate = Candidate(0);
    const NO_PASS: Candidate = Candidate(1);

    fn line(&self) -> Line {
        Line::chain((0..=self.total + 1).map(Candidate).collect())
    }

    fn limit_of(&self, candidate: Candidate) -> usize {
        (candidate.0 - 1) % (self.total + 1)
    }

    fn whole_build(&self) -> Configuration {
        recording(&self.subject.after, &self.subject.after.toolchain)
    }

    /// The whole newer build, with the limit that a candidate of the line has.
    fn in_whole_build(&self, candidate: Candidate) -> Option<Candidate> {
        if candidate == Self::OLDER_RELEASE {
            None
        } else if *self.isolated == self.whole_build() {
            Some(candidate)
        } else {
            Some(Candidate(candidate.0 + self.total + 1))
        }
    }

    /// The first limit at which the change is there. It is `no-change` if the change needs no pass.
    fn first_with_change(&self, search: &TestSearch) -> Progress<Vec<Answer>> {
        let line = self.line();
        let unlimited = line.new_end();
        if has_changed(search, Self::OLDER_RELEASE, Self::NO_PASS, unlimited)? == Some(true) {
            return Continue(vec![Answer::new(
                Verdict::NoChange,
                Self::NO_PASS,
                unlimited,
            )]);
        }
        let mut answer = changes(search, &line)?.remove(0);
        if answer.verdict.blames() && answer.after == Self::NO_PASS {
            return Continue(vec![Answer::new(
                Verdict::NoChange,
                Self::NO_PASS,
                unlimited,
            )]);
        }
        if answer.verdict.blames() && search.policy.takes_back {
            answer.taken_back = Some(match self.in_whole_build(answer.before) {
                Some(without) => taken_back(search, answer.before, without, unlimited)?,
                None => TakenBack::Untestable,
            });
        }
        Continue(vec![answer])
    }
}

impl Dimension for Limits<'_> {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        if candidate == Self::OLDER_RELEASE {
            return self.subject.before.clone();
        }
        let build = if candidate.0 > self.total + 1 {
            self.whole_build()
        } else {
            self.isolated.clone()
        };
        let limit = Some(self.limit_of(candidate)).filter(|&limit| limit < self.total);
        with_flags(
            build,
            &[self.unit.to_string()],
            &limit_flags(self.side, limit),
        )
    }

    fn describe(&self, candidate: Candidate) -> String {
        if candidate == Self::OLDER_RELEASE {
            return format!("ROCm {}", self.subject.before.toolchain);
        }
        let side = self.side.map_or(String::new(), |side| format!(" {side}"));
        let build = if candidate.0 > self.total + 1 {
            ", in the whole build"
        } else {
            ""
        };
        format!(
            "{} of {}{side} passes{build}",
            self.limit_of(candidate),
            self.total
        )
    }
}

pub fn search_passes(prober: &mut Prober, subject: &Subject) -> Staged<Cause> {
    let guilty = subject.culprits(Step::Unit);
    let mut cause = search_halves(prober, subject, &guilty[0])?;
    if subject.finding.is_fix() {
        return Ok(cause);
    }
    let is_found = cause.proof().is_some();
    if let Details::Pass(details) = &mut cause.details {
        details.workaround = find_workaround(prober, subject, guilty, details.side)?;
        // The sanitizer sees only host code, so it says nothing of a change that is made on the device.
        let runs_on_host = subject.finding.platform == Some(Platform::Host);
        let acts_on_host = is_found
            && details
                .side
                .map_or(runs_on_host, |side| side == CompileSide::Host);
        details.sanitizer_objects =
            acts_on_host && sanitizer_objects(prober, subject, &guilty[..1])?;
        if details.sanitizer_objects {
            cause.notes.push(
                "under the good release, UndefinedBehaviorSanitizer stops this unit's host code"
                    .into(),
            );
        }
    }
    Ok(cause)
}

/// The build in which as few other units as possible get the newer compiler's optimisation.
fn isolating(prober: &mut Prober, subject: &Subject, unit: &str) -> Staged<Configuration> {
    if subject.finding.kind == Some(Kind::CompilerCrash) {
        return Ok(recording(&subject.after, &subject.after.toolchain));
    }
    let units = Units::record(prober, subject)?;
    let guilty = subject.culprits(Step::Unit);
    let alone = units.isolating(&[unit.to_string()]);
    let like_after = if subject.finding.is_fix() {
        Likeness::Good
    } else {
        Likeness::Bad
    };
    if guilty.len() == 1 || likeness(prober, subject, alone.clone())? == like_after {
        return Ok(alone);
    }
    Ok(units.isolating(guilty))
}

/// Searches the device's passes and the host's, the likelier half first.
fn search_halves(prober: &mut Prober, subject: &Subject, unit: &str) -> Staged<Cause> {
    let isolated = isolating(prober, subject, unit)?;
    let mut sides = [Some(CompileSide::Device), Some(CompileSide::Host), None];
    if subject.finding.platform == Some(Platform::Host) && !subject.is_of_build() {
        sides.swap(0, 1);
    }
    let mut failures: Vec<Cause> = Vec::new();
    for side in sides {
        // Before clang 17, and outside HIP, one limit holds for the whole compile.
        if side.is_none() && !failures.is_empty() {
            break;
        }
        let unlimited = with_flags(
            isolated.clone(),
            &[unit.to_string()],
            &limit_flags(side, None),
        );
        let Some(last) = passes_run(prober, subject, &unlimited, unit)?.pop() else {
            continue;
        };
        let limits = Limits {
            subject,
            isolated: &isolated,
            unit,
            side,
            total: last.number,
        };
        let cause = search_limits(prober, &limits)?;
        if cause.proof().is_some() {
            return Ok(cause);
        }
        failures.push(cause);
    }
    // That the change needs no pass is said only if it was seen of every half.
    let most_telling = failures
        .into_iter()
        .min_by_key(|cause| cause.notes == [WITH_NO_PASS]);
    most_telling.ok_or(Stop::Impossible(
        "the compiler lists no passes for this unit".into(),
    ))
}

fn passes_run(
    prober: &mut Prober,
    subject: &Subject,
    configuration: &Configuration,
    unit: &str,
) -> Staged<Vec<Pass>> {
    let seen = recorded(prober, subject, configuration)?;
    Ok(seen
        .unit(unit)
        .map_or(Vec::new(), |unit| passes(&unit.log()).collect()))
}

fn search_limits(prober: &mut Prober, limits: &Limits) -> Staged<Cause> {
    let subject = limits.subject;
    let line = limits.line();
    let mut stage = open(prober, subject, limits, (line.old_end(), line.new_end()))?;
    let ruling = ask(prober, &mut stage, Purpose::Convict, &|search| {
        limits.first_with_change(search)
    })?;
    let answer = &ruling.found()[0];
    if !answer.verdict.blames() {
        let why = if answer.verdict == Verdict::NoChange && answer.before == Limits::NO_PASS {
            Some(WITH_NO_PASS.into())
        } else {
            failed_control(&stage, subject, answer)
        };
        let cause = cause_of(
            prober,
            &stage,
            &ruling,
            answer,
            Step::Pass.into(),
            Vec::new(),
        );
        return Ok(
            cause.noting(why.unwrap_or("the limits do not give one consistent answer".into()))
        );
    }
    let mut suspects = passes_run(
        prober,
        subject,
        &limits.configuration(answer.after),
        limits.unit,
    )?;
    suspects.retain(|pass| answer.suspects.contains(&Candidate(pass.number + 1)));
    let details = PassDetails {
        function: suspects
            .last()
            .and_then(|pass| pass.function.as_deref())
            .map(readable),
        limit: Some(limits.limit_of(answer.after)),
        side: limits.side,
        ..PassDetails::default()
    };
    let names = suspects.into_iter().map(|pass| pass.name).collect();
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
            .push("the limits between these passes give code that cannot be tested".into());
    }
    Ok(cause)
}
