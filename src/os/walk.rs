//! Looks at every file of a large tree, on several cores.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use itertools::Itertools;

use super::cores;
use crate::model::{OrUnfit, Result};

/// Fewer folders than this are not worth a thread.
const FOLDERS_FOR_A_THREAD: usize = 32;
const MOST_THREADS: usize = 8;

/// What was found in some folders. All paths are from the top of the walk.
struct Found<T> {
    entries: Vec<(PathBuf, T)>,
    /// The folders among the entries that have not been read yet.
    unread: Vec<PathBuf>,
    first_error: Option<io::Error>,
}

impl<T> Found<T> {
    fn nothing() -> Self {
        Self {
            entries: Vec::new(),
            unread: Vec::new(),
            first_error: None,
        }
    }

    fn read(&mut self, top: &Path, folder: &Path, describe: fn(&Metadata) -> T) -> io::Result<()> {
        for entry in fs::read_dir(top.join(folder))? {
            let entry = entry?;
            // This asks the open folder, which is quicker than going by the whole path.
            let metadata = match entry.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                metadata => metadata?,
            };
            let path = folder.join(entry.file_name());
            if metadata.is_dir() {
                self.unread.push(path.clone());
            }
            self.entries.push((path, describe(&metadata)));
        }
        Ok(())
    }

    fn in_folders(top: &Path, folders: &[PathBuf], describe: fn(&Metadata) -> T) -> Self {
        let mut found = Self::nothing();
        for folder in folders {
            if let Err(error) = found.read(top, folder, describe) {
                let message = format!("{}: {error}", folder.display());
                found.first_error.get_or_insert(io::Error::other(message));
            }
        }
        found
    }

    fn add(&mut self, more: Self) {
        self.entries.extend(more.entries);
        self.unread.extend(more.unread);
        self.first_error = self.first_error.take().or(more.first_error);
    }
}

/// Reads one level of folders after another, and shares a wide level among threads.
fn walk<T: Send>(top: &Path, describe: fn(&Metadata) -> T) -> Found<T> {
    let mut found = Found::in_folders(top, &[PathBuf::new()], describe);
    while !found.unread.is_empty() {
        let level = std::mem::take(&mut found.unread);
        if level.len() < 2 * FOLDERS_FOR_A_THREAD {
            found.add(Found::in_folders(top, &level, describe));
            continue;
        }
        let threads = cores().min(MOST_THREADS);
        let share = level.len().div_ceil(threads).max(FOLDERS_FOR_A_THREAD);
        std::thread::scope(|scope| {
            let readers = level
                .chunks(share)
                .map(|folders| scope.spawn(move || Found::in_folders(top, folders, describe)))
                .collect_vec();
            for reader in readers {
                match reader.join() {
                    Ok(more) => found.add(more),
                    Err(panic) => std::panic::resume_unwind(panic),
                }
            }
        });
    }
    found
}

/// Each entry below a folder, with its path from there and what `describe` makes of it. A folder
/// comes before its entries, and links are not followed.
pub fn entries_below<T: Send>(
    top: &Utf8Path,
    describe: fn(&Metadata) -> T,
) -> Result<Vec<(PathBuf, T)>> {
    let found = walk(top.as_std_path(), describe);
    match found.first_error {
        Some(error) => Err(error).or_unfit("read all of", top),
        None => Ok(found.entries),
    }
}

/// The same for an estimate, which may leave out what cannot be read.
pub fn readable_entries_below<T: Send>(
    top: &Utf8Path,
    describe: fn(&Metadata) -> T,
) -> Vec<(PathBuf, T)> {
    walk(top.as_std_path(), describe).entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_tree_gives_each_entry_once_and_after_its_folder() {
        let top = camino_tempfile::tempdir().unwrap();
        for number in 0..200 {
            crate::os::files::write(&top.path().join(format!("{number}/inner/file")), "").unwrap();
        }
        let paths = entries_below(top.path(), |_| ())
            .unwrap()
            .into_iter()
            .map(|(path, ())| path)
            .collect_vec();
        assert_eq!(paths.len(), 600);
        assert!(paths.iter().all_unique());
        assert!(paths.is_sorted_by_key(|path| path.components().count()));
        assert!(entries_below(&top.path().join("missing"), |_| ()).is_err());
    }
}
