//! Notices what a build installs outside its tree, as `make install` and `pip install` do. Every
//! configuration installs to the same place, so only the latest build there can be tested.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};

use super::folder::Tree;
use super::source::{Prefixes, is_build_product};
use crate::os::files::children;
use crate::os::stamp::{Stamp, Stamps};

/// CMake writes this in its build folder, which is seldom deeper in a checkout than this.
const MANIFEST: &str = "install_manifest.txt";
const MANIFEST_DEPTH: usize = 4;

/// The programs, libraries and Python packages that tests may find outside their trees, at one moment.
pub struct Installed {
    /// The files in the folders of programs and libraries. Some may be neither.
    files: Stamps,
    /// A file for each Python package.
    packages: Stamps,
}

fn stamps(files: impl Iterator<Item = Utf8PathBuf>) -> Stamps {
    let with_stamp = |file: Utf8PathBuf| {
        let stamp = Stamp::of(&file).filter(|stamp| !stamp.is_folder())?;
        Some((file.into_string(), stamp))
    };
    files.filter_map(with_stamp).collect()
}

/// The file that changes whenever an entry of `site-packages` is installed again.
fn file_of_package(entry: Utf8PathBuf) -> Utf8PathBuf {
    match entry.extension() {
        Some("dist-info") => entry.join("RECORD"),
        Some("egg-info") if entry.is_dir() => entry.join("PKG-INFO"),
        _ => entry,
    }
}

/// Whether a file that a build wrote outside its tree may change a test's result, as a log cannot. Any file among
/// programs and libraries counts, since it may be a kernel's source or a script that is not executable.
fn is_code(file: &Utf8Path) -> bool {
    let folder = file.parent().and_then(Utf8Path::file_name);
    matches!(folder, Some("bin" | "lib" | "lib64"))
        || is_build_product(file)
        || file
            .metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

impl Installed {
    pub fn look(prefixes: &Prefixes) -> Self {
        let places = prefixes.places_of_code();
        let files = places.iter().flat_map(|place| children(place));
        let folders = prefixes.python_folders();
        let packages = folders.iter().flat_map(|folder| children(folder));
        Self {
            files: stamps(files.chain(places.iter().cloned())),
            packages: stamps(packages.map(file_of_package)),
        }
    }

    /// What was installed between an earlier look and this one.
    pub fn since(mut self, earlier: &Self) -> Stamps {
        self.files.retain(|path, stamp| {
            earlier.files.get(path) != Some(stamp) && is_code(Utf8Path::new(path))
        });
        self.packages
            .retain(|path, stamp| earlier.packages.get(path) != Some(stamp));
        self.files.into_iter().chain(self.packages).collect()
    }
}

/// The files outside a tree that CMake says it has installed from there.
pub fn listed_by_cmake(tree: &Tree) -> Stamps {
    let entries = walkdir::WalkDir::new(tree.checkout()).max_depth(MANIFEST_DEPTH);
    let manifests = entries
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name() == MANIFEST);
    let lists: Vec<String> = manifests
        .flat_map(|manifest| fs::read_to_string(manifest.path()))
        .collect();
    let files = lists
        .iter()
        .flat_map(|list| list.lines())
        .map(Utf8PathBuf::from);
    stamps(files.filter(|file| file.is_absolute() && !file.starts_with(&tree.folder)))
}
