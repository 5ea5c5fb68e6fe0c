//! Imports a file of another tool's results, or one test's raw log.

use std::sync::Arc;

use jiff::Timestamp;

use super::context::{Labels, context};
use super::imported::Imported;
use super::input::Input;
use super::raw::read_raw;
use super::records::each_record;
use crate::formats::{self, Record};
use crate::model::{Attempt, Conditions, Configuration, Error, Result, Run, digest};
use crate::signature::{Judged, Signatures};
use crate::store::{StoredContext, Writer};

/// A longer time than this many seconds is a fault in the file, and is dropped.
const LONGEST_TEST: f64 = 1e9;

/// Makes the attempts of one file, which share their run and their configuration.
struct Attempts {
    run: Arc<Run>,
    configuration: Arc<Configuration>,
    conditions: Arc<Conditions>,
    made: i64,
}

impl Attempts {
    fn of(file: &Input, labels: &Labels) -> Result<Self> {
        let (configuration, conditions) =
            context(file, labels).map_err(|error| most_useful_error(file, labels, error))?;
        let content = blake3::Hasher::new()
            .update_reader(file.bytes()?)
            .map_err(|error| Error::unreadable(&file.name, error))?
            .finalize();
        // The same file with the same labels is the same run, so importing it again adds nothing.
        let uid = digest(&(
            content.to_string(),
            StoredContext::new(&configuration, &conditions).identity(),
            &labels.suite,
            labels.date,
            &labels.test,
            labels.outcome,
        ));
        let run = Run {
            uid,
            command: "import".into(),
            suite: labels.suite.clone(),
            started: labels.date.unwrap_or_else(Timestamp::now),
            owner: None,
            ends: Default::default(),
        };
        Ok(Self {
            run: Arc::new(run),
            configuration: Arc::new(configuration),
            conditions: Arc::new(conditions),
            made: 0,
        })
    }

    /// The next attempt. Only a failure keeps its log.
    fn next(&mut self, test: &str, (outcome, failure): Judged, log: String) -> Attempt {
        self.made += 1;
        let configuration = self.configuration.clone();
        Attempt {
            seq: self.made,
            log: failure.is_some().then_some(log),
            failure,
            conditions: self.conditions.clone(),
            ..Attempt::new(
                self.run.clone(),
                test,
                configuration,
                outcome,
                self.run.started,
            )
        }
    }
}

fn unknown_format(file: &Input) -> Error {
    Error::input(format!(
        "{} holds no test results in a known format",
        file.name
    ))
    .hint("for one test's raw log, give --test NAME")
}

/// `lacks_labels` asks for `--rocm` or `--arch`. That is no help where the file holds no results at all,
/// so the file is read as far as its first record, and its own fault is reported if it has one.
fn most_useful_error(file: &Input, labels: &Labels, lacks_labels: Error) -> Error {
    if labels.test.is_some() {
        return lacks_labels;
    }
    let mut has_record = false;
    let mut stop_at_first = |_| {
        has_record = true;
        Err(String::new())
    };
    match file
        .open()
        .map(|input| formats::read(input, &mut stop_at_first))
    {
        Err(unreadable) => unreadable,
        Ok(Ok(None)) => unknown_format(file),
        Ok(Err(why)) if !has_record => Error::unreadable(&file.name, why),
        Ok(_) => lacks_labels,
    }
}

pub fn read_results(
    writer: &mut Writer,
    file: &Input,
    labels: &Labels,
    signatures: &Signatures,
    imported: &mut Imported,
) -> Result<()> {
    let mut attempts = Attempts::of(file, labels)?;
    imported.configuration = Some(attempts.configuration.clone());
    if let Some(test) = &labels.test {
        imported.reading.format = "raw log".into();
        let (judgements, log) = read_raw(file, labels.outcome, signatures)?;
        for judged in judgements {
            imported.add(writer, attempts.next(test, judged, log.clone()))?;
        }
        return Ok(());
    }
    let judge = |record: &Record| signatures.of_said(record.said, &record.log);
    let reading = each_record(file.open()?, judge, |record, judged| {
        let is_sane = |seconds: &f64| (0.0..LONGEST_TEST).contains(seconds);
        let attempt = Attempt {
            seconds: record.seconds.filter(is_sane),
            within: record.within,
            measures: record.measures,
            ..attempts.next(&record.test, judged, record.log)
        };
        imported.add(writer, attempt)
    })?;
    let reading = reading.map_err(|why| Error::unreadable(&file.name, why))?;
    imported.reading = reading.ok_or_else(|| unknown_format(file))?;
    if attempts.made == 0 {
        let format = &imported.reading.format;
        let error = Error::input(format!("{} ({format}) names no test", file.name));
        return Err(match format.as_str() {
            "pytest console" => error.hint("run pytest with -v or -rA"),
            _ => error.hint("import a report of a run that names its tests, such as JUnit"),
        });
    }
    Ok(())
}
