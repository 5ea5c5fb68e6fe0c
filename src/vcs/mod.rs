//! Git. History is read with libgit2; files are checked out by `git` itself, which also knows
//! partial clones, sparse patterns and filters. The user's tree, index and HEAD are never written.

mod checkout;
mod components;
mod history;
mod submodules;

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
pub use checkout::apply_patch;
pub use components::{ChangeLine, clone_partially};

use crate::model::{Error, OrUnfit, Result};
use crate::os::files::utf8;
use crate::os::helper;

/// These would point git at the repository of whoever started us, as in a hook.
pub const GIT_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

pub struct Repo {
    /// The working tree, or the repository itself if it is bare.
    pub root: Utf8PathBuf,
    git: git2::Repository,
}

/// Runs git in a folder, and gives what it printed.
fn git(folder: &Utf8Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    command.args([
        "-c",
        "core.hooksPath=/dev/null",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "gc.auto=0",
    ]);
    for name in GIT_VARIABLES {
        command.env_remove(name);
    }
    command
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_TERMINAL_PROMPT", "0");
    let verb = arguments
        .iter()
        .find(|word| !word.starts_with('-') && !word.contains('='))
        .unwrap_or(&"");
    let what = format!("git {verb} in {}", folder);
    let printed = helper::printed(
        &what,
        helper::run(command.args(arguments).current_dir(folder)),
    )?;
    let odd = |_| {
        Error::input(format!("a file name in {} is not UTF-8", folder))
            .hint("rename it, or have git ignore it")
    };
    String::from_utf8(printed).map_err(odd)
}

/// A path in the working tree that differs from HEAD.
pub struct Change {
    pub path: String,
    pub tracked: bool,
}

impl Repo {
    /// The repository that holds a folder, if any does.
    pub fn discover(folder: &Utf8Path) -> Result<Option<Self>> {
        let git = match git2::Repository::discover(folder) {
            Ok(git) => git,
            Err(error) if error.code() == git2::ErrorCode::NotFound => return Ok(None),
            Err(error) => {
                let refused = Error::input(format!(
                    "cannot open the repository of {}: {}",
                    folder,
                    error.message()
                ));
                let message = error.message().to_lowercase();
                return Err(if message.contains("refstorage") {
                    refused.hint(
                        "reftable is not supported: run `git refs migrate --ref-format=files`",
                    )
                } else if message.contains("object") && message.contains("format") {
                    refused.hint(
                        "SHA-256 is not supported: `git fast-export --all` into a repository \
                         made with --object-format=sha1",
                    )
                } else {
                    refused
                });
            }
        };
        let root = utf8(git.workdir().unwrap_or(git.path()))?;
        Ok(Some(Self {
            root: root.canonicalize_utf8().or_unfit("read", &root)?,
            git,
        }))
    }

    pub fn ignores(&self, path: &Utf8Path) -> bool {
        path != self.root && self.git.is_path_ignored(path.join("")).unwrap_or(false)
    }

    /// The full id of the commit that a revision names.
    pub fn resolve(&self, revision: &str) -> Option<String> {
        Some(
            self.git
                .revparse_single(revision)
                .ok()?
                .peel_to_commit()
                .ok()?
                .id()
                .to_string(),
        )
    }

    pub fn subject(&self, commit: &str) -> Option<String> {
        let commit = self
            .git
            .find_commit(git2::Oid::from_str(commit).ok()?)
            .ok()?;
        Some(String::from_utf8_lossy(commit.summary_bytes()?).into_owned())
    }

    /// Whether a commit has a file of the working tree, with other contents.
    pub fn differs_at(&self, commit: &str, file: &Utf8Path) -> bool {
        let Ok(inside) = file.strip_prefix(&self.root) else {
            return false;
        };
        let stored = self
            .git
            .revparse_single(&format!("{commit}:{inside}"))
            .map(|blob| blob.id());
        stored.is_ok_and(|stored| {
            git2::Oid::hash_file(git2::ObjectType::Blob, file).ok() != Some(stored)
        })
    }

    /// Whether HEAD has this path, or the submodule that holds it.
    pub fn tracks(&self, path: &Utf8Path) -> bool {
        let Ok(tree) = self.git.head().and_then(|head| head.peel_to_tree()) else {
            return false;
        };
        let is_submodule = |above: &Utf8Path| {
            tree.get_path(above.as_std_path())
                .is_ok_and(|entry| entry.kind() == Some(git2::ObjectType::Commit))
        };
        tree.get_path(path.as_std_path()).is_ok() || path.ancestors().any(is_submodule)
    }

    /// The paths in a commit whose folder and name are wanted. A commit that cannot be read has none.
    pub fn paths_at(
        &self,
        commit: &str,
        is_wanted: impl Fn(&Utf8Path, &Utf8Path) -> bool,
    ) -> Vec<Utf8PathBuf> {
        let mut paths = Vec::new();
        let visit = |folder: &str, entry: &git2::TreeEntry| {
            let name = String::from_utf8_lossy(entry.name_bytes());
            let (folder, name) = (Utf8Path::new(folder), Utf8Path::new(&*name));
            if is_wanted(folder, name) {
                paths.push(folder.join(name));
            }
            git2::TreeWalkResult::Ok
        };
        let tree = self
            .git
            .revparse_single(commit)
            .and_then(|commit| commit.peel_to_tree());
        let _ = tree.and_then(|tree| tree.walk(git2::TreeWalkMode::PreOrder, visit));
        paths
    }

    /// Uncommitted changes, and untracked files that are not ignored. A changed submodule comes
    /// whole: first its folder, then each of its files.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        if self.git.is_bare() {
            return Ok(changes);
        }
        let status = git(
            &self.root,
            &[
                "status",
                "--porcelain",
                "-z",
                "--untracked-files=all",
                "--no-renames",
            ],
        )?;
        for (state, path) in status
            .split('\0')
            .filter_map(|entry| entry.split_at_checked(3))
        {
            push_change(
                &self.root,
                path.trim_end_matches('/'),
                state != "?? ",
                &mut changes,
            )?;
        }
        changes.extend(self.hidden_changes()?.into_iter().map(|path| Change {
            path,
            tracked: true,
        }));
        Ok(changes)
    }

    /// The patterns of a sparse checkout, which a private checkout follows.
    pub fn sparse_patterns(&self) -> Option<String> {
        let is_sparse = git(&self.root, &["config", "--bool", "core.sparseCheckout"])
            .is_ok_and(|value| value.trim() == "true");
        is_sparse
            .then(|| std::fs::read_to_string(self.git.path().join("info/sparse-checkout")).ok())?
    }

    /// The edited files that git was told not to look at, which `git status` leaves out.
    fn hidden_changes(&self) -> Result<Vec<String>> {
        let listing = git(&self.root, &["ls-files", "-z", "-v", "--stage"])?;
        let edited = |entry: &str| {
            let (fields, path) = entry.split_once('\t')?;
            let mut fields = fields.split(' ');
            let is_hidden = fields
                .next()?
                .starts_with(|tag: char| tag == 'S' || tag.is_lowercase());
            let stored = fields.nth(1).filter(|_| is_hidden)?;
            let own = git2::Oid::hash_file(git2::ObjectType::Blob, self.root.join(path)).ok()?;
            (own.to_string() != stored).then(|| path.to_string())
        };
        Ok(listing.split('\0').filter_map(edited).collect())
    }

    /// Fetches `REMOTE/BRANCH`, or a branch of `origin`, and gives its tip.
    pub fn fetch(&self, branch: &str) -> Result<String> {
        let named = branch
            .split_once('/')
            .filter(|(remote, _)| self.git.find_remote(remote).is_ok());
        let (remote, branch) = named.unwrap_or(("origin", branch));
        let tracking = format!("refs/remotes/{remote}/{branch}");
        git(
            &self.root,
            &[
                "fetch",
                "--quiet",
                "--no-write-fetch-head",
                "--",
                remote,
                &format!("+refs/heads/{branch}:{tracking}"),
            ],
        )?;
        self.resolve(&tracking)
            .ok_or_else(|| Error::unfit(format!("{tracking} is not there after fetching it")))
    }
}

fn push_change(
    root: &Utf8Path,
    path: &str,
    tracked: bool,
    changes: &mut Vec<Change>,
) -> Result<()> {
    changes.push(Change {
        path: path.to_string(),
        tracked,
    });
    if root.join(path).join(".git").exists() {
        let files = git(
            &root.join(path),
            &[
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
            ],
        )?;
        for file in files.split('\0').filter(|file| !file.is_empty()) {
            push_change(
                root,
                &format!("{path}/{}", file.trim_end_matches('/')),
                tracked,
                changes,
            )?;
        }
    }
    Ok(())
}
