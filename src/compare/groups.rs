//! Failures, grouped by signature.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::place::Place;
use crate::model::{Attempt, Failure, Kind, ValueOrder, Version};

/// A signature wanders if it has hit this many tests that are not cases of one template.
const WANDERS_OVER: usize = 3;
/// Whether a failure keeps to one host is judged by at most this many of its tests.
const MOST_TESTS_LOOKED_UP: usize = 20;

/// The hosts on which each test has passed, by the test's name.
pub type PassingHosts = BTreeMap<String, BTreeSet<String>>;

#[derive(Serialize)]
pub struct Group {
    pub kind: Kind,
    pub signature: String,
    pub count: usize,
    pub tests: BTreeSet<String>,
    /// The oldest comes first.
    pub releases: Vec<String>,
    pub archs: BTreeSet<String>,
    /// The values, in order, of each declared axis that is not a repository.
    pub axes: BTreeMap<String, Vec<String>>,
    pub hosts: BTreeSet<String>,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The latest attempt.
    pub id: i64,
    /// Whether it strikes unrelated tests by turns.
    pub wanders: bool,
    /// The one host that shows it, where the same tests have passed on others.
    pub only_on: Option<String>,
    /// Where it has hit each test, by the test's suite and name.
    #[serde(skip)]
    pub places: BTreeMap<(String, String), BTreeSet<Place>>,
    /// The releases' names, each after the version by which it sorts.
    #[serde(skip)]
    versions: BTreeSet<(Option<Version>, String)>,
}

impl Group {
    fn empty(failure: &Failure, time: Timestamp) -> Self {
        Self {
            kind: failure.kind,
            signature: failure.signature.clone(),
            count: 0,
            tests: BTreeSet::new(),
            releases: Vec::new(),
            archs: BTreeSet::new(),
            axes: BTreeMap::new(),
            hosts: BTreeSet::new(),
            first: time,
            last: time,
            id: 0,
            wanders: false,
            only_on: None,
            places: BTreeMap::new(),
            versions: BTreeSet::new(),
        }
    }

    fn add(&mut self, attempt: &Attempt) {
        let configuration = &attempt.configuration;
        self.count += 1;
        self.tests.insert(attempt.test.clone());
        let test = (attempt.run.suite.clone(), attempt.test.clone());
        self.places
            .entry(test)
            .or_default()
            .insert(Place::of(configuration));
        if let Some(name) = &configuration.toolchain.install {
            let version = configuration.toolchain.version.clone();
            self.versions.insert((version, name.clone()));
        }
        self.archs.extend(match &configuration.arch {
            Some(arch) if configuration.is_emulated() => Some(format!("{arch} emulated")),
            arch => arch.clone(),
        });
        for (name, value) in configuration.steady_axes() {
            let values = self.axes.entry(name).or_default();
            if !values.contains(&value) {
                values.push(value);
                values.sort_by_cached_key(|value| ValueOrder::of(value));
            }
        }
        self.hosts.extend(attempt.conditions.host.clone());
        self.first = self.first.min(attempt.time);
        if attempt.time >= self.last {
            self.last = attempt.time;
            self.id = attempt.id;
        }
    }

    /// The host, if the failure has come more than once and always there.
    fn sole_host(&self) -> Option<&String> {
        if self.hosts.len() != 1 || self.count == 1 {
            return None;
        }
        self.hosts.first()
    }

    fn is_wandering(&self) -> bool {
        let may_be_the_machine = matches!(
            self.kind,
            Kind::GpuFault | Kind::HsaError | Kind::Hang | Kind::Signal
        );
        let templates: BTreeSet<&str> = self.tests.iter().map(|test| template_of(test)).collect();
        may_be_the_machine && templates.len() >= WANDERS_OVER
    }

    fn finish(&mut self, passing_hosts: &PassingHosts) {
        self.releases = self.versions.iter().map(|(_, name)| name.clone()).collect();
        self.wanders = self.is_wandering();
        let passes_elsewhere = |host: &&String| {
            let of_tests = self.tests.iter().filter_map(|test| passing_hosts.get(test));
            of_tests.flatten().any(|other| other != *host)
        };
        self.only_on = self.sole_host().filter(passes_elsewhere).cloned();
    }
}

/// A test's name without its parameters, as in `sum[3]`, `sum<int>` or `sum - int`.
fn template_of(test: &str) -> &str {
    let end = [test.find(['[', '<']), test.find(" - ")];
    &test[..end.into_iter().flatten().min().unwrap_or(test.len())]
}

#[derive(Default)]
pub struct Groups(HashMap<Failure, Group>);

impl Groups {
    pub fn add(&mut self, attempt: &Attempt) {
        if let Some(failure) = &attempt.failure {
            let entry = self.0.entry(failure.clone());
            let group = entry.or_insert_with(|| Group::empty(failure, attempt.time));
            group.add(attempt);
        }
    }

    /// The tests whose passes on other hosts would show that a failure keeps to one host.
    pub fn tests_to_look_up(&self) -> BTreeSet<&String> {
        self.0
            .values()
            .filter(|group| group.sole_host().is_some())
            .flat_map(|group| group.tests.iter().take(MOST_TESTS_LOOKED_UP))
            .collect()
    }

    /// The groups, the most frequent first.
    pub fn finish(self, passing_hosts: &PassingHosts) -> Vec<Group> {
        let mut groups: Vec<Group> = self.0.into_values().collect();
        for group in &mut groups {
            group.finish(passing_hosts);
        }
        groups.sort_by_cached_key(|group| (Reverse(group.count), group.signature.clone()));
        groups
    }
}
