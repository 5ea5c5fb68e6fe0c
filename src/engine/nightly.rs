//! One night: run everything, confirm what looks new, and bisect what broke.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;

use super::bisect::{self, Bisector, Budget};
use super::lab::{Order, Want};
use super::sweep::Matrix;
use super::{Config, Events, Home, Lab, Options, Project, new_uid};
use crate::compare::diff::differences;
use crate::compare::night::{MEMORY, Memory, Place, place};
use crate::model::text::{short, some_of};
use crate::model::{
    Attempt, Bisection, Change, Error, ErrorKind, Finding, Happened, Outcome, Request, Result, Selection,
    State, Verdict,
};
use crate::os::helper;
use crate::store::{Filter, Logs, Store};

const BISECT_TIME: f64 = 3600.0;

pub struct Plan {
    pub matrix: Matrix,
    pub selection: Selection,
    pub options: Options,
    pub branch: Option<String>,
    pub bisect_time: Option<f64>,
}

#[derive(Default, Serialize)]
pub struct News {
    pub suite: String,
    pub commit: Option<String>,
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    /// Why nothing could run, if that is so.
    pub error: Option<String>,
}

impl News {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.findings.is_empty() && self.notes.is_empty() && self.error.is_none()
    }
}

pub struct Night<'a> {
    lab: Lab<'a>,
    plan: Plan,
    uid: String,
    started: Timestamp,
    _lock: std::fs::File,
}

/// The latest nights of a suite, taken in oldest first. Its cost does not grow with the history.
pub fn remember(store: &Store, suite: &str) -> Result<Memory> {
    let nights: Vec<_> =
        store.nights()?.into_iter().filter(|(_, own, _)| own == suite).take(MEMORY).collect();
    let mut memory = Memory::default();
    for (uid, ..) in nights.into_iter().rev() {
        memory.learn(&store.attempts(&Filter { owner: Some(uid), ..Filter::default() }, Logs::Without)?);
    }
    Ok(memory)
}

impl<'a> Night<'a> {
    pub fn open(home: &Home, project: Project, mut plan: Plan, events: Events<'a>) -> Result<Self> {
        let name = project.suite.name.clone();
        let running =
            || Error::unfit(format!("another nightly of {name} is still running, and holds the lock"));
        let lock = home.try_lock(&format!("nightly {name}"))?.ok_or_else(running)?;
        let (settings, matrix) = (project.suite.nightly.clone(), &mut plan.matrix);
        let installs = home.installs(Some(&project.suite.site), events);
        let any_present = installs.all.iter().any(|install| install.missing().is_none());
        matrix.rocm = matrix.rocm.take().or(settings.rocm).or(any_present.then(|| "present".into()));
        for (list, own, usual) in [
            (&mut matrix.archs, settings.archs.0, None),
            (&mut matrix.variants, settings.variants.0, Some("all")),
        ] {
            if list.is_empty() {
                *list = if own.is_empty() { Vec::from_iter(usual.map(String::from)) } else { own };
            }
        }
        plan.branch = plan.branch.or(settings.branch);
        plan.bisect_time = plan.bisect_time.or(settings.bisect_time.map(|seconds| seconds.0));
        let uid = new_uid();
        let options = Options {
            command: "nightly",
            owner: Some(uid.clone()),
            drop_passing_logs: true,
            ..plan.options.clone()
        };
        Ok(Self {
            lab: Lab::open(home, project, installs, options, events)?,
            plan,
            uid,
            started: Timestamp::now(),
            _lock: lock,
        })
    }

    pub fn run(&mut self) -> Result<News> {
        let mut news = News { suite: self.lab.project.suite.name.clone(), ..News::default() };
        match self.observe(&mut news) {
            Err(error) if error.kind == ErrorKind::Unfit => {
                news.error = Some([vec![error.message], error.details].concat().join(": "))
            }
            other => other?,
        }
        Ok(news)
    }

    /// Marks the night as told. Until then, the next night would tell its news again.
    pub fn close(self) -> Result<()> {
        self.lab.store.write(|writer| writer.add_night(&self.uid, &self.lab.project.suite.name, self.started))
    }

    fn observe(&mut self, news: &mut News) -> Result<()> {
        if let Some(branch) = &self.plan.branch {
            let outside = || Error::input("a branch needs the suite's source to be a git repository");
            self.plan.matrix.commits =
                vec![self.lab.source.repo.as_ref().ok_or_else(outside)?.fetch(branch)?];
        }
        let configs = self.lab.configs(&self.plan.matrix)?;
        news.commit = configs[0].commit.clone().or(self.lab.source.head.clone());
        let mut tonight = self.lab.sweep(&configs, &self.plan.selection, 1)?;
        if !tonight.iter().any(|attempt| attempt.outcome.is_real()) {
            let why =
                tonight.iter().find_map(Attempt::signature).unwrap_or("every test was skipped or disabled");
            return Err(Error::unfit("nothing could run tonight").detail(why));
        }
        let memory = remember(&self.lab.store, &news.suite)?;
        let config_of = |wanted: &Place| {
            configs.iter().find(|config| {
                (&config.install, Some(&config.arch), &config.variant)
                    == (&wanted.0, wanted.1.as_ref(), &wanted.2)
            })
        };
        loop {
            let is_whole = self.plan.selection == Selection::default();
            let judgement =
                memory.judge(&tonight, &|test| is_whole || self.lab.project.suite.described(test).is_empty());
            news.changes = judgement.changes;
            let mut reruns = BTreeMap::<&Config, Vec<(String, u32)>>::new();
            for (place, test) in judgement.reruns {
                let runs = if self.lab.queue().is_some() { 8 } else { 1 };
                config_of(&place)
                    .into_iter()
                    .for_each(|config| reruns.entry(config).or_default().push((test.clone(), runs)));
            }
            let more = self.lab.execute(
                reruns
                    .into_iter()
                    .map(|(config, named)| Order { config: config.clone(), want: Want::Named(named) })
                    .collect(),
            )?;
            if more.is_empty() {
                break;
            }
            tonight.extend(more);
        }
        for (place, attempts) in crate::compare::group_by(&tonight, place) {
            if memory.ran_last_night(&place)
                && attempts.iter().all(|attempt| attempt.outcome == Outcome::Error)
            {
                let name = config_of(&place).map(Config::to_string).unwrap_or_default();
                news.notes
                    .push(format!("nothing could run on {name}: {}", attempts[0].signature().unwrap_or("")));
            }
        }
        self.bisect(news, &memory, &tonight)
    }

    /// What would find each break's cause: the request, and what else has changed since it was good.
    fn hunts(&self, news: &mut News, memory: &Memory, tonight: &[Attempt]) -> Vec<(Request, Vec<String>)> {
        let mut hunts: Vec<(Request, Vec<String>)> = Vec::new();
        let mut unexplained = BTreeMap::<String, Vec<&str>>::new();
        for bad in news
            .changes
            .iter()
            .filter(|change| change.change == Happened::Broke)
            .filter_map(|change| tonight.iter().find(|attempt| Some(attempt.id) == change.id))
        {
            let known = memory.tests.get(&place(bad));
            let own = known.and_then(|known| known.get(&bad.test)?.last_good.as_ref());
            let good = own.or_else(|| {
                known?.values().filter_map(|past| past.last_good.as_ref()).max_by_key(|attempt| attempt.time)
            });
            let mut request = self.request(bad);
            let moved = good.map(|good| differences(&good.context, &bad.context)).unwrap_or_default();
            let moved = moved
                .into_iter()
                .filter(|setting| ["driver", "firmware", "fingerprint"].contains(&setting.name.as_str()));
            let unknown = || "unknown".to_string();
            let moved: Vec<String> = moved
                .map(|setting| {
                    format!(
                        "the {} changed from {} to {}",
                        setting.name.replace("fingerprint", "install's fingerprint"),
                        setting.before.unwrap_or_else(unknown),
                        setting.after.unwrap_or_else(unknown)
                    )
                })
                .collect();
            match (good.map(|good| good.context.commit.clone()), &bad.context.commit) {
                (None, _) => {
                    let all = &self.lab.installs.all;
                    let at = all
                        .iter()
                        .position(|install| Some(&install.name) == bad.context.rocm.as_ref())
                        .unwrap_or(0);
                    let ran = |install: &crate::rocm::Install| {
                        tonight.iter().any(|attempt| attempt.context.rocm.as_ref() == Some(&install.name))
                    };
                    let Some(older) = all[..at].iter().rposition(ran) else { continue };
                    request.installs = all[older..=at].iter().map(|install| install.name.clone()).collect();
                }
                (Some(Some(old)), Some(new))
                    if self
                        .lab
                        .source
                        .repo
                        .as_ref()
                        .is_some_and(|repo| repo.resolve(&old).is_some() && !repo.contains(&old, new)) =>
                {
                    request.commits = vec![old, new.clone()];
                }
                _ => {
                    let why = if moved.is_empty() {
                        "there is no newer commit since the last good night".into()
                    } else {
                        moved.join(", and ") + ", and the old good point now fails"
                    };
                    unexplained.entry(why).or_default().push(&bad.test);
                    continue;
                }
            }
            let same_ends = |(other, _): &&mut (Request, _)| {
                Request { selection: request.selection.clone(), ..other.clone() } == request
            };
            match hunts.iter_mut().find(same_ends) {
                Some((other, _)) => other.selection.names.push(bad.test.clone()),
                None => hunts.push((request, moved)),
            }
        }
        news.notes.extend(
            unexplained
                .into_iter()
                .map(|(why, tests)| format!("{}: {why}, so no commit is blamed", some_of(tests, 4))),
        );
        hunts
    }

    fn request(&self, bad: &Attempt) -> Request {
        let options = &self.plan.options;
        Request {
            suite: self.lab.project.reference.clone(),
            selection: Selection {
                names: vec![bad.test.clone()],
                include_disabled: options.include_disabled,
                ..Selection::default()
            },
            installs: Vec::from_iter(bad.context.rocm.clone()),
            commits: self.plan.branch.as_ref().and(bad.context.commit.clone()).into_iter().collect(),
            arch: bad.context.arch.clone(),
            variant: bad.context.variant.clone(),
            confidence: crate::search::Policy::default().confidence,
            launcher: options.launcher.clone(),
            executor: serde_json::to_value(&options.execution).unwrap_or_default(),
            ..Request::default()
        }
    }

    fn bisect(&mut self, news: &mut News, memory: &Memory, tonight: &[Attempt]) -> Result<()> {
        let time = Duration::from_secs_f64(self.plan.bisect_time.unwrap_or(BISECT_TIME));
        let budget = Budget { builds: None, deadline: Some(Instant::now() + time) };
        let is_unfinished = |bisection: &Bisection| {
            bisection.nightly && bisection.state == State::Open && bisection.suite == news.suite
        };
        let mut queue: Vec<(Bisection, Vec<String>)> = self
            .lab
            .store
            .bisections(None)?
            .into_iter()
            .filter(is_unfinished)
            .map(|open| (open, Vec::new()))
            .collect();
        for (request, moved) in self.hunts(news, memory, tonight).into_iter().filter(|_| !time.is_zero()) {
            if !queue.iter().any(|(open, _)| open.request == request) {
                let tests = request.selection.names.clone();
                queue
                    .push((Bisection { nightly: true, tests, ..bisect::begin(request, &news.suite) }, moved));
            }
        }
        for (record, moved) in queue.into_iter().filter(|_| !time.is_zero()) {
            let (is_new, mut dropped, tests) = (record.id == 0, record.clone(), some_of(&record.tests, 4));
            let lab = &self.lab;
            let bisector = Bisector::open(
                record,
                &lab.home,
                lab.project.clone(),
                lab.installs.clone(),
                false,
                lab.events,
            );
            match bisector.and_then(|bisector| bisector.pursue(budget)) {
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(error) => {
                    news.notes.push(format!("{tests}: the bisection stopped: {error}"));
                    // Left for a person to resume, so that it is not news every night.
                    (dropped.nightly, dropped.updated) = (false, Timestamp::now());
                    lab.store.write(|writer| writer.save(&mut dropped))?;
                }
                Ok(done) if done.state == State::Done => {
                    for mut finding in done.findings {
                        if finding.verdict == Verdict::NoChange {
                            let cause = if moved.is_empty() { "something outside the source changed".into() } else { moved.join(", and ") };
                            let old = done.request.commits.first().map_or("", |commit| short(commit));
                            finding.notes = vec![format!("the old good point {old} now fails too: {cause}, so no commit is blamed")];
                        }
                        news.findings.push(finding);
                    }
                }
                Ok(open) if is_new => news.notes.push(format!("{tests}: bisection {} is unfinished, with {} candidates left; the next night continues it", open.id, open.candidates_left)),
                Ok(_) => {}
            }
        }
        Ok(())
    }
}

/// Gives the news to the user's command, on its standard input.
pub fn notify(command: &str, folder: &Path, json: &str) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(folder).stdout(std::io::stderr());
    helper::printed("the notify command", helper::hand_over(&mut shell, json)).map(drop)
}
