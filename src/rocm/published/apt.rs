//! AMD's apt repositories, read without apt and without root. The signed `InRelease` vouches for the
//! index of packages, and the index for each package.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::process::Command;

use base64::Engine;
use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::http::{Http, MOST_INDEX_BYTES, sha256, shown};
use super::offer::{Offer, Origin, Source};
use super::unpack;
use crate::model::text::pattern;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::{children, files_below, name, write};
use crate::os::helper;
use crate::workdir::{remove, rename, scratch_folder};

/// Up to 5.2 there is only `ubuntu`. Of the others, the oldest Ubuntu's binaries run in most places.
const SUITES: [&str; 4] = ["jammy", "ubuntu", "focal", "noble"];
const NEEDED: [&str; 4] = [
    "hip-runtime-amd",
    "hip-dev",
    "rocm-llvm",
    "rocm-device-libs",
];
/// Not every release has these.
const WANTED: [&str; 3] = ["hipcc", "rocm-core", "rocm-cmake"];
const INDEX: &str = "main/binary-amd64/Packages";

/// The folder that holds a repository for each release.
pub struct Repositories {
    pub url: String,
    pub fingerprint: String,
}

impl Source for Repositories {
    fn address(&self) -> String {
        format!("{} {}", self.url, self.fingerprint)
    }

    fn offers(&self, http: &Http) -> Result<Vec<Offer>> {
        let page = String::from_utf8_lossy(&http.get(&format!("{}/", self.url))?).into_owned();
        let above = self
            .url
            .rsplit_once('/')
            .map_or(self.url.as_str(), |(above, _)| above);
        let offer = |folder: &str| {
            // The folder of release x.y.0 is x.y.
            let version = if folder.matches('.').count() == 1 {
                format!("{folder}.0")
            } else {
                folder.into()
            };
            let origin = Origin::Apt {
                url: format!("{}/{folder}", self.url),
                key_url: format!("{above}/rocm.gpg.key"),
                fingerprint: self.fingerprint.clone(),
            };
            Some(Offer {
                version: version.parse().ok()?,
                origin,
            })
        };
        let folders = pattern(r#"href="(?:[^"]*/)?((?:[5-9]|\d\d)\.\d+(?:\.\d+)?)/?""#);
        Ok(folders
            .captures_iter(&page)
            .filter_map(|found| offer(&found[1]))
            .collect())
    }
}

pub struct Package {
    file: String,
    sha256: String,
    pub bytes: u64,
    /// Each dependency is a list of packages, of which one will do.
    depends: Vec<Vec<String>>,
}

/// The packages of an index, by name.
pub(super) fn parse_index(text: &str) -> BTreeMap<String, Package> {
    let package = |stanza: &str| {
        let field = |name: &str| {
            stanza
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
                .map(str::trim)
        };
        let alternatives = |choice: &str| {
            choice
                .split('|')
                .filter_map(|one| one.trim().split([' ', '(', ':']).next())
                .map(String::from)
                .collect()
        };
        let package = Package {
            file: field("Filename")?.into(),
            sha256: field("SHA256")?.into(),
            bytes: field("Size")?.parse().ok()?,
            depends: field("Depends")
                .unwrap_or("")
                .split(',')
                .map(alternatives)
                .collect(),
        };
        Some((field("Package")?.to_string(), package))
    };
    text.replace("\r\n", "\n")
        .split("\n\n")
        .filter_map(package)
        .collect()
}

/// A key in the binary form that gpgv reads.
fn without_armour(key: Vec<u8>) -> Vec<u8> {
    if !key.starts_with(b"-----BEGIN PGP") {
        return key;
    }
    let text = String::from_utf8_lossy(&key);
    let body = text
        .lines()
        .skip_while(|line| !line.trim().is_empty())
        .take_while(|line| !line.starts_with(['=', '-']));
    let decoded = base64::engine::general_purpose::STANDARD.decode(body.map(str::trim).join(""));
    decoded.unwrap_or(key)
}

/// The text of an `InRelease`, if the pinned key signed it.
fn verified(signed: &[u8], key: Vec<u8>, fingerprint: &str, http: &Http) -> Result<String> {
    let scratch = scratch_folder(&http.folder)?;
    let [keyring, input, output] =
        ["key.gpg", "InRelease", "Release"].map(|file| scratch.path().join(file));
    write(&keyring, without_armour(key))?;
    write(&input, signed)?;
    let mut gpgv = Command::new("gpgv");
    gpgv.arg("--homedir").arg(scratch.path()).args([
        "--status-fd",
        "1",
        "--keyring",
        keyring.as_str(),
    ]);
    let ran =
        helper::run(gpgv.args(["--output", output.as_str(), input.as_str()])).map_err(|error| {
            Error::unfit(format!(
                "cannot run gpgv, which checks AMD's signature: {error}"
            ))
            .hint("install the package gpgv")
        })?;
    // The last word of this line is the fingerprint of the signer's primary key.
    let pinned = fingerprint.replace(' ', "").to_uppercase();
    let is_pinned = |line: &str| {
        line.starts_with("[GNUPG:] VALIDSIG ") && line.rsplit(' ').next() == Some(&pinned)
    };
    if !ran.status.success() || !String::from_utf8_lossy(&ran.stdout).lines().any(is_pinned) {
        return Err(Error::unfit(format!("the repository is not signed by the key {pinned}"))
            .detail(String::from_utf8_lossy(&ran.stderr))
            .hint("for a mirror that signs with its own key, give that fingerprint as `apt_key` under `mirrors:`"));
    }
    fs::read_to_string(&output).or_unfit("read", &output)
}

struct InRelease {
    suite: &'static str,
    signed: Vec<u8>,
}

/// The `InRelease` of the first suite that a repository has. If it has none, the error is that of the first.
fn in_release_of(url: &str, http: &Http) -> Result<InRelease> {
    let get = |suite| {
        let signed = http.get(&format!("{url}/dists/{suite}/InRelease"))?;
        Ok(InRelease { suite, signed })
    };
    get(SUITES[0]).or_else(|error: Error| {
        SUITES[1..]
            .iter()
            .find_map(|suite| get(suite).ok())
            .ok_or(error)
    })
}

fn index_of(offer: &Offer, http: &Http) -> Result<BTreeMap<String, Package>> {
    let Origin::Apt {
        url,
        key_url,
        fingerprint,
    } = &offer.origin
    else {
        return Ok(BTreeMap::new());
    };
    let key = http.get(key_url)?;
    let in_release = in_release_of(url, http)?;
    let suite = in_release.suite;
    let release = verified(&in_release.signed, key, fingerprint, http)?;
    let hash_of = |file: &str| {
        let listed = release
            .lines()
            .filter_map(|line| line.split_whitespace().collect_tuple());
        listed
            .into_iter()
            .find(|&(hash, _, path): &(&str, &str, &str)| hash.len() == 64 && path == file)
            .map(|(hash, ..)| hash)
    };
    let packed = format!("{INDEX}.gz");
    let file = if hash_of(&packed).is_some() {
        &packed
    } else {
        INDEX
    };
    let address = format!("{url}/dists/{suite}/{file}");
    let bytes = http.get(&address)?;
    if sha256(&bytes[..]).ok().as_deref() != hash_of(file) {
        return Err(Error::unfit(format!(
            "{} is not the index that the repository signed",
            shown(&address)
        )));
    }
    let plain: Box<dyn Read> = if file == INDEX {
        Box::new(&bytes[..])
    } else {
        Box::new(flate2::read::GzDecoder::new(&bytes[..]))
    };
    let mut text = Vec::new();
    plain
        .take(MOST_INDEX_BYTES)
        .read_to_end(&mut text)
        .or_unfit("read", Utf8Path::new(&shown(&address)))?;
    Ok(parse_index(&String::from_utf8_lossy(&text)))
}

/// HIP, its compiler and some libraries, with all that they need of the repository's own packages.
pub fn packages(offer: &Offer, libraries: &[String], http: &Http) -> Result<Vec<Package>> {
    let mut index = index_of(offer, http)?;
    let mut waiting: Vec<String> = NEEDED
        .map(String::from)
        .into_iter()
        .chain(libraries.iter().cloned())
        .collect();
    if let Some(absent) = waiting.iter().find(|name| !index.contains_key(*name)) {
        let error = Error::unfit(format!(
            "AMD's ROCm {} has no package {absent}",
            offer.version
        ));
        return Err(error.suggest(absent, index.keys().map(String::as_str)));
    }
    waiting.extend(
        WANTED
            .map(String::from)
            .into_iter()
            .chain(libraries.iter().map(|name| format!("{name}-dev"))),
    );
    let in_repository: BTreeSet<String> = index.keys().cloned().collect();
    let mut chosen = Vec::new();
    while let Some(name) = waiting.pop() {
        let Some(package) = index.remove(&name) else {
            continue;
        };
        waiting.extend(
            package
                .depends
                .iter()
                .filter_map(|choice| choice.iter().find(|one| in_repository.contains(*one)))
                .cloned(),
        );
        chosen.push(package);
    }
    Ok(chosen)
}

/// Makes `prefix` of what the packages put in `/opt/rocm-x.y.z`.
pub fn install(offer: &Offer, libraries: &[String], http: &Http, prefix: &Utf8Path) -> Result<()> {
    let Origin::Apt { url, .. } = &offer.origin else {
        return Err(Error::input("it is none of AMD's releases"));
    };
    let root = prefix.with_extension("root");
    for package in packages(offer, libraries, http)? {
        let address = format!("{url}/{}", package.file.trim_start_matches("./"));
        http.with_file(&address, Some(&package.sha256), |file| {
            unpack::package(file, &root)
        })?;
    }
    let is_prefix = |path: &Utf8PathBuf| name(path).starts_with("rocm-") && !path.is_symlink();
    let opt = root.join("opt");
    let unpacked = if opt.is_symlink() {
        None
    } else {
        children(&opt).into_iter().find(is_prefix)
    };
    let unpacked = unpacked.ok_or_else(|| {
        Error::unfit(format!(
            "the packages of {} put nothing in /opt",
            shown(url)
        ))
    })?;
    make_links_relative(&unpacked)?;
    rename(&unpacked, prefix)?;
    remove(&root)
}

/// A link that names the prefix by its place in `/opt` must follow it to where it is now.
fn make_links_relative(prefix: &Utf8Path) -> Result<()> {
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
        std::os::unix::fs::symlink(relative, &link).or_unfit("write", &link)?;
    }
    Ok(())
}
