//! Makes one install the only ROCm that a command can find.

use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};

use super::environment::Environment;
use super::layout::{self, LIBRARY_FOLDERS, PROGRAM_FOLDERS};
use super::mix::Origins;
use super::wrap::Sandbox;
use super::{Install, Location, ModuleSystem, fingerprint};
use crate::formats::probe::is_runtime;
use crate::model::{EnvChanges, Error, Result, digest};
use crate::os::files::{children, find_program, name};
use crate::suite::ContainerEngine;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

/// An install, ready for use.
#[derive(Clone, Debug)]
pub struct Active {
    pub fingerprint: String,
    /// As commands see it.
    pub prefix: Utf8PathBuf,
    /// As this process sees it.
    pub files: Utf8PathBuf,
    pub env: EnvChanges,
    /// How commands name its own compiler.
    pub hipcc: String,
    pub sandbox: Sandbox,
    /// The folders that its libraries may come from.
    pub(super) homes: Vec<Utf8PathBuf>,
    /// Set for a mix that commands could reach around.
    pub origins: Option<Origins>,
}

impl Install {
    /// `others` are all installs, whose traces are removed from the environment.
    pub fn activate(&self, others: &[Install]) -> Result<Active> {
        self.try_activate(others).map_err(|error| Error {
            message: format!("ROCm {}: {error}", self.name),
            ..error
        })
    }

    fn try_activate(&self, others: &[Install]) -> Result<Active> {
        let prefix_of = |install: &Install| {
            if let Location::Prefix(path) = &install.location {
                Some(path.clone())
            } else {
                None
            }
        };
        let known: Vec<Utf8PathBuf> = others.iter().filter_map(prefix_of).collect();
        let (clean, mut env) = self.load(&known)?;
        let mut active = match self.locate(&env)? {
            Location::Root(root) => enter_root(&root, &mut env)?,
            Location::Image(engine, image) => enter_image(engine, &image),
            Location::Prefix(prefix) => enter_prefix(&prefix, &clean, &mut env),
            _ => {
                return Err(Error::unfit(format!("no ROCm is in {}", self.address())).hint(
                    "its modules, setup or fetch must set ROCM_PATH, put hipcc on PATH, or fill the folder",
                ));
            }
        };
        // Only a module, a script or an image may put it on PATH: any other would be another ROCm's.
        let on_path = !self.modules.is_empty()
            || self.setup.is_some()
            || matches!(self.location, Location::Image(..));
        let usual = if on_path {
            "hipcc".into()
        } else {
            active.prefix.join("bin/hipcc").to_string()
        };
        active.hipcc = active.tool("hipcc").unwrap_or(usual);
        env.move_compilers(&active.prefix, &known);
        env.0.extend(self.env.clone());
        active.env = env.changes();
        active.env.extend(
            self.env
                .iter()
                .map(|(name, value)| (name.clone(), Some(value.clone()))),
        );
        Ok(active)
    }

    /// The environment without any ROCm, and the same after this install's modules and setup.
    fn load(&self, known: &[Utf8PathBuf]) -> Result<(Environment, Environment)> {
        let mut env = Environment::current();
        let system = (!self.modules.is_empty())
            .then(ModuleSystem::require)
            .transpose()?;
        if let Some(system) = system {
            env = system.unload_rocm(env)?;
        }
        env.scrub(known);
        let clean = env.clone();
        if let Some(system) = system {
            env = system.load(&env, &self.modules)?;
        }
        if let Some(setup) = &self.setup {
            env.set("GPUBISECT_ROCM", self.version.as_str());
            if let Location::Fetched(folder) = &self.location {
                env.set("GPUBISECT_PREFIX", folder);
            }
            let failed = |error: Error| Error {
                message: format!("its setup failed ({error})"),
                ..error
            };
            env = env
                .after(&["bash"], setup, &[], &self.folder)
                .map_err(failed)?;
        }
        Ok((clean, env))
    }

    fn locate(&self, env: &Environment) -> Result<Location> {
        let recognised =
            |folder: &Utf8Path| layout::recognise(folder).map(|(location, _)| location);
        let loaded = || {
            let named = ["ROCM_PATH", "HIP_PATH"]
                .into_iter()
                .find_map(|name| env.get(name))
                .map(Utf8PathBuf::from);
            let venv = || {
                env.get("VIRTUAL_ENV")
                    .and_then(|venv| recognised(Utf8Path::new(venv)))
            };
            let on_path = || {
                env.entries("PATH")
                    .into_iter()
                    .find(|folder| folder.join("hipcc").exists())?
                    .parent()
                    .map(Utf8PathBuf::from)
            };
            let prefix = |path: Utf8PathBuf| path.canonicalize_utf8().ok().map(Location::Prefix);
            named.and_then(prefix).or_else(venv).or_else(|| {
                on_path()
                    .filter(|path| !layout::is_system(path))
                    .and_then(prefix)
            })
        };
        Ok(match &self.location {
            Location::Prefix(path) | Location::Root(path) if !path.is_dir() => {
                return Err(Error::unfit(format!("{} is gone", path)));
            }
            Location::Loaded => loaded().unwrap_or(Location::Loaded),
            Location::Fetched(folder) => {
                // Packages that were unpacked by hand leave the prefix in `opt`.
                let inner = [folder.clone(), folder.join("opt"), folder.join("opt/rocm")]
                    .map(|above| children(&above))
                    .concat();
                let has_prefix_in_opt =
                    folder.join("opt").is_dir() && !folder.join("usr/bin/env").exists();
                let whole = recognised(folder).filter(|_| !has_prefix_in_opt);
                let unpacked = whole.or_else(|| inner.iter().find_map(|inner| recognised(inner)));
                self.setup
                    .as_ref()
                    .and_then(|_| loaded())
                    .or(unpacked)
                    .unwrap_or(Location::Prefix(folder.clone()))
            }
            location => location.clone(),
        })
    }
}

/// Debian's `lib/llvm-17` and its kin, the newest first, as paths from a prefix.
pub(super) fn debian_llvms(files: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    let all = children(&files.join("lib")).into_iter().rev();
    all.filter(|path| name(path).starts_with("llvm-"))
        .map(|path| Utf8Path::new("lib").join(name(&path)))
}

/// Sets what selects `prefix`, whose files this process finds at `files`.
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
    // Once ROCM_PATH is set, the clang of 7.9 to 7.11 looks for the device library only in `amdgcn`.
    if let Some(bitcode) = present(&["lib/llvm/amdgcn/bitcode"]).pop()
        && !files.join("amdgcn/bitcode").is_dir()
        && env.get("HIP_DEVICE_LIB_PATH").is_none()
    {
        env.set("HIP_DEVICE_LIB_PATH", bitcode);
    }
    env.prepend("PATH", present(&PROGRAM_FOLDERS[..2]));
    env.prepend("LD_LIBRARY_PATH", present(&LIBRARY_FOLDERS));
    env.prepend("LIBRARY_PATH", present(&LIBRARY_FOLDERS));
    env.prepend("CMAKE_PREFIX_PATH", vec![prefix.to_path_buf()]);
}

fn enter_prefix(prefix: &Utf8Path, clean: &Environment, env: &mut Environment) -> Active {
    let mut homes = if layout::is_system(prefix) {
        vec![prefix.join("lib"), prefix.join("lib64")]
    } else {
        vec![prefix.to_path_buf()]
    };
    for list in ["LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH"] {
        let before = clean.entries(list);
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
    let series = name(prefix)
        .strip_prefix("hip-")
        .and_then(|rest| rest.split('-').next());
    let kin = series
        .map(|series| format!("hsa-rocr-dev-{series}-"))
        .or(name(prefix)
            .starts_with("_rocm_sdk")
            .then(|| "_rocm_sdk".into()));
    if let (Some(kin), Some(parent)) = (kin, prefix.parent()) {
        homes.extend(
            children(parent)
                .into_iter()
                .filter(|path| name(path).starts_with(&kin)),
        );
    }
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

fn enter_image(engine: ContainerEngine, image: &str) -> Active {
    let file = std::fs::metadata(image)
        .ok()
        .map(|file| (file.len(), file.mtime()));
    let sandbox = Sandbox::Image(engine, image.to_string());
    let identity = (file.is_none().then(|| sandbox.image_id()), file, image);
    Active {
        fingerprint: digest(&identity)[..12].to_string(),
        prefix: "/".into(),
        files: image.into(),
        env: EnvChanges::new(),
        hipcc: "hipcc".into(),
        origins: None,
        sandbox,
        homes: Sandbox::system_folders(),
    }
}

fn enter_root(root: &Utf8Path, env: &mut Environment) -> Result<Active> {
    let bwrap = find_program("bwrap").ok_or_else(|| {
        Error::unfit("it runs under bubblewrap, which is not installed")
            .hint("install the package bubblewrap")
    })?;
    let prefix =
        layout::prefix_in_root(root).map_or(Utf8PathBuf::from("/usr"), |(prefix, _)| prefix);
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
    if let Some(clang) =
        clangs.find(|clang| layout::is_debian(&files) && files.join(clang).exists())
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

impl Active {
    /// Whatever ROCm an image has, where the image is the value of an axis and no declared install.
    pub fn of_image(engine: ContainerEngine, image: &str) -> Self {
        let mut env = Environment::current();
        env.scrub(&[]);
        Self {
            env: env.changes(),
            ..enter_image(engine, image)
        }
    }

    /// Whether commands run in a root or an image, and so do not see this machine's programs.
    pub fn is_sandboxed(&self) -> bool {
        !matches!(self.sandbox, Sandbox::None)
    }

    /// Whether a library that a test loaded is this install's.
    pub fn owns(&self, library: &str) -> bool {
        let real = || {
            Utf8Path::new(library)
                .canonicalize_utf8()
                .ok()
                .filter(|_| matches!(self.sandbox, Sandbox::None))
        };
        let library = real().unwrap_or(library.into());
        self.homes.iter().any(|home| library.starts_with(home))
    }

    /// Whether commands under this install find a program of the system.
    pub fn can_run(&self, program: &str) -> bool {
        match self.sandbox {
            Sandbox::None => find_program(program).is_some(),
            Sandbox::Root(_) => self.files.join("bin").join(program).exists(),
            Sandbox::Image(..) => false,
        }
    }

    /// The folders, as commands see them, whose files the fingerprint covers.
    pub fn covered_folders(&self) -> Vec<Utf8PathBuf> {
        match self.sandbox {
            Sandbox::None if layout::is_system(&self.prefix) => Vec::new(),
            Sandbox::None => vec![self.prefix.clone()],
            _ => Sandbox::system_folders(),
        }
    }

    /// One of the install's LLVM tools, as commands see it.
    pub fn tool(&self, tool: &str) -> Option<String> {
        let debian = debian_llvms(&self.files).map(|llvm| llvm.join("bin"));
        let mut folders = PROGRAM_FOLDERS.iter().map(Utf8PathBuf::from).chain(debian);
        let found = folders.find(|folder| self.files.join(folder).join(tool).exists());
        found.map(|folder| self.prefix.join(folder).join(tool).to_string())
    }
}
