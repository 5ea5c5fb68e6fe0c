//! TheRock's tarballs, from a mirror on the loopback interface.

use std::time::Duration;

use crate::common::mirror::{Mirror, list_tarballs};
use crate::common::*;

const FAILS_FROM_THE_20TH: &str = "tests: {t: {run: '[ $(cat \"$ROCM_PATH/day\") -lt 20 ]'}}";

fn tarball(day: usize) -> String {
    format!("therock-dist-linux-gfx90X-dcgpu-10.1.0a202608{day:02}.tar.gz")
}

/// A mirror with the nightlies of these days of August 2026.
fn with_nightlies(days: impl IntoIterator<Item = usize>) -> (World, Mirror) {
    let mut world = World::new();
    let mirror = Mirror::start(&mut world, "00");
    world.pretend_at("draft", "10.1.0");
    world.sh("head -c 200000 /dev/urandom >../draft/ballast");
    let mut files = Vec::new();
    for day in days {
        world.sh(&format!(
            "echo {day} >../draft/day; tar -czf ../mirror/tarball/{} -C ../draft .",
            tarball(day)
        ));
        files.push(tarball(day));
    }
    list_tarballs(&world, &files);
    world.suite(FAILS_FROM_THE_20TH);
    (world, mirror)
}

fn installed(world: &World) -> Vec<String> {
    rows(&world.json(0, "rocm list")["installs"], "version")
}

#[test]
fn a_hunt_between_dates_fetches_only_what_it_probes_and_only_when_asked() {
    let (world, mirror) = with_nightlies((1..=31).filter(|day| day % 7 != 1));
    world
        .run("start --good 2026-08-01 --bad 2026-08-31")
        .exits(2)
        .stderr_has("--fetch");
    let available = world.json(0, "rocm list --available --from amd")["available"].clone();
    assert!(items(&available).len() == 26 && available[25]["bytes"].as_u64() > Some(200_000));
    assert_eq!(mirror.downloads(), []);

    let ran = world
        .run("--json start --fetch --good 2026-08-01 --bad 2026-08-31")
        .exits(0)
        .stderr_has("may be fetched, which is about");
    assert_eq!(
        rows(&ran.json()["findings"], "last_good first_bad"),
        ["10.1.0a20260819 10.1.0a20260820"]
    );
    assert!(mirror.downloads().len() <= 7 && installed(&world).len() == mirror.downloads().len());
}

#[test]
fn a_nightly_that_is_listed_and_gone_is_stepped_over() {
    let (world, _mirror) = with_nightlies(12..=22);
    world.sh(&format!("rm ../mirror/tarball/{}", tarball(17)));
    assert_eq!(
        finding(&world.json(0, "start --fetch --good 2026-08-12 --bad 2026-08-22"))["first_bad"],
        "10.1.0a20260820"
    );
}

#[test]
fn installed_releases_go_first_and_stay_and_budgets_count_and_evict_the_others() {
    let (world, mirror) = with_nightlies(1..=31);
    world
        .run("rocm install 10.1.0a20260801 10.1.0a20260819 10.1.0a20260820 10.1.0a20260831")
        .exits(0);
    world
        .run("start --fetch --good 2026-08-01 --bad 2026-08-31")
        .exits(0);
    assert_eq!(mirror.downloads().len(), 4);

    world.suite(&FAILS_FROM_THE_20TH.replace("20", "7"));
    world
        .run("start --fetch --good 2026-08-02 --bad 2026-08-18 --max-builds 2")
        .exits(1);
    assert!(mirror.downloads().len() <= 6, "{:?}", mirror.downloads());
    world.run("resume").exits(0);
    assert_eq!(
        world.json(0, "gc --releases 0")["releases"],
        mirror.downloads().len() - 4
    );
    assert_eq!(installed(&world).len(), 4);
}

#[test]
fn a_download_is_tried_again_goes_on_where_it_stopped_and_is_shared() {
    let (world, mirror) = with_nightlies([5, 6]);
    mirror.behaviour.lock().unwrap().refusals = 2;
    mirror.behaviour.lock().unwrap().cuts = 2;
    world.run("rocm install 10.1.0a20260805").exits(0);
    let starts: Vec<usize> = mirror.downloads().iter().map(|(_, start)| *start).collect();
    assert!(
        matches!(starts[..], [0, 100_000..110_000, 150_000..160_000]),
        "{starts:?}"
    );

    mirror.behaviour.lock().unwrap().pause = Duration::from_millis(20);
    let children = [0; 3].map(|_| world.spawn("rocm install 10.1.0a20260806"));
    children
        .into_iter()
        .for_each(|child| drop(finish(child).exits(0)));
    assert_eq!(mirror.downloads()[3..], [(tarball(6), 0)]);
}

#[test]
fn a_killed_download_leaves_a_whole_install_or_none() {
    let (world, mirror) = with_nightlies([5]);
    mirror.behaviour.lock().unwrap().pause = Duration::from_millis(4);
    let mut rng = fastrand::Rng::with_seed(21);
    let is_whole =
        "diff -r -x '.gpubisect*' ../draft ../home/.local/share/gpubisect/rocm/*10.1.0a20260805*";
    for _ in 0..kills(20) {
        world.kill_at_random(
            "rocm install 10.1.0a20260805",
            Duration::from_millis(200),
            &mut rng,
        );
        if !installed(&world).is_empty() {
            world.sh(is_whole);
            world.run("rocm remove 10.1.0a20260805").exits(0);
        }
    }
    world.run("rocm install 10.1.0a20260805").exits(0);
    world.sh(is_whole);
}

#[test]
fn an_archive_that_is_damaged_or_reaches_outside_is_refused() {
    let (world, _mirror) = with_nightlies(1..=3);
    let [climbing, linking, cut] = [1, 2, 3].map(tarball);
    world.sh(&format!(
        r#"cd ../draft; tar -P --transform 's,^,../../../,' -czf ../mirror/tarball/{climbing} day
        ln -s "$SCRATCH" door; tar --transform 's,^day,door/escaped,' -czf ../mirror/tarball/{linking} door day
        truncate -s -9 ../mirror/tarball/{cut}"#
    ));
    for day in 1..=3 {
        world
            .run(&format!("rocm install 10.1.0a2026080{day}"))
            .exits(3)
            .stderr_has("is refused");
    }
    assert_eq!(
        world.sh("find ../scratch ../home -name escaped -o -name day -not -path '*/unpacking/*'"),
        ""
    );
    assert!(installed(&world).is_empty());
}

#[test]
fn a_mirror_that_does_not_answer_gives_a_clear_message() {
    let (world, mirror) = with_nightlies([1]);
    mirror.behaviour.lock().unwrap().refusals = usize::MAX;
    world
        .run("start --fetch --good 5.3 --bad 5.7")
        .exits(3)
        .stderr_has("cannot reach")
        .stderr_has("mirrors:");
}

#[test]
fn a_proxy_is_used_unless_the_mirror_is_exempt() {
    let (mut world, mirror) = with_nightlies([5, 6]);
    let tunnels = || mirror.behaviour.lock().unwrap().tunnels;
    world.set("https_proxy", &mirror.url);
    world.run("rocm install 10.1.0a20260805").exits(0);
    let so_far = tunnels();
    assert!(so_far >= 3, "two listings and a download");
    world.set("no_proxy", "127.0.0.1");
    world.run("rocm install 10.1.0a20260806").exits(0);
    assert_eq!(tunnels(), so_far);
}

/// A mirror with a tarball of each release for each family of GPUs. A tarball has its family's name
/// in the file `family`.
fn with_tarballs(families: &[&str], releases: &[&str]) -> (World, Mirror) {
    let mut world = World::new();
    let mirror = Mirror::start(&mut world, "00");
    world.pretend_at("draft", "");
    let mut files = Vec::new();
    for (family, release) in itertools::iproduct!(families, releases) {
        let name = format!("therock-dist-linux-{family}-{release}.tar.gz");
        world.sh(&format!(
            "echo {family} >../draft/family; tar -czf ../mirror/tarball/{name} -C ../draft ."
        ));
        files.push(name);
    }
    list_tarballs(&world, &files);
    world.suite("tests: {t: {run: 'cat \"$ROCM_PATH/family\" >\"$SCRATCH/family\"'}}");
    (world, mirror)
}

#[test]
fn a_tarball_is_for_the_arch_that_is_settled_and_is_replaced_for_another() {
    let (world, mirror) = with_tarballs(&["gfx90a", "gfx94X-dcgpu", "multiarch"], &["7.13.0"]);
    world
        .sh("echo 'slurm: {constraints: {gfx942: mi300}}' >>../home/.config/gpubisect/config.yaml");
    world.run("rocm install 7.13").exits(0);
    world.run("run --fetch --arch gfx942").exits(0);
    assert_eq!(world.scratch("family"), "gfx94X-dcgpu\n");
    for arch in ["gfx90a", "gfx942"] {
        world.run(&format!("run --fetch --arch {arch}")).exits(0);
        assert_eq!(world.scratch("family"), "multiarch\n");
    }
    assert_eq!(mirror.downloads().len(), 2);
}

#[test]
fn a_release_that_cannot_work_here_is_not_downloaded() {
    let (world, mirror) = with_tarballs(&["multiarch"], &["5.5.0", "6.2.0", "6.3.0"]);
    world
        .run("run --fetch --rocm 5.5 --arch gfx942")
        .exits(3)
        .stdout_has("no release before 5.7");
    world.gpus(1, "6.16.13");
    world
        .run("run --fetch --rocm 6.2")
        .exits(3)
        .stdout_has("supports ROCm 6.3 and later");
    assert_eq!(mirror.downloads(), []);
    world.run("run --fetch --rocm 6.3").exits(0);
    // AMD's table of the releases that a driver supports stops only a download. A release that is
    // already installed is judged by the device probe.
    world.run("rocm install 6.2").exits(0);
    world.run("run --rocm 6.2").exits(0);
}

#[test]
fn releases_go_where_the_work_folder_is_and_those_at_home_stay_in_use() {
    let (mut world, _mirror) = with_tarballs(&["multiarch"], &["7.12.0", "7.13.0"]);
    world.env.remove("GPUBISECT_ROCM_PATH");
    world.run("rocm install 7.12").exits(0);
    world.sh(r#"echo "work_dir: $SCRATCH/work" >>../home/.config/gpubisect/config.yaml"#);
    let installed = world.json(0, "rocm install 7.13")["installs"].clone();
    assert_eq!(
        rows(&installed, "location"),
        [world.path("scratch/work/rocm/rocm-7.13.0")]
    );
    world.run("gc --builds 0").exits(0);
    world.run("run --rocm 7.12,7.13").exits(0);
    world.run("rocm remove 7.12 7.13").exits(0);
    world.run("run --rocm 7.12").exits(2);
}
