//! In a large repository, writing every file again can cost more than the build. Then an older tree
//! is cleaned and moved to the new commit, which leaves it as clean as a fresh checkout.

use std::time::SystemTime;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Prepared;
use super::steps::CHECKOUT;
use crate::model::{Result, digest};
use crate::os::files::{children, read_json, write_json};
use crate::os::lock;
use crate::tree::cache::Tree;
use crate::vcs::{is_movable, make_movable};

/// A checkout that takes fewer seconds is not worth saving.
const DEAR_CHECKOUT: f64 = 0.5;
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
    let is_queued = workspace.dispatcher.slurm.is_some()
        || !children(&workspace.home.work.join("jobs")).is_empty();
    let is_plain = !tree.incremental
        && !prepared.configuration.is_mixed()
        && prepared.configuration.commit.is_some();
    (is_plain && !is_queued).then(|| digest(&(&source.root, &source.sparse_patterns)))
}

/// Offers a tree that git has just written from nothing, if that took long.
pub fn offer(prepared: &Prepared, tree: &Tree, seconds: f64) -> Result<()> {
    let (Some(family), Some(commit)) = (family(prepared, tree), &prepared.configuration.commit)
    else {
        return Ok(());
    };
    let is_worth_saving = seconds >= DEAR_CHECKOUT && !tree.checkout().join(".gitmodules").exists();
    if is_worth_saving && make_movable(commit, &tree.checkout(), &tree.admin()).is_ok() {
        write_json(&tree.folder.join(OFFER), &Offer { family, seconds })?;
    }
    Ok(())
}

/// A tree's offer to a family. A checkout that was cut short makes none.
fn offer_of(tree: &Tree, family: &str) -> Option<Offer> {
    let is_whole = tree.folder.join("state").exists() && is_movable(&tree.admin());
    read_json::<Offer>(&tree.folder.join(OFFER)).filter(|offer| offer.family == family && is_whole)
}

fn is_on_offer(prepared: &Prepared, tree: &Tree) -> bool {
    family(prepared, tree).is_some_and(|family| offer_of(tree, &family).is_some())
}

/// The seconds of all that was built in a tree. `None` if nothing was.
fn seconds_of_building(tree: &Tree) -> Option<f64> {
    let builds = tree
        .steps()
        .filter(|(record, _)| *record != tree.record(CHECKOUT));
    builds.map(|(_, step)| step.seconds).sum1()
}

/// Whether every test runs in the checkout as it is, with no step before it.
pub fn builds_nothing(prepared: &Prepared) -> bool {
    let suite = prepared.suite();
    suite.build.is_none()
        && suite.discover.is_empty()
        && !suite.tests.iter().any(|test| test.recipe.has_own_steps())
}

/// Whether a tree is large and holds nothing but its commit, so that moving it can undo whatever a test
/// does to it, and no build is lost.
pub fn is_quick_to_remake(prepared: &Prepared, tree: &Tree) -> bool {
    builds_nothing(prepared)
        && is_on_offer(prepared, tree)
        && seconds_of_building(tree).is_none()
        && tree.laid_files().is_empty()
}

/// The trees whose files this one could take, the one used longest ago first. All that was built in each
/// took less time than its checkout.
fn donors(prepared: &Prepared, tree: &Tree) -> Vec<(Tree, Offer)> {
    let (Some(family), Some(shelf)) = (family(prepared, tree), tree.folder.parent()) else {
        return Vec::new();
    };
    let last_used = |donor: &Tree| {
        let lock = donor.folder.with_extension("lock");
        lock.metadata()
            .and_then(|lock| lock.modified())
            .unwrap_or(SystemTime::UNIX_EPOCH)
    };
    children(shelf)
        .into_iter()
        .map(|folder| Tree {
            folder,
            ..tree.clone()
        })
        .filter_map(|donor| offer_of(&donor, &family).map(|offer| (donor, offer)))
        .filter(|(donor, offer)| seconds_of_building(donor).unwrap_or(0.0) < offer.seconds)
        .sorted_by_cached_key(|(donor, _)| last_used(donor))
        .collect()
}

/// Whether the repository is known to be large, and has a checkout that can be moved.
pub fn has_donor(prepared: &Prepared, tree: &Tree) -> bool {
    !donors(prepared, tree).is_empty()
}

/// Leaves a tree with nothing that was built. It keeps its own files, or gets those of an older tree, where
/// [`move_to_commit`] is quicker than writing them again.
///
/// A search often goes back to the tree that it used last. So that one is spared if it has a build, or once
/// the `seconds_going_back` that this process has spent on such moves would have paid for another checkout.
pub fn start_clean(prepared: &Prepared, tree: &Tree, seconds_going_back: f64) -> Result<()> {
    if is_on_offer(prepared, tree) {
        return tree.unsettle();
    }
    tree.wipe()?;
    let mut donors = donors(prepared, tree);
    donors.pop_if(|(last, offer)| {
        seconds_of_building(last).is_some() || seconds_going_back > offer.seconds
    });
    for (donor, _) in donors {
        let Some(_lock) = lock::attempt(&donor.folder.with_extension("lock"))? else {
            continue;
        };
        // Another process may have taken it, or have been killed in it, since it was listed.
        if !is_on_offer(prepared, &donor) {
            continue;
        }
        donor.unsettle()?;
        if std::fs::rename(&donor.folder, &tree.folder).is_ok() {
            break;
        }
    }
    Ok(())
}

/// Moves the files that [`start_clean`] has left in a tree to its commit. Says whether it could.
pub fn move_to_commit(prepared: &Prepared, tree: &Tree) -> Result<bool> {
    let (Some(repo), Some(commit)) = (
        &prepared.workspace.source.repo,
        &prepared.configuration.commit,
    ) else {
        return Ok(false);
    };
    if !is_movable(&tree.admin()) {
        return Ok(false);
    }
    if repo
        .move_checkout(commit, &tree.checkout(), &tree.admin())
        .is_ok()
    {
        return Ok(true);
    }
    tree.wipe()?;
    tree.unsettle()?;
    Ok(false)
}
