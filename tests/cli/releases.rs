//! Bisection across installs.

use crate::common::*;

const NINE: &str = "5.3.0 5.3.3 5.4.0 5.4.3 5.5.1 5.6.0 5.6.1 5.7.0 5.7.1";

/// A test that fails from `version` on.
fn fails_from(version: &str) -> String {
    format!(
        "{{run: '[ $(echo $GPUBISECT_ROCM | tr -d .) -lt {} ]'}}",
        version.replace('.', "")
    )
}

fn nine(tests: &str) -> World {
    let mut world = World::new();
    world.installs(NINE);
    world.suite(&format!(
        "build: echo >>\"$SCRATCH/builds\"\ntests:\n{tests}"
    ));
    world
}

#[test]
fn nine_candidates_take_at_most_eight_builds_and_asking_again_only_confirms() {
    for culprit in NINE.split(' ').skip(1) {
        let world = nine(&format!("  t: {}", fails_from(culprit)));
        let report = world.json(0, "start --good 5.3.0 --bad 5.7");
        assert_eq!(
            rows(&report["findings"], "verdict axis first_bad"),
            [format!("culprit rocm {culprit}")]
        );
        assert!(
            report["builds"] == world.scratch("builds").lines().count()
                && report["builds"].as_u64().unwrap() <= 8
        );
        let again = world.json(0, "start --good 5.3.0 --bad 5.7");
        assert_eq!(
            [&again["builds"], &finding(&again)["confirmed"]],
            [&json!(2), &json!(true)]
        );
        let trusting = world.json(0, "start --good 5.3.0 --bad 5.7 --trust-stored");
        assert_eq!([&trusting["builds"], &trusting["runs"]], [0, 0]);
        assert_eq!(finding(&trusting)["confirmed"], false);
    }
}

#[test]
fn it_says_which_ends_it_took_and_what_the_gap_hides() {
    let world = nine(&format!("  t: {}", fails_from("5.5.1")));
    let ran = world
        .run("start --good 5.3 --bad 5.7")
        .exits(0)
        .stderr_has("--good 5.3 is ROCm 5.3.3");
    ran.stdout_has("t: wrong result, began after ROCm 5.4.3 and by 5.5.1 (gfx90a)")
        .stdout_has("not there to test: 5.5.0");
    world
        .run("start --good 5.2 --bad 5.7")
        .exits(2)
        .stderr_has("no ROCm install matches 5.2")
        .stderr_has("the nearest above is 5.3.0");
    world
        .run("start --good 5.7 --bad 5.3")
        .exits(2)
        .stderr_has("--find-fix");
}

#[test]
fn with_no_test_named_it_finds_all_that_regressed() {
    let world = nine(&format!(
        "  a: {0}\n  b: {0}\n  c: {1}\n  fine: {{run: 'true'}}\n  never: {{run: 'false'}}",
        fails_from("5.4.3"),
        fails_from("5.7.0")
    ));
    let report = world.json(0, "start --good 5.3 --bad 5.7");
    assert_eq!(
        rows(&report["findings"], "tests first_bad"),
        [r#"["a","b"] 5.4.3"#, r#"["c"] 5.7.0"#]
    );
    assert_eq!(
        rows(
            &world.json(1, "start --good 5.3 --bad 5.7 fine never")["findings"],
            "verdict"
        ),
        ["no-change", "not-reproduced"]
    );
}

#[test]
fn editing_the_script_makes_stored_results_stale() {
    let mut world = World::new();
    world.installs(NINE);
    for (script, path) in [
        ("check.sh", "./check.sh".to_string()),
        ("../outside.sh", format!("'{}'", world.path("outside.sh"))),
    ] {
        for culprit in ["5.4.0", "5.6.1"] {
            world.write(
                script,
                &format!(
                    "#!/bin/sh\n[ $(echo $GPUBISECT_ROCM | tr -d .) -lt {} ]",
                    culprit.replace('.', "")
                ),
            );
            assert_eq!(
                finding(&world.json(0, &format!("start --good 5.3 --bad 5.7 -- {path}")))["first_bad"],
                culprit
            );
        }
    }
}

#[test]
fn another_match_of_the_bad_end_is_tried_if_the_newest_passes() {
    let world = nine("  t: {run: '[ $GPUBISECT_ROCM != 5.7.0 ]'}");
    assert_eq!(
        finding(&world.json(0, "start --good 5.3 --bad 5.7"))["first_bad"],
        "5.7.0"
    );
}

#[test]
fn a_build_that_fails_hides_a_wrong_result_and_is_a_regression_of_its_own() {
    let mut world = World::new();
    world.installs("5.2.3 5.7.1 6.4.3 7.2.4");
    world.write("k.hip", "#error 5.7.1\n[ $BUILT_WITH = 5.2.3 ]");
    world.suite("tests:\n  k: {kernel: k.hip, needs: host}\n  on_gpu: {kernel: k.hip}");
    let report = world.json(0, "start --good 5.2 --bad 7.2");
    assert_eq!(
        rows(&report["findings"], "verdict last_good first_bad suspects"),
        [r#"range 5.2.3 6.4.3 ["5.7.1","6.4.3"]"#]
    );
    assert_eq!(
        rows(
            &world.json(0, "start --good 5.2 --bad 5.7")["findings"],
            "tests kind"
        ),
        [r#"["k","on_gpu"] build-error"#]
    );
    assert_eq!(
        finding(&world.json(0, "start --good 5.2 --bad 7.2 --any-failure k"))["first_bad"],
        "5.7.1"
    );
    assert_eq!(
        rows(
            &world.json(0, "start --bad 5.7 --good 7.2 --find-fix k")["findings"],
            "last_bad first_good"
        ),
        ["5.7.1 6.4.3"]
    );
}

#[test]
fn when_both_changed_the_corners_say_who_is_to_blame() {
    let mut world = World::new();
    world.installs("5.3.0 5.5.0 5.7.0");
    let ids = world.history(8);
    let (old_rocm, old_code) = ("[ $GPUBISECT_ROCM = 5.3.0 ]", "[ $(cat n) -lt 6 ]");
    world.suite(&format!("tests:\n  by_rocm: {{run: '{old_rocm}'}}\n  by_code: {{run: '{old_code}'}}\n  by_both: {{run: '{old_rocm} || {old_code}'}}"));
    let report = world.json(0, "start --good 5.3 --good c0 --bad 5.7 --bad HEAD");
    let expected = [
        format!(r#"["by_both"] together commit {}"#, ids[6]),
        r#"["by_both"] together rocm 5.5.0"#.into(),
        format!(r#"["by_code"] code commit {}"#, ids[6]),
        r#"["by_rocm"] rocm rocm 5.5.0"#.into(),
    ];
    assert_eq!(
        rows(&report["findings"], "tests blame axis first_bad"),
        expected
    );
    world.sh("git tag 5.7");
    world
        .run("start --good 5.3 --bad 5.7")
        .exits(2)
        .stderr_has("rocm:5.7 or git:5.7");
}

#[test]
fn isolation_tells_the_compiler_from_the_runtime() {
    let mut world = World::new();
    world.installs("5.2.3 5.7.1");
    let (built, runs) = (
        "[ $BUILT_WITH = 5.2.3 ]",
        "grep -q 5.2.3 \"$ROCM_PATH/.info/version\"",
    );
    let same = "grep -q $BUILT_WITH \"$ROCM_PATH/.info/version\" || exit 127; ".to_string() + built;
    let kernels = [
        ("a", built.to_string()),
        ("b", runs.into()),
        ("c", format!("{built} || {runs}")),
        ("d", same),
    ];
    kernels
        .iter()
        .for_each(|(name, text)| world.write(&format!("{name}.hip"), text));
    world.suite(
        &kernels
            .iter()
            .fold("tests:\n".to_string(), |text, (name, _)| {
                text + &format!("  {name}: {{kernel: {name}.hip, needs: host}}\n")
            }),
    );
    let expected = [
        r#"["a"] compiler"#,
        r#"["b"] runtime"#,
        r#"["c"] both"#,
        r#"["d"] null"#,
    ];
    assert_eq!(
        rows(
            &world.json(0, "start --good 5.2 --bad 5.7 --isolate")["findings"],
            "tests side"
        ),
        expected
    );
    world
        .run("status")
        .stdout_has("the installs cannot be crossed");
}

#[test]
fn a_crossed_run_is_told_the_version_that_runs_it_and_a_fix_is_not_blamed() {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1");
    let line = "start --find-fix --bad 5.3 --good 5.7 --isolate -- '[ $GPUBISECT_ROCM = 5.7.1 ]'";
    world
        .run(line)
        .exits(0)
        .stdout_has("the runtime has the fix");
}

#[test]
fn a_range_behind_another_failure_says_how_to_count_it() {
    let mut world = World::new();
    world.installs("5.3.0 5.4.3 5.5.1");
    let test = "-- 'case $GPUBISECT_ROCM in 5.4*) exit 1;; 5.5*) kill -SEGV $$;; esac'";
    world
        .run(&format!("start --good 5.3 --bad 5.5 {test}"))
        .exits(0)
        .stdout_has("--any-failure");
    let report = world.json(
        0,
        &format!("start --good 5.3 --bad 5.5 --any-failure {test}"),
    );
    assert_eq!(finding(&report)["first_bad"], "5.4.3");
}

#[test]
fn a_broken_build_is_found_on_a_machine_that_cannot_run_what_builds() {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1 6.4.3 7.2.4");
    let line = "start --good 5.3 --bad 7.2 --build '[ $GPUBISECT_ROCM != 7.2.4 ]' --";
    world
        .run(&format!("{line} 'echo hipErrorNoDevice; exit 1'"))
        .exits(0)
        .stdout_has("6.4.3 builds, and 7.2.4 does not");
    world.run(&format!("{line} ./missing")).exits(3);
}
