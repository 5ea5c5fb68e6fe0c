//! The loop of every stage: plan a round of probes, run it, and hand the results to the ledger. So each
//! stage has the same handling of flaky tests, untestable candidates, budgets and queues.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::dimension::Dimension;
use super::idle::{Idleness, Pass, find_idle, passes_in_question};
use super::lab::Lab;
use super::ledger::{
    Answers, Case, Dropped, Ledger, Purpose, Question, Sought, Stage, Standing, advance,
};
use super::orders::{Round, orders};
use super::progress::{estimate, tell_probes};
use super::rules::Rules;
use crate::evaluate::Order;
use crate::model::{Error, Event, Outcome, Result};
use crate::search::{Candidate, Oracle, Outlook, TestSearch, plan_round};

/// While only runs are made, the bisection is stored this often.
const BETWEEN_SAVES: Duration = Duration::from_secs(5);

/// A candidate is probed at most so often for each of the `--tries` of each test. A sound search
/// gives up long before that, so this limit only ends one that has a bug.
const MOST_PROBES_A_TRY: usize = 120;

/// Runs the probes that stages ask for in a lab, and enters their results in the ledger.
pub struct Prober<'p> {
    pub lab: &'p mut dyn Lab,
    pub(super) ledger: &'p mut Ledger,
}

/// Tells the search of one test which candidates cost no build.
struct BuiltCandidates<'b> {
    lab: &'b dyn Lab,
    stage: &'b Stage<'b>,
    test: &'b str,
    /// The candidates whose shared build is there.
    shared: &'b HashSet<Candidate>,
    /// Whether the shared build is all that the test needs.
    is_shared_enough: bool,
    /// Whether a candidate's tree may since have been moved to another commit.
    is_incremental: bool,
}

impl Oracle for BuiltCandidates<'_> {
    fn is_built(&self, candidate: Candidate) -> bool {
        let has_its_tree = || {
            let configuration = self.stage.dimension.configuration(candidate);
            !self.stage.evidence(self.test).at(candidate).is_empty()
                && (!self.is_incremental || self.lab.is_built(&configuration, Some(self.test)))
        };
        self.shared.contains(&candidate) && (self.is_shared_enough || has_its_tree())
    }

    fn is_built_clean(&self, candidate: Candidate) -> bool {
        self.lab
            .is_built_clean(&self.stage.dimension.configuration(candidate), self.test)
    }
}

/// One question, put to every test of a stage. Tests are known by their positions.
struct Inquiry<'i, T> {
    question: Question<'i, T>,
    purpose: Purpose,
    standings: Vec<Standing<T>>,
    /// How many answers of each test have been refuted.
    refutations: Vec<u32>,
    /// How many rounds have probed each candidate.
    probes: HashMap<Candidate, usize>,
    /// The passes whose launches have been looked at.
    looked_at: HashSet<Pass>,
    /// How many candidates the next round may build.
    width: usize,
    /// The greatest width of any round so far, which is how many incremental trees there may be.
    greatest_width: usize,
}

impl<T> Inquiry<'_, T> {
    /// Counts a probe, and refuses one that has been made too often to teach anything.
    fn count_probe(&mut self, stage: &Stage, rules: &Rules, candidate: Candidate) -> Result<()> {
        let policy = rules.policy(stage.sought.is_named);
        let tries = if policy.deterministic {
            1
        } else {
            policy.tries
        };
        let most = MOST_PROBES_A_TRY * tries as usize * stage.sought.tests.len();
        let probes = self.probes.entry(candidate).or_default();
        if *probes >= most {
            let place = stage.dimension.describe(candidate);
            let message =
                format!("{place} was probed {probes} times, and the search got no further");
            return Err(
                Error::unfit(message).hint("this is a bug in gpubisect; other ends may avoid it")
            );
        }
        *probes += 1;
        Ok(())
    }
}

/// What the tests' searches ask for next.
struct Plan {
    round: Round,
    /// The tests whose evidence was refuted, each with the candidate that showed it.
    refuted: BTreeMap<usize, Candidate>,
}

impl Prober<'_> {
    pub fn rules(&self) -> &Rules {
        &self.ledger.rules
    }

    /// Begins a stage, with the stored attempts that still apply.
    pub fn open<'d>(
        &mut self,
        dimension: &'d dyn Dimension,
        ends: (Candidate, Candidate),
        sought: Sought,
    ) -> Result<Stage<'d>> {
        self.ledger.open(self.lab, dimension, ends, sought)
    }

    /// Each test's standing, once all are settled, the budget is spent, or a person must judge.
    pub fn settle<T: Answers>(
        &mut self,
        stage: &mut Stage,
        question: Question<T>,
        purpose: Purpose,
    ) -> Result<Vec<Standing<T>>> {
        let tests = stage.sought.tests.len();
        let mut inquiry = Inquiry {
            question,
            purpose,
            standings: vec![Standing::unstarted(); tests],
            refutations: vec![0; tests],
            probes: HashMap::new(),
            looked_at: HashSet::new(),
            width: self.rules().width,
            greatest_width: 1,
        };
        let mut saved = Instant::now();
        loop {
            let Plan { round, refuted } = self.plan(stage, &mut inquiry);
            let mut has_new_evidence = !refuted.is_empty();
            for (position, candidate) in refuted {
                inquiry.refutations[position] += 1;
                inquiry.standings[position] = Standing::unstarted();
                self.distrust(stage, position, candidate)?;
            }
            for (_, probe) in &round {
                has_new_evidence |= self.ledger.admit_waiting(self.lab, stage, probe.at)?;
            }
            if has_new_evidence {
                continue;
            }
            match self.drop_idle_passes(stage, &mut inquiry)? {
                Idleness::Known(idle) if idle.is_empty() => {}
                Idleness::Known(_) => continue,
                Idleness::OutOfBudget => return Ok(inquiry.standings),
            }
            let left = estimate(stage, &inquiry.standings, &self.ledger.rules);
            self.lab.show_progress(left);
            let builds = round.iter().any(|(_, probe)| probe.builds);
            let budget = self.lab.budget_left();
            let is_allowed = if builds {
                budget.allows_a_build()
            } else {
                budget.allows_runs()
            };
            if round.is_empty() || !is_allowed || self.rules().is_manual() {
                return Ok(inquiry.standings);
            }
            let orders = orders(
                self.lab,
                self.ledger,
                stage,
                round,
                &inquiry.standings,
                inquiry.width,
            );
            inquiry.greatest_width = inquiry.greatest_width.max(inquiry.width);
            for &candidate in orders.keys() {
                inquiry.count_probe(stage, self.rules(), candidate)?;
            }
            if builds || saved.elapsed() >= BETWEEN_SAVES {
                self.lab.save(self.ledger.doubts())?;
                saved = Instant::now();
            }
            for test in self.probe(stage, orders)? {
                if let Some(position) = stage.sought.tests.iter().position(|name| *name == test) {
                    inquiry.standings[position] = Standing::unstarted();
                }
            }
            if let Some(outlook) = self.outlook(stage, left.candidates, inquiry.greatest_width) {
                inquiry.width = outlook.best_width();
            }
        }
    }

    /// Has each search begin again that rests on an idle pass, and gives those passes. Where the
    /// budget does not allow a look at the passes, the answers that rest on them are left untested.
    fn drop_idle_passes<T: Answers>(
        &mut self,
        stage: &mut Stage,
        inquiry: &mut Inquiry<T>,
    ) -> Result<Idleness> {
        let mut passes = passes_in_question(self.ledger, stage, &inquiry.standings);
        passes.retain(|pass| inquiry.looked_at.insert(pass.clone()));
        let idle = match find_idle(self.lab, self.ledger, stage, passes.clone())? {
            Idleness::Known(idle) => idle,
            Idleness::OutOfBudget => {
                for pass in passes {
                    inquiry.standings[pass.position].reopen();
                }
                return Ok(Idleness::OutOfBudget);
            }
        };
        for pass in &idle {
            let test = stage.sought.tests[pass.position].clone();
            let place = stage.dimension.describe(pass.candidate);
            self.lab.tell(Event::Note(format!(
                "{test} launches no kernel at {place}, so its pass there does not count"
            )));
            self.ledger.mark_idle(stage, &test, pass.candidate);
            inquiry.standings[pass.position] = Standing::unstarted();
        }
        Ok(Idleness::Known(idle))
    }

    /// What the number of builds at once is chosen by. `None` where that number is not ours to
    /// choose, or nothing has been timed yet.
    fn outlook(&self, stage: &Stage, suspects: usize, trees: usize) -> Option<Outlook> {
        // More builds at once make more builds in all. That is too dear under a budget of builds, and
        // among releases, each of which may have to be fetched.
        if self.lab.budget_left().builds.is_some() || !stage.dimension.has_commits() {
            return None;
        }
        Some(Outlook {
            suspects,
            cores: self.rules().spare_cores?,
            costs: self.lab.build_costs()?,
            run_seconds: stage
                .all_evidence()
                .map(|evidence| evidence.costs().run)
                .sum(),
            trees,
        })
    }

    /// Takes each test's search as far as its trials allow, and gathers the probes that they ask
    /// for.
    fn plan<T: Answers>(&self, stage: &Stage, inquiry: &mut Inquiry<T>) -> Plan {
        let lab = &*self.lab;
        let rules = self.rules();
        let tried = stage
            .all_evidence()
            .flat_map(|evidence| evidence.attempts().keys().copied());
        let is_built =
            |candidate: &Candidate| lab.is_built(&stage.dimension.configuration(*candidate), None);
        let shared: HashSet<Candidate> = tried.unique().filter(is_built).collect();

        let tests = &stage.sought.tests;
        let mut refuted = BTreeMap::new();
        let round = plan_round(
            tests.len(),
            inquiry.width,
            rules.is_queued(),
            |position, width| {
                let test = &tests[position];
                let is_shared_enough = !lab.has_own_steps(test) && !self.ledger.is_distrusted(test);
                let oracle = BuiltCandidates {
                    lab,
                    stage,
                    test,
                    shared: &shared,
                    is_shared_enough,
                    is_incremental: rules.steers_incrementally && stage.dimension.has_commits(),
                };
                let case = Case {
                    test,
                    sought: &stage.sought,
                    search: &TestSearch {
                        width,
                        ..stage.search(test, rules, &oracle)
                    },
                    question: inquiry.question,
                    purpose: inquiry.purpose,
                    refutations: inquiry.refutations[position],
                };
                let standing = &mut inquiry.standings[position];
                if let Some(candidate) = advance(self.ledger, &case, standing) {
                    refuted.insert(position, candidate);
                    return None;
                }
                standing.plan().cloned()
            },
        );
        Plan { round, refuted }
    }

    /// Drops a test's doubtful evidence, after clean builds have contradicted it at a candidate.
    fn distrust(&mut self, stage: &mut Stage, position: usize, candidate: Candidate) -> Result<()> {
        let test = stage.sought.tests[position].clone();
        let place = stage.dimension.describe(candidate);
        self.lab.tell(Event::Warning(format!(
            "{test}: clean builds do not bear out what was seen at {place}; \
             dropping the evidence of earlier builds, and searching on"
        )));
        let maybe_stale = self.ledger.distrust(stage, &test);
        self.lab.withdraw(maybe_stale)?;
        self.lab.save(self.ledger.doubts())
    }

    /// Runs a round, and enters its results. Gives the tests that lost trials by that.
    fn probe(
        &mut self,
        stage: &mut Stage,
        orders: BTreeMap<Candidate, Order>,
    ) -> Result<Vec<String>> {
        let candidates: HashMap<_, _> = orders
            .iter()
            .map(|(&candidate, order)| (order.configuration.on_any_platform(), candidate))
            .collect();
        let evaluations = self.lab.evaluate(orders.into_values().collect())?;
        if evaluations.is_empty() {
            return Err(Error::unfit("a round of probes gave no result"));
        }
        let results = evaluations.into_iter().filter_map(|evaluation| {
            let candidate = candidates.get(&evaluation.attempt.configuration.on_any_platform())?;
            let is_sought = stage.seeks(&evaluation.attempt.test);
            is_sought.then_some((*candidate, evaluation))
        });
        let results = results.collect_vec();
        tell_probes(self.lab, self.ledger, stage, &results);

        let attempts = results.iter().map(|(_, evaluation)| &evaluation.attempt);
        let passed = attempts
            .filter(|attempt| attempt.outcome == Outcome::Pass)
            .map(|attempt| attempt.test.clone());
        let first_passes = passed
            .unique()
            .filter(|test| !has_passed(stage, test))
            .collect_vec();

        let mut shaken = Vec::new();
        for (candidate, evaluation) in results {
            let test = evaluation.attempt.test.clone();
            let note = match self.ledger.enter(self.lab, stage, candidate, evaluation)? {
                None => continue,
                Some(Dropped::BuildFailure) => {
                    let place = stage.dimension.describe(candidate);
                    format!("{place} builds now, so its earlier failure does not count")
                }
                Some(Dropped::Spoiled) => {
                    format!(
                        "{test} varies, and runs leave files; its tree is restored before each run from now on"
                    )
                }
            };
            self.lab.tell(Event::Note(note));
            shaken.push(test);
        }
        for test in first_passes {
            if self.ledger.drop_misread(self.lab, stage, &test)? {
                shaken.push(test);
            }
        }
        Ok(shaken)
    }
}

fn has_passed(stage: &Stage, test: &str) -> bool {
    let mut attempts = stage.evidence(test).attempts().values().flatten();
    attempts.any(|attempt| attempt.outcome == Outcome::Pass)
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow::Break;

    use super::*;
    use crate::bisect::fake::Bench;
    use crate::model::Configuration;
    use crate::search::{Answer, Demand, Line, Probe, ProbePlan, Target, changes};

    const ONLY: Candidate = Candidate(0);

    /// Puts a question about the one candidate of a dimension, at which the test passes.
    fn settle(question: Question<Vec<Answer>>) -> Result<Vec<Standing<Vec<Answer>>>> {
        let mut bench = Bench::new(|_, _| Outcome::Pass);
        let mut prober = bench.prober();
        prober.ledger.rules.rigor.deterministic = true;
        let dimension = vec![Configuration::default()];
        let sought = Sought {
            tests: vec!["t".into()],
            target: Target::SameKind,
            is_named: true,
            signature: None,
            shown_by: None,
            kernels: HashMap::new(),
            good_end: Configuration::default(),
        };
        let mut stage = prober.open(&dimension, (ONLY, ONLY), sought)?;
        prober.settle(&mut stage, question, Purpose::Convict)
    }

    #[test]
    fn a_search_between_a_candidate_and_itself_ends() {
        let standings = settle(&|search| changes(search, &Line::chain(vec![ONLY, ONLY])));
        assert!(matches!(standings.unwrap()[..], [Standing::Settled(_)]));
    }

    #[test]
    fn a_search_that_never_has_enough_is_ended() {
        let probe = Probe {
            at: ONLY,
            runs: 1,
            builds: false,
            demand: Demand::Any,
        };
        let plan = ProbePlan {
            probes: vec![probe],
            suspects: Vec::new(),
        };
        let error = settle(&|_| Break(plan.clone())).err().unwrap();
        assert!(error.to_string().contains("probed 120 times"), "{error}");
    }
}
