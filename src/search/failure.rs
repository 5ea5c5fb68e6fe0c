//! The search for a failure: which trials count for it, against it, or not at all.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use super::answer::{Answer, Note};
use super::evidence::{Seen, Tally};
use super::line::{Candidate, Line};
use super::policy::Policy;
use super::probe::ProbePlan;
use super::test_search::{Progress, Target, TestSearch};
use super::trial::Trial;
use crate::model::{Failure, Kind, Outcome, is_alike};

/// Before another kind of failure makes a candidate untestable, the failing end gets this many
/// failures to show that kind too.
const FAILURES_TO_KNOW_KINDS: usize = 6;

/// Gives up on a candidate whose trials say nothing, once one more try is not worth making.
pub(super) fn with_untestable(
    trials: &[Trial],
    mut seen: Vec<(Seen, i64)>,
    trusted: bool,
) -> Vec<(Seen, i64)> {
    let settled = |trial: &Trial| {
        matches!(
            trial.outcome,
            Outcome::Skip | Outcome::Disabled | Outcome::Built | Outcome::BuildFail
        ) || (trusted && trial.outcome != Outcome::Error)
    };
    let useless = trials.len() - seen.len();
    if (seen.is_empty() && trials.iter().any(settled)) || useless >= 2 + 8 * seen.len() {
        seen = vec![(Seen::Untestable, 0)];
    }
    seen
}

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

/// A failure's kind does not tell, since a compiler may also fail inside a test that was built.
fn bad_end_fails_to_build(search: &TestSearch) -> bool {
    let mut trials = search.at(bad_end(search)).iter();
    trials.any(|trial| trial.outcome == Outcome::BuildFail && trial.matches)
}

/// Whether the build alone decides, so that one look at each candidate is enough.
pub fn is_about_builds(search: &TestSearch) -> bool {
    match search.target {
        Target::Metric { exact, .. } => exact,
        Target::AnyFailure => false,
        Target::SameKind | Target::SameSignature => bad_end_fails_to_build(search),
    }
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
    let any = matches!(search.target, Target::AnyFailure);
    let of_build = kinds.iter().any(|kind| kind.is_of_build()) && bad_end_fails_to_build(search);
    let failure = trial.failure.as_ref();
    let counts = any || failure.is_some_and(|failure| is_hunted(search, failure, kinds));
    if trial.outcome.is_failure() && trial.matches && counts {
        return Some(Seen::Fail);
    }
    // While the pattern has not been seen at the failing end, other failures are just tries.
    let unrelated = kinds.is_empty() && trial.outcome.is_failure() && trial.built;
    (trial.outcome == Outcome::Pass || (of_build && trial.built) || unrelated).then_some(Seen::Pass)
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

/// Whether two candidates have failed with one signature. In a search for a fix, neither has failed.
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
        deterministic: search.policy.deterministic || is_about_builds(search),
        ..search.policy
    };
    search.search(line, &policy, |trials| {
        let observe = |trial: &Trial| {
            let own = trial
                .failure
                .as_ref()
                .map(|failure| failure.signature.as_str());
            let seen = judge(search, trial, &kinds)?;
            Some((
                if signature.is_none() || signature == own {
                    seen
                } else {
                    Seen::Pass
                },
                trial.round,
            ))
        };
        with_untestable(
            trials,
            trials.iter().filter_map(observe).collect(),
            policy.deterministic,
        )
    })
}

/// Where the failure began. If the bad end fails in another way than that candidate does, the answer
/// also says where the bad end's own way began.
pub(super) fn failure_change(search: &TestSearch, line: &Line) -> Progress<Answer> {
    learn_kinds(search)?;
    let first = search_failure(search, line, None)?;
    let signatures = |candidate| {
        failures(search, candidate)
            .map(|f| f.signature.as_str())
            .collect::<BTreeSet<_>>()
    };
    let at_end = signatures(line.new_end());
    let (Some(&stable), 1) = (at_end.first(), at_end.len()) else {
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

/// One bug may fault and hang by turns, so a new kind elsewhere sends us back to the end.
fn learn_kinds(search: &TestSearch) -> Progress<()> {
    let kinds = hunted_kinds(search);
    let end = bad_end(search);
    let known = failures(search, end).count() >= FAILURES_TO_KNOW_KINDS
        || search.at(end).len() >= search.policy.tries as usize;
    if known || kinds.is_empty() || search.policy.deterministic || is_about_builds(search) {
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
