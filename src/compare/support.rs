//! Releases against archs: on which of them a project works now, and what stops it on the others.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::branches::{BranchesSeen, PassedOver};
use super::cell::{Cell, Standing, group_by, unmixed};
use super::now::Course;
use super::place::Target;
use crate::model::{Attempt, Failure, GONE, Kind, Outcome, Platform, Toolchain, words};

words! {
    Supported {
        Works = "works",
        /// All that fails is known or expected.
        KnownIssues = "known-issues",
        Broken = "broken",
        Untested = "untested",
    }
}

/// One failure that a release has on an arch.
#[derive(Clone, Serialize)]
pub struct Obstacle {
    pub suite: String,
    pub kind: Option<Kind>,
    pub signature: Option<String>,
    pub tests: BTreeSet<String>,
    /// The variants and the values of axes that have it, unless the plain build does.
    pub only_with: BTreeSet<String>,
    pub expected: bool,
    pub known_issue: Option<String>,
    /// An attempt that shows it.
    pub id: i64,
}

/// How many tests stand in each way.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub passed_on_gpu: usize,
    pub passed_on_emulator: usize,
    pub passed_on_host: usize,
    pub flaky: usize,
    pub failing: usize,
    /// They were only built, were skipped, or gave errors.
    pub not_run: usize,
}

impl Counts {
    pub fn passed(&self) -> usize {
        self.passed_on_device() + self.passed_on_host
    }

    pub fn passed_on_device(&self) -> usize {
        self.passed_on_gpu + self.passed_on_emulator
    }

    fn add(&mut self, other: Self) {
        self.passed_on_gpu += other.passed_on_gpu;
        self.passed_on_emulator += other.passed_on_emulator;
        self.passed_on_host += other.passed_on_host;
        self.flaky += other.flaky;
        self.failing += other.failing;
        self.not_run += other.not_run;
    }

    /// Counts one test by the worst that it does in any variant.
    fn add_test(&mut self, cells: &[Cell]) {
        let has = |standing| cells.iter().any(|cell| cell.standing() == Some(standing));
        let passing = cells.iter().filter(|cell| cell.passes > 0);
        let platform = passing.map(|cell| cell.representative.configuration.platform);
        let is_disabled = |cell: &Cell| cell.representative.outcome == Outcome::Disabled;
        match platform.min() {
            _ if has(Standing::Failing) => self.failing += 1,
            _ if has(Standing::Flaky) => self.flaky += 1,
            Some(Platform::Gpu) => self.passed_on_gpu += 1,
            Some(Platform::Emulator) => self.passed_on_emulator += 1,
            Some(Platform::Host) => self.passed_on_host += 1,
            None if cells.iter().all(is_disabled) => {}
            None => self.not_run += 1,
        }
    }
}

/// How a project stands on one release and one arch.
#[derive(Serialize)]
pub struct Place {
    pub rocm: Option<String>,
    pub arch: Option<String>,
    pub state: Supported,
    #[serde(flatten)]
    pub counts: Counts,
    /// Those that are not expected come first.
    pub obstacles: Vec<Obstacle>,
    /// When it was last tested.
    pub time: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Support {
    /// How many tests have results anywhere in the table.
    pub tests: usize,
    #[serde(flatten)]
    pub passed_over: PassedOver,
    #[serde(skip)]
    pub archs: Vec<Option<String>>,
    /// Every arch on the oldest release, then on the next, and so on.
    #[serde(rename = "support")]
    pub places: Vec<Place>,
}

impl Support {
    /// The places of each release.
    pub fn rows(&self) -> impl Iterator<Item = &[Place]> {
        self.places.chunks(self.archs.len().max(1))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObstacleKey {
    expected: bool,
    suite: String,
    failure: Option<Failure>,
    known_issue: Option<String>,
}

/// What some tests have shown on one release and one arch.
#[derive(Default)]
struct Tally {
    counts: Counts,
    obstacles: BTreeMap<ObstacleKey, Obstacle>,
    time: Option<Timestamp>,
}

impl Tally {
    /// `cells` say how one test stands in each variant.
    fn add_test(&mut self, mut cells: Vec<Cell>) {
        let ran_on_gpu = |cell: &Cell| {
            cell.passes + cell.failures > 0
                && cell.representative.configuration.platform == Platform::Gpu
        };
        if cells.iter().any(ran_on_gpu) {
            cells.retain(|cell| !cell.representative.configuration.is_emulated());
        }
        self.counts.add_test(&cells);
        for cell in cells {
            let attempt = cell.representative;
            self.time = self.time.max(Some(attempt.time));
            if cell.standing() == Some(Standing::Failing) {
                self.add_obstacle(obstacle_of(attempt));
            }
        }
    }

    fn add_obstacle(&mut self, obstacle: Obstacle) {
        let failure = obstacle.kind.zip(obstacle.signature.clone());
        let key = ObstacleKey {
            expected: obstacle.expected,
            suite: obstacle.suite.clone(),
            failure: failure.map(|(kind, signature)| Failure::new(kind, signature)),
            known_issue: obstacle.known_issue.clone(),
        };
        let known = self.obstacles.entry(key).or_insert(obstacle.clone());
        known.tests.extend(obstacle.tests);
        if known.only_with.is_empty() || obstacle.only_with.is_empty() {
            known.only_with.clear();
        } else {
            known.only_with.extend(obstacle.only_with);
        }
    }

    fn join(&mut self, other: Self) {
        self.counts.add(other.counts);
        self.time = self.time.max(other.time);
        for obstacle in other.obstacles.into_values() {
            self.add_obstacle(obstacle);
        }
    }

    /// Passes on the host say that a place works only for a project that has nothing else to run.
    fn state(&self, has_device_tests: bool) -> Supported {
        let counts = &self.counts;
        if self.obstacles.keys().any(|key| !key.expected) {
            return Supported::Broken;
        }
        let is_all_on_host = !has_device_tests && counts.not_run == 0;
        let has_evidence =
            counts.passed_on_device() > 0 || (is_all_on_host && counts.passed_on_host > 0);
        if !self.obstacles.is_empty() && (has_evidence || is_all_on_host || counts.not_run == 0) {
            return Supported::KnownIssues;
        }
        if has_evidence {
            return Supported::Works;
        }
        Supported::Untested
    }
}

fn obstacle_of(attempt: &Attempt) -> Obstacle {
    let configuration = &attempt.configuration;
    let values = configuration.steady_axes().into_iter();
    let values = values.map(|(name, value)| format!("{name}={value}"));
    let settings = configuration
        .variant
        .iter()
        .cloned()
        .chain(values)
        .join(" ");
    let mut only_with = BTreeSet::new();
    if !settings.is_empty() {
        only_with.insert(settings);
    }
    Obstacle {
        suite: attempt.run.suite.clone(),
        kind: attempt.kind(),
        signature: attempt.signature().map(String::from),
        tests: BTreeSet::from([attempt.test.clone()]),
        only_with,
        expected: attempt.is_expected_failure(),
        known_issue: attempt.known_issue().map(String::from),
        id: attempt.id,
    }
}

/// The results of one suite that are of the followed branch, or those that are not.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    suite: String,
    is_of_followed_branch: bool,
}

#[derive(Default)]
struct SourceTallies {
    tests: usize,
    by_release_and_arch: BTreeMap<(Toolchain, Option<String>), Tally>,
}

/// A [`Support`] in the making, which takes in one test at a time.
#[derive(Default)]
pub struct SupportTallies {
    by_source: BTreeMap<Source, SourceTallies>,
    branches: BranchesSeen,
}

impl SupportTallies {
    /// Takes in all the attempts of one test in one suite, oldest first.
    pub fn add(&mut self, attempts: &[Attempt]) {
        self.branches.add(attempts);
        let by_series = group_by(unmixed(attempts), |attempt| {
            let configuration = &attempt.configuration;
            (&configuration.toolchain, Target::of(configuration))
        });
        let courses = by_series.values().filter_map(|series| Course::of(series));
        let courses = courses.filter(|course| course.now.representative.signature() != Some(GONE));
        let by_source = courses.into_group_map_by(Course::is_of_followed_branch);
        for (is_of_followed_branch, courses) in by_source {
            let source = Source {
                suite: attempts[0].run.suite.clone(),
                is_of_followed_branch,
            };
            let tallies = self.by_source.entry(source).or_default();
            tallies.tests += 1;
            let cells = courses.iter().map(|course| course.now);
            let by_place = cells.into_group_map_by(|cell| {
                let configuration = &cell.representative.configuration;
                (configuration.toolchain.clone(), configuration.arch.clone())
            });
            for (place, cells) in by_place {
                let tally = tallies.by_release_and_arch.entry(place).or_default();
                tally.add_test(cells);
            }
        }
    }

    /// Takes in what another has taken in of other tests.
    pub fn join(&mut self, other: Self) {
        self.branches.join(other.branches);
        for (source, theirs) in other.by_source {
            self.by_source.entry(source).or_default().join(theirs);
        }
    }

    /// Other branches and uncommitted work count only for a suite which has no other results.
    pub fn finish(self) -> Support {
        let mut all = SourceTallies::default();
        for (source, tallies) in self.by_source {
            if source.is_of_followed_branch || self.branches.counts_any_branch(&source.suite) {
                all.join(tallies);
            }
        }
        all.into_support(self.branches.passed_over())
    }
}

impl SourceTallies {
    fn join(&mut self, other: Self) {
        self.tests += other.tests;
        for (place, tally) in other.by_release_and_arch {
            let ours = self.by_release_and_arch.entry(place).or_default();
            ours.join(tally);
        }
    }

    fn into_support(self, passed_over: PassedOver) -> Support {
        let mut tallies = self.by_release_and_arch;
        let (releases, archs): (BTreeSet<_>, BTreeSet<_>) = tallies.keys().cloned().unzip();
        let has_device_tests = tallies
            .values()
            .any(|tally| tally.counts.passed_on_device() > 0);
        let mut places = Vec::new();
        for (release, arch) in releases.iter().cartesian_product(&archs) {
            let tally = tallies.remove(&(release.clone(), arch.clone()));
            let tally = tally.unwrap_or_default();
            places.push(Place {
                rocm: release.install.clone(),
                arch: arch.clone(),
                state: tally.state(has_device_tests),
                counts: tally.counts,
                time: tally.time,
                obstacles: tally.obstacles.into_values().collect(),
            });
        }
        Support {
            tests: self.tests,
            passed_over,
            archs: archs.into_iter().collect(),
            places,
        }
    }
}
