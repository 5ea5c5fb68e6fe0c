//! A suite file, key for key as it is written.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::axes::AxisKeys;
use super::cmake::RawCmake;
use super::comparison::{CheckedComparison, RawComparison};
use super::components::DeclaredComponents;
use super::known::RawKnownIssue;
use super::settings::DeclaredSettings;
use super::site::{Declared, NightlySettings};
use super::values::{
    Entries, Inside, List, Pattern, Requirement, Seconds, TargetList, Words, or_empty, present,
    variables,
};
use crate::model::{Better, Executor, Kind, MetricRule, Needs, Scalar, SlurmSettings, Test};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RawSuite {
    #[schemars(with = "Option<Scalar>")]
    pub name: Option<String>,
    pub include: List<String>,
    pub source: Option<String>,
    pub copy: List<String>,
    pub inputs: List<String>,
    pub ignore_env: List<String>,
    #[schemars(with = "Option<Scalar>")]
    pub build: Option<String>,
    #[schemars(with = "Option<RawCmake>")]
    #[serde(deserialize_with = "present")]
    pub cmake: Option<Spanned<Option<RawCmake>>>,
    pub incremental: Option<bool>,
    pub timeout: Option<Seconds>,
    pub build_timeout: Option<Seconds>,
    #[serde(deserialize_with = "variables")]
    #[schemars(with = "BTreeMap<String, Option<Scalar>>")]
    pub env: BTreeMap<String, String>,
    pub flags: List<String>,
    pub precompile: Option<String>,
    pub artifacts: List<String>,
    #[serde(deserialize_with = "or_empty")]
    pub metrics: BTreeMap<String, RawMetric>,
    pub rocm: Option<Requirement>,
    #[serde(deserialize_with = "or_empty")]
    pub variants: Entries<Option<RawVariant>>,
    #[schemars(with = "Entries<AxisKeys>")]
    #[serde(deserialize_with = "or_empty")]
    pub axes: Entries<Spanned<Option<AxisKeys>>>,
    #[schemars(with = "Entries<Option<RawTest>>")]
    #[serde(deserialize_with = "or_empty")]
    pub tests: Entries<Spanned<Option<RawTest>>>,
    #[schemars(with = "Vec<RawDiscover>")]
    #[serde(deserialize_with = "or_empty")]
    pub discover: Vec<Spanned<RawDiscover>>,
    pub catalog: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub signatures: Vec<RawSignature>,
    #[serde(deserialize_with = "or_empty")]
    pub known_issues: Vec<RawKnownIssue>,
    pub allow_libraries: List<String>,
    #[schemars(with = "Vec<Declared>")]
    #[serde(deserialize_with = "or_empty")]
    pub installs: Vec<Spanned<Declared>>,
    pub launcher: Option<String>,
    pub emulator: Option<String>,
    pub compiler_cache: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    pub components: DeclaredComponents,
    #[serde(deserialize_with = "or_empty")]
    pub settings: DeclaredSettings,
    pub executor: Option<Executor>,
    pub slurm: Option<SlurmSettings>,
    pub nightly: Option<NightlySettings>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RawVariant {
    #[serde(deserialize_with = "variables")]
    #[schemars(with = "BTreeMap<String, Option<Scalar>>")]
    pub env: BTreeMap<String, String>,
    pub flags: List<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawMetric {
    pattern: Pattern,
    better: Option<Better>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawSignature {
    pub pattern: Pattern,
    pub kind: Kind,
    pub signature: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RawDiscover {
    pub ctest: Option<String>,
    pub catch2: Option<String>,
    pub gtest: Option<String>,
    pub lit: Option<String>,
    pub pytest: Option<String>,
    pub julia: Option<String>,
    pub command: Option<String>,
    pub prefix: Option<String>,
    pub needs: Option<Needs>,
    pub tags: Words,
    #[serde(deserialize_with = "variables")]
    #[schemars(with = "BTreeMap<String, Option<Scalar>>")]
    pub env: BTreeMap<String, String>,
    pub timeout: Option<Seconds>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RawTest {
    #[schemars(with = "Option<Scalar>")]
    pub run: Option<String>,
    pub kernel: Option<String>,
    pub precompile: Option<String>,
    #[schemars(with = "Option<Scalar>")]
    pub build: Option<String>,
    pub needs: Option<Needs>,
    pub all_gpus: Option<bool>,
    pub flags: List<String>,
    #[serde(deserialize_with = "variables")]
    #[schemars(with = "BTreeMap<String, Option<Scalar>>")]
    pub env: BTreeMap<String, String>,
    pub inputs: List<String>,
    pub outputs: List<Inside>,
    #[schemars(with = "Option<RawComparison>")]
    #[serde(deserialize_with = "present")]
    pub compare: Option<CheckedComparison>,
    pub artifacts: List<String>,
    #[serde(deserialize_with = "or_empty")]
    pub metrics: BTreeMap<String, RawMetric>,
    pub timeout: Option<Seconds>,
    pub tags: Words,
    pub level: List<u32>,
    pub rocm: Option<Requirement>,
    pub disabled: TargetList,
    pub unsupported: TargetList,
    pub expect_fail: TargetList,
}

impl RawTest {
    /// Lays these settings over a test. Lists add up, and single values replace.
    pub fn apply(self, test: &mut Test) {
        let recipe = &mut test.recipe;
        recipe.needs = self.needs.or(recipe.needs);
        recipe.precompile = self.precompile.or(recipe.precompile.take());
        recipe.all_gpus = self.all_gpus.unwrap_or(recipe.all_gpus);
        recipe.flags.extend(self.flags.0);
        recipe.env.extend(self.env);
        recipe.inputs.extend(self.inputs.0);
        recipe
            .outputs
            .extend(self.outputs.0.into_iter().map(|path| path.0));
        if let Some(CheckedComparison(comparison)) = self.compare {
            // A file that an earlier run has left must not pass for this one's.
            recipe.outputs.extend(comparison.files.clone());
            recipe.compare = Some(comparison);
        }
        recipe.timeout = self.timeout.map_or(recipe.timeout, |seconds| seconds.0);
        if !self.artifacts.0.is_empty() {
            recipe.artifacts = self.artifacts.0;
        }
        for (name, RawMetric { pattern, better }) in self.metrics {
            recipe.metrics.insert(
                name,
                MetricRule {
                    pattern: pattern.0,
                    better: better.unwrap_or(Better::Lower),
                },
            );
        }
        test.rocm = self.rocm.map(|wanted| wanted.0).or(test.rocm.take());
        add(&mut test.tags, self.tags.0);
        add(&mut test.levels, self.level.0);
        add(&mut test.disabled, self.disabled.0);
        add(&mut test.unsupported, self.unsupported.0);
        add(&mut test.expect_fail, self.expect_fail.0);
    }
}

/// Appends the items that a list does not have yet.
fn add<T: Clone + Ord>(list: &mut Vec<T>, more: Vec<T>) {
    let mut seen: BTreeSet<T> = list.iter().cloned().collect();
    list.extend(more.into_iter().filter(|item| seen.insert(item.clone())));
}
