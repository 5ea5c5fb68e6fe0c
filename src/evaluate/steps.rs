//! The steps that come before a test runs, and the record that each leaves in its tree.

use camino::Utf8PathBuf;

use super::order::Planned;
use super::prepared::Prepared;
use super::tasks::{PendingStep, StepKind};
use super::witnesses::{UsersBuild, Witnesses};
use super::{compile, gcc_commands, keep_going};
use crate::exec::Launch;
use crate::model::{EnvChanges, digest};
use crate::suite::{Discover, Suite};
use crate::tree::{CHECKOUT, Tree};
use crate::workspace::Workspace;

/// The key of the shared build's step.
pub const SHARED: &str = "shared";
const CONFIGURE: &str = "configure";

/// The key of the step that lists a framework's cases.
pub fn listing_key(discover: &Discover) -> String {
    digest(&(&discover.collection, &discover.template.recipe.env))
}

/// A step that a test waits for.
pub struct Prerequisite<'s> {
    pub kind: StepKind,
    /// It names the step's record and its other files in a tree.
    pub key: &'s str,
}

/// A step that is ready to be sent to a worker.
pub struct Work {
    pub tree: Tree,
    pub step: PendingStep,
    pub launch: Launch,
}

/// Whether a tree holds its source, with the shared build if there is one.
pub fn is_built(suite: &Suite, tree: &Tree) -> bool {
    tree.is_ready() && (suite.build.is_none() || tree.record(SHARED).exists())
}

/// The steps that a test waits for, in order. Without a test, they are those that all tests share.
pub fn before<'s>(suite: &Suite, test: Option<&'s Planned>) -> Vec<Prerequisite<'s>> {
    let mut steps = Vec::new();
    let mut add =
        |kind, key: Option<&'s str>| steps.extend(key.map(|key| Prerequisite { kind, key }));
    add(StepKind::Checkout, Some(CHECKOUT));
    add(StepKind::Configure, suite.cmake.as_ref().map(|_| CONFIGURE));
    add(StepKind::Shared, suite.build.as_ref().map(|_| SHARED));
    if let Some(Planned { keys, .. }) = test {
        add(StepKind::Own, keys.own_build.as_deref());
        add(StepKind::Header, keys.header.as_deref());
        add(StepKind::Kernel, keys.kernel.as_deref());
    }
    steps
}

/// Describes a step that is to be sent to a worker, with no witnesses yet. `subject` names what the
/// step builds, unless that is the whole configuration.
pub fn pending(
    prepared: &Prepared,
    kind: StepKind,
    record: Utf8PathBuf,
    subject: Option<&str>,
) -> PendingStep {
    let configuration = prepared.configuration.clone();
    let label = match subject {
        Some(subject) => format!("{subject} for {configuration}"),
        None => configuration.to_string(),
    };
    PendingStep {
        kind,
        configuration,
        record,
        label,
        header_lists: Vec::new(),
        covered: Vec::new(),
        origins: prepared
            .builder
            .as_ref()
            .and_then(|active| active.origins.clone()),
        witnesses: None,
        recipe: None,
        keeps_going: false,
        is_incremental: false,
    }
}

/// The command of one of a test's steps, or of the shared build. `None` for a checkout and a
/// listing, which are made elsewhere.
pub fn work(
    workspace: &Workspace,
    prepared: &Prepared,
    tree: &Tree,
    test: Option<&Planned>,
    step: &Prerequisite,
) -> Option<Work> {
    let suite = &workspace.project.suite;
    let subject = test.and_then(|Planned { test, .. }| match step.kind {
        StepKind::Header => test.recipe.precompile.as_deref(),
        _ => Some(&test.name),
    });
    let mut pending = pending(prepared, step.kind, tree.record(step.key), subject);
    pending.is_incremental = tree.was_moved();
    pending.witnesses = prepared.builder.as_ref().map(|active| Witnesses {
        boundary: active.boundary(),
        tree: tree.folder.clone(),
        working_folder: prepared.working_folder(tree),
        users_build: None,
    });
    let launch = match step.kind {
        StepKind::Configure | StepKind::Shared | StepKind::Own => {
            let script = match test {
                Some(planned) => planned.test.recipe.build.clone()?,
                None => suite.build.clone()?,
            };
            pending.recipe = test.and_then(|planned| planned.keys.own_recipe.clone());
            pending.keeps_going = step.kind == StepKind::Shared && keep_going::is_asked_for(suite);
            users_build_launch(prepared, tree, test, step.key, script, &mut pending)
        }
        StepKind::Header | StepKind::Kernel => {
            let planned = test?;
            // A kernel also rests on the headers that went into its precompiled header.
            if let Some(key) = &planned.keys.header {
                pending.header_lists.push(tree.header_list(key));
            }
            if let Some(active) = &prepared.builder {
                pending.covered.extend(active.covered_folders());
            }
            pending.covered.push(tree.folder.clone());
            if step.kind == StepKind::Header {
                compile::header_launch(workspace, prepared, tree, planned)?
            } else {
                pending.header_lists.push(tree.header_list(step.key));
                compile::kernel_launch(workspace, prepared, tree, planned)?
            }
        }
        StepKind::Checkout | StepKind::Listing => return None,
    };
    Some(Work {
        tree: tree.clone(),
        step: pending,
        launch,
    })
}

/// The command that runs a build script of the user's. Under a ROCm, its compilers are made to list what they
/// read, and `pending` is told where those lists will be.
fn users_build_launch(
    prepared: &Prepared,
    tree: &Tree,
    test: Option<&Planned>,
    key: &str,
    script: String,
    pending: &mut PendingStep,
) -> Launch {
    let mut variables = EnvChanges::new();
    let mut for_stand_ins = Vec::new();
    if let Some(witnesses) = &mut pending.witnesses {
        let header_list = tree.header_list(key);
        let stand_ins = header_list.with_extension("gcc");
        for_stand_ins = gcc_commands::wrapper(&script, &stand_ins);
        let build = UsersBuild {
            gccs_commands: stand_ins.join(gcc_commands::LIST),
            command: script.clone(),
            files: tree.files(),
            checkout: tree.checkout(),
            gccs_list: header_list.with_extension("gcc-headers"),
        };
        variables = build.variables();
        variables.extend(compile::listing_headers_in(&header_list));
        witnesses.users_build = Some(build);
        pending.header_lists.push(header_list);
    }
    let mut launch = compile::build_launch(prepared, tree, test, variables);
    launch.wrapper.extend(for_stand_ins);
    Launch { script, ..launch }
}
