//! The shape of the code: its layers, and what one module or one file may hold.
//!
//! The sources are read as text, which is enough because rustfmt has laid them out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A module imports only from the rows before its own.
const LAYERS: &[&str] = &[
    "secrets",
    "model",
    "suite search compare signature formats codeobj",
    "os",
    "workdir",
    "cmake store rocm vcs exec",
    "project packages",
    "axes",
    "tree",
    "workspace",
    "toolchain",
    "evaluate",
    "query import",
    "engine",
    "bisect",
    "why",
    "reproducer nightly",
    "report",
    "cli",
];

/// A file as the path of its module from the top of the crate, such as `store::filter`.
type ModulePath = Vec<String>;

struct Import {
    path: ModulePath,
    /// Whether the file only passes the name on to others, and has no use for it itself.
    is_only_exported: bool,
}

struct SourceFile {
    /// Its code without comments, tests, and `mod` and `use` statements.
    code: String,
    imports: Vec<Import>,
}

struct Sources(BTreeMap<ModulePath, SourceFile>);

static SOURCES: LazyLock<Sources> = LazyLock::new(Sources::read);

fn segments(path: &str) -> ModulePath {
    path.split("::").map(String::from).collect()
}

/// The paths of a `use` statement, with its braces multiplied out.
fn paths_of(tree: &str) -> Vec<String> {
    static INNERMOST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([\w:]*)\{([^{}]*)\}").unwrap());
    static RENAMING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" as \w+|\s").unwrap());
    let mut list = RENAMING.replace_all(tree, "").into_owned();
    while INNERMOST.is_match(&list) {
        let multiply = |found: &regex::Captures| {
            let members = found[2].split_terminator(',');
            let paths: Vec<String> = members.map(|name| format!("{}{name}", &found[1])).collect();
            paths.join(",")
        };
        list = INNERMOST.replace_all(&list, multiply).into_owned();
    }
    list.split(',')
        .map(|path| path.trim_end_matches("::self").to_string())
        .collect()
}

impl Sources {
    fn read() -> Self {
        let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let comment_or_mod = Regex::new(r"(?m)^ *(//.*|(pub\S* )?mod \w+;)$").unwrap();
        let statement = Regex::new(r"(?m)^\s*(pub\S* )?use ([^;]+);").unwrap();
        let mut files = BTreeMap::new();
        for entry in walkdir::WalkDir::new(&top).min_depth(2) {
            let file = entry.unwrap().into_path();
            let inside = file.strip_prefix(&top).unwrap().to_str().unwrap();
            let Some(name) = inside.strip_suffix(".rs") else {
                continue;
            };
            if name.starts_with("bin/") || name.split('/').any(|part| part.ends_with("tests")) {
                continue;
            }
            let text = std::fs::read_to_string(&file).unwrap();
            let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let text = comment_or_mod.replace_all(text, "");
            let code = statement.replace_all(&text, "").into_owned();
            let words: BTreeSet<&str> = code
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .collect();
            let mut imports = Vec::new();
            for found in statement.captures_iter(&text) {
                for path in paths_of(&found[2]) {
                    let is_used = words.contains(path.rsplit("::").next().unwrap());
                    imports.push(Import {
                        path: segments(&path),
                        is_only_exported: found.get(1).is_some() && !is_used,
                    });
                }
            }
            let module = segments(&name.trim_end_matches("/mod").replace('/', "::"));
            files.insert(module, SourceFile { code, imports });
        }
        Self(files)
    }

    /// The file that defines what a path names, through any re-exports. `None` if it is another crate's.
    fn definer(&self, from: &[String], path: &[String]) -> Option<ModulePath> {
        let Some((first, rest)) = path.split_first() else {
            return Some(from.to_vec());
        };
        let child = [from, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.definer(&[], rest),
            "super" => self.definer(&from[..from.len().saturating_sub(1)], rest),
            "self" => self.definer(from, rest),
            _ if self.0.contains_key(&child) => self.definer(&child, rest),
            _ => {
                let imports = &self.0.get(from)?.imports;
                let brings_name = |import: &&Import| {
                    import.path.last() == Some(first) && import.path[0] != *first
                };
                match imports.iter().find(brings_name) {
                    Some(import) => self.definer(from, &[&import.path, rest].concat()),
                    None => Some(from.to_vec()),
                }
            }
        }
    }

    /// For each file, the other files whose items it uses.
    fn uses(&self) -> BTreeMap<&ModulePath, BTreeSet<ModulePath>> {
        let inline_path = Regex::new(r"(?-u)\b[a-z_0-9]+(?:::\w+)+").unwrap();
        let mut uses = BTreeMap::new();
        for (module, file) in &self.0 {
            let imported = file
                .imports
                .iter()
                .filter(|import| !import.is_only_exported);
            let inline = inline_path.find_iter(&file.code);
            let used = imported
                .map(|import| import.path.clone())
                .chain(inline.map(|found| segments(found.as_str())))
                .filter_map(|path| self.definer(module, &path))
                .filter(|other| other != module && !other.is_empty());
            uses.insert(module, used.collect());
        }
        uses
    }
}

#[track_caller]
fn assert_none(rule: &str, faults: Vec<String>) {
    assert!(faults.is_empty(), "{rule}:\n{}", faults.join("\n"));
}

#[test]
fn a_module_imports_only_from_the_layers_below_it() {
    let layer = |file: &ModulePath| {
        let has_it = |layer: &&str| layer.split(' ').any(|name| name == file[0]);
        let position = LAYERS.iter().position(has_it);
        position.unwrap_or_else(|| panic!("add {} to LAYERS", file[0]))
    };
    let mut faults = Vec::new();
    for (file, used) in SOURCES.uses() {
        for other in used {
            if other[0] != file[0] && layer(&other) >= layer(file) {
                faults.push(format!("{} uses {}", file.join("::"), other.join("::")));
            }
        }
    }
    assert_none("these go against the layers", faults);
}

/// The shortest chain of uses that leads from a file back to itself.
fn circle_through(
    start: &ModulePath,
    uses: &BTreeMap<&ModulePath, BTreeSet<ModulePath>>,
) -> Option<Vec<String>> {
    let mut chains = std::collections::VecDeque::from([vec![start]]);
    let mut reached = BTreeSet::new();
    while let Some(chain) = chains.pop_front() {
        for next in &uses[chain[chain.len() - 1]] {
            if next == start {
                return Some(chain.iter().map(|file| file.join("::")).collect());
            }
            if next[0] == start[0] && reached.insert(next) {
                chains.push_back([&chain[..], &[next]].concat());
            }
        }
    }
    None
}

#[test]
fn no_files_of_a_module_use_each_other_in_a_circle() {
    let uses = SOURCES.uses();
    let circles = uses.keys().filter_map(|file| circle_through(file, &uses));
    let faults = circles.map(|circle| circle.join(" > ")).collect();
    assert_none(
        "each of these uses the next, and the last the first",
        faults,
    );
}

#[test]
fn no_module_is_over_a_sixth_of_the_code() {
    let mut sizes = BTreeMap::<String, usize>::new();
    for (module, file) in &SOURCES.0 {
        let lines = file.code.lines().filter(|line| !line.is_empty());
        *sizes.entry(module[0].clone()).or_default() += lines.count();
    }
    let total: usize = sizes.values().sum();
    sizes.retain(|_, lines| *lines * 6 > total);
    assert!(sizes.is_empty(), "of {total} lines, split {sizes:?}");
}

#[test]
fn a_types_methods_are_in_the_file_that_defines_it() {
    let inherent_impl =
        Regex::new(r"(?m)^impl(?:<[^{]*?>)? ([\w:]+)(?:<[^ ]*(?:, [^ ]*)*>)? \{").unwrap();
    let mut faults = Vec::new();
    for (module, file) in &SOURCES.0 {
        for found in inherent_impl.captures_iter(&file.code) {
            if SOURCES.definer(module, &segments(&found[1])).as_ref() != Some(module) {
                faults.push(format!(
                    "{} has methods of {}",
                    module.join("::"),
                    &found[1]
                ));
            }
        }
    }
    assert_none("move these, or give them a type of their own", faults);
}

/// Only `workdir` may delete or rename, so that one place can check that a file is ours.
#[test]
fn no_other_module_deletes_or_renames() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&source).into_iter().flatten();
    for file in files.filter(|file| !file.path().starts_with(source.join("workdir"))) {
        let text = std::fs::read_to_string(file.path()).unwrap_or_default();
        for call in [
            "remove_file(",
            "remove_dir(",
            "remove_dir_all(",
            "fs::rename",
            "unlink(",
            ".persist(",
        ] {
            assert!(!text.contains(call), "{} has {call}", file.path().display());
        }
    }
}
