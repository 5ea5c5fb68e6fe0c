//! Several YAML files read as one document, so that anchors reach from one file into the next,
//! with errors placed back in the file they came from.

use std::fmt::Write;

use serde::de::DeserializeOwned;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Error as YamlError, Location, Options};

use crate::model::text::{clip, without_bom};
use crate::model::{Error, Result};

/// The most text that one suite may have, over all its files.
pub const MOST_BYTES: usize = 16 << 20;
const INDENT: &str = "  ";

#[derive(Clone, Debug)]
pub struct File {
    pub path: String,
    pub text: String,
}

impl File {
    /// A path that this file names. One that starts at the home folder is left for the engine.
    pub(super) fn beside(&self, path: &str) -> camino::Utf8PathBuf {
        if path.starts_with("~/") {
            path.into()
        } else {
            camino::Utf8Path::new(&self.path)
                .with_file_name("")
                .join(path)
        }
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        without_bom(&self.text).lines()
    }

    /// This file with only the block of one top-level key left, on the lines where it was.
    pub fn only(&self, key: &str) -> Self {
        let mut inside = false;
        let keep = |line| {
            if str::starts_with(line, |c: char| !" \t#".contains(c)) && !line.starts_with("- ") {
                inside = line
                    .strip_prefix(key)
                    .is_some_and(|rest| rest.trim_start().starts_with(':'));
            }
            if inside { line } else { "" }
        };
        Self {
            path: self.path.clone(),
            text: self.lines().map(keep).collect::<Vec<_>>().join("\n"),
        }
    }
}

pub struct Document<'a> {
    files: &'a [File],
    /// The line of the whole on which each file's list item opens.
    starts: Vec<u64>,
    text: String,
}

impl<'a> Document<'a> {
    pub fn new(files: &'a [File]) -> Self {
        let (mut text, mut starts, mut lines) = (String::new(), Vec::new(), 0);
        for file in files {
            lines += 1;
            starts.push(lines);
            text.push_str("-\n");
            for line in file.lines() {
                let bare = line.split(" #").next().unwrap_or(line).trim_end();
                let is_marker = matches!(bare, "---" | "...") || line.starts_with("%YAML");
                let _ = writeln!(text, "{INDENT}{}", if is_marker { "" } else { line });
                lines += 1;
            }
        }
        Self {
            files,
            starts,
            text,
        }
    }

    /// One value for each file. An empty file gives `None`.
    pub fn read<T: DeserializeOwned>(
        &self,
        duplicates: DuplicateKeyPolicy,
    ) -> Result<Vec<Option<T>>> {
        let mut budget = Budget::default();
        // AMD's files merge one anchor hundreds of times.
        budget.enforce_alias_anchor_ratio = false;
        (budget.max_merge_keys, budget.max_aliases) = (100_000, 100_000);
        (budget.max_nodes, budget.max_events) = (500_000, 1_000_000);
        budget.max_total_scalar_bytes = 2 * MOST_BYTES;
        let mut options = Options::default();
        (options.budget, options.duplicate_keys, options.with_snippet) =
            (Some(budget), duplicates, false);
        options.alias_limits.max_total_replayed_events = 400_000;
        serde_saphyr::from_str_with_options(&self.text, options)
            .map_err(|error| self.explain(&error))
    }

    /// `file:line:column`, and that line's text.
    fn find(&self, location: Location) -> (String, Option<&str>) {
        let at = self
            .starts
            .partition_point(|&start| start <= location.line())
            .max(1)
            - 1;
        let (file, line) = (
            &self.files[at],
            location.line().saturating_sub(self.starts[at]).max(1),
        );
        let column = location.column().saturating_sub(INDENT.len() as u64).max(1);
        (
            format!("{}:{line}:{column}", file.path),
            file.lines().nth(line as usize - 1),
        )
    }

    pub fn place(&self, location: Location) -> String {
        self.find(location).0
    }

    pub fn error(&self, location: Location, message: impl AsRef<str>) -> Error {
        let (place, line) = self.find(location);
        let error = Error::input(format!("{place}: {}", message.as_ref()));
        let error = error.detail(clip(line.unwrap_or("").trim(), 120));
        let line = line.unwrap_or("").trim_start_matches(' ');
        let slips = [
            (
                line.starts_with('\t'),
                "YAML is indented with spaces, not tabs",
            ),
            (
                line.contains('\u{a0}'),
                "this line has a no-break space, as text copied from a page often does; retype it",
            ),
            (
                line.starts_with("```"),
                "remove the Markdown fence around the YAML",
            ),
        ];
        slips
            .into_iter()
            .filter(|(found, _)| *found)
            .fold(error, |error, (_, hint)| error.hint(hint))
    }

    fn explain(&self, error: &YamlError) -> Error {
        let cause = error.original_error();
        let location = cause
            .location()
            .or(error.location())
            .unwrap_or(Location::UNKNOWN);
        let unknown = |what: &str, word: &str, known: &[&str]| {
            let error = self
                .error(location, format!("unknown {what} `{word}`"))
                .suggest(word, known.iter().copied());
            if error.hints.is_empty() {
                error.hint(format!("the {what}s here are {}", known.join(", ")))
            } else {
                error
            }
        };
        match cause {
            YamlError::SerdeUnknownField {
                field, expected, ..
            } => unknown("key", field, expected),
            YamlError::SerdeUnknownVariant {
                variant, expected, ..
            } => unknown("value", variant, expected),
            YamlError::DuplicateMappingKey { key, .. } => self
                .error(
                    location,
                    format!("`{}` is given twice", key.as_deref().unwrap_or("a key")),
                )
                .hint("remove or rename one of the two"),
            YamlError::Budget { .. } | YamlError::AliasReplayLimitExceeded { .. } => self
                .error(
                    location,
                    "too large or too deep, once its aliases are expanded",
                )
                .hint("the limits are 500,000 values, 400,000 of them from aliases, and 64 levels"),
            _ => {
                // The parser's own places are those of the joined document.
                let text = cause.to_string();
                self.error(location, text.split(" at line ").next().unwrap_or(&text))
            }
        }
    }
}
