//! One test over releases and time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::{Cell, Standing, circumstances, group_by, target};
use crate::model::stats::median;
use crate::model::{Attempt, Happened, Measure, Outcome};

/// A place where the outcome changed: between two releases, or over time on one.
#[derive(Clone, Debug, Serialize)]
pub struct Turn {
    pub test: String,
    pub suite: String,
    /// The arch and the variant.
    pub target: String,
    pub change: Happened,
    pub over_time: bool,
    pub from: String,
    pub to: String,
    pub before: String,
    pub after: String,
    pub signature: Option<String>,
    pub time: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct Flakiness {
    pub target: String,
    pub rocm: Option<String>,
    pub failures: usize,
    pub runs: usize,
}

pub struct History<'a> {
    /// Arch and variant, after the suite where there are several.
    pub columns: Vec<String>,
    several_suites: bool,
    /// Releases, oldest first, each with its latest result in each column.
    pub rows: Vec<(String, Vec<Option<Cell<'a>>>)>,
    pub turns: Vec<Turn>,
    pub flakiness: Vec<Flakiness>,
    /// One cell for each run in each configuration, oldest first.
    pub timeline: Vec<Cell<'a>>,
}

pub fn release(attempt: &Attempt) -> String {
    attempt
        .configuration
        .toolchain
        .install
        .clone()
        .unwrap_or("no ROCm".into())
}

/// "2026-03-01 on 6.4.3 at 1a2b3c4d5e".
pub fn moment(attempt: &Attempt) -> String {
    let on = attempt
        .configuration
        .toolchain
        .install
        .as_ref()
        .map_or(String::new(), |name| format!(" on {name}"));
    let at = attempt
        .configuration
        .revision()
        .map_or(String::new(), |revision| format!(" at {revision}"));
    format!("{}{on}{at}", attempt.time.strftime("%Y-%m-%d"))
}

/// A bisection visits old commits, which says nothing of how things stand. Only what it saw at its new end
/// counts, and only if that is known to be no older than the commit of the latest other run.
pub fn without_probes<'a>(attempts: &[&'a Attempt]) -> Vec<&'a Attempt> {
    let last_usual = attempts.iter().rfind(|attempt| !attempt.run.is_bisection());
    let last_commit = last_usual.map(|last| last.configuration.innermost_commit());
    let probes = attempts.iter().filter(|attempt| attempt.run.is_bisection());
    let probed_last: BTreeSet<_> = probes
        .filter(|probe| Some(probe.configuration.innermost_commit()) == last_commit)
        .map(|probe| &probe.run.owner)
        .collect();
    let is_current = |attempt: &&Attempt| {
        let run = &attempt.run;
        if !run.is_bisection() {
            return true;
        }
        let commit = attempt.configuration.innermost_commit();
        let is_new_end = run.ends.as_ref().is_none_or(|(_, new)| Some(new) == commit);
        let spans_last = |(old, _): &(String, String)| {
            Some(Some(old)) == last_commit || probed_last.contains(&run.owner)
        };
        match last_usual {
            None => is_new_end,
            Some(last) if attempt.time < last.time => false,
            Some(_) if run.ends.as_ref().is_some_and(spans_last) => is_new_end,
            Some(_) => Some(commit) == last_commit,
        }
    };
    let current: Vec<&Attempt> = attempts.iter().copied().filter(is_current).collect();
    if current.is_empty() {
        attempts.to_vec()
    } else {
        current
    }
}

/// How a test stands after these attempts, which are in time order. If its latest run gave only errors,
/// what it did before is no longer known to hold.
pub fn newest<'a>(attempts: &[&'a Attempt]) -> Option<Cell<'a>> {
    let last = attempts.last()?;
    let last_run = attempts
        .iter()
        .rev()
        .take_while(|attempt| attempt.run.started == last.run.started);
    let cell = Cell::of(last_run.copied())?;
    if cell.representative.outcome == Outcome::Error {
        Some(cell)
    } else {
        Cell::latest(attempts)
    }
}

/// One cell for each run in each configuration, oldest first.
pub(super) fn sittings<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<Cell<'a>> {
    let groups = group_by(attempts, |attempt| {
        (attempt.run.started, circumstances(attempt))
    });
    let mut cells: Vec<Cell> = groups.into_values().filter_map(Cell::of).collect();
    cells.sort_by_key(|cell| (cell.representative.time, cell.representative.id));
    cells
}

fn turns(cells: &[Cell], column: &str, over_time: bool) -> Vec<Turn> {
    let real: Vec<&Cell> = cells
        .iter()
        .filter(|cell| cell.standing().is_some())
        .collect();
    let name = if over_time { moment } else { release };
    let turn = |pair: &[&Cell]| {
        let (before, after) = (pair[0], pair[1]);
        let failed_anew = before.standing() == after.standing()
            && before.representative.kind() != after.representative.kind();
        let steadied = (before.standing(), after.standing())
            == (Some(Standing::Flaky), Some(Standing::Passing))
            && !over_time;
        Some(Turn {
            change: after
                .change_from(before)
                .or(failed_anew.then_some(Happened::Broke))
                .or(steadied.then_some(Happened::Fixed))?,
            test: after.representative.test.clone(),
            suite: after.representative.run.suite.clone(),
            target: column.to_string(),
            over_time,
            from: name(before.representative),
            to: name(after.representative),
            before: before.label(),
            after: after.label(),
            signature: after.representative.signature().map(String::from),
            time: after.representative.time,
        })
    };
    real.windows(2).filter_map(turn).collect()
}

fn column(attempt: &Attempt, with_suite: bool) -> String {
    if with_suite {
        format!("{}: {}", attempt.run.suite, target(attempt))
    } else {
        target(attempt)
    }
}

impl<'a> History<'a> {
    pub fn column_of(&self, attempt: &Attempt) -> String {
        column(attempt, self.several_suites)
    }

    /// The timeline, with each unbroken stretch of one result in one configuration taken together. The
    /// stretch that ended last comes first. Each of a bisection's probes stands alone.
    pub fn stretches(&self) -> Vec<Vec<Cell<'a>>> {
        let mut stretches = Vec::<Vec<Cell>>::new();
        let mut latest_of_series = BTreeMap::new();
        for (at, &cell) in self.timeline.iter().enumerate() {
            let attempt = cell.representative;
            let probe = attempt.run.is_bisection().then_some(at);
            let series = (&attempt.configuration.toolchain, target(attempt), probe);
            let says = |cell: &Cell<'a>| {
                let own = cell.representative;
                (cell.standing(), own.outcome, own.signature())
            };
            let latest = latest_of_series.entry(series).or_insert(stretches.len());
            match stretches
                .get_mut(*latest)
                .filter(|stretch| says(&stretch[0]) == says(&cell))
            {
                Some(stretch) => stretch.push(cell),
                None => {
                    *latest = stretches.len();
                    stretches.push(vec![cell]);
                }
            }
        }
        stretches
            .sort_by_key(|stretch| Reverse(stretch.last().map(|cell| cell.representative.time)));
        stretches
    }

    /// `attempts` are one test's, oldest first.
    pub fn of(attempts: &'a [Attempt]) -> Self {
        let own = || {
            attempts
                .iter()
                .filter(|attempt| !attempt.configuration.is_mixed())
        };
        let suites: BTreeSet<&str> = own().map(|attempt| attempt.run.suite.as_str()).collect();
        let several_suites = suites.len() > 1;
        let by_column = group_by(own(), |attempt| column(attempt, several_suites));
        let mut rows = BTreeMap::new();
        let (mut all_turns, mut flakiness) = (Vec::new(), Vec::new());
        for (at, (column, attempts)) in by_column.iter().enumerate() {
            let mut across = Vec::new();
            for (key, attempts) in group_by(attempts.iter().copied(), |attempt| {
                (
                    &attempt.configuration.toolchain.version,
                    &attempt.configuration.toolchain.install,
                )
            }) {
                let current = without_probes(&attempts);
                let cell = newest(&current);
                rows.entry(key)
                    .or_insert_with(|| (release(attempts[0]), vec![None; by_column.len()]))
                    .1[at] = cell;
                across.extend(Cell::latest(&current));
                all_turns.extend(turns(
                    &sittings(
                        current
                            .into_iter()
                            .filter(|attempt| !attempt.run.is_bisection()),
                    ),
                    column,
                    true,
                ));
                let alike = group_by(attempts.iter().copied(), circumstances)
                    .into_values()
                    .filter_map(Cell::of);
                let mixed: Vec<Cell> = alike
                    .filter(|cell| cell.standing() == Some(Standing::Flaky))
                    .collect();
                let (failures, passes) = mixed.iter().fold((0, 0), |sum, cell| {
                    (sum.0 + cell.failures, sum.1 + cell.passes)
                });
                flakiness.extend((failures > 0).then(|| Flakiness {
                    target: column.clone(),
                    rocm: key.1.clone(),
                    failures,
                    runs: failures + passes,
                }));
            }
            all_turns.extend(turns(&across, column, false));
        }
        Self {
            several_suites,
            columns: by_column.into_keys().collect(),
            rows: rows.into_values().collect(),
            turns: all_turns,
            flakiness,
            timeline: sittings(own()),
        }
    }
}

/// One metric's median in each run and configuration, by arch and variant. Releases come in
/// order, and within one, time.
pub fn trends<'a>(
    attempts: &'a [Attempt],
    name: &str,
    kernel: Option<&str>,
) -> BTreeMap<String, Vec<(&'a Attempt, Measure)>> {
    let measured = attempts
        .iter()
        .filter(|attempt| attempt.measure(name, kernel).is_some());
    samples(measured)
        .into_iter()
        .map(|(target, samples)| (target, medians(&samples, name, kernel)))
        .collect()
}

/// By arch and variant, the attempts behind each point of a trend, in the order of the points.
pub fn samples<'a>(
    attempts: impl Iterator<Item = &'a Attempt>,
) -> BTreeMap<String, Vec<Vec<&'a Attempt>>> {
    let of_release = |attempts: Vec<&'a Attempt>| {
        group_by(without_probes(&attempts), |attempt| {
            (attempt.run.started, circumstances(attempt))
        })
        .into_values()
    };
    let of_target = |(target, attempts): (String, Vec<&'a Attempt>)| {
        let by_release = group_by(attempts, |attempt| &attempt.configuration.toolchain);
        (
            target,
            by_release.into_values().flat_map(of_release).collect(),
        )
    };
    let unmixed = attempts.filter(|attempt| !attempt.configuration.is_mixed());
    group_by(unmixed, target)
        .into_iter()
        .map(of_target)
        .collect()
}

/// A metric's median in each sample that has a value of it.
pub fn medians<'a>(
    samples: &[Vec<&'a Attempt>],
    name: &str,
    kernel: Option<&str>,
) -> Vec<(&'a Attempt, Measure)> {
    let point = |sample: &Vec<&'a Attempt>| {
        let measures = || {
            sample
                .iter()
                .filter_map(|attempt| attempt.measure(name, kernel))
        };
        let first = measures().next()?;
        let values: Vec<f64> = measures().map(|measure| measure.value).collect();
        Some((
            sample[0],
            Measure {
                value: median(&values),
                ..first
            },
        ))
    };
    samples.iter().filter_map(point).collect()
}
