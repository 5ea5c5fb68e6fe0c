//! Private checkouts.
//!
//! Each is a linked worktree, as `git worktree add` makes, whose own files lie beside it and not
//! in the user's `.git`. So the repository may be read-only, `git worktree list` stays clean,
//! and deleting the cache leaves nothing behind.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Repo, git};
use crate::model::{OrUnfit, Result, digest};
use crate::os::files::write;

impl Repo {
    /// Makes `tree` hold `commit`, submodules included. Files that git does not track are left,
    /// and so are the times of those that do not change. `pinned` is a submodule to put at another
    /// commit than its own. Gives the submodules that are not at hand.
    pub fn check_out(
        &self,
        commit: &str,
        pinned: Option<(&str, &str)>,
        tree: &Utf8Path,
        admin: &Utf8Path,
    ) -> Result<Vec<String>> {
        if !tree.join(".git").exists() {
            if let Some(patterns) = self.sparse_patterns() {
                write(&admin.join("info/sparse-checkout"), patterns)?;
            }
            self.link(commit, tree, admin).or_unfit("create", tree)?;
        }
        let read_tree = |mode| read_tree(mode, commit, tree, admin);
        // `--reset` looks at every file, on one core. A merge looks only at those that it writes.
        if !admin.join("index").exists() || !merges_without_edits(tree, || read_tree("-m").is_ok())
        {
            read_tree("--reset")?;
        }
        fs::write(admin.join("HEAD"), format!("{commit}\n")).or_unfit("write in", admin)?;
        let (mut absent, mut modules) = (Vec::new(), self.submodules(commit)?);
        modules.extend(pinned.map(|(path, id)| (path.into(), id.into())));
        for (path, id) in modules {
            let Some(module) = self.submodule(tree, &path) else {
                absent.push(path);
                continue;
            };
            module.obtain(&id)?;
            let inner = module.check_out(
                &id,
                None,
                &tree.join(&path),
                &admin.join("modules").join(digest(&path)),
            )?;
            absent.extend(inner.into_iter().map(|inner| format!("{path}/{inner}")));
        }
        Ok(absent)
    }

    /// Ties a checkout, its own files and this repository together, wherever they now are.
    pub(super) fn link(
        &self,
        commit: &str,
        tree: &Utf8Path,
        admin: &Utf8Path,
    ) -> std::io::Result<()> {
        fs::create_dir_all(tree)?;
        fs::create_dir_all(admin.join("info"))?;
        fs::write(admin.join("HEAD"), format!("{commit}\n"))?;
        fs::write(
            admin.join("commondir"),
            format!("{}\n", self.git.commondir().display()),
        )?;
        fs::write(admin.join("gitdir"), format!("{}\n", tree.join(".git")))?;
        fs::write(tree.join(".git"), format!("gitdir: {}\n", admin))
    }
}

pub(super) fn is_sparse(admin: &Utf8Path) -> bool {
    admin.join("info/sparse-checkout").exists()
}

/// Reads a commit into a checkout's index and files. `mode` is `-m` or `--reset`.
pub(super) fn read_tree(mode: &str, commit: &str, tree: &Utf8Path, admin: &Utf8Path) -> Result<()> {
    let sparse = format!("core.sparseCheckout={}", is_sparse(admin));
    // With no number of workers, git writes the files of a large checkout on every core.
    let settings = [
        "-c",
        &sparse,
        "-c",
        "submodule.recurse=false",
        "-c",
        "checkout.workers=0",
    ];
    git(
        tree,
        &[&settings[..], &["read-tree", mode, "-u", commit]].concat(),
    )
    .map(drop)
}

/// Does a merge, and meanwhile looks at the files that it leaves alone. Says whether it succeeded and
/// no tracked file is edited.
fn merges_without_edits(tree: &Utf8Path, merge: impl FnOnce() -> bool) -> bool {
    let is_unedited = || git(tree, &["diff-files", "--quiet"]).is_ok();
    let (has_merged, seemed_unedited) = std::thread::scope(|scope| {
        let look = scope.spawn(is_unedited);
        (merge(), look.join().unwrap_or(false))
    });
    // The first look may have met a file that the merge had just written.
    has_merged && (seemed_unedited || is_unedited())
}

/// Applies a patch to a checkout, and gives the paths that it touches. One that the checkout
/// already has is no failure.
pub fn apply_patch(tree: &Utf8Path, patch: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let patch = patch.to_string();
    // A folder that is no checkout must not be taken for part of a repository above it.
    let apply = |flags: &[&str]| {
        git(
            tree,
            &[&["--git-dir=.git", "apply"], flags, &["--", &patch]].concat(),
        )
    };
    apply(&[]).or_else(|error| apply(&["--reverse", "--check"]).map_err(|_| error))?;
    let counts = apply(&["--numstat", "-z"])?;
    Ok(counts
        .split('\0')
        .filter_map(|entry| entry.splitn(3, '\t').nth(2))
        .filter(|path| !path.is_empty())
        .map(Utf8PathBuf::from)
        .collect())
}
