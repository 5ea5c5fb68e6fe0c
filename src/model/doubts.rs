//! What a bisection has come to doubt about its own evidence. It is stored, so that it outlasts a kill.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::configuration::Configuration;
use super::digest::digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Doubts {
    /// The tests whose evidence was contradicted, each with the last attempt that had been made by then.
    pub distrusted: BTreeMap<String, i64>,
    /// By test, how often two clean builds of one candidate have disagreed.
    pub disagreements: BTreeMap<String, usize>,
    /// For a test in a configuration, the last attempt that had been made before each of its rebuilds.
    pub rebuilds: BTreeMap<String, Vec<i64>>,
}

fn key_of(test: &str, configuration: &Configuration) -> String {
    digest(&(test, configuration.on_any_platform()))
}

impl Doubts {
    /// The last attempt before each rebuild of a test in a configuration, oldest first.
    pub fn rebuilds_of(&self, test: &str, configuration: &Configuration) -> &[i64] {
        if self.rebuilds.is_empty() {
            return &[];
        }
        self.rebuilds
            .get(&key_of(test, configuration))
            .map_or(&[], Vec::as_slice)
    }

    pub fn add_rebuild(&mut self, test: &str, configuration: &Configuration, last_attempt: i64) {
        self.rebuilds
            .entry(key_of(test, configuration))
            .or_default()
            .push(last_attempt);
    }
}
