//! When a metric has moved enough between nights to be news.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::stats::{median, spread};
use crate::model::{Attempt, Change, Outcome, RESOURCES, Shift, digest};

/// A measured metric needs this many nights before its noise is known.
const NIGHTS_OF_NOISE: usize = 3;
/// A metric's present level is the median of at most this many nights.
const NIGHTS_OF_LEVEL: usize = 10;
/// A kernel's resource is news once it moves by more than this share.
const RESOURCE_SHARE: f64 = 0.1;

/// Whether a metric can be news. Some cannot, since they move with every change of the code, or with the
/// machine's load.
fn is_watched(metric: &str) -> bool {
    !["build_seconds", "max_rss", "code_size", "sgprs"].contains(&metric)
}

/// The values of each watched metric that is measured, from the attempts that passed.
pub(super) fn measured_values(attempts: &[&Attempt]) -> BTreeMap<String, Vec<f64>> {
    let mut values = BTreeMap::<String, Vec<f64>>::new();
    let passes = attempts
        .iter()
        .filter(|attempt| attempt.outcome == Outcome::Pass);
    for (name, measure) in passes.flat_map(|attempt| attempt.metrics(None)) {
        if is_watched(name) && !RESOURCES.contains(&name) {
            values.entry(name.into()).or_default().push(measure.value);
        }
    }
    values
}

/// For each resource that moved, the kernel that got worst, or if none got worse, the one that got best.
pub(super) fn resource_shifts(last_night: &Attempt, tonight: &Attempt) -> Vec<Shift> {
    let mut news = Vec::new();
    for resource in RESOURCES.into_iter().filter(|name| is_watched(name)) {
        let mut shifts = tonight.kernel_shifts_since(last_night, resource, None);
        shifts.retain(|shift| (shift.after - shift.before).abs() > RESOURCE_SHARE * shift.before);
        let worsened = shifts.first().filter(|worst| worst.worsening() > 0.0);
        news.extend(worsened.or(shifts.last()).cloned());
    }
    news
}

/// Tonight's level against that of the nights since the last shift, if it is beyond their noise.
/// `nights` has one value for each night, oldest first.
pub(super) fn measured_shift(metric: &str, nights: &[f64], tonight: &[f64]) -> Option<Shift> {
    if nights.len() < NIGHTS_OF_NOISE {
        return None;
    }
    let last = *nights.last()?;
    // Differences between neighbours give the noise, so that an earlier shift does not inflate it.
    let differences: Vec<f64> = nights
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).abs())
        .collect();
    let noise = f64::max(1.05 * median(&differences), spread(tonight));
    let least_change = match metric {
        "seconds" => f64::max(0.25 * last, 0.2),
        _ => 0.05 * last.abs(),
    };
    let limit = f64::max(4.0 * noise, least_change);
    let at_present_level: Vec<f64> = nights
        .iter()
        .rev()
        .copied()
        .take_while(|night| (night - last).abs() <= limit)
        .take(NIGHTS_OF_LEVEL)
        .collect();
    let before = median(&at_present_level);
    let after = median(tonight);
    let has_moved = (after - before).abs() > limit && (after - last).abs() > limit / 2.0;
    has_moved.then(|| Shift {
        name: metric.to_string(),
        before,
        after,
        kernel: None,
    })
}

/// Tests of one program share its kernels, so each change of a kernel is kept for the first of them only.
pub(super) fn drop_repeated_kernel_changes(changes: &mut Vec<Change>) {
    let mut told = BTreeSet::new();
    changes.retain(|change| match &change.metric {
        Some(shift) if shift.kernel.is_some() => {
            let place = (&change.rocm, &change.arch, &change.variant, &change.axes);
            told.insert(digest(&(shift, place)))
        }
        _ => true,
    });
}
