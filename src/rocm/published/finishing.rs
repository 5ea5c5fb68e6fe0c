//! Does for an unpacked release what its packages' scripts would do, and checks that it can start here.

use std::os::unix::fs::symlink;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::{Error, OrUnfit, Result, Version};
use crate::os::files::{children, create_folder, files_below, name};
use crate::os::helper;
use crate::workdir::remove;

/// The programs that the compiler's package links into `bin`.
const COMPILER_COMMANDS: &str =
    "amdclang amdclang++ amdclang-cl amdclang-cpp amdflang amdlld offload-arch";
/// Up to 5.1 each of these components has a prefix of its own, whose entries are linked into ROCm's.
const NESTED_COMPONENTS: [&str; 2] = ["hip", "hsa"];

/// Up to 5.7, two folders of HIP's headers also have their former names. Each former name comes first.
const RENAMED_FOLDERS: [(&str, &str); 2] = [
    ("hcc_detail", "amd_detail"),
    ("nvcc_detail", "nvidia_detail"),
];

/// Makes a relative link to a path of the prefix, unless that is missing or the link's place is taken.
fn add_link(prefix: &Utf8Path, link: &Utf8Path, target: &Utf8Path) -> Result<()> {
    let place = prefix.join(link);
    // A folder on the way that is itself a link may lead out of the prefix.
    let is_behind_link = link.ancestors().any(|part| prefix.join(part).is_symlink());
    if is_behind_link || place.exists() || !prefix.join(target).exists() {
        return Ok(());
    }
    create_folder(place.parent().unwrap_or(prefix))?;
    let to_top = Utf8PathBuf::from("../".repeat(link.components().count() - 1));
    symlink(to_top.join(target), &place).or_unfit("write", &place)
}

pub fn add_links(prefix: &Utf8Path, release: &Version) -> Result<()> {
    if release.triple()[0] < 6 {
        for headers in ["include/hip", "hip/include/hip"].map(Utf8Path::new) {
            for (former, present) in RENAMED_FOLDERS {
                add_link(prefix, &headers.join(former), &headers.join(present))?;
            }
        }
    }
    add_link(prefix, "llvm".into(), "lib/llvm".into())?;
    for command in COMPILER_COMMANDS.split(' ') {
        let link = Utf8Path::new("bin").join(command);
        add_link(prefix, &link, &Utf8Path::new("llvm").join(&link))?;
    }
    for component in NESTED_COMPONENTS.map(Utf8Path::new) {
        for folder in ["bin", "include", "lib/cmake", "lib"].map(Utf8Path::new) {
            for entry in children(&prefix.join(component).join(folder)) {
                let link = folder.join(name(&entry));
                add_link(prefix, &link, &component.join(&link))?;
            }
        }
    }
    Ok(())
}

/// Rewrites each link that leads into the prefix by way of `/opt`, since the prefix does not lie there.
pub fn make_links_relative(prefix: &Utf8Path) -> Result<()> {
    let places = [Utf8Path::new("/opt").join(name(prefix)), "/opt/rocm".into()];
    for link in files_below(prefix) {
        let Ok(target) = link.read_link_utf8() else {
            continue;
        };
        let Some(inside) = places
            .iter()
            .find_map(|place| target.strip_prefix(place).ok())
        else {
            continue;
        };
        let depth = link.components().count() - prefix.components().count() - 1;
        let relative = Utf8PathBuf::from("../".repeat(depth)).join(inside);
        remove(&link)?;
        symlink(relative, &link).or_unfit("write", &link)?;
    }
    Ok(())
}

/// Asks the loader whether the compiler and the runtime find what they need. The runtime may lack a whole library,
/// such as libdrm, since a login node need not have what the nodes with GPUs do.
pub fn check_loads(prefix: &Utf8Path, release: &Version) -> Result<()> {
    let compiler = ["lib/llvm/bin/clang", "llvm/bin/clang"];
    for file in compiler.into_iter().chain(["lib/libamdhip64.so"]) {
        let Ok(said) = helper::run(
            Command::new("ldd")
                .arg(prefix.join(file))
                .env("LC_ALL", "C"),
        ) else {
            continue;
        };
        let said = String::from_utf8_lossy(&[said.stdout, said.stderr].concat()).into_owned();
        let is_fatal = |line: &&str| {
            line.contains("not found") && (compiler.contains(&file) || line.contains("version `"))
        };
        if let Some(line) = said.lines().find(is_fatal) {
            let line = line.trim().replace(&format!("{prefix}/"), "");
            return Err(Error::unfit(format!(
                "AMD's ROCm {release} does not load on this machine: {file}"
            ))
            .detail(line)
            .hint(
                "install that library, or declare an `image:` of this release under `installs:`",
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::files::write;

    /// Whether a release that has some files has another once its links are made.
    fn gets(release: &str, files: &[&str], wanted: &str) -> bool {
        let prefix = camino_tempfile::tempdir().unwrap();
        for file in files {
            write(&prefix.path().join(file), "").unwrap();
        }
        add_links(prefix.path(), &release.parse().unwrap()).unwrap();
        prefix.path().join(wanted).exists()
    }

    #[test]
    fn each_release_gets_the_links_that_its_own_packages_make() {
        let nested = [
            "hip/bin/.hipVersion",
            "hip/include/hip/amd_detail/a.h",
            "hip/lib/cmake/hip-lang/a",
        ];
        for link in [
            "bin/.hipVersion",
            "include/hip/hcc_detail/a.h",
            "lib/cmake/hip-lang/a",
        ] {
            assert!(gets("5.0.0", &nested, link), "{link}");
        }
        let flat = ["include/hip/amd_detail/a.h"];
        assert!(gets("5.7.1", &flat, "include/hip/hcc_detail/a.h"));
        assert!(!gets("6.0.0", &flat, "include/hip/hcc_detail"));
    }
}
