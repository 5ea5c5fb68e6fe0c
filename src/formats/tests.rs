use itertools::Itertools;
use strum::VariantArray;

use super::record::{FAILED, LARGEST_ELEMENT, TIMED_OUT};
use super::*;
use crate::model::{Ending, Framework, Said, fuzz};

fn records(bytes: &[u8]) -> Result<Vec<Record>, String> {
    let mut all = Vec::new();
    read(bytes, &mut |record| {
        all.push(record);
        Ok(())
    })?;
    Ok(all)
}

#[track_caller]
fn summary(text: &[u8]) -> String {
    let word = |said| match said {
        FAILED => "fail".into(),
        TIMED_OUT => "timeout".into(),
        Said::Failed(_) => "crash".into(),
        other => format!("{other:?}").to_lowercase(),
    };
    records(text)
        .unwrap()
        .iter()
        .map(|record| format!("{}={}", record.test, word(record.said)))
        .collect::<Vec<_>>()
        .join("; ")
}

const CONSOLES: [(&str, &str); 9] = [
    (
        "1/2 Test #1: a ...***Failed  Required regular expression not found. Regex=[no timeout]  0.01 sec\n<?xml version='1.0'?>\n<testsuite/>\n\
         2/2 Test #2: b ...   Passed 0.01 sec\n50% tests passed, 1 tests failed out of 2\nThe following tests FAILED:\n\t 1 - a (Failed)\n\
         t.py::c PASSED\n== 1 passed in 0.1s ==\n[ RUN      ] S.d\n[       OK ] S.d (1 ms)\n",
        "a=fail; b=pass; t.py::c=pass; S.d=pass",
    ),
    (
        "t.py::a RERUN [0.1s]\nt.py::a PASSED [0.1s] [ 50%]\nt.py::b PASSED\n== short test summary info ==\nSUBFAILED(i=1) t.py::b - no\n\
         FAILED [0.7120s] t.py::c - no\n",
        "t.py::a=fail; t.py::a=pass; t.py::b=fail; t.py::c=fail",
    ),
    (
        "FAILED t.py::a - Failed: Timeout >1.0s\n1 failed in 1.1s\n",
        "t.py::a=timeout",
    ),
    (
        "    Start 1: a b\n1/7 Test #1: a b ......   Passed    0.01 sec\n2/7 Test #2: flaky ....***Failed    0.00 sec\n[ RUN      ] Inner.Case\n    \
         Test #2: flaky ....   Passed    0.00 sec\n3/7 Test #3: gone .....***Not Run   0.00 sec\n4/7 Test #4: off ......***Not Run (Disabled)   0.00 sec\n\
         5/7 Test #5: slow .....***Timeout   1.00 sec\n6/7 Test #6: abort ....Subprocess aborted***Exception:   0.00 sec\n    Start 7: mixed\n\
         7: HIP_SKIP_THIS_TEST\n7: t.cpp:3: FAILED:\n7/7 Test #7: mixed ....***Skipped   0.00 sec\n",
        "a b=pass; flaky=fail; flaky=pass; gone=error; off=disabled; slow=timeout; abort=crash; mixed=fail",
    ),
    (
        "[ RUN      ] S.ok\nno newline[       OK ] S.ok (1 ms)\n[ RUN      ] P/S.bad/0\n[  FAILED  ] P/S.bad/0, where GetParam() = 1 (0 ms)\n\
         [  FAILED  ] 1 test, listed below:\n[  FAILED  ] P/S.bad/0, where GetParam() = 1\n[ RUN      ] S.dies\n",
        "S.ok=pass; P/S.bad/0=fail; S.dies=crash",
    ),
    (
        "TIMEOUT: S :: a.cpp (1 of 5)\n******************** TEST 'S :: a.cpp' FAILED ********************\n********************\n\
         FAIL: S :: b.cpp (2 of 5)\nExit Code: 1\n# | PASSED\nFLAKYPASS: S :: c.cpp (3 of 5, 2 of 3 attempts)\nXFAIL: S :: d.cpp (4 of 5)\nUNRESOLVED: S :: e.cpp (5 of 5)\n",
        "S :: a.cpp=timeout; S :: b.cpp=fail; S :: c.cpp=fail; S :: c.cpp=pass; S :: d.cpp=skip; S :: e.cpp=error",
    ),
    (
        "===== test session starts =====\nt.py::ok[a b::c] PASSED  [ 20%]\nt.py::x XFAIL (why)\nt.py::torn PASSED\nt.py::torn ERROR\nt.py::TestK::bad FAILED\n\
         ____ TestK.bad ____\nE   assert 1 == 2\n=== short test summary info ===\nPASSED t.py::ok[a b::c]\nFAILED t.py::TestK::bad - assert 1 == 2\n",
        "t.py::ok[a b::c]=pass; t.py::x=skip; t.py::torn=fail; t.py::TestK::bad=fail",
    ),
    (
        "t.py::ok PASSED\nt.py::dies Fatal Python error: Aborted\n",
        "t.py::ok=pass; t.py::dies=crash",
    ),
    (
        "Test Summary: | Pass  Error  Broken  Total      Time\n\
         all           |  475      2       9    486  14m55.1s\n  \
         é | π       |  473              9    482\n  \
         one         |           1              1\n    \
         same      |           1              1      0.0s\n  \
         two         |    2      1              3\n    \
         same      |    2                     2\n  \
         empty       |                          0\nprose\nlate: Test Failed at /t.jl:1\n  Expression: x\n",
        "é | π=pass; one/same=fail; two=fail; two/same=pass; empty=skip; late=fail",
    ),
];

const FILES: [(&str, &str); 13] = [
    (
        r#"<testsuites><testsuite name="a.jl" timestamp="1" tests="9" skipped="2" errors="1"><testcase name="some" tests="7" skipped="1"/><testcase name="none" tests="1" skipped="1"/>
        <testcase name="slow" tests="1" errors="1"><error>Timed out after 60s running test item "slow" (run=1)</error></testcase></testsuite>
        <testsuite name="fft" errors="0"><testcase classname="fft" name="x"><skip/></testcase></testsuite></testsuites>"#,
        "some=pass; none=skip; slow=timeout; fft.x=skip",
    ),
    (
        r#"<testsuite name="org.a" tests="1" errors="1"><error message="no setup"/><testcase classname="org.a.B" name="c"/></testsuite>"#,
        "(org.a)=fail; org.a.B.c=pass",
    ),
    (
        r#"<testsuite name="mine"><testcase classname="Tests.norm.checks" file="Tests/norm.py" line="1" name="a"/></testsuite>
        <testsuite name="b" errors="0"><testcase classname="Norm" file="b.py" line="1" name="c"/></testsuite>"#,
        "Tests/norm.py::checks::a=pass; Norm.c=pass",
    ),
    (
        r#"<Site><Testing><Test Status="failed"><Name>a</Name><Measurement><Value>
[ RUN      ] S.inner
[       OK ] S.inner (1 ms)</Value></Measurement></Test></Testing></Site>"#,
        "a=fail",
    ),
    (
        "Device: gfx942\n{\n\"context\": {}, \"benchmarks\": [{\"name\": \"NaN\", \"real_time\": 1, \"x\": -Infinity}, {\"name\": \"b\", \"skipped\": true}]}",
        "NaN=pass; b=skip",
    ),
    (
        r#"{"context": {}, "benchmarks": [{"run_name": "a", "aggregate_name": "mean", "real_time": 1}, {"run_name": "a", "aggregate_name": "median", "real_time": 1}]}"#,
        "a=pass",
    ),
    (
        r#"<testsuite name="x"><testcase name="gone" classname="gone" status="notrun"><skipped message="Unable to find executable"/></testcase>
        <testcase name="off" classname="off" status="disabled"/><testcase name="s" classname="s" status="notrun"><skipped message="SKIP_RETURN_CODE=4"/></testcase></testsuite>"#,
        "gone=error; off=disabled; s=skip",
    ),
    (
        r#"<testsuite name="S"><testcase name="DISABLED_a" status="notrun" result="suppressed" classname="S"/><testcase name="b" status="run" classname="S"/></testsuite>"#,
        "S.DISABLED_a=disabled; S.b=pass",
    ),
    (
        r#"<testsuite name="exe" hostname="tbd" tests="9"><testcase classname="exe.global" name="T/one"/><testcase classname="exe.global" name="T/two"><failure/></testcase>
        <testcase classname="exe.global" name="T/three"><skipped/></testcase><testcase classname="exe.global" name="U &lt;int&gt;"/></testsuite>"#,
        "T=fail; U <int>=pass",
    ),
    (
        r#"<testsuite name="pytest"><testcase classname="tests.test_a.TestK" name="t[a b]"><error/></testcase><testcase classname="test_b" name="x"><skipped type="pytest.xfail"/></testcase></testsuite>"#,
        "tests/test_a.py::TestK::t[a b]=fail; test_b.py::x=skip",
    ),
    (
        r#"<testsuite name="SYCL"><testcase classname="SYCL.Sub" name="p.t"/><testcase classname="SYCL.SYCL" name="q.t"/></testsuite>"#,
        "SYCL :: Sub/p.t=pass; SYCL :: q.t=pass",
    ),
    (
        r#"<Catch2TestRun><TestCase name="a"><OverallResult success="true" skips="1"/></TestCase><TestCase name="b"><FatalErrorCondition>SIGABRT</FatalErrorCondition>
        <OverallResult success="false"/></TestCase><TestCase name="c"><OverallResult success="true"><StdOut>HIP_SKIP_THIS_TEST</StdOut></OverallResult></TestCase></Catch2TestRun>"#,
        "a=skip; b=crash; c=skip",
    ),
    (
        r#"{"__version__": [1], "tests": [{"code": "XPASS", "name": "S :: a"}, {"code": "UNSUPPORTED", "name": "S :: b"}]}"#,
        "S :: a=fail; S :: b=skip",
    ),
];

#[test]
fn each_formats_traps_are_read_correctly() {
    for (text, expected) in CONSOLES.into_iter().chain(FILES) {
        assert_eq!(summary(text.as_bytes()), expected);
        assert_eq!(
            summary(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()),
            expected
        );
    }
}

#[test]
fn what_ci_adds_to_a_console_does_no_harm() {
    let prefixes = [
        "2026-01-02T03:04:05.678Z ",
        "[2026-01-02T03:04:05Z] ",
        "12.5\t",
        "\x1b_bk;t=17\x07",
        "\x1b[1m",
        "job\tstep\t2026-01-02T03:04:05.1Z ",
        "50%\r",
    ];
    for ((text, expected), prefix) in CONSOLES
        .into_iter()
        .flat_map(|case| prefixes.map(|prefix| (case, prefix)))
    {
        let lines: String = text
            .lines()
            .map(|line| format!("{prefix}{line}\n"))
            .collect();
        assert_eq!(
            summary(&[b"It fails for me \xff:\n\n", lines.as_bytes()].concat()),
            expected,
            "{prefix:?}"
        );
        assert_eq!(summary(text.replace(' ', "\u{a0}").as_bytes()), expected);
    }
}

#[test]
fn a_log_states_its_release_and_arch_only_if_it_agrees_with_itself() {
    let facts = |text: &str| {
        let mut facts = Facts::default();
        let notice = |line: &str| {
            facts.notice(line);
            Ok(())
        };
        each_line(text.as_bytes(), notice).unwrap();
        (facts.version().ok().map(String::from), facts.arch().ok())
    };
    assert_eq!(
        facts("Rocm 6.1\n/opt/rocm-6.1.1/lib rocBLAS 4.1.0\ngfx10[31](https://x/31):xnack-"),
        (Some("6.1.1".into()), Some("gfx1031".into()))
    );
    assert_eq!(
        facts("Driver: HIP 60342.13 [gfxhub0]"),
        (Some("6.3".into()), None)
    );
    for (line, version) in [
        ("torch 2.9.1+rocm7.12.0a20260203", "7.12.0a20260203"),
        ("ROCm version : 6.3.3.0-74", "6.3.3"),
    ] {
        assert_eq!(facts(line).0.as_deref(), Some(version));
    }
    assert_eq!(facts("rocm/5.3.0 rocm/5.7.0 gfx90a gfx942"), (None, None));
}

#[test]
fn bombs_and_broken_files_are_refused_by_cause() {
    let deep = format!("<testsuite>{}", "<a>".repeat(10_000));
    let cases = [
        (
            "<?xml version='1.0'?><!DOCTYPE t [<!ENTITY a 'b'>]><testsuite/>",
            "entities",
        ),
        (&deep, "deep"),
        ("<testsuite><testcase>", "cut short"),
        (
            "<?xml version='1.0'?><assemblies>\n[ RUN      ] S.a\n</assemblies>",
            "<assemblies>",
        ),
        ("{\"nodes\": \"[ RUN      ] S.a\"}", "it is JSON"),
        (
            "<testsuite tests='1' failures='1'><testcase name='a'><broke/></testcase></testsuite>",
            "count failures",
        ),
        (
            "<testsuite tests='1' skipped='1'><testcase name='a'><left/></testcase></testsuite>",
            "count 1 skipped",
        ),
    ];
    for (text, cause) in cases {
        assert!(records(text.as_bytes()).unwrap_err().contains(cause));
    }
}

#[test]
fn a_test_too_large_to_hold_is_refused() {
    for (start, end) in [
        (r#"{"tests": [{"output": ""#, r#""}]}"#),
        ("<testsuite><testcase>", "</testcase>"),
    ] {
        let text = [
            start,
            &"x".repeat(LARGEST_ELEMENT as usize + (1 << 20)),
            end,
        ]
        .concat();
        let input = std::io::BufReader::new(text.as_bytes());
        assert!(
            read(input, &mut |_| Ok(()))
                .unwrap_err()
                .contains("larger than 32 MiB")
        );
    }
}

#[test]
fn mutated_files_never_panic_and_never_yield_more_records_than_bytes() {
    for (text, _) in CONSOLES.into_iter().chain(FILES) {
        for bytes in fuzz::mutated_bytes(text) {
            assert!(records(&bytes).unwrap_or_default().len() <= bytes.len());
        }
    }
}

#[test]
fn mutated_banners_and_lists_of_passes_give_only_what_they_hold() {
    let text = "therock-dist-linux-gfx94X-dcgpu-7.10.0a20251124 on gfx942, HIP 60443.484\n\
        BISECT: running pass (4) licm on loop %for.body in function main\n";
    for text in fuzz::mutated(text) {
        let mut facts = Facts::default();
        text.lines().for_each(|line| facts.notice(line));
        assert!(
            facts.arch().iter().all(|arch| text.contains(arch)),
            "{text}"
        );
        assert!(
            passes::passes(&text).all(|pass| text.contains(&pass.name)),
            "{text}"
        );
    }
}

/// The forms that only have to survive damage here. Tests with the real frameworks check what is read of them.
const OTHER_REPORTS: [&str; 3] = [
    "Failed Tests (1):\n  S :: a.cpp\nTesting Time: 1.0s\nTotal Discovered Tests: 2\n  Failed: 1 (50.00%)\n",
    "Error in testset \"é\" on worker 7:\nRunning a.jl\nsignal (11)\nb.jl (3) | crashed at 1\n",
    r#"<Site><Test Status="failed"><Name>a</Name><Measurement><Value compression="gzip">eJxLBAAAYgBi</Value></Measurement></Test></Site>"#,
];

#[test]
fn mutated_closing_lists_and_catch2s_console_yield_no_more_records_than_bytes() {
    let [dashes, dots, bars] = ["-", ".", "="].map(|mark| mark.repeat(79));
    let catch2 = format!(
        "{dashes}\nsum\n{dashes}\nt.cc:1\n{dots}\n\nt.cc:3: FAILED:\n{bars}\ntest cases: 2 | 1 passed | 1 failed\n"
    );
    assert_eq!(summary(catch2.as_bytes()), "sum=fail");
    for text in OTHER_REPORTS.into_iter().chain([&*catch2]) {
        assert!(!records(text.as_bytes()).unwrap().is_empty(), "{text}");
        let from_ci = text.replace('\n', "\njob\tstep\t2026-01-02T03:04:05.1Z \x1b[1m");
        for bytes in fuzz::mutated_bytes(text).chain(fuzz::mutated_bytes(&from_ci)) {
            assert!(records(&bytes).unwrap_or_default().len() <= bytes.len());
        }
    }
}

#[test]
fn mutated_listings_name_each_case_once() {
    let listings = [
        (
            Framework::Ctest,
            r#"{"tests": [{"name": "a", "command": ["x", "$y"], "properties": [{"name": "LABELS", "value": ["l"]}, {"name": "DISABLED", "value": false}]}]}"#,
        ),
        (
            Framework::Catch2,
            "<TestCase><Name>a &lt;b&gt;</Name><Tags>[.][x]</Tags></TestCase>",
        ),
        (Framework::Catch2, "a\n\"#b\"\n--- hidden ---\nc\n"),
        (
            Framework::Gtest,
            "S/0.  # TypeParam = int\n  a  # GetParam() = 1\n  DISABLED_b\n",
        ),
        (Framework::Lit, "-- Available Tests --\n  S :: a.cpp\n"),
        (Framework::Pytest, "t.py::a[1]\n\nERROR u.py - no\n"),
        (Framework::Julia, "a.jl\nb.jl\n"),
    ];
    for (framework, listing) in listings {
        assert!(
            frameworks::read_listing(framework, listing).is_ok(),
            "{listing}"
        );
        for text in fuzz::mutated(listing) {
            let listed = frameworks::read_listing(framework, &text).unwrap_or_default();
            assert!(
                listed.iter().map(|listed| &listed.case).all_unique(),
                "{text}"
            );
        }
    }
}

#[test]
fn mutated_logs_of_a_case_that_timed_out_never_pass() {
    let log = "1: [ RUN      ] a\n1: [  PASSED  ] 1 test.\n1/1 Test #1: a ...   Passed 0.01 sec\n100% tests passed out of 1\n\
        PASS: S :: a (1 of 1)\n== 1 passed in 0.1s ==\nOK (skipped=2)\nTest Summary: | Pass\na             |    1\n";
    for log in fuzz::mutated(log) {
        for &framework in Framework::VARIANTS {
            let (_, part) = frameworks::judge(framework, "a", Ending::Exit(0), &log);
            assert!(part.len() <= 2 * log.len(), "{log}");
            let (said, _) = frameworks::judge(framework, "a", Ending::Timeout, &log);
            assert_eq!(said, TIMED_OUT, "{log}");
        }
    }
}

#[test]
fn mutated_logs_of_the_runtime_the_probe_and_llvm_name_only_what_they_hold() {
    let log = ":3:a.cpp :1: 100 us: [tid:a] ShaderName : fill\n:4: :0: 105 us: [tid:a] private_seg_size=16, group_seg_size=5,\n\
        :3:b.cpp :2: 350 us: [tid:a] hipLaunchKernel: Returned hipErrorIllegalAddress\n\
        gpubisect-device\t0\tgfx90a\t64\t1\tA GPU\ngpubisect-uuid\t0\t0123456789abcdef\n 7: calling init: /l/libamdhip64.so\n\
        [1] 0x55  Executing Pass 'Expand' on Function 'grow'...\n3.\tRunning pass 'Greedy' on function '@k'\n";
    for text in fuzz::mutated(log) {
        let mut tally = launch_log::LaunchTally::default();
        text.lines().for_each(|line| tally.read(line));
        tally.end_process(u64::MAX);
        let mut names = tally.finish().kernels.into_keys().collect_vec();
        names.extend(probe::devices(&text).into_iter().map(|device| device.name));
        names.extend(
            text.lines()
                .filter_map(probe::loaded_library)
                .map(String::from),
        );
        names.extend(passes::dumped_pass(&text).map(|pass| pass.name));
        names.extend(passes::traced_pass(&text).map(|pass| pass.name));
        assert!(names.iter().all(|name| text.contains(name)), "{text}");
    }
}

#[test]
fn mutated_headers_keep_their_lines_and_are_cut_into_pieces_in_order() {
    let header = "#ifndef A_H // é\n#include \"b.h\"\n#define A(x) \\\n  x\nenum K { a = 1, b };\n/* } \n */\n\
        template <class T> struct P { T x; P(T a) : x(a) {} };\nint f() { return '}'; }\n#endif\n";
    for text in fuzz::mutated(header) {
        assert_eq!(c_source::lines(&text).len(), text.lines().count());
        let mut end = 0;
        for declaration in declarations::declarations(&text) {
            assert!(
                end <= declaration.span.start && text.get(declaration.span.clone()).is_some(),
                "{text}"
            );
            assert!(declaration.name().len() <= text.len(), "{text}");
            end = declaration.span.end;
        }
    }
}
