//! Makes one install the only ROCm that a command can find.

use camino::{Utf8Path, Utf8PathBuf};

use super::active::Active;
use super::environment::Environment;
use super::fingerprint;
use super::install::{Install, Location, recognise};
use super::layout::{self, LIBRARY_FOLDERS, PROGRAM_FOLDERS, debian_llvms};
use super::modules::ModuleSystem;
use super::sandbox::Sandbox;
use super::steering::Steering;
use crate::formats::probe::is_runtime;
use crate::model::{EnvChanges, Error, Result};
use crate::os::files::{children, find_program, name};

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
                "its modules, setup or fetch must set ROCM_PATH, put hipcc on PATH, or fill the folder",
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
        // An install that lists several modules has said which it needs.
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

/// Where an install's files turn out to be, now that it is fetched and loaded.
fn locate(install: &Install, env: &Environment) -> Result<Location> {
    match &install.location {
        Location::Prefix(path) | Location::Root(path) if !path.is_dir() => {
            Err(Error::unfit(format!("{path} is gone")))
        }
        Location::Loaded => Ok(loaded_location(env).unwrap_or(Location::Loaded)),
        Location::Fetched(folder) => {
            if install.setup.is_some()
                && let Some(location) = loaded_location(env)
            {
                return Ok(location);
            }
            Ok(unpacked_location(folder).unwrap_or(Location::Prefix(folder.clone())))
        }
        location => Ok(location.clone()),
    }
}

/// The ROCm to which an environment points: by a variable, by its Python environment, or by `PATH`.
fn loaded_location(env: &Environment) -> Option<Location> {
    let prefix = |path: &Utf8Path| path.canonicalize_utf8().ok().map(Location::Prefix);
    if let Some(named) = env.get("ROCM_PATH").or(env.get("HIP_PATH"))
        && let Some(location) = prefix(Utf8Path::new(named))
    {
        return Some(location);
    }
    if let Some(folder) = env.get("VIRTUAL_ENV")
        && let Some(install) = recognise(Utf8Path::new(folder))
    {
        return Some(install.location);
    }
    let folders = env.entries("PATH");
    let above_hipcc = folders
        .iter()
        .find(|folder| folder.join("hipcc").exists())?
        .parent()?;
    if layout::is_system(above_hipcc) {
        return None;
    }
    prefix(above_hipcc)
}

/// The ROCm in a folder that a fetch has filled. It is the folder itself, or lies just below it.
fn unpacked_location(folder: &Utf8Path) -> Option<Location> {
    // Packages that were unpacked by hand leave the prefix in `opt`, and make no root that could be entered.
    let has_prefix_in_opt = folder.join("opt").is_dir() && !folder.join("usr/bin/env").exists();
    let mut places = Vec::new();
    if !has_prefix_in_opt {
        places.push(folder.to_path_buf());
    }
    for above in [folder.into(), folder.join("opt"), folder.join("opt/rocm")] {
        places.extend(children(&above));
    }
    Some(places.iter().find_map(|place| recognise(place))?.location)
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
        let clangs =
            debian_llvms(files).flat_map(|llvm| children(&files.join(llvm).join("lib/clang")));
        let folders = clangs.chain(LIBRARY_FOLDERS.iter().map(|folder| files.join(folder)));
        let bitcode = folders
            .map(|folder| folder.join("amdgcn/bitcode"))
            .find(|folder| folder.is_dir());
        if let Some(Ok(below)) = bitcode.as_ref().map(|folder| folder.strip_prefix(files)) {
            env.set("HIP_DEVICE_LIB_PATH", prefix.join(below));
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
    env.prepend("PATH", present(&PROGRAM_FOLDERS[..2]));
    env.prepend("LD_LIBRARY_PATH", present(&LIBRARY_FOLDERS));
    env.prepend("LIBRARY_PATH", present(&LIBRARY_FOLDERS));
    env.prepend("CMAKE_PREFIX_PATH", vec![prefix.to_path_buf()]);
}

/// The folders from which the libraries of a prefix may be loaded.
fn library_homes(
    prefix: &Utf8Path,
    without_rocm: &Environment,
    env: &Environment,
) -> Vec<Utf8PathBuf> {
    let mut homes = if layout::is_system(prefix) {
        vec![prefix.join("lib"), prefix.join("lib64")]
    } else {
        vec![prefix.to_path_buf()]
    };
    for list in ["LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH"] {
        let before = without_rocm.entries(list);
        let added = env
            .entries(list)
            .into_iter()
            .filter(|entry| !before.contains(entry));
        // A companion module may bring another ROCm's libraries along, and those are not ours.
        let version_of = |entry: &Utf8Path| entry.ancestors().take(2).find_map(layout::version);
        let ours = added.filter(|entry| {
            version_of(entry).is_none_or(|other| Some(other) == layout::version(prefix))
        });
        homes.extend(ours.filter_map(|entry| entry.canonicalize_utf8().ok()));
    }
    // The libraries of a Spack view are links into its store.
    let libraries = LIBRARY_FOLDERS
        .iter()
        .flat_map(|folder| children(&prefix.join(folder)));
    let linked = libraries
        .filter(|library| is_runtime(library.as_str()))
        .filter_map(|library| library.canonicalize_utf8().ok());
    homes.extend(linked);
    // Spack and AMD's wheels keep the HSA runtime beside HIP, and not in it.
    if let Some(start) = start_of_sibling_names(name(prefix))
        && let Some(parent) = prefix.parent()
    {
        homes.extend(
            children(parent)
                .into_iter()
                .filter(|path| name(path).starts_with(&start)),
        );
    }
    homes
}

/// How the names of the folders begin that hold the rest of a ROCm whose HIP is in a folder of this name.
fn start_of_sibling_names(folder: &str) -> Option<String> {
    if folder.starts_with("_rocm_sdk") {
        return Some("_rocm_sdk".into());
    }
    let version = folder.strip_prefix("hip-")?.split('-').next()?;
    Some(format!("hsa-rocr-dev-{version}-"))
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
