//! What the driver, the firmware and the node have to do with an answer.
//!
//! On one machine, both sides of a culprit are run anew before it is blamed. Behind a queue or a launcher they may
//! have gone to different machines, and then those may be what differs.

use std::collections::{BTreeSet, HashSet};

use super::lab::{Lab, MadeBy};
use super::ledger::Stage;
use super::prober::Prober;
use crate::compare::machines::{MachinePart, MachineSplit, machine_splits};
use crate::model::text::some_of;
use crate::model::{Attempt, Outcome, Result};
use crate::search::Answer;

/// Where all stored results show a test to change with the machine, among the configurations that a stage probed.
pub fn splits_at_probes(lab: &dyn Lab, stage: &Stage) -> Result<Vec<MachineSplit>> {
    let mut splits = Vec::new();
    for test in &stage.sought.tests {
        let probes = stage.evidence(test).attempts().values().flatten();
        let probed: HashSet<_> = probes.map(|probe| &probe.configuration).collect();
        let mut stored = lab.stored(test, MadeBy::Anyone)?;
        stored.retain(|attempt| probed.contains(&attempt.configuration));
        splits.extend(machine_splits(&stored));
    }
    Ok(splits)
}

/// Says how the machines of an answer's two sides differ in a stage of one test, if that could be the whole
/// difference. A resource is read from the build, so no machine can change it.
pub fn unlike_machines_at(
    prober: &Prober,
    stage: &Stage,
    answer: &Answer,
) -> Result<Option<String>> {
    if prober.rules().goal.is_resource() {
        return Ok(None);
    }
    let evidence = stage.evidence(&stage.sought.tests[0]);
    let (good, bad) = prober.rules().good_and_bad(answer.before, answer.after);
    let splits = splits_at_probes(&*prober.lab, stage)?;
    Ok(unlike_machines(
        evidence.at(good),
        evidence.at(bad),
        &Vec::from_iter(&splits),
    ))
}

/// Says how the machines of a culprit's two sides differ, if that could be the whole difference. Nodes alone
/// count only where the test is known to fail on those of the bad side.
pub fn unlike_machines(
    good: &[Attempt],
    bad: &[Attempt],
    splits: &[&MachineSplit],
) -> Option<String> {
    if bad
        .iter()
        .any(|attempt| attempt.outcome == Outcome::BuildFail)
    {
        return None;
    }
    // The failures of the bad side show the change. Where a metric is hunted there are none, and its
    // passes do.
    let has_failed = bad.iter().any(|attempt| attempt.outcome.is_failure());
    let values = |part: MachinePart, attempts: &[Attempt], must_fail: bool| {
        let runs = attempts.iter().filter(|attempt| attempt.outcome.is_real());
        let telling = runs.filter(|attempt| attempt.outcome.is_failure() == must_fail);
        let values: Option<BTreeSet<String>> =
            telling.map(|attempt| part.of(attempt).cloned()).collect();
        values.filter(|values| !values.is_empty())
    };
    MachinePart::ALL.into_iter().find_map(|part| {
        let of_good = values(part, good, false)?;
        let of_bad = values(part, bad, has_failed)?;
        let is_known = |split: &&MachineSplit| split.part == part && of_bad.is_subset(&split.fails);
        let may_matter = part != MachinePart::Node || splits.iter().any(is_known);
        (may_matter && of_good.is_disjoint(&of_bad)).then(|| {
            format!(
                "the good side ran with the {part} {} and the bad side with {}, which may be what differs, \
                 so nothing is blamed; send the jobs to nodes of one kind, and start again",
                some_of(&of_good, 3),
                some_of(&of_bad, 3)
            )
        })
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::bisect::fake::attempt;
    use crate::model::Configuration;

    fn run(outcome: Outcome, node: &str, driver: &str) -> Attempt {
        let mut run = attempt(&Configuration::default(), "t", outcome);
        let conditions = Arc::make_mut(&mut run.conditions);
        conditions.host = Some(node.into());
        conditions.driver = Some(driver.into());
        run
    }

    #[test]
    fn sides_that_never_shared_a_driver_or_a_sick_node_blame_nothing() {
        let good = [run(Outcome::Pass, "a", "6.8")];
        let unlike = |bad: &[Attempt], splits: &[&MachineSplit]| {
            unlike_machines(&good, bad, splits).is_some()
        };
        let upgraded = run(Outcome::Fail, "b", "6.10");
        let on_b = run(Outcome::Fail, "b", "6.8");
        assert!(unlike(std::slice::from_ref(&upgraded), &[]));
        assert!(!unlike(&[upgraded, on_b.clone()], &[]));

        let history = [vec![good[0].clone(); 3], vec![on_b.clone(); 3]].concat();
        let sick_node = &machine_splits(&history)[0];
        assert!(unlike(std::slice::from_ref(&on_b), &[sick_node]));
        assert!(!unlike(
            &[on_b, run(Outcome::Fail, "c", "6.8")],
            &[sick_node]
        ));
    }
}
