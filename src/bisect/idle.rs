//! Finds idle passes. A pass is *idle* if its run launched no kernel, although the good end's does. Such a test has
//! only been turned off, so its candidate is untestable.
//!
//! Recording launches slows a run and may hide a race. So the runs of a search are not recorded, and a candidate
//! gets one further run that is.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::lab::{Lab, MadeBy};
use super::ledger::{Answers, Ledger, Stage, Standing};
use super::orders::may_be_incremental;
use crate::evaluate::{Order, Wanted};
use crate::model::{Attempt, Configuration, Outcome, Platform, Result, is_nvidia};
use crate::search::Candidate;

/// A candidate at which a test has only passed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pass {
    /// The test's position among those of the stage.
    pub position: usize,
    pub candidate: Candidate,
}

/// How a look at some passes ended.
pub enum Idleness {
    /// These are the idle ones.
    Known(Vec<Pass>),
    OutOfBudget,
}

/// Whether an attempt ran on a GPU or on the emulator, under a runtime that logs its launches.
fn has_used_runtime(attempt: &Attempt) -> bool {
    let configuration = &attempt.configuration;
    !attempt.conditions.libraries.is_empty()
        && configuration.platform != Platform::Host
        && !is_nvidia(configuration.arch_name())
}

/// The passes that must be checked for being idle, which are those on which a settled answer rests.
/// Once a test has had an idle pass, all of its passes are checked, since its search would
/// otherwise meet the others one answer at a time.
pub fn passes_in_question<T: Answers>(
    ledger: &Ledger,
    stage: &Stage,
    standings: &[Standing<T>],
) -> Vec<Pass> {
    let rules = &ledger.rules;
    let mut passes = Vec::new();
    if !rules.tests_answers() || rules.goal.is_resource() {
        return passes;
    }
    for (position, standing) in standings.iter().enumerate() {
        let evidence = stage.evidence(&stage.sought.tests[position]);
        if !evidence.attempts().values().flatten().any(has_used_runtime) {
            continue;
        }
        let mut candidates = Vec::new();
        if evidence.has_idle_candidate() {
            candidates.extend(evidence.attempts().keys());
        } else if let Standing::Settled(ruling) = standing {
            let answers = ruling.found().answers();
            for answer in answers.filter(|answer| answer.verdict.blames()) {
                let (good, _) = rules.good_and_bad(answer.before, answer.after);
                candidates.push(good);
                candidates.extend(answer.witnesses.iter().map(|witness| witness.candidate));
            }
        }
        for candidate in candidates.into_iter().unique() {
            let attempts = evidence.at(candidate);
            let has_only_passed = attempts.iter().any(|it| it.outcome == Outcome::Pass)
                && !attempts.iter().any(|it| it.outcome.is_failure());
            let is_good_end = stage.dimension.configuration(candidate) == stage.sought.good_end;
            if has_only_passed && !is_good_end {
                passes.push(Pass {
                    position,
                    candidate,
                });
            }
        }
    }
    passes
}

/// Looks at each pass with a recorded run. The good end gets one too if a pass has launched nothing.
pub fn find_idle(
    lab: &mut dyn Lab,
    ledger: &Ledger,
    stage: &Stage,
    mut passes: Vec<Pass>,
) -> Result<Idleness> {
    let look = |pass: &Pass, candidate: Candidate, configuration: Configuration| {
        let test = stage.sought.tests[pass.position].clone();
        Look {
            may_be_incremental: !ledger.is_distrusted(&test)
                && may_be_incremental(&ledger.rules, stage.dimension, stage.ends.0, candidate),
            test,
            configuration,
        }
    };
    let at_candidate = |pass: &Pass| {
        let configuration = stage.dimension.configuration(pass.candidate);
        look(pass, pass.candidate, configuration)
    };
    let Some(runs) = recorded_runs(lab, passes.iter().map(at_candidate).collect())? else {
        return Ok(Idleness::OutOfBudget);
    };
    let mut runs = runs.into_iter();
    passes.retain(|_| {
        let run = runs.next().flatten();
        run.is_some_and(|run| run.outcome == Outcome::Pass && !has_launched(&run))
    });

    let (good_end, _) = ledger.rules.good_and_bad(stage.ends.0, stage.ends.1);
    let at_good_end = |pass: &Pass| look(pass, good_end, stage.sought.good_end.clone());
    let Some(runs) = recorded_runs(lab, passes.iter().map(at_good_end).collect())? else {
        return Ok(Idleness::OutOfBudget);
    };
    let mut runs = runs.into_iter();
    passes.retain(|_| runs.next().flatten().is_some_and(|run| has_launched(&run)));
    Ok(Idleness::Known(passes))
}

fn has_launched(run: &Attempt) -> bool {
    let launches = run.conditions.launches.as_ref();
    launches.is_some_and(|launches| !launches.kernels.is_empty())
}

/// A test whose launches are to be seen in one configuration.
struct Look {
    test: String,
    configuration: Configuration,
    may_be_incremental: bool,
}

/// For each look, this bisection's recorded run. Those that it lacks are made in one round. `None` if the budget
/// does not allow that.
fn recorded_runs(lab: &mut dyn Lab, looks: Vec<Look>) -> Result<Option<Vec<Option<Attempt>>>> {
    let key_of = |test: &str, configuration: &Configuration| {
        (test.to_string(), configuration.on_any_platform())
    };
    let mut runs = HashMap::new();
    for test in looks.iter().map(|look| &look.test).unique() {
        for run in lab.stored(test, MadeBy::ThisBisection)? {
            if run.configuration.run_rules.records_launches {
                runs.insert(key_of(test, &run.configuration), run);
            }
        }
    }
    let wanted = |look: &Look| key_of(&look.test, &look.configuration.recording_launches());

    let mut missing = IndexMap::<&Configuration, Vec<&Look>>::new();
    for look in looks.iter().unique_by(|look| wanted(look)) {
        if !runs.contains_key(&wanted(look)) {
            missing.entry(&look.configuration).or_default().push(look);
        }
    }
    if !missing.is_empty() {
        let is_built = |look: &&Look| lab.is_built(&look.configuration, Some(&look.test));
        let budget = lab.budget_left();
        let needs_build = !missing.values().flatten().all(is_built);
        if !budget.allows_runs() || (needs_build && !budget.allows_a_build()) {
            return Ok(None);
        }
        let orders = missing.iter().map(|(at, looks)| order(at, looks));
        for evaluation in lab.evaluate(orders.collect())? {
            let run = evaluation.attempt;
            runs.insert(key_of(&run.test, &run.configuration), run);
        }
    }
    let run_of = |look| runs.get(&wanted(look)).cloned();
    Ok(Some(looks.iter().map(run_of).collect()))
}

fn order(configuration: &Configuration, looks: &[&Look]) -> Order {
    let tests = looks.iter().map(|look| (look.test.clone(), 1)).collect();
    Order {
        isolates_runs: true,
        may_be_incremental: looks.iter().all(|look| look.may_be_incremental),
        ..Order::new(configuration.recording_launches(), Wanted::Named(tests))
    }
}
