//! Learns from the kernel which files below a folder are read and written, by any process on this machine.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::model::{OrUnfit, Result};

pub struct Watch {
    events: OwnedFd,
    /// The folder of each watch descriptor.
    folders: HashMap<i32, Utf8PathBuf>,
    links: Vec<Utf8PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Accesses {
    /// A link to a file that was read is here too, since it may be what was opened.
    pub read: BTreeSet<Utf8PathBuf>,
    pub written: BTreeSet<Utf8PathBuf>,
}

impl Watch {
    /// Folders beyond the kernel's limit on watches are not watched, and neither is what git keeps.
    pub fn begin(top: &Utf8Path) -> Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
        let mut watch = Self {
            events: events
                .map_err(std::io::Error::from)
                .or_unfit("watch", top)?,
            folders: HashMap::new(),
            links: Vec::new(),
        };
        let walk = walkdir::WalkDir::new(top).into_iter();
        for entry in walk
            .filter_entry(|entry| entry.file_name() != ".git")
            .flatten()
        {
            let Some(path) = Utf8Path::from_path(entry.path()) else {
                continue;
            };
            let flags = WatchFlags::CLOSE_NOWRITE | WatchFlags::CLOSE_WRITE;
            if entry.file_type().is_symlink() {
                watch.links.push(path.into());
            } else if entry.file_type().is_dir()
                && let Ok(descriptor) = inotify::add_watch(&watch.events, entry.path(), flags)
            {
                watch.folders.insert(descriptor, path.into());
            }
        }
        Ok(watch)
    }

    /// What has happened since the watch began.
    pub fn end(self) -> Accesses {
        let mut accesses = Accesses::default();
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while let Ok(event) = reader.next() {
            let name = event.file_name().and_then(|name| name.to_str().ok());
            let Some((folder, name)) = self.folders.get(&event.wd()).zip(name) else {
                continue;
            };
            if event.events() == ReadFlags::CLOSE_WRITE {
                accesses.written.insert(folder.join(name));
            } else if event.events() == ReadFlags::CLOSE_NOWRITE {
                accesses.read.insert(folder.join(name));
            }
        }
        for link in self.links {
            if link
                .canonicalize_utf8()
                .is_ok_and(|target| accesses.read.contains(&target))
            {
                accesses.read.insert(link);
            }
        }
        accesses
    }
}
