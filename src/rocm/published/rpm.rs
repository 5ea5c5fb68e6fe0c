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
    let Some(Primary { file, sha256 }) = Primary::in_repomd(&String::from_utf8_lossy(repomd))
    else {
        let message = format!("{} has no index of packages", shown(repository));
        return Err(Error::unfit(message));
    };
    let text = read_index(&format!("{repository}/{file}"), Some(&sha256), http)?;
    Ok(parse_index(&text))
}

/// The index of packages, as `repomd.xml` names it.
struct Primary {
    file: String,
    sha256: String,
}

impl Primary {
    fn in_repomd(repomd: &str) -> Option<Self> {
        let mut records = records(repomd, "data").into_iter();
        let primary = records.find(|record| record.field("data.type") == Some("primary"))?;
        Some(Self {
            file: primary.field("location.href")?.into(),
            sha256: primary.field("checksum")?.into(),
        })
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_repomds_name_only_a_file_that_they_hold() {
        let repomd = r#"<?xml version="1.0"?><repomd><data type="other"><location href="no"/></data>
            <data type="primary"><checksum type="sha256">ab</checksum><open-checksum>cd</open-checksum>
            <location href="repodata/primary.xml.gz"/></data></repomd>"#;
        assert_eq!(Primary::in_repomd(repomd).unwrap().sha256, "ab");
        for text in fuzz::mutated(repomd) {
            assert!(Primary::in_repomd(&text).is_none_or(|primary| text.contains(&primary.file)));
        }
    }
}
