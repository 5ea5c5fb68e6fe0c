//! A job's folder, through which a coordinator and a worker on another node talk.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{Job, Report, Status, Task, Worker};
use crate::model::{Error, ErrorKind, OrUnfit, Result};
use crate::os::guard::is_interrupted;

const JOB: &str = "job.json";
const RESULTS: &str = "results.jsonl";
/// Holds the name of a node whose GPUs do not work.
const SICK: &str = "sick";
const OUTPUT: &str = "output.log";

/// The scheduler signals a test and its worker in either order. So a failure is believed only
/// once the worker has outlived it by this long.
const SETTLE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Batch<T> {
    pub job: Job<T>,
    /// How often this work was sent before without any of it getting done.
    pub setbacks: u32,
    #[serde(skip)]
    pub folder: Utf8PathBuf,
    /// How far the results have been read, in bytes and in lines.
    #[serde(skip)]
    read: (u64, i64),
}

impl<T> Batch<T> {
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string()
    }

    pub fn output(&self) -> Utf8PathBuf {
        self.folder.join(OUTPUT)
    }

    pub fn sick_node(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(SICK)).ok()
    }

    pub fn create(parent: &Utf8Path, job: Job<T>, setbacks: u32) -> Result<Self>
    where
        T: Serialize,
    {
        let folder = parent.join(format!("gpubisect-{:016x}", fastrand::u64(..)));
        let batch = Self {
            job,
            setbacks,
            folder,
            read: (0, 0),
        };
        let text = serde_json::to_vec(&batch).or_unfit("write in", parent)?;
        fs::create_dir_all(&batch.folder)
            .and_then(|()| fs::write(batch.folder.join(JOB), text))
            .or_unfit("write in", parent)?;
        Ok(batch)
    }

    pub fn open(folder: &Utf8Path) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        let path = folder.join(JOB);
        let batch: Self = serde_json::from_slice(&fs::read(&path).or_unfit("read", &path)?)
            .or_unfit("read", &path)?;
        Ok(Self {
            folder: folder.to_path_buf(),
            ..batch
        })
    }

    /// The whole lines that are new since the last look, each with its task's position.
    pub fn new_reports(&mut self) -> Vec<(usize, Report)> {
        let mut reports = Vec::new();
        let Ok(mut file) = File::open(self.folder.join(RESULTS)).map(BufReader::new) else {
            return reports;
        };
        let mut line = String::new();
        let placed = file.seek(SeekFrom::Start(self.read.0)).is_ok();
        while placed && file.read_line(&mut line).is_ok() && line.ends_with('\n') {
            let Ok((task, report)) = serde_json::from_str::<(usize, Report)>(&line) else {
                break;
            };
            self.read = (self.read.0 + line.len() as u64, self.read.1 + 1);
            if let Some(own) = self.job.tasks.get_mut(task) {
                own.repeats = if matches!(report.status, Status::Ended(_)) {
                    own.repeats.saturating_sub(1)
                } else {
                    0
                };
                reports.push((
                    task,
                    Report {
                        origin: Some((self.name(), self.read.1)),
                        ..report
                    },
                ));
            }
            line.clear();
        }
        reports
    }

    pub fn has_results(&self) -> bool {
        self.read.1 > 0
    }
}

/// The worker's whole life on a compute node.
pub fn work_on(folder: &Utf8Path, worker: &Worker) -> Result<()> {
    let Job {
        tasks,
        is_build,
        serial,
        arch,
        probe,
        launched,
    } = Batch::<IgnoredAny>::open(folder)?.job;
    let number = |(position, task): (usize, Task<IgnoredAny>)| task.with_purpose(position);
    let job = Job {
        tasks: tasks.into_iter().enumerate().map(number).collect(),
        is_build,
        serial,
        arch,
        probe,
        launched,
    };
    let path = folder.join(RESULTS);
    let mut file = File::options()
        .append(true)
        .create(true)
        .open(&path)
        .or_unfit("write", &path)?;
    let mut held: Vec<(Instant, usize, Report)> = Vec::new();
    let mut release = |held: &mut Vec<(Instant, usize, Report)>, upto: Instant| {
        for (_, task, report) in held.extract_if(.., |(ended, _, report)| {
            report.succeeded() || *ended + SETTLE <= upto
        }) {
            let line = serde_json::to_string(&(task, report)).or_unfit("write", &path)? + "\n";
            file.write_all(line.as_bytes()).or_unfit("write", &path)?;
        }
        file.sync_data().or_unfit("write", &path)
    };
    let mut sick = false;
    let ran = worker.run(&[job], &mut |batch| {
        let (lost, sound): (Vec<_>, Vec<_>) = batch
            .into_iter()
            .partition(|done| done.report.status == Status::Sick);
        lost.iter()
            .for_each(|done| eprintln!("{}", done.report.log));
        sick |= !lost.is_empty();
        held.extend(
            sound
                .into_iter()
                .map(|done| (Instant::now(), *done.purpose, done.report)),
        );
        release(&mut held, Instant::now())
    });
    let ended = Instant::now();
    if !held.is_empty() && !is_interrupted() {
        std::thread::sleep(SETTLE);
    }
    // An interrupted test may take a while to die, so the signal came some time before now.
    let upto = if is_interrupted() {
        ended.checked_sub(2 * SETTLE).unwrap_or(ended)
    } else {
        Instant::now()
    };
    release(&mut held, upto)?;
    if sick
        || ran
            .as_ref()
            .is_err_and(|error: &Error| error.kind == ErrorKind::Unfit)
    {
        fs::write(folder.join(SICK), &worker.machine.host).or_unfit("write in", folder)?;
    }
    ran
}
