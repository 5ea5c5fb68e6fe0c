//! A bisection from its request to its findings.
//!
//! It is a list of [`stage`]s. The [`first`] searches the installs and commits that the user named, and
//! gives the findings. If a cause is asked for, [`why`] then adds stages below each of them.

pub mod ends;
mod evidence;
mod findings;
mod first;
mod grid;
mod kernels;
mod manual;
mod notes;
mod oracle;
mod own_files;
mod rounds;
mod stage;
mod trials;
pub mod why;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::rc::Rc;
use std::time::Instant;

use grid::Grid;
use indicatif::HumanBytes;
use itertools::Itertools;
use jiff::Timestamp;
use own_files::own_files;
use stage::Dimension;

use crate::engine::Engine;
use crate::model::text::count;
use crate::model::{
    Bisection, Configuration, Error, ErrorKind, Events, Platform, RESOURCES, Request, Result,
    State, Toolchain,
};
use crate::os::new_uid;
use crate::project::{Home, Project};
use crate::rocm::{Fetch, Installs};
use crate::search::Trust;
use crate::suite::{Suite, check_selection};
use crate::workspace::Options;

/// Limits on one sitting. They are checked between rounds, so nothing is cut off.
#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub builds: Option<u32>,
    pub deadline: Option<Instant>,
}

impl Budget {
    fn is_spent(&self, builds_so_far: u32, next_round_builds: bool) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
            || (next_round_builds && self.builds.is_some_and(|most| builds_so_far >= most))
    }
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
        stage: None,
        distrusted: BTreeMap::new(),
        inherited: false,
    }
}

pub struct Bisector<'a> {
    pub record: Bisection,
    engine: Engine<'a>,
    grid: Rc<Grid>,
    budget: Budget,
    /// The builds and the runs of earlier sittings.
    earlier: (u32, u32),
    /// The attempts of this sitting by their ids, each with its trust and whether its tree was rebuilt.
    made_now: HashMap<i64, (Trust, bool)>,
    /// By test, the one kernel whose resource is searched.
    followed_kernels: HashMap<String, String>,
    _lock: File,
}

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
            Error::input(format!(
                "bisection {} is being run by another process",
                record.id
            ))
            .hint("`gpubisect status` shows how far it is")
        };
        let lock = home.try_lock(&record.uid)?.ok_or_else(running)?;
        let request = &mut record.request;
        let options = Options {
            command: "start",
            owner: Some(record.uid.clone()),
            execution: request.execution.clone(),
            patches: request.patches.clone(),
            include_disabled: request.selection.include_disabled,
            rebuild,
            timed: request.goal.metric().is_some(),
            times_builds: request.goal.metric() == Some("build_seconds"),
            pattern: request.goal.pattern().map(String::from),
            drop_passing_logs: false,
        };
        let mut engine = Engine::with_installs(home, project, installs, options, events)?;
        let toolchain = |name: &String| Ok(engine.evaluator.toolchains.install(name)?.toolchain());
        let toolchains: Vec<Toolchain> = request
            .ends
            .installs
            .iter()
            .map(toolchain)
            .collect::<Result<_>>()?;
        let suite = &engine.workspace.project.suite;
        request
            .variant
            .iter()
            .try_for_each(|name| suite.variant(name).map(drop))?;
        if suite.discover.is_empty() && !request.is_manual() && record.tests.is_empty() {
            check_selection(&suite.tests, &request.selection)?;
            engine.check_has_rocm(!toolchains.is_empty(), &request.selection)?;
        }
        request
            .goal
            .metric()
            .map_or(Ok(()), |metric| check_metric(suite, metric))?;
        let base = base_configuration(&mut engine, request, &toolchains)?;
        let grid = Grid::new(&engine, &request.ends, &own_files(&engine, request), base)?;
        if record.id == 0 {
            let sizes = grid
                .space
                .routes()
                .into_iter()
                .map(|route| route.line.graph.candidates().count());
            record.candidates_left = sizes.max().unwrap_or(0);
            announce_fetches(&engine, &toolchains)?;
            if grid.commits.len() > 2 {
                engine
                    .evaluator
                    .note_lack_of_compiler_cache(&grid.configuration(grid.space.ends().1));
            }
        }
        let mut bisector = Self {
            earlier: (record.builds, record.runs),
            record,
            engine,
            grid: Rc::new(grid),
            budget: Budget::default(),
            made_now: HashMap::new(),
            followed_kernels: HashMap::new(),
            _lock: lock,
        };
        bisector.save()?;
        Ok(bisector)
    }

    fn save(&mut self) -> Result<()> {
        // Always later than before, since the later of two states is the one that is kept.
        self.record.updated =
            Timestamp::now().max(self.record.updated + jiff::SignedDuration::from_millis(1));
        self.record.builds = self.earlier.0 + self.engine.builds();
        self.record.runs = self.earlier.1 + self.engine.runs();
        self.engine
            .store()
            .write(|writer| writer.save(&mut self.record))
    }

    /// Goes on until there is an answer, the budget is spent, or a person must judge.
    pub fn pursue(mut self, budget: Budget) -> Result<Bisection> {
        self.budget = budget;
        self.record.state = State::Open;
        self.record.current = None;
        let pursued = self.run_stages();
        let saved = self.save();
        let resume = format!("`gpubisect resume {}` continues", self.record.id);
        pursued.map_err(|error| {
            if error.kind == ErrorKind::Input {
                error
            } else {
                error.hint(resume)
            }
        })?;
        saved?;
        self.engine.trim_cache()?;
        Ok(self.record)
    }

    fn run_stages(&mut self) -> Result<()> {
        self.engine.take_over_jobs()?;
        let is_first_done = self.record.stage.is_some() || self.run_first_stage()?;
        if is_first_done && self.descend()? {
            self.record.state = State::Done;
        }
        Ok(())
    }
}

/// Says how much may be downloaded: both ends, and one release for each halving of those between.
fn announce_fetches(engine: &Engine, toolchains: &[Toolchain]) -> Result<()> {
    let installs = toolchains
        .iter()
        .filter_map(|toolchain| engine.evaluator.toolchains.install_of(toolchain));
    let missing = installs
        .filter(|install| install.missing().is_some())
        .collect_vec();
    let Some(newest) = missing.last() else {
        return Ok(());
    };
    let fetches = missing
        .len()
        .min(2 + missing.len().next_power_of_two().ilog2() as usize);
    let workspace = &engine.workspace;
    let bytes = match &newest.fetch {
        Some(Fetch::Published(offer, _)) => workspace.home.size_of(offer, workspace.events)?,
        _ => None,
    };
    let size = bytes.map_or(String::new(), |bytes| {
        format!(", which is about {}", HumanBytes(bytes * fetches as u64))
    });
    workspace.note(format!(
        "up to about {fetches} of the {} that are not here may be fetched{size}",
        count(missing.len(), "release")
    ));
    Ok(())
}

/// All that the first stage holds still. The arch and the platform are fixed in the request, so that a
/// later sitting keeps to them.
fn base_configuration(
    engine: &mut Engine,
    request: &mut Request,
    toolchains: &[Toolchain],
) -> Result<Configuration> {
    let arch = match &request.arch {
        Some(arch) => arch.clone(),
        None => engine.evaluator.usual_arch(toolchains)?,
    };
    let platform = engine.evaluator.platform(&arch, toolchains)?;
    if platform == Platform::Emulator
        && request
            .goal
            .metric()
            .is_some_and(|name| name != "build_seconds" && !RESOURCES.contains(&name))
    {
        if request.execution.emulate == Some(true) {
            return Err(
                Error::input("what is measured on the emulator says nothing of a GPU")
                    .hint("leave out --emulate"),
            );
        }
        request.execution.emulate = Some(false);
    } else {
        request.execution.emulate = Some(platform == Platform::Emulator);
    }
    request.arch = Some(arch);
    let source = &engine.workspace.source;
    let is_working_tree = request.ends.commits.is_empty();
    if is_working_tree {
        engine.workspace.note_uncommitted_work()?;
    }
    Ok(Configuration {
        commit: source.head.clone(),
        dirty: is_working_tree && source.has_uncommitted_work()?,
        arch: request.arch.clone(),
        variant: request.variant.clone(),
        platform: if request.execution.emulate == Some(true) {
            Platform::Emulator
        } else {
            Platform::Gpu
        },
        ..Configuration::default()
    })
}

/// Refuses a metric that no test has. With `discover`, which tests there are is not known yet.
fn check_metric(suite: &Suite, metric: &str) -> Result<()> {
    let own = suite
        .tests
        .iter()
        .flat_map(|test| test.recipe.metrics.keys())
        .map(String::as_str);
    let usual = ["seconds", "build_seconds", "max_rss"]
        .into_iter()
        .chain(RESOURCES);
    let known: BTreeSet<&str> = usual.chain(own).collect();
    if known.contains(metric) || !suite.discover.is_empty() {
        return Ok(());
    }
    let listed = format!("metrics: {}", known.iter().join(", "));
    Err(Error::input(format!("there is no metric `{metric}`"))
        .detail(listed)
        .suggest(metric, known))
}
