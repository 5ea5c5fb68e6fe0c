//! Which attempts are wanted.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rusqlite::types::Value;

use super::secrecy::to_json;
use crate::model::{Conditions, Configuration, NONE, Platform, Run, Toolchain, base_arch};

/// What is left empty does not narrow them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ids: Vec<i64>,
    /// The first and the last id.
    pub span: Option<(i64, i64)>,
    pub test: Option<String>,
    pub suite: Option<String>,
    pub run: Option<i64>,
    /// The uid of a bisection or a night.
    pub owner: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub only_failures: bool,
    pub with_withdrawn: bool,
    /// Exactly these releases.
    pub releases: Option<Vec<Toolchain>>,
    pub platform: Option<Platform>,
    /// Whether the results of mixed toolchains, which belong to no release, are wanted too.
    pub with_mixed: bool,
    /// The start of a commit's id.
    pub commit: Option<String>,
    pub archs: Vec<String>,
    pub variants: Vec<String>,
    /// For each of these axes, the values that are wanted.
    pub axes: BTreeMap<String, BTreeSet<String>>,
    pub host: Option<String>,
}

impl Filter {
    /// Every attempt that is stored, whatever was said of it since.
    pub fn everything() -> Self {
        Self {
            with_withdrawn: true,
            with_mixed: true,
            ..Self::default()
        }
    }

    pub fn admits(&self, configuration: &Configuration, conditions: &Conditions) -> bool {
        let arch = configuration.arch.as_deref().unwrap_or(NONE);
        let variant = configuration.variant.as_deref().unwrap_or(NONE);
        let own = &configuration.toolchain;
        let is_release =
            |wanted: &Toolchain| wanted.install == own.install && wanted.version == own.version;
        let has_commit = |start: &String| {
            configuration
                .innermost_commit()
                .is_some_and(|own| own.starts_with(start))
        };
        let is_arch = |wanted: &String| wanted == arch || wanted == base_arch(arch);
        (self.with_mixed || !configuration.is_mixed())
            && self
                .releases
                .as_ref()
                .is_none_or(|releases| releases.iter().any(is_release))
            && self
                .platform
                .is_none_or(|platform| platform == configuration.platform)
            && self.commit.as_ref().is_none_or(has_commit)
            && (self.archs.is_empty() || self.archs.iter().any(is_arch))
            && (self.variants.is_empty() || self.variants.iter().any(|wanted| wanted == variant))
            && self.axes.iter().all(|(name, wanted)| {
                configuration
                    .axes
                    .get(name)
                    .is_some_and(|value| wanted.contains(value))
            })
            && (self.host.is_none() || self.host == conditions.host)
    }

    pub(super) fn admits_run(&self, run: &Run) -> bool {
        self.suite.as_ref().is_none_or(|suite| *suite == run.suite)
            && (self.owner.is_none() || self.owner == run.owner)
    }

    /// Conditions on an attempt's own columns.
    pub(super) fn conditions(&self) -> rusqlite::Result<(String, Vec<Value>)> {
        let millis = |time: &Timestamp| Value::from(time.as_millisecond());
        let ids = (!self.ids.is_empty())
            .then(|| to_json(&self.ids))
            .transpose()?;
        let all = [
            (
                "id IN (SELECT value FROM json_each(?))",
                ids.map(Value::from),
            ),
            ("id <= ?", self.span.map(|(_, last)| Value::from(last))),
            ("time >= ?", self.since.as_ref().map(millis)),
            ("time < ?", self.until.as_ref().map(millis)),
            (
                "signature_id > ?",
                self.only_failures.then_some(Value::from(0)),
            ),
            (
                "coalesce(withdrawn, 0) <= ?",
                (!self.with_withdrawn).then_some(Value::from(0)),
            ),
        ];
        let (sql, values): (Vec<_>, Vec<_>) = all
            .into_iter()
            .filter_map(|(sql, value)| Some((sql, value?)))
            .unzip();
        Ok((
            sql.iter().map(|sql| format!(" AND {sql}")).collect(),
            values,
        ))
    }
}
