//! Joins the findings of several tests that can be told as one.

use itertools::Itertools;

use super::table::are_alike;
use crate::model::{Boundary, Conclusion, Finding};

/// Tests beyond this many in one finding are listed without their evidence.
const MOST_DETAILED: usize = 20;

/// Joins the findings that name the same place for the same reason, and keeps their order.
pub fn grouped(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups: Vec<Finding> = Vec::new();
    for finding in findings {
        match groups
            .iter_mut()
            .find(|group| is_same_story(group, &finding))
        {
            Some(group) => join(group, finding),
            None => groups.push(finding),
        }
    }
    groups
}

fn is_same_story(a: &Finding, b: &Finding) -> bool {
    let is_same_place =
        a.axis == b.axis && a.held == b.held && a.blame == b.blame && a.suspects() == b.suspects();
    let has_same_reason = match (&a.conclusion, &b.conclusion) {
        (Conclusion::Blames(first), Conclusion::Blames(second)) => {
            let is_same_failure =
                a.metric.is_none() && are_alike(a.signature.as_deref(), b.signature.as_deref());
            is_same_failure && a.platform == b.platform && is_same_boundary(first, second)
        }
        (Conclusion::Inconclusive { .. }, Conclusion::Inconclusive { .. }) => a.notes == b.notes,
        _ => a.verdict() == b.verdict(),
    };
    is_same_place && has_same_reason && a.kind == b.kind
}

fn is_same_boundary(a: &Boundary, b: &Boundary) -> bool {
    a.after == b.after
        && a.side == b.side
        && a.later_step == b.later_step
        && a.without == b.without
        && a.proof.verdict() == b.proof.verdict()
        && a.proof.taken_back() == b.proof.taken_back()
}

fn join(group: &mut Finding, finding: Finding) {
    group.tests.extend(finding.tests);
    group.confirmed &= finding.confirmed;
    if group.tests.len() <= MOST_DETAILED {
        group.probes.extend(finding.probes);
        group.notes = group
            .notes
            .drain(..)
            .chain(finding.notes)
            .unique()
            .collect();
    }
    let (Some(joined), Conclusion::Blames(added)) = (group.boundary_mut(), finding.conclusion)
    else {
        return;
    };
    joined.proof = joined.proof.shared_with(added.proof);
    if let (Some(all), Some(more)) = (&mut joined.changed_kernels, added.changed_kernels) {
        *all = all.drain(..).chain(more).sorted().dedup().collect();
    }
}
