//! Makes a prefix of a release's packages, without root.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::finishing;
use super::http::{Http, shown};
use super::index::{Index, Package};
use super::offer::Offer;
use super::repositories::Repository;
use super::rpm::as_in_apt;
use crate::model::{Error, Result};
use crate::os::files::{children, name};
use crate::workdir::{remove, rename};

const NEEDED: [&str; 4] = [
    "hip-runtime-amd",
    "hip-dev",
    "rocm-llvm",
    "rocm-device-libs",
];
/// Not every release has these.
const WANTED: [&str; 4] = ["hipcc", "rocm-core", "rocm-cmake", "openmp-extras"];

/// The packages that a name stands for. A library's headers are a package of their own, and some libraries have
/// nothing else. MIOpen's packages are named after their back end.
fn packages_named(name: &str, index: &Index) -> Vec<String> {
    let name = as_in_apt(name);
    let mut names: Vec<String> = ["", "-dev", "-runtime", "-hip", "-hip-dev"]
        .iter()
        .map(|suffix| format!("{name}{suffix}"))
        .collect();
    names.retain(|name| index.contains_key(name));
    names
}

/// HIP, its compiler, OpenMP and some libraries, with all that they need of the repository's own packages.
pub fn choose<'a>(
    offer: &Offer,
    libraries: &[String],
    index: &'a Index,
) -> Result<Vec<&'a Package>> {
    let mut waiting = Vec::new();
    for name in NEEDED
        .into_iter()
        .chain(libraries.iter().map(String::as_str))
    {
        let mut names = packages_named(name, index);
        if names.is_empty() {
            let error = Error::unfit(format!(
                "AMD's ROCm {} has no package {name}",
                offer.version
            ));
            return Err(error.suggest(name, index.keys().map(String::as_str)));
        }
        // LLVM's headers and static libraries are large, and only the build of a component needs them.
        if NEEDED.contains(&name) {
            names.truncate(1);
        }
        waiting.extend(names);
    }
    waiting.extend(WANTED.iter().flat_map(|name| packages_named(name, index)));
    let mut taken = BTreeSet::new();
    let mut chosen = Vec::new();
    while let Some(name) = waiting.pop() {
        let package = &index[&name];
        if taken.insert(name) {
            let choices = package.depends.iter();
            let needed =
                choices.filter_map(|choice| choice.iter().find(|one| index.contains_key(*one)));
            waiting.extend(needed.cloned());
            chosen.push(package);
        }
    }
    Ok(chosen)
}

/// Makes `prefix` of what the packages put in `/opt/rocm-x.y.z`.
pub fn install(offer: &Offer, libraries: &[String], http: &Http, prefix: &Utf8Path) -> Result<()> {
    let repository = Repository::open(offer, http)?;
    let url = &repository.url;
    let root = prefix.with_extension("root");
    for package in choose(offer, libraries, &repository.index)? {
        let address = format!("{url}/{}", package.file.trim_start_matches("./"));
        http.with_file(&address, Some(&package.sha256), |file| {
            repository.unpack(file, &root)
        })?;
    }
    let unpacked = prefix_in(&root).ok_or_else(|| {
        Error::unfit(format!(
            "the packages of {} put nothing in /opt",
            shown(url)
        ))
    })?;
    finishing::make_links_relative(&unpacked)?;
    finishing::add_links(&unpacked, &offer.version)?;
    rename(&unpacked, prefix)?;
    remove(&root)
}

fn prefix_in(root: &Utf8Path) -> Option<Utf8PathBuf> {
    let opt = root.join("opt");
    if opt.is_symlink() {
        return None;
    }
    let is_prefix = |path: &Utf8PathBuf| name(path).starts_with("rocm-") && !path.is_symlink();
    children(&opt).into_iter().find(is_prefix)
}
