//! Runs a bisection: asks each test's hunt what it lacks, gets that, and asks again.

pub mod ends;
mod evidence;
mod field;
mod findings;
pub mod manual;

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use jiff::Timestamp;

use super::lab::{BUILD_TEST, Order, Want};
use super::sweep::check_selection;
use super::{Events, Home, Lab, Options, Project, new_uid};
use crate::model::text::count;
use crate::model::{
    Action, Bisection, Error, Outcome, RESOURCES, Request, Result, State, Threshold, Verdict,
};
use crate::rocm::Installs;
use crate::search::{Answer, Costs, Hunt, Point, Policy, Probe, Target, Wish, plan_round};
use crate::suite::select;
use evidence::Evidence;
use field::Field;

const TRIES: u32 = 60;
/// With no test named, each gets this many runs to fail.
const TRIES_UNNAMED: u32 = 3;
/// A build is timed once, so by default only a change of this many percent counts.
const BUILD_TIME_THRESHOLD: f64 = 25.0;

/// Limits on one sitting. They are checked between rounds, so nothing is cut off.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub builds: Option<u32>,
    pub deadline: Option<Instant>,
}

pub fn begin(request: Request, suite: &str) -> Bisection {
    Bisection {
        id: 0,
        uid: new_uid(),
        suite: suite.to_string(),
        nightly: false,
        started: Timestamp::now(),
        updated: Timestamp::now(),
        request,
        state: State::Open,
        tests: Vec::new(),
        marks: Vec::new(),
        current: None,
        builds: 0,
        runs: 0,
        candidates_left: 0,
        seconds_left: None,
        findings: Vec::new(),
        notes: Vec::new(),
    }
}

pub struct Bisector<'a> {
    pub record: Bisection,
    lab: Lab<'a>,
    field: Field,
    /// The counts from earlier sittings.
    before: (u32, u32),
    _lock: std::fs::File,
}

/// Where each test's hunt stands.
type Standing = std::result::Result<Vec<Answer>, Wish<Point>>;

impl<'a> Bisector<'a> {
    /// Checks all that can be checked without building, and stores the bisection.
    pub fn open(
        mut record: Bisection,
        home: &Home,
        project: Project,
        installs: Installs,
        rebuild: bool,
        events: Events<'a>,
    ) -> Result<Self> {
        let running = || {
            Error::input(format!("bisection {} is being run by another process", record.id))
                .hint("`gpubisect status` shows how far it is")
        };
        let lock = home.try_lock(&record.uid)?.ok_or_else(running)?;
        let request = &mut record.request;
        let options = Options {
            command: "start",
            owner: Some(record.uid.clone()),
            jobs: request.jobs,
            launcher: request.launcher.clone(),
            execution: serde_json::from_value(request.executor.clone()).unwrap_or_default(),
            patches: request.patches.clone(),
            include_disabled: request.selection.include_disabled,
            rebuild,
            timed: request.metric.is_some(),
            drop_passing_logs: false,
        };
        let mut lab = Lab::open(home, project, installs, options, events)?;
        if let Some(gone) = request.installs.iter().find(|name| lab.installs.named(name).is_none()) {
            return Err(lab.installs.no_match(gone));
        }
        let suite = &lab.project.suite;
        request.variant.iter().try_for_each(|name| suite.variant(name).map(drop))?;
        if suite.discover.is_empty() && !request.manual && record.tests.is_empty() {
            check_selection(&suite.tests, &request.selection)?;
            lab.check_has_rocm(request.installs.first().map(String::as_str), &request.selection)?;
        }
        if let Some(metric) = &request.metric {
            let own = suite
                .tests
                .iter()
                .chain(suite.discover.iter().map(|discover| &discover.template))
                .flat_map(|test| test.recipe.metrics.keys());
            let known: Vec<&str> = ["seconds", "build_seconds", "max_rss"]
                .into_iter()
                .chain(RESOURCES)
                .chain(own.map(String::as_str))
                .collect();
            if !known.contains(&metric.as_str()) && suite.discover.is_empty() {
                return Err(Error::input(format!("there is no metric `{metric}`"))
                    .detail(format!("metrics: {}", known.join(", ")))
                    .suggest(metric, known));
            }
        }
        if request.arch.is_none() {
            request.arch = Some(lab.usual_arch(request.installs.last().map(String::as_str))?);
        }
        let field = Field::new(&lab, request)?;
        if request.commits.is_empty() && lab.source.layer(None)?.1 {
            lab.note("testing the working tree, with its uncommitted changes");
        }
        if record.id == 0 {
            record.candidates_left = field
                .course
                .routes()
                .iter()
                .map(|route| route.line.graph.candidates().count())
                .max()
                .unwrap_or(0);
        }
        let mut bisector = Self { before: (record.builds, record.runs), record, lab, field, _lock: lock };
        bisector.save()?;
        Ok(bisector)
    }

    fn save(&mut self) -> Result<()> {
        // Always later than before, since the later of two states is the one that is kept.
        self.record.updated =
            Timestamp::now().max(self.record.updated + jiff::SignedDuration::from_millis(1));
        (self.record.builds, self.record.runs) =
            (self.before.0 + self.lab.builds, self.before.1 + self.lab.runs);
        self.lab.store.write(|writer| writer.save(&mut self.record))
    }

    /// Goes on until there is an answer, the budget is spent, or a person must judge.
    pub fn pursue(mut self, budget: Budget) -> Result<Bisection> {
        (self.record.state, self.record.current) = (State::Open, None);
        let pursued = self.hunt_all(budget);
        let saved = self.save();
        let resume = format!("`gpubisect resume {}` continues", self.record.id);
        pursued.map_err(|error| {
            if error.kind == crate::model::ErrorKind::Input { error } else { error.hint(resume) }
        })?;
        saved.and_then(|()| self.lab.trim_cache()).map(|()| self.record)
    }

    fn hunt_all(&mut self, budget: Budget) -> Result<()> {
        self.lab.take_over_jobs()?;
        if self.record.tests.is_empty() {
            self.record.tests = self.resolve_tests()?;
        }
        loop {
            let mut evidence = Evidence::load(&mut self.lab, &self.field, &self.record)?;
            let standings = self.rounds(&mut evidence, budget)?;
            if self.record.state == State::Waiting {
                return Ok(());
            }
            self.check_ends(&evidence)?;
            let answers = || standings.iter().flatten().flatten();
            let is_done = standings.iter().all(|standing| standing.is_ok());
            let request = &mut self.record.request;
            if is_done
                && !request.spare_bad.is_empty()
                && answers().all(|answer| answer.verdict == Verdict::NotReproduced)
            {
                let spare = request.spare_bad.remove(0);
                self.lab.note(format!(
                    "nothing fails at the bad end, so trying ROCm {spare}, which --bad matches too"
                ));
                request
                    .installs
                    .truncate(request.installs.iter().position(|name| *name == spare).unwrap_or(0) + 1);
                self.field = Field::new(&self.lab, request)?;
                continue;
            }
            (self.record.findings, self.record.notes) = self.findings(&evidence, standings);
            self.record.state = if is_done { State::Done } else { State::Open };
            return Ok(());
        }
    }

    fn ends(&self) -> (Point, Point) {
        let (old, new) = self.field.course.ends();
        self.policy().healthy_and_sick(old, new)
    }

    fn resolve_tests(&mut self) -> Result<Vec<String>> {
        let selection = self.record.request.selection.clone();
        if self.record.request.manual {
            return Ok(vec![manual::TEST.to_string()]);
        }
        let mut tests = self.lab.project.suite.tests.clone();
        if !self.lab.project.suite.discover.is_empty() {
            let (healthy, sick) = self.ends();
            tests =
                self.lab.check_discovered(&[sick, healthy].map(|end| self.field.config(end)), &selection)?;
        }
        let mut names: Vec<String> = select(tests, &selection).into_iter().map(|test| test.name).collect();
        if names.is_empty() {
            names = if selection.names.is_empty() { vec![BUILD_TEST.to_string()] } else { selection.names };
        }
        Ok(names)
    }

    /// Whether the user said which tests fail.
    fn is_named(&self) -> bool {
        let request = &self.record.request;
        request.bare || request.manual || !request.selection.names.is_empty()
    }

    fn policy(&self) -> Policy {
        let request = &self.record.request;
        Policy {
            confidence: request.confidence,
            tries: request.tries.unwrap_or(TRIES),
            first_tries: request.tries.unwrap_or(if self.is_named() { TRIES } else { TRIES_UNNAMED }),
            deterministic: request.deterministic || request.manual,
            find_fix: request.find_fix,
        }
    }

    fn hunt<'h>(
        &self,
        evidence: &'h Evidence,
        test: &str,
        is_built: &'h dyn Fn(Point) -> bool,
        width: usize,
    ) -> Hunt<'h> {
        let (request, dossier) = (&self.record.request, &evidence.by_test[test]);
        let target = match request.metric.as_deref() {
            Some("build_seconds") => Target::Metric {
                exact: true,
                threshold: request.threshold.or(Some(Threshold::Percent(BUILD_TIME_THRESHOLD))),
            },
            Some(name) => Target::Metric { exact: RESOURCES.contains(&name), threshold: request.threshold },
            None if request.any_failure => Target::AnyFailure,
            None => Target::SameKind,
        };
        let (build, run) = dossier.costs();
        // Until a run has been timed, a queued probe must not bet on many repeats.
        let wait = self.lab.queue().map_or(0.0, |(wait, _)| wait);
        let run = if dossier.attempts.is_empty() { run.max(wait / 48.0) } else { run };
        let costs = Costs { build, run, wait };
        Hunt {
            trials: &dossier.trials,
            ends: self.field.course.ends(),
            target,
            policy: self.policy(),
            costs,
            is_built,
            width,
        }
    }

    fn rounds(&mut self, evidence: &mut Evidence, budget: Budget) -> Result<Vec<Standing>> {
        let tests = self.record.tests.clone();
        let mut standings: Vec<Standing> =
            vec![Err(Wish { probes: Vec::new(), suspects: Vec::new() }); tests.len()];
        let queue = self.lab.queue();
        let width = if self.record.request.manual {
            1
        } else {
            self.record.request.jobs.or(queue.map(|(_, most)| most)).unwrap_or(1)
        };
        let mut saved = Instant::now();
        loop {
            let built: HashSet<Point> = evidence
                .points()
                .into_iter()
                .filter(|&point| self.lab.is_built(&self.field.config(point)))
                .collect();
            let probes = plan_round(tests.len(), width, queue.is_some(), |at, width| {
                if standings[at].is_err() {
                    let own = self.lab.project.suite.test(&tests[at]).is_some_and(|test| {
                        test.recipe.build.is_some() || matches!(test.recipe.action, Action::Kernel(_))
                    });
                    let attempts = &evidence.by_test[&tests[at]].attempts;
                    let is_built = |point| built.contains(&point) && (!own || attempts.contains_key(&point));
                    standings[at] = self
                        .hunt(evidence, &tests[at], &is_built, width)
                        .follow(&self.field.course, self.record.request.isolate);
                }
                standings[at].clone().err()
            });
            self.estimate(evidence, &standings);
            let builds = probes.iter().any(|(_, probe)| probe.builds);
            let spent = budget.deadline.is_some_and(|deadline| Instant::now() >= deadline)
                || (builds && budget.builds.is_some_and(|most| self.lab.builds >= most));
            if probes.is_empty() || spent {
                return Ok(standings);
            }
            if self.record.request.manual {
                if self.present(probes[0].1.at)? {
                    return Ok(standings);
                }
                *evidence = Evidence::load(&mut self.lab, &self.field, &self.record)?;
                continue;
            }
            if builds || saved.elapsed().as_secs() >= 5 {
                self.save()?;
                saved = Instant::now();
            }
            if builds && self.record.candidates_left > 1 {
                self.lab.note(format!("{} left", count(self.record.candidates_left, "candidate")));
            }
            let spare =
                budget.builds.map_or(usize::MAX, |most| most.saturating_sub(self.lab.builds) as usize);
            let orders = self.orders(probes, &standings, spare);
            let attempts = self.lab.execute(orders)?;
            if attempts.is_empty() {
                return Err(Error::unfit("a round of probes gave no result"));
            }
            attempts.into_iter().try_for_each(|attempt| evidence.add(&self.lab, &self.field, attempt))?;
        }
    }

    /// One order for each point, with at most `most_builds` that are not built.
    fn orders(
        &self,
        probes: Vec<(usize, Probe<Point>)>,
        standings: &[Standing],
        most_builds: usize,
    ) -> Vec<Order> {
        let (mut by_point, mut building) = (BTreeMap::<Point, BTreeMap<usize, u32>>::new(), HashSet::new());
        for (at, probe) in probes {
            if probe.builds && !building.contains(&probe.at) && building.len() >= most_builds {
                continue;
            }
            let runs = by_point.entry(probe.at).or_default();
            runs.insert(at, probe.runs);
            // A later look at this build would cost a round in the queue, or the build again.
            if probe.builds && building.insert(probe.at) && self.lab.queue().is_some() {
                let could_use = |standing: &Standing| {
                    standing.as_ref().is_err_and(|wish| wish.suspects.contains(&probe.at))
                };
                for other in (0..standings.len()).filter(|&other| could_use(&standings[other])) {
                    runs.entry(other).or_insert(probe.runs);
                }
            }
        }
        let order = |(point, runs): (Point, BTreeMap<usize, u32>)| Order {
            config: self.field.config(point),
            want: Want::Named(
                runs.into_iter().map(|(at, runs)| (self.record.tests[at].clone(), runs)).collect(),
            ),
        };
        by_point.into_iter().map(order).collect()
    }

    /// What is left, for `status`: a build for each halving, and the runs that each has taken so far.
    fn estimate(&mut self, evidence: &Evidence, standings: &[Standing]) {
        let (mut suspects, mut groups, mut seconds) = (HashSet::new(), HashSet::new(), 0.0);
        for (test, wish) in self
            .record
            .tests
            .iter()
            .zip(standings)
            .filter_map(|(test, standing)| Some((test, standing.as_ref().err()?)))
        {
            let dossier = &evidence.by_test[test];
            let ((build, run), halvings) =
                (dossier.costs(), (wish.suspects.len().max(1) as f64).log2().ceil());
            let runs_each = dossier.attempts.values().map(Vec::len).sum::<usize>() as f64
                / dossier.attempts.len().max(1) as f64;
            let is_first = groups.insert((wish.suspects.first().copied(), wish.suspects.len()));
            seconds += (halvings + 1.0) * run * runs_each
                + if is_first {
                    halvings * (build + self.lab.queue().map_or(0.0, |(wait, _)| wait))
                } else {
                    0.0
                };
            suspects.extend(wish.suspects.iter().filter(|_| is_first).copied());
        }
        self.record.candidates_left = suspects.len();
        self.record.seconds_left = (!evidence.points().is_empty()).then_some(seconds);
    }

    /// An end that gives only `error` means that the machine or the install is unfit.
    fn check_ends(&self, evidence: &Evidence) -> Result<()> {
        for end in <[Point; 2]>::from(self.ends()) {
            let attempts =
                || evidence.by_test.values().filter_map(|dossier| dossier.attempts.get(&end)).flatten();
            let error = attempts()
                .filter(|attempt| attempt.outcome == Outcome::Error)
                .min_by_key(|attempt| attempt.id);
            if let Some(error) = error.filter(|_| !attempts().any(|attempt| attempt.outcome.is_real())) {
                return Err(Error::unfit(format!(
                    "{} gives only errors, so nothing can be concluded",
                    self.field.describe(end)
                ))
                .detail(error.signature().unwrap_or(""))
                .hint(format!("`gpubisect show {}` has the log", error.id)));
            }
        }
        Ok(())
    }
}
