//! An environment in the making: other ROCm installs are taken out of it, and one is put in.

use std::collections::BTreeMap;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::layout;
use crate::model::text::pattern;
use crate::model::{EnvChanges, Error, Result};
use crate::os::files::name;
use crate::os::guard::MARK_VARIABLE;
use crate::os::{helper, variables};

/// Each of these variables chooses a ROCm, or a part of one. A stale `HIP_PATH` defeats a correct `ROCM_PATH`.
const SELECTORS: &str = "ROCM_PATH ROCM_HOME ROCM_ROOT ROCM_DIR ROCM_VERSION HIP_PATH HIP_HOME HIP_DIR \
    HIP_ROOT HIP_ROOT_DIR HIP_CLANG_PATH HIP_CLANG_INCLUDE_PATH HIP_DEVICE_LIB_PATH DEVICE_LIB_PATH \
    HIP_LIB_PATH HIP_INCLUDE_PATH HIP_ROCCLR_HOME HSA_PATH LLVM_PATH HIP_PLATFORM HIP_COMPILER HIP_RUNTIME \
    hip_DIR hip_ROOT";

/// Each of these variables is a list of paths, in which some may lead into a ROCm.
pub(super) const SEARCH_PATHS: &str = "PATH LD_LIBRARY_PATH LD_RUN_PATH LD_PRELOAD LIBRARY_PATH CPATH C_INCLUDE_PATH \
    CPLUS_INCLUDE_PATH CMAKE_PREFIX_PATH CMAKE_MODULE_PATH PKG_CONFIG_PATH CRAY_LD_LIBRARY_PATH";

#[derive(Clone, Debug, Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    /// This process's environment. Variables that are not UTF-8 are left out, and so reach commands unchanged.
    pub fn current() -> Self {
        Self(variables::current())
    }

    /// This process's environment after some changes.
    pub fn with_changes(changes: &EnvChanges) -> Self {
        let mut env = Self::current();
        for (name, value) in changes {
            match value {
                Some(value) => env.0.insert(name.clone(), value.clone()),
                None => env.0.remove(name),
            };
        }
        env
    }

    /// Points every path into one prefix at the same place in another.
    pub fn move_prefix(&mut self, from: &Utf8Path, to: &Utf8Path) {
        let moved = |entry: &str| match entry.strip_prefix(from.as_str()) {
            Some(below) if below.is_empty() || below.starts_with('/') => format!("{to}{below}"),
            _ => entry.to_string(),
        };
        for value in self.0.values_mut() {
            *value = value.split(':').map(moved).collect::<Vec<_>>().join(":");
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Utf8Path>) {
        self.0.insert(name.to_string(), value.as_ref().to_string());
    }

    pub fn entries(&self, name: &str) -> Vec<Utf8PathBuf> {
        self.get(name)
            .unwrap_or("")
            .split(':')
            .filter(|entry| !entry.is_empty())
            .map(Utf8PathBuf::from)
            .collect()
    }

    pub fn set_entries(&mut self, name: &str, entries: &[Utf8PathBuf]) {
        let entries: Vec<_> = entries.iter().map(|entry| entry.to_string()).collect();
        if entries.is_empty() {
            self.0.remove(name);
        } else {
            self.set(name, entries.join(":"));
        }
    }

    pub fn prepend(&mut self, name: &str, mut first: Vec<Utf8PathBuf>) {
        let rest: Vec<Utf8PathBuf> = self
            .entries(name)
            .into_iter()
            .filter(|entry| !first.contains(entry))
            .collect();
        first.extend(rest);
        self.set_entries(name, &first);
    }

    /// Removes every trace of ROCm. `known` has prefixes that may not look like one.
    pub fn scrub(&mut self, known: &[Utf8PathBuf]) {
        let mut known = known.to_vec();
        for name in SELECTORS.split_whitespace() {
            let value = self.0.remove(name);
            if matches!(name, "ROCM_PATH" | "HIP_PATH" | "ROCM_HOME") {
                known.extend(value.map(Utf8PathBuf::from));
            }
        }
        known.retain(|prefix| prefix.is_absolute() && !layout::is_system(prefix));
        // `spack load hip` leaves options here that choose its own ROCm.
        let chooses = pattern(r"--(?:rocm|hip)(?:-device-lib)?-path=\S*");
        for name in ["HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"] {
            if let Some(flags) = self.0.get_mut(name) {
                *flags = chooses.replace_all(flags, "").into_owned();
            }
        }
        for name in SEARCH_PATHS.split_whitespace() {
            let mut entries = self.entries(name);
            let before = entries.len();
            entries.retain(|entry| owner(entry, &known).is_none());
            if entries.len() < before {
                self.set_entries(name, &entries);
            }
        }
    }

    /// The environment that a script leaves behind. Its own output is shown only if it fails.
    pub fn after(
        &self,
        shell: &[&str],
        script: &str,
        arguments: &[String],
        folder: &Utf8Path,
    ) -> Result<Self> {
        let mut command = Command::new(shell[0]);
        command
            .args(&shell[1..])
            .arg("-c")
            .arg(format!(
                "{{ {script}\n}} >&2 && printf '\\0' && exec env -0"
            ))
            .arg(shell[0])
            .args(arguments)
            .env_clear()
            .envs(&self.0)
            .current_dir(folder);
        let output = helper::run(&mut command)
            .map_err(|error| Error::unfit(format!("cannot start {}: {error}", shell[0])))?;
        if !output.status.success() {
            return Err(Error::unfit(output.status.to_string())
                .detail(String::from_utf8_lossy(&output.stderr)));
        }
        let text = String::from_utf8_lossy(&output.stdout);
        let mut after = Self::default();
        // What comes before the first NUL was printed by a login script.
        for (name, value) in text
            .split('\0')
            .skip(1)
            .filter_map(|pair| pair.split_once('='))
        {
            after.set(name, value);
        }
        // The shell and our guard set these, and the script had no part in that.
        for name in ["PWD", "OLDPWD", "SHLVL", "_", MARK_VARIABLE] {
            after.0.remove(name);
            if let Some(value) = self.get(name) {
                after.set(name, value);
            }
        }
        Ok(after)
    }

    /// The changes that turn this process's environment into this one.
    pub fn changes(&self) -> EnvChanges {
        let current = Self::current();
        let removed = current
            .0
            .keys()
            .filter(|name| !self.0.contains_key(*name))
            .map(|name| (name.clone(), None));
        let set = self
            .0
            .iter()
            .filter(|(name, value)| current.0.get(*name) != Some(value));
        removed
            .chain(set.map(|(name, value)| (name.clone(), Some(value.clone()))))
            .collect()
    }
}

/// The ROCm prefix that a path lies in.
pub(super) fn owner<'a>(path: &'a Utf8Path, known: &[Utf8PathBuf]) -> Option<&'a Utf8Path> {
    let is_rocm = |folder: &&Utf8Path| {
        known.iter().any(|prefix| prefix == folder)
            || (folder.parent() == Some(Utf8Path::new("/opt")) && name(folder).starts_with("rocm"))
            || layout::version(folder).is_some()
    };
    path.ancestors()
        .filter(|folder| folder.is_absolute())
        .take_while(|folder| !layout::is_system(folder))
        .find(is_rocm)
}
