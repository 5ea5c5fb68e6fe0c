//! Makes installs of the entries under `installs:` in a suite or in the config.

use camino::{Utf8Path, Utf8PathBuf};

use super::activate::activate;
use super::install::{Fetch, Install, Location, recognise};
use super::layout;
use crate::model::{Error, Result, Version, digest};
use crate::os::files::home_folder;
use crate::suite::{ContainerEngine, Declared};

/// The installs of one entry: one for each version that it lists, or a single one if it lists none. `fetched`
/// is the folder of `rocm install`.
pub fn installs_of(declared: &Declared, fetched: &Utf8Path) -> Vec<Result<Install>> {
    let mut versions: Vec<_> = declared
        .versions
        .iter()
        .chain(&declared.version)
        .map(Some)
        .collect();
    if versions.is_empty() {
        versions.push(None);
    }
    let install = |version| Entry { declared, version }.install(fetched);
    versions.into_iter().map(install).collect()
}

/// An entry, for one of its versions.
struct Entry<'a> {
    declared: &'a Declared,
    version: Option<&'a Version>,
}

impl Entry<'_> {
    fn install(&self, fetched: &Utf8Path) -> Result<Install> {
        let declared = self.declared;
        let modules: Vec<String> = declared
            .modules
            .0
            .iter()
            .map(|module| self.fill(module))
            .collect();
        let folder = declared.path.as_ref().or(declared.root.as_ref());
        let recognised = folder.and_then(|folder| recognise(&self.path(folder)));
        let location = match &recognised {
            Some(install) => install.location.clone(),
            None => self.location(fetched),
        };
        let in_module_name = modules
            .iter()
            .find_map(|module| module.strip_prefix("rocm/")?.parse().ok());
        let version = self
            .version
            .cloned()
            .or(recognised.map(|install| install.version))
            .or(in_module_name);
        // An install needs some version before it can be activated and so asked for its own.
        let provisional = version
            .clone()
            .map_or_else(|| "0".parse().map_err(Error::input), Ok)?;
        let mut install = Install {
            modules,
            setup: declared.setup.clone(),
            fetch: declared.fetch.clone().map(Fetch::Script),
            launcher: declared.launcher.clone(),
            env: declared.env.clone(),
            folder: declared.folder.clone(),
            ..Install::new(provisional, location)
        };
        if version.is_none() {
            install.version = version_once_loaded(&install)?;
        }
        install.name = match &declared.name {
            Some(name) => self.fill(name),
            None => install.version.to_string(),
        };
        Ok(install)
    }

    /// Where the entry says that its files are.
    fn location(&self, fetched: &Utf8Path) -> Location {
        let declared = self.declared;
        if let Some(path) = &declared.path {
            Location::Prefix(self.real_path(path))
        } else if let Some(root) = &declared.root {
            Location::Root(self.real_path(root))
        } else if let Some(image) = &declared.image {
            let is_file = self.path(image).exists() || image.ends_with(".sif");
            let engine = declared
                .engine
                .unwrap_or(ContainerEngine::usual_for(image, is_file));
            let image = if is_file {
                self.real_path(image).into_string()
            } else {
                self.fill(image)
            };
            Location::Image(engine, image)
        } else if let Some(fetch) = &declared.fetch {
            let version = self.version.map_or("", Version::as_str);
            let folder = format!("{version}-{}", &digest(fetch)[..8]);
            Location::Fetched(fetched.join(".fetched").join(folder))
        } else {
            Location::Loaded
        }
    }

    /// Puts the version in the place of `{version}`.
    fn fill(&self, text: &str) -> String {
        match self.version {
            Some(version) => text.replace("{version}", version.as_str()),
            None => text.into(),
        }
    }

    /// The absolute form of a path, which may start at the home folder or at the folder of the entry's file.
    fn path(&self, text: &str) -> Utf8PathBuf {
        let text = self.fill(text);
        if let Some(below) = text.strip_prefix("~/")
            && let Some(home) = home_folder()
        {
            return home.join(below);
        }
        self.declared.folder.join(text)
    }

    /// The same with its links resolved, if it exists.
    fn real_path(&self, text: &str) -> Utf8PathBuf {
        let path = self.path(text);
        path.canonicalize_utf8().unwrap_or(path)
    }
}

/// The version of the ROCm to which an install's modules or its setup script lead.
fn version_once_loaded(install: &Install) -> Result<Version> {
    if install.location == Location::Loaded
        && let Some(version) = layout::version(&activate(install, &[])?.prefix)
    {
        return Ok(version);
    }
    let message = format!("cannot tell which ROCm is in {}", install.address());
    Err(Error::input(message).hint("check the path, or give its `version:`"))
}
