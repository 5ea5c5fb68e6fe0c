//! Disks that are really full or really read-only, mounted by bubblewrap.

use crate::common::mirror::{Mirror, list_tarballs};
use crate::common::*;

#[test]
fn a_full_disk_loses_no_result_and_fails_no_test() {
    let world = World::named("full");
    world.suite(
        "build: head -c 200000 /dev/zero >made\ntests:\n  t: {run: head -c 40000 /dev/urandom}",
    );
    world.write(
        "../steps",
        r#"run() { "$GPUBISECT" run "$@" 2>&1 | grep -E '^(error|machine)'; }
        "$GPUBISECT" --db ../disk/db run >/dev/null 2>&1
        cat /dev/zero >../disk/filler 2>/dev/null
        run --db ../disk/db
        run --work-dir ../disk/work
        truncate -s -100000 ../disk/filler
        run --work-dir ../disk/work
        rm ../disk/filler
        "$GPUBISECT" --db ../disk/db export | wc -l
        "$GPUBISECT" run --work-dir ../disk/work 2>&1 | tail -n 1"#,
    );
    let said = world
        .sh("mkdir ../disk; bwrap --dev-bind / / --size 2000000 --tmpfs $PWD/../disk sh ../steps");
    for part in [
        "disk is full",
        "No space left on device",
        "ran out of disk space: No space left on device",
        "\n1\n1 result: 1 pass",
    ] {
        assert!(said.contains(part), "no `{part}` in:\n{said}");
    }
    assert_eq!(
        world.count("SELECT count(*) FROM results WHERE outcome NOT IN ('pass', 'error')"),
        0
    );
}

#[test]
fn a_read_only_database_can_be_read_and_is_refused_before_any_build() {
    let world = World::named("readonly");
    world.suite("build: echo >>\"$SCRATCH/builds\"\ntests:\n  t: {run: 'true'}");
    world.run("run").exits(0);
    let steps = r#""$GPUBISECT" history t; "$GPUBISECT" run --rebuild 2>&1; echo $?"#;
    let said = world.sh(&format!(
        "bwrap --dev-bind / / --ro-bind $HOME/.local $HOME/.local sh -c '{steps}'"
    ));
    assert!(
        said.starts_with("t: 1 result") && said.contains("must be writable") && said.ends_with('3'),
        "{said}"
    );
    assert_eq!(world.scratch("builds"), "\n");
}

#[test]
fn a_disk_that_fills_while_downloading_or_unpacking_leaves_no_half_install() {
    let mut world = World::named("full");
    let mirror = Mirror::start(&mut world, "00");
    let name = "therock-dist-linux-gfx90X-dcgpu-7.10.0.tar.gz";
    world.pretend_at("draft", "7.10.0");
    world.sh(&format!(
        "head -c 900000 /dev/urandom >../draft/ballast; tar -czf ../mirror/tarball/{name} -C ../draft ."
    ));
    list_tarballs(&world, &[name]);
    world.write(
        "../steps",
        r#"cd ../home/.local
        for size in 2500000 1500000 0; do
            head -c $size /dev/zero >filler
            "$GPUBISECT" rocm install 7.10 2>&1 | grep -oE 'No space left on device|no storage space'
            echo "installs: $("$GPUBISECT" rocm list 2>&1 | grep -c '^7.10')"
        done
        cmp ../../draft/ballast share/gpubisect/rocm/*7.10*/ballast"#,
    );
    let said = world
        .sh("mkdir ../home/.local; bwrap --dev-bind / / --size 3000000 --tmpfs $HOME/.local sh ../steps");
    assert_eq!(
        said,
        "No space left on device\ninstalls: 0\nno storage space\ninstalls: 0\ninstalls: 1"
    );
    let from_the_start = mirror
        .downloads()
        .iter()
        .filter(|(_, start)| *start == 0)
        .count();
    assert_eq!(from_the_start, 1, "what had come was kept");
}
