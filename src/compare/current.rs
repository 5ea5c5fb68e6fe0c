//! What is broken at each configuration's newest state, and since when.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::cell::{Cell, Standing, group_by};
use super::place::{Target, target};
use super::recency::{cells_by_run, newest, without_probes};
use crate::model::{
    Attempt, Axis, AxisValues, Bisection, Finding, Kind, Outcome, Platform, Verdict, words,
};

words! {
    /// How a test is not well, the gravest first.
    Ailment {
        Failing = "fail",
        /// Its latest run gave only errors, so nothing is known of it.
        Error = "error",
        Flaky = "flaky",
    }
}

impl Ailment {
    fn of(cell: &Cell) -> Option<Self> {
        match cell.standing() {
            Some(Standing::Failing) => Some(Self::Failing),
            Some(Standing::Flaky) => Some(Self::Flaky),
            None if cell.representative.outcome == Outcome::Error => Some(Self::Error),
            _ => None,
        }
    }
}

/// Where an ailment began. It is dated either by `rocm`, or by `commit` and `axes`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Since {
    /// The first release with it, where an older one is well.
    pub rocm: Option<String>,
    /// The first commit that was seen with it, where an earlier one was well.
    pub commit: Option<String>,
    /// The same, for each declared axis that moved when it began.
    pub axes: AxisValues,
    /// The bisection that blames that very commit or value.
    pub bisection: Option<i64>,
    /// When it was first seen in this configuration.
    pub time: Timestamp,
}

impl Since {
    /// Whether nothing but the time is known.
    pub fn is_only_dated(&self) -> bool {
        self.rocm.is_none() && self.commit.is_none() && self.axes.is_empty()
    }
}

/// One test that is not well in one configuration.
#[derive(Clone, Debug, Serialize)]
pub struct Ailing {
    pub suite: String,
    pub test: String,
    pub rocm: Option<String>,
    pub arch: Option<String>,
    pub variant: Option<String>,
    pub axes: AxisValues,
    pub platform: Platform,
    pub state: Ailment,
    pub outcome: Outcome,
    /// Whether the suite expects the failure.
    pub expected: bool,
    pub kind: Option<Kind>,
    pub signature: Option<String>,
    pub since: Since,
    /// The latest attempt that shows it.
    pub id: i64,
    /// The time of that attempt.
    pub time: Timestamp,
    /// The release and the target, in words.
    #[serde(skip)]
    pub place: String,
}

impl Ailing {
    fn new(attempt: &Attempt, state: Ailment, since: Since) -> Self {
        let configuration = &attempt.configuration;
        let rocm = configuration.toolchain.install.clone();
        Self {
            suite: attempt.run.suite.clone(),
            test: attempt.test.clone(),
            place: rocm.iter().cloned().chain([target(attempt)]).join(" "),
            rocm,
            arch: configuration.arch.clone(),
            variant: configuration.variant.clone(),
            axes: configuration.axes.clone(),
            platform: configuration.platform,
            state,
            outcome: attempt.outcome,
            expected: attempt.is_expected_failure(),
            kind: attempt.kind(),
            signature: attempt.signature().map(String::from),
            since,
            id: attempt.id,
            time: attempt.time,
        }
    }

    /// Whether two can be told in one entry, with their tests and their places listed together.
    fn story(&self) -> impl Eq + std::hash::Hash {
        let since = &self.since;
        let day = since
            .is_only_dated()
            .then(|| since.time.strftime("%F").to_string());
        let start = (&since.rocm, &since.commit, &since.axes, day);
        (
            self.state,
            self.expected,
            &self.suite,
            &self.signature,
            start,
        )
    }
}

fn unmixed(attempts: &[Attempt]) -> impl Iterator<Item = &Attempt> {
    attempts
        .iter()
        .filter(|attempt| !attempt.configuration.is_mixed())
}

/// Whether a test, whose attempts these are, is not well in any series at its newest state.
pub fn is_ailing(attempts: &[Attempt]) -> bool {
    let by_series = group_by(unmixed(attempts), |attempt| {
        let configuration = &attempt.configuration;
        let target = Target::of(configuration);
        (&attempt.run.suite, &configuration.toolchain, target)
    });
    by_series
        .values()
        .filter_map(|attempts| newest(&without_probes(attempts)))
        .any(|cell| Ailment::of(&cell).is_some())
}

/// The unbroken run of results over which an ailment has lasted.
struct Stretch<'a> {
    first: &'a Attempt,
    /// The last attempt before it.
    last_well: Option<&'a Attempt>,
}

impl<'a> Stretch<'a> {
    /// `attempts` are those of one series, and not empty.
    fn of(attempts: &[&'a Attempt], state: Ailment) -> Self {
        let mut cells = cells_by_run(attempts.iter().copied());
        let last_well = if state == Ailment::Error {
            cells
                .iter()
                .rposition(|cell| Ailment::of(cell) != Some(Ailment::Error))
        } else {
            // A run that says nothing of the test does not break a stretch of failures.
            cells.retain(|cell| cell.standing().is_some());
            cells.iter().rposition(|cell| Ailment::of(cell).is_none())
        };
        let start = last_well.map_or(0, |index| index + 1);
        let first = cells.get(start).or(cells.last());
        Self {
            first: first.map_or(attempts[0], |cell| cell.representative),
            last_well: last_well.map(|index| cells[index].representative),
        }
    }
}

/// Whether a finding names one commit, or one value of an axis, as the cause of this very failure.
fn explains(finding: &Finding, failing: &Attempt) -> bool {
    let configuration = &failing.configuration;
    let was_at_same_value = |(name, value): (String, String)| {
        let axis = Axis::Declared(name);
        if axis == finding.axis {
            return finding.suspects() == [value];
        }
        finding.held.get(&axis) == Some(&value)
    };
    finding.verdict() == Verdict::Culprit
        && !finding.is_fix()
        && finding.axis != Axis::Rocm
        && finding.tests.contains(&failing.test)
        && finding.kind == failing.kind()
        && finding.arch == configuration.arch
        && finding.held.get(&Axis::Rocm) == configuration.toolchain.install.as_ref()
        && configuration
            .steady_axes()
            .into_iter()
            .all(was_at_same_value)
}

/// Dates a failure by the latest bisection that explains it, if any has since the test was well.
fn since_by_bisection(
    bisections: &[Bisection],
    failing: &Attempt,
    stretch: &Stretch,
) -> Option<Since> {
    let is_alike = |bisection: &&Bisection| {
        bisection.suite == failing.run.suite
            && bisection.request.variant == failing.configuration.variant
            && stretch
                .last_well
                .is_none_or(|well| bisection.started > well.time)
    };
    bisections
        .iter()
        .rev()
        .filter(is_alike)
        .find_map(|bisection| {
            let findings = &bisection.findings;
            let finding = findings
                .iter()
                .rfind(|finding| explains(finding, failing))?;
            let culprit = finding.boundary()?.after.clone();
            let mut since = Since {
                bisection: Some(bisection.id),
                ..since_by_time(stretch)
            };
            match &finding.axis {
                Axis::Declared(name) => since.axes = AxisValues::from([(name.clone(), culprit)]),
                _ => since.commit = Some(culprit),
            }
            Some(since)
        })
}

fn since_by_time(stretch: &Stretch) -> Since {
    Since {
        rocm: None,
        commit: None,
        axes: AxisValues::new(),
        bisection: None,
        time: stretch.first.time,
    }
}

/// Dates a failure by what moved since the test was last well in this series. If it never was, that is
/// `first_release`: the first of the failing releases that follow one that is well.
fn since_by_results(stretch: &Stretch, first_release: Option<&String>) -> Since {
    let mut since = since_by_time(stretch);
    let Some(last_well) = stretch.last_well else {
        since.rocm = first_release.cloned();
        return since;
    };
    let before = &last_well.configuration;
    let after = &stretch.first.configuration;
    if after.innermost_commit() != before.innermost_commit() {
        since.commit = after.innermost_commit().cloned();
    }
    since.axes = after.axes.clone();
    since
        .axes
        .retain(|name, value| before.axes.get(name) != Some(value));
    since
}

#[derive(Default, Serialize)]
pub struct Current {
    /// How many tests were looked at. Namesakes in two suites are two.
    pub tests: usize,
    #[serde(rename = "current")]
    pub ailing: Vec<Ailing>,
}

impl Current {
    /// Takes in all the attempts of one test in one suite, oldest first, with what [`is_ailing`] says of them.
    pub fn add(&mut self, attempts: &[Attempt], is_ailing: bool, bisections: &[Bisection]) {
        self.tests += 1;
        if is_ailing {
            let by_target = group_by(unmixed(attempts), |attempt| {
                Target::of(&attempt.configuration)
            });
            for attempts in by_target.into_values() {
                self.add_target(attempts, bisections);
            }
        }
    }

    /// Goes through one target's releases, the oldest first.
    fn add_target(&mut self, attempts: Vec<&Attempt>, bisections: &[Bisection]) {
        let mut has_been_well = false;
        let mut first_failing_release = None;
        for (toolchain, attempts) in group_by(attempts, |attempt| &attempt.configuration.toolchain)
        {
            let attempts = without_probes(&attempts);
            let Some(cell) = newest(&attempts) else {
                continue;
            };
            let Some(state) = Ailment::of(&cell) else {
                if cell.standing().is_some() {
                    has_been_well = true;
                    first_failing_release = None;
                }
                continue;
            };
            let stretch = Stretch::of(&attempts, state);
            let since = if state == Ailment::Error {
                since_by_time(&stretch)
            } else {
                if has_been_well {
                    first_failing_release = first_failing_release.or(toolchain.install.as_ref());
                }
                since_by_bisection(bisections, cell.representative, &stretch)
                    .unwrap_or_else(|| since_by_results(&stretch, first_failing_release))
            };
            self.ailing
                .push(Ailing::new(cell.representative, state, since));
        }
    }

    /// How many different tests have an ailment somewhere.
    pub fn count(&self, state: Ailment) -> usize {
        let with_it = self.ailing.iter().filter(|ailing| ailing.state == state);
        let tests: BTreeSet<_> = with_it
            .map(|ailing| (&ailing.suite, &ailing.test))
            .collect();
        tests.len()
    }

    /// Those that can be told as one. Expected failures come last, and before that the gravest and the
    /// newest come first.
    pub fn groups(&self) -> Vec<Vec<&Ailing>> {
        let by_story = self
            .ailing
            .iter()
            .into_group_map_by(|&ailing| ailing.story());
        let order = |group: &Vec<&Ailing>| {
            let first = group[0];
            (
                first.expected,
                first.state,
                Reverse(first.since.time),
                first.id,
            )
        };
        by_story.into_values().sorted_by_key(order).collect()
    }
}
