//! AMD's emulator, rocjitsu, which runs an unchanged HIP program on the CPU under the real runtime.
//! This finds it, and says which of its configs simulates an arch.

use std::collections::BTreeMap;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::install::{Install, Location};
use super::layout;
use super::machine::arch_of;
use crate::model::text::pattern;
use crate::model::{Error, Result, base_arch};
use crate::os::files::{children, find_program, name, read_json};
use crate::os::helper;

/// TheRock ships only `mirage`, a front end that takes rocjitsu's command line too.
const PROGRAMS: [&str; 2] = ["rocjitsu", "mirage"];
pub const GETTING_THE_EMULATOR: &str = "TheRock's builds of ROCm have rocjitsu behind bin/mirage, and its source is \
    emulation/rocjitsu in ROCm/rocm-systems; put either program on PATH, or name it with `emulator:`";

/// The emulator's program in a prefix, if it has one.
fn program_in(prefix: &Utf8Path) -> Option<Utf8PathBuf> {
    let mut programs = PROGRAMS.iter().map(|name| prefix.join("bin").join(name));
    programs.find(|program| program.is_file())
}

#[derive(Clone, Debug)]
pub struct Emulator {
    pub program: Utf8PathBuf,
    /// Its name and version, as it states them.
    pub version: String,
    /// The stock config of each arch that it simulates.
    configs: BTreeMap<String, Value>,
}

impl Emulator {
    /// Opens the emulator that is named, or else the one on `PATH`, or else that of the newest install that has one.
    pub fn find(named: Option<&Utf8Path>, installs: &[Install]) -> Result<Option<Self>> {
        if let Some(path) = named {
            let program = if path.is_dir() {
                program_in(path).unwrap_or(path.join("bin").join(PROGRAMS[0]))
            } else {
                path.to_path_buf()
            };
            return Self::open(&program).map(Some);
        }
        let in_install = |install: &Install| {
            let prefix = match &install.location {
                Location::Prefix(prefix) | Location::Fetched(prefix) => prefix.clone(),
                Location::Root(root) => layout::prefix_in_root(root)?.files,
                _ => return None,
            };
            program_in(&prefix)
        };
        let mut programs = PROGRAMS
            .into_iter()
            .filter_map(find_program)
            .chain(installs.iter().rev().filter_map(in_install));
        Ok(programs.find_map(|program| Self::open(&program).ok()))
    }

    fn open(program: &Utf8Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            Error::input(format!("cannot use the emulator {program}: {why}"))
                .hint(GETTING_THE_EMULATOR)
        };
        let program = program
            .canonicalize_utf8()
            .map_err(|error| unusable(&error))?;
        let prefix = program.ancestors().nth(2).unwrap_or(&program);
        let folder = prefix.join("share/rocjitsu/configs");
        // Other programs are called mirage too, and those must not be run.
        let no_config = || unusable(&format!("there is no config in {folder}"));
        if !folder.is_dir() {
            return Err(no_config());
        }
        let stated = helper::ask(Command::new(&program).arg("--version"))
            .map_err(|error| unusable(&error))?;
        let version = stated
            .lines()
            .next()
            .unwrap_or(name(&program))
            .trim()
            .to_string();
        let mut emulator = Self {
            program,
            version,
            configs: BTreeMap::new(),
        };

        // The files have been renamed between versions, so only their contents say what they simulate.
        // Of two for one arch, the one with `kmd` in its name also simulates the kernel driver. It is read last, and wins.
        let mut files = children(&folder);
        files.sort_by_key(|file| name(file).contains("kmd"));
        for config in files.iter().filter_map(|file| read_json::<Value>(file)) {
            let gpu = &config["vm"]["gpu"];
            let is_single = gpu["num_gpus"].as_u64().is_none_or(|gpus| gpus == 1);
            if is_single && let Some(target) = gpu["device"]["gfx_target_version"].as_u64() {
                emulator.configs.insert(arch_of(target), config);
            }
        }
        if emulator.configs.is_empty() {
            return Err(no_config());
        }
        Ok(emulator)
    }

    /// The folder that holds its `bin`, `lib` and `share`.
    pub fn prefix(&self) -> &Utf8Path {
        self.program.ancestors().nth(2).unwrap_or(&self.program)
    }

    pub fn archs(&self) -> impl Iterator<Item = &str> {
        self.configs.keys().map(String::as_str)
    }

    /// The config for an arch, cut down to one die. Starting a program takes time in proportion to the
    /// compute units, and a test's results do not depend on their number.
    pub fn config(&self, arch: &str) -> Option<Value> {
        let stock = self.configs.get(base_arch(arch))?;
        Some(with_one_die(stock).unwrap_or_else(|| stock.clone()))
    }
}

/// Cuts a config down to one die. `None` if it is not laid out as expected.
fn with_one_die(stock: &Value) -> Option<Value> {
    let mut config = stock.clone();
    let parts = config
        .pointer_mut("/topology/root/children")?
        .as_array_mut()?;
    let die = parts.iter_mut().find(|part| part["type"] == "xcd")?;
    let dies: u64 = pattern(r"^xcd\[0:(\d+)\]$").captures(die["name"].as_str()?)?[1]
        .parse()
        .ok()?;
    die["name"] = "xcd[0:1]".into();
    for link in config.pointer_mut("/topology/links")?.as_array_mut()? {
        let variable =
            pattern(r"^xcd\[(\w+)\]").captures(link["pattern"].as_str()?)?[1].to_string();
        let ranges = link.get_mut("for_ranges")?.as_array_mut()?;
        ranges
            .iter_mut()
            .find(|range| range["var_name"] == variable.as_str())?["end"] = 1.into();
    }
    let simds = config.pointer_mut("/vm/gpu/device/simd_count")?;
    *simds = simds.as_u64()?.checked_div(dies)?.into();
    Some(config)
}
