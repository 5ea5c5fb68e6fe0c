//! Turns a worker's reports into cached steps and stored attempts.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::build::{Sort, mishap};
use super::variables::is_recorded;
use super::{Config, Lab, Stand};
use crate::engine::Event;
use crate::engine::cache::{REMOVED_IN_USE, Step};
use crate::exec::{Done, Report, Status};
use crate::formats::{frameworks, vet};
use crate::model::text::duration;
use crate::model::{
    Action, Attempt, Context, Error, Failure, Kernel, Kind, Measure, MetricRule, Outcome, Result, Run, Said,
    Test,
};
use crate::os::files::tidy;
use crate::signature::{Judged, without_gpu};

/// All that is needed to record a task's result. It travels with the job.
#[derive(Clone, Serialize, Deserialize)]
pub enum Ticket {
    Step { config: Config, record: Utf8PathBuf, label: String, sort: Sort },
    Trial(Box<Trial>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub config: Config,
    pub test: Test,
    pub basis: i64,
    pub build_seconds: Option<f64>,
    pub kernels: Option<Arc<Vec<Kernel>>>,
    pub checkout: Utf8PathBuf,
}

fn unfinished(report: &Report) -> Judged {
    let last = report.log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it gave no result");
    let kind =
        if report.status == Status::Sick || report.origin.is_some() { Kind::Machine } else { Kind::Setup };
    (Outcome::Error, Some(Failure::new(kind, last)))
}

/// The last value that each of a test's patterns finds.
fn measures(test: &Test, log: &str) -> BTreeMap<String, Measure> {
    let measure = |(name, rule): (&String, &MetricRule)| {
        let found = Regex::new(&format!("(?m){}", rule.pattern)).ok()?.captures_iter(log).last()?;
        let value = found
            .get(1)
            .or(found.get(0))?
            .as_str()
            .trim()
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())?;
        Some((name.clone(), Measure { value, better: rule.better }))
    };
    test.recipe.metrics.iter().filter_map(measure).collect()
}

impl Lab<'_> {
    pub(super) fn receive(&mut self, batch: Vec<Done<Ticket>>) -> Result<()> {
        let mut attempts = Vec::new();
        for Done { purpose, report } in batch {
            match purpose {
                Ticket::Step { config, record, label, sort } => {
                    self.close_step(config, record, label, *sort, report)
                }
                Ticket::Trial(trial) => attempts.push(self.attempt_from(trial, report)?),
            }
        }
        self.record(attempts)
    }

    fn close_step(
        &mut self,
        config: &Config,
        record: &Utf8Path,
        label: &str,
        sort: Sort,
        mut report: Report,
    ) {
        self.secrets.hide(&mut report.log);
        let (outcome, failure) = match report.status {
            Status::Ended(_) if sort == Sort::Listing && !report.succeeded() => {
                self.signatures.of_error(&report.log)
            }
            Status::Ended(ending) => self.signatures.of_build(ending, &report.log),
            _ => unfinished(&report),
        };
        if sort != Sort::Listing {
            self.builds += u32::from(self.built_in.insert(config.clone()) || sort == Sort::Shared);
            let verb = if outcome == Outcome::Built { "built" } else { "could not build" };
            (self.events)(Event::Step(format!("{verb} {label} in {}", duration(report.seconds))));
        }
        let step = Step { outcome, failure, log: report.log, seconds: report.seconds };
        if outcome == Outcome::Error {
            self.mishaps.insert(record.into(), step);
        } else if let Err(error) = step.write(record) {
            self.mishaps.insert(
                record.into(),
                mishap(&Error::unfit(format!("cannot write in the build cache: {error}"))),
            );
        }
    }

    /// Leaves in the report only the test's own log, without secrets.
    fn judge(&self, action: &Action, report: &mut Report) -> Judged {
        let mut said = None;
        if let (Status::Ended(ending), Action::Case(collection, case)) = (report.status, action) {
            let (word, own) = frameworks::judge(collection.framework, case, ending, &report.log);
            (said, report.log) = (Some(word), own);
        } else if matches!(action, Action::Unframed(_)) && report.succeeded() {
            said = Some(vet(Said::Pass, &report.log));
        }
        self.secrets.hide(&mut report.log);
        match (said, report.status) {
            (Some(said), _) => self.signatures.of_said(said, &report.log),
            (None, Status::Ended(ending)) => self.signatures.of_command(ending, &report.log),
            (None, Status::NoGpu) => (Outcome::Built, None),
            (None, _) => unfinished(report),
        }
    }

    /// One trace speaks for every run of a test in a build, except behind a queue, where the
    /// next run may be on another node.
    fn share_trace(&mut self, trial: &Trial, report: &mut Report) {
        let key = (trial.config.clone(), trial.test.name.clone());
        if let Some(libraries) = self.traced.get(&key) {
            report.libraries = libraries.clone();
        } else if self.slurm.is_none() && report.shows_libraries() {
            self.traced.insert(key, report.libraries.clone());
        }
    }

    fn attempt_from(&mut self, trial: &Trial, mut report: Report) -> Result<Attempt> {
        let stand = self.stand(&trial.config)?;
        self.share_trace(trial, &mut report);
        let judged = self.judge(&trial.test.recipe.action, &mut report);
        let lacked_gpu = report.device.is_none() && !report.libraries.is_empty();
        let (mut outcome, mut failure) = if lacked_gpu { without_gpu(judged, &report.log) } else { judged };
        let is_gone = || outcome.is_failure() && !trial.checkout.exists();
        let removed = || is_gone().then(|| REMOVED_IN_USE.to_string());
        if let Some(why) = self.foreign_library(&stand, trial, &report).or_else(removed) {
            report.log += &format!("\n{why}\n");
            (outcome, failure) = (Outcome::Error, Some(Failure::new(Kind::Setup, why)));
        }
        let ran = matches!(report.status, Status::Ended(_));
        self.runs += u32::from(ran);
        let mut context = Context {
            host: Some(report.machine.host).filter(|host| !host.is_empty()),
            driver: report.machine.driver,
            firmware: report.machine.firmware,
            device: report.device.map(|device| device.to_string()),
            libraries: report
                .libraries
                .iter()
                .map(|path| path.replace(trial.checkout.as_str(), "$GPUBISECT_SOURCE"))
                .collect(),
            ..stand.context.clone()
        };
        context.environment.extend(
            trial
                .test
                .recipe
                .env
                .clone()
                .into_iter()
                .filter(|(name, _)| is_recorded(name))
                .chain(report.visible),
        );
        let measures = if ran { measures(&trial.test, &report.log) } else { BTreeMap::new() };
        let mut attempt =
            self.attempt_at(trial, context, Step { outcome, failure, log: report.log, seconds: 0.0 });

        (attempt.time, attempt.seconds, attempt.max_rss) =
            (report.started, ran.then_some(report.seconds), report.max_rss);
        attempt.measures = measures;
        if let Some((job, line)) = report.origin {
            // Known by its place in the job, so that reading a result file twice records it once.
            attempt.run = Arc::new(Run { uid: job, ..Run::clone(&self.run) });
            (attempt.seq, attempt.round) = (line, Some(self.round));
        }
        Ok(attempt)
    }

    /// Names a HIP or HSA library that a test loaded from outside the install under test.
    fn foreign_library(&self, stand: &Stand, trial: &Trial, report: &Report) -> Option<String> {
        let runner = stand.runner.as_ref()?;
        let workplace = trial.checkout.join(&self.source.below);
        let is_allowed = |library: &str| {
            let path = tidy(&workplace.join(library));
            let forms = [
                Some(path.as_path()),
                path.strip_prefix(&workplace).ok(),
                path.file_name().map(Utf8Path::new),
            ];
            let allows = |rule: &String| {
                forms
                    .iter()
                    .flatten()
                    .any(|form| form.starts_with(rule) || WildMatch::new(rule).matches(form.as_str()))
            };
            self.project.suite.allow_libraries.iter().any(allows)
        };
        let library =
            report.libraries.iter().find(|library| !runner.owns(library) && !is_allowed(library))?;
        let name = trial.config.runtime.as_ref().or(trial.config.install.as_ref())?;
        Some(format!("loaded {library}, which is outside ROCm {name} in {}", runner.files))
    }

    pub(super) fn attempt_of(&mut self, test: &str, mut context: Context, step: Step) -> Attempt {
        if self.slurm.is_none() {
            (context.driver, context.firmware) =
                (self.machine().driver.clone(), self.machine().firmware.clone());
        }
        self.sequence += 1;
        let is_dull = self.options.drop_passing_logs && step.failure.is_none();
        Attempt {
            seq: self.sequence,
            failure: step.failure,
            round: self.slurm.as_ref().map(|_| self.round),
            log: (!is_dull).then_some(step.log),
            ..Attempt::new(self.run.clone(), test, Arc::new(context), step.outcome, Timestamp::now())
        }
    }

    pub(super) fn attempt_at(&mut self, trial: &Trial, context: Context, step: Step) -> Attempt {
        let attempt = self.attempt_of(&trial.test.name, context, step);
        Attempt {
            basis: Some(trial.basis),
            build_seconds: trial.build_seconds,
            kernels: trial.kernels.clone(),
            ..attempt
        }
    }

    /// Nothing is reported before it is stored.
    pub(super) fn record(&mut self, mut attempts: Vec<Attempt>) -> Result<()> {
        if attempts.is_empty() {
            return Ok(());
        }
        self.store
            .write(|writer| attempts.iter_mut().try_for_each(|attempt| writer.add(attempt).map(drop)))?;
        for mut attempt in attempts {
            (self.events)(Event::Recorded(&attempt));
            attempt.log = None;
            self.recorded.push(attempt);
        }
        Ok(())
    }
}
