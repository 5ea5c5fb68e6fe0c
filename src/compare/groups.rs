//! Failures, grouped by signature.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{Attempt, Failure, Kind, Version};

/// A signature wanders if it has hit this many tests that are not cases of one template.
const WANDERS_OVER: usize = 3;

#[derive(Serialize)]
pub struct Group {
    pub kind: Kind,
    pub signature: String,
    pub count: usize,
    pub tests: BTreeSet<String>,
    pub releases: Vec<String>,
    pub archs: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The latest attempt.
    pub id: i64,
    /// It strikes unrelated tests by turns.
    pub wanders: bool,
    /// The one host that shows it, where others ran the same tests.
    pub only_on: Option<String>,
    /// Each test after its suite.
    #[serde(skip)]
    pub tests_by_suite: BTreeSet<(String, String)>,
    #[serde(skip)]
    versions: BTreeSet<(Option<Version>, String)>,
}

#[derive(Default)]
pub struct Groups(HashMap<Failure, Group>);

impl Groups {
    pub fn add(&mut self, attempt: &Attempt) {
        let Some(failure) = &attempt.failure else {
            return;
        };
        let group = self.0.entry(failure.clone()).or_insert_with(|| Group {
            kind: failure.kind,
            signature: failure.signature.clone(),
            count: 0,
            tests: BTreeSet::new(),
            releases: Vec::new(),
            archs: BTreeSet::new(),
            hosts: BTreeSet::new(),
            first: attempt.time,
            last: attempt.time,
            id: attempt.id,
            wanders: false,
            only_on: None,
            tests_by_suite: BTreeSet::new(),
            versions: BTreeSet::new(),
        });
        let toolchain = &attempt.configuration.toolchain;
        group.count += 1;
        group
            .tests_by_suite
            .insert((attempt.run.suite.clone(), attempt.test.clone()));
        group.tests.insert(attempt.test.clone());
        group.versions.extend(
            toolchain
                .install
                .clone()
                .map(|name| (toolchain.version.clone(), name)),
        );
        group
            .archs
            .extend(attempt.configuration.arch.iter().map(|arch| {
                if attempt.configuration.is_emulated() {
                    format!("{arch} emulated")
                } else {
                    arch.clone()
                }
            }));
        group.hosts.extend(attempt.conditions.host.clone());
        group.first = group.first.min(attempt.time);
        if attempt.time >= group.last {
            (group.last, group.id) = (attempt.time, attempt.id);
        }
    }

    /// The tests whose other results bear on a group that may point at the machine.
    pub fn tests_to_look_up(&self) -> BTreeSet<&String> {
        self.0
            .values()
            .filter(|group| group.hosts.len() == 1 && group.count > 1)
            .flat_map(|group| group.tests.iter().take(20))
            .collect()
    }

    /// The most frequent first. `passes_on` has the hosts on which a test has passed.
    pub fn finish(self, passes_on: &BTreeMap<String, BTreeSet<String>>) -> Vec<Group> {
        let mut groups: Vec<Group> = self.0.into_values().collect();
        for group in &mut groups {
            group.releases = group
                .versions
                .iter()
                .map(|(_, name)| name.clone())
                .collect();
            let of_gpu = matches!(
                group.kind,
                Kind::GpuFault | Kind::HsaError | Kind::Hang | Kind::Signal
            );
            let families: BTreeSet<&str> = group
                .tests
                .iter()
                .filter_map(|test| test.split(['[', '<']).next()?.split(" - ").next())
                .collect();
            group.wanders = of_gpu && families.len() >= WANDERS_OVER;
            let elsewhere = |host: &&String| {
                group
                    .tests
                    .iter()
                    .filter_map(|test| passes_on.get(test))
                    .flatten()
                    .any(|other| other != *host)
            };
            group.only_on = group
                .hosts
                .first()
                .filter(|_| group.hosts.len() == 1 && group.count > 1)
                .filter(elsewhere)
                .cloned();
        }
        groups.sort_by(|a, b| {
            b.count
                .cmp(&a.count)
                .then_with(|| a.signature.cmp(&b.signature))
        });
        groups
    }
}
