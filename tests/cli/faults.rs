//! Kills, crowds, full disks and tests that misbehave.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::common::*;

fn life_of(world: &World, line: &str) -> Duration {
    let start = Instant::now();
    world.run(&format!(
        "--db ../scratch/timing.db --work-dir ../scratch/timing {line}"
    ));
    start.elapsed()
}

#[test]
fn every_reported_result_survives_sigkill() {
    let world = World::new();
    let mut rng = fastrand::Rng::with_seed(1);
    world.suite("tests:\n  t: {run: sleep 0.01}");
    let line = "run --repeat 30";
    let mut reported = 0;
    let life = life_of(&world, line);
    world.run("run").exits(0);
    for _ in 0..kills(20) {
        reported += world
            .kill_at_random(line, life, &mut rng)
            .err
            .lines()
            .filter(|line| line.starts_with("pass "))
            .count();
        assert!(world.count("SELECT count(*) FROM results") > reported as i64);
    }
}

#[test]
fn the_same_culprit_is_found_through_sigkills() {
    let mut rng = fastrand::Rng::with_seed(2);
    // Each hunt is killed five times.
    for _ in 0..kills(20).div_ceil(5) {
        let world = World::new();
        let ids = world.history(32);
        world.suite(
            "build: echo 99 >built; sleep 0.01; cp n built\ntests:\n  t: {run: '[ $(cat built) -lt 19 ]'}",
        );
        let line = "start --good c0 --bad HEAD";
        let life = life_of(&world, line) / 3;
        (0..5).for_each(|_| drop(world.kill_at_random(line, life, &mut rng)));
        let resumed = if world.run("status").code == 0 {
            "resume"
        } else {
            line
        };
        assert_eq!(finding(&world.json(0, resumed))["first_bad"], ids[19]);
    }
}

#[test]
fn a_killed_import_adds_all_or_nothing() {
    let world = World::new();
    let mut rng = fastrand::Rng::with_seed(3);
    world.write(
        "a.xml",
        &format!(
            "<testsuite>{}</testsuite>",
            (0..1000)
                .map(|n| format!("<testcase name='t{n}'/>"))
                .collect::<String>()
        ),
    );
    let life = life_of(&world, "import a.xml --rocm 6 --arch none");
    world.run("import a.xml --rocm 6 --arch none").exits(0);
    for round in 0..kills(20) {
        world.kill_at_random(
            &format!("import a.xml --rocm 6.{round} --arch none"),
            life,
            &mut rng,
        );
        assert_eq!(world.count("SELECT count(*) % 1000 FROM results"), 0);
    }
}

#[test]
fn a_killed_migration_is_finished_by_the_next_command() {
    let world = World::new();
    let mut rng = fastrand::Rng::with_seed(4);
    world.write("a.xml", "<testsuite><testcase name='t'/></testsuite>");
    let line = "import a.xml --rocm 6 --arch none";
    let life = life_of(&world, line);
    for _ in 0..kills(20) {
        world.sh("rm -rf ../home/.local");
        world.kill_at_random(line, life, &mut rng);
        world.run(line).exits(0);
        assert_eq!(world.count("SELECT count(*) FROM results"), 1);
    }
}

#[test]
fn eight_writers_at_once_lose_nothing() {
    let world = World::new();
    world.suite("build: sleep 0.1; echo >>\"$SCRATCH/builds\"\ntests:\n  t: {run: 'true'}");
    let children: Vec<_> = (0..8)
        .map(|n| world.spawn(&format!("run --repeat 25 --arch gfx90{}", n % 4)))
        .collect();
    children
        .into_iter()
        .for_each(|child| drop(finish(child).exits(0)));
    assert_eq!(
        (
            world.count("SELECT count(*) FROM results"),
            world.scratch("builds").lines().count()
        ),
        (200, 4)
    );
}

#[test]
fn a_newer_damaged_or_foreign_database_is_refused_untouched() {
    let world = World::new();
    world.suite("tests:\n  t: {run: 'true'}");
    world.run("run --repeat 50").exits(0);
    let path = world.database_path();
    let whole = std::fs::read(&path).unwrap();
    let patched =
        |at: usize, bytes: &[u8]| [&whole[..at], bytes, &whole[at + bytes.len()..]].concat();
    let cases = [
        (patched(60, &[0, 0, 0, 99]), 2, "newer"),
        (patched(68, b"else"), 2, "another program"),
        (patched(100, &[0xff; 3000]), 3, "salvage"),
        (b"some text, and no database at all".to_vec(), 2, "--db"),
    ];
    for (bytes, code, word) in cases {
        std::fs::write(&path, &bytes).unwrap();
        ["run", "history t"]
            .iter()
            .for_each(|line| drop(world.run(line).exits(code).stderr_has(word)));
        assert!(std::fs::read(&path).unwrap() == bytes);
    }
}

#[test]
fn a_cache_deleted_in_mid_run_misleads_nobody() {
    let world = World::new();
    let ids = world.history(16);
    world.test("if [ $n = 8 ] && mkdir \"$SCRATCH/once\"; then rm -rf \"$HOME/.cache\"; fi; cat built && [ $n -lt 13 ]");
    assert_eq!(
        finding(&world.json(0, "start --good c0 --bad HEAD"))["first_bad"],
        ids[13]
    );
}

#[test]
fn tests_that_misbehave_are_contained() {
    let world = World::new();
    world.suite(
        r#"tests:
  floods: {run: 'echo first; head -c 30000000 /dev/zero; head -c 99999 /dev/urandom; echo last'}
  reads: {run: cat}
  stubborn: {run: 'trap "" TERM; sleep 300 & echo $! >"$SCRATCH/child"; wait', timeout: 1s}
  daemon: {run: 'setsid sh -c ''echo $$ >"$SCRATCH/daemon"; exec sleep 300'' & until [ -s "$SCRATCH/daemon" ]; do :; done'}"#,
    );
    assert_eq!(
        rows(&world.json(1, "run")["results"], "test outcome"),
        [
            "daemon pass",
            "floods pass",
            "reads pass",
            "stubborn timeout"
        ]
    );
    let log = world.json(0, "show 1")["log"].as_str().unwrap().to_string();
    assert!(log.starts_with("first") && log.ends_with("last\n") && log.len() < 200_000);
    wait_until("both are gone", || {
        !is_alive(&world.scratch("child")) && !is_alive(&world.scratch("daemon"))
    });
}

#[test]
fn no_process_outlives_a_sigkill() {
    let world = World::new();
    world.suite(r#"tests: {t: {run: 'setsid sleep 300 & a=$!; env -i sleep 300 & b=$!; env -i setsid sleep 300 & echo $a $b $! $$ >"$SCRATCH/pids"; wait'}}"#);
    let child = world.spawn("run");
    wait_until("it runs", || world.scratch("pids").ends_with('\n'));
    signal(&child, Signal::KILL);
    finish(child);
    wait_until("all are gone", || {
        !world.scratch("pids").split_whitespace().any(is_alive)
    });
}

#[test]
fn the_guard_takes_no_mark_that_another_process_could_have() {
    World::new()
        .run("guard 7777777777777")
        .exits(2)
        .stderr_has("invalid value");
}

#[test]
fn no_helper_outlives_a_sigkill_either() {
    let stall = r#"sleep 300 & echo $! $$ >"$SCRATCH/pids"; wait"#;
    let suites = [
        (
            format!("installs: [{{version: 6.4.3, setup: '{stall}'}}]"),
            "run",
        ),
        (format!("nightly: {{notify: '{stall}'}}"), "nightly"),
        ("env: {}".into(), "run --executor slurm"),
        ("env: {}".into(), "run --commit HEAD"),
    ];
    for (settings, line) in suites {
        let mut world = World::new();
        world.history(0);
        world.suite(&format!("{settings}\ntests: {{t: {{run: 'true'}}}}"));
        let helper = if line.contains("HEAD") {
            "git"
        } else {
            "sbatch"
        };
        world.write(&format!("../bin/{helper}"), &format!("#!/bin/sh\n{stall}"));
        world.put_on_path(&world.path("bin"));
        let mut child = world.spawn(line);
        wait_until("it runs", || world.scratch("pids").ends_with('\n'));
        signal(&child, Signal::KILL);
        child.wait().unwrap();
        wait_until("all are gone", || {
            !world.scratch("pids").split_whitespace().any(is_alive)
        });
    }
}

#[test]
fn a_notification_on_its_way_is_let_go() {
    let world = World::new();
    let notify = r#"(until [ -e "$SCRATCH/go" ]; do sleep 0.1; done; echo sent >"$SCRATCH/mail") >/dev/null 2>&1 &"#;
    world.suite(&format!(
        "nightly: {{notify: '{notify}'}}\ntests: {{t: {{run: 'true'}}}}"
    ));
    world.run("nightly").exits(0);
    world.write("../scratch/go", "");
    wait_until("it is sent", || world.scratch("mail") == "sent\n");
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_output_is_not() {
    let world = World::new();
    world.suite("tests:\n  t: {run: 'false'}");
    for (line, code) in [
        ("run --repeat 3", 1),
        ("run --json", 1),
        ("export", 0),
        ("history t", 0),
    ] {
        let mut child = world.spawn(line);
        drop(child.stdout.take());
        assert!(!finish(child).exits(code).err.contains("error"));
    }
    assert!(
        world
            .sh(r#""$GPUBISECT" export 2>&1 >/dev/full || echo $?"#)
            .ends_with("(os error 28)\n3")
    );
}
