//! A stage's table of evidence: one row for each candidate that was probed.

use itertools::Itertools;

use super::ledger::Stage;
use super::rules::Rules;
use crate::model::stats::median;
use crate::model::{ProbeRow, Transition, is_alike};
use crate::search::{Candidate, Trust, is_untestable};

/// The median of the hunted metric at a candidate.
pub fn metric_at(stage: &Stage, rules: &Rules, test: &str, candidate: Candidate) -> Option<f64> {
    let name = rules.goal.metric()?;
    let attempts = stage.evidence(test).at(candidate).iter();
    let measures =
        attempts.filter_map(|attempt| attempt.measure(name, stage.kernel_of(test, rules)));
    let values = measures.map(|measure| measure.value).collect_vec();
    (!values.is_empty()).then(|| median(&values))
}

/// All that a test showed at a candidate, under the name that the stage's dimension gives it.
pub fn row(stage: &Stage, rules: &Rules, test: &str, candidate: Candidate) -> Option<ProbeRow> {
    let evidence = stage.evidence(test);
    let trials = evidence.trials().get(&candidate)?;
    let attempt = evidence.representative(candidate);
    // A candidate that was marked by hand has a trial and no attempt.
    let marked = trials.last().map(|trial| (trial.outcome, &trial.failure));
    let (outcome, failure) = attempt
        .map(|attempt| (attempt.outcome, &attempt.failure))
        .or(marked)?;
    Some(ProbeRow {
        test: test.to_string(),
        candidate: stage.dimension.describe(candidate),
        subject: None,
        position: 0.0,
        outcome,
        runs: trials.len() as u32,
        failures: trials
            .iter()
            .filter(|trial| trial.outcome.is_failure())
            .count() as u32,
        reused: trials
            .iter()
            .filter(|trial| trial.trust == Trust::Reused)
            .count() as u32,
        untestable: is_untestable(&stage.search(test, rules, evidence.trials()), candidate),
        signature: failure.as_ref().map(|failure| failure.signature.clone()),
        value: metric_at(stage, rules, test, candidate),
        attempt: attempt.map(|attempt| attempt.id),
    })
}

/// A row for each candidate that a test was probed at, in the order of their numbers.
pub fn rows_of_stage(stage: &Stage, rules: &Rules, test: &str) -> Vec<ProbeRow> {
    let candidates = stage.evidence(test).trials().keys();
    candidates
        .filter_map(|&candidate| row(stage, rules, test, candidate))
        .collect()
}

/// Whether two signatures are of one failure, or are both missing.
pub fn are_alike(first: Option<&str>, second: Option<&str>) -> bool {
    is_alike(first.unwrap_or(""), second.unwrap_or(""))
}

/// Each change of outcome or of signature among the rows that say something.
pub fn transitions(rows: &[ProbeRow]) -> Vec<Transition> {
    let mut transitions = Vec::new();
    for (before, after) in rows
        .iter()
        .filter(|row| row.outcome.is_real())
        .tuple_windows()
    {
        if before.outcome != after.outcome
            || !are_alike(before.signature.as_deref(), after.signature.as_deref())
        {
            transitions.push(Transition {
                at: after.candidate.clone(),
                after: before.candidate.clone(),
                from: before.outcome,
                to: after.outcome,
                signature: after.signature.clone(),
            });
        }
    }
    transitions
}
