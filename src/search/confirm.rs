//! Stored results and cached builds steer a search, and do not convict. Before an answer stands, its
//! two sides must show the difference in clean builds that no earlier run has spoiled. Before it blames,
//! they must show it in a second build of each, since any one build may have gone wrong. So must its witnesses.

use std::cmp::Reverse;
use std::ops::ControlFlow::{Break, Continue};

use itertools::Itertools;

use super::answer::{Answer, Note, Witness};
use super::change::{first_change, has_changed};
use super::evidence::{Tally, chance_of_no_failure};
use super::failure::{
    has_failed, has_passed, hunted_tally, is_about_builds, is_untestable, outcome_tally,
};
use super::line::{Candidate, Line};
use super::metric::exceeds_spread_of_builds;
use super::posterior::chance_of_no_change;
use super::probe::{Demand, Probe, ProbePlan};
use super::test_search::{Oracle, Progress, Target, TestSearch};
use super::trial::{Trial, Trials, Trust};
use crate::model::{Outcome, Verdict};

/// Reused trials are contradicted once so uneven a split would come about less often than this by chance.
const CHANCE_OF_CONTRADICTION: f64 = 0.002;
/// A candidate that has built before is given up on after failing to build so many times in a row.
const MOST_FAILED_REBUILDS: usize = 2;
/// A build failure is no longer waited for once the candidate has given so many errors.
const MOST_ERRORS: usize = 3;
/// The runs in one build tell two sides apart once the chance that they fail equally often is no more than this.
const DOUBT_OF_ONE_BUILD: f64 = 0.01;
/// A candidate is not built again to make up for more than so many builds whose runs decided nothing.
const MOST_UNDECIDED_BUILDS: usize = 2;

/// An oracle for which only a clean build counts as built.
struct CleanOnly<'a>(&'a dyn Oracle);

impl Oracle for CleanOnly<'_> {
    fn is_built(&self, candidate: Candidate) -> bool {
        self.0.is_built_clean(candidate)
    }
}

/// A candidate whose reused trials all went one way and whose new ones all went the other, beyond chance.
pub fn contradicted_candidate(search: &TestSearch) -> Option<Candidate> {
    let are_opposed = |passing: Tally, failing: Tally| {
        let only_passes = passing.passes > 0 && passing.failures == 0;
        let only_fails = failing.failures > 0 && failing.passes == 0;
        only_passes
            && only_fails
            && (search.policy.deterministic
                || chance_of_no_failure(passing, failing) < CHANCE_OF_CONTRADICTION)
    };
    let is_contradicted = |trials: &[Trial]| {
        let reused = outcome_tally(trials.iter().filter(|trial| trial.trust == Trust::Reused));
        let new = outcome_tally(trials.iter().filter(|trial| trial.trust != Trust::Reused));
        are_opposed(reused, new) || are_opposed(new, reused)
    };
    let (&candidate, _) = search
        .trials
        .iter()
        .find(|(_, trials)| is_contradicted(trials))?;
    Some(candidate)
}

/// Whether an answer is borne out. If it blames, each of its sides must be seen in so many `builds`.
pub fn confirm(search: &TestSearch, answer: &Answer, builds: usize) -> Progress<bool> {
    let surprise = surprising_end(search, answer);
    if let Some(end) = surprise {
        build_each(search, &[&[end]], 2, &answer.suspects)?;
        if do_builds_disagree(search, end) {
            return Continue(false);
        }
    }
    let builds = if answer.verdict.blames() { builds } else { 1 };
    let witnesses = answer
        .witnesses
        .iter()
        .map(|witness| witness.candidate)
        .collect_vec();
    let build_all = |builds| {
        build_each(
            search,
            &[&[answer.before, answer.after], &witnesses],
            builds,
            &answer.suspects,
        )
    };
    // Each further pair of builds is judged before the next is asked for.
    build_all(builds.min(2))?;
    if !is_borne_out(search, answer, builds > 1 || surprise.is_some())? {
        return Continue(false);
    }
    build_all(builds)?;
    if builds > 1 {
        replace_undecided_builds(search, answer, builds)?;
    }
    if answer.verdict != Verdict::NoChange {
        see_build_failure_twice(search, answer.after, &answer.suspects)?;
        see_build_failure_twice(search, answer.before, &answer.suspects)?;
    }
    let is_noise =
        search.is_for_metric() && builds > 1 && !exceeds_spread_of_builds(search, answer);
    Continue(!is_noise)
}

/// The end at which a test did not do what was expected of it: the good one fails, or the bad one does not.
fn surprising_end(search: &TestSearch, answer: &Answer) -> Option<Candidate> {
    let (good, bad) = search.policy.good_and_bad(answer.before, answer.after);
    match (search.target, answer.verdict) {
        (Target::Metric { .. }, _) => None,
        (_, Verdict::NoChange) => Some(good),
        (_, Verdict::NotReproduced) => Some(bad),
        _ => None,
    }
}

/// Whether a candidate's latest build has shown an outcome that all its earlier runs had not.
fn do_builds_disagree(search: &TestSearch, candidate: Candidate) -> bool {
    let latest = latest_build(search, candidate);
    let trials = search.at(candidate);
    let earlier = outcome_tally(trials.iter().filter(|trial| trial.build < latest));
    earlier.runs() > 0 && !earlier.is_mixed() && outcome_tally(trials).is_mixed()
}

/// Asks for a build from nothing of each candidate, and goes on only if there are none.
fn rebuild(
    candidates: impl IntoIterator<Item = Candidate>,
    suspects: &[Candidate],
) -> Progress<()> {
    let probe = |at| Probe {
        at,
        runs: 1,
        builds: true,
        demand: Demand::Rebuilt,
    };
    let probes = candidates.into_iter().map(probe).collect_vec();
    if probes.is_empty() {
        return Continue(());
    }
    Break(ProbePlan {
        probes,
        suspects: suspects.to_vec(),
    })
}

fn latest_build(search: &TestSearch, candidate: Candidate) -> usize {
    search
        .at(candidate)
        .iter()
        .map(|trial| trial.build)
        .max()
        .unwrap_or(0)
}

/// Has each side in some groups built from nothing until it has trials of so many builds, as many at once as the
/// search may. Within a group, the side that was built last goes first, so that the order of the builds cannot decide.
fn build_each(
    search: &TestSearch,
    groups: &[&[Candidate]],
    builds: usize,
    suspects: &[Candidate],
) -> Progress<()> {
    if builds < 2 {
        return Continue(());
    }
    // A failure to build tells nothing of a side that has built at another time.
    let telling_builds = |side: Candidate| {
        let trials = search.at(side);
        let has_built = trials.iter().any(|trial| trial.built);
        let telling = trials
            .iter()
            .filter(|trial| !has_built || trial.outcome != Outcome::BuildFail);
        telling.map(|trial| trial.build).unique().collect_vec()
    };
    let needs_build = |side: &Candidate| {
        let telling = telling_builds(*side);
        let failed_rebuilds = latest_build(search, *side) - telling.iter().max().unwrap_or(&0);
        (telling.len() < builds || failed_rebuilds > 0) && failed_rebuilds < MOST_FAILED_REBUILDS
    };
    let time_of_build = |side: Candidate| {
        let latest = search
            .at(side)
            .iter()
            .filter(|trial| trial.build == latest_build(search, side));
        latest.map(|trial| trial.round).min()
    };
    let turn = |&side: &Candidate| (telling_builds(side).len(), Reverse(time_of_build(side)));
    let waiting = groups.iter().flat_map(|sides| {
        sides
            .iter()
            .copied()
            .filter(needs_build)
            .sorted_by_key(turn)
    });
    rebuild(waiting.unique().take(search.width), suspects)
}

/// A few lucky runs of a flaky test say nothing of a build. So a build counts for a side, or for a witness,
/// only if its own runs tell it from the other side. Asks for another build where fewer than `builds` count.
fn replace_undecided_builds(search: &TestSearch, answer: &Answer, builds: usize) -> Progress<()> {
    if search.is_for_metric() || is_about_builds(search) || !is_noisy(search) {
        return Continue(());
    }
    let tells_apart = |runs: Tally, has_changed: bool| {
        let tally_at = |side| hunted_tally(search, search.at(side));
        let before = if has_changed {
            tally_at(answer.before)
        } else {
            runs
        };
        let after = if has_changed {
            runs
        } else {
            tally_at(answer.after)
        };
        let (good, bad) = search.policy.good_and_bad(before, after);
        chance_of_no_change(good, bad) <= DOUBT_OF_ONE_BUILD
    };
    let needs_build = |&(candidate, has_changed): &(Candidate, bool)| {
        let latest = latest_build(search, candidate);
        let has_told_apart = |&build: &usize| {
            let trials = search.at(candidate).iter();
            let runs = hunted_tally(search, trials.filter(|trial| trial.build == build));
            tells_apart(runs, has_changed)
        };
        // The latest build has just borne the answer out.
        let counted = 1 + (0..latest).filter(has_told_apart).count();
        counted < builds && latest < builds + MOST_UNDECIDED_BUILDS
    };
    let witnesses = answer
        .witnesses
        .iter()
        .map(|witness| (witness.candidate, witness.has_changed));
    let waiting = [(answer.before, false), (answer.after, true)]
        .into_iter()
        .chain(witnesses)
        .filter(needs_build)
        .map(|(candidate, _)| candidate);
    rebuild(waiting.unique().take(search.width), &answer.suspects)
}

/// Whether the unspoiled trials in the latest build of each side, and of each witness, agree with
/// an answer.
fn is_borne_out(search: &TestSearch, answer: &Answer, was_rebuilt: bool) -> Progress<bool> {
    let witnesses = witnesses_in_doubt(search, answer);
    let mut under_test = vec![answer.before, answer.after];
    under_test.extend(witnesses.iter().map(|witness| witness.candidate));
    // The trials elsewhere stay, since those at the ends say which failure is meant.
    let mut unspoiled: Trials = search.trials.clone();
    for candidate in under_test {
        let latest = latest_build(search, candidate);
        let trials = unspoiled.entry(candidate).or_default();
        trials.retain(|trial| trial.trust == Trust::Unspoiled && trial.build == latest);
    }
    let oracle = CleanOnly(search.oracle);
    let mut policy = search.policy;
    // The test is known to fail by now, so a few passes in a new build must not refute an answer.
    if answer.verdict.blames() {
        policy.first_tries = policy.tries;
    }
    let strict = TestSearch {
        policy,
        trials: &unspoiled,
        oracle: &oracle,
        ..*search
    };

    let must_search_again = search.has_reused_trials() || (was_rebuilt && is_noisy(search));
    let check = || {
        Continue(
            sides_agree(&strict, answer, must_search_again)?
                && witnesses_agree(&strict, answer, &witnesses)?,
        )
    };
    check().map_break(|mut plan: ProbePlan<Candidate>| {
        for probe in &mut plan.probes {
            probe.demand = Demand::Clean;
        }
        ProbePlan {
            suspects: answer.suspects.clone(),
            ..plan
        }
    })
}

/// Whether one run of the test cannot be taken at its word.
fn is_noisy(search: &TestSearch) -> bool {
    search.is_for_metric()
        || search
            .trials
            .values()
            .any(|trials| outcome_tally(trials).is_mixed())
}

/// The witnesses of an answer besides the ends, which are taken as given.
fn witnesses_in_doubt(search: &TestSearch, answer: &Answer) -> Vec<Witness> {
    let is_end = |witness: &Witness| [search.ends.0, search.ends.1].contains(&witness.candidate);
    answer
        .witnesses
        .iter()
        .copied()
        .filter(|witness| !is_end(witness))
        .collect()
}

/// Whether each witness behaves as the answer takes it to, or else cannot be tested any more.
fn witnesses_agree(search: &TestSearch, answer: &Answer, witnesses: &[Witness]) -> Progress<bool> {
    for witness in witnesses {
        let seen = has_changed(search, answer.before, witness.candidate, answer.after)?;
        if seen == Some(!witness.has_changed) {
            return Continue(false);
        }
    }
    Continue(true)
}

/// Whether the two sides compare as an answer says. One pass and one failure are enough to show
/// that. With `must_search_again`, the two sides are searched as a line of their own, and must
/// reach the confidence by themselves.
fn sides_agree(search: &TestSearch, answer: &Answer, must_search_again: bool) -> Progress<bool> {
    if !must_search_again {
        if !answer.verdict.blames() {
            return Continue(true);
        }
        let untried = [answer.after, answer.before]
            .into_iter()
            .filter(|&side| search.at(side).is_empty());
        let probes = untried.map(|side| search.probe(side, 1)).collect_vec();
        if !probes.is_empty() {
            return Break(ProbePlan {
                probes,
                suspects: Vec::new(),
            });
        }
        if has_shown_both_sides(search, answer) {
            return Continue(true);
        }
    }
    let again = first_change(search, &Line::chain(vec![answer.before, answer.after]))?;
    // Two kinds of inconclusive answer do know how their sides compare, and doubt only the cause.
    let has_note = |is_meant: fn(&Note) -> bool| answer.notes.iter().any(is_meant);
    Continue(
        if answer.verdict.blames() || has_note(|note| matches!(note, Note::BaseChanged(_))) {
            again.verdict.blames()
        } else if has_note(|note| matches!(note, Note::FailsOnceBuilt(_))) {
            again.verdict == Verdict::NoChange
        } else {
            again.verdict == answer.verdict
        },
    )
}

fn has_shown_both_sides(search: &TestSearch, answer: &Answer) -> bool {
    let (good, bad) = search.policy.good_and_bad(answer.before, answer.after);
    if search.is_for_metric() {
        return !is_untestable(search, good) && !is_untestable(search, bad);
    }
    has_passed(search, good) && has_failed(search, bad)
}

/// Asks for another build of a candidate that has failed to build just once. A build may fail once
/// for reasons that no pattern knows, so one failure decides nothing.
pub(super) fn see_build_failure_twice(
    search: &TestSearch,
    candidate: Candidate,
    suspects: &[Candidate],
) -> Progress<()> {
    let trials = search.at(candidate);
    let failures = trials
        .iter()
        .filter(|trial| trial.outcome == Outcome::BuildFail);
    let failed_builds = failures.map(|trial| trial.build).unique().count();
    let fruitless = trials.iter().filter(|trial| !trial.outcome.is_real());
    if failed_builds == 1 && fruitless.count() < MOST_ERRORS {
        return rebuild([candidate], suspects);
    }
    Continue(())
}
