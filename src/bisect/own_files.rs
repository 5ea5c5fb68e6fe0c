//! The files that a test most likely depends on. They only steer a search, so a guess does no harm.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::engine::Engine;
use crate::model::Request;
use crate::suite::select;
use crate::tree::source::{commands, has_extension_of_code};

/// With more files than this, hardly a commit would stand out.
const MOST_NAMESAKES: usize = 200;
const SEPARATORS: [char; 3] = ['_', '-', '.'];

/// The tracked files that the requested tests name, themselves or through their scripts and headers, and
/// the sources that are named like those tests or their programs, or lie in a folder that is.
pub fn own_files(engine: &Engine, request: &Request) -> Vec<Utf8PathBuf> {
    let source = &engine.workspace.source;
    let (Some(repo), [_, newest]) = (&source.repo, &request.ends.commits[..]) else {
        return Vec::new();
    };
    let tests = select(
        engine.workspace.project.suite.tests.clone(),
        &request.selection,
    );
    let commands = tests
        .iter()
        .flat_map(|test| commands(&test.recipe))
        .unique()
        .collect_vec();

    // A program that is built has no tracked file, and neither has a test that is yet to be discovered.
    let programs = commands
        .iter()
        .flat_map(|command| command.split_whitespace());
    let programs = programs
        .filter(|word| word.contains('/'))
        .filter_map(|word| Utf8Path::new(word).file_name());
    let test_names = tests
        .iter()
        .map(|test| &test.name)
        .chain(&request.selection.names);
    let stems: HashSet<&str> = test_names
        .map(String::as_str)
        .chain(programs)
        .flat_map(stems_of)
        .collect();
    let is_known = |name: &str| {
        stems.contains(name.strip_prefix("test_").unwrap_or(name)) || stems.contains(name)
    };
    let is_namesake = |folder: &Utf8Path, file: &Utf8Path| {
        has_extension_of_code(file)
            && [file.file_stem(), folder.file_name()]
                .into_iter()
                .flatten()
                .any(is_known)
    };
    let mut files = repo.paths_at(newest, is_namesake);
    if files.len() > MOST_NAMESAKES {
        files.clear();
    }

    let named = source.scan(commands).relative;
    let inside = named.iter().filter_map(|path| source.in_checkout(path));
    files.extend(inside.filter(|path| repo.tracks(path)));
    files
}

/// What the sources of a test or a program may be called. Projects put a word of their own in front, as
/// in `hip_saxpy` and `rocprim.block_scan`, or `test` on either side.
fn stems_of(name: &str) -> impl Iterator<Item = &str> {
    let without_first_word = name.split_once(SEPARATORS).map(|(_, rest)| rest);
    let last_split = name
        .rsplit_once(SEPARATORS)
        .filter(|(_, word)| matches!(*word, "test" | "tests"));
    let shorter = last_split.map(|(rest, _)| rest).or(without_first_word);
    [name].into_iter().chain(shorter)
}
