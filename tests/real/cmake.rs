//! The key `cmake`, with the real CMake, make and Ninja.

use crate::common::*;

const PROJECT: &str = r#"cmake_minimum_required(VERSION 3.20)
project(p C)
enable_testing()
add_library(sums sums.c)
foreach(name app setup other reader)
  add_executable(${name} ${name}.c)
  add_custom_command(TARGET ${name} POST_BUILD COMMAND sh -c "echo ${name} >>\"$SCRATCH/built\"" VERBATIM)
endforeach()
target_link_libraries(app sums)
add_custom_command(OUTPUT table COMMAND ${CMAKE_COMMAND} -E touch table)
add_custom_target(tables DEPENDS table)
add_executable(mesher setup.c)
add_custom_target(data ALL COMMAND mesher COMMAND ${CMAKE_COMMAND} -E touch mesh)
add_custom_target(gathered ALL)
add_dependencies(gathered other)
add_custom_command(TARGET other POST_BUILD COMMAND ${CMAKE_COMMAND} -E touch side-effect)
add_test(NAME sum COMMAND app)
add_test(NAME launched COMMAND env app-is=fine $<TARGET_FILE:reader> table mesh)
add_test(NAME prepare COMMAND setup)
add_test(NAME prepared COMMAND app)
set_tests_properties(prepare PROPERTIES FIXTURES_SETUP ready)
set_tests_properties(prepared PROPERTIES FIXTURES_REQUIRED ready)
add_test(NAME script COMMAND sh ${CMAKE_SOURCE_DIR}/run.sh $<TARGET_FILE:app>)
add_test(NAME unstated COMMAND reader side-effect)
"#;
const EMPTY_MAIN: &str = "int main() { return 0; }\n";
const READER: &str = r#"#include <stdio.h>
int main(int count, char** files) {
  while (--count) if (!fopen(files[count], "r")) { perror(files[count]); return 1; }
}
"#;

fn project(options: &str) -> World {
    let world = World::new();
    world.write("CMakeLists.txt", PROJECT);
    world.write("app.c", "int sum(); int main() { return sum(); }\n");
    world.write("sums.c", "#include \"sum.h\"\nint sum() { return SUM; }\n");
    world.write("sum.h", "#define SUM 0\n");
    world.write("setup.c", EMPTY_MAIN);
    world.write("other.c", EMPTY_MAIN);
    world.write("reader.c", READER);
    world.write("run.sh", "\"$1\" && ./other\n");
    world.suite(&format!(
        "cmake: {{options: [{options}]}}\ntests: {{declared: {{run: build/setup now}}}}"
    ));
    world.sh("git init -q; git add .; git commit -qm first; git tag first");
    world
}

/// The programs that were linked since this was last asked.
fn linked(world: &World) -> String {
    world.sh(r#"touch "$SCRATCH/built"; sort -u "$SCRATCH/built" | xargs; rm "$SCRATCH/built""#)
}

#[test]
fn only_what_a_test_needs_is_built_and_a_tree_is_built_further() {
    for generator in ["", "-GNinja"] {
        let world = project(generator);
        for (test, programs) in [
            ("sum", "app"),
            ("launched", "reader"),
            ("prepared", "setup"),
            ("declared", ""),
            ("script", "other"),
        ] {
            world.run(&format!("run {test}")).exits(0);
            assert_eq!(linked(&world), programs, "{generator} {test}");
        }
    }
}

#[test]
fn make_builds_the_targets_of_several_tests_side_by_side() {
    let mut world = project("");
    world.set("CMAKE_BUILD_PARALLEL_LEVEL", "3");
    world.write("meet", "touch \"$SCRATCH/$1\"; timeout 60 sh -c 'until [ -e \"$SCRATCH/$0\" ]; do sleep 0.1; done' $2\n");
    world.sh(r#"cat >>CMakeLists.txt <<'END'
add_custom_command(TARGET app POST_BUILD COMMAND sh ${CMAKE_SOURCE_DIR}/meet one two VERBATIM)
add_custom_command(TARGET reader POST_BUILD COMMAND sh ${CMAKE_SOURCE_DIR}/meet two one VERBATIM)
END"#);
    world.run("run sum launched").exits(0);
}

#[test]
fn a_test_that_misses_a_file_in_a_partial_build_gets_a_whole_one() {
    let world = project("");
    let report = world.json(0, "run unstated");
    assert_eq!(rows(&report["results"], "test outcome"), ["unstated pass"]);
}

#[test]
fn a_test_whose_code_names_an_unbuilt_file_gets_a_whole_build_though_it_fails_in_silence() {
    let cases = [
        ("", r#"system("./other 2>/dev/null") != 0"#),
        ("", "access(OTHER, X_OK) != 0"),
        ("", r#"access("made.txt", R_OK) != 0"#),
        ("-GNinja", r#"access("made.txt", R_OK) != 0"#),
    ];
    for (generator, failure) in cases {
        let world = project(generator);
        world.write(
            "app.c",
            &format!(
                "#include <stdlib.h>\n#include <unistd.h>\nint main() {{ return {failure}; }}\n"
            ),
        );
        world.sh(r#"echo 'add_custom_command(TARGET other POST_BUILD COMMAND touch made.txt)' >>CMakeLists.txt"#);
        if failure.contains("OTHER") {
            world.sh(r#"echo 'target_compile_definitions(app PRIVATE OTHER="${CMAKE_BINARY_DIR}/other")' >>CMakeLists.txt"#);
        }
        world.run("run sum").exits(0);
    }
    let world = project("");
    world.write("sum.h", "#define SUM 1\n");
    world.run("run sum").exits(1);
    assert_eq!(linked(&world), "app");
}

#[test]
fn a_broken_target_fails_only_its_own_tests_and_a_typo_builds_nothing() {
    let world = project("");
    world.run("run summ").exits(2).stderr_has("sum");
    assert_eq!(linked(&world), "");
    world.write("reader.c", "not C\n");
    let report = world.json(1, "run sum launched");
    let expected = ["launched build-fail", "sum pass"];
    assert_eq!(rows(&report["results"], "test outcome"), expected);
}

#[test]
fn a_broken_target_that_no_test_uses_stops_a_gate() {
    let world = project("");
    world.sh("echo 'add_executable(tool tool.c)' >>CMakeLists.txt; echo 'not C' >tool.c; git add .; git commit -qm tool");
    let report = world.json(1, "run --baseline first");
    assert_eq!(rows(&report["changes"], "test change"), ["(build) broke"]);
}

#[test]
fn nothing_is_built_from_or_into_the_users_own_folders() {
    let world = project("");
    world.sh(
        r#"mkdir "$SCRATCH/mine"; ln -s "$SCRATCH/mine" build; git add build; git commit -qm link"#,
    );
    world.run("run sum").exits(0);
    world.suite("cmake: {folder: build/inner}");
    world.run("run").exits(3).stdout_has("out of the checkout");
    assert_eq!(world.sh(r#"ls -A "$SCRATCH/mine""#), "");
    world.suite(&format!("cmake: {{source: '{}'}}", world.path("project")));
    world.run("run").exits(2).stderr_has("every commit");
}

#[test]
fn a_hunt_builds_no_commit_that_cannot_differ_and_still_finds_one_that_does() {
    for generator in ["", "-GNinja"] {
        let world = project(generator);
        world.sh(r##"for i in $(seq 60); do
                echo "// $i" >>other.c
                [ $i != 23 ] || echo '#define SUM 1' >sum.h
                [ $i != 41 ] || echo '// a remark' >>app.c
                git commit -qam $i; git tag c$i
            done"##);
        let report = world.json(0, "start --good first --bad HEAD --deterministic sum");
        assert_eq!(finding(&report)["first_bad"], world.sh("git rev-parse c23"));
        // The two ends are built once. The culprit, its parent, and the bad end without the culprit
        // are built twice each. That leaves one build for the search.
        assert!(report["builds"].as_u64().unwrap() <= 9, "{report:#}");
        assert_eq!(linked(&world), "app");
    }
    let world = project("");
    world.sh(r#"for i in $(seq 12); do
            echo "// $i" >>other.c; [ $i != 7 ] || echo false >>run.sh
            git commit -qam $i; git tag c$i
        done"#);
    let report = world.json(0, "start --good first --bad HEAD --deterministic script");
    assert_eq!(finding(&report)["first_bad"], world.sh("git rev-parse c7"));
}

#[test]
fn a_test_that_only_its_program_declares_is_hunted_with_that_target_alone() {
    let world = project("");
    world.write("cases.cmake", "add_test(case ./app)\n");
    world.sh(r##"cat >>CMakeLists.txt <<'END'
add_custom_command(TARGET app POST_BUILD COMMAND cp ${CMAKE_SOURCE_DIR}/cases.cmake . VERBATIM)
file(WRITE ${CMAKE_BINARY_DIR}/find.cmake "include(\"${CMAKE_BINARY_DIR}/cases.cmake\" OPTIONAL)")
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_BINARY_DIR}/find.cmake)
END
        git add .; git commit -qm cases; git tag cases
        for i in 0 0 1 1; do echo "#define SUM $i" >sum.h; git commit -qam $i --allow-empty; done"##);
    let report = world.json(0, "start --good cases --bad HEAD --deterministic case");
    assert_eq!(
        finding(&report)["first_bad"],
        world.sh("git rev-parse HEAD~")
    );
    assert_eq!(world.sh(r#"grep -c other "$SCRATCH/built""#), "1");
}

#[test]
fn init_takes_a_preset_and_a_project_with_no_ctest_has_its_declared_tests() {
    let world = World::new();
    world.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nfile(WRITE ${CMAKE_BINARY_DIR}/seen \"${BACK_END}\")\n",
    );
    let presets = json!({"version": 3, "configurePresets": [
        {"name": "cuda", "binaryDir": "c", "cacheVariables": {"BACK_END": "cuda"}},
        {"name": "no-hip", "binaryDir": "n"},
        {"name": "with-hip", "binaryDir": "h", "cacheVariables": {"BACK_END": "hip"}},
    ]});
    world.write("CMakePresets.json", &presets.to_string());
    world.run("init").exits(0);
    world.sh("echo '  seen: {run: grep -x hip build/seen}' >>gpubisect.yaml");
    let expected = ["builds pass", "seen pass"];
    assert_eq!(
        rows(&world.json(0, "run")["results"], "test outcome"),
        expected
    );
}

#[test]
fn a_test_that_runs_from_a_file_of_its_own_keeps_its_properties() {
    let world = World::new();
    world.write(
        "b/CTestTestfile.cmake",
        r#"add_test([=[odd "name" $x]=] sh -c [=[[ "$0" = 'a\b;${c}' ] && [ -z "$1" ] && [ $# = 1 ]]=] [=[a\b;${c}]=] "")
add_test(variables sh -c [=[[ "$A $B" = "1 2" ] && [ "${PWD##*/}" = inner ]]=])
set_tests_properties(variables PROPERTIES ENVIRONMENT "A=1;B=2" WORKING_DIRECTORY inner)
add_test(inverted false)
set_tests_properties(inverted PROPERTIES WILL_FAIL ON)
add_test(matched echo "sum 1.5")
set_tests_properties(matched PROPERTIES FAIL_REGULAR_EXPRESSION "never;sum [0-9]\\.5")
add_test(skipped sh -c "exit 9")
set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 9)
add_test(slow sleep 30)
set_tests_properties(slow PROPERTIES TIMEOUT 0.2)
"#,
    );
    world.write("b/inner/file", "");
    world.suite("discover: [{ctest: b}]");
    let expected = [
        "inverted pass",
        "matched fail",
        "odd \"name\" $x pass",
        "skipped skip",
        "slow timeout",
        "variables pass",
    ];
    assert_eq!(
        rows(&world.json(1, "run")["results"], "test outcome"),
        expected
    );
}
