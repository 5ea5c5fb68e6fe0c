//! What a queued job does on its node: it runs a worker, and writes the reports into the job's folder.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::IgnoredAny;

use super::batch::{Batch, ResultLine};
use super::report::Status;
use super::worker::Worker;
use crate::model::{ErrorKind, OrUnfit, Result};
use crate::os::guard::is_interrupted;

/// The scheduler signals a test and its worker in either order. So a failure is believed only
/// once the worker has outlived it by this long.
const DOUBT: Duration = Duration::from_secs(1);

/// Runs the job in a folder.
pub fn work_on(folder: &Utf8Path, worker: &Worker) -> Result<()> {
    let batch = Batch::<IgnoredAny>::open(folder)?;
    let mut results = ResultFile::open(batch.folder.results())?;
    let mut is_sick = false;
    let ran = worker.run(&[batch.job.numbered()], &mut |reports| {
        for done in reports {
            if done.report.status == Status::Sick {
                // The task stays unfinished, so that it is sent to another node.
                eprintln!("{}", done.report.log);
                is_sick = true;
            } else {
                results.add(ResultLine {
                    task: *done.purpose,
                    report: done.report,
                });
            }
        }
        results.write_believed(DOUBT)
    });
    if !results.unwritten.is_empty() && !is_interrupted() {
        std::thread::sleep(DOUBT);
    }
    // An interrupted test may take a while to die, so the signal came some time before now.
    results.write_believed(if is_interrupted() { 3 * DOUBT } else { DOUBT })?;
    let has_no_gpu_left = matches!(&ran, Err(error) if error.kind == ErrorKind::Unfit);
    if is_sick || has_no_gpu_left {
        batch.folder.report_sick_node(&worker.machine.host)?;
    }
    ran
}

/// A report that is held back until it is believed.
struct Unwritten {
    arrived: Instant,
    line: ResultLine,
}

struct ResultFile {
    path: Utf8PathBuf,
    file: File,
    unwritten: Vec<Unwritten>,
}

impl ResultFile {
    fn open(path: Utf8PathBuf) -> Result<Self> {
        let file = File::options().append(true).create(true).open(&path);
        Ok(Self {
            file: file.or_unfit("write", &path)?,
            path,
            unwritten: Vec::new(),
        })
    }

    fn add(&mut self, line: ResultLine) {
        let arrived = Instant::now();
        self.unwritten.push(Unwritten { arrived, line });
    }

    /// Writes the reports of success, and those of failure that are at least `age` old.
    fn write_believed(&mut self, age: Duration) -> Result<()> {
        let is_believed = |unwritten: &mut Unwritten| {
            unwritten.line.report.succeeded() || unwritten.arrived.elapsed() >= age
        };
        for believed in self.unwritten.extract_if(.., is_believed) {
            let text = serde_json::to_string(&believed.line).or_unfit("write", &self.path)? + "\n";
            self.file
                .write_all(text.as_bytes())
                .or_unfit("write", &self.path)?;
        }
        self.file.sync_data().or_unfit("write", &self.path)
    }
}
