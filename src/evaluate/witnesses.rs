//! Where to look for the files that a build used.
//!
//! A build has several *witnesses*: its command, its log, the lists in which clang and GCC name each header that
//! they read, and the files in which make and Ninja note commands and dependencies. A run has its command and the
//! loader's trace.

use std::fs::File;
use std::io::Read;
use std::sync::LazyLock;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::gcc_commands::HEADERS_VARIABLE;
use crate::model::EnvChanges;
use crate::model::text::pattern;
use crate::os::files::{files_below, name};
use crate::os::stamp::Stamps;
use crate::rocm::Boundary;

/// The names of the files, besides those of dependencies, in which build systems keep paths that they use.
const RECORDS: [&str; 4] = [".ninja_deps", "build.ninja", "flags.make", "link.txt"];

/// How a compiler's file of dependencies begins, whatever its name: with a target, and then the source.
static START_OF_DEPENDENCIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A[^\x00:]+:[ \\\n]+(?:\\ |\S)+\.(?:c|cc|cpp|cxx|C|hip|cu)\s"));

fn lists_dependencies(file: &Utf8Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(file).and_then(|file| file.take(1024).read_to_end(&mut start));
    read.is_ok() && START_OF_DEPENDENCIES.is_match(&String::from_utf8_lossy(&start))
}

/// What must be known after a build in order to question its witnesses.
#[derive(Clone, Serialize, Deserialize)]
pub struct Witnesses {
    pub boundary: Boundary,
    /// The tree's folder.
    pub tree: Utf8PathBuf,
    /// The folder in which the build runs.
    pub working_folder: Utf8PathBuf,
    /// It is `None` where the step is one of our own calls of hipcc.
    pub users_build: Option<UsersBuild>,
}

/// The further witnesses of a build whose command is the user's.
#[derive(Clone, Serialize, Deserialize)]
pub struct UsersBuild {
    pub command: String,
    /// The folder below which it writes.
    pub files: Utf8PathBuf,
    pub checkout: Utf8PathBuf,
    /// The file in which GCC, or its stand-in, lists the headers of each unit.
    pub gccs_list: Utf8PathBuf,
    /// The file that has the commands which make gave to the system's compilers.
    pub gccs_commands: Utf8PathBuf,
}

impl UsersBuild {
    /// The variables with which the compilers list their headers.
    pub fn variables(&self) -> EnvChanges {
        let list = Some(self.gccs_list.to_string());
        let mut variables = EnvChanges::from([
            ("GPUBISECT_SAMPLES_HEADERS".into(), Some("1".into())),
            (HEADERS_VARIABLE.into(), list.clone()),
        ]);
        // GCC heeds this in a compile that writes no file of dependencies. It ends the file's name at a space.
        if !self.gccs_list.as_str().contains(' ') {
            variables.insert("SUNPRO_DEPENDENCIES".into(), list);
        }
        variables
    }

    /// The files of dependencies and of commands that were written since the build began. `outputs` has all that it
    /// wrote in the checkout, if that was watched.
    pub fn records(&self, began: SystemTime, outputs: &Stamps) -> Vec<Utf8PathBuf> {
        let mut files = Vec::from_iter(outputs.keys().map(|path| self.checkout.join(path)));
        if files.is_empty() {
            files = files_below(&self.files);
        }
        files.retain(|file| {
            let metadata = file.symlink_metadata();
            metadata.is_ok_and(|it| it.is_file() && it.modified().is_ok_and(|time| time >= began))
        });
        files.retain(|file| RECORDS.contains(&name(file)) || lists_dependencies(file));
        files.push(self.gccs_list.clone());
        files
    }
}
