//! Finds the files of other installs among those that a build or a run used.
//!
//! A build has several *witnesses*: its command, its log, the lists in which clang and GCC name each header that
//! they read, and the files in which make and Ninja note commands and dependencies. A run has its command and the
//! loader's trace. Where a witness names a file of another install, the attempt says nothing of this one.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::LazyLock;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::gcc_commands::HEADERS_VARIABLE;
use crate::model::text::pattern;
use crate::model::{EnvChanges, Toolchain};
use crate::os::files::{files_below, name, tidy};
use crate::os::stamp::Stamps;
use crate::rocm::{Boundary, END_OF_PATH, lacks};

/// The names of the files, besides those of dependencies, in which build systems keep paths that they use.
const RECORDS: [&str; 4] = [".ninja_deps", "build.ninja", "flags.make", "link.txt"];
/// How far before the end of a path its start is looked for, in bytes.
const LONGEST_PREFIX: usize = 1024;

/// How a compiler's file of dependencies begins, whatever its name: with a target, and then the source.
static START_OF_DEPENDENCIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A[^\x00:]+:[ \\\n]+(?:\\ |\S)+\.(?:c|cc|cpp|cxx|C|hip|cu)\s"));

/// What stands before a path that a command or a log shows in use, and does not merely mention. The path is the
/// program of a command, an argument of a compiler or a linker, or the subject of a diagnostic.
static BEFORE_USE: LazyLock<Regex> = LazyLock::new(|| {
    let start = r#"(?:^|&&|;)[\s+@(]*(?:(?:\w+=[^\s$]*|exec|time|env|nice|ccache)\s+)*["']?"#;
    let compiler = r#"(?:[^\s=]*[/-])?(?:\w*cc|\w+\+\+|\w*CC|\w*cxx|\w*[cf]lang|ftn|gfortran|ld|ld\.\w+)(?:-\d+)?["':]?\s[^;&|#]*"#;
    pattern(&format!("(?:{start}(?:{compiler})?|included from )$"))
});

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

    /// Says so, with the cure, if a file belongs to another install and is not allowed.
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

    /// Looks in a command or a log.
    pub fn text(&self, text: &str) -> Option<String> {
        text.lines().find_map(|line| {
            let mut paths = paths_in(line, &|path| Utf8Path::new(path).exists());
            // A path that is alone on its line is what `which` or `ls` printed.
            paths.retain(|found| {
                BEFORE_USE.is_match(&line[..found.start]) && line.trim() != found.path
            });
            let breach = paths.iter().find_map(|found| self.file(&found.path));
            breach.or_else(|| {
                let is_link = BEFORE_USE.is_match(&line[..=line.find(" -L")?]);
                is_link.then(|| self.linked_archive(line))?
            })
        })
    }

    /// Looks in a file that has a command in each line.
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
            found.ends_with(".a").then(|| self.file(&found))?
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

    /// Looks at the paths in a line that end as those of ROCm's files do. `seen` has those that were found harmless.
    fn named_outright(&self, line: &str, seen: &mut HashSet<String>) -> Option<String> {
        let mut paths = paths_in(line, &|path| {
            seen.contains(path) || Utf8Path::new(path).exists()
        });
        paths.retain(|found| seen.insert(found.path.clone()));
        paths.iter().find_map(|found| self.file(&found.path))
    }

    /// Follows one header of each folder to its real place, since a link of any name may lead into a ROCm. A relative
    /// path starts where the build runs, or beside its list. `seen` has the folders that have been found harmless.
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
