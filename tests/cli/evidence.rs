//! Stale, spoiled and one-off evidence. It may steer a search, and must never convict.

use rustix::process::Signal;

use crate::common::*;

/// The release or the subject of the commit that a search blames, or else its verdict.
#[track_caller]
fn blamed(world: &World, line: &str) -> String {
    let report = world.run(&format!("--json {line}")).json();
    let found = finding(&report);
    match (
        found["verdict"].as_str().unwrap(),
        found["first_bad"].as_str(),
    ) {
        ("culprit", Some(id)) if found["axis"] == "commit" => {
            world.sh(&format!("git log -1 --format=%s {id}"))
        }
        ("culprit", Some(release)) => release.into(),
        (verdict, _) => verdict.into(),
    }
}

#[track_caller]
fn outcome(world: &World) -> String {
    rows(&world.run("--json run").json()["results"], "outcome").join(" ")
}

#[test]
fn a_metric_is_read_from_the_whole_output() {
    let world = World::new();
    world.history(6);
    world
        .test("pad=$((n < 4 ? 5 : 40000)); echo cold: 700 us; seq $pad; echo warm: 9 us; seq $pad");
    world.suite(
        "build: cp n built\ntests:\n  t: {run: ./t.sh, metrics: {us: {pattern: ': (\\d+) us'}}}",
    );
    assert_eq!(
        blamed(&world, "start --good c0 --bad c6 --metric us --tries 6"),
        "no-change"
    );
    assert_eq!(world.json(0, "run")["results"][0]["metrics"]["us"], 9.0);
}

#[test]
fn a_pattern_is_sought_in_the_whole_output() {
    let world = World::new();
    world.history(6);
    world.test("seq 40000; [ $n -lt 4 ] || echo the lattice is torn; seq 40000; [ $n -lt 2 ]");
    assert_eq!(
        blamed(&world, "start --good c0 --bad c4 --match 'lattice is torn'"),
        "range"
    );
    assert_eq!(
        finding(&world.json(0, "status"))["last_good"],
        world.sh("git rev-parse c1")
    );
}

#[test]
fn a_finding_links_the_culprits_own_log() {
    let world = World::new();
    world.history(16);
    world.test("[ ! -e \"$SCRATCH/ill\" ] || { echo fan stopped; exit 1; }; [ $n -lt 11 ] || { echo sum is wrong; exit 1; }");
    world.write("../scratch/ill", "");
    world.run("run --commit c8 --repeat 20").exits(1);
    world.sh("rm ../scratch/ill");
    assert_eq!(blamed(&world, "start --good c0 --bad c16 t"), "change 11");
    let status = world.run("status").out;
    let show = status
        .lines()
        .find_map(|line| line.trim().strip_prefix("log: gpubisect "))
        .unwrap();
    world.run(show).stdout_has("sum is wrong");
}

#[test]
fn an_incremental_tree_that_misses_a_change_misleads_no_hunt() {
    let world = World::new();
    // Commit 5 changes only the rule, which make does not notice until the input changes.
    world.sh(r#"git init -q; for i in $(seq 0 8); do
        printf 'status: input\n\techo %s >status\n' $((i >= 5)) >Makefile; [ $i = 5 ] || echo $i >input
        git add .; git commit -qm "change $i"; done"#);
    for flag in ["--incremental", ""] {
        let line =
            format!("start --good HEAD~8 --bad HEAD {flag} --build make -- 'exit $(cat status)'");
        assert_eq!(blamed(&world, &line), "change 5", "{flag}");
    }
}

/// The bug comes at commit 3, is reverted at 7, and comes back at 8.
fn with_a_bug_that_comes_back() -> World {
    let world = World::new();
    world.sh(r#"git init -q; for i in $(seq 0 8); do
        echo $i >n; echo $((i >= 3 && i != 7)) >bug; git add .; git commit -qm "change $i"; done"#);
    world
}

#[test]
fn an_incremental_tree_that_misses_a_revert_does_not_get_the_dead_bug_blamed() {
    let world = with_a_bug_that_comes_back();
    // At the revert, an incremental build keeps the `status` that the tree already has.
    let build = "if [ ! -e status ] || [ $(cat n) != 7 ]; then cp bug status; fi";
    let flags = "--incremental --deterministic";
    let line =
        format!("start --good HEAD~8 --bad HEAD {flags} --build '{build}' -- 'exit $(cat status)'");
    assert_eq!(blamed(&world, &line), "change 8");
}

#[test]
fn an_incremental_tree_that_misses_a_branchs_bug_does_not_get_its_merge_blamed() {
    let world = World::new();
    world.sh("git init -q -b main; echo 0 >bug; git add .; git commit -qm base
        git checkout -qb side; echo 1 >bug; git commit -qam guilty
        git checkout -q main; echo >main; git add .; git commit -qm other; git merge -q --no-ff -m merge side");
    // On the branch, an incremental build writes a passing `status`, although the bug is there.
    let build = "if [ ! -e status ] || [ -e main ]; then cp bug status; else echo 0 >status; fi";
    let flags = "--incremental --deterministic";
    let line =
        format!("start --good HEAD~2 --bad HEAD {flags} --build '{build}' -- 'exit $(cat status)'");
    assert_eq!(blamed(&world, &line), "guilty");
}

#[test]
fn a_range_whose_bug_was_reverted_gives_way_to_the_live_break() {
    let world = with_a_bug_that_comes_back();
    // The commit before the first bug does not build.
    let line = "start --good HEAD~8 --bad HEAD --deterministic --build '[ $(cat n) != 2 ]' -- 'exit $(cat bug)'";
    assert_eq!(blamed(&world, line), "change 8");
}

#[test]
fn what_a_killed_run_left_does_not_fail_its_commit() {
    for stop in [Signal::KILL, Signal::TERM, Signal::INT] {
        let world = World::new();
        world.history(16);
        let stall = r#"if [ $n = 8 ] && mkdir "$SCRATCH/once"; then echo >"$SCRATCH/stalled"; sleep 100; fi"#;
        world.test(&format!(
            "[ -e table ] || {{ : >table; {stall}; echo whole >table; }}\n[ -s table ] && [ $n -lt 13 ]"
        ));
        let child = world.spawn("start --good c0 --bad c16");
        wait_until("the test stalls", || !world.scratch("stalled").is_empty());
        signal(&child, stop);
        finish(child);
        assert_eq!(blamed(&world, "resume"), "change 13");
    }
}

#[test]
fn the_users_own_programs_and_code_objects_are_built_again() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.write("main.c", "int main(void) { return MAJOR == 6; }");
    world.write(
        "Makefile",
        "check: app\n\t./app\napp: main.c\n\tcc -DMAJOR=$(firstword $(subst ., ,$(GPUBISECT_ROCM)) 0) main.c -o app\n\
         k.co:\n\techo __CLANG_OFFLOAD_BUNDLE__$(GPUBISECT_ROCM) >k.co\n",
    );
    world.sh("git init -q; git add .; git commit -qm all; make -s app k.co");
    for rest in [
        "-- make check",
        "--build 'make k.co' -- '! grep -q 6.4 k.c[o]'",
    ] {
        assert_eq!(
            blamed(&world, &format!("start --good 5.7 --bad 6.4 {rest}")),
            "6.4.3",
            "{rest}"
        );
    }
}

#[test]
fn a_variable_that_only_a_tool_reads_causes_a_rebuild() {
    for suite in [
        "build: make\ntests: {t: {run: ./app}}",
        "tests: {t: {build: make, run: ./app}}",
    ] {
        let mut world = World::new();
        world.suite(suite);
        world.write(
            "main.c",
            "#include <level.h>\nint main(void) { return LEVEL + EXTRA; }",
        );
        world.write("GNUmakefile", "include rules.mk");
        world.write(
            "rules.mk",
            "TUNE ?= 0\napp:\n\tcc -DEXTRA=$(TUNE) main.c -o app",
        );
        (0..2).for_each(|level| {
            world.write(
                &format!("../scratch/{level}/level.h"),
                &format!("#define LEVEL {level}"),
            )
        });
        let [good, bad] = ["scratch/0", "scratch/1"].map(|folder| world.path(folder));
        world.set("C_INCLUDE_PATH", &good);
        for (name, failing, passing) in [
            ("TUNE", "1", "0"),
            ("MAKEFLAGS", "TUNE=1", ""),
            ("C_INCLUDE_PATH", &bad, &good),
        ] {
            world.set(name, failing);
            assert_eq!(outcome(&world), "fail", "{name}");
            world.set(name, passing);
            assert_eq!(outcome(&world), "pass", "{name}");
        }
    }
}

#[test]
fn declared_inputs_count_and_ignored_variables_do_not() {
    let mut world = World::new();
    world.write("../scratch/data/deep/status", "0");
    world.suite("inputs: [../scratch/data]\nignore_env: [NOISE_*]\nbuild: cp \"$SCRATCH\"/data/*/status .\ntests: {t: {run: exit $(cat status)}}");
    assert_eq!(outcome(&world), "pass");
    world.set("NOISE_LEVEL", "3");
    assert_eq!(world.json(0, "run")["builds"], 0);
    world.write("../scratch/data/deep/status", "11");
    world
        .run("run")
        .exits(1)
        .stderr_has("as this changed: the file ../scratch/data");
}

#[test]
fn a_merge_that_brings_a_reverted_bug_back_is_blamed() {
    let world = World::new();
    world.sh("git init -q; put() { echo $2 >$1; git add $1; git commit -qm \"$3\"; }
        put status 0 base; git tag base; put status 1 bug; git branch side; put a 1 a; put status 0 'take it out'; put a 2 b
        git checkout -q side; put s 1 s1; put s 2 s2; put s 3 s3; git checkout -q main
        git merge -q --no-commit side; put status 1 merge; put a 3 tip");
    assert_eq!(
        blamed(
            &world,
            "start --good base --bad HEAD -- 'exit $(cat status)'"
        ),
        "merge"
    );
}

#[test]
fn of_a_reverted_break_and_a_live_one_the_live_one_is_blamed() {
    let world = World::new();
    world.sh("git init -q; for i in $(seq 0 24); do echo $i >n; git add n
        case $i in 3 | 21) echo $i >bug; git add bug ;; esac
        if [ $i = 19 ]; then git rm -q bug; git commit -qm 'Revert \"change 3\"' -m \"This reverts commit $(git rev-parse HEAD~15).\"
        else git commit -qm \"change $i\"; fi; done");
    assert_eq!(
        blamed(&world, "start --good HEAD~24 --bad HEAD -- test ! -e bug"),
        "change 21"
    );
}

#[test]
fn a_build_that_failed_once_is_not_blamed() {
    let reasons = [
        "curl: (6) Could not resolve host: example.invalid",
        "cc1plus: fatal error: a.h: Stale file handle",
        "ar: libm.a: Input/output error",
        "sh: fork: Resource temporarily unavailable",
        "something that no table knows",
    ];
    for reason in reasons {
        let world = World::new();
        world.history(8);
        world.write("../scratch/reason", reason);
        let build = r#"if [ $(cat n) = 8 ] && mkdir "$SCRATCH/once"; then cat "$SCRATCH/reason"; exit 2; fi"#;
        let line = format!("start --good c0 --bad c8 --build '{build}' -- '[ $(cat n) -lt 3 ]'");
        assert_eq!(
            [blamed(&world, &line), blamed(&world, &line)],
            ["change 3"; 2],
            "{reason}"
        );
    }
}

#[test]
fn a_tests_own_build_that_is_changed_back_is_done_again() {
    let world = World::new();
    let after_building = |status: u8| {
        world.suite(&format!(
            "build: 'true'\ntests:\n  t: {{build: echo {status} >made, run: exit $(cat made)}}"
        ));
        outcome(&world)
    };
    assert_eq!([0, 1, 0].map(after_building), ["pass", "fail", "pass"]);
}

#[test]
fn a_test_that_passes_once_in_a_checkout_is_hunted_in_few_runs() {
    let world = World::new();
    world.history(32);
    assert_eq!(
        blamed(
            &world,
            "start --good c0 --bad c32 -- 'mkdir plots && [ $(cat n) -lt 9 ]'"
        ),
        "change 9"
    );
    assert!(world.json(0, "status")["runs"].as_u64().unwrap() < 100);
}

#[test]
fn an_install_that_is_patched_deep_inside_is_no_longer_blamed() {
    let mut world = World::new();
    world.installs("6.3.3 6.4.3");
    let library = "lib/llvm/lib/clang/19/lib/status";
    let patch =
        |release: &str, text: &str| world.write(&format!("../rocm/rocm-{release}/{library}"), text);
    let line = format!(
        "start --good 6.3 --bad 6.4 --tries 5 --build 'cp \"$ROCM_PATH/{library}\" .' -- 'exit $(cat status)'"
    );
    patch("6.3.3", "0");
    patch("6.4.3", "1");
    assert_eq!(blamed(&world, &line), "6.4.3");
    patch("6.4.3", "00");
    assert_eq!(blamed(&world, &line), "not-reproduced");
}

#[test]
fn a_change_that_no_key_can_see_is_caught_by_confirmation() {
    let world = World::new();
    world.history(16);
    world.suite(
        "build: 'cat \"$SCRATCH\"/lim* >limit'\ntests: {t: {run: '[ $(cat n) -lt $(cat limit) ]'}}",
    );
    for limit in [5, 12, 3] {
        world.write("../scratch/limit", &limit.to_string());
        assert_eq!(
            blamed(&world, "start --good c0 --bad c16 t"),
            format!("change {limit}")
        );
        assert_eq!(finding(&world.json(0, "status"))["confirmed"], true);
    }
}

#[test]
fn a_checkout_follows_sparse_patterns_and_edits_that_git_overlooks() {
    let world = World::new();
    world.write("data/table", "");
    world.write("status", "0");
    world.suite("tests: {t: {run: 'test -e data/table && exit $(cat status)'}}");
    world.sh("git init -q; git add .; git commit -qm all; git sparse-checkout set other");
    assert_eq!(outcome(&world), "fail");
    world.sh("git sparse-checkout disable");
    assert_eq!(outcome(&world), "pass");
    world.sh("git update-index --assume-unchanged status; echo 1 >status");
    assert_eq!(outcome(&world), "fail");
}

#[test]
fn tests_that_break_together_for_different_reasons_keep_their_own() {
    let mut world = World::new();
    world.installs("6.3.3 6.4.3");
    let test = |name| {
        format!(
            "  {name}: {{run: '[ $GPUBISECT_ROCM = 6.3.3 ] || {{ echo {name} is off; exit 1; }}'}}\n"
        )
    };
    world.suite(&format!("tests:\n{}{}", test("mass"), test("energy")));
    assert_eq!(
        rows(
            &world.json(0, "start --good 6.3 --bad 6.4")["findings"],
            "tests signature"
        ),
        [r#"["energy"] energy is off"#, r#"["mass"] mass is off"#]
    );
}

#[test]
fn the_command_to_reproduce_keeps_every_flag_that_mattered() {
    let mut world = World::new();
    world.installs("6.3.3 6.4.3");
    world.run("start --good 6.3 --bad 6.4 --deterministic --timeout 0.5s -- '[ $GPUBISECT_ROCM = 6.3.3 ] || sleep 60'").exits(0);
    world
        .run("report --bisection 1")
        .stdout_has("--timeout 0.5s");
    world.suite("tests: {t: {run: '[ $GPUBISECT_ROCM = 6.3.3 ]', disabled: true}}");
    world
        .run("start --good 6.3 --bad 6.4 --include-disabled")
        .exits(0);
    world.run("report").stdout_has("--include-disabled");
}

#[test]
fn a_good_end_that_fails_to_build_once_is_built_again() {
    let world = World::new();
    let ids = world.history(4);
    let once = r#"[ $(cat n) != 0 ] || ! mkdir "$SCRATCH/once""#;
    world.suite(&format!(
        "build: '{once}'\ntests: {{t: {{run: '[ $(cat n) = 0 ]'}}}}"
    ));
    assert_eq!(
        finding(&world.json(0, "start --good c0 --bad HEAD"))["first_bad"],
        ids[1]
    );
}
