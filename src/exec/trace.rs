//! The dynamic loader's trace, which tells which libraries a command loaded, and clang's list of the headers that
//! it read, for a test that compiles.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::BufReader;

use camino::{Utf8Path, Utf8PathBuf};

use super::process::Variables;
use crate::formats::{each_line, probe};
use crate::os::files::{children, name};
use crate::workdir::remove;

const HEADERS: &str = "headers";

/// A folder in which the loader writes a file for each process.
pub struct Trace {
    folder: Utf8PathBuf,
}

impl Trace {
    /// `None` if no folder can be made below `parent`.
    pub fn begin(parent: &Utf8Path) -> Option<Self> {
        let folder = parent.join(format!("{:x}", fastrand::u64(..)));
        fs::create_dir_all(&folder).ok()?;
        Some(Self { folder })
    }

    /// The variables that turn the trace on.
    pub fn variables(&self) -> Variables {
        Variables::from([
            ("LD_DEBUG".into(), "libs".into()),
            ("LD_DEBUG_OUTPUT".into(), self.folder.join("ld").into()),
            ("CC_PRINT_HEADERS".into(), "1".into()),
            (
                "CC_PRINT_HEADERS_FILE".into(),
                self.folder.join(HEADERS).into(),
            ),
        ])
    }

    /// Removes the trace, and gives the paths of the libraries that it showed, with one header of each folder.
    pub fn finish(self) -> BTreeSet<String> {
        let mut files = BTreeSet::new();
        let mut header_folders = HashSet::new();
        for path in children(&self.folder) {
            let Ok(file) = File::open(&path) else {
                continue;
            };
            // A file that cannot be read to its end still shows what came before that.
            let _ = each_line(BufReader::new(file), |line| {
                if name(&path) != HEADERS {
                    files.extend(probe::loaded_library(line).map(String::from));
                } else if let Some((folder, _)) = line.rsplit_once('/')
                    && folder.starts_with('/')
                    && header_folders.insert(folder.to_string())
                {
                    files.insert(line.trim_end().into());
                }
                Ok(())
            });
        }
        let _ = remove(&self.folder);
        files
    }
}
