//! Decides whether a tree can be used as it is, and otherwise makes it hold its source.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::rc::Rc;

use camino::Utf8PathBuf;

use super::hygiene::Hygiene;
use super::ingredients::reason_to_rebuild;
use super::order::{Assignment, Order};
use super::prepared::Prepared;
use crate::model::Result;
use crate::search::Demand;
use crate::tree::{BuildStep, State, Tree};
use crate::workdir::remove;
use crate::workspace::Workspace;

/// A tree in use, which other processes must keep out of.
struct Held {
    _lock: File,
    /// The first configuration that asked for it.
    prepared: Rc<Prepared>,
}

/// A checkout that was just written.
pub struct Written {
    pub step: BuildStep,
    /// Whether nothing of an earlier build was kept.
    pub is_from_nothing: bool,
}

/// The trees that this process has locked for the wave under way.
pub struct Checkouts<'a> {
    workspace: Rc<Workspace<'a>>,
    held: BTreeMap<Tree, Held>,
    /// The trees that this process has used.
    visited: HashSet<Utf8PathBuf>,
    pub hygiene: Hygiene,
}

impl<'a> Checkouts<'a> {
    pub fn new(workspace: Rc<Workspace<'a>>) -> Self {
        Self {
            hygiene: Hygiene::new(&workspace),
            workspace,
            held: BTreeMap::new(),
            visited: HashSet::new(),
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &Tree> {
        self.held.keys()
    }

    /// The configuration for which a tree is held.
    pub fn holder_of(&self, tree: &Tree) -> Option<Rc<Prepared>> {
        self.held.get(tree).map(|held| held.prepared.clone())
    }

    /// Throws away a tree that is held, so that it is built from nothing when it is next asked for.
    pub fn start_again(&mut self, tree: &Tree) -> Result<()> {
        tree.discard()?;
        self.held.remove(tree);
        Ok(())
    }

    /// Unlocks every tree.
    pub fn release(&mut self) {
        self.held.clear();
    }

    /// Locks a tree, and makes it hold its source in a state that the order can rely on. Gives the
    /// checkout that this took, or `None` if the tree could be used as it was.
    pub fn hold(&mut self, assignment: &Assignment, tree: &Tree) -> Result<Option<Written>> {
        if self.held.contains_key(tree) {
            return Ok(None);
        }
        let prepared = &assignment.prepared;
        let order = &assignment.order;
        let configuration = &prepared.configuration;
        let workspace = self.workspace.clone();
        let busy = || {
            workspace.note(format!(
                "waiting for another gpubisect, which is using the build of {configuration}"
            ))
        };
        let held = Held {
            _lock: tree.lock(&workspace.lease, busy)?,
            prepared: prepared.clone(),
        };
        self.held.insert(tree.clone(), held);

        let is_first_use = self.visited.insert(tree.folder.clone());
        let clean_builds = self.clean_builds_so_far(order, tree);
        let reason = if let Some(reason) = self.reason_to_discard(order, tree, is_first_use) {
            tree.discard()?;
            reason
        } else if let Some(reason) = self.reason_not_to_reuse(order, tree, is_first_use)? {
            reason
        } else {
            tracing::debug!(tree = %tree.folder, %configuration, "reused");
            if is_first_use {
                self.forget_stale_kernels(tree)?;
            }
            return Ok(None);
        };
        let changed = reason_to_rebuild(&workspace, prepared)?;
        tracing::debug!(tree = %tree.folder, %configuration, ?changed, "built: {reason}");
        if let Some(changed) = changed
            && !tree.folder.exists()
        {
            workspace.note(format!(
                "{configuration} is built anew, as this changed: {changed}"
            ));
        }
        self.write(prepared, tree, clean_builds).map(Some)
    }

    /// How many clean builds a tree counts as having had for this command. The shim keeps a later clean build
    /// from taking objects out of the compiler cache that the first one used.
    fn clean_builds_so_far(&self, order: &Order, tree: &Tree) -> u32 {
        if tree.incremental {
            return 0;
        }
        let times = tree.clean_builds_for(self.workspace.owner());
        if order.demand == Demand::Rebuilt {
            // Where there was none, the first build was an incremental one or another command's. That must
            // not lend this one an object either.
            return times.max(1);
        }
        times
    }

    /// Why nothing that a tree has will do for an order, whatever its state.
    fn reason_to_discard(&self, order: &Order, tree: &Tree, is_first_use: bool) -> Option<String> {
        let workspace = &self.workspace;
        let is_built_for_us = tree.clean_builds_for(workspace.owner()) > 0;
        let is_ours = is_built_for_us || tree.incremental;
        match order.demand {
            Demand::Any if workspace.options.rebuild && is_first_use && !is_ours => {
                Some("--rebuild asks for it".into())
            }
            Demand::Clean if !is_built_for_us => {
                Some("it must be built from nothing, and has not been for this command".into())
            }
            Demand::Rebuilt => Some("it must be built from nothing once more".into()),
            _ => tree
                .overwritten_install()
                .map(|file| format!("{file}, which its build installed, has changed")),
        }
    }

    /// Why a tree cannot be used as it is. A used one is first restored, unless its leftovers may stay.
    fn reason_not_to_reuse(
        &mut self,
        order: &Order,
        tree: &Tree,
        is_first_use: bool,
    ) -> Result<Option<String>> {
        let may_keep_leftovers = order.keeps_leftovers && !order.isolates_runs && !is_first_use;
        let reason = match tree.state()? {
            State::Empty if !tree.folder.exists() => "there is none",
            State::Empty if tree.held_source()?.is_some() => "it holds another commit",
            State::Empty => "a step was cut short in it",
            State::CheckedOut | State::Built => return Ok(None),
            State::Used if may_keep_leftovers => {
                self.hygiene.keep_leftovers(tree);
                return Ok(None);
            }
            State::Used => {
                self.hygiene.restore(tree)?;
                if tree.state()? != State::Empty {
                    return Ok(None);
                }
                "it could not be restored"
            }
        };
        Ok(Some(reason.into()))
    }

    /// Checks a tree out. It has been built from nothing `clean_builds` times before.
    pub fn write(
        &mut self,
        prepared: &Prepared,
        tree: &Tree,
        clean_builds: u32,
    ) -> Result<Written> {
        let workspace = &self.workspace;
        if tree.incremental && tree.snapshot().exists() {
            self.hygiene.restore(tree)?;
        }
        let is_from_nothing = !tree.incremental || tree.held_source()?.is_none();
        if is_from_nothing {
            tree.discard()?;
            self.hygiene.forget(tree);
        }
        let plan = workspace
            .source
            .plan(&prepared.configuration, &prepared.checkouts)?;
        let step = plan.carry_out(tree)?;
        if !step.gaps.submodules.is_empty() {
            workspace.warn(format!(
                "left empty, as not initialised in your clone: submodule {}",
                step.gaps.submodules.join(", ")
            ));
        }
        if is_from_nothing && tree.state()? != State::Empty {
            tree.mark_clean(workspace.owner(), clean_builds + 1)?;
        }
        Ok(Written {
            step,
            is_from_nothing,
        })
    }

    /// Forgets the kernels that were compiled from a header outside the checkout that has since changed.
    fn forget_stale_kernels(&self, tree: &Tree) -> Result<()> {
        let mut told = HashSet::new();
        for record in tree.records()? {
            if let Some(step) = BuildStep::read(&record)
                && let Some(header) = step.changed_input()
            {
                if told.insert(header.to_string()) {
                    self.workspace.note(format!(
                        "kernels are built anew, as this changed: the file {header}"
                    ));
                }
                remove(&record)?;
            }
        }
        Ok(())
    }
}
