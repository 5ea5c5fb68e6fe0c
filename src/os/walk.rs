//! Looks at every file of a large tree, on several cores.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use itertools::Itertools;

use super::cores;

/// Fewer folders than this are not worth a thread.
const FOLDERS_FOR_A_THREAD: usize = 32;
const MOST_THREADS: usize = 8;

/// The name and the metadata of something in a folder.
pub type Entry = (OsString, Metadata);

/// What was made of some folders, and the folders inside them.
type Level<T> = (Vec<(PathBuf, T)>, Vec<PathBuf>);

/// A folder that cannot be read has no entries.
pub fn entries_of(folder: &Path) -> Vec<Entry> {
    // An entry's own metadata is asked of its open folder, which is quicker than by its whole path.
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)))
        .collect()
}

fn read_folders<T>(
    top: &Path,
    folders: &[PathBuf],
    describe: impl Fn(&Path, Vec<Entry>) -> T,
) -> Level<T> {
    let mut described = Vec::new();
    let mut inner_folders = Vec::new();
    for folder in folders {
        let entries = entries_of(&top.join(folder));
        let inner = entries.iter().filter(|(_, metadata)| metadata.is_dir());
        inner_folders.extend(inner.map(|(name, _)| folder.join(name)));
        described.push((folder.clone(), describe(folder, entries)));
    }
    (described, inner_folders)
}

/// A folder and each one below it, with its path from there and what `describe` makes of its entries.
/// A folder comes before those inside it.
pub fn folders_below<T: Send>(
    top: &Utf8Path,
    describe: impl Fn(&Path, Vec<Entry>) -> T + Sync,
) -> Vec<(PathBuf, T)> {
    let read = |folders: &[PathBuf]| read_folders(top.as_std_path(), folders, &describe);
    let mut found = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while !folders.is_empty() {
        let levels = if folders.len() < 2 * FOLDERS_FOR_A_THREAD {
            vec![read(&folders)]
        } else {
            let share = folders
                .len()
                .div_ceil(cores().min(MOST_THREADS))
                .max(FOLDERS_FOR_A_THREAD);
            std::thread::scope(|scope| {
                let readers = folders
                    .chunks(share)
                    .map(|own| scope.spawn(|| read(own)))
                    .collect_vec();
                let joined = readers.into_iter().map(|reader| reader.join());
                joined
                    .map(|level| level.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                    .collect()
            })
        };
        folders.clear();
        for (described, inner_folders) in levels {
            found.extend(described);
            folders.extend(inner_folders);
        }
    }
    found
}

/// Each entry below a folder, with its path from there. A folder comes before its entries.
pub fn entries_below<T: Send>(top: &Utf8Path, describe: fn(&Metadata) -> T) -> Vec<(PathBuf, T)> {
    let describe_each = |folder: &Path, entries: Vec<Entry>| {
        entries
            .iter()
            .map(|(name, metadata)| (folder.join(name), describe(metadata)))
            .collect_vec()
    };
    folders_below(top, describe_each)
        .into_iter()
        .flat_map(|(_, entries)| entries)
        .collect()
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
            .into_iter()
            .map(|(path, ())| path)
            .collect_vec();
        assert_eq!((paths.len(), paths.iter().all_unique()), (600, true));
        assert!(paths.is_sorted_by_key(|path| path.components().count()));
    }
}
