//! Reads what the compiler shim recorded of a build: its translation units and its links.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::Result;
use crate::os::files::{entries, tidy};
use crate::tree::Tree;

/// One compile of one source.
#[derive(Clone, Debug)]
pub struct Unit {
    /// The path of its source, from the top of the checkout.
    pub name: String,
    /// The folder in which it was compiled.
    pub folder: Utf8PathBuf,
    /// Its object, or the program if one command compiled and linked it.
    pub output: Utf8PathBuf,
    /// All that clang was given, apart from the files.
    pub options: Vec<String>,
    pub has_failed: bool,
    /// The folder in which the shim recorded it.
    pub record: Utf8PathBuf,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub folder: Utf8PathBuf,
    pub output: Utf8PathBuf,
    pub words: Vec<String>,
}

#[derive(Default)]
pub struct Recording {
    /// They are sorted by name. A source that was compiled twice is here twice.
    pub units: Vec<Unit>,
    pub links: Vec<Link>,
}

/// A record is a folder with a file for each field.
fn field(record: &Utf8Path, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(record.join(name)).ok()?).into_owned())
}

impl Recording {
    /// Reads the shared build's records, and those of the steps that only this test has.
    pub fn read(tree: &Tree, test: &str) -> Result<Self> {
        let mut recording = Self::default();
        for record in entries(&tree.units())? {
            let text = |name| field(&record, name).unwrap_or_default();
            if !["", test].contains(&text("test").as_str()) {
                continue;
            }
            let folder = Utf8PathBuf::from(text("folder"));
            let output = tidy(&folder.join(text("output")));
            let words = text("words")
                .split('\0')
                .filter(|word| !word.is_empty())
                .map(String::from)
                .collect();
            match field(&record, "unit") {
                None => recording.links.push(Link {
                    folder,
                    output,
                    words,
                }),
                Some(name) => recording.units.push(Unit {
                    name,
                    folder,
                    output,
                    options: words,
                    has_failed: record.join("failed").exists(),
                    record,
                }),
            }
        }
        recording
            .units
            .sort_by(|a, b| (&a.name, &a.output).cmp(&(&b.name, &b.output)));
        Ok(recording)
    }

    /// The links that made a program, and not a library.
    pub fn programs(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| {
            !link
                .words
                .iter()
                .any(|word| word == "-shared" || word == "-r")
        })
    }

    pub fn unit(&self, name: &str) -> Option<&Unit> {
        self.units.iter().find(|unit| unit.name == name)
    }

    /// The option that leaves the making of code to the link, so that objects of two compilers do not mix.
    pub fn option_against_mixing(&self) -> Option<&str> {
        let mut options = self
            .units
            .iter()
            .flat_map(|unit| &unit.options)
            .map(String::as_str);
        options.find(|option| {
            ["-flto", "-fgpu-rdc", "-foffload-lto"]
                .iter()
                .any(|stem| option.starts_with(stem))
        })
    }
}

impl Unit {
    /// What the compiler printed, the list of its passes included.
    pub fn log(&self) -> String {
        field(&self.record, "log").unwrap_or_default()
    }
}

impl Link {
    /// Whether it was given a unit itself, and not by way of a library.
    pub fn names(&self, unit: &Unit) -> bool {
        unit.output == self.output
            || self
                .words
                .iter()
                .any(|word| tidy(&self.folder.join(word)) == unit.output)
    }
}
