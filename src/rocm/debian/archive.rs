//! Asks a Debian mirror which releases it has, and unpacks them.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::libraries::{misfits, package_of};
use super::root::{ADDED, added_packages, complete, has_packages};
use crate::model::{Error, Event, Events, OrUnfit, Result, Version};
use crate::os::files::{children, name, utf8};
use crate::os::helper::ask;
use crate::os::lock;
use crate::rocm::install::in_the_way;
use crate::rocm::layout::release_of;
use crate::rocm::published::{Http, Offer, Origin, Source};
use crate::workdir::{HALF_REMOVED, mark, remove, remove_whole, rename, scratch_folder};

/// Which release of ROCm each suite holds changes over time, so apt is asked.
const SUITES: [&str; 5] = ["bookworm", "trixie", "forky", "sid", "experimental"];

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

const PACKAGES: &str = "hipcc,libamdhip64-dev,base-files,dash,bash,coreutils,sed,grep,findutils,\
    diffutils,mawk,tar,gzip,perl-base,libc-bin,g++,make,ninja-build,cmake,git,python3,ccache";

/// Takes ROCm's packages from experimental, and all others from the suite beneath it.
const PIN: &str = "Package: src:roc* src:hip* src:rccl* src:miopen* src:migraphx*\n\
    Pin: release a=experimental\nPin-Priority: 600\n";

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
                Error::unfit("Debian's releases need programs that are not installed")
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

    /// Fails if a release's root could not have all that `--with` names, at that release. A library of another release
    /// gives only a warning where the user has asked for it by the name of Debian's package.
    pub fn check_has(&self, offer: &Offer, names: &[String], events: Events) -> Result<()> {
        let Origin::Debian { suite } = &offer.origin else {
            return Ok(());
        };
        if names.is_empty() {
            return Ok(());
        }
        let release = &offer.version;
        let from_amd = "nothing was downloaded; `--from amd` takes AMD's builds, which have all of ROCm's libraries";
        let options = self.apt_options(&suites_for(suite))?;
        let packages = names.iter().map(|name| package_of(name)).collect_vec();
        for package in &packages {
            if versions_of(package, &options)?.is_empty() {
                let message = format!("Debian's ROCm {release} has no package {package}");
                return Err(Error::input(message)
                    .detail(format!("it is in the suite {suite}"))
                    .hint(from_amd));
            }
        }
        let mut install = Command::new("apt-get");
        install
            .args(&options)
            .args(["--simulate", "--no-install-recommends", "install", "--"]);
        for misfit in misfits(&ask(install.args(&packages))?, release) {
            let library = &misfit.library;
            let message = format!(
                "Debian's ROCm {release} has {library} only at ROCm {}",
                misfit.release
            );
            if packages != names {
                return Err(Error::input(message).hint(from_amd).hint(format!(
                    "to mix the releases all the same, name Debian's packages: --with {}",
                    packages.join(",")
                )));
            }
            events(Event::Warning(format!(
                "{message}, and its results will be filed under {release}"
            )));
        }
        Ok(())
    }

    /// The options with which apt sees only the packages of some suites. Their lists are fetched the first time.
    fn apt_options(&self, suites: &[&str]) -> Result<Vec<String>> {
        let name = suites.join("+");
        let sources = suites.iter().map(|suite| self.source(suite)).join("\n");
        let sources = self.write(&format!("{name}.list"), &sources)?;
        let lists = self.scratch.path().join(name);
        let is_known = lists.exists();
        fs::create_dir_all(lists.join("partial")).or_unfit("create", &lists)?;
        let options = vec![
            format!("-oDir::Etc::SourceList={sources}"),
            format!("-oDir::Etc::Preferences={}", self.write("pin", PIN)?),
            format!("-oDir::State::Lists={lists}"),
            format!("-oDir::Cache={lists}"),
            "-oDir::Etc::SourceParts=/dev/null".into(),
            "-oDir::Etc::PreferencesParts=/dev/null".into(),
            "-oDir::State::status=/dev/null".into(),
        ];
        if !is_known {
            ask(Command::new("apt-get")
                .args(&options)
                .args(["update", "--error-on=any"]))?;
        }
        Ok(options)
    }

    fn offer_in(&self, suite: &str) -> Result<Option<Offer>> {
        let listing = versions_of("libamdhip64-dev", &self.apt_options(&[suite])?)?;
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

    /// Makes a release's root in `folder`, with some `more` packages, and gives its path. The root appears whole or not
    /// at all. One that is there and lacks some of those packages is replaced by one that has its earlier ones too.
    pub fn unpack(&self, offer: &Offer, more: &[String], folder: &Utf8Path) -> Result<Utf8PathBuf> {
        let Origin::Debian { suite } = &offer.origin else {
            return Err(Error::input("it is none of Debian's releases"));
        };
        let suites = suites_for(suite);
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
        let sources = suites.iter().map(|suite| self.source(suite));
        if suites.len() > 1 {
            command.env("GPUBISECT_PIN", self.write("pin", PIN)?);
            command.arg(r#"--setup-hook=cp "$GPUBISECT_PIN" "$1/etc/apt/preferences.d/rocm""#);
        }
        ask(command.arg(suites[0]).arg(&root).args(sources))?;
        complete(&root, &offer.version)
            .and_then(|()| fs::write(root.join(ADDED), Vec::from_iter(more).join("\n")))
            .or_unfit("complete", &root)?;
        remove_whole(&target)?;
        rename(&root, &target)?;
        Ok(target)
    }
}

/// The suites from which a root is made, its base first. Experimental is no whole system, so sid supplies
/// everything but ROCm there.
fn suites_for(suite: &str) -> Vec<&str> {
    if suite == "experimental" {
        vec!["sid", suite]
    } else {
        vec![suite]
    }
}

/// What `apt-cache madison` says of a package: a line for each version.
fn versions_of(package: &str, apt_options: &[String]) -> Result<String> {
    ask(Command::new("apt-cache")
        .args(apt_options)
        .args(["madison", "--", package]))
}
