//! What is broken at each configuration's newest state, and since when.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::history::{newest, sittings, without_probes};
use super::{Cell, Standing, group_by, target};
use crate::model::{Attempt, Axis, Bisection, Finding, Kind, Outcome, Platform, Verdict, words};

words! {
    /// How a test is not well, the gravest first.
    Ailment {
        Failing = "fail",
        /// Its latest run gave only errors, so nothing is known of it.
        Error = "error",
        Flaky = "flaky",
    }
}

/// Where an ailment began. At most one of `rocm` and `commit` is known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Since {
    /// The first release with it, where an older one is well.
    pub rocm: Option<String>,
    /// The first commit that was seen with it, where an earlier one was well.
    pub commit: Option<String>,
    /// The bisection that blames that very release or commit.
    pub bisection: Option<i64>,
    /// When it was first seen in this configuration.
    pub time: Timestamp,
}

/// One test that is not well in one configuration.
#[derive(Clone, Debug, Serialize)]
pub struct Ailing {
    pub suite: String,
    pub test: String,
    pub rocm: Option<String>,
    pub arch: Option<String>,
    pub variant: Option<String>,
    pub platform: Platform,
    pub state: Ailment,
    pub outcome: Outcome,
    /// Whether the suite expects the failure.
    pub expected: bool,
    pub kind: Option<Kind>,
    pub signature: Option<String>,
    pub since: Since,
    /// The latest attempt that shows it, and its time.
    pub id: i64,
    pub time: Timestamp,
    /// The release, the arch and the variant, in words.
    #[serde(skip)]
    pub place: String,
}

#[derive(Default, Serialize)]
pub struct Current {
    /// How many tests were looked at. Namesakes in two suites are two.
    pub tests: usize,
    #[serde(rename = "current")]
    pub ailing: Vec<Ailing>,
}

fn ailment(cell: &Cell) -> Option<Ailment> {
    match cell.standing() {
        Some(Standing::Failing) => Some(Ailment::Failing),
        Some(Standing::Flaky) => Some(Ailment::Flaky),
        None if cell.representative.outcome == Outcome::Error => Some(Ailment::Error),
        _ => None,
    }
}

/// Whether any configuration of a test is not well at its newest state.
pub fn is_ailing(attempts: &[Attempt]) -> bool {
    let places = group_by(
        attempts
            .iter()
            .filter(|attempt| !attempt.configuration.is_mixed()),
        |attempt| {
            let configuration = &attempt.configuration;
            let target = (
                &configuration.arch,
                &configuration.variant,
                configuration.is_emulated(),
            );
            (&attempt.run.suite, &configuration.toolchain, target)
        },
    );
    places
        .values()
        .filter_map(|attempts| newest(&without_probes(attempts)))
        .any(|cell| ailment(&cell).is_some())
}

/// The first attempt of the unbroken stretch that an ailment has lasted, and the last one before it.
/// A run that says nothing of the test does not break a stretch of failures.
fn stretch<'a>(attempts: &[&'a Attempt], state: Ailment) -> (&'a Attempt, Option<&'a Attempt>) {
    let mut cells = sittings(attempts.iter().copied());
    cells.retain(|cell| state == Ailment::Error || cell.standing().is_some());
    let last_well = cells
        .iter()
        .rposition(|cell| ailment(cell).is_none_or(|own| state == Ailment::Error && own != state));
    let first = cells.get(last_well.map_or(0, |at| at + 1)).or(cells.last());
    (
        first.map_or(attempts[0], |cell| cell.representative),
        last_well.map(|at| cells[at].representative),
    )
}

/// The latest finding that blames one commit for a test's failure in an attempt's configuration.
fn blamed_commit<'b>(
    bisections: &'b [Bisection],
    failing: &Attempt,
    last_well: Option<&Attempt>,
) -> Option<(&'b Bisection, &'b Finding)> {
    let configuration = &failing.configuration;
    let is_alike = |bisection: &&Bisection| {
        bisection.suite == failing.run.suite
            && bisection.request.variant == configuration.variant
            && last_well.is_none_or(|well| bisection.started > well.time)
    };
    let findings = bisections
        .iter()
        .filter(is_alike)
        .flat_map(|own| own.findings.iter().map(move |finding| (own, finding)));
    findings.rev().find(|(_, finding)| {
        finding.verdict() == Verdict::Culprit
            && finding.axis == Axis::Commit
            && !finding.is_fix()
            && finding.kind == failing.kind()
            && finding.held.get(&Axis::Rocm) == configuration.toolchain.install.as_ref()
            && finding.arch == configuration.arch
            && finding.tests.contains(&failing.test)
    })
}

/// `first_release` is the first of the failing releases that follow one that is well.
fn since(
    attempts: &[&Attempt],
    cell: &Cell,
    state: Ailment,
    first_release: Option<&Attempt>,
    bisections: &[Bisection],
) -> Since {
    let (first, last_well) = stretch(attempts, state);
    let mut since = Since {
        rocm: None,
        commit: None,
        bisection: None,
        time: first.time,
    };
    if state == Ailment::Error {
        return since;
    }
    if let Some((bisection, finding)) = blamed_commit(bisections, cell.representative, last_well) {
        since.commit = finding.boundary().map(|boundary| boundary.after.clone());
        since.bisection = Some(bisection.id);
    } else if let Some(well) = last_well {
        let commit = first.configuration.innermost_commit();
        since.commit = commit
            .filter(|_| commit != well.configuration.innermost_commit())
            .cloned();
    } else {
        since.rocm =
            first_release.and_then(|attempt| attempt.configuration.toolchain.install.clone());
    }
    since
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
}

impl Current {
    /// Takes in all the attempts of one test in one suite, oldest first, with what [`is_ailing`] says of them.
    pub fn add(&mut self, attempts: &[Attempt], is_ailing: bool, bisections: &[Bisection]) {
        self.tests += 1;
        if !is_ailing {
            return;
        }
        let unmixed = attempts
            .iter()
            .filter(|attempt| !attempt.configuration.is_mixed());
        for of_target in group_by(unmixed, target).into_values() {
            let mut has_been_well = false;
            let mut first_release = None;
            for of_release in
                group_by(of_target, |attempt| &attempt.configuration.toolchain).into_values()
            {
                let standing = without_probes(&of_release);
                let Some(cell) = newest(&standing) else {
                    continue;
                };
                let Some(state) = ailment(&cell) else {
                    if cell.standing().is_some() {
                        has_been_well = true;
                        first_release = None;
                    }
                    continue;
                };
                if has_been_well && state != Ailment::Error {
                    first_release.get_or_insert(cell.representative);
                }
                let since = since(&standing, &cell, state, first_release, bisections);
                self.ailing
                    .push(Ailing::new(cell.representative, state, since));
            }
        }
    }

    /// How many different tests have an ailment somewhere.
    pub fn count(&self, state: Ailment) -> usize {
        let own = self.ailing.iter().filter(|ailing| ailing.state == state);
        own.map(|ailing| (&ailing.suite, &ailing.test))
            .collect::<BTreeSet<_>>()
            .len()
    }

    /// Those that can be told as one: the gravest first, and within that the newest.
    pub fn groups(&self) -> Vec<Vec<&Ailing>> {
        let by_story = self.ailing.iter().into_group_map_by(|own| {
            let is_only_dated = own.since.rocm.is_none() && own.since.commit.is_none();
            let day = is_only_dated.then(|| own.since.time.strftime("%F").to_string());
            (
                own.state,
                own.expected,
                &own.suite,
                &own.signature,
                &own.since.rocm,
                &own.since.commit,
                day,
            )
        });
        let order = |group: &Vec<&Ailing>| {
            let first = group[0];
            (
                first.expected,
                first.state,
                std::cmp::Reverse(first.since.time),
                first.id,
            )
        };
        by_story.into_values().sorted_by_key(order).collect()
    }
}
