//! In a large repository, writing every file again can cost more than the build. Then an older tree
//! is cleaned and moved to the new commit, which leaves it as clean as a fresh checkout.

use std::time::SystemTime;

use camino::Utf8Path;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Prepared;
use super::steps::CHECKOUT;
use crate::engine::cache::Tree;
use crate::model::{Result, digest};
use crate::os::files::{children, read_json, write_json};
use crate::os::lock;

/// A checkout that takes fewer seconds is not worth saving.
const DEAR_CHECKOUT: f64 = 0.5;
/// So many of the trees that were used last are left alone, since a search goes back to the last one.
const SPARED: usize = 1;
const OFFER: &str = "recyclable";

/// Says that a tree's files may serve another commit.
#[derive(Serialize, Deserialize)]
struct Offer {
    /// Equal for trees that are checkouts of the same paths of one repository.
    family: String,
    /// What checking it out from nothing took.
    seconds: f64,
}

/// `None` where a tree is more than a plain checkout, or a queued job, which holds no lock, may be using it.
fn family(prepared: &Prepared, tree: &Tree) -> Option<String> {
    let workspace = &prepared.workspace;
    let source = &workspace.source;
    let is_queued =
        workspace.dispatcher.slurm.is_some() || !children(&workspace.home.work.join("jobs")).is_empty();
    let is_plain =
        !tree.incremental && !prepared.configuration.is_mixed() && prepared.configuration.commit.is_some();
    (is_plain && !is_queued).then(|| digest(&(&source.root, &source.sparse_patterns)))
}

/// Offers a tree that was just checked out from nothing, if that took long.
pub fn offer(prepared: &Prepared, tree: &Tree, seconds: f64) -> Result<()> {
    let has_submodules = tree.checkout().join(".gitmodules").exists();
    match family(prepared, tree) {
        Some(family) if seconds >= DEAR_CHECKOUT && !has_submodules && !tree.folder.join(OFFER).exists() => {
            write_json(&tree.folder.join(OFFER), &Offer { family, seconds })
        }
        _ => Ok(()),
    }
}

/// A tree's offer to a family. A checkout that was cut short makes none.
fn offer_of(tree: &Tree, family: &str) -> Option<Offer> {
    let is_plain = tree.folder.join("state").exists() && !tree.checkout().join(".gitmodules").exists();
    read_json::<Offer>(&tree.folder.join(OFFER)).filter(|offer| offer.family == family && is_plain)
}

/// Whether a tree is large and holds nothing but its commit, so that [`start_clean`] can undo whatever a
/// test does to it, and no build is lost.
pub fn is_quick_to_remake(prepared: &Prepared, tree: &Tree) -> bool {
    let suite = prepared.suite();
    let is_on_offer = || family(prepared, tree).is_some_and(|family| offer_of(tree, &family).is_some());
    let is_unbuilt = || tree.steps().all(|(record, _)| record == tree.record(CHECKOUT));
    // A step that came after a run would see what the run left.
    let has_later_steps =
        || !suite.discover.is_empty() || suite.tests.iter().any(|test| test.recipe.has_own_steps());
    suite.build.is_none()
        && is_on_offer()
        && is_unbuilt()
        && !has_later_steps()
        && tree.laid_files().is_empty()
}

/// Whether a tree is on offer to a family, and all that was built in it took less time than its checkout.
fn is_worth_taking(folder: &Utf8Path, family: &str) -> bool {
    let tree = Tree { folder: folder.into(), wanted: String::new(), incremental: false };
    let Some(offer) = offer_of(&tree, family) else { return false };
    let builds = tree.steps().filter(|(record, _)| *record != tree.record(CHECKOUT));
    builds.map(|(_, step)| step.seconds).sum::<f64>() < offer.seconds
}

/// Leaves a tree with nothing that was built. It keeps its tracked files, or gets those of an older tree,
/// where that is quicker than writing them again.
pub fn start_clean(prepared: &Prepared, tree: &Tree) -> Result<()> {
    let source = &prepared.workspace.source;
    let (Some(family), Some(repo), Some(shelf)) =
        (family(prepared, tree), &source.repo, tree.folder.parent())
    else {
        return tree.wipe();
    };
    let clean = || repo.clean_moved(&tree.checkout(), &tree.folder.join("git")).or_else(|_| tree.wipe());
    if offer_of(tree, &family).is_some() {
        tree.unsettle()?;
        return clean();
    }
    tree.wipe()?;
    let last_used = |folder: &Utf8Path| {
        folder
            .with_extension("lock")
            .metadata()
            .and_then(|lock| lock.modified())
            .unwrap_or(SystemTime::UNIX_EPOCH)
    };
    let mut offered = children(shelf)
        .into_iter()
        .filter(|folder| is_worth_taking(folder, &family))
        .sorted_by_key(|folder| last_used(folder))
        .collect_vec();
    offered.truncate(offered.len().saturating_sub(SPARED));
    for folder in offered {
        let Some(_lock) = lock::attempt(&folder.with_extension("lock"))? else { continue };
        let older = Tree { folder, ..tree.clone() };
        older.unsettle()?;
        if std::fs::rename(&older.folder, &tree.folder).is_ok() {
            return clean();
        }
    }
    Ok(())
}
