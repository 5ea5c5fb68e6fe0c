//! Submodules, which come from the user's own clones of them.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use git2::{ObjectType, Oid, TreeWalkMode, TreeWalkResult};

use super::{Repo, git};
use crate::model::{OrUnfit, Result};
use crate::os::files::utf8;

impl Repo {
    /// The commit of each submodule at a commit, by its path.
    pub fn submodules(&self, commit: &str) -> Result<BTreeMap<String, String>> {
        let mut links = BTreeMap::new();
        let visit = |folder: &str, entry: &git2::TreeEntry| {
            if entry.kind() == Some(ObjectType::Commit) {
                let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
                links.insert(path, entry.id().to_string());
            }
            TreeWalkResult::Ok
        };
        let walk = || {
            let tree = self.git.find_commit(Oid::from_str(commit)?)?.tree()?;
            if tree.get_name(".gitmodules").is_some() {
                tree.walk(TreeWalkMode::PreOrder, visit)
            } else {
                Ok(())
            }
        };
        walk().or_unfit("read the submodules of", &self.root)?;
        Ok(links)
    }

    /// The submodules that differ between two commits, each with its commit at either.
    pub fn moved_submodules(&self, old: &str, new: &str) -> Result<BTreeMap<String, [String; 2]>> {
        let (mut before, after) = (self.submodules(old)?, self.submodules(new)?);
        let moved = |(path, new): (String, String)| {
            Some((before.remove(&path).filter(|old| *old != new)?, new, path))
        };
        Ok(after
            .into_iter()
            .filter_map(moved)
            .map(|(old, new, path)| (path, [old, new]))
            .collect())
    }

    /// The user's own copy of a submodule: in their tree, or kept by git under the name that it has in `tree`.
    pub fn submodule(&self, tree: &Utf8Path, path: &str) -> Option<Self> {
        let kept = || {
            let listing = git(
                tree,
                &[
                    "config",
                    "-z",
                    "--file",
                    ".gitmodules",
                    "--get-regexp",
                    r"\.path$",
                ],
            )
            .ok()?;
            let mut entries = listing
                .split('\0')
                .filter_map(|entry| entry.split_once('\n'));
            let (key, _) = entries.find(|(_, value)| *value == path)?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            utf8(self.git.commondir().join("modules").join(name)).ok()
        };
        let open = |root: Utf8PathBuf| {
            Some(Self {
                git: git2::Repository::open(&root).ok()?,
                root,
            })
        };
        open(self.root.join(path)).or_else(|| kept().and_then(open))
    }

    /// Fetches a commit from `origin`, unless it is here.
    pub fn obtain(&self, commit: &str) -> Result<()> {
        if self.resolve(commit).is_none() {
            git(
                &utf8(self.git.path())?,
                &[
                    "fetch",
                    "--quiet",
                    "--no-write-fetch-head",
                    "origin",
                    commit,
                ],
            )?;
        }
        Ok(())
    }
}
