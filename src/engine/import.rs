//! Reads other tools' results into the database: all the files, or nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::transfer;
use crate::formats::{self, Facts};
use crate::model::{
    Attempt, Capture, Context, Ending, Error, Failure, NONE, Outcome, Result, Run, Version, digest,
};
use crate::signature::{Judged, Signatures};
use crate::store::{Store, Writer};

/// A raw log gives at most this many different failures.
const MOST_FAILURES: usize = 20;

/// What the user says of the files.
#[derive(Clone, Default, Serialize)]
pub struct Labels {
    pub suite: String,
    pub rocm: Option<String>,
    pub arch: Option<String>,
    pub commit: Option<String>,
    pub variant: Option<String>,
    pub host: Option<String>,
    pub date: Option<Timestamp>,
    /// The whole file is this one test's output.
    pub test: Option<String>,
    pub outcome: Option<Outcome>,
}

#[derive(Default)]
pub struct Imported {
    pub file: PathBuf,
    pub format: &'static str,
    pub context: Option<Arc<Context>>,
    pub added: BTreeMap<Outcome, usize>,
    pub known: usize,
    /// The first and the last id of what was added.
    pub span: Option<(i64, i64)>,
}

impl Imported {
    fn add(&mut self, writer: &mut Writer, mut attempt: Attempt) -> Result<()> {
        if writer.add(&mut attempt)? {
            *self.added.entry(attempt.outcome).or_default() += 1;
            self.span = Some((self.span.map_or(attempt.id, |(first, _)| first), attempt.id));
        } else {
            self.known += 1;
        }
        Ok(())
    }
}

fn open(path: &Path) -> Result<BufReader<File>> {
    if path.exists() && !path.is_file() {
        return Err(Error::unreadable(path, "it is not a plain file, and must be read twice")
            .hint("name the files themselves; save a pipe to a file first"));
    }
    File::open(path)
        .map(|file| BufReader::with_capacity(256 * 1024, file))
        .map_err(|error| Error::unreadable(path, error))
}

pub fn import(
    store: &Store,
    files: &[PathBuf],
    labels: &Labels,
    signatures: &Signatures,
) -> Result<Vec<Imported>> {
    let import_one = |writer: &mut Writer, path: &PathBuf| {
        let (mut imported, mut input) = (Imported { file: path.clone(), ..Imported::default() }, open(path)?);
        if input.fill_buf().is_ok_and(transfer::is_export) {
            imported.format = "gpubisect export";
            transfer::merge(input, &path.display().to_string(), writer, |writer, attempt| {
                imported.add(writer, attempt)
            })?;
        } else {
            read_results(writer, labels, signatures, &mut imported)?;
        }
        Ok(imported)
    };
    let imported = store.write(|writer| files.iter().map(|path| import_one(writer, path)).collect());
    imported.map_err(|error| error.detail("nothing was imported"))
}

/// The configuration, from the flags or else from what the file states.
fn context(path: &Path, labels: &Labels) -> Result<Context> {
    let mut facts = Facts::default();
    if labels.rocm.is_none() || labels.arch.is_none() {
        let notice = |line: &str| {
            facts.notice(line);
            Ok(())
        };
        formats::each_line(open(path)?, notice).map_err(|why| Error::unreadable(path, why))?;
    }
    let rocm = labels.rocm.clone().map_or_else(|| facts.version().map(String::from), Ok);
    let arch = labels.arch.clone().map_or_else(|| facts.arch(), Ok);
    let (Ok(rocm), Ok(arch)) = (&rocm, &arch) else {
        let mut error = Error::input(format!("{} does not say for certain what it ran on", path.display()));
        for (found, what, flag) in [(&rocm, "ROCm version", "--rocm"), (&arch, "arch", "--arch")] {
            if let Err(named) = found {
                error = error.detail(if named.is_empty() {
                    format!("it names no {what}")
                } else {
                    format!("it names {}", named.join(" and "))
                });
                error = error.hint(format!("give {flag}, or `{flag} {NONE}` if that is not known"));
            }
        }
        return Err(error);
    };
    let known = |word: &String| Some(word.clone()).filter(|word| word != NONE);
    Ok(Context {
        rocm: known(rocm),
        rocm_version: known(rocm).map(|text| text.parse::<Version>()).transpose().map_err(Error::input)?,
        arch: known(arch),
        commit: labels.commit.clone(),
        variant: labels.variant.clone(),
        host: labels.host.clone(),
        ..Context::default()
    })
}

fn read_results(
    writer: &mut Writer,
    labels: &Labels,
    signatures: &Signatures,
    imported: &mut Imported,
) -> Result<()> {
    let path = &imported.file.clone();
    let unknown = || {
        Error::input(format!("{} holds no test results in a known format", path.display()))
            .hint("for one test's raw log, give --test NAME")
    };
    let context = context(path, labels).map(Arc::new).map_err(|error| {
        // Asking for flags is no help where the file is no result file at all.
        let read = open(path).map(|input| formats::read(input, &mut |_| Err(String::new())));
        match read.unwrap_or(Ok(None)) {
            _ if labels.test.is_some() || !path.is_file() => error,
            Ok(None) => unknown(),
            Err(why) if !why.is_empty() && !why.contains("JSON") => Error::unreadable(path, why),
            _ => error,
        }
    })?;
    let content = blake3::Hasher::new()
        .update_reader(open(path)?)
        .map_err(|error| Error::unreadable(path, error))?
        .finalize();
    let time = labels.date.unwrap_or_else(Timestamp::now);
    let uid =
        digest(&(content.to_string(), &context, &labels.suite, labels.date, &labels.test, labels.outcome));
    let run = Arc::new(Run {
        uid,
        command: "import".into(),
        suite: labels.suite.clone(),
        started: time,
        owner: None,
    });
    imported.context = Some(context.clone());
    let mut seq = 0;
    let mut attempt = |test: &str, (outcome, failure): (Outcome, Option<Failure>), log: String| {
        seq += 1;
        Attempt {
            seq,
            log: failure.is_some().then_some(log),
            failure,
            ..Attempt::new(run.clone(), test, context.clone(), outcome, time)
        }
    };
    if let Some(test) = &labels.test {
        imported.format = "raw log";
        let (judged, log) = read_raw(path, labels.outcome, signatures)?;
        return judged
            .into_iter()
            .try_for_each(|judged| imported.add(writer, attempt(test, judged, log.clone())));
    }
    let mut stored = Ok(());
    let format = formats::read(open(path)?, &mut |record| {
        let judged = signatures.of_said(record.said, &record.log);
        let seconds = record.seconds.filter(|seconds| (0.0..1e9).contains(seconds));
        stored = imported.add(
            writer,
            Attempt { seconds, within: record.within, ..attempt(&record.test, judged, record.log) },
        );
        stored.as_ref().copied().map_err(Error::to_string)
    });
    stored?;
    imported.format = format.map_err(|why| Error::unreadable(path, why))?.ok_or_else(unknown)?;
    if imported.added.is_empty() && imported.known == 0 {
        return Err(Error::input(format!("{} is a {} that names no test", path.display(), imported.format))
            .hint("run pytest with -v or -rA"));
    }
    Ok(())
}

/// Each different failure that a raw log shows, or else the outcome that the user states.
fn read_raw(path: &Path, stated: Option<Outcome>, signatures: &Signatures) -> Result<(Vec<Judged>, String)> {
    let (mut capture, mut failures) = (Capture::default(), Vec::new());
    let mut block = String::new();
    let mut scan = |block: &mut String| {
        for failure in signatures.named_in(block) {
            if !failures.contains(&failure) && failures.len() < MOST_FAILURES {
                failures.push(failure);
            }
        }
        block.clear();
    };
    let take = |line: &str| {
        capture.push_line(line);
        block.extend([line, "\n"]);
        if block.len() > 1 << 20 {
            scan(&mut block);
        }
        Ok(())
    };
    formats::each_line(open(path)?, take).map_err(|why| Error::unreadable(path, why))?;
    scan(&mut block);
    let log = capture.finish();
    let judged = match stated {
        None | Some(Outcome::Fail | Outcome::Crash) if !failures.is_empty() => {
            let outcome = |failure: &Failure| {
                if failure.kind.is_error() { Outcome::Error } else { stated.unwrap_or(Outcome::Fail) }
            };
            failures.into_iter().map(|failure| (outcome(&failure), Some(failure))).collect()
        }
        None => {
            return Err(Error::input(format!(
                "{} shows no known failure, and that alone is not a pass",
                path.display()
            ))
            .hint("say how it ended: --outcome pass, or --outcome fail"));
        }
        Some(Outcome::Fail) => vec![signatures.of_failure(Ending::Exit(1), &log)],
        Some(Outcome::Crash) => vec![signatures.of_failure(Ending::Signal(0), &log)],
        Some(Outcome::Timeout) => vec![signatures.of_failure(Ending::Timeout, &log)],
        Some(Outcome::BuildFail) => vec![signatures.of_build(Ending::Exit(1), &log)],
        Some(Outcome::Error) => vec![signatures.of_error(&log)],
        Some(outcome) => vec![(outcome, None)],
    };
    Ok((judged, log))
}
