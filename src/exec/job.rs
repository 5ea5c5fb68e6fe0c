//! What is to be run.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::model::{Comparison, EnvChanges};
use crate::workdir::Snapshot;

/// A command, with all that it takes to start it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The words of the launchers and sandboxes that go in front of the shell.
    pub wrapper: Vec<String>,
    pub script: String,
    /// The script's `$1`, `$2` and so on.
    pub arguments: Vec<String>,
    pub cwd: Utf8PathBuf,
    pub env: EnvChanges,
    /// The time limit, in seconds.
    pub timeout: f64,
    /// Patterns whose matches must be in the log, however long the output is.
    pub keep: Vec<String>,
    /// A folder in which any of the command's processes may leave a *veto*: a line that says why its result means
    /// nothing. `GPUBISECT_VETO` tells them the file. A vetoed command counts as lost, however it ended.
    pub veto_folder: Option<Utf8PathBuf>,
}

/// How much of the machine a task needs for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    /// It runs beside others, as builds and tests of the host do.
    Shared,
    /// It is alone on one GPU, or alone on the machine where there is none.
    Gpu,
    /// It is alone on the machine, and sees one of the GPUs.
    OneGpu,
    /// It is alone on the machine, and sees all the GPUs.
    AllGpus,
    /// It is alone on the machine, and has no use for a GPU.
    Alone,
}

/// A file or a folder that a test writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub checkout: Utf8PathBuf,
    /// The path from the top of the checkout.
    pub path: Utf8PathBuf,
}

/// What is done with the output of a run that exits with 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputCheck {
    pub comparison: Comparison,
    /// The tree in which the test runs.
    pub tree: Utf8PathBuf,
    /// The file into which the task's script writes its standard output.
    pub stdout: Option<Utf8PathBuf>,
    pub with: WithReference,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WithReference {
    /// The output is copied into this folder, to become a reference.
    Keep(Utf8PathBuf),
    Compare {
        folder: Utf8PathBuf,
        /// The user's own command, which judges the files.
        command: Option<Box<Launch>>,
    },
    /// There is no sound reference, for this reason.
    Lacking(String),
}

/// Device probes that show whether a toolchain that was put together from several installs works at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Control {
    /// The probe under that toolchain.
    pub mixed: Launch,
    /// The same probe under each of the installs.
    pub plain: Vec<Launch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task<T> {
    /// Whatever the sender needs in order to record a report, even after a restart.
    pub purpose: T,
    pub launch: Launch,
    pub lane: Lane,
    /// Whether it must not start without a GPU of the job's arch.
    pub needs_gpu: bool,
    /// The task is not run if this shows that its toolchain cannot use a GPU.
    pub control: Option<Control>,
    pub repeats: u32,
    /// What it writes, which is removed before each repeat.
    pub outputs: Vec<Output>,
    /// A folder for the loader's trace, which is taken until a repeat has shown its libraries.
    pub trace: Option<Utf8PathBuf>,
    /// The folder in which the command has the runtime log its launches.
    pub launch_logs: Option<Utf8PathBuf>,
    /// The snapshot of its tree, which is restored before each repeat.
    pub restore: Option<Snapshot>,
    /// A folder whose changed files are reported.
    pub watch: Option<Utf8PathBuf>,
    /// How the output of each repeat is kept as a reference, or compared with one.
    pub check: Option<OutputCheck>,
}

impl<T> Task<T> {
    /// A task that runs once, beside others.
    pub fn shared(purpose: T, launch: Launch) -> Self {
        Self {
            purpose,
            launch,
            lane: Lane::Shared,
            needs_gpu: false,
            control: None,
            repeats: 1,
            outputs: Vec::new(),
            trace: None,
            launch_logs: None,
            restore: None,
            watch: None,
            check: None,
        }
    }

    fn with_purpose<U>(self, purpose: U) -> Task<U> {
        Task {
            purpose,
            launch: self.launch,
            lane: self.lane,
            needs_gpu: self.needs_gpu,
            control: self.control,
            repeats: self.repeats,
            outputs: self.outputs,
            trace: self.trace,
            launch_logs: self.launch_logs,
            restore: self.restore,
            watch: self.watch,
            check: self.check,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job<T> {
    pub tasks: Vec<Task<T>>,
    pub is_build: bool,
    /// Whether its tasks of the shared lane must run one after another.
    pub serial: bool,
    pub arch: String,
    /// The device probe, which lists the GPUs that work.
    pub probe: Option<Launch>,
    /// Whether a launcher finds the GPU, so that we neither see it nor choose it.
    pub launched: bool,
}

impl<T> Job<T> {
    pub fn of_builds(tasks: Vec<Task<T>>, serial: bool) -> Self {
        Self {
            is_build: true,
            serial,
            ..Self::of_tests(tasks, "")
        }
    }

    pub fn of_tests(tasks: Vec<Task<T>>, arch: &str) -> Self {
        Self {
            tasks,
            is_build: false,
            serial: false,
            arch: arch.into(),
            probe: None,
            launched: false,
        }
    }

    pub fn uses_gpu(&self) -> bool {
        self.tasks
            .iter()
            .any(|task| matches!(task.lane, Lane::Gpu | Lane::OneGpu | Lane::AllGpus))
    }

    pub(super) fn tasks_in(&self, lane: Lane) -> impl Iterator<Item = &Task<T>> {
        self.tasks.iter().filter(move |task| task.lane == lane)
    }

    /// Splits it into jobs of at most `most_tasks`. A serial job stays whole.
    pub(super) fn shards(&self, most_tasks: usize) -> impl Iterator<Item = Self>
    where
        T: Clone,
    {
        let length = if self.serial { usize::MAX } else { most_tasks };
        let chunks = self.tasks.chunks(length);
        chunks.map(|tasks| self.with_tasks(tasks.to_vec()))
    }

    /// A job of those tasks that have repeats left.
    pub(super) fn unfinished(&self) -> Self
    where
        T: Clone,
    {
        let tasks = self.tasks.iter().filter(|task| task.repeats > 0);
        self.with_tasks(tasks.cloned().collect())
    }

    /// The same job, in which each task's purpose is its position.
    pub(super) fn numbered(mut self) -> Job<usize> {
        let tasks = std::mem::take(&mut self.tasks).into_iter().enumerate();
        let numbered = tasks.map(|(position, task)| task.with_purpose(position));
        self.with_tasks(numbered.collect())
    }

    fn with_tasks<U>(&self, tasks: Vec<Task<U>>) -> Job<U> {
        Job {
            tasks,
            is_build: self.is_build,
            serial: self.serial,
            arch: self.arch.clone(),
            probe: self.probe.clone(),
            launched: self.launched,
        }
    }
}
