//! A bisection as it is written in the database and in exports.

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{
    BareCommand, Bisection, Descent, Doubts, Ends, Execution, Executor, Finding, Goal, Marked,
    Phase, Request, Rigor, Selection, SlurmSettings, State, Step, SuiteSource, Threshold,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredExecutor {
    executor: Option<Executor>,
    slurm: SlurmSettings,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredRequest {
    /// The suite's file. Where `bare` is set there is no such file, and this is the folder in which
    /// `command` and `build` run.
    suite: Utf8PathBuf,
    bare: bool,
    command: Option<String>,
    build: Option<String>,
    copy: Vec<String>,
    timeout: Option<f64>,
    /// Whether incremental builds were asked for.
    incremental: bool,
    /// Whether incremental builds were refused.
    only_clean_builds: bool,
    selection: Selection,
    #[serde(flatten)]
    ends: Ends,
    arch: Option<String>,
    variant: Option<String>,
    patches: Vec<Utf8PathBuf>,
    #[serde(flatten)]
    rigor: Rigor,
    pattern: Option<String>,
    any_failure: bool,
    manual: bool,
    metric: Option<String>,
    threshold: Option<Threshold>,
    kernel: Option<String>,
    isolate: bool,
    descent: Option<Descent>,
    jobs: Option<usize>,
    launcher: Option<String>,
    emulate: Option<bool>,
    fetch: bool,
    libraries: Vec<String>,
    work_dir: Option<Utf8PathBuf>,
    executor: Option<StoredExecutor>,
}

impl From<Request> for StoredRequest {
    fn from(request: Request) -> Self {
        let is_bare = request.bare_command().is_some();
        let bare = match request.suite.clone() {
            SuiteSource::File(file) => BareCommand {
                folder: file,
                ..BareCommand::default()
            },
            SuiteSource::Command(command) => command,
        };
        let Execution {
            jobs,
            launcher,
            executor,
            slurm,
            emulate,
            fetch,
            libraries,
        } = request.execution.clone();
        Self {
            suite: bare.folder,
            bare: is_bare,
            command: bare.test,
            build: bare.build,
            copy: bare.copy,
            timeout: bare.timeout,
            incremental: request.rigor.incremental == Some(true),
            only_clean_builds: request.rigor.incremental == Some(false),
            pattern: request.goal.pattern().map(String::from),
            any_failure: matches!(
                request.goal,
                Goal::Failure {
                    of_any_kind: true,
                    ..
                }
            ),
            manual: request.is_manual(),
            metric: request.goal.metric().map(String::from),
            kernel: request.goal.kernel().map(String::from),
            threshold: if let Goal::Metric { threshold, .. } = request.goal {
                threshold
            } else {
                None
            },
            selection: request.selection,
            ends: request.ends,
            arch: request.arch,
            variant: request.variant,
            patches: request.patches,
            rigor: request.rigor,
            isolate: request.isolate,
            descent: request.descent,
            jobs,
            launcher,
            emulate,
            fetch,
            libraries,
            work_dir: request.work_dir,
            executor: Some(StoredExecutor { executor, slurm }),
        }
    }
}

impl From<StoredRequest> for Request {
    fn from(stored: StoredRequest) -> Self {
        let suite = if stored.bare {
            SuiteSource::Command(BareCommand {
                folder: stored.suite,
                test: stored.command,
                build: stored.build,
                copy: stored.copy,
                timeout: stored.timeout,
            })
        } else {
            SuiteSource::File(stored.suite)
        };
        let goal = if stored.manual {
            Goal::Judgement
        } else if let Some(name) = stored.metric {
            Goal::Metric {
                name,
                threshold: stored.threshold,
                kernel: stored.kernel,
            }
        } else {
            Goal::Failure {
                pattern: stored.pattern,
                of_any_kind: stored.any_failure,
            }
        };
        let incremental = if stored.incremental {
            Some(true)
        } else if stored.only_clean_builds {
            Some(false)
        } else {
            None
        };
        let StoredExecutor { executor, slurm } = stored.executor.unwrap_or_default();
        Self {
            suite,
            selection: stored.selection,
            ends: stored.ends,
            arch: stored.arch,
            variant: stored.variant,
            patches: stored.patches,
            goal,
            rigor: Rigor {
                incremental,
                ..stored.rigor
            },
            isolate: stored.isolate,
            descent: stored.descent,
            execution: Execution {
                jobs: stored.jobs,
                launcher: stored.launcher,
                executor,
                slurm,
                emulate: stored.emulate,
                fetch: stored.fetch,
                libraries: stored.libraries,
            },
            work_dir: stored.work_dir,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredBisection {
    uid: String,
    suite: String,
    nightly: bool,
    started: Timestamp,
    updated: Timestamp,
    request: StoredRequest,
    state: State,
    tests: Vec<String>,
    marks: Vec<Marked>,
    current: Option<(String, Utf8PathBuf)>,
    builds: u32,
    runs: u32,
    candidates_left: usize,
    seconds_left: Option<f64>,
    findings: Vec<Finding>,
    notes: Vec<String>,
    /// The stage of `why` that is under way.
    #[serde(default)]
    stage: Option<Step>,
    /// Whether the first stage is over, so that the findings stand while the bisection goes on
    /// below them. A `stage` implies this.
    #[serde(default)]
    located: bool,
    #[serde(flatten)]
    doubts: Doubts,
}

impl From<Bisection> for StoredBisection {
    fn from(bisection: Bisection) -> Self {
        Self {
            uid: bisection.uid,
            suite: bisection.suite,
            nightly: bisection.nightly,
            started: bisection.started,
            updated: bisection.updated,
            state: bisection.state,
            tests: bisection.tests,
            marks: bisection.marks,
            current: bisection.current,
            builds: bisection.builds,
            runs: bisection.runs,
            candidates_left: bisection.candidates_left,
            seconds_left: bisection.seconds_left,
            findings: bisection.findings,
            notes: bisection.notes,
            stage: bisection.phase.step(),
            located: bisection.phase != Phase::Locating,
            doubts: bisection.doubts,
            request: bisection.request.into(),
        }
    }
}

impl From<StoredBisection> for Bisection {
    fn from(stored: StoredBisection) -> Self {
        let phase = match stored.stage {
            Some(step) => Phase::Explaining(step),
            None if stored.located => Phase::Located,
            None => Phase::Locating,
        };
        Self {
            id: 0,
            uid: stored.uid,
            suite: stored.suite,
            nightly: stored.nightly,
            started: stored.started,
            updated: stored.updated,
            state: stored.state,
            tests: stored.tests,
            marks: stored.marks,
            current: stored.current,
            builds: stored.builds,
            runs: stored.runs,
            candidates_left: stored.candidates_left,
            seconds_left: stored.seconds_left,
            findings: stored.findings,
            notes: stored.notes,
            phase,
            doubts: stored.doubts,
            request: stored.request.into(),
        }
    }
}
