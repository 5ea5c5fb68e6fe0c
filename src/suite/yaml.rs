//! Several YAML files read as one document, so that anchors reach from one file into the next,
//! with errors placed back in the file they came from.

use std::fmt::Write;

use serde::de::DeserializeOwned;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Error as YamlError, Location, Options};

use super::slips;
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
    /// Its lines may end as they do on any system.
    pub fn new(path: impl ToString, text: &str) -> Self {
        Self {
            path: path.to_string(),
            text: text.replace("\r\n", "\n").replace('\r', "\n"),
        }
    }

    /// A path that this file names, counted from the file's folder. One that begins with `~/` is left as
    /// it is, since this module does not look at the environment.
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

/// A place in one of the files. Lines and columns count from 1.
struct Place<'a> {
    file: &'a File,
    line: u64,
    column: u64,
}

/// The files, each indented as one item of a list.
pub struct Document<'a> {
    files: &'a [File],
    /// The line of the whole on which each file's list item opens.
    starts: Vec<u64>,
    text: String,
}

impl<'a> Document<'a> {
    pub fn new(files: &'a [File]) -> Self {
        let mut text = String::new();
        let mut starts = Vec::new();
        let mut lines = 0;
        for file in files {
            lines += 1;
            starts.push(lines);
            text.push_str("-\n");
            for line in file.lines() {
                let bare = line.split(" #").next().unwrap_or(line).trim_end();
                // The marks of a document's start and end cannot stand inside a list.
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
        budget.max_merge_keys = 100_000;
        budget.max_aliases = 100_000;
        budget.max_nodes = 500_000;
        budget.max_events = 1_000_000;
        budget.max_total_scalar_bytes = 2 * MOST_BYTES;
        let mut options = Options::default();
        options.budget = Some(budget);
        options.duplicate_keys = duplicates;
        options.with_snippet = false;
        options.alias_limits.max_total_replayed_events = 400_000;
        serde_saphyr::from_str_with_options(&self.text, options)
            .map_err(|error| self.explain(&error))
    }

    /// Where a place of the joined document lies in the files.
    fn find(&self, location: Location) -> Place<'_> {
        let files_begun = self
            .starts
            .partition_point(|&start| start <= location.line());
        let index = files_begun.saturating_sub(1);
        Place {
            file: &self.files[index],
            line: location.line().saturating_sub(self.starts[index]).max(1),
            column: location.column().saturating_sub(INDENT.len() as u64).max(1),
        }
    }

    /// `file:line:column`.
    pub fn place(&self, location: Location) -> String {
        let Place { file, line, column } = self.find(location);
        format!("{}:{line}:{column}", file.path)
    }

    /// An error that quotes its line, with a hint for each common slip that the line shows.
    pub fn error(&self, location: Location, message: impl AsRef<str>) -> Error {
        let Place { file, line, .. } = self.find(location);
        let text = file.lines().nth(line as usize - 1).unwrap_or("");
        let text = text.trim_start_matches(' ');
        let message = format!("{}: {}", self.place(location), message.as_ref());
        slips::with_slips_of_line(Error::input(message).detail(clip(text.trim(), 120)), text)
    }

    /// A hint that shows how the value at a place is written.
    fn example_at(&self, location: Location) -> String {
        let Place { file, line, .. } = self.find(location);
        let lines: Vec<&str> = file.lines().take(line as usize).collect();
        slips::example_around(&lines)
            .unwrap_or("`gpubisect schema` gives each key's form; a comment begins with `#`".into())
    }

    fn explain(&self, error: &YamlError) -> Error {
        let cause = error.original_error();
        let location = cause
            .location()
            .or(error.location())
            .unwrap_or(Location::UNKNOWN);
        let unknown = |what: &str, word: &str, known: &[&str]| {
            let error = self.error(location, format!("unknown {what} `{word}`"));
            slips::with_known_words(error, what, word, known)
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
                let complaint = text.split(" at line ").next().unwrap_or(&text);
                if complaint.contains("null into string") {
                    return self.error(location, "a value is empty").hint(
                        "YAML takes `~` and `null` for nothing; quote one that is meant as text",
                    );
                }
                match slips::wrong_shape(complaint) {
                    Some(plain) => self.error(location, plain).hint(self.example_at(location)),
                    None => self.error(location, complaint),
                }
            }
        }
    }
}
