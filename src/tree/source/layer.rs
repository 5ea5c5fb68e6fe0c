//! Files that are laid over a checkout, and the copies that they are laid from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::{content_of, create_folder};
use crate::workdir::{make_way_for, publish};

/// A time in 1987, which is older than any source. Backdated files are older still.
const LONG_AGO: Duration = Duration::from_secs(1 << 29);

/// Whether git has a file of the user's. If not, the user's own build may have generated it.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Written,
    MaybeGenerated,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Entry {
    File {
        /// A digest, which is also the name of its copy.
        content: String,
        executable: bool,
        /// It may have been generated, so it gets a time that has make generate it again.
        backdated: bool,
        #[serde(skip)]
        original: Utf8PathBuf,
        /// When the original was last changed.
        #[serde(skip)]
        time: SystemTime,
    },
    Link(Utf8PathBuf),
    Gone,
}

/// Files to lay over a checkout, by their path in it.
pub type Layer = BTreeMap<Utf8PathBuf, Entry>;

/// A digest of each entry of a layer, under a name for people. `folder` begins each path in the names.
pub fn digests<'a>(
    layer: &'a Layer,
    folder: &'a Utf8Path,
) -> impl Iterator<Item = (String, String)> {
    layer
        .iter()
        .map(|(path, entry)| (format!("the file {}", folder.join(path)), digest(entry)))
}

/// What was laid in a tree, by the paths among its files. An incremental tree needs this for its next commit.
#[derive(Default, Serialize, Deserialize)]
pub struct Laid {
    /// What is laid or patched over the present commit.
    pub paths: BTreeSet<Utf8PathBuf>,
    /// The contents with which each file was last laid, over whichever commit.
    contents: BTreeMap<Utf8PathBuf, String>,
}

/// The folder that holds a copy of each file, under its digest.
#[derive(Clone)]
pub struct FileStore(pub Utf8PathBuf);

impl FileStore {
    /// Copies a file aside, and gives the name of the copy.
    pub fn keep(&self, file: &Utf8Path) -> Result<String> {
        let content = content_of(file).map_err(|error| Error::unreadable(file, error))?;
        let copy = |draft: &Utf8Path| io::copy(&mut File::open(file)?, &mut File::create(draft)?);
        publish(&self.0.join(&content), |draft| {
            copy(draft).map(drop).or_unfit("write in", &self.0)
        })?;
        Ok(content)
    }

    pub fn entry(&self, file: &Utf8Path, origin: Origin) -> Result<Entry> {
        let metadata = match file.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) => {
                return match error.kind() {
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Ok(Entry::Gone),
                    _ => Err(Error::unreadable(file, error)),
                };
            }
        };
        Ok(if metadata.is_symlink() {
            Entry::Link(file.read_link_utf8().or_unfit("read", file)?)
        } else if metadata.is_file() {
            Entry::File {
                content: self.keep(file)?,
                executable: metadata.permissions().mode() & 0o100 != 0,
                backdated: origin == Origin::MaybeGenerated,
                original: file.into(),
                time: metadata.modified().or_unfit("read", file)?,
            }
        } else {
            Entry::Gone
        })
    }

    /// Writes a layer into a tree's files. A file that is right already keeps its time.
    ///
    /// A generated file is newer than its sources. So backdated files get their times in the reverse
    /// order, and make finds each one out of date that it has a rule for.
    pub fn lay(&self, layer: &Layer, files: &Utf8Path, laid: &mut Laid) -> Result<()> {
        // What is gone goes first, since another entry may take the place of a folder above it. Links
        // come next, and then files, the oldest first.
        let order = |(_, entry): &(&Utf8PathBuf, &Entry)| match entry {
            Entry::Gone => None,
            Entry::Link(_) => Some(None),
            Entry::File { time, .. } => Some(Some(*time)),
        };
        for (rank, (inside, entry)) in layer.iter().sorted_by_key(order).enumerate() {
            let target = files.join(inside);
            laid.paths.insert(inside.clone());
            match entry {
                Entry::Gone => make_way_for(files, inside)?,
                Entry::Link(destination) => {
                    make_way_for(files, inside)?;
                    create_folder(target.parent().unwrap_or(files))?;
                    symlink(destination, &target).or_unfit("write", &target)?;
                }
                Entry::File {
                    content,
                    executable,
                    backdated,
                    original,
                    ..
                } => {
                    let earlier = laid.contents.insert(inside.clone(), content.clone());
                    if !holds(&target, content) {
                        make_way_for(files, inside)?;
                        self.copy_out(content, original, &target)?;
                        // What was built from the file before the user edited it must be built again.
                        let was_edited = earlier.is_some_and(|earlier| earlier != *content);
                        if *backdated && !was_edited {
                            backdate(&target, rank).or_unfit("write", &target)?;
                        }
                    }
                    let mode = if *executable { 0o755 } else { 0o644 };
                    fs::set_permissions(&target, fs::Permissions::from_mode(mode))
                        .or_unfit("write", &target)?;
                }
            }
        }
        Ok(())
    }

    fn copy_out(&self, content: &str, original: &Utf8Path, target: &Utf8Path) -> Result<()> {
        let copy = self.0.join(content);
        if !copy.exists() && self.keep(original)? != content {
            return Err(Error::unfit(format!(
                "{original} has changed, and the cache has lost its copy"
            ))
            .hint("start again"));
        }
        create_folder(target.parent().unwrap_or(target))?;
        fs::copy(copy, target).map(drop).or_unfit("write", target)
    }
}

/// Whether a file has these contents, and no link leads to it.
fn holds(file: &Utf8Path, content: &str) -> bool {
    file.canonicalize_utf8().is_ok_and(|real| real == file)
        && content_of(file).is_ok_and(|present| present == content)
}

/// Two seconds between files are enough for any file system to tell their times apart.
fn backdate(file: &Utf8Path, rank: usize) -> io::Result<()> {
    let age = Duration::from_secs(2 * rank as u64);
    File::open(file)?.set_modified(SystemTime::UNIX_EPOCH + LONG_AGO - age)
}
