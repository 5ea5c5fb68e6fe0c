//! AMD's RPM repositories, read without dnf. The signed `repomd.xml` vouches for the index of packages, and the
//! index for each package.

use std::collections::HashMap;

use quick_xml::events::Event;

use super::http::{Http, shown};
use super::index::{Index, Package, read_index};
use super::signature::Key;
use crate::model::{Error, Result};

pub const REPOMD: &str = "repodata/repomd.xml";

/// The packages of the repository at an address, whose `repomd.xml` is given.
pub fn index(repository: &str, repomd: &[u8], key: &Key, http: &Http) -> Result<Index> {
    let signature = http.get(&format!("{repository}/{REPOMD}.asc"));
    let signature = signature.map_err(|error| {
        error.hint("an index without a signature is not used; install this release in another way, and declare it under `installs:`")
    })?;
    key.check(repomd, &signature, http)?;
    let records = records(&String::from_utf8_lossy(repomd), "data");
    let primary = records
        .iter()
        .find(|record| record.field("data.type") == Some("primary"));
    let Some(file) = primary.and_then(|primary| primary.field("location.href")) else {
        return Err(Error::unfit(format!(
            "{} has no index of packages",
            shown(repository)
        )));
    };
    let hash = primary.and_then(|primary| primary.field("checksum"));
    let text = read_index(&format!("{repository}/{file}"), hash, http)?;
    Ok(parse_index(&text))
}

pub(super) fn parse_index(text: &str) -> Index {
    let package = |record: &Record| {
        let required = record.required.iter();
        let package = Package {
            file: record.field("location.href")?.into(),
            sha256: record.field("checksum")?.into(),
            bytes: record.field("size.package")?.parse().ok()?,
            depends: required.map(|name| vec![as_in_apt(name)]).collect(),
        };
        Some((as_in_apt(record.field("name")?), package))
    };
    records(text, "package")
        .iter()
        .filter_map(package)
        .collect()
}

/// A package's name as the apt repositories spell it.
pub fn as_in_apt(name: &str) -> String {
    match name.strip_suffix("-devel") {
        Some(stem) => format!("{stem}-dev"),
        None => name.into(),
    }
}

/// One element of a list, with all that is in it.
#[derive(Default)]
struct Record {
    /// Each inner element's text under its name, and each attribute under `element.attribute`.
    fields: HashMap<String, String>,
    /// The names of what a package requires.
    required: Vec<String>,
}

impl Record {
    fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }
}

/// The elements of this name, as far as the text is well formed.
fn records(text: &str, name: &str) -> Vec<Record> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut records: Vec<Record> = Vec::new();
    // This is the element that was opened last, until one is closed.
    let mut open = String::new();
    loop {
        let event = reader.read_event().unwrap_or(Event::Eof);
        match &event {
            Event::Start(element) | Event::Empty(element) => {
                let tag = element.name().into_inner();
                if tag == name {
                    records.push(Record::default());
                }
                if let Some(record) = records.last_mut() {
                    for attribute in element.attributes().flatten() {
                        let key = format!("{tag}.{}", attribute.key.into_inner());
                        if open == "rpm:requires" && key == "rpm:entry.name" {
                            record.required.push(attribute.value.to_string());
                        }
                        record.fields.insert(key, attribute.value.into_owned());
                    }
                }
                if matches!(event, Event::Start(_)) {
                    open = tag.into();
                }
            }
            Event::Text(text) => {
                if let Some(record) = records.last_mut() {
                    record.fields.insert(open.clone(), text.trim().into());
                }
            }
            Event::End(_) => open.clear(),
            Event::Eof => return records,
            _ => {}
        }
    }
}
