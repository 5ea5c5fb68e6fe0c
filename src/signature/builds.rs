//! The built-in rules for compilers, linkers and build tools. Within a table, the first rule that matches a
//! log wins.

use super::table::Row;
use crate::model::Kind::*;

/// Trouble that a test may meet through a fault of its own, and a build does not.
pub const TROUBLE: &[Row] = &[
    (
        Machine,
        r"Input/output error|Too many open files|Resource temporarily unavailable|Text file busy|Read-only file system|Device or resource busy",
        "$0",
    ),
    (
        Machine,
        r"(?i)Connection (?:timed out|refused|reset by peer)|Name or service not known|Failed to connect to|SSL connect error|Timeout was reached|remote end hung up|returned error: (?:429|5\d\d)",
        "$0",
    ),
    (
        Machine,
        r"(?m)^Killed$|\*\*\* \[[^\n]*\] (?:Killed|Terminated|Error 137)|\d+ Killed  ",
        "the build was killed",
    ),
    (
        Machine,
        r"virtual memory exhausted|out of memory allocating|Cannot allocate memory",
        "the build ran out of memory",
    ),
];

/// A compiler that could not finish, in a build or inside a test. One crash has one signature, whether
/// clang, lld or llc met it.
pub const CRASHES: &[Row] = &[
    (
        Machine,
        r"Killed signal terminated|unable to execute command: (?:Killed|Terminated)",
        "the build was killed",
    ),
    (
        Machine,
        r"LLVM ERROR: out of memory",
        "the build ran out of memory",
    ),
    (
        Setup,
        r"invalid target ID '[^']*'|unsupported (?:HIP|CUDA) gpu architecture: \S+|Unsupported gpu architecture \S+",
        "$0",
    ),
    (
        CompilerCrash,
        r"(?s)([\w.+-]+):\d+: [^\n]*Assertion [`']([^\n]*)' failed.*(?:PLEASE submit|Stack dump)",
        "the compiler's assertion in $1: $2",
    ),
    (
        CompilerCrash,
        r"([^\n]*)\nUNREACHABLE executed at \S*?([\w.+-]+):\d+",
        "the compiler reached the unreachable in $2: $1",
    ),
    (
        CompilerCrash,
        r"unhandled SGPR spill to memory|ran out of registers during register allocation",
        "$0",
    ),
    (
        CompilerCrash,
        r"(?i)cannot scavenge register without an emergency spill slot",
        "$0",
    ),
    (
        CompilerCrash,
        r"\*\*\* (Bad machine code: [^\n]*?) \*\*\*",
        "$1",
    ),
    // The numbers of an instruction and of its operands change with the code around it.
    (
        CompilerCrash,
        r"(?:LLVM ERROR|error in backend): ([Cc]annot select|unable to \w+ instruction): (?:0x\w+|t\d+|%\d+):[^=\n]*= (?:(?:nuw|nsw|exact|nnan|ninf|nsz|arcp|contract|afn|reassoc|nofpexcept|disjoint) )*([\w:]+)",
        "LLVM ERROR: $1: $2",
    ),
    (
        CompilerCrash,
        r"(?:LLVM ERROR|error in backend): ([^\n]*)",
        "LLVM ERROR: $1",
    ),
    (
        CompilerCrash,
        r"(?:Illegal instruction detected|internal compiler error): [^\n]*",
        "$0",
    ),
    // A stack dump lists the passes that were running, the innermost last. Their options are left out.
    (
        CompilerCrash,
        r#"(?:\d\.\s+Running pass ['"]?([^'"<(\n]*?)(?:['"<(]| on )[^\n]*\n?[^\n\d]*)+"#,
        "the compiler crashed in $1",
    ),
    (
        CompilerCrash,
        r"PLEASE submit a bug report|Stack dump:\n[^\n]*0\.\s|unable to execute command: (?:Segmentation fault|Aborted|Bus error|Illegal instruction)|command failed (?:due to signal|with exit code 13[2469])",
        "the compiler crashed",
    ),
];

/// The errors that can only be a compiler's or a linker's, even among the output of a test.
pub const SURE_ERRORS: &[Row] = &[
    // FileCheck words a failed check as a compiler would an error.
    (
        WrongResult,
        r"error: ([A-Z][\w-]*: (?:[^\n]*in input|is (?:not )?on the [^\n]*))",
        "$1",
    ),
    (
        BuildError,
        r"(undefined reference to [^\n]*)|error: (undefined (?:hidden |protected )?symbol: [^\n]*)",
        "$1$2",
    ),
    (
        BuildError,
        r"(?:\.(?:c|cc|cpp|cxx|cu|cuh|cl|hip|h|hh|hpp|inc|inl|ll|[fF]90)|CompileSource\w*):\d+:\d+: (?:fatal )?error: ([^\n]+)",
        "$1",
    ),
    (
        BuildError,
        r"\b(?:clang(?:\+\+)?|lld|llc)(?:-\d+)?: error: ([^\n]+)",
        "$1",
    ),
    (
        BuildError,
        r"(?s)\berror: ([^\n]+)\n.*\b\d+ errors? generated",
        "$1",
    ),
    (
        BuildError,
        r"Code object build failed[^\n]*|HIPRTC_ERROR_COMPILATION",
        "$0",
    ),
];

/// The errors in a log that is known to be a build's.
pub const ERRORS: &[Row] = &[
    (
        BuildError,
        r"undefined (?:reference to|(?:hidden |protected )?symbol:) [^\n]*",
        "$0",
    ),
    (
        BuildError,
        r"\b(?:fatal )?error(?: #[\w-]+)?: ([^\n]+)",
        "$1",
    ),
    (
        BuildError,
        r"CMake Error[^\n]*:\n((?:\n? +[^\n]+\n?){1,3})",
        "CMake: $1",
    ),
    (BuildError, r"CMake Error: ([^\n]+)", "CMake: $1"),
    (BuildError, r"\*\*\* (No rule to make target[^\n]*)", "$1"),
];

/// How a build tool says that it gave up. make says the same of a test, unless the target is an object.
pub const GAVE_UP: &str = r"ninja: build stopped|Configuring incomplete, errors occurred|\*\*\* (?:\[[^\n]*\.o\] |No rule to make)";
