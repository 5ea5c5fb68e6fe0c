//! `run --baseline`: holds each failure of a run against a commit, and reruns until it is clear whose it is.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::Engine;
use crate::compare::gate::{Attribution, Gate, is_trouble};
use crate::compare::group_by;
use crate::compare::steadiness::ATTEMPTS_TO_BELIEVE;
use crate::evaluate::{Order, Wanted};
use crate::model::text::{count, short};
use crate::model::{
    Attempt, BUILD_TEST, Change, Configuration, ErrorKind, Happened, Outcome, Reference, Result,
    digest,
};
use crate::project::revisions::as_at_commit;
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
    fn attribution(&self) -> Attribution {
        Attribution::of(&self.here, &self.baseline)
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

/// Where the baseline has other suite files, an engine for those. What a branch breaks in the suite must not
/// break its baseline too.
fn engine_of_baseline<'a>(engine: &Engine<'a>, commit: &str) -> Result<Option<Engine<'a>>> {
    let workspace = &engine.workspace;
    let Some(repo) = &workspace.source.repo else {
        return Ok(None);
    };
    let project = match as_at_commit(&workspace.project, repo, commit) {
        Ok(Some(project)) => project,
        Ok(None) => return Ok(None),
        Err(error) => {
            workspace.warn(format!(
                "the baseline runs with this suite, since its own cannot be read: {error}"
            ));
            return Ok(None);
        }
    };
    let installs = engine.installs().clone();
    let options = workspace.options.clone();
    Engine::with_installs(
        &workspace.home,
        project,
        installs,
        options,
        workspace.events,
    )
    .map(Some)
}

/// `attempts` are those of a run of `configurations`, and `commit` is the baseline's whole id.
pub fn gate<'a>(
    engine: &mut Engine<'a>,
    configurations: &[Configuration],
    attempts: &[Attempt],
    commit: &str,
) -> Result<Gate> {
    let mut gate = Gate {
        baseline: commit.to_string(),
        ..Gate::default()
    };
    let mut other_engine = engine_of_baseline(engine, commit)?;
    let there = other_engine.as_ref().unwrap_or(&*engine);
    let failed_there = tests_that_failed_at(there, commit)?;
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
                baseline: stored_at_baseline(there, configuration, here[0], commit)?,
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
    let waiting = cases.iter().filter(|case| {
        matches!(
            case.attribution(),
            Attribution::NeedsRunHere | Attribution::NeedsRunAtBaseline
        )
    });
    if let failures @ 1.. = waiting.count() {
        engine.workspace.note(format!(
            "holding {} against {}",
            count(failures, "failure"),
            short(commit)
        ));
    }
    loop {
        let there = other_engine.as_mut().unwrap_or(&mut *engine);
        let has_run_there = run_once_more(there, &mut cases, Side::Baseline(commit))?;
        let has_run_here = run_once_more(engine, &mut cases, Side::Here)?;
        if !has_run_there && !has_run_here {
            break;
        }
    }
    gate.other_builds = other_engine.as_ref().map_or(0, Engine::builds);
    gate.other_runs = other_engine.as_ref().map_or(0, Engine::runs);
    for case in &cases {
        let Some(shown) = case.here.iter().find(|attempt| is_trouble(attempt)) else {
            continue;
        };
        let mut there = case.baseline.iter().filter_map(Attempt::signature);
        if !there
            .clone()
            .any(|signature| Some(signature) == shown.signature())
            && let Some(signature) = there.next()
        {
            gate.baseline_signatures.insert(shown.id, signature.into());
        }
        let change = |happened| Change::shown_by(happened, shown);
        match case.attribution() {
            Attribution::Old => gate.old_failures.push(shown.id),
            Attribution::Flaky => gate.changes.push(change(Happened::Flaky)),
            Attribution::Broke => gate.changes.push(change(Happened::Broke)),
            Attribution::FailsAndIsNew => gate.changes.push(change(Happened::New)),
            Attribution::Unknown | Attribution::NeedsRunHere | Attribution::NeedsRunAtBaseline => {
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
            && !attempt.conditions.incremental
            && *attempt.configuration == wanted
            && key.is_some()
            && attempt.evidence_key == key
            && attempt.conditions.driver == here.conditions.driver
            && attempt.conditions.firmware == here.conditions.firmware
    });
    Ok(stored)
}

#[derive(Clone, Copy)]
enum Side<'c> {
    Here,
    /// With the baseline's commit.
    Baseline(&'c str),
}

impl Side<'_> {
    /// The configuration in which a case needs a run on this side, if it needs one.
    fn wanted_by(self, case: &Case) -> Option<Configuration> {
        match (self, case.attribution()) {
            (Self::Here, Attribution::NeedsRunHere) => Some(case.configuration.clone()),
            (Self::Baseline(commit), Attribution::NeedsRunAtBaseline) => {
                Some(at_baseline(&case.configuration, commit))
            }
            _ => None,
        }
    }
}

/// Runs each case that needs it on one side. Says whether any has got an attempt by that.
fn run_once_more(engine: &mut Engine, cases: &mut [Case], side: Side) -> Result<bool> {
    // Each job waits in the queue, so there all the runs that may be needed are made in one go.
    let is_queued = engine.workspace.dispatcher.queue().is_some();
    let runs = if is_queued {
        ATTEMPTS_TO_BELIEVE as u32
    } else {
        1
    };
    let wanted = cases
        .iter()
        .filter_map(|case| Some((side.wanted_by(case)?, (case.test.clone(), runs))));
    // Two commits that are tested in one run share their baseline.
    let by_configuration = wanted.unique().into_group_map();
    let mut attempts = Vec::new();
    let mut orders = Vec::new();
    for (configuration, tests) in by_configuration.into_iter().sorted() {
        match engine.evaluator.prepare(&configuration) {
            // The baseline's suite lacks this variant or this axis.
            Err(error) if error.kind == ErrorKind::Input => {
                engine.workspace.warn(format!("{configuration}: {error}"))
            }
            _ => orders.push(Order::new(configuration, Wanted::Named(tests))),
        }
    }
    if !orders.is_empty() {
        attempts = engine.attempts(orders)?;
    }
    let by_test = group_by(&attempts, |attempt| &attempt.test);
    let mut has_run = false;
    for case in cases {
        let Some(wanted) = side.wanted_by(case) else {
            continue;
        };
        for &attempt in by_test.get(&case.test).into_iter().flatten() {
            if attempt.configuration.on_any_platform() == wanted.on_any_platform() {
                has_run = true;
                match side {
                    Side::Here => case.here.push(attempt.clone()),
                    Side::Baseline(_) => case.baseline.push(attempt.clone()),
                }
            }
        }
    }
    Ok(has_run)
}
