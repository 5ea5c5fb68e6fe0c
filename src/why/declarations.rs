//! Goes on inside the guilty headers: finds the declarations that carry the change, by swapping them
//! between the two releases.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use super::header_changes::{Change, Hunk, Run};
use super::header_clues::{Clues, words};
use super::recordings::{recorded, through_shim};
use super::sets::{Set, search_set};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::Prober;
use crate::model::text::{Splice, some_of};
use crate::model::{Cause, Configuration, Overlay, Step};

/// So many of the changes that fit the error are tried alone first.
const MOST_LIKELY: usize = 2;
/// Where no error gives a clue, so many of the declarations that the program names are tried alone first. Halving
/// a long list often fails, since one declaration does not compile without another's change.
const MOST_USED: usize = 8;
/// A note names at most so many declarations.
const MOST_NAMED: usize = 6;

/// The side of the subject whose install lies under a mix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Base {
    Before,
    After,
}

impl Base {
    pub fn install(self, subject: &Subject) -> &Configuration {
        match self {
            Self::Before => &subject.before,
            Self::After => &subject.after,
        }
    }

    pub fn lender(self, subject: &Subject) -> &Configuration {
        match self {
            Self::Before => &subject.after,
            Self::After => &subject.before,
        }
    }

    fn splice(self, hunk: &Hunk) -> Splice {
        let splice = |replaced: &Run, lent: &Run| Splice {
            start: replaced.span.start,
            end: replaced.span.end,
            lent_start: lent.span.start,
            lent_end: lent.span.end,
        };
        match self {
            Self::Before => splice(&hunk.before, &hunk.after),
            Self::After => splice(&hunk.after, &hunk.before),
        }
    }
}

/// Two mixes that differ in the guilty headers alone, and between which the change was seen.
pub(super) struct Sides {
    pub before: Configuration,
    pub after: Configuration,
    pub base: Base,
}

impl Sides {
    /// The mix in which the base's headers have these changes of the other release's.
    fn swapping(&self, subject: &Subject, swapped: &[&Change]) -> Configuration {
        let mut mix = match self.base {
            Base::Before => self.before.clone(),
            Base::After => self.after.clone(),
        };
        for header in swapped.iter().map(|change| &change.header).sorted().dedup() {
            let in_header = swapped.iter().filter(|change| change.header == *header);
            let hunks = in_header.flat_map(|change| &change.hunks);
            mix.toolchain.overlays.push(Overlay::Declarations {
                header: header.clone(),
                splices: hunks.map(|hunk| self.base.splice(hunk)).sorted().collect(),
                from: self.base.lender(subject).install_name(),
            });
        }
        mix
    }
}

/// The words in the sources of the test's units.
fn words_of_program(prober: &mut Prober, subject: &Subject) -> Staged<HashSet<String>> {
    let good = subject.good();
    let seen = recorded(prober, subject, &through_shim(good))?;
    let mut all = HashSet::new();
    for unit in seen.all_units() {
        all.extend(words(&unit.source_text()).map(String::from));
    }
    Ok(all)
}

/// The changes to show of the guilty headers. What was tried to find them is added to `cause`.
pub(super) fn changes_that_matter<'c>(
    prober: &mut Prober,
    subject: &Subject,
    sides: &Sides,
    changes: &'c [Change],
    clues: &Clues,
    cause: &mut Cause,
) -> Staged<Vec<&'c Change>> {
    let has_clue = changes
        .iter()
        .any(|change| clues.weight_of_change(change) > 0);
    let mut used = HashSet::new();
    let mut most_likely = MOST_LIKELY;
    if !has_clue && changes.len() > MOST_USED {
        used = words_of_program(prober, subject)?;
        most_likely = MOST_USED;
    }
    let weight = |change: &&Change| {
        clues.weight_of_change(change) + usize::from(used.contains(change.name()))
    };
    // Changes of equal weight keep the order of the file, in which a declaration comes after those that it needs.
    let changes = changes
        .iter()
        .sorted_by_cached_key(|change| Reverse(weight(change)))
        .collect_vec();
    if changes.len() == 1 {
        return Ok(changes);
    }
    let label = |(position, change): (usize, &&Change)| {
        format!("{} (change {})", change.name(), position + 1)
    };
    let members = changes.iter().enumerate().map(label).collect_vec();
    let chosen = |is_chosen: &dyn Fn(&String) -> bool| {
        let positions = members.iter().positions(is_chosen);
        positions.map(|position| changes[position]).collect_vec()
    };
    let configuration = |newer: &[String]| match newer.len() {
        0 => sides.before.clone(),
        count if count == members.len() => sides.after.clone(),
        _ => {
            let lends_newer = sides.base == Base::Before;
            sides.swapping(
                subject,
                &chosen(&|member| newer.contains(member) == lends_newer),
            )
        }
    };
    let set = Set {
        step: Step::File,
        members: &members,
        likely: changes
            .iter()
            .take(most_likely)
            .filter(|change| weight(change) > 0)
            .count(),
        configuration: &configuration,
    };
    let found = match search_set(prober, subject, &set) {
        Err(Stop::Impossible(why)) => Cause::undone(Step::File, why),
        searched => searched?,
    };
    let guilty = chosen(&|member| found.culprits().contains(member));
    cause.probes.extend(found.probes.iter().cloned());
    if guilty.is_empty() || guilty.len() == changes.len() {
        cause.notes.push("no part of it could be shown to carry the change alone, so the lines shown are a guess".into());
        return Ok(changes.into_iter().max_set_by_key(weight));
    }
    let names = some_of(
        guilty.iter().map(|change| change.name()).unique(),
        MOST_NAMED,
    );
    cause.notes.push(format!(
        "of its {} changes, swapping those in {names} between the releases makes the difference",
        changes.len()
    ));
    // These say what was not shown, such as that the changes bring the failure about by themselves.
    let caveats = found.notes.iter();
    cause
        .notes
        .extend(caveats.map(|note| format!("the lines shown: {note}")));
    Ok(guilty)
}
