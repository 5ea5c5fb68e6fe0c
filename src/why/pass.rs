//! The stage below a unit: the compiler's pass that carries the change.
//!
//! It is sought under the release that needs its passes to behave as it does. That is the bad one where a pass
//! does harm, and the good one where an optimisation was lost.

use super::asking::cause_between;
use super::failing_pass::{Failing, pass_that_breaks_ir, where_it_fails};
use super::inspection::Inspection;
use super::limit_line::{GuiltyPass, Tried};
use super::parts::differing_part;
use super::pass_search::{PipelineSearch, Searched};
use super::pipeline::{Counter, JIT_VARIABLES, Maker, Pipeline, Reach};
use super::stop::Staged;
use super::subject::Subject;
use super::workaround::{Fault, find_workaround, sanitizer_objects};
use crate::bisect::Prober;
use crate::codeobj::readable;
use crate::formats::passes::FailingPass;
use crate::model::{
    Cause, CompileSide, Details, End, Event, Found, Part, PassDetails, Platform, RESOURCES, Step,
    Verdict,
};

const WITH_NO_PASS: &str = "the change is there even when no optional pass runs";
const UNCLEAR: &str =
    "none of the limits that were tried leads from one release's result to the other's";
const NOT_LISTED: &str = "the compiler lists no passes for this unit";
const BREAKS_IR: &str =
    "the limits leave a range of passes, and LLVM's verifier fails right after this one of them";
const NO_WORKAROUND: &str = "none of the flags that were tried is a workaround";
const SANITIZER_OBJECTS: &str =
    "under the good release, UndefinedBehaviorSanitizer stops this unit's host code";

/// What the search of the limits came to, under both releases and on both halves of the compile.
struct PassSearch {
    guilty: Option<GuiltyPass>,
    /// What ran the guilty pass. Where no pass is guilty, it is what ran the first pipeline that could be searched.
    maker: Option<Maker>,
    /// The part in which the two compilers differ. The search looks for it only for a metric.
    part: Option<Part>,
    /// Why no pass is guilty. It is not set where the compiler listed no passes.
    why_none: Option<String>,
    tried: Tried,
}

pub fn search_passes(prober: &mut Prober, subject: &Subject) -> Staged<Cause> {
    let (failing, place) = match where_it_fails(prober, subject)? {
        Some(Failing::InFrontEnd) => {
            let details = PassDetails {
                part: Some(Part::FrontEnd),
                ..PassDetails::default()
            };
            return Ok(Cause::new(Details::Pass(details), Found::NotThere));
        }
        Some(Failing::InPass { pass, place }) => (Some(pass), place),
        None => (None, None),
    };
    let inspection = Inspection::of(prober, subject)?;
    if let Some(pass) = &failing {
        tell_where_it_fails(prober, subject, pass, &inspection);
    }
    let mut result = search_releases(prober, subject)?;
    if inspection.is_of_jit() && result.guilty.is_none() && result.why_none.is_none() {
        // No flag would reach this compiler either, so no workaround is tried.
        let variables = JIT_VARIABLES.join(" or ");
        let why = format!("this JIT lists no passes when it is asked to through {variables}");
        return Ok(Cause::undone(Step::Pass, why));
    }
    let GuiltyPass { mut cause, symbol } = match result.guilty.take() {
        Some(guilty) => narrowed_by_verifier(prober, subject, guilty, &result, failing.as_ref())?,
        None => {
            let mut cause = match &failing {
                Some(pass) => blame_failing_pass(prober, subject, pass, place)?,
                None => Cause::new(Step::Pass, Found::Nothing),
            };
            let why_none = result.why_none.as_deref().unwrap_or(NOT_LISTED);
            cause.notes.push(why_none.into());
            cause.probes.append(&mut result.tried.rows);
            GuiltyPass {
                cause,
                symbol: None,
            }
        }
    };

    let symbol = symbol.or(failing.as_ref().and_then(|pass| pass.function.clone()));
    let mut details = cause.pass_details().cloned().unwrap_or_default();
    details.fails_in = failing.map(|pass| pass.name);
    details.part = part_with_change(prober, subject, &result, &cause)?;
    if let Some(symbol) = &symbol {
        details.function = Some(readable(symbol));
        details.source = inspection.source_of(symbol, details.side);
    }
    if !subject.finding.is_fix() {
        let fault = Fault {
            maker: result.maker,
            pass: cause.culprits().last().map(String::as_str),
            symbol: symbol.as_deref(),
            details: &details,
            options: &inspection.options,
        };
        details.workaround = find_workaround(prober, subject, &fault)?;
        if details.workaround.is_none() {
            cause.notes.push(NO_WORKAROUND.into());
        }
        details.sanitizer_objects = cause.proof().is_some()
            && is_on_host(subject, &details)
            && sanitizer_objects(prober, subject)?;
    }
    if details.sanitizer_objects {
        cause.notes.push(SANITIZER_OBJECTS.into());
    }
    cause.details = Details::Pass(details);
    Ok(cause)
}

/// Where the limits leave a range of passes and the compile fails, blames the one of them that leaves invalid IR. If
/// there is none, `guilty` is given back as it is.
fn narrowed_by_verifier(
    prober: &mut Prober,
    subject: &Subject,
    guilty: GuiltyPass,
    result: &PassSearch,
    failing: Option<&FailingPass>,
) -> Staged<GuiltyPass> {
    let (Some(maker), Some(failing), Verdict::Range) =
        (result.maker, failing, guilty.cause.verdict())
    else {
        return Ok(guilty);
    };
    let Some(pass) = pass_that_breaks_ir(prober, subject, maker)? else {
        return Ok(guilty);
    };
    // If the compile stops in the pass in which it fails anyway, it was not the verifier that stopped it.
    if pass.name == failing.name || !guilty.cause.culprits().contains(&pass.name) {
        return Ok(guilty);
    }
    let mut cause = blame_failing_pass(prober, subject, &pass, Some((maker, Counter::Optimiser)))?;
    cause.probes = guilty.cause.probes;
    Ok(GuiltyPass {
        cause: cause.noting(BREAKS_IR),
        symbol: pass.function,
    })
}

/// Blames a pass that a compile was seen to fail in, where the limits name none.
fn blame_failing_pass(
    prober: &mut Prober,
    subject: &Subject,
    pass: &FailingPass,
    place: Option<(Maker, Counter)>,
) -> Staged<Cause> {
    let details = PassDetails {
        side: place.and_then(|(maker, _)| maker.side()),
        phase: place.map(|(maker, counter)| maker.phase(counter)),
        found_under: Some(End::Bad),
        ..PassDetails::default()
    };
    cause_between(
        prober,
        subject,
        [subject.before.clone(), subject.after.clone()],
        |answer| answer,
        Details::Pass(details),
        vec![pass.name.clone()],
    )
}

/// The part of the newer compiler that brings the change. For a metric, the search has asked that already.
fn part_with_change(
    prober: &mut Prober,
    subject: &Subject,
    result: &PassSearch,
    cause: &Cause,
) -> Staged<Option<Part>> {
    let part = match result.maker {
        Some(maker) if subject.finding.metric.is_none() => differing_part(prober, subject, maker)?,
        _ => result.part,
    };
    // The first crossed build has the newer compiler's last part, and also all of its other half. So that part is
    // named only if the change is known to lie in the half that was split.
    let is_half_known = cause.proof().is_some() || subject.is_of_build();
    Ok(match part {
        Some(Part::BackEnd | Part::Link) if !is_half_known => None,
        part => part,
    })
}

/// The sanitizer sees only host code, so it says nothing of a change that is made on the device.
fn is_on_host(subject: &Subject, details: &PassDetails) -> bool {
    match details.side {
        Some(side) => side == CompileSide::Host,
        None => subject.finding.platform == Some(Platform::Host),
    }
}

/// Tells the user in which pass the compile fails. That is known long before the search ends, and is often all that a
/// report needs.
fn tell_where_it_fails(
    prober: &mut Prober,
    subject: &Subject,
    pass: &FailingPass,
    inspection: &Inspection,
) {
    let mut line = format!("{}: the compile fails in {}", subject.test, pass.name);
    if let Some(symbol) = &pass.function {
        line += &format!(", on {}", readable(symbol));
        if let Some(source) = inspection.source_of(symbol, None) {
            line += &format!(" ({source})");
        }
    }
    prober.lab.tell(Event::Probed(line));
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

/// Searches each half of the compile under the bad release, and then under the good one, until a pass is found.
fn search_releases(prober: &mut Prober, subject: &Subject) -> Staged<PassSearch> {
    let mut result = PassSearch {
        guilty: None,
        maker: None,
        part: None,
        why_none: None,
        tried: Tried::default(),
    };
    let mut needs_no_pass = true;
    let mut disturbance = None;
    for end in [End::Bad, End::Good] {
        let mut has_searched = false;
        for side in likely_sides(subject) {
            // One limit on both halves is only for a compile whose halves cannot be limited apart.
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
            let mut search = PipelineSearch {
                subject,
                pipeline: &pipeline,
                tried: &mut result.tried,
            };
            let searched = if subject.finding.metric.is_some() {
                if result.maker.is_none() {
                    result.part = differing_part(prober, subject, pipeline.maker)?;
                }
                search.for_metric(prober, result.part)?
            } else {
                search.for_failure(prober)?
            };
            result.maker.get_or_insert(pipeline.maker);
            match searched {
                Searched::Found(guilty) => {
                    result.guilty = Some(*guilty);
                    result.maker = Some(pipeline.maker);
                    return Ok(result);
                }
                Searched::NeedsNoPass => {}
                Searched::Unclear => needs_no_pass = false,
            }
        }
    }
    // That the change needs no pass is said only if it was seen of every half.
    result.why_none = match disturbance {
        Some(why) => Some(why),
        None if result.maker.is_none() => None,
        None if needs_no_pass => Some(WITH_NO_PASS.into()),
        None => Some(UNCLEAR.into()),
    };
    Ok(result)
}
