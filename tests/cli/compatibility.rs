//! What the release with database format 1 stored keeps working.

use crate::common::*;

pub fn fixture(name: &str) -> String {
    format!("{TOP}/tests/fixtures/format-1/{name}")
}

/// Gives a world a copy of a released database as its own.
pub fn copy_database(world: &World, released: &str) {
    let folder = world.root.join("home/.local/share/gpubisect");
    std::fs::create_dir_all(&folder).unwrap();
    // The bytes are copied without the file's mode, which may forbid writing.
    std::fs::write(folder.join("results.db"), std::fs::read(released).unwrap()).unwrap();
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
    let world = World::new();
    copy_database(&world, &fixture("results.db"));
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
fn a_bisection_that_a_release_left_unfinished_resumes_where_it_stood() {
    let world = World::new();
    let commits = world.history(16);
    world.suite("name: s\nbuild: cp n built\ntests:\n  t: {run: \"[ $(cat built) -lt 11 ]\"}\n");
    copy_database(&world, &fixture("unfinished.db"));
    let moved = "UPDATE bisections SET json = replace(json, '/tmp/format-1', ?)";
    world
        .database()
        .execute(moved, [world.root.to_str().unwrap()])
        .unwrap();
    let resumed = world.json(0, "resume 1");
    assert_eq!(finding(&resumed)["first_bad"], commits[11]);
    // The stored bisection had built its two ends and two commits between them, which are not built
    // again. The search needs two more builds, and testing its answer three.
    assert_eq!(resumed["builds"], 9);
}

#[test]
fn every_view_of_the_present_reads_a_released_database() {
    let world = World::new();
    copy_database(&world, &fixture("results.db"));
    let fault = "Memory access fault: Unknown";
    for line in [
        "failures",
        "failures --current",
        "report --support",
        "diff 5.3 5.7",
        "report --format csv",
    ] {
        world.run(line).exits(0).stdout_has(fault);
    }
    world.run("report --html site").exits(0);
    assert!(world.sh("cat site/index.html").contains(fault));
}
