//! Puts the user's headers into the text of a unit, and leaves ROCm's and the system's as `#include`s.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;

use crate::model::text::pattern;
use crate::model::{Error, Result, digest};
use crate::os::files::tidy;

/// Headers that include one another without guards end here.
const DEEPEST: usize = 64;
const MOST_BYTES: usize = 32 << 20;

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\s*#\s*include\s*([<"])([^>"]+)[>"]"#));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*#\s*(\w+)\s*(\w*)"));

/// A directive's word, and the name that follows it.
fn directive(line: &str) -> Option<(&str, &str)> {
    let (_, [word, name]) = DIRECTIVE.captures(line)?.extract();
    Some((word, name))
}

/// How a line changes the number of open conditionals.
fn nesting(line: &str) -> isize {
    match directive(line) {
        Some(("if" | "ifdef" | "ifndef", _)) => 1,
        Some(("endif", _)) => -1,
        _ => 0,
    }
}

/// The positions of the lines that make a header be read only once. There are none if it is read each time.
fn guard_lines(lines: &[&str]) -> Vec<usize> {
    let directives: Vec<(usize, (&str, &str))> = lines
        .iter()
        .enumerate()
        .filter_map(|(at, line)| Some((at, directive(line)?)))
        .collect();
    if let Some((at, _)) = directives
        .iter()
        .find(|(_, found)| *found == ("pragma", "once"))
    {
        return vec![*at];
    }
    let [
        (first, ("ifndef", tested)),
        (_, ("define", defined)),
        ..,
        (last, _),
    ] = directives[..]
    else {
        return Vec::new();
    };
    let mut depth = 0;
    let closing = (first..lines.len()).find(|&at| {
        depth += nesting(lines[at]);
        depth == 0
    });
    if tested == defined && closing == Some(last) {
        vec![first, last]
    } else {
        Vec::new()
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
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        let guard = guard_lines(&lines);
        // Inside a conditional the compiler may skip this copy, so it keeps its guard and may come again.
        let is_unguarded =
            self.conditionals == 0 && !guard.is_empty() && !self.files.contains(&file);
        if is_unguarded {
            self.certain.insert(file.clone());
        }
        // `#pragma once` means nothing in the middle of a file.
        let own_guard =
            (guard.len() == 1 && !is_unguarded).then(|| format!("ONCE_{}", digest(&text)));
        self.files.insert(file.clone());
        self.open.push(file.clone());
        if let Some(name) = &own_guard {
            self.push(&format!("#ifndef {name}\n#define {name}"));
        }
        for (at, line) in lines.iter().enumerate() {
            if guard.contains(&at) && (is_unguarded || own_guard.is_some()) {
                continue;
            }
            match own_header(line, &file, folders) {
                Some(header) => self.add(&header, folders)?,
                None => self.push(line),
            }
        }
        if own_guard.is_some() {
            self.push("#endif");
        }
        self.open.pop();
        Ok(())
    }

    fn push(&mut self, line: &str) {
        self.conditionals += nesting(line);
        self.text.extend([line, "\n"]);
    }
}

/// The user's header that a line of a file includes, if it does.
fn own_header(line: &str, file: &Utf8Path, folders: &[Utf8PathBuf]) -> Option<Utf8PathBuf> {
    let (_, [bracket, header]) = INCLUDE.captures(line)?.extract();
    let beside = file.parent().filter(|_| bracket == "\"");
    let searched = beside
        .into_iter()
        .chain(folders.iter().map(Utf8PathBuf::as_path));
    searched
        .map(|folder| folder.join(header))
        .find(|path| path.is_file())
}

/// Takes the `#include`s that stand outside all conditionals out of a text. Gives them, each once, and the rest.
pub fn hoist_includes(text: &str) -> (String, String) {
    let mut preamble = String::new();
    let mut body = String::new();
    let mut conditionals = 0;
    for line in text.lines() {
        conditionals += nesting(line);
        match INCLUDE.captures(line).filter(|_| conditionals == 0) {
            Some(found) if preamble.contains(found[0].trim()) => {}
            Some(found) => preamble.extend([found[0].trim(), "\n"]),
            None => body.extend([line, "\n"]),
        }
    }
    (preamble, body)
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
    fn own_headers_go_in_once_and_others_stay_as_includes() {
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
        let (preamble, body) = hoist_includes(&text);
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
    fn mutated_sources_are_inlined_without_losing_their_last_line() {
        let source = "#include \"b.h\"\n#if A\n#include <c.h> // C.\n#else\n/* D. */\n#endif\n#pragma once\n";
        for source in fuzz::mutated(source) {
            let text = inlined(&[
                ("a.hip", &format!("{source}\n\nint last;")),
                ("b.h", &source),
            ]);
            assert!(hoist_includes(&text).1.contains("int last;"), "{source}");
        }
    }
}
