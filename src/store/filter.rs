//! Which attempts are wanted.

use jiff::Timestamp;
use rusqlite::types::Value;

use super::to_json;
use crate::model::{Context, NONE, Run, Version, base_arch};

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
    /// Names, series or ranges, with commas between them.
    pub rocm: Option<String>,
    /// Exactly this install.
    pub install: Option<String>,
    /// The start of a commit's id.
    pub commit: Option<String>,
    pub archs: Vec<String>,
    pub variants: Vec<String>,
    pub host: Option<String>,
}

fn names_release(word: &str, context: &Context) -> bool {
    let bound = |text: &str| text.parse::<Version>().ok();
    let version = context.rocm_version.as_ref();
    match word.split_once("..") {
        Some((low, high)) => {
            version.is_some_and(|version| version.within(bound(low).as_ref(), bound(high).as_ref()))
        }
        None if word == "all" => true,
        None => {
            context.rocm.as_deref().unwrap_or(NONE) == word
                || version.zip(bound(word)).is_some_and(|(own, wanted)| own.matches(&wanted))
        }
    }
}

impl Filter {
    pub fn admits(&self, context: &Context) -> bool {
        let (arch, variant) =
            (context.arch.as_deref().unwrap_or(NONE), context.variant.as_deref().unwrap_or(NONE));
        let has_release = |list: &String| list.split(',').any(|word| names_release(word.trim(), context));
        let has_commit = |start: &String| context.commit.as_ref().is_some_and(|own| own.starts_with(start));
        let is_arch = |wanted: &String| wanted == arch || wanted == base_arch(arch);
        self.rocm.as_ref().is_none_or(has_release)
            && (self.install.is_none() || self.install == context.rocm)
            && self.commit.as_ref().is_none_or(has_commit)
            && (self.archs.is_empty() || self.archs.iter().any(is_arch))
            && (self.variants.is_empty() || self.variants.iter().any(|wanted| wanted == variant))
            && (self.host.is_none() || self.host == context.host)
    }

    pub(super) fn admits_run(&self, run: &Run) -> bool {
        self.suite.as_ref().is_none_or(|suite| *suite == run.suite)
            && (self.owner.is_none() || self.owner == run.owner)
    }

    /// Conditions on an attempt's own columns.
    pub(super) fn conditions(&self) -> rusqlite::Result<(String, Vec<Value>)> {
        let millis = |time: &Timestamp| Value::from(time.as_millisecond());
        let ids = (!self.ids.is_empty()).then(|| to_json(&self.ids)).transpose()?;
        let all = [
            ("id IN (SELECT value FROM json_each(?))", ids.map(Value::from)),
            ("id <= ?", self.span.map(|(_, last)| Value::from(last))),
            ("time >= ?", self.since.as_ref().map(millis)),
            ("time < ?", self.until.as_ref().map(millis)),
            ("signature_id > ?", self.only_failures.then_some(Value::from(0))),
            ("coalesce(withdrawn, 0) <= ?", (!self.with_withdrawn).then_some(Value::from(0))),
        ];
        let (sql, values): (Vec<_>, Vec<_>) =
            all.into_iter().filter_map(|(sql, value)| Some((sql, value?))).unzip();
        Ok((sql.iter().map(|sql| format!(" AND {sql}")).collect(), values))
    }
}
