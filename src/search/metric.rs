//! The search for a step in a metric. Values are cut at the midpoint between the ends, which makes
//! a step look like a flaky failure, and the same search finds it.

use std::ops::ControlFlow::{Break, Continue};

use itertools::Itertools;

use super::answer::{Answer, Note};
use super::evidence::Seen;
use super::failure::trusts_single_runs;
use super::line::{Candidate, Line};
use super::policy::Policy;
use super::probe::ProbePlan;
use super::test_search::{Progress, Target, TestSearch};
use super::trial::{Trial, is_given_up_on};
use crate::model::Verdict;
use crate::model::stats::{median, rank_excess, spread};

/// Two candidates must differ by so many standard errors. The bar is high, since they are compared
/// again after every run.
const CLEAR: f64 = 3.3;
/// A further step is looked for if it may be this share of the whole change.
const WORTH_FINDING: f64 = 0.2;
/// At most so many runs in a row at one candidate count, so that a drifting machine cannot pass for
/// a step.
const LONGEST_TURN: usize = 4;

/// A step must be so many times as large as the difference between two builds of one candidate.
const SPREADS_IN_A_STEP: f64 = 2.0;

/// How the metric at one candidate compares with that at another.
enum Difference {
    /// It is higher by this much.
    Step(f64),
    /// It is not seen to be higher, although a step of this size would have been.
    None(f64),
    Untestable(Candidate),
}

/// A trial's value, signed so that the hunted change makes it rise.
fn level(search: &TestSearch, trial: &Trial) -> Option<f64> {
    trial.value.map(|value| {
        if search.policy.find_fix {
            -value
        } else {
            value
        }
    })
}

fn levels(search: &TestSearch, candidate: Candidate) -> Vec<f64> {
    search
        .at(candidate)
        .iter()
        .filter_map(|trial| level(search, trial))
        .collect()
}

/// Every step of the metric on a line. Never empty: an answer that blames nothing says why.
pub(super) fn steps(search: &TestSearch, line: &Line) -> Progress<Vec<Answer>> {
    let old = line.old_end();
    let new = line.new_end();
    let threshold = match search.target {
        Target::Metric {
            threshold: Some(threshold),
            ..
        } => threshold.amount(median(&levels(search, old))),
        _ => 0.0,
    };
    let at_ends = |verdict, note| Continue(vec![Answer::new(verdict, old, new).noting(note)]);
    match difference(search, line, old, new, threshold)? {
        Difference::Untestable(end) => at_ends(Verdict::Inconclusive, Note::EndUntestable(end)),
        Difference::None(resolution) => {
            let note = if has_moved_back(search, line, threshold)? {
                Note::OtherDirection
            } else {
                Note::Resolution(resolution)
            };
            at_ends(Verdict::NoChange, note)
        }
        Difference::Step(whole) => {
            let mut found = steps_within(search, line, threshold.max(WORTH_FINDING * whole))?;
            if found.iter().any(|step| step.verdict.blames()) {
                found.retain(|step| step.verdict.blames());
            }
            if found.is_empty() {
                at_ends(Verdict::Inconclusive, Note::Gradual)
            } else {
                Continue(found)
            }
        }
    }
}

/// Whether the ends of a line differ by `least` against the direction that is hunted.
fn has_moved_back(search: &TestSearch, line: &Line, least: f64) -> Progress<bool> {
    let old = line.old_end();
    let new = line.new_end();
    if median(&levels(search, old)) <= median(&levels(search, new)) + least {
        return Continue(false);
    }
    Continue(matches!(
        difference(search, line, new, old, least)?,
        Difference::Step(_)
    ))
}

/// Whether an answer's step stands clear of the differences between builds of one candidate. Those are
/// noise that no number of runs averages out.
pub(super) fn exceeds_spread_of_builds(search: &TestSearch, answer: &Answer) -> bool {
    let spread_at = |candidate: Candidate| {
        let measured = search
            .at(candidate)
            .iter()
            .filter_map(|trial| Some((trial.build, level(search, trial)?)));
        let medians = measured
            .into_group_map()
            .into_values()
            .map(|values| median(&values));
        medians
            .minmax()
            .into_option()
            .map_or(0.0, |(low, high)| high - low)
    };
    let step = median(&levels(search, answer.after)) - median(&levels(search, answer.before));
    step > SPREADS_IN_A_STEP * spread_at(answer.before).max(spread_at(answer.after))
}

/// The steps of at least `least` on a line whose ends differ, oldest first.
fn steps_within(search: &TestSearch, line: &Line, least: f64) -> Progress<Vec<Answer>> {
    let old = line.old_end();
    let new = line.new_end();
    if let Some(middle) = plateau(search, line, least) {
        let earlier = steps_between(search, line, old, middle, least)?;
        return Continue([earlier, steps_between(search, line, middle, new, least)?].concat());
    }
    let cut = f64::midpoint(median(&levels(search, old)), median(&levels(search, new)));
    let policy = Policy {
        deterministic: trusts_single_runs(search),
        find_fix: false,
        ..search.policy
    };
    let step = search.search(line, &policy, |trial| {
        let is_above_cut = level(search, trial)? > cut;
        Some(if is_above_cut { Seen::Fail } else { Seen::Pass })
    })?;
    if step.verdict == Verdict::Inconclusive {
        return Continue(vec![step]);
    }
    if !step.verdict.blames() {
        return Continue(Vec::new());
    }
    let before = step.before;
    let after = step.after;
    let Difference::Step(_) = difference(search, line, before, after, least)? else {
        return Continue(Vec::new());
    };
    let earlier = steps_between(search, line, old, before, least)?;
    let later = steps_between(search, line, after, new, least)?;
    Continue([earlier, vec![step], later].concat())
}

/// The steps on the part of a line between two candidates, which need not differ.
fn steps_between(
    search: &TestSearch,
    line: &Line,
    old: Candidate,
    new: Candidate,
    least: f64,
) -> Progress<Vec<Answer>> {
    let part = line.between(old, new);
    if !part.suspects().is_empty()
        && matches!(
            difference(search, &part, old, new, least)?,
            Difference::Step(_)
        )
    {
        return steps_within(search, &part, least);
    }
    Continue(Vec::new())
}

/// A measured candidate that is clearly above the old end and clearly below the new one.
fn plateau(search: &TestSearch, line: &Line, least: f64) -> Option<Candidate> {
    let low = levels(search, line.old_end());
    let high = levels(search, line.new_end());
    let apart = |a: &[f64], b: &[f64]| rank_excess(a, b) > CLEAR && median(b) - median(a) >= least;
    let is_plateau = |&candidate: &Candidate| {
        let middle = levels(search, candidate);
        line.node(candidate) > Some(line.graph.old_end())
            && apart(&low, &middle)
            && apart(&middle, &high)
    };
    search.trials.keys().copied().find(is_plateau)
}

/// Measures two candidates by turns until `high` is seen to be above `low` by `least`, or not.
fn difference(
    search: &TestSearch,
    line: &Line,
    low: Candidate,
    high: Candidate,
    least: f64,
) -> Progress<Difference> {
    let more = |candidates: Vec<Candidate>| {
        let are_both_built = search.oracle.is_built(low) && search.oracle.is_built(high);
        // A turn has several runs where it costs a wait in a queue, or a build.
        let runs = if trusts_single_runs(search) {
            1
        } else if search.costs.wait > 0.0 {
            16
        } else if are_both_built {
            1
        } else {
            LONGEST_TURN as u32
        };
        let probes = candidates
            .into_iter()
            .map(|candidate| search.probe(candidate, runs))
            .collect();
        Break(ProbePlan {
            probes,
            suspects: line.suspects(),
        })
    };
    for candidate in [high, low] {
        let measured = levels(search, candidate).len();
        if is_given_up_on(search.at(candidate), measured, trusts_single_runs(search)) {
            return Continue(Difference::Untestable(candidate));
        }
    }
    let unmeasured: Vec<Candidate> = [high, low]
        .into_iter()
        .filter(|&candidate| levels(search, candidate).is_empty())
        .collect();
    if !unmeasured.is_empty() {
        return more(unmeasured);
    }
    if trusts_single_runs(search) {
        let step = median(&levels(search, high)) - median(&levels(search, low));
        return Continue(if step > 0.0 && step >= least {
            Difference::Step(step)
        } else {
            Difference::None(least)
        });
    }
    let (lows, highs) = by_turns(search, low, high);
    let step = median(&highs) - median(&lows);
    let pairs = lows.len();
    // This is the standard error of a difference of medians.
    let error = 1.253 * spread(&lows).hypot(spread(&highs)) / (pairs as f64).sqrt();
    let enough = pairs >= search.policy.tries.max(8) as usize;
    if rank_excess(&lows, &highs) > CLEAR && step > 0.0 && step >= least {
        Continue(Difference::Step(step))
    } else if enough || (pairs >= 8 && step + 2.5 * error <= least) {
        Continue(Difference::None(least.max((CLEAR + 1.0) * error)))
    } else {
        more(vec![low, high])
    }
}

/// The values of two candidates that were measured next to each other in time, equally many.
fn by_turns(search: &TestSearch, low: Candidate, high: Candidate) -> (Vec<f64>, Vec<f64>) {
    let mut events = Vec::new();
    for (side, candidate) in [low, high].into_iter().enumerate() {
        events.extend(
            search
                .at(candidate)
                .iter()
                .filter_map(|trial| Some((trial.round, side, level(search, trial)?))),
        );
    }
    events.sort_by_key(|&(round, side, _)| (round, side));
    let mut paired = [Vec::new(), Vec::new()];
    // These values are all of one side, and each waits for a value of the other to be paired with.
    let mut waiting: Vec<(i64, usize, f64)> = Vec::new();
    for (round, side, value) in events {
        match waiting.pop_if(|other| other.1 != side) {
            Some((_, other_side, other)) => {
                paired[side].push(value);
                paired[other_side].push(other);
            }
            None => {
                waiting.push((round, side, value));
                if waiting.len() > LONGEST_TURN && waiting[0].0 != round {
                    waiting.remove(0);
                }
            }
        }
    }
    paired.into()
}
