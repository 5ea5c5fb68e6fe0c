//! What is written in the database's JSON columns and in exports. These types are the stored format,
//! so the model may change without it. A field that a later release added is left out while it is
//! empty, which keeps the digests of older rows and imports the same.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{
    Attempt, AxisValues, BranchPlace, Conditions, Configuration, Failure, Kernel, Launches,
    Measure, Outcome, Overlay, PackageMix, Pin, Platform, Run, RunRules, Ticket, Toolchain,
    UnitRules, Version,
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A configuration and the conditions that it ran in, as one row.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredContext {
    rocm: Option<String>,
    rocm_version: Option<Version>,
    fingerprint: Option<String>,
    runtime: Option<String>,
    /// A pinned submodule's commit, or else the repository's.
    commit: Option<String>,
    dirty: bool,
    arch: Option<String>,
    variant: Option<String>,
    host: Option<String>,
    device: Option<String>,
    driver: Option<String>,
    firmware: Option<String>,
    launcher: Option<String>,
    environment: BTreeMap<String, String>,
    libraries: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    other_libraries: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    platform: Option<Platform>,
    #[serde(skip_serializing_if = "is_default")]
    emulator: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    provenance: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    runtime_version: Option<Version>,
    #[serde(skip_serializing_if = "is_default")]
    overlays: Vec<Overlay>,
    #[serde(skip_serializing_if = "is_default")]
    units: Option<UnitRules>,
    /// The path of a pinned submodule, with the commit of the repository around it.
    #[serde(skip_serializing_if = "is_default")]
    inside: Option<Pin>,
    /// The pinned submodules after that one.
    #[serde(skip_serializing_if = "is_default")]
    other_submodules: Vec<Pin>,
    #[serde(skip_serializing_if = "is_default")]
    disabled: bool,
    #[serde(skip_serializing_if = "is_default")]
    expected_to_fail: bool,
    #[serde(skip_serializing_if = "is_default")]
    axes: AxisValues,
    #[serde(skip_serializing_if = "is_default")]
    axis_orders: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    reverted: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    branch_place: Option<BranchPlace>,
    #[serde(skip_serializing_if = "is_default")]
    ticket: Option<Ticket>,
    #[serde(skip_serializing_if = "is_default")]
    difference: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    uncompared: bool,
    #[serde(skip_serializing_if = "is_default")]
    run_rules: RunRules,
    #[serde(skip_serializing_if = "is_default")]
    launches: Option<Launches>,
    #[serde(skip_serializing_if = "is_default")]
    incremental: bool,
    #[serde(skip_serializing_if = "is_default")]
    packages: Option<Box<PackageMix>>,
    /// Whether `rocm` is the release that the configuration's wheels hold.
    #[serde(skip_serializing_if = "is_default")]
    bundled: bool,
}

impl StoredContext {
    pub fn new(configuration: &Configuration, conditions: &Conditions) -> Self {
        let commit = configuration.innermost_commit().cloned();
        let configuration = configuration.clone();
        let conditions = conditions.clone();
        let runtime = configuration.runtime.unwrap_or_default();
        let mut submodules = configuration.submodules.into_iter();
        let around = submodules.next().zip(configuration.commit);
        Self {
            rocm: configuration.toolchain.install,
            rocm_version: configuration.toolchain.version,
            overlays: configuration.toolchain.overlays,
            bundled: configuration.toolchain.is_bundled,
            packages: configuration.packages,
            runtime: runtime.install,
            runtime_version: runtime.version,
            commit,
            inside: around.map(|(pin, commit)| Pin {
                path: pin.path,
                commit,
            }),
            other_submodules: submodules.collect(),
            dirty: configuration.dirty,
            units: configuration.units,
            arch: configuration.arch,
            variant: configuration.variant,
            axes: configuration.axes,
            reverted: configuration.reverted,
            platform: Some(configuration.platform),
            fingerprint: conditions.fingerprint,
            provenance: conditions.provenance,
            host: conditions.host,
            device: conditions.device,
            driver: conditions.driver,
            firmware: conditions.firmware,
            launcher: conditions.launcher,
            emulator: conditions.emulator,
            environment: conditions.environment,
            libraries: conditions.libraries,
            other_libraries: conditions.other_libraries,
            disabled: conditions.disabled,
            expected_to_fail: conditions.expected_to_fail,
            axis_orders: conditions.axis_orders,
            branch_place: conditions.branch_place,
            ticket: conditions.ticket,
            difference: conditions.difference,
            uncompared: conditions.uncompared,
            run_rules: configuration.run_rules,
            launches: conditions.launches,
            incremental: conditions.incremental,
        }
    }

    /// The platform of a line of an older export, which may state none. Only an imported result has a
    /// release and no fingerprint.
    fn implied_platform(&self) -> Platform {
        let is_import = self.rocm.is_some() && self.fingerprint.is_none();
        if self.device.is_some() || self.launcher.is_some() || is_import {
            Platform::Gpu
        } else {
            Platform::Host
        }
    }

    /// The row without its platform and its place on a branch. An imported result is recognised by
    /// this, whichever release of gpubisect read it and wherever the branch stood.
    pub fn identity(self) -> Self {
        Self {
            platform: None,
            branch_place: None,
            ..self
        }
    }

    pub fn into_parts(self) -> (Configuration, Conditions) {
        let platform = self.platform.unwrap_or(self.implied_platform());
        let (commit, first_submodule) = match (self.inside, self.commit) {
            (Some(outer), Some(commit)) => (
                Some(outer.commit),
                Some(Pin {
                    path: outer.path,
                    commit,
                }),
            ),
            (_, commit) => (commit, None),
        };
        let runtime = Toolchain {
            version: self.runtime_version,
            install: self.runtime,
            ..Toolchain::default()
        };
        let configuration = Configuration {
            toolchain: Toolchain {
                version: self.rocm_version,
                install: self.rocm,
                overlays: self.overlays,
                is_bundled: self.bundled,
            },
            runtime: runtime.install.is_some().then_some(runtime),
            commit,
            dirty: self.dirty,
            submodules: first_submodule
                .into_iter()
                .chain(self.other_submodules)
                .collect(),
            units: self.units,
            run_rules: self.run_rules,
            arch: self.arch,
            variant: self.variant,
            axes: self.axes,
            packages: self.packages,
            reverted: self.reverted,
            platform,
        };
        let conditions = Conditions {
            fingerprint: self.fingerprint,
            provenance: self.provenance,
            other_libraries: self.other_libraries,
            host: self.host,
            device: self.device,
            driver: self.driver,
            firmware: self.firmware,
            launcher: self.launcher,
            emulator: self.emulator,
            environment: self.environment,
            libraries: self.libraries,
            disabled: self.disabled,
            expected_to_fail: self.expected_to_fail,
            axis_orders: self.axis_orders,
            branch_place: self.branch_place,
            ticket: self.ticket,
            difference: self.difference,
            uncompared: self.uncompared,
            launches: self.launches,
            incremental: self.incremental,
        };
        (configuration, conditions)
    }
}

/// An attempt in an export.
#[derive(Serialize, Deserialize)]
pub struct StoredAttempt {
    suite: String,
    run: Arc<Run>,
    seq: i64,
    test: String,
    within: Vec<String>,
    #[serde(flatten)]
    context: StoredContext,
    outcome: Outcome,
    #[serde(flatten)]
    failure: Option<Failure>,
    time: Timestamp,
    seconds: Option<f64>,
    build_seconds: Option<f64>,
    max_rss: Option<i64>,
    measures: BTreeMap<String, Measure>,
    kernels: Option<Arc<Vec<Kernel>>>,
    /// The attempt's evidence key.
    basis: Option<i64>,
    round: Option<i64>,
    withdrawn: Option<i64>,
    log: Option<String>,
}

impl From<Attempt> for StoredAttempt {
    fn from(attempt: Attempt) -> Self {
        Self {
            suite: attempt.run.suite.clone(),
            context: StoredContext::new(&attempt.configuration, &attempt.conditions),
            run: attempt.run,
            seq: attempt.seq,
            test: attempt.test,
            within: attempt.within,
            outcome: attempt.outcome,
            failure: attempt.failure,
            time: attempt.time,
            seconds: attempt.seconds,
            build_seconds: attempt.build_seconds,
            max_rss: attempt.max_rss,
            measures: attempt.measures,
            kernels: attempt.kernels,
            basis: attempt.evidence_key,
            round: attempt.round,
            withdrawn: attempt.withdrawn,
            log: attempt.log,
        }
    }
}

impl From<StoredAttempt> for Attempt {
    fn from(stored: StoredAttempt) -> Self {
        let (configuration, conditions) = stored.context.into_parts();
        Self {
            seq: stored.seq,
            within: stored.within,
            conditions: Arc::new(conditions),
            failure: stored.failure,
            seconds: stored.seconds,
            build_seconds: stored.build_seconds,
            max_rss: stored.max_rss,
            measures: stored.measures,
            kernels: stored.kernels,
            evidence_key: stored.basis,
            round: stored.round,
            withdrawn: stored.withdrawn,
            log: stored.log,
            ..Self::new(
                stored.run,
                &stored.test,
                Arc::new(configuration),
                stored.outcome,
                stored.time,
            )
        }
    }
}
