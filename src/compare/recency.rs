//! Which of a test's attempts in one series tell of the followed branch, and in what order.

use super::cell::{Cell, circumstances, group_by};
use crate::model::{Attempt, OnBranch};

/// Whether an attempt tested the followed branch. One that has no place on a branch, as that of an import
/// or of a project without git, is taken to have done so unless it shows otherwise.
pub fn is_of_followed_branch(attempt: &Attempt) -> bool {
    match attempt.conditions.branch_place {
        Some(place) => place.on_branch != OnBranch::Off,
        None => !attempt.configuration.dirty && !is_probe_of_the_past(attempt),
    }
}

/// Whether a bisection made it at another commit than its new end, in any repository that it searched.
pub fn is_probe_of_the_past(attempt: &Attempt) -> bool {
    let mut spans = attempt.run.ends.iter();
    spans.any(|(axis, span)| attempt.configuration.commit_of(axis) != Some(&span.new))
}

/// Of attempts in time order, those of the followed branch: by their commits, and at one commit by time.
/// Where there is none, the others stand in for them.
pub fn along_the_branch<'a>(attempts: &[&'a Attempt]) -> Vec<&'a Attempt> {
    let mut chosen = attempts.to_vec();
    if chosen.iter().any(|attempt| is_of_followed_branch(attempt)) {
        chosen.retain(|attempt| is_of_followed_branch(attempt));
    } else if !chosen.iter().all(|attempt| is_probe_of_the_past(attempt)) {
        chosen.retain(|attempt| !is_probe_of_the_past(attempt));
    }
    // An attempt that has no place on the branch is dated by when it ran. But it comes no later than the commit
    // of the next attempt that tested the tip.
    let mut next_tip = i64::MAX;
    let mut dated = Vec::new();
    for attempt in chosen.into_iter().rev() {
        let landed = match attempt.conditions.branch_place {
            Some(place) => {
                if place.on_branch == OnBranch::Tip {
                    next_tip = place.landed;
                }
                place.landed
            }
            None => attempt.time.as_millisecond().min(next_tip),
        };
        dated.push((landed, attempt));
    }
    dated.reverse();
    dated.sort_by_key(|(landed, _)| *landed);
    dated.into_iter().map(|(_, attempt)| attempt).collect()
}

/// One cell for each run in each configuration, oldest first.
pub(super) fn cells_by_run<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<Cell<'a>> {
    let groups = group_by(attempts, |attempt| {
        (attempt.run.started, circumstances(attempt))
    });
    let mut cells: Vec<Cell> = groups.into_values().filter_map(Cell::of).collect();
    cells.sort_by_key(|cell| (cell.representative.time, cell.representative.id));
    cells
}
