//! Hunts for a step in a metric.

use crate::common::*;

/// A test whose rate is `level`, give or take 2.
fn measuring(level: &str) -> (World, Vec<String>) {
    let world = World::new();
    let ids = world.history(32);
    world.test(&format!(
        "echo rate: $(({level} + (run * 7 + n * 3) % 5 - 2))"
    ));
    world.suite("build: cp n built\ntests:\n  t:\n    run: ./t.sh\n    metrics:\n      rate: {pattern: 'rate: (\\d+)', better: higher}");
    (world, ids)
}

#[test]
fn two_steps_are_reported_as_two_with_their_sizes() {
    let (world, ids) = measuring("200 - 40 * (n >= 7) - 40 * (n >= 23)");
    let report = world.json(0, "start --good c0 --bad HEAD --metric rate");
    assert_eq!(items(&report["findings"]).len(), 2);
    for (found, at) in items(&report["findings"]).iter().zip([7, 23]) {
        let size = found["metric"]["before"].as_f64().unwrap()
            - found["metric"]["after"].as_f64().unwrap();
        assert!(
            found["first_bad"] == ids[at] && (36.0..=44.0).contains(&size),
            "{found:#}"
        );
    }
    world
        .run("history t --metric rate")
        .exits(0)
        .stdout_has("higher is better")
        .stdout_has("███");
}

#[test]
fn noise_alone_is_no_change_and_says_what_would_have_been_seen() {
    let (world, _) = measuring("200");
    world
        .run("start --good c0 --bad HEAD --metric rate --tries 20")
        .exits(1)
        .stdout_has("no change")
        .stdout_has("would have been seen");
    world
        .run("start --good c0 --bad HEAD --metric rtae")
        .exits(2)
        .stderr_has("did you mean `rate`");
}

#[test]
fn a_threshold_and_a_direction_are_kept() {
    let (world, ids) = measuring("200 + 20 * (n >= 5)");
    world
        .run("start --good c0 --bad HEAD --metric rate --tries 10")
        .exits(1);
    world
        .run("start --bad c0 --good HEAD --find-fix --metric rate --threshold 30%")
        .exits(1);
    assert_eq!(
        finding(&world.json(
            0,
            "start --bad c0 --good HEAD --find-fix --metric rate --threshold 5%"
        ))["first_good"],
        ids[5]
    );
}

#[test]
fn a_machine_that_drifts_blames_no_commit() {
    let (world, _) = measuring("900 - 3 * $(cat \"$SCRATCH\"/runs* | wc -l)");
    world.run("run --commit c0 --repeat 20").exits(0);
    world.run("run --commit HEAD --repeat 20").exits(0);
    world
        .run("start --good c0 --bad HEAD --metric rate --tries 30")
        .exits(1);
}

#[test]
fn a_sweep_shows_a_metric_and_a_hunt_between_equal_ends_points_at_its_detour() {
    let mut world = World::new();
    world.installs("5.2.3 5.3.0 5.5.1");
    world.suite("tests:\n  t: {run: '[ $GPUBISECT_ROCM = 5.3.0 ] && echo 0.94 || echo 0.49', metrics: {s: {pattern: '.+'}}}");
    world
        .run("run --rocm all")
        .exits(0)
        .stdout_has("t: s  0.49   0.94   0.49");
    world
        .run("start --good 5.2 --bad 5.5 --metric s --tries 6")
        .exits(1)
        .stdout_has("it was 0.94 at 5.3.0");
}

#[test]
fn a_search_for_a_resource_says_how_to_name_the_program() {
    let world = World::new();
    world.history(2);
    world.suite("tests: {t: {run: 'true'}}");
    world
        .run("start --good c0 --bad HEAD --metric vgprs")
        .exits(1)
        .stdout_has("under `artifacts:`");
}
