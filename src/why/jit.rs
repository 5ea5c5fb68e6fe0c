//! The stage below the component `comgr`: the program that the test compiles while it runs.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::asking::cause_between;
use super::recordings::{recorded, through_shim};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::model::{Cause, Details, Verdict};
use crate::search::Answer;
use crate::toolchain::shim::JitProgram;

/// The sources that the test compiles under the bad release.
pub fn jit_programs(prober: &mut Prober, subject: &Subject) -> Staged<Vec<JitProgram>> {
    let mut build = through_shim(subject.bad());
    let keeps_files = BTreeMap::from([("AMD_COMGR_SAVE_TEMPS".into(), "1".into())]);
    build.units.get_or_insert_default().jit = Some(keeps_files);
    Ok(recorded(prober, subject, &build)?.jit_programs())
}

/// Blames what the test compiles while it runs. `None` if it compiles nothing. One process has one comgr, so of
/// several programs none can be taken back alone, and they are a range.
pub fn search_jit_programs(prober: &mut Prober, subject: &Subject) -> Staged<Option<Cause>> {
    let programs = jit_programs(prober, subject)?;
    if programs.is_empty() {
        return Ok(None);
    }
    let conclude = |mut answer: Answer| {
        if answer.verdict == Verdict::Culprit && programs.len() > 1 {
            answer.verdict = Verdict::Range;
        }
        answer
    };
    let names = programs
        .iter()
        .map(|program| program.name.clone())
        .dedup()
        .collect();
    let sides = [subject.before.clone(), subject.after.clone()];
    let cause = cause_between(prober, subject, sides, conclude, Details::Unit, names)?;
    Ok(Some(
        cause.noting("this is what the test compiles while it runs"),
    ))
}
