//! Spreading tests over GPUs, and GPUs that fall ill. The GPUs are pretend ones.

use crate::common::*;

fn with_gpus(count: usize, kernel: &str, tests: usize) -> World {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.gpus(count, "6.8.5");
    world.write("k.hip", kernel);
    world.suite(&(0..tests).fold("tests:\n".to_string(), |text, n| {
        text + &format!("  k{n}: {{kernel: k.hip}}\n")
    }));
    world
}

#[test]
fn tests_take_one_gpu_each_within_those_that_are_visible() {
    let kernel = r#"gpu=$SCRATCH/$ROCR_VISIBLE_DEVICES; mkdir "$gpu" && sleep 0.2 && rmdir "$gpu" && echo $ROCR_VISIBLE_DEVICES >>"$SCRATCH/used""#;
    let mut world = with_gpus(2, kernel, 6);
    world.set("ROCR_VISIBLE_DEVICES", "5,7");
    world.set("LISTS_ALL", "1");
    let first = world.json(0, "run")["results"][0].clone();
    let used: std::collections::BTreeSet<String> =
        world.scratch("used").lines().map(String::from).collect();
    assert_eq!(Vec::from_iter(used), ["5", "7"]);
    assert_eq!(
        row(&first, "arch driver firmware"),
        "gfx90a amdgpu 6.8.5 mec 78"
    );
    assert!(
        first["device"]
            .as_str()
            .unwrap()
            .contains("Pretend GPU (gfx90a:xnack-, wave 64")
    );
    assert_eq!(
        rows(&world.json(1, "run k0 --arch gfx942")["results"], "outcome"),
        ["built"]
    );
}

#[test]
fn a_launcher_reaches_a_gpu_that_this_machine_lacks() {
    let world = with_gpus(0, "true", 1);
    world.write("../scratch/gpus", "0");
    assert_eq!(
        rows(
            &world.json(0, "run --launcher 'env PROBED_ARCH=gfx950'")["results"],
            "arch outcome"
        ),
        ["gfx950 pass"]
    );
}

const FAULT: &str = "echo 'Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x2. Reason: Unknown.'; exit 134";

#[test]
fn a_fault_on_a_gpu_that_still_works_is_the_tests() {
    let world = with_gpus(1, FAULT, 1);
    assert_eq!(
        rows(&world.json(1, "run")["results"], "outcome kind"),
        ["crash gpu-fault"]
    );
}

#[test]
fn a_gpu_that_fails_the_probe_is_retired() {
    let world = with_gpus(
        2,
        &format!(
            "[ $ROCR_VISIBLE_DEVICES = 1 ] && sleep 0.2 && exit; echo 1 >\"$SCRATCH/gpus\"; {FAULT}"
        ),
        4,
    );
    assert_eq!(
        rows(&world.json(1, "run")["results"], "outcome kind"),
        ["error machine", "pass null", "pass null", "pass null"]
    );
}

#[test]
fn with_no_gpu_left_it_stops_ready_to_resume() {
    let kernel = format!(
        "[ -e \"$SCRATCH/reset\" ] || {{ : >\"$SCRATCH/gpus\"; {FAULT}; }}; [ $BUILT_WITH = 5.7.1 ]"
    );
    let world = with_gpus(1, &kernel, 1);
    world
        .run("start --good 5.7 --bad 6.4")
        .exits(3)
        .stderr_has("no working GPU is left")
        .stderr_has("gpubisect resume");
    world.write("../scratch/reset", "");
    world.gpus(1, "6.8.5");
    assert_eq!(
        rows(&world.json(0, "resume")["findings"], "first_bad kind"),
        ["6.4.3 wrong-result"]
    );
}

#[test]
fn results_under_another_driver_are_not_evidence() {
    let world = with_gpus(1, "[ $BUILT_WITH = 5.7.1 ]", 1);
    let runs = || {
        world.json(
            0,
            "start --good 5.7 --bad 6.4 --deterministic --trust-stored",
        )["runs"]
            .clone()
    };
    assert_eq!([runs(), runs()], [2, 0]);
    world.gpus(1, "6.10.5");
    assert_eq!(runs(), 2);
}

#[test]
fn after_a_failed_probe_no_test_that_may_use_the_device_counts() {
    let world = with_gpus(1, "", 0);
    world.write("../scratch/gpus", "");
    world.suite("tests:\n  any: {run: 'true'}\n  host: {run: 'true', needs: host}");
    let results = world.run("--json run").json()["results"].clone();
    assert_eq!(rows(&results, "test outcome"), ["any error", "host pass"]);
}

#[test]
fn a_compiler_that_fails_on_the_probe_is_a_failed_probe_and_a_missing_one_is_not() {
    let world = with_gpus(1, "", 0);
    world.write("../rocm/rocm-5.7.1/bin/hipcc", "#!/bin/sh\nexit 1");
    world.sh("rm ../rocm/rocm-6.4.3/bin/hipcc");
    world.suite("tests: {t: {run: 'true'}}");
    let ran = world
        .run("--json run --rocm all")
        .stderr_has("neither chosen nor checked");
    assert_eq!(
        rows(&ran.json()["results"], "rocm outcome"),
        ["5.7.1 error", "6.4.3 pass"]
    );
}

#[test]
fn a_release_that_is_older_than_the_gpu_is_not_blamed_for_its_build() {
    let mut world = with_gpus(1, "", 1);
    world.write(
        "../sys/class/kfd/kfd/topology/nodes/1/properties",
        "gfx_target_version 120001\n",
    );
    world.write(
        "../rocm/rocm-5.7.1/bin/hipcc",
        "#!/bin/sh\necho 'clang: error: invalid target ID'; exit 1",
    );
    world.set("PROBED_ARCH", "gfx1201");
    let results = world.run("--json run --rocm all").json()["results"].clone();
    assert_eq!(
        rows(&results, "rocm outcome"),
        ["5.7.1 error", "6.4.3 pass"]
    );
    assert!(rows(&results, "signature")[0].contains("no release before 6.2"));
}

#[test]
fn a_gpu_is_bound_by_its_uuid_unless_partitions_share_that() {
    let bound = |uuids: [&str; 2]| {
        let world = with_gpus(2, "", 0);
        let probe = format!(
            "#!/bin/sh\nprintf 'gpubisect-device\\t0\\tgfx90a\\t64\\t1\\tA\\ngpubisect-uuid\\t0\\t{}\\n\
             gpubisect-device\\t1\\tgfx1030\\t32\\t1\\tB\\ngpubisect-uuid\\t1\\t{}\\n'",
            uuids[0], uuids[1]
        );
        world.write("../scratch/probe", &probe);
        world.write(
            "../rocm/rocm-6.4.3/bin/hipcc",
            "#!/bin/sh\nfor output; do :; done; cp \"$SCRATCH/probe\" \"$output\"",
        );
        world.suite("tests: {t: {run: 'printf $ROCR_VISIBLE_DEVICES >\"$SCRATCH/bound\"'}}");
        world.run("run").exits(0);
        world.scratch("bound")
    };
    assert_eq!(bound(["00112233aabbccdd", "XX"]), "GPU-00112233aabbccdd");
    assert_eq!(bound(["00112233aabbccdd"; 2]), "0");
}

#[test]
fn partition_modes_are_recorded_and_gpus_are_seen_under_wsl() {
    let world = with_gpus(1, "true", 1);
    world.sh(
        "cd ../sys/class; echo drm_render_minor 128 >>kfd/kfd/topology/nodes/1/properties
        mkdir -p drm/renderD128/device; echo CPX >drm/renderD128/device/current_compute_partition",
    );
    assert_eq!(
        rows(&world.json(0, "run")["results"], "firmware"),
        ["mec 78, partition CPX"]
    );

    world.write(
        "../tools/rocminfo",
        "#!/bin/sh\necho '  Name:                    gfx90a   '",
    );
    let under_wsl = r#"rm -r ../sys/class/kfd; mkdir -p ../sys/class/misc/dxg
        PATH="$PWD/../tools:$PATH" "$GPUBISECT" run --json"#;
    let report: Value = serde_json::from_str(&world.sh(under_wsl)).unwrap();
    assert_eq!(rows(&report["results"], "outcome platform"), ["pass gpu"]);
}

#[test]
fn a_container_is_given_the_groups_of_the_node_where_it_runs() {
    let mut world = World::new();
    world.write(
        "../tools/docker",
        "#!/bin/sh\necho \"$@\" >\"$SCRATCH/words\"",
    );
    world.write("../node/id", "#!/bin/sh\necho 4242");
    world.put_on_path(&world.path("tools"));
    world.set("NODE", &world.path("node"));
    world.suite(
        "installs: [{image: rocm, version: 6.4.3, launcher: 'env PATH=\"$NODE:$PATH\"'}]
tests: {t: {run: 'true'}}",
    );
    world.run("run").exits(0);
    let words = world.scratch("words");
    assert!(
        words.contains("--group-add 4242") && words.contains("--entrypoint /bin/sh"),
        "{words}"
    );
}
