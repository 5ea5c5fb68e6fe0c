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
const CODE: &str = "sh bash py pl jl mk cmake h hpp hh inc cuh hip c cc cpp cu";

/// A command or a script that mentions one of these builds something.
const BUILDERS: &str =
    "make gmake cmake ninja meson bazel hipcc amdclang clang gcc cc gfortran nvcc";
/// These differ between two logins, and say nothing of a test even where a script mentions them.
const PASSING: &str =
    "_ PWD OLDPWD SHLVL TERM COLUMNS LINES DISPLAY TMPDIR SHELL USER LOGNAME HOSTNAME";

static WRITTEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:>>?|\btee(?: +-a)?|\btouch) *(?:"[^"]*"|'[^']*'|[^\s;|&)]+)"#));

#[derive(Default)]
pub struct Named {
    /// Each as a path from the suite's folder, which means the checkout's copy.
    pub relative: BTreeSet<Utf8PathBuf>,
    /// Each is used where it is.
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
        let mut pending = vec![(command.to_string(), None)];
        while let Some((text, from)) = pending.pop() {
            let identifiers = text
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .filter(|word| !word.is_empty());
            self.builds |= identifiers
                .clone()
                .any(|word| BUILDERS.split(' ').any(|builder| builder == word));
            let is_lasting = |word: &&str| {
                !PASSING.split(' ').any(|passing| passing == *word) && !word.starts_with("SLURM")
            };
            self.variables.extend(
                identifiers
                    .filter(|word| std::env::var_os(word).is_some())
                    .filter(is_lasting)
                    .map(String::from),
            );
            for word in words(&text, scope) {
                // A script's data may be its own output, so only the code that it names is followed.
                let beside = from.as_ref().map(|script: &Utf8PathBuf| {
                    script.with_file_name(word.trim_start_matches('/'))
                });
                for path in [Some(Utf8PathBuf::from(&word)), beside]
                    .into_iter()
                    .flatten()
                    .map(|path| tidy(&path))
                {
                    let file = scope.folder.join(&path);
                    let is_system = ["/dev", "/proc", "/sys"]
                        .iter()
                        .any(|folder| path.starts_with(folder))
                        && !path.starts_with("/dev/shm");
                    let wanted = !is_system && file.is_file() && (from.is_none() || is_code(&file));
                    let set = if path.is_absolute() {
                        &mut self.absolute
                    } else {
                        &mut self.relative
                    };
                    if wanted && set.len() < MOST_FILES && set.insert(path.clone()) {
                        pending.extend(small_text(&file).map(|text| (text, Some(path))));
                    }
                }
            }
        }
    }
}

fn small_text(file: &Utf8Path) -> Option<String> {
    let is_build_file = BUILD_FILES.split(' ').any(|name| file.ends_with(name));
    (fs::metadata(file).ok()?.len() <= LARGEST_SCRIPT && (is_code(file) || is_build_file))
        .then(|| fs::read_to_string(file).ok())?
}

fn words(text: &str, scope: &Scope) -> BTreeSet<String> {
    let read = WRITTEN.replace_all(text, " ");
    let whole = shlex::split(&read).unwrap_or_default();
    let parts = read
        .split(|c: char| c.is_whitespace() || ";|&()<>=`".contains(c))
        .map(|part| part.replace(['"', '\''], ""));
    let home = home_folder().unwrap_or_default();
    let expand = |word: String| {
        let known = [
            ("GPUBISECT_SUITE", scope.folder),
            ("GPUBISECT_SOURCE", scope.to_source),
            ("HOME", &home),
        ];
        let word = word
            .strip_prefix("~/")
            .map_or(word.clone(), |below| format!("$HOME/{below}"));
        known
            .iter()
            .filter(|_| word.contains('$'))
            .fold(word.clone(), |word, (name, value)| {
                let value = value.to_string();
                word.replace(&format!("${{{name}}}"), &value)
                    .replace(&format!("${name}"), &value)
            })
    };
    whole
        .into_iter()
        .chain(parts)
        .filter(|word| !word.is_empty() && word.len() < 1000)
        .map(expand)
        .collect()
}
