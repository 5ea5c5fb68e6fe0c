//! A test may use a target without saying so, and then fails in a partial build through no fault of its own. So
//! a failure there that speaks of a missing file is not believed until the whole project is built.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::order::{Assignment, Order, Wanted};
use super::partial::{PartialBuilds, is_partial};
use crate::model::text::pattern;
use crate::model::{Attempt, Outcome, is_placeholder};
use crate::search::Demand;

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let unable = "cannot|can't|could not|couldn't|unable to|failed to";
    pattern(&format!(
        "(?i)no such file|not ?found|does(?: not|n't) exist|(?:{unable}) (?:open|find|load|read)"
    ))
});

/// The runs of one wave that were held back.
pub struct Absences<'a> {
    /// Each assignment with a partial build, and the test of each of its runs that was held back.
    partial: Vec<(&'a Assignment, Vec<String>)>,
}

impl<'a> Absences<'a> {
    pub fn about(assignments: &'a [Assignment]) -> Self {
        let partial = assignments.iter().filter(|it| is_partial(&it.tree(None)));
        Self {
            partial: partial.map(|assignment| (assignment, Vec::new())).collect(),
        }
    }

    /// Whether an attempt must be made again in a whole build.
    pub fn hold_back(&mut self, attempt: &Attempt) -> bool {
        let has_gone_wrong = attempt.outcome.is_failure() || attempt.outcome == Outcome::Error;
        for (assignment, tests) in &mut self.partial {
            let configuration = assignment.order.configuration.on_any_platform();
            if has_gone_wrong
                && !is_placeholder(&attempt.test)
                && configuration == attempt.configuration.on_any_platform()
                && COMPLAINT.is_match(attempt.log.as_deref().unwrap_or(""))
            {
                tests.push(attempt.test.clone());
                return true;
            }
        }
        false
    }

    /// The assignments that make up for what was held back. Their tests get whole builds from now on.
    pub fn into_assignments(self, builds: &mut PartialBuilds) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        for (assignment, tests) in self.partial {
            if tests.is_empty() {
                continue;
            }
            tracing::debug!(?tests, "not trusted: a file was missed in a partial build");
            builds.needing_everything.extend(tests.clone());
            let runs = tests.into_iter().sorted().dedup_with_count();
            let order = Order {
                tests: Wanted::Named(runs.map(|(runs, test)| (test, runs as u32)).collect()),
                builds_for: Vec::new(),
                demand: assignment.order.demand.min(Demand::Clean),
                ..assignment.order.clone()
            };
            assignments.push(Assignment::new(assignment.prepared.clone(), order));
        }
        assignments
    }
}
