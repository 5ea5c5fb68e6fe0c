//! The built-in rules for the surroundings and for running programs. Within a table, the first rule that
//! matches a log wins.

use crate::model::Kind::{self, *};

/// A kind, a pattern, and the signature, in which `$1` stands for a group.
pub type Row = (Kind, &'static str, &'static str);

/// Rules for builds and runs alike.
pub const SURROUNDINGS: &[Row] = &[
    (
        Machine,
        r"Reason: ([DS]RAM ECC failure)|by GPU.*reason ?: ?(ECC)",
        "GPU memory error: $1$2",
    ),
    (
        Machine,
        r"Unable to open /dev/kfd[^\n]*|ROCk module is NOT loaded",
        "$0",
    ),
    (
        Machine,
        r"No space left on device|Disk quota exceeded",
        "$0",
    ),
    (
        Machine,
        r"Stale (?:NFS )?file handle|Transport endpoint is not connected|Structure needs cleaning",
        "$0",
    ),
    (
        Machine,
        r"Too many open files in system|Cannot send after transport endpoint shutdown|Remote I/O error",
        "$0",
    ),
    (
        Machine,
        r"(?i)(?:fork|posix_spawn\w*|pthread_create)[^\n]{0,40}: Resource temporarily unavailable|can(?:not|'t) fork",
        "no more processes could be started",
    ),
    (
        Machine,
        r"(?i)Could(?: not|n't) resolve (?:host|proxy)|Temporary failure (?:in name resolution|resolving)|Network is unreachable|No route to host",
        "$0",
    ),
    (
        Machine,
        r"Unimplemented instruction: (\w+)",
        "the emulator lacks the instruction $1",
    ),
    (
        Setup,
        r"(?m)^rocjitsu: (?:failed|could not|config file|execvp)[^\n]*",
        "$0",
    ),
    (
        Machine,
        r"CANCELLED AT \S+ DUE TO (NODE FAILURE|PREEMPTION|JOB REQUEUE|TIME LIMIT)",
        "job cancelled: $1",
    ),
    (
        Machine,
        r"srun: error: (Node failure|Unable to (?:allocate resources|create step))",
        "srun: $1",
    ),
    (
        Machine,
        r"oom[-_]kill event",
        "the scheduler ended it for lack of memory",
    ),
    (Setup, r"error while loading shared libraries: [^\n]*", "$0"),
    (Setup, r"version `[A-Za-z_0-9.]+' not found", "$0"),
    (
        Setup,
        r"(?:(?:Import|OS|Load|Init|Runtime|UnsatisfiedLink)Error|could not load library)(?:[^\n]*\n)??[^\n]*?([\w.+-]+: cannot open shared object file)",
        "$1",
    ),
    (
        Setup,
        r"(?:symbol lookup error|ImportError|OSError): \S*?(lib(?:amdhip64|hsa-runtime64|amd_comgr)\S* undefined symbol: \w+)",
        "$1",
    ),
    (
        Setup,
        r"(?m)^bwrap: [^\n]*|^FATAL: +(?:container creation|While )[^\n]*|^docker: [^\n]*",
        "$0",
    ),
    (
        Setup,
        r"cannot find ROCm device library[^;\n]*|undefined symbol: __oclc_ABI_version",
        "$0",
    ),
    (
        Setup,
        r"Invalid value \(Producer: 'LLVM",
        "bitcode from a newer LLVM than its reader",
    ),
];

/// What the runtime, the driver or a sanitizer says of a program that runs.
pub const FAULTS: &[Row] = &[
    (
        Machine,
        r"no (?:ROCm|CUDA)-capable device is detected|hipErrorNoDevice\b",
        NO_GPU,
    ),
    (
        Machine,
        r"Could not initialize Tensile host: No devices found",
        NO_GPU,
    ),
    (Machine, r"uncorrectable ECC error", "GPU memory error: ECC"),
    (
        Setup,
        r"hipErrorNoBinaryForGpu|hipErrorSharedObjectInitFailed|shared object initialization failed|invalid device function|invalid kernel file",
        "$0",
    ),
    (
        Setup,
        r"device kernel image is invalid|no kernel image is available|HSA_STATUS_ERROR_INVALID_(?:CODE_OBJECT|ISA)\b",
        "$0",
    ),
    (
        Sanitizer,
        r"ERROR: (\w+Sanitizer): ([a-zA-Z][\w-]*(?: memory leaks)?)",
        "$1: $2",
    ),
    (
        Sanitizer,
        r"WARNING: ((?:Thread|Memory)Sanitizer): ([a-z -]*[a-z])",
        "$1: $2",
    ),
    (
        Sanitizer,
        r"\d: runtime error: ([^\n]*)",
        "UndefinedBehaviorSanitizer: $1",
    ),
    (
        GpuFault,
        r"([\w.+-]+):\d+: [^\n]*(?:Device-side assertion|thread: \[[\d,]+\] Assertion) [`']([^\n]*)['`] failed",
        "device assertion in $1: $2",
    ),
    (
        GpuFault,
        r"Memory access fault by GPU[^\n]* address \(nil\)[^\n]*Reasons?: ([^.\n]*)",
        "Memory access fault on a null address: $1",
    ),
    (
        GpuFault,
        r"Memory access fault by GPU[^\n]*Reasons?: ([^.\n]*)",
        "Memory access fault: $1",
    ),
    (
        GpuFault,
        r"Memory access fault by GPU",
        "Memory access fault",
    ),
    (
        GpuFault,
        r"Memory Fault Error \[[^\n]*kernel: ([^\n]*)\]",
        "Memory fault in $1",
    ),
    (
        GpuFault,
        r"HSA_STATUS_ERROR_(?:MEMORY_APERTURE_VIOLATION|MEMORY_FAULT|ILLEGAL_INSTRUCTION|EXCEPTION)",
        "$0",
    ),
    (
        GpuFault,
        r"Memory critical error by agent[^\n]*Reason: ([^.\n]*)",
        "Memory critical error: $1",
    ),
    (
        GpuFault,
        r"hipErrorIllegalAddress|an illegal memory access was encountered",
        "an illegal memory access was encountered",
    ),
    (
        GpuFault,
        r"unspecified launch failure|device-side assert triggered|no-retry page fault",
        "$0",
    ),
    (
        GpuFault,
        r"amdgpu[^\n]*\[(?:gfx|mm)hub\d*\] ((?:retry )?page fault)",
        "the kernel logged a $1",
    ),
    (
        GpuFault,
        r"amdgpu[^\n]*sq_intr: error",
        "the kernel logged an error of a wave",
    ),
    (
        GpuFault,
        r"(?:GC)?VM_L2_PROTECTION_FAULT_STATUS",
        "the kernel logged a page fault",
    ),
    (
        Hang,
        r"amdgpu[^\n]* ring ([a-z]+)\S* timeout",
        "the kernel logged a timeout of ring $1",
    ),
    (
        Hang,
        r"HW Exception by GPU[^\n]*reason ?: ?GPU Hang",
        "GPU hang",
    ),
    (
        Hang,
        r"qcm fence wait loop timeout expired|MES failed to respond|GPU reset begin!",
        "$0",
    ),
    (HsaError, r"HSA_STATUS_ERROR_[A-Z_]+", "$0"),
    (
        HsaError,
        r"hsa_status_t\(0x0*1003\)",
        "HSA_STATUS_ERROR_INVALID_ALLOCATION",
    ),
    (
        HsaError,
        r"hsa_status_t\(0x0*1008\)",
        "HSA_STATUS_ERROR_OUT_OF_RESOURCES",
    ),
    (
        HsaError,
        r"hsa_status_t\(0x0*([0-9a-f]+)\)",
        "HSA status x$1",
    ),
];

/// A test's own complaints. They only give the words: a signal or a timeout still decides the kind.
pub const COMPLAINTS: &[Row] = &[
    (
        WrongResult,
        r"([\w.+-]+):\d+: [^\n]*Assertion [`']([^\n]*)' failed",
        "assertion in $1: $2",
    ),
    (
        WrongResult,
        r"terminate called after throwing[^\n]*\n +what\(\): +([^\n]*)",
        "uncaught exception: $1",
    ),
    (
        WrongResult,
        r"FAILED:\n +(?:REQUIRE|CHECK)\( false \)\nwith messages?:\n +([^\n]*)",
        "$1",
    ),
    (WrongResult, r"FAILED:\n +((?:REQUIRE|CHECK)[^\n]*)", "$1"),
    (
        WrongResult,
        r"FAILED:\n(?:[^\n]*\n){0,2}?(?:explicitly|due to [a-z ]*)(?: with messages?)?:\n +([^\n]*)",
        "$1",
    ),
    (
        WrongResult,
        r"(?m)^ *FAILED:\n(?: *\{Unknown expression[^\n]*\n)? *([^\n]+)",
        "$1",
    ),
    (
        WrongResult,
        r"Expected equality of these values:\n +([^\n]*)\n(?: +Which is: [^\n]*\n)? +([^\n]*)",
        "expected $1 == $2",
    ),
    (WrongResult, r":\d+: Failure\n([^\n]+)", "$1"),
    (
        WrongResult,
        r"Test Failed at[^\n]*\n +Expression: ([^\n]*)",
        "Test Failed: $1",
    ),
    (
        WrongResult,
        r"Error During Test at[^\n]*\n(?: +(?:Got exception|Test threw|Expression)[^\n]*\n)+ +([^\n]*)",
        "$1",
    ),
    (WrongResult, r"(?m)^E   +([^\n]+)", "$1"),
    (
        WrongResult,
        r"MIOpen Error: \S+:\d+: ([^\n]*)",
        "MIOpen: $1",
    ),
];

/// Where there is no GPU, ROCm 5 complains of the first device's number instead.
pub const NO_DEVICE_ZERO: &str = r"hipErrorInvalidDevice\b|invalid device ordinal";
/// How a program or a library says in its own words that it has no GPU.
pub const NO_DEVICE_IN_OWN_WORDS: &str =
    r"(?i)\bno (?:[\w-]+ ){0,3}(?:devices?|gpus?) (?:\w+ )?(?:found|detected|available|present)\b";
pub const NO_GPU: &str = "no GPU is detected";

/// The signatures of the setup that say what an install lacks.
pub const OF_A_RELEASE: &str = concat!(
    r"NoBinaryForGpu|SharedObjectInitFailed|shared object init|invalid device function|invalid kernel file|kernel image",
    r"|INVALID_CODE_OBJECT|INVALID_ISA|cannot open shared object|error while loading shared",
);

/// What varies between occurrences of one failure, and what stands in for it.
pub const MASKS: &[(&str, &str)] = &[
    (
        r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::[\d.]+)?Z?|\b\d\d?:\d\d:\d\d(?:\.\d+)?\b",
        "<time>",
    ),
    (r"\b0x[0-9a-fA-F]+\b", "<addr>"),
    (r"\.intern\.[0-9a-f]+", ""),
    (r"(?:/tmp|/var/tmp)/[\w.+-]+(?:\s|$)", "<tmp> "),
    (r#"(^|[\s'"`(=\[])(?:\.{0,2}/)(?:[^\s/:'"]+/)*"#, "$1"),
    (r"(\.[a-zA-Z+]+) ?(?::\d+)+|(\.[a-zA-Z+]+)\(\d+\)", "$1$2"),
    (
        r"(?i)\b(pid|tid|line|node|job|rank|task|thread|seed|iteration|attempt|run|commit|index)([ :=#-]+)\d+",
        "$1$2<n>",
    ),
    (r"\b\d+(?:\.\d+)? ?(s|ms|us|ns|sec|seconds)\b", "<n>$1"),
    (r"\b\d+(?:\.\d+)+(?:[eE][+-]?\d+)?|\b\d{3,}\b", "<n>"),
    (r"\b[0-9a-f]{7,}\b", "<n>"),
    (r"_[0-9a-f]{16,}\b", "_<n>"),
    (r"\s+", " "),
];
