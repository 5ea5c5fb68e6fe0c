//! The compiler shim, a bash script that stands between a build and the install's clang.
//!
//! It puts the suite's flags last, sends compiles through ccache, and records or replaces single units.
//! hipcc is pointed at a folder in which `clang++` is the shim, CMake is given it as a launcher, and a
//! compiler that a build calls by name has a stand-in on `PATH`.

mod host_compilers;
mod recording;
mod stand_ins;

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
pub use recording::{JitProgram, Link, Recording, Tool, Unit};

use self::stand_ins::{IR_TOOLS, StandIns};
use super::clang_options;
use crate::model::text::{pattern, shell_line};
use crate::model::{EnvChanges, OrUnfit, Result, UnitRules, digest};
use crate::os::files::{name, write, write_program};
use crate::rocm::{Active, Clang};
use crate::workdir::{Shelf, WorkFolder, publish};

/// The scripts, by their paths in a shim's folder.
const SCRIPTS: [(&str, &str); 7] = [
    ("shim", include_str!("shim.bash")),
    ("command.bash", include_str!("command.bash")),
    ("cache.bash", include_str!("cache.bash")),
    ("record.bash", include_str!("record.bash")),
    ("split.bash", include_str!("split.bash")),
    ("jit", include_str!("jit.bash")),
    ("bin/gpubisect-preprocess", include_str!("preprocess.bash")),
];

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
        let common = self.units.iter().flat_map(|units| &units.common_flags);
        let words = flags
            .chain(common)
            .flat_map(|flags| flags.split_whitespace());
        let mut lines = vec![format!("last_flags=({})", shell_line(words))];
        if self.caches {
            let folder = work.shelf(Shelf::Ccache);
            lines.push(format!("cache_folder={}", shell_line([folder])));
        }
        lines.extend(self.units.map(assignments_of).unwrap_or_default());
        lines.join("\n")
    }
}

/// The lines of bash that give the shim its rules for single units.
fn assignments_of(rules: &UnitRules) -> Vec<String> {
    let entry = |table: &str, unit: &str, value: &str| {
        format!(
            "unit={}; {table}[$unit]={}",
            shell_line([unit]),
            shell_line([value])
        )
    };
    let mut lines = vec![
        format!("link_flags=({})", shell_line(&rules.link_flags)),
        format!("inspected_unit={}", shell_line(&rules.inspected)),
    ];
    for unit in &rules.borrowed {
        lines.push(entry("borrowed", unit, "yes"));
    }
    for (unit, flags) in &rules.flags {
        lines.push(entry("unit_flags", unit, &shell_line(flags)));
    }
    if let Some(split) = &rules.split {
        lines.extend(
            split
                .units
                .iter()
                .map(|unit| entry("split_units", unit, "yes")),
        );
        lines.extend(
            split
                .borrowed_up_to
                .map(|part| format!("borrowed_up_to={part}")),
        );
        lines.extend([
            format!("split_side={}", split.side),
            format!("spares_selection={}", split.spares_selection),
            format!(
                "optimiser_options=({})",
                shell_line(&split.optimiser_options)
            ),
            format!("back_end_options=({})", shell_line(&split.back_end_options)),
        ]);
    }
    lines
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
            SCRIPTS,
            stand_ins::SCRIPT,
            host_compilers::SCRIPT,
            &options,
        ));
        let assignments = rules.as_bash(work);
        let key = digest(&(&identity, &assignments));
        let folder = work.shelf(Shelf::Toolchains).join(format!("shim-{key}"));
        publish(&folder, |draft| {
            for (path, text) in SCRIPTS {
                write_program(&draft.join(path), text)?;
            }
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

    /// The words that run a test so that what it compiles is recorded beside the build's units.
    pub fn jit_wrapper(
        &self,
        units: &Utf8Path,
        variables: &BTreeMap<String, String>,
    ) -> Vec<String> {
        let mut words = vec!["env".to_string()];
        words.extend(
            variables
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        words.extend([self.folder.join("jit"), units.join(recording::JIT)].map(String::from));
        words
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
        // A second clean build is a check on the first, so it gets a cache of its own, without the first one's objects.
        if places.clean_builds > 1 {
            let cache = format!("build-{}", places.clean_builds);
            variables.insert("GPUBISECT_SHIM_CACHE".into(), Some(cache));
        }
        variables
    }
}

/// Fills `target` with links to all of clang's LLVM, except that each name of clang, and each program that
/// compiles IR, calls `shim`.
fn stand_in_for(clang: &Clang, target: &Utf8Path, shim: &Utf8Path) -> Result<()> {
    // Some builds of hipcc ask for clang with its number, as in `clang++-17`.
    let numbered = pattern(r"^(?:llvm|clang)(-\d+)$");
    let paths = clang.entries.iter().chain([&clang.llvm]);
    let numbers = paths.filter_map(|path| Some(numbered.captures(name(path))?.get(1)?.as_str()));
    for suffix in numbers.chain([""]) {
        for driver in ["clang", "clang++"] {
            let script = script_that_calls(shim, &clang.llvm.join("bin").join(driver));
            write_program(&target.join(format!("bin/{driver}{suffix}")), &script)?;
        }
    }
    let replaced = pattern(r"^(bin|clang(\+\+)?(-\d+)?)$");
    for entry in &clang.entries {
        let place = target.join(entry.strip_prefix(&clang.llvm).unwrap_or(entry));
        if IR_TOOLS.contains(&name(entry)) {
            write_program(&place, &script_that_calls(shim, entry))?;
        } else if !replaced.is_match(name(entry)) {
            symlink(entry, place).or_unfit("write in", target)?;
        }
    }
    Ok(())
}

fn script_that_calls(shim: &Utf8Path, program: &Utf8Path) -> String {
    format!("#!/bin/sh\nexec {} \"$@\"\n", shell_line([shim, program]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_jobs_of_clang_are_refused_or_read_as_they_were_quoted() {
        let job = r#" "/a b/clang" "-cc1" "" "-DA=\"\$(echo)\\" "-DB=`echo`" "-o" "*.o""#;
        let mut lines = vec![job.to_string(), " \"\x01\x7f\"".to_string()];
        lines.extend(fuzz::mutated(job).filter(|line| !line.contains(['\0', '\n'])));
        let folder = camino_tempfile::tempdir().unwrap();
        write(&folder.path().join("lines"), lines.join("\n") + "\n").unwrap();
        let script = format!(
            r#"{}while IFS= read -r line; do read_job_line "$line" && printf '%s\0' "${{job[@]}}"; echo; done <lines"#,
            include_str!("split.bash")
        );
        let mut bash = std::process::Command::new("bash");
        let output = bash
            .args(["-c", &script])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let printed = String::from_utf8(output.stdout).unwrap();
        let special = pattern(r#"["$\\]"#);
        let quote = |word| format!(" \"{}\"", special.replace_all(word, r"\$0"));
        let requoted = |words| {
            str::split_terminator(words, '\0')
                .map(quote)
                .collect::<String>()
        };
        let read: Vec<String> = printed.split_terminator('\n').map(requoted).collect();
        assert_eq!((read.len(), read[0].as_str()), (lines.len(), job));
        for (read, line) in read.iter().zip(&lines) {
            assert!(read.is_empty() || read == line, "{line}");
        }
    }
}
