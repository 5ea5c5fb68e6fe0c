//! Finds the files of other installs among those that a build or a run used.
//!
//! A build has several *witnesses*: its command, its log, the lists in which clang and GCC name each header that
//! they read, and the files in which make and Ninja note commands and dependencies. A run has its command and the
//! loader's trace. Where a witness names a file of another install, the attempt says nothing of this one.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::model::{EnvChanges, Toolchain};
use crate::os::files::{files_below, name, tidy};
use crate::rocm::{Boundary, END_OF_PATH, lacks};

/// The names of the files, besides those that end in `.d`, in which build systems keep paths that they use.
const RECORDS: [&str; 4] = [".ninja_deps", "build.ninja", "flags.make", "link.txt"];
/// How far before the end of a path its start is looked for, in bytes.
const LONGEST_PREFIX: usize = 1024;

/// What must be known after a build in order to question its witnesses.
#[derive(Clone, Serialize, Deserialize)]
pub struct Witnesses {
    pub boundary: Boundary,
    /// The tree's folder.
    pub tree: Utf8PathBuf,
    /// The folder in which the build runs.
    pub working_folder: Utf8PathBuf,
    /// `None` for our own calls of hipcc.
    pub users_build: Option<UsersBuild>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct UsersBuild {
    pub command: String,
    /// The folder below which it writes.
    pub files: Utf8PathBuf,
    /// The file in which GCC lists the headers of the units that have no file of dependencies.
    pub gccs_list: Utf8PathBuf,
}

impl UsersBuild {
    pub fn variables(&self) -> EnvChanges {
        let mut variables =
            EnvChanges::from([("GPUBISECT_SAMPLES_HEADERS".into(), Some("1".into()))]);
        // GCC ends the file's name at a space.
        if !self.gccs_list.as_str().contains(' ') {
            variables.insert(
                "SUNPRO_DEPENDENCIES".into(),
                Some(self.gccs_list.to_string()),
            );
        }
        variables
    }

    /// The files of dependencies and of commands that were written since the build began.
    pub fn records(&self, began: SystemTime) -> Vec<Utf8PathBuf> {
        let mut files = files_below(&self.files);
        files.retain(|file| file.extension() == Some("d") || RECORDS.contains(&name(file)));
        files.retain(|file| {
            let metadata = file.symlink_metadata();
            metadata.is_ok_and(|it| it.is_file() && it.modified().is_ok_and(|time| time >= began))
        });
        files.push(self.gccs_list.clone());
        files
    }
}

/// Looks for the files of other installs, and words what it finds with its cure.
pub struct Inspector<'a> {
    pub boundary: &'a Boundary,
    pub toolchain: &'a Toolchain,
    /// The suite's `allow_libraries`.
    pub allowed: &'a [String],
    /// The folder in which the command ran.
    pub working_folder: &'a Utf8Path,
    /// What lies below this folder is the project's own, even if it looks like a ROCm.
    pub tree: &'a Utf8Path,
}

impl Inspector<'_> {
    /// Whether an entry of `allow_libraries` means a file: by its whole path, by its path from the working
    /// folder, or by its name.
    pub fn allows(&self, file: &str) -> bool {
        let path = tidy(&self.working_folder.join(file));
        let forms = [
            Some(path.as_path()),
            path.strip_prefix(self.working_folder).ok(),
            path.file_name().map(Utf8Path::new),
        ];
        forms.into_iter().flatten().any(|form| {
            let means = |rule: &String| {
                form.starts_with(rule) || WildMatch::new(rule).matches(form.as_str())
            };
            self.allowed.iter().any(means)
        })
    }

    /// What to do about a file that came from elsewhere.
    pub fn cure(&self, file: &str) -> String {
        lacks::cure_for(&self.boundary.files, file).unwrap_or_else(|| {
            "take ROCm from $ROCM_PATH and name no other, or list the file under `allow_libraries`".into()
        })
    }

    pub fn file(&self, path: &str) -> Option<String> {
        let foreign = self.boundary.foreign(Utf8Path::new(path))?;
        if tidy(Utf8Path::new(path)).starts_with(self.tree) || self.allows(path) {
            return None;
        }
        Some(format!(
            "used {path} of ROCm {} under ROCm {}; {}",
            foreign.release,
            self.toolchain,
            self.cure(foreign.below.as_str())
        ))
    }

    pub fn text(&self, text: &str) -> Option<String> {
        let mut seen = HashSet::new();
        text.lines().find_map(|line| self.line(line, &mut seen))
    }

    /// Reads files a line at a time, since a large build's lists are large. Ninja's has NULs between its paths.
    pub fn lists(&self, lists: &[Utf8PathBuf]) -> Option<String> {
        let mut seen = HashSet::new();
        let files = lists.iter().flat_map(File::open);
        let mut lines =
            files.flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
        lines.find_map(|line| {
            let line = String::from_utf8_lossy(&line);
            line.split('\0').find_map(|part| self.line(part, &mut seen))
        })
    }

    /// `seen` has the paths that were found to exist and to be harmless.
    fn line(&self, line: &str, seen: &mut HashSet<String>) -> Option<String> {
        for found in END_OF_PATH.captures_iter(line) {
            let end = found.get(1)?;
            let exists = |path: &String| seen.contains(path) || Utf8Path::new(path).exists();
            let Some(path) = paths_ending_at(line, end.start(), end.end()).find(exists) else {
                continue;
            };
            if seen.insert(path.clone())
                && let Some(why) = self.file(&path)
            {
                return Some(why);
            }
        }
        None
    }
}

/// The absolute paths that a line may have with this end, the shortest first. A path may hold spaces, so only the
/// file system can tell where it begins.
fn paths_ending_at(line: &str, start_of_end: usize, end: usize) -> impl Iterator<Item = String> {
    let slashes = line[..=start_of_end].rmatch_indices('/').map(|(at, _)| at);
    let may_begin_path = |&at: &usize| {
        let before = &line[..at];
        before.is_empty()
            || before.ends_with([' ', '\t', '"', '\'', '=', ':', ';', ',', '(', '`'])
            || ["-I", "-L", "-isystem"]
                .iter()
                .any(|option| before.ends_with(option))
    };
    slashes
        .take_while(move |at| start_of_end - at < LONGEST_PREFIX)
        .filter(may_begin_path)
        .map(move |at| line[at..end].replace("\\ ", " ").replace("$ ", " "))
}
