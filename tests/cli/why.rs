//! From a release to its component, its header and its commit, on pretend installs.

use std::time::Instant;

use crate::common::*;

const FILES: [&str; 5] = [
    "include/hip/a.h",
    "include/hip/b.h",
    "lib/libamdhip64.so",
    "lib/libhsa-runtime64.so",
    "lib/libsolver.so",
];

/// Two installs, in each of which the `FILES` hold the release's major number. The script `test`
/// can ask `new FILE`, which succeeds if that file comes from the newer release. `settings` are
/// further keys of the suite.
fn two_releases(test: &str, settings: &str) -> World {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    for release in ["5.7.1", "6.4.3"] {
        FILES.iter().for_each(|file| {
            world.write(
                &format!("../rocm/rocm-{release}/{file}"),
                &format!("{}\n", &release[..1]),
            )
        });
    }
    world.write(
        "t.sh",
        &format!("#!/bin/sh\nnew() {{ grep -q 6 \"$ROCM_PATH/$1\"; }}\n{test}\n"),
    );
    world.suite(&format!(
        "{settings}\ntests: {{t: {{run: ./t.sh, metrics: {{ms: {{pattern: 'ms (\\d+)'}}}}}}}}"
    ));
    world
}

#[track_caller]
fn chain(report: &Value) -> Vec<String> {
    cause_rows(report, "step verdict culprits")
}

/// Makes a repository of nine commits between the tags of the two releases. The sixth puts a 6 in
/// `file`, and its id is returned.
fn repository(world: &World, name: &str, file: &str) -> String {
    world.sh(&format!(
        "git init -q ../{name}; cd ../{name}; mkdir -p $(dirname {file}); for i in $(seq 9); do
            {{ [ $i -lt 6 ] && echo 5 || echo 6; echo step $i | tr 6 x; }} >{file}; git add .; git commit -qm \"step $i\"; done
        git tag rocm-5.7.1 HEAD~8; git tag rocm-6.4.3; git rev-parse HEAD~3"
    ))
}

#[test]
fn a_header_is_followed_to_its_commit_and_nothing_of_the_users_is_written() {
    let world = two_releases(
        "! new include/hip/b.h",
        "components: {headers: {repository: ../hip}}",
    );
    let guilty = repository(&world, "hip", "include/hip/b.h");
    let state = "find ../rocm ../hip -type f -exec cksum {} + | sort";
    let before = world.sh(state);
    world
        .run("start --good 5.7 --bad 6.4")
        .exits(0)
        .stdout_has("for the cause: gpubisect why");
    let expected = [
        r#"component culprit ["headers"]"#.to_string(),
        r#"file culprit ["hip/b.h"]"#.into(),
        format!(r#"rocm-commit culprit ["{guilty}"]"#),
    ];
    assert_eq!(chain(&world.json(0, "why")), expected);
    assert_eq!(world.sh(state), before);
    world
        .run("report")
        .stdout_has("-5\n+6")
        .stdout_has("step 6");
    world.run("report --html site").exits(0);
    assert!(world.sh("cat site/bisections/1.html").contains("hip/b.h"));
    assert_eq!(world.count("SELECT count(*) FROM causes"), 3);
    assert_eq!(
        world.json(0, "history t")["flakiness"],
        json!([]),
        "a mix is no result of either release"
    );
}

/// Two releases that differ in three functions of one header. The test objects to one of the three.
fn with_a_changed_function() -> World {
    let world = two_releases(
        "! grep -q 'return 2 / x' \"$ROCM_PATH/include/hip/b.h\"",
        "build: 'true'",
    );
    for (release, number) in [("5.7.1", 1), ("6.4.3", 2)] {
        let function = |name: &str, sign: char| {
            format!("int {name}(int x) {{\n  return {number} {sign} x;\n}}\n")
        };
        let functions = [
            function("add", '+'),
            function("invert", '/'),
            function("scale", '*'),
        ];
        let header = format!("#pragma version {number}\n{}", functions.concat());
        world.write(&format!("../rocm/rocm-{release}/include/hip/b.h"), &header);
    }
    world
}

const CHANGED_FUNCTION: &str =
    "--- a/hip/b.h\n+++ b/hip/b.h\n@@ -5 +5 @@ invert\n-  return 1 / x;\n+  return 2 / x;\n";

#[test]
fn of_a_header_only_the_declaration_that_matters_is_shown() {
    let report = with_a_changed_function().json(0, "start --good 5.7 --bad 6.4 --why");
    assert_eq!(finding(&report)["why"][1]["diff"], CHANGED_FUNCTION);
}

#[test]
fn a_guilty_header_is_named_though_the_budget_ends_before_its_declarations_are_found() {
    let whole = with_a_changed_function().json(0, "start --good 5.7 --bad 6.4 --why");
    let budget = whole["builds"].as_u64().unwrap() - 3;
    let world = with_a_changed_function();
    let hunt = format!("start --good 5.7 --bad 6.4 --why --json --max-builds {budget}");
    let stopped = world.run(&hunt).json();
    assert_eq!(stopped["state"], "open");
    let header = &finding(&stopped)["why"][1];
    assert_eq!(header["culprits"], json!(["hip/b.h"]));
    assert_eq!(header["diff"], Value::Null);

    let resumed = world.json(0, "resume");
    assert_eq!(chain(&resumed), chain(&whole));
    assert_eq!(finding(&resumed)["why"][1]["diff"], CHANGED_FUNCTION);
}

#[test]
fn a_descent_says_that_a_changed_variable_has_it_build_its_mixes_again() {
    let mut world = with_a_changed_function();
    world.run("start --good 5.7 --bad 6.4").exits(0);
    world.run("why --max-builds 2");
    let unchanged = world.run("resume --max-builds 2");
    assert!(
        !unchanged.err.contains("no longer count"),
        "{}",
        unchanged.err
    );
    world.set("TICKET", "2");
    world.run("resume").exits(0).stderr_has("no longer count");
}

#[test]
fn components_that_cannot_be_tested_apart_are_a_range() {
    // The newer solver and the newer headers work only with each other, and with the newer HSA.
    let test = "state=; for file in lib/libhsa-runtime64.so lib/libsolver.so include/hip/b.h; do
            new $file && state=${state}n || state=${state}o; done
        case $state in ooo | noo) exit 0;; nnn) exit 1;; *) exit 125;; esac";
    let world = two_releases(test, "components: {solver: {files: [lib/libsolver.so]}}");
    let report = world.json(0, "start --good 5.7 --bad 6.4 --why");
    let cause = &finding(&report)["why"][0];
    assert_eq!(cause["verdict"], "range", "{cause:#}");
    let culprits = items(&cause["culprits"]);
    assert!(culprits.contains(&json!("solver")) && culprits.contains(&json!("headers")));
}

#[test]
fn an_error_that_only_follows_from_a_poor_mix_is_not_the_hunted_one() {
    // The older headers need a macro that the newer solver lacks, and the hunted error then follows too.
    let world = two_releases("", "");
    world.write(
        "build.sh",
        r#"new() { grep -q 6 "$ROCM_PATH/$1"; }
        hunted() { echo 'k.hip:4:19: error: argument is not a constant expression'; exit 1; }
        if new include/hip/b.h; then hunted; fi
        if new lib/libsolver.so; then echo "b.h:9:1: error: use of undeclared identifier 'WAVE'"; hunted; fi"#,
    );
    world.suite(
        "components: {solver: {files: [lib/libsolver.so]}}\nbuild: sh build.sh\ntests: {t: {run: 'true'}}",
    );
    let report = world.json(0, "start --good 5.7 --bad 6.4 --why");
    assert_eq!(finding(&report)["why"][0]["culprits"], json!(["headers"]));
}

#[test]
fn a_runtime_is_tried_with_the_hsa_and_the_comgr_that_it_needs() {
    // Only the older release can take the other's parts, and the newer runtime loads only with the newer HSA.
    let test = "if [ $GPUBISECT_ROCM = 6.4.3 ]; then new lib/libamdhip64.so && new include/hip/a.h || exit 125; fi
        new lib/libamdhip64.so || exit 0; new lib/libhsa-runtime64.so || exit 125; exit 1";
    for (newer_comgr, culprits) in [
        ("2.8", json!(["runtime"])),
        ("3.0", json!(["comgr", "runtime"])),
    ] {
        let world = two_releases(test, "");
        world.write("../rocm/rocm-5.7.1/lib/libamd_comgr.so.2.6", "5");
        world.write(
            &format!("../rocm/rocm-6.4.3/lib/libamd_comgr.so.{newer_comgr}"),
            "6",
        );
        let report = world.json(0, "start --good 5.7 --bad 6.4 --why");
        let cause = &finding(&report)["why"][0];
        assert_eq!(
            [&cause["verdict"], &cause["culprits"]],
            [&json!("culprit"), &culprits]
        );
    }
}

#[test]
fn two_components_that_fail_only_together_are_both_named() {
    let world = two_releases(
        "! { new lib/libamdhip64.so && new lib/libhsa-runtime64.so; }",
        "",
    );
    let ran = world
        .run("start --good 5.7 --bad 6.4 --why --json")
        .exits(0);
    assert_eq!(
        chain(&ran.json()),
        [
            r#"component culprit ["hsa","runtime"]"#,
            "rocm-commit inconclusive []"
        ]
    );
    world
        .run("status")
        .stdout_has("`gpubisect why --clone` searches")
        .stdout_has("compare/rocm-5.7.1...rocm-6.4.3");
}

#[test]
fn a_mix_that_fails_in_a_new_way_is_untestable_and_the_other_direction_is_tried() {
    let test =
        "new lib/libamdhip64.so && ! new lib/libhsa-runtime64.so && { echo undefined symbol: x; exit 127; }
        new lib/libamdhip64.so || exit 0; echo sum is wrong; exit 1";
    let world = two_releases(test, "");
    assert_eq!(
        chain(&world.json(0, "start --good 5.7 --bad 6.4 --why"))[0],
        r#"component culprit ["runtime"]"#
    );
}

const SOLVER: &str = r#"components:
  solver:
    files: [lib/libsolver.so*]
    repository: ../solver
    build: mkdir "$GPUBISECT_PREFIX/lib" && cp source "$GPUBISECT_PREFIX/lib/libsolver.so""#;

fn with_solver(test: &str) -> (World, [String; 2]) {
    let world = two_releases(test, SOLVER);
    let guilty = repository(&world, "solver", "source");
    (
        world,
        [
            r#"component culprit ["solver"]"#.into(),
            format!(r#"rocm-commit culprit ["{guilty}"]"#),
        ],
    )
}

#[test]
fn a_declared_component_is_built_at_each_commit_for_flakes_fixes_and_metrics() {
    let count = r#"echo >>"$SCRATCH/runs"; run=$(cksum <"$SCRATCH/runs" | cut -d' ' -f1)"#;
    let cases = [
        (
            format!("{count}; ! new lib/libsolver.so || [ $((run % 2)) = 0 ]"),
            "--good 5.7 --bad 6.4 t",
        ),
        (
            "new lib/libsolver.so".into(),
            "--find-fix --bad 5.7 --good 6.4",
        ),
        (
            "new lib/libsolver.so && echo ms 30 || echo ms 10".into(),
            "--good 5.7 --bad 6.4 --metric ms",
        ),
    ];
    for (test, flags) in cases {
        let (world, expected) = with_solver(&test);
        assert_eq!(
            chain(&world.json(0, &format!("start {flags} --why"))),
            expected,
            "{flags}"
        );
    }
}

/// Hunts with the commands `first` put before the solver's build, and checks the culprit. Gives the
/// number of the solver's clean builds, and the number of all its builds.
fn builds_of_solver(first: &str) -> (usize, usize) {
    let count = r#"{ [ -e made ] && echo old || echo clean; } >>"$SCRATCH/builds""#;
    let build = format!("build: |\n      {count}; {first}\n      mkdir");
    let settings = SOLVER
        .replace("cp source", "cp made")
        .replace("build: mkdir", &build);
    let world = two_releases("! new lib/libsolver.so", &settings);
    let guilty = repository(&world, "solver", "source");
    let report = world.json(0, "start --good 5.7 --bad 6.4 --why");
    assert_eq!(
        chain(&report)[1],
        format!(r#"rocm-commit culprit ["{guilty}"]"#),
        "{first}"
    );
    let builds = world.scratch("builds");
    (builds.matches("clean").count(), builds.lines().count())
}

#[test]
fn a_component_is_built_incrementally_and_only_clean_builds_convict() {
    // Six of the ten builds are clean: the first, those of the culprit and its parent, and those of
    // the commits that rewrote its line.
    assert_eq!(builds_of_solver("cp source made"), (6, 10));
    // The first of these builds misses a change when it is incremental, and the second fails in a
    // tree that was built before. `builds_of_solver` checks that the culprit is found all the same.
    builds_of_solver("[ -e made ] && grep -q 'step [45]' source && echo 6 >made || cp source made");
    builds_of_solver("mkdir once || exit; cp source made");
}

#[test]
fn one_spoiled_build_of_a_component_without_its_culprit_convicts_nobody() {
    let spoil = r#"[ -e 9 ] && grep -q 5 source && mkdir "$SCRATCH/once" && echo 6 >source"#;
    let settings = SOLVER.replace(
        "build: mkdir",
        &format!("build: |\n      {spoil}\n      mkdir"),
    );
    let world = two_releases("! new lib/libsolver.so", &settings);
    let guilty = world.sh(
        "git init -q ../solver; cd ../solver; for i in $(seq 9); do
            { [ $i -lt 6 ] && echo 5 || echo 6; } >source; echo $i >$i; git add .; git commit -qm $i; done
        git tag rocm-5.7.1 HEAD~8; git tag rocm-6.4.3; git rev-parse HEAD~3",
    );
    let report = world.json(0, "start --good 5.7 --bad 6.4 --deterministic --why");
    assert_eq!(
        chain(&report)[1..],
        [format!(r#"rocm-commit culprit ["{guilty}"]"#)]
    );
    world.sh(r#"test -d "$SCRATCH/once""#);
}

#[test]
fn a_repository_is_cloned_only_when_that_is_asked_for() {
    let mut world = two_releases("! new lib/libsolver.so", "");
    let guilty = repository(&world, "solver", "source");
    world.sh("git config --global url.\"$(realpath ..)/\".insteadOf file:///sources/");
    world.set("GIT_ALLOW_PROTOCOL", "file");
    world.write(
        "../home/.config/gpubisect/config.yaml",
        &SOLVER.replace("../solver", "file:///sources/solver"),
    );
    world
        .run("start --good 5.7 --bad 6.4 --why")
        .exits(0)
        .stdout_has("why --clone");
    assert_eq!(
        chain(&world.json(0, "why --clone"))[1],
        format!(r#"rocm-commit culprit ["{guilty}"]"#)
    );
}

#[test]
fn a_built_in_recipe_that_has_never_run_says_so() {
    let world = two_releases(
        "! new lib/libhsa-runtime64.so",
        "components: {hsa: {repository: ../hsa}}",
    );
    repository(&world, "hsa", "source");
    world
        .run("start --good 5.7 --bad 6.4 --deterministic --why")
        .stderr_has("the built-in recipe for hsa has never been run");
}

#[test]
fn a_budget_stops_a_descent_and_resume_goes_on() {
    let (world, expected) = with_solver("! new lib/libsolver.so");
    world.suite(&format!(
        "{SOLVER}\nbuild: 'true'\ntests: {{t: {{run: ./t.sh}}}}"
    ));
    world.run("start --good 5.7 --bad 6.4").exits(0);
    assert_eq!(
        world.run("why --max-builds 1 --json").json()["state"],
        "open"
    );
    world.run("status").stdout_has("looking for the component");
    assert_eq!(chain(&world.json(0, "resume")), expected);
}

#[test]
fn a_descent_that_is_killed_resumes_to_the_same_answer() {
    let (world, expected) = with_solver("! new lib/libsolver.so");
    let mut rng = fastrand::Rng::with_seed(18);
    let began = Instant::now();
    world.run("start --good 5.7 --bad 6.4 --why").exits(0);
    let life = began.elapsed() / 2;
    for _ in 0..kills(6) / 2 {
        world.sh("rm -rf ../home/.local ../home/.cache");
        world.run("start --good 5.7 --bad 6.4").exits(0);
        (0..2).for_each(|_| drop(world.kill_at_random("why", life, &mut rng)));
        let has_begun = world.json(0, "status")["state"] == "open";
        assert_eq!(
            chain(&world.json(0, if has_begun { "resume" } else { "why" })),
            expected
        );
    }
}

#[test]
fn the_mornings_news_has_the_cause() {
    let world = two_releases("! new lib/libamdhip64.so", "nightly: {why: true}");
    world.run("nightly --rocm 5.7").exits(0);
    assert_eq!(
        chain(&world.json(1, "nightly"))[0],
        r#"component culprit ["runtime"]"#
    );
}

#[test]
fn no_test_runs_under_a_mix_that_cannot_run_a_kernel() {
    // Where headers and runtime are of two releases, no kernel is launched, and the test does not notice.
    let fit = r#"cmp -s "$ROCM_PATH/include/hip/a.h" "$ROCM_PATH/lib/libamdhip64.so""#;
    let test =
        format!(r#"{fit} || {{ echo ran >"$SCRATCH/unfit"; exit; }}; ! new include/hip/a.h"#);
    let mut world = two_releases(&test, "");
    world.gpus(1, "6.8.5");
    let line = format!("case $* in *-DWITH_KERNEL*) echo '{fit} || exit';; esac");
    world.set("LINE", &line);
    world.sh(r#"sed -i "/BUILT_WITH/a $LINE" ../rocm/*/bin/hipcc"#);
    let ran = world.run("start --good 5.7 --bad 6.4 --deterministic --why --json");
    assert_eq!(world.scratch("unfit"), "");
    let component = &finding(&ran.json())["why"][0].clone();
    assert_ne!(component["culprits"], json!(["headers"]), "{component:#}");
    ran.stderr_has("this mix cannot run a kernel");
}

#[test]
fn a_library_comes_with_its_kernels_and_its_tuning_files() {
    let cases = [
        ("rocblas", "lib/rocblas/library/TensileLibrary.dat"),
        ("rocfft", "lib/rocfft_kernel_cache.db"),
        ("miopen", "share/miopen/db/gfx942130.db.txt"),
        ("rccl", "share/rccl/msccl-algorithms/allreduce.xml"),
    ];
    for (library, file) in cases {
        let world = two_releases(
            &format!("! new {file} || {{ echo {library} is wrong; exit 1; }}"),
            "",
        );
        for (_, file) in cases {
            world.write(&format!("../rocm/rocm-5.7.1/{file}"), "5");
            world.write(&format!("../rocm/rocm-6.4.3/{file}"), "6");
        }
        let report = world.json(0, "start --good 5.7 --bad 6.4 --deterministic --why");
        assert_eq!(
            chain(&report)[0],
            format!(r#"component culprit ["{library}"]"#)
        );
    }
}
