//! `run --baseline`: only what the baseline does not have stops a branch.

use crate::common::*;

/// A project whose file `n` holds 0 on `main`, and 1 on the branch that is checked out. Each test
/// is a name and a script, which has that number in `$n`.
fn on_a_branch(tests: &[(&str, &str)]) -> World {
    let world = World::new();
    world.history(0);
    world.sh("git checkout -qb topic");
    world.commit(1);
    let mut suite = "build: cat n >>\"$SCRATCH/builds\"\ntests:\n".to_string();
    for (name, script) in tests {
        let script = json!(format!("n=$(cat n); {script}"));
        suite += &format!("  {}: {{run: {script}}}\n", json!(name));
    }
    world.suite(&suite);
    world
}

const OLD: (&str, &str) = ("old", "echo sums differ; false");

#[test]
fn the_baseline_is_built_only_for_a_failure_and_its_results_are_reused() {
    let world = on_a_branch(&[("fine", "true"), OLD]);
    world.run("run fine --baseline main").exits(0);
    assert_eq!(world.scratch("builds"), "1\n");
    let first = world.json(0, "run --baseline main");
    assert_eq!(world.scratch("builds"), "1\n0\n");
    assert_eq!(first["old_failures"], json!([first["results"][1]["id"]]));
    assert_eq!(first["changes"], json!([]));
    assert_eq!(world.json(0, "run --baseline main")["runs"], 2);
    world
        .run("run --baseline nowhere")
        .exits(2)
        .stderr_has("nowhere is not a commit");
}

#[test]
fn a_new_failure_stops_the_branch_on_every_retry_and_the_summary_tells_it() {
    let world = on_a_branch(&[
        OLD,
        (
            "worse",
            "[ $n = 0 ] && echo sums differ || echo mass is lost; false",
        ),
        ("a|b <i>", "[ $n = 0 ]"),
        ("added", "[ $n = 1 ] || exit 127; false"),
        ("mended", "[ $n = 1 ]"),
    ]);
    world.run("run --commit main mended").exits(1);
    for _ in 0..2 {
        let report = world.json(1, "run --baseline main --summary ../summary.md");
        assert_eq!(
            rows(&report["changes"], "change test"),
            ["broke a|b <i>", "broke worse", "fixed mended", "new added"]
        );
    }
    let summary = world.sh("cat ../summary.md");
    assert!(summary.contains("## gpubisect: 3 new failures against "));
    assert!(summary.contains("| `a\\|b <i>` |") && summary.contains("```text\nmass is lost\n```"));
    assert!(summary.contains("### Failures that the baseline has too (1)"));
}

#[test]
fn a_flake_does_not_stop_a_branch_whichever_side_shows_it() {
    let count = |name: &str| format!("echo >>$SCRATCH/{name}$n; run=$(wc -l <$SCRATCH/{name}$n)");
    let passes_late = format!("{}; [ $n = 0 ] || [ $run = 8 ]", count("a"));
    let fails_late = format!("{}; [ $n = 0 ] && [ $run != 8 ]", count("b"));
    let world = on_a_branch(&[("here", &passes_late), ("there", &fails_late)]);
    let report = world.json(0, "run --baseline main");
    assert_eq!(rows(&report["changes"], "change test"), ["flaky here"]);
    assert_eq!(items(&report["old_failures"]).len(), 1);
}

#[test]
fn a_broken_build_needs_no_reruns_and_a_sick_machine_blames_no_branch() {
    let world = on_a_branch(&[]);
    world.suite("build: '[ $(cat n) = 0 ]'\ntests: {t: {run: 'true'}}");
    assert_eq!(world.json(1, "run --baseline main")["runs"], 1);
    world.suite(
        "signatures: [{pattern: 'node is down', kind: machine}]
tests: {fine: {run: 'true'}, t: {run: '[ $(cat n) = 1 ] || echo node is down; false'}}",
    );
    world
        .run("run --baseline main")
        .exits(3)
        .stdout_has("1 failure could not be held against");
}

#[test]
fn the_digits_of_a_name_tell_failures_apart_and_a_random_word_does_not() {
    let random = "echo cannot converge in job $(echo $$ | tr 0-9 g-p); false";
    let world = on_a_branch(&[
        (
            "named",
            "echo kernel gemm_f$((16 + n * 48)) mismatch; false",
        ),
        ("random", random),
        ("skipped", "exit 77"),
    ]);
    let report = world.json(1, "run --baseline main --summary ../summary.md");
    assert_eq!(rows(&report["changes"], "change test"), ["broke named"]);
    let summary = world.sh("cat ../summary.md");
    assert!(summary.contains("; at the baseline `kernel gemm_f16 mismatch`"));
    assert!(summary.contains("| `skipped` |"));
}

#[test]
fn the_baseline_runs_with_its_own_suite() {
    let world = World::new();
    world.history(0);
    world.suite("tests: {t: {run: 'true'}, old: {run: 'false'}}");
    world.sh("git add .; git commit -qm suite; git checkout -qb topic");
    world.suite("tests: {t: {run: 'false'}, old: {run: 'false'}, added: {run: 'false'}}");
    world.sh("git commit -qam worse");
    let report = world.json(1, "run --baseline main");
    assert_eq!(
        rows(&report["changes"], "change test"),
        ["broke t", "new added"]
    );
}
