//! Finds the files of other installs among those that a build or a run used.
//!
//! It reads their [`witnesses`](super::witnesses). Where a witness names a file of another install, the attempt
//! says nothing of the install under test.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use wildmatch::WildMatch;

use crate::model::Toolchain;
use crate::model::text::pattern;
use crate::os::files::tidy;
use crate::rocm::{Boundary, END_OF_PATH, lacks};

/// How far before the end of a path its start is looked for, in bytes.
const LONGEST_PREFIX: usize = 1024;

/// What stands before a path that a command or a log shows in use, and does not merely mention. The path is the
/// program of a command, an argument of a compiler or a linker, or the subject of a diagnostic.
static BEFORE_USE: LazyLock<Regex> = LazyLock::new(|| {
    let start = r#"(?:^|&&|;)[\s+@(]*(?:(?:\w+=[^\s$]*|exec|time|env|nice|ccache)\s+)*["']?"#;
    let compiler = r#"(?:[^\s=]*[/-])?(?:\w*cc|\w+\+\+|\w*CC|\w*cxx|\w*[cf]lang|ftn|gfortran|ld|ld\.\w+)(?:-\d+)?["':]?\s[^;&|#]*"#;
    pattern(&format!("(?:{start}(?:{compiler})?|included from )$"))
});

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

    /// The breach, with its cure, if a file belongs to another install and is not allowed.
    pub fn file(&self, path: &str) -> Option<String> {
        let foreign = self.boundary.foreign(Utf8Path::new(path))?;
        if foreign.real.starts_with(self.tree) || self.allows(path) {
            return None;
        }
        Some(format!(
            "used {path} of ROCm {} under ROCm {}; {}",
            foreign.release,
            self.toolchain,
            self.cure(foreign.below.as_str())
        ))
    }

    /// Looks for a breach in a command or a log.
    pub fn text(&self, text: &str) -> Option<String> {
        text.lines().find_map(|line| {
            let mut paths = paths_in(line, &|path| Utf8Path::new(path).exists());
            // A path that is alone on its line is what `which` or `ls` printed.
            paths.retain(|found| {
                BEFORE_USE.is_match(&line[..found.start]) && line.trim() != found.path
            });
            if let Some(breach) = paths.iter().find_map(|found| self.file(&found.path)) {
                return Some(breach);
            }
            let first_library_folder = line.find(" -L")?;
            if !BEFORE_USE.is_match(&line[..=first_library_folder]) {
                return None;
            }
            self.linked_archive(line)
        })
    }

    /// Looks for a breach in a file that has a command in each line.
    pub fn commands(&self, list: &Utf8Path) -> Option<String> {
        let lines = BufReader::new(File::open(list).ok()?).split(b'\n');
        let mut lines = lines.map_while(Result::ok);
        lines.find_map(|line| self.text(&String::from_utf8_lossy(&line)))
    }

    /// Looks at the static libraries that a command's `-l` options find in its `-L` folders. A shared one is
    /// left to the loader's trace, since the program may yet load ours.
    fn linked_archive(&self, command: &str) -> Option<String> {
        if !command.contains(" -L") {
            return None;
        }
        let words = shlex::split(command)?;
        let values_of = |option: &'static str| {
            words
                .iter()
                .filter_map(move |word| word.strip_prefix(option))
        };
        values_of("-l").find_map(|library| {
            let mut places = values_of("-L").flat_map(|folder| {
                ["so", "a"].map(|extension| format!("{folder}/lib{library}.{extension}"))
            });
            let found = places.find(|place| self.working_folder.join(place).exists())?;
            if !found.ends_with(".a") {
                return None;
            }
            self.file(&found)
        })
    }

    /// Looks in files that name only what was used. They are read a line at a time, since a large build's are large.
    pub fn lists(&self, lists: &[Utf8PathBuf]) -> Option<String> {
        let mut seen = HashSet::new();
        for list in lists {
            let Ok(file) = File::open(list) else {
                continue;
            };
            for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
                // Ninja has NULs between its paths.
                for part in String::from_utf8_lossy(&line).split('\0') {
                    let breach = self
                        .named_outright(part, &mut seen)
                        .or_else(|| self.behind_link(part, list, &mut seen))
                        .or_else(|| self.linked_archive(part));
                    if breach.is_some() {
                        return breach;
                    }
                }
            }
        }
        None
    }

    /// Looks at the paths in a line that end as those of ROCm's files do. `seen` has those that
    /// were looked at before.
    fn named_outright(&self, line: &str, seen: &mut HashSet<String>) -> Option<String> {
        let mut paths = paths_in(line, &|path| {
            seen.contains(path) || Utf8Path::new(path).exists()
        });
        paths.retain(|found| seen.insert(found.path.clone()));
        paths.iter().find_map(|found| self.file(&found.path))
    }

    /// Follows one header of each folder to its real place, since a link of any name may lead into
    /// a ROCm. A relative path starts where the build runs, or beside its list. `seen` has the
    /// folders that were looked at before.
    fn behind_link(
        &self,
        line: &str,
        list: &Utf8Path,
        seen: &mut HashSet<String>,
    ) -> Option<String> {
        for word in line.split(' ') {
            let is_header = word.ends_with(".h") || word.ends_with(".hpp");
            if is_header
                && let Some((folder, _)) = word.rsplit_once('/')
                && !seen.contains(folder)
            {
                seen.insert(folder.into());
                let mut places = [self.working_folder, list.parent()?].into_iter();
                if let Some(real) =
                    places.find_map(|place| place.join(word).canonicalize_utf8().ok())
                    && !self.allows(word)
                    && let Some(breach) = self.file(real.as_str())
                {
                    return Some(breach);
                }
            }
        }
        None
    }
}

struct FoundPath {
    path: String,
    /// Where it begins in its line.
    start: usize,
}

/// The absolute paths in a line that end as those of ROCm's files do. A path may hold spaces, so only `exists` can
/// tell where one begins, and the shortest is taken.
fn paths_in(line: &str, exists: &dyn Fn(&str) -> bool) -> Vec<FoundPath> {
    let may_begin_path = |&start: &usize| {
        let before = &line[..start];
        before.is_empty()
            || before.ends_with([' ', '\t', '"', '\'', '=', ':', ';', ',', '(', '`'])
            || ["-I", "-L", "-isystem"]
                .iter()
                .any(|option| before.ends_with(option))
    };
    let mut paths = Vec::new();
    for end in END_OF_PATH
        .captures_iter(line)
        .filter_map(|found| found.get(1))
    {
        let slashes = line[..=end.start()].rmatch_indices('/').map(|(at, _)| at);
        let mut candidates = slashes
            .take_while(|start| end.start() - start < LONGEST_PREFIX)
            .filter(may_begin_path)
            .map(|start| FoundPath {
                path: line[start..end.end()]
                    .replace("\\ ", " ")
                    .replace("$ ", " "),
                start,
            });
        paths.extend(candidates.find(|found| exists(&found.path)));
    }
    paths
}
