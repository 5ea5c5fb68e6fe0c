//! The places outside a checkout from which commands may take programs, libraries and Python packages.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use regex::{Captures, Regex};

use crate::model::text::pattern;
use crate::os::files::{children, name, tidy};

const SEARCH_PATHS: [&str; 3] = ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH"];
/// Where `make install` and `pip install --user` go unless they are told otherwise.
const USUAL: [&str; 2] = ["/usr/local", "$HOME/.local"];
/// The system's own packages change these, and no build of the user's does.
const SYSTEM: [&str; 11] = [
    "/bin", "/sbin", "/lib", "/lib64", "/usr", "/etc", "/dev", "/proc", "/sys", "/run", "/snap",
];
/// These lie in the system's folders, and hold the user's files all the same.
const USERS_AMONG_SYSTEM: [&str; 3] = ["/usr/local", "/dev/shm", "/run/user"];
const MOST_PREFIXES: usize = 200;

/// A word that begins as an absolute path, or with a variable that may hold one.
static PATH_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|[\s=:,"'(])((?:/|~/|\$\{?\w)[^\s;:,|&<>()'`]*)"#));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^~|\$\{(\w+)\}|\$(\w+)"));
static QUOTED_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"['"](/[^'"\n]+)['"]"#));

/// Files and folders that are on a search path, or that a command names by an absolute path.
pub struct Prefixes(BTreeSet<Utf8PathBuf>);

/// Whether a folder is the top of a virtual environment of Python, or of an environment of conda.
pub fn is_environment(folder: &Utf8Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
}

fn expand(word: &str, variables: &BTreeMap<String, String>) -> Utf8PathBuf {
    let value = |found: &Captures| {
        let name = found
            .get(1)
            .or(found.get(2))
            .map_or("HOME", |name| name.as_str());
        variables.get(name).cloned().unwrap_or("$".into())
    };
    tidy(Utf8Path::new(
        &*VARIABLE.replace_all(&word.replace('"', ""), value),
    ))
}

impl Prefixes {
    /// `texts` are commands and scripts. Paths for which `is_passed_over` holds are left out.
    pub fn find(
        texts: &[String],
        variables: &BTreeMap<String, String>,
        is_passed_over: impl Fn(&Utf8Path) -> bool,
    ) -> Self {
        let lists = SEARCH_PATHS.iter().filter_map(|name| variables.get(*name));
        let searched = lists
            .flat_map(|list| list.split(':'))
            .map(Utf8PathBuf::from);
        let words = texts.iter().flat_map(|text| PATH_WORD.captures_iter(text));
        let named = words.map(|found| expand(&found[1], variables));
        let usual = USUAL.iter().map(|word| expand(word, variables));
        let with_its_prefix = |path: Utf8PathBuf| {
            let programs = path.ancestors().find(|folder| name(folder) == "bin");
            let prefix = programs.and_then(Utf8Path::parent).map(Utf8PathBuf::from);
            [Some(path), prefix].into_iter().flatten()
        };
        let is_the_systems = |path: &Utf8Path| {
            path.parent().is_none()
                || (SYSTEM.iter().any(|folder| path.starts_with(folder))
                    && !USERS_AMONG_SYSTEM
                        .iter()
                        .any(|folder| path.starts_with(folder)))
        };
        let paths = usual
            .chain(searched)
            .chain(named)
            .flat_map(with_its_prefix)
            .unique();
        let wanted = paths.filter(|path| {
            path.is_absolute()
                && !path.as_str().contains('$')
                && !is_the_systems(path)
                && !is_passed_over(path)
        });
        Self(wanted.take(MOST_PREFIXES).collect())
    }

    /// The paths that may be a program or a library, or a folder that holds some.
    pub fn places_of_code(&self) -> BTreeSet<Utf8PathBuf> {
        let within = |prefix: &Utf8PathBuf| {
            [
                prefix.clone(),
                prefix.join("bin"),
                prefix.join("lib"),
                prefix.join("lib64"),
            ]
        };
        self.0.iter().flat_map(within).collect()
    }

    /// The folders in which Python's packages are installed.
    pub fn python_folders(&self) -> BTreeSet<Utf8PathBuf> {
        let libraries = self
            .0
            .iter()
            .flat_map(|prefix| children(&prefix.join("lib")));
        let pythons = libraries.filter(|folder| name(folder).starts_with("python"));
        pythons
            .flat_map(|python| [python.join("site-packages"), python.join("dist-packages")])
            .chain(
                self.0
                    .iter()
                    .filter(|path| name(path).ends_with("-packages"))
                    .cloned(),
            )
            .filter(|folder| folder.is_dir())
            .collect()
    }

    /// The folders from which packages are imported that were installed with `pip install -e`.
    pub fn editable_folders(&self) -> Vec<Utf8PathBuf> {
        let mut folders = Vec::new();
        for file in self
            .python_folders()
            .iter()
            .flat_map(|folder| children(folder))
        {
            let text = || fs::read_to_string(&file).unwrap_or_default();
            match file.extension() {
                Some("pth" | "egg-link") => {
                    folders.extend(text().lines().map(|line| Utf8PathBuf::from(line.trim())));
                }
                // Such a finder maps each package's name to its own folder.
                Some("py") if name(&file).starts_with("__editable__") => {
                    let text = text();
                    let mapping = text.lines().filter(|line| line.starts_with("MAPPING"));
                    let packages = mapping.flat_map(|line| QUOTED_PATH.captures_iter(line));
                    folders.extend(
                        packages
                            .filter_map(|found| Some(Utf8Path::new(&found[1]).parent()?.into())),
                    );
                }
                _ => {}
            }
        }
        folders.retain(|folder| folder.is_absolute());
        folders
            .iter()
            .flat_map(|folder| folder.canonicalize_utf8())
            .unique()
            .collect()
    }
}
