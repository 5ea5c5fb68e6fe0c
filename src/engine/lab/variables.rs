//! Which environment variables matter to a build or a run, and which may be stored.

use std::collections::BTreeMap;

use crate::model::EnvChanges;

/// Variables that change a build whether or not a command names them. A star ends a prefix.
pub const OF_BUILDS: &str = "PATH LD_LIBRARY_PATH LIBRARY_PATH CPATH CC CXX FC CFLAGS CXXFLAGS CPPFLAGS \
    LDFLAGS HIPCXX HIPFLAGS HIPCC_* NVCC_* CMAKE_PREFIX_PATH CMAKE_BUILD_TYPE CMAKE_GENERATOR \
    PKG_CONFIG_PATH LOADEDMODULES";
/// And those that change a run.
pub const OF_RUNS: &str = "HSA_* HIP_* ROCR_* ROC_* ROCBLAS_* MIOPEN_* AMD_* GPU_* CUDA_* MPICH_* OMP_* \
    LD_PRELOAD ASAN_OPTIONS PYTHONPATH JULIA_*";
/// Only these are ever stored, so that no secret is.
const RECORDED: &str = "HSA_* HIP_TEST_LEVEL HIP_LAUNCH_BLOCKING AMD_SERIALIZE_KERNEL LD_PRELOAD \
    MPICH_GPU_SUPPORT_ENABLED HIPCC_COMPILE_FLAGS_APPEND LOADEDMODULES";

/// A shorter value is likely a setting, and to turn up in a log by chance.
const SHORTEST_SECRET: usize = 8;

pub fn is_listed(list: &str, name: &str) -> bool {
    let names =
        |entry: &str| entry.strip_suffix('*').map_or(entry == name, |prefix| name.starts_with(prefix));
    list.split_whitespace().any(names) && !name.ends_with("VISIBLE_DEVICES")
}

fn is_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    ["TOKEN", "SECRET", "PASSW", "CREDENTIAL", "KEY"].iter().any(|word| name.contains(word))
}

pub fn is_recorded(name: &str) -> bool {
    is_listed(RECORDED, name) && !is_secret(name)
}

/// The variables that a command would see, of those that are `wanted`.
pub fn in_force(changes: &EnvChanges, wanted: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
    let own = std::env::vars_os().map(|(name, value)| {
        (name.to_string_lossy().into_owned(), Some(value.to_string_lossy().into_owned()))
    });
    let all: EnvChanges = own.chain(changes.clone()).collect();
    all.into_iter()
        .filter(|(name, _)| wanted(name))
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// The values of variables that are named like secrets, each with its name.
#[derive(Default)]
pub struct Secrets(BTreeMap<String, String>);

impl Secrets {
    /// Takes in those of this process's environment, after some changes to it.
    pub fn learn(&mut self, changes: &EnvChanges) {
        let found = in_force(changes, is_secret).into_iter().map(|(name, value)| (value, name));
        self.0.extend(found.filter(|(value, _)| value.len() >= SHORTEST_SECRET));
    }

    /// Puts each one's name in its place. Of two with one beginning, the longer goes first.
    pub fn hide(&self, text: &mut String) {
        for (value, name) in self.0.iter().rev() {
            if text.contains(value) {
                *text = text.replace(value, &format!("${name}"));
            }
        }
    }
}
