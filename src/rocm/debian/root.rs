//! A root that was unpacked from Debian's packages: what it still lacks then, and which packages it has.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use camino::Utf8Path;

use crate::model::Version;
use crate::os::files::{children, name};

/// Links, each with its target, that the packages' scripts would make. Unpacking runs none of those scripts.
const ALTERNATIVES: [(&str, &str); 4] = [
    ("cc", "gcc"),
    ("c++", "g++"),
    ("awk", "mawk"),
    ("which", "which.debianutils"),
];

/// CMake before 3.28 looks for these packages in `usr/lib/cmake`, where Debian does not put them.
const CMAKE_PACKAGES: [&str; 2] = ["hip-lang", "amd_comgr"];
/// This file lists the packages that a root has beyond the usual ones.
pub(super) const ADDED: &str = "etc/gpubisect-packages";

/// Whether a folder is a root that `rocm install` made.
pub fn is_fetched(root: &Utf8Path) -> bool {
    root.join(ADDED).exists()
}

pub(super) fn added_packages(root: &Utf8Path) -> Vec<String> {
    fs::read_to_string(root.join(ADDED))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

pub fn has_packages(root: &Utf8Path, packages: &[String]) -> bool {
    let added = added_packages(root);
    packages.iter().all(|package| added.contains(package))
}

/// Does what the packages' own scripts would have done, as far as builds need it.
pub(super) fn complete(root: &Utf8Path, version: &Version) -> std::io::Result<()> {
    for (link, program) in ALTERNATIVES {
        let bin = root.join("usr/bin");
        if bin.join(program).exists() && !bin.join(link).is_symlink() {
            symlink(program, bin.join(link))?;
        }
    }
    // Before the merged /usr, scripts that name /usr/bin/bash would find nothing.
    if !root.join("bin").is_symlink() {
        for program in children(&root.join("bin")) {
            let merged = root.join("usr/bin").join(name(&program));
            if merged.symlink_metadata().is_err() {
                symlink(Utf8Path::new("/bin").join(name(&program)), merged)?;
            }
        }
    }
    let triple = format!("{}-linux-gnu", std::env::consts::ARCH);
    fs::create_dir_all(root.join("usr/lib/cmake"))?;
    for package in CMAKE_PACKAGES {
        let link = root.join("usr/lib/cmake").join(package);
        let real = format!("../{triple}/cmake/{package}");
        if !link.exists() && link.with_file_name(&real).exists() {
            symlink(real, link)?;
        }
    }
    // The host's files of these names are mounted on these.
    for file in ["passwd", "group", "hosts", "resolv.conf"] {
        let file = root.join("etc").join(file);
        // A package's link of this name would lead to one of the host's own files.
        if !file.is_symlink() {
            File::create(file)?;
        }
    }
    fs::create_dir_all(root.join("usr/.info"))?;
    fs::write(root.join("usr/.info/version"), format!("{version}\n"))
}
