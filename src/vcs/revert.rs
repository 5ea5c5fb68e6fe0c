//! Takes commits back, with no checkout. The result is a commit in the annex.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use git2::{FileFavor, Index, IndexEntry, MergeOptions, Oid, Signature, Time};
use itertools::Itertools;

use super::repo::Repo;
use crate::model::text::short;
use crate::model::{Error, Result, Revision};
use crate::search::Overwrites;
use crate::workdir::WorkFolder;

pub struct Reversal {
    /// The id of a child of the end, which lacks the changes.
    pub commit: String,
    pub overwrites: Overwrites,
}

/// Reverts some commits at `end`, the newest first. A merge is reverted to its first parent. Where later
/// changes are in the way, the lines become what they were before the reverted commit.
pub fn revert(repo: &Repo, end: &str, commits: &[String]) -> Result<Reversal> {
    let annex = repo.annex()?;
    let ancestors_among_them = |commit: &&String| {
        let ancestors = commits.iter().filter(|other| repo.contains(commit, other));
        Reverse(ancestors.count())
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
    let mut overwrites = Overwrites::Nothing;
    for id in commits {
        let commit = annex.find_commit(Oid::from_str(id)?)?;
        let before = commit.parent(0)?.tree()?;
        let mut merged = annex.merge_trees(&commit.tree()?, &tree, &before, None)?;
        if merged.has_conflicts() {
            overwrites = Overwrites::SomeLaterChanges;
            let mut options = MergeOptions::new();
            options.file_favor(FileFavor::Theirs);
            merged = annex.merge_trees(&commit.tree()?, &tree, &before, Some(&options))?;
            restore_whole_files(&mut merged)?;
        }
        tree = annex.find_tree(merged.write_tree_to(annex)?)?;
        if overwrites != Overwrites::Nothing {
            overwrites = if tree.id() == before.id() {
                Overwrites::AllLaterChanges
            } else {
                Overwrites::SomeLaterChanges
            };
        }
    }
    // With the end's own time, the same revert always has the same id.
    let time = Time::new(end.time().seconds(), 0);
    let author = Signature::new("gpubisect", "gpubisect@localhost", &time)?;
    let message = format!("Revert {}\n", commits.iter().join(" "));
    let id = annex.commit(None, &author, &author, &message, &tree, &[&end])?;
    Ok(Reversal {
        commit: id.to_string(),
        overwrites,
    })
}

/// Settles the conflicts that are not about lines, such as those of a file that is deleted on one side, or of
/// a submodule. Each such file becomes what it was before the reverted commit.
fn restore_whole_files(merged: &mut Index) -> std::result::Result<(), git2::Error> {
    /// These bits of an entry's flags say which side of a conflict it is.
    const STAGE: u16 = 0x3000;
    let conflicts: Vec<_> = merged.conflicts()?.try_collect()?;
    for conflict in conflicts {
        for side in [&conflict.ancestor, &conflict.our, &conflict.their]
            .into_iter()
            .flatten()
        {
            merged.remove_path(Path::new(OsStr::from_bytes(&side.path)))?;
        }
        if let Some(before) = conflict.their {
            merged.add(&IndexEntry {
                flags: before.flags & !STAGE,
                ..before
            })?;
        }
    }
    Ok(())
}

/// Which later changes are lost when some commits are reverted. A revert that fails counts as losing them all, so
/// that nothing is concluded from it.
pub fn overwritten_by_revert(repo: &Repo, end: &str, commits: &[String]) -> Overwrites {
    if commits.is_empty() {
        return Overwrites::Nothing;
    }
    revert(repo, end, commits).map_or(Overwrites::AllLaterChanges, |reversal| reversal.overwrites)
}

/// A revision as one commit, in which the revision's reverted commits are taken back already.
pub struct OpenRevision {
    pub repo: Repo,
    pub commit: String,
}

impl OpenRevision {
    pub fn of(revision: &Revision, work: &WorkFolder) -> Result<Self> {
        let repo = Repo::open(&revision.repository)?.with_annex_in(work)?;
        let commit = if revision.reverted.is_empty() {
            revision.commit.clone()
        } else {
            revert(&repo, &revision.commit, &revision.reverted)?.commit
        };
        Ok(Self { repo, commit })
    }
}
