//! A queued job's folder, through which the coordinator and a worker on another node talk.
//!
//! The coordinator writes the job there. The worker adds a line to a file of results for each report.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::report::{Done, Origin, Report, Sink, Status};
use crate::model::{OrUnfit, Result};
use crate::os::files::{name, write, write_json};

#[derive(Default)]
pub struct JobFolder {
    pub path: Utf8PathBuf,
}

impl JobFolder {
    /// The name by which the scheduler knows the job.
    pub fn name(&self) -> &str {
        name(&self.path)
    }

    fn job_file(&self) -> Utf8PathBuf {
        self.path.join("job.json")
    }

    pub fn results(&self) -> Utf8PathBuf {
        self.path.join("results.jsonl")
    }

    /// The file in which the scheduler puts what the worker prints.
    pub fn output(&self) -> Utf8PathBuf {
        self.path.join("output.log")
    }

    /// What the worker printed. `None` if the file for that was never made.
    pub fn printed(&self) -> Option<String> {
        let bytes = fs::read(self.output()).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Tells the coordinator that this node's GPUs do not work.
    pub fn report_sick_node(&self, node: &str) -> Result<()> {
        write(&self.path.join("sick"), node)
    }

    pub fn sick_node(&self) -> Option<String> {
        fs::read_to_string(self.path.join("sick")).ok()
    }
}

/// One line of the file of results.
#[derive(Serialize, Deserialize)]
pub struct ResultLine {
    /// The task's position in the job.
    pub task: usize,
    pub report: Report,
}

/// A job that has a folder.
#[derive(Serialize, Deserialize)]
pub struct Batch<T> {
    /// Each task's `repeats` counts down as its reports are read.
    pub job: Job<T>,
    /// How many jobs in a row have had these tasks before, and ended with no report.
    pub setbacks: u32,
    #[serde(skip)]
    pub folder: JobFolder,
    #[serde(skip)]
    bytes_read: u64,
    #[serde(skip)]
    lines_read: i64,
}

impl<T> Batch<T> {
    /// Writes a job into a new folder below `parent`.
    pub fn create(parent: &Utf8Path, job: Job<T>, setbacks: u32) -> Result<Self>
    where
        T: Serialize,
    {
        let path = parent.join(format!("gpubisect-{:016x}", fastrand::u64(..)));
        let batch = Self {
            job,
            setbacks,
            folder: JobFolder { path },
            bytes_read: 0,
            lines_read: 0,
        };
        write_json(&batch.folder.job_file(), &batch)?;
        Ok(batch)
    }

    pub fn open(path: &Utf8Path) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        let folder = JobFolder { path: path.into() };
        let file = folder.job_file();
        let text = fs::read_to_string(&file).or_unfit("read", &file)?;
        let batch: Self = serde_json::from_str(&text).or_unfit("read", &file)?;
        Ok(Self { folder, ..batch })
    }

    pub fn has_reports(&self) -> bool {
        self.lines_read > 0
    }

    /// Hands on the reports that are new since the last look.
    pub fn deliver_reports(&mut self, sink: Sink<T>) -> Result<()> {
        let mut lines = self.read_new_lines();
        lines.retain(|line| line.task < self.job.tasks.len());
        if lines.is_empty() {
            return Ok(());
        }
        for line in &lines {
            let task = &mut self.job.tasks[line.task];
            task.repeats = match line.report.status {
                Status::Ended(_) => task.repeats.saturating_sub(1),
                // What could not be run once is not repeated.
                _ => 0,
            };
        }
        let done = lines.into_iter().map(|line| Done {
            purpose: &self.job.tasks[line.task].purpose,
            report: line.report,
        });
        sink(done.collect())
    }

    /// Reads on from the last look, up to the first line that is not whole yet.
    fn read_new_lines(&mut self) -> Vec<ResultLine> {
        let mut lines = Vec::new();
        let Ok(mut file) = File::open(self.folder.results()).map(BufReader::new) else {
            return lines;
        };
        if file.seek(SeekFrom::Start(self.bytes_read)).is_err() {
            return lines;
        }
        let mut text = String::new();
        while file.read_line(&mut text).is_ok()
            && text.ends_with('\n')
            && let Ok(mut line) = serde_json::from_str::<ResultLine>(&text)
        {
            self.bytes_read += text.len() as u64;
            self.lines_read += 1;
            line.report.origin = Some(Origin {
                job: self.folder.name().into(),
                line: self.lines_read,
            });
            lines.push(line);
            text.clear();
        }
        lines
    }
}
