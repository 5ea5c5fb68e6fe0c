//! Drives the product's search over simulated histories. `docs/search.md` has the figures.
//!
//! `cargo bench --bench search -- [TRIALS] [SECTION]`

#[allow(unused)]
#[path = "../src/model/mod.rs"]
mod model;
#[allow(unused)]
#[path = "../src/search/mod.rs"]
mod search;
#[allow(unused)]
#[path = "../src/secrets/mod.rs"]
mod secrets;

use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use model::{Failure, Kind, Outcome};
use search::{
    BuildCost, BuildCosts, Candidate, Conclusion, Costs, Graph, Line, Node, Observation, Outlook,
    Policy, Search, Seen, Step, Subsets, Target, TestSearch, Trial, Trials, plan_round,
};

const COMMITS: usize = 1024;
const DEAR: Costs = Costs {
    build: 100.0,
    run: 1.0,
    wait: 0.0,
};
const RATES: [(f64, f64); 7] = [
    (0.0, 1.0),
    (0.0, 0.5),
    (0.0, 0.3),
    (0.0, 0.1),
    (0.05, 0.5),
    (0.1, 0.9),
    (0.3, 0.3),
];

#[derive(Clone, Copy)]
struct Case {
    commits: usize,
    rates: (f64, f64),
    costs: Costs,
    policy: Policy,
    tests: usize,
    culprits: usize,
    width: usize,
}

impl Case {
    fn new(rates: (f64, f64)) -> Self {
        let policy = Policy::default();
        Self {
            commits: COMMITS,
            rates,
            costs: DEAR,
            policy,
            tests: 1,
            culprits: 1,
            width: 1,
        }
    }
}

/// Sums over trials. The ends' builds and rounds are not counted.
#[derive(Default)]
struct Totals {
    trials: f64,
    right: f64,
    wrong: f64,
    builds: f64,
    most_builds: usize,
    runs: f64,
    rounds: f64,
}

impl Totals {
    fn print(&self, name: &str) {
        let [right, wrong, builds, runs, rounds] =
            [self.right, self.wrong, self.builds, self.runs, self.rounds]
                .map(|sum| sum / self.trials);
        println!(
            "{name:<38} right {:6.2}%  wrong {:5.2}%  builds {builds:5.2} (most {:2})  runs {runs:7.1}  \
             rounds {rounds:5.2}  cost {:6.0}",
            100.0 * right,
            100.0 * wrong,
            self.most_builds,
            runs + 100.0 * builds,
        );
    }
}

/// Trial `seed` has this culprit here and in `scripts/bench_peers.py`.
fn culprit_of(seed: u64, commits: usize) -> Node {
    1 + (seed * 2_654_435_761 % 4_294_967_296 * commits as u64 / 4_294_967_296) as usize
}

fn trial(case: Case, graph: &Graph, seed: u64, totals: &mut Totals) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut culprits = vec![culprit_of(seed, case.commits)];
    culprits.resize_with(case.culprits, || rng.usize(1..=case.commits));
    let mut built = HashSet::from([0, case.commits]);
    let mut observations = vec![Vec::new(); case.tests];
    let mut done = vec![None; case.tests];
    let queued = case.costs.wait > 0.0;
    let mut round = 0;
    loop {
        let is_built = |node| built.contains(&node);
        let search = Search {
            graph,
            policy: &case.policy,
            costs: case.costs,
            is_built: &is_built,
        };
        let probes = plan_round(case.tests, case.width, queued, |test, width| {
            if done[test].is_none() {
                match search.next(&observations[test], width) {
                    Step::Probe(plan) => return Some(plan),
                    Step::Done(conclusion) => done[test] = Some(conclusion),
                }
            }
            None
        });
        if probes.is_empty() {
            break;
        }
        let at_ends = probes.iter().all(|(_, probe)| probe.at % case.commits == 0);
        let builds = probes.iter().any(|(_, probe)| probe.builds);
        totals.rounds += f64::from(builds || (queued && !(at_ends && built.len() == 2)));
        for (test, probe) in probes {
            built.insert(probe.at);
            round += i64::from(!queued);
            let changed = probe.at >= culprits[test % case.culprits];
            for _ in 0..probe.runs {
                let fails = rng.f64() < if changed { case.rates.1 } else { case.rates.0 };
                let seen = if fails { Seen::Fail } else { Seen::Pass };
                observations[test].push(Observation {
                    node: probe.at,
                    seen,
                    round,
                });
                totals.runs += 1.0;
            }
        }
        round += 1;
    }
    for (test, conclusion) in done.into_iter().enumerate() {
        if let Some(Conclusion::Located(located)) = conclusion {
            let right =
                case.rates.0 < case.rates.1 && located.suspects == [culprits[test % case.culprits]];
            *if right {
                &mut totals.right
            } else {
                &mut totals.wrong
            } += 1.0 / case.tests as f64;
        }
    }
    totals.trials += 1.0;
    totals.builds += (built.len() - 2) as f64;
    totals.most_builds = totals.most_builds.max(built.len() - 2);
}

fn measure(name: &str, case: Case, trials: u64) {
    let graph = Graph::chain(case.commits + 1);
    let mut totals = Totals::default();
    (0..trials).for_each(|seed| trial(case, &graph, seed, &mut totals));
    totals.print(name);
}

fn rates(trials: u64) {
    for rates in RATES {
        measure(
            &format!("rates {}, {}", rates.0, rates.1),
            Case::new(rates),
            trials,
        );
    }
}

fn shapes(trials: u64) {
    let plain = Case::new((0.0, 1.0));
    let even = Case {
        costs: Costs { build: 1.0, ..DEAR },
        ..plain
    };
    let trusting = Policy {
        deterministic: true,
        ..Policy::default()
    };
    measure("run as dear as a build", even, trials);
    measure(
        "the same, --deterministic",
        Case {
            policy: trusting,
            ..even
        },
        trials,
    );
    measure(
        "nine installs",
        Case {
            commits: 8,
            ..plain
        },
        trials,
    );
    measure(
        "nine installs, run as dear as a build",
        Case { commits: 8, ..even },
        trials,
    );
    for rate in [0.1, 0.3, 0.5, 0.8] {
        let name = format!("two installs, both failing at {rate}");
        measure(
            &name,
            Case {
                commits: 1,
                ..Case::new((rate, rate))
            },
            trials,
        );
    }
    let many = Case {
        tests: 40,
        culprits: 4,
        ..plain
    };
    measure("40 tests, 4 culprits", many, trials / 10);
    measure(
        "the same on 8 workers",
        Case { width: 8, ..many },
        trials / 10,
    );
    for rates in [(0.0, 1.0), (0.0, 0.5)] {
        let case = Case {
            costs: Costs {
                wait: 1000.0,
                ..DEAR
            },
            width: 8,
            ..Case::new(rates)
        };
        measure(
            &format!("queue, 8 jobs, rates {}, {}", rates.0, rates.1),
            case,
            trials,
        );
    }
}

/// The seconds until a search has its answer, where `width_for` says how many builds a round has.
fn seconds_of_search(
    mut outlook: Outlook,
    wait: f64,
    seed: u64,
    width_for: fn(&Outlook) -> usize,
) -> f64 {
    let graph = Graph::chain(COMMITS + 1);
    let policy = Policy {
        deterministic: true,
        ..Policy::default()
    };
    let search = Search {
        graph: &graph,
        policy: &policy,
        costs: Costs { wait, ..DEAR },
        is_built: &|_| false,
    };
    let observe = |node| Observation {
        node,
        seen: if node >= culprit_of(seed, COMMITS) {
            Seen::Fail
        } else {
            Seen::Pass
        },
        round: 0,
    };
    let mut observations = vec![observe(0), observe(COMMITS)];
    let mut seconds = 0.0;
    while let Step::Probe(plan) = search.next(&observations, width_for(&outlook)) {
        seconds += wait + outlook.seconds_of_round(plan.probes.len());
        outlook.trees = outlook.trees.max(plan.probes.len());
        outlook.suspects = plan.suspects.len().div_ceil(plan.probes.len() + 1);
        observations.extend(plan.probes.iter().map(|probe| observe(probe.at)));
    }
    seconds
}

/// What building several candidates at once saves, on 64 cores and behind a queue.
fn machines(trials: u64) {
    let cost = |seconds, busy_cores: f64| BuildCost {
        seconds,
        cpu_seconds: seconds * busy_cores,
    };
    let projects = [
        ("a few long units", cost(1200.0, 4.0), cost(600.0, 2.0)),
        (
            "many units, a long link",
            cost(1200.0, 48.0),
            cost(300.0, 4.0),
        ),
        (
            "many units, all touched",
            cost(1200.0, 60.0),
            cost(1000.0, 60.0),
        ),
    ];
    for (name, from_nothing, incremental) in projects {
        let minutes = |cores, wait, width_for| {
            let outlook = Outlook {
                suspects: COMMITS,
                cores,
                costs: BuildCosts {
                    from_nothing,
                    incremental: Some(incremental),
                },
                run_seconds: 10.0,
                trees: 1,
            };
            let each = (0..trials).map(|seed| seconds_of_search(outlook, wait, seed, width_for));
            each.sum::<f64>() / trials as f64 / 60.0
        };
        println!(
            "{name:<26} minutes on 64 cores: {:3.0} one at a time, {:3.0} as chosen; \
             behind a queue: {:3.0} one at a time, {:3.0} with 8 jobs",
            minutes(64, 0.0, |_| 1),
            minutes(64, 0.0, Outlook::best_width),
            minutes(8 * 64, 1800.0, |_| 1),
            minutes(8 * 64, 1800.0, |_| 8),
        );
    }
}

/// One draw of noise with a standard deviation of one, outliers aside.
fn noise(shape: &str, rng: &mut fastrand::Rng) -> f64 {
    let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
    match shape {
        "log-normal" => (0.5 * normal).exp() / 0.6039,
        "5% outliers" if rng.f64() < 0.05 => normal + 20.0 * rng.f64(),
        _ => normal,
    }
}

/// A trial is right if it names the culprit, and only that, within twelve builds.
fn metric_trial(shape: &str, step: f64, line: &Line, seed: u64, totals: &mut Totals) {
    let (mut rng, culprit) = (fastrand::Rng::with_seed(seed), culprit_of(seed, COMMITS));
    let (mut trials, mut round) = (Trials::new(), 0);
    let answers = loop {
        let target = Target::Metric {
            exact: false,
            threshold: None,
        };
        let ends = (line.old_end(), line.new_end());
        let policy = Policy::default();
        let hunt = TestSearch {
            trials: &trials,
            ends,
            target,
            policy,
            costs: DEAR,
            oracle: &trials,
            width: 1,
        };
        let plan = match search::changes(&hunt, line) {
            Continue(answers) => break answers,
            Break(plan) => plan,
        };
        for probe in plan.probes {
            for _ in 0..probe.runs {
                let value =
                    100.0 + noise(shape, &mut rng) + step * f64::from(probe.at.0 >= culprit);
                round += 1;
                let trial = Trial {
                    value: Some(value),
                    ..Trial::new(Outcome::Pass, round)
                };
                trials.entry(probe.at).or_default().push(trial);
            }
        }
    };
    let blamed: Vec<usize> = answers
        .iter()
        .filter(|a| a.verdict.blames())
        .map(|a| a.after.0)
        .collect();
    let builds = trials.len() - 2;
    totals.right += f64::from(step > 0.0 && blamed == [culprit] && builds <= 12);
    totals.wrong += f64::from(
        blamed
            .iter()
            .any(|&commit| step == 0.0 || commit != culprit),
    );
    totals.trials += 1.0;
    totals.builds += builds as f64;
    totals.rounds += builds as f64;
    totals.most_builds = totals.most_builds.max(builds);
    totals.runs += round as f64;
}

fn metrics(trials: u64) {
    let line = Line::chain((0..=COMMITS).map(Candidate).collect());
    for shape in ["normal", "log-normal", "5% outliers"] {
        for step in [2.0, 0.0] {
            let mut totals = Totals::default();
            (0..trials).for_each(|seed| metric_trial(shape, step, &line, seed, &mut totals));
            totals.print(&format!("metric, {shape}, step {step}"));
        }
    }
}

/// A test fails at `rate` when all of `guilty` members of 1,000 are in the subset.
fn subset_trial(guilty: usize, rate: f64, seed: u64, totals: &mut Totals) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut culprits = rng.choose_multiple(0..1000, guilty);
    culprits.sort_unstable();
    let subsets = Subsets::new(1000);
    let mut trials = Trials::new();
    let mut round = 0;
    let found = loop {
        let search = TestSearch {
            trials: &trials,
            ends: subsets.ends(),
            target: Target::SameKind,
            policy: Policy::default(),
            costs: DEAR,
            oracle: &trials,
            width: 1,
        };
        let plan = match search::smallest_subset(&search, &subsets, &subsets.all()) {
            Continue(found) => break found,
            Break(plan) => plan,
        };
        for probe in plan.probes {
            round += 1;
            let members = subsets.members(probe.at);
            let mut trial = Trial::new(Outcome::Pass, round);
            if culprits.iter().all(|culprit| members.contains(culprit)) && rng.f64() < rate {
                trial.outcome = Outcome::Fail;
                trial.failure = Some(Failure::new(Kind::WrongResult, "wrong"));
            }
            trials.entry(probe.at).or_default().push(trial);
        }
    };
    let builds = trials.len() - 2;
    totals.right += f64::from(found.members == culprits);
    totals.wrong += f64::from(found.answer.verdict.blames() && found.members != culprits);
    totals.trials += 1.0;
    totals.builds += builds as f64;
    totals.rounds += builds as f64;
    totals.most_builds = totals.most_builds.max(builds);
    totals.runs += round as f64;
}

fn subsets(trials: u64) {
    for (guilty, rate) in [(1, 1.0), (2, 1.0), (1, 0.3)] {
        let mut totals = Totals::default();
        (0..trials).for_each(|seed| subset_trial(guilty, rate, seed, &mut totals));
        totals.print(&format!("subset, {guilty} of 1,000, rate {rate}"));
    }
}

/// The slowest choice of a probe among 100,000 commits, of which a fifth are merges.
fn large() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut parents: Vec<Vec<Node>> = vec![Vec::new()];
    let mut main = vec![0];
    while parents.len() < 100_000 {
        let mut tip = main[main.len().saturating_sub(rng.usize(1..200))];
        for _ in 0..rng.usize(1..8) {
            parents.push(vec![tip]);
            tip = parents.len() - 1;
        }
        parents.push(vec![main[main.len() - 1], tip]);
        main.push(parents.len() - 1);
    }
    let graph = Graph::new(parents, 0);
    let (culprit, policy) = (61_803, Policy::default());
    let (mut observations, mut built, mut slowest) = (Vec::new(), HashSet::new(), 0.0_f64);
    let conclusion = loop {
        let is_built = |node| built.contains(&node);
        let search = Search {
            graph: &graph,
            policy: &policy,
            costs: DEAR,
            is_built: &is_built,
        };
        let start = Instant::now();
        let step = search.next(&observations, 1);
        slowest = slowest.max(start.elapsed().as_secs_f64());
        match step {
            Step::Done(conclusion) => break conclusion,
            Step::Probe(plan) => {
                for probe in plan.probes {
                    built.insert(probe.at);
                    let seen = if graph.ancestors(probe.at)[culprit] {
                        Seen::Fail
                    } else {
                        Seen::Pass
                    };
                    observations.push(Observation {
                        node: probe.at,
                        seen,
                        round: observations.len() as i64,
                    });
                }
            }
        }
    };
    let right = matches!(conclusion, Conclusion::Located(located) if located.suspects == [culprit]);
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap_or("unknown");
    println!(
        "100,000 commits with merges: right {right}, {} builds, slowest choice {:.0} ms, peak memory {}",
        built.len() - 2,
        1000.0 * slowest,
        peak.trim(),
    );
}

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let trials = arguments
        .first()
        .and_then(|word| word.parse().ok())
        .unwrap_or(2000);
    let wanted = |section: &str| arguments.get(1).is_none_or(|word| word == section);
    if wanted("rates") {
        rates(trials);
    }
    if wanted("shapes") {
        shapes(trials);
    }
    if wanted("machines") {
        machines(trials / 10);
    }
    if wanted("metrics") {
        metrics(trials);
    }
    if wanted("subsets") {
        subsets(trials / 10);
    }
    if wanted("large") {
        large();
    }
}
