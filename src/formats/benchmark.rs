//! Google Benchmark's JSON. Each repetition of a benchmark is a record, with its times as metrics.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, Read};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::record::{FAILED, LARGEST_ELEMENT, Record, Sink};
use crate::model::text::pattern;
use crate::model::{Better, Capture, Measure, Said};

/// A string, or a number that Google Benchmark writes and JSON lacks.
static NOT_FINITE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"("(?:[^"\\]|\\.)*")|-?(?:NaN|Infinity)"#));

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    /// The name without that of a statistic.
    run_name: Option<String>,
    /// The statistic over the repetitions that this entry gives, such as `median`.
    aggregate_name: Option<String>,
    error_occurred: bool,
    error_message: String,
    skipped: bool,
    real_time: Option<f64>,
    cpu_time: Option<f64>,
    time_unit: String,
    #[serde(flatten)]
    counters: BTreeMap<String, Value>,
}

impl Entry {
    fn test(&self) -> &str {
        self.run_name.as_ref().unwrap_or(&self.name)
    }

    /// The times in seconds, and the rates. Nothing says whether more of another counter is better.
    fn measures(&self) -> BTreeMap<String, Measure> {
        let per_second = match self.time_unit.as_str() {
            "s" => 1.0,
            "ms" => 1e3,
            "us" => 1e6,
            _ => 1e9,
        };
        let mut measures = BTreeMap::new();
        for (name, time) in [("real_time", self.real_time), ("cpu_time", self.cpu_time)] {
            if let Some(time) = time {
                measures.insert(
                    name.into(),
                    Measure {
                        value: time / per_second,
                        better: Better::Lower,
                    },
                );
            }
        }
        for (name, counter) in &self.counters {
            if name.ends_with("_per_second")
                && let Some(value) = counter.as_f64()
            {
                measures.insert(
                    name.clone(),
                    Measure {
                        value,
                        better: Better::Higher,
                    },
                );
            }
        }
        measures
    }

    fn record(&self) -> Result<Record, String> {
        let mut log = Capture::default();
        let mut measures = BTreeMap::new();
        let said = if self.error_occurred {
            log.push_line(&self.error_message);
            FAILED
        } else if self.skipped {
            Said::Skip
        } else if self.real_time.is_some() {
            measures = self.measures();
            Said::Pass
        } else {
            return Err("its benchmarks have no real_time, so it is not Google Benchmark's".into());
        };
        Ok(Record {
            measures,
            ..Record::new(self.test(), said, None, log)
        })
    }
}

pub fn read(input: impl BufRead, sink: Sink) -> Result<(), String> {
    let mut text = String::new();
    let length = input.take(LARGEST_ELEMENT).read_to_string(&mut text);
    if length.map_err(|error| error.to_string())? as u64 == LARGEST_ELEMENT {
        return Err(format!(
            "it is larger than {} MiB; write fewer benchmarks to each file",
            LARGEST_ELEMENT >> 20
        ));
    }
    let kept = |found: &Captures| {
        found
            .get(1)
            .map_or("null", |string| string.as_str())
            .to_string()
    };
    let text = NOT_FINITE.replace_all(&text, kept);
    let report = Report::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|error| format!("as Google Benchmark's JSON: {error}"))?;
    let mut has_repetitions = HashSet::new();
    for entry in &report.benchmarks {
        match entry.aggregate_name.as_deref() {
            None => {
                has_repetitions.insert(entry.test());
            }
            // With --benchmark_report_aggregates_only, the median is all that there is.
            Some("median") if !has_repetitions.contains(entry.test()) => {}
            Some(_) => continue,
        }
        sink(entry.record()?)?;
    }
    Ok(())
}
