//! The files and variables that a command names, and so depends on.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use regex::Regex;

use crate::model::text::{pattern, shell_line};
use crate::model::{Action, Recipe};
use crate::os::files::{home_folder, tidy};
use crate::suite::Suite;

/// A build reads these without naming them.
pub const BUILD_FILES: &str = "Makefile GNUmakefile makefile CMakeLists.txt";
const LARGEST_SCRIPT: u64 = 256 * 1024;
const MOST_FILES: usize = 500;
const LONGEST_WORD: usize = 1000;
/// The extensions of scripts and sources.
const CODE: &str = "sh bash py pl jl mk cmake h hpp hh inc cuh hip c cc cpp cu";

/// A command or a script that mentions one of these builds something.
const BUILDERS: &str =
    "make gmake cmake ninja meson bazel hipcc amdclang clang gcc cc gfortran nvcc";
/// These differ between two logins, and say nothing of a test even where a script mentions them.
const OF_ONE_LOGIN: &str =
    "_ PWD OLDPWD SHLVL TERM COLUMNS LINES DISPLAY TMPDIR SHELL USER LOGNAME HOSTNAME";

/// Matches a file that a command writes, with the operator or the program in front of it.
static WRITTEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:>>?|\btee(?: +-a)?|\btouch) *(?:"[^"]*"|'[^']*'|[^\s;|&)]+)"#));

#[derive(Default)]
pub struct Named {
    /// The files that are named by a path from the suite's folder. A command reads the checkout's copy of each.
    pub relative: BTreeSet<Utf8PathBuf>,
    /// The files that are named by an absolute path, and so are used where they are.
    pub absolute: BTreeSet<Utf8PathBuf>,
    /// Those of this process's variables that are mentioned.
    pub variables: BTreeSet<String>,
    /// Whether a build tool or a compiler is mentioned.
    pub builds: bool,
}

/// The commands of a recipe, as text to scan.
pub fn commands(recipe: &Recipe) -> Vec<String> {
    let action = match &recipe.action {
        Action::Run(command) => Some(command.clone()),
        Action::Kernel(path) => Some(shell_line([path].into_iter().chain(&recipe.flags))),
        Action::Case(collection, _) => collection.command.clone(),
        Action::Build | Action::Unframed(_) => None,
    };
    let judge = recipe
        .compare
        .as_ref()
        .and_then(|comparison| comparison.command.clone());
    recipe
        .build
        .iter()
        .cloned()
        .chain(action)
        .chain(judge)
        .collect()
}

/// Every command of a suite, each once.
pub fn all_commands(suite: &Suite) -> Vec<String> {
    let listings = suite
        .discover
        .iter()
        .filter_map(|discover| discover.collection.command.clone());
    let tests = suite.tests.iter().flat_map(|test| commands(&test.recipe));
    suite
        .build
        .iter()
        .cloned()
        .chain(listings)
        .chain(tests)
        .unique()
        .collect()
}

fn has_extension_of_code(path: &Utf8Path) -> bool {
    path.extension()
        .is_some_and(|extension| CODE.split(' ').any(|known| known == extension))
}

fn is_code(path: &Utf8Path) -> bool {
    has_extension_of_code(path)
        || fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

/// Where relative words start from: the suite's folder, and the way from there to the source's top.
pub struct Scope<'a> {
    pub folder: &'a Utf8Path,
    pub to_source: &'a Utf8Path,
}

impl Named {
    /// The text of each script that some commands name, and of the build files in the suite's folder.
    pub fn scripts(all: &[Self], folder: &Utf8Path) -> Vec<String> {
        let named = all
            .iter()
            .flat_map(|named| named.relative.iter().chain(&named.absolute));
        let scripts = named.filter(|path| {
            matches!(
                path.extension(),
                None | Some("sh" | "bash" | "mk" | "cmake")
            )
        });
        let files = scripts
            .map(Utf8PathBuf::as_path)
            .chain(BUILD_FILES.split(' ').map(Utf8Path::new));
        files
            .unique()
            .filter_map(|path| small_text(&folder.join(path)))
            .collect()
    }

    /// Follows a command into the scripts and sources that it names, and on into theirs.
    pub fn scan(&mut self, scope: &Scope, command: &str) {
        let mut pending = vec![Text {
            contents: command.into(),
            file: None,
        }];
        while let Some(text) = pending.pop() {
            self.note_identifiers(&text.contents);
            for path in text.paths(scope) {
                let file = scope.folder.join(&path);
                // A script's data may be its own output, so only the code that it names is followed.
                let is_wanted = !is_of_kernel(&path)
                    && file.is_file()
                    && (text.file.is_none() || is_code(&file));
                if is_wanted
                    && self.add(&path)
                    && let Some(contents) = small_text(&file)
                {
                    pending.push(Text {
                        contents,
                        file: Some(path),
                    });
                }
            }
        }
    }

    /// Notes the build tools and the variables that a text mentions.
    fn note_identifiers(&mut self, text: &str) {
        let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for word in words.filter(|word| !word.is_empty()) {
            self.builds |= is_among(BUILDERS, word);
            if std::env::var_os(word).is_some()
                && !is_among(OF_ONE_LOGIN, word)
                && !word.starts_with("SLURM")
            {
                self.variables.insert(word.into());
            }
        }
    }

    /// Adds a file, and says whether it is new. None is added beyond the limit.
    fn add(&mut self, path: &Utf8Path) -> bool {
        let files = if path.is_absolute() {
            &mut self.absolute
        } else {
            &mut self.relative
        };
        files.len() < MOST_FILES && files.insert(path.into())
    }
}

/// A command, or a script that it leads to.
struct Text {
    contents: String,
    /// The script's path, as it was named.
    file: Option<Utf8PathBuf>,
}

impl Text {
    /// Every path that one of its words may mean: from the suite's folder, or from the script's own.
    fn paths(&self, scope: &Scope) -> Vec<Utf8PathBuf> {
        let mut paths = Vec::new();
        for word in words(&self.contents, scope) {
            paths.push(tidy(Utf8Path::new(&word)));
            if let Some(script) = &self.file {
                paths.push(tidy(&script.with_file_name(word.trim_start_matches('/'))));
            }
        }
        paths
    }
}

/// Whether a path leads to something that the kernel makes up as it is read.
fn is_of_kernel(path: &Utf8Path) -> bool {
    let mut folders = ["/dev", "/proc", "/sys"].into_iter();
    folders.any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}

/// The text of a script or a build file that is small enough to scan.
fn small_text(file: &Utf8Path) -> Option<String> {
    let is_build_file = BUILD_FILES.split(' ').any(|name| file.ends_with(name));
    if fs::metadata(file).ok()?.len() > LARGEST_SCRIPT || !(is_code(file) || is_build_file) {
        return None;
    }
    fs::read_to_string(file).ok()
}

/// The words of a text that may name a file which it reads. The text need not be shell, so it is split both as the
/// shell does and at every operator.
fn words(text: &str, scope: &Scope) -> BTreeSet<String> {
    let text = WRITTEN.replace_all(text, " ");
    let mut words = shlex::split(&text).unwrap_or_default();
    let parts = text.split(|c: char| c.is_whitespace() || ";|&()<>=`".contains(c));
    words.extend(parts.map(|part| part.replace(['"', '\''], "")));
    words.retain(|word| !word.is_empty() && word.len() < LONGEST_WORD);
    let home = home_folder().unwrap_or_default();
    let variables = [
        ("GPUBISECT_SUITE", scope.folder),
        ("GPUBISECT_SOURCE", scope.to_source),
        ("HOME", &home),
    ];
    words
        .into_iter()
        .map(|word| expanded(word, &variables))
        .collect()
}

/// A word with a leading `~`, and these variables, replaced by their values.
fn expanded(mut word: String, variables: &[(&str, &Utf8Path)]) -> String {
    if let Some(below) = word.strip_prefix("~/") {
        word = format!("$HOME/{below}");
    }
    if word.contains('$') {
        for (name, value) in variables {
            word = word.replace(&format!("${{{name}}}"), value.as_str());
            word = word.replace(&format!("${name}"), value.as_str());
        }
    }
    word
}
