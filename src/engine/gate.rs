//! `run --baseline`: holds each failure of a run against a commit, and reruns until it is clear whose it is.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::Engine;
use crate::compare::gate::{Gate, Ruling, is_trouble};
use crate::compare::group_by;
use crate::compare::steadiness::ATTEMPTS_TO_BELIEVE;
use crate::evaluate::{Order, Wanted};
use crate::model::text::{count, short};
use crate::model::{
    Attempt, BUILD_TEST, Change, Configuration, Happened, Outcome, Reference, Result, digest,
};
use crate::store::{Filter, Logs};

/// One test in one configuration, with its attempts on either side.
struct Case {
    test: String,
    /// The configuration as it was asked for.
    configuration: Configuration,
    here: Vec<Attempt>,
    baseline: Vec<Attempt>,
}

impl Case {
    fn ruling(&self) -> Ruling {
        Ruling::of(&self.here, &self.baseline)
    }
}

/// The same configuration at the baseline's commit.
fn at_baseline(configuration: &Configuration, commit: &str) -> Configuration {
    Configuration {
        commit: Some(commit.to_string()),
        dirty: false,
        ..configuration.clone()
    }
}

/// Has outputs compared with the baseline's, which are kept for as long as the install, the build's inputs
/// and the driver stay the same. A test that does not pass there need only agree with itself.
pub fn compare_with_baseline(engine: &Engine, configurations: &[Configuration], commit: &str) {
    if !engine.workspace.project.suite.has_comparisons() {
        return;
    }
    let machine = engine.workspace.dispatcher.local_conditions();
    let mut names = HashMap::new();
    for configuration in configurations {
        let baseline = at_baseline(configuration, commit);
        let key = engine.evaluator.evidence_key(&baseline, BUILD_TEST).ok();
        let name = digest(&(&baseline, key, &machine.driver, &machine.firmware));
        names.insert(baseline, name);
    }
    let commit = commit.to_string();
    let run = engine.workspace.run.uid.clone();
    engine
        .workspace
        .compare_with(Box::new(move |configuration, _| {
            let source = at_baseline(configuration, &commit);
            let name = names.get(&source).unwrap_or(&run).clone();
            let itself = Reference {
                name: digest(&(&run, configuration)),
                source: configuration.clone(),
            };
            vec![Reference { name, source }, itself]
        }));
}

/// `attempts` are those of a run of `configurations`, and `commit` is the baseline's whole id.
pub fn gate(
    engine: &mut Engine,
    configurations: &[Configuration],
    attempts: &[Attempt],
    commit: &str,
) -> Result<Gate> {
    let mut gate = Gate {
        baseline: commit.to_string(),
        ..Gate::default()
    };
    let failed_there = tests_that_failed_at(engine, commit)?;
    let mut cases = Vec::new();
    for configuration in configurations {
        let asked = configuration.on_any_platform();
        let made_in_it = attempts
            .iter()
            .filter(|attempt| attempt.configuration.on_any_platform() == asked);
        for (test, here) in group_by(made_in_it, |attempt| &attempt.test) {
            let has_trouble = here.iter().copied().any(is_trouble);
            if !has_trouble && !failed_there.contains(test) {
                continue;
            }
            let case = Case {
                test: test.clone(),
                configuration: configuration.clone(),
                baseline: stored_at_baseline(engine, configuration, here[0], commit)?,
                here: here.into_iter().cloned().collect(),
            };
            if has_trouble {
                cases.push(case);
            } else if is_fixed(&case) {
                let fix = Change::shown_by(Happened::Fixed, &case.here[0]);
                gate.changes.push(fix);
            }
        }
    }
    settle(engine, &mut cases, commit)?;
    for case in &cases {
        let Some(shown) = case.here.iter().find(|attempt| is_trouble(attempt)) else {
            continue;
        };
        let change = |happened| Change::shown_by(happened, shown);
        match case.ruling() {
            Ruling::Old => gate.old_failures.push(shown.id),
            Ruling::Flaky => gate.changes.push(change(Happened::Flaky)),
            Ruling::Broke => gate.changes.push(change(Happened::Broke)),
            Ruling::FailsAndIsNew => gate.changes.push(change(Happened::New)),
            Ruling::Unknown | Ruling::NeedsRunHere | Ruling::NeedsRunAtBaseline => {
                gate.unjudged.push(shown.id);
            }
        }
    }
    gate.changes.sort_by_key(|change| change.change);
    engine.trim_cache()?;
    Ok(gate)
}

fn is_fixed(case: &Case) -> bool {
    let passes = |attempt: &Attempt| attempt.outcome == Outcome::Pass;
    case.here.iter().all(passes)
        && !case.baseline.is_empty()
        && case
            .baseline
            .iter()
            .all(|attempt| attempt.outcome.is_failure())
}

fn at_commit(engine: &Engine, commit: &str) -> Filter {
    Filter {
        suite: Some(engine.workspace.run.suite.clone()),
        commit: Some(commit.to_string()),
        ..Filter::default()
    }
}

fn tests_that_failed_at(engine: &Engine, commit: &str) -> Result<BTreeSet<String>> {
    let failures = Filter {
        only_failures: true,
        ..at_commit(engine, commit)
    };
    let attempts = engine.store().attempts(&failures, Logs::Without)?;
    Ok(attempts.into_iter().map(|attempt| attempt.test).collect())
}

/// The stored attempts at the baseline that differ from one of this run in nothing but the source.
fn stored_at_baseline(
    engine: &Engine,
    configuration: &Configuration,
    here: &Attempt,
    commit: &str,
) -> Result<Vec<Attempt>> {
    let of_test = Filter {
        test: Some(here.test.clone()),
        ..at_commit(engine, commit)
    };
    let mut stored = engine.store().attempts(&of_test, Logs::Without)?;
    let wanted = at_baseline(&here.configuration, commit);
    // An install that cannot be activated has no key, and so nothing to reuse.
    let key = engine
        .evaluator
        .evidence_key(&at_baseline(configuration, commit), &here.test)
        .ok();
    stored.retain(|attempt| {
        attempt.outcome.is_real()
            && *attempt.configuration == wanted
            && key.is_some()
            && attempt.evidence_key == key
            && attempt.conditions.driver == here.conditions.driver
            && attempt.conditions.firmware == here.conditions.firmware
    });
    Ok(stored)
}

/// Runs what each case needs, until none needs more.
fn settle(engine: &mut Engine, cases: &mut [Case], commit: &str) -> Result<()> {
    // Each job waits in the queue, so there all the runs that may be needed are made in one go.
    let is_queued = engine.workspace.dispatcher.queue().is_some();
    let runs = if is_queued {
        ATTEMPTS_TO_BELIEVE as u32
    } else {
        1
    };
    let mut is_first_round = true;
    loop {
        let mut wanted = Vec::new();
        for case in cases.iter() {
            let configuration = match case.ruling() {
                Ruling::NeedsRunHere => case.configuration.clone(),
                Ruling::NeedsRunAtBaseline => at_baseline(&case.configuration, commit),
                _ => continue,
            };
            wanted.push((configuration, (case.test.clone(), runs)));
        }
        if is_first_round && !wanted.is_empty() {
            let failures = count(wanted.len(), "failure");
            let note = format!("holding {failures} against {}", short(commit));
            engine.workspace.note(note);
        }
        is_first_round = false;
        // Two commits that are tested in one run share their baseline.
        let by_configuration = wanted.into_iter().unique().into_group_map();
        let orders = by_configuration
            .into_iter()
            .sorted()
            .map(|(configuration, tests)| Order::new(configuration, Wanted::Named(tests)));
        let attempts = engine.attempts(orders.collect())?;
        if !take_in(cases, &attempts, commit) {
            return Ok(());
        }
    }
}

/// Gives each attempt to the cases that it belongs to. Says whether any did.
fn take_in(cases: &mut [Case], attempts: &[Attempt], commit: &str) -> bool {
    let by_test = group_by(attempts, |attempt| &attempt.test);
    let mut has_taken = false;
    for case in cases {
        let here = case.configuration.on_any_platform();
        let baseline = at_baseline(&here, commit);
        for &attempt in by_test.get(&case.test).into_iter().flatten() {
            let made_in = attempt.configuration.on_any_platform();
            if made_in == here {
                case.here.push(attempt.clone());
            }
            if made_in == baseline {
                case.baseline.push(attempt.clone());
            }
            has_taken |= made_in == here || made_in == baseline;
        }
    }
    has_taken
}
