//! Reads other tools' results into the database: all the files, or nothing.

mod context;
mod input;
mod raw;
mod records;
pub mod transfer;

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use camino::Utf8PathBuf;
use context::context;
use input::Input;
use jiff::Timestamp;
use raw::read_raw;
use records::each_record;
use serde::Serialize;

use crate::formats::{self, Record};
use crate::model::{
    Attempt, AxisValues, Configuration, Error, Failure, Outcome, Result, Run, digest,
};
use crate::project::{Home, Project};
use crate::signature::Signatures;
use crate::store::{Store, StoredContext, Writer};
use crate::workdir::Shelf;

/// What the user says of the files.
#[derive(Clone, Default, Serialize)]
pub struct Labels {
    pub suite: String,
    pub rocm: Option<String>,
    pub arch: Option<String>,
    pub commit: Option<String>,
    pub variant: Option<String>,
    pub axes: AxisValues,
    pub host: Option<String>,
    pub date: Option<Timestamp>,
    /// The whole file is this one test's output.
    pub test: Option<String>,
    pub outcome: Option<Outcome>,
}

#[derive(Default)]
pub struct Imported {
    pub file: Utf8PathBuf,
    pub format: &'static str,
    pub configuration: Option<Arc<Configuration>>,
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

/// A suite lends its signatures.
pub fn import(
    store: &Store,
    files: &[Utf8PathBuf],
    labels: &Labels,
    home: &Home,
    project: Option<&Project>,
) -> Result<Vec<Imported>> {
    let suite = project.map(|project| &project.suite);
    let signatures = &suite
        .map(|suite| Signatures::new(&suite.signatures))
        .unwrap_or_default();
    // A pipe may be slow, so it is read before the database is locked.
    let files: Vec<Input> = files
        .iter()
        .map(|file| Input::new(file, &home.work.shelf(Shelf::Scratch)))
        .collect::<Result<_>>()?;
    let import_one = |writer: &mut Writer, file: &Input| {
        let mut imported = Imported {
            file: file.name.clone(),
            ..Imported::default()
        };
        let mut input = file.open()?;
        if input.fill_buf().is_ok_and(transfer::is_export) {
            imported.format = "gpubisect export";
            transfer::merge(input, file.name.as_str(), writer, |writer, attempt| {
                imported.add(writer, attempt)
            })?;
        } else {
            read_results(writer, file, labels, signatures, &mut imported)?;
        }
        Ok(imported)
    };
    store.prepare_for_import()?;
    let imported =
        store.write(|writer| files.iter().map(|file| import_one(writer, file)).collect());
    imported.map_err(|error| error.detail("nothing was imported"))
}

fn read_results(
    writer: &mut Writer,
    file: &Input,
    labels: &Labels,
    signatures: &Signatures,
    imported: &mut Imported,
) -> Result<()> {
    let path = &file.name;
    let unknown = || {
        Error::input(format!("{} holds no test results in a known format", path))
            .hint("for one test's raw log, give --test NAME")
    };
    let (configuration, conditions) = context(file, labels).map_err(|error| {
        // Asking for flags is no help where the file is no result file at all.
        let read = file
            .open()
            .map(|input| formats::read(input, &mut |_| Err(String::new())));
        match read.unwrap_or(Ok(None)) {
            _ if labels.test.is_some() => error,
            Ok(None) => unknown(),
            Err(why) if !why.is_empty() && !why.contains("JSON") => Error::unreadable(path, why),
            _ => error,
        }
    })?;
    let content = blake3::Hasher::new()
        .update_reader(file.open()?)
        .map_err(|error| Error::unreadable(path, error))?
        .finalize();
    let time = labels.date.unwrap_or_else(Timestamp::now);
    let context = StoredContext::new(&configuration, &conditions).identity();
    let uid = digest(&(
        content.to_string(),
        &context,
        &labels.suite,
        labels.date,
        &labels.test,
        labels.outcome,
    ));
    let run = Arc::new(Run {
        uid,
        command: "import".into(),
        suite: labels.suite.clone(),
        started: time,
        owner: None,
        ends: Default::default(),
    });
    let configuration = Arc::new(configuration);
    let conditions = Arc::new(conditions);
    imported.configuration = Some(configuration.clone());
    let mut seq = 0;
    let mut attempt = |test: &str, (outcome, failure): (Outcome, Option<Failure>), log: String| {
        seq += 1;
        Attempt {
            seq,
            log: failure.is_some().then_some(log),
            failure,
            conditions: conditions.clone(),
            ..Attempt::new(run.clone(), test, configuration.clone(), outcome, time)
        }
    };
    if let Some(test) = &labels.test {
        imported.format = "raw log";
        let (judged, log) = read_raw(file, labels.outcome, signatures)?;
        return judged
            .into_iter()
            .try_for_each(|judged| imported.add(writer, attempt(test, judged, log.clone())));
    }
    let judge = |record: &Record| signatures.of_said(record.said, &record.log);
    let format = each_record(file.open()?, judge, |record, judged| {
        let seconds = record
            .seconds
            .filter(|seconds| (0.0..1e9).contains(seconds));
        imported.add(
            writer,
            Attempt {
                seconds,
                within: record.within,
                ..attempt(&record.test, judged, record.log)
            },
        )
    })?;
    imported.format = format
        .map_err(|why| Error::unreadable(path, why))?
        .ok_or_else(unknown)?;
    if imported.added.is_empty() && imported.known == 0 {
        return Err(Error::input(format!(
            "{} is a {} that names no test",
            path, imported.format
        ))
        .hint("run pytest with -v or -rA"));
    }
    Ok(())
}
