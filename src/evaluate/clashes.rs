//! Tests' own builds share the suite's tree, where one may overwrite what another made, or find it there and
//! take it for its own. Such a test gets a tree to itself.

use super::order::{Assignment, Planned};
use crate::model::{Outcome, Result};
use crate::suite::Suite;
use crate::tree::{BuildStep, Tree};

/// Tells whether a test, whose own build has run in `tree`, must now be built again in a tree of its own.
pub fn set_apart_if_clashing(
    suite: &Suite,
    assignment: &Assignment,
    planned: &Planned,
    tree: &Tree,
) -> Result<bool> {
    let Some(key) = &planned.keys.own_build else {
        return Ok(false);
    };
    let Some(step) = BuildStep::read(&tree.record(key)) else {
        return Ok(false);
    };
    let is_shared_tree = suite.build.is_some() && *tree == assignment.tree(None);
    if !is_shared_tree || step.outcome != Outcome::Built {
        return Ok(false);
    }
    let clashes = may_have_borrowed(&step, tree)? || !step.has_its_outputs(&tree.checkout());
    if clashes {
        tree.set_apart(key)?;
    }
    Ok(clashes)
}

/// Whether a build wrote nothing, in a tree where a different build has written something.
fn may_have_borrowed(step: &BuildStep, tree: &Tree) -> Result<bool> {
    if !step.outputs.is_empty() || tree.was_moved() {
        return Ok(false);
    }
    let records = tree.records()?;
    let mut others = records.iter().filter_map(|record| BuildStep::read(record));
    Ok(others.any(|other| {
        other.recipe.is_some() && other.recipe != step.recipe && !other.outputs.is_empty()
    }))
}
