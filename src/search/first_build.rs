//! The search of a line whose good end does not build. It begins at the first candidate that does.

use std::ops::ControlFlow::Continue;

use super::answer::{Answer, Note};
use super::coarse::coarse_then_fine;
use super::confirm::see_build_failure_twice;
use super::evidence::Seen;
use super::line::{Candidate, Line};
use super::policy::Policy;
use super::test_search::{Progress, TestSearch};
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
    // The change that is looked for here is that candidates begin to build, so building is "failing".
    let first_build = search.search(chain, &policy, |trial| match trial.outcome {
        Outcome::BuildFail => Some(Seen::Pass),
        _ => trial.built.then_some(Seen::Fail),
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

/// The changes on the branch that `merge` brought in, where `merge` is the first of the first
/// parents to build and already fails. The branch may have built earlier, and even have passed.
/// `None` if there is no such branch, or if it tells nothing more.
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
