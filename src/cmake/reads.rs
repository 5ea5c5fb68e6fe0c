//! The files that went into some targets, by the build's own records.

use std::collections::BTreeSet;
use std::fs;

use camino::Utf8PathBuf;

use super::codemodel::Codemodel;
use crate::os::files::{files_below, name, tidy};

/// The sources and headers of some built targets and of those that they depend on, and the files that configure
/// them. `None` if the build left no lists of dependencies.
pub fn files_read(
    codemodel: &Codemodel,
    targets: &BTreeSet<String>,
) -> Option<BTreeSet<Utf8PathBuf>> {
    let top = &codemodel.folders;
    let targets = codemodel.closure(targets);
    let mut files = BTreeSet::new();
    let mut has_lists = false;
    for target in &targets {
        files.extend(target.sources.iter().map(|it| top.source.join(&it.path)));
        let folder = top.build.join(&target.paths.build);
        let compilers_folder = if codemodel.uses_ninja {
            &top.build
        } else {
            &folder
        };
        for list in files_below(&folder.join(format!("CMakeFiles/{}.dir", target.name))) {
            // For make, CMake scans HIP's sources itself.
            if list.as_str().ends_with(".o.d") || name(&list) == "depend.make" {
                let bytes = fs::read(list).ok()?;
                let paths = dependencies(&String::from_utf8_lossy(&bytes));
                has_lists |= !paths.is_empty();
                files.extend(paths.iter().map(|path| compilers_folder.join(path)));
            }
        }
    }
    // A `CMakeLists.txt` configures what lies in its folder and below.
    let configures_them = |file: &&Utf8PathBuf| {
        let mut folders = targets.iter().map(|it| top.source.join(&it.paths.source));
        name(file) != "CMakeLists.txt"
            || folders.any(|folder| {
                file.parent()
                    .is_some_and(|its_folder| folder.starts_with(its_folder))
            })
    };
    files.extend(
        codemodel
            .cmake_files
            .iter()
            .filter(configures_them)
            .cloned(),
    );
    has_lists.then(|| files.iter().map(|file| tidy(file)).collect())
}

/// The paths in a rule for make, as compilers write it.
fn dependencies(rule: &str) -> Vec<String> {
    let rule = rule.replace("\\\n", " ").replace("\\ ", "\0");
    let lines = rule.lines().filter(|line| !line.starts_with('#'));
    let words = lines
        .flat_map(str::split_whitespace)
        .filter(|word| !word.ends_with(':'));
    words.map(|word| word.replace('\0', " ")).collect()
}
