//! Takes commits back, with no checkout. The result is a commit in the annex.

use std::cmp::Reverse;

use git2::{Oid, Signature, Time};
use itertools::Itertools;

use super::repo::Repo;
use crate::model::text::short;
use crate::model::{Error, Result};

pub enum Reversal {
    /// The id of a child of the end, which lacks the changes.
    Applies(String),
    /// Later changes to these files are in the way of reverting this commit.
    Conflicts { commit: String, files: Vec<String> },
}

/// Reverts some commits at `end`, the newest first. A merge is reverted to its first parent.
pub fn revert(repo: &Repo, end: &str, commits: &[String]) -> Result<Reversal> {
    let annex = repo.annex()?;
    let ancestors_among_them = |commit: &&String| {
        Reverse(
            commits
                .iter()
                .filter(|other| repo.contains(commit, other))
                .count(),
        )
    };
    let newest_first = commits
        .iter()
        .unique()
        .sorted_by_cached_key(ancestors_among_them)
        .collect_vec();
    if repo.is_partial() {
        // libgit2 cannot fetch the files that a merge reads. Comparing them makes git do so.
        for commit in &newest_first {
            repo.git(&["diff", "--shortstat", &format!("{commit}^"), commit])?;
            repo.git(&["diff", "--shortstat", commit, end])?;
        }
    }
    git2::Repository::open_bare(&annex)
        .and_then(|annex| revert_in(&annex, end, &newest_first))
        .map_err(|error| {
            Error::unfit(format!(
                "cannot revert {} at {}: {}",
                commits.iter().map(|commit| short(commit)).join(" and "),
                short(end),
                error.message()
            ))
        })
}

fn revert_in(
    annex: &git2::Repository,
    end: &str,
    commits: &[&String],
) -> std::result::Result<Reversal, git2::Error> {
    let end = annex.find_commit(Oid::from_str(end)?)?;
    let mut tree = end.tree()?;
    for id in commits {
        let commit = annex.find_commit(Oid::from_str(id)?)?;
        let before = commit.parent(0)?.tree()?;
        let mut merged = annex.merge_trees(&commit.tree()?, &tree, &before, None)?;
        if merged.has_conflicts() {
            let mut files = Vec::new();
            for conflict in merged.conflicts()? {
                let conflict = conflict?;
                let sides = [conflict.ancestor, conflict.our, conflict.their];
                files.extend(
                    sides
                        .into_iter()
                        .flatten()
                        .map(|side| String::from_utf8_lossy(&side.path).into_owned()),
                );
            }
            return Ok(Reversal::Conflicts {
                commit: id.to_string(),
                files: files.into_iter().unique().collect(),
            });
        }
        tree = annex.find_tree(merged.write_tree_to(annex)?)?;
    }
    // With the end's own time, the same revert always has the same id.
    let time = Time::new(end.time().seconds(), 0);
    let author = Signature::new("gpubisect", "gpubisect@localhost", &time)?;
    let message = format!("Revert {}\n", commits.iter().join(" "));
    let id = annex.commit(None, &author, &author, &message, &tree, &[&end])?;
    Ok(Reversal::Applies(id.to_string()))
}
