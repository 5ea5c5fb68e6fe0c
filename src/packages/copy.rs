//! Copies of an environment that share its files. pip and uv replace a file and never write into it, so
//! what is installed in one copy does not reach the others.

use std::fs;
use std::os::unix::fs::symlink;

use camino::Utf8Path;

use crate::model::{OrUnfit, Result};

/// Makes `copy`, which must not be there, with a hard link to each file of a folder. `original` may be a file.
pub fn link_all(original: &Utf8Path, copy: &Utf8Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(original) {
        let entry = entry.or_unfit("read", original)?;
        let from = entry.path();
        let inside = from.strip_prefix(original).or_unfit("read", original)?;
        let to: std::path::PathBuf = copy.as_std_path().join(inside).components().collect();
        let made = if entry.file_type().is_dir() {
            fs::create_dir_all(&to)
        } else if entry.file_type().is_symlink() {
            fs::read_link(from).and_then(|target| symlink(target, &to))
        } else {
            // Some file systems have no hard links between folders.
            fs::hard_link(from, &to).or_else(|_| fs::copy(from, &to).map(drop))
        };
        made.or_unfit("write in", copy)?;
    }
    Ok(())
}
