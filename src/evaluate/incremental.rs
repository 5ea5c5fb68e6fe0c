//! Chooses the incremental tree in which each order is built.
//!
//! An *incremental tree* is moved from commit to commit, and keeps what was built of the last. A bisection has one
//! for each toolchain, and further ones only where it builds several commits at once. They are numbered from 0.

use std::collections::HashSet;

use super::keys::TestKeys;
use super::order::{Assignment, Wanted};
use super::prepared::Prepared;
use super::{ingredients, steps};
use crate::search::Demand;
use crate::tree::Tree;
use crate::workspace::Workspace;

/// At most this many commits are built incrementally at once.
const MOST_TREES: usize = 64;

/// The tree in which a test is built already, or without a test, the shared build. This is the
/// configuration's own tree, or else an incremental one, whose number is then given too.
pub fn built_tree(
    workspace: &Workspace,
    prepared: &Prepared,
    test: Option<&TestKeys>,
) -> Option<(Tree, Option<usize>)> {
    let numbers = (0..MOST_TREES).map(Some);
    let trees = numbers.map(|number| (prepared.keys.tree(test, number), number));
    let incremental = trees.take_while(|(tree, _)| tree.folder.exists());
    std::iter::once((prepared.keys.tree(test, None), None))
        .chain(incremental)
        .find(|(tree, _)| steps::is_built(&workspace.project.suite, tree))
}

/// Gives an incremental tree to each assignment that may have one and has no build of its own yet.
pub fn choose_trees(workspace: &Workspace, assignments: &mut [Assignment]) {
    let mut taken = HashSet::new();
    let mut unbuilt = Vec::new();
    for assignment in assignments {
        let prepared = &assignment.prepared;
        let order = &assignment.order;
        let may_move = order.may_be_incremental && order.demand == Demand::Any;
        if !may_move || !prepared.keys.trees.can_be_incremental {
            continue;
        }
        let tools = prepared.keys.tools.clone();
        let test = first_test(workspace, assignment);
        match built_tree(workspace, prepared, test.as_ref()) {
            Some((_, number)) => {
                assignment.incremental_tree = number;
                taken.insert((tools, number));
            }
            None => unbuilt.push((tools, assignment)),
        }
    }
    for (tools, assignment) in unbuilt {
        let mut numbers = 0..MOST_TREES;
        assignment.incremental_tree = numbers.find(|&it| taken.insert((tools.clone(), Some(it))));
    }
}

/// The keys of the first test that an assignment names, which stands for all of them.
fn first_test(workspace: &Workspace, assignment: &Assignment) -> Option<TestKeys> {
    let Wanted::Named(named) = &assignment.order.tests else {
        return None;
    };
    let (name, _) = named.first()?;
    let test = workspace.project.suite.test(name)?;
    Some(ingredients::test_keys(
        workspace,
        &assignment.prepared,
        test,
    ))
}
