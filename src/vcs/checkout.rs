//! Private checkouts.
//!
//! Each is a linked worktree, as `git worktree add` makes, whose own files lie beside it and not
//! in the user's `.git`. So the repository may be read-only, `git worktree list` stays clean,
//! and deleting the cache leaves nothing behind.

use std::fs;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, TreeWalkMode, TreeWalkResult};

use super::{Repo, git};
use crate::model::{OrUnfit, Result, digest};

impl Repo {
    /// Makes `tree` hold `commit`, submodules included. Files that git does not track are left,
    /// and so are the times of those that do not change. Gives the submodules that are not at hand.
    pub fn check_out(&self, commit: &str, tree: &Path, admin: &Path) -> Result<Vec<String>> {
        if !tree.join(".git").exists() {
            self.link(commit, tree, admin).or_unfit("create", tree)?;
        }
        let sparse = format!("core.sparseCheckout={}", admin.join("info/sparse-checkout").exists());
        git(tree, &["-c", &sparse, "-c", "submodule.recurse=false", "read-tree", "--reset", "-u", commit])?;
        fs::write(admin.join("HEAD"), format!("{commit}\n")).or_unfit("write in", admin)?;
        let mut absent = Vec::new();
        if !tree.join(".gitmodules").exists() {
            return Ok(absent);
        }
        for (path, id) in self.gitlinks(commit).or_unfit("read the submodules of", &self.root)? {
            let Some(module) = self.submodule(tree, &path) else {
                absent.push(path);
                continue;
            };
            let id = id.to_string();
            if module.resolve(&id).is_none() {
                git(module.git.path(), &["fetch", "--quiet", "--no-write-fetch-head", "origin", &id])?;
            }
            let inner =
                module.check_out(&id, &tree.join(&path), &admin.join("modules").join(digest(&path)))?;
            absent.extend(inner.into_iter().map(|inner| format!("{path}/{inner}")));
        }
        Ok(absent)
    }

    fn link(&self, commit: &str, tree: &Path, admin: &Path) -> std::io::Result<()> {
        fs::create_dir_all(tree)?;
        fs::create_dir_all(admin.join("info"))?;
        fs::write(admin.join("HEAD"), format!("{commit}\n"))?;
        fs::write(admin.join("commondir"), format!("{}\n", self.git.commondir().display()))?;
        fs::write(admin.join("gitdir"), format!("{}\n", tree.join(".git").display()))?;
        if self.git.config().and_then(|config| config.get_bool("core.sparseCheckout")).unwrap_or(false) {
            fs::copy(self.git.path().join("info/sparse-checkout"), admin.join("info/sparse-checkout"))?;
        }
        fs::write(tree.join(".git"), format!("gitdir: {}\n", admin.display()))
    }

    fn gitlinks(&self, commit: &str) -> std::result::Result<Vec<(String, Oid)>, git2::Error> {
        let mut links = Vec::new();
        self.git.find_commit(Oid::from_str(commit)?)?.tree()?.walk(
            TreeWalkMode::PreOrder,
            |folder, entry| {
                if entry.kind() == Some(ObjectType::Commit) {
                    links.push((
                        format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes())),
                        entry.id(),
                    ));
                }
                TreeWalkResult::Ok
            },
        )?;
        Ok(links)
    }

    /// The user's own copy of a submodule: in their tree, or kept by git under its name.
    fn submodule(&self, tree: &Path, path: &str) -> Option<Self> {
        let listing = git(tree, &["config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$"])
            .unwrap_or_default();
        let entry =
            listing.split('\0').filter_map(|entry| entry.split_once('\n')).find(|(_, value)| *value == path);
        let name = entry.and_then(|(key, _)| key.strip_prefix("submodule.")?.strip_suffix(".path"));
        let kept = name.map(|name| self.git.commondir().join("modules").join(name));
        let open = |root: PathBuf| Some(Self { git: git2::Repository::open(&root).ok()?, root });
        open(self.root.join(path)).or_else(|| kept.and_then(open))
    }
}

/// Applies a patch to a checkout, and gives the paths that it touches. One that the checkout
/// already has is no failure.
pub fn apply_patch(tree: &Path, patch: &Path) -> Result<Vec<PathBuf>> {
    let patch = patch.to_string_lossy();
    // A folder that is no checkout must not be taken for part of a repository above it.
    let apply = |flags: &[&str]| git(tree, &[&["--git-dir=.git", "apply"], flags, &["--", &patch]].concat());
    apply(&[]).or_else(|error| apply(&["--reverse", "--check"]).map_err(|_| error))?;
    let counts = apply(&["--numstat", "-z"])?;
    Ok(counts
        .split('\0')
        .filter_map(|entry| entry.splitn(3, '\t').nth(2))
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
        .collect())
}
