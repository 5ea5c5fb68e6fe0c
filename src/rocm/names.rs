//! The names by which ROCm's files are known, also in a prefix that holds other software too.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;

/// ROCm's libraries besides HIP. They are spelled out, since `roc` also begins RocksDB's name.
pub(super) const LIBRARIES: &str = "(?i:(?:roc|hip)(?:blaslt|blas|fft|rand|solver|sparselt|sparse|prim|thrust|\
    cub|alution|wmma|tensor|fort|tracer|shmem)|rccl|miopen|migraphx)";

/// Matches the path, from its prefix, of one of ROCm's compilers, headers, bitcode files or libraries.
fn file_pattern() -> String {
    let compiler = r"bin/(?:hipcc(?:\.bin|\.pl)?|amdllvm|amd[cf]lang(?:\+\+)?)";
    let llvm = r"(?:lib/|lib64/rocm/)?llvm/(?:bin/(?:amdllvm|(?:amd)?[cf]lang(?:\+\+)?(?:-\d+)?)|(?:lib/clang/|lib/libomp|include/omp)REST)";
    let header = format!(r"include/(?:hip|hsa|amd_comgr|rocm-core|{LIBRARIES})[/.]REST");
    let bitcode = r"amdgcn/bitcode(?:/REST)?";
    let library = format!(
        r"lib(?:64|/[a-z0-9_-]+-gnu)?/lib(?:amdhip64|hip|hsa-runtime64|amd_comgr|roctx|{LIBRARIES})[a-z0-9_-]*\.(?:a|so(?:\.\d+)*)"
    );
    [compiler, llvm, &header, bitcode, &library]
        .join("|")
        .replace("REST", "[A-Za-z0-9_.+/-]*")
}

/// Matches the end of the path of such a file, wherever a text has one. That end is its first group.
pub static END_OF_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(/(?:{}))(?:[^A-Za-z0-9_+/-]|$)", file_pattern())));

static LIBRARY: LazyLock<Regex> = LazyLock::new(|| pattern(LIBRARIES));

/// The library that a path or a name is about, as `--with` spells it.
pub(super) fn library_in(text: &str) -> Option<String> {
    Some(LIBRARY.find(text)?.as_str().to_lowercase())
}
