//! Whether the code of some targets names a file that only another target makes.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::codemodel::{Codemodel, Target};
use super::reads::files_read;
use super::text::text_of;
use crate::model::text::pattern;
use crate::os::files::name;

/// A string literal, which is how code names a file.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*""#));

/// The name of a file that the code of some built targets speaks of, and that their build has left out.
pub fn unbuilt_file_named_by(codemodel: &Codemodel, names: &BTreeSet<String>) -> Option<String> {
    let built = codemodel.closure(names);
    let is_built = |target: &&Target| built.iter().any(|it| it.name == target.name);
    let (built, left_out): (Vec<_>, Vec<_>) = codemodel.targets.iter().partition(is_built);
    let mut unbuilt = products(codemodel, &left_out);
    for product in products(codemodel, &built) {
        unbuilt.remove(&product);
    }
    let named_in = |text: &str| {
        let found = file_names(text).find(|name| unbuilt.contains(*name));
        found.map(String::from)
    };
    let mut definitions = built.iter().flat_map(|target| target.definitions());
    if let Some(found) = definitions.find_map(named_in) {
        return Some(found);
    }
    let top = &codemodel.folders;
    let mut code = files_read(codemodel, names)?;
    code.retain(|file| file.starts_with(&top.source) || file.starts_with(&top.build));
    code.retain(|file| !codemodel.cmake_files.contains(file));
    code.iter().find_map(|file| {
        let text = text_of(file);
        let mut literals = LITERAL.find_iter(&text);
        literals.find_map(|literal| named_in(literal.as_str()))
    })
}

/// The last part of each word in a text, since any word may be a path.
fn file_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"'=<>;:".contains(letter));
    words.filter_map(|word| word.rsplit('/').next())
}

/// The names of the files that some targets make: their own, and those that their commands after the link speak of.
fn products(codemodel: &Codemodel, targets: &[&Target]) -> HashSet<String> {
    let mut products = HashSet::new();
    for target in targets {
        products.extend(target.artifact_names().map(String::from));
    }
    for command in commands_after_link(codemodel, targets) {
        let has_extension = |name: &&str| name.trim_matches('.').contains('.');
        products.extend(file_names(&command).filter(has_extension).map(String::from));
    }
    products
}

/// The `POST_BUILD` commands of some targets. The file API does not tell them, so the generator's files are read.
fn commands_after_link(codemodel: &Codemodel, targets: &[&Target]) -> Vec<String> {
    let top = &codemodel.folders.build;
    let mut commands = Vec::new();
    if codemodel.uses_ninja {
        let artifacts: HashSet<&str> = targets.iter().flat_map(|it| it.artifact_names()).collect();
        for statement in text_of(&top.join("build.ninja")).split("\n\n") {
            let value = |key: &str| statement.lines().find_map(|line| line.strip_prefix(key));
            let made = value("  TARGET_FILE = ").map(|path| name(path.into()));
            if made.is_some_and(|made| artifacts.contains(made)) {
                commands.extend(value("  POST_BUILD = ").map(String::from));
            }
        }
        return commands;
    }
    for target in targets {
        let folder = top.join(&target.paths.build);
        let rules = text_of(&folder.join(format!("CMakeFiles/{}.dir/build.make", target.name)));
        let is_link = |line: &&str| line.contains("cmake_link_script");
        let after_link = rules.lines().skip_while(|line| !is_link(line)).skip(1);
        let recipe = after_link.take_while(|line| line.starts_with('\t'));
        commands.extend(recipe.map(String::from));
    }
    commands
}
