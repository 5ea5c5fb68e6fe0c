//! The dynamic loader's trace, which tells which libraries a command loaded.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufReader;

use camino::{Utf8Path, Utf8PathBuf};

use super::process::Variables;
use crate::formats::{each_line, probe};
use crate::os::files::children;
use crate::workdir::remove;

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
        ])
    }

    /// Removes the trace, and gives the paths of the libraries that it showed.
    pub fn finish(self) -> BTreeSet<String> {
        let mut libraries = BTreeSet::new();
        for file in children(&self.folder).iter().flat_map(File::open) {
            // A file that cannot be read to its end still shows the libraries before that.
            let _ = each_line(BufReader::new(file), |line| {
                libraries.extend(probe::loaded_library(line).map(String::from));
                Ok(())
            });
        }
        let _ = remove(&self.folder);
        libraries
    }
}
