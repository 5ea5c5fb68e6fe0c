//! Looks at every file of a large tree, on several cores.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use itertools::Itertools;

use super::cores;

/// Fewer folders than this are not worth a thread.
const FOLDERS_FOR_A_THREAD: usize = 32;
const MOST_THREADS: usize = 8;

/// The entries of some folders, and those of them that are folders themselves.
type Level<T> = (Vec<(PathBuf, T)>, Vec<PathBuf>);

fn read_folders<T>(top: &Path, folders: &[PathBuf], describe: fn(&Metadata) -> T) -> Level<T> {
    let mut entries = Vec::new();
    let mut inner_folders = Vec::new();
    for folder in folders {
        // An entry's own metadata is asked of its open folder, which is quicker than by its whole path.
        for entry in fs::read_dir(top.join(folder)).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let inside = folder.join(entry.file_name());
            if metadata.is_dir() {
                inner_folders.push(inside.clone());
            }
            entries.push((inside, describe(&metadata)));
        }
    }
    (entries, inner_folders)
}

/// Each entry below a folder, with its path from there. A folder comes before its entries.
pub fn entries_below<T: Send>(top: &Utf8Path, describe: fn(&Metadata) -> T) -> Vec<(PathBuf, T)> {
    let read = |folders: &[PathBuf]| read_folders(top.as_std_path(), folders, describe);
    let mut found = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while !folders.is_empty() {
        let levels = if folders.len() < 2 * FOLDERS_FOR_A_THREAD {
            vec![read(&folders)]
        } else {
            let share = folders.len().div_ceil(cores().min(MOST_THREADS)).max(FOLDERS_FOR_A_THREAD);
            std::thread::scope(|scope| {
                let readers = folders.chunks(share).map(|own| scope.spawn(|| read(own))).collect_vec();
                let joined = readers.into_iter().map(|reader| reader.join());
                joined.map(|level| level.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
            })
        };
        folders.clear();
        for (entries, inner_folders) in levels {
            found.extend(entries);
            folders.extend(inner_folders);
        }
    }
    found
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
        let paths = entries_below(top.path(), |_| ()).into_iter().map(|(path, ())| path).collect_vec();
        assert_eq!((paths.len(), paths.iter().all_unique()), (600, true));
        assert!(paths.is_sorted_by_key(|path| path.components().count()));
    }
}
