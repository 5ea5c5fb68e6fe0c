//! What is broken now among many tests, and since which release or commit.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::branches::{BranchesSeen, PassedOver};
use super::cell::{Cell, Standing, group_by, unmixed};
use super::now::{Course, Spell};
use super::place::{Place, Target};
use super::recency::is_of_followed_branch;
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
    /// The first release with it, where an older one is without it.
    pub rocm: Option<String>,
    /// The first commit that was seen with it, where an earlier one was without it.
    pub commit: Option<String>,
    /// The same, for each declared axis that moved when it began.
    pub axes: AxisValues,
    /// The bisection that blames that very commit or value.
    pub bisection: Option<i64>,
    /// When it was first seen in this configuration.
    pub time: Timestamp,
    /// Whether it was there from the test's first result on, so that it is not known to be a regression.
    pub from_the_start: bool,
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
    /// The address of the known issue that covers it.
    pub known_issue: Option<String>,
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
    #[serde(skip)]
    is_of_followed_branch: bool,
}

impl Ailing {
    fn new(attempt: &Attempt, state: Ailment, since: Since) -> Self {
        let configuration = &attempt.configuration;
        let rocm = configuration.toolchain.install.clone();
        Self {
            suite: attempt.run.suite.clone(),
            test: attempt.test.clone(),
            place: Place::of(configuration).to_string(),
            rocm,
            arch: configuration.arch.clone(),
            variant: configuration.variant.clone(),
            axes: configuration.axes.clone(),
            platform: configuration.platform,
            state,
            outcome: attempt.outcome,
            expected: attempt.is_expected_failure(),
            known_issue: attempt.known_issue().map(String::from),
            kind: attempt.kind(),
            signature: attempt.signature().map(String::from),
            since,
            is_of_followed_branch: is_of_followed_branch(attempt),
            id: attempt.id,
            time: attempt.time,
        }
    }

    /// A key that is equal for those that can be told in one entry, with their tests and places listed together.
    fn story(&self) -> impl Eq + std::hash::Hash {
        let since = &self.since;
        let day = since
            .is_only_dated()
            .then(|| since.time.strftime("%F").to_string());
        let start = (
            &since.rocm,
            &since.commit,
            &since.axes,
            day,
            since.from_the_start,
        );
        (
            self.state,
            self.expected,
            &self.known_issue,
            &self.suite,
            &self.signature,
            start,
        )
    }
}

/// Parts those of one story, so that each test of a part is not well in each of that part's places.
fn by_places(ailing: Vec<&Ailing>) -> Vec<Vec<&Ailing>> {
    let mut places = BTreeMap::<&str, BTreeSet<&str>>::new();
    for member in &ailing {
        places
            .entry(&member.test)
            .or_default()
            .insert(&member.place);
    }
    let parts = ailing
        .into_iter()
        .into_group_map_by(|member| &places[member.test.as_str()]);
    parts.into_values().collect()
}

/// Whether a test, whose attempts these are, is not well in any series at its newest state.
pub fn is_ailing(attempts: &[Attempt]) -> bool {
    let is_trouble =
        |attempt: &Attempt| attempt.outcome.is_failure() || attempt.outcome == Outcome::Error;
    if !attempts.iter().any(is_trouble) {
        return false;
    }
    let by_series = group_by(unmixed(attempts), |attempt| {
        let configuration = &attempt.configuration;
        let target = Target::of(configuration);
        (&attempt.run.suite, &configuration.toolchain, target)
    });
    by_series
        .values()
        .filter_map(|attempts| Course::of(attempts))
        .any(|course| Ailment::of(&course.now).is_some())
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
        && finding.held.get(&Axis::Rocm) == configuration.toolchain.chosen_install()
        && configuration
            .steady_axes()
            .into_iter()
            .all(was_at_same_value)
}

/// Dates a failure by the latest bisection that explains it, if any has since the test was well.
fn since_by_bisection(bisections: &[Bisection], failing: &Attempt, spell: &Spell) -> Option<Since> {
    let is_alike = |bisection: &&Bisection| {
        bisection.suite == failing.run.suite
            && bisection.request.variant == failing.configuration.variant
            && spell.last_otherwise.is_none_or(|earlier| {
                bisection.started > earlier.time || earlier.run.is_bisection()
            })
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
                from_the_start: false,
                ..since_by_time(spell)
            };
            match &finding.axis {
                Axis::Declared(name) => since.axes = AxisValues::from([(name.clone(), culprit)]),
                _ => since.commit = Some(culprit),
            }
            Some(since)
        })
}

fn since_by_time(spell: &Spell) -> Since {
    Since {
        rocm: None,
        commit: None,
        axes: AxisValues::new(),
        bisection: None,
        time: spell.first.time,
        from_the_start: spell.last_otherwise.is_none(),
    }
}

/// Dates a failure by what moved since the test was last without it in this series. A failure that the series
/// has always had is dated by `first_release`, which is the release at which it appears after one without it.
fn since_by_results(spell: &Spell, first_release: Option<&String>) -> Since {
    let mut since = since_by_time(spell);
    let Some(last_otherwise) = spell.last_otherwise else {
        since.rocm = first_release.cloned();
        since.from_the_start = first_release.is_none();
        return since;
    };
    let before = &last_otherwise.configuration;
    let after = &spell.first.configuration;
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
    #[serde(flatten)]
    pub passed_over: PassedOver,
    #[serde(skip)]
    branches: BranchesSeen,
}

impl Current {
    /// Takes in all the attempts of one test in one suite, oldest first.
    pub fn add(&mut self, attempts: &[Attempt], bisections: &[Bisection]) {
        self.tests += 1;
        self.branches.add(attempts);
        if is_ailing(attempts) {
            let by_target = group_by(unmixed(attempts), |attempt| {
                Target::of(&attempt.configuration)
            });
            for attempts in by_target.into_values() {
                self.add_target(attempts, bisections);
            }
        }
    }

    /// Takes in what another has taken in of other tests.
    pub fn join(&mut self, other: Self) {
        self.tests += other.tests;
        self.ailing.extend(other.ailing);
        self.branches.join(other.branches);
    }

    /// Once all tests are in, drops what rests on other branches or on uncommitted work. That stays only for
    /// a suite which has no other results.
    pub fn finish(mut self) -> Self {
        self.ailing.retain(|ailing| {
            ailing.is_of_followed_branch || self.branches.counts_any_branch(&ailing.suite)
        });
        self.passed_over = self.branches.passed_over();
        self
    }

    /// Goes through one target's releases, the oldest first.
    fn add_target(&mut self, attempts: Vec<&Attempt>, bisections: &[Bisection]) {
        let by_release = group_by(attempts, |attempt| &attempt.configuration.toolchain);
        let courses = by_release
            .values()
            .filter_map(|attempts| Course::of(attempts));
        let mut courses = courses.collect_vec();
        if courses.iter().any(Course::is_of_followed_branch) {
            courses.retain(Course::is_of_followed_branch);
        }
        let mut on_older_release: Option<&Attempt> = None;
        let mut first_release = None;
        for course in &courses {
            let now = course.now.representative;
            if course.now.standing().is_some() {
                if on_older_release.is_some_and(|older| !older.fails_like(now)) {
                    first_release = now.configuration.toolchain.install.as_ref();
                }
                on_older_release = Some(now);
            }
            let Some(state) = Ailment::of(&course.now) else {
                continue;
            };
            let spell = course.spell();
            let since = if state == Ailment::Error {
                since_by_time(&spell)
            } else {
                since_by_bisection(bisections, now, &spell)
                    .unwrap_or_else(|| since_by_results(&spell, first_release))
            };
            self.ailing.push(Ailing::new(now, state, since));
        }
    }

    /// How many different tests have an ailment somewhere that no known issue covers.
    pub fn count(&self, state: Ailment) -> usize {
        self.count_where(|ailing| ailing.state == state && ailing.known_issue.is_none())
    }

    /// How many different tests show a known issue somewhere.
    pub fn count_known(&self) -> usize {
        self.count_where(|ailing| ailing.known_issue.is_some())
    }

    fn count_where(&self, is_meant: impl Fn(&Ailing) -> bool) -> usize {
        let with_it = self.ailing.iter().filter(|ailing| is_meant(ailing));
        let tests: BTreeSet<_> = with_it
            .map(|ailing| (&ailing.suite, &ailing.test))
            .collect();
        tests.len()
    }

    /// The ailing tests, in groups that can each be told as one. Expected failures come last. Before that the gravest come first, and
    /// among them the newest regressions.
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
                first.since.from_the_start,
                Reverse(first.since.time),
                first.id,
            )
        };
        let groups = by_story.into_values().flat_map(by_places);
        groups.sorted_by_key(order).collect()
    }
}
