//! Turns the shared builds of a suite with `cmake` into commands, and shares the machine among them.

use itertools::Itertools;

use super::partial::{Goal, PartialBuilds, make_whole};
use super::prepared::Prepared;
use super::steps::Work;
use crate::cmake::{CoreShare, build_command};
use crate::model::Result;
use crate::os::cores;
use crate::os::job_server::JobServer;
use crate::suite::Cmake;
use crate::workdir::remove;
use crate::workspace::Workspace;

/// A step that a tree still lacks.
pub struct Due<'p> {
    pub prepared: &'p Prepared,
    pub work: Work,
}

/// Builds that run side by side.
pub struct Batch {
    pub works: Vec<Work>,
    /// They take their cores from this, for as long as it is held.
    _job_server: Option<JobServer>,
}

/// The cores that builds may use. CMake's own variable for that is obeyed.
fn cores_for_builds() -> usize {
    let asked = std::env::var("CMAKE_BUILD_PARALLEL_LEVEL").ok();
    asked.and_then(|text| text.parse().ok()).unwrap_or(cores())
}

pub struct CmakeBuilds<'b, 'a> {
    pub workspace: &'b Workspace<'a>,
    pub cmake: &'b Cmake,
}

impl CmakeBuilds<'_, '_> {
    /// Gives each due build the command for its goal. With `may_go_ahead`, the batch is only the first of them if
    /// the others gain by waiting.
    pub fn batch(
        &self,
        partial: &PartialBuilds,
        mut due: Vec<Due>,
        may_go_ahead: bool,
    ) -> Result<Batch> {
        let suite = &self.workspace.project.suite;
        let goal_of = |due: &Due| partial.goal(suite, self.cmake, due.prepared, &due.work.tree);
        let goals = due.iter().map(goal_of).collect_vec();
        if may_go_ahead && due.len() > 1 && self.is_worth_waiting_for(&due, &goals[0]) {
            due.truncate(1);
        }
        let mut job_server = None;
        let mut share = None;
        if due.len() > 1 && !self.workspace.dispatcher.queues_builds() {
            let pipe = due[0].work.tree.output("job-server");
            remove(&pipe)?;
            let cores = cores_for_builds();
            job_server = Some(JobServer::open(&pipe, cores.saturating_sub(due.len()))?);
            share = Some(CoreShare {
                server: pipe,
                jobs: cores.div_ceil(due.len()).max(1),
            });
        }
        let mut works = Vec::new();
        for (Due { mut work, .. }, goal) in due.into_iter().zip(goals) {
            if goal.is_everything() {
                make_whole(&work.tree)?;
            }
            tracing::debug!(tree = %work.tree.folder, targets = ?goal.targets, "building");
            let codemodel = goal.codemodel.as_ref();
            let is_unknown = |target: &&String| !goal.targets.contains(*target);
            if let Some(target) = self.cmake.targets.iter().find(is_unknown) {
                self.workspace.warn(format!(
                    "{} has no target {target}, which the suite's `targets` names",
                    work.step.label
                ));
            }
            let shell = build_command(&self.cmake.folder, codemodel, &goal.targets, share.as_ref());
            work.launch.script = shell.script;
            work.launch.arguments = shell.arguments;
            work.step.keeps_going = !goal.is_for_one_test;
            works.push(work);
        }
        Ok(Batch {
            works,
            _job_server: job_server,
        })
    }

    /// Whether the other due builds should wait for the first, whose goal is `first`.
    ///
    /// They may learn from it which target has a test. And where it keeps every core busy anyway,
    /// they lose nothing by waiting, and can then take from the compiler cache what it has
    /// compiled.
    fn is_worth_waiting_for(&self, due: &[Due], first: &Goal) -> bool {
        let share_a_cache = due[0].prepared.caches_compiles()
            && !self.workspace.dispatcher.queues_builds()
            && due.iter().map(|due| &due.prepared.keys.tools).all_equal();
        let fills_the_machine = first
            .units()
            .is_none_or(|units| units >= cores_for_builds());
        !due[0].work.step.is_incremental
            && (first.awaits_discovery || (share_a_cache && fills_the_machine))
    }
}
