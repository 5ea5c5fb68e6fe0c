//! Which of a test's attempts in one series tell how it stands now.

use std::collections::BTreeSet;

use super::cell::{Cell, circumstances, group_by};
use crate::model::{Attempt, Axis, Outcome};

/// Leaves out the probes of a bisection that say nothing of the present, since they are of old commits.
/// If that would leave nothing, all are kept. The attempts are in time order.
pub fn without_probes<'a>(attempts: &[&'a Attempt]) -> Vec<&'a Attempt> {
    let last_usual = attempts
        .iter()
        .copied()
        .rfind(|attempt| !attempt.run.is_bisection());
    let present = last_usual.map(|last| Present::of(last, attempts));
    let is_current = |attempt: &&Attempt| match &present {
        _ if !attempt.run.is_bisection() => true,
        Some(present) => present.is_updated_by(attempt),
        None => is_at_new_end(attempt),
    };
    let current: Vec<&Attempt> = attempts.iter().copied().filter(is_current).collect();
    if current.is_empty() {
        return attempts.to_vec();
    }
    current
}

/// Whether a probe has each repository that its bisection searched at the newer end.
fn is_at_new_end(probe: &Attempt) -> bool {
    let mut spans = probe.run.ends.iter();
    spans.all(|(axis, span)| probe.configuration.commit_of(axis) == Some(&span.new))
}

/// How things stood at the latest attempt that was no probe.
struct Present<'a> {
    last_usual: &'a Attempt,
    /// Each bisection that probed one of that attempt's commits, with the axis of that commit.
    visits: BTreeSet<(&'a Option<String>, &'a Axis)>,
}

impl<'a> Present<'a> {
    fn of(last_usual: &'a Attempt, attempts: &[&'a Attempt]) -> Self {
        let mut visits = BTreeSet::new();
        for probe in attempts {
            for axis in probe.run.ends.keys() {
                if probe.configuration.commit_of(axis) == last_usual.configuration.commit_of(axis) {
                    visits.insert((&probe.run.owner, axis));
                }
            }
        }
        Self { last_usual, visits }
    }

    /// Whether a probe was made later, with every repository at the same commit or at one that is known
    /// to be no older. A bisection's new end is known to be, if its range holds the present commit.
    fn is_updated_by(&self, probe: &Attempt) -> bool {
        let present = &self.last_usual.configuration;
        let is_no_older = |axis: Axis| {
            let axis = &axis;
            let commit = probe.configuration.commit_of(axis);
            let holds_present = |old_end: &str| {
                present.commit_of(axis) == Some(old_end)
                    || self.visits.contains(&(&probe.run.owner, axis))
            };
            match probe.run.ends.get(axis) {
                Some(span) if holds_present(&span.old) => commit == Some(&span.new),
                _ => commit == present.commit_of(axis),
            }
        };
        probe.time >= self.last_usual.time && probe.configuration.commit_axes().all(is_no_older)
    }
}

/// How a test stands after these attempts, which are in time order. If its latest run gave only errors,
/// what it did before is no longer known to hold.
pub fn newest<'a>(attempts: &[&'a Attempt]) -> Option<Cell<'a>> {
    let last_start = attempts.last()?.run.started;
    let backwards = attempts.iter().rev().copied();
    let last_run = Cell::of(backwards.take_while(|attempt| attempt.run.started == last_start))?;
    if last_run.representative.outcome == Outcome::Error {
        return Some(last_run);
    }
    Cell::latest(attempts)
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
