//! A bisection from its request to its findings.

pub mod ends;
mod evidence;
mod field;
mod findings;
mod manual;
mod notes;
mod rounds;

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Instant;

use evidence::Evidence;
use field::Field;
use jiff::Timestamp;

use super::lab::BUILD_TEST;
use super::{Events, Home, Lab, Options, Project, new_uid};
use crate::model::{
    Bisection, Error, ErrorKind, Outcome, RESOURCES, Request, Result, State, Threshold, Verdict,
};
use crate::rocm::Installs;
use crate::search::{Answer, Costs, Hunt, Point, Policy, Target, Wish};
use crate::suite::{Suite, check_selection, select};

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
    _lock: File,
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
        let mut lab = Lab::with_installs(home, project, installs, options, events)?;
        request.submodule.iter().try_for_each(|inside| lab.source.enter(inside))?;
        if let Some(gone) = request.installs.iter().find(|name| lab.installs.named(name).is_none()) {
            return Err(lab.installs.no_match(gone));
        }
        let suite = &lab.project.suite;
        request.variant.iter().try_for_each(|name| suite.variant(name).map(drop))?;
        if suite.discover.is_empty() && !request.manual && record.tests.is_empty() {
            check_selection(&suite.tests, &request.selection)?;
            lab.check_has_rocm(request.installs.first().map(String::as_str), &request.selection)?;
        }
        request.metric.iter().try_for_each(|metric| check_metric(suite, metric))?;
        if request.arch.is_none() {
            request.arch = Some(lab.usual_arch(request.installs.last().map(String::as_str))?);
        }
        let field = Field::new(&lab, request)?;
        if request.commits.is_empty() {
            lab.note_uncommitted_work()?;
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
        pursued.map_err(|error| if error.kind == ErrorKind::Input { error } else { error.hint(resume) })?;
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
            let answers = || standings.iter().flatten().flatten();
            if !answers().any(|answer| answer.verdict.blames()) {
                self.check_ends(&evidence)?;
            }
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

/// Refuses a metric that no test has. With `discover`, which tests there are is not known yet.
fn check_metric(suite: &Suite, metric: &str) -> Result<()> {
    let own = suite.tests.iter().flat_map(|test| test.recipe.metrics.keys()).map(String::as_str);
    let usual = ["seconds", "build_seconds", "max_rss"].into_iter().chain(RESOURCES);
    let known: BTreeSet<&str> = usual.chain(own).collect();
    if known.contains(metric) || !suite.discover.is_empty() {
        return Ok(());
    }
    let listed = format!("metrics: {}", Vec::from_iter(known.iter().copied()).join(", "));
    Err(Error::input(format!("there is no metric `{metric}`")).detail(listed).suggest(metric, known))
}
