use super::*;
use crate::model::{Ending, Kind, Outcome, SignatureRule};

fn run(ending: Ending, log: &str) -> String {
    show(Signatures::default().of_command(ending, log))
}

fn show((outcome, failure): Judged) -> String {
    failure.map_or(outcome.to_string(), |failure| {
        format!("{outcome} {}: {}", failure.kind, failure.signature)
    })
}

#[test]
fn runs_get_an_outcome_a_kind_and_a_signature() {
    let fault = "Memory access fault by GPU node-4 (Agent handle: 0x55d0) on address";
    let cases = [
        (0, "hipErrorIllegalAddress, as expected".to_string(), "pass"),
        (77, String::new(), "skip"),
        (127, "sh: 1: ./t: not found".into(), "error setup: sh: 1: t: not found"),
        (1, "a\nexpected -5+10i, got 3+8i\n\n".into(), "fail wrong-result: expected -5+10i, got 3+8i"),
        (1, "bad sum\nsrun: error: n1: task 0: Exited with exit code 1".into(), "fail wrong-result: bad sum"),
        (
            1,
            "OSError: libfoo.so.1: cannot open shared object file".into(),
            "error setup: libfoo.so.1: cannot open shared object file",
        ),
        (
            1,
            "Thread 2 received signal SIGFPE, Arithmetic exception.\n(gdb) bt".into(),
            "crash signal: SIGFPE",
        ),
        (1, "amdgpu: sq_intr: error, se 0".into(), "fail gpu-fault: the kernel logged an error of a wave"),
        (
            1,
            "the arch differs\nomptarget fatal error 1: failure of target construct".into(),
            "fail wrong-result: the arch differs",
        ),
        (1, "no __hip_fatbin_0123456789abcdef".into(), "fail wrong-result: no __hip_fatbin_<n>"),
        (139, "working".into(), "crash signal: SIGSEGV"),
        (134, format!("{fault} 0x7f00. Reason: Unknown."), "crash gpu-fault: Memory access fault: Unknown"),
        (
            1,
            format!("{fault} (nil). Reason: Unknown."),
            "fail gpu-fault: Memory access fault on a null address: Unknown",
        ),
        (
            134,
            format!("{fault} 0x1. Reason: DRAM ECC failure."),
            "error machine: GPU memory error: DRAM ECC failure",
        ),
        (
            134,
            "HW Exception by GPU node-2 (Agent handle: 0x1) reason :GPU Hang".into(),
            "crash hang: GPU hang",
        ),
        (
            1,
            "Unable to open /dev/kfd read-write: No such file".into(),
            "error machine: Unable to open kfd read-write: No such file",
        ),
        (1, "write: No space left on device".into(), "error machine: No space left on device"),
        (
            134,
            "Queue 0x7f aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: x".into(),
            "crash hsa-error: HSA_STATUS_ERROR_OUT_OF_RESOURCES",
        ),
        (
            1,
            "==91==ERROR: AddressSanitizer: heap-use-after-free on address 0x6".into(),
            "fail sanitizer: AddressSanitizer: heap-use-after-free",
        ),
        (
            134,
            "/s/k.hip:9: void k(): Device-side assertion `n > 0' failed.\nHSA_STATUS_ERROR_EXCEPTION".into(),
            "crash gpu-fault: device assertion in k.hip: n > 0",
        ),
        (
            134,
            "t: /s/t.c:3: main: Assertion `x == 1' failed.".into(),
            "crash signal: assertion in t.c: x == 1",
        ),
        (
            127,
            "t: error while loading shared libraries: libx.so.5: cannot open".into(),
            "error setup: error while loading shared libraries: libx.so.5: cannot open",
        ),
        (
            143,
            "*** STEP 1.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO PREEMPTION ***".into(),
            "error machine: job cancelled: PREEMPTION",
        ),
        (1, "\x1b[31mwrong\x1b[0m\r\n".into(), "fail wrong-result: wrong"),
    ];
    for (code, log, expected) in cases {
        assert_eq!(run(Ending::Exit(code), &log), expected);
    }
    assert_eq!(run(Ending::Timeout, "step 7"), "timeout hang: timed out");
}

#[test]
fn a_killed_build_is_an_error_and_a_broken_one_is_not() {
    let cases = [
        (
            1,
            "/b/t.hip:4:9: error: use of operator '*' is ambiguous\n1 error generated",
            "build-fail build-error: use of operator '*' is ambiguous",
        ),
        (
            1,
            "LLVM ERROR: Cannot select: t5\nPLEASE submit a bug report",
            "build-fail compiler-crash: LLVM ERROR: Cannot select: t5",
        ),
        (
            2,
            "c++: fatal error: Killed signal terminated program cc1plus",
            "error machine: the build was killed",
        ),
        (
            2,
            "No such script\ngmake[2]: *** [a] Error 2\n[ 43%] Linking b\n[ 43%] Built target b\ngmake: *** [all] Error 2",
            "build-fail build-error: No such script",
        ),
        (
            1,
            "CMake Error at a.cmake:1 (message):\n  The folder:\n\n   a\n\n  lacks HIP\n\nCall Stack:\n  b",
            "build-fail build-error: CMake: The folder: a lacks HIP",
        ),
        (
            1,
            "CMake Error: No lists\nSpecify --help for usage",
            "build-fail build-error: CMake: No lists",
        ),
        (137, "", "error machine: the build died of SIGKILL"),
        (
            1,
            "clang: error: invalid target ID 'gfx942'; format is",
            "error setup: invalid target ID 'gfx942'",
        ),
        (125, "", "skip"),
    ];
    for (code, log, expected) in cases {
        assert_eq!(
            show(Signatures::default().of_build(Ending::Exit(code), log)),
            expected
        );
    }
}

#[test]
fn two_occurrences_of_one_bug_share_a_signature() {
    let first = "2026-01-02T03:04:05Z /home/a/b/solve.cpp:41: pid 912 read 0x7f3a after 1.5 s, residual 0.0312";
    let second = "2026-02-03T11:12:13Z /scratch/c/solve.cpp:97: pid 7 read 0x55ee10 after 12 s, residual 1.7e-3";
    assert_eq!(normalise(first), normalise(second));
    assert_ne!(normalise("sum is wrong"), normalise("product is wrong"));
}

#[test]
fn a_suites_own_rule_comes_first() {
    let rule = SignatureRule {
        pattern: r"licence (\w+)".into(),
        kind: Kind::Setup,
        signature: Some("no licence: $1".into()),
    };
    let judged =
        Signatures::new(&[rule]).of_command(Ending::Exit(1), "licence expired\nHSA_STATUS_ERROR_X");
    assert_eq!(show(judged), "error setup: no licence: expired");
}

#[test]
fn mutated_logs_always_give_a_short_signature_on_one_line() {
    let log = "In file included from a.hip:1:\n/opt/b.h:3:9: error: no member named 'x'\n\
        HIP error: hipErrorInvalidValue (invalid argument) at 0x7f00\nRuntimeError: no\nCaught signal 11\n";
    let signatures = Signatures::default();
    for log in crate::model::fuzz::mutated(log) {
        assert!(signatures.faults_in(&log).len() <= log.lines().count());
        assert!(
            signatures
                .of_bare_log(&log)
                .is_none_or(|(_, failure)| failure.is_some()),
            "{log}"
        );
        for (_, failure) in [
            signatures.of_failure(Ending::Exit(1), &log),
            signatures.of_build(Ending::Exit(1), &log),
        ] {
            let signature = failure.unwrap().signature;
            assert!(
                signature.chars().count() <= 203 && !signature.contains('\n'),
                "{log}"
            );
            assert!(position_of(&signature, &log).is_none_or(|at| at < log.lines().count()));
        }
    }
}

#[test]
fn a_run_that_stops_for_lack_of_a_gpu_is_no_failure() {
    let lacking = "error machine: no GPU is detected";
    let rocblas = "rocBLAS error: Could not initialize Tensile host: No devices found";
    assert_eq!(run(Ending::Signal(6), rocblas), lacking);
    let cases = [
        ("error: no HIP devices found", lacking),
        ("RuntimeError: No HIP GPUs are available", lacking),
        ("No GPU was detected.", lacking),
        ("hipSetDevice: invalid device ordinal", lacking),
        (
            "no GPU found, so the CPU is used\nerror: bad sum",
            "fail wrong-result: error: bad sum",
        ),
    ];
    for (log, expected) in cases {
        let judged = Signatures::default().of_command(Ending::Exit(1), log);
        assert_eq!(show(without_gpu(judged, log)), expected, "{log}");
    }
}

/// The signature of a log as a build's, as a test's, and as a log of which nothing is said.
#[track_caller]
fn failure_everywhere(log: &str) -> String {
    let signatures = Signatures::default();
    let (_, in_build) = signatures.of_build(Ending::Exit(1), log);
    assert_eq!(
        signatures.of_failure(Ending::Exit(1), log).1,
        in_build,
        "{log}"
    );
    assert_eq!(
        signatures.of_bare_log(log),
        Some((Outcome::BuildFail, in_build.clone())),
        "{log}"
    );
    let failure = in_build.unwrap();
    format!("{}: {}", failure.kind, failure.signature)
}

#[test]
fn one_crash_has_one_signature_in_any_tool_and_any_log() {
    let dump = |entries: &str| {
        format!(
            "PLEASE submit a bug report to x\nStack dump:\n0.\tProgram arguments: /a/clang\n{entries} #0 0x55d0 f() (/a/clang+0x10)\n"
        )
    };
    let selection = "1.\tRunning pass 'CallGraph Pass Manager' on module '/tmp/a.o'.\n2.\tRunning pass 'AMDGPU DAG->DAG Pattern Instruction Selection' on function '@k'\n";
    let combining = "1.\tRunning pass \"function<eager-inv>(sroa,instcombine)\" on module \"a.hip\"\n2.\tRunning pass \"instcombine<max-iterations=1>\" on function \"k\"\n";
    let cases = [
        ("fatal error: error in backend: Cannot select: 0x55d0: f32 = fpow nnan 0x55e0, 0x55f0, a.hip:3:1\n".to_string() + &dump(selection), "LLVM ERROR: Cannot select: fpow"),
        ("LLVM ERROR: Cannot select: t17: f32 = fpow t3, t9\n".into(), "LLVM ERROR: Cannot select: fpow"),
        ("LLVM ERROR: unable to legalize instruction: %12:_(s64) = G_FPOW %3 (in function: k)".into(), "LLVM ERROR: unable to legalize instruction: G_FPOW"),
        ("*** Bad machine code: Using an undefined physical register ***\nLLVM ERROR: Found 2 machine code errors.".into(), "Bad machine code: Using an undefined physical register"),
        (dump(selection) + &dump(combining), "the compiler crashed in AMDGPU DAG->DAG Pattern Instruction Selection"),
        (dump(combining), "the compiler crashed in instcombine"),
("clang: error: clang frontend command failed due to signal (use -v)".into(), "the compiler crashed"),
        ("Stack dump:\n0.\tProgram arguments: llc a.ll\n".into(), "the compiler crashed"),
        ("clang++: error: unable to execute command: Segmentation fault (core dumped)".into(), "the compiler crashed"),
    ];
    for (log, signature) in cases {
        assert_eq!(
            failure_everywhere(&log),
            format!("compiler-crash: {signature}")
        );
    }
}

#[test]
fn a_compilers_error_is_one_inside_a_test_too() {
    let cases = [
        (
            "RuntimeError: /tmp/comgr-1/input/CompileSourceAb:9:3: error: unknown type name 'i'",
            "unknown type name 'i'",
        ),
        (
            "/s/a.hip:1:10: fatal error: 'b.h' file not found",
            "'b.h' file not found",
        ),
        (
            "ld.lld: error: undefined hidden symbol: f",
            "undefined hidden symbol: f",
        ),
        (
            "a.c:(.text+0x5): undefined reference to `f'",
            "undefined reference to `f'",
        ),
        (
            "error: local memory exceeds limit\n1 error generated when compiling for gfx942.",
            "local memory exceeds limit",
        ),
    ];
    for (log, signature) in cases {
        assert_eq!(failure_everywhere(log), format!("build-error: {signature}"));
    }
    let check =
        "t.cpp:4:11: error: CHECK: expected string not found in input\nb.cpp:1:1: error: as wanted";
    assert_eq!(
        run(Ending::Exit(1), check),
        "fail wrong-result: CHECK: expected string not found in input"
    );
    assert_eq!(run(Ending::Timeout, cases[1].0), "timeout hang: timed out");
}

#[test]
fn a_bare_log_fails_only_by_what_it_shows() {
    let bare = |log| Signatures::default().of_bare_log(log).map(show);
    assert_eq!(
        bare("max error: 0.01\n0 errors\nmake: Leaving directory"),
        None
    );
    let cases = [
        (
            "CUDA error: shared object initialization failed",
            "error setup: shared object initialization failed",
        ),
        (
            "step 1\nSegmentation fault (core dumped)",
            "crash signal: SIGSEGV",
        ),
        (
            "Traceback (most recent call last):\nKeyError: 'x'",
            "fail wrong-result: KeyError: 'x'",
        ),
        (
            "CMake Error: No lists\n-- Configuring incomplete, errors occurred!",
            "build-fail build-error: CMake: No lists",
        ),
        (
            "v.h:9: f(): Assertion 'n < size()' failed.",
            "fail wrong-result: assertion in v.h: n < size()",
        ),
        (
            "Memory access fault by GPU 1 (agent 0x5) at virtual address 0x7. Reasons: Host access only",
            "fail gpu-fault: Memory access fault: Host access only",
        ),
    ];
    for (log, expected) in cases {
        assert_eq!(bare(log).as_deref(), Some(expected));
    }
}
