//! Reads CTest's list of its tests.

use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::record::Listed;
use crate::model::text::shell_line;

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    properties: Vec<Property>,
    /// CTest leaves it out if the program is not there.
    command: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

pub fn ctest_listing(text: &str) -> Result<Vec<Listed>, String> {
    // In a folder with no tests, some versions print no JSON at all.
    let Some(start) = text.find('{') else {
        return Ok(Vec::new());
    };
    let listing: Listing = serde_json::from_str(&text[start..])
        .map_err(|error| format!("its list is not CTest's JSON: {error}"))?;
    Ok(listing.tests.into_iter().map(Entry::listed).collect())
}

impl Entry {
    fn property<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let property = self.properties.iter().find(|it| it.name == name)?;
        serde_json::from_value(property.value.clone()).ok()
    }

    fn listed(self) -> Listed {
        let disabled = self.property("DISABLED") == Some(true);
        Listed {
            disabled,
            tags: self.property("LABELS").unwrap_or_default(),
            program: self.command.iter().flatten().next().cloned(),
            command: if disabled { self.as_shell() } else { None },
            ctest_file: if disabled { None } else { self.as_file() },
            case: self.name,
        }
    }

    /// CTest will not run a disabled test, so its command is spelled out for a shell.
    fn as_shell(&self) -> Option<String> {
        let folder = self
            .property("WORKING_DIRECTORY")
            .unwrap_or(".".to_string());
        let variables: Vec<String> = self.property("ENVIRONMENT").unwrap_or_default();
        Some(format!(
            "cd {} && exec env {}",
            shell_line([folder]),
            shell_line(variables.iter().chain(self.command.as_ref()?))
        ))
    }

    /// CTest reads all of a project's tests each time it starts, so a test is run from a file that has no other.
    /// `None` for one that needs others, or has a property that cannot be written back as it was.
    fn as_file(&self) -> Option<String> {
        let name = quoted(&self.name);
        let command = self
            .command
            .as_ref()?
            .iter()
            .map(|word| quoted(word))
            .join(" ");
        let mut properties = Vec::new();
        for property in &self.properties {
            let value = match (property.name.as_str(), &property.value) {
                ("FIXTURES_REQUIRED", _) => return None,
                ("WORKING_DIRECTORY", Value::String(path)) if !path.starts_with('/') => {
                    return None;
                }
                ("DEPENDS", _) => continue,
                (_, Value::Array(items)) => {
                    let plain = |item: &Value| {
                        item.as_str()
                            .filter(|it| !it.contains(';'))
                            .map(String::from)
                    };
                    items
                        .iter()
                        .map(plain)
                        .collect::<Option<Vec<_>>>()?
                        .join(";")
                }
                (_, Value::String(text)) => text.clone(),
                (_, scalar @ (Value::Bool(_) | Value::Number(_))) => scalar.to_string(),
                _ => return None,
            };
            properties.push(format!("{} {}", quoted(&property.name), quoted(&value)));
        }
        Some(format!(
            "add_test({name} {command})\nset_tests_properties({name} PROPERTIES {})\n",
            properties.join(" ")
        ))
    }
}

/// One argument in CMake's language.
fn quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('$', r"\$");
    format!("\"{escaped}\"")
}
