//! The stage below a unit: the compiler's pass that carries the change.
//!
//! It is sought under the release that needs its passes to behave as it does. That is the bad one where a pass
//! does harm, and the good one where an optimisation was lost.

use super::asking::cause_between;
use super::failing_pass::{Failing, where_it_fails};
use super::inspection::Inspection;
use super::limit_line::GuiltyPass;
use super::parts::differing_part;
use super::pass_search::{Searched, search_for_failure, search_for_metric};
use super::pipeline::{Maker, Pipeline, Reach};
use super::stop::Staged;
use super::subject::Subject;
use super::workaround::{Patient, find_workaround, sanitizer_objects};
use crate::bisect::Prober;
use crate::codeobj::readable;
use crate::formats::passes::FailingPass;
use crate::model::{
    Cause, CompileSide, Details, End, Event, Found, Part, PassDetails, Platform, RESOURCES, Step,
};

const WITH_NO_PASS: &str = "the change is there even when no optional pass runs";
const UNCLEAR: &str =
    "none of the limits that were tried leads from one release's result to the other's";
const NOT_LISTED: &str = "the compiler lists no passes for this unit";

/// What the search of both releases and both halves came to.
struct Outcome {
    guilty: Option<GuiltyPass>,
    /// What ran the guilty pass, or else the first that could be searched.
    maker: Option<Maker>,
    part: Option<Part>,
    why_none: String,
}

pub fn search_passes(prober: &mut Prober, subject: &Subject) -> Staged<Cause> {
    let mut failing = None;
    match where_it_fails(prober, subject)? {
        Some(Failing::InFrontEnd) => {
            let details = PassDetails {
                part: Some(Part::FrontEnd),
                ..PassDetails::default()
            };
            return Ok(Cause::new(Details::Pass(details), Found::NotThere));
        }
        Some(Failing::InPass { pass, place }) => {
            tell_where_it_fails(prober, subject, &pass)?;
            failing = Some((pass, place));
        }
        None => {}
    }
    let mut outcome = search_releases(prober, subject)?;
    if outcome.guilty.is_none()
        && let Some((pass, place)) = &failing
    {
        let details = PassDetails {
            side: place.and_then(|(maker, _)| maker.side()),
            phase: place.map(|(maker, counter)| maker.phase(counter)),
            found_under: Some(End::Bad),
            ..PassDetails::default()
        };
        let sides = [subject.before.clone(), subject.after.clone()];
        let names = vec![pass.name.clone()];
        let cause = cause_between(
            prober,
            subject,
            sides,
            |answer| answer,
            Details::Pass(details),
            names,
        )?;
        outcome.guilty = Some(GuiltyPass {
            cause: cause.noting(&outcome.why_none),
            symbol: None,
        });
    }
    let guilty = outcome.guilty.take();
    let GuiltyPass { mut cause, symbol } = guilty.unwrap_or(GuiltyPass {
        cause: Cause::undone(Step::Pass, &outcome.why_none),
        symbol: None,
    });
    let failing = failing.map(|(pass, _)| pass);
    let symbol = symbol.or(failing.as_ref().and_then(|pass| pass.function.clone()));
    let mut details = cause.pass_details().cloned().unwrap_or_default();
    details.fails_in = failing.map(|pass| pass.name);
    details.function = symbol.as_deref().map(readable);
    details.part = match (outcome.part, outcome.maker) {
        (None, Some(maker)) if subject.finding.metric.is_none() => {
            differing_part(prober, subject, maker)?
        }
        (known, _) => known,
    };
    // The other half is the newer compiler's in each crossed build, and may be what changes in the first of them.
    let is_half_known = cause.proof().is_some() || subject.is_of_build();
    if !is_half_known && matches!(details.part, Some(Part::BackEnd | Part::Link)) {
        details.part = None;
    }
    let inspection = Inspection::of(prober, subject)?;
    details.source = symbol
        .as_deref()
        .and_then(|symbol| inspection.source_of(symbol, details.side));
    if !subject.finding.is_fix() {
        let patient = Patient {
            maker: outcome.maker,
            pass: cause.culprits().last().map(String::as_str),
            symbol: symbol.as_deref(),
            details: &details,
            options: &inspection.options,
        };
        details.workaround = find_workaround(prober, subject, &patient)?;
        details.sanitizer_objects = cause.proof().is_some()
            && is_on_host(subject, &details)
            && sanitizer_objects(prober, subject)?;
    }
    if details.sanitizer_objects {
        cause.notes.push(
            "under the good release, UndefinedBehaviorSanitizer stops this unit's host code".into(),
        );
    }
    cause.details = Details::Pass(details);
    Ok(cause)
}

/// The sanitizer sees only host code, so it says nothing of a change that is made on the device.
fn is_on_host(subject: &Subject, details: &PassDetails) -> bool {
    match details.side {
        Some(side) => side == CompileSide::Host,
        None => subject.finding.platform == Some(Platform::Host),
    }
}

/// This is known long before the search ends, and is often all that a report needs.
fn tell_where_it_fails(prober: &mut Prober, subject: &Subject, pass: &FailingPass) -> Staged<()> {
    let mut line = format!("{}: the compile fails in {}", subject.test, pass.name);
    if let Some(symbol) = &pass.function {
        line += &format!(", on {}", readable(symbol));
        if let Some(source) = Inspection::of(prober, subject)?.source_of(symbol, None) {
            line += &format!(" ({source})");
        }
    }
    prober.lab.tell(Event::Probed(line));
    Ok(())
}

/// The halves of the compile, the likelier first. `None` stands for one limit on both.
fn likely_sides(subject: &Subject) -> Vec<Option<CompileSide>> {
    let metric = subject.finding.metric.as_ref();
    let device = Some(CompileSide::Device);
    let host = Some(CompileSide::Host);
    if metric.is_some_and(|metric| RESOURCES.contains(&metric.name.as_str())) {
        vec![device, None]
    } else if subject.finding.platform == Some(Platform::Host) && !subject.is_of_build() {
        vec![host, device, None]
    } else {
        vec![device, host, None]
    }
}

fn search_releases(prober: &mut Prober, subject: &Subject) -> Staged<Outcome> {
    let mut outcome = Outcome {
        guilty: None,
        maker: None,
        part: None,
        why_none: NOT_LISTED.into(),
    };
    let mut needs_no_pass = true;
    let mut disturbance = None;
    for end in [End::Bad, End::Good] {
        let mut has_searched = false;
        for side in likely_sides(subject) {
            if side.is_none() && has_searched {
                break;
            }
            let pipeline = match Pipeline::reach(prober, subject, end, side)? {
                Reach::Reached(pipeline) => pipeline,
                Reach::Disturbed(why) => {
                    disturbance.get_or_insert(why);
                    continue;
                }
                Reach::NoPasses => continue,
            };
            has_searched = true;
            let searched = if subject.finding.metric.is_some() {
                if outcome.maker.is_none() {
                    outcome.part = differing_part(prober, subject, pipeline.maker)?;
                }
                search_for_metric(prober, subject, &pipeline, outcome.part)?
            } else {
                search_for_failure(prober, subject, &pipeline)?
            };
            outcome.maker.get_or_insert(pipeline.maker);
            match searched {
                Searched::Found(guilty) => {
                    outcome.guilty = Some(*guilty);
                    outcome.maker = Some(pipeline.maker);
                    return Ok(outcome);
                }
                Searched::NeedsNoPass => {}
                Searched::Unclear => needs_no_pass = false,
            }
        }
    }
    // That the change needs no pass is said only if it was seen of every half.
    match disturbance {
        Some(why) => outcome.why_none = why,
        None if outcome.maker.is_none() => {}
        None if needs_no_pass => outcome.why_none = WITH_NO_PASS.into(),
        None => outcome.why_none = UNCLEAR.into(),
    }
    Ok(outcome)
}
