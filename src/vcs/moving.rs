//! Moves a large private checkout to another commit, and leaves it as a fresh checkout would be.
//!
//! Git would look at every file once for what is untracked and once for what is edited, and then merge
//! the whole index. An inventory finds both in one look, and git then writes only what differs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::checkout::{is_sparse, read_tree};
use super::{Repo, git};
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::{remove, write};
use crate::os::inventory::{Inventory, await_next_tick, change_time, folders_towards};

/// Git compares each path that it is given with every entry of the index, so a merge is quicker for more.
const MOST_NAMED_PATHS: usize = 100;
const LINK: &str = ".git";
/// A second name for the index, which a test or a build replaces if it runs git in its checkout.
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
        rmp_serde::from_slice(&fs::read(&record).or_unfit("read", &record)?)
            .or_unfit("read", &record)
    }

    fn write(commit: &str, files: Inventory, admin: &Utf8Path) -> Result<()> {
        let record = record_in(admin);
        let index = admin.join("index");
        fs::hard_link(&index, admin.join(KEPT_INDEX)).or_unfit("link", &index)?;
        await_next_tick(admin)?;
        let pristine = Self {
            commit: commit.into(),
            index_time: change_time(&index),
            files,
        };
        write(
            &record,
            rmp_serde::to_vec(&pristine).or_unfit("write", &record)?,
        )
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
    let Ok(pristine) = Pristine::read(admin) else {
        return false;
    };
    pristine.index_time == change_time(&admin.join("index"))
        && Inventory::take(tree).is_ok_and(|files| files == pristine.files)
}

impl Repo {
    /// Makes a movable checkout, which may have been renamed, hold `commit` and nothing else.
    /// After an error it is in no known state, and is no longer movable.
    pub fn move_checkout(&self, commit: &str, tree: &Utf8Path, admin: &Utf8Path) -> Result<()> {
        let pristine = Pristine::read(admin);
        remove(&record_in(admin))?;
        let Pristine {
            commit: earlier,
            mut files,
            ..
        } = pristine?;
        let differing = self.paths_to_move(&earlier, commit)?;

        // Git needs only the folders that it writes in to be clean, so the rest are looked at meanwhile.
        let mut paths = [&differing[..], &[LINK.into()]].concat();
        let lacking = prune(&files, tree, &folders_towards(&paths))?;
        self.link(commit, tree, admin).or_unfit("write in", tree)?;
        put_index_back(admin).or_unfit("write in", admin)?;
        let write = |differing: &[String], lacking: &[String]| {
            write_paths(commit, differing, lacking, tree, admin).is_ok()
        };
        let (has_moved, present) = std::thread::scope(|scope| {
            let writer = scope.spawn(|| write(&differing, &lacking));
            let present = Inventory::take(tree);
            (writer.join().unwrap_or(false), present)
        });
        let present = if has_moved {
            present?
        } else {
            Inventory::take(tree)?
        };
        if has_moved {
            paths.extend(lacking);
            files.update(tree, &paths);
        }

        let lacking = prune(&files, tree, &files.folders_unlike(&present))?;
        if has_moved && write(&[], &lacking) {
            files.update(tree, &lacking);
            return Pristine::write(commit, files, admin);
        }
        self.link(commit, tree, admin).or_unfit("write in", tree)?;
        read_tree("--reset", commit, tree, admin)?;
        make_movable(commit, tree, admin)
    }

    /// The paths that differ between two commits, unless one of them rules a move out.
    fn paths_to_move(&self, old: &str, new: &str) -> Result<Vec<String>> {
        let differing = git(
            &self.root,
            &["diff-tree", "-r", "-z", "--name-only", old, new],
        )?;
        let paths: Vec<String> = differing.split_terminator('\0').map(String::from).collect();
        // The first changes how files are written that git would leave alone. The second brings submodules.
        match paths
            .iter()
            .find(|path| path.ends_with(".gitattributes") || *path == ".gitmodules")
        {
            Some(path) => Err(Error::unfit(format!(
                "{path} differs, so a checkout cannot be moved"
            ))),
            None => Ok(paths),
        }
    }
}

/// Removes what is new or edited in some folders of a checkout, and gives the tracked paths that are gone.
fn prune(
    files: &Inventory,
    tree: &Utf8Path,
    folders: &BTreeSet<Utf8PathBuf>,
) -> Result<Vec<String>> {
    let mut lacking = files.prune(tree, folders)?;
    lacking.retain(|path| path != LINK);
    lacking
        .iter()
        .for_each(|path| remove_empty_folders_above(tree, path));
    Ok(lacking)
}

/// Git removes a folder along with its last file, but not if that file has gone already.
fn remove_empty_folders_above(tree: &Utf8Path, path: &str) {
    for folder in Utf8Path::new(path)
        .ancestors()
        .skip(1)
        .filter(|folder| *folder != "")
    {
        // This fails for a folder that still holds something, which is as it should be.
        let _ = fs::remove_dir(tree.join(folder));
    }
}

fn put_index_back(admin: &Utf8Path) -> std::io::Result<()> {
    // A rename does nothing where both names are of one file.
    fs::remove_file(admin.join("index"))?;
    fs::rename(admin.join(KEPT_INDEX), admin.join("index"))
}

/// Makes the paths that differ at a commit, and those that are lacking, what they are there, in the index
/// and in the files. It fails where only a reset can do that.
fn write_paths(
    commit: &str,
    differing: &[String],
    lacking: &[String],
    tree: &Utf8Path,
    admin: &Utf8Path,
) -> Result<()> {
    let paths = [differing, lacking].concat();
    if paths.is_empty() {
        return Ok(());
    }
    // Git reads every file again that is no older than the index, as it cannot tell edits within one
    // second. The inventory can, so git is spared that.
    let index = admin.join("index");
    let later = SystemTime::now() + Duration::from_secs(1);
    File::open(&index)
        .and_then(|file| file.set_modified(later))
        .or_unfit("write", &index)?;

    if paths.len() <= MOST_NAMED_PATHS && !is_sparse(admin) {
        let mut arguments = vec![
            "--literal-pathspecs",
            "restore",
            "--no-recurse-submodules",
            "--staged",
        ];
        arguments.extend(["--worktree", "--source", commit, "--"]);
        arguments.extend(paths.iter().map(String::as_str));
        git(tree, &arguments).map(drop)
    } else if lacking.is_empty() {
        read_tree("-m", commit, tree, admin)
    } else {
        Err(Error::unfit(format!(
            "a merge would not put back what {tree} lacks"
        )))
    }
}
