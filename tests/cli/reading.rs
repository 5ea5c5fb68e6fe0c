//! Failures as people meet them: in pasted logs, behind harmless lines, and in anybody's wording.

use crate::common::*;

const RELEASES: &str = "6.0.2 6.1.2 6.2.4 6.3.3 6.4.1";

#[track_caller]
fn imported(log: &str, flags: &str, fields: &str) -> Vec<String> {
    let world = World::new();
    world.write("a.log", log);
    rows(
        &world.json(0, &format!("import a.log {flags}"))["results"],
        fields,
    )
}

#[track_caller]
fn console(log: &str, fields: &str) -> Vec<String> {
    imported(log, "--rocm 6.4 --arch gfx942", fields)
}

#[track_caller]
fn raw(log: &str, flags: &str) -> String {
    imported(
        log,
        &format!("--rocm 6.4 --arch gfx942 --test t {flags}"),
        "kind signature",
    )
    .join("; ")
}

/// A suite of one script, which has the release's minor number in `$minor`.
fn over_releases(script: &str) -> World {
    let mut world = World::new();
    world.installs(RELEASES);
    world.write(
        "t.sh",
        &format!("#!/bin/sh\nminor=$(echo $GPUBISECT_ROCM | cut -d. -f2)\n{script}\n"),
    );
    world.suite("tests: {t: {run: ./t.sh}}");
    world
}

#[test]
fn a_test_that_ci_cut_off_did_not_crash() {
    let log = "[ RUN      ] Fft.Huge\n##[error]The action 'Test' has timed out after 90 minutes.\n";
    assert_eq!(console(log, "test outcome"), ["Fft.Huge timeout"]);
}

#[test]
fn each_assertion_of_the_compiler_has_its_own_signature() {
    let crash = |what: &str| {
        let log = format!(
            "clang: /b/llvm/lib/IR/Use.cpp:88: void f(): Assertion `{what}' failed.\nPLEASE submit a bug report to x\nStack dump:\n"
        );
        raw(&log, "--outcome build-fail")
    };
    for what in ["isReg() && \"no register\"", "Depth < Limit"] {
        let told = crash(what);
        assert!(
            told.starts_with("compiler-crash") && told.contains(what),
            "{told}"
        );
    }
}

#[test]
fn ctests_closing_list_and_its_tail_name_their_failures() {
    let list = "The following tests FAILED:\n\t  2 - sweep (Timeout)\n\t 31 - Unit_Add - int (SEGFAULT)\n\t140 - mesh io (Failed)\n";
    assert_eq!(
        console(list, "test outcome"),
        ["Unit_Add - int crash", "mesh io fail", "sweep timeout"]
    );
    let tail =
        "3: [       OK ] Scan.Tiny (2 ms)\n3/3 Test #3: scans ........***Timeout 1500.10 sec\n";
    assert_eq!(console(tail, "test outcome"), ["scans timeout"]);
}

#[test]
fn the_kernels_log_tells_of_faults_and_hangs() {
    let prefix = "[ 7731.40] amdgpu 0000:c3:00.0: amdgpu:";
    assert!(
        raw(
            &format!("{prefix} [gfxhub] page fault (src_id:0 ring:40 vmid:8 pasid:32771)\n"),
            ""
        )
        .starts_with("gpu-fault")
    );
    assert!(
        raw(
            &format!("{prefix} ring gfx_0.0.0 timeout, signaled seq=5, emitted seq=7\n"),
            ""
        )
        .starts_with("hang")
    );
}

#[test]
fn generic_targets_and_features_are_read_and_matched() {
    let arch = |log| imported(log, "--test t --outcome pass --rocm 6.4", "arch");
    assert_eq!(
        arch("clang++ --offload-arch=gfx10-3-generic a.hip"),
        ["gfx10-3-generic"]
    );
    assert_eq!(
        arch("amdgcn-amd-amdhsa--gfx1200\namdgcn-amd-amdhsa--gfx12-generic"),
        ["gfx1200"]
    );
    for target in ["gfx12-generic", "gfx942:xnack+"] {
        let world = World::new();
        world.suite(&format!(
            "tests: {{t: {{run: 'true', disabled: ['{target}']}}}}"
        ));
        assert_eq!(world.run("check").exits(0).err, "");
        assert_eq!(
            rows(
                &world.json(1, &format!("run --arch {target}"))["results"],
                "outcome"
            ),
            ["disabled"]
        );
        world.run("run --arch gfx942").exits(0);
    }
}

#[test]
fn googletest_without_run_lines_keeps_the_failures_text() {
    let log = "[----------] 9 tests from _/axpy\nnear.hpp:17: Failure\nExpected: (residual) < (limit), actual: inf vs 0.5\n\n\
               [  FAILED  ] _/axpy.blas1/f64_10, where GetParam() = { N: 10 }\n";
    let told = console(log, "test outcome signature").remove(0);
    assert!(
        told.starts_with("_/axpy.blas1/f64_10 fail") && told.contains("residual"),
        "{told}"
    );
}

#[test]
fn a_line_that_passing_runs_print_too_explains_nothing() {
    let fault = "echo 'Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x2. Reason: Unknown.'; kill -ABRT $$";
    let logged = ":3:hip_module.cpp :88 : 5 us: hipModuleLoad: Returned hipErrorNoBinaryForGpu : ";
    let world = over_releases(&format!(
        "echo '{logged}'; [ $minor -lt 2 ] || {{ {fault}; }}"
    ));
    assert_eq!(
        rows(
            &world.json(0, "start --good 6.0 --bad 6.4 t")["findings"],
            "first_bad kind"
        ),
        ["6.2.4 gpu-fault"]
    );
    let world = over_releases(
        "[ $minor -lt 2 ] || echo the norm grew; echo 'error: no config file, using defaults'; [ $minor -lt 2 ]",
    );
    assert_eq!(
        rows(
            &world.json(0, "start --good 6.0 --bad 6.4 t")["findings"],
            "first_bad signature"
        ),
        ["6.2.4 the norm grew"]
    );
}

#[test]
fn a_failed_check_of_hip_is_signed_by_its_error() {
    let case = |at: u8, error: &str| {
        format!(
            "{at}/2 Test #{at}: Unit_{at} ....***Failed    0.3 sec\nalloc.cc:7: FAILED:\n  REQUIRE( false )\nwith message:\n  Error: {error}\n      Str: hipMalloc(&p, n)\n\n"
        )
    };
    let told = console(
        &(case(1, "invalid argument") + &case(2, "out of memory")),
        "test kind signature",
    );
    assert!(
        told[0].starts_with("Unit_1 hsa-error") && told[0].contains("invalid argument"),
        "{told:?}"
    );
    assert!(
        told[1].starts_with("Unit_2 hsa-error") && told[1].contains("out of memory"),
        "{told:?}"
    );
}

#[test]
fn an_abort_is_signed_by_the_error_before_it() {
    let lines = [
        (
            "ROCm error: CUBLAS_STATUS_NOT_SUPPORTED",
            "CUBLAS_STATUS_NOT_SUPPORTED",
        ),
        (
            "rocBLAS error: Could not load /x/TensileLibrary_lazy.dat",
            "TensileLibrary",
        ),
    ];
    for (line, wanted) in lines {
        let world = over_releases(&format!("echo '{line}'; echo '  in step 4'; kill -ABRT $$"));
        let told = rows(&world.run("run --json").json()["results"], "signature").remove(0);
        assert!(told.contains(wanted), "{told}");
    }
}

#[test]
fn kernels_that_a_release_lost_can_be_hunted() {
    let world =
        over_releases("[ $minor -lt 3 ] || { echo 'stencil: invalid device function'; exit 1; }");
    for flag in ["--match 'invalid device function'", ""] {
        let report = world.json(0, &format!("start --good 6.0 --bad 6.4 t {flag}"));
        assert_eq!(
            rows(&report["findings"], "verdict first_bad"),
            ["culprit 6.3.3"],
            "{flag}"
        );
    }
}

#[test]
fn a_nightly_is_never_filed_under_its_release() {
    let log = "ROCm 7.11.0, from therock-dist-linux-gfx110X-all-7.11.0a20251201.tar.gz";
    assert_eq!(
        imported(log, "--test t --outcome pass --arch gfx1100", "rocm"),
        ["7.11.0a20251201"]
    );
}

#[test]
fn a_pytest_case_that_prints_or_dies_keeps_its_result() {
    let log = "======= test session starts =======\nt.py::test_a warming up\nPASSED\nt.py::test_b \n---- live log call ----\nINFO one\nPASSED\n\
               t.py::test_c go\nMemory access fault by GPU node-1 (Agent handle: 0x1) on address 0x2. Reason: Unknown.\nFatal Python error: Aborted\n";
    assert_eq!(
        console(log, "test outcome kind"),
        [
            "t.py::test_a pass null",
            "t.py::test_b pass null",
            "t.py::test_c crash gpu-fault"
        ]
    );
}

#[test]
fn julias_test_items_are_read() {
    let log = "Error in testset \"sparse gemv\" on worker 7:\nError During Test at /p/test/s.jl:3\n  Got exception outside of a @test\n  BoundsError: no such row\n";
    let told = console(log, "test outcome signature").remove(0);
    assert!(
        told.starts_with("sparse gemv fail") && told.contains("BoundsError"),
        "{told}"
    );
}

#[test]
fn two_errors_of_hip_in_one_wording_are_two_steps() {
    let world = over_releases(
        "[ $minor = 0 ] && exit; [ $minor -lt 3 ] && why='out of memory' || why='invalid argument'
         echo \"RuntimeError: HIP error: $why\"; echo 'For more, set a variable.'; exit 1",
    );
    let report = world.json(0, "start --good 6.0 --bad 6.4 t");
    assert_eq!(
        rows(&report["findings"], "first_bad kind"),
        ["6.1.2 hsa-error"]
    );
    assert_eq!(finding(&report)["later_step"]["suspects"], json!(["6.3.3"]));
}

#[test]
fn a_pipe_and_a_compressed_log_import_like_a_file() {
    let world = World::new();
    world.write("a.xml", "<testsuite><testcase name='t'/></testsuite>");
    let said = world.sh(r#"gzip -k a.xml; "$GPUBISECT" import - --rocm 6 --arch none <a.xml; "$GPUBISECT" import a.xml.gz --rocm 6 --arch none"#);
    assert!(
        said.contains("added 1 result") && said.ends_with("1 there already"),
        "{said}"
    );
}

#[test]
fn a_report_leads_with_the_first_error_however_long_the_log() {
    let mut world = World::new();
    world.installs("6.3.3 6.4.3");
    let error = "echo 'hipcc -c src/a.hip -o a.o'; echo \"src/a.hip:7:3: error: no member named 'x'\"; echo 'b.h:2:1: note: declared here'";
    world.write(
        "build.sh",
        &format!(
            "#!/bin/sh\n[ $GPUBISECT_ROCM = 6.3.3 ] && exit\n{error}\nseq -f 'make: step %g' 200; exit 2"
        ),
    );
    world
        .run("start --good 6.3 --bad 6.4 --build ./build.sh -- true")
        .exits(0);
    let report = world
        .run("report")
        .exits(0)
        .stdout_has("src/a.hip:7:3: error: no member named 'x'\nb.h:2:1: note: declared here\n```");
    assert!(
        !report
            .stdout_has("hipcc -c src/a.hip")
            .out
            .contains("step 200")
    );
}

#[test]
fn what_a_file_counts_and_does_not_name_is_told() {
    let world = World::new();
    world.write(
        "a.log",
        "FAILED t.py::a - no\n=== 3 failed, 40 passed in 9.10s ===\n",
    );
    let run = world.run("import a.log --rocm 6.4 --arch none").exits(0);
    let run = run.stdout_has("it counts 42 tests that it does not name");
    assert!(
        run.err.contains("counts 3 failures and names only 1"),
        "{}",
        run.err
    );
}

#[test]
fn a_report_may_hold_any_bytes_or_be_utf_16() {
    let world = World::new();
    world.sh(r#"printf '<?xml version="1.0" encoding="ISO-8859-1"?><testsuite><testcase name="a"><failure>x \377</failure></testcase></testsuite>' >bytes.xml
        iconv -f latin1 -t utf-16 bytes.xml >wide.xml"#);
    let report = world.json(0, "import bytes.xml wide.xml --rocm 6.4 --arch none");
    assert_eq!(rows(&report["results"], "signature"), ["x ÿ", "x \u{fffd}"]);
}

#[test]
fn other_xml_or_json_in_a_log_is_only_its_text() {
    for start in [
        "settings:\n<?xml version='1.0'?>\n<machine/>",
        "{\"level\": \"info\"}",
    ] {
        let log = format!("{start}\n[ RUN      ] S.a\n[       OK ] S.a (1 ms)\n");
        assert_eq!(console(&log, "test outcome"), ["S.a pass"]);
    }
}

#[test]
fn a_report_that_names_every_test_must_mark_every_failure() {
    let world = World::new();
    world.write("a.xml", "<testsuite tests='2' failures='2'><testcase name='a'><failure/></testcase><testcase name='b'/></testsuite>");
    world
        .run("import a.xml --rocm 6.4 --arch none")
        .exits(2)
        .stderr_has("count failures");
}

#[test]
fn retries_patterns_and_fortran_keep_their_words() {
    let report = "<testsuite><testcase name='a'><flakyFailure message='once'/></testcase><testcase name='b' status='notrun'/></testsuite>";
    assert_eq!(
        console(report, "test outcome signature"),
        ["a fail once", "a pass null", "b skip null"]
    );
    let log = "1/1 Test #1: a ...***Failed  Required regular expression not found. Regex=[ok\n]  0.01 sec\n";
    assert!(console(log, "signature")[0].starts_with("Required regular expression not found"));
    let crash = "forrtl: severe (174): SIGSEGV, segmentation fault occurred\n";
    assert!(raw(crash, "").starts_with("signal forrtl: severe"));
}
