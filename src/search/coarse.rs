//! Searches in two passes: first along a chain that is cheap or safe to probe, and then only between
//! the two of its candidates that the change lies between.

use std::ops::ControlFlow::Continue;

use super::answer::{Answer, Note};
use super::change::{changes, has_changed};
use super::line::{Candidate, Line};
use super::test_search::{Progress, TestSearch};
use crate::model::Verdict;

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

/// Looks inside a merge that is the first of the first parents to show the change. The change may
/// have come with a merged branch, from the commit at which that branch began, or from the merge
/// itself. Gives nothing if that cannot be told.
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
