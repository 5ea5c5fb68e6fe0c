//! What stays fixed while one command works on one suite. Every module above this one shares it.

pub mod dispatch;
mod harmless;
pub mod variables;

use std::cell::OnceCell;
use std::sync::Arc;

use camino::Utf8PathBuf;
use jiff::Timestamp;

use crate::axes::Axes;
use crate::model::{Event, Events, Execution, References, Result, Run, digest};
use crate::os::guard::catch_signals;
use crate::os::new_uid;
use crate::project::{Home, Project};
use crate::rocm::Installs;
use crate::signature::Signatures;
use crate::suite::Site;
use crate::tree::source::Source;
use crate::workdir::{Lease, Shelf, trim};
use dispatch::Dispatcher;
use harmless::HarmlessLines;

/// What a command asks of its builds and runs.
#[derive(Clone, Default)]
pub struct Options {
    pub command: &'static str,
    /// The uid of the bisection or the night that the attempts serve.
    pub owner: Option<String>,
    pub execution: Execution,
    pub patches: Vec<Utf8PathBuf>,
    pub include_disabled: bool,
    /// Whether each cached build is discarded the first time that it is needed.
    pub rebuild: bool,
    /// Whether runs are measured, in which case each has the machine to itself.
    pub timed: bool,
    /// Whether builds are measured, in which case none goes through a compiler cache.
    pub times_builds: bool,
    /// A pattern that will be looked for in the logs.
    pub pattern: Option<String>,
    pub drop_passing_logs: bool,
    /// Whether the commit under test counts as the followed branch's newest, as in a night that names no commit.
    pub tests_the_tip: bool,
}

pub struct Workspace<'a> {
    pub home: Home,
    pub project: Project,
    /// The suite's settings over the user's.
    pub site: Site,
    pub source: Source,
    pub axes: Axes,
    pub options: Options,
    pub dispatcher: Dispatcher<'a>,
    pub signatures: Signatures,
    pub harmless: HarmlessLines,
    /// What outputs are compared with. Until that is set, no output is compared.
    pub references: OnceCell<References>,
    pub run: Arc<Run>,
    pub events: Events<'a>,
    pub lease: Lease,
}

impl<'a> Workspace<'a> {
    pub fn open(
        home: &Home,
        project: Project,
        installs: &Installs,
        options: Options,
        events: Events<'a>,
    ) -> Result<Self> {
        catch_signals();
        let lease = Lease::take(&home.work)?;
        let excluded = paths_that_are_no_source(home, installs);
        let site = project.suite.site.clone().over(home.site.clone());
        let run = Run {
            uid: new_uid(),
            command: options.command.into(),
            suite: project.suite.name.clone(),
            started: Timestamp::now(),
            owner: options.owner.clone(),
            ends: Default::default(),
        };
        let owner = run.owner.as_ref().unwrap_or(&run.uid);
        Ok(Self {
            home: home.clone(),
            axes: Axes::open(&project)?,
            source: Source::open(&project, &options.patches, excluded)?,
            dispatcher: Dispatcher::new(home, &site, &options.execution, owner, events)?,
            signatures: Signatures::new(&project.suite.signatures),
            harmless: HarmlessLines::new(
                home.work
                    .shelf(Shelf::Harmless)
                    .join(digest(&project.folder)),
            ),
            references: OnceCell::new(),
            run: Arc::new(run),
            lease,
            project,
            site,
            options,
            events,
        })
    }

    /// The bisection, the night or else the run for which trees are built.
    pub fn owner(&self) -> &str {
        self.run.owner.as_ref().unwrap_or(&self.run.uid)
    }

    /// Says what outputs are compared with from now on. One command has one rule, so only the first call counts.
    pub fn compare_with(&self, references: References) {
        self.references.get_or_init(|| references);
    }

    pub fn note(&self, text: impl Into<String>) {
        (self.events)(Event::Note(text.into()));
    }

    pub fn warn(&self, text: impl Into<String>) {
        (self.events)(Event::Warning(text.into()));
    }

    /// Says so if the working tree differs from its commit.
    pub fn note_uncommitted_work(&self) -> Result<()> {
        if self.source.has_uncommitted_work()? {
            self.note("testing the working tree, with its uncommitted changes");
        }
        Ok(())
    }

    /// Keeps the builds to their budget. What this process has used is spared.
    pub fn trim_builds(&self) -> Result<()> {
        trim(&self.lease, self.home.cache_budget()).map(drop)
    }
}

/// Our own folders, the database and the installs. They are no part of a project even where they lie inside it.
fn paths_that_are_no_source(home: &Home, installs: &Installs) -> Vec<Utf8PathBuf> {
    let mut paths = vec![home.work.top().into(), home.rocm_at_home.clone()];
    for suffix in ["", "-journal", "-locks"] {
        paths.push(format!("{}{suffix}", home.database).into());
    }
    paths.extend(
        installs
            .all
            .iter()
            .map(|install| Utf8PathBuf::from(install.address())),
    );
    paths
}
