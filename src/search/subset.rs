//! The search of a set for the members that carry a change.
//!
//! A candidate is the subset of members that are as they are after the change. The growing prefixes of
//! the set are a chain, on which the ordinary search finds the last member that is needed. That member
//! is kept, and the search goes on among those before it, until the kept members show the change on
//! their own. So flaky tests and untestable subsets need no code of their own.
//!
//! Such members may only mix badly with the rest, or may not be the only ones. So they are blamed only
//! once they have been taken back from the whole set.

use std::collections::BTreeSet;
use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::answer::{Answer, Note};
use super::change::{changes, first_change, has_changed};
use super::confirm::see_build_failure_twice;
use super::line::{Candidate, Line};
use super::subsets::Subsets;
use super::test_search::{Progress, TestSearch};
use crate::model::{TakenBack, Verdict};

/// Among at most this many members, each is tried alone where the prefixes do not tell them apart.
const MOST_TRIED_ALONE: usize = 12;
/// In a set of at most this many members, those that cannot be taken back alone are taken back with one other.
const MOST_COMPANIONS: usize = 8;
/// The search gives up once so many separate groups each show the change, and the rest still does too.
const MOST_GROUPS: usize = 5;

/// The members that carry a change, or why none were found.
#[derive(Clone, Debug, PartialEq)]
pub struct GuiltySubset {
    pub members: Vec<usize>,
    /// Its sides are two subsets that differ in just these members. A range means that fewer may be enough.
    pub answer: Answer,
    /// Whether the members were seen to bring the change about, and not only to undo it when taken back.
    pub is_sufficient: bool,
    /// Further steps that the blame rests on, and that are tested as its own is: that each group of members
    /// brings the change about, and that taking back fewer groups does not undo it.
    pub supports: Vec<Answer>,
    /// Whether the members are several groups, of which each brings the change about alone.
    pub is_several: bool,
    /// A member that had to be taken back with the guilty ones, since the mix without it was untestable.
    pub companion: Option<usize>,
}

impl GuiltySubset {
    fn sufficient(members: Vec<usize>, answer: Answer) -> Self {
        Self {
            members,
            answer,
            is_sufficient: true,
            supports: Vec::new(),
            is_several: false,
            companion: None,
        }
    }

    /// Members that were only seen to undo the change when they were taken back.
    fn curing(members: Vec<usize>, answer: Answer) -> Self {
        Self {
            is_sufficient: false,
            ..Self::sufficient(members, answer)
        }
    }
}

/// The members that carry the change. The first `likely` of them are tried alone before anything else.
pub fn guilty_subset(
    search: &TestSearch,
    subsets: &Subsets,
    likely: usize,
) -> Progress<GuiltySubset> {
    let all = subsets.all();
    for &member in all.iter().take(likely) {
        match shows_change(search, subsets, subsets.of([member]))? {
            Some(true) => {
                let answer = step_to(search, subsets.ends().0, subsets.of([member]))?;
                return taken_back(
                    search,
                    subsets,
                    GuiltySubset::sufficient(vec![member], answer),
                );
            }
            Some(false) => {}
            // Often only the other direction can be tested, since old parts work on new ones.
            None => {
                if let Some(found) = curing_member(search, subsets, &[member])? {
                    return Continue(found);
                }
            }
        }
    }
    let found = group_among(search, subsets, &all)?;
    if found.answer.verdict != Verdict::Culprit {
        let suspects = if found.members.is_empty() {
            &all
        } else {
            &found.members
        };
        if let Some(found) = curing_member(search, subsets, suspects)? {
            return Continue(found);
        }
        if let Some(found) = curing_with_companion(search, subsets, &found.members)? {
            return Continue(found);
        }
    }
    taken_back(search, subsets, found)
}

/// Whether a subset behaves as the whole set does, and unlike the empty one.
fn shows_change(
    search: &TestSearch,
    subsets: &Subsets,
    subset: Candidate,
) -> Progress<Option<bool>> {
    let (empty, whole) = subsets.ends();
    has_changed(search, empty, subset, whole)
}

/// The answer to whether the change lies between two subsets.
fn step_to(search: &TestSearch, before: Candidate, after: Candidate) -> Progress<Answer> {
    first_change(search, &Line::chain(vec![before, after]))
}

/// Members of `among` that show the change together, and of which none can be left out. Each is
/// left out in turn, since the search of the prefixes takes it that more members never hide the
/// change, and members that mix badly do.
fn group_among(search: &TestSearch, subsets: &Subsets, among: &[usize]) -> Progress<GuiltySubset> {
    let mut found = smallest_subset(search, subsets, among)?;
    if found.answer.verdict != Verdict::Culprit {
        return Continue(found);
    }
    for member in found.members.clone() {
        let others = found
            .members
            .iter()
            .copied()
            .filter(|&other| other != member)
            .collect_vec();
        let fewer = subsets.of(others.clone());
        // The member stays among the guilty if the others cannot be built without it.
        see_build_failure_twice(search, fewer, &[found.answer.after])?;
        if shows_change(search, subsets, fewer)? == Some(true) {
            found.members = others;
            found.answer.after = fewer;
            found.answer.suspects = vec![fewer];
        } else if !others.is_empty() {
            // The blame of this member rests on that subset, so one spoiled build of it must not decide.
            found.answer = found.answer.resting_on(fewer, false);
        }
    }
    Continue(found)
}

/// Tests members that bring the change about by taking them back, and goes on if the change stays.
fn taken_back(
    search: &TestSearch,
    subsets: &Subsets,
    mut found: GuiltySubset,
) -> Progress<GuiltySubset> {
    if !found.answer.verdict.blames() || !search.policy.takes_back {
        return Continue(found);
    }
    let rest = subsets.without(&found.members);
    see_build_failure_twice(search, rest, &[found.answer.after])?;
    match shows_change(search, subsets, rest)? {
        Some(true) => return among_groups(search, subsets, found),
        Some(false) => {
            found.answer.taken_back = Some(TakenBack::Cures);
            found.answer = found.answer.resting_on(rest, false);
        }
        None => return taken_back_with_companion(search, subsets, found),
    }
    Continue(found)
}

/// Takes members back together with one other, as an old compiler needs its own device libraries.
fn taken_back_with_companion(
    search: &TestSearch,
    subsets: &Subsets,
    mut found: GuiltySubset,
) -> Progress<GuiltySubset> {
    found.answer.taken_back = Some(TakenBack::Untestable);
    let others = subsets.members(subsets.without(&found.members));
    // With a single other member, what is left would be the empty subset, which says nothing new.
    if others.len() < 2 || subsets.all().len() > MOST_COMPANIONS {
        return Continue(found);
    }
    for companion in others {
        let rest = subsets.without(&[found.members.as_slice(), &[companion]].concat());
        match shows_change(search, subsets, rest)? {
            None => {}
            // There is another cause, and the members that were found may only mix badly.
            Some(true) => {
                found.answer.taken_back = Some(TakenBack::DoesNotCure);
                found.answer.verdict = Verdict::Range;
                found.members = subsets.all();
                break;
            }
            Some(false) => {
                found.answer.taken_back = Some(TakenBack::Cures);
                found.answer = found.answer.resting_on(rest, false);
                found.companion = Some(companion);
                break;
            }
        }
    }
    Continue(found)
}

/// Finds every group that shows the change alone, and then the fewest of them whose taking back undoes it.
fn among_groups(
    search: &TestSearch,
    subsets: &Subsets,
    first: GuiltySubset,
) -> Progress<GuiltySubset> {
    let mut groups = vec![first];
    let members_of = |groups: &[&GuiltySubset]| {
        groups
            .iter()
            .flat_map(|group| group.members.clone())
            .sorted()
            .collect_vec()
    };
    while groups.len() < MOST_GROUPS {
        let known = members_of(&groups.iter().collect_vec());
        if shows_change(search, subsets, subsets.without(&known))? != Some(true) {
            break;
        }
        let next = group_among(search, subsets, &subsets.members(subsets.without(&known)))?;
        if !next.answer.verdict.blames() {
            break;
        }
        groups.push(next);
    }
    for chosen in groups.iter().powerset().skip(1) {
        if let Some(mut found) = curing(search, subsets, members_of(&chosen))? {
            found.is_sufficient = true;
            found.is_several = chosen.len() > 1;
            found
                .supports
                .extend(chosen.iter().map(|group| group.answer.clone()));
            for fewer in chosen
                .iter()
                .copied()
                .powerset()
                .filter(|fewer| (1..chosen.len()).contains(&fewer.len()))
            {
                let step = step_to(
                    search,
                    found.answer.before,
                    subsets.without(&members_of(&fewer)),
                )?;
                found.supports.push(step);
            }
            if chosen
                .iter()
                .any(|group| group.answer.verdict == Verdict::Range)
            {
                found.answer.verdict = Verdict::Range;
            }
            return Continue(found);
        }
    }
    let (empty, whole) = subsets.ends();
    let unknown =
        GuiltySubset::sufficient(Vec::new(), Answer::new(Verdict::Inconclusive, empty, whole));
    Continue(curing_member(search, subsets, &subsets.all())?.unwrap_or(unknown))
}

/// The first of some members that undoes the change when it alone is taken back.
fn curing_member(
    search: &TestSearch,
    subsets: &Subsets,
    members: &[usize],
) -> Progress<Option<GuiltySubset>> {
    for &member in members.iter().take(MOST_TRIED_ALONE) {
        if let Some(found) = curing(search, subsets, vec![member])? {
            return Continue(Some(found));
        }
    }
    Continue(None)
}

/// The first of some members that can be taken back only with one other of them, and then undoes the change
/// where that other alone does not.
fn curing_with_companion(
    search: &TestSearch,
    subsets: &Subsets,
    members: &[usize],
) -> Progress<Option<GuiltySubset>> {
    // Taking two members back from a set of two leaves the empty subset, which says nothing new.
    if !(3..=MOST_COMPANIONS).contains(&subsets.all().len()) {
        return Continue(None);
    }
    for &companion in members {
        let with_member = subsets.without(&[companion]);
        if shows_change(search, subsets, with_member)? != Some(true) {
            continue;
        }
        for &member in members.iter().filter(|&&member| member != companion) {
            // If the change was seen to stay without the member alone, there is another cause.
            if shows_change(search, subsets, subsets.without(&[member]))?.is_some() {
                continue;
            }
            let rest = subsets.without(&[member, companion]);
            if shows_change(search, subsets, rest)? != Some(false) {
                continue;
            }
            let mut answer = step_to(search, rest, with_member)?;
            if answer.verdict.blames() {
                answer.taken_back = Some(TakenBack::Cures);
                return Continue(Some(GuiltySubset {
                    companion: Some(companion),
                    ..GuiltySubset::curing(vec![member], answer)
                }));
            }
        }
    }
    Continue(None)
}

/// Blames some members if taking them back from the whole set undoes the change.
fn curing(
    search: &TestSearch,
    subsets: &Subsets,
    members: Vec<usize>,
) -> Progress<Option<GuiltySubset>> {
    let rest = subsets.without(&members);
    if shows_change(search, subsets, rest)? != Some(false) {
        return Continue(None);
    }
    let mut answer = step_to(search, rest, subsets.ends().1)?;
    answer.taken_back = Some(TakenBack::Cures);
    let found = GuiltySubset::curing(members, answer);
    Continue(found.answer.verdict.blames().then_some(found))
}

/// A smallest subset of `among` that shows the change. Members that are likelier to be guilty come first.
pub fn smallest_subset(
    search: &TestSearch,
    subsets: &Subsets,
    among: &[usize],
) -> Progress<GuiltySubset> {
    let (empty, whole) = subsets.ends();
    let mut kept = BTreeSet::new();
    let mut found = Answer {
        confidence: Some(1.0),
        ..Answer::new(Verdict::Culprit, empty, whole)
    };
    // The kept members and the first `limit` of `among` are known to show the change together.
    let mut limit = among.len();
    while limit > 0 {
        let chain = (0..=limit)
            .map(|count| subsets.first_of(among, count, &kept))
            .collect_vec();
        let step = changes(search, &Line::chain(chain.clone()))?.remove(0);
        // Where the kept members cannot be tested without the earlier ones, none of those can be ruled out.
        if !kept.is_empty() && step.notes == [Note::EndUntestable(chain[0])] {
            found.verdict = Verdict::Range;
            kept.extend(&among[..limit]);
            break;
        }
        if !step.verdict.blames() {
            return Continue(GuiltySubset::sufficient(Vec::new(), step));
        }
        found.confidence = found
            .confidence
            .zip(step.confidence)
            .map(|(earlier, latest)| earlier * latest);
        let positions = chain[1..]
            .iter()
            .positions(|prefix| step.suspects.contains(prefix))
            .collect_vec();
        let suspects = positions
            .iter()
            .map(|&position| among[position])
            .collect_vec();
        if let Some(member) = sufficient_member(search, subsets, &kept, &suspects, step.after)? {
            kept.insert(member);
            break;
        }
        if suspects.len() > 1 {
            found.verdict = Verdict::Range;
        }
        limit = positions[0];
        kept.extend(suspects);
        if has_changed(search, empty, subsets.of(kept.clone()), step.after)? == Some(true) {
            break;
        }
    }
    found.after = subsets.of(kept.clone());
    found.suspects = vec![found.after];
    Continue(GuiltySubset::sufficient(kept.into_iter().collect(), found))
}

/// A suspect that, with the kept members alone, behaves as `changed` does.
fn sufficient_member(
    search: &TestSearch,
    subsets: &Subsets,
    kept: &BTreeSet<usize>,
    suspects: &[usize],
    changed: Candidate,
) -> Progress<Option<usize>> {
    if suspects.len() > MOST_TRIED_ALONE {
        return Continue(None);
    }
    for &member in suspects {
        let tried = subsets.of(kept.iter().copied().chain([member]));
        if has_changed(search, subsets.ends().0, tried, changed)? == Some(true) {
            return Continue(Some(member));
        }
    }
    Continue(None)
}
