use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::conclusion::Doubt;
use super::*;
use crate::model::{Failure, Kind, Outcome, Verdict};

const COSTS: Costs = Costs {
    build: 100.0,
    run: 1.0,
    wait: 0.0,
};

/// A random graph in which every node leads to the last.
fn graph(rng: &mut fastrand::Rng, len: usize) -> Graph {
    let mut parents: Vec<Vec<Node>> = vec![Vec::new()];
    let mut tips = vec![0];
    for node in 1..len {
        let mut of_node = if node == len - 1 {
            tips.clone()
        } else {
            vec![rng.usize(node.saturating_sub(4)..node)]
        };
        of_node.extend(
            (rng.u8(..4) == 0)
                .then(|| rng.usize(..node))
                .filter(|other| !of_node.contains(other)),
        );
        tips.retain(|tip| !of_node.contains(tip));
        tips.push(node);
        parents.push(of_node);
    }
    Graph::new(parents, 0)
}

/// Searches to the end, starting from `observations`, and gives each step that it took.
fn drive(
    graph: &Graph,
    policy: Policy,
    width: usize,
    observations: &mut Vec<Observation>,
    see: &dyn Fn(Node, usize) -> Seen,
) -> Vec<(usize, Step)> {
    let mut steps = Vec::new();
    loop {
        let built: HashSet<Node> = observations
            .iter()
            .map(|observation| observation.node)
            .collect();
        let is_built = |node| built.contains(&node);
        let step = Search {
            graph,
            policy: &policy,
            costs: COSTS,
            is_built: &is_built,
        }
        .next(observations, width);
        steps.push((observations.len(), step.clone()));
        let Step::Probe(plan) = step else {
            return steps;
        };
        assert!(steps.len() < 3000, "the search ends");
        for probe in plan.probes {
            let run = observations
                .iter()
                .filter(|observation| observation.node == probe.at)
                .count();
            observations.push(Observation {
                node: probe.at,
                seen: see(probe.at, run),
                round: observations.len() as i64,
            });
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_truth_is_among_the_suspects_and_resuming_changes_nothing(
        seed: u64, len in 2..50_usize, period in 1..3_usize, untestable in 0..4_u64, width in 1..4_usize, find_fix: bool,
    ) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let graph = graph(&mut rng, len);
        let culprit = rng.usize(1..len);
        let broken: Vec<bool> = (0..len).map(|node| node % (len - 1) != 0 && rng.u64(..8) < untestable).collect();
        let see = |node: Node, run: usize| match graph.ancestors(node)[culprit] != find_fix {
            _ if broken[node] => Seen::Untestable,
            true if (run + node).is_multiple_of(period) => Seen::Fail,
            _ => Seen::Pass,
        };
        let policy = Policy { find_fix, deterministic: period == 1 && rng.bool(), confidence: 0.9999, ..Policy::default() };
        let mut observations = Vec::new();
        let steps = drive(&graph, policy, width, &mut observations, &see);
        let Some((_, Step::Done(Conclusion::Located(located)))) = steps.last() else { panic!("{:?}", steps.last()) };
        prop_assert!(located.suspects.contains(&culprit), "{culprit} is not in {located:?}");
        prop_assert!(untestable > 0 || located.suspects == [culprit]);

        let stop = rng.usize(..steps.len());
        observations.truncate(steps[stop].0);
        prop_assert_eq!(&drive(&graph, policy, width, &mut observations, &see)[..], &steps[stop..]);
    }

    #[test]
    fn whatever_history_does_a_culprit_fails_and_its_parents_pass(seed: u64, len in 3..40_usize, deterministic: bool) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let graph = graph(&mut rng, len);
        let fails: Vec<bool> = (0..len).map(|node| node == len - 1 || (node > 0 && rng.bool())).collect();
        let see = |node: Node, _| if fails[node] { Seen::Fail } else { Seen::Pass };
        let steps = drive(&graph, Policy { deterministic, tries: 10, ..Policy::default() }, 1, &mut Vec::new(), &see);
        if let Some((_, Step::Done(Conclusion::Located(located)))) = steps.last() && located.suspects == [located.after] {
            // A parent may fail for a reason that a later, passing commit has cured.
            let is_cleared = |&parent: &Node| (parent..len).any(|later| !fails[later] && graph.ancestors(later)[parent]);
            prop_assert!(fails[located.after] && !fails[located.before], "{located:?}");
            prop_assert!(graph.parents(located.after).iter().all(is_cleared), "{located:?}");
        }
    }
}

#[test]
fn a_long_untestable_stretch_is_given_up_on_with_every_suspect_listed() {
    let see = |node: Node, _| match node {
        ..400 => Seen::Pass,
        400..600 => Seen::Untestable,
        _ => Seen::Fail,
    };
    let mut observations = Vec::new();
    let steps = drive(
        &Graph::chain(1025),
        Policy::default(),
        1,
        &mut observations,
        &see,
    );
    let Some((_, Step::Done(Conclusion::Located(located)))) = steps.last() else {
        panic!()
    };
    assert_eq!(located.suspects, Vec::from_iter(400..=600));
    assert!(
        observations
            .iter()
            .map(|observation| observation.node)
            .collect::<HashSet<_>>()
            .len()
            < 40
    );
}

#[test]
fn trusted_runs_that_disagree_are_a_contradiction() {
    let mut observations = Vec::from([(0, Seen::Pass), (4, Seen::Fail), (4, Seen::Pass)].map(
        |(node, seen)| Observation {
            node,
            seen,
            round: 0,
        },
    ));
    let steps = drive(
        &Graph::chain(5),
        Policy {
            deterministic: true,
            ..Policy::default()
        },
        1,
        &mut observations,
        &|_, _| Seen::Pass,
    );
    assert_eq!(
        steps[0].1,
        Step::Done(Conclusion::Inconclusive(Doubt::Contradiction(4)))
    );
}

/// The share of seeded searches over 256 commits that blame a commit other than the true culprit.
fn false_blame_rate(rates: (f64, f64), searches: u64) -> f64 {
    let graph = Graph::chain(257);
    let blames_falsely = |seed: &u64| {
        let rng = std::cell::RefCell::new(fastrand::Rng::with_seed(*seed));
        let culprit = rng.borrow_mut().usize(1..257);
        let see = |node: Node, _| {
            let rate = if node >= culprit { rates.1 } else { rates.0 };
            if rng.borrow_mut().f64() < rate {
                Seen::Fail
            } else {
                Seen::Pass
            }
        };
        match drive(&graph, Policy::default(), 1, &mut Vec::new(), &see).pop() {
            Some((_, Step::Done(Conclusion::Located(located)))) => {
                rates.0 == rates.1 || located.suspects != [culprit]
            }
            _ => false,
        }
    };
    (0..searches).filter(blames_falsely).count() as f64 / searches as f64
}

#[test]
fn false_blame_stays_within_the_stated_confidence() {
    assert_eq!(false_blame_rate((0.0, 1.0), 50), 0.0);
    assert!(false_blame_rate((0.0, 0.5), 100) <= 0.01);
    assert!(false_blame_rate((0.1, 0.9), 100) <= 0.01);
    assert_eq!(false_blame_rate((0.3, 0.3), 50), 0.0);
}

fn search_over(trials: &Trials, ends: (Candidate, Candidate)) -> TestSearch<'_> {
    TestSearch {
        trials,
        ends,
        target: Target::SameKind,
        policy: Policy::default(),
        costs: COSTS,
        oracle: trials,
        width: 1,
    }
}

fn trial(outcome: Outcome, round: i64) -> Trial {
    Trial {
        failure: (outcome == Outcome::Fail).then(|| Failure::new(Kind::WrongResult, "wrong")),
        ..Trial::new(outcome, round)
    }
}

/// Makes the trials that a search asks for until it ends, and gives its result with them.
fn answer_probes<T>(
    ends: (Candidate, Candidate),
    question: impl Fn(&TestSearch) -> Progress<T>,
    mut outcome: impl FnMut(Candidate) -> Outcome,
) -> (T, Trials) {
    let mut trials = Trials::new();
    for round in 0..5000 {
        let plan = match question(&search_over(&trials, ends)) {
            Continue(found) => return (found, trials),
            Break(plan) => plan,
        };
        for probe in plan.probes {
            let made = trial(outcome(probe.at), round);
            trials.entry(probe.at).or_default().push(made);
        }
    }
    panic!("the search does not end");
}

/// The subset that is found where `outcome` says how each behaves, and how many were built.
fn search_subsets(
    len: usize,
    outcome: impl Fn(&[usize]) -> Outcome,
) -> (Vec<usize>, Verdict, usize) {
    let subsets = Subsets::new(len);
    let (found, trials) = answer_probes(
        subsets.ends(),
        |search| smallest_subset(search, &subsets, &subsets.all()),
        |candidate| outcome(&subsets.members(candidate)),
    );
    (found.members, found.answer.verdict, trials.len() - 2)
}

fn fails_if(condition: bool) -> Outcome {
    if condition {
        Outcome::Fail
    } else {
        Outcome::Pass
    }
}

#[test]
fn one_guilty_member_of_a_thousand_takes_at_most_twelve_builds() {
    for guilty in [0, 1, 499, 998, 999] {
        let (members, verdict, builds) =
            search_subsets(1000, |members| fails_if(members.contains(&guilty)));
        assert_eq!((members, verdict), (vec![guilty], Verdict::Culprit));
        assert!(builds <= 12, "{builds} builds");
    }
}

#[test]
fn members_that_fail_only_together_are_all_found() {
    for guilty in [vec![0, 1], vec![3, 39], vec![5, 6, 30]] {
        let found = search_subsets(40, |members| {
            fails_if(guilty.iter().all(|member| members.contains(member)))
        });
        assert_eq!((found.0, found.1), (guilty, Verdict::Culprit));
    }
}

#[test]
fn members_that_cannot_be_parted_are_a_range() {
    let outcome = |members: &[usize]| match (members.contains(&4), members.contains(&5)) {
        (fourth, fifth) if fourth != fifth => Outcome::Skip,
        (both, _) => fails_if(both),
    };
    let (members, verdict, _) = search_subsets(10, outcome);
    assert_eq!((members, verdict), (vec![4, 5], Verdict::Range));
}

#[test]
fn a_good_end_that_passed_once_and_now_always_fails_is_given_up_on() {
    let mut observations = vec![Observation {
        node: 0,
        seen: Seen::Pass,
        round: 0,
    }];
    let steps = drive(
        &Graph::chain(3),
        Policy::default(),
        1,
        &mut observations,
        &|_, _| Seen::Fail,
    );
    assert_eq!(steps.last().unwrap().1, Step::Done(Conclusion::NoChange));
    assert!(observations.len() < 500, "{} runs", observations.len());
}

#[test]
fn a_candidate_that_failed_to_build_once_and_then_only_skips_is_given_up_on() {
    let candidate = Candidate(1);
    let mut first = Some(Outcome::BuildFail);
    let ((), trials) = answer_probes(
        (Candidate(0), candidate),
        |search| {
            if search.at(candidate).is_empty() {
                return Break(ProbePlan {
                    probes: vec![search.probe(candidate, 1)],
                    suspects: Vec::new(),
                });
            }
            super::confirm::see_build_failure_twice(search, candidate, &[])
        },
        |_| first.take().unwrap_or(Outcome::Skip),
    );
    assert_eq!(trials[&candidate].len(), 4);
}

#[test]
fn a_few_lucky_passes_of_a_rebuilt_culprit_refute_nothing_where_no_test_was_named() {
    let (parent, culprit) = (Candidate(0), Candidate(1));
    let mut trials = Trials::new();
    for round in 0..43 {
        let build = usize::from(round >= 40);
        let has_failed = build == 0 && round % 4 == 0;
        for (candidate, outcome) in [(parent, Outcome::Pass), (culprit, fails_if(has_failed))] {
            let made = Trial {
                build,
                ..trial(outcome, round)
            };
            trials.entry(candidate).or_default().push(made);
        }
    }
    let mut search = search_over(&trials, (parent, culprit));
    search.policy.first_tries = 3;
    let answer = Answer::new(Verdict::Culprit, parent, culprit);
    let plan = confirm(&search, &answer, 2).break_value().unwrap();
    assert_eq!(plan.probes[0].at, culprit);
}

#[test]
fn one_lucky_pass_of_a_flaky_test_does_not_count_as_a_build_of_the_parent() {
    let (parent, culprit) = (Candidate(0), Candidate(1));
    // The culprit fails every other run in both its builds, and the parent's second build only passes.
    let confirm_after = |passes_in_first_build: i64| {
        let mut trials = Trials::new();
        for round in 0..80 {
            let build = usize::from(round >= 40);
            let mut add = |candidate, outcome| {
                let made = Trial {
                    build,
                    ..trial(outcome, round)
                };
                trials.entry(candidate).or_default().push(made);
            };
            add(culprit, fails_if(round % 2 == 0));
            if build == 1 || round < passes_in_first_build {
                add(parent, Outcome::Pass);
            }
        }
        let answer = Answer::new(Verdict::Culprit, parent, culprit);
        confirm(&search_over(&trials, (parent, culprit)), &answer, 2)
    };

    let plan = confirm_after(1).break_value().unwrap();
    assert_eq!(plan.probes.len(), 1);
    assert_eq!(plan.probes[0].at, parent);
    assert_eq!(plan.probes[0].demand, Demand::Rebuilt);
    assert_eq!(confirm_after(10).continue_value(), Some(true));
}
