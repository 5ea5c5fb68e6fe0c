//! AMD's hip-tests catalogue: levels, tags and disabled targets, by test name.

use std::collections::HashMap;
use std::fmt;

use camino::Utf8Path;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::raw::RawTest;
use super::select::template_of;
use super::targets::unknown_targets;
use super::values::{Entries, List, TargetList, Words};
use super::yaml::{Document, File};
use crate::model::{Error, Result, Test};

/// AMD's loader ignores other keys, and so do we.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    level: List<u32>,
    tags: List<String>,
    disabled: TargetList,
    unsupported: TargetList,
}

impl Entry {
    /// The group's name becomes one of the tags.
    fn into_settings(self, group: &str) -> RawTest {
        let mut tags = self.tags.0;
        tags.push(group.to_string());
        RawTest {
            level: self.level,
            tags: Words(tags),
            disabled: self.disabled,
            unsupported: self.unsupported,
            ..RawTest::default()
        }
    }
}

/// A file's groups. The definitions, which are read in front of each file, have none.
struct Groups(Vec<Group>);

struct Group {
    name: String,
    entries: Entries<Spanned<Option<Entry>>>,
}

impl<'de> Deserialize<'de> for Groups {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Top;

        impl<'de> Visitor<'de> for Top {
            type Value = Groups;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a group's name, and its tests below it")
            }

            fn visit_map<A: MapAccess<'de>>(
                self,
                mut map: A,
            ) -> std::result::Result<Groups, A::Error> {
                let mut groups = Vec::new();
                while let Some(key) = map.next_key::<String>()? {
                    if matches!(key.as_str(), "definitions" | "cmd_options") {
                        map.next_value::<IgnoredAny>()?;
                    } else {
                        let entries = map.next_value::<Option<_>>()?.unwrap_or_default();
                        groups.push(Group { name: key, entries });
                    }
                }
                Ok(Groups(groups))
            }
        }

        deserializer.deserialize_map(Top)
    }
}

fn stem(file: &File) -> &str {
    Utf8Path::new(&file.path).file_stem().unwrap_or("")
}

/// Whether a file is one of the catalogue's groups, whose one top-level key is the file's stem.
pub fn is_group(file: &File) -> bool {
    let has = |key: &str| !file.only(key).text.trim().is_empty();
    let is_other = [
        "tests",
        "discover",
        "cmake",
        "include",
        "catalog",
        "test_categories",
        "definitions",
    ]
    .into_iter()
    .any(has);
    !is_other && (has(stem(file)) || file.text.contains("<<: *level_"))
}

/// Refuses a file that has lost its line breaks. Text that went through a browser or a chat arrives as one line, and its comments swallow the rest.
pub fn refuse_flattened(file: &File) -> Result<()> {
    let flattened = |line: &str| line.matches("<<:").count() > 3 && !line.contains('{');
    match file.text.lines().position(flattened) {
        None => Ok(()),
        Some(at) => Err(Error::input(format!(
            "{}:{}:1: its line breaks were lost, so it is no longer YAML",
            file.path,
            at + 1
        ))
        .hint("get the raw file again, and do not copy it from a rendered page")),
    }
}

/// Repeated names of tests are passed through, so that each gets a warning. A key that is repeated inside
/// one entry cannot be, so then the file is read again with the last of each key winning.
fn read_groups(document: &Document) -> Result<Vec<Group>> {
    let by_file = document
        .read::<Groups>(DuplicateKeyPolicy::PassThrough)
        .or_else(|_| document.read::<Groups>(DuplicateKeyPolicy::LastWins))?;
    Ok(by_file
        .into_iter()
        .flatten()
        .flat_map(|groups| groups.0)
        .collect())
}

#[derive(Clone, Default)]
pub struct Catalog {
    /// In the order of the files.
    names: Vec<String>,
    entries: HashMap<String, RawTest>,
}

impl Catalog {
    /// `definitions` holds the anchors that the files of `groups` use.
    pub fn parse(
        definitions: Option<&File>,
        groups: &[File],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut catalog = Self::default();
        for file in groups {
            refuse_flattened(file)?;
            let files: Vec<File> = definitions.into_iter().chain([file]).cloned().collect();
            let document = Document::new(&files);
            let groups = read_groups(&document).map_err(|error| match definitions {
                Some(_) => error,
                None => error.hint("a catalogue's anchors are in definitions.yaml, in this folder or the one above"),
            })?;
            for group in groups {
                for (name, entry) in group.entries.0 {
                    let settings = entry.value.unwrap_or_default().into_settings(&group.name);
                    for warning in catalog.add(name, settings) {
                        warnings.push(format!("{}: {warning}", document.place(entry.referenced)));
                    }
                }
            }
        }
        Ok(catalog)
    }

    /// Adds one entry, and gives the warnings about it.
    fn add(&mut self, name: String, settings: RawTest) -> Vec<String> {
        let mut warnings = unknown_targets(&settings, &[]);
        match self.entries.insert(name.clone(), settings) {
            Some(_) => warnings.push(format!("duplicate key `{name}`; the last one wins")),
            None => self.names.push(name),
        }
        warnings
    }

    /// A templated test has one entry, and run-time names of the form `Key - type`.
    pub(super) fn apply(&self, name: &str, test: &mut Test) {
        if let Some(entry) = self.entries.get(template_of(name)) {
            entry.clone().apply(test);
        }
    }

    /// Every entry, as a test that nothing runs.
    pub fn tests(&self) -> impl Iterator<Item = Test> {
        self.names.iter().map(|name| {
            let mut test = Test {
                name: name.clone(),
                ..Test::default()
            };
            self.apply(name, &mut test);
            test
        })
    }
}
