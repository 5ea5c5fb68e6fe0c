//! Hunts that are killed, and indexes that fail.

use super::{failing, steps};
use crate::common::wheels::*;
use crate::common::*;

#[test]
fn a_hunt_that_is_killed_resumes_to_the_same_answer() {
    let wheels = [
        "kern 1 base",
        "kern 2 base",
        "kern 3 base",
        "kern 4 base",
        "base 1",
    ];
    let world = failing(wheels.map(wheel), "kern", "kern.V >= '3'");
    let start = "start --deterministic --good kern==1 --bad kern==4 -- python t.py";
    let answer = |line: &str| {
        rows(
            &world.json(0, line)["findings"],
            "last_good first_bad confirmed",
        )
    };
    let began = std::time::Instant::now();
    assert_eq!(answer(start), ["2 3 true"]);
    let life = began.elapsed() / 2;
    let mut rng = fastrand::Rng::with_seed(34);
    let next_command = || {
        let status = world.run("--json status");
        if status.out.contains(r#""open""#) {
            "resume"
        } else {
            start
        }
    };
    for _ in 0..kills(4) / 2 {
        world.sh("rm -rf ../home/.local ../home/.cache");
        for _ in 0..2 {
            world.kill_at_random(next_command(), life, &mut rng);
        }
        assert_eq!(answer(next_command()), ["2 3 true"]);
        assert_eq!(
            world.count("SELECT count(*) FROM results WHERE outcome = 'error'"),
            0
        );
    }
}

#[test]
fn an_index_that_fails_or_a_kill_spoils_nothing_and_leaks_nothing() {
    const PASSWORD: &str = "Zx9Qw8Er7Ty6Ui5";
    let world = failing(
        ["kern 1", "kern 2", "kern 3"].map(wheel),
        "kern",
        "kern.V >= '2'",
    );
    let index = Index::serve(world.root.join("wheels"));
    let settings = format!(
        "[global]\nindex-url = http://me:{PASSWORD}@{}/\n",
        index.address
    );
    world.write("../home/.config/pip/pip.conf", &settings);
    world.write("old.txt", "kern==1");
    world.write("new.txt", "kern==3");
    let start = "start --deterministic --good pip:old.txt --bad pip:new.txt -- python t.py";

    index.turn(Mood::WantsPassword);
    let refused = world
        .run("start --good kern==1 --bad kern==3 -- true")
        .exits(3)
        .stderr_has("wants a password");
    index.turn(Mood::HangsUp);
    let down = world
        .run(start)
        .exits(3)
        .stderr_has("cannot be reached")
        .stderr_has("gpubisect resume");
    assert!(!format!("{}{}", refused.err, down.err).contains(PASSWORD));

    index.turn(Mood::Stalls);
    let child = world.spawn("resume");
    wait_until("uv is in a download", || {
        *index.mood.lock().unwrap() == Mood::Stalled
    });
    signal(&child, rustix::process::Signal::KILL);
    finish(child);
    index.turn(Mood::Serves);
    assert_eq!(
        steps(&world.json(0, "resume"))[1],
        r#"version culprit ["2"] null"#
    );
    assert_eq!(
        world.count("SELECT count(*) FROM results WHERE outcome = 'error'"),
        0
    );
    world.run("report --bundle ../sent").exits(0);
    assert_eq!(
        world.sh(&format!(
            "grep -rl {PASSWORD} ../home/.cache ../home/.local ../sent || true"
        )),
        ""
    );
}
