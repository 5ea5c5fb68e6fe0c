//! Debian's ROCm releases, each unpacked by mmdebstrap into a root of its own.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::layout::release_of;
use super::names::library_in;
use super::published::{Http, Offer, Origin, Source};

use crate::model::{Error, OrUnfit, Result, Version};
use crate::os::files::{children, name, utf8};
use crate::os::helper::ask;
use crate::os::lock;
use crate::workdir::{HALF_REMOVED, mark, remove, remove_whole, rename, scratch_folder};

/// Which release of ROCm each suite holds changes over time, so apt is asked.
const SUITES: [&str; 5] = ["bookworm", "trixie", "forky", "sid", "experimental"];

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

const PACKAGES: &str = "hipcc,libamdhip64-dev,base-files,dash,bash,coreutils,sed,grep,findutils,\
    diffutils,mawk,tar,gzip,perl-base,libc-bin,g++,make,ninja-build,cmake,git,python3,ccache";

/// Takes ROCm's packages from experimental, and all others from the suite beneath it.
const PIN: &str = "Package: src:rocm* src:rocr* src:roct* src:rocprofiler* src:hip*\n\
    Pin: release a=experimental\nPin-Priority: 600\n";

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
const ADDED: &str = "etc/gpubisect-packages";

/// A version in one of these series means Debian's builds unless another source is asked for.
pub const SERIES: [[u64; 2]; 4] = [[5, 2], [5, 7], [6, 4], [7, 2]];

/// The suites of a mirror, or of the one that apt uses.
pub struct Suites(pub Option<String>);

impl Source for Suites {
    fn address(&self) -> String {
        format!("Debian {}", self.0.as_deref().unwrap_or(""))
    }

    fn offers(&self, _: &Http) -> Result<Vec<Offer>> {
        let archive = Archive::open(self.0.as_deref())?;
        SUITES
            .iter()
            .filter_map(|suite| archive.offer_in(suite).transpose())
            .collect()
    }
}

/// The package that has one of ROCm's libraries, given the library's name. Any other name is a package's.
pub fn package_of(name: &str) -> String {
    if library_in(name).is_some_and(|library| library == name) {
        format!("lib{name}-dev")
    } else {
        name.to_string()
    }
}

/// A Debian mirror, reached with this machine's own apt settings.
pub struct Archive {
    mirror: String,
    scratch: camino_tempfile::Utf8TempDir,
}

/// The mirror from which this machine gets Debian itself.
fn machines_mirror() -> Result<String> {
    let format = "$(RELEASE) $(REPO_URI)";
    let targets = ask(Command::new("apt-get").args([
        "indextargets",
        "--no-release-info",
        "--format",
        format,
    ]))?;
    let is_debian =
        |suite: &str| SUITES.contains(&suite) || ["stable", "testing", "unstable"].contains(&suite);
    let found = targets
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(suite, _)| is_debian(suite));
    let likeliest =
        found.min_by_key(|(_, mirror)| !mirror.trim_end_matches('/').ends_with("/debian"));
    let none = || Error::unfit("apt has no Debian mirror here").hint("name one with --mirror URL");
    Ok(likeliest.ok_or_else(none)?.1.to_string())
}

impl Archive {
    pub fn open(mirror: Option<&str>) -> Result<Self> {
        let mut missing: Vec<&str> = [
            ("apt-get", "apt"),
            ("mmdebstrap", "mmdebstrap"),
            ("bwrap", "bubblewrap"),
        ]
        .into_iter()
        .filter_map(|(program, package)| which::which(program).is_err().then_some(package))
        .collect();
        missing.extend((!Utf8Path::new(KEYRING).exists()).then_some("debian-archive-keyring"));
        if !missing.is_empty() {
            return Err(
                Error::unfit("`rocm install` needs packages that are not installed")
                    .hint(format!("as root: apt-get install {}", missing.join(" "))),
            );
        }
        let scratch = scratch_folder(&utf8(std::env::temp_dir())?)?;
        let archive = Self {
            mirror: mirror.map_or_else(machines_mirror, |url| Ok(url.into()))?,
            scratch,
        };
        // mmdebstrap starts from apt's defaults, so the host's ways of reaching a mirror are handed on.
        let settings = ask(Command::new("apt-config").arg("dump"))?;
        let handed = [
            "Acquire::http",
            "Acquire::Check-",
            "Acquire::Retries",
            "Acquire::Force",
            "Acquire::Max-",
        ];
        let settings: Vec<&str> = settings
            .lines()
            .filter(|line| handed.iter().any(|start| line.starts_with(start)))
            .collect();
        archive.write("apt.conf", &(settings.join("\n") + "\n"))?;
        Ok(archive)
    }

    fn write(&self, file: &str, text: &str) -> Result<Utf8PathBuf> {
        let path = self.scratch.path().join(file);
        fs::write(&path, text)
            .or_unfit("write", &path)
            .map(|()| path)
    }

    fn source(&self, suite: &str) -> String {
        format!(
            "deb [signed-by={KEYRING} target=Packages] {} {suite} main",
            self.mirror
        )
    }

    /// The first suite that holds a release. They are asked one at a time.
    pub fn offer(&self, wanted: &Version) -> Result<Offer> {
        let mut offered = Vec::new();
        for suite in SUITES {
            match self.offer_in(suite)? {
                Some(offer) if offer.version.matches(wanted) => return Ok(offer),
                other => offered.extend(other.map(|offer| format!("{} ({suite})", offer.version))),
            }
        }
        Err(Error::input(format!("Debian has no ROCm {wanted}"))
            .detail(format!("it has {}", offered.join(", ")))
            .hint("`gpubisect rocm list --available` lists AMD's releases too"))
    }

    /// Fails if a release's root could not have one of some packages.
    pub fn check_has(&self, offer: &Offer, packages: &[String]) -> Result<()> {
        let Origin::Debian { suite } = &offer.origin else {
            return Ok(());
        };
        for package in packages {
            if self.versions_in(suite, package)?.is_empty()
                && self.versions_in(base_of(suite), package)?.is_empty()
            {
                let message = format!("Debian's ROCm {} has no package {package}", offer.version);
                return Err(Error::input(message)
                    .detail(format!("it is in the suite {suite}"))
                    .hint("nothing was downloaded; `--from amd` takes AMD's builds, which have all of ROCm's libraries"));
            }
        }
        Ok(())
    }

    /// What `apt-cache madison` says of a package in a suite: a line for each version.
    fn versions_in(&self, suite: &str, package: &str) -> Result<String> {
        let sources = self.write("sources.list", &self.source(suite))?;
        let lists = self.scratch.path().join(suite);
        let is_known = lists.exists();
        fs::create_dir_all(lists.join("partial")).or_unfit("create", &lists)?;
        let options = [
            format!("-oDir::Etc::SourceList={}", sources),
            format!("-oDir::State::Lists={}", lists),
            format!("-oDir::Cache={}", lists),
            "-oDir::Etc::SourceParts=/dev/null".into(),
            "-oDir::State::status=/dev/null".into(),
        ];
        if !is_known {
            ask(Command::new("apt-get")
                .args(&options)
                .args(["update", "--error-on=any"]))?;
        }
        ask(Command::new("apt-cache")
            .args(&options)
            .args(["madison", "--", package]))
    }

    fn offer_in(&self, suite: &str) -> Result<Option<Offer>> {
        let listing = self.versions_in(suite, "libamdhip64-dev")?;
        let version = listing
            .lines()
            .find_map(|line| release_of(line.split('|').nth(1)?.trim()));
        Ok(version.map(|version| Offer {
            version,
            origin: Origin::Debian {
                suite: suite.into(),
            },
        }))
    }

    /// Unpacks under a hidden name, and renames only a whole root into `folder`. One that is there
    /// and lacks some of the `more` packages is replaced, and keeps those that it had.
    pub fn unpack(&self, offer: &Offer, more: &[String], folder: &Utf8Path) -> Result<Utf8PathBuf> {
        let Origin::Debian { suite } = &offer.origin else {
            return Err(Error::input("it is none of Debian's releases"));
        };
        let base = base_of(suite);
        mark(folder)?;
        let _lock = lock::wait(&folder.join(".lock"), || ())?;
        let target = folder.join(offer.version.as_str());
        if target.exists() && has_packages(&target, more) {
            return Ok(target);
        }
        if target.exists() && !target.join(ADDED).exists() {
            return Err(in_the_way(&target));
        }
        let more: BTreeSet<String> = added_packages(&target)
            .into_iter()
            .chain(more.iter().cloned())
            .collect();
        let mut packages = PACKAGES.to_string();
        packages.extend(more.iter().map(|package| format!(",{package}")));
        for leftover in children(folder)
            .iter()
            .filter(|path| name(path).starts_with(HALF_REMOVED))
        {
            remove(leftover)?;
        }
        let draft = camino_tempfile::Builder::new()
            .prefix(HALF_REMOVED)
            .tempdir_in(folder)
            .or_unfit("write in", folder)?;
        let root = draft.path().join("root");
        let mut command = Command::new("mmdebstrap");
        command.args([
            "--mode=chrootless",
            "--variant=extract",
            "--format=directory",
            "--include",
            &packages,
        ]);
        command
            .arg("--aptopt")
            .arg(self.scratch.path().join("apt.conf"));
        let mut sources = vec![self.source(base)];
        if suite != base {
            sources.push(self.source(suite));
            command.env("GPUBISECT_PIN", self.write("pin", PIN)?);
            command.arg(r#"--setup-hook=cp "$GPUBISECT_PIN" "$1/etc/apt/preferences.d/rocm""#);
        }
        ask(command.arg(base).arg(&root).args(sources))?;
        complete(&root, &offer.version)
            .and_then(|()| fs::write(root.join(ADDED), Vec::from_iter(more).join("\n")))
            .or_unfit("complete", &root)?;
        remove_whole(&target)?;
        rename(&root, &target)?;
        Ok(target)
    }
}

/// Experimental is no whole system, so sid supplies everything but ROCm there.
fn base_of(suite: &str) -> &str {
    if suite == "experimental" {
        "sid"
    } else {
        suite
    }
}

/// Whether a folder is a root that `rocm install` made.
pub fn is_fetched(root: &Utf8Path) -> bool {
    root.join(ADDED).exists()
}

fn added_packages(root: &Utf8Path) -> Vec<String> {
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
fn complete(root: &Utf8Path, version: &Version) -> std::io::Result<()> {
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
        File::create(root.join("etc").join(file))?;
    }
    fs::create_dir_all(root.join("usr/.info"))?;
    fs::write(root.join("usr/.info/version"), format!("{version}\n"))
}

/// The error for a folder that lies where a release would go, and that no fetch brought.
pub fn in_the_way(folder: &Utf8Path) -> Error {
    Error::input(format!(
        "{folder} is in the way, and gpubisect did not put it there"
    ))
    .hint("move it elsewhere")
}
