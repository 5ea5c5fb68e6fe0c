//! The work folder: whose files are trimmed, and when.

use crate::common::*;

const DIGEST: &str = "0123456789abcdef0123";

fn with_one_test() -> World {
    let world = World::new();
    world.history(1);
    world.suite("tests: {t: {run: 'true'}}");
    world
}

fn make_old(world: &World, folder: &str) {
    world.sh(&format!(
        "find {folder} -exec touch -h -d '30 days ago' {{}} +"
    ));
}

#[test]
fn a_folder_of_the_users_is_used_and_loses_nothing() {
    let world = with_one_test();
    world.sh(&format!(
        "mkdir -p ../theirs/jobs/thesis ../theirs/builds/{DIGEST}; touch ../theirs/jobs/thesis/out"
    ));
    make_old(&world, "../theirs");
    let list = "find ../theirs -name gpubisect-work -prune -o -printf '%p %m\\n' | sort";
    let before = world.sh(list);
    world.run("run --work-dir ../theirs").exits(0);
    let trimmed = world.json(0, "gc --builds 0 --work-dir ../theirs");
    assert_eq!(trimmed["builds"], 1);
    assert_eq!(world.sh(list), before);
}

#[test]
fn trimming_spares_the_users_files_and_the_results_of_reduce_in_a_folder_of_ours() {
    let world = with_one_test();
    world.run("run --work-dir ../work").exits(0);
    let kept = format!("builds/mine jobs/thesis reproducers/{DIGEST}/reduced");
    world.sh(&format!("cd ../work; mkdir -p {kept} toolchains/{DIGEST}"));
    make_old(&world, "../work");
    world.run("gc --builds 0 --work-dir ../work").exits(0);
    world.sh(&format!(
        "cd ../work; ls {kept}; test ! -e toolchains/{DIGEST}"
    ));
}

#[test]
fn a_work_folder_from_before_markers_is_taken_over() {
    for (folder, flag) in [
        ("../home/.cache/gpubisect", ""),
        ("../work", "--work-dir ../work"),
    ] {
        let world = with_one_test();
        world.sh(&format!(
            "mkdir -p {folder}; cd {folder}; mkdir -p ccache files jobs builds/{DIGEST}/src; touch builds/{DIGEST}/state"
        ));
        assert_eq!(world.json(0, &format!("gc --builds 0 {flag}"))["builds"], 1);
    }
}

#[test]
fn trimming_takes_nothing_that_a_living_process_has_used() {
    let world = World::new();
    world.history(1);
    // The hunt is held at commit 2. The trees of its two ends are not locked then, and `gc` must
    // still spare them.
    world.suite(
        r#"build: 'true'
tests:
  t:
    run: |
      [ $(cat n) != 2 ] || { touch "$SCRATCH/waits"; until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; }
      [ $(cat n) -lt 3 ]"#,
    );
    for n in 2..=4 {
        world.commit(n);
    }
    let hunt = world.spawn("start --good c0 --bad HEAD --deterministic");
    wait_until("the hunt waits", || {
        world.root.join("scratch/waits").exists()
    });
    let toolchain = format!("../home/.cache/gpubisect/toolchains/{DIGEST}");
    world.sh(&format!("mkdir -p {toolchain}"));
    make_old(&world, &toolchain);
    assert_eq!(world.json(0, "gc --builds 0")["builds"], 0);
    world.sh(&format!("test -e {toolchain}; touch \"$SCRATCH/go\""));
    finish(hunt).exits(0);
    assert_eq!(world.json(0, "gc --builds 0")["build_bytes_kept"], 0);
    world.sh(&format!("test ! -e {toolchain}"));
}

#[test]
fn a_lack_of_room_stops_a_hunt_and_resume_goes_on() {
    let full =
        r#"if [ $(cat n) = 4 ] && [ ! -e "$SCRATCH/room" ]; then echo "write: $1"; exit 1; fi"#;
    for (build, test) in [
        ("sh full 'No space left on device'", "true"),
        ("true", "sh full 'Disk quota exceeded'"),
    ] {
        let world = World::new();
        let ids = world.history(8);
        world.write("full", full);
        world.suite(&format!(
            "build: {build}\ntests:\n  t:\n    run: {test} && [ $(cat n) -lt 5 ]"
        ));
        world
            .run("start --good c0 --bad c8")
            .exits(3)
            .stderr_has("ran out of disk space");
        assert_eq!(
            world.count("SELECT count(*) FROM results WHERE outcome NOT IN ('pass', 'fail')"),
            0
        );
        world.write("../scratch/room", "");
        assert_eq!(finding(&world.json(0, "resume"))["first_bad"], ids[5]);
    }
}

#[test]
fn a_huge_input_is_refused_unread_or_used_in_place() {
    let world = with_one_test();
    world.sh("echo mesh.bin >.git/info/exclude; truncate -s 900G mesh.bin");
    for suite in [
        "tests: {t: {run: test -s mesh.bin}}",
        "copy: [mesh.bin]\ntests: {t: {run: 'true'}}",
    ] {
        world.suite(suite);
        world
            .run("run")
            .exits(2)
            .stderr_has("mesh.bin, of 900.00 GiB");
    }
    world.suite(r#"tests: {t: {run: 'test -s "$GPUBISECT_SUITE/mesh.bin"'}}"#);
    world.run("run").exits(0);
}

#[test]
fn a_file_that_environments_share_counts_once_and_is_trimmed_whole() {
    let world = World::new();
    world.run("gc").exits(0);
    world.sh("cd ../home/.cache/gpubisect/environments; one=aaaaaaaaaaaaaaaaaaaa other=bbbbbbbbbbbbbbbbbbbb
        mkdir $one $other; head -c 1000000 /dev/urandom >$one/file; ln $one/file $other/file");
    let links = "find ../home/.cache/gpubisect/environments -name file | wc -l";
    world.run("gc --builds 1200K").exits(0);
    assert_eq!(world.sh(links), "2");
    world.run("gc --builds 700K").exits(0);
    assert_eq!(world.sh(links), "0");
}
