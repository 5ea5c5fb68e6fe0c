//! An answer is tested before it is given: its sides are built twice, and it is taken back.

use crate::common::*;

/// Commits 0 to 16, tagged `c0` and so on. Each adds a file of its own, after running `script` with its
/// number in `$i`.
fn project(script: &str) -> World {
    let world = World::new();
    world.sh(&format!(
        "git init -q; echo good >a; echo good >b
         for i in $(seq 0 16); do {script}
           echo $i >file$i; git add -A; git commit -qm c$i; git tag c$i; done"
    ));
    world
}

const HUNT: &str = "start --good c0 --bad c16 --deterministic";
const NO_BUG: &str = "'! grep -q bug a b'";

/// Each finding's culprit, as its tag, with what taking it back did.
fn causes(world: &World, report: &Value) -> Vec<String> {
    let cause = |finding: &Value| {
        let tag = world.sh(&format!("git describe --tags {}", finding["first_bad"]));
        format!("{tag} {}", finding["taken_back"].as_str().unwrap_or("null"))
    };
    items(&report["findings"]).iter().map(cause).collect()
}

#[test]
fn testing_an_answer_costs_four_builds_and_trusting_it_none() {
    let world = project("[ $i != 11 ] || echo bug >a");
    let build = r#"--build 'git log -1 --format=%s >>"$SCRATCH/builds"'"#;
    let trusted = world.json(0, &format!("{HUNT} --trust-stored {build} -- {NO_BUG}"));
    assert_eq!(causes(&world, &trusted), ["c11 null"]);
    assert_eq!(finding(&trusted)["confirmed"], false);
    let searched = world.scratch("builds");
    world.sh(r#"rm "$SCRATCH/builds""#);

    let tested = world.json(0, &format!("{HUNT} --rebuild {build} -- {NO_BUG}"));
    assert_eq!(causes(&world, &tested), ["c11 cures"]);
    assert_eq!(tested["builds"], searched.lines().count() + 4);
    let builds = world.scratch("builds");
    let sides: Vec<_> = builds
        .lines()
        .filter(|name| ["c10", "c11"].contains(name))
        .collect();
    assert_eq!(sides, ["c10", "c11", "c11", "c10"]);
    assert_eq!(
        world.count("SELECT count(*) FROM findings WHERE taken_back = 'cures'"),
        1
    );
}

#[test]
fn two_causes_that_are_both_live_are_both_reported() {
    let world = project("case $i in 3) echo bug >a ;; 12) echo bug >b ;; esac");
    let report = world.json(0, &format!("{HUNT} -- {NO_BUG}"));
    assert_eq!(
        causes(&world, &report),
        ["c3 does-not-cure", "c12 does-not-cure"]
    );
    assert_eq!(
        report["findings"][1]["without"],
        json!([world.sh("git rev-parse c3")])
    );
    world.run("status").stdout_has("causes it too");
}

#[test]
fn a_break_that_was_mended_in_any_way_is_not_blamed() {
    let ways = [
        // The break of commit 3 is mended in its own line, or in another file, or in another file
        // after the live break of commit 14 has come.
        "10) echo mended >a ;;",
        "10) echo >excuse ;;",
        "15) echo >excuse ;;",
    ];
    for way in ways {
        let world = project(&format!(
            "case $i in 3) echo bug >a ;; {way} 14) echo bug >b ;; esac"
        ));
        let test = "'{ [ -e excuse ] || ! grep -q bug a; } && ! grep -q bug b'";
        let report = world.json(0, &format!("{HUNT} -- {test}"));
        assert_eq!(causes(&world, &report), ["c14 cures"], "{way}");
    }
}

#[test]
fn a_build_that_went_wrong_once_and_exited_0_convicts_nobody() {
    let world = project("[ $i != 12 ] || echo bug >a");
    let build = r#"cp a app; if [ -e file8 ] && [ ! -e file9 ] && mkdir "$SCRATCH/once"; then echo bug >app; fi"#;
    let report = world.json(
        0,
        &format!("{HUNT} --build '{build}' -- '! grep -q bug app'"),
    );
    assert_eq!(causes(&world, &report), ["c12 cures"]);
}

#[test]
fn a_break_whose_line_was_rewritten_is_taken_back_all_the_same() {
    // No commit after the first break passes, and its revert does not apply.
    let script = "case $i in 3) echo bug >a ;; 6) echo bug >b ;; 12) echo mended >a ;; esac";
    for counter in ["", "echo $i >version"] {
        let world = project(&format!("{script}; {counter}"));
        let report = world.json(0, &format!("{HUNT} -- {NO_BUG}"));
        let taken_back = if counter.is_empty() {
            "cures"
        } else {
            "untestable"
        };
        assert_eq!(causes(&world, &report), [format!("c6 {taken_back}")]);
    }
}

#[test]
fn a_revert_keeps_the_later_changes_that_are_not_in_its_way() {
    // Commit 3 breaks the first line of a file in a folder, and commit 12 mends it. Commit 6 breaks its last.
    let world = project(
        "mkdir -p src/deep; echo >src.txt; [ $i != 0 ] || seq 9 >src/deep/a
         case $i in 3) edit=1cbug ;; 6) edit=9cbug ;; 12) edit=1cmended ;; *) edit= ;; esac
         sed -i \"$edit\" src/deep/a",
    );
    let report = world.json(0, &format!("{HUNT} -- '! grep -q bug src/deep/a'"));
    assert_eq!(causes(&world, &report), ["c6 cures"]);
}

#[test]
fn a_bug_that_came_back_behind_another_is_blamed_on_the_commit_that_wrote_it_again() {
    let world =
        project("case $i in 2 | 9) echo bug >a ;; 4) echo bug >b ;; 6) echo mended >a ;; esac");
    let report = world.json(0, &format!("{HUNT} -- {NO_BUG}"));
    assert_eq!(
        causes(&world, &report),
        ["c9 does-not-cure", "c4 does-not-cure"]
    );
}

#[test]
fn the_commit_that_put_a_culprits_lines_back_is_a_suspect_too() {
    // Commit 8 mends the first bug and brings a second. Commit 9 removes the second and brings the
    // first back. So no commit after 3 passes.
    let world = project(
        "case $i in 3) echo bug >a ;; 8) echo mended >a; echo bug >b ;; 9) echo bug >a; echo good >b ;; esac",
    );
    let report = world.json(0, &format!("{HUNT} -- {NO_BUG}"));
    assert_eq!(finding(&report)["verdict"], "range");
    let suspects = world.sh("git rev-parse c3 c9");
    assert_eq!(
        finding(&report)["suspects"],
        json!(Vec::from_iter(suspects.lines()))
    );
}

#[test]
fn a_commit_that_only_depends_on_the_culprit_is_not_blamed() {
    let world = project("[ $i != 3 ] || echo bug >a");
    let test =
        "'[ -e file9 ] && [ ! -e file3 ] && { echo FAILED: no helper; exit 1; }; ! grep -q bug a'";
    let report = world.json(0, &format!("{HUNT} -- {test}"));
    assert_eq!(causes(&world, &report), ["c3 does-not-cure"]);
    world.run("status").stdout_has("or depends on the culprit");
}

#[test]
fn no_one_spoiled_build_changes_the_answer() {
    let script = "case $i in 3) echo bug >a ;; 6) echo bug >b ;; 12) echo >excuse ;; esac";
    // Each case spoils one build. It makes the good end fail, or the bad end pass, or the bad end
    // pass once commit 3 is taken back.
    for (spoiled, program) in [
        ("[ ! -e file1 ]", "bug"),
        ("[ -e file16 ]", "good"),
        ("[ -e file16 ] && [ ! -e file3 ]", "good"),
    ] {
        let world = project(script);
        let build = format!(
            r#"{{ [ -e excuse ] || cat a; cat b; }} >app; if {spoiled} && mkdir "$SCRATCH/once"; then echo {program} >app; fi"#
        );
        world.suite(&format!(
            "build: '{build}'\ntests: {{t: {{run: '! grep -q bug app'}}}}"
        ));
        let report = world.json(0, &format!("{HUNT} t"));
        assert_eq!(causes(&world, &report), ["c6 cures"], "{spoiled}");
    }
}

#[test]
fn builds_that_differ_by_chance_blame_no_commit_for_a_slowdown() {
    let world = World::new();
    world.history(8);
    // The builds of each commit are fast and slow by turns. From commit 3 on the first build is the
    // slow one, so single builds suggest a step there.
    let build = r#"n=$(cat n); echo >>"$SCRATCH/built$n"; echo $((100 + ((n >= 3) + $(wc -l <"$SCRATCH/built$n") + 1) % 2 * 8)) >speed"#;
    world.suite(&format!(
        "build: {build}\ntests: {{t: {{run: cat speed, metrics: {{ms: {{pattern: '(\\d+)'}}}}}}}}"
    ));
    let report = world.json(1, "start --good c0 --bad c8 --metric ms --deterministic t");
    assert!(!["culprit", "range"].contains(&finding(&report)["verdict"].as_str().unwrap()));
}

#[test]
fn a_hunt_that_runs_out_of_budget_says_that_its_answer_is_untested() {
    let world = project("[ $i != 11 ] || echo bug >a");
    world
        .run(&format!("{HUNT} --max-builds 6 --build true -- {NO_BUG}"))
        .exits(1)
        .stdout_has("that answer is untested");
    // One build a sitting is enough to get there.
    let done = (0..8)
        .map(|_| world.run("--json resume --max-builds 1"))
        .find(|ran| ran.code == 0);
    assert_eq!(causes(&world, &done.unwrap().json()), ["c11 cures"]);
}

#[test]
fn a_metric_that_got_better_has_changed_and_keeps_its_digits() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.suite("tests:\n  t:\n    run: 'case $GPUBISECT_ROCM in 5.*) echo 1.0 ;; *) echo 0.9999999998 ;; esac'\n    metrics: {energy: {pattern: '(\\S+)'}}");
    let flags = "--metric energy --threshold 1e-12";
    world
        .run(&format!("start --good 5.7 --bad 6.4 {flags}"))
        .exits(1)
        .stdout_has("in the other direction");
    world
        .run(&format!("start --find-fix --bad 5.7 --good 6.4 {flags}"))
        .exits(0)
        .stdout_has("energy went from 1 to 0.9999999998");
}

#[test]
fn why_tells_a_commit_that_only_triggers_a_failure_under_one_release() {
    let mut world = project("[ $i != 11 ] || echo bug >a");
    world.installs("5.7.1 6.4.3");
    let test = "'[ $GPUBISECT_ROCM = 5.7.1 ] || ! grep -q bug a'";
    world
        .run(&format!("{HUNT} --rocm 6.4 --why -- {test}"))
        .exits(0)
        .stdout_has("passes under ROCm 5.7.1, so it only triggers");
    world
        .run(&format!("{HUNT} --rocm 6.4 --why -- {NO_BUG}"))
        .exits(0)
        .stdout_has("fails under ROCm 5.7.1 too");
}

#[test]
fn the_debug_log_says_why_each_result_was_trusted_or_not() {
    let mut world = project("[ $i != 11 ] || echo bug >a");
    world.set("GPUBISECT_LOG", "debug");
    let hunt = format!("{HUNT} -- {NO_BUG}");
    world
        .run(&hunt)
        .stderr_has("trusted: it ran alone in a clean build");
    world.run(&hunt).stderr_has("steers only: it was stored");
    world.set("CFLAGS", "-O1");
    world
        .run(&hunt)
        .stderr_has("not trusted: its build, test or environment has changed");
}
