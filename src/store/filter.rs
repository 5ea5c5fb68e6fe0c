//! Which attempts are wanted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::types::Value;

use super::context::Context;
use super::secrecy::to_json;
use crate::model::{Configuration, KnownIssues, NONE, Platform, Run, Toolchain, base_arch};

/// A choice of attempts. A field that is left empty does not narrow it.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ids: Vec<i64>,
    /// The first and the last id. This cannot be combined with `run` or `owner`, whose attempts are
    /// not read in the order of their ids.
    pub span: Option<(i64, i64)>,
    pub test: Option<String>,
    pub suite: Option<String>,
    /// A run's number in this database.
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
    /// Whether the results of mixes, which belong to no one release or commit, are wanted too.
    pub with_mixed: bool,
    /// The start of a commit's id.
    pub commit: Option<String>,
    pub archs: Vec<String>,
    pub variants: Vec<String>,
    /// For each of these axes, the values that are wanted.
    pub axes: BTreeMap<String, BTreeSet<String>>,
    pub host: Option<String>,
    /// Decides anew which of the failures that are read are known. Without it, they are as they were stored.
    pub known: Option<Arc<KnownIssues>>,
}

/// Conditions to append to a `WHERE` clause on `attempts`, with the values of their placeholders.
#[derive(Default)]
pub(super) struct Narrowing {
    pub sql: String,
    pub values: Vec<Value>,
}

impl Narrowing {
    fn add(&mut self, condition: &str, value: impl Into<Value>) {
        self.sql += &format!(" AND {condition}");
        self.values.push(value.into());
    }
}

impl Filter {
    /// Every attempt that is stored, whatever was said of it since.
    pub fn everything() -> Self {
        Self::default().with_all_stored()
    }

    /// The same choice, with the attempts that are withdrawn and those of mixes too.
    pub fn with_all_stored(&self) -> Self {
        Self {
            with_withdrawn: true,
            with_mixed: true,
            ..self.clone()
        }
    }

    /// Checks the parts that many attempts share. SQL checks the others, with [`Self::narrowing`].
    pub(super) fn admits(&self, run: &Run, context: &Context) -> bool {
        self.suite.as_ref().is_none_or(|suite| *suite == run.suite)
            && (self.owner.is_none() || self.owner == run.owner)
            && self.admits_context(context)
    }

    pub(super) fn admits_context(&self, context: &Context) -> bool {
        let configuration = &context.configuration;
        (self.host.is_none() || self.host == context.conditions.host)
            && (self.with_mixed || !configuration.is_mixed())
            && self.admits_release(&configuration.toolchain)
            && self.admits_commit(configuration)
            && self.admits_target(configuration)
    }

    fn admits_release(&self, toolchain: &Toolchain) -> bool {
        let is_it = |wanted: &Toolchain| {
            wanted.install == toolchain.install && wanted.version == toolchain.version
        };
        let releases = self.releases.as_ref();
        releases.is_none_or(|releases| releases.iter().any(is_it))
    }

    fn admits_commit(&self, configuration: &Configuration) -> bool {
        let Some(start) = &self.commit else {
            return true;
        };
        let commit = configuration.innermost_commit();
        commit.is_some_and(|commit| commit.starts_with(start))
    }

    fn admits_target(&self, configuration: &Configuration) -> bool {
        let arch = configuration.arch.as_deref().unwrap_or(NONE);
        let variant = configuration.variant.as_deref().unwrap_or(NONE);
        let is_arch = |wanted: &String| wanted == arch || wanted == base_arch(arch);
        let has_value = |(name, wanted): (&String, &BTreeSet<String>)| {
            let value = configuration.axes.get(name);
            value.is_some_and(|value| wanted.contains(value))
        };
        self.platform
            .is_none_or(|wanted| wanted == configuration.platform)
            && (self.archs.is_empty() || self.archs.iter().any(is_arch))
            && (self.variants.is_empty() || self.variants.iter().any(|wanted| wanted == variant))
            && self.axes.iter().all(has_value)
    }

    /// The conditions on an attempt's own columns. The start of `span` is not among them, since the
    /// scan begins there.
    pub(super) fn narrowing(&self) -> rusqlite::Result<Narrowing> {
        let mut narrowing = Narrowing::default();
        if !self.ids.is_empty() {
            narrowing.add(
                "id IN (SELECT value FROM json_each(?))",
                to_json(&self.ids)?,
            );
        }
        if let Some((_, last)) = self.span {
            narrowing.add("id <= ?", last);
        }
        if let Some(since) = self.since {
            narrowing.add("time >= ?", since.as_millisecond());
        }
        if let Some(until) = self.until {
            narrowing.add("time < ?", until.as_millisecond());
        }
        if self.only_failures {
            narrowing.add("signature_id > ?", 0);
        }
        if !self.with_withdrawn {
            narrowing.add("coalesce(withdrawn, 0) <= ?", 0);
        }
        Ok(narrowing)
    }
}
