//! The search for a failure: which trials count for it, against it, or not at all.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use itertools::Itertools;

use super::answer::{Answer, Note};
use super::evidence::{Seen, Tally};
use super::line::{Candidate, Line};
use super::policy::Policy;
use super::probe::ProbePlan;
use super::test_search::{Progress, Target, TestSearch};
use super::trial::Trial;
use crate::model::{Failure, Kind, Outcome, is_alike};

/// Before another kind of failure makes a candidate untestable, the bad end gets this many
/// failures to show that kind too.
const FAILURES_TO_KNOW_KINDS: usize = 6;

fn bad_end(search: &TestSearch) -> Candidate {
    search.policy.good_and_bad(search.ends.0, search.ends.1).1
}

/// The failures of the wanted sort at a candidate.
fn failures<'s>(search: &'s TestSearch, candidate: Candidate) -> impl Iterator<Item = &'s Failure> {
    let failed = search
        .at(candidate)
        .iter()
        .filter(|trial| trial.outcome.is_failure() && trial.matches);
    failed.filter_map(|trial| trial.failure.as_ref())
}

/// The kinds of failure that were seen at the bad end.
fn hunted_kinds(search: &TestSearch) -> BTreeSet<Kind> {
    failures(search, bad_end(search))
        .map(|failure| failure.kind)
        .collect()
}

/// Whether the bad end's own build fails in the way that is wanted. The kind of a failure does not
/// tell that, since a test that was built may itself run a compiler.
fn bad_end_fails_to_build(search: &TestSearch) -> bool {
    let mut trials = search.at(bad_end(search)).iter();
    trials.any(|trial| trial.outcome == Outcome::BuildFail && trial.matches)
}

/// Whether the build alone decides, so that one look at each candidate is enough.
pub(super) fn is_about_builds(search: &TestSearch) -> bool {
    match search.target {
        Target::Metric { exact, .. } => exact,
        Target::AnyFailure => false,
        Target::SameKind | Target::SameSignature => bad_end_fails_to_build(search),
    }
}

/// Whether one run at a candidate is enough, because the user says so or because the build decides.
pub(super) fn trusts_single_runs(search: &TestSearch) -> bool {
    search.policy.deterministic || is_about_builds(search)
}

/// Whether a failure is one of those that the search is for, given the kinds seen at the bad end.
fn is_hunted(search: &TestSearch, failure: &Failure, kinds: &BTreeSet<Kind>) -> bool {
    let is_same = |at_end: &Failure| {
        at_end == failure
            || (at_end.kind == failure.kind && is_alike(&at_end.signature, &failure.signature))
    };
    match search.target {
        Target::SameSignature => failures(search, bad_end(search)).any(is_same),
        _ => kinds.contains(&failure.kind),
    }
}

/// What a trial says of the hunted failure. `None` if it says nothing.
fn judge(search: &TestSearch, trial: &Trial, kinds: &BTreeSet<Kind>) -> Option<Seen> {
    let takes_any = matches!(search.target, Target::AnyFailure);
    let hunts_build_failure =
        kinds.iter().any(|kind| kind.is_of_build()) && bad_end_fails_to_build(search);
    let failure = trial.failure.as_ref();
    let counts = takes_any || failure.is_some_and(|failure| is_hunted(search, failure, kinds));
    if trial.outcome.is_failure() && trial.matches && counts {
        return Some(Seen::Fail);
    }
    // Until the bad end has shown a wanted failure, a run that fails in another way is only a run
    // without it.
    let unrelated = kinds.is_empty() && trial.outcome.is_failure() && trial.built;
    (trial.outcome == Outcome::Pass || (hunts_build_failure && trial.built) || unrelated)
        .then_some(Seen::Pass)
}

/// How many of some trials passed and how many failed, by their outcomes alone. Unlike
/// [`hunted_tally`] it counts a failure of any kind, so it shows whether runs vary at all.
pub(super) fn outcome_tally<'t>(trials: impl IntoIterator<Item = &'t Trial>) -> Tally {
    let mut tally = Tally::default();
    for trial in trials {
        tally.passes += u32::from(trial.outcome == Outcome::Pass);
        tally.failures += u32::from(trial.outcome.is_failure());
    }
    tally
}

/// How many of some trials show the hunted failure, and how many show its absence.
pub(super) fn hunted_tally<'t>(
    search: &TestSearch,
    trials: impl IntoIterator<Item = &'t Trial>,
) -> Tally {
    let kinds = hunted_kinds(search);
    let mut tally = Tally::default();
    for trial in trials {
        let seen = judge(search, trial, &kinds);
        tally.passes += u32::from(seen == Some(Seen::Pass));
        tally.failures += u32::from(seen == Some(Seen::Fail));
    }
    tally
}

/// Whether a trial at a candidate has shown the absence of the hunted failure.
pub(super) fn has_passed(search: &TestSearch, candidate: Candidate) -> bool {
    hunted_tally(search, search.at(candidate)).passes > 0
}

/// Whether the failure that is searched for was seen at a candidate.
pub(super) fn has_failed(search: &TestSearch, candidate: Candidate) -> bool {
    hunted_tally(search, search.at(candidate)).failures > 0
}

/// Whether a candidate has failed in a way that is not hunted, and that `usual` has not shown. Such a failure may
/// come first and hide the hunted one, so the candidate's passes do not show a cure.
pub(super) fn has_other_failure(
    search: &TestSearch,
    candidate: Candidate,
    usual: Candidate,
) -> bool {
    let kinds = hunted_kinds(search);
    let is_usual = |trial: &Trial| {
        search
            .at(usual)
            .iter()
            .any(|it| it.failure == trial.failure)
    };
    search.at(candidate).iter().any(|trial| {
        let has_failed_in_run = trial.outcome.is_failure() && trial.built;
        has_failed_in_run && judge(search, trial, &kinds).is_none() && !is_usual(trial)
    })
}

/// Whether two candidates have failed with one signature. In a search for a fix the changed
/// candidates pass and have no signatures to compare, so any two count as alike.
pub(super) fn fail_alike(search: &TestSearch, first: Candidate, second: Candidate) -> bool {
    let is_shared = |failure: &Failure| {
        failures(search, second).any(|other| other.signature == failure.signature)
    };
    search.policy.find_fix || failures(search, first).any(is_shared)
}

/// Whether the trials at a candidate say nothing of the search.
pub fn is_untestable(search: &TestSearch, candidate: Candidate) -> bool {
    match search.target {
        Target::Metric { .. } => search
            .at(candidate)
            .iter()
            .all(|trial| trial.value.is_none()),
        _ => hunted_tally(search, search.at(candidate)).runs() == 0,
    }
}

/// Searches for the hunted failure or, given a `signature`, for that one form of it.
pub(super) fn search_failure(
    search: &TestSearch,
    line: &Line,
    signature: Option<&str>,
) -> Progress<Answer> {
    let kinds = hunted_kinds(search);
    let policy = Policy {
        deterministic: trusts_single_runs(search),
        ..search.policy
    };
    search.search(line, &policy, |trial| {
        let seen = judge(search, trial, &kinds)?;
        let shown = trial
            .failure
            .as_ref()
            .map(|failure| failure.signature.as_str());
        if signature.is_none() || signature == shown {
            Some(seen)
        } else {
            Some(Seen::Pass)
        }
    })
}

/// Where the failure began. If the bad end fails in another way than that candidate does, the answer
/// also says where the bad end's own way began.
pub(super) fn failure_change(search: &TestSearch, line: &Line) -> Progress<Answer> {
    learn_kinds(search)?;
    let first = search_failure(search, line, None)?;
    let signatures = |candidate| {
        failures(search, candidate)
            .map(|failure| failure.signature.as_str())
            .collect::<BTreeSet<_>>()
    };
    let at_end = signatures(line.new_end());
    // A later step is looked for only if the new end always fails with one signature.
    let Ok(&stable) = at_end.iter().exactly_one() else {
        return Continue(first);
    };
    if search.policy.find_fix || !first.verdict.blames() || signatures(first.after).contains(stable)
    {
        return Continue(first);
    }
    let later = search_failure(
        search,
        &line.between(first.after, line.new_end()),
        Some(stable),
    )?;
    if !later.verdict.blames() {
        return Continue(first);
    }
    let was_good = search
        .at(later.before)
        .iter()
        .all(|trial| !trial.outcome.is_failure());
    // A pass on a branch that lacks the first change does not show that it was undone.
    let has_first_change = line.descendants(first.after).contains(&later.before);
    Continue(if was_good && has_first_change {
        let episode = Note::Episode(first.after, later.before);
        later.noting(episode)
    } else {
        Answer {
            later: Some((later.suspects, stable.to_string())),
            ..first
        }
    })
}

/// Asks for more runs at the bad end while another candidate shows a failure that the end has not
/// shown. One bug may fault and hang by turns, so that failure may yet be a hunted one.
fn learn_kinds(search: &TestSearch) -> Progress<()> {
    let kinds = hunted_kinds(search);
    let end = bad_end(search);
    let known = failures(search, end).count() >= FAILURES_TO_KNOW_KINDS
        || search.at(end).len() >= search.policy.tries as usize;
    if known || kinds.is_empty() || trusts_single_runs(search) {
        return Continue(());
    }
    let is_strange =
        |failure: &Failure| !is_hunted(search, failure, &kinds) && !failure.kind.is_of_build();
    let mut elsewhere = search
        .trials
        .keys()
        .flat_map(|&candidate| failures(search, candidate));
    if !matches!(search.target, Target::AnyFailure) && elsewhere.any(is_strange) {
        let runs = if search.costs.wait > 0.0 {
            FAILURES_TO_KNOW_KINDS as u32
        } else {
            1
        };
        return Break(ProbePlan {
            probes: vec![search.probe(end, runs)],
            suspects: Vec::new(),
        });
    }
    Continue(())
}
