//! Where users keep their secrets: the environment, `.env` files, the config and the suite.

use std::sync::LazyLock;

use camino::Utf8Path;
use regex::{Captures, Regex};

use crate::model::EnvChanges;
use crate::model::text::{pattern, without_bom};
use crate::os::files::current_folder;
use crate::secrets;
use crate::suite::{Site, Suite};
use crate::vcs::Repo;

/// A larger file is no list of variables.
const LARGEST_DOTENV: u64 = 1 << 20;

/// Learns the secrets of this process's environment, its folder and its command line.
pub fn learn_from_process() {
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let mut variables: Vec<_> = std::env::vars_os()
        .map(|(name, value)| (lossy(name), lossy(value)))
        .collect();
    // Of two variables that hold one secret, the same one always gives the marker its name.
    variables.sort();
    secrets::learn_variables(variables);
    if let Ok(folder) = current_folder() {
        learn_from_folder(&folder);
    }
    secrets::learn_arguments(&Vec::from_iter(std::env::args_os().map(lossy)));
}

/// Learns from what a module or an install's `setup` has set.
pub fn learn_from_changes(changes: &EnvChanges) {
    let changes = changes.clone().into_iter();
    secrets::learn_variables(changes.filter_map(|(name, value)| Some((name, value?))));
}

pub fn learn_from_site(site: &Site) {
    secrets::learn_variables(site.installs.iter().flat_map(|install| install.env.clone()));
}

pub fn learn_from_suite(suite: &Suite, folder: &Utf8Path) {
    secrets::learn_variables(suite.all_variables());
    learn_from_site(&suite.site);
    learn_from_folder(folder);
    secrets::forget(|value| value == suite.name);
}

/// Learns from the `.env` files of a folder, and of those above it up to the top of its repository.
pub fn learn_from_folder(folder: &Utf8Path) {
    let top = folder.ancestors().find(|above| above.join(".git").exists());
    let top = top.unwrap_or(folder);
    for above in folder.ancestors().filter(|above| above.starts_with(top)) {
        // What this process cannot read, its tests cannot read and print either.
        let entries = above.read_dir_utf8().into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter(|entry| is_dotenv(entry.file_name()))
            .map(|entry| entry.into_path())
            .collect();
        files.sort();
        files.iter().for_each(|file| learn_from_dotenv(file));
    }
    secrets::forget(|value| is_public(value, folder));
}

/// Whether a value is one by which results name their project, and so is no secret whatever variable
/// holds it. `CACHE_KEY` is often a commit's id, and a toy password is often the project's name.
fn is_public(value: &str, folder: &Utf8Path) -> bool {
    let is_commit = || {
        let repo = Repo::discover(folder).ok().flatten();
        repo.is_some_and(|repo| repo.resolve(value).is_some())
    };
    let is_hexadecimal = value.chars().all(|c| c.is_ascii_hexdigit());
    folder.iter().any(|part| part == value) || (is_hexadecimal && is_commit())
}

fn is_dotenv(name: &str) -> bool {
    let is_example = [".example", ".sample", ".template"]
        .iter()
        .any(|ending| name.ends_with(ending));
    !is_example && (name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc")
}

fn learn_from_dotenv(file: &Utf8Path) {
    let is_small_file = file
        .metadata()
        .is_ok_and(|about| about.is_file() && about.len() <= LARGEST_DOTENV);
    if is_small_file && let Ok(bytes) = std::fs::read(file) {
        secrets::learn_variables(assignments(&String::from_utf8_lossy(&bytes)));
    }
}

/// The names and values of a `.env` file. A line that is no assignment is passed over, since such a
/// file is often a shell script.
fn assignments(text: &str) -> Vec<(String, String)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"^[ \t]*(?:export[ \t]+)?(?<name>[0-9A-Za-z_.]+)[ \t]*=[ \t]*";
        let value = r#"'(?<single>[^']*)'|"(?<double>(?:[^"\\]|\\.)*)"|(?<bare>[^\r\n]*)"#;
        pattern(&format!("(?ms){name}(?:{value})"))
    });
    let value = |found: &Captures| {
        if let Some(quoted) = found.name("single") {
            return quoted.as_str().to_string();
        }
        if let Some(quoted) = found.name("double") {
            let escapes = [(r"\n", "\n"), (r#"\""#, "\""), (r"\$", "$"), (r"\\", r"\")];
            let unescape = |text: String, (escape, plain)| text.replace(escape, plain);
            return escapes.into_iter().fold(quoted.as_str().into(), unescape);
        }
        let before_comment = found["bare"].split(" #").next().unwrap_or("");
        before_comment.trim().to_string()
    };
    ASSIGNMENT
        .captures_iter(without_bom(text))
        .map(|found| (found["name"].to_string(), value(&found)))
        // `A_TOKEN=$(cat file)` and `A_TOKEN=${OTHER}` only say where the secret comes from.
        .filter(|(_, value)| !value.starts_with("$(") && !value.starts_with("${"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutated_dotenv_files_give_only_names_that_they_hold() {
        for text in
            crate::model::fuzz::mutated("export A='é\nb'\r\nB=\"c\\\"d\" # why\nC=bare # why\n")
        {
            assert!(
                assignments(&text)
                    .iter()
                    .all(|(name, _)| text.contains(name)),
                "{text}"
            );
        }
    }

    #[test]
    fn a_dotenv_file_is_read_in_all_its_dialects() {
        let text = "\u{feff}A=one\r\n# B=no\n\nexport C = 'two\nlines'\nif x; then\n  \
                    D=\"a\\n\\\"b\" # why\nE=bare word # why\nF=$(cat f)\n";
        let expected = [
            ("A", "one"),
            ("C", "two\nlines"),
            ("D", "a\n\"b"),
            ("E", "bare word"),
        ];
        assert_eq!(
            assignments(text),
            expected.map(|(name, value)| (name.to_string(), value.to_string()))
        );
    }
}
