//! What a test is built and run in. A sweep, a stage of a bisection and a stored result all use this
//! one type, so whatever can be searched can also be run, compared and stored.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::axis_values::{AxisCommit, AxisValues, describe_axes};
use super::packages::PackageMix;
use super::run_rules::RunRules;
use super::text::short;
use super::toolchain::Toolchain;
use super::unit_rules::UnitRules;
use super::words;

/// The word for a part that a configuration lacks, in `--rocm`, `--arch` and `--variant`.
pub const NONE: &str = "none";

words! {
    /// What executes a test's device code.
    #[derive(Default)]
    Platform {
        #[default]
        Gpu = "gpu",
        Emulator = "emulator",
        /// The test ran no device code, or there was nothing to run it on.
        Host = "host",
    }
}

/// A submodule that is put at another commit than the one that its repository records.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pin {
    /// From the top of the repository.
    pub path: String,
    pub commit: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Configuration {
    /// The toolchain that builds.
    pub toolchain: Toolchain,
    /// The toolchain that runs, where that is another.
    pub runtime: Option<Toolchain>,
    /// `None` where the source is not in git.
    pub commit: Option<String>,
    /// Whether uncommitted work lies over the commit.
    pub dirty: bool,
    /// Results are filed under the commit of the first.
    pub submodules: Vec<Pin>,
    /// Commits that are taken back. Each is reverted in the repository whose history has it: a pinned
    /// submodule, the project's own, or that of an axis.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reverted: Vec<String>,
    pub units: Option<UnitRules>,
    #[serde(default, skip_serializing_if = "RunRules::is_empty")]
    pub run_rules: RunRules,
    /// `None` only in an imported result that does not say.
    pub arch: Option<String>,
    pub variant: Option<String>,
    /// The value of each axis that the suite declares.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub axes: AxisValues,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packages: Option<Box<PackageMix>>,
    pub platform: Platform,
}

impl Configuration {
    pub fn arch_name(&self) -> &str {
        self.arch.as_deref().unwrap_or("")
    }

    /// The name of the install that builds, or nothing where there is no ROCm.
    pub fn install_name(&self) -> String {
        self.toolchain.install.clone().unwrap_or_default()
    }

    pub fn running_toolchain(&self) -> &Toolchain {
        self.runtime.as_ref().unwrap_or(&self.toolchain)
    }

    /// Whether it is put together from several releases or commits, or is run in a stage's own way. It then says
    /// nothing of any one of them.
    pub fn is_mixed(&self) -> bool {
        self.runtime.is_some()
            || !self.toolchain.overlays.is_empty()
            || self.units.is_some()
            || !self.run_rules.is_empty()
            || self.packages.is_some()
            || !self.reverted.is_empty()
    }

    /// The same, with each launch waited for and recorded.
    pub fn recording_launches(&self) -> Self {
        let mut configuration = self.clone();
        configuration.run_rules.records_launches = true;
        configuration
    }

    pub fn is_emulated(&self) -> bool {
        self.platform == Platform::Emulator
    }

    pub fn is_working_tree(&self) -> bool {
        self.dirty || self.commit.is_none()
    }

    /// The commit that says most about its source: the first pinned submodule's, or else the repository's.
    pub fn innermost_commit(&self) -> Option<&String> {
        self.submodules
            .first()
            .map(|pin| &pin.commit)
            .or(self.commit.as_ref())
    }

    /// Puts a submodule at a commit. One that is pinned already keeps its place in the list.
    pub fn pin(&mut self, pin: Pin) {
        match self
            .submodules
            .iter_mut()
            .find(|known| known.path == pin.path)
        {
            Some(known) => *known = pin,
            None => self.submodules.push(pin),
        }
    }

    /// The short commit, with `+` for uncommitted work.
    pub fn revision(&self) -> Option<String> {
        Some(format!(
            "{}{}",
            short(self.innermost_commit()?),
            if self.dirty { "+" } else { "" }
        ))
    }

    /// The axes that are not repositories. These keep their values from night to night, while a
    /// repository moves on as the project's own commits do.
    pub fn steady_axes(&self) -> AxisValues {
        let mut axes = self.axes.clone();
        axes.retain(|_, value| AxisCommit::parse(value).is_none());
        axes
    }

    /// The axes that are repositories.
    pub fn moving_axes(&self) -> AxisValues {
        let mut axes = self.axes.clone();
        axes.retain(|_, value| AxisCommit::parse(value).is_some());
        axes
    }

    /// The commit that it has along an axis, if that is an axis of commits.
    pub fn commit_of(&self, axis: &Axis) -> Option<&str> {
        match axis {
            Axis::Rocm => None,
            Axis::Commit => self.innermost_commit().map(String::as_str),
            Axis::Declared(name) => Some(AxisCommit::parse(self.axes.get(name)?)?.id),
        }
    }

    /// The short commit of every repository, as in "1a2b3c4d5e amrex=6f7a8b9c0d+".
    pub fn revisions(&self) -> String {
        let project = self.revision().unwrap_or_default();
        let words = format!("{project} {}", describe_axes(&self.moving_axes()));
        words.trim().to_string()
    }

    /// What stays the same from night to night: the install's name, the arch, the variant, the steady
    /// axes, and whether it is emulated.
    pub fn series(&self) -> Self {
        Self {
            toolchain: Toolchain {
                install: self.toolchain.chosen_install().cloned(),
                ..Toolchain::default()
            },
            arch: self.arch.clone(),
            variant: self.variant.clone(),
            axes: self.steady_axes(),
            platform: if self.is_emulated() {
                Platform::Emulator
            } else {
                Platform::Gpu
            },
            ..Self::default()
        }
    }

    /// The same without its platform, and without a ROCm that its wheels hold. Only a result has those, so
    /// only this is equal between a result and the configuration that was asked for.
    pub fn on_any_platform(&self) -> Self {
        let mut asked = self.clone();
        asked.platform = Platform::default();
        if asked.toolchain.is_bundled {
            asked.toolchain = Toolchain::default();
        }
        asked
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.toolchain
                .install
                .as_ref()
                .map(|_| format!("ROCm {}", self.toolchain)),
            self.revision(),
            (!self.reverted.is_empty()).then(|| {
                format!(
                    "without {}",
                    self.reverted
                        .iter()
                        .map(|commit| short(commit))
                        .join(" and ")
                )
            }),
            self.arch.clone(),
            self.variant.clone(),
            (!self.axes.is_empty()).then(|| describe_axes(&self.axes)),
            self.units.as_ref().map(|units| format!("({units})")),
            (!self.run_rules.is_empty()).then(|| format!("({})", self.run_rules)),
            self.packages.as_ref().map(ToString::to_string),
        ];
        f.write_str(&parts.into_iter().flatten().join(" "))
    }
}
