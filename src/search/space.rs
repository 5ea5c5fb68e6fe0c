//! The search between two ends that differ on any number of axes.
//!
//! A corner is a candidate that has some axes at their new end and the rest at their old end. Corners
//! tell which axes carry the change, and only those are then searched.

use std::collections::BTreeSet;
use std::ops::ControlFlow::Continue;
use std::rc::Rc;

use super::answer::{Answer, Note, Share};
use super::causes::live_causes;
use super::change::{changes, has_changed};
use super::coarse::coarse_then_fine;
use super::first_build::{changes_without, is_stopped_by_build_of};
use super::line::{Candidate, Line};
use super::route::{Route, changes_along};
use super::taken_back::{History, cleanly_taken_back};
use super::test_search::{Progress, TestSearch};
use crate::model::{TakenBack, Verdict};

/// The candidates between two ends. An axis is known by its position, from 0.
pub trait Space {
    /// How many axes differ between the ends.
    fn axis_count(&self) -> usize;

    /// The candidate that has just these axes at their new end.
    fn corner(&self, moved: &[usize]) -> Candidate;

    /// The candidates that differ from `through` on one axis alone.
    fn route(&self, axis: usize, through: Candidate) -> Rc<Route>;

    /// `None` for an axis whose values are not commits.
    fn history(&self, axis: usize) -> Option<Box<dyn History + '_>>;

    /// A chain on which all histories move together, one commit at a time in the order of their dates.
    /// The other axes are at their new end.
    fn by_date(&self) -> Rc<Line>;

    /// The axis on which a candidate of that chain differs from the one before it.
    fn axis_moved_at(&self, candidate: Candidate) -> usize;
}

/// Every change between the ends. Never empty: an answer that blames nothing says why.
pub fn search_space(search: &TestSearch, space: &dyn Space) -> Progress<Vec<Answer>> {
    let (old, new) = search.ends;
    if space.axis_count() == 1 {
        return along(search, space, 0, old);
    }
    let at_ends = changes(search, &Line::chain(vec![old, new]))?;
    let histories: Vec<usize> = (0..space.axis_count())
        .filter(|&axis| space.history(axis).is_some())
        .collect();
    if let Some(&axis) = histories.first()
        && is_stopped_by_build_of(search, old, &at_ends[0])
    {
        // The new end builds, so a history that leads to it is sure to have a first commit that does.
        let route = space.route(axis, new);
        let answers = changes_without(search, old, &route.line, route.coarse.as_ref())?;
        return tested(search, space, axis, &route, answers);
    }
    if !at_ends[0].verdict.blames() {
        return Continue(at_ends);
    }
    let axis_by_axis = along_carriers(search, space)?;
    let is_exact = axis_by_axis
        .iter()
        .all(|answer| answer.verdict == Verdict::Culprit && answer.share.is_some());
    if is_exact || histories.len() < 2 {
        return Continue(axis_by_axis);
    }
    // Repositories may build only with each other's commits of the same time.
    let together = by_date(search, space)?;
    let is_better = |answer: &Answer| match answer.verdict {
        Verdict::Culprit => true,
        Verdict::Range => axis_by_axis.iter().all(|earlier| !earlier.verdict.blames()),
        _ => false,
    };
    Continue(if together.iter().all(is_better) {
        together
    } else {
        axis_by_axis
    })
}

/// The changes on one axis, with the others as they are at `through`.
fn along(
    search: &TestSearch,
    space: &dyn Space,
    axis: usize,
    through: Candidate,
) -> Progress<Vec<Answer>> {
    let route = space.route(axis, through);
    let answers = changes_along(search, &route)?;
    tested(search, space, axis, &route, answers)
}

/// The answers on a route, once each culprit has been taken back where the axis allows that.
fn tested(
    search: &TestSearch,
    space: &dyn Space,
    axis: usize,
    route: &Route,
    answers: Vec<Answer>,
) -> Progress<Vec<Answer>> {
    let mut causes = Vec::new();
    for answer in answers {
        match space.history(axis) {
            Some(history) => causes.extend(live_causes(search, &*history, &route.line, answer)?),
            None => causes.push(answer),
        }
    }
    causes.iter_mut().for_each(|answer| answer.axis = axis);
    Continue(causes)
}

/// Finds the axes that carry the change, and searches each of them.
fn along_carriers(search: &TestSearch, space: &dyn Space) -> Progress<Vec<Answer>> {
    let (old, new) = search.ends;
    let carriers = carriers(search, space)?;
    let untestable = carriers
        .untestable
        .iter()
        .copied()
        .map(Note::CornerUntestable);
    if carriers.axes.is_empty() {
        let mut unsure =
            Answer::new(Verdict::Inconclusive, old, new).noting(Note::CornersUntestable);
        unsure.notes.extend(untestable);
        return Continue(vec![unsure]);
    }
    let mut answers = Vec::new();
    for axis in carriers.axes {
        answers.extend(along(search, space, axis, carriers.through)?);
    }
    for answer in &mut answers {
        answer.share = carriers.share;
        answer.notes.extend(untestable.clone());
        // So far the cure was seen only at a corner. A finding speaks of the new end, so the culprit
        // is taken back there too.
        let end_of_route = space.route(answer.axis, carriers.through).line.new_end();
        if answer.taken_back == Some(TakenBack::Cures)
            && end_of_route != new
            && let Some(history) = space.history(answer.axis)
        {
            let result =
                cleanly_taken_back(search, &*history, answer.before, &answer.suspects, new)?;
            answer.taken_back = Some(result);
        }
    }
    Continue(answers)
}

/// The axes that carry a change.
struct Carriers {
    axes: Vec<usize>,
    /// `None` where untestable corners leave that open.
    share: Option<Share>,
    /// The corner at which the other axes are held while one is searched.
    through: Candidate,
    /// The corners that were tried and said nothing.
    untestable: BTreeSet<Candidate>,
}

/// Finds the axes of which each brings the change when it is moved alone. If there is none, finds
/// those without which the change does not come.
fn carriers(search: &TestSearch, space: &dyn Space) -> Progress<Carriers> {
    let (old, new) = search.ends;
    let mut untestable = BTreeSet::new();
    let mut shows_change = |moved: &[usize]| {
        let corner = space.corner(moved);
        let seen = has_changed(search, old, corner, new)?;
        if seen.is_none() {
            untestable.insert(corner);
        }
        Continue(seen)
    };
    let mut moved: Vec<usize> = (0..space.axis_count()).collect();

    let mut sufficient = Vec::new();
    for &axis in &moved {
        if shows_change(&[axis])? == Some(true) {
            sufficient.push(axis);
        }
    }
    if !sufficient.is_empty() {
        let share = if sufficient.len() == 1 {
            Share::Alone
        } else {
            Share::Either
        };
        return Continue(Carriers {
            axes: sufficient,
            share: Some(share),
            through: old,
            untestable,
        });
    }

    let mut necessary = Vec::new();
    for axis in 0..space.axis_count() {
        let others: Vec<usize> = moved
            .iter()
            .copied()
            .filter(|&other| other != axis)
            .collect();
        match shows_change(&others)? {
            Some(true) => moved = others,
            Some(false) => necessary.push(axis),
            None => {}
        }
    }
    Continue(Carriers {
        share: (necessary.len() > 1).then_some(Share::Together),
        axes: necessary,
        through: space.corner(&moved),
        untestable,
    })
}

/// The changes on the chain along which all histories move together.
fn by_date(search: &TestSearch, space: &dyn Space) -> Progress<Vec<Answer>> {
    let chain = space.by_date();
    let mut answers = Vec::new();
    for on_chain in changes(search, &chain)? {
        let Some(&first_suspect) = on_chain.suspects.first() else {
            answers.push(on_chain);
            continue;
        };
        let axis = space.axis_moved_at(first_suspect);
        let found = match on_chain.verdict {
            Verdict::Culprit => culprits_of_step(search, space, axis, &on_chain)?,
            _ => vec![on_chain],
        };
        answers.extend(
            found
                .into_iter()
                .map(|answer| Answer { axis, ..answer }.noting(Note::ByDate)),
        );
    }
    Continue(answers)
}

/// Looks inside one step of the chain by date, which may be a merge, and takes back what it finds.
fn culprits_of_step(
    search: &TestSearch,
    space: &dyn Space,
    axis: usize,
    step: &Answer,
) -> Progress<Vec<Answer>> {
    let line = &space.route(axis, step.after).line;
    let mut answers = vec![step.clone()];
    if line.node(step.before).is_some() {
        let sides = Line::chain(vec![step.before, step.after]);
        answers = coarse_then_fine(search, line, Some(&sides))?;
    }
    let (_, new) = search.ends;
    for answer in &mut answers {
        if let Some(history) = space.history(axis)
            && answer.verdict.blames()
            && search.policy.takes_back
        {
            let result =
                cleanly_taken_back(search, &*history, answer.before, &answer.suspects, new)?;
            answer.taken_back = Some(result);
        }
    }
    Continue(answers)
}
