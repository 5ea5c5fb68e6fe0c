//! A process's notice that it works in the work folder, and of the trees that it uses.
//!
//! A lease is a locked file, so it ends with its process, however that ends.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};

use super::layout::{Shelf, WorkFolder};
use super::removal::remove;
use crate::model::{OrUnfit, Result};
use crate::os::files::{entries, name, read_if_there};
use crate::os::{lock, new_uid};

/// The name of a lock that is held while a lease is taken, and while a process acts on the absence
/// of other leases.
const GATE: &str = "gate";

pub struct Lease {
    pub(super) work: WorkFolder,
    path: Utf8PathBuf,
    file: File,
    /// When it was taken, by the clock of the work folder's file system.
    pub(super) began: SystemTime,
    /// The names of the trees that this process has used, which the file lists too.
    trees: RefCell<HashSet<String>>,
}

/// What the processes that are alive use. While the value is held, no other process can begin.
pub(super) struct InUse {
    pub trees: HashSet<String>,
    pub has_other_processes: bool,
    _gate: File,
}

impl Lease {
    pub fn take(work: &WorkFolder) -> Result<Self> {
        work.claim()?;
        let _gate = close_gate(work)?;
        let path = work.shelf(Shelf::Leases).join(new_uid());
        let file = lock::wait(&path, || ())?;
        let began = file.metadata().and_then(|file| file.modified());
        Ok(Self {
            work: work.clone(),
            began: began.or_unfit("read", &path)?,
            path,
            file,
            trees: RefCell::default(),
        })
    }

    /// Keeps a tree from being trimmed for as long as this process lives.
    pub fn keep_tree(&self, folder: &Utf8Path) -> Result<()> {
        // The user may have deleted the work folder since we began.
        if !self.path.exists() {
            self.work.claim()?;
        }
        if self.trees.borrow_mut().insert(name(folder).into()) {
            let line = format!("{}\n", name(folder));
            (&self.file)
                .write_all(line.as_bytes())
                .and_then(|()| (&self.file).flush())
                .or_unfit("write", &self.path)?;
        }
        Ok(())
    }

    /// Reads the leases of the processes that are alive, and removes those that dead ones have
    /// left.
    pub(super) fn in_use(&self) -> Result<InUse> {
        let mut in_use = InUse {
            _gate: close_gate(&self.work)?,
            trees: self.trees.borrow().clone(),
            has_other_processes: false,
        };
        for other in entries(&self.work.shelf(Shelf::Leases))? {
            if other == self.path || name(&other) == GATE {
                continue;
            }
            if lock::attempt(&other)?.is_some() {
                remove(&other)?;
                continue;
            }
            in_use.has_other_processes = true;
            let list = read_if_there(&other)?.unwrap_or_default();
            let names = String::from_utf8_lossy(&list);
            in_use.trees.extend(names.lines().map(String::from));
        }
        Ok(in_use)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A lease that stays is unlocked, and the next trimming removes it.
        let _ = remove(&self.path);
    }
}

fn close_gate(work: &WorkFolder) -> Result<File> {
    lock::wait(&work.shelf(Shelf::Leases).join(GATE), || ())
}
