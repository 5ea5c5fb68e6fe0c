//! Settings that describe a site and not a project. A suite may carry them too.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::components::{DeclaredComponents, located};
use super::settings::DeclaredSettings;
use super::values::{
    Archs, Bytes, List, Releases, SecondsOrZero, Setting, WithAnchors, Words, or_empty, variables,
};
use super::yaml::{Document, File};
use crate::model::{Executor, Result, Scalar, SlurmSettings, Version, words};

/// One entry of `installs:`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Declared {
    #[schemars(with = "Option<Scalar>")]
    pub name: Option<String>,
    #[schemars(with = "Option<Scalar>")]
    pub version: Option<Version>,
    /// One install for each, with `{version}` replaced in `name`, `path`, `root`, `image` and `modules`.
    #[schemars(with = "Vec<Scalar>")]
    pub versions: Vec<Version>,
    pub path: Option<String>,
    pub root: Option<String>,
    pub image: Option<String>,
    pub engine: Option<ContainerEngine>,
    pub modules: List<String>,
    pub setup: Option<String>,
    pub fetch: Option<String>,
    pub launcher: Option<String>,
    #[serde(deserialize_with = "variables")]
    #[schemars(with = "BTreeMap<String, Option<Scalar>>")]
    pub env: BTreeMap<String, String>,
    /// The folder of the file that declared it, against which its paths are resolved.
    #[serde(skip)]
    pub folder: Utf8PathBuf,
}

words! {
    ContainerEngine {
        Apptainer = "apptainer",
        Singularity = "singularity",
        Docker = "docker",
        Podman = "podman",
    }
}

impl ContainerEngine {
    /// The engine of an image whose declaration names none.
    pub fn usual_for(image: &str, is_file: bool) -> Self {
        if is_file || image.contains("://") {
            Self::Apptainer
        } else {
            Self::Docker
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NightlySettings {
    pub rocm: Option<Releases>,
    pub archs: Archs,
    pub variants: Words,
    /// `NAME=VALUE` for each axis that is not to be at its usual value.
    pub set: List<Setting>,
    /// `REMOTE/BRANCH`, fetched each night.
    pub branch: Option<String>,
    pub bisect_time: Option<SecondsOrZero>,
    pub notify: Option<String>,
    /// Whether each bisection goes on to the cause.
    pub why: bool,
}

/// Where AMD's files are, for a site that has copies. A key that is left out keeps AMD's own address.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mirrors {
    /// The folder that has an apt repository for each release. The key is `rocm.gpg.key` beside it.
    pub apt: Option<String>,
    /// The fingerprint of the key that signs those repositories.
    pub apt_key: Option<String>,
    /// Folders of TheRock's tarballs, each with its index page.
    pub tarballs: Option<Vec<String>>,
}

impl Mirrors {
    /// These addresses, with `others` where they are silent.
    pub fn over(self, others: Self) -> Self {
        Self {
            apt: self.apt.or(others.apt),
            apt_key: self.apt_key.or(others.apt_key),
            tarballs: self.tarballs.or(others.tarballs),
        }
    }
}

/// The user's `config.yaml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RawConfig {
    #[serde(deserialize_with = "or_empty")]
    installs: Vec<Spanned<Declared>>,
    launcher: Option<String>,
    executor: Option<Executor>,
    #[serde(deserialize_with = "or_empty")]
    slurm: SlurmSettings,
    work_dir: Option<Utf8PathBuf>,
    cache_budget: Option<Bytes>,
    fetch_budget: Option<Bytes>,
    #[serde(deserialize_with = "or_empty")]
    mirrors: Mirrors,
    emulator: Option<String>,
    compiler_cache: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    components: DeclaredComponents,
    #[serde(deserialize_with = "or_empty")]
    settings: DeclaredSettings,
}

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub installs: Vec<Declared>,
    pub launcher: Option<String>,
    pub executor: Option<Executor>,
    pub slurm: SlurmSettings,
    pub work_dir: Option<Utf8PathBuf>,
    pub cache_budget: Option<u64>,
    /// How many bytes of the releases that were fetched for a search are kept.
    pub fetch_budget: Option<u64>,
    pub mirrors: Mirrors,
    /// The emulator's program or prefix, resolved against the file that names it.
    pub emulator: Option<Utf8PathBuf>,
    pub compiler_cache: Option<bool>,
    pub components: DeclaredComponents,
    pub settings: DeclaredSettings,
}

impl Site {
    pub fn parse(file: File) -> Result<Self> {
        let files = [file];
        let document = Document::new(&files);
        let parsed = document.read::<WithAnchors<RawConfig>>(DuplicateKeyPolicy::Error)?;
        let raw = parsed
            .into_iter()
            .flatten()
            .next()
            .map(|raw| raw.0)
            .unwrap_or_default();
        Ok(Self {
            installs: declarations(&document, &files[0], raw.installs)?,
            launcher: raw.launcher,
            executor: raw.executor,
            slurm: raw.slurm,
            work_dir: raw.work_dir,
            cache_budget: raw.cache_budget.map(|bytes| bytes.0),
            fetch_budget: raw.fetch_budget.map(|bytes| bytes.0),
            mirrors: raw.mirrors,
            emulator: raw.emulator.map(|path| files[0].beside(&path)),
            compiler_cache: raw.compiler_cache,
            components: located(raw.components, &files[0]),
            settings: raw.settings,
        })
    }

    /// These settings, with `others` where they are silent.
    pub fn over(mut self, others: Self) -> Self {
        self.installs.extend(others.installs);
        Self {
            installs: self.installs,
            launcher: self.launcher.or(others.launcher),
            executor: self.executor.or(others.executor),
            slurm: self.slurm.over(others.slurm),
            work_dir: self.work_dir.or(others.work_dir),
            cache_budget: self.cache_budget.or(others.cache_budget),
            fetch_budget: self.fetch_budget.or(others.fetch_budget),
            mirrors: self.mirrors.over(others.mirrors),
            emulator: self.emulator.or(others.emulator),
            compiler_cache: self.compiler_cache.or(others.compiler_cache),
            components: others
                .components
                .into_iter()
                .chain(self.components)
                .collect(),
            settings: others.settings.into_iter().chain(self.settings).collect(),
        }
    }
}

impl Declared {
    /// Says which rule the entry breaks, if it breaks one.
    fn check(&self) -> std::result::Result<(), &'static str> {
        let places = [&self.path, &self.root, &self.image]
            .into_iter()
            .flatten()
            .count();
        let is_loaded = !self.modules.0.is_empty() || self.setup.is_some();
        let has_version = self.version.is_some() || !self.versions.is_empty();
        if places > 1 {
            return Err("an install has only one of `path`, `root` and `image`");
        }
        if places == 0 && !is_loaded && self.fetch.is_none() {
            return Err("an install needs `path`, `root`, `image`, `modules`, `setup` or `fetch`");
        }
        if !has_version && (self.fetch.is_some() || self.image.is_some()) {
            return Err("an install with `fetch` or `image` needs `version` or `versions`");
        }
        Ok(())
    }
}

/// Checks one file's entries of `installs:`, and tells each which folder it was declared in.
pub(super) fn declarations(
    document: &Document,
    file: &File,
    entries: Vec<Spanned<Declared>>,
) -> Result<Vec<Declared>> {
    let mut installs = Vec::new();
    for entry in entries {
        let declared = entry.value;
        declared
            .check()
            .map_err(|rule| document.error(entry.referenced, rule))?;
        installs.push(Declared {
            folder: camino::Utf8Path::new(&file.path).with_file_name(""),
            ..declared
        });
    }
    Ok(installs)
}
