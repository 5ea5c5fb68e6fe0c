//! Files that are laid over a checkout, and the copies that they are laid from.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::Serialize;

use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::content_of;
use crate::workdir::{make_way_for, publish};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Entry {
    File {
        content: String,
        executable: bool,
        /// A command names it and git does not know it, so it may be left over from a build.
        backdated: bool,
        #[serde(skip)]
        origin: Utf8PathBuf,
    },
    Link(Utf8PathBuf),
    Gone,
}

/// Files to lay over a checkout, by their path in it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Layer(pub(super) BTreeMap<Utf8PathBuf, Entry>);

impl Layer {
    /// A digest of each entry, by its path.
    pub fn digests(&self) -> impl Iterator<Item = (&Utf8PathBuf, String)> {
        self.0.iter().map(|(path, entry)| (path, digest(entry)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.0.keys()
    }
}

/// The folder that holds a copy of each file, under its digest.
pub struct FileStore(pub(super) Utf8PathBuf);

impl FileStore {
    /// Copies a file aside, and gives the name of the copy.
    pub(super) fn keep(&self, file: &Utf8Path) -> Result<String> {
        let content = content_of(file).map_err(|error| Error::unreadable(file, error))?;
        let blob = self.0.join(&content);
        if File::open(&blob)
            .and_then(|blob| blob.set_modified(SystemTime::now()))
            .is_err()
        {
            let copy = |draft: &Utf8Path| {
                io::copy(&mut File::open(file)?, &mut File::create(draft)?).map(drop)
            };
            publish(&blob, |draft| copy(draft).or_unfit("write in", &self.0))?;
        }
        Ok(content)
    }

    pub(super) fn entry(&self, file: &Utf8Path, backdated: bool) -> Result<Entry> {
        Ok(match file.symlink_metadata() {
            Ok(link) if link.is_symlink() => {
                Entry::Link(file.read_link_utf8().or_unfit("read", file)?)
            }
            Ok(own) if own.is_file() => Entry::File {
                content: self.keep(file)?,
                executable: own.permissions().mode() & 0o100 != 0,
                backdated,
                origin: file.into(),
            },
            _ => Entry::Gone,
        })
    }

    /// Writes a layer into a checkout. A file that is right already keeps its time.
    pub fn lay(&self, layer: &Layer, tree: &Utf8Path) -> Result<()> {
        // What is gone goes first, since another entry may take the place of a folder above it.
        let gone_first = layer
            .0
            .iter()
            .sorted_by_key(|(_, entry)| **entry != Entry::Gone);
        for (inside, entry) in gone_first {
            let target = tree.join(inside);
            if let Entry::File { content, .. } = entry
                && target.canonicalize_utf8().is_ok_and(|real| real == target)
                && content_of(&target).is_ok_and(|own| own == *content)
            {
                set_mode(&target, entry).or_unfit("write", &target)?;
                continue;
            }
            if let Entry::File {
                content, origin, ..
            } = entry
                && !self.0.join(content).exists()
                && self.keep(origin)? != *content
            {
                return Err(Error::unfit(format!(
                    "{} has changed, and the cache has lost its copy",
                    origin
                ))
                .hint("start again"));
            }
            let existed = make_way_for(tree, inside)?;
            self.write(entry, &target, existed)
                .or_unfit("write", &target)?;
        }
        Ok(())
    }

    fn write(&self, entry: &Entry, target: &Utf8Path, existed: bool) -> io::Result<()> {
        if *entry != Entry::Gone {
            fs::create_dir_all(target.parent().unwrap_or(target))?;
        }
        match entry {
            Entry::Gone => Ok(()),
            Entry::Link(destination) => symlink(destination, target),
            Entry::File {
                content, backdated, ..
            } => {
                fs::copy(self.0.join(content), target)?;
                if *backdated && !existed {
                    // Older than any source, so that make builds it again if it knows how.
                    File::open(target)?
                        .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 29))?;
                }
                set_mode(target, entry)
            }
        }
    }
}

fn set_mode(target: &Utf8Path, entry: &Entry) -> io::Result<()> {
    let executable = matches!(
        entry,
        Entry::File {
            executable: true,
            ..
        }
    );
    fs::set_permissions(
        target,
        fs::Permissions::from_mode(if executable { 0o755 } else { 0o644 }),
    )
}
