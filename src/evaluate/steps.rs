//! The steps that come before a test runs, and the record that each leaves in its tree.

use camino::Utf8PathBuf;

use super::prepared::Prepared;
use super::tasks::{PendingStep, StepKind};
use crate::exec::Launch;
use crate::model::Test;
use crate::search::Demand;
use crate::tree::{CHECKOUT, Tree};

pub const SHARED: &str = "shared";

/// A step that is ready to be sent to a worker.
pub struct Work {
    pub tree: Tree,
    pub step: PendingStep,
    pub launch: Launch,
}

/// Whether a configuration's shared build is there to be used.
pub fn is_built(prepared: &Prepared) -> bool {
    let suite = prepared.suite();
    let tree = prepared.tree(None, Demand::Any);
    match suite.build {
        None => !suite.incremental || tree.is_ready(),
        Some(_) => tree.is_ready() && tree.record(SHARED).exists(),
    }
}

/// The records of the steps that a test waits for, in order.
pub fn records(
    prepared: &Prepared,
    tree: &Tree,
    test: Option<&Test>,
) -> Vec<(StepKind, Utf8PathBuf)> {
    let keys = [
        (StepKind::Checkout, Some(CHECKOUT.to_string())),
        (
            StepKind::Shared,
            prepared.suite().build.as_ref().map(|_| SHARED.to_string()),
        ),
        (
            StepKind::Own,
            test.and_then(|test| prepared.own_build_key(test)),
        ),
        (
            StepKind::Header,
            test.and_then(|test| prepared.header_key(test)),
        ),
        (
            StepKind::Kernel,
            test.and_then(|test| prepared.kernel_key(test)),
        ),
    ];
    keys.into_iter()
        .filter_map(|(kind, key)| Some((kind, tree.record(&key?))))
        .collect()
}

pub fn pending(
    prepared: &Prepared,
    kind: StepKind,
    record: Utf8PathBuf,
    subject: Option<&str>,
) -> PendingStep {
    let configuration = prepared.configuration.clone();
    let label = subject.map_or(configuration.to_string(), |subject| {
        format!("{subject} for {configuration}")
    });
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
        recipe: None,
        keeps_going: false,
    }
}

/// The command of one of a test's steps, or of the shared build.
pub fn work(
    prepared: &Prepared,
    tree: &Tree,
    test: Option<&Test>,
    kind: StepKind,
    record: Utf8PathBuf,
) -> Option<Work> {
    let subject = test.and_then(|test| {
        if kind == StepKind::Header {
            test.recipe.precompile.as_deref()
        } else {
            Some(&test.name)
        }
    });
    let mut step = pending(prepared, kind, record, subject);
    step.keeps_going = kind == StepKind::Shared
        && !tree.incremental
        && super::targets::keeps_going(prepared.suite());
    // The user's own build lists its headers only under a mix, to show what the mix gave it.
    let is_overlaid = !prepared.configuration.toolchain.overlays.is_empty();
    let list = step
        .record
        .file_stem()
        .filter(|_| is_overlaid)
        .map(String::from);
    step.header_lists
        .extend(list.iter().map(|list| tree.header_list(list)));
    let user_build = |script: &Option<String>| {
        Some(Launch {
            script: script.clone()?,
            ..prepared.build_launch(tree, test, list.as_deref())
        })
    };
    let launch = match (kind, test) {
        (StepKind::Header | StepKind::Kernel, Some(test)) => {
            let keys = [
                prepared.header_key(test),
                if kind == StepKind::Kernel {
                    prepared.kernel_key(test)
                } else {
                    None
                },
            ];
            step.header_lists = keys
                .iter()
                .flatten()
                .map(|key| tree.header_list(key))
                .collect();
            step.covered = prepared
                .builder
                .iter()
                .flat_map(|active| active.covered_folders())
                .chain([tree.folder.clone()])
                .collect();
            if kind == StepKind::Header {
                prepared.header_launch(tree, test)?
            } else {
                prepared.kernel_launch(tree, test)?
            }
        }
        (StepKind::Own, Some(test)) => {
            step.recipe = prepared.own_recipe_key(test);
            user_build(&test.recipe.build)?
        }
        _ => user_build(&prepared.suite().build)?,
    };
    Some(Work {
        tree: tree.clone(),
        step,
        launch,
    })
}
