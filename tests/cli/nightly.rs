//! Night after night.

use crate::common::*;

#[track_caller]
fn silent(world: &World) {
    let ran = world.run("nightly").exits(0);
    assert_eq!((ran.out.as_str(), ran.err.as_str()), ("", ""));
}

#[track_caller]
fn news(world: &World, code: i32) -> Vec<String> {
    rows(&world.json(code, "nightly")["changes"], "test change")
}

fn after_one_night(script: &str) -> World {
    let world = World::new();
    world.history(0);
    world.test(script);
    assert_eq!(news(&world, 0), ["t new"]);
    world
}

#[test]
fn it_speaks_only_of_changes_and_names_the_culprit() {
    let world = after_one_night("[ $n -lt 4 ] || [ $n -ge 9 ]");
    silent(&world);
    let ids: Vec<String> = (1..8).map(|n| world.commit(n)).collect();
    world
        .run("nightly --notify 'cat >\"$SCRATCH/news\"'")
        .exits(1)
        .stdout_has("broke (1)")
        .stdout_has(&format!("began at commit {}", &ids[3][..10]));
    assert_eq!(
        finding(&serde_json::from_str(&world.scratch("news")).unwrap())["first_bad"],
        ids[3]
    );
    silent(&world);
    world.commit(9);
    assert_eq!(news(&world, 0), ["t fixed"]);
    world.suite("name: s\ntests:\n  u: {run: 'true'}");
    assert_eq!(news(&world, 0), ["t vanished", "u new"]);
    silent(&world);
}

#[test]
fn a_break_that_several_releases_share_is_told_once() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.history(0);
    world.test("[ $n -lt 2 ]");
    world.run("nightly").exits(0);
    (1..4).for_each(|n| drop(world.commit(n)));
    let ran = world
        .run("nightly")
        .exits(1)
        .stdout_has("found under ROCm 5.7.1, 6.4.3");
    assert_eq!(ran.out.matches("began at commit").count(), 1, "{}", ran.out);
    assert!(
        ran.out.ends_with("next: gpubisect history t\n"),
        "{}",
        ran.out
    );
    world.run("history t").stdout_has("under ROCm 5.7.1");
}

#[test]
fn a_flake_is_news_once() {
    let world = after_one_night("[ $((run % 3)) != 2 ]");
    assert_eq!(news(&world, 0), ["t flaky"]);
    (0..5).for_each(|_| silent(&world));
}

#[test]
fn a_night_of_errors_exits_3_and_is_not_the_baseline() {
    let world = after_one_night("[ $n != 1 ] || exit 127");
    world.commit(1);
    world
        .run("nightly")
        .exits(3)
        .stderr_has("nothing could run");
    world.commit(2);
    silent(&world);
}

#[test]
fn the_next_night_continues_an_unfinished_bisection() {
    let world = after_one_night("[ $n -lt 4 ]");
    let ids: Vec<String> = (1..8).map(|n| world.commit(n)).collect();
    world
        .run("nightly --bisect-time 1ms")
        .exits(1)
        .stdout_has("the next night continues");
    assert_eq!(finding(&world.json(0, "nightly"))["first_bad"], ids[3]);
    silent(&world);
}

#[test]
fn a_new_driver_that_breaks_the_old_good_point_blames_no_commit() {
    let world = World::new();
    world.history(0);
    world.gpus(1, "6.8.5");
    world.test("grep -q 6.8.5 \"$GPUBISECT_SYSFS/module/amdgpu/version\"");
    news(&world, 0);
    (1..4).for_each(|n| drop(world.commit(n)));
    world.gpus(1, "6.10.5");
    world.run("nightly").exits(1).stdout_has(
        "the driver changed from amdgpu 6.8.5 to amdgpu 6.10.5, so no commit is blamed",
    );
}

#[test]
fn a_newly_installed_release_is_picked_up() {
    let mut world = World::new();
    world.installs("6.4.3");
    world.suite("tests:\n  t: {run: '[ $GPUBISECT_ROCM = 6.4.3 ]'}");
    news(&world, 0);
    world.installs("7.0.0");
    let report = world.json(1, "nightly");
    assert_eq!(rows(&report["changes"], "change rocm"), ["broke 7.0.0"]);
    assert_eq!(finding(&report)["first_bad"], "7.0.0");
    silent(&world);
}

#[test]
fn a_fetched_branch_is_tested_and_the_tree_stays() {
    let world = after_one_night("[ $n = 0 ]");
    let tip = world.sh("git clone -q . ../origin; git remote add origin ../origin; cd ../origin; echo 1 >n; git commit -qam next; git rev-parse HEAD");
    assert_eq!(
        finding(&world.json(1, "nightly --branch origin/main"))["first_bad"],
        tip
    );
    assert_eq!(world.sh("cat n"), "0");
}

#[test]
fn a_second_copy_finds_the_lock() {
    let world = World::new();
    world.suite(
        "tests:\n  t: {run: 'echo x >\"$SCRATCH/in\"; while [ ! -e \"$SCRATCH/go\" ]; do sleep 0.02; done'}",
    );
    let first = world.spawn("nightly");
    wait_until("it runs", || !world.scratch("in").is_empty());
    world.run("nightly").exits(3).stderr_has("holds the lock");
    world.write("../scratch/go", "");
    finish(first).exits(0);
}

#[test]
fn a_metric_that_shifts_is_news_once_and_noise_never() {
    let world = World::new();
    world.history(0);
    world.test("echo rate $((1000 - 200 * n + run * 37 % 41 - 300 * (run == 5)))");
    world.suite("build: cp n built\ntests:\n  t: {run: ./t.sh, metrics: {rate: {pattern: 'rate (\\d+)', better: higher}}}");
    news(&world, 0);
    (0..6).for_each(|_| silent(&world));
    world.commit(1);
    assert_eq!(news(&world, 0), ["t metric"]);
    (0..2).for_each(|_| silent(&world));
}

#[test]
fn the_printed_crontab_line_runs_in_a_bare_environment() {
    let world = after_one_night("[ $n = 0 ]");
    world.commit(1);
    let line = world.run("nightly --print-cron").exits(0).out;
    let mut bare = world.command("/bin/sh");
    bare.env_clear()
        .envs(["HOME", "SCRATCH"].map(|name| (name, &world.env[name])))
        .current_dir("/");
    finish(
        bare.args(["-c", line.strip_prefix("0 2 * * * ").unwrap()])
            .spawn()
            .unwrap(),
    )
    .exits(1)
    .stdout_has("broke");
    world
        .run("nightly --print-systemd")
        .exits(0)
        .stdout_has("OnCalendar=");
}

#[test]
fn news_that_could_not_be_delivered_is_offered_until_it_is() {
    let world = after_one_night("[ $n = 0 ]");
    let night = r#"nightly --notify '[ -e "$SCRATCH/up" ] && cat >>"$SCRATCH/told"'"#;
    let culprit = world.commit(1);
    world.run(night).exits(1).stderr_has("1 night is kept");
    world.commit(0);
    world.run(night).exits(3).stderr_has("2 nights is kept");
    world.write("../scratch/up", "");
    for _ in 0..2 {
        assert_eq!(world.run(night).exits(0).err, "");
    }
    let told = world.scratch("told");
    let told: Vec<Value> = told.lines().map(|line| line.parse().unwrap()).collect();
    let changes: Vec<_> = told
        .iter()
        .map(|news| rows(&news["changes"], "change"))
        .collect();
    assert_eq!(changes, [["broke"], ["fixed"]]);
    assert_eq!(finding(&told[0])["first_bad"], culprit);
}

#[test]
fn a_schedule_sets_the_variables_that_the_night_reads_and_names_the_others() {
    let mut world = World::new();
    world.history(0);
    world.suite("tests: {t: {run: ./t.sh}}\nnightly: {notify: 'cat >\"$TOLD\"'}");
    world.write(
        "t.sh",
        "#!/bin/sh\n[ \"$MESH\" = 'a b' ] || [ \"$HF_TOKEN\" ]\n",
    );
    world.set("TOLD", &world.path("scratch/told"));
    world.set("MESH", "a b");
    world.set("HF_TOKEN", "opensesame");
    world.set("UNREAD", "1");
    for flag in ["--print-systemd", "--print-cron"] {
        let printed = world
            .run(&format!("nightly {flag}"))
            .stdout_has("MESH=a b")
            .stderr_has("the night needs HF_TOKEN,")
            .stderr_has("UNREAD");
        assert!(!printed.out.contains("opensesame"));
    }
    let line = world.run("nightly --print-cron").out;
    let mut bare = world.command("/bin/sh");
    bare.env_clear().env("HOME", &world.env["HOME"]);
    bare.args(["-c", line.strip_prefix("0 2 * * * ").unwrap()]);
    finish(bare.spawn().unwrap()).exits(0);
    assert!(world.scratch("told").contains("\"new\""));
    assert_eq!(
        world.count("SELECT count(*) FROM results WHERE outcome != 'pass'"),
        0
    );
}

#[test]
fn a_bisection_that_stops_with_an_error_keeps_what_it_had_found() {
    let world = after_one_night("[ $n -lt 4 ]");
    for n in 1..8 {
        world.commit(n);
    }
    // The database refuses the bisection's attempts once it has made some.
    let refusal = "CREATE TRIGGER refuse BEFORE INSERT ON attempts
        WHEN (SELECT count(*) FROM attempts JOIN runs ON runs.id = run_id WHERE command = 'start') >= 3
        BEGIN SELECT raise(ABORT, 'refused'); END";
    world.database().execute_batch(refusal).unwrap();
    world
        .run("nightly")
        .exits(1)
        .stdout_has("`gpubisect resume 1` continues it");
    assert!(world.json(0, "status 1")["runs"].as_u64() >= Some(3));
    world
        .database()
        .execute_batch("DROP TRIGGER refuse")
        .unwrap();
    silent(&world);
}

#[test]
fn a_name_in_parentheses_is_a_test_like_any_other() {
    let world = World::new();
    world.suite("tests: {'(a) first': {run: 'true'}, second: {run: 'true'}}");
    world.run("nightly").exits(0);
    world.suite("tests: {'(a) first': {run: 'true'}}");
    let news = world.json(0, "nightly");
    assert_eq!(rows(&news["changes"], "test change"), ["second vanished"]);
    world.suite("tests: {'(build)': {run: 'true'}}");
    world.run("check").exits(2).stderr_has("rename it");
}

#[test]
fn a_night_tells_of_a_configuration_with_only_errors_and_of_a_branchs_other_suite() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.suite("tests: {t: {run: '[ $GPUBISECT_ROCM = 6.4.3 ] || exit 127'}}");
    world
        .run("nightly")
        .stdout_has("nothing could run on ROCm 5.7.1");
    world.sh("git init -q; git add .; git commit -qm suite; git clone -q . ../origin; git remote add origin ../origin
        cd ../origin; echo 'timeout: 1m' >>gpubisect.yaml; git commit -qam longer");
    world
        .run("nightly --branch origin/main")
        .stdout_has("origin/main has a different gpubisect.yaml");
}
