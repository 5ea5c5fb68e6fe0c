//! One night: run everything, confirm what looks new, and bisect what broke.

mod hunts;

use std::collections::BTreeMap;
use std::fs::File;
use std::process::Command;

use camino::Utf8Path;
use jiff::Timestamp;
use serde::Serialize;

use super::lab::{Order, Want};
use super::sweep::Matrix;
use super::{Config, Events, Home, Lab, Options, Project, new_uid};
use crate::compare::group_by;
use crate::compare::night::{MEMORY, Memory, Place, place};
use crate::model::{Attempt, Change, Error, ErrorKind, Finding, Outcome, Result, Selection};
use crate::os::helper;
use crate::store::{Filter, Logs, Store};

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
    _lock: File,
}

/// The latest nights of a suite, taken in oldest first. Its cost does not grow with the history.
fn remember(store: &Store, suite: &str) -> Result<Memory> {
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
            lab: Lab::with_installs(home, project, installs, options, events)?,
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
        for (place, attempts) in group_by(&tonight, place) {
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
}

/// Gives the news to the user's command, on its standard input.
pub fn notify(command: &str, folder: &Utf8Path, json: &str) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(folder).stdout(std::io::stderr());
    helper::printed("the notify command", helper::hand_over(&mut shell, json)).map(drop)
}
