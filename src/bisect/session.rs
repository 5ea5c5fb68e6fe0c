//! One sitting of a bisection: its record, its lock, its budget and its phase.

use std::fs::File;
use std::rc::Rc;

use jiff::Timestamp;

use super::budget::Budget;
use super::checks::{announce_fetches, check_request};
use super::dimension::Dimension;
use super::engine_lab::EngineLab;
use super::grid::Grid;
use super::ledger::Ledger;
use super::prober::Prober;
use super::rules::Rules;
use super::setup;
use crate::engine::Engine;
use crate::model::{
    Axis, Bisection, Doubts, Error, ErrorKind, Events, Phase, Reference, Request, Result, State,
};
use crate::os::new_uid;
use crate::project::{Home, Project};
use crate::rocm::Installs;
use crate::workspace::Options;

/// The record of a bisection that has not been stored yet.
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
        phase: Phase::Locating,
        tests: Vec::new(),
        marks: Vec::new(),
        current: None,
        builds: 0,
        runs: 0,
        candidates_left: 0,
        seconds_left: None,
        findings: Vec::new(),
        notes: Vec::new(),
        doubts: Doubts::default(),
    }
}

pub struct Session<'a> {
    lab: EngineLab<'a>,
    ledger: Ledger,
    grid: Rc<Grid>,
    _lock: File,
}

fn options(record: &Bisection) -> Options {
    let request = &record.request;
    Options {
        command: "start",
        owner: Some(record.uid.clone()),
        execution: request.execution.clone(),
        patches: request.patches.clone(),
        include_disabled: request.selection.include_disabled,
        rebuild: request.rigor.rebuild,
        timed: request.goal.metric().is_some(),
        times_builds: request.goal.metric() == Some("build_seconds"),
        pattern: request.goal.pattern().map(String::from),
        ..Options::default()
    }
}

impl<'a> Session<'a> {
    /// Checks all that can be checked without building, and stores the bisection.
    pub fn open(
        mut record: Bisection,
        home: &Home,
        project: Project,
        installs: Installs,
        events: Events<'a>,
    ) -> Result<Self> {
        let Some(lock) = home.try_lock(&record.uid)? else {
            let message = format!("bisection {} is being run by another process", record.id);
            return Err(Error::input(message).hint("`gpubisect status` shows how far it is"));
        };
        let mut engine = Engine::with_installs(home, project, installs, options(&record), events)?;
        check_request(&engine, &record)?;
        setup::settle_platform(&mut engine, &mut record.request)?;
        if record.request.ends.commits.is_empty() {
            engine.workspace.note_uncommitted_work()?;
        }
        let grid = setup::grid(&engine, &record.request)?;
        let (old_end, new_end) = grid.ends();
        let good_end = Reference {
            name: record.uid.clone(),
            source: grid.configuration(if record.request.ends.find_fix {
                new_end
            } else {
                old_end
            }),
        };
        engine
            .workspace
            .compare_with(Box::new(move |_, _| vec![good_end.clone()]));
        if record.id == 0 {
            let sizes = grid
                .tracks
                .iter()
                .map(|track| track.graph.candidates().count());
            record.candidates_left = sizes.max().unwrap_or(0);
            announce_fetches(&engine, &record.request.ends)?;
            if grid
                .tracks
                .iter()
                .any(|track| track.repo.is_some() && track.values.len() > 2)
            {
                engine
                    .evaluator
                    .note_lack_of_compiler_cache(&grid.configuration(new_end));
            }
        }
        let mut session = Self {
            ledger: Ledger::new(setup::rules(&engine, &record), record.doubts.clone())?,
            lab: EngineLab::new(engine, record),
            grid: Rc::new(grid),
            _lock: lock,
        };
        session.save()?;
        Ok(session)
    }

    pub fn record(&self) -> &Bisection {
        &self.lab.record
    }

    pub fn record_mut(&mut self) -> &mut Bisection {
        &mut self.lab.record
    }

    pub fn engine(&self) -> &Engine<'a> {
        &self.lab.engine
    }

    pub fn engine_mut(&mut self) -> &mut Engine<'a> {
        &mut self.lab.engine
    }

    pub fn rules(&self) -> &Rules {
        &self.ledger.rules
    }

    /// The candidates between the ends that the user named.
    pub fn grid(&self) -> Rc<Grid> {
        self.grid.clone()
    }

    /// Makes the grid again, after the request's ends have changed.
    pub(super) fn renew_grid(&mut self) -> Result<()> {
        self.grid = Rc::new(setup::grid(&self.lab.engine, &self.lab.record.request)?);
        Ok(())
    }

    /// Expects the culprit among the commits that change a file which went into the tests at the new end, where its
    /// build kept records of that. The user's own `--path` comes first.
    pub(super) fn favour_commits_that_the_tests_read(&mut self) -> Result<()> {
        let EngineLab { engine, record, .. } = &self.lab;
        let ends = &record.request.ends;
        if ends.commits.len() < 2 || ends.submodule.is_some() || !ends.paths.is_empty() {
            return Ok(());
        }
        let new_end = self.grid.configuration(self.grid.ends().1);
        let Some(files) = engine.evaluator.files_read(&new_end, &record.tests) else {
            return Ok(());
        };
        let mut grid = setup::grid(engine, &record.request)?;
        for track in &mut grid.tracks {
            if track.axis == Axis::Commit {
                track.favour_changes_to(&files)?;
            }
        }
        self.grid = Rc::new(grid);
        Ok(())
    }

    pub fn prober(&mut self) -> Prober<'_> {
        Prober {
            lab: &mut self.lab,
            ledger: &mut self.ledger,
        }
    }

    pub fn save(&mut self) -> Result<()> {
        self.lab.record.doubts = self.ledger.doubts().clone();
        self.lab.save_record()
    }

    /// Runs some stages within a budget, and stores the bisection however they end. `stages` says whether
    /// the bisection is done.
    pub fn sit(
        mut self,
        budget: Budget,
        stages: impl FnOnce(&mut Self) -> Result<bool>,
    ) -> Result<Bisection> {
        self.lab.budget = budget;
        self.lab.record.state = State::Open;
        self.lab.record.current = None;
        let is_done = self
            .lab
            .engine
            .take_over_jobs()
            .and_then(|()| stages(&mut self));
        if matches!(is_done, Ok(true)) {
            self.lab.record.state = State::Done;
            self.lab.record.phase = Phase::Locating;
        }
        let saved = self.save();
        match is_done {
            Err(error) if error.kind == ErrorKind::Input => return Err(error),
            Err(error) => {
                return Err(error.hint(format!(
                    "`gpubisect resume {}` continues",
                    self.lab.record.id
                )));
            }
            Ok(_) => saved?,
        }
        self.lab.engine.trim_cache()?;
        Ok(self.lab.record)
    }
}
