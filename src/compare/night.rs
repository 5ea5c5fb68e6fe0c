//! Tonight against the nights before: what is news, and what must be rerun to be sure.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::cell::{Cell, Standing, group_by};
use super::metric_news::{
    drop_repeated_kernel_changes, measured_shift, measured_values, resource_shifts,
};
use super::place::Target;
use super::steadiness::{ATTEMPTS_TO_BELIEVE, Steadiness};
use crate::model::stats::median;
use crate::model::{Attempt, Change, Configuration, Happened, Outcome, is_placeholder};

/// What an attempt is compared within, from night to night.
pub fn series(attempt: &Attempt) -> Configuration {
    attempt.configuration.series()
}

/// One night's attempts in one series, by their test.
type Tests<'a> = BTreeMap<&'a String, Vec<&'a Attempt>>;

fn by_series(attempts: &[Attempt]) -> BTreeMap<Configuration, Tests<'_>> {
    let groups = group_by(attempts, series).into_iter();
    groups
        .map(|(series, attempts)| (series, group_by(attempts, |attempt| &attempt.test)))
        .collect()
}

fn has_only_errors(tests: &Tests) -> bool {
    let mut attempts = tests.values().flatten();
    attempts.all(|attempt| attempt.outcome == Outcome::Error)
}

/// Whether these are all the tests that the series had, so that one which is absent has vanished.
fn is_complete(tests: &Tests) -> bool {
    !tests.keys().any(|test| is_placeholder(test)) && !has_only_errors(tests)
}

/// What is to be said of one test tonight.
enum Decision {
    Sure(Vec<Change>),
    NeedsAnotherRun,
}

impl Decision {
    fn of(change: Happened, cell: &Cell) -> Self {
        Self::Sure(vec![Change::shown_by(change, cell.representative)])
    }

    /// Reports a change if enough attempts agree, and else asks for another. One is enough for a build's outcome.
    fn once_confirmed(change: Happened, cell: &Cell) -> Self {
        if is_confirmed(cell) {
            return Self::of(change, cell);
        }
        Self::NeedsAnotherRun
    }
}

fn is_confirmed(cell: &Cell) -> bool {
    let outcome = cell.representative.outcome;
    matches!(outcome, Outcome::BuildFail | Outcome::Built)
        || cell.passes + cell.failures >= ATTEMPTS_TO_BELIEVE
}

/// What the nights so far say of one test in one series.
struct Past {
    /// The attempt that told most on the latest night with a real outcome, and that night's counts.
    last: Attempt,
    passes: usize,
    failures: usize,
    /// An attempt of the latest night on which the test did not only fail.
    last_good: Option<Attempt>,
    steadiness: Steadiness,
    /// Each measured metric's median on each night, oldest first.
    metrics: BTreeMap<String, Vec<f64>>,
}

impl Past {
    /// The past with one more night, whose `cell` has a standing.
    fn after(earlier: Option<Self>, cell: &Cell, attempts: &[&Attempt]) -> Self {
        let mut past = Self {
            last: cell.representative.clone(),
            passes: cell.passes,
            failures: cell.failures,
            last_good: None,
            steadiness: Steadiness::default(),
            metrics: BTreeMap::new(),
        };
        let is_failing = cell.standing() == Some(Standing::Failing);
        if let Some(earlier) = earlier {
            past.steadiness = earlier.steadiness;
            past.last_good = earlier.last_good;
            past.metrics = earlier.metrics;
        }
        past.steadiness.observe(cell);
        if !is_failing {
            past.last_good = Some(cell.representative.clone());
        }
        for (name, values) in measured_values(attempts) {
            past.metrics.entry(name).or_default().push(median(&values));
        }
        past
    }

    fn judge(&self, cell: &Cell, attempts: &[&Attempt]) -> Decision {
        let last_night = Cell {
            representative: &self.last,
            passes: self.passes,
            failures: self.failures,
        };
        let Some(change) = cell.change_from(&last_night) else {
            return self.judge_metrics(cell, attempts);
        };
        let mut with_tonight = self.steadiness.clone();
        let standing = with_tonight.observe(cell);
        if change != Happened::Flaky && (with_tonight.is_in_doubt() || !is_confirmed(cell)) {
            return Decision::NeedsAnotherRun;
        }
        match standing {
            Some(Standing::Flaky) if self.steadiness.has_flaked() => Decision::Sure(Vec::new()),
            Some(Standing::Flaky) => Decision::of(Happened::Flaky, cell),
            _ => Decision::of(change, cell),
        }
    }

    fn judge_metrics(&self, cell: &Cell, attempts: &[&Attempt]) -> Decision {
        let mut shifts = resource_shifts(&self.last, cell.representative);
        for (name, tonight) in measured_values(attempts) {
            let Some(nights) = self.metrics.get(&name) else {
                continue;
            };
            if tonight.len() >= ATTEMPTS_TO_BELIEVE {
                shifts.extend(measured_shift(&name, nights, &tonight));
            } else if measured_shift(&name, nights, &tonight[..1]).is_some() {
                // One odd value gets all its reruns, so that it cannot pull the night's median.
                return Decision::NeedsAnotherRun;
            }
        }
        let changes = shifts
            .into_iter()
            .map(|shift| Change::of_metric(shift, cell.representative));
        Decision::Sure(changes.collect())
    }
}

/// What the nights before tonight showed.
#[derive(Default)]
pub struct Memory {
    pasts: HashMap<Configuration, HashMap<String, Past>>,
    /// For each series, an attempt of each test that its latest complete night had.
    rosters: HashMap<Configuration, HashMap<String, Attempt>>,
    /// The series that gave nothing but errors on the latest night.
    erring: HashSet<Configuration>,
}

/// What only the suite can say about tonight.
pub struct SuiteFacts<'a> {
    /// Whether a test's absence is news, and not just tonight's selection.
    pub may_vanish: &'a dyn Fn(&str) -> bool,
    /// The series that differ from one by an earlier value of one declared axis, the nearest first.
    pub earlier_series: &'a dyn Fn(&Configuration) -> Vec<Configuration>,
}

/// What is to be done about tonight.
#[derive(Default)]
pub struct Judgement {
    pub changes: Vec<Change>,
    /// Each series and test that needs another run before anything is said of it.
    pub reruns: Vec<(Configuration, String)>,
}

impl Memory {
    /// Takes in a night. Nights come oldest first.
    pub fn learn(&mut self, night: &[Attempt]) {
        self.erring.clear();
        for (series, tests) in by_series(night) {
            if has_only_errors(&tests) {
                self.erring.insert(series.clone());
            }
            let pasts = self.pasts.entry(series.clone()).or_default();
            if is_complete(&tests) {
                pasts.retain(|test, _| !is_placeholder(test));
                let roster = tests
                    .iter()
                    .map(|(test, attempts)| (test.to_string(), attempts[0].clone()));
                self.rosters.insert(series, roster.collect());
            }
            for (test, attempts) in tests {
                if let Some(cell) = telling_cell(&attempts) {
                    let past = Past::after(pasts.remove(test), &cell, &attempts);
                    pasts.insert(test.clone(), past);
                }
            }
        }
    }

    /// Whether a series gave nothing but errors on the latest night, which that night has then reported.
    pub fn has_only_given_errors(&self, series: &Configuration) -> bool {
        self.erring.contains(series)
    }

    /// The last good attempt of a test in a series. For a test that has none, it is the last good attempt
    /// of any test there.
    pub fn last_good(&self, series: &Configuration, test: &str) -> Option<&Attempt> {
        let pasts = self.pasts.get(series)?;
        let of_any_test = || {
            let all = pasts.values().filter_map(|past| past.last_good.as_ref());
            all.max_by_key(|attempt| attempt.time)
        };
        let of_test = pasts.get(test).and_then(|past| past.last_good.as_ref());
        of_test.or_else(of_any_test)
    }

    pub fn has_nights(&self) -> bool {
        !self.pasts.is_empty()
    }

    fn knows(&self, series: &Configuration) -> bool {
        self.pasts
            .get(series)
            .is_some_and(|pasts| !pasts.is_empty())
    }

    /// What the nights say of a test. One that had vanished has no past, so that it is new when it comes back.
    fn past(&self, series: &Configuration, test: &str) -> Option<&Past> {
        let roster = self.rosters.get(series);
        if roster.is_some_and(|roster| !roster.contains_key(test)) && !is_placeholder(test) {
            return None;
        }
        self.pasts.get(series)?.get(test)
    }

    pub fn judge(&self, tonight: &[Attempt], suite: &SuiteFacts) -> Judgement {
        let mut judgement = Judgement::default();
        let all_series = by_series(tonight);
        for (series, tests) in &all_series {
            let baseline = self.baseline(series, &all_series, suite);
            for (&test, attempts) in tests {
                let Some(cell) = telling_cell(attempts) else {
                    continue;
                };
                let is_futile = |attempt: &&&Attempt| !attempt.outcome.is_real();
                let futile_runs = attempts.iter().filter(is_futile).count();
                match self.judge_test(&baseline, &cell, attempts) {
                    Decision::Sure(changes) => judgement.changes.extend(changes),
                    Decision::NeedsAnotherRun if futile_runs >= ATTEMPTS_TO_BELIEVE => {}
                    Decision::NeedsAnotherRun => {
                        judgement.reruns.push((series.clone(), test.clone()));
                    }
                }
            }
            if is_complete(tests) {
                judgement
                    .changes
                    .extend(self.absences(series, tests, suite));
            }
        }
        let changes = &mut judgement.changes;
        changes.sort_by(|a, b| (a.change, &a.test).cmp(&(b.change, &b.test)));
        drop_repeated_kernel_changes(changes);
        judgement
    }

    /// A series that earlier nights did not have is compared with the release before it, or else with
    /// an earlier value of one of its axes. On the first night of all, everything is just new.
    fn baseline<'t>(
        &self,
        series: &Configuration,
        tonight: &'t BTreeMap<Configuration, Tests<'t>>,
        suite: &SuiteFacts,
    ) -> Baseline<'t> {
        if self.knows(series) || !self.has_nights() {
            return Baseline::Remembered(Box::new(series.clone()));
        }
        if let Some(tests) = older_release(tonight, series) {
            return Baseline::Tonight(tests);
        }
        for earlier in (suite.earlier_series)(series) {
            if let Some(tests) = tonight.get(&earlier) {
                return Baseline::Tonight(tests);
            }
            if self.knows(&earlier) {
                return Baseline::Remembered(Box::new(earlier));
            }
        }
        Baseline::Remembered(Box::new(series.clone()))
    }

    fn judge_test(&self, baseline: &Baseline, cell: &Cell, attempts: &[&Attempt]) -> Decision {
        let test = &cell.representative.test;
        match baseline {
            Baseline::Remembered(series) => match self.past(series, test) {
                Some(past) => past.judge(cell, attempts),
                // The tests could be listed before, and now they cannot.
                None if is_placeholder(test) && self.knows(series) => {
                    Decision::of(Happened::Broke, cell)
                }
                None => Decision::of(Happened::New, cell),
            },
            Baseline::Tonight(tests) => {
                let earlier = tests.get(test).and_then(|attempts| telling_cell(attempts));
                match earlier.and_then(|earlier| cell.change_from(&earlier)) {
                    Some(Happened::Broke) => Decision::once_confirmed(Happened::Broke, cell),
                    _ => Decision::of(Happened::New, cell),
                }
            }
        }
    }

    /// The news of what a complete night no longer has: tests have vanished, and placeholders are fixed.
    fn absences(&self, series: &Configuration, tests: &Tests, suite: &SuiteFacts) -> Vec<Change> {
        let mut changes = Vec::new();
        for (test, attempt) in self.rosters.get(series).into_iter().flatten() {
            if !tests.contains_key(test) && (suite.may_vanish)(test) {
                changes.push(Change::shown_by(Happened::Vanished, attempt));
            }
        }
        for (test, past) in self.pasts.get(series).into_iter().flatten() {
            if is_placeholder(test) {
                changes.push(Change {
                    change: Happened::Fixed,
                    id: None,
                    ..Change::shown_by(Happened::Vanished, &past.last)
                });
            }
        }
        changes
    }
}

/// What one of tonight's series is compared with.
enum Baseline<'t> {
    /// What earlier nights showed in this series.
    Remembered(Box<Configuration>),
    /// Tonight's results in another series.
    Tonight(&'t Tests<'t>),
}

/// The cell of some attempts, if they say anything of their test.
fn telling_cell<'a>(attempts: &[&'a Attempt]) -> Option<Cell<'a>> {
    Cell::of(attempts.iter().copied()).filter(|cell| cell.standing().is_some())
}

/// Tonight's results in the same target on the nearest older release.
fn older_release<'t>(
    tonight: &'t BTreeMap<Configuration, Tests<'t>>,
    series: &Configuration,
) -> Option<&'t Tests<'t>> {
    let release = |tests: &'t Tests| {
        let attempt = tests.values().flatten().next()?;
        Some(&attempt.configuration.toolchain)
    };
    let newer = release(tonight.get(series)?);
    let target = Target::of(series);
    tonight
        .iter()
        .filter(|(other, tests)| Target::of(other) == target && release(tests) < newer)
        .map(|(_, tests)| tests)
        .max_by_key(|tests| release(tests))
}
