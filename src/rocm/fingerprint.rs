//! A key over every file that a build or a run can read from an install.

use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;

use super::layout;
use super::sandbox::SYSTEM;
use crate::os::files::{children, name};

/// In a prefix that holds the whole system, only what has one of these in its name is ROCm's.
const ROCM_WORDS: [&str; 7] = ["hip", "hsa", "roc", "amd", "clang", "llvm", "rccl"];

#[derive(PartialEq)]
enum Links {
    Followed,
    NotFollowed,
}

/// The key changes when the prefix moves, and when any file in it does, at any depth.
pub fn of_prefix(prefix: &Utf8Path) -> String {
    if !layout::is_system(prefix) {
        return of_folders([prefix], Links::Followed);
    }
    let shared =
        layout::LIBRARY_FOLDERS
            .iter()
            .chain(&["bin", "include", "share", "libexec", "lib/cmake"]);
    let mut rocms: Vec<_> = shared
        .flat_map(|folder| children(&prefix.join(folder)))
        .collect();
    rocms.retain(|path| {
        ROCM_WORDS
            .iter()
            .any(|word| name(path).to_lowercase().contains(word))
    });
    rocms.push(prefix.join(".info"));
    of_folders(rocms.iter().map(AsRef::as_ref), Links::Followed)
}

/// A root's C library and host compiler count too. Its links point into it, and are not followed.
pub fn of_root(root: &Utf8Path) -> String {
    let folders = SYSTEM.map(|folder| root.join(folder));
    of_folders(
        folders
            .iter()
            .filter(|folder| !folder.is_symlink())
            .map(AsRef::as_ref),
        Links::NotFollowed,
    )
}

fn of_folders<'a>(folders: impl IntoIterator<Item = &'a Utf8Path>, links: Links) -> String {
    // The entries' hashes are added up, so that the order in which they are listed does not matter.
    let mut sum = 0_u64;
    for folder in folders {
        let walk = walkdir::WalkDir::new(folder)
            .follow_links(links == Links::Followed)
            .into_iter();
        // Python writes these whenever one of the install's scripts runs.
        for entry in walk
            .filter_entry(|entry| entry.file_name() != "__pycache__")
            .flatten()
        {
            let mut hasher = blake3::Hasher::new();
            hasher.update(entry.path().as_os_str().as_encoded_bytes());
            let metadata = match links {
                Links::Followed => entry.path().metadata(),
                Links::NotFollowed => entry.path().symlink_metadata(),
            };
            if !entry.file_type().is_dir()
                && let Ok(file) = metadata
            {
                // The change time catches a patch that kept a file's size and modification time.
                for number in [
                    file.size() as i64,
                    file.mtime(),
                    file.mtime_nsec(),
                    file.ctime(),
                    file.ctime_nsec(),
                ] {
                    hasher.update(&number.to_le_bytes());
                }
            }
            let mut bytes = [0; 8];
            hasher.finalize_xof().fill(&mut bytes);
            sum = sum.wrapping_add(u64::from_le_bytes(bytes));
        }
    }
    format!("{:012x}", sum >> 16)
}
