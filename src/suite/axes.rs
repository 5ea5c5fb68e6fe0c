//! The entries of `axes:`, as they are written. Only their names are checked here. The module `axes`
//! knows which keys make which kind of axis.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::site::ContainerEngine;
use super::values::{Entries, List};
use super::yaml::Document;
use crate::model::{Error, Result, Scalar, axis_variable, check_axis_name};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AxisKeys {
    /// In order, the oldest or the smallest first.
    #[schemars(with = "Option<Vec<Scalar>>")]
    pub values: Option<Vec<String>>,
    /// The modules to load, with `{value}` replaced.
    pub modules: List<String>,
    /// The image that commands run in, with `{value}` replaced.
    pub image: Option<String>,
    pub engine: Option<ContainerEngine>,
    /// The folder of a git repository, whose commits are the values.
    pub repository: Option<String>,
}

#[derive(Clone, Debug)]
pub struct DeclaredAxis {
    pub name: String,
    pub keys: AxisKeys,
    /// The file, the line and the column at which it is declared.
    place: String,
}

impl DeclaredAxis {
    /// An error in this entry. The text follows the axis's name, as in "has no values".
    pub fn fault(&self, text: impl std::fmt::Display) -> Error {
        Error::input(format!("{}: axis `{}` {text}", self.place, self.name))
    }
}

/// Adds one file's entries to those of earlier files. An entry replaces an earlier one of its name.
pub(super) fn add_axes(
    axes: &mut Vec<DeclaredAxis>,
    document: &Document,
    entries: Entries<Spanned<Option<AxisKeys>>>,
) -> Result<()> {
    for (name, entry) in entries.0 {
        check_axis_name(&name).map_err(|why| document.error(entry.referenced, why))?;
        let declared = DeclaredAxis {
            name,
            keys: entry.value.unwrap_or_default(),
            place: document.place(entry.referenced),
        };
        axes.retain(|earlier| earlier.name != declared.name);
        let variable = axis_variable(&declared.name);
        let has_same_variable = |other: &&DeclaredAxis| axis_variable(&other.name) == variable;
        if let Some(other) = axes.iter().find(has_same_variable) {
            return Err(declared
                .fault(format!("and `{}` would both be ${variable}", other.name))
                .hint("rename one of them"));
        }
        axes.push(declared);
    }
    Ok(())
}
