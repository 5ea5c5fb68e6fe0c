//! How the user's working tree differs from its commit.

use camino::Utf8Path;

use super::git::Git;
use super::repo::Repo;
use crate::model::Result;

/// A path in the working tree that differs from HEAD.
pub struct Change {
    pub path: String,
    pub tracked: bool,
}

/// Uncommitted changes, and untracked files that are not ignored. A changed submodule comes
/// whole: first its folder, then each of its files.
pub fn uncommitted_changes(repo: &Repo) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    if repo.objects.is_bare() {
        return Ok(changes);
    }
    let status = repo.git(&[
        "status",
        "--porcelain",
        "-z",
        "--untracked-files=all",
        "--no-renames",
    ])?;
    for (state, path) in status
        .split('\0')
        .filter_map(|entry| entry.split_at_checked(3))
    {
        let change = Change {
            path: path.trim_end_matches('/').to_string(),
            tracked: state != "?? ",
        };
        add_with_contents(&repo.root, change, &mut changes)?;
    }
    changes.extend(hidden_changes(repo)?);
    Ok(changes)
}

/// Adds a change and, if its path holds a repository, each file of that. A link to a repository stays a link.
fn add_with_contents(root: &Utf8Path, change: Change, changes: &mut Vec<Change>) -> Result<()> {
    let path = change.path.clone();
    let tracked = change.tracked;
    changes.push(change);
    let folder = root.join(&path);
    if folder.is_symlink() || !folder.join(".git").exists() {
        return Ok(());
    }
    let files = Git::in_folder(&folder).run(&[
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ])?;
    for file in files.split_terminator('\0') {
        let path = format!("{path}/{}", file.trim_end_matches('/'));
        add_with_contents(root, Change { path, tracked }, changes)?;
    }
    Ok(())
}

/// The edited files that git was told not to look at, which `git status` leaves out.
fn hidden_changes(repo: &Repo) -> Result<Vec<Change>> {
    let listing = repo.git(&["ls-files", "-z", "-v", "--stage"])?;
    // An entry has a tag, a mode, a blob and a stage, and then a tab and the path.
    let edited = |entry: &str| {
        let (fields, path) = entry.split_once('\t')?;
        if !fields.starts_with(|tag: char| tag == 'S' || tag.is_lowercase()) {
            return None;
        }
        let stored = fields.split(' ').nth(2)?;
        let present = git2::Oid::hash_file(git2::ObjectType::Blob, repo.root.join(path)).ok()?;
        (present.to_string() != stored).then(|| Change {
            path: path.to_string(),
            tracked: true,
        })
    };
    Ok(listing.split('\0').filter_map(edited).collect())
}
