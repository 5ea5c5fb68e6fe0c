//! Each test has a two-node Slurm cluster to itself, on loopback.

use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::Signal;

use crate::common::*;

const CLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/slurm-cluster");

struct Cluster(World);

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self
            .0
            .command(CLUSTER)
            .args(["down", &self.0.path("slurm")])
            .output();
    }
}

fn cluster(mut world: World) -> Cluster {
    static PORT: AtomicU32 = AtomicU32::new(26817);
    world.set(
        "SLURM_TEST_PORT",
        &PORT.fetch_add(3, Ordering::Relaxed).to_string(),
    );
    world.set("SLURM_CONF", &world.path("slurm/slurm.conf"));
    world.write(
        "../home/.config/gpubisect/config.yaml",
        "executor: slurm\nslurm: {partition: gpu, gres: 'gpu:1', time: 5}",
    );
    let cluster = Cluster(world);
    cluster
        .0
        .sh(&format!("chmod 755 ..; {CLUSTER} up ../slurm"));
    cluster
}

fn jobs(world: &World, states: &str) -> Vec<String> {
    world
        .sh(&format!("squeue -h -t {states} -o %i"))
        .lines()
        .map(String::from)
        .collect()
}

/// A cluster with a suite of two tests. `first` passes at once. `second` writes its node's name to
/// `$SCRATCH/node`, waits for `$SCRATCH/go`, and exits 1 if it is told to stop.
fn waiting_suite() -> Cluster {
    let world = World::named("slurm");
    let wait = r#"trap "exit 1" TERM; echo $SLURMD_NODENAME >"$SCRATCH/node"; while [ ! -e "$SCRATCH/go" ]; do sleep 0.1; done"#;
    world.suite(&format!(
        "tests:\n  first: {{run: 'echo >>\"$SCRATCH/first\"'}}\n  second: {{run: '{wait}'}}"
    ));
    cluster(world)
}

#[test]
fn one_sweep_covers_two_archs_on_their_own_nodes() {
    let mut world = World::named("slurm");
    world.installs("6.4.3");
    ["n1", "n2"]
        .iter()
        .for_each(|node| world.write(&format!("../scratch/gpus{node}"), "0"));
    world.gpus(1, "6.8.5");
    world.write("k.hip", "true");
    world.suite("build: echo $SLURM_JOB_ID$SLURM_JOB_GPUS >>\"$SCRATCH/builds\"\nlauncher: env PROBED_ARCH=$GPUBISECT_ARCH\ntests:\n  k: {kernel: k.hip}");
    let Cluster(world) = &cluster(world);
    let results = world.json(
        0,
        "run --slurm-builds --constraint gfx90a=gfx90a --constraint gfx942=gfx942",
    )["results"]
        .clone();
    assert_eq!(
        rows(&results, "arch host outcome"),
        ["gfx90a n1 pass", "gfx942 n2 pass"]
    );
    assert!(items(&results).iter().all(|result| {
        result["device"]
            .as_str()
            .unwrap()
            .contains(result["arch"].as_str().unwrap())
    }));
    assert_ne!(world.scratch("builds"), "");
    assert!(
        world
            .scratch("builds")
            .lines()
            .all(|job| job == "1" || job == "2"),
        "builds are jobs, without a GPU"
    );
}

#[test]
fn a_job_cancelled_while_pending_or_running_fails_no_test() {
    let Cluster(world) = &waiting_suite();
    world.sh("scontrol update partition=gpu state=down");
    let child = world.spawn("run --json");
    wait_until("it is pending", || !jobs(world, "pending").is_empty());
    world.sh("scancel 1; scontrol update partition=gpu state=up");
    wait_until("the second test runs", || !world.scratch("node").is_empty());
    world.sh("scancel 2");
    wait_until("it is sent again", || jobs(world, "running") == ["3"]);
    world.write("../scratch/go", "");
    assert_eq!(
        rows(&finish(child).exits(0).json()["results"], "test outcome"),
        ["first pass", "second pass"]
    );
    assert_eq!(world.scratch("first"), "\n", "a finished result is kept");
}

#[test]
fn work_on_a_node_that_goes_down_moves_to_another() {
    let Cluster(world) = &waiting_suite();
    let child = world.spawn("run --json second");
    wait_until("it runs", || world.scratch("node").ends_with('\n'));
    let node = world.scratch("node");
    world.sh(&format!(
        "scontrol update nodename={} state=down reason=test",
        node.trim()
    ));
    wait_until("it moves", || {
        world.scratch("node").ends_with('\n') && world.scratch("node") != node
    });
    world.write("../scratch/go", "");
    assert_eq!(
        rows(&finish(child).exits(0).json()["results"], "outcome host"),
        [format!("pass {}", world.scratch("node").trim())]
    );
}

#[test]
fn a_node_whose_gpu_fails_the_probe_is_avoided() {
    let mut world = World::named("slurm");
    world.installs("6.4.3");
    world.gpus(1, "6.8.5");
    world.write("../scratch/gpusn2", "0");
    world.write("k.hip", "true");
    world.suite("tests:\n  k: {kernel: k.hip}");
    let Cluster(world) = &cluster(world);
    assert_eq!(
        rows(&world.json(0, "run")["results"], "outcome host"),
        ["pass n2"]
    );
    assert_eq!(jobs(world, "all").len(), 2);
}

#[test]
fn resume_takes_over_the_jobs_of_a_killed_coordinator() {
    let world = World::named("slurm");
    let ids = world.history(2);
    world.test(r#"while [ ! -e "$SCRATCH/go" ]; do sleep 0.1; done; [ $n -lt 1 ]"#);
    let Cluster(world) = &cluster(world);
    let child = world.spawn("start --good c0 --bad HEAD --deterministic");
    wait_until("both ends run", || jobs(world, "running").len() == 2);
    signal(&child, Signal::KILL);
    finish(child);
    let resumed = world.spawn("resume --json");
    world.write("../scratch/go", "");
    let resumed = finish(resumed)
        .exits(0)
        .stderr_has("taking over 2 Slurm jobs");
    assert_eq!(finding(&resumed.json())["first_bad"], ids[1]);
    // Each job ran one test, so none was lost and sent again.
    let results = world.count("SELECT count(*) FROM results");
    assert_eq!(jobs(world, "all").len() as i64, results);
}

#[test]
fn ctrl_c_cancels_its_own_jobs_and_no_others() {
    let Cluster(world) = &waiting_suite();
    let other = world.sh("sbatch --parsable -o /dev/null --wrap 'sleep 120'");
    let child = world.spawn("run");
    wait_until("it runs", || !world.scratch("node").is_empty());
    signal(&child, Signal::INT);
    finish(child).exits(130);
    wait_until("only the other job is left", || {
        jobs(world, "pending,running,completing") == [other.clone()]
    });
}

#[test]
fn what_can_never_run_is_named() {
    let Cluster(world) = &waiting_suite();
    world
        .run("run first --time 600")
        .exits(3)
        .stderr_has("can never start: Partition");
    // The work folder is on a mount in a private namespace, which the nodes cannot see.
    let script = r#"mkdir ../local; unshare -m sh -c 'mount -t tmpfs none ../local; "$GPUBISECT" run first --work-dir ../local 2>&1; echo $?'"#;
    let said = world.sh(script);
    assert!(
        said.contains("cannot see the work folder") && said.ends_with('3'),
        "{said}"
    );
}

#[test]
fn inside_an_allocation_nothing_is_submitted() {
    let Cluster(world) = &waiting_suite();
    world.write("../scratch/go", "");
    world.sh(r#"salloc --gres=gpu:1 "$GPUBISECT" run"#);
    assert_eq!(
        (jobs(world, "all").len(), world.scratch("node").as_str()),
        (1, "n1\n")
    );
}

#[test]
fn real_releases_are_bisected_through_the_queue() {
    let Cluster(world) = &cluster(World::real());
    let report = world.json(0, "start --suite compat --good 5.2 --bad 5.7 error_string");
    assert_eq!(
        rows(&report["findings"], "first_bad kind"),
        ["5.7.1 wrong-result"]
    );
    assert_eq!(
        world.count("SELECT count(*) FROM results WHERE host NOT IN ('n1', 'n2')"),
        0
    );
}

#[test]
fn a_descent_goes_through_the_queue() {
    let mut world = World::named("slurm");
    world.installs("5.7.1 6.4.3");
    for release in ["5.7.1", "6.4.3"] {
        world.write(&format!("../rocm/rocm-{release}/include/hip/a.h"), release);
        world.write(
            &format!("../rocm/rocm-{release}/lib/libamdhip64.so"),
            release,
        );
    }
    world.suite(r#"tests: {t: {run: 'echo "job $SLURM_JOB_ID" >>"$SCRATCH/jobs"; grep -q 5.7 "$ROCM_PATH/include/hip/a.h"'}}"#);
    let Cluster(world) = &cluster(world);
    let report = world.json(0, "start --good 5.7 --bad 6.4 --deterministic --why");
    let causes = rows(&finding(&report)["why"], "step culprits");
    assert_eq!(
        causes[..2],
        [r#"component ["headers"]"#, r#"file ["hip/a.h"]"#]
    );
    assert_ne!(world.scratch("jobs"), "");
    assert!(
        world.scratch("jobs").lines().all(|line| line != "job "),
        "every run was a job"
    );
}
