//! One night: run everything, confirm what looks new, and bisect what broke.

mod hunts;

use std::collections::BTreeMap;
use std::fs::File;

use camino::Utf8Path;
use jiff::Timestamp;
use serde::Serialize;

use crate::compare::group_by;
use crate::compare::night::{MEMORY, Memory, series};
use crate::engine::Engine;
use crate::engine::sweep::Selector;
use crate::evaluate::{Order, Wanted};
use crate::model::{
    Attempt, Change, Configuration, Error, ErrorKind, Events, Finding, Outcome, ReleaseSelector,
    ReleaseTerm, Result, Selection,
};
use crate::os::files::name;
use crate::os::{helper, new_uid};
use crate::project::{Home, Project};
use crate::store::{Filter, Logs, Store};
use crate::workspace::Options;

pub struct Plan {
    pub selector: Selector,
    pub selection: Selection,
    pub options: Options,
    pub branch: Option<String>,
    pub bisect_time: Option<f64>,
    /// Whether each bisection goes on to the cause.
    pub why: bool,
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
        self.changes.is_empty()
            && self.findings.is_empty()
            && self.notes.is_empty()
            && self.error.is_none()
    }
}

pub struct Night<'a> {
    engine: Engine<'a>,
    plan: Plan,
    uid: String,
    started: Timestamp,
    _lock: File,
}

/// The latest nights of a suite, taken in oldest first. Its cost does not grow with the history.
fn remember(store: &Store, suite: &str) -> Result<Memory> {
    let nights: Vec<_> = store
        .nights()?
        .into_iter()
        .filter(|night| night.suite == suite)
        .take(MEMORY)
        .collect();
    let mut memory = Memory::default();
    for night in nights.into_iter().rev() {
        memory.learn(&store.attempts(
            &Filter {
                owner: Some(night.uid),
                ..Filter::default()
            },
            Logs::Without,
        )?);
    }
    Ok(memory)
}

impl<'a> Night<'a> {
    pub fn open(home: &Home, project: Project, mut plan: Plan, events: Events<'a>) -> Result<Self> {
        let name = project.suite.name.clone();
        let running = || {
            Error::unfit(format!(
                "another nightly of {name} is still running, and holds the lock"
            ))
        };
        let lock = home
            .try_lock(&format!("nightly {name}"))?
            .ok_or_else(running)?;
        let (settings, selector) = (project.suite.nightly.clone(), &mut plan.selector);
        let installs = home.installs_for(
            &project,
            &plan.options.execution,
            selector.archs.first().map(String::as_str),
            events,
        )?;
        let any_present = installs
            .all
            .iter()
            .any(|install| install.missing().is_none());
        let own_releases = settings
            .rocm
            .map(|list| list.parse())
            .transpose()
            .map_err(Error::input)?;
        let present = any_present.then(|| ReleaseSelector(vec![ReleaseTerm::Present]));
        selector.releases = selector.releases.take().or(own_releases).or(present);
        for (list, own, usual) in [
            (&mut selector.archs, settings.archs.0, None),
            (&mut selector.variants, settings.variants.0, Some("all")),
        ] {
            if list.is_empty() {
                *list = if own.is_empty() {
                    Vec::from_iter(usual.map(String::from))
                } else {
                    own
                };
            }
        }
        plan.branch = plan.branch.or(settings.branch);
        plan.bisect_time = plan
            .bisect_time
            .or(settings.bisect_time.map(|seconds| seconds.0));
        plan.why |= settings.why;
        let uid = new_uid();
        let options = Options {
            command: "nightly",
            owner: Some(uid.clone()),
            drop_passing_logs: true,
            ..plan.options.clone()
        };
        Ok(Self {
            engine: Engine::with_installs(home, project, installs, options, events)?,
            plan,
            uid,
            started: Timestamp::now(),
            _lock: lock,
        })
    }

    pub fn run(&mut self) -> Result<News> {
        let mut news = News {
            suite: self.engine.workspace.project.suite.name.clone(),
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

    /// Marks the night as told. Until then, the next night would tell its news again.
    pub fn close(self) -> Result<()> {
        self.engine.store().write(|writer| {
            writer.add_night(
                &self.uid,
                &self.engine.workspace.project.suite.name,
                self.started,
            )
        })
    }

    fn observe(&mut self, news: &mut News) -> Result<()> {
        if let Some(branch) = &self.plan.branch {
            let outside =
                || Error::input("a branch needs the suite's source to be a git repository");
            let workspace = &self.engine.workspace;
            let repo = workspace.source.repo.as_ref().ok_or_else(outside)?;
            let tip = repo.fetch(branch)?;
            for file in workspace
                .project
                .files
                .iter()
                .filter(|file| repo.differs_at(&tip, file))
            {
                news.notes.push(format!(
                    "{branch} has a different {}; tonight's tests are those of {file}",
                    name(file)
                ));
            }
            self.plan.selector.commits = vec![tip];
        }
        let configurations = self.engine.configurations(&self.plan.selector)?;
        news.commit = configurations[0].commit.clone();
        let mut tonight = self
            .engine
            .sweep(&configurations, &self.plan.selection, 1)?;
        if !tonight.iter().any(|attempt| attempt.outcome.is_real()) {
            let why = tonight
                .iter()
                .find_map(Attempt::signature)
                .unwrap_or("every test was skipped or disabled");
            return Err(Error::unfit("nothing could run tonight").detail(why));
        }
        let memory = remember(self.engine.store(), &news.suite)?;
        // A host test's results are in the series of the GPU, even where other tests are emulated.
        let configuration_of = |wanted: &Configuration| {
            configurations
                .iter()
                .find(|own| own.series().on_any_platform() == wanted.on_any_platform())
        };
        loop {
            let is_whole = self.plan.selection == Selection::default();
            let judgement = memory.judge(&tonight, &|test| {
                is_whole
                    || self
                        .engine
                        .workspace
                        .project
                        .suite
                        .described(test)
                        .is_empty()
            });
            news.changes = judgement.changes;
            let mut reruns = BTreeMap::<&Configuration, Vec<(String, u32)>>::new();
            let runs = if self.engine.workspace.dispatcher.queue().is_some() {
                8
            } else {
                1
            };
            for (series, test) in judgement.reruns {
                if let Some(configuration) = configuration_of(&series) {
                    reruns.entry(configuration).or_default().push((test, runs));
                }
            }
            let more = self.engine.attempts(
                reruns
                    .into_iter()
                    .map(|(configuration, named)| {
                        Order::new(configuration.clone(), Wanted::Named(named))
                    })
                    .collect(),
            )?;
            if more.is_empty() {
                break;
            }
            tonight.extend(more);
        }
        for (series, attempts) in group_by(&tonight, series) {
            if !memory.has_only_given_errors(&series)
                && attempts
                    .iter()
                    .all(|attempt| attempt.outcome == Outcome::Error)
            {
                let name = series.to_string();
                news.notes.push(format!(
                    "nothing could run on {name}: {}",
                    attempts[0].signature().unwrap_or("")
                ));
            }
        }
        self.bisect(news, &memory, &tonight)
    }
}

/// Gives the news to the user's command, on its standard input.
pub fn notify(command: &str, folder: &Utf8Path, json: &str) -> Result<()> {
    let mut shell = helper::held_back("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir(folder)
        .stdout(std::io::stderr());
    helper::printed("the notify command", helper::hand_over(&mut shell, json)).map(drop)
}
