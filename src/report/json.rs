//! The JSON that scripts depend on. Fields are only ever added.

use crate::compare::current::Current;
use crate::compare::diff::Diff;
use crate::compare::gate::Gate;
use crate::compare::groups::Group;
use crate::compare::history::{Flakiness, Turn};
use crate::compare::machines::MachineSplit;
use crate::compare::support::Support;
use crate::engine::doctor::Check;
use crate::model::{
    Attempt, AxisValues, Bisection, Finding, Kernel, Kind, Marked, Needs, Outcome, Platform, State,
    Step, Test, Version,
};
use crate::nightly::News;
use crate::reproducer::Reduction;
use std::collections::BTreeMap;

use camino::Utf8Path;
use jiff::Timestamp;
use serde::Serialize;

const FORMAT: u32 = 1;

/// What each command prints. Those that print `results` stream them, and give the rest here.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Document<'a> {
    Bisection(BisectionJson<'a>),
    Bisections {
        bisections: Vec<BisectionJson<'a>>,
    },
    Detached {
        bisection: Option<i64>,
        pid: u32,
        log: &'a Utf8Path,
    },
    Run {
        run: Option<i64>,
        builds: u32,
        runs: u32,
        notes: &'a [String],
        #[serde(flatten)]
        gate: Option<&'a Gate>,
    },
    Support(&'a Support),
    History {
        changes: Vec<Turn>,
        flakiness: Vec<Flakiness>,
        machines: Vec<MachineSplit>,
        findings: Vec<Finding>,
    },
    Diff {
        #[serde(flatten)]
        diff: &'a Diff,
        log_diff: Option<&'a str>,
    },
    Disassembly {
        isa: &'a [KernelDiff],
    },
    Shown {
        #[serde(flatten)]
        result: Box<ResultJson<'a>>,
        run: Option<i64>,
        log: Option<&'a str>,
        kernels: Option<&'a Vec<Kernel>>,
    },
    Failures {
        groups: &'a [Group],
    },
    Current(&'a Current),
    News(&'a News),
    Reduced {
        test: &'a str,
        file: &'a Utf8Path,
        lines_before: usize,
        lines: usize,
        seconds: f64,
        finished: bool,
        command: &'a str,
        notes: &'a [String],
    },
    Bundled {
        bundle: &'a Utf8Path,
        reduced: bool,
        sources: &'a [String],
    },
    Schedule {
        schedule: &'a str,
    },
    Imported {
        files: Vec<ImportedJson<'a>>,
    },
    Withdrawn {
        changed: usize,
    },
    Markdown {
        markdown: &'a str,
    },
    Site {
        index: &'a Utf8Path,
    },
    Installs {
        installs: Vec<InstallJson<'a>>,
    },
    Available {
        available: Vec<AvailableJson<'a>>,
    },
    Installed {
        installs: Vec<InstalledJson<'a>>,
    },
    Removed {
        removed: Vec<&'a str>,
    },
    Initialised {
        path: &'a Utf8Path,
        recognised: &'a [&'a str],
    },
    Checked {
        suite: &'a str,
        tests: Vec<TestJson<'a>>,
        warnings: &'a [String],
    },
    Examined {
        checks: &'a [Check],
    },
    Collected {
        builds: usize,
        build_bytes: u64,
        build_bytes_kept: u64,
        releases: usize,
        release_bytes: u64,
        logs: usize,
        log_bytes: u64,
    },
}

/// The text in front of the items of `results`.
pub const BEFORE_RESULTS: &str = "{\"results\":[";

fn to_text(value: &impl Serialize) -> String {
    // None of these types has a map whose keys are not text, which is all that could fail.
    serde_json::to_string(value).unwrap_or_default()
}

impl<'a> Document<'a> {
    pub fn of_reduction(reduction: &'a Reduction) -> Self {
        Self::Reduced {
            test: &reduction.test,
            file: &reduction.file,
            lines_before: reduction.lines_before,
            lines: reduction.lines,
            seconds: reduction.seconds,
            finished: reduction.is_finished,
            command: &reduction.command,
            notes: &reduction.notes,
        }
    }

    /// One object with the format's number in it, on one line.
    pub fn to_line(&self) -> String {
        #[derive(Serialize)]
        struct Numbered<'a> {
            format: u32,
            #[serde(flatten)]
            document: &'a Document<'a>,
        }
        to_text(&Numbered {
            format: FORMAT,
            document: self,
        }) + "\n"
    }

    /// The text after the items of `results`, with the object's other fields.
    pub fn after_results(&self) -> String {
        self.to_line().replacen('{', "],", 1)
    }
}

#[derive(Serialize)]
pub struct ResultJson<'a> {
    id: i64,
    suite: &'a str,
    test: &'a str,
    rocm: Option<&'a str>,
    runtime: Option<&'a str>,
    commit: Option<&'a String>,
    dirty: bool,
    arch: Option<&'a str>,
    variant: Option<&'a str>,
    axes: &'a AxisValues,
    platform: Platform,
    outcome: Outcome,
    expected: bool,
    known_issue: Option<&'a str>,
    difference: Option<&'a str>,
    kind: Option<Kind>,
    signature: Option<&'a str>,
    seconds: Option<f64>,
    time: String,
    metrics: BTreeMap<&'a str, f64>,
    fingerprint: Option<&'a str>,
    provenance: Option<&'a str>,
    host: Option<&'a str>,
    device: Option<&'a str>,
    driver: Option<&'a str>,
    firmware: Option<&'a str>,
    launcher: Option<&'a str>,
    emulator: Option<&'a str>,
    environment: &'a BTreeMap<String, String>,
    libraries: &'a [String],
    withdrawn: bool,
    inferred_from: Option<&'a str>,
}

impl<'a> ResultJson<'a> {
    pub fn of(attempt: &'a Attempt) -> Self {
        let configuration = &attempt.configuration;
        let conditions = &attempt.conditions;
        Self {
            id: attempt.id,
            suite: &attempt.run.suite,
            test: &attempt.test,
            rocm: configuration.toolchain.install.as_deref(),
            runtime: configuration
                .runtime
                .as_ref()
                .and_then(|runtime| runtime.install.as_deref()),
            commit: configuration.innermost_commit(),
            dirty: configuration.dirty,
            arch: configuration.arch.as_deref(),
            variant: configuration.variant.as_deref(),
            axes: &configuration.axes,
            platform: configuration.platform,
            outcome: attempt.outcome,
            expected: attempt.is_expected_failure(),
            known_issue: attempt.known_issue(),
            difference: conditions.difference.as_deref(),
            kind: attempt.kind(),
            signature: attempt.signature(),
            seconds: attempt.seconds,
            time: format!("{:.3}", attempt.time),
            metrics: attempt
                .metrics(None)
                .into_iter()
                .map(|(name, measure)| (name, measure.value))
                .collect(),
            fingerprint: conditions.fingerprint.as_deref(),
            provenance: conditions.provenance.as_deref(),
            host: conditions.host.as_deref(),
            device: conditions.device.as_deref(),
            driver: conditions.driver.as_deref(),
            firmware: conditions.firmware.as_deref(),
            launcher: conditions.launcher.as_deref(),
            emulator: conditions.emulator.as_deref(),
            environment: &conditions.environment,
            libraries: &conditions.libraries,
            withdrawn: attempt.is_withdrawn(),
            inferred_from: attempt.inferred_from.as_deref(),
        }
    }

    pub fn to_text(&self) -> String {
        to_text(self)
    }
}

#[derive(Serialize)]
pub struct BisectionJson<'a> {
    bisection: i64,
    suite: &'a str,
    state: State,
    /// The stage below the first that is being searched.
    stage: Option<Step>,
    started: Timestamp,
    builds: u32,
    runs: u32,
    candidates_left: usize,
    seconds_left: Option<f64>,
    current: Option<&'a str>,
    checkout: Option<&'a Utf8Path>,
    marks: &'a [Marked],
    findings: &'a [Finding],
    notes: &'a [String],
    /// Only `status` looks.
    #[serde(skip_serializing_if = "Option::is_none")]
    running: Option<bool>,
}

impl<'a> BisectionJson<'a> {
    pub fn of(bisection: &'a Bisection, running: Option<bool>) -> Self {
        let current = bisection.current.as_ref();
        Self {
            bisection: bisection.id,
            suite: &bisection.suite,
            state: bisection.state,
            stage: bisection.phase.step(),
            started: bisection.started,
            builds: bisection.builds,
            runs: bisection.runs,
            candidates_left: bisection.candidates_left,
            seconds_left: bisection.seconds_left,
            current: current.map(|(name, _)| name.as_str()),
            checkout: current.map(|(_, folder)| folder.as_path()),
            marks: &bisection.marks,
            findings: &bisection.findings,
            notes: &bisection.notes,
            running,
        }
    }
}

#[derive(Serialize)]
pub struct TestJson<'a> {
    name: &'a str,
    tags: &'a [String],
    levels: &'a [u32],
    disabled: &'a [String],
    unsupported: &'a [String],
    expect_fail: &'a [String],
    needs: Option<Needs>,
    rocm: Option<&'a semver::VersionReq>,
}

impl<'a> TestJson<'a> {
    pub fn of(test: &'a Test) -> Self {
        Self {
            name: &test.name,
            tags: &test.tags,
            levels: &test.levels,
            disabled: &test.disabled,
            unsupported: &test.unsupported,
            expect_fail: &test.expect_fail,
            needs: test.recipe.needs,
            rocm: test.rocm.as_ref(),
        }
    }
}

#[derive(Serialize)]
pub struct KernelDiff {
    pub kernel: String,
    /// Empty if the instructions are the same.
    pub diff: String,
}

#[derive(Serialize)]
pub struct ImportedJson<'a> {
    pub file: &'a Utf8Path,
    pub format: &'a str,
    pub added: usize,
    pub known: usize,
    pub unnamed: usize,
    pub unnamed_failures: usize,
}

#[derive(Serialize)]
pub struct InstallJson<'a> {
    pub name: &'a str,
    pub version: &'a Version,
    pub fingerprint: Option<String>,
    pub provenance: Option<String>,
    pub source: &'a str,
    pub location: String,
    pub default: bool,
}

#[derive(Serialize)]
pub struct InstalledJson<'a> {
    pub version: &'a Version,
    pub location: &'a str,
}

#[derive(Serialize)]
pub struct AvailableJson<'a> {
    pub version: &'a Version,
    pub source: String,
    /// Of the download, where that is known.
    pub bytes: Option<u64>,
    pub installed: bool,
}
