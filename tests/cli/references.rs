//! `compare`: a test's output against that of the good end, the baseline, or the last good night.

use crate::common::*;

/// The energy drifts within the tolerance at every commit, and jumps at commit 5.
const SIMULATION: &str = r#"n=$(cat n); mkdir -p out; echo "in $PWD" >out/energy.txt
      echo "energy $((n < 5 ? 1 : 2)).00000$n" | tee -a out/energy.txt; echo "pid $$" >&2"#;

fn simulating(last: usize, compare: &str) -> (World, Vec<String>) {
    let world = World::new();
    let ids = world.history(last);
    world.suite(&format!(
        "tests:\n  sim:\n    compare: {compare}\n    run: |\n      {SIMULATION}\n"
    ));
    (world, ids)
}

#[test]
fn a_bisection_finds_where_files_or_output_leave_the_good_ends() {
    let by_command = r#"{files: out/energy.txt, command: 'grep -q "$(grep -o "energy ." "$GPUBISECT_REFERENCE/out/energy.txt")" out/energy.txt'}"#;
    for compare in [
        "{files: [out], rtol: 1e-3}",
        "{stdout: true, atol: 1e-3}",
        by_command,
    ] {
        let (world, ids) = simulating(7, compare);
        let report = world.json(0, "start --good c0 --bad c7");
        assert_eq!(finding(&report)["first_bad"], ids[5], "{compare}");
        assert_eq!(finding(&report)["kind"], "wrong-result");
    }
}

#[test]
fn a_gate_says_where_and_by_how_much_and_makes_its_reference_once() {
    let (world, _) = simulating(5, "{files: [out], rtol: 1e-3}");
    world.run("run --baseline c4").exits(1).stdout_has(
        "out/energy.txt differs from the reference\n  first at line 2: 2.000005 for 1.000004, off by 1.0e0",
    );
    assert_eq!(world.json(0, "run --commit c3 --baseline c4")["runs"], 1);
    world.commit(6);
    world
        .run("run")
        .exits(0)
        .stderr_has("no output is compared");
    let current = world.json(0, "failures --current");
    assert_eq!(rows(&current["current"], "test state"), ["sim fail"]);
}

#[test]
fn a_reference_that_does_not_agree_with_itself_blames_nothing() {
    let world = World::new();
    world.history(3);
    world.suite("tests: {fine: {run: 'true'}, sim: {run: 'echo $$', compare: {stdout: true}}}");
    world
        .run("run --baseline c0")
        .exits(3)
        .stderr_has("give different outputs");
    let hunt = world.run("start --good c0 --bad c3 sim");
    assert!(
        hunt.code != 0 && !hunt.out.contains("culprit"),
        "{}",
        hunt.out
    );
    hunt.stderr_has("give different outputs");
}

#[test]
fn nights_compare_with_the_last_good_one_until_new_references_are_taken() {
    let (world, _) = simulating(0, "{stdout: true, atol: 2.5e-6}");
    for commit in [1, 2, 4] {
        world.commit(commit);
        world.run("nightly").exits(0);
    }
    let culprit = world.commit(5);
    let news = world.json(1, "nightly");
    assert_eq!(news["findings"][0]["first_bad"], culprit);
    world.commit(6);
    world.run("gc --builds 0").exits(0);
    assert_eq!(world.json(0, "nightly")["changes"], json!([]));
    let accepted = world.json(0, "nightly --new-references");
    assert_eq!(rows(&accepted["changes"], "change"), ["fixed"]);
}

#[test]
fn a_new_release_is_compared_with_the_one_before_it() {
    let mut world = World::new();
    world.installs("5.7.1");
    world.suite("tests: {sim: {run: 'echo $GPUBISECT_ROCM', compare: {stdout: true}}}");
    world.run("nightly").exits(0);
    world.installs("6.4.3");
    assert_eq!(
        world.json(1, "nightly")["findings"][0]["first_bad"],
        "6.4.3"
    );
}

#[test]
fn every_stage_of_why_compares_with_the_good_end() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    for release in ["5.7.1", "6.4.3"] {
        for file in ["include/hip/a.h", "include/hip/b.h", "lib/libamdhip64.so"] {
            world.write(&format!("../rocm/rocm-{release}/{file}"), &release[..1]);
        }
    }
    world.suite(
        r#"tests: {sim: {run: 'cat "$ROCM_PATH/include/hip/b.h"', compare: {stdout: true}}}"#,
    );
    world.run("start --good 5.7 --bad 6.4").exits(0);
    let report = world.json(0, "why");
    assert_eq!(
        rows(&finding(&report)["why"], "step culprits")[..2],
        [r#"component ["headers"]"#, r#"file ["hip/b.h"]"#]
    );
}

#[test]
fn a_comparison_that_cannot_work_is_refused() {
    let world = World::new();
    for (compare, complaint) in [
        ("{rtol: 1}", "nothing to compare"),
        ("{stdout: true, atol: -1}", "at least 0"),
        ("{files: ../x}", "below the suite's folder"),
        ("{files: x, command: cmp, rtol: 1}", "do not reach"),
    ] {
        world.suite(&format!("tests: {{t: {{run: x, compare: {compare}}}}}"));
        world.run("check").exits(2).stderr_has(complaint);
    }
}
