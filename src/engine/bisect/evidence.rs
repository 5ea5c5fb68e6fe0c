//! The attempts that count for a bisection, by test and by point.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex::Regex;

use super::field::Field;
use crate::engine::Lab;
use crate::model::{Attempt, Better, Bisection, Error, Failure, Kind, Mark, Outcome, Result};
use crate::search::{Point, Trial, Trials};
use crate::store::{Filter, Logs};

#[derive(Default)]
pub struct Dossier {
    pub trials: Trials,
    pub attempts: BTreeMap<Point, Vec<Attempt>>,
}

pub struct Evidence {
    pub by_test: HashMap<String, Dossier>,
    pattern: Option<Regex>,
    metric: Option<String>,
    kernel: Option<String>,
}

impl Evidence {
    /// What is stored and still applies. Errors are left out: they deserve another try.
    pub fn load(lab: &mut Lab, field: &Field, bisection: &Bisection) -> Result<Self> {
        let request = &bisection.request;
        let pattern = request
            .pattern
            .as_deref()
            .map(Regex::new)
            .transpose()
            .map_err(|error| Error::input(error.to_string()))?;
        let by_test = bisection.tests.iter().map(|test| (test.clone(), Dossier::default())).collect();
        let mut evidence =
            Self { by_test, pattern, metric: request.metric.clone(), kernel: request.kernel.clone() };
        // Behind a queue, the driver of the next node is not known, so no other run is comparable.
        let own_only = request.fresh || lab.queue().is_some();
        let machine = lab.machine().clone();
        for test in bisection.tests.iter().filter(|_| !request.manual) {
            let filter = Filter {
                test: Some(test.clone()),
                suite: Some(bisection.suite.clone()),
                owner: own_only.then(|| bisection.uid.clone()),
                ..Filter::default()
            };
            let mut bases = HashMap::new();
            for attempt in lab.store.attempts(&filter, Logs::Without)? {
                let Some(point) = field.point(&attempt.context) else { continue };
                let same_machine = lab.queue().is_some()
                    || (&attempt.context.driver, &attempt.context.firmware)
                        == (&machine.driver, &machine.firmware);
                let basis = *bases.entry((point.install, point.runtime)).or_insert_with(|| {
                    let config = field.config(point);
                    let is_here = config.install.as_ref().is_none_or(|name| {
                        lab.installs.named(name).is_some_and(|install| install.missing().is_none())
                    });
                    is_here.then(|| lab.stand(&config).ok()).flatten().map(|stand| lab.basis(&stand, test))
                });
                if same_machine
                    && basis.is_some()
                    && attempt.basis == basis
                    && !matches!(attempt.outcome, Outcome::Error | Outcome::Disabled)
                {
                    evidence.add(lab, field, attempt)?;
                }
            }
        }
        evidence.apply_marks(field, bisection);
        Ok(evidence)
    }

    pub fn add(&mut self, lab: &Lab, field: &Field, attempt: Attempt) -> Result<()> {
        let (Some(point), Some(dossier)) =
            (field.point(&attempt.context), self.by_test.get_mut(&attempt.test))
        else {
            return Ok(());
        };
        let matches = match self.pattern.as_ref().filter(|_| attempt.outcome.is_failure()) {
            None => true,
            Some(pattern) => {
                let log = lab.store.attempt(attempt.id)?.and_then(|stored| stored.log).unwrap_or_default();
                [log.as_str(), attempt.signature().unwrap_or("")]
                    .iter()
                    .any(|text| pattern.is_match(text) || text.lines().any(|line| pattern.is_match(line)))
            }
        };
        let measure = self.metric.as_ref().and_then(|name| attempt.measure(name, self.kernel.as_deref()));
        let value = measure
            .map(|measure| if measure.better == Better::Lower { measure.value } else { -measure.value });
        let trial = Trial {
            outcome: attempt.outcome,
            failure: attempt.failure.clone(),
            matches,
            built: attempt.was_built(),
            value,
            round: attempt.round.unwrap_or(attempt.id),
        };
        dossier.trials.entry(point).or_default().push(trial);
        dossier.attempts.entry(point).or_default().push(attempt);
        Ok(())
    }

    /// A mark replaces whatever was seen at its candidate. By hand, the ends are taken as given.
    fn apply_marks(&mut self, field: &Field, bisection: &Bisection) {
        let mut marks = Vec::new();
        if bisection.request.manual {
            let (old, new) = field.course.ends();
            let (good, bad) = if bisection.request.find_fix { (new, old) } else { (old, new) };
            marks.extend([(good, Mark::Good), (bad, Mark::Bad)]);
        }
        for marked in &bisection.marks {
            for route in field.course.routes() {
                let is_meant =
                    |&&point: &&Point| field.name(point, route.axis).as_ref() == Some(&marked.candidate);
                marks.extend(route.line.points.iter().find(is_meant).map(|&point| (point, marked.mark)));
            }
        }
        for (point, mark) in marks {
            let (outcome, failure) = match mark {
                Mark::Good => (Outcome::Pass, None),
                Mark::Bad => (Outcome::Fail, Some(Failure::new(Kind::WrongResult, "marked bad"))),
                Mark::Skip => (Outcome::Skip, None),
            };
            for dossier in self.by_test.values_mut() {
                dossier.trials.insert(
                    point,
                    vec![Trial {
                        outcome,
                        failure: failure.clone(),
                        matches: true,
                        built: mark != Mark::Skip,
                        value: None,
                        round: 0,
                    }],
                );
            }
        }
    }

    /// Every point at which anything was recorded.
    pub fn points(&self) -> BTreeSet<Point> {
        self.by_test.values().flat_map(|dossier| dossier.attempts.keys().copied()).collect()
    }
}

impl Dossier {
    pub fn at(&self, point: Point) -> &[Attempt] {
        self.attempts.get(&point).map_or(&[], Vec::as_slice)
    }

    /// The attempt at a point that says most: the first failure, else the last.
    pub fn representative(&self, point: Point) -> Option<&Attempt> {
        let attempts = self.at(point);
        attempts.iter().find(|attempt| attempt.outcome.is_failure()).or(attempts.last())
    }

    /// The mean seconds of a build and of a run. Neither is ever free.
    pub fn costs(&self) -> (f64, f64) {
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len().max(1) as f64;
        let run =
            mean(self.attempts.values().flatten().filter_map(|attempt| attempt.seconds).collect()) + 0.01;
        let builds = self
            .attempts
            .values()
            .filter_map(|attempts| attempts.last())
            .filter(|attempt| attempt.outcome != Outcome::BuildFail);
        (mean(builds.filter_map(|attempt| attempt.build_seconds).collect()).max(run) + 0.05, run)
    }
}
