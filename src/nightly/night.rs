//! One night, from its lock to the delivery of its news.

use std::collections::BTreeMap;
use std::fs::File;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::hunts::Hunts;
use super::news::{News, Notifier};
use super::plan::Plan;
use super::pursuit::Pursuit;
use super::references::of_last_good_nights;
use crate::compare::group_by;
use crate::compare::known::notes_on_known_issues;
use crate::compare::night::{Memory, SuiteFacts, series};
use crate::compare::steadiness::MEMORY;
use crate::engine::Engine;
use crate::engine::sweep::sweep;
use crate::evaluate::{Order, Wanted};
use crate::model::{
    Attempt, Change, Configuration, Error, ErrorKind, Events, KnownIssues, Outcome, Result,
    Selection, utc_day,
};
use crate::os::files::name;
use crate::os::new_uid;
use crate::project::{Home, Project};
use crate::store::{Filter, Logs, Store};
use crate::toolchain::releases::installs_for;
use crate::workspace::Options;

/// Each job waits in the queue, so there a doubtful test is run this many times in one go.
const RERUNS_IN_A_QUEUE: u32 = 8;

pub struct Night<'a> {
    engine: Engine<'a>,
    plan: Plan,
    suite: String,
    uid: String,
    started: Timestamp,
    _lock: File,
}

impl<'a> Night<'a> {
    pub fn open(home: &Home, project: Project, mut plan: Plan, events: Events<'a>) -> Result<Self> {
        let suite = project.suite.name.clone();
        let Some(lock) = home.try_lock(&format!("nightly {suite}"))? else {
            return Err(Error::unfit(format!(
                "another nightly of {suite} is still running, and holds the lock"
            ))
            .hint("wait for it; if nights overlap, shorten them with --bisect-time"));
        };
        plan.adopt(project.suite.nightly.clone());
        let arch = plan.selector.archs.first().map(String::as_str);
        let installs = installs_for(home, &project, &plan.options.execution, arch, events)?;
        plan.cover_the_usual(&installs);
        let uid = new_uid();
        let options = Options {
            command: "nightly",
            owner: Some(uid.clone()),
            drop_passing_logs: true,
            tests_the_tip: plan.selector.commits.is_empty(),
            ..plan.options.clone()
        };
        Ok(Self {
            engine: Engine::with_installs(home, project, installs, options, events)?,
            plan,
            suite,
            uid,
            started: Timestamp::now(),
            _lock: lock,
        })
    }

    /// Runs the night, and gives its news. If the machine is unfit, that is in the news and is no error.
    pub fn run(&mut self) -> Result<News> {
        let mut news = News {
            suite: self.suite.clone(),
            ..News::default()
        };
        match self.observe(&mut news) {
            Err(error) if error.kind == ErrorKind::Unfit => {
                news.error = Some([vec![error.message], error.details].concat().join(": "))
            }
            other => other?,
        }
        Ok(news)
    }

    /// Counts this night, so that the next is compared with it. Until then, the next would find the same
    /// news again. `to_deliver` is the JSON for the notifier, which is kept in the same transaction.
    pub fn close(&self, to_deliver: Option<&str>) -> Result<()> {
        self.engine.store().write(|writer| {
            if let Some(json) = to_deliver {
                writer.add_undelivered_news(&self.suite, json)?;
            }
            writer.add_night(&self.uid, &self.suite, self.started)
        })
    }

    /// Delivers tonight's news, after any that earlier nights could not.
    pub fn notify(&self, notifier: &Notifier) -> Result<()> {
        notifier.deliver(self.engine.store(), &self.suite)
    }

    fn observe(&mut self, news: &mut News) -> Result<()> {
        if let Some(branch) = &self.plan.branch {
            self.plan.selector.commits = vec![self.fetch(branch, news)?];
        }
        let configurations = self.plan.selector.configurations(&mut self.engine)?;
        news.commit = configurations[0].commit.clone();
        let known = self.engine.workspace.project.known_issues();
        let mut memory = Memory::default();
        let mut last_night = Vec::new();
        for night in latest_nights(self.engine.store(), &self.suite, &known)? {
            last_night = self.engine.store().attempts(&night, Logs::Without)?;
            memory.learn(&last_night);
        }
        let memory = Rc::new(memory);
        let references = of_last_good_nights(memory.clone(), configurations.clone());
        self.engine.workspace.compare_with(references);
        if self.plan.new_references {
            let all = Wanted::Selected(self.plan.selection.clone(), 1);
            let order =
                |configuration: &Configuration| Order::new(configuration.clone(), all.clone());
            let orders: Vec<Order> = configurations.iter().map(order).collect();
            self.engine.evaluator.renew_references(&orders)?;
        }
        let mut tonight = sweep(&mut self.engine, &configurations, &self.plan.selection, 1)?;
        if !tonight.iter().any(|attempt| attempt.outcome.is_real()) {
            let why = tonight
                .iter()
                .find_map(Attempt::signature)
                .unwrap_or("every test was skipped or disabled");
            return Err(Error::unfit("nothing could run tonight").detail(why));
        }
        news.changes = self.confirm_changes(&memory, &configurations, &mut tonight)?;
        news.notes.extend(notes_on_new_errors(&memory, &tonight));
        news.notes
            .extend(self.new_notes_on_known_issues(&known, &last_night, &tonight));
        self.keep_good_outputs(&configurations, &tonight)?;
        let hunts = Hunts {
            engine: &self.engine,
            plan: &self.plan,
            memory: &memory,
            tonight: &tonight,
        };
        let new_hunts = hunts.of_breaks(news);
        let pursuit = Pursuit {
            engine: &self.engine,
            tonight: &tonight,
        };
        pursuit.pursue_all(new_hunts, self.plan.bisect_time(), news)
    }

    /// What is to be said of the known issues tonight, and was not last night.
    fn new_notes_on_known_issues(
        &self,
        known: &KnownIssues,
        last_night: &[Attempt],
        tonight: &[Attempt],
    ) -> Vec<String> {
        let has_all_tests = self.plan.selection == Selection::default();
        let mut notes = notes_on_known_issues(known, tonight, has_all_tests);
        if let Some(attempt) = last_night.first() {
            let known_then = KnownIssues {
                today: utc_day(attempt.run.started),
                ..known.clone()
            };
            let told = notes_on_known_issues(&known_then, last_night, has_all_tests);
            notes.retain(|note| !told.contains(note));
        }
        notes
    }

    /// Makes tonight the reference of each test that has only passed.
    fn keep_good_outputs(
        &mut self,
        configurations: &[Configuration],
        tonight: &[Attempt],
    ) -> Result<()> {
        let mut orders = Vec::new();
        for configuration in configurations {
            let asked = configuration.on_any_platform();
            let made_in_it = tonight
                .iter()
                .filter(|attempt| attempt.configuration.on_any_platform() == asked);
            let mut by_test = group_by(made_in_it, |attempt| &attempt.test);
            by_test.retain(|_, attempts| {
                attempts
                    .iter()
                    .all(|attempt| attempt.outcome == Outcome::Pass)
            });
            let tests = by_test.into_keys().map(|test| (test.clone(), 1));
            orders.push(Order::new(
                configuration.clone(),
                Wanted::Named(tests.collect()),
            ));
        }
        self.engine.evaluator.renew_references(&orders)
    }

    /// Gives the tip of a branch. The news says if the suite's files are not the same there.
    fn fetch(&self, branch: &str, news: &mut News) -> Result<String> {
        let workspace = &self.engine.workspace;
        let Some(repo) = &workspace.source.repo else {
            return Err(Error::input(
                "a branch needs the suite's source to be a git repository",
            ));
        };
        let tip = repo.fetch(branch)?;
        for file in &workspace.project.files {
            if repo.differs_at(&tip, file) {
                news.notes.push(format!(
                    "{branch} has a different {}; tonight's tests are those of {file}",
                    name(file)
                ));
            }
        }
        Ok(tip)
    }

    /// Runs again each test that looks changed, until it is clear which did. The reruns join `tonight`.
    fn confirm_changes(
        &mut self,
        memory: &Memory,
        configurations: &[Configuration],
        tonight: &mut Vec<Attempt>,
    ) -> Result<Vec<Change>> {
        let is_queued = self.engine.workspace.dispatcher.queue().is_some();
        let runs = if is_queued { RERUNS_IN_A_QUEUE } else { 1 };
        let has_run_all_tests = self.plan.selection == Selection::default();
        loop {
            let suite = &self.engine.workspace.project.suite;
            // A test that was only left out of tonight's selection has not vanished.
            let may_have_vanished =
                |test: &str| has_run_all_tests || suite.described(test).is_empty();
            let facts = SuiteFacts {
                may_vanish: &may_have_vanished,
                earlier_series: &|series| self.engine.workspace.axes.earlier_than(series),
            };
            let judgement = memory.judge(tonight, &facts);
            let mut reruns = BTreeMap::<&Configuration, Vec<(String, u32)>>::new();
            for (series, test) in judgement.reruns {
                // A host test's series has another platform than the configuration that it ran in.
                let ran_in = configurations.iter().find(|configuration| {
                    configuration.series().on_any_platform() == series.on_any_platform()
                });
                if let Some(configuration) = ran_in {
                    reruns.entry(configuration).or_default().push((test, runs));
                }
            }
            let orders = reruns.into_iter().map(|(configuration, tests)| {
                Order::new(configuration.clone(), Wanted::Named(tests))
            });
            let more = self.engine.attempts(orders.collect())?;
            if more.is_empty() {
                return Ok(judgement.changes);
            }
            tonight.extend(more);
        }
    }
}

/// A filter for the attempts of each of a suite's latest nights, oldest first. Only so many are read, however long the
/// history is.
fn latest_nights(store: &Store, suite: &str, known: &KnownIssues) -> Result<Vec<Filter>> {
    let mut nights = store.nights()?;
    nights.retain(|night| night.suite == suite);
    nights.truncate(MEMORY);
    let known = Arc::new(known.clone());
    let of_night = |night: crate::store::Night| Filter {
        owner: Some(night.uid),
        known: Some(known.clone()),
        ..Filter::default()
    };
    Ok(nights.into_iter().rev().map(of_night).collect())
}

/// A note for each configuration that gives only errors tonight, and did not before.
fn notes_on_new_errors(memory: &Memory, tonight: &[Attempt]) -> Vec<String> {
    let mut notes = Vec::new();
    for (series, attempts) in group_by(tonight, series) {
        let has_only_errors = attempts
            .iter()
            .all(|attempt| attempt.outcome == Outcome::Error);
        if has_only_errors && !memory.has_only_given_errors(&series) {
            let why = attempts[0].signature().unwrap_or("");
            notes.push(format!("nothing could run on {series}: {why}"));
        }
    }
    notes
}
