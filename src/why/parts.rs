//! Tells in which part two compilers differ, by giving the newer one the older one's IR. LLVM reads the IR of
//! its earlier versions, and not that of later ones.

use std::ops::ControlFlow::Continue;

use super::asking::{accounts_for_change, ask, open_chain};
use super::pipeline::Maker;
use super::recordings::{recorded, through_shim};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use super::unit::flags_for_mixing;
use crate::bisect::{Prober, Purpose};
use crate::model::{Configuration, Part, Split, Step, UnitRules, Verdict};
use crate::search::{Answer, TestSearch, changes};

/// The part of the newer compiler that brings the change. `None` where the compilers cannot be crossed, or no one
/// part carries the change.
pub fn differing_part(
    prober: &mut Prober,
    subject: &Subject,
    maker: Maker,
) -> Staged<Option<Part>> {
    let (side, last_part) = match maker {
        Maker::Split(side) => (side, Part::BackEnd),
        Maker::Linked(side) => (side, Part::Link),
        _ => return Ok(None),
    };
    let seen = recorded(prober, subject, &through_shim(&subject.after))?;
    let in_parts = |release: &Configuration, borrowed_up_to: Option<Part>| Configuration {
        units: Some(UnitRules {
            lender: borrowed_up_to.map(|_| subject.before.toolchain.clone()),
            common_flags: flags_for_mixing(&seen),
            split: Some(Split {
                borrowed_up_to,
                ..Split::new(subject.culprits(Step::Unit), side)
            }),
            ..UnitRules::default()
        }),
        ..release.clone()
    };
    // Each of these has one more part of the newer compiler than the one before it.
    let chain = vec![
        in_parts(&subject.before, None),
        in_parts(&subject.after, Some(Part::Optimiser)),
        in_parts(&subject.after, Some(Part::FrontEnd)),
        in_parts(&subject.after, None),
    ];
    let added_parts = [last_part, Part::Optimiser, Part::FrontEnd];
    // The older release is built first, since the crossed builds borrow its IR.
    recorded(prober, subject, &chain[0])?;
    let (mut stage, line) = open_chain(prober, subject, &chain)?;
    let question = |search: &TestSearch| {
        let mut answers = changes(search, &line)?;
        answers.retain(|answer| accounts_for_change(subject, search, answer));
        Continue(answers)
    };
    let ruling = match ask(prober, &mut stage, Purpose::Convict, &question) {
        Err(Stop::Impossible(_)) => return Ok(None),
        asked => asked?,
    };
    let carries_change = |answer: &&Answer| answer.verdict == Verdict::Culprit;
    let answer = ruling.found().iter().find(carries_change);
    Ok(answer.map(|answer| added_parts[answer.after.0 - 1]))
}
