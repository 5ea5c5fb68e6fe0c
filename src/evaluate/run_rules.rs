//! Puts a configuration's rules for runs in front of a test's command.
//!
//! The variables are set inside the launcher, the sandbox and the emulator, none of which they are meant for.

use camino::Utf8PathBuf;

use super::prepared::Prepared;
use super::support_library;
use crate::model::{Error, PRELOAD, Result, Test, digest, is_nvidia};
use crate::project::built_in::support_file;
use crate::tree::Tree;
use crate::workdir::Shelf;

/// The variables under which launches are recorded.
///
/// The runtime waits for each kernel and each copy, and logs at its finest level. The mask leaves out only the
/// lines about commands, waits, queues and signals, since releases differ in the bit under which they name a
/// kernel. Direct dispatch has the thread that launches log that name. The size, in MiB, keeps the runtime
/// from starting its log anew.
const RECORDING: [&str; 6] = [
    "AMD_SERIALIZE_KERNEL=3",
    "AMD_SERIALIZE_COPY=3",
    "AMD_DIRECT_DISPATCH=1",
    "AMD_LOG_LEVEL=5",
    "AMD_LOG_MASK=2147483593",
    "AMD_LOG_LEVEL_SIZE=1000000",
];

/// This script is given libraries and a command. The emulator, which is preloaded too, stays in front.
const PRELOADING: &str = r#"export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$1"; shift; exec "$@""#;

/// CUDA has no such log, so on NVIDIA's platform this library writes the same lines.
const CUDA_LOGGER: &str = "log_cuda_launches.c";
const BUILD_CUDA_LOGGER: &str = r#"cuda=$(dirname "$(dirname "$(realpath "$(command -v nvcc)")")")
nvcc -shared -cudart none -Xcompiler -fPIC log_cuda_launches.c -o logger.so -lcupti \
    -I "$cuda/extras/CUPTI/include" -L "$cuda/extras/CUPTI/lib64" \
    -Xlinker "-rpath=$cuda/extras/CUPTI/lib64:$cuda/lib64:$cuda/lib""#;

/// The folder for the logs of a test's launches, if they are recorded.
pub fn launch_logs(prepared: &Prepared, tree: &Tree, test: &Test) -> Option<Utf8PathBuf> {
    let configuration = &prepared.configuration;
    if !configuration.run_rules.records_launches {
        return None;
    }
    let key = digest(&(configuration, &test.name));
    Some(tree.output(&format!("launches-{key}")))
}

/// The words that come last in front of a test's command.
pub fn wrapper(prepared: &Prepared, tree: &Tree, test: &Test) -> Vec<String> {
    let mut rules = prepared.configuration.run_rules.clone();
    let preloaded = rules.variables.remove(PRELOAD);
    let mut assignments = rules.assignments();
    if let Some(folder) = launch_logs(prepared, tree, test) {
        assignments.extend(RECORDING.map(String::from));
        assignments.push(format!("AMD_LOG_LEVEL_FILE={folder}/log"));
        if is_nvidia(prepared.configuration.arch_name()) {
            assignments.push("CUDA_LAUNCH_BLOCKING=1".into());
            assignments.push(format!(
                "CUDA_INJECTION64_PATH={}/logger.so",
                cuda_logger(prepared)
            ));
        }
    }
    let mut words = Vec::new();
    if !assignments.is_empty() {
        words.push("env".into());
        words.extend(assignments);
    }
    if let Some(libraries) = preloaded {
        words.extend(["/bin/sh", "-c", PRELOADING, "preload", &libraries].map(String::from));
    }
    words
}

/// The folder of the library that logs CUDA's launches.
fn cuda_logger(prepared: &Prepared) -> Utf8PathBuf {
    let toolkit = prepared.runner.as_ref().map(|active| &active.fingerprint);
    let shelf = prepared.frame.work.shelf(Shelf::Toolchains);
    shelf.join(digest(&(
        toolkit,
        support_file(CUDA_LOGGER),
        BUILD_CUDA_LOGGER,
    )))
}

/// Compiles the library that logs CUDA's launches, if the configuration needs it.
pub fn set_up(prepared: &Prepared) -> Result<()> {
    let configuration = &prepared.configuration;
    if !configuration.run_rules.records_launches || !is_nvidia(configuration.arch_name()) {
        return Ok(());
    }
    let failure =
        Error::unfit("launches on an NVIDIA GPU are recorded through CUPTI, which nvcc cannot use")
            .hint("install the CUDA toolkit's CUPTI");
    let folder = cuda_logger(prepared);
    support_library::compile(prepared, &folder, CUDA_LOGGER, BUILD_CUDA_LOGGER, failure)
}
