//! What a newcomer reads: the help, and the command with which a result ends.

use crate::common::*;

/// The command on the last line of an output, without the program's name.
fn next_command(ran: &Ran) -> &str {
    let last_line = ran.out.lines().last().unwrap();
    last_line.strip_prefix("next: gpubisect ").expect(&ran.out)
}

#[test]
fn the_command_that_follows_a_run_finds_the_release() {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1 6.4.3");
    world.write(
        "other.yaml",
        "tests: {'a b': {run: '[ $GPUBISECT_ROCM = 5.3.0 ]'}}",
    );
    let ran = world.run("run --suite other.yaml --rocm 6.4").exits(1);
    assert_eq!(next_command(&ran), "history 'a b'");

    let ran = world.run("run --suite other.yaml --rocm 5.3,6.4").exits(1);
    let history = world.run("history 'a b' --suite other.yaml").exits(0);
    assert_eq!(next_command(&history), next_command(&ran));
    world
        .run(next_command(&ran))
        .exits(0)
        .stdout_has("after ROCm 5.3.0 and by 5.7.1");
    assert!(next_command(&world.run("history 'a b'")).starts_with("show "));
}

#[test]
fn the_commands_that_follow_an_earlier_bisection_name_it() {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1");
    world.suite("tests: {t: {run: '[ $GPUBISECT_ROCM = 5.3.0 ]'}}");
    for _ in 0..2 {
        world
            .run("start --good 5.3 --bad 5.7 --deterministic")
            .stdout_has("for the cause: gpubisect why;");
    }
    world
        .run("status 1")
        .stdout_has("for the cause: gpubisect why --bisection 1;");
}

#[test]
fn why_says_so_where_it_has_nothing_to_search() {
    let world = World::new();
    world.history(2);
    world.test("[ $n -lt 2 ]");
    let ran = world
        .run("start --good c0 --bad c2 --deterministic")
        .exits(0);
    assert!(!ran.out.contains("`why`"), "{}", ran.out);
    world
        .run("why")
        .stdout_has("`why` has nothing smaller to search here");
}

#[test]
fn a_hunt_says_why_its_test_skipped() {
    let world = World::new();
    world.history(2);
    world.test("echo needs two GPUs; exit 77");
    world
        .run("start --good c0 --bad c2 t")
        .exits(1)
        .stdout_has("cannot be tested (skip: needs two GPUs)")
        .stdout_has("log: gpubisect show ")
        .stdout_has("for all that was tried: gpubisect report");
    world.run("run").stdout_has("skip: needs two GPUs");
    world.run("failures").stdout_has("no failures");
}

#[test]
fn doctor_reports_a_bad_config_beside_all_else() {
    let world = World::new();
    world.write("../home/.config/gpubisect/config.yaml", "lancher: srun");
    world.run("doctor").exits(3).stdout_has("broken: config;");
    let ran = world
        .run("doctor --report")
        .exits(3)
        .stdout_has("~/.config/gpubisect/config.yaml:1:1: unknown key `lancher`")
        .stdout_has("did you mean `launcher`?")
        .stdout_has("work folder");
    assert!(!ran.out.contains(&world.path("home")), "{}", ran.out);
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let world = World::new();
    world
        .run("completions bash")
        .exits(0)
        .stdout_has("--find-fix");
    world.run("man pages").exits(0);
    assert!(world.sh("cat pages/gpubisect-start.1").contains("isolate"));
}

#[test]
fn a_log_has_one_line_for_each_probe() {
    let world = World::new();
    world.history(16);
    world.test("[ $n -lt 11 ]");
    let ran = world.run("start --good c0 --bad HEAD").exits(0);
    assert_eq!(
        ran.err
            .lines()
            .filter(|line| line.starts_with("pass") || line.starts_with("fail"))
            .count(),
        6
    );
}

#[test]
fn the_short_help_of_start_has_few_flags() {
    let world = World::new();
    let flags = |line| {
        world
            .run(line)
            .exits(0)
            .out
            .lines()
            .filter(|line| line.trim_start().starts_with('-'))
            .count()
    };
    assert!(flags("start -h") <= 11 && flags("start --help") > 40);
}
