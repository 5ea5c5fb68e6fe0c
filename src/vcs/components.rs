//! The repositories of ROCm's components: their release tags, the commits that change some folders,
//! and those folders' files.

use std::collections::HashSet;
use std::fs::File;

use camino::Utf8Path;
use git2::{Commit, Oid};

use super::git::Git;
use super::repo::Repo;
use crate::model::{Error, OrUnfit, Result, Version};
use crate::os::files::create_folder;
use crate::workdir::{publish, scratch_folder};

/// A commit and when it landed, in seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Landed {
    pub commit: String,
    pub time: i64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseTag {
    pub version: Version,
    pub commit: String,
}

/// The commits on one line of a history that change some folders.
pub struct ChangeLine {
    /// The commit before the first of them, which is an ancestor of the old end. `None` if the line
    /// goes back to a root.
    pub base: Option<Landed>,
    /// They are oldest first. Between one and the next, no other commit changes the folders.
    pub changes: Vec<Landed>,
}

/// Clones a repository without its files' contents, which git then fetches as they are needed.
pub fn clone_partially(url: &str, folder: &Utf8Path) -> Result<()> {
    publish(folder, |draft| {
        let arguments = [
            "clone",
            "--quiet",
            "--bare",
            "--filter=blob:none",
            "--",
            url,
            draft.as_str(),
        ];
        Git::in_folder(draft.parent().unwrap_or(draft))
            .run(&arguments)
            .map(drop)
    })
}

fn landed(commit: &Commit) -> Landed {
    Landed {
        commit: commit.id().to_string(),
        time: commit.time().seconds(),
    }
}

/// The trees of these folders in a commit. With no folder, the tree of the whole commit.
fn trees(commit: &Commit, folders: &[&str]) -> Vec<Option<Oid>> {
    let of = |folder: &&str| {
        let tree = commit.tree().ok()?;
        let entry = tree.get_path(std::path::Path::new(folder)).ok()?;
        Some(entry.id())
    };
    if folders.is_empty() {
        vec![Some(commit.tree_id())]
    } else {
        folders.iter().map(of).collect()
    }
}

/// The commits of the tags `rocm-X.Y.Z`, oldest release first.
pub fn release_tags(repo: &Repo) -> Result<Vec<ReleaseTag>> {
    let names = repo.git(&["tag", "--list", "rocm-*"])?;
    let tagged = |name: &str| {
        Some(ReleaseTag {
            version: name.strip_prefix("rocm-")?.parse().ok()?,
            commit: repo.resolve(name)?,
        })
    };
    let mut tags: Vec<_> = names.lines().filter_map(tagged).collect();
    tags.sort();
    Ok(tags)
}

/// Goes back from `new` until it meets the history of `old`. At a merge it follows a parent that has
/// the same folders, so it never strays into a project that was merged in with a root of its own.
pub fn change_line(
    repo: &Repo,
    old: Option<&str>,
    new: &str,
    folders: &[&str],
) -> Result<ChangeLine> {
    let walk = || {
        let mut range = repo.objects.revwalk()?;
        range.push(Oid::from_str(new)?)?;
        old.map_or(Ok(()), |old| range.hide(Oid::from_str(old)?))?;
        let range: HashSet<Oid> = range.collect::<std::result::Result<_, _>>()?;
        let mut changes = Vec::new();
        let mut next = Some(repo.objects.find_commit(Oid::from_str(new)?)?);
        while let Some(commit) = next.take_if(|commit| range.contains(&commit.id())) {
            let contents = trees(&commit, folders);
            next = commit
                .parents()
                .find(|parent| trees(parent, folders) == contents);
            if next.is_none() {
                changes.push(landed(&commit));
                let has_folders =
                    |parent: &Commit| trees(parent, folders).iter().any(Option::is_some);
                next = commit.parents().find(has_folders);
            }
        }
        changes.reverse();
        Ok(ChangeLine {
            base: next.as_ref().map(landed),
            changes,
        })
    };
    walk().map_err(|error: git2::Error| {
        Error::input(format!(
            "cannot read the history of {}: {}",
            repo.root,
            error.message()
        ))
    })
}

/// The files of a commit that match one of some globs and hold one of some texts.
pub fn files_mentioning(
    repo: &Repo,
    commit: &str,
    texts: &[String],
    globs: &[&str],
) -> Vec<String> {
    let mut arguments = vec!["grep", "--files-with-matches", "--fixed-strings"];
    arguments.extend(texts.iter().flat_map(|text| ["-e", text]));
    arguments.extend([commit, "--"]);
    arguments.extend(globs);
    // Git also fails where nothing matches.
    let found = repo.git(&arguments).unwrap_or_default();
    let paths = found.lines().filter_map(|line| line.split_once(':'));
    paths.map(|(_, path)| path.to_string()).collect()
}

/// What a file holds in a commit. `None` if the commit has no such file. It asks git, which can fetch the file in a
/// partial clone.
pub fn text_at(repo: &Repo, commit: &str, path: &str) -> Option<String> {
    repo.git(&["cat-file", "blob", &format!("{commit}:{path}")])
        .ok()
}

/// The commits between two others that change any of these paths, oldest first.
pub fn commits_touching(
    repo: &Repo,
    old: Option<&str>,
    new: &str,
    paths: &[String],
) -> Result<Vec<String>> {
    let range = old.map_or(new.to_string(), |old| format!("{old}..{new}"));
    let mut arguments = vec![
        "--literal-pathspecs",
        "rev-list",
        "--reverse",
        "--no-merges",
        &range,
        "--",
    ];
    arguments.extend(paths.iter().map(String::as_str));
    Ok(repo.git(&arguments)?.lines().map(String::from).collect())
}

/// Writes the contents of those of `folders` that a commit has into `target`, one over the other.
pub fn export(repo: &Repo, commit: &str, folders: &[&str], target: &Utf8Path) -> Result<()> {
    create_folder(target)?;
    let scratch = scratch_folder(target.parent().unwrap_or(target))?;
    let archive = scratch.path().join("files.tar");
    for tree in folders.iter().map(|folder| format!("{commit}:{folder}")) {
        if repo.objects.revparse_single(&tree).is_ok() {
            repo.git(&["archive", "--output", archive.as_str(), &tree])?;
            let file = File::open(&archive).or_unfit("read", &archive)?;
            tar::Archive::new(file)
                .unpack(target)
                .or_unfit("write in", target)?;
        }
    }
    Ok(())
}
