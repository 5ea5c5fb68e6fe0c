//! What the release with database format 1 stored keeps working.

use std::path::{Path, PathBuf};

use crate::common::*;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fixture(name: &str) -> String {
    in_repository("tests/fixtures/format-1")
        .join(name)
        .display()
        .to_string()
}

#[track_caller]
fn holds_the_released_results(world: &World) {
    let results = world.json(0, "history test_react")["results"].clone();
    let expected = [
        "5.3.0 pass null",
        "5.7.1 crash Memory access fault: Unknown",
    ];
    assert_eq!(
        Vec::from_iter(std::collections::BTreeSet::from_iter(rows(
            &results,
            "rocm outcome signature"
        ))),
        expected
    );
    assert_eq!(results[0]["metrics"]["zones_per_s"], 1200.0);
    assert_eq!(finding(&world.json(0, "status 1"))["first_bad"], "5.7.1");
    world
        .run("report --bisection 1")
        .exits(0)
        .stdout_has("GPU fault, began after ROCm 5.3.0 and by 5.7.1");
    assert_eq!(
        world.count("SELECT count(*) FROM result_kernels WHERE kernel = 'saxpy'"),
        1
    );
    assert_eq!(world.count("SELECT count(*) FROM findings"), 1);
    world
        .run("restore --since 2000-01-01")
        .exits(0)
        .stdout_has("restored 1 result");
    let exported = std::fs::read_to_string(fixture("export.jsonl")).unwrap();
    assert_eq!(
        world.run("export").exits(0).out.lines().count(),
        exported.lines().count()
    );
}

#[test]
fn a_released_database_opens_whole() {
    let mut world = World::new();
    world.set("FIXTURE", &fixture("results.db"));
    world.sh("mkdir -p ../home/.local/share/gpubisect; cat \"$FIXTURE\" >../home/.local/share/gpubisect/results.db");
    holds_the_released_results(&world);
    world
        .run(&format!("import '{}'", fixture("export.jsonl")))
        .exits(0)
        .stdout_has("added 0 results");
}

#[test]
fn a_released_export_imports_whole() {
    let world = World::new();
    world
        .run(&format!("import '{}'", fixture("export.jsonl")))
        .exits(0);
    holds_the_released_results(&world);
}

#[test]
fn a_released_suite_with_every_key_still_reads() {
    let checked = World::new().json(0, &format!("check --suite '{}'", fixture("gpubisect.yaml")));
    assert_eq!(
        rows(&checked["tests"], "name levels disabled"),
        [r#"ballot [0,1] ["gfx1030"]"#, "test_react [2] []"]
    );
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let world = World::new();
    world
        .run("completions bash")
        .exits(0)
        .stdout_has("--find-fix");
    world.run("man pages").exits(0);
    assert!(world.sh("cat pages/gpubisect-start.1").contains("isolate"));
}

#[test]
fn a_bisection_that_a_release_left_unfinished_resumes_where_it_stood() {
    let mut world = World::new();
    let commits = world.history(16);
    world.suite("name: s\nbuild: cp n built\ntests:\n  t: {run: \"[ $(cat built) -lt 11 ]\"}\n");
    world.set("FIXTURE", &fixture("unfinished.db"));
    world.sh("mkdir -p ../home/.local/share/gpubisect; cat \"$FIXTURE\" >../home/.local/share/gpubisect/results.db");
    let moved = "UPDATE bisections SET json = replace(json, '/tmp/format-1', ?)";
    world
        .database()
        .execute(moved, [world.root.to_str().unwrap()])
        .unwrap();
    let resumed = world.json(0, "resume 1");
    assert_eq!(finding(&resumed)["first_bad"], commits[11]);
    // Four builds were made before, and its ends and their two cuts are not tested again. Three test the answer.
    assert_eq!(resumed["builds"], 9);
}
