//! What a folder's files say about the ROCm in it. Nothing here runs a program.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::published::Receipt;
use crate::model::Version;
use crate::model::text::{pattern, without_bom};
use crate::os::files::{children, name};

pub const LIBRARY_FOLDERS: [&str; 5] = [
    "lib",
    "lib64",
    "hip/lib",
    "lib/x86_64-linux-gnu",
    "lib/aarch64-linux-gnu",
];
pub const PROGRAM_FOLDERS: [&str; 5] = [
    "bin",
    "hip/bin",
    "llvm/bin",
    "lib/llvm/bin",
    "lib64/rocm/llvm/bin",
];

/// The file in which TheRock says what a release was built from.
pub const MANIFEST: &str = "share/therock/therock_manifest.json";

/// The versions of HIP that belong to exactly one release, each with that release.
const HIP_BUILDS: [(&str, &str); 6] = [
    ("5.2.21153", "5.2.3"),
    ("6.1.40091", "6.1.0"),
    ("6.1.40092", "6.1.1"),
    ("6.2.41133", "6.2.0"),
    ("7.2.26015", "7.2.0"),
    ("7.2.53211", "7.2.4"),
];

fn read(path: Utf8PathBuf) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(without_bom(&text).trim().replace("\r\n", "\n"))
}

/// The three numbers in lines such as `HIP_VERSION_MAJOR=5` or `#define ROCM_VERSION_MAJOR 5`.
fn triple(text: &str, stem: &str) -> Option<[String; 3]> {
    let field = |part| {
        let (_, value) = text.split_once(&format!("{stem}_VERSION_{part}"))?;
        let value = value.trim_start_matches(['=', ' ', '\t']);
        Some(value.chars().take_while(char::is_ascii_digit).collect())
    };
    Some([field("MAJOR")?, field("MINOR")?, field("PATCH")?])
}

/// The release in a text such as `5.7.1-98`, where 98 is the number of the build.
fn without_build(text: &str) -> Option<Version> {
    text.split('-').next()?.parse().ok()
}

fn from_manifest(prefix: &Utf8Path) -> Option<Version> {
    let manifest: serde_json::Value = serde_json::from_str(&read(prefix.join(MANIFEST))?).ok()?;
    let stated: Version = manifest["rocm_package_version"].as_str()?.parse().ok()?;
    // A stable tarball is a release candidate under a new name, and only its folder's name can say so.
    let number = pattern(r"\d+\.\d+[\w.]*").find(name(prefix));
    let named = number.and_then(|number| number.as_str().parse::<Version>().ok());
    let is_promoted = stated.as_str().contains("rc")
        && stated.date().is_none()
        && named.is_some_and(|named| named.triple() == stated.triple() && named > stated);
    if is_promoted {
        let [major, minor, patch] = stated.triple();
        return format!("{major}.{minor}.{patch}").parse().ok();
    }
    Some(stated)
}

fn from_receipt(prefix: &Utf8Path) -> Option<Version> {
    Some(Receipt::of(prefix)?.offer.version)
}

fn from_wheel(prefix: &Utf8Path) -> Option<Version> {
    let stem = format!("rocm_sdk{}-", name(prefix).strip_prefix("_rocm_sdk")?);
    let version = |path: &Utf8PathBuf| {
        name(path)
            .strip_prefix(&stem)?
            .strip_suffix(".dist-info")?
            .parse()
            .ok()
    };
    children(prefix.parent()?).iter().find_map(version)
}

fn from_info(prefix: &Utf8Path) -> Option<Version> {
    let files = ["version", "version-rocm", "version-dev"].into_iter();
    let version = files
        .filter_map(|file| read(prefix.join(".info").join(file)))
        .find_map(|text| without_build(&text))?;
    // A site's patched copy differs only in its folder's name: rocm-6.4.3leakfix.
    let named = from_name(prefix).filter(|named| {
        named.triple() == version.triple() && (*named > version || named.date().is_some())
    });
    Some(named.unwrap_or(version))
}

fn from_header(prefix: &Utf8Path) -> Option<Version> {
    let header = read(prefix.join("include/rocm-core/rocm_version.h"))?;
    triple(&header, "ROCM")?.join(".").parse().ok()
}

/// The release in a Debian package's version: `5.7.1-6+deb13u1` is 5.7.1.
pub fn release_of(package_version: &str) -> Option<Version> {
    let without_epoch = package_version.rsplit(':').next()?;
    without_epoch.split(['-', '+']).next()?.parse().ok()
}

fn from_dpkg(prefix: &Utf8Path) -> Option<Version> {
    if !is_debian(prefix) {
        return None;
    }
    let status = read(prefix.parent()?.join("var/lib/dpkg/status"))?;
    let (_, rest) = status.split_once("Package: libamdhip64-dev\n")?;
    let mut fields = rest.lines().take_while(|line| !line.is_empty());
    release_of(fields.find_map(|line| line.strip_prefix("Version: "))?)
}

/// Reads a folder's name, such as `rocm-6.1.1`, `rocm/6.1.1`, or Spack's `hip-6.1.1-<hash>`.
fn from_name(prefix: &Utf8Path) -> Option<Version> {
    let folder = name(prefix);
    let bare = folder
        .strip_prefix("rocm-")
        .or(folder.strip_prefix("hip-"))
        .unwrap_or(folder);
    if !bare.contains('.') {
        return None;
    }
    without_build(bare)
}

/// Reads the name of AMD's runtime, in which `libamdhip64.so.6.3.60303` means 6.3.3.
fn from_soname(prefix: &Utf8Path) -> Option<Version> {
    children(&prefix.join("lib")).iter().find_map(|path| {
        let numbers: Version = name(path).strip_prefix("libamdhip64.so.")?.parse().ok()?;
        let [major, minor, packed] = numbers.triple();
        if packed / 10_000 != major || packed / 100 % 100 != minor {
            return None;
        }
        format!("{major}.{minor}.{}", packed % 100).parse().ok()
    })
}

/// Infers the release from HIP's version. Its third number is that of a build, so an unknown one gives only the series.
fn from_hip(prefix: &Utf8Path) -> Option<Version> {
    let hip = hip_version(prefix)?;
    let known = HIP_BUILDS.iter().find(|(build, _)| *build == hip);
    known
        .map_or(hip.rsplit_once('.')?.0, |(_, release)| release)
        .parse()
        .ok()
}

/// HIP's own version, such as `5.7.31921`.
pub fn hip_version(prefix: &Utf8Path) -> Option<String> {
    let files = [
        "share/hip/version",
        "bin/.hipVersion",
        "hip/bin/.hipVersion",
    ];
    let numbers_in = |file| triple(&read(prefix.join(file))?, "HIP");
    Some(files.into_iter().find_map(numbers_in)?.join("."))
}

/// The release in a prefix. A file that states it counts first, and else it is inferred.
pub fn version(prefix: &Utf8Path) -> Option<Version> {
    let readers = [
        from_receipt,
        from_manifest,
        from_wheel,
        from_info,
        from_header,
        from_dpkg,
    ];
    if let Some(stated) = readers.into_iter().find_map(|read| read(prefix)) {
        return Some(stated);
    }
    let hip = from_hip(prefix);
    let is_rocm = hip.is_some()
        || prefix.join("bin/hipcc").exists()
        || prefix.join("lib/libamdhip64.so").exists();
    if !is_rocm {
        return None;
    }
    from_name(prefix).or_else(|| from_soname(prefix)).or(hip)
}

pub fn is_debian(prefix: &Utf8Path) -> bool {
    prefix.join("share/doc/libamdhip64-dev").is_dir()
}

/// Whether a prefix holds the rest of the system too.
pub fn is_system(prefix: &Utf8Path) -> bool {
    matches!(prefix.as_str(), "/" | "/usr" | "/usr/local")
}

/// The prefix inside a root.
pub struct InRoot {
    /// Its path as commands in the root see it.
    pub prefix: Utf8PathBuf,
    /// Its path as this process sees it.
    pub files: Utf8PathBuf,
    pub version: Version,
}

pub fn prefix_in_root(root: &Utf8Path) -> Option<InRoot> {
    let mut folders = children(&root.join("opt/rocm"));
    folders.extend(children(&root.join("opt")));
    folders.retain(|path| name(path).starts_with("rocm") || name(path).starts_with("core-"));
    // A link in a root points into the root, and cannot be followed from here.
    folders.retain(|path| {
        !path.is_symlink() && path.parent().is_some_and(|above| !above.is_symlink())
    });
    folders.push(root.join("usr"));
    folders.into_iter().find_map(|files| {
        Some(InRoot {
            prefix: Utf8Path::new("/").join(files.strip_prefix(root).ok()?),
            version: version(&files)?,
            files,
        })
    })
}

/// The folders of AMD's wheels in a Python environment or in its `site-packages`, the fullest first.
pub fn wheels_in(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut sites = vec![folder.to_path_buf()];
    for library in children(&folder.join("lib")) {
        if name(&library).starts_with("python") {
            sites.push(library.join("site-packages"));
        }
    }
    ["_rocm_sdk_devel", "_rocm_sdk_core"]
        .iter()
        .flat_map(|wheel| sites.iter().map(move |site| site.join(wheel)))
        .filter(|wheel| wheel.is_dir())
        .collect()
}

/// Debian's `lib/llvm-17` and its kin, the newest first, as paths from a prefix.
pub fn debian_llvms(files: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    let all = children(&files.join("lib")).into_iter().rev();
    all.filter(|path| name(path).starts_with("llvm-"))
        .map(|path| Utf8Path::new("lib").join(name(&path)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;
    use crate::os::files::{create_folder, write};

    #[test]
    fn mutated_files_of_versions_read_alike_however_they_were_saved() {
        let files = [
            (
                "var/lib/dpkg/status",
                "Package: a\nVersion: 1\n\nPackage: libamdhip64-dev\nVersion: 1:5.7.1-6+deb13u1\n",
            ),
            ("usr/.info/version", "5.7.1-98\n"),
            (
                "usr/include/rocm-core/rocm_version.h",
                "#define ROCM_VERSION_MAJOR 5\n#define ROCM_VERSION_MINOR 7\n#define ROCM_VERSION_PATCH 1\n",
            ),
            (
                "usr/share/hip/version",
                "HIP_VERSION_MAJOR=5\nHIP_VERSION_MINOR=7\nHIP_VERSION_PATCH=31921\n",
            ),
            (
                "usr/share/therock/therock_manifest.json",
                r#"{"rocm_package_version": "5.7.1rc2"}"#,
            ),
        ];
        for (file, contents) in files {
            let root = camino_tempfile::tempdir().unwrap();
            create_folder(&root.path().join("usr/share/doc/libamdhip64-dev")).unwrap();
            let read = |text: &str| {
                write(&root.path().join(file), text).unwrap();
                version(&root.path().join("usr"))
            };
            assert_eq!(read(contents).unwrap().triple()[..2], [5, 7]);
            for text in fuzz::mutated(contents).filter(|text| !text.contains('\r')) {
                let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
                assert_eq!(read(&from_windows), read(&text), "{text}");
            }
        }
    }
}
