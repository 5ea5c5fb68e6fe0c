//! Makes one install the only ROCm that a command can find.

use camino::{Utf8Path, Utf8PathBuf};

use super::active::Active;
use super::environment::Environment;
use super::fingerprint;
use super::homes::library_homes;
use super::install::{Install, Location};
use super::layout::{self, LIBRARY_FOLDERS, debian_llvms};
use super::locate::locate;
use super::modules::ModuleSystem;
use super::sandbox::Sandbox;
use super::steering::Steering;
use crate::model::{EnvChanges, Error, Result};
use crate::os::files::{children, find_program};

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

/// Activates an install. `all` are the known installs, whose traces are removed from the environment.
pub fn activate(install: &Install, all: &[Install]) -> Result<Active> {
    let prefixes: Vec<Utf8PathBuf> = all
        .iter()
        .filter_map(|install| match &install.location {
            Location::Prefix(prefix) => Some(prefix.clone()),
            _ => None,
        })
        .collect();
    activate_among(install, &prefixes).map_err(|error| Error {
        message: format!("ROCm {}: {error}", install.name),
        ..error
    })
}

fn activate_among(install: &Install, prefixes: &[Utf8PathBuf]) -> Result<Active> {
    let mut without_rocm = Environment::current();
    if !install.modules.is_empty() {
        without_rocm = ModuleSystem::require()?.unload_rocm(without_rocm)?;
    }
    without_rocm.scrub(prefixes);
    let mut env = load(install, without_rocm.clone())?;
    let mut active = match locate(install, &env)? {
        Location::Root(root) => enter_root(&root, &mut env)?,
        Location::Image(engine, image) => Active::of_image(engine, &image),
        Location::Prefix(prefix) => enter_prefix(&prefix, &without_rocm, &mut env),
        Location::Loaded | Location::Fetched(_) => {
            return Err(Error::unfit(format!("no ROCm is in {}", install.address())).hint(
                "its `modules` or its `setup` must set ROCM_PATH or put hipcc on PATH, and its `fetch` must fill $GPUBISECT_PREFIX",
            ));
        }
    };
    // A hipcc on PATH is this install's only if its module, its script or its image put it there.
    let may_be_on_path = !install.modules.is_empty()
        || install.setup.is_some()
        || matches!(install.location, Location::Image(..));
    active.hipcc = match active.tool("hipcc") {
        Some(hipcc) => hipcc,
        None if may_be_on_path => "hipcc".into(),
        None => active.prefix.join("bin/hipcc").into_string(),
    };
    let steering = Steering {
        prefix: &active.prefix,
        known: prefixes,
    };
    steering.move_compilers(&mut env);
    if active.has_prefix_to_itself() {
        steering.restore_search_paths(&Environment::current(), &mut env);
        steering.name_cmake_packages(&mut env);
        steering.put_headers_before_the_systems(&mut env);
    }
    active.env = env.changes();
    // These are listed even if this process has them already, since only those that are listed enter a container.
    for (name, value) in &install.env {
        active.env.insert(name.clone(), Some(value.clone()));
    }
    Ok(active)
}

/// The environment after an install's modules and its setup script.
fn load(install: &Install, mut env: Environment) -> Result<Environment> {
    if !install.modules.is_empty() {
        let system = ModuleSystem::require()?;
        // Cray's compiler module must follow the release, unless the user has listed this install's modules.
        if matches!(&install.modules[..], [module] if module.starts_with("rocm/")) {
            let compilers = ModuleSystem::compilers_for(&install.version);
            if !compilers.is_empty() {
                env = system.load(&env, &compilers).map_err(|error| {
                    error.hint("unload your own version of it, or list this install's modules under `installs:`")
                })?;
            }
        }
        env = system.load(&env, &install.modules)?;
    }
    let Some(setup) = &install.setup else {
        return Ok(env);
    };
    env.set("GPUBISECT_ROCM", install.version.as_str());
    if let Location::Fetched(folder) = &install.location {
        env.set("GPUBISECT_PREFIX", folder);
    }
    env.after(&["bash"], setup, &[], &install.folder)
        .map_err(|error| Error {
            message: format!("its setup failed ({error})"),
            ..error
        })
}

/// Sets the variables that select `prefix`, whose files this process finds at `files`.
fn select(prefix: &Utf8Path, files: &Utf8Path, env: &mut Environment) {
    let present = |folders: &[&str]| -> Vec<Utf8PathBuf> {
        folders
            .iter()
            .filter(|folder| files.join(folder).is_dir())
            .map(|folder| prefix.join(folder))
            .collect()
    };
    let hip = if files.join("hip/bin/hipcc").exists() && !files.join("include/hip").is_dir() {
        prefix.join("hip")
    } else {
        prefix.into()
    };
    for (name, value) in [
        ("ROCM_PATH", prefix),
        ("ROCM_HOME", prefix),
        ("HIP_PATH", &hip),
        ("HIP_PLATFORM", Utf8Path::new("amd")),
    ] {
        // What a module or a setup script chose stands, as Spack has a prefix for each part.
        if env.get(name).is_none() {
            env.set(name, value);
        }
    }
    if layout::is_system(prefix) {
        // Once ROCM_PATH is set, Debian's clang no longer looks in its own folder for the device library.
        if let Some(bitcode) = debians_bitcode(files) {
            env.set("HIP_DEVICE_LIB_PATH", prefix.join(bitcode));
        }
        return;
    }
    // Without this, clang takes the device library from its real folder, which is outside a mix, or from the
    // `--rocm-path` of a project. The clang of 7.9 to 7.11 would not find it at all.
    let bitcode = present(&["amdgcn/bitcode", "lib/llvm/amdgcn/bitcode"]);
    if let Some(bitcode) = bitcode.first()
        && env.get("HIP_DEVICE_LIB_PATH").is_none()
    {
        env.set("HIP_DEVICE_LIB_PATH", bitcode);
    }
    env.prepend("PATH", present(&["bin", "hip/bin"]));
    env.prepend("LD_LIBRARY_PATH", present(&LIBRARY_FOLDERS));
    env.prepend("LIBRARY_PATH", present(&LIBRARY_FOLDERS));
    env.prepend("CMAKE_PREFIX_PATH", vec![prefix.to_path_buf()]);
}

/// The folder of the device library in a prefix that Debian laid out, as a path from that prefix.
fn debians_bitcode(files: &Utf8Path) -> Option<Utf8PathBuf> {
    let clangs = debian_llvms(files).flat_map(|llvm| children(&files.join(llvm).join("lib/clang")));
    let folders = clangs.chain(LIBRARY_FOLDERS.map(|folder| files.join(folder)));
    let bitcode = folders
        .map(|folder| folder.join("amdgcn/bitcode"))
        .find(|folder| folder.is_dir())?;
    Some(bitcode.strip_prefix(files).ok()?.into())
}

fn enter_prefix(prefix: &Utf8Path, without_rocm: &Environment, env: &mut Environment) -> Active {
    let homes = library_homes(prefix, without_rocm, env);
    select(prefix, prefix, env);
    let fingerprint = fingerprint::of_prefix(prefix);
    Active {
        fingerprint,
        prefix: prefix.into(),
        files: prefix.into(),
        env: EnvChanges::new(),
        hipcc: String::new(),
        origins: None,
        sandbox: Sandbox::None,
        homes,
    }
}

fn enter_root(root: &Utf8Path, env: &mut Environment) -> Result<Active> {
    let bwrap = find_program("bwrap").ok_or_else(|| {
        Error::unfit("it runs under bubblewrap, which is not installed")
            .hint("install the package bubblewrap")
    })?;
    let prefix =
        layout::prefix_in_root(root).map_or(Utf8PathBuf::from("/usr"), |inside| inside.prefix);
    let files = root.join(prefix.strip_prefix("/").unwrap_or(&prefix));
    // The host's programs and libraries need the host's C library, so the root's come first.
    let outer_path = env.get("PATH").unwrap_or(SYSTEM_PATH).to_string();
    env.prepend(
        "PATH",
        SYSTEM_PATH.split(':').map(Utf8PathBuf::from).collect(),
    );
    select(&prefix, &files, env);
    // CMake's HIP language looks for a plain `clang++`, and Debian's has a number in its name.
    let mut clangs = debian_llvms(&files).map(|llvm| llvm.join("bin/clang++"));
    if layout::is_debian(&files)
        && let Some(clang) = clangs.find(|clang| files.join(clang).exists())
    {
        env.set("HIPCXX", prefix.join(clang));
    }
    let inner_path = env.get("PATH").unwrap_or(SYSTEM_PATH).to_string();
    env.set("PATH", outer_path);
    let sandbox = Sandbox::root(&bwrap, root, &inner_path);
    let fingerprint = fingerprint::of_root(root);
    Ok(Active {
        fingerprint,
        prefix,
        files,
        env: EnvChanges::new(),
        hipcc: String::new(),
        origins: None,
        sandbox,
        homes: Sandbox::system_folders(),
    })
}
