//! What a bisection makes of the kernels in its builds: which of them changed, and which one a search
//! for a resource follows. That is the one that is worst off, unless only another has changed or another
//! has overtaken it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::ledger::Stage;
use super::rules::Rules;
use crate::codeobj::short_name;
use crate::model::text::some_of;
use crate::model::{Attempt, Error, Goal, Result, Shift, Verdict};
use crate::search::{Answer, Candidate};

/// The kernels whose resource moved in the hunted direction between two candidates, the furthest first.
pub fn moved_kernels(
    stage: &Stage,
    rules: &Rules,
    test: &str,
    (before, after): (Candidate, Candidate),
) -> Vec<Shift> {
    let Goal::Metric {
        name,
        threshold,
        kernel,
    } = &rules.goal
    else {
        return Vec::new();
    };
    let evidence = stage.evidence(test);
    let Some((before, after)) = evidence
        .representative(before)
        .zip(evidence.representative(after))
    else {
        return Vec::new();
    };
    let mut shifts = after.kernel_shifts_since(before, name, kernel.as_deref());
    let direction = if rules.find_fix { -1.0 } else { 1.0 };
    shifts.retain(|shift| {
        let step = direction * shift.worsening();
        step > 0.0 && threshold.is_none_or(|threshold| step >= threshold.amount(shift.before))
    });
    shifts.sort_by(|a, b| b.worsening().abs().total_cmp(&a.worsening().abs()));
    shifts
}

/// The name of the kernel that is worst off at a candidate.
pub fn worst_kernel(
    stage: &Stage,
    rules: &Rules,
    test: &str,
    candidate: Candidate,
) -> Option<String> {
    let attempt = stage.evidence(test).representative(candidate)?;
    let worst = attempt.worst_kernel(rules.goal.metric()?, stage.kernel_of(test, rules))?;
    Some(worst.stable_name().into_owned())
}

/// By test, the kernel to follow from now on, where the worst kernel does not explain the test's answers.
pub fn kernels_to_follow(
    stage: &Stage,
    rules: &Rules,
    answers_by_test: &[&[Answer]],
) -> HashMap<String, String> {
    let mut kernels = HashMap::new();
    for (test, answers) in stage.sought.tests.iter().zip(answers_by_test) {
        let kernel = answers
            .iter()
            .find_map(|answer| kernel_to_follow(stage, rules, test, answer));
        if let Some(kernel) = kernel
            && !stage.sought.kernels.contains_key(test)
        {
            kernels.insert(test.clone(), kernel);
        }
    }
    kernels
}

/// The kernel that moved furthest, where the worst kernel did not change or is not the same on both sides.
fn kernel_to_follow(stage: &Stage, rules: &Rules, test: &str, answer: &Answer) -> Option<String> {
    let moved = |sides| {
        moved_kernels(stage, rules, test, sides)
            .into_iter()
            .filter_map(|shift| shift.kernel)
    };
    if answer.verdict == Verdict::NoChange {
        return moved(stage.ends).next();
    }
    let worst = |candidate| worst_kernel(stage, rules, test, candidate);
    if !answer.verdict.blames() || worst(answer.before) == worst(answer.after) {
        return None;
    }
    let moved_between_ends: HashSet<String> = moved(stage.ends).collect();
    moved((answer.before, answer.after)).find(|kernel| moved_between_ends.contains(kernel))
}

/// Refuses a search for a resource if the builds have kernels and `--kernel` matches none of them.
pub fn check_kernels(stage: &Stage, rules: &Rules) -> Result<()> {
    let Some(glob) = rules.goal.kernel() else {
        return Ok(());
    };
    let attempts = stage
        .all_evidence()
        .flat_map(|evidence| evidence.attempts().values().flatten());
    let functions = attempts
        .filter_map(|attempt| attempt.kernels.as_deref())
        .flatten();
    let kernels = functions.filter(|kernel| !kernel.helper).collect_vec();
    if !rules.goal.is_resource()
        || kernels.is_empty()
        || kernels.iter().any(|kernel| kernel.is_named(glob))
    {
        return Ok(());
    }
    let names = kernels
        .iter()
        .map(|kernel| kernel.name.as_str())
        .sorted()
        .dedup()
        .collect_vec();
    let listed = some_of(names.iter().map(|name| short_name(name, 80)), 12);
    Err(Error::input(format!("no kernel matches `{glob}`"))
        .detail(format!("kernels: {listed}"))
        .suggest(glob, names))
}

/// The names of the kernels whose machine code differs. `None` unless both sides have code to compare.
pub fn changed_kernels(before: &[Attempt], after: &[Attempt]) -> Option<Vec<String>> {
    let code_by_name = |attempts: &[Attempt]| {
        let mut by_name = BTreeMap::<String, BTreeSet<String>>::new();
        let kernels = attempts
            .iter()
            .find_map(|attempt| attempt.kernels.as_ref())?;
        for kernel in kernels.iter() {
            by_name
                .entry(kernel.name.clone())
                .or_default()
                .insert(kernel.code.clone());
        }
        Some(by_name)
    };
    let before = code_by_name(before)?;
    let after = code_by_name(after)?;
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    Some(
        names
            .into_iter()
            .filter(|name| before.get(*name) != after.get(*name))
            .cloned()
            .collect(),
    )
}
