//! The axis whose values are whole Python environments, each known by the path of its list or its folder.

use std::collections::BTreeMap;

use super::kind::{AxisKind, Effect, Values, Wanted};
use crate::model::{Error, Frozen, PIP_PREFIX, Result};

pub struct Environments {
    paths: Vec<String>,
    by_path: BTreeMap<String, Frozen>,
}

impl Environments {
    pub fn new(by_path: &BTreeMap<String, Frozen>) -> Self {
        Self {
            paths: by_path.keys().cloned().collect(),
            by_path: by_path.clone(),
        }
    }

    fn at(&self, path: &str) -> Result<&Frozen> {
        let missing = || Error::input(format!("{path} is neither of the two environments"));
        self.by_path.get(path).ok_or_else(missing)
    }
}

impl AxisKind for Environments {
    fn usual(&self) -> Result<String> {
        Ok(self.paths.last().cloned().unwrap_or_default())
    }

    fn resolve(&self, word: &str) -> Result<String> {
        self.at(word).map(|_| word.to_string())
    }

    fn values(&self) -> Values<'_> {
        Values::Ordered(&self.paths)
    }

    fn effect(&self, value: &str) -> Result<Effect> {
        let packages = Wanted {
            held: self.at(value)?.pins.clone(),
            ..Wanted::default()
        };
        Ok(Effect {
            packages,
            ..Effect::default()
        })
    }

    fn brings_rocm(&self) -> bool {
        true
    }

    fn word_in_end(&self, end: &str) -> Option<String> {
        end.strip_prefix(PIP_PREFIX).map(String::from)
    }
}
