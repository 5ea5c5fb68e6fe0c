//! Leads a build to the install under test where it would otherwise find another ROCm, or none.

use camino::{Utf8Path, Utf8PathBuf};

use super::environment::{Environment, SEARCH_PATHS, owner};
use super::layout::LIBRARY_FOLDERS;
use super::names::library_in;
use crate::os::files::{children, name};

/// The variables that name a compiler.
const COMPILERS: &str =
    "CC CXX FC HIPCXX HIPCC OMPI_CC OMPI_CXX OMPI_FC MPICH_CC MPICH_CXX MPICH_FC";

/// The CMake packages of HIP and of what it needs, as far as a variable can bear their names.
const HIP_PACKAGES: [&str; 4] = ["hip", "hiprtc", "amd_comgr", "AMDDeviceLibs"];

pub struct Steering<'a> {
    /// The prefix of the install under test.
    pub prefix: &'a Utf8Path,
    /// The prefixes of all known installs.
    pub known: &'a [Utf8PathBuf],
}

impl Steering<'_> {
    /// The place in our prefix of a path that lies in any ROCm. LLVM's folder has moved between releases.
    fn counterpart(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let below = path.strip_prefix(owner(path, self.known)?).ok()?;
        let same = self.prefix.join(below);
        let in_llvm = below.strip_prefix("lib").unwrap_or(below);
        if same.exists() || !in_llvm.starts_with("llvm") {
            return Some(same);
        }
        let moved = [
            self.prefix.join(in_llvm),
            self.prefix.join("lib").join(in_llvm),
        ];
        Some(
            moved
                .into_iter()
                .find(|place| place.exists())
                .unwrap_or(same),
        )
    }

    /// Points `CXX` and its kin at our compiler, where they name another ROCm's.
    pub fn move_compilers(&self, env: &mut Environment) {
        for variable in COMPILERS.split(' ') {
            let compiler = env.get(variable).map(Utf8Path::new);
            if let Some(ours) = compiler.and_then(|compiler| self.counterpart(compiler)) {
                env.set(variable, ours);
            }
        }
    }

    /// Where the user's search paths had a ROCm's folder, such as `llvm/bin`, puts ours in its position.
    pub fn restore_search_paths(&self, users: &Environment, env: &mut Environment) {
        for list in SEARCH_PATHS.split_whitespace() {
            let users_entries = users.entries(list);
            let mut entries = env.entries(list);
            for (position, entry) in users_entries.iter().enumerate() {
                let Some(ours) = self.counterpart(entry) else {
                    continue;
                };
                if ours.exists() && !entries.contains(&ours) {
                    let mut later = users_entries[position + 1..].iter();
                    let next = later.find_map(|later| entries.iter().position(|it| it == later));
                    entries.insert(next.unwrap_or(entries.len()), ours);
                    env.set_entries(list, &entries);
                }
            }
        }
    }

    /// clang looks for HIP's headers after the system's folders. So where the system has its own, ours are named too.
    pub fn put_headers_before_the_systems(&self, env: &mut Environment) {
        let ours = self.prefix.join("include");
        let systems = Utf8Path::new("/usr/include");
        if ours == systems || !systems.join("hip").exists() || !ours.join("hip").exists() {
            return;
        }
        let mut entries = env.entries("CPLUS_INCLUDE_PATH");
        if !entries.contains(&ours) {
            entries.push(ours);
            env.set_entries("CPLUS_INCLUDE_PATH", &entries);
        }
    }

    /// Sets `NAME_ROOT` for each of our CMake packages. CMake tries that before the project's own
    /// `CMAKE_PREFIX_PATH`, in which many projects name `/opt/rocm`.
    pub fn name_cmake_packages(&self, env: &mut Environment) {
        let folders = LIBRARY_FOLDERS.map(|folder| self.prefix.join(folder).join("cmake"));
        for package in folders.iter().flat_map(|folder| children(folder)) {
            let package = name(&package);
            let is_library = library_in(package).is_some_and(|it| it.eq_ignore_ascii_case(package));
            let variable = format!("{package}_ROOT");
            // The user may have built one of the libraries for themselves.
            let is_users = env
                .get(&variable)
                .is_some_and(|root| owner(Utf8Path::new(root), self.known).is_none());
            if (is_library || HIP_PACKAGES.contains(&package)) && !is_users {
                env.set(&variable, self.prefix);
            }
        }
        if env.get("hip_ROOT").is_some() && env.get("HIP_ROOT").is_none() {
            env.set("HIP_ROOT", self.prefix);
        }
    }
}
