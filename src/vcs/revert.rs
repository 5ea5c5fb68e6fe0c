//! Takes commits back, with no checkout. The result is a commit in the annex.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use git2::{FileFavor, Index, IndexEntry, MergeFileOptions, ObjectType, Oid, Signature, Time};
use itertools::Itertools;

use super::repo::Repo;
use crate::model::text::short;
use crate::model::{Error, Result};
use crate::search::Overwrites;

type GitResult<T> = std::result::Result<T, git2::Error>;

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

fn revert_in(annex: &git2::Repository, end: &str, commits: &[&String]) -> GitResult<Reversal> {
    let end = annex.find_commit(Oid::from_str(end)?)?;
    let mut tree = end.tree()?;
    let mut overwrites = Overwrites::Nothing;
    for id in commits {
        let commit = annex.find_commit(Oid::from_str(id)?)?;
        let before = commit.parent(0)?.tree()?;
        let mut merged = annex.merge_trees(&commit.tree()?, &tree, &before, None)?;
        if merged.has_conflicts() {
            overwrites = Overwrites::SomeLaterChanges;
            settle_conflicts(annex, &mut merged)?;
        }
        tree = annex.find_tree(write_tree(annex, &merged.iter().collect_vec(), 0)?)?;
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

/// Settles each conflict as things were before the reverted commit. Where it is not about lines, as with a
/// file that one side deletes, or with a submodule, that goes for the whole file.
fn settle_conflicts(annex: &git2::Repository, merged: &mut Index) -> GitResult<()> {
    /// These bits of an entry's flags say which side of a conflict it is.
    const STAGE: u16 = 0x3000;
    let conflicts: Vec<_> = merged.conflicts()?.try_collect()?;
    for conflict in conflicts {
        let sides = [&conflict.ancestor, &conflict.our, &conflict.their];
        for side in sides.into_iter().flatten() {
            merged.remove_path(Path::new(OsStr::from_bytes(&side.path)))?;
        }
        let mut by_lines = None;
        if let [Some(reverted), Some(end), Some(before)] = sides {
            let mut options = MergeFileOptions::new();
            options.favor(FileFavor::Theirs);
            if let Ok(file) = annex.merge_file_from_index(reverted, end, before, Some(&mut options))
                && file.is_automergeable()
            {
                by_lines = Some(write_if_new(annex, ObjectType::Blob, file.content())?);
            }
        }
        if let Some(before) = conflict.their {
            merged.add(&IndexEntry {
                id: by_lines.unwrap_or(before.id),
                flags: before.flags & !STAGE,
                ..before
            })?;
        }
    }
    Ok(())
}

/// Writing an object that the user's repository has would touch its file there.
fn write_if_new(annex: &git2::Repository, kind: ObjectType, content: &[u8]) -> GitResult<Oid> {
    let id = Oid::hash_object(kind, content)?;
    let objects = annex.odb()?;
    if objects.exists(id) {
        return Ok(id);
    }
    objects.write(kind, content)
}

/// Writes the tree of one folder, given its entries in an index's order, and the length of its path. libgit2's
/// own way would write every folder again.
fn write_tree(annex: &git2::Repository, entries: &[IndexEntry], depth: usize) -> GitResult<Oid> {
    const FOLDER_MODE: u32 = 0o40000;
    let name_of = |entry: &IndexEntry| {
        let mut names = entry
            .path
            .get(depth..)
            .unwrap_or_default()
            .split(|&byte| byte == b'/');
        names.next().unwrap_or_default().to_vec()
    };
    let mut content = Vec::new();
    for group in entries.chunk_by(|first, second| name_of(first) == name_of(second)) {
        let name = name_of(&group[0]);
        let end_of_name = depth + name.len();
        let mut mode = group[0].mode;
        let mut id = group[0].id;
        if group[0].path.len() > end_of_name {
            mode = FOLDER_MODE;
            id = write_tree(annex, group, end_of_name + 1)?;
        }
        content.extend([format!("{mode:o} ").as_bytes(), &name, b"\0", id.as_bytes()].concat());
    }
    write_if_new(annex, ObjectType::Tree, &content)
}

/// What else taking some commits back loses. Where that cannot be done at all, no probe of it can tell anything.
pub fn overwritten_by_revert(repo: &Repo, end: &str, commits: &[String]) -> Overwrites {
    if commits.is_empty() {
        return Overwrites::Nothing;
    }
    revert(repo, end, commits).map_or(Overwrites::AllLaterChanges, |reversal| reversal.overwrites)
}
