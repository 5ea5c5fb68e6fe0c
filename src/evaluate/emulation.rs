//! The words that run a command on the emulator, under one toolchain.

use camino::Utf8PathBuf;

use super::prepared::{Emulation, Prepared};
use super::support_library;
use crate::model::{Error, Overlay, Result, Toolchain, Version, digest};
use crate::os::files::{create_folder, write_json};
use crate::project::built_in::support_file;
use crate::rocm::GETTING_THE_EMULATOR;
use crate::rocm::components::HSA;
use crate::toolchain::Toolchains;
use crate::workdir::{Shelf, publish};

/// This script is given a folder, the emulator, its config and a command. The emulator tells its library of the
/// config through a file, so programs that run side by side each need a folder of their own.
const EMULATE: &str = r#"ROCJITSU_RUNTIME_DIR=$(mktemp -d "$1/XXXXXXXX") || exit 127
export ROCJITSU_RUNTIME_DIR HSA_ENABLE_SDMA="${HSA_ENABLE_SDMA-0}"
unset HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES
emulator=$2 config=$3
shift 3
"$emulator" --config "$config" -- "$@"
status=$?
rm -rf "$ROCJITSU_RUNTIME_DIR"
exit $status"#;

/// ROCm 5 asks the driver for a queue in a shorter form than the emulator reads, so a small library widens
/// the request. This script is given the folder of that library, and a command. It runs inside the emulator,
/// so that the library comes first. ROCm 5's image library aborts on the emulator's devices.
const WIDEN: &str = r#"export LD_LIBRARY_PATH="$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export LD_PRELOAD="libwiden_queue.so:$LD_PRELOAD" HSA_DISABLE_IMAGE=1
shift
exec "$@""#;

/// Makes a configuration's GPU commands run on the emulator.
pub fn set_up(prepared: &mut Prepared, toolchains: &Toolchains) -> Result<()> {
    let arch = prepared.configuration.arch_name();
    let emulator = toolchains
        .emulator()?
        .ok_or_else(|| Error::unfit("no emulator is found").hint(GETTING_THE_EMULATOR))?;
    let config = emulator
        .config(arch)
        .ok_or_else(|| Error::unfit(format!("the emulator has no {arch}")))?;
    let folder = prepared.frame.work.shelf(Shelf::Emulator);
    let config_file = folder.join(format!("{arch}-{}.json", digest(&config)));
    publish(&config_file, |draft| write_json(draft, &config))?;
    let running = folder.join("running");
    create_folder(&running)?;
    let mut wrapper = ["/bin/sh", "-c", EMULATE, "emulate"]
        .map(String::from)
        .to_vec();
    wrapper.extend([&running, &emulator.program, &config_file].map(ToString::to_string));
    let runtime = runtime_version(prepared.configuration.running_toolchain(), toolchains);
    if runtime.is_some_and(|version| version.triple()[0] < 6) {
        wrapper.extend(["/bin/sh", "-c", WIDEN, "widen"].map(String::from));
        wrapper.push(widening_library(prepared)?.into_string());
    }
    prepared.conditions.emulator = Some(emulator.version.clone());
    prepared.emulation = Some(Emulation {
        prefix: emulator.prefix().into(),
        wrapper,
    });
    Ok(())
}

/// The release that a toolchain's HSA runtime is from, since that is what talks to the driver.
fn runtime_version<'t>(
    toolchain: &'t Toolchain,
    toolchains: &'t Toolchains,
) -> Option<&'t Version> {
    let lender = toolchain.overlays.iter().find_map(|overlay| match overlay {
        Overlay::Component { name, from } if name == HSA => toolchains.installs.named(from),
        _ => None,
    });
    lender
        .map(|install| &install.version)
        .or(toolchain.version.as_ref())
}

/// Compiles the library that [`WIDEN`] preloads, and gives its folder.
fn widening_library(prepared: &Prepared) -> Result<Utf8PathBuf> {
    let source = "widen_queue.c";
    let runtime = prepared.runner.as_ref().map(|active| &active.fingerprint);
    let shelf = prepared.frame.work.shelf(Shelf::Emulator);
    let folder = shelf.join(digest(&(runtime, support_file(source))));
    let script = "cc -shared -fPIC widen_queue.c -o libwiden_queue.so -ldl";
    let failure = Error::unfit(
        "ROCm 5 needs a small library to start on the emulator, and cc cannot compile it",
    );
    support_library::compile(prepared, &folder, source, script, failure)?;
    Ok(folder)
}
