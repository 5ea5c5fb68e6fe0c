use super::*;
use crate::model::{Ending, Kind, SignatureRule};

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
