//! What one toolchain did with a reproducer, and the difference that a reproducer must keep.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::run::Timing;
use crate::formats::passes::dumped_pass;
use crate::model::text::pattern;
use crate::model::{Ending, Finding, Kernel, Kind, is_alike};
use crate::signature::Signatures;

/// Fewer characters than this tell no failure from another.
const FEWEST_TELLING: usize = 5;

/// The text files that a run left, by their paths from the folder that it ran in.
pub type Outputs = BTreeMap<String, String>;

/// How the compile went, or the run if there was one.
#[derive(Clone)]
pub struct Observation {
    pub was_built: bool,
    pub ending: Ending,
    pub log: String,
    pub seconds: f64,
    pub kernels: Vec<Kernel>,
    /// Empty unless the run keeps its output.
    pub outputs: Outputs,
}

/// One way in which a command fails.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failing {
    pub ending: Ending,
    pub signature: String,
    /// The parts of the signature that the command prints just so, and that a script can look for.
    pub words: Vec<String>,
    /// The pass in which the compiler says that it crashed.
    pub pass: Option<String>,
}

/// The line of a program's output that the test objects to. It has at least one of its two forms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrongLine {
    /// From the folder that the program runs in.
    pub file: String,
    /// As it is under the good toolchain. `None` if it is missing there.
    pub right: Option<String>,
    /// As it is under the bad one. `None` if it is missing there, or is another in each run.
    pub wrong: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Symptom {
    BuildFailure(Failing),
    RunFailure(Failing),
    /// The program succeeds under both toolchains, and the test judges its output.
    Output(WrongLine),
    /// Some kernel's cost in this resource is above a limit, which lies halfway between the two toolchains'.
    Resource {
        name: String,
        limit: i64,
    },
    /// The cost of a run is above a limit, which lies halfway between the two toolchains' on this machine.
    Slowdown {
        timing: Timing,
        limit: f64,
    },
}

impl Observation {
    pub fn succeeded(&self) -> bool {
        self.was_built && self.ending == Ending::Exit(0)
    }

    pub fn has_line(&self, file: &str, wanted: &str) -> bool {
        self.outputs
            .get(file)
            .is_some_and(|text| text.split('\n').any(|line| line == wanted))
    }

    pub fn signature(&self) -> Option<String> {
        let signatures = Signatures::default();
        let (_, failure) = if self.was_built {
            signatures.of_command(self.ending, &self.log)
        } else {
            signatures.of_build(self.ending, &self.log)
        };
        failure.map(|failure| failure.signature)
    }

    pub fn cost(&self, timing: &Timing) -> Option<f64> {
        timing.cost(&self.log, self.seconds)
    }

    /// The kernel that is worst off in a resource.
    pub fn worst_kernel(&self, resource: &str) -> Option<&Kernel> {
        self.kernels
            .iter()
            .max_by_key(|kernel| kernel.cost(resource))
    }

    fn worst_cost(&self, resource: &str) -> Option<i64> {
        self.worst_kernel(resource)?.cost(resource)
    }
}

/// The runs of a signature's words that a log has just so. A word with a digit is left out, since it may differ on
/// another machine.
fn telling_words(signature: &str, log: &str) -> Vec<String> {
    let mut runs = vec![String::new()];
    for word in signature.split(' ') {
        let last = runs.pop().unwrap_or_default();
        let longer = format!("{last} {word}").trim_start().to_string();
        if word.contains(char::is_numeric) || !log.contains(word) {
            runs.extend([last, String::new()]);
        } else if log.contains(&longer) {
            runs.push(longer);
        } else {
            runs.extend([last, word.to_string()]);
        }
    }
    runs.retain(|run| run.len() >= FEWEST_TELLING);
    runs
}

impl Failing {
    pub fn of(seen: &Observation) -> Option<Self> {
        let signature = seen.signature()?;
        Some(Self {
            ending: seen.ending,
            words: telling_words(&signature, &seen.log),
            pass: dumped_pass(&seen.log).map(|pass| pass.name),
            signature,
        })
    }

    fn is_told_in(&self, seen: &Observation) -> bool {
        self.words.iter().all(|words| seen.log.contains(words))
            && (self.pass.is_none() || dumped_pass(&seen.log).map(|pass| pass.name) == self.pass)
            && seen
                .signature()
                .is_some_and(|signature| is_alike(&signature, &self.signature))
    }
}

impl Symptom {
    /// The difference between two observations, if it is of the finding's sort and lies in how they ended
    /// or in their kernels.
    pub fn between(good: &Observation, bad: &Observation, finding: &Finding) -> Option<Self> {
        let symptom = if let Some(metric) = &finding.metric {
            let sum = good
                .worst_cost(&metric.name)?
                .saturating_add(bad.worst_cost(&metric.name)?);
            Self::Resource {
                name: metric.name.clone(),
                limit: sum.div_euclid(2),
            }
        } else if finding.kind.is_some_and(Kind::is_of_build) {
            let failing = Failing::of(bad)?;
            // A reproducer's files have other names than the project's.
            let file = pattern(r"[\w./+-]+\.[A-Za-z]{1,4}\b");
            let [ours, found] = [&failing.signature, finding.signature.as_ref()?]
                .map(|text| file.replace_all(text, ""));
            if !is_alike(&ours, &found) {
                return None;
            }
            Self::BuildFailure(failing)
        } else {
            Self::RunFailure(Failing::of(bad)?)
        };
        (symptom.shows_in(bad) && symptom.is_absent_from(good)).then_some(symptom)
    }

    /// The slowdown from one run to another, if it is in proportion at least half the finding's.
    pub fn slowdown(
        good: &Observation,
        bad: &Observation,
        timing: &Timing,
        finding: &Finding,
    ) -> Option<Self> {
        let share = |from: f64, to: f64| (to - from) / from.abs().max(to.abs());
        let metric = finding.metric.as_ref()?;
        let good_cost = good.cost(timing)?;
        let bad_cost = bad.cost(timing)?;
        let is_large = share(good_cost, bad_cost) >= share(metric.before, metric.after).abs() / 2.0;
        (good.succeeded() && bad.succeeded() && is_large).then(|| Self::Slowdown {
            timing: timing.clone(),
            limit: good_cost.midpoint(bad_cost),
        })
    }

    pub fn shows_in(&self, seen: &Observation) -> bool {
        match self {
            Self::BuildFailure(failing) => !seen.was_built && failing.is_told_in(seen),
            Self::RunFailure(failing) => {
                seen.was_built && seen.ending == failing.ending && failing.is_told_in(seen)
            }
            Self::Output(WrongLine { file, right, wrong }) => {
                seen.succeeded()
                    && wrong.as_ref().is_none_or(|line| seen.has_line(file, line))
                    && right.as_ref().is_none_or(|line| !seen.has_line(file, line))
            }
            Self::Resource { name, limit } => {
                seen.succeeded() && seen.worst_cost(name) > Some(*limit)
            }
            Self::Slowdown { timing, limit } => {
                seen.succeeded() && seen.cost(timing) > Some(*limit)
            }
        }
    }

    /// Whether all went well, which is more than not showing the symptom.
    pub fn is_absent_from(&self, seen: &Observation) -> bool {
        let is_right = match self {
            Self::Output(WrongLine { file, right, wrong }) => {
                right.as_ref().is_none_or(|line| seen.has_line(file, line))
                    && wrong.as_ref().is_none_or(|line| !seen.has_line(file, line))
            }
            Self::Resource { name, limit } => {
                seen.worst_cost(name).is_some_and(|cost| cost <= *limit)
            }
            Self::Slowdown { timing, limit } => {
                seen.cost(timing).is_some_and(|cost| cost <= *limit)
            }
            Self::BuildFailure(_) | Self::RunFailure(_) => true,
        };
        seen.succeeded() && is_right
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_looks_for_the_steady_parts_of_a_signature() {
        let log = "k.ll:3:1: in function grow (ptr addrspace(1)): illegal copy at 0x7f\n";
        let signature = "in function grow (ptr addrspace(1)): illegal copy at <address>";
        assert_eq!(
            telling_words(signature, log),
            ["in function grow (ptr", "illegal copy at"]
        );
    }
}
