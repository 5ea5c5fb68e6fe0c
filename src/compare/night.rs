//! Tonight against the nights before: what is news, and what must be rerun to be sure.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Cell, Standing};
use crate::model::stats::{median, spread};
use crate::model::{
    Attempt, Change, Configuration, Happened, Outcome, RESOURCES, Shift, is_placeholder,
};

/// How many nights are looked back on. A flake is known for that long.
pub const MEMORY: usize = 30;
/// A break or a fix is believed after this many runs that agree; after more, for a known flake.
const RUNS_TO_BELIEVE: usize = 8;
const RUNS_TO_BELIEVE_A_FLAKE: usize = 24;
/// A measured metric needs this many nights before its noise is known.
const NIGHTS_OF_NOISE: usize = 3;

/// What an attempt is compared within, from night to night.
pub fn series(attempt: &Attempt) -> Configuration {
    attempt.configuration.series()
}

/// What the nights so far say of one test in one series.
#[derive(Default)]
pub struct Past {
    /// What told most on the latest night with a real outcome, and how that night stood.
    last: Option<(Attempt, Standing)>,
    /// The latest attempt on a night without a failure.
    pub last_good: Option<Attempt>,
    flaked: bool,
    metrics: BTreeMap<String, Vec<f64>>,
}

#[derive(Default)]
pub struct Memory {
    pub tests: HashMap<Configuration, HashMap<String, Past>>,
    /// For each series, an attempt of each test that its latest complete night had.
    roster: HashMap<Configuration, HashMap<String, Attempt>>,
    /// The series that gave nothing but errors on the latest night.
    broken: HashSet<Configuration>,
}

fn is_watched(name: &str) -> bool {
    !["build_seconds", "max_rss", "code_size", "sgprs"].contains(&name)
}

fn values(attempts: &[&Attempt]) -> BTreeMap<String, Vec<f64>> {
    let mut all = BTreeMap::<String, Vec<f64>>::new();
    for attempt in attempts {
        let counts = |name: &str| {
            is_watched(name) && attempt.outcome == Outcome::Pass && !RESOURCES.contains(&name)
        };
        for (name, measure) in attempt
            .metrics(None)
            .into_iter()
            .filter(|(name, _)| counts(name))
        {
            all.entry(name.to_string()).or_default().push(measure.value);
        }
    }
    all
}

fn by_series(attempts: &[Attempt]) -> BTreeMap<Configuration, BTreeMap<&String, Vec<&Attempt>>> {
    let all = super::group_by(attempts, series).into_iter();
    all.map(|(series, attempts)| (series, super::group_by(attempts, |attempt| &attempt.test)))
        .collect()
}

fn is_complete(tests: &BTreeMap<&String, Vec<&Attempt>>) -> bool {
    !tests.keys().any(|test| is_placeholder(test))
        && tests
            .values()
            .flatten()
            .any(|attempt| attempt.outcome != Outcome::Error)
}

/// What is to be done about tonight.
#[derive(Default)]
pub struct Judgement {
    pub changes: Vec<Change>,
    /// Tests that need another run before anything is said of them.
    pub reruns: Vec<(Configuration, String)>,
}

impl Memory {
    /// Takes in a night. Nights come oldest first.
    pub fn learn(&mut self, night: &[Attempt]) {
        self.broken.clear();
        for (series, tests) in by_series(night) {
            if tests
                .values()
                .flatten()
                .all(|attempt| attempt.outcome == Outcome::Error)
            {
                self.broken.insert(series.clone());
            }
            let known = self.tests.entry(series.clone()).or_default();
            if is_complete(&tests) {
                known.retain(|test, _| !is_placeholder(test));
                self.roster.insert(
                    series,
                    tests
                        .iter()
                        .map(|(test, attempts)| (test.to_string(), attempts[0].clone()))
                        .collect(),
                );
            }
            for (test, attempts) in tests {
                let Some((cell, standing)) =
                    Cell::of(attempts.clone()).and_then(|cell| Some((cell, cell.standing()?)))
                else {
                    continue;
                };
                let past = known.entry(test.clone()).or_default();
                let believed =
                    standing == Standing::Failing && cell.failures >= RUNS_TO_BELIEVE_A_FLAKE;
                past.flaked = standing == Standing::Flaky || (past.flaked && !believed);
                if standing != Standing::Failing {
                    past.last_good = Some(cell.representative.clone());
                }
                past.last = Some((cell.representative.clone(), standing));
                values(&attempts).into_iter().for_each(|(name, values)| {
                    past.metrics.entry(name).or_default().push(median(&values))
                });
            }
        }
    }

    /// Whether that was so on the latest night, and so has been told.
    pub fn has_only_given_errors(&self, series: &Configuration) -> bool {
        self.broken.contains(series)
    }

    /// `may_vanish` says whether a test's absence is news, and not just tonight's selection.
    pub fn judge(&self, tonight: &[Attempt], may_vanish: &dyn Fn(&str) -> bool) -> Judgement {
        let mut judgement = Judgement::default();
        let all_series = by_series(tonight);
        for (series, tests) in &all_series {
            let known = self.tests.get(series).filter(|known| !known.is_empty());
            let older = if known.is_none() && !self.tests.is_empty() {
                older_release(&all_series, series)
            } else {
                None
            };
            for (&test, attempts) in tests {
                let Some(cell) =
                    Cell::of(attempts.clone()).filter(|cell| cell.standing().is_some())
                else {
                    continue;
                };
                let is_listed = self
                    .roster
                    .get(series)
                    .is_none_or(|roster| roster.contains_key(test))
                    || is_placeholder(test);
                let past = known
                    .and_then(|known| known.get(test))
                    .filter(|_| is_listed);
                let on_older = older.and_then(|older| Cell::of(older.get(test)?.clone()));
                let errors = attempts
                    .iter()
                    .filter(|attempt| !attempt.outcome.is_real())
                    .count();
                let verdict = match (past, on_older) {
                    (Some(past), _) => past.judge(&cell, attempts),
                    (None, Some(older)) if cell.change_from(&older) == Some(Happened::Broke) => {
                        confirm(Happened::Broke, &cell, RUNS_TO_BELIEVE)
                    }
                    _ if is_placeholder(test) && known.is_some() => {
                        Some(vec![Change::shown_by(Happened::Broke, cell.representative)])
                    }
                    _ => Some(vec![Change::shown_by(Happened::New, cell.representative)]),
                };
                match verdict {
                    Some(changes) => judgement.changes.extend(changes),
                    None if errors < RUNS_TO_BELIEVE => {
                        judgement.reruns.push((series.clone(), test.clone()))
                    }
                    None => {}
                }
            }
            if is_complete(tests) {
                let present: HashSet<&String> = tests.keys().copied().collect();
                let gone = self
                    .roster
                    .get(series)
                    .into_iter()
                    .flatten()
                    .filter(|(test, _)| !present.contains(test) && may_vanish(test));
                judgement
                    .changes
                    .extend(gone.map(|(_, attempt)| Change::shown_by(Happened::Vanished, attempt)));
                let mended = known
                    .into_iter()
                    .flatten()
                    .filter(|(test, _)| is_placeholder(test))
                    .filter_map(|(_, past)| past.last.as_ref());
                let fixed = |(attempt, _): &(Attempt, _)| Change {
                    change: Happened::Fixed,
                    id: None,
                    ..Change::shown_by(Happened::Vanished, attempt)
                };
                judgement.changes.extend(mended.map(fixed));
            }
        }
        judgement
            .changes
            .sort_by(|a, b| (a.change, &a.test).cmp(&(b.change, &b.test)));
        judgement.changes = super::once_for_each_kernel(judgement.changes);
        judgement
    }
}

type Tests<'a> = BTreeMap<&'a String, Vec<&'a Attempt>>;

/// Tonight's results on the release before a new one.
fn older_release<'a, 'b>(
    all_series: &'b BTreeMap<Configuration, Tests<'a>>,
    new: &Configuration,
) -> Option<&'b Tests<'a>> {
    let release = |tests: &Tests| {
        tests
            .values()
            .flatten()
            .next()
            .map(|attempt| attempt.configuration.toolchain.clone())
    };
    let own = release(&all_series[new]);
    let alike = all_series.iter().filter(|(series, tests)| {
        (&series.arch, &series.variant, series.platform) == (&new.arch, &new.variant, new.platform)
            && release(tests) < own
    });
    alike
        .map(|(_, tests)| tests)
        .max_by_key(|tests| release(tests))
}

/// The change, once enough runs agree. A build's outcome is trusted once.
fn confirm(change: Happened, cell: &Cell, runs: usize) -> Option<Vec<Change>> {
    let is_sure = matches!(
        cell.representative.outcome,
        Outcome::BuildFail | Outcome::Built
    ) || cell.passes + cell.failures >= runs;
    (is_sure || change == Happened::Flaky)
        .then(|| vec![Change::shown_by(change, cell.representative)])
}

impl Past {
    /// The news, or `None` while another run is needed.
    fn judge(&self, cell: &Cell, attempts: &[&Attempt]) -> Option<Vec<Change>> {
        let (last, stood) = self.last.as_ref()?;
        let (passes, failures) = match stood {
            Standing::Built => (0, 0),
            Standing::Passing => (1, 0),
            Standing::Failing => (0, 1),
            Standing::Flaky => (1, 1),
        };
        match cell.change_from(&Cell {
            representative: last,
            passes,
            failures,
        }) {
            Some(Happened::Flaky) if self.flaked => Some(Vec::new()),
            Some(change) => confirm(
                change,
                cell,
                if self.flaked {
                    RUNS_TO_BELIEVE_A_FLAKE
                } else {
                    RUNS_TO_BELIEVE
                },
            ),
            None => {
                let moved = |shift| Change {
                    metric: Some(shift),
                    ..Change::shown_by(Happened::Metric, cell.representative)
                };
                let mut changes: Vec<Change> =
                    kernel_news(last, cell.representative).map(moved).collect();
                for (name, tonight) in values(attempts) {
                    let Some(nights) = self.metrics.get(&name) else {
                        continue;
                    };
                    // One odd value gets all its reruns, so that it cannot pull the night's median.
                    let is_unsure = tonight.len() < RUNS_TO_BELIEVE;
                    if is_unsure && shift(&name, nights, &tonight[..1]).is_some() {
                        return None;
                    }
                    changes.extend(
                        shift(&name, nights, &tonight)
                            .filter(|_| !is_unsure)
                            .map(moved),
                    );
                }
                Some(changes)
            }
        }
    }
}

/// For each resource, the kernel that got worst by more than a tenth, or else the one that got best.
fn kernel_news(last_night: &Attempt, tonight: &Attempt) -> impl Iterator<Item = Shift> {
    RESOURCES
        .into_iter()
        .filter(|name| is_watched(name))
        .filter_map(|name| {
            let mut shifts = tonight.kernel_shifts_since(last_night, name, None);
            shifts.retain(|shift| (shift.after - shift.before).abs() > 0.1 * shift.before);
            shifts
                .first()
                .filter(|worst| worst.worsening() > 0.0)
                .or(shifts.last())
                .cloned()
        })
}

/// Tonight's level against that of the nights since the last shift, if it is beyond their noise.
fn shift(name: &str, nights: &[f64], tonight: &[f64]) -> Option<Shift> {
    let (&last, after) = (nights.last()?, median(tonight));

    // Differences between neighbours give the noise, and an earlier shift does not inflate it.
    let steps: Vec<f64> = nights
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).abs())
        .collect();
    let noise = (1.05 * median(&steps)).max(spread(tonight));
    let limit = match name {
        "seconds" => (4.0 * noise).max(0.25 * last).max(0.2),
        _ => (4.0 * noise).max(0.05 * last.abs()),
    };
    let level: Vec<f64> = nights
        .iter()
        .rev()
        .take_while(|night| (*night - last).abs() <= limit)
        .take(10)
        .copied()
        .collect();
    let before = median(&level);
    let is_known = nights.len() >= NIGHTS_OF_NOISE;
    (is_known && (after - before).abs() > limit && (after - last).abs() > limit / 2.0).then(|| {
        Shift {
            name: name.to_string(),
            before,
            after,
            kernel: None,
        }
    })
}
