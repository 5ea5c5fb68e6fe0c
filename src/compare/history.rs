//! One test over releases, the values of its axes, and time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::cell::{Cell, Standing, circumstances, group_by, unmixed};
use super::machines::{MachineSplit, machine_splits};
use super::now::Course;
use super::place::{AxisOrders, Target};
use super::recency::{cells_by_run, is_of_followed_branch};
use crate::model::{Attempt, Axis, Happened, Toolchain};

/// A place where a test's outcome changed.
#[derive(Clone, Debug, Serialize)]
pub struct Turn {
    pub test: String,
    pub suite: String,
    /// What stayed the same: the target, and along a declared axis the release too.
    pub target: String,
    pub change: Happened,
    pub over_time: bool,
    /// ROCm, or a declared axis. `None` for a change over time.
    pub axis: Option<Axis>,
    /// The two places, in words.
    pub from: String,
    pub to: String,
    /// How the test stood at each of them.
    pub before: String,
    pub after: String,
    pub signature: Option<String>,
    pub time: Timestamp,
}

/// How often a test failed in those circumstances in which it also passed.
#[derive(Clone, Debug, Serialize)]
pub struct Flakiness {
    pub target: String,
    pub rocm: Option<String>,
    pub failures: usize,
    pub runs: usize,
}

/// How a test stands on one release.
pub struct ReleaseRow<'a> {
    pub release: String,
    /// How the test stands now in each column.
    pub cells: Vec<Option<Cell<'a>>>,
}

pub struct History<'a> {
    /// The targets in words, each after its suite where there are several suites.
    pub columns: Vec<String>,
    has_several_suites: bool,
    /// The oldest release comes first.
    pub rows: Vec<ReleaseRow<'a>>,
    pub turns: Vec<Turn>,
    pub flakiness: Vec<Flakiness>,
    pub machines: Vec<MachineSplit>,
    /// One cell for each run in each configuration, oldest first.
    pub timeline: Vec<Cell<'a>>,
}

/// The name of the install that built an attempt.
pub fn release(attempt: &Attempt) -> String {
    let install = attempt.configuration.toolchain.install.as_deref();
    install.unwrap_or("no ROCm").to_string()
}

/// "2026-03-01 on 6.4.3 at 1a2b3c4d5e".
pub fn moment(attempt: &Attempt) -> String {
    let mut words = attempt.time.strftime("%Y-%m-%d").to_string();
    if let Some(install) = &attempt.configuration.toolchain.install {
        words += &format!(" on {install}");
    }
    let revisions = attempt.configuration.revisions();
    if !revisions.is_empty() {
        words += &format!(" at {revisions}");
    }
    words
}

/// What varies along a row of cells.
#[derive(Clone, Copy, PartialEq)]
enum Along<'a> {
    Time,
    Releases,
    Axis(&'a str),
}

impl Along<'_> {
    fn place_of(self, attempt: &Attempt) -> String {
        match self {
            Self::Time => moment(attempt),
            Self::Releases => release(attempt),
            Self::Axis(name) => format!("{name}={}", attempt.configuration.axes[name]),
        }
    }

    fn axis(self) -> Option<Axis> {
        match self {
            Self::Time => None,
            Self::Releases => Some(Axis::Rocm),
            Self::Axis(name) => Some(Axis::Declared(name.into())),
        }
    }

    fn change_between(self, before: &Cell, after: &Cell) -> Option<Happened> {
        let standings = (before.standing()?, after.standing()?);
        // If the two cells are of different commits, the commit may have made the difference, and not the
        // release or the value.
        let ends = [before.representative, after.representative];
        if self != Self::Time
            && ends.iter().all(|end| end.conditions.branch_place.is_some())
            && ends[0].configuration.commit != ends[1].configuration.commit
        {
            return None;
        }
        let fails_in_a_new_way = standings.0 == standings.1
            && before.representative.kind() != after.representative.kind();
        // Over time, a flaky test that passes may only have been lucky.
        let has_steadied = standings == (Standing::Flaky, Standing::Passing) && self != Self::Time;
        match after.change_from(before) {
            None if fails_in_a_new_way => Some(Happened::Broke),
            None if has_steadied => Some(Happened::Fixed),
            change => change,
        }
    }

    /// The changes between neighbours among cells that are in this order.
    fn turns(self, cells: &[Cell], target: &str) -> Vec<Turn> {
        let telling = cells.iter().filter(|cell| cell.standing().is_some());
        let turn = |(before, after): (&Cell, &Cell)| {
            let attempt = after.representative;
            Some(Turn {
                change: self.change_between(before, after)?,
                test: attempt.test.clone(),
                suite: attempt.run.suite.clone(),
                target: target.to_string(),
                over_time: self == Self::Time,
                axis: self.axis(),
                from: self.place_of(before.representative),
                to: self.place_of(attempt),
                before: before.label(),
                after: after.label(),
                signature: attempt.signature().map(String::from),
                time: attempt.time,
            })
        };
        telling.tuple_windows().filter_map(turn).collect()
    }
}

/// A cell for each phase, which stands at the attempt that showed it first. A bisection's probes are left
/// out, since its finding tells what they showed.
fn cells_over_time<'a>(course: &Course<'a>) -> Vec<Cell<'a>> {
    let phases = course.phases.iter();
    phases
        .filter(|phase| !phase.first.run.is_bisection())
        .map(|phase| Cell {
            representative: phase.first,
            ..phase.cell
        })
        .collect()
}

/// `None` unless the test both passed and failed in the same circumstances.
fn flakiness(attempts: &[&Attempt], target: &str) -> Option<Flakiness> {
    let mut total = Flakiness {
        target: target.to_string(),
        rocm: attempts.first()?.configuration.toolchain.install.clone(),
        failures: 0,
        runs: 0,
    };
    let alike = group_by(attempts.iter().copied(), circumstances);
    for cell in alike.into_values().filter_map(Cell::of) {
        if cell.standing() == Some(Standing::Flaky) {
            total.failures += cell.failures;
            total.runs += cell.failures + cell.passes;
        }
    }
    (total.failures > 0).then_some(total)
}

impl<'a> History<'a> {
    /// `attempts` are one test's, oldest first.
    pub fn of(attempts: &'a [Attempt]) -> Self {
        let unmixed = unmixed(attempts);
        let suites: BTreeSet<&String> = unmixed.clone().map(|attempt| &attempt.run.suite).collect();
        let has_followed_branch = unmixed.clone().any(is_of_followed_branch);
        let orders = AxisOrders::of(attempts);
        let by_column = group_by(unmixed.clone(), |attempt| {
            let target = Target::of(&attempt.configuration);
            (&attempt.run.suite, orders.sort_key(attempt, target))
        });
        let mut history = Self {
            has_several_suites: suites.len() > 1,
            columns: Vec::new(),
            rows: Vec::new(),
            turns: Vec::new(),
            flakiness: Vec::new(),
            machines: machine_splits(attempts),
            timeline: cells_by_run(unmixed),
        };
        let mut rows = BTreeMap::<&Toolchain, ReleaseRow>::new();
        // The latest cell of each column on each release that it has, whatever errors came after it.
        let mut latest_cells = Vec::new();
        for (index, attempts) in by_column.values().enumerate() {
            let column = history.column_of(attempts[0]);
            let column_start = latest_cells.len();
            let by_release = group_by(attempts.clone(), |attempt| &attempt.configuration.toolchain);
            for (toolchain, attempts) in by_release {
                let Some(course) = Course::of(&attempts) else {
                    continue;
                };
                let row = rows.entry(toolchain).or_insert_with(|| ReleaseRow {
                    release: release(attempts[0]),
                    cells: vec![None; by_column.len()],
                });
                row.cells[index] = Some(course.now);
                // What only another branch has tested is shown, and is no change of the followed one.
                if course.is_of_followed_branch() || !has_followed_branch {
                    latest_cells.extend(course.phases.last().map(|phase| phase.cell));
                    let over_time = Along::Time.turns(&cells_over_time(&course), &column);
                    history.turns.extend(over_time);
                }
                history.flakiness.extend(flakiness(&attempts, &column));
            }
            let over_releases = Along::Releases.turns(&latest_cells[column_start..], &column);
            history.turns.extend(over_releases);
            history.columns.push(column);
        }
        history.rows = rows.into_values().collect();
        history.add_turns_along_axes(&latest_cells, &orders);
        history
    }

    /// Compares the cells that differ in one declared axis alone. They come in the columns' order, which
    /// is that of the axis's values.
    fn add_turns_along_axes(&mut self, cells: &[Cell], orders: &AxisOrders) {
        let mut lines = BTreeMap::<_, Vec<Cell>>::new();
        for cell in cells {
            let attempt = cell.representative;
            let target = Target::of(&attempt.configuration);
            for axis in target.axes.keys() {
                // Without an order, a difference is neither a break nor a fix.
                if orders.position(attempt, axis).is_none() {
                    continue;
                }
                let mut rest = self.column_name(attempt, &target.without_axis(axis));
                if let Some(install) = &attempt.configuration.toolchain.install {
                    rest += &format!(" on {install}");
                }
                lines.entry((axis.clone(), rest)).or_default().push(*cell);
            }
        }
        for ((axis, rest), cells) in lines {
            self.turns.extend(Along::Axis(&axis).turns(&cells, &rest));
        }
    }

    fn column_name(&self, attempt: &Attempt, target: &Target) -> String {
        if self.has_several_suites {
            return format!("{}: {target}", attempt.run.suite);
        }
        target.to_string()
    }

    /// The name of the column that holds an attempt.
    pub fn column_of(&self, attempt: &Attempt) -> String {
        self.column_name(attempt, &Target::of(&attempt.configuration))
    }

    /// The timeline, with each unbroken stretch of one result in one series taken together. The stretch
    /// that ended last comes first. Each of a bisection's probes stands alone.
    pub fn stretches(&self) -> Vec<Vec<Cell<'a>>> {
        let result = |cell: &Cell<'a>| {
            let attempt = cell.representative;
            (cell.standing(), attempt.outcome, attempt.signature())
        };
        let mut stretches = Vec::<Vec<Cell>>::new();
        let mut open_stretch_of_series = BTreeMap::<_, usize>::new();
        for &cell in &self.timeline {
            let attempt = cell.representative;
            if attempt.run.is_bisection() {
                stretches.push(vec![cell]);
                continue;
            }
            let configuration = &attempt.configuration;
            let series = (&configuration.toolchain, Target::of(configuration));
            match open_stretch_of_series.get(&series) {
                Some(&open) if result(&stretches[open][0]) == result(&cell) => {
                    stretches[open].push(cell);
                }
                _ => {
                    open_stretch_of_series.insert(series, stretches.len());
                    stretches.push(vec![cell]);
                }
            }
        }
        let end = |stretch: &Vec<Cell>| stretch.last().map(|cell| cell.representative.time);
        stretches.sort_by_key(|stretch| Reverse(end(stretch)));
        stretches
    }
}
