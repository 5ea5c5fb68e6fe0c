//! The entries of `axes:`, as they are written. Only their names are checked here. The module `axes`
//! knows which keys make which kind of axis.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::site::ContainerEngine;
use super::values::{Entries, List};
use super::yaml::Document;
use crate::model::{
    Error, PackageSource, Result, Scalar, TagOrder, axis_variable, check_axis_name,
};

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
    /// A glob. The values are then what stands for `{value}` in the tags of `image`, where it matches.
    pub tags: Option<String>,
    pub order: Option<TagOrder>,
    /// A Python package, whose versions are the values. It may have extras and a range.
    pub package: Option<String>,
    /// What is installed with the package: requirements, and `pip:PATH` for a frozen list or an environment.
    pub with: List<String>,
    /// A version of Python, or the path of one.
    #[schemars(with = "Option<Scalar>")]
    pub python: Option<String>,
    pub source: Option<PackageSource>,
}

impl AxisKeys {
    /// The names of the keys that are given.
    fn given(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            ("values", self.values.is_some()),
            ("modules", !self.modules.0.is_empty()),
            ("image", self.image.is_some()),
            ("engine", self.engine.is_some()),
            ("repository", self.repository.is_some()),
            ("tags", self.tags.is_some()),
            ("order", self.order.is_some()),
            ("package", self.package.is_some()),
            ("with", !self.with.0.is_empty()),
            ("python", self.python.is_some()),
            ("source", self.source.is_some()),
        ];
        all.into_iter()
            .filter_map(|(key, is_given)| is_given.then_some(key))
    }
}

#[derive(Clone, Debug)]
pub struct DeclaredAxis {
    pub name: String,
    pub keys: AxisKeys,
    /// The file, the line and the column at which it is declared.
    place: String,
}

impl DeclaredAxis {
    /// An axis that the ends of a bisection stand for.
    pub fn of_ends(name: &str, keys: AxisKeys) -> Self {
        Self {
            name: name.into(),
            keys,
            place: "--good and --bad".into(),
        }
    }

    /// Refuses any key but those of its kind. The first of these is the one that makes it of that kind.
    pub fn check_keys(&self, allowed: &[&str]) -> Result<()> {
        let Some(key) = self.keys.given().find(|key| !allowed.contains(key)) else {
            return Ok(());
        };
        Err(self
            .fault(format!("has `{}`, so it cannot have `{key}`", allowed[0]))
            .hint(format!("its keys may be {}", allowed.join(", "))))
    }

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
