//! Tells which files below a folder each of a row of commands wrote, at a cost that does not grow with the folder.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use super::stamp::{Stamp, Stamps, stamps_below};

pub struct Changes {
    top: Utf8PathBuf,
    /// How each entry was when it was last seen, by its path from the top.
    known: Stamps,
    /// `None` once the kernel has failed to tell of everything.
    events: Option<OwnedFd>,
    /// The folder of each watch descriptor, from the top.
    folders: HashMap<i32, Utf8PathBuf>,
}

impl Changes {
    pub fn begin(top: &Utf8Path) -> Self {
        let mut changes = Self {
            top: top.into(),
            known: Stamps::new(),
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok(),
            folders: HashMap::new(),
        };
        changes.known = changes.watch_below(Utf8Path::new(""));
        changes
    }

    /// The files that were written since the last call.
    pub fn take(&mut self) -> Stamps {
        let mut seen = Stamps::new();
        for inside in self.named_by_the_kernel() {
            match self.top.join(&inside).symlink_metadata() {
                Ok(metadata) if metadata.is_dir() => seen.extend(self.watch_below(&inside)),
                Ok(metadata) => seen.extend([(inside.into_string(), Stamp::new(&metadata))]),
                Err(_) => {}
            }
        }
        // The kernel tells nothing of what a command has another machine write.
        if self.events.is_none() || seen.is_empty() {
            seen = stamps_below(&self.top);
        }
        seen.retain(|path, stamp| !stamp.is_folder() && self.known.get(path) != Some(stamp));
        self.known.extend(seen.clone());
        seen
    }

    /// Watches a folder and those in it, and gives all that they hold.
    fn watch_below(&mut self, inside: &Utf8Path) -> Stamps {
        self.watch(inside);
        let mut stamps = Stamps::new();
        for (path, stamp) in stamps_below(&self.top.join(inside)) {
            let path = inside.join(path);
            if stamp.is_folder() {
                self.watch(&path);
            }
            stamps.insert(path.into_string(), stamp);
        }
        stamps
    }

    fn watch(&mut self, inside: &Utf8Path) {
        let Some(events) = &self.events else {
            return;
        };
        let flags = WatchFlags::CLOSE_WRITE
            | WatchFlags::CREATE
            | WatchFlags::MOVED_TO
            | WatchFlags::ATTRIB;
        match inotify::add_watch(events, self.top.join(inside).as_std_path(), flags) {
            Ok(descriptor) => drop(self.folders.insert(descriptor, inside.into())),
            Err(_) => self.events = None,
        }
    }

    fn named_by_the_kernel(&mut self) -> BTreeSet<Utf8PathBuf> {
        let mut named = BTreeSet::new();
        let Some(events) = self.events.take() else {
            return named;
        };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&events, &mut buffer);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return named;
            }
            if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                named.insert(folder.join(&*name.to_string_lossy()));
            }
        }
        self.events = Some(events);
        named
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::files::write;

    #[test]
    fn each_call_gives_what_was_written_since_the_last_with_or_without_the_kernel() {
        for has_kernel in [true, false] {
            let top = camino_tempfile::tempdir().unwrap();
            write(&top.path().join("old/source"), "").unwrap();
            let mut changes = Changes::begin(top.path());
            changes.events.take_if(|_| !has_kernel);
            let mut after_writing = |paths: &[&str], text| {
                for path in paths {
                    write(&top.path().join(path), text).unwrap();
                }
                assert_eq!(Vec::from_iter(changes.take().into_keys()), paths);
            };
            after_writing(&["new/deep/a.o", "old/b.o"], "1");
            after_writing(&["c.o", "new/deep/a.o"], "22");
            after_writing(&[], "");
        }
    }
}
