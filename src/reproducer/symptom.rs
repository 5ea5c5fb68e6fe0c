//! What one toolchain did with a reproducer, and the difference that a reproducer must keep.

use serde::{Deserialize, Serialize};

use crate::model::{Ending, Finding, Kernel, Kind, is_alike};
use crate::signature::Signatures;

/// How the compile went, or the run if there was one.
pub struct Observation {
    pub was_built: bool,
    pub ending: Ending,
    pub log: String,
    pub seconds: f64,
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Symptom {
    /// The compile fails with this signature.
    BuildFailure(String),
    /// The program ends in this way, with this signature.
    RunFailure { ending: Ending, signature: String },
    /// The program succeeds under both toolchains, and prints this line only under the bad one.
    Line(String),
    /// Some kernel's cost in this resource is above a limit, which lies halfway between the two toolchains'.
    Resource { name: String, limit: i64 },
}

impl Observation {
    fn succeeded(&self) -> bool {
        self.was_built && self.ending == Ending::Exit(0)
    }

    fn has_line(&self, wanted: &str) -> bool {
        self.log.lines().any(|line| line == wanted)
    }

    fn run_signature(&self) -> Option<String> {
        let (_, failure) = Signatures::default().of_command(self.ending, &self.log);
        failure.map(|failure| failure.signature)
    }

    fn worst_cost(&self, resource: &str) -> i64 {
        self.kernels
            .iter()
            .filter_map(|kernel| kernel.cost(resource))
            .max()
            .unwrap_or(i64::MIN)
    }
}

impl Symptom {
    /// The difference between two observations, if it is of the finding's sort.
    pub fn between(good: &Observation, bad: &Observation, finding: &Finding) -> Option<Self> {
        let symptom = if let Some(metric) = &finding.metric {
            let good_cost = good.worst_cost(&metric.name);
            let bad_cost = bad.worst_cost(&metric.name);
            Self::Resource {
                name: metric.name.clone(),
                limit: good_cost.saturating_add(bad_cost).div_euclid(2),
            }
        } else if finding.kind.is_some_and(Kind::is_of_build) {
            Self::BuildFailure(finding.signature.clone()?)
        } else if bad.succeeded() {
            Self::Line(
                bad.log
                    .lines()
                    .find(|line| !good.has_line(line))?
                    .to_string(),
            )
        } else {
            Self::RunFailure {
                ending: bad.ending,
                signature: bad.run_signature()?,
            }
        };
        (symptom.shows_in(bad) && symptom.is_absent_from(good)).then_some(symptom)
    }

    pub fn shows_in(&self, seen: &Observation) -> bool {
        match self {
            Self::BuildFailure(signature) => {
                let (_, failure) = Signatures::default().of_build(seen.ending, &seen.log);
                failure.is_some_and(|failure| is_alike(&failure.signature, signature))
            }
            Self::RunFailure { ending, signature } => {
                let is_same_ending = seen.was_built && seen.ending == *ending;
                is_same_ending
                    && seen
                        .run_signature()
                        .is_some_and(|shown| is_alike(&shown, signature))
            }
            Self::Line(line) => seen.succeeded() && seen.has_line(line),
            Self::Resource { name, limit } => seen.succeeded() && seen.worst_cost(name) > *limit,
        }
    }

    /// Whether all went well, which is more than not showing the symptom.
    pub fn is_absent_from(&self, seen: &Observation) -> bool {
        seen.succeeded() && !self.shows_in(seen)
    }
}
