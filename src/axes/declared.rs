//! Chooses the kind of each axis: of a declared one by its keys, and of an implied one by its ends.

use itertools::Itertools;

use super::environments::Environments;
use super::kind::AxisKind;
use super::listed::Listed;
use super::package::{Package, frozen_among};
use super::repository::Repository;
use super::tags::declared_tags;
use crate::model::{ENVIRONMENT_AXIS, Error, IMAGE_AXIS, ImpliedImages, Result};
use crate::packages::{Installer, Uv};
use crate::project::Project;
use crate::suite::{AxisKeys, DeclaredAxis};

pub struct Kinds {
    pub all: Vec<(DeclaredAxis, Box<dyn AxisKind>)>,
    /// Set where an axis has Python's packages. All such axes share one environment.
    pub installer: Option<Installer>,
}

pub fn kinds_of(project: &Project) -> Result<Kinds> {
    let mut kinds = of_packages(project)?;
    for declared in &project.suite.axes {
        if declared.keys.package.is_none() {
            kinds
                .all
                .push((declared.clone(), kind_of(declared, project)?));
        }
    }
    if let Some(images) = &project.implied.images {
        let declared = declaration_of(images);
        let kind = kind_of(&declared, project)?;
        kinds.all.push((declared, kind));
    }
    Ok(kinds)
}

fn kind_of(declared: &DeclaredAxis, project: &Project) -> Result<Box<dyn AxisKind>> {
    let keys = &declared.keys;
    let values = match (&keys.values, &keys.repository, &keys.tags) {
        (None, Some(path), None) => {
            return Ok(Box::new(Repository::open(declared, path, project)?));
        }
        (Some(values), None, None) => {
            declared.check_keys(&["values", "modules", "image", "engine"])?;
            values.clone()
        }
        (None, None, Some(glob)) => {
            declared.check_keys(&["tags", "image", "engine", "order"])?;
            declared_tags(declared, glob)?
        }
        _ => {
            return Err(declared
                .fault("needs exactly one of `values`, `repository`, `package` and `tags`")
                .hint(
                    "write `{values: [64, 128]}`, `{repository: ../amrex}` or `{package: triton}`",
                ));
        }
    };
    Ok(Box::new(Listed::new(declared, &values, &project.folder)?))
}

fn declaration_of(images: &ImpliedImages) -> DeclaredAxis {
    let keys = AxisKeys {
        values: Some(images.values.clone()),
        image: Some(format!("{}{{value}}", images.prefix)),
        engine: images.engine.as_ref().and_then(|word| word.parse().ok()),
        ..AxisKeys::default()
    };
    DeclaredAxis::of_ends(IMAGE_AXIS, keys)
}

/// The axes that have Python's packages.
fn of_packages(project: &Project) -> Result<Kinds> {
    let implied = &project.implied;
    let mut kinds = Kinds {
        all: Vec::new(),
        installer: None,
    };
    let mut options = implied.options();
    let mut packages = Vec::new();
    for declared in &project.suite.axes {
        if let Some(package) = &declared.keys.package {
            declared.check_keys(&["package", "values", "with", "python", "source"])?;
            let frozen = frozen_among(&declared.keys.with.0, &project.folder, &|_| ());
            let frozen = frozen.map_err(|error| Error {
                message: declared
                    .fault(format!("has a wrong `with`: {error}"))
                    .message,
                ..error
            })?;
            options.extend(frozen.options.clone());
            packages.push((declared, package, frozen));
        }
    }
    if packages.is_empty() && implied.python.is_none() {
        return Ok(kinds);
    }
    let axes = project.suite.axes.iter();
    let pythons = axes.filter_map(|declared| declared.keys.python.as_ref());
    let Ok(python) = pythons.unique().at_most_one() else {
        return Err(Error::input("two axes name different Pythons")
            .hint("keep one `python`: all packages share one environment"));
    };
    let python = python.or(implied.python.as_ref()).map(String::as_str);
    let uv = Uv::open(&project.folder, &project.work, python, &options)?;
    for (declared, package, held) in packages {
        let kind = Package::declared(declared, package, held, &uv)?;
        kinds.all.push((declared.clone(), Box::new(kind)));
    }
    let of_ends = |name: &str| DeclaredAxis::of_ends(name, AxisKeys::default());
    for (name, package) in &implied.packages {
        let kind = Package::implied(package, implied)?;
        kinds.all.push((of_ends(name), Box::new(kind)));
    }
    if !implied.environments.is_empty() {
        let kind = Environments::new(&implied.environments);
        kinds.all.push((of_ends(ENVIRONMENT_AXIS), Box::new(kind)));
    }
    kinds.installer = Some(Installer::new(uv, &project.folder));
    Ok(kinds)
}
