//! Puts the user's headers into the text of a unit, and leaves ROCm's and the system's as `#include`s.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use crate::formats::c_source::{self, Directive, Line};
use crate::model::text::without_bom;
use crate::model::{Error, Result, digest};
use crate::os::files::tidy;

/// Headers that include one another without guards end here.
const DEEPEST: usize = 64;
const MOST_BYTES: usize = 32 << 20;

/// What makes a header be read only once, with the indices of its lines.
#[derive(Clone, Copy)]
enum Guard {
    Pragma { line: usize },
    Conditional { first: usize, last: usize },
}

impl Guard {
    fn of(lines: &[Line]) -> Option<Self> {
        let is_once = |line: &Line| line.directive == Some(Directive::PragmaOnce);
        if let Some(line) = lines.iter().position(is_once) {
            return Some(Self::Pragma { line });
        }
        let directives: Vec<(usize, &Directive)> = lines
            .iter()
            .enumerate()
            .filter_map(|(index, line)| Some((index, line.directive.as_ref()?)))
            .collect();
        let [
            (first, Directive::IfNotDefined(tested)),
            (_, Directive::Define(defined)),
            ..,
            (last, _),
        ] = directives[..]
        else {
            return None;
        };
        let mut depth = 0;
        let closing = (first..lines.len()).find(|&index| {
            depth += lines[index].nesting();
            depth == 0
        });
        (tested == defined && closing == Some(last)).then_some(Self::Conditional { first, last })
    }

    fn has_line(self, index: usize) -> bool {
        match self {
            Self::Pragma { line } => index == line,
            Self::Conditional { first, last } => index == first || index == last,
        }
    }
}

#[derive(Default)]
pub struct Inliner {
    pub text: String,
    /// Every file that went in.
    pub files: BTreeSet<Utf8PathBuf>,
    /// The guarded headers that went in outside any conditional, and so need not go in again.
    certain: BTreeSet<Utf8PathBuf>,
    /// The files that are being read, the outermost first.
    open: Vec<Utf8PathBuf>,
    conditionals: isize,
}

impl Inliner {
    /// Appends a file. `folders` are the user's own, in the order in which the compiler searches them.
    pub fn add(&mut self, file: &Utf8Path, folders: &[Utf8PathBuf]) -> Result<()> {
        let file = tidy(file);
        if self.certain.contains(&file) || self.open.contains(&file) {
            return Ok(());
        }
        if self.open.len() == DEEPEST || self.text.len() > MOST_BYTES {
            return Err(Error::input(format!(
                "with its headers, {file} is too large to be a reproducer"
            ))
            .detail(format!(
                "the limits are {} MiB, and headers {DEEPEST} deep",
                MOST_BYTES >> 20
            )));
        }
        let bytes = std::fs::read(&file).map_err(|error| Error::unreadable(&file, error))?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = c_source::lines(without_bom(&text));
        let guard = Guard::of(&lines);
        // The compiler may skip a copy that is inside a conditional. Any other copy is sure to be read, so
        // it needs no guard, and the header is not copied again.
        let is_only_copy = self.conditionals == 0 && guard.is_some() && !self.files.contains(&file);
        if is_only_copy {
            self.certain.insert(file.clone());
        }
        // `#pragma once` means nothing in the middle of a file, so a conditional takes its place.
        let needs_new_guard = !is_only_copy && matches!(guard, Some(Guard::Pragma { .. }));
        self.files.insert(file.clone());
        self.open.push(file.clone());
        if needs_new_guard {
            let name = format!("ONCE_{}", digest(&text));
            self.text += &format!("#ifndef {name}\n#define {name}\n");
            self.conditionals += 1;
        }
        for (index, line) in lines.iter().enumerate() {
            let is_of_guard = guard.is_some_and(|guard| guard.has_line(index));
            if is_of_guard && (is_only_copy || needs_new_guard) {
                continue;
            }
            if let Some(header) = users_header(line, &file, folders) {
                self.add(&header, folders)?;
            } else {
                self.conditionals += line.nesting();
                self.text.extend([line.text, "\n"]);
            }
        }
        if needs_new_guard {
            self.text += "#endif\n";
            self.conditionals -= 1;
        }
        self.open.pop();
        Ok(())
    }
}

/// The user's header that a line of a file includes, if it does.
fn users_header(line: &Line, file: &Utf8Path, folders: &[Utf8PathBuf]) -> Option<Utf8PathBuf> {
    let Some(Directive::Include { header, is_quoted }) = &line.directive else {
        return None;
    };
    let beside = if *is_quoted { file.parent() } else { None };
    let searched = beside
        .into_iter()
        .chain(folders.iter().map(Utf8PathBuf::as_path));
    searched
        .map(|folder| folder.join(header))
        .find(|path| path.is_file())
}

/// A text in two parts, which together compile as it does.
#[derive(Default)]
pub struct Split {
    /// `#include`s, which can be precompiled.
    pub preamble: String,
    pub body: String,
}

/// Moves the `#include`s that stand outside all conditionals into the preamble, each once.
pub fn hoist_includes(text: &str) -> Split {
    let mut split = Split::default();
    let mut conditionals = 0;
    for line in c_source::lines(text) {
        conditionals += line.nesting();
        let include = match &line.directive {
            Some(Directive::Include {
                header,
                is_quoted: true,
            }) if conditionals == 0 => format!("#include \"{header}\"\n"),
            Some(Directive::Include { header, .. }) if conditionals == 0 => {
                format!("#include <{header}>\n")
            }
            _ => {
                split.body.extend([line.text, "\n"]);
                continue;
            }
        };
        if !split.preamble.contains(&include) {
            split.preamble += &include;
        }
    }
    split
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;
    use crate::os::files::write;

    fn inlined(files: &[(&str, &str)]) -> String {
        let folder = camino_tempfile::tempdir().unwrap();
        for (name, text) in files {
            write(&folder.path().join(name), text).unwrap();
        }
        let mut inliner = Inliner::default();
        inliner
            .add(
                &folder.path().join(files[0].0),
                &[folder.path().join("include")],
            )
            .unwrap();
        inliner.text
    }

    #[test]
    fn the_users_headers_go_in_once_and_others_stay_as_includes() {
        let text = inlined(&[
            (
                "a.hip",
                "#include <b.h>\n#include \"c.h\"\n#include <b.h>\nint a;",
            ),
            (
                "include/b.h",
                "\u{feff}#ifndef B\r\n#define B\r\n#include <hip/hip_runtime.h>\r\nint b;\r\n#endif",
            ),
            (
                "c.h",
                "#pragma once\n#include \"c.h\"\n#ifdef CUDA\n#include <cuda.h>\n#endif",
            ),
        ]);
        let Split { preamble, body } = hoist_includes(&text);
        assert_eq!(preamble, "#include <hip/hip_runtime.h>\n");
        assert_eq!(
            body,
            "#define B\nint b;\n#ifdef CUDA\n#include <cuda.h>\n#endif\nint a;\n"
        );
    }

    #[test]
    fn a_header_that_was_first_included_under_a_condition_comes_again_with_a_guard() {
        let text = inlined(&[
            ("a.hip", "#if 0\n#include \"b.h\"\n#endif\n#include \"b.h\""),
            ("b.h", "#pragma once\nint b;"),
        ]);
        assert_eq!(
            [
                text.matches("int b;").count(),
                text.matches("#ifndef ONCE_").count()
            ],
            [2, 2]
        );
    }

    #[test]
    fn a_directive_inside_a_comment_is_left_alone() {
        let source = "/* Use:\n#include \"b.h\"\n#if A\n*/\n#include <c.h>\n";
        let text = inlined(&[("a.hip", source), ("b.h", "/* B. */")]);
        assert_eq!(text, source);
        assert_eq!(hoist_includes(&text).preamble, "#include <c.h>\n");
    }

    #[test]
    fn mutated_sources_are_inlined_without_losing_their_last_line() {
        let source = "#include \"b.h\"\n#if A\n#include <c.h> // C.\n#else\n/* D. */\n#endif\n#pragma once\n";
        for source in fuzz::mutated(source) {
            let text = inlined(&[
                ("a.hip", &format!("{source}\n\nint last;")),
                ("b.h", &source),
            ]);
            assert!(hoist_includes(&text).body.contains("int last;"), "{source}");
        }
    }
}
