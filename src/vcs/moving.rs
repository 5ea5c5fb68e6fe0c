//! Moves a large private checkout to another commit, and leaves it as a fresh checkout would be.
//!
//! Git would look at every file once for what is untracked and once for what is edited, and then merge
//! the whole index. An inventory finds both in one look, and git then writes only what differs.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::checkout::{is_sparse, read_tree};
use super::{Repo, git};
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::{remove, write};
use crate::os::inventory::{Inventory, await_next_tick, change_time};

/// Git compares each path that it is given with every entry of the index, so a merge is quicker for more.
const MOST_NAMED_PATHS: usize = 100;
const LINK: &str = ".git";
/// A copy of the index, since a test or a build may run git in its checkout.
const KEPT_INDEX: &str = "index.pristine";

/// A checkout as git left it.
#[derive(Serialize, Deserialize)]
struct Pristine {
    commit: String,
    index_time: Option<(i64, i64)>,
    files: Inventory,
}

fn record_in(admin: &Utf8Path) -> Utf8PathBuf {
    admin.join("pristine")
}

impl Pristine {
    fn read(admin: &Utf8Path) -> Result<Self> {
        let record = record_in(admin);
        rmp_serde::from_slice(&fs::read(&record).or_unfit("read", &record)?).or_unfit("read", &record)
    }

    fn write(commit: &str, files: Inventory, admin: &Utf8Path) -> Result<()> {
        let record = record_in(admin);
        let index = admin.join("index");
        fs::copy(&index, admin.join(KEPT_INDEX)).or_unfit("copy", &index)?;
        await_next_tick(admin)?;
        let pristine = Self { commit: commit.into(), index_time: change_time(&index), files };
        write(&record, rmp_serde::to_vec(&pristine).or_unfit("write", &record)?)
    }
}

/// Notes what a checkout holds, so that it can be moved. Git must have just written it.
pub fn make_movable(commit: &str, tree: &Utf8Path, admin: &Utf8Path) -> Result<()> {
    Pristine::write(commit, Inventory::take(tree)?, admin)
}

pub fn is_movable(admin: &Utf8Path) -> bool {
    record_in(admin).exists()
}

/// Whether a movable checkout holds its commit's files and nothing else.
pub fn is_pristine(tree: &Utf8Path, admin: &Utf8Path) -> bool {
    let Ok(pristine) = Pristine::read(admin) else { return false };
    pristine.index_time == change_time(&admin.join("index"))
        && Inventory::take(tree).is_ok_and(|files| files == pristine.files)
}

impl Repo {
    /// Makes a movable checkout, which may have been renamed, hold `commit` and nothing else.
    /// After an error it is in no known state, and is no longer movable.
    pub fn move_checkout(&self, commit: &str, tree: &Utf8Path, admin: &Utf8Path) -> Result<()> {
        let pristine = Pristine::read(admin);
        remove(&record_in(admin))?;
        let mut pristine = pristine?;
        let mut lacking = pristine.files.prune(tree)?;
        lacking.retain(|path| path != LINK);
        lacking.iter().for_each(|path| remove_empty_folders_above(tree, path));
        self.link(commit, tree, admin).or_unfit("write in", tree)?;

        let differing = git(tree, &["diff-tree", "-r", "-z", "--name-only", &pristine.commit, commit])?;
        let mut paths: Vec<String> = differing.split_terminator('\0').map(String::from).collect();
        // The first changes how files are written that git would leave alone. The second brings submodules.
        let is_special = |path: &&String| path.ends_with(".gitattributes") || *path == ".gitmodules";
        if let Some(path) = paths.iter().find(is_special) {
            return Err(Error::unfit(format!("{path} differs, so {tree} cannot be moved")));
        }
        let is_whole = lacking.is_empty();
        paths.extend(lacking);

        put_index_back(admin, !paths.is_empty()).or_unfit("write in", admin)?;
        let has_moved = if paths.is_empty() {
            true
        } else if paths.len() <= MOST_NAMED_PATHS && !is_sparse(admin) {
            restore(tree, commit, &paths).is_ok()
        } else {
            is_whole && read_tree("-m", commit, tree, admin).is_ok()
        };
        if !has_moved {
            read_tree("--reset", commit, tree, admin)?;
            return make_movable(commit, tree, admin);
        }
        paths.push(LINK.into());
        pristine.files.update(tree, &paths);
        Pristine::write(commit, pristine.files, admin)
    }
}

/// Git removes a folder along with its last file, but not if that file has gone already.
fn remove_empty_folders_above(tree: &Utf8Path, path: &str) {
    for folder in Utf8Path::new(path).ancestors().skip(1).filter(|folder| *folder != "") {
        // This fails for a folder that still holds something, which is as it should be.
        let _ = fs::remove_dir(tree.join(folder));
    }
}

fn put_index_back(admin: &Utf8Path, is_rewritten_next: bool) -> std::io::Result<()> {
    let index = admin.join("index");
    // A rename over a file would wait for the disk.
    fs::remove_file(&index)?;
    fs::rename(admin.join(KEPT_INDEX), &index)?;
    if is_rewritten_next {
        // Git reads every file again that is no older than the index, as it cannot tell edits within
        // one second. The inventory has just shown that there are none.
        File::open(index)?.set_modified(SystemTime::now() + Duration::from_secs(1))?;
    }
    Ok(())
}

/// Makes some paths what they are at a commit, in the index and in the files.
fn restore(tree: &Utf8Path, commit: &str, paths: &[String]) -> Result<()> {
    let mut arguments = vec!["--literal-pathspecs", "restore", "--no-recurse-submodules", "--staged"];
    arguments.extend(["--worktree", "--source", commit, "--"]);
    arguments.extend(paths.iter().map(String::as_str));
    git(tree, &arguments).map(drop)
}
