//! Searches in two passes: first along a chain that is cheap or safe to probe, and then only between
//! the two of its candidates that the change lies between.

use std::ops::ControlFlow::Continue;

use super::answer::{Answer, Note};
use super::change::{changes, has_changed};
use super::confirm::see_build_failure_twice;
use super::evidence::Seen;
use super::failure::with_untestable;
use super::line::{Candidate, Line};
use super::policy::Policy;
use super::test_search::{Progress, TestSearch};
use super::trial::Trial;
use crate::model::{Outcome, Verdict};

/// Adds to an answer that its search began at `start`, since the good end does not build.
fn begun_at(start: Candidate, answer: Answer) -> Answer {
    match answer.verdict {
        Verdict::NoChange => Answer {
            verdict: Verdict::Inconclusive,
            ..answer
        }
        .noting(Note::FailsOnceBuilt(start)),
        _ => answer.noting(Note::FirstBuild(start)),
    }
}

/// The changes on a line. If its good end does not build, the search begins at the first candidate that does.
pub(super) fn changes_once_built(
    search: &TestSearch,
    line: &Line,
    coarse: Option<&Line>,
) -> Progress<Vec<Answer>> {
    let old = line.old_end();
    let answers = coarse_then_fine(search, line, coarse)?;
    if !is_stopped_by_build_of(search, old, &answers[0]) {
        return Continue(answers);
    }
    see_build_failure_twice(search, old, &line.candidates)?;
    let chain = coarse.unwrap_or(line);
    let policy = Policy {
        deterministic: true,
        ..search.policy
    };
    let first_build = search.search(chain, &policy, |trials| {
        let judge = |trial: &Trial| match trial.outcome {
            Outcome::BuildFail => Some((Seen::Pass, trial.round)),
            _ => trial.built.then_some((Seen::Fail, trial.round)),
        };
        with_untestable(trials, trials.iter().filter_map(judge).collect(), true)
    })?;
    let start = first_build.after;
    if !first_build.verdict.blames() {
        return Continue(answers);
    }
    if start == line.new_end() {
        return Continue(changes_on_merged_branch(search, line, start)?.unwrap_or(answers));
    }
    let rest = coarse.map(|coarse| coarse.between(start, line.new_end()));
    let later = coarse_then_fine(search, &line.between(start, line.new_end()), rest.as_ref())?;
    if later[0].verdict == Verdict::NoChange
        && let Some(on_branch) = changes_on_merged_branch(search, line, start)?
    {
        return Continue(on_branch);
    }
    Continue(
        later
            .into_iter()
            .map(|answer| begun_at(start, answer))
            .collect(),
    )
}

/// The first of the first parents that builds already fails. If it is a merge, its branch may have built
/// earlier, and even have passed.
fn changes_on_merged_branch(
    search: &TestSearch,
    line: &Line,
    merge: Candidate,
) -> Progress<Option<Vec<Answer>>> {
    let [mainline, branch] = line.parents(merge)[..] else {
        return Continue(None);
    };
    let Some(fork) = line.fork(mainline, branch).filter(|&fork| fork != branch) else {
        return Continue(None);
    };
    let side = line.between(fork, branch);
    let answers = changes_once_built(search, &side, side.first_parents().as_ref())?;
    let has_found_first_build = answers[0]
        .notes
        .iter()
        .any(|note| matches!(note, Note::FailsOnceBuilt(_)));
    Continue((answers[0].verdict.blames() || has_found_first_build).then_some(answers))
}

/// Whether nothing was found only because the good end does not build.
pub(super) fn is_stopped_by_build_of(
    search: &TestSearch,
    good: Candidate,
    answer: &Answer,
) -> bool {
    let does_not_build = search
        .at(good)
        .iter()
        .all(|trial| trial.outcome == Outcome::BuildFail);
    answer.notes == [Note::EndUntestable(good)] && does_not_build && !search.policy.find_fix
}

/// The changes on a line, for a good end that lies off it and does not build.
pub(super) fn changes_without(
    search: &TestSearch,
    good: Candidate,
    line: &Line,
    coarse: Option<&Line>,
) -> Progress<Vec<Answer>> {
    let start = line.old_end();
    see_build_failure_twice(search, good, &line.candidates)?;
    let answers = changes_once_built(search, line, coarse)?;
    if !search.at(start).iter().any(|trial| trial.built) {
        return Continue(answers);
    }
    Continue(
        answers
            .into_iter()
            .map(|answer| begun_at(start, answer))
            .collect(),
    )
}

/// The changes on a line, found first on `coarse`, which is a chain through it.
pub(super) fn coarse_then_fine(
    search: &TestSearch,
    line: &Line,
    coarse: Option<&Line>,
) -> Progress<Vec<Answer>> {
    let Some(coarse) = coarse else {
        return changes(search, line);
    };
    let mut answers = Vec::new();
    for answer in changes(search, coarse)? {
        let is_exact = || line.between(answer.before, answer.after).suspects().len() == 1;
        if !answer.verdict.blames() || is_exact() {
            answers.push(answer);
            continue;
        }
        let refined = refine(search, line, &answer)?;
        answers.extend(refined.into_iter().map(|fine| Answer {
            later: fine.later.clone().or(answer.later.clone()),
            notes: [&answer.notes[..], &fine.notes].concat(),
            witnesses: [&answer.witnesses[..], &fine.witnesses].concat(),
            ..fine
        }));
    }
    Continue(answers)
}

/// Looks at what the coarse chain skipped between an answer's two sides.
fn refine(search: &TestSearch, line: &Line, coarse: &Answer) -> Progress<Vec<Answer>> {
    let stretch = line.between(coarse.before, coarse.after);
    let whole_stretch = Answer {
        verdict: Verdict::Range,
        suspects: stretch.suspects(),
        notes: Vec::new(),
        ..coarse.clone()
    };
    let is_chain = whole_stretch
        .suspects
        .iter()
        .all(|&candidate| line.parents(candidate).len() == 1);
    let found = match line.parents(coarse.after)[..] {
        _ if is_chain => changes(search, &stretch)?,
        [mainline, ..] if mainline == coarse.before => enter_merge(search, line, coarse)?,
        _ => Vec::new(),
    };
    Continue(if found.iter().any(|answer| answer.verdict.blames()) {
        found
    } else {
        vec![whole_stretch]
    })
}

/// A merge is the first of the first parents to show the change. It may have come with a branch, or
/// from what that branch began at, or from the merge itself. Gives nothing if that cannot be told.
fn enter_merge(search: &TestSearch, line: &Line, coarse: &Answer) -> Progress<Vec<Answer>> {
    let mainline = coarse.before;
    let merge = coarse.after;
    let mut the_merge = Answer {
        notes: Vec::new(),
        witnesses: Vec::new(),
        ..coarse.clone()
    };
    let is_changed = |candidate: Candidate| has_changed(search, mainline, candidate, merge);
    for &branch in &line.parents(merge)[1..] {
        let has_branch_changed = is_changed(branch)?;
        if has_branch_changed == Some(false) {
            the_merge = the_merge.resting_on(branch, false);
            continue;
        }
        let Some(fork) = line.fork(mainline, branch) else {
            return Continue(Vec::new());
        };
        return Continue(match (is_changed(fork)?, has_branch_changed) {
            (Some(true), _) => vec![
                the_merge
                    .resting_on(fork, true)
                    .noting(Note::MergeRestores(fork)),
            ],
            (Some(false), Some(true)) => {
                let side = line.between(fork, branch);
                coarse_then_fine(search, &side, side.first_parents().as_ref())?
            }
            (Some(false), _) => changes(search, &line.between(mainline, merge))?,
            (None, _) => Vec::new(),
        });
    }
    Continue(vec![the_merge])
}
