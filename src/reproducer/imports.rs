//! The files that a Python source may import, as paths from the folder of the script that is run.

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::text::{pattern, without_bom};

/// The files that may be loaded for a module such as `lib.parse`: its own, and those of the packages above it.
pub fn files_of_module(module: &str, mut folder: Utf8PathBuf) -> Vec<Utf8PathBuf> {
    let mut files = Vec::new();
    for part in module.split('.').filter(|part| !part.is_empty()) {
        folder.push(part);
        files.extend([folder.with_extension("py"), folder.join("__init__.py")]);
    }
    files
}

/// `text` is that of `file`. Most of the paths are of installed modules or of functions, and so name no file.
pub fn imported_files(file: &Utf8Path, text: &str) -> Vec<Utf8PathBuf> {
    let statement = pattern(
        r"(?m)(?:^|[;:])[ \t]*(?:from +(?<dots>\.*)(?<parent>[\w.]*) +)?import\b *(?<names>\([^)]*|[^;\n]*)",
    );
    let text = pattern(r"#.*|\\\r?\n").replace_all(without_bom(text), " ");
    let first_word = pattern(r"[\w.]+|\*");
    let mut files = Vec::new();
    for found in statement.captures_iter(&text) {
        let group = |name| found.name(name).map_or("", |group| group.as_str());
        let folder = match group("dots").len() {
            0 => Some(Utf8Path::new("")),
            dots => file.ancestors().nth(dots),
        };
        let Some(folder) = folder else { continue };
        let names = group("names").split(',');
        for name in names.filter_map(|name| first_word.find(name)) {
            let module = format!("{}.{}", group("parent"), name.as_str());
            files.extend(files_of_module(&module, folder.into()));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_sources_import_no_file_from_outside_their_folder() {
        let source = "\u{feff}import a.b as c, d\r\nfrom ..e import (f,  # g\n h)\nfrom .... import i; from . import *\n";
        let imported = |text: &str| imported_files("lib/deep/t.py".into(), text);
        assert!(imported(source).contains(&"lib/e/h.py".into()));
        for file in fuzz::mutated(source).flat_map(|text| imported(&text)) {
            assert!(
                file.is_relative() && file.iter().all(|part| part != ".."),
                "{file}"
            );
        }
    }
}
