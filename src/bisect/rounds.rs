//! The loop of every stage: plan a round of probes, run it, and take in what it showed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use itertools::Itertools;

use super::Bisector;
use super::oracle::StageOracle;
use super::stage::{Answers, Confirmation, Stage, Standing};
use super::trials::Dropped;
use crate::compare::group_by;
use crate::evaluate::{Evaluation, Order, Wanted};
use crate::model::{Attempt, Configuration, Error, Event, Outcome, Result, Verdict};
use crate::search::{Answer, Candidate, Demand, Probe, Progress, TestSearch, plan_round};

/// After this many answers of one test were refuted, its search ends without one.
const MOST_REFUTATIONS: u32 = 3;
const SECONDS_BETWEEN_SAVES: u64 = 5;

/// A search of one test, as a stage asks for it.
pub type Question<'q, T> = &'q dyn Fn(&TestSearch) -> Progress<T>;

/// The probes of one round, each with the position of its test.
type Round = Vec<(usize, Probe<Candidate>)>;

impl Bisector<'_> {
    /// Each test's standing, once all are settled, the budget is spent, or a person must judge.
    pub(super) fn settle<T: Answers>(
        &mut self,
        stage: &mut Stage,
        question: Question<T>,
    ) -> Result<Vec<Standing<T>>> {
        let mut standings = vec![Standing::unstarted(); stage.tests.len()];
        let mut refutations = vec![0; stage.tests.len()];
        let mut saved = Instant::now();
        loop {
            let (round, refuted) = self.plan(stage, question, &mut standings, &refutations);
            for &(at, candidate) in &refuted {
                refutations[at] += 1;
                standings[at] = Standing::unstarted();
                self.distrust(stage, at, candidate)?;
            }
            let admitted: Vec<bool> = round
                .iter()
                .map(|(_, probe)| self.admit_waiting(stage, probe.at))
                .try_collect()?;
            if !refuted.is_empty() || admitted.contains(&true) {
                continue;
            }
            self.estimate(stage, &standings);
            let builds = round.iter().any(|(_, probe)| probe.builds);
            if round.is_empty()
                || self.budget.is_spent(self.engine.spent(), builds)
                || self.record.request.is_manual()
            {
                return Ok(standings);
            }
            if builds || saved.elapsed().as_secs() >= SECONDS_BETWEEN_SAVES {
                self.save()?;
                saved = Instant::now();
            }
            (self.engine.workspace.events)(Event::Progress(self.record.progress()));
            self.probe(stage, round, &mut standings)?;
        }
    }

    /// The next round, and the tests whose evidence was refuted, each with a candidate that showed it.
    fn plan<T: Answers>(
        &self,
        stage: &Stage,
        question: Question<T>,
        standings: &mut [Standing<T>],
        refutations: &[u32],
    ) -> (Round, Vec<(usize, Candidate)>) {
        let tried: HashSet<Candidate> = stage
            .evidence
            .by_test
            .values()
            .flat_map(|own| own.attempts.keys().copied())
            .collect();
        let is_built = |candidate: &Candidate| {
            self.engine
                .evaluator
                .is_built(&stage.dimension.configuration(*candidate))
        };
        let built: HashSet<Candidate> = tried.into_iter().filter(is_built).collect();
        let mut refuted = BTreeMap::new();
        let is_queued = self.engine.workspace.dispatcher.queue().is_some();
        let round = plan_round(stage.tests.len(), self.width(), is_queued, |at, width| {
            let oracle = StageOracle::new(self, stage, &stage.tests[at], &built);
            let search = self.search(stage, &stage.tests[at], &oracle, width);
            let may_start_again = refutations[at] < MOST_REFUTATIONS;
            if let Some(candidate) =
                self.advance(&search, question, &mut standings[at], may_start_again)
            {
                refuted.insert(at, candidate);
                return None;
            }
            standings[at].plan().cloned()
        });
        (round, refuted.into_iter().collect())
    }

    /// Takes one test as far as its trials allow. Gives a candidate at which they were refuted, if any.
    fn advance<T: Answers>(
        &self,
        search: &TestSearch,
        question: Question<T>,
        standing: &mut Standing<T>,
        may_start_again: bool,
    ) -> Option<Candidate> {
        let Standing::Open { proposed, plan } = standing else {
            return None;
        };
        if may_start_again && let Some(candidate) = search.contradicted_candidate() {
            return Some(candidate);
        }
        let found = match proposed.take().map_or_else(|| question(search), Continue) {
            Continue(found) => found,
            Break(wanted) => {
                *plan = wanted;
                return None;
            }
        };
        let mut confirmation = Confirmation::Confirmed;
        for answer in found.answers() {
            if !self.must_confirm(answer, search) {
                if search.has_reused_trials() {
                    confirmation = Confirmation::Unconfirmed;
                }
                continue;
            }
            match search.confirm(answer) {
                Continue(true) => {}
                Continue(false) if may_start_again => return Some(answer.after),
                Continue(false) => confirmation = Confirmation::Refuted,
                Break(_) if self.record.request.rigor.trust_stored => {
                    confirmation = Confirmation::Unconfirmed
                }
                Break(wanted) => {
                    *standing = Standing::Open {
                        proposed: Some(found.clone()),
                        plan: wanted,
                    };
                    return None;
                }
            }
        }
        *standing = Standing::Settled(found, confirmation);
        None
    }

    /// Blame is always confirmed. So is any other answer about a test that the user named, since a
    /// stale result can hide a failure too.
    fn must_confirm(&self, answer: &Answer, search: &TestSearch) -> bool {
        let is_in_doubt = answer.verdict == Verdict::Inconclusive && search.has_reused_trials();
        !self.record.request.is_manual()
            && (answer.verdict.blames() || self.is_named() || is_in_doubt)
    }

    /// Drops all of a test's evidence that may be stale or spoiled, for the rest of this bisection.
    fn distrust(&mut self, stage: &mut Stage, at: usize, candidate: Candidate) -> Result<()> {
        let test = &stage.tests[at];
        self.engine.workspace.warn(format!(
            "{test}: clean builds do not bear out what was seen at {}; dropping its stored, cached and incremental evidence, and searching on",
            stage.dimension.describe(candidate)
        ));
        self.record
            .distrusted
            .insert(test.clone(), self.engine.store().last_id()?);
        stage
            .evidence
            .by_test
            .entry(test.clone())
            .or_default()
            .distrust();
        stage.evidence.forget_waiting();
        self.save()
    }

    /// Runs a round, and adds its attempts to the evidence.
    fn probe<T>(
        &mut self,
        stage: &mut Stage,
        round: Round,
        standings: &mut [Standing<T>],
    ) -> Result<()> {
        let orders = self.orders(stage, round, standings);
        let candidates: HashMap<_, _> = orders
            .iter()
            .map(|(candidate, order)| (order.configuration.on_any_platform(), *candidate))
            .collect();
        let evaluations = self
            .engine
            .execute(orders.into_iter().map(|(_, order)| order).collect())?;
        if evaluations.is_empty() {
            return Err(Error::unfit("a round of probes gave no result"));
        }
        self.tell_probes(stage, &evaluations, &candidates);
        let passed = evaluations
            .iter()
            .map(|evaluation| &evaluation.attempt)
            .filter(|attempt| attempt.outcome == Outcome::Pass);
        let has_passed = |test: &String| {
            stage.evidence.by_test.get(test).is_some_and(|own| {
                own.attempts
                    .values()
                    .flatten()
                    .any(|attempt| attempt.outcome == Outcome::Pass)
            })
        };
        let first_passes = passed
            .map(|attempt| attempt.test.clone())
            .filter(|test| !has_passed(test))
            .unique()
            .collect_vec();
        for evaluation in evaluations {
            let attempt = evaluation.attempt;
            self.made_now
                .insert(attempt.id, (evaluation.trust, evaluation.rebuilt));
            let Some(&candidate) = candidates.get(&attempt.configuration.on_any_platform()) else {
                continue;
            };
            let test = attempt.test.clone();
            self.borrow_from_twin(stage, candidate, &test, evaluation.program);
            let Some(dropped) = self.add(stage, candidate, attempt)? else {
                continue;
            };
            self.engine.workspace.note(match dropped {
                Dropped::BuildFailure => format!(
                    "{} builds now, so its earlier failure does not count",
                    stage.dimension.describe(candidate)
                ),
                Dropped::Spoiled => format!(
                    "{test} varies, and runs leave files; its tree is restored before each run from now on"
                ),
            });
            if let Some(at) = stage.tests.iter().position(|own| *own == test) {
                standings[at] = Standing::unstarted();
            }
        }
        for test in first_passes {
            if self.drop_misread(stage, &test)?
                && let Some(at) = stage.tests.iter().position(|own| *own == test)
            {
                standings[at] = Standing::unstarted();
            }
        }
        Ok(())
    }

    /// Over commits alone, where nothing but the program and its data varies, one program is tested once.
    fn borrow_from_twin(
        &self,
        stage: &mut Stage,
        candidate: Candidate,
        test: &str,
        program: Option<String>,
    ) {
        let is_over_commits = self.record.stage.is_none() && self.grid.toolchains.len() == 1;
        let may_borrow = is_over_commits
            && self.record.request.goal.metric().is_none()
            && !self.record.distrusted.contains_key(test);
        if let Some(program) = program.filter(|_| may_borrow)
            && let Some(evidence) = stage.evidence.by_test.get_mut(test)
            && let Some(twin) = evidence.borrow_from_twin(candidate, program)
        {
            let [own, other] =
                [candidate, twin].map(|candidate| stage.dimension.describe(candidate));
            (self.engine.workspace.events)(Event::Probed(format!(
                "{own} builds the same {test} as {other}"
            )));
        }
    }

    /// A line for each candidate that this round has seen for the first time, or has seen anything new at.
    fn tell_probes(
        &self,
        stage: &Stage,
        evaluations: &[Evaluation],
        candidates: &HashMap<Configuration, Candidate>,
    ) {
        let attempts = evaluations.iter().map(|evaluation| &evaluation.attempt);
        for (configuration, attempts) in
            group_by(attempts, |attempt| attempt.configuration.on_any_platform())
        {
            let Some(&candidate) = candidates.get(&configuration) else {
                continue;
            };
            let is_known = |attempt: &&Attempt| {
                let earlier = stage
                    .evidence
                    .by_test
                    .get(&attempt.test)
                    .map_or(&[][..], |own| own.at(candidate));
                earlier.iter().any(|own| {
                    own.outcome == attempt.outcome && self.made_now.contains_key(&own.id)
                })
            };
            if attempts.iter().all(is_known) {
                continue;
            }
            let counts = attempts
                .iter()
                .counts_by(|attempt| attempt.outcome)
                .into_iter()
                .sorted();
            let seen = counts
                .map(|(outcome, times)| {
                    if attempts.len() == 1 {
                        outcome.to_string()
                    } else {
                        format!("{times} {outcome}")
                    }
                })
                .join(", ");
            let error = attempts
                .iter()
                .find(|attempt| attempt.outcome == Outcome::Error)
                .and_then(|attempt| attempt.signature());
            let why = error.map_or(String::new(), |signature| format!(" ({signature})"));
            (self.engine.workspace.events)(Event::Probed(format!(
                "{seen:<10} {}{why}",
                stage.dimension.describe(candidate)
            )));
        }
    }

    /// Whether commits are built one after another. Under a compiler cache, two that are built at once would
    /// each compile the units that they share.
    pub(super) fn builds_by_turns(&self, configuration: &Configuration) -> bool {
        self.width() == 1
            && self.grid.toolchains.len() == 1
            && self.engine.evaluator.caches_compiles(configuration)
    }

    /// One order for each candidate, with no more builds than the budget has left.
    fn orders<T>(
        &self,
        stage: &Stage,
        round: Round,
        standings: &[Standing<T>],
    ) -> Vec<(Candidate, Order)> {
        let is_queued = self.engine.workspace.dispatcher.queue().is_some();
        let most_builds = self.budget.builds.map_or(usize::MAX, |most| {
            most.saturating_sub(self.engine.spent()) as usize
        });
        let mut by_candidate = BTreeMap::<Candidate, (Demand, BTreeMap<usize, u32>)>::new();
        let mut building = HashSet::new();
        let mut cost = 0;
        let builds_by_turns = self.builds_by_turns(&stage.dimension.configuration(stage.ends.1));
        for (at, probe) in round {
            if probe.builds && !building.contains(&probe.at) {
                let toolchain = stage.dimension.configuration(probe.at).toolchain;
                let own_cost = if self.engine.evaluator.toolchains.is_present(&toolchain) {
                    1
                } else {
                    2
                };
                // The first always goes, or a budget of one could never fetch.
                if cost > 0 && (builds_by_turns || cost + own_cost > most_builds) {
                    continue;
                }
                cost += own_cost;
            }
            let (demand, runs) = by_candidate.entry(probe.at).or_default();
            *demand = probe.demand.max(*demand);
            runs.insert(at, probe.runs);
            // A later look at this build would cost a round in the queue, or the build again.
            if probe.builds && building.insert(probe.at) && is_queued {
                let could_use = |standing: &Standing<T>| {
                    standing
                        .plan()
                        .is_some_and(|plan| plan.suspects.contains(&probe.at))
                };
                for other in standings.iter().positions(could_use) {
                    runs.entry(other).or_insert(probe.runs);
                }
            }
        }
        let order = |(candidate, (demand, runs)): (Candidate, (Demand, BTreeMap<usize, u32>))| {
            let tests = runs
                .into_iter()
                .map(|(at, runs)| (stage.tests[at].clone(), runs))
                .collect_vec();
            let is_distrusted = tests
                .iter()
                .any(|(test, _)| self.record.distrusted.contains_key(test));
            let order = Order {
                demand: if is_distrusted {
                    demand.max(Demand::Clean)
                } else {
                    demand
                },
                isolates_runs: demand != Demand::Any
                    || tests
                        .iter()
                        .any(|(test, _)| stage.evidence.by_test[test].isolates_runs),
                keeps_leftovers: true,
                ..Order::new(
                    stage.dimension.configuration(candidate),
                    Wanted::Named(tests),
                )
            };
            (candidate, order)
        };
        by_candidate.into_iter().map(order).collect()
    }

    /// What is left, for `status`: a build for each halving, and the runs that each has taken so far.
    fn estimate<T>(&mut self, stage: &Stage, standings: &[Standing<T>]) {
        let wait = self
            .engine
            .workspace
            .dispatcher
            .queue()
            .map_or(0.0, |queue| queue.wait);
        let mut suspects = HashSet::<Candidate>::new();
        let mut groups = HashSet::new();
        let mut seconds = 0.0;
        for (test, standing) in stage.tests.iter().zip(standings) {
            let Some(plan) = standing.plan() else {
                continue;
            };
            let evidence = &stage.evidence.by_test[test];
            let (build, run) = evidence.costs();
            let halvings = (plan.suspects.len().max(1) as f64).log2().ceil();
            let runs = evidence.attempts.values().map(Vec::len).sum::<usize>();
            seconds += (halvings + 1.0) * run * runs as f64 / evidence.attempts.len().max(1) as f64;
            // Tests with the same suspects share their builds.
            if groups.insert((plan.suspects.first().copied(), plan.suspects.len())) {
                seconds += halvings * (build + wait);
                suspects.extend(&plan.suspects);
            }
        }
        self.record.candidates_left = suspects.len();
        let has_begun = stage
            .evidence
            .by_test
            .values()
            .any(|own| !own.attempts.is_empty());
        self.record.seconds_left = has_begun.then_some(seconds);
    }
}
