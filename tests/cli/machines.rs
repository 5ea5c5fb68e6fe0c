//! Failures that come with a driver or a node, while release and commit stand still.

use crate::common::*;

#[test]
fn history_tells_a_driver_from_a_commit() {
    let mut world = World::new();
    world.installs("6.4.3");
    world.history(1);
    world.test(r#"grep -q 6.8 "$GPUBISECT_SYSFS/module/amdgpu/version""#);
    world.gpus(1, "6.8.5");
    world.run("run --commit c1").exits(0);
    world.gpus(1, "6.10.5");
    world.run("run --commit c1 --repeat 2").exits(1);
    let machines = &world.json(0, "history t")["machines"];
    assert_eq!(
        rows(machines, "part passes fails"),
        [r#"driver ["amdgpu 6.8.5"] ["amdgpu 6.10.5"]"#]
    );
    world
        .run("history t")
        .stdout_has("it changes with the driver");

    world.commit(2);
    let hunt = world
        .run("start --good c1 --bad HEAD --deterministic t --json")
        .json();
    assert_eq!(finding(&hunt)["verdict"], "no-change");
    assert!(
        finding(&hunt)["notes"]
            .to_string()
            .contains("it changes with the driver"),
        "{hunt:#}"
    );
}

#[test]
fn a_node_is_named_only_once_a_flake_is_unlikely() {
    let mut world = World::new();
    world.history(1);
    world.test("[ $SLURMD_NODENAME = a ] || [ $run = 7 ]");
    let mut run_on = |node: &str, times: usize| {
        world.set("SLURMD_NODENAME", node);
        world.run(&format!("run --rocm none --repeat {times}"));
        rows(&world.json(0, "history t")["machines"], "part passes fails")
    };
    assert!(run_on("a", 3).is_empty());
    assert!(run_on("b", 2).is_empty());
    assert_eq!(run_on("b", 1), [r#"node ["a"] ["b"]"#]);
    assert!(run_on("b", 1).is_empty(), "its seventh run passes on b");
}
