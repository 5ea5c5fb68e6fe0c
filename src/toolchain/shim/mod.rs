//! The compiler shim, a bash script that stands between a build and the install's clang.
//!
//! It puts the suite's flags last, sends compiles through ccache, and records or replaces single units.
//! hipcc is pointed at a folder in which `clang++` is the shim, CMake is given it as a launcher, and a
//! compiler that a build calls by name has a stand-in on `PATH`.

mod recording;
mod stand_ins;

use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
pub use recording::{Link, Recording, Unit};

use self::stand_ins::StandIns;
use super::clang_options;
use crate::model::text::{pattern, shell_line};
use crate::model::{EnvChanges, OrUnfit, Result, UnitRules, digest};
use crate::os::files::{name, write, write_program};
use crate::rocm::{Active, Clang};
use crate::workdir::{Shelf, WorkFolder, publish};

const SHIM: &str = include_str!("shim.bash");
const COMMAND: &str = include_str!("command.bash");
const CACHE: &str = include_str!("cache.bash");
const PREPROCESS: &str = include_str!("preprocess.bash");

/// What a shim is to do.
pub struct Rules<'a> {
    /// These go at the end of each of clang's command lines.
    pub last_flags: &'a [String],
    /// How single units are treated. With this, each unit and each link is recorded.
    pub units: Option<&'a UnitRules>,
    /// Whether compiles go through ccache.
    pub caches: bool,
}

impl Rules<'_> {
    pub fn are_empty(&self) -> bool {
        self.last_flags.is_empty() && self.units.is_none() && !self.caches
    }

    fn as_bash(&self, work: &WorkFolder) -> String {
        let flags = self.last_flags.iter();
        let words = flags.flat_map(|flags| flags.split_whitespace());
        let mut lines = vec![format!("last_flags=({})", shell_line(words))];
        if self.caches {
            let folder = work.shelf(Shelf::Ccache);
            lines.push(format!("cache_folder={}", shell_line([folder])));
        }
        if let Some(units) = self.units {
            for unit in &units.borrowed {
                lines.push(format!("unit={}; borrowed[$unit]=yes", shell_line([unit])));
            }
            for (unit, flags) in &units.flags {
                let unit = shell_line([unit]);
                let flags = shell_line([shell_line(flags)]);
                lines.push(format!("unit={unit}; unit_flags[$unit]={flags}"));
            }
        }
        lines.join("\n")
    }
}

/// What differs between the builds that use one shim.
pub struct Places<'a> {
    /// The tree that is built. The compiler cache ignores this part of each path.
    pub tree: &'a Utf8Path,
    /// How many times the tree was built from nothing, this build included.
    pub clean_builds: u32,
    /// Where this build's units are recorded.
    pub units: Option<Utf8PathBuf>,
    /// An earlier record under the same toolchain, whose objects are used again.
    pub same_toolchains_units: Option<Utf8PathBuf>,
    /// An earlier record under another toolchain, from which the borrowed units come.
    pub lenders_units: Option<Utf8PathBuf>,
}

#[derive(Clone)]
pub struct Shim {
    /// Holds the scripts, their rules, and a stand-in for clang's folder.
    folder: Utf8PathBuf,
    pub stand_ins: StandIns,
    pub caches: bool,
}

impl Shim {
    /// Writes a shim into the work folder, unless an equal one is there.
    pub fn set_up(
        work: &WorkFolder,
        install: &Active,
        clang: &Clang,
        rules: &Rules,
    ) -> Result<Self> {
        let options = clang_options::bash_function();
        // The compiler cache serves only what was compiled by this install and found by these scripts.
        let identity = digest(&(
            &install.fingerprint,
            SHIM,
            COMMAND,
            CACHE,
            PREPROCESS,
            stand_ins::SCRIPT,
            &options,
        ));
        let assignments = rules.as_bash(work);
        let key = digest(&(&identity, &assignments));
        let folder = work.shelf(Shelf::Toolchains).join(format!("shim-{key}"));
        publish(&folder, |draft| {
            write_program(&draft.join("shim"), SHIM)?;
            write_program(&draft.join("bin/gpubisect-preprocess"), PREPROCESS)?;
            write(&draft.join("command.bash"), COMMAND)?;
            write(&draft.join("cache.bash"), CACHE)?;
            write(&draft.join("options.bash"), &options)?;
            write(&draft.join("rules"), &assignments)?;
            write(&draft.join("identity"), &identity)?;
            StandIns::write(draft)?;
            stand_in_for(clang, &draft.join("llvm"), &folder.join("shim"))
        })?;
        Ok(Self {
            stand_ins: StandIns::of(&folder, install),
            folder,
            caches: rules.caches,
        })
    }

    /// The variables that send a build through the shim.
    pub fn variables(&self, places: &Places) -> EnvChanges {
        let mut variables = EnvChanges::new();
        let mut set = |name: &str, path: &Utf8Path| {
            variables.insert(name.into(), Some(path.to_string()));
        };
        let script = self.folder.join("shim");
        set("GPUBISECT_SHIM_RULES", &self.folder.join("rules"));
        set("GPUBISECT_SHIM_TREE", places.tree);
        set("HIP_CLANG_PATH", &self.folder.join("llvm/bin"));
        set("CMAKE_HIP_COMPILER_LAUNCHER", &script);
        set("CMAKE_CXX_COMPILER_LAUNCHER", &script);
        // A project's own call of ccache is turned off, and with this it calls the shim in its place.
        // ccache splits this setting at spaces and expands variables in it.
        if !script.as_str().contains([' ', '$']) {
            set("CCACHE_PREFIX", &script);
        }
        if let Some(units) = &places.units {
            set("GPUBISECT_UNITS", units);
            // Links are recorded too. Before 4.1 CMake has no launcher for HIP's, so the shim is its compiler.
            set("HIPCXX", &self.folder.join("llvm/bin/clang++"));
            set("CMAKE_HIP_LINKER_LAUNCHER", &script);
            set("CMAKE_CXX_LINKER_LAUNCHER", &script);
        }
        if let Some(units) = &places.same_toolchains_units {
            set("GPUBISECT_OWN_UNITS", units);
        }
        if let Some(units) = &places.lenders_units {
            set("GPUBISECT_LENT_UNITS", units);
        }
        // A tree is built again in case its first build went wrong, so it must not be given that build's objects.
        if places.clean_builds > 1 {
            let cache = format!("build-{}", places.clean_builds);
            variables.insert("GPUBISECT_SHIM_CACHE".into(), Some(cache));
        }
        variables
    }
}

/// Fills `target` with links to all of clang's LLVM, except that each name of clang calls `shim`.
fn stand_in_for(clang: &Clang, target: &Utf8Path, shim: &Utf8Path) -> Result<()> {
    // Some builds of hipcc ask for clang with its number, as in `clang++-17`.
    let numbered = pattern(r"^(?:llvm|clang)(-\d+)$");
    let paths = clang.entries.iter().chain([&clang.llvm]);
    let numbers = paths.filter_map(|path| Some(numbered.captures(name(path))?.get(1)?.as_str()));
    for suffix in numbers.chain([""]) {
        for driver in ["clang", "clang++"] {
            let call = shell_line([shim, &clang.llvm.join("bin").join(driver)]);
            let script = format!("#!/bin/sh\nexec {call} \"$@\"\n");
            write_program(&target.join(format!("bin/{driver}{suffix}")), &script)?;
        }
    }
    let replaced = pattern(r"^(bin|clang(\+\+)?(-\d+)?)$");
    for entry in &clang.entries {
        if !replaced.is_match(name(entry)) {
            let link = target.join(entry.strip_prefix(&clang.llvm).unwrap_or(entry));
            symlink(entry, link).or_unfit("write in", target)?;
        }
    }
    Ok(())
}
