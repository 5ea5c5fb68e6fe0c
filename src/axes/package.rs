//! An axis whose values are the versions of a Python package.

use camino::Utf8Path;
use itertools::Itertools;

use super::kind::{AxisKind, Effect, Values, Wanted};
use crate::model::text::some_of;
use crate::model::{Error, Events, Frozen, ImpliedAxes, ImpliedPackage, PIP_PREFIX, Pins, Result};
use crate::os::files::expand_home;
use crate::packages::{
    Requirement, Uv, parse_version, read_frozen, settle_markers, unknown_package,
};
use crate::suite::DeclaredAxis;

pub struct Package {
    package: Requirement,
    /// They are oldest first, and there is at least one.
    versions: Vec<String>,
    /// The requirements that are installed with it.
    with: Vec<String>,
    /// The packages of the frozen lists that are installed with it.
    held: Pins,
}

/// Reads the lists and the folders among the words of a `with`, and checks that the others are requirements.
pub fn frozen_among(with: &[String], folder: &Utf8Path, events: Events) -> Result<Frozen> {
    let mut all = Frozen::default();
    for word in with {
        if let Some(path) = word.strip_prefix(PIP_PREFIX) {
            let frozen = read_frozen(&folder.join(expand_home(Utf8Path::new(path))), events)?;
            all.pins.extend(frozen.pins);
            all.options.extend(frozen.options);
            all.marked.extend(frozen.marked);
        } else if Requirement::parse(word).is_none() {
            return Err(Error::input(format!("`{word}` is not a requirement"))
                .hint("write one such as numpy or numpy<2, or pip:PATH for a frozen list or an environment"));
        }
    }
    Ok(all)
}

fn requirements_among(with: &[String]) -> Vec<String> {
    let requirements = with.iter().filter(|word| !word.starts_with(PIP_PREFIX));
    requirements.cloned().collect()
}

impl Package {
    /// The axis that a suite declares with `package: TEXT`. `held` is what [`frozen_among`] read of its `with`.
    pub fn declared(
        declared: &DeclaredAxis,
        text: &str,
        mut held: Frozen,
        uv: &Uv,
    ) -> Result<Self> {
        settle_markers(&mut held, uv)?;
        let keys = &declared.keys;
        let package = Requirement::parse(text).filter(|package| package.address.is_none());
        let Some(package) = package else {
            return Err(declared
                .fault(format!("names `{text}`, which is not a package"))
                .hint(
                    "write a name, with extras and a range if you like: \"rocm[libraries]>=7.9\"",
                ));
        };
        let versions = match &keys.values {
            None => uv.versions(&package.name, &package.specifiers)?,
            Some(values) => {
                let versions = values.iter().map(|value| parse_version(value));
                let versions = versions.collect::<Result<Vec<_>>>();
                versions.map_err(|error| declared.fault(format!("has a wrong value: {error}")))?
            }
        };
        if versions.is_empty() {
            return Err(unknown_package(text));
        }
        let versions = versions.into_iter().sorted().dedup();
        Ok(Self {
            versions: versions.map(|version| version.to_string()).collect(),
            with: requirements_among(&keys.with.0),
            package,
            held: held.pins,
        })
    }

    pub fn implied(implied: &ImpliedPackage, all: &ImpliedAxes) -> Result<Self> {
        let package = Requirement::parse(&implied.package);
        Ok(Self {
            package: package.ok_or_else(|| unknown_package(&implied.package))?,
            versions: implied.versions.clone(),
            with: requirements_among(&all.with),
            held: all.with_frozen.pins.clone(),
        })
    }
}

impl AxisKind for Package {
    fn usual(&self) -> Result<String> {
        Ok(self.versions.last().cloned().unwrap_or_default())
    }

    /// As with `==`, `3.1` means 3.1.0, and `2.5.1` means `2.5.1+rocm6.2` where there is no other.
    fn resolve(&self, word: &str) -> Result<String> {
        let wanted = parse_version(word)?;
        let parsed = |value: &&String| parse_version(value).ok();
        let is_exact = |value: &&String| parsed(value).as_ref() == Some(&wanted);
        let is_local =
            |value: &&String| parsed(value).is_some_and(|local| local.without_local() == wanted);
        let exact = self.versions.iter().find(is_exact);
        let found = exact.or(self.versions.iter().rfind(is_local));
        found.cloned().ok_or_else(|| {
            let newest_first = some_of(self.versions.iter().rev(), 30);
            Error::input(format!("{} has no version {word}", self.package.name))
                .detail(format!("its versions: {newest_first}"))
        })
    }

    fn values(&self) -> Values<'_> {
        Values::Ordered(&self.versions)
    }

    fn effect(&self, value: &str) -> Result<Effect> {
        let packages = Wanted {
            moved: Pins::from([(self.package.package(), value.to_string())]),
            with: self.with.clone(),
            held: self.held.clone(),
        };
        Ok(Effect {
            packages,
            ..Effect::default()
        })
    }

    fn brings_rocm(&self) -> bool {
        true
    }

    fn word_in_end(&self, end: &str) -> Option<String> {
        let named = Requirement::parse(end).filter(|named| named.name == self.package.name)?;
        Some(named.only_version()?.to_string())
    }

    fn package(&self) -> Option<&str> {
        Some(&self.package.name)
    }
}
