//! Keeps configurations apart. Each gets a temporary folder of its own, and its own caches of JIT code
//! and of tuning, since such a cache seldom knows which commit or release filled it.

use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::{EnvChanges, OrUnfit, Result, Test, digest};
use crate::os::files::{create_folder, home_folder};
use crate::packages::PythonEnvironment;
use crate::tree::Tree;
use crate::workdir::{Shelf, WorkFolder, publish};

/// The variables that name a folder for caches. `XDG_CACHE_HOME` keeps apart every tool that
/// honours it, known to us or not. The others are for the tools that do not, or that the user may
/// have pointed elsewhere.
const CACHE_VARIABLES: &str = "XDG_CACHE_HOME AMD_COMGR_CACHE_DIR MIOPEN_CUSTOM_CACHE_DIR MIOPEN_USER_DB_PATH \
    TORCH_EXTENSIONS_DIR PYTORCH_KERNEL_CACHE_PATH CUPY_CACHE_DIR \
    NUMBA_CACHE_DIR OCCA_CACHE_DIR ACPP_APPDB_DIR CUDA_CACHE_PATH";
/// The caches whose code objects are read as a test's kernels. Each test has its own, so that it is
/// not credited with another's.
const KERNEL_CACHE_VARIABLES: [&str; 2] = ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"];
/// Setting one of these switches a cache on, so it is changed only where it is set.
const OPTIONAL_CACHE_VARIABLES: &str = "JAX_COMPILATION_CACHE_DIR QUDA_RESOURCE_PATH SYCL_CACHE_DIR \
    POCL_CACHE_DIR VLLM_CACHE_ROOT";
/// The same, for caches that are one file.
const OPTIONAL_CACHE_FILES: &str = "ROCFFT_RTC_CACHE_PATH";

/// The folders below `XDG_CACHE_HOME` that stay shared. They hold downloads, or are keyed on all their inputs.
const SHARED_CACHES: &str = "pip uv pypoetry pdm hatch rattler pre-commit huggingface torch/hub modelscope \
    CPM vcpkg yarn bazel bazelisk ccache sccache go-build matplotlib fontconfig";

/// A socket's path has at most 107 bytes, and programs add up to about 40 to that of the temporary folder.
const LONGEST_TEMPORARY_PATH: usize = 64;
/// This script is given the path for a short link, and a command. It links that path to the
/// temporary folder, and runs the command with it as `TMPDIR`. A script does it so that the link is
/// made on the node, or in the container, where the command runs.
const SHORTEN: &str = r#"[ -e "$0" ] || ln -s "$TMPDIR" "$0" 2>/dev/null
if [ "$0" -ef "$TMPDIR" ]; then TMPDIR=$0; fi; exec "$@""#;

/// What one configuration keeps to itself.
pub struct Apart<'a> {
    pub work: &'a WorkFolder,
    pub tree: &'a Tree,
    /// The fingerprint of the toolchain that commands run under. Several may run what one tree has built.
    pub toolchain: Option<&'a str>,
    /// The Python environment of which the tree has a copy.
    pub python: Option<&'a PythonEnvironment>,
}

fn users_caches() -> Option<Utf8PathBuf> {
    let named = std::env::var("XDG_CACHE_HOME")
        .ok()
        .filter(|path| path.starts_with('/'));
    named
        .map(Utf8PathBuf::from)
        .or_else(|| Some(home_folder()?.join(".cache")))
}

/// Makes a link at `place`, unless one is there already.
fn link(target: &Utf8Path, place: &Utf8Path) -> Result<()> {
    create_folder(place.parent().unwrap_or(place))?;
    match symlink(target, place) {
        Err(_) if place.is_symlink() => Ok(()),
        made => made.or_unfit("create", place),
    }
}

impl Apart<'_> {
    fn caches(&self) -> Utf8PathBuf {
        self.tree
            .output(&format!("caches-{}", digest(&self.toolchain)))
    }

    /// The folder where a JIT leaves the code objects of a test, or those of a build if no test is
    /// given. The JIT makes the folder.
    pub fn kernel_cache(&self, test: Option<&Test>) -> Utf8PathBuf {
        let test = test.map(|test| (&test.name, &test.recipe));
        self.caches().join(format!("kernels-{}", digest(&test)))
    }

    pub fn python_folder(&self) -> Utf8PathBuf {
        self.tree.output("python")
    }

    fn short_name(&self) -> String {
        digest(&self.tree.folder)[..12].to_string()
    }

    /// A link to the tree's temporary folder. Like the tree, it is in reach wherever a command runs.
    fn temporary_folder(&self) -> Utf8PathBuf {
        self.work.shelf(Shelf::Tmp).join(self.short_name())
    }

    /// Makes the temporary folder's link, the copy of the Python environment, and the folder of
    /// caches with its links to those that stay shared.
    pub fn make_folders(&self) -> Result<()> {
        link(&self.tree.temporary_folder(), &self.temporary_folder())?;
        if let Some(python) = self.python {
            python.copy_to(&self.python_folder())?;
        }
        publish(&self.caches(), |caches| {
            let users_caches = users_caches();
            for name in SHARED_CACHES.split_whitespace() {
                let theirs = users_caches.as_ref().map(|folder| folder.join(name));
                let ours = self.work.shelf(Shelf::Downloads).join(name);
                let shared = theirs.filter(|folder| folder.is_dir()).unwrap_or(ours);
                create_folder(&shared)?;
                link(&shared, &caches.join(name))?;
            }
            Ok(())
        })
    }

    /// The variables that lead a command to these folders. `changes` is how its environment differs
    /// from ours so far.
    pub fn variables(
        &self,
        changes: &EnvChanges,
        test: Option<&Test>,
    ) -> Vec<(&'static str, String)> {
        let present = |name: &str| {
            changes
                .get(name)
                .cloned()
                .unwrap_or_else(|| std::env::var(name).ok())
        };
        let is_set = |name: &&str| present(name).is_some();
        let caches = self.caches();
        let mut variables = vec![("TMPDIR", self.temporary_folder().into_string())];
        let optional = OPTIONAL_CACHE_VARIABLES.split_whitespace().filter(is_set);
        let folders = CACHE_VARIABLES.split_whitespace().chain(optional);
        variables.extend(folders.map(|name| (name, caches.to_string())));
        variables.extend(
            KERNEL_CACHE_VARIABLES.map(|name| (name, self.kernel_cache(test).into_string())),
        );
        let files = OPTIONAL_CACHE_FILES.split_whitespace().filter(is_set);
        variables.extend(files.map(|name| (name, caches.join(name).into_string())));
        // Julia writes in the first depot, and finds packages in all. An empty entry stands for its own.
        let usual_depots = || Some(format!("{}:", home_folder()?.join(".julia")));
        let depots = present("JULIA_DEPOT_PATH")
            .or_else(usual_depots)
            .unwrap_or_default();
        variables.push((
            "JULIA_DEPOT_PATH",
            format!("{}:{depots}", caches.join("julia")),
        ));
        variables
    }

    /// The words to put right before a command, where the work folder's path is too long for sockets.
    pub fn wrapper(&self, changes: &EnvChanges) -> Vec<String> {
        let folder = self.temporary_folder().into_string();
        if folder.len() <= LONGEST_TEMPORARY_PATH || changes.get("TMPDIR") != Some(&Some(folder)) {
            return Vec::new();
        }
        let link = format!("/tmp/gpubisect-{}", self.short_name());
        ["/bin/sh", "-c", SHORTEN, &link].map(String::from).to_vec()
    }
}
