//! Where a configuration's source stands on the followed branch.

use crate::model::{AxisCommit, BranchPlace, Configuration, OnBranch, Result};
use crate::vcs::Branch;
use crate::workspace::Workspace;

/// Where a configuration's commit stands on the followed branch. `None` where the source is not in
/// git.
pub fn place_of(
    workspace: &Workspace,
    configuration: &Configuration,
) -> Result<Option<BranchPlace>> {
    let (Some(repo), Some(commit)) = (&workspace.source.repo, &configuration.commit) else {
        return Ok(None);
    };
    let name = workspace.project.suite.nightly.branch.as_deref();
    let Some(mut place) = Branch::followed(repo, name).place_of(repo, commit) else {
        return Ok(None);
    };
    if workspace.options.tests_the_tip {
        place.on_branch = OnBranch::Tip;
    } else if !is_as_committed(workspace, configuration)? {
        place.on_branch = OnBranch::Off;
    }
    Ok(Some(place))
}

/// Whether the commit is tested as it is, with each other repository at its checked-out commit.
fn is_as_committed(workspace: &Workspace, configuration: &Configuration) -> Result<bool> {
    if configuration.dirty
        || !configuration.submodules.is_empty()
        || !workspace.options.patches.is_empty()
    {
        return Ok(false);
    }
    for (name, value) in configuration.moving_axes() {
        let usual = workspace.axes.usual()?.get(&name);
        let head = usual.and_then(|usual| AxisCommit::parse(usual));
        if head.is_none_or(|head| head.id != value) {
            return Ok(false);
        }
    }
    Ok(true)
}
