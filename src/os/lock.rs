//! Locks between processes. Each lasts while its file is held, and so ends with its process.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use camino::Utf8Path;

use super::guard::is_interrupted;
use crate::model::{Error, OrUnfit, Result};

const PAUSE: Duration = Duration::from_millis(100);
/// A lock that is still held after so many pauses belongs to a process that is at work.
const PAUSES_BEFORE_REFUSAL: u32 = 20;

/// `None` if another process has it. A file system without locks gives an error.
pub fn attempt(path: &Utf8Path) -> Result<Option<File>> {
    let folder = path.parent().unwrap_or(path);
    let file = fs::create_dir_all(folder)
        .and_then(|()| File::options().append(true).create(true).open(path))
        .or_unfit("write in", folder)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(Error::unfit(format!("cannot lock {path}: {error}")).hint(
                "the work folder (--work-dir) and the database (--db) need a file system with \
                 locks; Lustre has them when it is mounted with `flock` or `localflock`",
            ))
        }
    }
}

/// The same, but with a little patience. `status` holds a lock for a moment to look at it, and so does a child
/// that a killed process was just starting.
pub fn claim(path: &Utf8Path) -> Result<Option<File>> {
    for _ in 0..PAUSES_BEFORE_REFUSAL {
        if let Some(lock) = attempt(path)? {
            return Ok(Some(lock));
        }
        std::thread::sleep(PAUSE);
    }
    attempt(path)
}

/// Waits for a lock, until we are interrupted. `on_wait` is called if it is not free at once.
pub fn wait(path: &Utf8Path, on_wait: impl FnOnce()) -> Result<File> {
    let mut on_wait = Some(on_wait);
    while !is_interrupted() {
        if let Some(lock) = attempt(path)? {
            return Ok(lock);
        }
        if let Some(tell) = on_wait.take() {
            tell();
        }
        std::thread::sleep(PAUSE);
    }
    Err(Error::interrupted())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_is_held_for_a_moment_is_claimed() {
        let folder = tempfile::tempdir().unwrap();
        let path = Utf8Path::from_path(folder.path()).unwrap().join("lock");
        let held = attempt(&path).unwrap().unwrap();
        assert!(attempt(&path).unwrap().is_none());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(PAUSE);
                drop(held);
            });
            assert!(claim(&path).unwrap().is_some());
        });
    }
}
