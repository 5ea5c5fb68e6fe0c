//! What a wheel says of the sources that it was built from.

use std::io::Read;

use regex::bytes::Regex;

use super::installed::Distribution;
use crate::model::text::pattern;
use crate::os::files::name;

pub struct Origin {
    /// The address of its repository on GitHub or GitLab.
    pub repository: Option<String>,
    /// The id of its commit, which may be abbreviated.
    pub commit: Option<String>,
}

impl Origin {
    pub fn of(package: &Distribution) -> Self {
        let direct = package.direct_url().unwrap_or_default();
        let forge =
            pattern(r"^(https://(?:github|gitlab)\.com/[\w.-]+/[\w.-]+?)(?:\.git)?(?:[/#].*)?$");
        let cloned_from = direct.get("vcs_info").and(direct["url"].as_str());
        let links = package.links.iter().map(String::as_str);
        let repository = cloned_from
            .into_iter()
            .chain(links.filter(|link| !link.contains("/sponsors/")))
            .find_map(|link| Some(forge.captures(link)?[1].to_string()));

        // setuptools-scm puts `g` before a commit, and PyTorch and Triton put `git` in a local version.
        let alone = pattern(r"^g?([0-9a-f]{7,40})$");
        let in_version = pattern(r"\+(?:.*\.)?(?:git|g)([0-9a-f]{7,40})(?:\.|$)");
        let installed = direct["vcs_info"]["commit_id"].as_str().map(String::from);
        let stated = installed.or(package.stated(&["git_version", "_git_hash", "__commit_id__"]));
        let found = stated.as_ref().and_then(|text| alone.captures(text));
        let found = found.or(in_version.captures(&package.version));
        Self {
            repository,
            commit: found.map(|found| found[1].to_string()),
        }
    }

    /// The page that lists the commits from this origin to a later one.
    pub fn link_to(&self, later: &Self) -> Option<String> {
        let repository = later.repository.as_ref()?;
        if self.repository.as_ref() != Some(repository) {
            return None;
        }
        let page = if repository.starts_with("https://gitlab.") {
            "-/compare"
        } else {
            "compare"
        };
        let (from, to) = self.commit.as_ref().zip(later.commit.as_ref())?;
        Some(format!("{repository}/{page}/{from}...{to}"))
    }
}

/// The start of the commit of LLVM that a wheel of Triton holds. Triton's build unpacks LLVM into a folder
/// such as `llvm-10dc3a8e-centos-x64`, and the paths of its headers stay in the library.
pub fn llvm_of_triton(package: &Distribution) -> Option<String> {
    const CHUNK: u64 = 8 << 20;
    /// More than the longest match, so that none is lost between two chunks.
    const OVERLAP: usize = 64;
    let folder = Regex::new(r"(?-u)llvm-([0-9a-f]{8})-[a-z]+-(?:x64|arm64)").ok()?;
    let files = package.files();
    let library = files.iter().find(|file| name(file) == "libtriton.so")?;
    let file = std::fs::File::open(library).ok()?;
    let mut bytes = Vec::new();
    while (&file).take(CHUNK).read_to_end(&mut bytes).ok()? > 0 {
        if let Some(found) = folder.captures(&bytes) {
            return String::from_utf8(found[1].to_vec()).ok();
        }
        bytes.drain(..bytes.len().saturating_sub(OVERLAP));
    }
    None
}
