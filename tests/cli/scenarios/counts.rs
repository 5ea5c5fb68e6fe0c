//! Adds up how the scenarios ended, and what testing their answers cost.

use std::collections::BTreeMap;
use std::fmt;

use super::truth::Score;

/// How one scenario ended.
pub struct Played {
    /// The score of each stage that the scenario has a truth for, by the stage's name.
    pub stages: BTreeMap<&'static str, Score>,
    /// What was planted and what was answered, for a person who looks into it.
    pub story: String,
    pub cost: Option<Cost>,
}

/// The builds that a hunt made, less those of the same hunt with `--trust-stored`.
pub struct Cost {
    pub kind_of_history: String,
    pub added_builds: i64,
}

impl Played {
    pub fn crashed() -> Self {
        Self {
            stages: BTreeMap::from([("crash", Score::Wrong)]),
            story: String::new(),
            cost: None,
        }
    }

    /// A scenario is as good as its worst stage.
    pub fn score(&self) -> Score {
        *self.stages.values().max().unwrap()
    }
}

#[derive(Default)]
pub struct Counts {
    by_scenario: BTreeMap<Score, usize>,
    by_stage: BTreeMap<&'static str, BTreeMap<Score, usize>>,
    added_builds: BTreeMap<String, Vec<i64>>,
}

impl Counts {
    pub fn add(&mut self, played: &Played) {
        *self.by_scenario.entry(played.score()).or_default() += 1;
        for (&stage, &score) in &played.stages {
            let scores = self.by_stage.entry(stage).or_default();
            *scores.entry(score).or_default() += 1;
        }
        if let Some(cost) = &played.cost {
            let costs = self.added_builds.entry(cost.kind_of_history.clone());
            costs.or_default().push(cost.added_builds);
        }
    }

    pub fn scenarios(&self) -> usize {
        self.by_scenario.values().sum()
    }

    pub fn scored(&self, score: Score) -> usize {
        self.by_scenario.get(&score).copied().unwrap_or(0)
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "{} scenarios: {:?}",
            self.scenarios(),
            self.by_scenario
        )?;
        for (stage, scores) in &self.by_stage {
            writeln!(out, "  {stage}: {scores:?}")?;
        }
        for (kind, costs) in &self.added_builds {
            let hunts = costs.len();
            let mean = costs.iter().sum::<i64>() as f64 / hunts as f64;
            writeln!(out, "  {kind}: {mean:.1} added builds, in {hunts} hunts")?;
        }
        Ok(())
    }
}
