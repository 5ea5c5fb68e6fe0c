//! The files of a project, as far as `init` looks at them.

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::text::without_bom;

const MOST_FILES: usize = 20_000;
const DEEPEST: usize = 5;

pub struct Survey {
    folder: Utf8PathBuf,
    /// Paths from the folder, the shallowest first.
    files: Vec<String>,
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

/// Whether an entry is hidden, was made by a build or an installer, or is other people's code.
fn is_foreign(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_made = ["CMakeCache.txt", "pyvenv.cfg"]
        .iter()
        .any(|mark| entry.path().join(mark).exists());
    name.starts_with('.')
        || is_made
        || ["third_party", "external", "extern", "node_modules"].contains(&&*name)
}

impl Survey {
    pub fn of(folder: &Utf8Path) -> Self {
        let walk = walkdir::WalkDir::new(folder).max_depth(DEEPEST).into_iter();
        let entries = walk.filter_entry(|entry| entry.depth() == 0 || !is_foreign(entry));
        let inside = |entry: walkdir::DirEntry| {
            Some(
                entry
                    .path()
                    .strip_prefix(folder)
                    .ok()?
                    .to_str()?
                    .to_string(),
            )
        };
        let mut files: Vec<String> = entries
            .flatten()
            .take(MOST_FILES)
            .filter_map(inside)
            .collect();
        files.sort_by_key(|path| (path.matches('/').count(), path.clone()));
        Self {
            folder: folder.into(),
            files,
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.folder.join(path).exists()
    }

    /// The paths of the files whose names are meant.
    pub fn find(&self, is_meant: impl Fn(&str) -> bool) -> Vec<&str> {
        let paths = self.files.iter().map(String::as_str);
        paths.filter(|path| is_meant(file_name(path))).collect()
    }

    /// The names of the entries of one folder.
    pub fn names_in(&self, folder: &str) -> Vec<&str> {
        let paths = self.files.iter().filter(|path| folder_of(path) == folder);
        paths.map(|path| file_name(path)).collect()
    }

    /// A file's text. One that cannot be read is empty.
    pub fn read(&self, path: &str) -> String {
        let bytes = std::fs::read(self.folder.join(path)).unwrap_or_default();
        without_bom(&String::from_utf8_lossy(&bytes)).to_string()
    }
}
