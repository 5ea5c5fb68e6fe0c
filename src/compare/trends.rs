//! One metric of one test, over releases and time.

use super::cell::{circumstances, group_by};
use super::place::Target;
use super::recency::along_the_branch;
use crate::model::stats::median;
use crate::model::{Attempt, Measure};

/// The attempts of one target, grouped into the samples that each give one point of a trend.
pub struct Samples<'a> {
    pub target: String,
    /// One for each run in each configuration. Releases come in order, and within one, time.
    samples: Vec<Vec<&'a Attempt>>,
}

/// A metric's median in one sample.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    /// The sample's first attempt.
    pub attempt: &'a Attempt,
    pub measure: Measure,
}

pub struct Trend<'a> {
    pub target: String,
    pub points: Vec<Point<'a>>,
}

impl<'a> Samples<'a> {
    /// The samples of each target among one test's attempts.
    pub fn by_target(attempts: impl Iterator<Item = &'a Attempt>) -> Vec<Self> {
        let unmixed = attempts.filter(|attempt| !attempt.configuration.is_mixed());
        let mut all = Vec::new();
        for (target, attempts) in group_by(unmixed, |attempt| Target::of(&attempt.configuration)) {
            let mut samples = Vec::new();
            let by_release = group_by(attempts, |attempt| &attempt.configuration.toolchain);
            for of_release in by_release.values() {
                let by_run = group_by(along_the_branch(of_release), |attempt| {
                    (attempt.run.started, circumstances(attempt))
                });
                samples.extend(by_run.into_values());
            }
            all.push(Self {
                target: target.to_string(),
                samples,
            });
        }
        all
    }

    /// A point for each sample that has a value of the metric. `kernels` narrows a resource to a glob.
    pub fn trend(&self, metric: &str, kernels: Option<&str>) -> Trend<'a> {
        let point = |sample: &Vec<&'a Attempt>| {
            let measures: Vec<Measure> = sample
                .iter()
                .filter_map(|attempt| attempt.measure(metric, kernels))
                .collect();
            let better = measures.first()?.better;
            let values: Vec<f64> = measures.iter().map(|measure| measure.value).collect();
            Some(Point {
                attempt: sample[0],
                measure: Measure {
                    value: median(&values),
                    better,
                },
            })
        };
        Trend {
            target: self.target.clone(),
            points: self.samples.iter().filter_map(point).collect(),
        }
    }
}

/// One metric's trend in each target that has a value of it.
pub fn trends<'a>(attempts: &'a [Attempt], metric: &str, kernels: Option<&str>) -> Vec<Trend<'a>> {
    let measured = attempts
        .iter()
        .filter(|attempt| attempt.measure(metric, kernels).is_some());
    Samples::by_target(measured)
        .iter()
        .map(|samples| samples.trend(metric, kernels))
        .collect()
}
