//! The rule that an attempt counts only if it was made with the install under test, whole and alone.
//! A *breach* says which file broke the rule, and what to do about it.

use camino::Utf8Path;

use super::compile;
use super::foreign::Inspector;
use super::prepared::Prepared;
use super::tasks::{PendingRun, PendingStep};
use crate::exec::{Report, Status};
use crate::model::{Action, Outcome};
use crate::rocm::lacks;
use crate::tree::BuildStep;
use crate::workdir::remove;
use crate::workspace::Workspace;

/// How a step of a build broke the rule, if it did.
pub fn breach_by_step(
    workspace: &Workspace,
    pending: &PendingStep,
    step: &BuildStep,
) -> Option<String> {
    let witnesses = pending.witnesses.as_ref()?;
    let toolchain = &pending.configuration.toolchain;
    if let Some(origins) = &pending.origins
        && let Some(header) = compile::stray_header(&pending.header_lists, origins)
    {
        return Some(format!(
            "the compiler read {header}, which is no part of ROCm {toolchain}"
        ));
    }
    let inspector = Inspector {
        boundary: &witnesses.boundary,
        toolchain,
        allowed: &workspace.project.suite.allow_libraries,
        working_folder: &witnesses.working_folder,
        tree: &witnesses.tree,
    };
    let mut breach = inspector.lists(&pending.header_lists);
    if let Some(build) = &witnesses.users_build {
        let records =
            BuildStep::began(&pending.record).map(|began| build.records(began, &step.outputs));
        breach = breach
            .or_else(|| inspector.lists(&records.unwrap_or_default()))
            .or_else(|| inspector.commands(&build.gccs_commands))
            .or_else(|| inspector.text(&build.command));
        // These lists may be as large as the build's objects. Only those of a mix are read again, by the search for a header.
        if toolchain.overlays.is_empty() {
            for list in pending
                .header_lists
                .iter()
                .chain([&build.gccs_list, &build.gccs_commands])
            {
                let _ = remove(list);
            }
        }
    }
    let breach = breach.or_else(|| inspector.text(&step.log));
    if breach.is_some() || step.outcome == Outcome::Built {
        return breach;
    }
    let cure = lacks::cure_in_log(&witnesses.boundary.files, &step.log)?;
    Some(format!("ROCm {toolchain} cannot build this: {cure}"))
}

/// How a run of a test broke the rule, if it did.
pub fn breach_by_run(
    workspace: &Workspace,
    prepared: &Prepared,
    run: &PendingRun,
    report: &Report,
    outcome: Outcome,
) -> Option<String> {
    let runner = prepared.runner.as_ref()?;
    if !matches!(report.status, Status::Ended(_)) {
        return None;
    }
    let toolchain = prepared.configuration.running_toolchain();
    let rules = &prepared.configuration.run_rules;
    let is_unasked = |library: &&String| !rules.preloads(library);
    let mut libraries = report.libraries.iter().filter(is_unasked);
    if let Some(origins) = &runner.origins
        && let Some(stray) = libraries.find(|library| origins.is_stray(Utf8Path::new(library)))
    {
        return Some(format!(
            "loaded {stray}, which is no part of ROCm {toolchain}"
        ));
    }
    let inspector = Inspector {
        boundary: &runner.boundary(),
        toolchain,
        allowed: &workspace.project.suite.allow_libraries,
        working_folder: &run.checkout.join(&workspace.source.below),
        tree: &run.checkout,
    };
    // A copy of the runtime counts wherever it lies, and need not be in any install.
    let mut runtimes = report.runtime_libraries().filter(is_unasked);
    if let Some(library) = runtimes.find(|it| !runner.owns(it) && !inspector.allows(it)) {
        return Some(format!(
            "loaded {library}, which is outside ROCm {toolchain} in {}; {}",
            runner.files,
            inspector.cure(library)
        ));
    }
    let arch = prepared.configuration.arch_name();
    for library in report.libraries.iter().filter(is_unasked) {
        if let Some(breach) = inspector.file(library) {
            return Some(breach);
        }
        if report.device.is_some()
            && let Some(cure) = lacks::cure_for_kernels(&runner.files, library, arch)
        {
            return Some(format!(
                "loaded {library}, which has no kernels for {arch}: {cure}"
            ));
        }
    }
    if let Action::Run(command) | Action::Unframed(command) = &run.test.recipe.action
        && let Some(breach) = inspector.text(command)
    {
        return Some(breach);
    }
    if !outcome.is_failure() && outcome != Outcome::Error {
        return None;
    }
    let cure = lacks::cure_in_log(&runner.files, &report.log)?;
    Some(format!("ROCm {toolchain} cannot run this: {cure}"))
}
