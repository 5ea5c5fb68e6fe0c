//! Puts the compiler shim, `shim.bash`, between a build and the install's clang.
//!
//! hipcc is pointed at a folder in which `clang++` is the shim, and CMake is given it as a launcher.

use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};

use super::prepared::Prepared;
use crate::model::text::{pattern, shell_line};
use crate::model::{
    Configuration, EnvChanges, OrUnfit, Result, Test, Toolchain, UnitRules, digest, is_nvidia,
};
use crate::os::files::{name, write, write_program};
use crate::rocm::Clang;
use crate::search::Demand;
use crate::toolchain::Toolchains;
use crate::tree::cache::Tree;
use crate::workdir::{Shelf, publish};

const SCRIPT: &str = include_str!("shim.bash");
const CACHE_SCRIPT: &str = include_str!("shim_cache.bash");

pub struct Shim<'a> {
    /// Holds the scripts, their rules, the install's fingerprint, and a stand-in for the folder of clang.
    folder: Utf8PathBuf,
    /// Whether compiles go through ccache.
    caches: bool,
    /// The builds whose objects this one uses again: its own toolchain's, and the lender's.
    own: Option<Box<Prepared<'a>>>,
    lender: Option<Box<Prepared<'a>>>,
}

/// The build that compiles every unit under a toolchain, and keeps each one's command and object.
pub fn recording(configuration: &Configuration, toolchain: &Toolchain) -> Configuration {
    Configuration {
        toolchain: toolchain.clone(),
        units: Some(UnitRules::default()),
        ..configuration.clone()
    }
}

/// A cached compile lists no headers, and takes no time that could be measured.
fn wants_cache(prepared: &Prepared) -> bool {
    let workspace = &prepared.workspace;
    workspace.site.compiler_cache != Some(false)
        && prepared.configuration.toolchain.overlays.is_empty()
        && !workspace.options.times_builds
        && prepared.suite().build.is_some()
}

impl super::Evaluator<'_> {
    pub fn caches_compiles(&self, configuration: &Configuration) -> bool {
        self.prepare(configuration)
            .is_ok_and(|prepared| prepared.shim.as_ref().is_some_and(|shim| shim.caches))
    }

    /// Tells a user who has no compiler cache what that costs in a search over commits.
    pub fn note_lack_of_compiler_cache(&self, configuration: &Configuration) {
        let Ok(prepared) = self.prepare(configuration) else {
            return;
        };
        let Some(install) = &prepared.builder else {
            return;
        };
        let would_help = wants_cache(&prepared) && !prepared.suite().incremental;
        if would_help
            && self
                .toolchains
                .clang(install)
                .is_some_and(|clang| !clang.has_ccache)
        {
            let cure = if install.is_root() {
                "`gpubisect rocm install VERSION --with ccache` adds it"
            } else {
                "install it"
            };
            self.workspace.note(format!(
                "without ccache, every commit compiles every unit, and not only those that changed; {cure}"
            ));
        }
    }
}

impl<'a> Shim<'a> {
    /// `None` where the shim has nothing to do, or the install has no clang to stand in for.
    pub fn set_up(prepared: &Prepared<'a>, toolchains: &Toolchains) -> Result<Option<Self>> {
        let configuration = &prepared.configuration;
        let workspace = &prepared.workspace;
        let Some(install) = prepared
            .builder
            .as_ref()
            .filter(|_| !is_nvidia(configuration.arch_name()))
        else {
            return Ok(None);
        };
        let has_rules = !prepared.flags.is_empty() || configuration.units.is_some();
        if !has_rules && !wants_cache(prepared) {
            return Ok(None);
        }
        let Some(clang) = toolchains.clang(install) else {
            return Ok(None);
        };
        let caches = wants_cache(prepared) && clang.has_ccache;
        if !has_rules && !caches {
            return Ok(None);
        }
        let rules = rules(&prepared.flags, configuration.units.as_ref(), caches);
        let key = digest(&(SCRIPT, CACHE_SCRIPT, &rules, &install.fingerprint));
        let folder = workspace
            .home
            .work
            .shelf(Shelf::Toolchains)
            .join(format!("shim-{key}"));
        publish(&folder, |draft| {
            write_program(&draft.join("shim"), SCRIPT)?;
            write(&draft.join("cache"), CACHE_SCRIPT)?;
            write(&draft.join("rules"), &rules)?;
            write(&draft.join("install"), &install.fingerprint)?;
            stand_in_for(&clang, &draft.join("llvm"), &folder.join("shim"))
        })?;
        let recorded = |toolchain: &Toolchain| {
            Prepared::new(
                workspace.clone(),
                toolchains,
                &recording(configuration, toolchain),
            )
            .map(Box::new)
        };
        let units = configuration
            .units
            .as_ref()
            .filter(|units| **units != UnitRules::default());
        Ok(Some(Self {
            own: units
                .map(|_| recorded(&configuration.toolchain))
                .transpose()?,
            lender: units
                .and_then(|units| units.lender.as_ref())
                .map(recorded)
                .transpose()?,
            folder,
            caches,
        }))
    }

    /// The variables that send a build in a tree through the shim.
    pub fn variables(&self, prepared: &Prepared, tree: &Tree, test: Option<&Test>) -> EnvChanges {
        let script = self.folder.join("shim");
        let mut set = vec![
            ("HIP_CLANG_PATH", self.folder.join("llvm/bin").into_string()),
            ("CMAKE_HIP_COMPILER_LAUNCHER", script.to_string()),
            ("CMAKE_CXX_COMPILER_LAUNCHER", script.to_string()),
            (
                "GPUBISECT_SHIM_RULES",
                self.folder.join("rules").into_string(),
            ),
        ];
        if prepared.configuration.units.is_some() {
            set.push(("GPUBISECT_UNITS", tree.units().into_string()));
            // Links are recorded too. Before 4.1 CMake has no launcher for HIP's, so the shim is its compiler.
            set.push(("HIPCXX", self.folder.join("llvm/bin/clang++").into_string()));
            set.push(("CMAKE_HIP_LINKER_LAUNCHER", script.to_string()));
            set.push(("CMAKE_CXX_LINKER_LAUNCHER", script.to_string()));
        }
        for (variable, earlier) in [
            ("GPUBISECT_OWN_UNITS", &self.own),
            ("GPUBISECT_LENT_UNITS", &self.lender),
        ] {
            set.extend(
                earlier
                    .iter()
                    .map(|earlier| (variable, earlier.tree(test, Demand::Clean).units().into())),
            );
        }
        if self.caches {
            set.extend([
                (
                    "CCACHE_DIR",
                    prepared
                        .workspace
                        .home
                        .work
                        .shelf(Shelf::Ccache)
                        .into_string(),
                ),
                ("CCACHE_BASEDIR", tree.folder.to_string()),
                ("CCACHE_NOHASHDIR", "1".into()),
                // ccache itself looks only at the compiler's own file, and not at its libraries.
                (
                    "CCACHE_EXTRAFILES",
                    self.folder.join("install").into_string(),
                ),
            ]);
        }
        set.into_iter()
            .map(|(name, value)| (name.to_string(), Some(value)))
            .collect()
    }
}

/// The rules as assignments in bash.
fn rules(last_flags: &[String], units: Option<&UnitRules>, caches: bool) -> String {
    let words = last_flags.iter().flat_map(|flags| flags.split_whitespace());
    let mut lines = vec![format!("last_flags=({})", shell_line(words))];
    if caches {
        lines.push("caches=yes".into());
    }
    for unit in units.iter().flat_map(|units| &units.borrowed) {
        lines.push(format!("unit={}; borrowed[$unit]=yes", shell_line([unit])));
    }
    for (unit, flags) in units.iter().flat_map(|units| &units.flags) {
        lines.push(format!(
            "unit={}; unit_flags[$unit]={}",
            shell_line([unit]),
            shell_line([shell_line(flags)])
        ));
    }
    lines.join("\n")
}

/// Fills `target` with links to all of clang's LLVM, except that each name of clang calls `shim`.
fn stand_in_for(clang: &Clang, target: &Utf8Path, shim: &Utf8Path) -> Result<()> {
    // Some builds of hipcc ask for clang with its number, as in `clang++-17`.
    let numbered = pattern(r"^(?:llvm|clang)(-\d+)$");
    let names = clang
        .entries
        .iter()
        .chain([&clang.llvm])
        .map(|path| name(path));
    let numbers = names.filter_map(|name| Some(numbered.captures(name)?.get(1)?.as_str()));
    for suffix in numbers.chain([""]) {
        for driver in ["clang", "clang++"] {
            let call =
                shell_line([shim, &clang.llvm.join("bin").join(driver)].map(Utf8Path::as_str));
            let script = format!("#!/bin/sh\nexec {call} \"$@\"\n");
            write_program(&target.join(format!("bin/{driver}{suffix}")), &script)?;
        }
    }
    let is_replaced = pattern(r"^(bin|clang(\+\+)?(-\d+)?)$");
    for entry in clang
        .entries
        .iter()
        .filter(|entry| !is_replaced.is_match(name(entry)))
    {
        let link = target.join(entry.strip_prefix(&clang.llvm).unwrap_or(entry));
        symlink(entry, link).or_unfit("write in", target)?;
    }
    Ok(())
}
