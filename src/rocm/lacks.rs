//! What an install lacks only because gpubisect did not fetch it. That says nothing of the release.

use std::sync::LazyLock;

use camino::Utf8Path;
use regex::Regex;

use super::debian;
use super::layout::{self, LIBRARY_FOLDERS, debian_llvms};
use super::names::library_in;
use super::published::{Origin, Receipt};
use crate::model::text::pattern;
use crate::os::files::{children, name};

/// How compilers, linkers, CMake and the loader say that they cannot go on without a file or a package.
static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = [
        r"error: '([^'\s]+)' file not found",
        r"fatal error: (\S+): No such file",
        r"(?:cannot find|unable to find library) -l([\w-]+)",
        r"(\S+): cannot open shared object file",
        r#"CMake Error[^\n]*\(find_package\):(?:\n[^\n]+|\n\n +Could)*?"(\w+)""#,
        r#"CMake Error[^\n]*\n +By not providing "Find(\w+)\.cmake""#,
        r"CMake Error[^\n]*\n +Could NOT find (OpenMP)",
    ];
    pattern(&phrases.join("|"))
});

static OPENMP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:OpenMP|omp(?:target|\.h)?)$|(?:^|/)libomp(?:target)?\."));

/// An install that gpubisect put together from packages.
struct Fetched<'a> {
    files: &'a Utf8Path,
    is_debians: bool,
}

impl<'a> Fetched<'a> {
    fn at(files: &'a Utf8Path) -> Option<Self> {
        let is_debians = debian::is_fetched(files.parent()?);
        let is_amds = Receipt::of(files)
            .is_some_and(|receipt| matches!(receipt.offer.origin, Origin::Apt { .. }));
        (is_debians || is_amds).then_some(Self { files, is_debians })
    }

    /// What `--with` must name for the install to get the package of a file. `None` if it has that package, so
    /// that a file which the release has really dropped or moved still counts against it.
    fn package_for(&self, file: &str) -> Option<String> {
        if OPENMP.is_match(file) {
            return self.openmp_package();
        }
        if matches!(file, "LLVM" | "Clang" | "LLD") && !self.is_debians {
            let is_here = self.files.join("llvm/lib/cmake/llvm").is_dir();
            return (!is_here).then(|| "rocm-llvm-dev".into());
        }
        let library = library_in(file)?;
        let folders = LIBRARY_FOLDERS.iter().chain(&["include", ""]);
        let mut entries = folders.flat_map(|folder| children(&self.files.join(folder)));
        let is_here = entries.any(|entry| library_in(name(&entry)).as_ref() == Some(&library));
        (!is_here).then_some(library)
    }

    fn openmp_package(&self) -> Option<String> {
        if !self.is_debians {
            let is_here = self.files.join("llvm/lib/libomp.so").exists();
            return (!is_here).then(|| "openmp-extras".into());
        }
        let mut llvms = debian_llvms(self.files);
        let llvm = llvms.find(|llvm| self.files.join(llvm).join("bin/clang++").exists())?;
        let is_here = self.files.join(&llvm).join("lib/libomp.so").exists();
        (!is_here).then(|| format!("{}-dev", name(&llvm).replace("llvm", "libomp")))
    }
}

/// Says how to get a file, if the install whose prefix is `files` was fetched without its package.
pub fn cure_for(files: &Utf8Path, file: &str) -> Option<String> {
    let fetched = Fetched::at(files)?;
    let package = fetched.package_for(file)?;
    let release = layout::version(files)?;
    let maker = if fetched.is_debians { "debian" } else { "amd" };
    Some(format!(
        "it was fetched without {package}, which `gpubisect rocm install {release} --from {maker} --with {package}` adds"
    ))
}

/// The same for the first such file that the log of a failure says is missing.
pub fn cure_in_log(files: &Utf8Path, log: &str) -> Option<String> {
    Fetched::at(files)?;
    NOT_FOUND.captures_iter(log).find_map(|found| {
        let file = found.iter().skip(1).flatten().next()?;
        cure_for(files, file.as_str())
    })
}

/// Says how to get a library's kernels for an arch, if the install is a tarball that has only another family's.
pub fn cure_for_kernels(files: &Utf8Path, library: &str, arch: &str) -> Option<String> {
    let (stem, _) = Utf8Path::new(library).file_name()?.split_once(".so")?;
    library_in(stem)?;
    let offer = Receipt::of(files)?.offer;
    (offer.fit_for(arch) == 0).then(|| {
        format!(
            "it is {}; `gpubisect rocm install {} --arch {arch}` replaces that",
            offer.source(),
            offer.version
        )
    })
}
