//! Real test frameworks: discovery, one case at a time, and their own result files.

use crate::common::*;

#[track_caller]
fn outcomes(world: &World, code: i32, line: &str) -> String {
    rows(&world.json(code, line)["results"], "test outcome").join("; ")
}

#[track_caller]
fn imported(world: &World, file: &str) -> String {
    outcomes(world, 0, &format!("import {file} --rocm none --arch none"))
}

/// The signature that these files give to a test when they are imported. If they disagree, the
/// signatures are joined by "or", so that the caller's comparison fails and shows them.
#[track_caller]
fn signature(world: &World, files: &[&str], test: &str) -> String {
    let mut signatures = Vec::new();
    for file in files {
        let report = world.json(
            0,
            &format!("import {file} --rocm none --arch none --name {:?}", test),
        );
        let mut results = report["results"].as_array().unwrap().iter();
        let result = results.find(|result| result["test"] == test).unwrap();
        signatures.push(result["signature"].as_str().unwrap().to_string());
    }
    signatures.dedup();
    signatures.join(" or ")
}

fn with_python_tools() -> World {
    let mut world = World::new();
    world.put_on_path(&tools("python/bin"));
    world
}

const CMAKE: &str = r#"cmake_minimum_required(VERSION 3.16)
project(p NONE)
include(CTest)
add_test(NAME a.b COMMAND true)
add_test(NAME aXb COMMAND false)
add_test(NAME abort COMMAND sh -c "kill -ABRT $$")
add_test(NAME gone COMMAND /nowhere)
add_test(NAME off COMMAND true)
add_test(NAME skip COMMAND echo HIP_SKIP_THIS_TEST)
add_test(NAME mixed COMMAND sh -c "echo HIP_SKIP_THIS_TEST; echo t.cpp:1: FAILED:; exit 42")
add_test(NAME unmatched COMMAND echo No test cases matched)
add_test(NAME segv COMMAND sh -c "kill -SEGV $$")
add_test(NAME slow COMMAND sleep 9)
add_test(NAME skip77 COMMAND sh -c "exit 77")
add_test(NAME worded COMMAND sh -c "seq 200; echo the mass grew")
add_test(NAME xfail COMMAND false)
set_tests_properties(slow PROPERTIES TIMEOUT 0.2)
set_tests_properties(skip77 PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(worded PROPERTIES PASS_REGULAR_EXPRESSION "no timeout")
set_tests_properties(xfail PROPERTIES WILL_FAIL TRUE)
set_tests_properties(off PROPERTIES DISABLED TRUE)
set_tests_properties(a.b PROPERTIES LABELS quick)
set_tests_properties(skip mixed PROPERTIES SKIP_REGULAR_EXPRESSION HIP_SKIP_THIS_TEST)
"#;

#[test]
fn ctest() {
    let world = World::new();
    world.write("CMakeLists.txt", CMAKE);
    world.run("init").exits(0);
    let expected = "a.b pass; aXb fail; abort crash; gone error; mixed fail; off disabled; segv crash; \
                    skip skip; skip77 skip; slow timeout; unmatched error; worded fail; xfail pass";
    assert_eq!(outcomes(&world, 1, "run"), expected);
    assert_eq!(outcomes(&world, 0, "run --tag quick"), "a.b pass");
    assert_eq!(
        outcomes(&world, 0, "run off --include-disabled"),
        "off pass"
    );
    world.run("run nothing").exits(2);
    world.sh(r#"cmake -B ../b >&2; cd ../b; ctest -V --output-junit ../junit.xml >../console || true
        ctest -T Test >&2 || true; cp Testing/*/Test.xml ../Test.xml; grep -q compression ../Test.xml"#);
    for file in ["../console", "../Test.xml"] {
        assert_eq!(imported(&world, file), expected, "{file}");
    }
    assert_eq!(
        signature(
            &world,
            &["../Test.xml", "../junit.xml", "../console"],
            "worded"
        ),
        "the mass grew"
    );
    // The JUnit of an older CTest does not say how a test failed.
    let failing = |outcomes: &str| outcomes.replace("crash", "fail").replace("timeout", "fail");
    assert_eq!(
        failing(&imported(&world, "../junit.xml")),
        failing(expected)
    );
}

#[test]
fn a_bisection_reruns_only_the_hunted_case_and_skips_commits_that_lack_it() {
    let world = World::new();
    world.write(
        "CMakeLists.txt",
        r#"cmake_minimum_required(VERSION 3.16)
project(p NONE)
enable_testing()
file(STRINGS n N)
add_test(NAME other COMMAND sh -c "echo >>\"$SCRATCH/other\"")
if(NOT N EQUAL 4)
  add_test(NAME hunted COMMAND test ${N} -lt 5)
endif()"#,
    );
    let ids = world.history(8);
    world.suite("copy: [CMakeLists.txt]\nbuild: cmake -B build\ndiscover:\n  - ctest: build");
    let report = world.json(0, "start --good c0 --bad HEAD hunted");
    assert_eq!(
        (&finding(&report)["suspects"], world.scratch("other")),
        (&json!(ids[4..6]), String::new())
    );
}

const GTEST: &str = r#"#include <gtest/gtest.h>
TEST(S, ok) {}
TEST(S, bad) { EXPECT_EQ(1, 2); }
TEST(S, throws) { throw std::runtime_error("caf\xe9"); }
TEST(S, skip) { GTEST_SKIP(); }
TEST(S, DISABLED_off) {}
struct P : testing::TestWithParam<int> {};
TEST_P(P, odd) { EXPECT_EQ(GetParam() % 2, 1); }
INSTANTIATE_TEST_SUITE_P(N, P, testing::Values(1, 2));
TEST(Z, dies) { abort(); }"#;

#[test]
fn googletest() {
    let world = World::new();
    world.write("t.cpp", GTEST);
    world.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(p CXX)\nadd_executable(t t.cpp)\ntarget_link_libraries(t gtest_main gtest pthread)");
    world.run("init").exits(0);
    let expected = "N/P.odd/0 pass; N/P.odd/1 fail; S.DISABLED_off disabled; S.bad fail; S.ok pass; S.skip skip; S.throws fail";
    assert_eq!(
        outcomes(&world, 1, "run"),
        format!("{expected}; Z.dies crash")
    );
    world.run("failures").stdout_has("expected 1 == 2");
    world.sh("t=$(find ../home -path '*/build/t'); \"$t\" >../console || true; \"$t\" --gtest_filter=-Z.* --gtest_output=xml:../junit.xml || true");
    assert_eq!(imported(&world, "../junit.xml"), expected);
    // The tests with parameters run after the one that dies, so the console never shows them.
    assert_eq!(
        imported(&world, "../console"),
        format!("{expected}; Z.dies crash").replace("N/P.odd/0 pass; N/P.odd/1 fail; ", "")
    );
    assert_eq!(
        signature(&world, &["../junit.xml", "../console"], "S.bad"),
        "expected 1 == 2"
    );
    world.suite("discover:\n  - gtest: missing");
    world.run("run").exits(3);
}

const CATCH: &str = r##"#include <cstdio>
#include <cstdlib>
TEST_CASE("Unit_ok") { CHECK(true); }
TEST_CASE("Unit_ok_not") { CHECK(1 == 2); }
TEST_CASE("odd, [name]*") { CHECK(true); }
TEST_CASE("Unit_skip") { puts("HIP_SKIP_THIS_TEST"); }
TEST_CASE("Unit_mixed") { SECTION("a") { puts("HIP_SKIP_THIS_TEST"); } SECTION("b") { CHECK(false); } }
TEST_CASE("Unit_hidden", "[.]") { CHECK(true); }
TEMPLATE_TEST_CASE("Unit_typed", "", int, (std::pair<int, int>)) { CHECK(true); }
TEST_CASE("Unit_zdies") { abort(); }
TEST_CASE("Unit_said") { FAIL("pitch is too small"); }
TEST_CASE("Unit_threw") { throw std::runtime_error("no such row"); }
TEST_CASE("Known", "[!mayfail]") { CHECK(1 == 3); }
#ifdef SKIP
TEST_CASE("Version 3 to/from") { SECTION("a") { CHECK(true); } }
TEST_CASE("Version 3 skips") { SKIP("no GPU"); }
#endif"##;

/// Builds, runs and imports the same cases with one version of Catch2. `more` lists the outcomes of
/// the cases that only this version has.
fn catch2(header: &str, flags: &str, more: &str) {
    let world = World::new();
    world.write("t.cpp", &format!("{header}\n{CATCH}"));
    world.write(
        "configs/definitions.yaml",
        "definitions:\n  level_2: &level_2 {level: [2]}",
    );
    world.write("configs/unit/warp.yaml", "---\nwarp:\n  Unit_typed:\n    <<: *level_2\n    disabled: [amd_linux]\n  Unit_ok:\n    <<: *level_2");
    world.suite(&format!(
        "build: c++ -std=c++17 t.cpp {flags} -o t\ncatalog: configs\ndiscover:\n  - catch2: t"
    ));
    let expected = format!(
        "Known skip; Unit_hidden disabled; Unit_mixed fail; Unit_ok pass; Unit_ok_not fail; Unit_said fail; Unit_skip skip; \
         Unit_threw fail; Unit_typed - int disabled; Unit_typed - std::pair<int, int> disabled; Unit_zdies crash{more}; odd, [name]* pass"
    );
    assert_eq!(outcomes(&world, 1, "run"), expected);
    assert_eq!(
        outcomes(&world, 0, "run --level 2 --include-disabled"),
        "Unit_ok pass; Unit_typed - int pass; Unit_typed - std::pair<int, int> pass"
    );
    world.sh(r#"t=$(echo ../home/.cache/gpubisect/builds/*/src/t)
        for r in xml junit console; do
            "$t" --order lex -r $r -o ../$r 'Unit_ok*,Unit_mixed,Unit_said,Unit_threw,Unit_zdies' || true
            "$t" --order lex -r $r -o ../quiet-$r 'Known,Version*'
        done"#);
    let failures =
        "Unit_mixed fail; Unit_ok_not fail; Unit_said fail; Unit_threw fail; Unit_zdies crash";
    assert_eq!(imported(&world, "../console"), failures);
    let without_passes = more.replace("; Version 3 to/from pass", "");
    assert_eq!(
        imported(&world, "../quiet-console"),
        format!("Known skip{without_passes}")
    );
    for format in ["xml", "junit"] {
        assert_eq!(
            imported(&world, &format!("../{format}")),
            failures.replace("Unit_ok_not", "Unit_ok pass; Unit_ok_not")
        );
        assert_eq!(
            imported(&world, &format!("../quiet-{format}")),
            format!("Known skip{more}"),
            "{format}"
        );
    }
    for (test, expected) in [
        ("Unit_ok_not", "CHECK( 1 == 2 )"),
        ("Unit_said", "pitch is too small"),
        ("Unit_threw", "no such row"),
        (
            "Unit_zdies",
            "SIGABRT - Abort (abnormal termination) signal",
        ),
    ] {
        assert_eq!(
            signature(&world, &["../xml", "../junit", "../console"], test),
            expected
        );
    }
}

#[test]
fn catch2_version_2() {
    catch2(
        "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>",
        "",
        "",
    );
}

#[test]
fn catch2_version_3() {
    let headers =
        "#include <catch2/catch_test_macros.hpp>\n#include <catch2/catch_template_test_macros.hpp>";
    catch2(
        headers,
        &format!(
            "-I{0}/include -L{0}/lib -Wl,-rpath,{0}/lib -lCatch2Main -lCatch2",
            tools("conda")
        ),
        "; Version 3 skips skip; Version 3 to/from pass",
    );
}

#[test]
fn lit() {
    let world = with_python_tools();
    world.write("t/lit.cfg", "import lit.formats\nconfig.name = 'S'\nconfig.suffixes = ['.t']\nconfig.test_format = lit.formats.ShTest()");
    for (name, text) in [
        ("a.t", "RUN: true"),
        ("aa.t", "RUN: false"),
        ("sub/x.t", "XFAIL: *\nRUN: false"),
        ("u.t", "UNSUPPORTED: true\nRUN: true"),
        ("v.t", "XFAIL: *\nRUN: true"),
        (
            "w.t",
            "RUN: sh -c 'echo LLVM ERROR\\: no way; kill -ABRT $$'",
        ),
        ("z.t", ""),
    ] {
        world.write(&format!("t/{name}"), text);
    }
    world.run("init").exits(0);
    let expected = "S :: a.t pass; S :: aa.t fail; S :: sub/x.t skip; S :: u.t skip; S :: v.t fail; S :: w.t crash; S :: z.t error";
    assert_eq!(outcomes(&world, 1, "run"), expected);
    world.sh("lit -a t -o ../lit.json --xunit-xml-output ../junit.xml >../console || true");
    assert_eq!(
        [
            imported(&world, "../console"),
            imported(&world, "../lit.json")
        ],
        [expected; 2]
    );
    // lit's JUnit has no way to say that a test failed as expected, or could not be run.
    assert_eq!(
        imported(&world, "../junit.xml"),
        expected
            .replace("x.t skip", "x.t pass")
            .replace("z.t error", "z.t fail")
    );
    assert_eq!(
        signature(
            &world,
            &["../console", "../lit.json", "../junit.xml"],
            "S :: w.t"
        ),
        "LLVM ERROR: no way"
    );
}

const PYTEST: &str = r#"import os, pytest, unittest
@pytest.mark.parametrize("x", ["a b::c", "z"])
def test_p(x): assert x != "z"
@pytest.mark.xfail
def test_x(): assert False
class TestK:
    def test_raises(self): raise KeyError("k")
class Norm(unittest.TestCase):
    def test_sub(self):
        with self.subTest(i=1): self.fail("in a subtest")
@pytest.mark.xfail
def test_xpass(): pass
@pytest.mark.xfail(strict=True)
def test_xstrict(): pass
def test_y(): pytest.skip("no")
@pytest.fixture
def torn():
    yield
    raise OSError("torn")
def test_yboth(torn): assert 0
def test_ytorn(torn): pass
def test_zdies(): os.abort()
"#;

#[test]
fn pytest() {
    let world = with_python_tools();
    world.write("t/test_a.py", PYTEST);
    world.write("t/test_broken.py", "import nothing_of_the_kind");
    world.run("init").exits(0);
    let cases = "Norm::test_sub fail; TestK::test_raises fail; test_p[a b::c] pass; test_p[z] fail; test_x skip; \
                 test_xpass pass; test_xstrict fail; test_y skip; test_yboth fail; test_ytorn fail";
    let expected = &format!("t/test_a.py::{}", cases.replace("; ", "; t/test_a.py::"))[..];
    assert_eq!(
        outcomes(&world, 1, "run"),
        format!("{expected}; t/test_a.py::test_zdies crash; t/test_broken.py fail")
    );
    world.sh("pytest -v t/test_a.py -k 'not dies' --junitxml ../junit.xml >../console || true; pytest -v t/test_a.py -k 'not sub' >../aborted 2>&1 || true");
    world.sh("pytest t/test_broken.py --junitxml ../broken.xml >../broken || true");
    for file in ["../broken", "../broken.xml"] {
        assert_eq!(imported(&world, file), "t/test_broken.py fail");
    }
    assert_eq!(
        [
            imported(&world, "../console"),
            imported(&world, "../junit.xml")
        ],
        [expected; 2]
    );
    assert_eq!(
        imported(&world, "../aborted"),
        format!(
            "{}; t/test_a.py::test_zdies crash",
            expected.split_once("; ").unwrap().1
        )
    );
    world.suite("discover:\n  - pytest: gpubisect.yaml");
    world.run("run").exits(3);
}

#[test]
fn julia() {
    let mut world = World::new();
    world.set(
        "PATH",
        &format!("{}:{}", world.env["PATH"], tools("conda/bin")),
    );
    world.write(
        "test/a_tests.jl",
        "@testset \"π | a\" begin @test true; @test_broken false end; @testset \"left\" begin @test_skip false end",
    );
    world.write("test/b_tests.jl", "@testset \"b\" begin @testset \"inner\" begin @test 1 == 2 end; @testset \"throws\" begin error(\"x\") end end");
    world.write("test/empty_tests.jl", "");
    world.write(
        "test/runtests.jl",
        "using Test\n@testset \"all\" begin include(\"a_tests.jl\"); include(\"b_tests.jl\") end",
    );
    world.run("init").exits(0);
    assert_eq!(outcomes(&world, 1, "run"), "test/runtests.jl fail");
    world.suite("discover:\n  - julia: test/*_tests.jl");
    assert_eq!(
        outcomes(&world, 1, "run"),
        "test/a_tests.jl pass; test/b_tests.jl fail; test/empty_tests.jl skip"
    );
    world.sh("julia test/runtests.jl >../console 2>&1 || true");
    assert_eq!(
        imported(&world, "../console"),
        "inner fail; left skip; throws fail; π | a pass"
    );
}

const BENCHMARK: &str = r#"#include <benchmark/benchmark.h>
void timed(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(0.002);
  state.SetBytesProcessed(12);
  state.counters["ratio"] = 1.0 / 0.0;
}
void bad(benchmark::State& state) { state.SkipWithError("the sum is off"); }
BENCHMARK(timed)->Iterations(3)->UseManualTime()->Unit(benchmark::kMicrosecond);
BENCHMARK(bad);
BENCHMARK_MAIN();"#;

#[test]
fn google_benchmark() {
    let world = World::new();
    world.write("b.cpp", BENCHMARK);
    world.sh("c++ b.cpp -lbenchmark -lpthread -o b; ./b --benchmark_format=json --benchmark_repetitions=2 >all.json
        ./b --benchmark_format=json --benchmark_repetitions=3 --benchmark_report_aggregates_only --benchmark_filter=timed >median.json");
    let timed = "timed/iterations:3/manual_time pass";
    assert_eq!(
        imported(&world, "all.json"),
        format!("bad fail; bad fail; {timed}; {timed}")
    );
    let report = world.json(0, "import median.json --rocm none --arch none");
    assert_eq!(rows(&report["results"], "test outcome"), [timed]);
    let metric = |name: &str| report["results"][0]["metrics"][name].as_f64().unwrap();
    assert!((metric("real_time") - 0.002).abs() < 1e-9);
    assert!((metric("bytes_per_second") - 2000.0).abs() < 1e-3);
}

#[test]
fn a_real_validator_holds_suites_against_the_schema() {
    let mut world = with_python_tools();
    world.set("TOP", TOP);
    world.write("bad.yaml", "tests:\n  t: {run: x, timout: 2m}");
    world.sh(r#"check() { check-jsonschema --schemafile "$TOP/docs/suite.schema.json" "$@" >&2; }
        check "$TOP"/suites/*.yaml "$TOP"/tests/fixtures/format-1/gpubisect.yaml; if check bad.yaml; then exit 1; fi"#);
}
