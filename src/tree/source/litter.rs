//! Files in a user's working tree that are no part of the source.

use std::fs::File;
use std::io::Read;
use std::sync::LazyLock;

use camino::Utf8Path;
use regex::Regex;

use crate::model::text::pattern;
use crate::os::files::name;

/// The first bytes of objects, programs, archives, offload bundles, bitcode and precompiled headers.
const COMPILED: [&[u8]; 8] = [
    b"\x7fELF",
    b"!<arch>",
    b"!<thin>",
    b"__CLANG_OFFLOAD_BUNDLE__",
    b"CCOB",
    b"BC\xc0\xde",
    b"CPCH",
    b"gpch",
];

/// What schedulers, crashes, editors and Python leave behind.
static LITTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:slurm-[\d_]+\.(?:out|err)|.+\.[oe]\d{4,}|nohup\.out|(?:gpu)?core\.\d+",
        r"|\..+\.sw[a-p]|.+~|\.?#.+|\.DS_Store|\.nfs[0-9a-f]+|.+\.cpython-[\w.-]+\.pyc)$",
    ))
});

pub fn is_build_product(file: &Utf8Path) -> bool {
    let mut start = Vec::new();
    let was_read = file.is_file()
        && File::open(file)
            .and_then(|file| file.take(32).read_to_end(&mut start))
            .is_ok();
    was_read && COMPILED.iter().any(|magic| start.starts_with(magic))
}

pub fn is_litter(file: &Utf8Path) -> bool {
    LITTER.is_match(name(file))
}
