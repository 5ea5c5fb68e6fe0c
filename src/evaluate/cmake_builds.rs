//! Turns the shared builds of a suite with `cmake` into commands, and shares the machine among them.

use camino::Utf8PathBuf;

use super::partial::{Goal, make_whole};
use super::steps::Work;
use crate::cmake::{CoreShare, build_command};
use crate::model::Result;
use crate::os::cores;
use crate::os::job_server::JobServer;
use crate::suite::Cmake;
use crate::workdir::remove;

/// The cores that builds may use. CMake's own variable for that is obeyed.
fn cores_for_builds() -> usize {
    let asked = std::env::var("CMAKE_BUILD_PARALLEL_LEVEL").ok();
    asked.and_then(|text| text.parse().ok()).unwrap_or(cores())
}

/// Whether other builds are better off waiting for this one. They may learn from it which target has a test. And
/// unless cores are to spare, they had better take from the compiler cache what it compiles.
pub fn should_go_first(goal: &Goal, shares_a_cache: bool) -> bool {
    let fills_the_machine = goal.units().is_none_or(|units| units >= cores_for_builds());
    goal.awaits_discovery || (shares_a_cache && fills_the_machine)
}

/// Gives each shared build the command for its goal. Where several run on this machine at once, they take their
/// cores from the job server that is returned.
pub fn aim(
    cmake: &Cmake,
    builds: &mut [(Work, Goal)],
    are_queued: bool,
) -> Result<Option<JobServer>> {
    let mut server = None;
    let mut share = None;
    if let [(first, _), _, ..] = &*builds
        && !are_queued
    {
        let pipe: Utf8PathBuf = first.tree.output("job-server");
        remove(&pipe)?;
        let cores = cores_for_builds();
        server = Some(JobServer::open(&pipe, cores.saturating_sub(builds.len()))?);
        share = Some(CoreShare {
            server: pipe,
            jobs: cores.div_ceil(builds.len()).max(1),
        });
    }
    for (work, goal) in builds {
        if goal.is_everything() {
            make_whole(&work.tree)?;
        }
        let codemodel = goal.codemodel.as_ref();
        let shell = build_command(&cmake.folder, codemodel, &goal.targets, share.as_ref());
        tracing::debug!(tree = %work.tree.folder, targets = ?goal.targets, "building");
        work.launch.script = shell.script;
        work.launch.arguments = shell.arguments;
        work.step.keeps_going = !goal.is_for_one_test;
    }
    Ok(server)
}
