//! A test may use a target without saying so, and then fails in a partial build through no fault of its own. So
//! a failure there is not believed until the whole project is built, if the test's output speaks of a missing file
//! or its code names a file that was left out.

use std::cell::OnceCell;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::order::{Assignment, Order, Wanted};
use super::partial::{Goal, PartialBuilds, is_partial};
use crate::model::text::pattern;
use crate::model::{Attempt, Outcome, is_placeholder};
use crate::search::Demand;

/// The words in which programs say that a file is missing.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let unable = "cannot|can't|could not|couldn't|unable to|failed to";
    pattern(&format!(
        "(?i)no such file|not ?found|does(?: not|n't) exist|(?:{unable}) (?:open|find|load|read)"
    ))
});

/// Gives what an assignment's shared build has made.
pub type GoalOf<'g> = &'g dyn Fn(&Assignment) -> Option<Goal>;

/// An assignment whose build is partial.
struct Partial<'a> {
    assignment: &'a Assignment,
    /// Whether its code names a file that was left out. That is looked up at its first failure.
    names_unbuilt_file: OnceCell<bool>,
    /// The name of the test, once for each run that was held back.
    held_back: Vec<String>,
}

impl Partial<'_> {
    /// Whether an attempt may have failed only because the build left a file out.
    fn may_lack_a_file(&self, attempt: &Attempt, goal_of: GoalOf) -> bool {
        let look_up = || {
            let file = goal_of(self.assignment).and_then(|goal| goal.unbuilt_file_in_code());
            tracing::debug!(?file, "the unbuilt file that a failing test's code names");
            file.is_some()
        };
        COMPLAINT.is_match(attempt.log.as_deref().unwrap_or(""))
            || (attempt.outcome != Outcome::BuildFail
                && *self.names_unbuilt_file.get_or_init(look_up))
    }
}

/// The runs of one wave that were held back.
pub struct Absences<'a> {
    partials: Vec<Partial<'a>>,
}

impl<'a> Absences<'a> {
    /// Begins to watch those of the assignments whose build is partial.
    pub fn about(assignments: &'a [Assignment]) -> Self {
        let partial = |assignment| Partial {
            assignment,
            names_unbuilt_file: OnceCell::new(),
            held_back: Vec::new(),
        };
        let in_partial_builds = assignments.iter().filter(|it| is_partial(&it.tree(None)));
        Self {
            partials: in_partial_builds.map(partial).collect(),
        }
    }

    /// Whether an attempt must be made again in a whole build. If so, its test is noted for that.
    pub fn hold_back(&mut self, attempt: &Attempt, goal_of: GoalOf) -> bool {
        let has_gone_wrong = attempt.outcome.is_failure() || attempt.outcome == Outcome::Error;
        if !has_gone_wrong || is_placeholder(&attempt.test) {
            return false;
        }
        for partial in &mut self.partials {
            let configuration = partial.assignment.order.configuration.on_any_platform();
            if configuration == attempt.configuration.on_any_platform()
                && partial.may_lack_a_file(attempt, goal_of)
            {
                partial.held_back.push(attempt.test.clone());
                return true;
            }
        }
        false
    }

    /// The assignments that make up for what was held back. Their tests get whole builds from now on.
    pub fn into_assignments(self, builds: &mut PartialBuilds) -> Vec<Assignment> {
        let mut assignments = Vec::new();
        for partial in self.partials {
            let assignment = partial.assignment;
            let tests = partial.held_back;
            if tests.is_empty() {
                continue;
            }
            tracing::debug!(?tests, "not trusted: a partial build may lack a file");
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
