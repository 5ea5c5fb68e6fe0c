//! Our side of the emulator, against a stand-in for it.

use crate::common::*;

/// Sets `EMULATED` for its command, and notes the config that it was given.
const STAND_IN: &str = r#"#!/bin/sh
[ "$1" = --version ] && exec echo rocjitsu 9.9
cp "$2" "$SCRATCH/config"
shift 3
EMULATED=yes PROBED_ARCH=gfx942 exec "$@"
"#;

const CONFIG: &str = r#"{"vm": {"gpu": {"device": {"gfx_target_version": 90402, "simd_count": 1216}}},
"topology": {"root": {"children": [{"type": "xcd", "name": "xcd[0:8]"}]}, "links": []}}"#;

fn with_emulator(prefix: &str, kernel: &str) -> World {
    let mut world = World::named("emulator");
    world.installs("5.7.1 6.4.3 7.2.4");
    world.write(&format!("../{prefix}/bin/rocjitsu"), STAND_IN);
    world.write(
        &format!("../{prefix}/share/rocjitsu/configs/any-name.json"),
        CONFIG,
    );
    world.write("../scratch/gpus", "0");
    world.write("k.hip", kernel);
    world.suite("tests:\n  k: {kernel: k.hip, metrics: {ms: {pattern: 'ms (\\d+)'}}}");
    world
}

fn inside_an_install(kernel: &str) -> World {
    with_emulator("rocm/rocm-7.2.4", kernel)
}

#[test]
fn one_emulator_serves_every_install_and_a_finding_says_so() {
    let world = inside_an_install("[ $EMULATED ] || exit 127; [ $BUILT_WITH = 5.7.1 ]");
    let ran = world
        .run("start --good 5.7 --bad 7.2")
        .exits(0)
        .stdout_has("by 6.4.3 (gfx942, emulated)");
    ran.stdout_has("to confirm on a GPU: gpubisect run")
        .stdout_has("--no-emulate");
    assert!(
        world.scratch("config").contains("xcd[0:1]") && world.scratch("config").contains("152")
    );
    world
        .run("doctor")
        .stdout_has("rocjitsu 9.9")
        .stdout_has("for gfx942");
}

#[test]
fn a_release_that_is_too_old_for_it_is_told_of_and_keeps_doctor_from_no_other() {
    let mut world = inside_an_install("true");
    world.installs("5.2.3");
    world.run("run --rocm all").stderr_has(
        "the emulator is not used, since not every release builds for one of its archs (gfx942)",
    );
    world
        .run("doctor")
        .stdout_has("ROCm 5.2.3   compiles the probe for gfx90a")
        .stdout_has("ROCm 5.7.1   compiles the probe for gfx942");
}

#[test]
fn it_is_found_by_its_key_and_flags_choose_it() {
    let world = with_emulator("elsewhere", "echo ms 5");
    world
        .run("run --emulate")
        .exits(3)
        .stderr_has("none is found");
    world.write(
        "../home/.config/gpubisect/config.yaml",
        &format!("emulator: {}", world.path("elsewhere")),
    );
    let result = world.json(0, "run")["results"][0].clone();
    assert_eq!(
        rows(&json!([result]), "arch platform emulator"),
        ["gfx942 emulator rocjitsu 9.9"]
    );
    assert!(result["metrics"].get("ms").is_none() && result["metrics"].get("seconds").is_none());
    assert_eq!(
        rows(
            &world.json(1, "run --no-emulate")["results"],
            "outcome platform"
        ),
        ["built host"]
    );
    world
        .run("run --emulate --arch gfx1100")
        .exits(2)
        .stderr_has("it has gfx942");
}

#[test]
fn a_pass_on_it_fixes_nothing_on_a_gpu() {
    let world = inside_an_install("[ $EMULATED ]");
    let on_gpu = "--arch gfx942 --rocm 6.4 --launcher 'env PROBED_ARCH=gfx942'";
    world.run(&format!("nightly {on_gpu}")).exits(0);
    assert_eq!(
        rows(
            &world.json(0, "nightly --rocm 6.4")["changes"],
            "change platform"
        ),
        ["new emulator"]
    );
    assert_eq!(world.json(0, "history k")["changes"], json!([]));
    assert_eq!(
        rows(
            &world.json(0, "failures --current")["current"],
            "state platform"
        ),
        ["fail gpu"]
    );
}

#[test]
fn its_own_faults_accuse_nobody() {
    let noise = "echo 'Warning: Resource leak detected by SharedSignalPool, 4 Signals leaked.'";
    let world = inside_an_install(&format!(
        "[ $BUILT_WITH = 6.4.3 ] && {{ echo 'Unimplemented instruction: v_x_f64'; kill -ABRT $$; }}; echo sum is wrong; {noise}; exit 1"
    ));
    let results = world.run("run --json --rocm 6.4,7.2").json()["results"].clone();
    assert_eq!(
        rows(&results, "rocm outcome"),
        ["6.4.3 error", "7.2.4 fail"]
    );
    assert!(rows(&results, "signature").contains(&"sum is wrong".into()));

    world.write("../scratch/gpus", "");
    world
        .run("run --rocm 7.2")
        .exits(3)
        .stdout_has("does not work on the emulator");
    world.suite("tests:\n  k: {kernel: k.hip, unsupported: [emulator_gfx942]}");
    assert_eq!(rows(&world.json(1, "run")["results"], "outcome"), ["skip"]);
}

#[test]
fn only_old_releases_get_their_requests_widened() {
    let world = inside_an_install("case $LD_PRELOAD in *widen*) exit 0 ;; esac; exit 1");
    assert_eq!(
        rows(
            &world.json(1, "run --rocm 5.7,6.4")["results"],
            "rocm outcome"
        ),
        ["5.7.1 pass", "6.4.3 fail"]
    );
}
